// Every floating-point instruction of OpenCL.std, at one type each.
#define NUMBERS(T, Bits, word) (convert_##T(BITS(Bits, word)) / 64)

kernel void unary(PARAMETERS) {
    START;
    float x = NUMBERS(float, char, 0);
    PUT(acos(x)); PUT(acosh(x)); PUT(acospi(x)); PUT(asin(x)); PUT(asinh(x)); PUT(asinpi(x)); PUT(atan(x));
    PUT(atanh(x)); PUT(atanpi(x)); PUT(cbrt(x)); PUT(ceil(x)); PUT(cos(x)); PUT(cosh(x)); PUT(cospi(x)); PUT(erf(x));
    PUT(erfc(x)); PUT(exp(x)); PUT(exp2(x)); PUT(exp10(x)); PUT(expm1(x)); PUT(fabs(x)); PUT(floor(x)); PUT(ilogb(x));
    PUT(lgamma(x)); PUT(log(x)); PUT(log2(x)); PUT(log10(x)); PUT(log1p(x)); PUT(logb(x)); PUT(rint(x)); PUT(round(x));
    PUT(rsqrt(x)); PUT(sin(x)); PUT(sinh(x)); PUT(sinpi(x)); PUT(sqrt(x)); PUT(tan(x)); PUT(tanh(x)); PUT(tanpi(x));
    PUT(tgamma(x)); PUT(trunc(x)); PUT(degrees(x)); PUT(radians(x)); PUT(sign(x)); PUT(nan(BITS(uint, 1)));
}

#define ESTIMATES(kind)                                                                                          \
    PUT(kind##_cos(x)); PUT(kind##_divide(x, y)); PUT(kind##_exp(x)); PUT(kind##_exp2(x)); PUT(kind##_exp10(x)); \
    PUT(kind##_log(x)); PUT(kind##_log2(x)); PUT(kind##_log10(x)); PUT(kind##_powr(x, y)); PUT(kind##_recip(x)); \
    PUT(kind##_rsqrt(x)); PUT(kind##_sin(x)); PUT(kind##_sqrt(x)); PUT(kind##_tan(x))

kernel void estimates(PARAMETERS) {
    START;
    float x = NUMBERS(float, uchar, 0) + 1, y = NUMBERS(float, uchar, 1) + 1;
    ESTIMATES(half);
    ESTIMATES(native);
}

kernel void several_operands(PARAMETERS) {
    START;
    double2 x = NUMBERS(double2, char2, 0), y = NUMBERS(double2, char2, 1), z = NUMBERS(double2, char2, 2), whole;
    int2 n = BITS(int2, 3) % 5, exponent;
    PUT(atan2(x, y)); PUT(atan2pi(x, y)); PUT(copysign(x, y)); PUT(fdim(x, y)); PUT(fma(x, y, z)); PUT(fmax(x, y));
    PUT(fmin(x, y.x)); PUT(fmod(x, y)); PUT(hypot(x, y)); PUT(ldexp(x, n)); PUT(ldexp(x, n.y)); PUT(mad(x, y, z));
    PUT(maxmag(x, y)); PUT(minmag(x, y)); PUT(nextafter(x, y)); PUT(pow(x, y)); PUT(pown(x, n)); PUT(powr(x, y));
    PUT(remainder(x, y)); PUT(rootn(x, n)); PUT(clamp(x, -0.5, 0.5)); PUT(max(x, y)); PUT(min(x, y));
    PUT(mix(x, y, z)); PUT(step(x, y)); PUT(smoothstep(-1.0, 1.0, x)); PUT(x / y); PUT(-x);
    PUT(fract(x, &whole)); PUT(whole); PUT(modf(x, &whole)); PUT(whole); PUT(sincos(x, &whole)); PUT(whole);
    PUT(frexp(x, &exponent)); PUT(exponent); PUT(lgamma_r(x, &exponent)); PUT(exponent);
    PUT(remquo(x, y, (global int2 *)(out + 2)));
}

kernel void geometry(PARAMETERS) {
    START;
    float4 p = NUMBERS(float4, char4, 0), q = NUMBERS(float4, char4, 1);
    half2 h = convert_half2(p.xy);
    PUT(dot(p, q)); PUT(dot(p.xyz, q.xyz)); PUT(dot(p.x, q.x)); PUT(cross(p, q)); PUT(cross(p.xyz, q.xyz).zyxx);
    PUT(length(p)); PUT(distance(p.xy, q.xy)); PUT(normalize(p)); PUT(fast_length(p)); PUT(fast_distance(p, q));
    PUT(fast_normalize(p.xy)); PUT(length(h)); PUT(exp(h) * h.yx + h);
}

kernel void relations(PARAMETERS) {
    START;
    const float special[8] = {0.0f, -0.0f, 1.0f, -2.0f, INFINITY, -INFINITY, NAN, FLT_MIN / 4};
    float a = special[in[0] % 8], b = special[in[1] % 8];
    float4 x = (float4)(a, b, a, 1.0f), y = (float4)(b, a, a, b);
    PUT(isequal(x, y)); PUT(isnotequal(x, y)); PUT(isgreater(x, y)); PUT(isgreaterequal(x, y)); PUT(isless(a, b));
    PUT(islessequal(x, y)); PUT(islessgreater(x, y)); PUT(isordered(x, y)); PUT(isunordered(a, b)); PUT(isfinite(x));
    PUT(isinf(x)); PUT(isnan(x)); PUT(isnormal(x)); PUT(signbit(x)); PUT(any(x < y)); PUT(all(x <= y));
    PUT(!(a < b)); PUT(!(a <= b)); PUT(!(a > b)); PUT(!(a >= b)); PUT(!(a < b || a > b)); PUT(a < b || a > b);
    PUT(select(x, y, BITS(int4, 2))); PUT(select(a, b, BITS(uint, 2) & 2)); PUT(bitselect(x, y, BITS(float4, 4)));
}
