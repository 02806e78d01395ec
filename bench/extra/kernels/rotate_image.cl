// Bilinear sampling of an image at rotated coordinates.
__constant sampler_t linear = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;

__kernel void rotate_image(float c, float s, __read_only image2d_t image, __global float4 *out) {
    float2 centre = convert_float2(get_image_dim(image)) * 0.5f;
    float2 p = (float2)(get_global_id(0), get_global_id(1)) + 0.5f - centre;
    float2 from = (float2)(c * p.x - s * p.y, s * p.x + c * p.y) + centre;
    out[get_global_id(1) * get_global_size(0) + get_global_id(0)] = read_imagef(image, linear, from);
}
