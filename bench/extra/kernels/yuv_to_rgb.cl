// Video frames: bytes in, chroma shared by 2x2 pixels, fixed-point arithmetic, three bytes out.
__kernel void yuv_to_rgb(int w, int h, __global const uchar *luma, __global const uchar2 *chroma,
                         __global uchar *rgb) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= w || y >= h) return;
    int2 uv = convert_int2(chroma[(y / 2) * (w / 2) + x / 2]) - 128;
    int light = 298 * (luma[y * w + x] - 16) + 128;
    int3 colour = (int3)(light + 409 * uv.y, light - 100 * uv.x - 208 * uv.y, light + 516 * uv.x) >> 8;
    vstore3(convert_uchar3_sat(colour), y * w + x, rgb);
}
