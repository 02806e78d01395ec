// A tile's vectors take their addresses from its first, which here is idle and has an index that wraps.
kernel void near(global const int *a, global int *out) {
    uint i = get_global_id(0);
    if (i >= 40) out[i] = a[i - 40];
}
// run: global=256 local=256 a=[0..216] out=[9; 256] -> out=[9; 40, 0..216]

// The first work-item's index is so far from the last one's that their distance does not fit an int.
kernel void far(global const uchar *a, global int *out) {
    uint i = get_global_id(0), at = (i % 16 - 15) * 0x09000000u;
    if (at < 4) out[i] = a[at];
    if ((i - 15) * 0x09000000u < 4) out[i] += a[(i - 15) * 0x09000000u + 1];
}
// run: kernel=far global=16 local=16 a=[3, 4] out=[9; 16] -> out=[9; 15, 7]
