// On a GPU, small groups share a warp. Each has to keep its own ids and its own local memory.
kernel void ids(global ulong *out) {
    size_t at = get_global_linear_id();
    for (int dim = 0; dim < 3; dim++)
        out[at] = out[at] * 1000000 + get_global_id(dim) * 1000 + get_group_id(dim) * 10 + get_local_id(dim);
}
// run: global=104 local=8 offset=5 out=[0; 104]
// run: global=21,4,2 local=3,2,1 offset=1,2,3 out=[0; 168]
// run: global=70 local=1 out=[0; 70]
// run: global=75 local=8 out=[0; 75]

// The groups of a warp fit into the rows of `sparse`. Each of the others is used just too widely for that.
kernel void tables(global const uint *in, global uint *out) {
    local uint sparse[4 * 32], shifted[4 * 32], halves[4 * 32], dense[4 * 8];
    size_t me = get_local_id(0), at = get_global_id(0);
    for (int i = 0; i < 4; i++) {
        sparse[32 * i + me] = at + i, shifted[32 * i + me + i % 2 * 8] = 2 * at + i;
        halves[16 * i + me] = 3 * at + i, dense[8 * i + me] = 4 * at + i;
    }
    uint i = in[at] % 4;
    out[at] = ((local uchar *)sparse)[128 * i + 4 * me + (in[at] >> 8) % 2];
    out[at] += 7 * shifted[32 * i + me + i % 2 * 8] + 11 * halves[16 * i + me] + 13 * dense[8 * i + me];
}
// run: kernel=tables global=128 local=8 in=random(128) out=[0; 128]
