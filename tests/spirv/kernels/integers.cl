// Integer arithmetic and functions, conversions, and vectors.

#define FUNCTIONS(T)                                                                                        \
    {                                                                                                       \
        T x = BITS(T, 0), y = BITS(T, 4), z = BITS(T, 8), small = y & (T)62 | (T)1;                         \
        PUT(abs(x)); PUT(abs_diff(x, y)); PUT(add_sat(x, y)); PUT(sub_sat(x, y)); PUT(hadd(x, y));          \
        PUT(rhadd(x, y)); PUT(clamp(x, min(y, z), max(y, z))); PUT(clz(x)); PUT(ctz(x)); PUT(popcount(x));  \
        PUT(rotate(x, y)); PUT(mul_hi(x, y)); PUT(mad_hi(x, y, z)); PUT(mad_sat(x, y, z)); PUT(x >> y);     \
        PUT(x < y); PUT(x >= y); PUT(~x ^ (y | z)); PUT(x / small); PUT(z % small);                         \
    }

kernel void functions(PARAMETERS) {
    START;
    FUNCTIONS(char2) FUNCTIONS(ushort) FUNCTIONS(int) FUNCTIONS(ulong)
    int a = BITS(short, 0), b = BITS(short, 1);
    PUT(mul24(a, b)); PUT(mad24(a, b, a)); PUT(mul24(BITS(ushort, 0) + 0u, 77u));
    PUT(mad24(BITS(ushort, 0) + 0u, 7u, 1u));
    PUT(upsample(BITS(char2, 0), BITS(uchar2, 1))); PUT(upsample(BITS(uint, 0), BITS(uint, 1)));
}

// llvm-spirv imports some of these by their mangled names.
kernel void imported(PARAMETERS) {
    START;
    uint offset = in[8] % 16, count = in[9] % 16;
    PUT(bit_reverse(BITS(uint2, 0))); PUT(bitfield_insert(BITS(int2, 0), BITS(int2, 1), offset, count));
    PUT(bitfield_extract_signed(BITS(ulong, 0), offset, count)); PUT(sub_group_rotate(BITS(float, 2), 3));
}

#define ROUNDED(To, x) \
    PUT(convert_##To##_rte(x)); PUT(convert_##To##_rtz(x)); PUT(convert_##To##_rtp(x)); PUT(convert_##To##_rtn(x))
#define SATURATED(x)                                                                                           \
    PUT(convert_char_sat(x)); PUT(convert_uchar_sat(x)); PUT(convert_short_sat(x)); PUT(convert_uint_sat(x));  \
    PUT(convert_int_sat(x)); PUT(convert_long_sat(x)); PUT(convert_ulong_sat(x))

kernel void conversions(PARAMETERS) {
    START;
    long wide = (long)in[0] >> in[1] % 64;
    float real = BITS(short, 2) / 256.0f;
    SATURATED(wide); SATURATED((ulong)wide); SATURATED((short)wide); SATURATED((uint)wide); SATURATED(BITS(float, 3));
    ROUNDED(float, wide); ROUNDED(double, (ulong)wide); ROUNDED(float, (uint)wide); ROUNDED(half, (short)wide);
    ROUNDED(half, real); ROUNDED(float2, convert_double2(BITS(long2, 4))); ROUNDED(int, real); ROUNDED(uchar_sat, real);
    PUT((double)real); PUT((char)wide); PUT((ulong)(short)wide); PUT(convert_float4(BITS(uchar4, 5)));
    PUT(as_uchar8(wide)); PUT(as_double2(BITS(short8, 6))); PUT(as_float2(BITS(half4, 7))); PUT(as_int(real));
}

kernel void vectors(PARAMETERS) {
    START;
    ushort16 v = BITS(ushort16, 0);
    uint4 u = BITS(uint4, 4);
    int3 three = BITS(int3, 6);
    PUT(v.sfedcba9876543210); PUT(v.odd + v.even); PUT((three.zxy ^ three).xyzz); PUT(u[in[8] % 4]);
    u[in[9] % 4] = 7;
    PUT(u); PUT(shuffle(v, BITS(ushort4, 10))); PUT(shuffle2(u, u.wzyx + 1, BITS(uint8, 12)));
    PUT(u > 9 << 28 ? u : ~u);
    PUT(vload3(in[11] % 4, (global const short *)in).xyzz); PUT(vload8(1, (global const uchar *)in + 1));

    ushort storage[32] __attribute__((aligned(16))) = {0};
    half *halves = (half *)storage;
    float4 f = convert_float4(BITS(short4, 16)) / 3;
    vstore_half(f.x, 0, halves); vstore_half_rtp(f.y, 1, halves); vstore_half3(f.xyz, 1, halves);
    vstore_half4_rtn(f, 2, halves); vstorea_half3_rtz(convert_double3(f.xyz), 4, halves);
    vstorea_half2(f.zw, 12, halves);
    PUT(vload_half(1, halves)); PUT(vload_half8(1, halves)); PUT(vloada_half3(4, halves).xyzz);
    PUT(vload16(0, storage)); PUT(vload8(2, storage)); PUT(storage[25]);
    vstore3(three, 1, (global int *)out);
}
