// Logarithms and inverse hyperbolic functions.

// An exponent field, shifted down and given these bits, is the number FIELD_BASE + field.
#define FIELD_BASE (1 / EPSILON)

// (f, e) such that x = (1 + f) 2^e, with 1 + f between sqrt(1/2) and sqrt(2).
// If x is zero, negative or not finite then e is its logarithm, and f is still in range.
static T2 split_exponent(T x) {
    T offset = -(FIELD_BASE + BIAS);
    if (unlikely(!is_positive_normal(x))) {
        offset = x == 0 ? -INF : x < 0 ? NOT_A_NUMBER : x < INF ? -(FIELD_BASE + BIAS + 60) : x + x;
        x *= K(0x1p60);
    }
    U shifted = bits(x) + (ONE_BITS - bits(SQRT_HALF));
    T f = from_bits((shifted & FRACTION_MASK) + bits(SQRT_HALF)) - 1;
    return (T2)(f, from_bits(shifted >> FRACTION_BITS | bits(FIELD_BASE)) + offset);
}

// log(1 + f) - f + addend, for the f of `split_exponent`.
static T log_tail(T f, T addend) {
#if IS_FLOAT
    return fma(f * f, LOG_TAIL(f), addend);
#else
    // One division saves thirteen terms. Writing 2 s as f - s f keeps its error out of the leading term.
    T s = f / (f + 2);
    T z = s * s;
    return fma(s, fma(z, LOG_TAIL(z), -f), addend);
#endif
}

BUILTIN T log(T x) {
#if IS_FLOAT
    if (GPU_RELAXED) return __ir_estimate_log2(x) * LN2;
#endif
    T2 parts = split_exponent(x);
    return fma(parts.y, LN2, log_tail(parts.x, parts.x));
}

BUILTIN T log2(T x) {
#if IS_FLOAT
    if (GPU_RELAXED) return __ir_estimate_log2(x);
#endif
    T2 parts = split_exponent(x);
    return parts.y + fma(parts.x, LOG2_E, log_tail(parts.x, K(0.0)) * LOG2_E);
}

BUILTIN T log10(T x) {
    T2 parts = split_exponent(x);
    T f = parts.x, e = parts.y;
    T small = fma(log_tail(f, K(0.0)), LOG10_E_HI, fma(f, LOG10_E_LO, e * LOG10_2_LO));
    return fma(e, LOG10_2_HI, fma(f, LOG10_E_HI, small));
}

// log(1 + x) + doublings * log(2). A zero result is positive.
static T log1p_plus(T x, T doublings) {
    // 1 + x = (1 + f) 2^e with 1 + f in [3/4, 3/2), where f can be had from x with no rounding that matters.
    U field = (bits(x + 1) + (ONE_BITS - bits(K(0.75)))) & EXPONENT_MASK;
    U shift = field - ONE_BITS;
    T scaled_one = from_bits(2 * ONE_BITS - __ir_umin(field, bits(K(0x1p100))));
    T f = from_bits(bits(x) - shift) + (scaled_one - 1);
    T e = from_bits(field >> FRACTION_BITS | bits(FIELD_BASE)) + (doublings - (FIELD_BASE + BIAS));
#if IS_FLOAT
    T tail = fma(f * f, LOG1P_TAIL(f), e * LN2_REST);
#else
    T tail = log_tail(f, e * LN2_REST);
#endif
    T result = fma(e, LN2_SHORT, f + tail);
    return (x > -1) & (x < INF) ? result : x == -1 ? -INF : x < -1 ? NOT_A_NUMBER : x + x;
}

BUILTIN T log1p(T x) { return copysign(log1p_plus(x, K(0.0)), x); }

// From here on, sqrt(x^2 + 1) and sqrt(x^2 - 1) are x.
#define FAR_FROM_ONE K(0x1p60)

BUILTIN T asinh(T x) {
    T a = fabs(x);
    T near = fma(a, a / (1 + __ir_sqrt(fma(a, a, 1))), a);
    return copysign(log1p_plus(a > FAR_FROM_ONE ? a : near, a > FAR_FROM_ONE ? K(1.0) : K(0.0)), x);
}

BUILTIN T acosh(T x) {
    T t = x < 1 ? NOT_A_NUMBER : x - 1;
    T near = t + __ir_sqrt(fma(t, t, 2 * t));
    return log1p_plus(x > FAR_FROM_ONE ? x : near, x > FAR_FROM_ONE ? K(1.0) : K(0.0));
}

// Past 1 the ratio is -2 or less, which gives the NaN.
BUILTIN T atanh(T x) {
    T a = fabs(x);
    return copysign(K(0.5) * log1p_plus(2 * (a / (1 - a)), K(0.0)), x);
}
