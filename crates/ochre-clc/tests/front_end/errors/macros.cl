// options: -D SCALE=1.5f
#define AT(array, i) array[(i) * SCALE]
#define FIRST(array) AT(array, 1)

kernel void k(global float *out) { FIRST(out) = 0; }
