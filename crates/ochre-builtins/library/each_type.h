// Includes the header that TEMPLATE names once for each scalar type, with T defined as that type.
#include "types.h"

#define T char
#include TEMPLATE
#undef T

#define T uchar
#include TEMPLATE
#undef T

#define T short
#include TEMPLATE
#undef T

#define T ushort
#include TEMPLATE
#undef T

#define T int
#include TEMPLATE
#undef T

#define T uint
#include TEMPLATE
#undef T

#define T long
#include TEMPLATE
#undef T

#define T ulong
#include TEMPLATE
#undef T

#define T half
#include TEMPLATE
#undef T

#define T float
#include TEMPLATE
#undef T

#define T double
#include TEMPLATE
#undef T

#undef TEMPLATE
