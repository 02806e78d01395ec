struct Point { float x, y; }
kernel void first(global float *out) {
    float a = 1.0f
    float b = (a + 2.0f;
    for (int i = 0, i < 4; i++) out[i] = a;
    out[0] = 1f + 08 + 1.0q;
    if (a > 0); { out[1] = a; } else out[2] = a;
}
/n
kernel void second(global float *out) {
    out[0] = float4(1, 2, 3, 4).x;
