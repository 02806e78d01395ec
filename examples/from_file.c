/* Builds a kernel from a file (from_file.cl, or the one given), shows the log if that fails, and decodes a string. */
#include "check.h"
#include <string.h>

static char *read_file(const char *path, size_t *length) {
    FILE *file = fopen(path, "rb");
    if (!file) {
        perror(path);
        exit(EXIT_FAILURE);
    }
    fseek(file, 0, SEEK_END);
    *length = ftell(file);
    rewind(file);
    char *text = calloc(*length + 1, 1);
    *length = fread(text, 1, *length, file);
    fclose(file);
    return text;
}

static void print_build_log(cl_program program, cl_device_id device) {
    size_t size;
    CHECK(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size));
    char *log = malloc(size);
    CHECK(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, log, NULL));
    fprintf(stderr, "The build failed:\n%s\n", log);
    free(log);
}

int main(int argc, char **argv) {
    size_t length;
    char *source = read_file(argc > 1 ? argv[1] : "from_file.cl", &length);

    cl_int status;
    cl_platform_id platform;
    cl_device_id device;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    CHECK(status);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
    CHECK(status);

    cl_program program = clCreateProgramWithSource(context, 1, (const char **)&source, &length, &status);
    CHECK(status);
    free(source);
    if (clBuildProgram(program, 1, &device, "-cl-finite-math-only -cl-no-signed-zeros", NULL, NULL) != CL_SUCCESS) {
        print_build_log(program, device);
        return EXIT_FAILURE;
    }
    cl_kernel kernel = clCreateKernel(program, "rot13", &status);
    CHECK(status);

    char secret[] = "Uryyb, BcraPY!", plain[sizeof secret] = "";
    size_t count = strlen(secret), local_size = 1;
    cl_mem in = clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, count, secret, &status);
    CHECK(status);
    cl_mem out = clCreateBuffer(context, CL_MEM_WRITE_ONLY, count, NULL, &status);
    CHECK(status);
    CHECK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &in));
    CHECK(clSetKernelArg(kernel, 1, sizeof(cl_mem), &out));
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &count, &local_size, 0, NULL, NULL));
    CHECK(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, count, plain, 0, NULL, NULL));
    printf("%s -> %s\n", secret, plain);

    CHECK(clReleaseMemObject(in));
    CHECK(clReleaseMemObject(out));
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseProgram(program));
    CHECK(clReleaseCommandQueue(queue));
    CHECK(clReleaseContext(context));
    return strcmp(plain, "Hello, OpenCL!") == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
