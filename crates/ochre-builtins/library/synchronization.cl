// Barriers and fences.

#define FENCE(order, scope)                              \
    if (scope == memory_scope_all_svm_devices)           \
        __ir_fence(order, memory_scope_all_svm_devices); \
    else if (scope == memory_scope_device)               \
        __ir_fence(order, memory_scope_device);          \
    else                                                 \
        __ir_fence(order, memory_scope_work_group)

void atomic_work_item_fence(cl_mem_fence_flags flags, memory_order order, memory_scope scope) {
    // Nobody outside the work-group sees local memory.
    if (flags == CLK_LOCAL_MEM_FENCE) scope = memory_scope_work_group;
    // Images lie in plain memory, where a work-item always sees its own writes.
    if (order == memory_order_relaxed || scope == memory_scope_work_item) return;
    if (order == memory_order_seq_cst) {
        FENCE(memory_order_seq_cst, scope);
    } else if (flags == CLK_LOCAL_MEM_FENCE) {
        __ir_local_fence();
    } else {
        FENCE(memory_order_acq_rel, scope);
    }
}

// The specification asks only for the work-group's scope, but programs use these to publish data to other groups.
void mem_fence(cl_mem_fence_flags flags) { atomic_work_item_fence(flags, memory_order_acq_rel, memory_scope_device); }
void read_mem_fence(cl_mem_fence_flags flags) { mem_fence(flags); }
void write_mem_fence(cl_mem_fence_flags flags) { mem_fence(flags); }

// A barrier orders all memory for those who take part. This adds what a wider scope asks for.
static void fence_beyond_work_group(cl_mem_fence_flags flags, memory_scope scope) {
    if (scope == memory_scope_device || scope == memory_scope_all_svm_devices)
        atomic_work_item_fence(flags, memory_order_acq_rel, scope);
}

static void fence_beyond_sub_group(cl_mem_fence_flags flags, memory_scope scope) {
    if (scope != memory_scope_sub_group) atomic_work_item_fence(flags, memory_order_acq_rel, scope);
}

void barrier(cl_mem_fence_flags flags) { __ir_barrier_work_group(); }
void work_group_barrier(cl_mem_fence_flags flags) { __ir_barrier_work_group(); }
void sub_group_barrier(cl_mem_fence_flags flags) { __ir_barrier_sub_group(); }

void work_group_barrier(cl_mem_fence_flags flags, memory_scope scope) {
    fence_beyond_work_group(flags, scope);
    __ir_barrier_work_group();
    fence_beyond_work_group(flags, scope);
}

void sub_group_barrier(cl_mem_fence_flags flags, memory_scope scope) {
    fence_beyond_sub_group(flags, scope);
    __ir_barrier_sub_group();
    fence_beyond_sub_group(flags, scope);
}
