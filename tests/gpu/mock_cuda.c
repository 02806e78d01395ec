/* Stands in for NVIDIA's driver, so that the host's side of the GPU device can be tested without a GPU.
 *
 * It runs no kernel. It is strict where a real driver is forgiving: the host cannot follow a device address, every
 * call needs a current context, and copies happen as late as they may, so that a missing wait gives wrong bytes. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, DEINITIALIZED = 4, INVALID_CONTEXT = 201 };
enum { NOT_READY = 600, ILLEGAL_ADDRESS = 700 };
#define DEVICE_BIT (1ull << 62)
#define MEMORY (1ull << 30)
#define HOST(address) ((char *)((address) & ~DEVICE_BIT))

/* The tests read and set these. */
int mock_starts, mock_launches, mock_fault_at_launch, mock_last_threads, mock_refuses_context, mock_allocations;
/* Graphs that record events are timed launches, and count only as live ones and as launches. */
int mock_instances, mock_live_graphs, mock_graph_launches, mock_changed_nodes, mock_refuses_graphs;
int mock_launches_by_other_threads, mock_refuses_launch, mock_last_blocks, mock_module_changes;
uint64_t mock_used_bytes;

typedef struct Work {
    struct Work *next;
    uint64_t to, from, size;
    void *owned;
} Work;
/* A stream or an event: the last copy before it, and how many threads had been launched by then. */
typedef struct { uint64_t number, threads; } Mark;
typedef struct { uint64_t start, size; } Range;
typedef struct {
    size_t x, y, z, level;
    unsigned type;
    uint64_t host, address, array, reserved, pitch, height;
} Side;
typedef struct { Side from, to; size_t width, height, depth; } Copy;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Work *first, **last = &first;
static uint64_t submitted, completed;
static Range ranges[4096];
static int fault;
static _Thread_local void *contexts[16];
static _Thread_local int depth;

static void unlock(int *unused) { pthread_mutex_unlock(&mutex); }
#define ENTER                                                                      \
    __attribute__((cleanup(unlock))) int locked = pthread_mutex_lock(&mutex);      \
    if (!depth || contexts[depth] != &fault) return INVALID_CONTEXT;               \
    if (fault) return fault

static Range *range_of(uint64_t address, uint64_t size) {
    for (Range *range = ranges; range < ranges + 4096; range++)
        if (range->start <= address && address + size <= range->start + range->size) return range;
    return NULL;
}

static int submit(Mark *stream, uint64_t to, uint64_t from, uint64_t size, void *owned) {
    if (!range_of(to, size) || !(owned || range_of(from, size))) return INVALID_VALUE;
    *last = malloc(sizeof(Work));
    **last = (Work){NULL, to, from, size, owned};
    last = &(*last)->next;
    stream->number = ++submitted;
    return 0;
}

/* Each look at something unfinished lets one copy happen. */
static int look_at(Mark *mark) {
    if (completed >= mark->number) return 0;
    Work *work = first;
    if (!(first = work->next)) last = &first;
    memcpy(HOST(work->to), HOST(work->from), work->size);
    free(work->owned), free(work), completed++;
    return NOT_READY;
}

static int allocate(uint64_t *address, size_t size, uint64_t bit) {
    if (mock_used_bytes + size > MEMORY) return OUT_OF_MEMORY;
    Range *range = range_of(0, 0);
    *address = (uint64_t)aligned_alloc(512, size + 511 & ~511) | bit;
    *range = (Range){*address, size};
    mock_used_bytes += size, mock_allocations++;
    return 0;
}

static int release(uint64_t address) {
    Range *range = range_of(address, 1);
    while (look_at(&(Mark){submitted})) {}
    free(HOST(address));
    mock_used_bytes -= range->size;
    *range = (Range){0, 0};
    return 0;
}

static int fill(Mark *stream, uint64_t to, const void *pattern, size_t size, size_t count) {
    char *bytes = malloc(size * count);
    for (size_t i = 0; i < count; i++) memcpy(bytes + i * size, pattern, size);
    return submit(stream, to, (uint64_t)bytes, size * count, bytes);
}

/* Further GPUs can only be listed. The first OLD_GPUS of them have compute capability 6.0. */
#ifndef OLD_GPUS
#define OLD_GPUS 0
#endif
#ifndef START_STATUS
#define START_STATUS 0
#endif
#ifndef GPUS
#define GPUS 1
#endif
#ifndef VERSION
#define VERSION 12040
#endif

