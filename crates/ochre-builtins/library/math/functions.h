// Every function that is written once for float and double. The including file defines:
//
//     T, T2, T3, T4          the type and its short vectors
//     U, I                   the integer types of T's size, with bits(x) and from_bits(x) to reinterpret
//     K(literal)             a literal of type T
//     BY_TYPE(a, b)          a for float and b for double
//
// These functions run as lanes of a vector, so they have no tables and branch only on what is rare.
// tools/accuracy.py measures their errors.

#include "arithmetic.h"

#include "exact.h"
#include "remainder.h"
#include "exp.h"
#include "log.h"
#include "pow.h"
#include "roots.h"
#include "trig.h"
#include "inverse_trig.h"
#include "erf.h"
#include "gamma.h"
#include "common.h"
#include "geometric.h"
#include "soft_fma.h"
