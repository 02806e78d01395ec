// Each lane has a whole pointer of its own, so the gather has no common base.
kernel void choose(global const int *a, global const int *b, global int *out) {
    int i = get_global_id(0);
    global const int *p = a[i] % 3 == 0 ? &a[i / 2] : &b[i];
    out[i] = *p * (i % 7) / (1 + *p % 5) + sqrt((float)i * i);
}
// options: -cl-ochre-reproducible
// run: global=64 local=32 a=[0..64] b=[100..164] out=[0; 64]
