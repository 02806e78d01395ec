// The clocks of cl_khr_kernel_clock.

#define CLOCK(scope)                                                \
    ulong clock_read_##scope(void) { return __ir_clock_##scope(); } \
    uint2 clock_read_hilo_##scope(void) { return as_uint2(__ir_clock_##scope()); }

CLOCK(device)
CLOCK(work_group)
CLOCK(sub_group)
