// Each component goes its own way, so work-items run one at a time and nothing is shuffled.
kernel void blend(global const uchar16 *a, global uchar16 *b, global float8 *c, int n) {
    int i = get_global_id(0);
    if (i >= n) return;
    b[i] = add_sat(hadd(a[i], b[i]), abs_diff(a[i], b[i]));
    c[i] = c[i] * 2 + 1;
}
// run: global=48 a:uchar=random(640) b:uchar=random(640) c:float=[0..320] n=40
// vectors: lacks shuffle
