// Constants and polynomials (lowest power first) for double. Written by tools/coefficients.py.

// Rounded to nearest.
#define PI 0x1.921fb54442d18p+1
#define INVERSE_PI 0x1.45f306dc9c883p-2
#define DEGREES_PER_RADIAN 0x1.ca5dc1a63c1f8p+5
#define RADIANS_PER_DEGREE 0x1.1df46a2529d39p-6
#define LN2 0x1.62e42fefa39efp-1
#define LOG2_E 0x1.71547652b82fep+0
#define LOG2_10 0x1.a934f0979a371p+1
#define LOG10_2 0x1.34413509f79ffp-2
#define SQRT_HALF 0x1.6a09e667f3bcdp-1
#define CBRT_2 0x1.428a2f98d728bp+0
#define CBRT_HALF 0x1.965fea53d6e3dp-1
#define TWO_OVER_SQRT_PI 0x1.20dd750429b6dp+0
#define STIRLING_CONSTANT 0x1.acfe390c97d69p-2

// In parts that add up to the constant. All are positive, so products keep infinities and signs of zero.
#define PI_HI 0x1.921fb54442d18p+1
#define PI_LO 0x1.1a62633145c06p-53
#define PI_LOWEST 0x1.c1cd129024e09p-106
#define INVERSE_PI_HI 0x1.45f306dc9c882p-2
#define INVERSE_PI_LO 0x1.4a7f09d5f47d5p-55
#define LN2_HI 0x1.62e42fefa39efp-1
#define LN2_LO 0x1.abc9e3b39803fp-56
#define LOG2_E_HI 0x1.71547652b82fep+0
#define LOG2_E_LO 0x1.777d0ffda0d24p-56
#define LOG10_2_HI 0x1.34413509f79fep-2
#define LOG10_2_LO 0x1.e623e2566b02ep-55
#define LOG10_E_HI 0x1.bcb7b1526e50ep-2
#define LOG10_E_LO 0x1.95355baaafad3p-57
#define THIRD_HI 0x1.5555555555555p-2
#define THIRD_LO 0x1.5555555555555p-56

// As LN2_HI and LN2_LO, but the first has room to be multiplied by an exponent exactly.
#define LN2_SHORT 0x1.62e42fefa38p-1
#define LN2_REST 0x1.ef35793c7673p-45

// The digits of 2 / pi in base 2^52, starting with the one before the point.
static constant double TWO_OVER_PI_DIGITS[] = {
    0x0000000000000p0, 0xa2f9836e4e441p0, 0x529fc2757d1f5p0, 0x34ddc0db62959p0, 0x93c439041fe51p0,
    0x63abdebbc561bp0, 0x7246e3a424dd2p0, 0xe006492eea09dp0, 0x1921cfe1deb1cp0, 0xb129a73ee8823p0,
    0x5f52ebb4484e9p0, 0x9c7026b45f7e4p0, 0x13991d6398353p0, 0x39f49c845f8bbp0, 0xdf9283b1ff897p0,
    0xffde05980fef2p0, 0xf118b5a0a6d1fp0, 0x6d367ecf27cb0p0, 0x9b74f463f669ep0, 0x5fea2d7527bacp0,
    0x7ebe5f17b3d07p0, 0x39f78a5292ea6p0, 0xbfb5fb11f8d5dp0, 0x0856033046fc7p0,
};

// e^x - 1 = x + x^2 P(x)
// Relative error 2^-55.2 where P's argument is in [-0.3466, 0.3466].
#define EXP_TAIL(x) POLYNOMIAL_10(x, \
    0x1.0000000000005p-1, 0x1.5555555555559p-3, 0x1.55555555524c9p-5, 0x1.11111111159f6p-7, \
    0x1.6c16c17e29723p-10, 0x1.a01a0178ea143p-13, 0x1.a019a9717a881p-16, 0x1.71de92d6d6496p-19, \
    0x1.28a013fcee081p-22, 0x1.ae4797c23abc9p-26)

