// Constants and polynomials (lowest power first) for float. Written by tools/coefficients.py.

// Rounded to nearest.
#define PI 0x1.921fb6p+1f
#define INVERSE_PI 0x1.45f306p-2f
#define DEGREES_PER_RADIAN 0x1.ca5dc2p+5f
#define RADIANS_PER_DEGREE 0x1.1df46ap-6f
#define LN2 0x1.62e43p-1f
#define LOG2_E 0x1.715476p+0f
#define LOG2_10 0x1.a934fp+1f
#define LOG10_2 0x1.344136p-2f
#define SQRT_HALF 0x1.6a09e6p-1f
#define CBRT_2 0x1.428a3p+0f
#define CBRT_HALF 0x1.965feap-1f
#define TWO_OVER_SQRT_PI 0x1.20dd76p+0f
#define STIRLING_CONSTANT 0x1.acfe3ap-2f

// In parts that add up to the constant. All are positive, so products keep infinities and signs of zero.
#define PI_HI 0x1.921fb4p+1f
#define PI_LO 0x1.4442dp-23f
#define PI_LOWEST 0x1.84698ap-47f
#define INVERSE_PI_HI 0x1.45f306p-2f
#define INVERSE_PI_LO 0x1.b9391p-27f
#define LN2_HI 0x1.62e42ep-1f
#define LN2_LO 0x1.efa39ep-25f
#define LOG2_E_HI 0x1.715476p+0f
#define LOG2_E_LO 0x1.4ae0cp-26f
#define LOG10_2_HI 0x1.344134p-2f
#define LOG10_2_LO 0x1.09f7ap-26f
#define LOG10_E_HI 0x1.bcb7bp-2f
#define LOG10_E_LO 0x1.526e5p-26f
#define THIRD_HI 0x1.555554p-2f
#define THIRD_LO 0x1.555556p-26f

// As LN2_HI and LN2_LO, but the first has room to be multiplied by an exponent exactly.
#define LN2_SHORT 0x1.62e4p-1f
#define LN2_REST 0x1.7f7d1cp-20f

// The digits of 2 / pi in base 2^23, starting with the one before the point.
static constant float TWO_OVER_PI_DIGITS[] = {
    0x000000p0f, 0x517cc1p0f, 0x5b9391p0f, 0x02a53fp0f, 0x42757dp0f, 0x0fa9a6p0f,
    0x77036dp0f, 0x452b32p0f, 0x3c4390p0f, 0x20ff28p0f,
};

// e^x - 1 = x + x^2 P(x)
// Relative error 2^-26.0 where P's argument is in [-0.3466, 0.3466].
#define EXP_TAIL(x) POLYNOMIAL_5(x, \
    0x1.fffffep-2f, 0x1.5554b6p-3f, 0x1.5556bcp-5f, 0x1.1223d8p-7f, 0x1.6bd5d2p-10f)

// 2^x = 1 + x P(x)
// Relative error 2^-27.9 where P's argument is in [-0.5001, 0.5001].
#define EXP2_TAIL(x) POLYNOMIAL_6(x, \
    0x1.62e43p-1f, 0x1.ebfbe2p-3f, 0x1.c6af9ep-5f, 0x1.3b2acap-7f, 0x1.5ef5a2p-10f, 0x1.42f92ep-13f)

// 10^x = 1 + x P(x)
// Relative error 2^-28.1 where P's argument is in [-0.1505, 0.1505].
#define EXP10_TAIL(x) POLYNOMIAL_6(x, \
    0x1.26bb1cp+1f, 0x1.535244p+1f, 0x1.046fbp+1f, 0x1.2bdf0ep+0f, 0x1.155aeep-1f, 0x1.a2104p-3f)

// sinh x = x + x^3 P(x^2)
// Relative error 2^-26.2 where P's argument is in [0, 0.1202].
#define SINH_TAIL(x) POLYNOMIAL_2(x, \
    0x1.5554bp-3f, 0x1.122798p-7f)

// cosh x = 1 + x^2 P(x^2)
// Relative error 2^-33.3 where P's argument is in [0, 0.1202].
#define COSH_TAIL(x) POLYNOMIAL_3(x, \
    0x1p-1f, 0x1.5554e6p-5f, 0x1.6d4f3cp-10f)

// log(1 + x) = x + x^2 P(x)
// Relative error 2^-24.8 where P's argument is in [-0.2929, 0.4142].
#define LOG_TAIL(x) POLYNOMIAL_8(x, \
    -0x1.fffffap-2f, 0x1.5556e6p-2f, -0x1.0004c2p-2f, 0x1.98d764p-3f, -0x1.53583ap-3f, 0x1.314ea2p-3f, \
    -0x1.250d4cp-3f, 0x1.67023ep-4f)

// log(1 + x) = x + x^2 P(x)
// Relative error 2^-27.4 where P's argument is in [-0.25, 0.5].
#define LOG1P_TAIL(x) POLYNOMIAL_9(x, \
    -0x1p-1f, 0x1.5555a4p-2f, -0x1.00004ap-2f, 0x1.996976p-3f, -0x1.54ec42p-3f, 0x1.288p-3f, \
    -0x1.0dae8ep-3f, 0x1.ad7492p-4f, -0x1.72bb2ep-5f)

// atanh x = x + x^3 P(x^2)
// Relative error 2^-30.2 where P's argument is in [0, 0.02944].
#define ATANH_TAIL(x) POLYNOMIAL_3(x, \
    0x1.55557ap-2f, 0x1.995ed8p-3f, 0x1.31e03cp-3f)

