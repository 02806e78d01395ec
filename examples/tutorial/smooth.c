/* Runs smooth.cl 100 times, and checks its result. It looks at no error code: `ochre run` explains those. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>

enum { COUNT = 1000003, GROUP = 64 };
static float values[COUNT], result[COUNT];

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);

    const char *text = "#include \"smooth.cl\"";
    cl_program program = clCreateProgramWithSource(context, 1, &text, NULL, NULL);
    clBuildProgram(program, 0, NULL, "-I.", NULL, NULL);
    cl_kernel smooth = clCreateKernel(program, "smooth", NULL);

    for (int i = 0; i < COUNT; i++)
        values[i] = i % 100;
    cl_mem source = clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL);
    cl_mem target = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof result, NULL, NULL);
    int count = COUNT;
    clSetKernelArg(smooth, 0, sizeof source, &source);
    clSetKernelArg(smooth, 1, sizeof target, &target);
    clSetKernelArg(smooth, 2, sizeof count, &count);

    size_t group = GROUP, whole_groups = (COUNT + GROUP - 1) / GROUP * GROUP;
    for (int turn = 0; turn < 100; turn++)
        clEnqueueNDRangeKernel(queue, smooth, 1, NULL, &whole_groups, &group, 0, NULL, NULL);
    clEnqueueReadBuffer(queue, target, CL_TRUE, 0, sizeof result, result, 0, NULL, NULL);

    int wrong = 0;
    for (int i = 0; i < COUNT; i++) {
        float sum = 0;
        for (int k = 0; k < 16; k++)
            sum += values[(i + k) % COUNT];
        wrong += result[i] != sum / 16;
    }
    printf("%d of %d values are wrong\n", wrong, COUNT);
    return wrong > 0;
}