// 2^x = 1 + x P(x)
// Relative error 2^-57.7 where P's argument is in [-0.5001, 0.5001].
#define EXP2_TAIL(x) POLYNOMIAL_11(x, \
    0x1.62e42fefa39efp-1, 0x1.ebfbdff82c59cp-3, 0x1.c6b08d704a0d4p-5, 0x1.3b2ab6fba11e6p-7, \
    0x1.5d87fe78b3adap-10, 0x1.4309130c05deep-13, 0x1.ffcbfbf8fd9cap-17, 0x1.62bfcdcf8952bp-20, \
    0x1.b5260d27f86cep-24, 0x1.e611be06ff2b9p-28, 0x1.e80fb52c3b466p-32)

// 10^x = 1 + x P(x)
// Relative error 2^-57.4 where P's argument is in [-0.1505, 0.1505].
#define EXP10_TAIL(x) POLYNOMIAL_11(x, \
    0x1.26bb1bbb55516p+1, 0x1.53524c73cea6fp+1, 0x1.0470591de2b7bp+1, 0x1.2bd7609fd6664p+0, \
    0x1.1429ffd21104ap-1, 0x1.a7ed709c967c1p-3, 0x1.16e4df1a1d2b4p-4, 0x1.4116665a0d8bdp-6, \
    0x1.489962d406743p-8, 0x1.2f6bf4ef6cd08p-10, 0x1.f85c541d2e2a4p-13)

// sinh x = x + x^3 P(x^2)
// Relative error 2^-61.7 where P's argument is in [0, 0.1202].
#define SINH_TAIL(x) POLYNOMIAL_5(x, \
    0x1.5555555555559p-3, 0x1.111111110f624p-7, 0x1.a01a01b0250cdp-13, 0x1.71ddf79e10aa5p-19, \
    0x1.af601c8d4d46p-26)

// cosh x = 1 + x^2 P(x^2)
// Relative error 2^-58.0 where P's argument is in [0, 0.1202].
#define COSH_TAIL(x) POLYNOMIAL_5(x, \
    0x1.000000000000bp-1, 0x1.5555555550254p-5, 0x1.6c16c185430eep-10, 0x1.a01997805cd0ep-16, \
    0x1.28af863079a47p-22)

// log((1 + x) / (1 - x)) = 2 x + x^3 P(x^2)
// Relative error 2^-55.9 where P's argument is in [0, 0.04].
#define LOG_TAIL(x) POLYNOMIAL_7(x, \
    0x1.5555555555773p-1, 0x1.99999998f1714p-2, 0x1.249249b1b2315p-2, 0x1.c71c01a66e84ep-3, \
    0x1.7474d8e4b7945p-3, 0x1.38538f731c003p-3, 0x1.3ab8dfbdf38c5p-3)

// atanh x = x + x^3 / 3 + x^5 P(x^2)
// Relative error 2^-66.3 where P's argument is in [0, 0.02944].
#define ATANH_TAIL(x) POLYNOMIAL_7(x, \
    0x1.9999999999b3p-3, 0x1.2492492457d6dp-3, 0x1.c71c722d64aa4p-4, 0x1.745ce9e3fdf14p-4, \
    0x1.3b1eebec672c4p-4, 0x1.0f7fec7ab393dp-4, 0x1.0e4290d5bf2f9p-4)

// 1 / cbrt(1 + x) = P(x)
// Relative error 2^-17.4 where P's argument is in [-0.2929, 0.4142].
#define INVERSE_CBRT(x) POLYNOMIAL_6(x, \
    0x1.000040890aa46p+0, -0x1.55425e2568bcfp-2, 0x1.c5d8eb10dcab4p-3, -0x1.6813892f3820dp-3, \
    0x1.488885e6226d6p-3, -0x1.baa0bdc856143p-4)

