// Tiles in the interior run without the clamps and the tests; those at the edges must still obey them.
kernel void smooth(int w, int h, global const int *in, global int *out) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= w || y >= h) return;
    int sum = x == 0 || y == h - 1 ? 1000 : 0;
    for (int d = -2; d <= 2; d++) sum += in[clamp(y + d, 0, h - 1) * w + clamp(x - d, 0, w - 1)];
    out[y * w + x] = sum;
}
// run: global=160,16 local=16,8 w=150 h=13 in=random(1950) out=[0; 1950]
// run: global=4,2 w=3 h=1 in=[1, 10, 100] out=[0; 3] -> out=[1113, 1212, 1311]
