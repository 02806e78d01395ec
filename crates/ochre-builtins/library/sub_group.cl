// Sub-group functions, made of ballots and 32-bit shuffles. A sub-group has at most 32 work-items.
//
// The functions that the whole sub-group must reach share the code of those that any part of it may reach. That is
// also what serves a work-group's last sub-group, which may be partial.
#include "collective.h"

#define WHOLE __ir_sub_group_size()

// The lowest `count` bits, for a count from 1 to 32.
static uint low_bits(uint count) { return ~0u >> (32 - count); }

static uint active(void) { return __ir_ballot(true); }
static uint own_bit(void) { return 1u << get_sub_group_local_id(); }
static uint4 widen(uint bits) { return (uint4)(bits, 0, 0, 0); }
static uint in_sub_group(uint bits) { return bits & low_bits(get_max_sub_group_size()); }

// The work-item `delta` places further on, going round within runs of `cluster`.
static uint rotated(int delta, uint cluster) {
    uint id = get_sub_group_local_id();
    int remainder = delta % (int)cluster;
    uint forward = remainder < 0 ? remainder + cluster : remainder;
    return id - id % cluster + (id + forward) % cluster;
}

#define UNIFORM(span, operation)                                           \
    T sub_group_##span##_##operation(T x) {                                \
        gather_sub_group();                                                \
        return __sub_group_collect(OP_##operation, SPAN_##span, x, WHOLE); \
    }

#define NON_UNIFORM(span, operation)                                       \
    T sub_group_non_uniform_##span##_##operation(T x) {                    \
        return __sub_group_collect(OP_##operation, SPAN_##span, x, WHOLE); \
    }

#define ARITHMETIC(operation)                                                \
    EACH_SPAN(NON_UNIFORM, operation)                                        \
    T sub_group_clustered_reduce_##operation(T x, uint cluster) {            \
        return __sub_group_collect(OP_##operation, SPAN_reduce, x, cluster); \
    }

#define TEMPLATE "typed/sub_group.h"
#include "each_type.h"

// Votes.

int sub_group_elect(void) { return (active() & (own_bit() - 1)) == 0; }
int sub_group_non_uniform_any(int predicate) { return __ir_ballot(predicate != 0) != 0; }
int sub_group_non_uniform_all(int predicate) { return __ir_ballot(predicate == 0) == 0; }

int sub_group_any(int predicate) {
    gather_sub_group();
    return sub_group_non_uniform_any(predicate);
}

int sub_group_all(int predicate) {
    gather_sub_group();
    return sub_group_non_uniform_all(predicate);
}

// A logical reduction or scan is a test of some bits of a ballot.
static int logical(Operation operation, Span span, int predicate, uint cluster) {
    uint members = low_bits(cluster) << (get_sub_group_local_id() & -cluster);
    if (span == SPAN_scan_inclusive) members &= own_bit() * 2 - 1;
    if (span == SPAN_scan_exclusive) members &= own_bit() - 1;
    if (operation == OP_and) return (__ir_ballot(predicate == 0) & members) == 0;
    uint votes = __ir_ballot(predicate != 0) & members;
    return operation == OP_or ? votes != 0 : __ir_popcount(votes) & 1;
}

#define NON_UNIFORM_LOGICAL(span, operation)                                \
    int sub_group_non_uniform_##span##_logical_##operation(int predicate) { \
        return logical(OP_##operation, SPAN_##span, predicate, WHOLE);      \
    }

#define LOGICAL(operation)                                                            \
    EACH_SPAN(NON_UNIFORM_LOGICAL, operation)                                         \
    int sub_group_clustered_reduce_logical_##operation(int predicate, uint cluster) { \
        return logical(OP_##operation, SPAN_reduce, predicate, cluster);              \
    }

LOGICAL(and)
LOGICAL(or)
LOGICAL(xor)

// Ballots.

uint4 sub_group_ballot(int predicate) { return widen(__ir_ballot(predicate != 0)); }
int sub_group_inverse_ballot(uint4 ballot) { return (ballot.x & own_bit()) != 0; }
int sub_group_ballot_bit_extract(uint4 ballot, uint index) { return ballot.x >> index & 1; }
uint sub_group_ballot_bit_count(uint4 ballot) { return __ir_popcount(in_sub_group(ballot.x)); }
uint sub_group_ballot_inclusive_scan(uint4 ballot) { return __ir_popcount(ballot.x & (own_bit() * 2 - 1)); }
uint sub_group_ballot_exclusive_scan(uint4 ballot) { return __ir_popcount(ballot.x & (own_bit() - 1)); }
uint sub_group_ballot_find_lsb(uint4 ballot) { return __ir_ctz(in_sub_group(ballot.x)); }
uint sub_group_ballot_find_msb(uint4 ballot) { return 31 - __ir_clz(in_sub_group(ballot.x)); }

uint4 get_sub_group_eq_mask(void) { return widen(own_bit()); }
uint4 get_sub_group_lt_mask(void) { return widen(own_bit() - 1); }
uint4 get_sub_group_le_mask(void) { return widen(own_bit() * 2 - 1); }
uint4 get_sub_group_gt_mask(void) { return widen(in_sub_group(-(own_bit() * 2))); }
uint4 get_sub_group_ge_mask(void) { return widen(in_sub_group(-own_bit())); }
