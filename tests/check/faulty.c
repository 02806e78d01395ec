// Runs a kernel that writes `count` elements of 4, and then ends as its last argument says.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static cl_context context;

// As the destructor of a C++ program's global would.
static void release_context(void) { clReleaseContext(context); }

static void fill(cl_device_id device, size_t count, int leaks) {
    const char *source = "kernel void fill(global int *out) {\n    out[get_global_id(0)] = 1; // \033[2J\n}\n";
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, "fill", NULL);
    cl_mem out = clCreateBuffer(context, 0, 4 * sizeof(int), NULL, NULL);
    clSetKernelArg(kernel, 0, sizeof out, &out);
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &count, NULL, 0, NULL, NULL);
    clFinish(queue);
    if (!leaks) clReleaseMemObject(out);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
}

int main(int argc, char **argv) {
    const char *ending = argv[argc - 1];
    cl_platform_id platform;
    cl_device_id device;
    atexit(release_context);
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &device, NULL);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    int status = 0, in_child = !strcmp(ending, "in-child");
    if (in_child && fork() != 0) return wait(NULL) < 0;
    fill(device, atoi(argv[1]), !strcmp(ending, "leak"));
    if (!strcmp(ending, "misuse")) clCreateBuffer(context, 0, 0, NULL, NULL);
    if (!strcmp(ending, "fork") && fork() == 0) exit(0);
    if (!strcmp(ending, "fork")) wait(&status);
    printf("done %d\n", status);
    if (!strcmp(ending, "kill")) raise(SIGKILL);
    if (in_child) _exit(0);
    return atoi(ending);
}
