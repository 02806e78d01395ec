/* Doubles 1024 integers on the default device: first with a program built from source, then from its binary. */
#include "check.h"

enum { COUNT = 1024 };

static const char *source =
    "__kernel void twice(__global int *data) {\n"
    "    data[get_global_id(0)] *= 2;\n"
    "}\n";

/* Returns the number of wrong results. */
static int run(const char *origin, cl_context context, cl_command_queue queue, cl_program program) {
    cl_int status, data[COUNT];
    for (int i = 0; i < COUNT; i++) data[i] = i - 100;

    cl_kernel kernel = clCreateKernel(program, "twice", &status);
    CHECK(status);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof data, NULL, &status);
    CHECK(status);
    CHECK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, sizeof data, data, 0, NULL, NULL));
    CHECK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer));
    size_t global_size = COUNT, local_size = 64;
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global_size, &local_size, 0, NULL, NULL));
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof data, data, 0, NULL, NULL));
    CHECK(clReleaseMemObject(buffer));
    CHECK(clReleaseKernel(kernel));

    int wrong = 0;
    for (int i = 0; i < COUNT; i++) wrong += data[i] != 2 * (i - 100);
    printf("from %s: %d of %d values are right\n", origin, COUNT - wrong, COUNT);
    return wrong;
}

int main(void) {
    cl_int status;
    cl_platform_id platform;
    cl_device_id device;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    CHECK(status);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
    CHECK(status);

    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    CHECK(status);
    CHECK(clBuildProgram(program, 1, &device, NULL, NULL, NULL));
    int wrong = run("source", context, queue, program);

    size_t size;
    CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    unsigned char *binary = malloc(size);
    CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    CHECK(clReleaseProgram(program));

    cl_int loaded;
    program = clCreateProgramWithBinary(context, 1, &device, &size, (const unsigned char **)&binary, &loaded, &status);
    CHECK(status);
    CHECK(loaded);
    free(binary);
    CHECK(clBuildProgram(program, 1, &device, NULL, NULL, NULL));
    wrong += run("the binary", context, queue, program);

    CHECK(clReleaseProgram(program));
    CHECK(clReleaseCommandQueue(queue));
    CHECK(clReleaseContext(context));
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
