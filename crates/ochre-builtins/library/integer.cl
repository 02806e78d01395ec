// Integer functions, extended bit operations and integer dot products.

#define TEMPLATE "typed/integer.h"
#include "each_type.h"

COMPONENTWISE short upsample(char hi, uchar lo) { return (short)((uint)hi << 8 | lo); }
COMPONENTWISE ushort upsample(uchar hi, uchar lo) { return (ushort)((uint)hi << 8 | lo); }
COMPONENTWISE int upsample(short hi, ushort lo) { return (int)((uint)hi << 16 | lo); }
COMPONENTWISE uint upsample(ushort hi, ushort lo) { return (uint)hi << 16 | lo; }
COMPONENTWISE long upsample(int hi, uint lo) { return (long)((ulong)hi << 32 | lo); }
COMPONENTWISE ulong upsample(uint hi, uint lo) { return (ulong)hi << 32 | lo; }

// Beyond 24 bits the result is ours to define, and programs that index with these are best served by the full product.
COMPONENTWISE int mul24(int x, int y) { return x * y; }
COMPONENTWISE uint mul24(uint x, uint y) { return x * y; }
COMPONENTWISE int mad24(int x, int y, int z) { return x * y + z; }
COMPONENTWISE uint mad24(uint x, uint y, uint z) { return x * y + z; }

// `signs` has a letter for each of the types A and B, as the names of the packed forms do.
#define DOT(Result, A, B, signs)                                                                  \
    Result dot(A a, B b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }                \
    Result dot_acc_sat(A a, B b, Result sum) { return add_sat(dot(a, b), sum); }                  \
    Result dot_4x8packed_##signs##_##Result(uint a, uint b) { return dot(as_##A(a), as_##B(b)); } \
    Result dot_acc_sat_4x8packed_##signs##_##Result(uint a, uint b, Result sum) {                 \
        return dot_acc_sat(as_##A(a), as_##B(b), sum);                                            \
    }

DOT(uint, uchar4, uchar4, uu)
DOT(int, char4, char4, ss)
DOT(int, uchar4, char4, us)
DOT(int, char4, uchar4, su)
