// The counter ends up the same for the whole group, though work-items enter its loop at different places.
kernel void turns(global const int *in, global int *out) {
    int turn = 0, sum = 0;
    if (get_global_id(0) % 3 == 0) goto second;
first:
    sum += 100;
second:
    for (int gap = 32; gap > 0; gap >>= 1) sum += in[turn ^ gap];
    if (turn++ < 3) goto first;
    barrier(CLK_GLOBAL_MEM_FENCE);
    out[get_global_id(0)] = sum + turn;
}
// run: global=48 local=24 in=[1; 64] out=[0; 48]
