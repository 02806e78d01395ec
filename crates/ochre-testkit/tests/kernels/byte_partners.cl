// Partners by xor among bytes, whose index has no scale.
kernel void exchange(global const uchar *in, global uchar *out, uint gap) {
    uint me = get_global_id(0);
    out[me] = in[me ^ gap] * me / 3;
}
// run: global=64 local=32 in=[0..64] out=[0; 64] gap=21
