// Edge strength from an image object, read through a clamping sampler.
__constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

float brightness(__read_only image2d_t image, int x, int y) {
    return dot(read_imagef(image, nearest, (int2)(x, y)).xyz, (float3)(0.299f, 0.587f, 0.114f));
}

__kernel void sobel_image(__read_only image2d_t image, __global float *out) {
    int x = get_global_id(0), y = get_global_id(1);
    float across = 0.0f, down = 0.0f;
    for (int k = -1; k <= 1; k++) {
        float weight = k == 0 ? 2.0f : 1.0f;
        across += weight * (brightness(image, x + 1, y + k) - brightness(image, x - 1, y + k));
        down += weight * (brightness(image, x + k, y + 1) - brightness(image, x + k, y - 1));
    }
    out[y * get_global_size(0) + x] = hypot(across, down);
}
