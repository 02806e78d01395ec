// Launches a kernel once. With an argument it goes on until the mock assembler says that it is at work on a better
// variant, and ends then.

#include "../stress/common.h"
#include <signal.h>

static volatile sig_atomic_t is_assembling;

static void take_note(int number) { is_assembling = 1; }

int main(int count, char **words) {
    signal(SIGUSR1, take_note);
    cl_device_id device = find_device();
    cl_context context = MAKE(clCreateContext, NULL, 1, &device, NULL, NULL);
    cl_program program = adder(context, 3);
    OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_command_queue queue = make_queue(context, device, 0);
    cl_kernel kernel = MAKE(clCreateKernel, program, "add");
    cl_mem data = zeros(context, 1 << 19);
    int n = 1;
    SET(kernel, 0, data);
    SET(kernel, 1, n);
    do {
        OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, (size_t[]){1 << 19}, NULL, 0, NULL, NULL));
        OK(clFinish(queue));
    } while (count > 1 && !is_assembling);
}
