// The integer functions of type T.
#if !IS_FLOATING

#if IS_SIGNED
#define BY_SIGN(operation) __ir_s##operation
COMPONENTWISE U abs(T x) { return (U)__ir_abs(x); }
#else
#define BY_SIGN(operation) __ir_u##operation
COMPONENTWISE U abs(T x) { return x; }
#endif

COMPONENTWISE T min(T x, OR_SCALAR T y) { return BY_SIGN(min)(x, y); }
COMPONENTWISE T max(T x, OR_SCALAR T y) { return BY_SIGN(max)(x, y); }
COMPONENTWISE T clamp(T x, OR_SCALAR T least, OR_SCALAR T most) { return BY_SIGN(min)(BY_SIGN(max)(x, least), most); }
COMPONENTWISE U abs_diff(T x, T y) { return __ir_sub((U)BY_SIGN(max)(x, y), (U)BY_SIGN(min)(x, y)); }

COMPONENTWISE T add_sat(T x, T y) { return BY_SIGN(add_sat)(x, y); }
COMPONENTWISE T sub_sat(T x, T y) { return BY_SIGN(sub_sat)(x, y); }

// x + y is twice the bits that they share, plus those that differ.
COMPONENTWISE T hadd(T x, T y) { return (T)((x & y) + ((x ^ y) >> 1)); }
COMPONENTWISE T rhadd(T x, T y) { return (T)((x | y) - ((x ^ y) >> 1)); }

COMPONENTWISE T mul_hi(T x, T y) { return BY_SIGN(mul_hi)(x, y); }
COMPONENTWISE T mad_hi(T a, T b, T c) { return __ir_add(BY_SIGN(mul_hi)(a, b), c); }

COMPONENTWISE T mad_sat(T a, T b, T c) {
#if BITS < 32 && IS_SIGNED
    return (T)__ir_smin(__ir_smax(a * b + c, (int)LEAST), (int)GREATEST);
#elif BITS < 32
    return (T)__ir_umin((uint)a * b + c, (uint)GREATEST);
#else
    U low = (U)a * (U)b + (U)c;
    U carry = low < (U)c;
#if IS_SIGNED
    T high = __ir_smul_hi(a, b) + (c >> (BITS - 1)) + (T)carry;
    T saturated = high < 0 ? LEAST : GREATEST;
    return high == (T)low >> (BITS - 1) ? (T)low : saturated;
#else
    return (__ir_umul_hi(a, b) | carry) == 0 ? low : GREATEST;
#endif
#endif
}

COMPONENTWISE T clz(T x) { return __ir_clz(x); }
COMPONENTWISE T ctz(T x) { return __ir_ctz(x); }
COMPONENTWISE T popcount(T x) { return __ir_popcount(x); }
COMPONENTWISE T rotate(T x, T count) { return __ir_rotl(x, count); }
COMPONENTWISE T bit_reverse(T x) { return __ir_bit_reverse(x); }

// The lowest `count` bits, where `count` may be 0 or the whole width.
#define LOW_BITS(count) (count == 0 ? (U)0 : __ir_lshr((U)-1, (U)(BITS - count)))

COMPONENTWISE T bitfield_insert(T base, T insert, OR_SCALAR uint offset, OR_SCALAR uint count) {
    U field = __ir_shl((U)LOW_BITS(count), (U)offset);
    return (T)(((U)base & ~field) | (__ir_shl((U)insert, (U)offset) & field));
}

COMPONENTWISE U bitfield_extract_unsigned(T base, OR_SCALAR uint offset, OR_SCALAR uint count) {
    return (U)(__ir_lshr((U)base, (U)offset) & LOW_BITS(count));
}

COMPONENTWISE S bitfield_extract_signed(T base, OR_SCALAR uint offset, OR_SCALAR uint count) {
    S field = __ir_ashr(__ir_shl((S)base, (S)(BITS - offset - count)), (S)(BITS - count));
    return count == 0 ? (S)0 : field;
}

#undef LOW_BITS
#undef BY_SIGN
#endif
