// Five neighbouring bytes are five vectors when the lanes are neighbours too, and no word is gathered.
kernel void erode(global const uchar *in, global uchar *out) {
    int x = get_global_id(0);
    out[x] = min(min(min(in[x], in[x + 1]), min(in[x + 2], in[x + 3])), in[x + 4]) + in[2 * x + 70] + in[2 * x + 71];
}
// run: global=64 in=random(198) out=[0; 64]
// vectors: lacks gather
