// A layer for the ICD loader that adds up each kernel's profiling events, on any driver. kernel_time.py loads it.
//
// KERNEL_TIME_DEVICE   the device type, as a number, that the program gets whatever it asks for
// KERNEL_TIME_FOLDER   gets `times`, with a line for each kernel, and `reads`, with samples of what the program read

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_KERNELS = 1024, NAME_BYTES = 256, MOST_PROPERTIES = 32, MOST_READS = 4096, SAMPLES = 256 };

typedef struct {
    char name[NAME_BYTES];
    cl_ulong launches, nanoseconds;
} Total;

typedef struct {
    cl_event event;
    Total *total;
} Launch;

static const cl_icd_dispatch *driver;
static cl_icd_dispatch ours;
static cl_device_type device_type;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Total totals[MOST_KERNELS];
static Launch *pending;
static size_t pending_count, pending_room, read_count;
static FILE *times, *reads;

static FILE *create(const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("KERNEL_TIME_FOLDER"), name);
    return fopen(path, "ab");
}

// Kernels beyond the table's room share its last row.
static Total *total_of(const char *name) {
    Total *total = totals;
    while (total < totals + MOST_KERNELS - 1 && total->name[0] && strcmp(total->name, name)) total++;
    strcpy(total->name, name);
    return total;
}

// Counts the launches that have ended. A driver may be gone at exit, so this runs whenever the program has waited.
static void collect(void) {
    pthread_mutex_lock(&mutex);
    size_t kept = 0;
    for (Launch *launch = pending; launch < pending + pending_count; launch++) {
        cl_ulong start, end;
        cl_int status = CL_QUEUED;
        driver->clGetEventInfo(launch->event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
        if (status != CL_COMPLETE ||
            driver->clGetEventProfilingInfo(launch->event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL) ||
            driver->clGetEventProfilingInfo(launch->event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL)) {
            pending[kept++] = *launch;
            continue;
        }
        launch->total->launches++;
        launch->total->nanoseconds += end - start;
        driver->clReleaseEvent(launch->event);
    }
    pending_count = kept;
    pthread_mutex_unlock(&mutex);
}

// Writes SAMPLES words of 8 bytes, from all over what has been read.
static void sample(const char *bytes, size_t size) {
    pthread_mutex_lock(&mutex);
    if (size >= 8 && read_count++ < MOST_READS)
        for (size_t i = 0; i < SAMPLES; i++) fwrite(bytes + i * 2654435761u % (size / 8) * 8, 8, 1, reads);
    pthread_mutex_unlock(&mutex);
}

static void report(void) {
    for (Total *total = totals; total < totals + MOST_KERNELS && total->name[0]; total++)
        fprintf(times, "%s %lu %lu\n", total->name, total->launches, total->nanoseconds);
}

static cl_int get_devices(cl_platform_id platform, cl_device_type asked, cl_uint room, cl_device_id *ids, cl_uint *count) {
    (void)asked;
    return driver->clGetDeviceIDs(platform, device_type, room, ids, count);
}

static cl_context context_from_type(const cl_context_properties *properties, cl_device_type asked,
                                    void (*notify)(const char *, const void *, size_t, void *), void *data, cl_int *error) {
    (void)asked;
    return driver->clCreateContextFromType(properties, device_type, notify, data, error);
}

static cl_command_queue create_queue(cl_context context, cl_device_id device, cl_command_queue_properties flags, cl_int *error) {
    return driver->clCreateCommandQueue(context, device, flags | CL_QUEUE_PROFILING_ENABLE, error);
}

static cl_command_queue create_queue_with(cl_context context, cl_device_id device, const cl_queue_properties *given, cl_int *error) {
    cl_queue_properties all[MOST_PROPERTIES + 1] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE};
    for (size_t count = 2; given && given[0] && count < MOST_PROPERTIES; given += 2) {
        if (given[0] == CL_QUEUE_PROPERTIES) {
            all[1] |= given[1];
        } else {
            all[count++] = given[0];
            all[count++] = given[1];
        }
    }
    return driver->clCreateCommandQueueWithProperties(context, device, all, error);
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset, const size_t *global,
                     const size_t *local, cl_uint waits, const cl_event *wait_list, cl_event *wanted) {
    cl_event event;
    cl_int status = driver->clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, waits, wait_list, &event);
    if (status) return status;
    if (wanted) driver->clRetainEvent(*wanted = event);
    char name[NAME_BYTES] = "?";
    driver->clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
    pthread_mutex_lock(&mutex);
    if (pending_count == pending_room) pending = realloc(pending, (pending_room = 2 * pending_room + 64) * sizeof *pending);
    pending[pending_count++] = (Launch){event, total_of(name)};
    pthread_mutex_unlock(&mutex);
    return CL_SUCCESS;
}

static cl_int read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t size, void *bytes,
                          cl_uint waits, const cl_event *wait_list, cl_event *event) {
    cl_int status = driver->clEnqueueReadBuffer(queue, buffer, blocks, offset, size, bytes, waits, wait_list, event);
    if (blocks && !status) {
        collect();
        sample(bytes, size);
    }
    return status;
}

static cl_int finish(cl_command_queue queue) {
    cl_int status = driver->clFinish(queue);
    collect();
    return status;
}

static cl_int wait_for_events(cl_uint count, const cl_event *events) {
    cl_int status = driver->clWaitForEvents(count, events);
    collect();
    return status;
}

static cl_int release_queue(cl_command_queue queue) {
    collect();
    return driver->clReleaseCommandQueue(queue);
}

cl_int clGetLayerInfo(cl_layer_info name, size_t room, void *value, size_t *size) {
    if (name != CL_LAYER_API_VERSION || (value && room < sizeof(cl_layer_api_version))) return CL_INVALID_VALUE;
    if (value) *(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
    if (size) *size = sizeof(cl_layer_api_version);
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *target, cl_uint *our_entries, const cl_icd_dispatch **table) {
    *our_entries = entries < sizeof ours / sizeof(void *) ? entries : sizeof ours / sizeof(void *);
    memcpy(&ours, target, *our_entries * sizeof(void *));
    ours.clGetDeviceIDs = get_devices;
    ours.clCreateContextFromType = context_from_type;
    ours.clCreateCommandQueue = create_queue;
    ours.clCreateCommandQueueWithProperties = create_queue_with;
    ours.clEnqueueNDRangeKernel = launch;
    ours.clEnqueueReadBuffer = read_buffer;
    ours.clFinish = finish;
    ours.clWaitForEvents = wait_for_events;
    ours.clReleaseCommandQueue = release_queue;
    driver = target;
    *table = &ours;
    device_type = strtoul(getenv("KERNEL_TIME_DEVICE"), NULL, 10);
    times = create("times");
    reads = create("reads");
    atexit(report);
    return CL_SUCCESS;
}
