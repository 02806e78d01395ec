/* Adds five floats with as few calls as will do: the driver picks the local size, and exit does the cleaning up. */
#include "check.h"

static const char *lines[] = {
    "__kernel void add(__global const float *a, __global const float *b, __global float *sum)",
    "{",
    "    int i = get_global_id(0);",
    "    sum[i] = a[i] + b[i];",
    "}",
};

int main(void) {
    float a[] = {1, 2, 3, 4, 5}, b[] = {0.5f, 0.25f, -3, 40, 500}, sum[5];
    size_t count = 5;

    cl_int status;
    cl_platform_id platform;
    cl_device_id device;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    CHECK(status);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
    CHECK(status);

    cl_program program = clCreateProgramWithSource(context, sizeof lines / sizeof *lines, lines, NULL, &status);
    CHECK(status);
    CHECK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "add", &status);
    CHECK(status);

    float *contents[] = {a, b, NULL};
    cl_mem buffers[3];
    for (cl_uint i = 0; i < 3; i++) {
        cl_mem_flags flags = contents[i] ? CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR : CL_MEM_WRITE_ONLY;
        buffers[i] = clCreateBuffer(context, flags, sizeof sum, contents[i], &status);
        CHECK(status);
        CHECK(clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[i]));
    }
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &count, NULL, 0, NULL, NULL));
    CHECK(clEnqueueReadBuffer(queue, buffers[2], CL_TRUE, 0, sizeof sum, sum, 0, NULL, NULL));

    int wrong = 0;
    for (size_t i = 0; i < count; i++) {
        printf("%g + %g = %g\n", a[i], b[i], sum[i]);
        wrong += sum[i] != a[i] + b[i];
    }
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
