// boundary: for valgrind. Every pointer that it passes is to a block of the heap with not a byte to spare, and every
// byte that it gets back is looked at.

#include "common.h"

static void *blocks[200];
static int block_count;

static void *exact(const void *bytes, size_t size) {
    return blocks[block_count++] = bytes ? memcpy(malloc(size), bytes, size) : malloc(size);
}
#define LIST(type, ...) ((type *)exact((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__})))
#define TEXT(text) ((char *)exact(text, sizeof(text)))

// Valgrind reports a branch on a byte that nothing has written.
static void look_at(const unsigned char *bytes, size_t size) {
    static volatile long zeros;
    for (size_t i = 0; i < size; i++)
        if (bytes[i] == 0) zeros++;
}

// Asks every query whose number lies in a range, with room for its answer and with a byte too little.
#define ASK_ALL(first, end, function, ...) ({ \
    int answered = 0; \
    for (cl_uint name = (first); name < (end); name++) { \
        size_t size; \
        if (name == CL_PROGRAM_BINARIES || function(__VA_ARGS__, name, 0, NULL, &size) || size == 0) continue; \
        void *answer = malloc(size), *cramped = malloc(size - 1); \
        OK(function(__VA_ARGS__, name, size, answer, NULL)); \
        look_at(answer, size); \
        EXPECT(function(__VA_ARGS__, name, size - 1, cramped, NULL), CL_INVALID_VALUE); \
        free(answer); \
        free(cramped); \
        answered++; \
    } \
    expect(answered >= 4, true, #function " answers", __LINE__); \
})

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;

static cl_kernel make_kernel(void) {
    // Neither string has a terminator.
    static const char HEADER[] = "typedef struct { char c; float3 v; } Odd;";
    static const char SOURCE[] = "#include \"odd.h\"\n"
                                 "kernel void k(global int *out, local int *tile, Odd odd, short n) {\n"
                                 "    tile[get_local_id(0)] = get_global_id(0) + odd.c + n;\n"
                                 "    barrier(CLK_LOCAL_MEM_FENCE);\n"
                                 "    out[get_global_id(0)] = tile[2 - get_local_id(0)];\n"
                                 "    if (get_global_id(0) == 0) printf(\"%s %v3hlf\\n\", \"odd\", odd.v);\n"
                                 "}";
    cl_program parts[2];
    for (int i = 0; i < 2; i++) {
        const char *text = i ? SOURCE : HEADER;
        size_t *length = LIST(size_t, strlen(text));
        parts[i] = MAKE(clCreateProgramWithSource, context, 1, LIST(const char *, exact(text, *length)), length);
    }
    OK(clCompileProgram(parts[1], 1, LIST(cl_device_id, device), TEXT("-cl-kernel-arg-info"), 1,
                        LIST(cl_program, parts[0]), LIST(const char *, TEXT("odd.h")), NULL, NULL));
    cl_program linked = MAKE(clLinkProgram, context, 0, NULL, TEXT(""), 1, LIST(cl_program, parts[1]), NULL, NULL);
    size_t *size = LIST(size_t, 0);
    OK(clGetProgramInfo(linked, CL_PROGRAM_BINARY_SIZES, sizeof *size, size, NULL));
    const unsigned char **binary = LIST(const unsigned char *, exact(NULL, *size));
    OK(clGetProgramInfo(linked, CL_PROGRAM_BINARIES, sizeof *binary, binary, NULL));
    look_at(*binary, *size);
    cl_program program = MAKE(clCreateProgramWithBinary, context, 1, &device, size, binary, LIST(cl_int, 1));
    OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    ASK_ALL(0x1160, 0x1180, clGetProgramInfo, parts[1]);
    ASK_ALL(0x1160, 0x1180, clGetProgramInfo, program);
    ASK_ALL(0x1180, 0x1190, clGetProgramBuildInfo, program, device);
    cl_kernel *kernel = exact(NULL, sizeof *kernel);
    OK(clCreateKernelsInProgram(program, 1, kernel, NULL));
    for (int i = 0; i < 4; i++) OK(clReleaseProgram((cl_program[]){parts[0], parts[1], linked, program}[i]));
    return *kernel;
}

static void launch(void) {
    cl_kernel first = make_kernel();
    struct { cl_char c; cl_float3 v; } odd = {5, {{1, 2, 3}}};
    int *host = exact(NULL, 9 * sizeof(int));
    cl_mem out = MAKE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, 9 * sizeof(int), host);
    OK(clSetKernelArg(first, 0, sizeof out, LIST(cl_mem, out)));
    OK(clSetKernelArg(first, 1, 3 * sizeof(int), NULL));
    OK(clSetKernelArg(first, 2, sizeof odd, exact(&odd, sizeof odd)));
    OK(clSetKernelArg(first, 3, sizeof(short), LIST(short, 10)));
    cl_kernel kernel = MAKE(clCloneKernel, first);
    OK(clReleaseKernel(first));
    cl_event *done = exact(NULL, sizeof *done);
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, LIST(size_t, 0), LIST(size_t, 9), LIST(size_t, 3), 0, NULL, done));
    OK(clWaitForEvents(1, done));
    for (int i = 0; i < 9; i++) EXPECT(host[i], 15 + i / 3 * 3 + 2 - i % 3);
    ASK_ALL(0x1190, 0x1196, clGetKernelInfo, kernel);
    ASK_ALL(0x1196, 0x11a0, clGetKernelArgInfo, kernel, 2);
    ASK_ALL(0x11b0, 0x11c0, clGetKernelWorkGroupInfo, kernel, device);
    ASK_ALL(0x11d0, 0x11e0, clGetEventInfo, *done);
    ASK_ALL(0x1280, 0x1290, clGetEventProfilingInfo, *done);
    OK(clReleaseEvent(*done));
    EXPECT(clReleaseEvent(*done), CL_INVALID_EVENT);
    OK(clReleaseKernel(kernel));
    OK(clReleaseMemObject(out));
}