// 1 / cbrt(1 + x) = P(x)
// Relative error 2^-17.4 where P's argument is in [-0.2929, 0.4142].
#define INVERSE_CBRT(x) POLYNOMIAL_6(x, \
    0x1.00004p+0f, -0x1.55425ep-2f, 0x1.c5d8ecp-3f, -0x1.68138ap-3f, 0x1.488886p-3f, -0x1.baa0bep-4f)

// sin x = x + x^3 P(x^2)
// Relative error 2^-27.2 where P's argument is in [0, 2.487].
#define SIN_TAIL(x) POLYNOMIAL_4(x, \
    -0x1.55554cp-3f, 0x1.110ed6p-7f, -0x1.9f6fbap-13f, 0x1.5db2dep-19f)

// sin(pi x) = pi x + x^3 P(x^2)
// Relative error 2^-27.2 where P's argument is in [0, 0.25].
#define SINPI_TAIL(x) POLYNOMIAL_4(x, \
    -0x1.4abbc6p+2f, 0x1.46693ap+1f, -0x1.32587cp-1f, 0x1.3e5652p-4f)

// tan x = (x + x^3 P(x^2)) / Q(x^2)
// Relative error 2^-26.7 where P's argument is in [0, 0.6268].
#define TAN_P(x) POLYNOMIAL_2(x, \
    -0x1.c8209p-4f, 0x1.19cdbap-10f)
#define TAN_Q(x) POLYNOMIAL_3(x, \
    0x1p+0f, -0x1.c75d7ap-2f, 0x1.05b172p-6f)

// asin x = x + x^3 P(x^2)
// Relative error 2^-27.6 where P's argument is in [0, 0.25].
#define ASIN_TAIL(x) POLYNOMIAL_5(x, \
    0x1.5555c8p-3f, 0x1.330204p-4f, 0x1.747bb8p-5f, 0x1.8c3e52p-6f, 0x1.595c5cp-5f)

// atan x = x + x^3 P(x^2)
// Relative error 2^-25.6 where P's argument is in [0, 1].
#define ATAN_TAIL(x) POLYNOMIAL_8(x, \
    -0x1.5554dcp-2f, 0x1.9978ecp-3f, -0x1.230a9cp-3f, 0x1.b4df4p-4f, -0x1.3552c2p-4f, 0x1.61f4dep-5f, \
    -0x1.0c2172p-6f, 0x1.7ebdb6p-9f)

// erfc x = e^(-x^2) 2^64 P(x) / Q(x)
// Relative error 2^-25.7 where P's argument is in [0, 10.12].
#define ERFC_P(x) POLYNOMIAL_5(x, \
    0x1p-64f, 0x1.3c960ep-64f, 0x1.759798p-65f, 0x1.d37792p-67f, 0x1.0addb4p-69f)
#define ERFC_Q(x) POLYNOMIAL_6(x, \
    0x1p+0f, 0x1.2eb9c4p+1f, 0x1.32fc84p+1f, 0x1.525dc2p+0f, 0x1.9e4f34p-2f, 0x1.d9007cp-5f)

// erf x = x P(x^2) / Q(x^2)
// Relative error 2^-24.1 where P's argument is in [0, 15].
#define ERF_P(x) POLYNOMIAL_6(x, \
    0x1.20dd74p+0f, 0x1.82734ep-3f, 0x1.ae9aa2p-5f, 0x1.e557ep-9f, 0x1.2b3a7p-12f, 0x1.185f9p-19f)
#define ERF_Q(x) POLYNOMIAL_6(x, \
    0x1p+0f, 0x1.00498p-1f, 0x1.d0a64p-4f, 0x1.e65fc2p-7f, 0x1.2dabb4p-10f, 0x1.431afcp-15f)

// gamma(1 + x) = (1 + x)^(x + 1/2) e^-x (1 + x P(x) / Q(x))
// Relative error 2^-27.9 where P's argument is in [0, 50].
#define GAMMA_P(x) POLYNOMIAL_3(x, \
    -0x1.3c4686p-4f, -0x1.92d9b2p-4f, -0x1.1be7c4p-5f)
#define GAMMA_Q(x) POLYNOMIAL_4(x, \
    0x1p+0f, 0x1.201bb8p+1f, 0x1.b3d1c2p+0f, 0x1.c7c6eep-2f)

// log gamma(1 + x) = x (x - 1) P(x) / Q(x)
// Relative error 2^-23.9 where P's argument is in [0, 7].
#define LGAMMA_P(x) POLYNOMIAL_5(x, \
    0x1.2788dp-1f, 0x1.60dbccp-1f, 0x1.adc7fap-3f, 0x1.dc6124p-7f, 0x1.c84b5p-15f)
#define LGAMMA_Q(x) POLYNOMIAL_5(x, \
    0x1p+0f, 0x1.9e6d2p+0f, 0x1.9073d2p-1f, 0x1.ef66e8p-4f, 0x1.1a3182p-8f)

// log gamma(1 / x) = (1 / x - 1/2) log(1 / x) - 1 / x + log(2 pi) / 2 + x P(x^2)
// Relative error 2^-33.5 where P's argument is in [0, 0.01562].
#define STIRLING_TAIL(x) POLYNOMIAL_2(x, \
    0x1.55553cp-4f, -0x1.69bb98p-9f)
