// Launches a kernel once. With an argument it goes on until the mock assembler says that it is at work on a better
// variant, and ends then. From there on no code may be loaded or unloaded, since CUDA is about to shut down.

#include "../stress/common.h"
#include <dlfcn.h>
#include <signal.h>
#include <unistd.h>

static volatile sig_atomic_t is_assembling;

static void take_note(int number) { is_assembling = 1; }

static volatile int *changes, changes_at_exit;

static void linger(void) {
    usleep(100000);
    if (*changes != changes_at_exit) abort();
}

int main(int count, char **words) {
    changes = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "mock_module_changes");
    atexit(linger);
    signal(SIGUSR1, SIG_IGN);
    cl_device_id device = find_device();
    cl_context context = MAKE(clCreateContext, NULL, 1, &device, NULL, NULL);
    cl_program program = adder(context, 3);
    OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_command_queue queue = make_queue(context, device, 0);
    cl_kernel kernel = MAKE(clCreateKernel, program, "add");
    cl_mem data = zeros(context, 64);
    int n = 1;
    SET(kernel, 0, data);
    SET(kernel, 1, n);
    do {
        OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, (size_t[]){64}, NULL, 0, NULL, NULL));
        OK(clFinish(queue));
        signal(SIGUSR1, take_note);
    } while (count > 1 && !is_assembling);
    OK(clReleaseKernel(kernel));
    OK(clReleaseProgram(program));
    changes_at_exit = *changes;
}
