// Molecular forces over neighbour lists that are stored by columns, with a cut-off.
__kernel void lennard_jones(int count, float cutoff2, __global const float4 *position, __global const int *neighbour,
                            __global float4 *force) {
    int me = get_global_id(0), atoms = get_global_size(0);
    float4 here = position[me], sum = 0.0f;
    for (int k = 0; k < count; k++) {
        float4 d = here - position[neighbour[k * atoms + me]];
        float r2 = d.x * d.x + d.y * d.y + d.z * d.z + 0.25f;
        if (r2 < cutoff2) {
            float inverse2 = 1.0f / r2, inverse6 = inverse2 * inverse2 * inverse2;
            sum += d * (inverse2 * inverse6 * (2.0f * inverse6 - 1.0f));
        }
    }
    force[me] = sum;
}
