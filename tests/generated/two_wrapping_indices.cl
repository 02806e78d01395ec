// Two indices wrap round at different sizes, in a loop that could otherwise have its trips as lanes.
// variable: OCHRE_SCHEDULE=lanes=1 tiles=plain trips=off
// variable: OCHRE_CPU_FEATURES=avx2
// run: global=4 local=1 wide:uint=random(1536) ring=random(64) out=[0; 128]
kernel void k(global const uint4 *wide, global const uint *ring, global uint *out) {
    size_t first = get_global_id(0) * 32;
#pragma unroll 1
    for (size_t i = 0; i < 32; i++) {
        uint4 x = wide[(first + i + 34) % 128 * 3];
        out[first + i] = (x.s0 + x.s1 * 3 + x.s2 * 5 + x.s3 * 7) * 31 + ring[i & 3];
    }
}
