// The functions of work-groups and sub-groups.

#define SPANS(prefix, operation, x)                                                   \
    PUT(prefix##_reduce_##operation(x)); PUT(prefix##_scan_inclusive_##operation(x)); \
    PUT(prefix##_scan_exclusive_##operation(x))

kernel void work_groups(PARAMETERS) {
    START;
    SPANS(work_group, add, BITS(uint, 0));
    PUT(work_group_reduce_min(BITS(int, 1))); PUT(work_group_reduce_min(BITS(ulong, 1)));
    PUT(work_group_scan_inclusive_max((float)BITS(short, 2))); PUT(work_group_broadcast(in[3], 5));
    PUT(work_group_broadcast(BITS(int, 3), 2, 0)); PUT(work_group_any(in[4] % 50 == 0) != 0);
    PUT(work_group_all(in[4] % 50) != 0);
}

kernel void sub_groups(PARAMETERS) {
    START;
    PUT(get_sub_group_size()); PUT(get_max_sub_group_size()); PUT(get_num_sub_groups()); PUT(get_sub_group_id());
    PUT(get_enqueued_num_sub_groups()); PUT(get_sub_group_local_id()); PUT(get_sub_group_eq_mask());
    PUT(get_sub_group_ge_mask()); PUT(get_sub_group_gt_mask()); PUT(get_sub_group_le_mask());
    PUT(get_sub_group_lt_mask());
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    SPANS(sub_group, max, BITS(char, 0));
    PUT(sub_group_reduce_max(BITS(ushort, 0))); PUT(sub_group_reduce_add((double)BITS(short, 1)));
    PUT(sub_group_broadcast(BITS(short4, 2), 1)); PUT(sub_group_any(in[3] % 9 == 0) != 0);
    PUT(sub_group_all(in[3] % 9) != 0); PUT(sub_group_shuffle(in[4], in[5] % 4)); PUT(sub_group_shuffle_xor(in[4], 1));
    uint id = get_sub_group_local_id(), up = sub_group_shuffle_up(BITS(uint, 6), 1);
    uint down = sub_group_shuffle_down(BITS(uint, 6), 1);
    PUT(id > 0 ? up : 0); PUT(id + 1 < get_sub_group_size() ? down : 0);
    PUT(sub_group_clustered_reduce_add(in[7], 2)); PUT(sub_group_clustered_reduce_logical_or(in[7] & 1, 4) != 0);
    PUT(sub_group_non_uniform_broadcast(BITS(uint2, 8), 2));
}

kernel void some_of_a_sub_group(PARAMETERS) {
    START;
    if (in[0] % 3 == 0) return;
    uint4 ballot = sub_group_ballot(in[1] & 1) | (uint4)(2, 0, 0, 0);
    PUT(ballot); PUT(sub_group_elect() != 0); PUT(sub_group_non_uniform_any(in[2] % 5 == 0) != 0);
    PUT(sub_group_non_uniform_all(in[2] % 5) != 0); PUT(sub_group_non_uniform_all_equal(in[2] % 9 / 8) != 0);
    PUT(sub_group_broadcast_first(in[3])); PUT(sub_group_inverse_ballot(ballot) != 0);
    PUT(sub_group_ballot_bit_extract(ballot, 2) != 0); PUT(sub_group_ballot_bit_count(ballot));
    PUT(sub_group_ballot_inclusive_scan(ballot)); PUT(sub_group_ballot_exclusive_scan(ballot));
    PUT(sub_group_ballot_find_lsb(ballot)); PUT(sub_group_ballot_find_msb(ballot));
    SPANS(sub_group_non_uniform, mul, BITS(uint, 4));
    PUT(sub_group_non_uniform_reduce_min(BITS(long, 5))); PUT(sub_group_non_uniform_reduce_xor(BITS(uchar, 5)));
    PUT(sub_group_non_uniform_scan_inclusive_logical_xor(in[6] & 1) != 0);
}
