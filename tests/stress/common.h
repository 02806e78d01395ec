// What the stress programs share. Each ends with status 1, and says where, as soon as something is wrong.

#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPECT(found, wanted) expect((found), (wanted), #found, __LINE__)
#define OK(call) EXPECT(call, CL_SUCCESS)
// Calls a function whose last parameter receives its error code, and gives its result.
#define MAKE(function, ...) ({ \
    cl_int code; \
    __auto_type made = function(__VA_ARGS__, &code); \
    expect(code, CL_SUCCESS, #function, __LINE__); \
    made; \
})
#define SET(kernel, index, value) OK(clSetKernelArg(kernel, index, sizeof(value), &(value)))

static inline void expect(long found, long wanted, const char *what, int line) {
    if (found != wanted) {
        fprintf(stderr, "line %d: %s is %ld, not %ld\n", line, what, found, wanted);
        _exit(1);
    }
}

static inline cl_device_id find_device(void) {
    const char *kind = getenv("OCHRE_TEST_DEVICE");
    cl_platform_id platform;
    cl_device_id device;
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, kind && !strcmp(kind, "gpu") ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU, 1, &device, 0));
    return device;
}

static inline cl_command_queue make_queue(cl_context context, cl_device_id device, cl_queue_properties flags) {
    cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, flags, 0};
    return MAKE(clCreateCommandQueueWithProperties, context, device, properties);
}

// A program whose kernel `add(data, n)` adds n times a factor to each element. No two factors share compiled code.
static inline cl_program adder(cl_context context, int factor) {
    char source[200];
    sprintf(source, "kernel void add(global int *data, int n) { data[get_global_id(0)] += n * %d; }", factor);
    return MAKE(clCreateProgramWithSource, context, 1, (const char *[]){source}, NULL);
}

static inline cl_mem zeros(cl_context context, size_t count) {
    int *host = calloc(count, sizeof(int));
    cl_mem buffer = MAKE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, count * sizeof(int), host);
    free(host);
    return buffer;
}

static inline void expect_all(cl_command_queue queue, cl_mem buffer, size_t count, int wanted) {
    int *host = malloc(count * sizeof(int));
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, count * sizeof(int), host, 0, NULL, NULL));
    for (size_t i = 0; i < count; i++) EXPECT(host[i], wanted);
    free(host);
}

// Runs a built adder on an in-order queue, checks the result, and releases the program.
static inline void run_adder(cl_context context, cl_command_queue queue, cl_program program, int factor) {
    size_t count = 64;
    int n = 3;
    cl_kernel kernel = MAKE(clCreateKernel, program, "add");
    cl_mem data = zeros(context, count);
    OK(clReleaseProgram(program));
    SET(kernel, 0, data);
    SET(kernel, 1, n);
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &count, NULL, 0, NULL, NULL));
    OK(clReleaseKernel(kernel));
    expect_all(queue, data, count, n * factor);
    OK(clReleaseMemObject(data));
}

static inline void build_and_run(cl_context context, cl_command_queue queue, int factor) {
    cl_program program = adder(context, factor);
    OK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    run_adder(context, queue, program, factor);
}

// A number from /proc/self/status.
static inline long process_status(const char *field) {
    char line[256];
    long number = -1;
    FILE *file = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, file))
        if (!strncmp(line, field, strlen(field))) number = atol(line + strlen(field) + 1);
    fclose(file);
    return number;
}
