// What a header under typed/ may know about the scalar type T that it is included for (see each_type.h).
#pragma once

#define COMPONENTWISE __attribute__((componentwise))
#define OR_SCALAR __attribute__((or_scalar))

#define JOIN(a, b) JOIN_TOKENS(a, b)
#define JOIN_TOKENS(a, b) a##b

#define KIND_SIGNED 1
#define KIND_UNSIGNED 2
#define KIND_FLOATING 3

//                 kind           bits  unsigned  signed  least        greatest
#define ROW_char   KIND_SIGNED,   8,    uchar,    char,   CHAR_MIN,    CHAR_MAX
#define ROW_uchar  KIND_UNSIGNED, 8,    uchar,    char,   0,           UCHAR_MAX
#define ROW_short  KIND_SIGNED,   16,   ushort,   short,  SHRT_MIN,    SHRT_MAX
#define ROW_ushort KIND_UNSIGNED, 16,   ushort,   short,  0,           USHRT_MAX
#define ROW_int    KIND_SIGNED,   32,   uint,     int,    INT_MIN,     INT_MAX
#define ROW_uint   KIND_UNSIGNED, 32,   uint,     int,    0,           UINT_MAX
#define ROW_long   KIND_SIGNED,   64,   ulong,    long,   LONG_MIN,    LONG_MAX
#define ROW_ulong  KIND_UNSIGNED, 64,   ulong,    long,   0,           ULONG_MAX
#define ROW_half   KIND_FLOATING, 16,   ushort,   short,  (-INFINITY), INFINITY
#define ROW_float  KIND_FLOATING, 32,   uint,     int,    (-INFINITY), INFINITY
#define ROW_double KIND_FLOATING, 64,   ulong,    long,   (-INFINITY), INFINITY

#define COLUMN_KIND(kind, bits, u, s, least, greatest) kind
#define COLUMN_BITS(kind, bits, u, s, least, greatest) bits
#define COLUMN_UNSIGNED(kind, bits, u, s, least, greatest) u
#define COLUMN_SIGNED(kind, bits, u, s, least, greatest) s
#define COLUMN_LEAST(kind, bits, u, s, least, greatest) least
#define COLUMN_GREATEST(kind, bits, u, s, least, greatest) greatest
#define LOOK_UP(column, type) APPLY(column, JOIN(ROW_, type))
#define APPLY(column, row) column(row)

#define GREATEST_OF(type) ((type)LOOK_UP(COLUMN_GREATEST, type))

#define IS_SIGNED (LOOK_UP(COLUMN_KIND, T) == KIND_SIGNED)
#define IS_FLOATING (LOOK_UP(COLUMN_KIND, T) == KIND_FLOATING)
#define BITS LOOK_UP(COLUMN_BITS, T)
#define LEAST ((T)LOOK_UP(COLUMN_LEAST, T))
#define GREATEST GREATEST_OF(T)

// The unsigned and the signed integer type of T's size.
#define U LOOK_UP(COLUMN_UNSIGNED, T)
#define S LOOK_UP(COLUMN_SIGNED, T)

// Vectors of n components. An empty n gives the scalar.
#define TN(n) JOIN(T, n)
#define UN(n) JOIN(U, n)

#define AS_T(bits) JOIN(as_, T)(bits)
#define AS_U(value) JOIN(as_, U)(value)
#define AS_S(value) JOIN(as_, S)(value)
