// The primitives take their order and scope as constants, and the built-ins take them as values. These macros make
// a tree of branches of which inlining leaves one leaf. A leaf may be stronger than what was asked for.
#pragma once

// `operation(..., order, scope)` for the value `scope` and the constant `order`.
#define WITH_SCOPE(scope, order, operation, ...)                                                         \
    (scope == memory_scope_all_svm_devices ? operation(__VA_ARGS__, order, memory_scope_all_svm_devices) \
     : scope == memory_scope_device        ? operation(__VA_ARGS__, order, memory_scope_device)          \
                                           : operation(__VA_ARGS__, order, memory_scope_work_group))

// The same for the value `order`. The constant `between` stands for acquire, release and acq_rel.
#define WITH_ORDER_AND_SCOPE(order, between, scope, operation, ...)                                    \
    (order == memory_order_relaxed   ? WITH_SCOPE(scope, memory_order_relaxed, operation, __VA_ARGS__) \
     : order == memory_order_seq_cst ? WITH_SCOPE(scope, memory_order_seq_cst, operation, __VA_ARGS__) \
                                     : WITH_SCOPE(scope, between, operation, __VA_ARGS__))
