// A step of a D2Q9 fluid in double precision, on a lattice that wraps round.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
__constant int cx[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, cy[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};

__kernel void lattice_boltzmann(int n, double omega, __global const double *in, __global double *out) {
    int x = get_global_id(0), y = get_global_id(1);
    double f[9], density = 0.0, ux = 0.0, uy = 0.0;
    for (int k = 0; k < 9; k++) {
        f[k] = in[(k * n + (y - cy[k] + n) % n) * n + (x - cx[k] + n) % n];
        density += f[k];
        ux += cx[k] * f[k];
        uy += cy[k] * f[k];
    }
    ux /= density;
    uy /= density;
    for (int k = 0; k < 9; k++) {
        double weight = k == 0 ? 4.0 / 9 : k < 5 ? 1.0 / 9 : 1.0 / 36, along = cx[k] * ux + cy[k] * uy;
        double settled = weight * density * (1 + 3 * along + 4.5 * along * along - 1.5 * (ux * ux + uy * uy));
        out[(k * n + y) * n + x] = f[k] + omega * (settled - f[k]);
    }
}
