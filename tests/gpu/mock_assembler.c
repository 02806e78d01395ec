/* Stands in for NVIDIA's assembler, which CUDA loads at its first use. Like the real one it has an exit handler from
 * when it is loaded, adds more as it works, and crashes if one of them runs meanwhile. */
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static atomic_int is_working;

static void shut_down(void) {
    if (is_working) abort();
}

__attribute__((constructor)) static void start(void) { atexit(shut_down); }

/* The entry through which CUDA calls the real one. */
void __cuda_CallJitEntryPoint(void) {}

/* Signals the program, and lasts long enough for that to end. */
void mock_assemble(void) {
    is_working++;
    atexit(shut_down);
    kill(getpid(), SIGUSR1);
    usleep(300000);
    is_working--;
}
