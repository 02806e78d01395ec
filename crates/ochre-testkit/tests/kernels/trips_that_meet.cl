// No loop here may have its trips run side by side.
kernel void reads_back(int n, global float *x) {
    for (int i = 3; i < n; i++) x[i] = sqrt(x[i - 3]) / (x[i] + 1);
}
// run: global=1 n=50 x=[1..51]
// vectors: lacks trips

kernel void looks_at_its_sum(int n, global const float *x, global float *out) {
    float sum = 0;
    for (int i = 0; i < n; i++) out[i] = sum += 1 / sqrt(x[i]);
}
// run: kernel=looks_at_its_sum global=1 n=18 x=[1; 18] out=[0; 18] -> out=[1..19]

kernel void two_names(int n, global const float *in, global float *out) {
    for (int i = 0; i < n; i++) out[i + 1] = sqrt(in[i]) / 3 + 1;
}
// run: kernel=two_names global=1 n=40 in=[1..42] out=same(in)

kernel void reads_after_writing(int n, global float *x, global float *out) {
    for (int i = 0; i < n; i++) {
        x[i] = sqrt((float)i);
        out[i] = x[i + 1];
    }
}
// run: kernel=reads_after_writing global=1 n=40 x=[1..42] out=[0; 40] -> out=[2..42]

kernel void moves_towards_its_start(int n, global int *x) {
    for (int i = n; i > 0; i--) x[i - 1] = x[i];
}
// run: kernel=moves_towards_its_start global=1 n=40 x=[0..41] -> x=[40; 41]

kernel void counter_wraps(uchar end, global float *out) {
    float sum = 0;
    for (uchar i = 1; i < end; i += 6) sum += 1 / sqrt((float)i);
    *out = sum;
}
// run: kernel=counter_wraps global=1 end=255 out=[0]
