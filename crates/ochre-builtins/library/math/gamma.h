// The gamma function and its logarithm. For a negative argument, gamma(-a) = -pi / (sin(pi a) gamma(1 + a)).

BUILTIN T tgamma(T x) {
    T magnitude = fabs(x);
    T a = at_most(magnitude, BY_TYPE(50.0f, 200.0));

    // gamma(1 + a) = 2^(a log2(w / e)) sqrt(w) (1 + a P(a) / Q(a)), with w = 1 + a.
    T2 w = exact_sum(a, K(1.0));
    T2 log_w = wide_log2(w.hi);
    T2 logarithm = exact_sum(log_w.hi, -LOG2_E_HI);
    T logarithm_lo = logarithm.lo + (fma(w.lo / w.hi, LOG2_E, log_w.lo) - LOG2_E_LO);
    T n = rint(a * logarithm.hi);
    T r = fma(a, logarithm_lo, fma(a, logarithm.hi, -n));
    T factorial = exp2_near_zero(r) * __ir_sqrt(w.hi) * fma(a, GAMMA_P(a) / GAMMA_Q(a), 1);

    T sine = sinpi(x);
    bool reflect = x < 0;
    T ratio = (reflect ? PI : factorial) / (reflect ? sine * factorial : copysign(a, x));
    T result = scale(ratio, (reflect ? -n : n) + SCALE_ROUNDER);
    // A small factorial is an integer, so rounding makes it exact.
    return sine != 0 ? result : reflect ? NOT_A_NUMBER : rint(result);
}

BUILTIN T lgamma(T x) {
    T a = fabs(x);
    T log_a = log(a);

    // Below 1 this is lgamma(1 + a). The zeros at 1 and 2 are factors, so the error is small beside them too.
    T t = a < 1 ? a : a - 1;
    T near = fma(t * (t - 1), LGAMMA_P(t) / LGAMMA_Q(t), 0);
    T inverse = 1 / a;
    T z = inverse * inverse;
    T far = fma(a - K(0.5), log_a - 1, fma(inverse, STIRLING_TAIL(z), STIRLING_CONSTANT));
    T shifted = a < 8 ? near : far;

    if (x < 0) {
        T reflected = -log(fabs(sinpi(a)) * INVERSE_PI * at_least(a, K(1.0))) - shifted;
        return rint(a) == a ? INF : reflected;
    }
    return a < 1 ? shifted - log_a : shifted;
}

BUILTIN T lgamma_r(T x, int *sign) {
    T below = __ir_floor(x);
    *sign = x > 0 ? 1 : !(below < x) ? 0 : modulo_two(below) == 0 ? 1 : -1;
    return lgamma(x);
}
