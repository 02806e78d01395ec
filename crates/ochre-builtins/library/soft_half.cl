// Conversions to and from half for targets that have no instruction for them. They give the bits that F16C does.

#define PLAIN_NAME __attribute__((plain_name))

// What to add to the bits of a half, moved to a float's places, to give them a float's exponent bias.
#define REBIAS ((127u - 15u) << 23)

PLAIN_NAME float __soft_f16_to_f32(ushort bits) {
    uint magnitude = bits & 0x7fffu;
    uint normal = (magnitude << 13) + REBIAS;
    uint subnormal = as_uint((float)(int)magnitude * 0x1p-24f);
    uint special = magnitude << 13 | (magnitude > 0x7c00u ? 0x7fc00000u : 0x7f800000u);
    uint result = magnitude < 0x400u ? subnormal : magnitude < 0x7c00u ? normal : special;
    return as_float(result | (bits & 0x8000u) << 16);
}

static ushort half_bits(uint bits) {
    uint magnitude = bits & 0x7fffffffu;
    // Floats from 0.5 to 1 are as far apart as subnormal halves, so the addition does the rounding.
    uint subnormal = as_uint(as_float(magnitude) + 0.5f) - as_uint(0.5f);
    uint is_odd = magnitude >> 13 & 1;
    uint normal = __ir_umin((magnitude - REBIAS + 0xfffu + is_odd) >> 13, 0x7c00u);
    uint not_a_number = 0x7e00u | (magnitude >> 13 & 0x1ffu);
    uint result = magnitude < as_uint(0x1p-14f) ? subnormal : magnitude <= 0x7f800000u ? normal : not_a_number;
    return (ushort)(result | (bits >> 16 & 0x8000u));
}

PLAIN_NAME ushort __soft_f32_to_f16(float x) { return half_bits(as_uint(x)); }

// Goes through a float that is rounded to odd, which keeps all that the second rounding needs to know.
PLAIN_NAME ushort __soft_f64_to_f16(double x) {
    float nearest = (float)x;
    double size = __ir_fabs(x), nearest_size = __ir_fabs((double)nearest);
    uint truncated = nearest_size > size ? as_uint(nearest) - 1 : as_uint(nearest);
    return half_bits(nearest_size != size ? truncated | 1 : truncated);
}
