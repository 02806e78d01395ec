// Sine, cosine and tangent. Sine and cosine take away a multiple of pi, so that one polynomial serves every lane.

// Up to here, pi in three parts is enough to reduce an argument.
#define LARGE_ANGLE BY_TYPE(0x1p16f, 0x1p40)

// (r, n + ROUNDER) such that x + start * pi/2 = r + n * pi/2 modulo pi, with |r| <= pi/4. |x| is 2 or more.
//
// This multiplies x by five digits of 2 / pi, starting at the first whose product is not an even integer. Each
// product is two exact pieces. Integers are taken out as the sum grows, so what cancels does so before any rounding.
SLOW_PATH T2 reduce_large(T x, T start) {
    uint first = ((uint)(bits(fabs(x)) >> FRACTION_BITS) - (BIAS + 1)) / FRACTION_BITS;
    T factor = x * power_of_two(-(int)first * FRACTION_BITS);
    T hi = start, lo = 0, rounded = ROUNDER;
#pragma unroll 1
    for (uint i = 0; i < 10; i++) {
        T digit = TWO_OVER_PI_DIGITS[first + i / 2];
        T product = factor * digit;
        T piece = i & 1 ? fma(factor, digit, -product) : product;
        factor *= i & 1 ? EPSILON : K(1.0);

        T2 sum = exact_sum(hi, fma(rint(K(0.5) * piece), -2, piece));
        T whole = rint(sum.hi);
        rounded += whole;
        T fraction = sum.hi - whole, error = sum.lo + lo;
        hi = fraction + error;
        lo = (fraction - hi) + error;
    }
    return (T2)(fma(hi, PI_HI / 2, fma(hi, PI_LO / 2, lo * (PI_HI / 2))), rounded);
}

// x - n * pi. The first step is exact.
#define minus_pi_times(x, n) fma(n, -PI_LOWEST, fma(n, -PI_LO, fma(n, -PI_HI, x)))

// sin(r + n * pi), given r and n + ROUNDER.
static T sine(T2 reduced) {
    T a = fabs(reduced.x);
    T z = reduced.x * reduced.x;
    T magnitude = fma(a * z, SIN_TAIL(z), a);
    return flip_sign(at_most(magnitude, K(1.0)), bits(reduced.x) ^ bits(reduced.y) << (WIDTH - 1));
}

// The slow path works in quarter turns: halving the angle and doubling the rest makes them half turns.
BUILTIN T sin(T x) {
#if IS_FLOAT
    if (GPU_RELAXED) return __ir_estimate_sin(x);
#endif
    T rounded = fma(x, INVERSE_PI, ROUNDER);
    T n = rounded - ROUNDER;
    T2 reduced = (T2)(minus_pi_times(x, n), rounded);
    if (unlikely(fabs(x) > LARGE_ANGLE)) {
        T2 halved = reduce_large(K(0.5) * x, K(0.0));
        reduced = (T2)(2 * halved.x, halved.y);
    }
    return sine(reduced);
}

// As sin(|x| + pi/2).
BUILTIN T cos(T x) {
#if IS_FLOAT
    if (GPU_RELAXED) return __ir_estimate_cos(x);
#endif
    T a = fabs(x);
    T rounded = fma(a, INVERSE_PI, 0.5) + ROUNDER;
    T n = (rounded - ROUNDER) - K(0.5);
    T2 reduced = (T2)(minus_pi_times(a, n), rounded);
    if (unlikely(a > LARGE_ANGLE)) {
        T2 halved = reduce_large(K(0.5) * a, K(0.5));
        reduced = (T2)(2 * halved.x, halved.y);
    }
    return sine(reduced);
}

BUILTIN T sincos(T x, T *cosine) {
    *cosine = cos(x);
    return sin(x);
}

// tan(a), or its inverse, for a in [0, pi/4].
static T tangent(T a, bool inverted) {
    T z = a * a;
    T above = fma(a * z, TAN_P(z), a), below = TAN_Q(z);
    return (inverted ? below : above) / (inverted ? above : below);
}

BUILTIN T tan(T x) {
    T rounded = fma(x, 2 * INVERSE_PI, ROUNDER);
    T n = K(0.5) * (rounded - ROUNDER);
    T2 reduced = (T2)(minus_pi_times(x, n), rounded);
    if (unlikely(fabs(x) > LARGE_ANGLE)) reduced = reduce_large(x, K(0.0));
    U odd = bits(reduced.y) << (WIDTH - 1);
    return flip_sign(tangent(fabs(reduced.x), odd != 0), bits(reduced.x) ^ odd);
}

// x less the nearest even integer, which is exact.
#define modulo_two(x) fma(rint(K(0.5) * (x)), -2, x)

// sin(pi a), for a in [0, 1/2].
static T sinpi_near_zero(T a) {
    T z = a * a;
    T result = fma(a, PI_HI, a * fma(z, SINPI_TAIL(z), PI_LO));
    return at_most(result, K(1.0));
}

BUILTIN T sinpi(T x) {
    T r = modulo_two(x);
    T a = fabs(r), mirrored = 1 - a;
    T magnitude = sinpi_near_zero(at_most(a, mirrored));
    return copysign(magnitude, magnitude == 0 ? x : r);
}

BUILTIN T cospi(T x) {
    T r = K(0.5) - fabs(modulo_two(x));
    return copysign(sinpi_near_zero(fabs(r)), r);
}

BUILTIN T tanpi(T x) {
    T n = rint(x);
    T r = x - n;
    T a = fabs(r), mirrored = K(0.5) - a;
    T near = at_most(a, mirrored);
    T magnitude = tangent(fma(near, PI_HI, near * PI_LO), a > mirrored);
    T sign_of_zero = modulo_two(n) == 0 ? x : -x;
    return copysign(near == K(0.25) ? K(1.0) : magnitude, r == 0 ? sign_of_zero : r);
}
