// Written in wide vectors by hand: a polynomial of each element, eight at a time.
__kernel void horner_float8(int degree, __constant float *coefficient, __global const float8 *in,
                            __global float8 *out) {
    float8 x = in[get_global_id(0)], sum = coefficient[0];
    for (int k = 1; k <= degree; k++)
        sum = mad(sum, x, (float8)(coefficient[k]));
    out[get_global_id(0)] = sum;
}
