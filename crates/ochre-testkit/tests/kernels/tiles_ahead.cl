// A GPU loads these tiles a round ahead. No load may pass the buffers' ends, nor be made for a loop that never starts.
kernel void tiles(global const int *a, global const int *b, global int *out, int n) {
    local int left[4], right[4];
    int me = get_local_id(0), sum = 0;
    global const int *next = b + me;
    for (int k = 0; k < n; k += 4, next += 4) {
        left[me] = k + me < n ? a[get_group_id(0) * n + k + me] : 0;
        right[me] = *next;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int j = 0; j < 4; j++) sum += left[j] * right[(j + me) % 4];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[get_global_id(0)] = sum;
}
// run: global=4 local=4 a=[1; 6] b=[1..9] out=[9; 4] n=6 -> out=[21, 23, 25, 23]
// run: global=16 local=4 a=random(40) b=random(12) out=[9; 16] n=10
// run: global=4 local=4 a=[1] b=[1] out=[9; 4] n=0 -> out=[0; 4]
