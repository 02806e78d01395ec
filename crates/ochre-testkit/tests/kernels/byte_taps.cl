// Five neighbouring bytes are five vectors when the lanes are neighbours too, and no word is gathered.
kernel void erode(global const uchar *in, global uchar *out) {
    int x = get_global_id(0);
    out[x] = min(min(min(in[x], in[x + 1]), min(in[x + 2], in[x + 3])), in[x + 4]) + in[2 * x + 70] + in[2 * x + 71];
}
// run: global=64 in=random(198) out=[0; 64]
// vectors: lacks gather

// Pixels from anywhere, the first and the last among them: a row of two or three bytes is one gather.
kernel void pick(global const uchar *rgb, global const uchar3 *padded, global const uint *at, global int *out) {
    int i = get_global_id(0);
    uint x = i < 2 ? 36 * i : at[i] % 37, y = i < 2 ? 109 * (1 - i) : at[i] % 110;
    uchar3 pixel = vload3(x, rgb), other = padded[x];
    out[i] = pixel.x | pixel.y << 8 | pixel.z << 16;
    if (i % 7 != 6) out[i] += rgb[y] * 3 - rgb[y + 1] + other.x * other.y + other.z;
}
// run: kernel=pick global=200 rgb=random(111) padded:uchar=random(148) at=random(200) out=[0; 200]
