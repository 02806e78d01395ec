// A few work-items with many rows each, whose sums may run two at a time. No row may be read that would not be.
#define SUM(r)                                                             \
    float sum = 16777216;                                                  \
    for (int e = start[r]; e < start[r + 1]; e++) sum += value[e] * 0.7f;

kernel void rows(int n, global const int *start, global const float *value, global float *out) {
    for (int r = 0; r < n; r++) {
        SUM(r)
        out[r] = sum;
    }
}
// run: global=1 n=7 start=[0, 3, 3, 40, 41, 70, 70, 99] value=[0..99] out=[0; 7]
// run: global=1 n=1 start=[5, 99] value=[0..99] out=[0]
// run: global=1 n=0 start=[0] value=[0] out=[9] -> out=[9]
// run: global=1 n=3 start=[9, 4, 30, 2] value=[0..30] out=[0; 3]

// The rows that these pass over would lead out of the buffer.
kernel void some_rows(int n, global const int *start, global const float *value, global float *out) {
    for (int r = 0; r < n; r++) {
        if (out[r] < 0) continue;
        SUM(r)
        out[r] = sum;
    }
}
// run: kernel=some_rows global=1 n=4 start=[0, 30, 100000, 10, 30] value=[0..30] out=[0, -1, -1, 0]

kernel void first_rows(int n, global const int *start, global const float *value, global float *out) {
    for (int r = 0; r < n; r++) {
        SUM(r)
        out[r] = sum;
        if (sum > 16777300) break;
    }
}
// run: kernel=first_rows global=1 n=3 start=[0, 2, 30, 100000] value=[0..30] out=[0; 3]

// Each row needs the one before it, through memory or through a value.
kernel void substitute(int n, global float *x) {
    for (int r = 0; r < n; r++) {
        float sum = 1;
        for (int e = 0; e < n; e++) sum += x[e] * 0.01f;
        x[r] = sum;
    }
}
// run: kernel=substitute global=1 n=30 x=[0..30]

kernel void carried(int n, global const float *value, global float *out) {
    float sum = 1;
    for (int r = 0; r < n; r++) {
        float factor = 1 / sum;
        for (int e = 0; e < n; e++) sum += value[e] * factor;
        out[r] = sum;
    }
}
// run: kernel=carried global=1 n=30 value=[0..30] out=[0; 30]

kernel void by_pointers(int n, global const double *matrix, global const double *x, global double *out) {
    for (global const double *row = matrix + 4 * n; row > matrix; row -= n) {
        double sum = 0, largest = 0;
        for (int e = n; e > 0; e--) sum = sum * 0.5 + row[-e] * x[e - 1], largest = sum > 70 ? e : largest;
        *out++ = sum + largest;
    }
}
// run: kernel=by_pointers global=1 n=25 matrix=[0..100] x=[0..25] out=[0; 4]
