// Inverse trigonometric functions.

static T over_pi(T angle) { return fma(angle, INVERSE_PI_HI, angle * INVERSE_PI_LO); }

// asin(a) for a up to 1/2, and acos(a) / 2 from there to 1.
static T folded_asin(T a) {
    T z = a > K(0.5) ? fma(a, -0.5, 0.5) : a * a;
    T root = __ir_sqrt(z);
    T s = a > K(0.5) ? root : a;
    return fma(s * z, ASIN_TAIL(z), s);
}

BUILTIN T asin(T x) {
    T angle = folded_asin(fabs(x));
    return copysign(fabs(x) > K(0.5) ? fma(angle, -2, PI_HI / 2) + PI_LO / 2 : angle, x);
}

BUILTIN T acos(T x) {
    T angle = folded_asin(fabs(x));
    return x > K(0.5) ? 2 * angle : x < K(-0.5) ? fma(angle, -2, PI) : PI / 2 - copysign(angle, x);
}

// atan(t) for t in [0, 1], or pi/2 less that. Programs count on atan(1) being the number nearest to pi/4.
static T folded_atan(T t, bool complement) {
    T z = t * t;
    T angle = fma(t * z, ATAN_TAIL(z), t);
    return t == 1 ? PI / 4 : complement ? PI_HI / 2 - (angle - PI_LO / 2) : angle;
}

BUILTIN T atan(T x) {
    T a = fabs(x);
    T inverse = 1 / a;
    return copysign(folded_atan(a > 1 ? inverse : a, a > 1), x);
}

BUILTIN T atan2(T y, T x) {
    T rise = fabs(y), run = fabs(x);
    bool steep = rise > run;
    T ratio = (steep ? run : rise) / (steep ? rise : run);
    // Two zeros and two infinities have no ratio.
    T angle = folded_atan(rise != run ? ratio : rise == 0 ? K(0.0) : K(1.0), steep);
    return copysign((I)bits(x) < 0 ? PI - angle : angle, y);
}

BUILTIN T asinpi(T x) { return over_pi(asin(x)); }
BUILTIN T acospi(T x) { return over_pi(acos(x)); }
BUILTIN T atanpi(T x) { return over_pi(atan(x)); }
BUILTIN T atan2pi(T y, T x) { return over_pi(atan2(y, x)); }
