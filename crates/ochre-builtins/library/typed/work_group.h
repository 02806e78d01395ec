// The work-group functions of type T.
#if BITS >= 32 || IS_FLOATING

// The argument only gives the type.
static local T *places(T type) {
    local T array[ROUND + 2];
    return array;
}

T work_group_broadcast(T value, size_t x, size_t y, size_t z) {
    __ir_barrier_work_group();
    if ((__ir_local_id(0) == x) & (__ir_local_id(1) == y) & (__ir_local_id(2) == z)) PLACE(BROADCAST_PLACE) = value;
    __ir_barrier_work_group();
    return PLACE(BROADCAST_PLACE);
}

T work_group_broadcast(T value, size_t x, size_t y) { return work_group_broadcast(value, x, y, (size_t)0); }
T work_group_broadcast(T value, size_t x) { return work_group_broadcast(value, x, (size_t)0, (size_t)0); }

static T collect_in_sub_group(Operation operation, Span span, T x) {
    gather_sub_group();
    return __sub_group_collect(operation, span, x, __ir_sub_group_size());
}

// Run by the first sub-group, which is whole unless it is the only one. Gives `carry` combined with the totals in the
// first `count` places. For a scan, it leaves in each place what comes before that total.
static T merge_totals(Operation operation, Span span, T carry, uint count) {
    for (uint first = 0; first < count; first += __ir_sub_group_size()) {
        uint i = first + get_sub_group_local_id();
        T total = identity(carry, operation);
        if (i < count) total = PLACE(i);
        if (span != SPAN_reduce) {
            T before = collect_in_sub_group(operation, SPAN_scan_exclusive, total);
            if (i < count) PLACE(i) = combine(operation, carry, before);
        }
        carry = combine(operation, carry, collect_in_sub_group(operation, SPAN_reduce, total));
    }
    return carry;
}

// Lets the sub-groups from `first` on meet, with `total` from each. Of `sums`, x is the total of earlier rounds, which
// only the first sub-group holds, and y is the work-item's result so far.
static TN(2) meet(Operation operation, Span span, T total, TN(2) sums, uint first) {
    uint own = get_sub_group_id() - first;
    if ((own < ROUND) & (get_sub_group_local_id() == 0)) PLACE(own) = total;
    __ir_barrier_work_group();
    if (get_sub_group_id() == 0) {
        sums.x = merge_totals(operation, span, sums.x, __ir_umin(get_num_sub_groups() - first, (uint)ROUND));
        if (get_sub_group_local_id() == 0) PLACE(TOTAL_PLACE) = sums.x;
    }
    __ir_barrier_work_group();
    if (span == SPAN_reduce)
        sums.y = PLACE(TOTAL_PLACE);
    else if (own < ROUND)
        sums.y = combine(operation, PLACE(own), sums.y);
    return sums;
}

static T collect(Operation operation, Span span, T x) {
    T total = collect_in_sub_group(operation, SPAN_reduce, x);
    T within = span == SPAN_reduce ? total : collect_in_sub_group(operation, span, x);
    TN(2) sums = (TN(2))(identity(x, operation), within);
    if (get_num_sub_groups() <= ROUND) return meet(operation, span, total, sums, 0).y;
    for (uint first = 0; first < get_num_sub_groups(); first += ROUND) {
        sums = meet(operation, span, total, sums, first);
        // A place passes from one sub-group to another.
        __ir_barrier_work_group();
    }
    return sums.y;
}

EACH_SPAN(COLLECTIVE, add)
EACH_SPAN(COLLECTIVE, mul)
EACH_SPAN(COLLECTIVE, min)
EACH_SPAN(COLLECTIVE, max)
#if !IS_FLOATING
EACH_SPAN(COLLECTIVE, and)
EACH_SPAN(COLLECTIVE, or)
EACH_SPAN(COLLECTIVE, xor)
#endif

#endif
