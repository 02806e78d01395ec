// steady launches|builds COUNT: does one thing many times, and prints what the process holds after each tenth.

#include "common.h"
#include <dirent.h>
#include <malloc.h>

static cl_device_id device;
static cl_context context;
static cl_command_queue queue, unordered;

static long open_files(void) {
    long count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

// Executable memory that no file backs.
static long code_kb(void) {
    char line[512], access[5];
    unsigned long start, end, inode, bytes = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        if (sscanf(line, "%lx-%lx %4s %*x %*s %lu", &start, &end, access, &inode) == 4 && access[2] == 'x' && !inode)
            bytes += end - start;
    fclose(maps);
    return bytes / 1024;
}

static void report(void) {
    struct mallinfo heap = mallinfo();
    printf("{\"heap_kb\": %d, \"resident_kb\": %ld, \"threads\": %ld, \"files\": %ld, \"code_kb\": %ld}\n",
           (heap.uordblks + heap.hblkhd) / 1024, process_status("RssAnon"), process_status("Threads"), open_files(),
           code_kb());
}

static void CL_CALLBACK release(cl_event event, cl_int status, void *argument) { OK(clReleaseEvent(event)); }

// Plain launches, launches with events and callbacks, and launches that wait for each other out of order.
static void launch(cl_kernel kernel, long count) {
    cl_mem data = zeros(context, 256);
    int sum = 0;
    SET(kernel, 0, data);
    for (long first = 0; first < count; first += 500) {
        int way = first / 500 % 3;
        cl_event last = NULL, next;
        for (int n = 0; n < 500; sum += n++) {
            size_t size = 256, group = 32 << n % 3;
            SET(kernel, 1, n);
            OK(clEnqueueNDRangeKernel(way == 2 ? unordered : queue, kernel, 1, NULL, &size, &group, last != NULL,
                                      last ? &last : NULL, way > 0 ? &next : NULL));
            if (last) OK(clSetEventCallback(last, CL_COMPLETE, release, NULL));
            if (way > 0) last = next;
        }
        OK(clFinish(way == 2 ? unordered : queue));
        if (last) OK(clReleaseEvent(last));
    }
    expect_all(queue, data, 256, sum);
    OK(clReleaseMemObject(data));
}

static cl_program from_binary(cl_program built) {
    size_t size;
    OK(clGetProgramInfo(built, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    const unsigned char *binary = malloc(size);
    OK(clGetProgramInfo(built, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    cl_program program = MAKE(clCreateProgramWithBinary, context, 1, &device, &size, &binary, NULL);
    free((void *)binary);
    OK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    return program;
}

// A program that is like no earlier one is built in one of four ways, and run.
static void build(int factor) {
    cl_program first = adder(context, factor), program = first;
    if (factor % 4 == 0) {
        OK(clCompileProgram(first, 0, NULL, "", 0, NULL, NULL, NULL, NULL));
        program = MAKE(clLinkProgram, context, 0, NULL, "", 1, &first, NULL, NULL);
    } else {
        if (factor % 4 == 1) EXPECT(clBuildProgram(first, 0, NULL, "-D data=", NULL, NULL), CL_BUILD_PROGRAM_FAILURE);
        OK(clBuildProgram(first, 0, NULL, "", NULL, NULL));
        if (factor % 4 == 2) program = from_binary(first);
    }
    if (program != first) OK(clReleaseProgram(first));
    run_adder(context, queue, program, factor);
}

int main(int argc, char **argv) {
    long tenth = atol(argv[2]) / 10;
    device = find_device();
    context = MAKE(clCreateContext, NULL, 1, &device, NULL, NULL);
    queue = make_queue(context, device, 0);
    unordered = make_queue(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE);
    cl_program program = adder(context, 1);
    OK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    cl_kernel kernel = MAKE(clCreateKernel, program, "add");
    for (int part = 0; part < 10; part++) {
        if (!strcmp(argv[1], "launches")) launch(kernel, tenth);
        else for (long i = 0; i < tenth; i++) build(2 + part * tenth + i);
        report();
    }
    OK(clReleaseKernel(kernel));
    OK(clReleaseProgram(program));
    OK(clReleaseCommandQueue(queue));
    OK(clReleaseCommandQueue(unordered));
    OK(clReleaseContext(context));
}
