/* Shares one job between the GPU and the CPU, which write two parts of one buffer at the same time.
 * Each round measures both and moves the boundary, so that they finish together. */
#include "check.h"

enum { COUNT = 1 << 22, GRAIN = 1 << 10, ROUNDS = 5, MOST_DEVICES = 2 };

static const char *source =
    "__kernel void collatz(__global uint *steps) {\n"
    "    uint count = 0;\n"
    "    for (ulong n = get_global_id(0) + 1; n > 1; count++) n = n & 1 ? 3 * n + 1 : n >> 1;\n"
    "    steps[get_global_id(0) - get_global_offset(0)] = count;\n"
    "}\n";

static cl_uint collatz(cl_ulong n) {
    cl_uint count = 0;
    for (; n > 1; count++) n = n & 1 ? 3 * n + 1 : n >> 1;
    return count;
}

/* Starts the work-items from `first` up to `end` on a queue, with their part of the buffer. */
static cl_event start(cl_command_queue queue, cl_kernel kernel, cl_mem whole, size_t first, size_t end) {
    cl_int status;
    cl_event event;
    size_t count = end - first;
    cl_buffer_region region = {first * sizeof(cl_uint), count * sizeof(cl_uint)};
    cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status);
    CHECK(status);
    CHECK(clSetKernelArg(kernel, 0, sizeof part, &part));
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, &first, &count, NULL, 0, NULL, &event));
    CHECK(clFlush(queue));
    CHECK(clReleaseMemObject(part));
    return event;
}

static double milliseconds(cl_event event) {
    cl_ulong start, end;
    CHECK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
    CHECK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
    return (end - start + 1) / 1e6;
}

int main(void) {
    cl_int status;
    cl_platform_id platform;
    cl_device_id devices[MOST_DEVICES];
    cl_uint count = 1;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &devices[0], NULL));
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &devices[1], NULL) == CL_SUCCESS && devices[1] != devices[0]) {
        count = 2;
    } else {
        printf("There is only one device, so it takes both parts.\n");
        devices[1] = devices[0];
    }

    cl_context context = clCreateContext(NULL, count, devices, NULL, NULL, &status);
    CHECK(status);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    CHECK(status);
    CHECK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "collatz", &status);
    CHECK(status);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_WRITE_ONLY, COUNT * sizeof(cl_uint), NULL, &status);
    CHECK(status);
    cl_command_queue queues[MOST_DEVICES];
    for (int i = 0; i < MOST_DEVICES; i++) {
        char name[256];
        CHECK(clGetDeviceInfo(devices[i], CL_DEVICE_NAME, sizeof name, name, NULL));
        printf("part %d: %s\n", i + 1, name);
        queues[i] = clCreateCommandQueue(context, devices[i], CL_QUEUE_PROFILING_ENABLE, &status);
        CHECK(status);
    }

    static cl_uint steps[COUNT];
    size_t boundary = COUNT / 2, wrong = 0;
    for (int round = 0; round < ROUNDS; round++) {
        cl_uint nothing = -1;
        CHECK(clEnqueueFillBuffer(queues[0], buffer, &nothing, sizeof nothing, 0, sizeof steps, 0, NULL, NULL));
        CHECK(clFinish(queues[0]));
        cl_event done[] = {start(queues[0], kernel, buffer, 0, boundary),
                           start(queues[1], kernel, buffer, boundary, COUNT)};
        CHECK(clEnqueueReadBuffer(queues[1], buffer, CL_TRUE, 0, sizeof steps, steps, 2, done, NULL));
        for (size_t i = round; i < COUNT; i += 97) wrong += steps[i] != collatz(i + 1);

        double first = milliseconds(done[0]), second = milliseconds(done[1]), share = (double)boundary / COUNT;
        printf("%5.1f%% in %7.2f ms, %5.1f%% in %7.2f ms\n", 100 * share, first, 100 * (1 - share), second);
        double speed = share / first, other_speed = (1 - share) / second;
        boundary = GRAIN * (1 + (size_t)(speed / (speed + other_speed) * (COUNT / GRAIN - 2)));
        CHECK(clReleaseEvent(done[0]));
        CHECK(clReleaseEvent(done[1]));
    }
    printf("%zu of the checked values are wrong\n", wrong);

    for (int i = 0; i < MOST_DEVICES; i++) CHECK(clReleaseCommandQueue(queues[i]));
    CHECK(clReleaseMemObject(buffer));
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseProgram(program));
    CHECK(clReleaseContext(context));
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
