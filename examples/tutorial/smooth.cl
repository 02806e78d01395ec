// Each value becomes the mean of the 16 that start at it. The data is a ring.
// There is a bug here, and a slow line: docs/tutorial.md finds both.
kernel void smooth(global const float *in, global float *out, int n) {
    int i = get_global_id(0);
    float sum = 0;
    for (int k = 0; k < 16; k++)
        sum += in[(i + k) % n];
    out[i] = sum / 16;
}
