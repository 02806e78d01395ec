// An unsigned index is contiguous though inactive lanes wrap, and a 64-bit difference of huge numbers stays exact.
kernel void shift(global const int *a, global int *out, global const uint *bases) {
    uint i = get_global_id(0), base = bases[0];
    if (i > 2) out[(ulong)(base + i) - base] = a[i - 3];
}
// run: global=64 local=32 a=[0..61] out=[9; 64] bases=[0x7ffffff0] -> out=[9; 3, 0..61]
// vectors: lacks gather, lacks scatter
