// Powers, as 2^(y log2(x)). The product has up to 11 bits before the point, so the logarithm needs that many more.

// log2(x) as a wide number. For zero, infinity, negative numbers and NaN, only .hi has a meaning.
static T2 wide_log2(T x) {
    T2 parts = split_exponent(x);
    T f = parts.x, e = parts.y;

    // log(1 + f) = 2 atanh(s + s_lo)
    T inverse = quotient(K(1.0), f + 2);
    T s = f * inverse;
    T s_lo = fma(-s, f, fma(-2, s, f)) * inverse;
    T z = s * s;
    T cube = s * z;
#if IS_FLOAT
    T head = s;
    T tail = fma(cube, ATANH_TAIL(z), fma(s_lo, z, s_lo));
#else
    T cube_lo = fma(s, fma(s, s, -z), fma(s, z, -cube));
    T third = cube * THIRD_HI;
    T third_lo = fma(cube_lo, THIRD_HI, fma(cube, THIRD_HI, -third));
    T head = s + third;
    T small = (s - head) + third + third_lo + fma(s_lo, fma(z, z, z), s_lo);
    T tail = fma(cube, fma(z, ATANH_TAIL(z), THIRD_LO), small);
#endif

    T hi = head * (2 * LOG2_E_HI);
    T lo = fma(tail, 2 * LOG2_E_HI, fma(head, 2 * LOG2_E_LO, fma(head, 2 * LOG2_E_HI, -hi)));
    T sum = e + (hi + lo);
    return wide(sum, (e - sum) + hi + lo);
}

// 2^(y * logarithm). Zero times infinity is a NaN.
static T exp2_of_product(T y, T2 logarithm) {
    T product = y * logarithm.hi;
    T rounded = within(product, EXP2_LIMIT) + SCALE_ROUNDER;
    T fraction = fma(y, logarithm.lo, fma(y, logarithm.hi, SCALE_ROUNDER - rounded));
    T r = fabs(product) > EXP2_LIMIT ? K(0.0) : fraction;
    return scale(exp2_near_zero(r), rounded);
}

BUILTIN T powr(T x, T y) {
#if IS_FLOAT
    if (GPU_RELAXED) return __ir_estimate_exp2(y * __ir_estimate_log2(x));
#endif
    return exp2_of_product(y, wide_log2(x));
}

// Programs write pow(x, 3) for a cube. Such powers are told apart at run time, so that all variants agree when some
// know the exponent. The error of multiplying grows by up to an ulp for each factor.
#define MOST_FACTORS 8

// For n from 1 to MOST_FACTORS. No step overflows or underflows unless the result does.
static T small_power(T x, int n) {
    T square = x * x, fourth = square * square;
    T low = n & 2 ? (n & 1 ? square * x : square) : x;
    return n & 8 ? fourth * fourth : n & 4 ? (n & 3 ? fourth * low : fourth) : low;
}

BUILTIN T pow(T x, T y) {
    if (unlikely((y >= 1) & (y <= MOST_FACTORS) & (rint(y) == y))) return small_power(x, (int)y);
    T result = powr(fabs(x), y);
    if (unlikely(((I)bits(x) < 0) | (result != result))) {
        bool whole = rint(y) == y;
        bool odd = whole & (2 * rint(K(0.5) * y) != y);
        bool one = (y == 0) | (x == 1) | ((x == -1) & (fabs(y) == INF));
        bool undefined = !whole & (x < 0) & (x > -INF);
        result = one ? K(1.0) : undefined ? NOT_A_NUMBER : odd ? copysign(result, x) : result;
    }
    return result;
}

// The sign bit of x if n is odd.
#define sign_if_odd(x, n) (bits(x) & (U)(n) << (WIDTH - 1))

BUILTIN T pown(T x, int n) {
    if (unlikely((uint)n - 1 < MOST_FACTORS)) return small_power(x, n);
    T2 logarithm = wide_log2(fabs(x));
    T y = (T)n;
#if IS_FLOAT
    // A float cannot hold every int: what y lacks goes into the logarithm.
    T lacking = ((T)(n & ~255) - y) + (T)(n & 255);
    logarithm.lo = fma(logarithm.hi, lacking / y, logarithm.lo);
#endif
    T result = flip_sign(exp2_of_product(y, logarithm), sign_if_odd(x, n));
    return n == 0 ? K(1.0) : result;
}

BUILTIN T rootn(T x, int n) {
    T2 logarithm = wide_log2(fabs(x));
    T y = 1 / (T)n;
    logarithm.lo = fma(logarithm.hi, fma(-y, (T)n, 1), logarithm.lo);
    T result = flip_sign(exp2_of_product(y, logarithm), sign_if_odd(x, n));
    return (n == 0) | ((x < 0) & ((n & 1) == 0)) ? NOT_A_NUMBER : result;
}
