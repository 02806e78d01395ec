// The error functions. The rational functions here have only positive terms, so nothing cancels in them.

// erfc(a), for a that is not negative.
static T upper_tail(T magnitude) {
    T a = at_most(magnitude, BY_TYPE(10.125f, 27.25));
    T rounded = fma(a * a, -LOG2_E, ROUNDER);
    T n = rounded - ROUNDER;
    // The square is never rounded: that would cost as many ulps as it is large.
    T r = fma(n, -LN2_REST, fma(-a, a, n * -LN2_SHORT));
#if IS_FLOAT
    T gaussian = GPU_ESTIMATES ? __ir_estimate_exp2(r * LOG2_E) : exp_near_zero(r);
#else
    T gaussian = exp_near_zero(r);
#endif
    // 2^64 moves from one factor to the other, so that only the last product can underflow.
    return gaussian * power_from_rounded(rounded, 64) * quotient(ERFC_P(a), ERFC_Q(a));
}

BUILTIN T erfc(T x) {
    T tail = upper_tail(fabs(x));
    return x < 0 ? 2 - tail : tail;
}

BUILTIN T erf(T x) {
    T a = fabs(x), z = x * x;
#if IS_FLOAT
    T near = a * quotient(ERF_P(z), ERF_Q(z));
    return copysign((near > 1) | (z > 15) ? 1.0f : near, x);
#else
    T near = fma(a, TWO_OVER_SQRT_PI, a * z * ERF_TAIL(z));
    T far = 1 - upper_tail(a);
    return copysign(a < 1 ? near : far, x);
#endif
}
