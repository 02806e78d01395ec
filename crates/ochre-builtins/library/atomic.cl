// The atomic functions of C11, and those of cl_ext_float_atomics.
#include "memory_order.h"
#include "types.h"

#define ATOMIC JOIN(atomic_, T)
#define READ_MODIFY_WRITE(operation, ...) \
    WITH_ORDER_AND_SCOPE(order, memory_order_acq_rel, scope, operation, __VA_ARGS__)

// The operations that only move bits, which all types of one size share.
#define MOVES(Bits)                                                                                                \
    static Bits load(volatile Bits *p, memory_order order, memory_scope scope) {                                   \
        return WITH_ORDER_AND_SCOPE(order, memory_order_acquire, scope, __ir_atomic_load, p);                      \
    }                                                                                                              \
    static void store(volatile Bits *p, Bits value, memory_order order, memory_scope scope) {                      \
        WITH_ORDER_AND_SCOPE(order, memory_order_release, scope, __ir_atomic_store, p, value);                     \
    }                                                                                                              \
    static Bits exchange(volatile Bits *p, Bits value, memory_order order, memory_scope scope) {                   \
        return READ_MODIFY_WRITE(__ir_atomic_exchange, p, value);                                                  \
    }                                                                                                              \
    static Bits compare_exchange(volatile Bits *p, Bits old, Bits value, memory_order order, memory_scope scope) { \
        return READ_MODIFY_WRITE(__ir_atomic_compare_exchange, p, old, value);                                     \
    }

MOVES(ushort)
MOVES(uint)
MOVES(ulong)

#define UNWRAP(...) __VA_ARGS__

// The forms of a function that leave out the scope, or the order too. `result` is `return` or nothing.
#define SHORT_FORMS(Result, result, name, parameters, arguments)                             \
    Result name##_explicit(UNWRAP parameters, memory_order order) {                          \
        result name##_explicit(UNWRAP arguments, order, memory_scope_device);                \
    }                                                                                        \
    Result name(UNWRAP parameters) {                                                         \
        result name##_explicit(UNWRAP arguments, memory_order_seq_cst, memory_scope_device); \
    }

// All forms of a function that takes a value and gives the object's old one.
#define FETCH(name, old)                                                                          \
    T name##_explicit(volatile ATOMIC *object, T value, memory_order order, memory_scope scope) { \
        volatile U *p = (volatile U *)object;                                                     \
        return AS_T(old);                                                                         \
    }                                                                                             \
    SHORT_FORMS(T, return, name, (volatile ATOMIC *object, T value), (object, value))

// The weak form never fails spuriously either. The order on failure is no stronger than the one on success.
#define COMPARE_EXCHANGE(name)                                                                       \
    bool name##_explicit(volatile ATOMIC *object, T *expected, T value, memory_order success,        \
                         memory_order failure, memory_scope scope) {                                 \
        U wanted = AS_U(*expected);                                                                  \
        U found = compare_exchange((volatile U *)object, wanted, AS_U(value), success, scope);       \
        if (found != wanted) *expected = AS_T(found);                                                \
        return found == wanted;                                                                      \
    }                                                                                                \
    bool name##_explicit(volatile ATOMIC *object, T *expected, T value, memory_order success,        \
                         memory_order failure) {                                                     \
        return name##_explicit(object, expected, value, success, failure, memory_scope_device);      \
    }                                                                                                \
    bool name(volatile ATOMIC *object, T *expected, T value) {                                       \
        return name##_explicit(object, expected, value, memory_order_seq_cst, memory_order_seq_cst); \
    }

// Defines `name`, which applies a floating-point primitive to an object by trying until nobody else came between.
#define RETRYING(name, operation)                                                              \
    static U name(volatile U *p, T value, memory_order order, memory_scope scope) {            \
        U found = load(p, memory_order_relaxed, scope), old;                                   \
        do {                                                                                   \
            old = found;                                                                       \
            found = compare_exchange(p, old, AS_U(operation(AS_T(old), value)), order, scope); \
        } while (found != old);                                                                \
        return old;                                                                            \
    }

#define TEMPLATE "typed/atomic.h"
#include "each_type.h"

bool atomic_flag_test_and_set_explicit(volatile atomic_flag *flag, memory_order order, memory_scope scope) {
    return exchange((volatile uint *)flag, 1u, order, scope) != 0;
}

void atomic_flag_clear_explicit(volatile atomic_flag *flag, memory_order order, memory_scope scope) {
    store((volatile uint *)flag, 0u, order, scope);
}

SHORT_FORMS(bool, return, atomic_flag_test_and_set, (volatile atomic_flag *flag), (flag))
SHORT_FORMS(void, , atomic_flag_clear, (volatile atomic_flag *flag), (flag))
