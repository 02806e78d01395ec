// A grid whose edges meet. Its remainders become tests, which tiles in the interior do without.
kernel void neighbours(int w, int h, global const int *in, global int *out) {
    int x = get_global_id(0), y = get_global_id(1), sum = 0;
    for (int d = -2; d <= 2; d++) {
        int tested = x + d;
        if (tested < 0) tested += w;
        else if (tested >= w) tested -= w;
        sum = 3 * sum + in[(y + d + h) % h * w + (x - d + w) % w] - in[y * w + tested];
    }
    out[y * w + x] = sum;
}
// run: global=150,12 local=50,4 w=150 h=12 in=[0..1800] out=[0; 1800]
// run: global=3,2 w=3 h=2 in=[0..6] out=[0; 6]
