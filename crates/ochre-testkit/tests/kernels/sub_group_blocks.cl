// A block access of a sub-group is a plain access of a vector, and a shuffle one permutation.
__attribute__((intel_reqd_sub_group_size(8)))
kernel void slide(global const uint *in, global uint *out, uint delta) {
    size_t at = (get_group_id(0) * get_num_sub_groups() + get_sub_group_id()) * 16;
    uint2 halves = intel_sub_group_block_read2(in + at);
    uint later = intel_sub_group_shuffle_down(halves.x, halves.y, delta);
    intel_sub_group_block_write2(out + at, (uint2)(later, intel_sub_group_shuffle_xor(halves.y, 1u)));
}
// run: global=8 local=8 in=[0..16] out=[0; 16] delta=3 -> out=[3..11, 9, 8, 11, 10, 13, 12, 15, 14]
// run: global=64 local=32 in=random(128) out=[0; 128] delta=7
// vectors: has permute, lacks gather, lacks scatter
