// Address space qualifier functions. The front end itself does `to_global` and the like, whose types vary.

cl_mem_fence_flags get_fence(const volatile void *pointer) {
    return __ir_in_local(pointer) ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE;
}
