// One group for each row of halves: two reductions in local memory, and strided loops.
float group_total(float mine, __local float *part, bool largest) {
    int me = get_local_id(0);
    part[me] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int gap = get_local_size(0) / 2; gap > 0; gap /= 2) {
        if (me < gap) part[me] = largest ? fmax(part[me], part[me + gap]) : part[me] + part[me + gap];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    float total = part[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    return total;
}

__kernel void softmax_half(int cols, __global const half *in, __local float *part, __global half *out) {
    size_t row = get_group_id(0) * cols;
    float peak = -INFINITY, sum = 0.0f;
    for (int i = get_local_id(0); i < cols; i += get_local_size(0)) peak = fmax(peak, vload_half(row + i, in));
    peak = group_total(peak, part, true);
    for (int i = get_local_id(0); i < cols; i += get_local_size(0)) sum += exp(vload_half(row + i, in) - peak);
    float scale = 1.0f / group_total(sum, part, false);
    for (int i = get_local_id(0); i < cols; i += get_local_size(0))
        vstore_half(exp(vload_half(row + i, in) - peak) * scale, row + i, out);
}
