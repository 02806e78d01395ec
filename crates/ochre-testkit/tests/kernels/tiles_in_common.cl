// On a GPU, groups in one block share the tiles that they fill alike, and no others. A group of 3 by 3 cannot be split,
// so every merged form has several groups.
#define IDS const int x = get_local_id(0), y = get_local_id(1), me = 3 * y + x, column = get_group_id(0), row = get_group_id(1)
#define OUT out[get_global_id(1) * get_global_size(0) + get_global_id(0)]

kernel void product(int n, global const int *a, global const int *b, global int *out, local int *of_b) {
    local int of_a[9];
    IDS;
    int sum = 0;
    for (int t = 0; t < n; t += 3) {
        of_a[me] = 3 * row + y < n && t + x < n ? a[(3 * row + y) * n + t + x] : 0;
        if (3 * column + x < n && t + y < n) of_b[me] = b[(t + y) * n + 3 * column + x];
        else of_b[me] = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 3; k++) sum += of_a[3 * y + k] * of_b[3 * k + x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    OUT = sum;
}
// run: global=12,12 local=3,3 n=11 a=[0..121] b=[200..321] out=[0; 144] of_b=local(36)
// run: global=15,9 local=3,3 n=11 a=[0..121] b=[200..321] out=[0; 135] of_b=local(36)

// Each tile differs between groups for another reason.
kernel void reasons(global int *out) {
    local int by_place[9], by_condition[9], by_tile[9], by_atomic[9], by_update[9];
    IDS;
    by_place[(me + column) % 9] = me;
    by_condition[me] = by_atomic[me] = by_update[me] = me;
    if ((me + row) % 2) by_condition[me] = 100;
    barrier(CLK_LOCAL_MEM_FENCE);
    by_tile[me] = by_place[8 - me];
    if (me < 2 * column) by_update[me] += 7;
    atomic_add(&by_atomic[x], y);
    barrier(CLK_LOCAL_MEM_FENCE);
    OUT = by_place[me] + 10 * by_condition[8 - me] + 1000 * by_tile[x] + 10000 * by_atomic[y] + 100000 * by_update[y];
}
// run: kernel=reasons global=6,6 local=3,3 out=[0; 36]
// run: kernel=reasons global=12,12 local=3,3 out=[0; 144]

// A pointer that may lead to either tile writes what differs.
kernel void swapped(global const int *rounds, global int *out) {
    local int first[9], second[9];
    IDS;
    local int *from = first, *to = second;
    first[me] = me;
    for (int round = 0; round < *rounds; round++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        to[me] = from[8 - me] + row + 3 * column;
        local int *was = from;
        from = to, to = was;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    OUT = first[x] + 100 * second[y];
}
// run: kernel=swapped global=6,6 local=3,3 rounds=[3] out=[0; 36]
