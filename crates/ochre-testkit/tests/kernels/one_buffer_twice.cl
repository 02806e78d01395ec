// Two arguments name one buffer, so the load has to see the store before it.
kernel void k(global float *a, global const float *b, global float *out) {
    size_t id = get_global_id(0);
    float before = b[id];
    a[id] = before + 0.5f;
    out[id] = before + b[id];
}
// run: global=3 a=[1, 2, 3] b=same(a) out=[0; 3] -> a=[1.5, 2.5, 3.5] out=[2.5, 4.5, 6.5]
// run: global=3 a=[0; 3] b=[1, 2, 3] out=[0; 3] -> a=[1.5, 2.5, 3.5] out=[2, 4, 6]
