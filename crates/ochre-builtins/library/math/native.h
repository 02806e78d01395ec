// The native_, half_ and fast_ functions, which exist only for float. Programs that were written on GPUs expect
// about 20 good bits of native_ functions, so on the CPU they give up only rare cases.

BUILTIN float native_divide(float x, float y) {
    if (GPU_ESTIMATES) return x * __ir_estimate_recip(y);
    return x / y;
}

BUILTIN float native_recip(float x) { return GPU_ESTIMATES ? __ir_estimate_recip(x) : 1 / x; }
BUILTIN float native_sqrt(float x) { return sqrt(x); }
BUILTIN float native_rsqrt(float x) { return GPU_ESTIMATES ? __ir_estimate_rsqrt(x) : rsqrt(x); }

BUILTIN float native_exp(float x) { return GPU_ESTIMATES ? __ir_estimate_exp2(x * LOG2_E) : exp(x); }
BUILTIN float native_exp2(float x) { return GPU_ESTIMATES ? __ir_estimate_exp2(x) : exp2(x); }
BUILTIN float native_exp10(float x) { return GPU_ESTIMATES ? __ir_estimate_exp2(x * LOG2_10) : exp10(x); }
BUILTIN float native_log(float x) { return GPU_ESTIMATES ? __ir_estimate_log2(x) * LN2 : log(x); }
BUILTIN float native_log2(float x) { return GPU_ESTIMATES ? __ir_estimate_log2(x) : log2(x); }
BUILTIN float native_log10(float x) { return GPU_ESTIMATES ? __ir_estimate_log2(x) * LOG10_2 : log10(x); }
BUILTIN float native_powr(float x, float y) { return native_exp2(y * native_log2(x)); }

BUILTIN float native_sin(float x) { return GPU_ESTIMATES ? __ir_estimate_sin(x) : sin(x); }
BUILTIN float native_cos(float x) { return GPU_ESTIMATES ? __ir_estimate_cos(x) : cos(x); }

BUILTIN float native_tan(float x) {
    return GPU_ESTIMATES ? __ir_estimate_sin(x) * __ir_estimate_recip(__ir_estimate_cos(x)) : tan(x);
}

BUILTIN float half_divide(float x, float y) { return __ir_trait_reproducible() ? x / y : __ir_fdiv_approximate(x, y); }
BUILTIN float half_recip(float x) { return native_recip(x); }
BUILTIN float half_sqrt(float x) { return sqrt(x); }
BUILTIN float half_rsqrt(float x) { return native_rsqrt(x); }
BUILTIN float half_exp(float x) { return native_exp(x); }
BUILTIN float half_exp2(float x) { return native_exp2(x); }
BUILTIN float half_exp10(float x) { return native_exp10(x); }

// The GPU's estimates of these have no relative accuracy near the functions' zeros.
BUILTIN float half_sin(float x) { return sin(x); }
BUILTIN float half_cos(float x) { return cos(x); }
BUILTIN float half_tan(float x) { return tan(x); }
BUILTIN float half_log(float x) { return log(x); }
BUILTIN float half_log2(float x) { return log2(x); }
BUILTIN float half_log10(float x) { return log10(x); }
BUILTIN float half_powr(float x, float y) { return exp2(y * log2(x)); }

#define DEFINE_FAST_LENGTHS(V)                                   \
    float fast_length(V p) { return sqrt(dot(p, p)); }           \
    float fast_distance(V p, V q) { return fast_length(p - q); } \
                                                                 \
    V fast_normalize(V p) {                                      \
        float sum = dot(p, p);                                   \
        float factor = rsqrt_of_normal(sum);                     \
        return p * (sum < LEAST_NORMAL ? 1.0f : factor);         \
    }

DEFINE_FAST_LENGTHS(float)
DEFINE_FAST_LENGTHS(float2)
DEFINE_FAST_LENGTHS(float3)
DEFINE_FAST_LENGTHS(float4)
