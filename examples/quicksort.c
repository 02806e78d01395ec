/* Sorts with one launch from the host: each kernel splits its part, and enqueues a kernel for either side.
 * The kernels also put the length of each part that they finish into a pipe, which a second kernel adds up. */
#define CL_TARGET_OPENCL_VERSION 300
#include "check.h"

#define COUNT 100000

static const char *source =
    "void sort(global uint *keys, int count, write_only pipe int finished) {\n"
    "    if (count <= 64) {\n"
    "        for (int i = 1; i < count; i++)\n"
    "            for (int j = i; j > 0 && keys[j - 1] > keys[j]; j--) {\n"
    "                uint key = keys[j]; keys[j] = keys[j - 1]; keys[j - 1] = key;\n"
    "            }\n"
    "        write_pipe(finished, &count);\n"
    "        return;\n"
    "    }\n"
    "    uint pivot = keys[(count - 1) / 2];\n"
    "    int low = -1, high = count;\n"
    "    while (true) {\n"
    "        while (keys[++low] < pivot) {}\n"
    "        while (keys[--high] > pivot) {}\n"
    "        if (low >= high) break;\n"
    "        uint key = keys[low]; keys[low] = keys[high]; keys[high] = key;\n"
    "    }\n"
    "    int left = high + 1;\n"
    "    queue_t queue = get_default_queue();\n"
    "    ndrange_t one = ndrange_1D(1);\n"
    "    enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, one, ^{ sort(keys, left, finished); });\n"
    "    enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, one, ^{ sort(keys + left, count - left, finished); });\n"
    "}\n"
    "kernel void start(global uint *keys, int count, write_only pipe int finished) { sort(keys, count, finished); }\n"
    "kernel void tally(read_only pipe int finished, global int2 *totals) {\n"
    "    for (int length; read_pipe(finished, &length) == 0;) *totals += (int2)(1, length);\n"
    "}\n";

int main(void) {
    static cl_uint keys[COUNT];
    cl_int count = COUNT, totals[2] = {0, 0}, status;
    for (int i = 0; i < COUNT; i++) keys[i] = (cl_uint)i * 7919 % COUNT;

    cl_platform_id platform;
    cl_device_id device;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    CHECK(status);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
    CHECK(status);
    cl_queue_properties on_device[] = {
        CL_QUEUE_PROPERTIES,
        CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT,
        0,
    };
    clCreateCommandQueueWithProperties(context, device, on_device, &status);
    CHECK(status);

    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    CHECK(status);
    CHECK(clBuildProgram(program, 0, NULL, "-cl-std=CL2.0", NULL, NULL));
    cl_kernel start = clCreateKernel(program, "start", &status);
    CHECK(status);
    cl_kernel tally = clCreateKernel(program, "tally", &status);
    CHECK(status);

    cl_mem key_buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof keys, keys, &status);
    CHECK(status);
    cl_mem total_buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof totals, totals, &status);
    CHECK(status);
    cl_mem finished = clCreatePipe(context, 0, sizeof(cl_int), COUNT, NULL, &status);
    CHECK(status);
    CHECK(clSetKernelArg(start, 0, sizeof key_buffer, &key_buffer));
    CHECK(clSetKernelArg(start, 1, sizeof count, &count));
    CHECK(clSetKernelArg(start, 2, sizeof finished, &finished));
    CHECK(clSetKernelArg(tally, 0, sizeof finished, &finished));
    CHECK(clSetKernelArg(tally, 1, sizeof total_buffer, &total_buffer));

    /* The first command is complete only when all the kernels that descend from it are. */
    size_t one = 1;
    CHECK(clEnqueueNDRangeKernel(queue, start, 1, NULL, &one, NULL, 0, NULL, NULL));
    CHECK(clEnqueueNDRangeKernel(queue, tally, 1, NULL, &one, NULL, 0, NULL, NULL));
    CHECK(clEnqueueReadBuffer(queue, key_buffer, CL_TRUE, 0, sizeof keys, keys, 0, NULL, NULL));
    CHECK(clEnqueueReadBuffer(queue, total_buffer, CL_TRUE, 0, sizeof totals, totals, 0, NULL, NULL));

    int wrong = totals[1] != COUNT;
    for (int i = 0; i < COUNT; i++) wrong += keys[i] != (cl_uint)i;
    printf("%d kernels sorted %d keys%s\n", 2 * totals[0] - 1, totals[1], wrong ? ", wrongly" : "");
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
