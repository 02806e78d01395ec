// The math, common and geometric functions for double.

#define T double
#define T2 double2
#define T3 double3
#define T4 double4
#define U ulong
#define I long
#define K(literal) literal
#define BY_TYPE(for_float, for_double) for_double
#define bits(x) as_ulong(x)
#define from_bits(x) as_double(x)

#include "double_coefficients.h"
#include "functions.h"
