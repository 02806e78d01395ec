// Each work-item walks its own row: trips are taken together and transposed, and the odd ones are left to the old loop.
kernel void running_sums(int rows, int cols, global const int *in, global long *out) {
    int row = get_global_id(0);
    if (row >= rows) return;
    long sum = 0;
    for (int k = 0; k < cols; k++) out[row * cols + k] = sum += in[row * cols + k];
}

kernel void row_totals(int cols, global const float *in, global float *out) {
    float sum = 0.0f;
    for (int k = 0; k < cols; k++) sum = sum / 2.0f + sqrt(in[get_global_id(0) * cols + k]);
    out[get_global_id(0)] = sum;
}
// run: kernel=row_totals global=32 local=16 cols=303 in=[0..9696] out=[0; 32]
// run: global=64 local=16 rows=50 cols=43 in=random(2150) out=[0; 2150]
// run: global=32 local=16 rows=32 cols=300 in=random(9600) out=[0; 9600]
// run: global=2 rows=2 cols=3 in=[1..7] out=[0; 6] -> out=[1, 3, 6, 4, 9, 15]
// options: -cl-ochre-reproducible
// vectors: has shuffle
