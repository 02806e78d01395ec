// Each group of 256 work-items adds up its values.
// There is a bug here, and a slow line: docs/tutorial.md finds both.
kernel void total(global const float *in, global float *sums, int n) {
    local float part[256];
    int i = get_global_id(0), me = get_local_id(0);
    part[me] = in[i];
    for (int gap = 1; gap < 256; gap *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me % (2 * gap) == 0) part[me] += part[me + gap];
    }
    if (me == 0) sums[get_group_id(0)] = part[0];
}
