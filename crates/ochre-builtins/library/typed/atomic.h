// The C11 atomic functions of type T.
#if BITS >= 32 || IS_FLOATING

void atomic_init(volatile ATOMIC *object, T value) { *(volatile T *)object = value; }

T atomic_load_explicit(const volatile ATOMIC *object, memory_order order, memory_scope scope) {
    return AS_T(load((volatile U *)object, order, scope));
}

void atomic_store_explicit(volatile ATOMIC *object, T value, memory_order order, memory_scope scope) {
    store((volatile U *)object, AS_U(value), order, scope);
}

SHORT_FORMS(T, return, atomic_load, (const volatile ATOMIC *object), (object))
SHORT_FORMS(void, , atomic_store, (volatile ATOMIC *object, T value), (object, value))
FETCH(atomic_exchange, exchange(p, AS_U(value), order, scope))
COMPARE_EXCHANGE(atomic_compare_exchange_strong)
COMPARE_EXCHANGE(atomic_compare_exchange_weak)

#if IS_FLOATING

RETRYING(fetch_min, __ir_fmin)
RETRYING(fetch_max, __ir_fmax)
#if BITS == 16
RETRYING(fetch_add, __ir_fadd)
#else
static U fetch_add(volatile U *p, T value, memory_order order, memory_scope scope) {
    return AS_U(READ_MODIFY_WRITE(__ir_atomic_fadd, (volatile T *)p, value));
}
#endif

FETCH(atomic_fetch_add, fetch_add(p, value, order, scope))
FETCH(atomic_fetch_sub, fetch_add(p, __ir_fneg(value), order, scope))
FETCH(atomic_fetch_min, fetch_min(p, value, order, scope))
FETCH(atomic_fetch_max, fetch_max(p, value, order, scope))

#else

FETCH(atomic_fetch_add, READ_MODIFY_WRITE(__ir_atomic_add, p, (U)value))
FETCH(atomic_fetch_sub, READ_MODIFY_WRITE(__ir_atomic_sub, p, (U)value))
FETCH(atomic_fetch_and, READ_MODIFY_WRITE(__ir_atomic_and, p, (U)value))
FETCH(atomic_fetch_or, READ_MODIFY_WRITE(__ir_atomic_or, p, (U)value))
FETCH(atomic_fetch_xor, READ_MODIFY_WRITE(__ir_atomic_xor, p, (U)value))
#if IS_SIGNED
FETCH(atomic_fetch_min, READ_MODIFY_WRITE(__ir_atomic_smin, p, (U)value))
FETCH(atomic_fetch_max, READ_MODIFY_WRITE(__ir_atomic_smax, p, (U)value))
#else
FETCH(atomic_fetch_min, READ_MODIFY_WRITE(__ir_atomic_umin, p, value))
FETCH(atomic_fetch_max, READ_MODIFY_WRITE(__ir_atomic_umax, p, value))
#endif

#endif
#endif
