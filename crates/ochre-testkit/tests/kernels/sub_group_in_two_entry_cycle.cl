// Work-items that part inside a cycle with two entries meet again before its next round.
kernel void k(global uint *out, int skip) {
    uint me = get_global_id(0), sum = 0;
    int round = 0;
    if (skip) goto second;
first:
    sum += sub_group_reduce_add(1u);
second:
    if ((me + round) & 1) sum += 100 * sub_group_broadcast_first(me);
    if (round++ < 2) goto first;
    out[me] = sum;
}
// options: -cl-std=CL3.0
// run: global=4 local=4 out=[0; 4] skip=1 -> out=[8, 208, 8, 208]
// run: global=4 local=4 out=[0; 4] skip=0 -> out=[12, 212, 12, 212]
