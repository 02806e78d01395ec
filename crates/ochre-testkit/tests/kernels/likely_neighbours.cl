// Indices that are in order in most vectors, but not in all: each way through the tests must read the same elements.

// Rows of 21 in an array with rows of 50: a vector lies in one row or in two.
kernel void tile(global const uchar *bytes, global const int *words, global int *out, int rows) {
    int i = get_global_id(0), at = i / 21 * 50 + i % 21;
    if (i < 21 * rows) out[i] = bytes[at] + words[at];
}
// run: global=128 local=64 bytes=random(271) words=random(271) out=[0; 128] rows=6
// vectors: has masked_load

// Rows of 9: some vectors touch three.
kernel void short_rows(global const int *words, global int *out) {
    int i = get_global_id(0);
    out[i] = words[i / 9 * 11 + i % 9];
}
// run: kernel=short_rows global=90 words=random(108) out=[0; 90]

kernel void pixels(global const uchar *rgb, global const float4 *rgba, global float *out, global const int *width) {
    int i = get_global_id(0), x = clamp(i - 20, 0, *width - 1);
    out[i] = rgb[3 * x] + 2 * rgb[3 * x + 1] + 4 * rgb[3 * x + 2];
    if (i % 5 != 3) out[i] += rgba[x].x - rgba[x].y * rgba[x].w;
}
// run: kernel=pixels global=112 rgb=random(210) rgba:float=[0..280] out=[0; 112] width=[70]

// Lanes fall by three bytes, and by a pair of words.
kernel void mirror(global const uchar *rgb, global uchar *mirrored, global int2 *pairs, global int2 *swapped, int n) {
    int i = get_global_id(0), j = n - 1 - i;
    if (i >= n) return;
    vstore3(vload3(j, rgb), i, mirrored);
    swapped[j] = pairs[i].yx + pairs[j].x;
    vstore3(vload3(i, rgb), n + j, mirrored);
}
// run: kernel=mirror global=80 rgb=random(210) mirrored=[0; 420] pairs:int=random(140) swapped:int=[0; 140] n=70

// The pairs of a butterfly are in order where the span is a vector or more.
kernel void butterfly(global const float2 *in, global float2 *out, global const int *spans) {
    int i = get_global_id(0), stage = get_global_id(1), span = spans[stage];
    int at = 128 * stage + 2 * i - (i & (span - 1));
    out[at] = in[i] + in[i + 64];
    out[at + span] = in[i] - in[i + 64];
}
// run: kernel=butterfly global=64,4 local=64,1 in:float=[0..256] out:float=[0; 1024] spans=[1, 4, 16, 64]

// Stores that wrap round: a row and one more, bytes, and a field among others that have to stay.
kernel void ring(global int *triples, global uchar *rgb, global short *fields, global const int *start) {
    int i = get_global_id(0), at = (i + *start) % 90;
    if (i % 7 == 3) return;
    vstore3((int3)(i, -i, 3 * i), at, triples);
    vstore3((uchar3)(i, i + 1, i + 2), at, rgb);
    fields[4 * at + 1] = i;
}
// run: kernel=ring global=90 triples=random(270) rgb=random(270) fields=random(360) start=[53]
