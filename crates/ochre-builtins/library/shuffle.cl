// `shuffle` and `shuffle2`. Each component is chosen by a tree of selections, which a constant mask folds away.

// Both functions for a source of m components and each width of mask.
#define SHUFFLES(m)                                                                                     \
    TN(2) shuffle(TN(m) x, UN(2) mask) { return (TN(2))(pick(x, mask.x), pick(x, mask.y)); }            \
    TN(4) shuffle(TN(m) x, UN(4) mask) { return (TN(4))(shuffle(x, mask.lo), shuffle(x, mask.hi)); }    \
    TN(8) shuffle(TN(m) x, UN(8) mask) { return (TN(8))(shuffle(x, mask.lo), shuffle(x, mask.hi)); }    \
    TN(16) shuffle(TN(m) x, UN(16) mask) { return (TN(16))(shuffle(x, mask.lo), shuffle(x, mask.hi)); } \
    SHUFFLE2(m, 2) SHUFFLE2(m, 4) SHUFFLE2(m, 8) SHUFFLE2(m, 16)

#define SHUFFLE2(m, n)                                                 \
    TN(n) shuffle2(TN(m) x, TN(m) y, UN(n) mask) {                     \
        return either(shuffle(x, mask), shuffle(y, mask), mask, (U)m); \
    }

#define TEMPLATE "typed/shuffle.h"
#include "each_type.h"
