// The relational functions of type T.

COMPONENTWISE T bitselect(T a, T b, T c) { return AS_T((U)(AS_U(a) ^ ((AS_U(a) ^ AS_U(b)) & AS_U(c)))); }

T select(T a, T b, S c) { return c != 0 ? b : a; }
T select(T a, T b, U c) { return c != 0 ? b : a; }
VECTOR_ONLY T select(T a, T b, S c) { return c < 0 ? b : a; }
VECTOR_ONLY T select(T a, T b, U c) { return (S)c < 0 ? b : a; }

#if IS_SIGNED

int any(T x) { return x < 0; }
int any(TN(2) x) { return (x.x < 0) | (x.y < 0); }
int any(TN(3) x) { return any(x.xy) | any(x.z); }
int any(TN(4) x) { return any(x.lo) | any(x.hi); }
int any(TN(8) x) { return any(x.lo) | any(x.hi); }
int any(TN(16) x) { return any(x.lo) | any(x.hi); }

int all(T x) { return x < 0; }
int all(TN(2) x) { return (x.x < 0) & (x.y < 0); }
int all(TN(3) x) { return all(x.xy) & all(x.z); }
int all(TN(4) x) { return all(x.lo) & all(x.hi); }
int all(TN(8) x) { return all(x.lo) & all(x.hi); }
int all(TN(16) x) { return all(x.lo) & all(x.hi); }

#elif IS_FLOATING

RELATIONAL bool isequal(T x, T y) { return x == y; }
RELATIONAL bool isnotequal(T x, T y) { return x != y; }
RELATIONAL bool isgreater(T x, T y) { return x > y; }
RELATIONAL bool isgreaterequal(T x, T y) { return x >= y; }
RELATIONAL bool isless(T x, T y) { return x < y; }
RELATIONAL bool islessequal(T x, T y) { return x <= y; }
RELATIONAL bool islessgreater(T x, T y) { return (x < y) | (x > y); }
RELATIONAL bool isordered(T x, T y) { return (x == x) & (y == y); }
RELATIONAL bool isunordered(T x, T y) { return (x != x) | (y != y); }

RELATIONAL bool isfinite(T x) { return __ir_fabs(x) < GREATEST; }
RELATIONAL bool isinf(T x) { return __ir_fabs(x) == GREATEST; }
RELATIONAL bool isnan(T x) { return x != x; }
RELATIONAL bool isnormal(T x) { return (__ir_fabs(x) >= (T)JOIN(LEAST_NORMAL_, T)) & (__ir_fabs(x) < GREATEST); }
RELATIONAL bool signbit(T x) { return AS_S(x) < 0; }

#endif
