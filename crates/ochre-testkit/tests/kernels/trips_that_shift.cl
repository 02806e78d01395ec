// Each trip overwrites what the one before it has read, so they may run side by side.
kernel void make_room(int n, global int *keys, global double *values) {
    for (int i = n - 2; i >= 0; i--)
        if (keys[i] % 5 != 0) {
            values[i + 1] = values[i];
            keys[i + 1] = keys[i];
        }
}
// run: global=1 n=45 keys=[0..45] values=[100..145]
// vectors: has trips

kernel void close_up(int n, global float *x) {
    for (int i = 0; i < n - 3; i++) x[i] = x[i + 1] / 2 + x[i + 3];
}
// run: kernel=close_up global=1 n=45 x=[0..45]
// schedule: lanes=1 tiles=1x1 trips=on