int nvmlInit_v2(void) { return 0; }
int nvmlShutdown(void) { return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { return *count = GPUS, 0; }

static void shut_down(void) { fault = DEINITIALIZED; }
int cuInit(unsigned flags) { return mock_starts++, atexit(shut_down), START_STATUS; }
int cuDriverGetVersion(int *version) { return *version = VERSION, 0; }
int cuGetErrorName(int status, const char **name) { return *name = "CUDA_ERROR", 0; }
int cuGetErrorString(int status, const char **text) { return *text = status == 2 ? "out of memory" : "misuse", 0; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, ordinal < GPUS ? 0 : INVALID_VALUE; }
int cuDeviceGetName(char *name, int size, int device) { return strcpy(name, "Mock GPU 0"), name[9] += device, 0; }
int cuDeviceGetUuid_v2(char *uuid, int device) { return memset(uuid, 7, 16), 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { return *bytes = MEMORY, 0; }
int cuDeviceGetAttribute(int *value, unsigned attribute, int device) {
    static const int values[128] = {
        [11] = 1 << 16, [14] = 512, [16] = 4, [36] = 1000000, [37] = 4096, [39] = 2048, [51] = 32,
        [75] = 9, [81] = 228 << 10, [89] = 1, [97] = 227 << 10,
    };
    return *value = attribute == 75 && device < OLD_GPUS ? 6 : values[attribute], 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device) {
    return *context = &fault, mock_refuses_context ? OUT_OF_MEMORY : 0;
}
int cuCtxPushCurrent_v2(void *context) { return contexts[++depth] = context, 0; }
int cuCtxPopCurrent_v2(void **context) { return *context = contexts[depth--], 0; }
int cuCtxGetCurrent(void **context) { return *context = contexts[depth], 0; }
int cuCtxCreate_v2(void **context, unsigned flags, int device) { return cuCtxPushCurrent_v2(*context = &mock_used_bytes); }

int cuMemAlloc_v2(uint64_t *address, size_t size) { ENTER; return allocate(address, size, DEVICE_BIT); }
int cuMemHostAlloc(uint64_t *address, size_t size, unsigned flags) { ENTER; return allocate(address, size, 0); }
int cuMemAllocManaged(uint64_t *address, size_t size, unsigned flags) { ENTER; return allocate(address, size, 0); }
int cuMemGetInfo_v2(size_t *available, size_t *total) { ENTER; return *available = MEMORY - mock_used_bytes, *total = MEMORY, 0; }
/* The bytes that have been prefetched to the host, and to the GPU. */
uint64_t mock_prefetched[2];
int cuMemPrefetchAsync(uint64_t address, size_t size, int device, Mark *stream) {
    ENTER;
    return range_of(address, size) ? mock_prefetched[device >= 0] += size, 0 : INVALID_VALUE;
}
int cuMemFree_v2(uint64_t address) { ENTER; return release(address); }
int cuMemFreeHost(uint64_t address) { ENTER; return release(address); }
int cuPointerGetAttributes(unsigned count, unsigned *attributes, uint64_t **answers, uint64_t address) {
    ENTER;
    Range *range = range_of(address, 1);
    if (range) *answers[0] = range->start, *answers[1] = range->size;
    return 0;
}

int cuMemcpyAsync(uint64_t to, uint64_t from, size_t size, Mark *stream) {
    ENTER;
    return submit(stream, to, from, size, NULL);
}
int cuMemcpyHtoDAsync_v2(uint64_t to, void *from, size_t size, Mark *stream) {
    ENTER;
    /* Ordinary memory is read late too. */
    return submit(stream, to, (uint64_t)from, size, malloc(1));
}
int cuMemsetD8Async(uint64_t to, uint8_t byte, size_t count, Mark *stream) {
    ENTER;
    return fill(stream, to, &byte, 1, count);
}
int cuMemsetD32Async(uint64_t to, uint32_t word, size_t count, Mark *stream) {
    ENTER;
    return to % 4 ? INVALID_VALUE : fill(stream, to, &word, 4, count);
}
static int copy_rows(Copy *copy, Mark *stream) {
    for (Side *side = &copy->from; side <= &copy->to; side++)
        if (side->pitch < copy->width || side->pitch > 1 << 16 || side->height < copy->height) return INVALID_VALUE;
    for (size_t z = 0; z < copy->depth; z++)
        for (size_t y = 0; y < copy->height; y++) {
            uint64_t to = copy->to.address + (z * copy->to.height + y) * copy->to.pitch;
            uint64_t from = copy->from.address + (z * copy->from.height + y) * copy->from.pitch;
            if (submit(stream, to, from, copy->width, NULL)) return INVALID_VALUE;
        }
    return 0;
}
int cuMemcpy3DAsync_v2(Copy *copy, Mark *stream) { ENTER; return copy_rows(copy, stream); }

int mock_live_textures;
int cuTexObjectCreate(uint64_t *texture, uint64_t *resource, void *description, void *view) {
    ENTER;
    uint64_t address = resource[1], height = resource[4], pitch = resource[5];
    if (address % 512 || pitch % 32 || !range_of(address, height * pitch)) return INVALID_VALUE;
    return *texture = ++mock_live_textures, 0;
}
int cuTexObjectDestroy(uint64_t texture) { ENTER; return mock_live_textures--, 0; }

int cuStreamCreate(Mark **stream, unsigned flags) { ENTER; return *stream = calloc(1, sizeof(Mark)), 0; }
int cuStreamDestroy_v2(Mark *stream) { ENTER; return free(stream), 0; }
int cuStreamQuery(Mark *stream) { ENTER; return look_at(stream); }
int cuStreamWaitEvent(Mark *stream, Mark *event, unsigned flags) {
    ENTER;
    if (stream->number < event->number) stream->number = event->number;
    return 0;
}
int cuEventCreate(Mark **event, unsigned flags) { ENTER; return *event = calloc(1, sizeof(Mark)), 0; }
int cuEventRecord(Mark *event, Mark *stream) { ENTER; return *event = *stream, 0; }
int cuEventQuery(Mark *event) { ENTER; return look_at(event); }
int cuEventElapsedTime(float *milliseconds, Mark *start, Mark *end) {
    ENTER;
    /* A copy takes a microsecond, and a thread a nanosecond. */
    *milliseconds = (int64_t)(1000 * (end->number - start->number) + end->threads - start->threads) * 1e-6f;
    return completed < start->number || completed < end->number ? NOT_READY : 0;
}

/* The machine code is the PTX itself. */
int cuLinkCreate_v2(unsigned count, unsigned *options, void **values, char ***linker) {
    ENTER;
    return *linker = calloc(1, sizeof(char *)), 0;
}
int cuLinkAddData_v2(char **linker, unsigned kind, char *ptx) {
    void *assembler = dlopen("libnvidia-ptxjitcompiler.so.1", RTLD_NOW);
    void (*assemble)(void) = assembler ? dlsym(assembler, "mock_assemble") : NULL;
    if (assemble) assemble();
    ENTER;
    return *linker = strdup(ptx), 0;
}
int cuLinkComplete(char **linker, char **image, size_t *size) {
    ENTER;
    return *image = *linker, *size = strlen(*linker) + 1, 0;
}
int cuLinkDestroy(char **linker) { return free(*linker), free(linker), 0; }
int cuModuleLoadData(void **module, char *image) { ENTER; return mock_module_changes++, *module = strdup(image), 0; }
int cuModuleUnload(void *module) { ENTER; return mock_module_changes++, free(module), 0; }
int cuModuleGetFunction(void **function, char *module, char *name) {
    ENTER;
    return (*function = strstr(module, name)) ? 0 : INVALID_VALUE;
}
/* Every kernel has 128 registers, and spills 24 bytes. */
int cuFuncGetAttribute(int *value, unsigned attribute, void *function) {
    ENTER;
    return *value = attribute == 4 ? 128 : attribute == 3 ? 24 : 0, 0;
}
int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, void *function, int threads, size_t shared) {
    ENTER;
    return *blocks = 65536 / 128 / (threads + 31 & ~31), 0;
}
int cuFuncSetAttribute(void *function, unsigned attribute, int value) { ENTER; return 0; }

typedef struct { void *function; unsigned x, y, z, width, height, layers, shared; void **parameters, **extra; } Launch;

static int launch(Launch *it, Mark *stream) {
    unsigned threads = it->width * it->height * it->layers;
    if (!it->x || it->x >> 31 || it->y > 65535 || it->z > 65535 || threads > 1024) return INVALID_VALUE;
    static _Thread_local int thread;
    if (!thread) thread = gettid() == getpid() ? 1 : 2;
    mock_launches_by_other_threads += thread == 2;
    if (mock_refuses_launch && thread == 2) return OUT_OF_MEMORY;
    mock_last_blocks = it->x * it->y * it->z;
    stream->threads += mock_last_threads = mock_last_blocks * threads;
    if (++mock_launches == mock_fault_at_launch) fault = ILLEGAL_ADDRESS;
    return 0;
}
int cuLaunchKernel(void *function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height,
                   unsigned layers, unsigned shared, Mark *stream, void **parameters, void **extra) {
    ENTER;
    return launch(&(Launch){function, x, y, z, width, height, layers}, stream);
}

/* A graph or an instance of one. It must be one chain, and a node's handle is its place, counted from 1. */
typedef struct { uint64_t to; size_t pitch; unsigned value, size; size_t width, height; } Fill;
typedef struct {
    enum { LAUNCH, COPY, FILL, RECORD } kind;
    union { Launch launch; Copy copy; Fill fill; Mark *event; };
} Node;
typedef struct { size_t count; Node nodes[256]; } Graph;

static int replays(Graph *graph) { return graph->nodes[0].kind != RECORD; }

static int add_node(size_t *added, Graph *graph, size_t *after, size_t count, Node node) {
    if (graph->count == 256) return OUT_OF_MEMORY;
    if (count != (graph->count > 0) || (count && *after != graph->count)) return INVALID_VALUE;
    graph->nodes[graph->count] = node;
    return *added = ++graph->count, 0;
}

int cuGraphCreate(Graph **graph, unsigned flags) {
    ENTER;
    return mock_live_graphs++, *graph = calloc(1, sizeof(Graph)), 0;
}
int cuGraphDestroy(Graph *graph) { ENTER; return mock_live_graphs--, free(graph), 0; }
int cuGraphExecDestroy(Graph *instance) { ENTER; return mock_live_graphs--, free(instance), 0; }
int cuGraphAddKernelNode(size_t *added, Graph *graph, size_t *after, size_t count, Launch *it) {
    ENTER;
    return add_node(added, graph, after, count, (Node){LAUNCH, .launch = *it});
}
int cuGraphAddMemcpyNode(size_t *added, Graph *graph, size_t *after, size_t count, Copy *it, void *context) {
    ENTER;
    return context != &fault ? INVALID_CONTEXT : add_node(added, graph, after, count, (Node){COPY, .copy = *it});
}
int cuGraphAddMemsetNode(size_t *added, Graph *graph, size_t *after, size_t count, Fill *it, void *context) {
    ENTER;
    if (it->to % it->size || it->height != 1) return INVALID_VALUE;
    return context != &fault ? INVALID_CONTEXT : add_node(added, graph, after, count, (Node){FILL, .fill = *it});
}
int cuGraphAddEventRecordNode(size_t *added, Graph *graph, size_t *after, size_t count, Mark *event) {
    ENTER;
    return add_node(added, graph, after, count, (Node){RECORD, .event = event});
}
int cuGraphInstantiateWithFlags(Graph **instance, Graph *graph, uint64_t flags) {
    ENTER;
    if (mock_refuses_graphs) return OUT_OF_MEMORY;
    *instance = memcpy(malloc(sizeof(Graph)), graph, sizeof(Graph));
    return mock_instances += replays(graph), mock_live_graphs++, 0;
}
int cuGraphExecKernelNodeSetParams(Graph *instance, size_t node, Launch *it) {
    ENTER;
    if (node - 1 >= instance->count || instance->nodes[node - 1].kind != LAUNCH) return INVALID_VALUE;
    return instance->nodes[node - 1].launch = *it, mock_changed_nodes += replays(instance), 0;
}
int cuGraphExecEventRecordNodeSetEvent(Graph *instance, size_t node, Mark *event) {
    ENTER;
    if (node - 1 >= instance->count || instance->nodes[node - 1].kind != RECORD) return INVALID_VALUE;
    return instance->nodes[node - 1].event = event, 0;
}
int cuGraphLaunch(Graph *instance, Mark *stream) {
    ENTER;
    mock_graph_launches += replays(instance);
    for (Node *node = instance->nodes; node < instance->nodes + instance->count; node++) {
        Fill *it = &node->fill;
        int status = node->kind == LAUNCH   ? launch(&node->launch, stream)
                     : node->kind == COPY   ? copy_rows(&node->copy, stream)
                     : node->kind == RECORD ? (*node->event = *stream, 0)
                                            : fill(stream, it->to, &it->value, it->size, it->width);
        if (status) return status;
    }
    return 0;
}
