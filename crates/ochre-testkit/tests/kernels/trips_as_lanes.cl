// Work-items walk rows whose trips do not depend on each other, so they run one at a time and nothing is gathered.
kernel void byte_rows(int n, global const char *rows, global const char *x, global int *out) {
    int sum = 0;
    for (int i = 0; i < n; i++) sum += rows[get_global_id(0) * n + i] * x[i];
    out[get_global_id(0)] = sum;
}
// run: global=48 local=16 n=203 rows:char=random(9744) x:char=random(203) out=[0; 48]
// vectors: lacks gather

kernel void shift_up(int n, global int *rows) {
    global int *row = rows + get_global_id(0) * n;
    for (int i = n - 1; i > 0; i--) row[i] += row[i - 1];
}
// run: kernel=shift_up global=32 local=16 n=131 rows=random(4192)
// run: kernel=shift_up global=1 n=4 rows=[1, 2, 3, 4] -> rows=[1, 3, 5, 7]