// sin x = x + x^3 P(x^2)
// Relative error 2^-61.5 where P's argument is in [0, 2.469].
#define SIN_TAIL(x) POLYNOMIAL_8(x, \
    -0x1.5555555555555p-3, 0x1.11111111110c8p-7, -0x1.a01a01a014d6ep-13, 0x1.71de3a52a0a14p-19, \
    -0x1.ae6454d468127p-26, 0x1.6123cd02ca66bp-33, -0x1.ae4382e3c6fbp-41, 0x1.883272f3bbdf2p-49)

// sin(pi x) = pi x + x^3 P(x^2)
// Relative error 2^-60.6 where P's argument is in [0, 0.25].
#define SINPI_TAIL(x) POLYNOMIAL_8(x, \
    -0x1.4abbce625be52p+2, 0x1.466bc6775aa36p+1, -0x1.32d2cce62530ap-1, 0x1.50783483ec781p-4, \
    -0x1.e3074d3079eb6p-8, 0x1.e8f328be5ffccp-12, -0x1.6f70d05b8865bp-16, 0x1.9bfccbe861cbcp-21)

// tan x = (x + x^3 P(x^2)) / Q(x^2)
// Relative error 2^-56.6 where P's argument is in [0, 0.6176].
#define TAN_P(x) POLYNOMIAL_3(x, \
    -0x1.112b24c3ba90bp-3, 0x1.c0e66b32440b3p-9, -0x1.2ba7b2af921c5p-16)
#define TAN_Q(x) POLYNOMIAL_5(x, \
    0x1p+0, -0x1.ddeae7b7329dbp-2, 0x1.a47918aecded8p-6, -0x1.46f3f4044d5e6p-12, \
    0x1.0b718af20a3dcp-21)

// asin x = x + x^3 P(x^2)
// Relative error 2^-55.9 where P's argument is in [0, 0.25].
#define ASIN_TAIL(x) POLYNOMIAL_12(x, \
    0x1.555555555539p-3, 0x1.333333336e831p-4, 0x1.6db6db427879ep-5, 0x1.f1c72c39a5006p-6, \
    0x1.6e89f42f176e1p-6, 0x1.1c6be2b3ef8ap-6, 0x1.c6fdac007096fp-7, 0x1.8ec3904d1730dp-7, \
    0x1.abca322acc482p-8, 0x1.3ff851408bcbep-6, -0x1.09d9146e2acadp-6, 0x1.056f847ca8ec2p-5)

// atan x = x + x^3 P(x^2)
// Relative error 2^-54.5 where P's argument is in [0, 1].
#define ATAN_TAIL(x) POLYNOMIAL_19(x, \
    -0x1.555555555544cp-2, 0x1.999999998411ap-3, -0x1.2492491fa2459p-3, 0x1.c71c709e26d32p-4, \
    -0x1.745d0231eec84p-4, 0x1.3b12b2f35f4ecp-4, -0x1.11089d55039cep-4, 0x1.e1781accbbab1p-5, \
    -0x1.ad32c916fbad3p-5, 0x1.7ee423eb37b54p-5, -0x1.4f458d6496331p-5, 0x1.17169c85c6d8p-5, \
    -0x1.a728bca8ed2f9p-6, 0x1.162e6672c7a4p-6, -0x1.2cfac37cb71f5p-7, 0x1.f9743b2b40f73p-9, \
    -0x1.312fe758ffaa3p-10, 0x1.d3c5882d4dbc2p-13, -0x1.53eeaec4b08f3p-16)

// erfc x = e^(-x^2) 2^64 P(x) / Q(x)
// Relative error 2^-53.5 where P's argument is in [0, 27.25].
#define ERFC_P(x) POLYNOMIAL_10(x, \
    0x1p-64, 0x1.18561fec54523p-63, 0x1.2fbe2d4e6cf84p-63, 0x1.a22a9592f8a5cp-64, \
    0x1.8f1cb39e821c3p-65, 0x1.10be738a80c98p-66, 0x1.0adf59b95fcd8p-68, 0x1.69c3189924d14p-71, \
    0x1.3692c6415a8c5p-74, 0x1.0509506762703p-78)
