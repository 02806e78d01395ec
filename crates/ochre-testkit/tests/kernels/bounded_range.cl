// A test of the ids round the whole kernel ends the loops over the range early, in both dimensions.
kernel void corner(int width, int height, global int *out) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x < width && y <= height) out[y * 70 + x] += x - y;
}
// run: global=70,12 local=7,3 width=33 height=4 out=random(840)
// run: global=70,12 local=35,4 width=-1 height=11 out=random(840)
// run: global=64,12 local=16,1 width=2147483647 height=2147483647 out=random(840)
// run: global=64,8 local=32,2 offset=3,2 width=20 height=0 out=random(840)

// An unsigned limit may be above all that a signed number holds.
kernel void below(uint limit, global int *out) {
    if ((uint)get_global_id(0) < limit) out[get_global_id(0)] = 7;
}
// run: kernel=below global=40 local=8 limit=4000000000 out=[0; 40] -> out=[7; 40]
// run: kernel=below global=4 local=1 limit=3 out=[0; 4] -> out=[7, 7, 7, 0]

// Work-items that fail the test still have something to do.
kernel void either(int limit, global int *out) {
    int x = get_global_id(0);
    if (x < limit) out[2 * x] = 1;
    else out[2 * x + 1] = 2;
}
// run: kernel=either global=3 local=1 limit=1 out=[0; 6] -> out=[1, 0, 0, 2, 0, 2]
