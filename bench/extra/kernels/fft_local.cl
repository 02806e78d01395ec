// A radix-2 Stockham transform of 256 complex points by each group, in local memory.
__kernel void fft_local(__global const float2 *in, __global float2 *out) {
    __local float2 line[2][256];
    int me = get_local_id(0), from = 0;
    size_t start = get_group_id(0) * 256;
    line[0][me] = in[start + me];
    line[0][me + 128] = in[start + me + 128];
    for (int span = 1; span < 256; span *= 2, from ^= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int k = me & (span - 1);
        float c, s = sincos(-M_PI_F * k / span, &c);
        float2 a = line[from][me], b = line[from][me + 128];
        b = (float2)(b.x * c - b.y * s, b.x * s + b.y * c);
        line[from ^ 1][2 * me - k] = a + b;
        line[from ^ 1][2 * me - k + span] = a - b;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[start + me] = line[from][me];
    out[start + me + 128] = line[from][me + 128];
}