// The host's rows are further apart than they are long, and its block ends with the last of them.
static void transfer(void) {
    size_t *origin = LIST(size_t, 0, 0, 0), *bytes = LIST(size_t, 12, 3, 2), *pixels = LIST(size_t, 3, 3, 2);
    size_t size = 100 + 2 * 20 + 12, *pitches = LIST(size_t, 0, 0);
    unsigned char *from = memset(exact(NULL, size), 9, size), *to = exact(NULL, size);
    cl_mem buffer = MAKE(clCreateBufferWithProperties, context, LIST(cl_mem_properties, 0), 0, 72, NULL);
    OK(clEnqueueFillBuffer(queue, buffer, LIST(short, 1), sizeof(short), 0, 72, 0, NULL, NULL));
    OK(clEnqueueWriteBufferRect(queue, buffer, CL_FALSE, origin, origin, bytes, 0, 0, 20, 100, from, 0, NULL, NULL));
    OK(clEnqueueReadBufferRect(queue, buffer, CL_TRUE, origin, origin, bytes, 0, 0, 20, 100, to, 0, NULL, NULL));
    EXPECT(to[size - 1], 9);

    cl_image_format *format = LIST(cl_image_format, {CL_RGBA, CL_UNORM_INT8});
    cl_image_desc *shape = LIST(cl_image_desc, {CL_MEM_OBJECT_IMAGE3D, 3, 3, 2});
    cl_mem image = MAKE(clCreateImage, context, CL_MEM_COPY_HOST_PTR, format, shape, exact(from, 72));
    OK(clEnqueueWriteImage(queue, image, CL_FALSE, origin, pixels, 20, 100, from, 0, NULL, NULL));
    OK(clEnqueueFillImage(queue, image, LIST(float, 1, 1, 1, 1), origin, pixels, 0, NULL, NULL));
    OK(clEnqueueReadImage(queue, image, CL_TRUE, origin, pixels, 20, 100, to, 0, NULL, NULL));
    EXPECT(to[size - 1], 255);
    unsigned char *mapped = MAKE(clEnqueueMapImage, queue, image, CL_TRUE, CL_MAP_READ, origin, pixels, pitches,
                                 pitches + 1, 0, NULL, NULL);
    EXPECT(mapped[pitches[1] + 2 * pitches[0] + 11], 255);
    OK(clEnqueueUnmapMemObject(queue, image, mapped, 0, NULL, NULL));
    OK(clEnqueueMigrateMemObjects(queue, 2, LIST(cl_mem, buffer, image), 0, 0, NULL, NULL));
    OK(clGetSupportedImageFormats(context, CL_MEM_READ_WRITE, CL_MEM_OBJECT_IMAGE2D, 1, format, NULL));

    void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, size, 0);
    OK(clEnqueueSVMMemcpy(queue, CL_TRUE, shared, from, size, 0, NULL, NULL));
    OK(clEnqueueSVMFree(queue, 1, LIST(void *, shared), NULL, NULL, 0, NULL, NULL));
    cl_sampler sampler = MAKE(clCreateSamplerWithProperties, context,
                              LIST(cl_sampler_properties, CL_SAMPLER_FILTER_MODE, CL_FILTER_LINEAR, 0));
    ASK_ALL(0x1100, 0x1110, clGetMemObjectInfo, buffer);
    ASK_ALL(0x1110, 0x1120, clGetImageInfo, image);
    ASK_ALL(0x1150, 0x1160, clGetSamplerInfo, sampler);
    OK(clReleaseSampler(sampler));
    OK(clReleaseMemObject(buffer));
    OK(clReleaseMemObject(image));
    OK(clFinish(queue));
}

int main(void) {
    cl_platform_id *platform = exact(NULL, sizeof *platform);
    OK(clGetPlatformIDs(1, platform, NULL));
    device = find_device();
    cl_context_properties *where = LIST(cl_context_properties, CL_CONTEXT_PLATFORM, (intptr_t)*platform, 0);
    context = MAKE(clCreateContext, where, 1, LIST(cl_device_id, device), NULL, NULL);
    cl_queue_properties *profiling = LIST(cl_queue_properties, CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0);
    queue = MAKE(clCreateCommandQueueWithProperties, context, device, profiling);
    ASK_ALL(0x0900, 0x0930, clGetPlatformInfo, *platform);
    ASK_ALL(0x1000, 0x1080, clGetDeviceInfo, device);
    ASK_ALL(0x1080, 0x1084, clGetContextInfo, context);
    ASK_ALL(0x1090, 0x10a0, clGetCommandQueueInfo, queue);
    launch();
    transfer();
    OK(clReleaseCommandQueue(queue));
    OK(clReleaseContext(context));
    while (block_count > 0) free(blocks[--block_count]);
}
