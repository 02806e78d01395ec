// Rounds of lookups in a table that the group copies to local memory, as block ciphers and checksums make.
__kernel void table_cipher(int rounds, __global const uint *table, __global const uint *in, __global uint *out) {
    __local uint box[1024];
    for (int i = get_local_id(0); i < 1024; i += get_local_size(0)) box[i] = table[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    uint x = in[get_global_id(0)];
    for (int r = 0; r < rounds; r++)
        x = ((box[x >> 24] + box[256 + (x >> 16 & 255)]) ^ box[512 + (x >> 8 & 255)]) + box[768 + (x & 255)];
    out[get_global_id(0)] = x;
}
