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

// Merges blocks of 1, 2, 4, ... work-items in pairs. Everybody in a block holds its total, so anybody who is present
// in the other block of a pair can be asked for that one's. When all are present, the partners are constants.
static T butterfly(Operation operation, Span span, T x, uint cluster, uint present, bool all_present) {
    uint id = get_sub_group_local_id();
    T total = x;
    T prefix = span == SPAN_scan_exclusive ? identity(x, operation) : x;
#pragma unroll
    for (uint block = 1; block < cluster; block *= 2) {
        uint others = present & low_bits(block) << ((id ^ block) & -block);
        T other = sub_group_shuffle(total, all_present ? id ^ block : __ir_ctz(others));
        bool exists = all_present | (others != 0);
        T longer_prefix = combine(operation, other, prefix), larger_total = combine(operation, other, total);
        prefix = exists & ((id & block) != 0) ? longer_prefix : prefix;
        total = exists ? larger_total : total;
    }
    return span == SPAN_reduce ? total : prefix;
}

// Combines the values of the work-items that are here, within each run of `cluster` work-items of the sub-group.
T __sub_group_collect(Operation operation, Span span, T x, uint cluster) {
    uint present = active();
    if (__builtin_expect(present == low_bits(WHOLE), 1)) return butterfly(operation, span, x, cluster, present, true);
    return butterfly(operation, span, x, cluster, present, false);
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
