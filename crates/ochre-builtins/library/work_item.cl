// Work-item functions. Each chooses among the values of all three dimensions, so a constant dimension leaves one.

#define ID(name, dimension) \
    (dimension == 0 ? name(0) : dimension == 1 ? name(1) : dimension == 2 ? name(2) : 0)

#define FIELD(type, offset, dimension, otherwise)                       \
    (dimension == 0   ? __ir_launch((type)0, offset)                    \
     : dimension == 1 ? __ir_launch((type)0, offset + sizeof(type))     \
     : dimension == 2 ? __ir_launch((type)0, offset + 2 * sizeof(type)) \
                      : otherwise)

uint get_work_dim(void) { return __ir_launch((uint)0, __LAUNCH_WORK_DIM); }

size_t get_global_id(uint dimension) { return ID(__ir_global_id, dimension); }
size_t get_local_id(uint dimension) { return ID(__ir_local_id, dimension); }
size_t get_group_id(uint dimension) { return ID(__ir_group_id, dimension); }

size_t get_global_size(uint dimension) { return FIELD(ulong, __LAUNCH_GLOBAL_SIZE, dimension, 1); }
size_t get_global_offset(uint dimension) { return FIELD(ulong, __LAUNCH_GLOBAL_OFFSET, dimension, 0); }
size_t get_num_groups(uint dimension) { return FIELD(ulong, __LAUNCH_NUM_GROUPS, dimension, 1); }
size_t get_local_size(uint dimension) { return FIELD(uint, __LAUNCH_LOCAL_SIZE, dimension, 1); }
size_t get_enqueued_local_size(uint dimension) { return FIELD(uint, __LAUNCH_ENQUEUED_LOCAL_SIZE, dimension, 1); }

size_t get_global_linear_id(void) {
    size_t x = __ir_global_id(0) - get_global_offset(0);
    size_t y = __ir_global_id(1) - get_global_offset(1);
    size_t z = __ir_global_id(2) - get_global_offset(2);
    return (z * get_global_size(1) + y) * get_global_size(0) + x;
}

size_t get_local_linear_id(void) {
    return (__ir_local_id(2) * get_local_size(1) + __ir_local_id(1)) * get_local_size(0) + __ir_local_id(0);
}

// The number of work-items in this work-group.
uint __work_group_size(void) { return (uint)(get_local_size(0) * get_local_size(1) * get_local_size(2)); }

static uint enqueued_work_group_size(void) {
    return (uint)(get_enqueued_local_size(0) * get_enqueued_local_size(1) * get_enqueued_local_size(2));
}

static uint sub_groups_in(uint work_items) { return (work_items + __ir_sub_group_size() - 1) / __ir_sub_group_size(); }

uint get_num_sub_groups(void) { return sub_groups_in(__work_group_size()); }
uint get_enqueued_num_sub_groups(void) { return sub_groups_in(enqueued_work_group_size()); }
uint get_sub_group_id(void) { return (uint)get_local_linear_id() / __ir_sub_group_size(); }
uint get_sub_group_local_id(void) { return (uint)get_local_linear_id() % __ir_sub_group_size(); }

uint get_max_sub_group_size(void) {
    uint whole = __ir_sub_group_size();
    return __ir_trait_required_sub_group_size() ? whole : __ir_umin(whole, enqueued_work_group_size());
}

uint get_sub_group_size(void) {
    uint whole = __ir_sub_group_size();
    uint total = __work_group_size();
    // The first case is part of the second, but folds to a constant.
    return total % whole == 0 ? whole : __ir_umin(whole, total - get_sub_group_id() * whole);
}
