// The sub-group functions of type T.

T sub_group_shuffle(T x, uint index) {
#if BITS == 64
    U bits = AS_U(x);
    return AS_T((U)__ir_shuffle((uint)(bits >> 32), index) << 32 | __ir_shuffle((uint)bits, index));
#else
    return AS_T((U)__ir_shuffle((uint)AS_U(x), index));
#endif
}

T sub_group_shuffle_xor(T x, uint mask) { return sub_group_shuffle(x, get_sub_group_local_id() ^ mask); }
T sub_group_shuffle_up(T x, uint delta) { return sub_group_shuffle(x, get_sub_group_local_id() - delta); }
T sub_group_shuffle_down(T x, uint delta) { return sub_group_shuffle(x, get_sub_group_local_id() + delta); }
T sub_group_rotate(T x, int delta) { return sub_group_shuffle(x, rotated(delta, get_max_sub_group_size())); }
T sub_group_clustered_rotate(T x, int delta, uint cluster) { return sub_group_shuffle(x, rotated(delta, cluster)); }

T sub_group_broadcast_first(T x) { return sub_group_shuffle(x, __ir_ctz(active())); }
COMPONENTWISE T sub_group_non_uniform_broadcast(T x, OR_SCALAR uint index) { return sub_group_shuffle(x, index); }

COMPONENTWISE T sub_group_broadcast(T x, OR_SCALAR uint index) {
    gather_sub_group();
    return sub_group_shuffle(x, index);
}

int sub_group_non_uniform_all_equal(T x) { return __ir_ballot(x != sub_group_broadcast_first(x)) == 0; }

// A reduction or scan merges blocks of 1, 2, 4, ... work-items in pairs. Each work-item holds the total of its block in
// `sums.x`, and its own result of the scan within the block in `sums.y`. So anybody who is present in the other block
// of a pair can be asked for that one's total. When all are present, the partners are constants.
static TN(2) merge_blocks(Operation operation, TN(2) sums, uint block, uint present, bool all_present) {
    uint id = get_sub_group_local_id();
    uint others = present & low_bits(block) << ((id ^ block) & -block);
    T other = sub_group_shuffle(sums.x, all_present ? id ^ block : __ir_ctz(others));
    bool exists = all_present | (others != 0);
    T total = combine(operation, other, sums.x), prefix = combine(operation, other, sums.y);
    return (TN(2))(exists ? total : sums.x, exists & ((id & block) != 0) ? prefix : sums.y);
}

// Combines the values of the work-items that are here, within each run of `cluster` work-items of the sub-group.
T __sub_group_collect(Operation operation, Span span, T x, uint cluster) {
    TN(2) sums = (TN(2))(x, span == SPAN_scan_exclusive ? identity(x, operation) : x);
    uint present = active();
    if (__builtin_expect(present == low_bits(WHOLE), 1)) {
        // Written out, so that the partners are constants in a quick compile too.
        if (cluster > 1) sums = merge_blocks(operation, sums, 1, present, true);
        if (cluster > 2) sums = merge_blocks(operation, sums, 2, present, true);
        if (cluster > 4) sums = merge_blocks(operation, sums, 4, present, true);
        if (cluster > 8) sums = merge_blocks(operation, sums, 8, present, true);
        if (cluster > 16) sums = merge_blocks(operation, sums, 16, present, true);
    } else {
        for (uint block = 1; block < cluster; block *= 2) sums = merge_blocks(operation, sums, block, present, false);
    }
    return span == SPAN_reduce ? sums.x : sums.y;
}

EACH_SPAN(UNIFORM, add)
EACH_SPAN(UNIFORM, min)
EACH_SPAN(UNIFORM, max)

ARITHMETIC(add)
ARITHMETIC(mul)
ARITHMETIC(min)
ARITHMETIC(max)
#if !IS_FLOATING
ARITHMETIC(and)
ARITHMETIC(or)
ARITHMETIC(xor)
#endif
