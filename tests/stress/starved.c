// starved MEGABYTES: works with only so much address space to spare. Each call has to succeed or to say that it lacks
// memory, and everything has to work once the limit is lifted. Prints the calls that were refused.

#include "common.h"
#include <sys/resource.h>

#define LARGE (48 << 20)

static bool worked(const char *what, cl_int code) {
    bool lacks_memory = code == CL_OUT_OF_HOST_MEMORY || code == CL_OUT_OF_RESOURCES ||
                        code == CL_MEM_OBJECT_ALLOCATION_FAILURE;
    if (lacks_memory) puts(what);
    else expect(code, CL_SUCCESS, what, __LINE__);
    return !lacks_memory;
}

static void limit_address_space(rlim_t bytes) {
    struct rlimit limit;
    OK(getrlimit(RLIMIT_AS, &limit));
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    OK(setrlimit(RLIMIT_AS, &limit));
}

static const char *SOURCE =
    "global int variable[12 << 20];\n"
    "kernel void k(global int *data) {\n"
    "    volatile int own[4 << 20];\n"
    "    size_t i = get_global_id(0);\n"
    "    own[i * 1000] = variable[i * 1000] = 6;\n"
    "    data[i] = own[i * 1000] + variable[i * 1000];\n"
    "}";

// Says whether it got as far as a right result.
static bool build_and_launch(cl_command_queue queue, cl_program program, cl_mem data) {
    size_t count = 64;
    cl_int code;
    if (!worked("build", clBuildProgram(program, 0, NULL, "-cl-std=CL3.0", NULL, NULL))) return false;
    cl_kernel kernel = clCreateKernel(program, "k", &code);
    if (!worked("kernel", code)) return false;
    SET(kernel, 0, data);
    bool ran = worked("launch", clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &count, NULL, 0, NULL, NULL)) &&
               worked("finish", clFinish(queue));
    if (ran) expect_all(queue, data, count, 12);
    OK(clReleaseKernel(kernel));
    return ran;
}

// Returns the object if it could be made and used.
static cl_mem fill(const char *what, cl_command_queue queue, cl_mem buffer, cl_int code) {
    int pattern = 7, last = 0;
    if (!worked(what, code)) return NULL;
    if (worked("fill", clEnqueueFillBuffer(queue, buffer, &pattern, sizeof pattern, 0, LARGE, 0, NULL, NULL)) &&
        worked("read", clEnqueueReadBuffer(queue, buffer, CL_TRUE, LARGE - 4, 4, &last, 0, NULL, NULL)))
        EXPECT(last, pattern);
    return buffer;
}

int main(int argc, char **argv) {
    cl_device_id device = find_device();
    cl_context context = MAKE(clCreateContext, NULL, 1, &device, NULL, NULL);
    cl_command_queue queue = make_queue(context, device, 0);
    cl_program program = MAKE(clCreateProgramWithSource, context, 1, &SOURCE, NULL);
    cl_mem data = zeros(context, 64);
    char *host = memset(malloc(LARGE), ' ', LARGE);
    cl_int code;
    puts("start");
    limit_address_space((process_status("VmSize") << 10) + (atol(argv[1]) << 20));

    build_and_launch(queue, program, data);
    cl_mem buffers[40];
    for (int i = 0; i < 40; i++) {
        buffers[i] = clCreateBuffer(context, i % 2 ? CL_MEM_COPY_HOST_PTR : 0, LARGE, i % 2 ? host : NULL, &code);
        buffers[i] = fill("buffer", queue, buffers[i], code);
    }
    // Less than LARGE is left now.
    cl_image_format format = {CL_RGBA, CL_FLOAT};
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 3072, 1024};
    cl_mem image = clCreateImage(context, CL_MEM_COPY_HOST_PTR, &format, &shape, host, &code);
    if (worked("image", code)) OK(clReleaseMemObject(image));
    void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, LARGE, 0);
    if (worked("shared", shared ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY)) clSVMFree(context, shared);
    cl_program blank = clCreateProgramWithSource(context, 1, (const char **)&host, (size_t[]){LARGE}, &code);
    if (worked("source", code)) OK(clReleaseProgram(blank));
    build_and_launch(queue, program, data);

    // What has been released has to be of use again, in any size.
    int released = 0;
    for (int i = 0; i < 40; i++) released += buffers[i] && clReleaseMemObject(buffers[i]) == CL_SUCCESS;
    if (released >= 6) OK(clReleaseMemObject(MAKE(clCreateBuffer, context, CL_MEM_ALLOC_HOST_PTR, 3 * LARGE, NULL)));

    limit_address_space(RLIM_INFINITY);
    EXPECT(build_and_launch(queue, program, data), true);
}
