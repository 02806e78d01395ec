/* Asks for a GPU, and lets each work-item of a 4x4 range write its ids as the digits of a hexadecimal number. */
#include "check.h"

static const char *source =
    "__kernel void identify(__global uint *out) {\n"
    "    uint x = get_global_id(0), y = get_global_id(1);\n"
    "    uint group = get_group_id(1) << 4 | get_group_id(0);\n"
    "    uint item = get_local_id(1) << 4 | get_local_id(0);\n"
    "    out[y * get_global_size(0) + x] = 0x80000000 | y << 20 | x << 16 | group << 8 | item;\n"
    "}\n";

int main(void) {
    cl_int status;
    cl_platform_id platform;
    CHECK(clGetPlatformIDs(1, &platform, NULL));

    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
    cl_context context = clCreateContextFromType(properties, CL_DEVICE_TYPE_GPU, NULL, NULL, &status);
    if (status == CL_DEVICE_NOT_FOUND) {
        fprintf(stderr, "There is no GPU.\n");
        return EXIT_FAILURE;
    }
    CHECK(status);

    size_t devices_size;
    CHECK(clGetContextInfo(context, CL_CONTEXT_DEVICES, 0, NULL, &devices_size));
    cl_device_id *devices = malloc(devices_size);
    CHECK(clGetContextInfo(context, CL_CONTEXT_DEVICES, devices_size, devices, NULL));

    cl_command_queue queue = clCreateCommandQueue(context, devices[0], 0, &status);
    CHECK(status);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    CHECK(status);
    CHECK(clBuildProgram(program, 1, devices, NULL, NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "identify", &status);
    CHECK(status);

    size_t size = 4 * 4 * sizeof(cl_uint);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_WRITE_ONLY | CL_MEM_ALLOC_HOST_PTR, size, NULL, &status);
    CHECK(status);
    CHECK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer));

    size_t global_size[] = {4, 4}, local_size[] = {2, 2};
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, global_size, local_size, 0, NULL, NULL));
    cl_uint *out = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, size, 0, NULL, NULL, &status);
    CHECK(status);

    int wrong = 0;
    for (cl_uint y = 0; y < 4; y++) {
        for (cl_uint x = 0; x < 4; x++) {
            cl_uint expected = 0x80000000 | y << 20 | x << 16 | y / 2 << 12 | x / 2 << 8 | y % 2 << 4 | x % 2;
            wrong += out[4 * y + x] != expected;
            printf("%08x%c", out[4 * y + x], x == 3 ? '\n' : ' ');
        }
    }
    printf("%d of 16 patterns are right\n", 16 - wrong);

    CHECK(clEnqueueUnmapMemObject(queue, buffer, out, 0, NULL, NULL));
    CHECK(clFinish(queue));
    CHECK(clReleaseMemObject(buffer));
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseProgram(program));
    CHECK(clReleaseCommandQueue(queue));
    CHECK(clReleaseContext(context));
    free(devices);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
