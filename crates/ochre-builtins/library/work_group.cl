// Work-group collective functions: each sub-group works by itself, and their totals meet in local memory.
#include "collective.h"

// How many sub-groups meet at a time. A larger work-group takes several rounds.
#define ROUND 64

// Each use has a place of its own, so that a call needs no barrier to wait for the readers of the one before.
#define TOTAL_PLACE ROUND
#define BROADCAST_PLACE (ROUND + 1)

#define PLACE(index) places((T)0)[index]

#define COLLECTIVE(span, operation) \
    T work_group_##span##_##operation(T x) { return collect(OP_##operation, SPAN_##span, x); }

#define TEMPLATE "typed/work_group.h"
#include "each_type.h"

#define LOGICAL(span, operation)                                                \
    int work_group_##span##_logical_##operation(int predicate) {                \
        return collect(OP_##operation, SPAN_##span, (int)(predicate != 0)) & 1; \
    }

EACH_SPAN(LOGICAL, and)
EACH_SPAN(LOGICAL, or)
EACH_SPAN(LOGICAL, xor)

int work_group_all(int predicate) { return work_group_reduce_logical_and(predicate); }
int work_group_any(int predicate) { return work_group_reduce_logical_or(predicate); }
