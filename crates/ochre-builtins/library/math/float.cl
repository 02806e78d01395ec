// The math, common and geometric functions for float.

#define T float
#define T2 float2
#define T3 float3
#define T4 float4
#define U uint
#define I int
#define K(literal) literal##f
#define BY_TYPE(for_float, for_double) for_float
#define bits(x) as_uint(x)
#define from_bits(x) as_float(x)

#include "float_coefficients.h"
#include "functions.h"
#include "native.h"
