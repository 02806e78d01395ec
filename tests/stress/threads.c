// threads SECONDS: sixteen threads create, enqueue and release on shared queues, with callbacks that call back in.

#include "common.h"
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#define THREADS 16
#define QUEUES 4
// Launches of these sizes run inside the call, on one other thread, and on all of them.
static const size_t SIZES[] = {16, 64, 64, 4096, 4096, 1 << 17};

static cl_device_id device;
static cl_context context;
static cl_command_queue queues[QUEUES];
static cl_program program;
static time_t deadline;
static atomic_long rounds, callbacks_due;
static _Thread_local unsigned seed;

static unsigned below(unsigned bound) { return rand_r(&seed) % bound; }
static cl_command_queue any_queue(void) { return queues[below(QUEUES)]; }
static size_t any_size(void) { return SIZES[below(sizeof SIZES / sizeof *SIZES)]; }

// Adds n behind an event, which it releases, and returns the launch's event. The kernel is released in flight.
static cl_event add(cl_command_queue queue, cl_mem data, size_t count, int n, cl_event after) {
    cl_kernel kernel = MAKE(clCreateKernel, program, "add");
    cl_event done;
    SET(kernel, 0, data);
    SET(kernel, 1, n);
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &count, NULL, after != NULL, after ? &after : NULL, &done));
    OK(clReleaseKernel(kernel));
    OK(clFlush(queue));
    if (after) OK(clReleaseEvent(after));
    return done;
}

static void await(cl_event event) {
    OK(clWaitForEvents(1, &event));
    OK(clReleaseEvent(event));
}

static void chain_across_queues(void) {
    size_t count = any_size();
    int first = below(1000), links = 1 + below(6);
    cl_mem data = MAKE(clCreateBuffer, context, 0, count * sizeof(int), NULL), copy = zeros(context, count);
    cl_event last, copied;
    OK(clEnqueueFillBuffer(any_queue(), data, &first, sizeof first, 0, count * sizeof(int), 0, NULL, &last));
    for (int link = 0; link < links; link++) last = add(any_queue(), data, count, 2, last);
    OK(clEnqueueCopyBuffer(any_queue(), data, copy, 0, 0, count * sizeof(int), 1, &last, &copied));
    OK(clReleaseEvent(last));
    OK(clReleaseMemObject(data));
    if (below(8) == 0) OK(clEnqueueBarrierWithWaitList(any_queue(), 0, NULL, NULL));
    if (below(8) == 0) OK(clFinish(any_queue()));
    await(copied);
    expect_all(any_queue(), copy, count, first + 2 * links);
    OK(clReleaseMemObject(copy));
}

// Each launch's callback enqueues the next.
struct relay {
    cl_mem data;
    size_t count;
    int left;
    cl_event finished;
};

static void CL_CALLBACK pass_on(cl_event event, cl_int status, void *argument) {
    struct relay *relay = argument;
    cl_int asked;
    OK(status);
    OK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof asked, &asked, NULL));
    OK(asked);
    OK(clReleaseEvent(event));
    if (relay->left-- > 0) {
        OK(clSetEventCallback(add(any_queue(), relay->data, relay->count, 1, NULL), CL_COMPLETE, pass_on, relay));
        return;
    }
    cl_event finished = relay->finished;
    OK(clSetUserEventStatus(finished, CL_COMPLETE));
    OK(clReleaseEvent(finished));
}

static void relay_by_callbacks(void) {
    size_t count = any_size();
    int legs = below(8);
    struct relay relay = {zeros(context, count), count, legs, MAKE(clCreateUserEvent, context)};
    OK(clRetainEvent(relay.finished));
    OK(clSetEventCallback(add(any_queue(), relay.data, count, 1, NULL), CL_COMPLETE, pass_on, &relay));
    await(relay.finished);
    expect_all(any_queue(), relay.data, count, legs + 1);
    OK(clReleaseMemObject(relay.data));
}

static void CL_CALLBACK count_event(cl_event event, cl_int status, void *argument) { callbacks_due--; }

static void gate_that_opens_or_fails(void) {
    size_t count = any_size();
    bool fails = below(2);
    cl_mem data = zeros(context, count);
    cl_event gate = MAKE(clCreateUserEvent, context);
    OK(clRetainEvent(gate));
    cl_event last = add(any_queue(), data, count, 4, add(any_queue(), data, count, 3, gate));
    callbacks_due += 3;
    for (cl_int status = CL_COMPLETE; status <= CL_SUBMITTED; status++)
        OK(clSetEventCallback(last, status, count_event, NULL));
    OK(clSetUserEventStatus(gate, fails ? -1 : CL_COMPLETE));
    OK(clReleaseEvent(gate));
    EXPECT(clWaitForEvents(1, &last), fails ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : CL_SUCCESS);
    OK(clReleaseEvent(last));
    expect_all(any_queue(), data, count, fails ? 0 : 7);
    OK(clReleaseMemObject(data));
}

// Checks and frees the memory that a buffer has borrowed, and makes and releases another buffer.
static void CL_CALLBACK take_back(cl_mem buffer, void *host) {
    EXPECT(((int *)host)[0], 0);
    free(host);
    OK(clReleaseMemObject(zeros(context, 1)));
    callbacks_due--;
}

