// A host that checks no error. It builds the source that it is given, and launches the kernel `k` three times.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void own_handler(int number) {
    (void)!write(1, "own handler\n", 12);
    _exit(number);
}

static void say_which_signals_are_handled(void) {
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN)
            printf("handles %d\n", number);
    }
}

int main(int argc, char **argv) {
    const char *source = argv[argc - 1];
    signal(SIGINT, SIG_DFL);
    if (getenv("OWN_HANDLER")) signal(SIGSEGV, own_handler), signal(SIGINT, own_handler);

    cl_platform_id platform;
    cl_device_id device;
    char answer[8];
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ACCELERATOR, 1, &device, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &device, NULL);
    clGetDeviceInfo(device, 0x7777, sizeof answer, answer, NULL);

    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, "k", NULL);
    int values[256] = {0};
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL);
    clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
    printf("launching\n");
    if (getenv("FLUSH")) fflush(stdout);
    for (size_t turn = 0, size = 256; turn < 3; turn++) {
        clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, NULL, 0, NULL, NULL);
        size_t offset = getenv("READ_TOO_FAR") ? 4 + turn : 0;
        clEnqueueReadBuffer(queue, buffer, CL_TRUE, offset, sizeof values, values, 0, NULL, NULL);
    }
    if (getenv("CRASH_ON_HOST")) *(volatile int *)(size_t)argc = 1;
    say_which_signals_are_handled();
    return 0;
}
