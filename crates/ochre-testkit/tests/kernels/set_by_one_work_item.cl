// One work-item sets a variable that the others leave uninitialised, and reads it after a barrier.
kernel void k(global const int *in, global int *out) {
    local int tile[64];
    size_t id = get_local_id(0);
    tile[id] = in[0] + id;
    barrier(CLK_LOCAL_MEM_FENCE);
    int total;
    if (id == 0) { total = tile[63]; tile[63] = 0; }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id == 0) out[0] = total;
}
// run: global=64 local=64 in=[5] out=[0] -> out=[68]