static void release_everything_in_flight(void) {
    size_t count = any_size();
    cl_command_queue queue = make_queue(context, device, below(2) * CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    int *host = calloc(1024 + count, sizeof(int));
    cl_mem whole = MAKE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, (1024 + count) * sizeof(int), host);
    cl_buffer_region region = {1024 * sizeof(int), count * sizeof(int)};
    cl_mem part = MAKE(clCreateSubBuffer, whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region);
    callbacks_due++;
    OK(clSetMemObjectDestructorCallback(whole, take_back, host));
    OK(clReleaseMemObject(whole));
    cl_event added = add(queue, part, count, 5, NULL);
    int *mapped = MAKE(clEnqueueMapBuffer, queue, part, CL_TRUE, CL_MAP_READ, 0, region.size, 1, &added, NULL);
    EXPECT(mapped[count - 1], 5);
    OK(clReleaseEvent(added));
    OK(clEnqueueUnmapMemObject(queue, part, mapped, 0, NULL, &added));
    OK(clReleaseEvent(add(queue, part, count, 1, added)));
    OK(clReleaseMemObject(part));
    OK(clReleaseCommandQueue(queue));
}

static void CL_CALLBACK free_shared(cl_command_queue queue, cl_uint count, void *pointers[], void *argument) {
    clSVMFree(context, pointers[0]);
    callbacks_due--;
}

static void image_and_shared_memory(void) {
    cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 1 + below(50), 1 + below(50)};
    size_t origin[3] = {0}, region[3] = {shape.image_width, shape.image_height, 1}, pixels = region[0] * region[1];
    cl_uint colour[4] = {1, 2, 3, below(100)};
    cl_mem image = MAKE(clCreateImage, context, 0, &format, &shape, NULL), copy = zeros(context, pixels);
    void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 4096, 0);
    cl_event filled[2], copied;
    OK(clEnqueueFillImage(any_queue(), image, colour, origin, region, 0, NULL, &filled[0]));
    OK(clEnqueueSVMMemFill(any_queue(), shared, colour, sizeof colour, 4096, 0, NULL, &filled[1]));
    OK(clEnqueueCopyImageToBuffer(any_queue(), image, copy, origin, region, 0, 2, filled, &copied));
    OK(clReleaseMemObject(image));
    callbacks_due++;
    cl_command_queue queue = any_queue();
    OK(clEnqueueSVMFree(queue, 1, &shared, free_shared, NULL, 2, filled, NULL));
    OK(clFlush(queue));
    for (int i = 0; i < 2; i++) OK(clReleaseEvent(filled[i]));
    await(copied);
    expect_all(any_queue(), copy, pixels, 0x030201 | colour[3] << 24);
    OK(clReleaseMemObject(copy));
}

static void CL_CALLBACK count_kernels(cl_program built, void *count) {
    OK(clGetProgramInfo(built, CL_PROGRAM_NUM_KERNELS, sizeof(size_t), count, NULL));
}

static void CL_CALLBACK count_context(cl_context gone, void *argument) { callbacks_due--; }

static void context_of_its_own(void) {
    int factor = 2 + below(8);
    size_t kernels = 0;
    cl_context own = MAKE(clCreateContext, NULL, 1, &device, NULL, NULL);
    cl_command_queue queue = make_queue(own, device, CL_QUEUE_PROFILING_ENABLE);
    cl_program built = adder(own, factor);
    callbacks_due++;
    OK(clSetContextDestructorCallback(own, count_context, NULL));
    OK(clBuildProgram(built, 0, NULL, "", count_kernels, &kernels));
    EXPECT(kernels, 1);
    run_adder(own, queue, built, factor);
    OK(clReleaseContext(own));
    OK(clReleaseCommandQueue(queue));
}

static void *work(void *number) {
    static void (*const SCENES[])(void) = {chain_across_queues, relay_by_callbacks, gate_that_opens_or_fails,
                                           release_everything_in_flight, image_and_shared_memory};
    seed = (size_t)number;
    context_of_its_own();
    for (int round = 0; round < 10 || time(NULL) < deadline; round++, rounds++) {
        SCENES[round < 5 ? round : below(5)]();
        if (below(100) == 0) context_of_its_own();
    }
    return NULL;
}

static void await_callbacks(void) {
    for (int tries = 0; callbacks_due > 0 && tries < 30000; tries++) usleep(1000);
    EXPECT(callbacks_due, 0);
}

int main(int argc, char **argv) {
    pthread_t threads[THREADS];
    device = find_device();
    context = MAKE(clCreateContext, NULL, 1, &device, NULL, NULL);
    // In order and out of order, each with and without profiling.
    for (int flags = 0; flags < QUEUES; flags++) queues[flags] = make_queue(context, device, flags);
    program = adder(context, 1);
    OK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    deadline = time(NULL) + atoi(argv[1]);
    for (size_t i = 0; i < THREADS; i++) OK(pthread_create(&threads[i], NULL, work, (void *)i));
    for (size_t i = 0; i < THREADS; i++) OK(pthread_join(threads[i], NULL));
    await_callbacks();

    // The context goes only if every object in it has.
    callbacks_due++;
    OK(clSetContextDestructorCallback(context, count_context, NULL));
    for (int i = 0; i < QUEUES; i++) OK(clReleaseCommandQueue(queues[i]));
    OK(clReleaseProgram(program));
    OK(clReleaseContext(context));
    await_callbacks();
    printf("{\"rounds\": %ld, \"peak_kb\": %ld}\n", rounds, process_status("VmHWM"));
}
