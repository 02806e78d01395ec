/* total [TIMES]: runs total.cl, and checks its result. It looks at no error code: `ochre run` explains those. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 1000003, GROUP = 256, GROUPS = (COUNT + GROUP - 1) / GROUP };
static float values[COUNT], sums[GROUPS];

int main(int argc, char **argv) {
    int times = argc > 1 ? atoi(argv[1]) : 1;
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);

    const char *text = "#include \"total.cl\"";
    cl_program program = clCreateProgramWithSource(context, 1, &text, NULL, NULL);
    clBuildProgram(program, 0, NULL, "-I.", NULL, NULL);
    cl_kernel total = clCreateKernel(program, "total", NULL);

    for (int i = 0; i < COUNT; i++)
        values[i] = i % 100;
    cl_mem source = clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL);
    cl_mem target = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof sums, NULL, NULL);
    int count = COUNT;
    clSetKernelArg(total, 0, sizeof source, &source);
    clSetKernelArg(total, 1, sizeof target, &target);
    clSetKernelArg(total, 2, sizeof count, &count);

    size_t group = GROUP, whole_groups = GROUPS * GROUP;
    for (int turn = 0; turn < times; turn++)
        clEnqueueNDRangeKernel(queue, total, 1, NULL, &whole_groups, &group, 0, NULL, NULL);
    clEnqueueReadBuffer(queue, target, CL_TRUE, 0, sizeof sums, sums, 0, NULL, NULL);

    double found = 0, expected = 0;
    for (int i = 0; i < GROUPS; i++)
        found += sums[i];
    for (int i = 0; i < COUNT; i++)
        expected += values[i];
    printf("the total is %.0f, and should be %.0f\n", found, expected);
    return found != expected;
}
