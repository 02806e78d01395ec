// killed N: builds and runs two programs, and is killed in the Nth call that writes or renames a file. 0 is for never.
// Its own write and rename take the place of the C library's, also for the driver.

#include "common.h"
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static atomic_int calls_left;

ssize_t write(int file, const void *bytes, size_t size) {
    struct stat about;
    bool is_last = fstat(file, &about) == 0 && S_ISREG(about.st_mode) && --calls_left == 0;
    ssize_t written = syscall(SYS_write, file, bytes, is_last ? size / 2 : size);
    if (is_last) kill(getpid(), SIGKILL);
    return written;
}

int rename(const char *from, const char *to) {
    if (--calls_left == 0) kill(getpid(), SIGKILL);
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int main(int argc, char **argv) {
    calls_left = atoi(argv[1]);
    cl_device_id device = find_device();
    cl_context context = MAKE(clCreateContext, NULL, 1, &device, NULL, NULL);
    cl_command_queue queue = make_queue(context, device, 0);
    build_and_run(context, queue, 2);

    // The cache also keeps the log and the IR of a source as long as this.
    static char source[40000] = "kernel void add(global int *data, int n) { int sum = 0;";
    for (int i = 0; i < 1500; i++) strcat(source, " sum = sum + n;");
    strcat(source, " data[get_global_id(0)] += sum; }");
    cl_program program = MAKE(clCreateProgramWithSource, context, 1, (const char *[]){source}, NULL);
    OK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    run_adder(context, queue, program, 1500);
}
