// The shuffles of type T.

// `high` if the index has this bit set.
static COMPONENTWISE T either(T low, T high, U index, OR_SCALAR U bit) { return (index & bit) != 0 ? high : low; }

static T pick(TN(2) x, U index) { return (index & 1) != 0 ? x.y : x.x; }
static T pick(TN(4) x, U index) { return either(pick(x.lo, index), pick(x.hi, index), index, (U)2); }
static T pick(TN(8) x, U index) { return either(pick(x.lo, index), pick(x.hi, index), index, (U)4); }
static T pick(TN(16) x, U index) { return either(pick(x.lo, index), pick(x.hi, index), index, (U)8); }

SHUFFLES(2)
SHUFFLES(4)
SHUFFLES(8)
SHUFFLES(16)
