// Image write functions. A write outside its image does nothing, as on the GPUs that programs were written for.
#include "image/layout.h"

static COMPONENTWISE float to_srgb(float x) {
    // The power 1 / 2.4 is 1/3 + 1/12.
    float root = cbrt(x);
    float curve = 1.055f * root * __ir_sqrt(__ir_sqrt(root)) - 0.055f;
    return x >= 0.0031308f ? curve : 12.92f * x;
}

// Each of these gives the bits of the red, green, blue and alpha channels. The suffixes are those of `write_image`.

static uint4 encode_f(Image image, float4 color) {
    if (is_srgb(image)) color.xyz = to_srgb(color.xyz);
    switch (FIELD(image, CHANNEL_TYPE)) {
    case CLK_UNORM_INT8: return convert_uint4(convert_uchar4_sat_rte(color * 255.0f));
    case CLK_SNORM_INT8: return convert_uint4(as_uchar4(convert_char4_sat_rte(color * 127.0f)));
    case CLK_UNORM_INT16: return convert_uint4(convert_ushort4_sat_rte(color * 65535.0f));
    case CLK_SNORM_INT16: return convert_uint4(as_ushort4(convert_short4_sat_rte(color * 32767.0f)));
    case CLK_HALF_FLOAT: return convert_uint4(as_ushort4(convert_half4(color)));
    default: return as_uint4(color);
    }
}

static uint4 encode_f(Image image, float depth) { return encode_f(image, (float4)depth); }
static uint4 encode_h(Image image, half4 color) { return encode_f(image, convert_float4(color)); }

static uint channel_mask(Image image) { return ~0u >> (32 - 8 * channel_size(image)); }

static uint4 encode_ui(Image image, uint4 color) { return min(color, channel_mask(image)); }

static uint4 encode_i(Image image, int4 color) {
    int most = (int)(channel_mask(image) >> 1);
    return as_uint4(clamp(color, ~most, most)) & channel_mask(image);
}

// Puts channels in the order of memory. Those that the format lacks are 0.
static uint4 from_rgba(Image image, uint4 c) {
    switch (FIELD(image, CHANNEL_ORDER)) {
    case CLK_R: case CLK_DEPTH: case CLK_INTENSITY: case CLK_LUMINANCE: return (uint4)(c.x, 0, 0, 0);
    case CLK_A: return (uint4)(c.w, 0, 0, 0);
    case CLK_RG: return (uint4)(c.xy, 0, 0);
    case CLK_RA: return (uint4)(c.xw, 0, 0);
    case CLK_BGRA: case CLK_sBGRA: return c.zyxw;
    case CLK_ARGB: return c.wxyz;
    case CLK_ABGR: return c.wzyx;
    default: return c;
    }
}

static uint4 pack(Image image, uint4 c) {
    switch (channel_size(image)) {
    case 1: return (uint4)(c.x | c.y << 8 | c.z << 16 | c.w << 24, 0, 0, 0);
    case 2: return (uint4)(c.x | c.y << 16, c.z | c.w << 16, 0, 0);
    default: return c;
    }
}

static void write(Image image, int dimensions, int3 at, int layer, int layers, uint4 rgba) {
    uint4 words = pack(image, from_rgba(image, rgba));
    if (is_inside(at, extent(image, dimensions)) & ((uint)layer < (uint)layers)) store_pixel(image, at, layer, words);
}

#define WRITE(Color, suffix, access)                                                                         \
    void write_image##suffix(access IMAGE image, COORDINATE(int) c, Color color) {                           \
        int layers = IS_ARRAY ? FIELD(image, ARRAY_SIZE) : 1;                                                \
        write((Image)image, DIMENSIONS, POSITION(int), LAYER, layers, encode_##suffix((Image)image, color)); \
    }

#define WRITES(Color, suffix) WRITE(Color, suffix, write_only) WRITE(Color, suffix, read_write)

#define TEMPLATE "typed/image_write.h"
#include "image/each_image.h"
