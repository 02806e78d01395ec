// Relational functions, with `any`, `all`, `select` and `bitselect`.

#define RELATIONAL __attribute__((componentwise, relational))
#define VECTOR_ONLY __attribute__((componentwise, vector_only))

#define LEAST_NORMAL_half 0x1p-14f
#define LEAST_NORMAL_float FLT_MIN
#define LEAST_NORMAL_double DBL_MIN

#define TEMPLATE "typed/relational.h"
#include "each_type.h"
