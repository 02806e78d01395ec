// Partners found by xor lie in one vector of memory, whether the gap is inside a vector or beyond it.
kernel void exchange(global const int *in, global int *out, global const uint *gaps) {
    uint me = get_global_id(0), other = me ^ gaps[0];
    if (in[me] % 3 != 0) out[other + 2] = in[other] - in[me];
}
// run: global=64 local=32 in=[0..64] out=[7; 66] gaps=[5]
// run: global=64 local=32 in=[0..64] out=[7; 66] gaps=[43]
// run: global=8 in=[0..8] out=[7; 10] gaps=[1] -> out=[7, 7, -1, 7, 7, 1, -1, 1, -1, 7]
// vectors: has permute, lacks gather, lacks scatter