#define ERFC_Q(x) POLYNOMIAL_11(x, \
    0x1p+0, 0x1.a8c4da6e692c5p+1, 0x1.47858b920a805p+2, 0x1.35deb206b3052p+2, \
    0x1.8f91dffd98b7ep+1, 0x1.703789c482e2bp+0, 0x1.ed637108bf6e6p-2, 0x1.dd51d97b422c4p-4, \
    0x1.4181c8d099f7ep-6, 0x1.133d0b54821dep-9, 0x1.ceacc907c9236p-14)

// erf x = 2 x / sqrt(pi) + x^3 P(x^2)
// Relative error 2^-56.8 where P's argument is in [0, 1].
#define ERF_TAIL(x) POLYNOMIAL_11(x, \
    -0x1.812746b0379cbp-2, 0x1.ce2f21a0412fep-4, -0x1.b82ce3120c6c9p-6, 0x1.565bccfb0785cp-8, \
    -0x1.c02db07a5be24p-11, 0x1.f9a2bf9789bb6p-14, -0x1.f4ca90d73fa1p-17, 0x1.b9822c67aeb05p-20, \
    -0x1.5c14469d655b4p-23, 0x1.d76ec3d32a8c3p-27, -0x1.ac967319ae505p-31)

// gamma(1 + x) = (1 + x)^(x + 1/2) e^-x (1 + x P(x) / Q(x))
// Relative error 2^-57.5 where P's argument is in [0, 200].
#define GAMMA_P(x) POLYNOMIAL_8(x, \
    -0x1.3c467e37db0adp-4, -0x1.193de068a2907p-2, -0x1.a9d78baa30417p-2, -0x1.6728645c320cap-2, \
    -0x1.6fa81243c5e87p-3, -0x1.cd335debb700bp-5, -0x1.4c1ffe67e4d17p-7, -0x1.af5a49393f6ebp-11)
#define GAMMA_Q(x) POLYNOMIAL_9(x, \
    0x1p+0, 0x1.222d92f0b378dp+2, 0x1.1bd8f59292793p+3, 0x1.3a9f196074151p+3, \
    0x1.b2f9cf5c568d5p+2, 0x1.82e19093c7465p+1, 0x1.b421b3dc55cfp-1, 0x1.1ff386a9d15e8p-3, \
    0x1.5a3e4bdaca354p-7)

// log gamma(1 + x) = x (x - 1) P(x) / Q(x)
// Relative error 2^-51.5 where P's argument is in [0, 7].
#define LGAMMA_P(x) POLYNOMIAL_9(x, \
    0x1.2788cfc6fb618p-1, 0x1.af5b2238b12a7p+0, 0x1.e8a39691ae7a7p+0, 0x1.10e97ca489e4ap+0, \
    0x1.3cfc17746bb25p-2, 0x1.7552b7664caf7p-5, 0x1.966507bab3f9ep-9, 0x1.4f2d6ae23adbfp-14, \
    0x1.00db24e1d8e7fp-21)
#define LGAMMA_Q(x) POLYNOMIAL_10(x, \
    0x1p+0, 0x1.ac09b2a1b78bap+1, 0x1.1d5602fd3bfe3p+2, 0x1.85255a23deafap+1, \
    0x1.227fa3b0d4476p+0, 0x1.d9dc5efd286e3p-3, 0x1.90d933d8423d4p-6, 0x1.3a4526592b2e4p-10, \
    0x1.6c46cde5ff976p-16, 0x1.61287facaf5ebp-24)

// log gamma(1 / x) = (1 / x - 1/2) log(1 / x) - 1 / x + log(2 pi) / 2 + x P(x^2)
// Relative error 2^-56.7 where P's argument is in [0, 0.01562].
#define STIRLING_TAIL(x) POLYNOMIAL_5(x, \
    0x1.5555555554697p-4, -0x1.6c16c10ebd429p-9, 0x1.a01870be37657p-11, -0x1.37523f949da9cp-11, \
    0x1.8dc0173ee84fdp-11)
