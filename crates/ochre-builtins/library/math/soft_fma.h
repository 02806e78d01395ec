// Fused multiply-add from other operations, for processors that have no such instruction.

// a + b rounded to odd: the neighbour whose last bit is set, unless the sum is exact.
// Rounding that again, to at least two fewer bits, is the same as rounding the exact sum once.
static T sum_to_odd(T a, T b) {
    T2 sum = exact_sum(a, b);
    U towards_zero = bits(sum.hi) - ((bits(sum.hi) ^ bits(sum.lo)) >> (WIDTH - 1));
    return fabs(sum.lo) > 0 ? from_bits(towards_zero | 1) : sum.hi;
}

// In the next wider type a product is exact.
#if IS_FLOAT

__attribute__((plain_name)) half __soft_fma_f16(half a, half b, half c) {
    return (half)sum_to_odd((float)a * (float)b, (float)c);
}

#else

__attribute__((plain_name, noinline)) float __soft_fma_f32(float a, float b, float c) {
    return (float)sum_to_odd((double)a * (double)b, (double)c);
}

// The leading 26 bits of x, rounded, so that the rest fits 26 bits too.
static double leading_half(double x) { return from_bits((bits(x) + (1 << 26)) & -(1L << 27)); }

// a * b + c, such that adding the two parts rounds as the exact value does. Nothing may underflow or overflow.
static double2 unrounded_fma(double a, double b, double c) {
    double a_hi = leading_half(a), a_lo = a - a_hi;
    double b_hi = leading_half(b), b_lo = b - b_hi;
    double product = a * b;
    double error = (a_hi * b_hi - product) + a_hi * b_lo + a_lo * b_hi + a_lo * b_lo;
    double2 sum = exact_sum(product, c);
    return wide(sum.hi, sum_to_odd(sum.lo, error));
}

// Works on the significands, and scales the result.
SLOW_PATH double fma_of_extremes(double a, double b, double c) {
    int a_exponent, b_exponent, c_exponent;
    double a_part = frexp(a, &a_exponent), b_part = frexp(b, &b_exponent), c_part = frexp(c, &c_exponent);
    double product = a_part * b_part;
    if (product == 0 || !(fabs(product) < INF)) return product + c;
    if (c == 0) return a * b;

    int exponent = a_exponent + b_exponent;
    int gap = c_exponent - exponent;
    if (gap > 56 || !(fabs(c) < INF)) return c + 0;
    double2 sum = unrounded_fma(a_part, b_part, c_part * power_of_two(__ir_smax(gap, -200)));
    double result = sum.hi + sum.lo;

    // A denormal result is rounded in the right place by adding the least normal number and taking it away again.
    double least_normal = ldexp(copysign(1, result), -1022 - exponent);
    if (fabs(result) < fabs(least_normal)) {
        double2 shifted = exact_sum(least_normal, sum.hi);
        result = copysign(shifted.hi + sum_to_odd(shifted.lo, sum.lo) - least_normal, result);
    }
    return ldexp(result, exponent);
}

__attribute__((plain_name, noinline)) double __soft_fma_f64(double a, double b, double c) {
    double2 sum = unrounded_fma(a, b, c);
    double result = sum.lo == 0 ? sum.hi : sum.hi + sum.lo;
    bool underflow = (fabs(a * b) < 0x1p-900) & (a != 0) & (b != 0);
    bool overflow = !((fabs(a) < 0x1p500) & (fabs(b) < 0x1p500) & (fabs(c) < 0x1p1000));
    if (unlikely(underflow | overflow)) result = fma_of_extremes(a, b, c);
    return result;
}

#endif
