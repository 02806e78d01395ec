int helper(int *values, float scale) { return *values; }

kernel void k(global int *out, constant float *table, const int n, read_only image2d_t image) {
    float4 color = (int4)(1);
    float4 wrong = (float4)(1, 2, 3);
    color = color * (double)n + color.xy;
    if (color > 0.0f) n = 1;
    table[0] = color.x % 2;
    color.xx = 1;
    helper(out, 1);
    helper(0);
    int scratch[n];
    color = dot(color, color.xyz) + as_float(1.0);
    write_imagef(image, (int2)(0), color);
    switch (n) { case 1: case 1: break; }
}
