// A grid-stride loop moves outside the loop over work-items, with the sum that each carries, before a reduction.
kernel void total(int n, global const int *in, global int *out, local int *part) {
    int sum = 0, me = get_local_id(0);
    for (int i = get_global_id(0); i < n; i += get_global_size(0)) sum += in[i];
    part[me] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int gap = get_local_size(0) / 2; gap > 0; gap /= 2) {
        if (me < gap) part[me] += part[me + gap];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (me == 0) out[get_group_id(0)] = part[0];
}

// With no local memory, strips of the range stand in for groups.
kernel void twice(uint n, global int *data) {
    for (size_t i = get_global_id(0); i < n; i += get_global_size(0)) data[i] = 2 * data[i] + get_global_id(0);
}
// run: global=128 local=64 n=301 in=[1; 301] out=[0; 2] part=local(256) -> out=[173, 128]
// run: global=128 local=128 n=5 in=[1; 5] out=[0] part=local(512) -> out=[5]
// run: kernel=twice global=4200 local=7 n=9001 data=[0..9001]
// vectors: lacks gather, lacks scatter
