// From the bytes of a pixel to the color that `read_image` gives.
//
// A pixel of zero bytes decodes to the border color of every format.
#pragma once

#include "image/layout.h"
#include "image/srgb.h"

// The channels in the order of memory, zero-extended. Those that the format lacks are 0.
static uint4 unpack(Image image, uint4 words) {
    switch (channel_size(image)) {
    case 1: return (uint4)(words.x & 0xff, words.x >> 8 & 0xff, words.x >> 16 & 0xff, words.x >> 24);
    case 2: return (uint4)(words.x & 0xffff, words.x >> 16, words.y & 0xffff, words.y >> 16);
    default: return words;
    }
}

static int4 extend_sign(Image image, uint4 channels) {
    int unused = 32 - 8 * channel_size(image);
    return as_int4(channels << (uint)unused) >> unused;
}

static COMPONENTWISE float at_least_minus_one(float x) { return x > -1.0f ? x : -1.0f; }
static COMPONENTWISE float from_half(uint bits) { return (float)as_half((ushort)bits); }

// The channels as numbers, still in the order of memory. Each product is exactly 1 at the greatest code.
static float4 to_numbers(Image image, uint4 words) {
    uint4 channels = unpack(image, words);
    float4 numbers = convert_float4(as_int4(channels));
    if (is_srgb(image)) {
        return (float4)(srgb_to_linear[channels.x], srgb_to_linear[channels.y], srgb_to_linear[channels.z],
                        numbers.w * (1.0f / 255));
    }
    switch (FIELD(image, CHANNEL_TYPE)) {
    case CLK_UNORM_INT8: return numbers * (1.0f / 255);
    case CLK_UNORM_INT16: return numbers * (1.0f / 65535);
    case CLK_SNORM_INT8: return at_least_minus_one(convert_float4(extend_sign(image, channels)) * (1.0f / 127));
    case CLK_SNORM_INT16: return at_least_minus_one(convert_float4(extend_sign(image, channels)) * (1.0f / 32767));
    case CLK_HALF_FLOAT: return from_half(channels);
    default: return as_float4(channels);
    }
}

// Puts channels in the order red, green, blue, alpha. `one` has the bits of an opaque alpha.
static uint4 to_rgba(Image image, uint4 c, uint one) {
    switch (FIELD(image, CHANNEL_ORDER)) {
    case CLK_R: case CLK_DEPTH: return (uint4)(c.x, 0, 0, one);
    case CLK_A: return (uint4)(0, 0, 0, c.x);
    case CLK_RG: return (uint4)(c.xy, 0, one);
    case CLK_RA: return (uint4)(c.x, 0, 0, c.y);
    case CLK_BGRA: case CLK_sBGRA: return c.zyxw;
    case CLK_ARGB: return c.yzwx;
    case CLK_ABGR: return c.wzyx;
    case CLK_INTENSITY: return c.xxxx;
    case CLK_LUMINANCE: return (uint4)(c.xxx, one);
    default: return c;
    }
}

static float4 numbers_to_rgba(Image image, float4 numbers) {
    return as_float4(to_rgba(image, as_uint4(numbers), as_uint(1.0f)));
}

// The suffixes are those of `read_image`.
static float4 decode_f(Image image, uint4 words) { return numbers_to_rgba(image, to_numbers(image, words)); }
static half4 decode_h(Image image, uint4 words) { return convert_half4(decode_f(image, words)); }
static uint4 decode_ui(Image image, uint4 words) { return to_rgba(image, unpack(image, words), 1); }

static int4 decode_i(Image image, uint4 words) {
    return as_int4(to_rgba(image, as_uint4(extend_sign(image, unpack(image, words))), 1));
}
