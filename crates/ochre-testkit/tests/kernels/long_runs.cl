// A few work-items with a long run each: the loops' trips become the lanes, unless one trip reads what the last wrote.
kernel void runs(global const int *in, global int *out, global int *sums, global float *reals, int length) {
    int first = get_global_id(0) * length, sum = 0;
    float in_order = 0;
    for (int i = first; i < first + length; i++) out[i] = in[i] < 0 ? in[i] * 3 : in[i] >> 2;
    for (int i = first; i < first + length; i++) sum += in[i];
    for (int i = first + 1; i < first + length; i++) out[i] += out[i - 1];
    for (int i = first; i < first + length; i++) in_order += in[i];
    sums[get_global_id(0)] = sum;
    reals[get_global_id(0)] = in_order;
}
// run: global=3 local=1 in=random(1503) out=[0; 1503] sums=[0; 3] reals=[0; 3] length=501
