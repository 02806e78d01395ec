// Neighbours in memory are neighbours in y, or in z, so lanes run that way.
kernel void product(global const int *a, global const int *b, global int *c, int n) {
    int i = get_global_id(0), j = get_global_id(1), sum = 0;
    if (j >= n) return;
    for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
    c[i * n + j] = sum;
}
// run: global=35,40 local=5,8 a=random(1225) b=random(1225) c=[0; 1225] n=35
// vectors: lacks gather, lacks scatter
// run: global=34,37 local=2,1 offset=1,2 a=random(1225) b=random(1225) c=[0; 1225] n=35

kernel void mirror(global const int *in, global int *out) {
    local int tile[3][18];
    int x = get_local_id(0), y = get_local_id(1), at = get_global_id(0) * 36 + get_global_id(1);
    tile[x][y] = in[at] + get_group_id(1);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[at] = tile[2 - x][17 - y] - in[at];
}
// run: kernel=mirror global=6,36 local=3,18 in=random(216) out=[0; 216]

kernel void volume(global const int *in, global int *out) {
    int at = (get_global_id(0) * 5 + get_global_id(1)) * 48 + get_global_id(2);
    out[at] = in[at] - in[at + 1] + in[at + 48] * get_local_id(2) + get_group_id(0);
}
// run: kernel=volume global=18,5,48 local=2,5,16 in=random(4368) out=[0; 4320]
