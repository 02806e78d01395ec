// Image read functions: addressing and filtering.
//
// No read touches memory outside its image. Where the specification leaves a sampler's coordinate undefined, it is
// clamped to the edge, as on the GPUs that programs were written for. A read with no sampler gives the border color
// there, which keeps the loads of neighbouring work-items contiguous.
#include "image/decode.h"

#define ADDRESS_BITS (CLK_ADDRESS_CLAMP_TO_EDGE | CLK_ADDRESS_CLAMP | CLK_ADDRESS_REPEAT | CLK_ADDRESS_MIRRORED_REPEAT)

static uint addressing(uint sampler) { return sampler & ADDRESS_BITS; }

// A NaN gives the lower limit.
static float limit(float x, float least, float most) {
    x = x > least ? x : least;
    return x < most ? x : most;
}

static int layer_of(Image image, int layer) { return clamp(layer, 0, FIELD(image, ARRAY_SIZE) - 1); }

static int layer_of(Image image, float layer) {
    return (int)rint(limit(layer, 0.0f, (float)(FIELD(image, ARRAY_SIZE) - 1)));
}

// The bytes of a pixel, or of the border.
static uint4 fetch(Image image, int dimensions, uint sampler, int3 at, int layer) {
    int3 size = extent(image, dimensions);
    if (addressing(sampler) != CLK_ADDRESS_CLAMP) return load_pixel(image, clamp(at, (int3)0, size - 1), layer);
    uint4 words = 0;
    if (is_inside(at, size)) words = load_pixel(image, at, layer);
    return words;
}

// A coordinate in pixels, held near enough to the image to fit an int.
static float in_pixels(float s, int size, uint sampler) {
    float end = (float)size;
    float scaled = (sampler & CLK_NORMALIZED_COORDS_TRUE) != 0 ? s * end : s;
    switch (addressing(sampler)) {
    case CLK_ADDRESS_REPEAT: return limit((s - floor(s)) * end, 0.0f, end);
    case CLK_ADDRESS_MIRRORED_REPEAT: return limit(fabs(s - 2.0f * rint(0.5f * s)) * end, 0.0f, end);
    case CLK_ADDRESS_CLAMP: return limit(scaled, -1.0f, end + 1.0f);
    default: return limit(scaled, 0.0f, end);
    }
}

static float3 in_pixels(Image image, int dimensions, uint sampler, float3 at) {
    int3 size = extent(image, dimensions);
    // The centre of the only pixel stands in for the dimensions that the image lacks.
    return (float3)(in_pixels(at.x, size.x, sampler), dimensions > 1 ? in_pixels(at.y, size.y, sampler) : 0.5f,
                    dimensions > 2 ? in_pixels(at.z, size.z, sampler) : 0.5f);
}

static COMPONENTWISE int wrap(int i, int size) { return i < 0 ? size - 1 : i < size ? i : 0; }

// The bytes of a pixel whose coordinates came from `in_pixels`, and so are at most one off the image when it repeats.
static uint4 fetch_near(Image image, int dimensions, uint sampler, int3 at, int layer) {
    if (addressing(sampler) == CLK_ADDRESS_REPEAT) at = wrap(at, extent(image, dimensions));
    return fetch(image, dimensions, sampler, at, layer);
}

static uint4 nearest(Image image, int dimensions, uint sampler, float3 at, int layer) {
    int3 pixel = convert_int3(floor(in_pixels(image, dimensions, sampler, at)));
    return fetch_near(image, dimensions, sampler, pixel, layer);
}

static float4 linear(Image image, int dimensions, uint sampler, float3 at, int layer) {
    float3 shifted = in_pixels(image, dimensions, sampler, at) - 0.5f;
    float3 first = floor(shifted);
    float3 far_weight = shifted - first, near_weight = 1.0f - far_weight;
    float4 sum = -0.0f;
#pragma unroll
    for (int corner = 0; corner < 1 << dimensions; corner++) {
        int3 step = (int3)(corner & 1, dimensions > 1 ? corner >> 1 & 1 : 0, dimensions > 2 ? corner >> 2 : 0);
        float3 weight = step != 0 ? far_weight : near_weight;
        uint4 words = fetch_near(image, dimensions, sampler, convert_int3(first) + step, layer);
        sum += weight.x * weight.y * weight.z * to_numbers(image, words);
    }
    return numbers_to_rgba(image, sum);
}

// As `linear`, for a 2D image that has textures. Between the centres of the outer pixels the first texture's border has
// no weight, so it also serves the modes that end at an edge.
static float4 linear_by_texture(Image image, uint sampler, float2 at) {
    bool repeats = addressing(sampler) == CLK_ADDRESS_REPEAT;
    ulong texture = repeats ? __ir_image_field(image, (ulong)0, __IMAGE_TEXTURES + sizeof(ulong))
                            : __ir_image_field(image, (ulong)0, __IMAGE_TEXTURES);
    if (!repeats) at = in_pixels(image, 2, sampler, (float3)(at, 0.0f)).xy;
    if (!repeats & (addressing(sampler) != CLK_ADDRESS_CLAMP))
        at = clamp(at, (float2)0.5f, convert_float2(extent(image, 2).xy) - 0.5f);
    return numbers_to_rgba(image, (float4)(__ir_filter(texture, at.x, at.y, 0), __ir_filter(texture, at.x, at.y, 1),
                                           __ir_filter(texture, at.x, at.y, 2), __ir_filter(texture, at.x, at.y, 3)));
}

static float4 filter(Image image, int dimensions, uint sampler, float3 at, int layer) {
    if ((sampler & CLK_FILTER_LINEAR) == 0) return decode_f(image, nearest(image, dimensions, sampler, at, layer));
    if (__ir_trait_textures() && dimensions == 2 && FIELD(image, HAS_TEXTURES))
        return linear_by_texture(image, sampler, at.xy);
    return linear(image, dimensions, sampler, at, layer);
}

// The arguments of `fetch`, `nearest` and `filter` for the coordinate `c`.
#define AT(Scalar, sampler) \
    (Image)image, DIMENSIONS, sampler, POSITION(Scalar), IS_ARRAY ? layer_of((Image)image, LAYER) : 0

// `part` is `.x` for a depth image, and else nothing.
#define UNSAMPLED_READ(Color, suffix, part, access)                                   \
    Color read_image##suffix(access IMAGE image, COORDINATE(int) c) {                 \
        return decode_##suffix((Image)image, fetch(AT(int, CLK_ADDRESS_CLAMP))) part; \
    }

#define UNSAMPLED_READS(Color, suffix, part) \
    UNSAMPLED_READ(Color, suffix, part, read_only) UNSAMPLED_READ(Color, suffix, part, read_write)

// `color` is what float coordinates give.
#define SAMPLED_READS(Color, suffix, part, color)                                              \
    Color read_image##suffix(read_only IMAGE image, sampler_t sampler, COORDINATE(int) c) {    \
        return decode_##suffix((Image)image, fetch(AT(int, __ir_sampler_bits(sampler)))) part; \
    }                                                                                          \
    Color read_image##suffix(read_only IMAGE image, sampler_t sampler, COORDINATE(float) c) {  \
        return color part;                                                                     \
    }

#define FILTERED filter(AT(float, __ir_sampler_bits(sampler)))
#define NEAREST nearest(AT(float, __ir_sampler_bits(sampler)))

#define TEMPLATE "typed/image_read.h"
#include "image/each_image.h"
