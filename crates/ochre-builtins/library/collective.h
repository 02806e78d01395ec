// What the sub-group and work-group functions share.
#pragma once

#include "types.h"

// The operation of a reduction or scan. It is a constant in every call, so one function serves all of them.
typedef int Operation;
enum { OP_add, OP_mul, OP_min, OP_max, OP_and, OP_or, OP_xor };

// Whose values are combined: everybody's, or those up to and with or without the work-item's own.
typedef int Span;
enum { SPAN_reduce, SPAN_scan_inclusive, SPAN_scan_exclusive };

// Applies `define` to each span's name and the other arguments.
#define EACH_SPAN(define, ...) \
    define(reduce, __VA_ARGS__) define(scan_inclusive, __VA_ARGS__) define(scan_exclusive, __VA_ARGS__)

// Goes before a function that the whole sub-group must reach. The threads of a GPU's warp may have drifted apart, and
// this tells the compiler that the ballots and shuffles which follow can wait for all of them. Of a smaller sub-group
// than a warp that cannot be said.
static void gather_sub_group(void) {
    if (__ir_trait_independent_threads() & (__ir_sub_group_size() == 32)) __ir_barrier_sub_group();
}

#define TEMPLATE "typed/collective.h"
#include "each_type.h"
