// options: -cl-nv-verbose
#pragma OPENCL EXTENSION cl_amd_fp64 : enable
int sign_of(int x) { if (x < 0) return -1; }

__attribute__((reqd_workgroup_size(1, 1, 1)))
kernel void k(global float *out, global const int *in) {
    global float4 *vectors = out;
    global int *writable = in;
    int pair[2] = {1, 2, 3};
    if (pair[0] = 1) out[0] = fmax(out[1], 0.0) + pair[3] / 0;
    printf("%d %f\n", out[0]);
    if (0) out[0] = pair[3] / 0;
}
