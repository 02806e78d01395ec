// The forms of C11, GNU and clang that kernels use.
#define MAX(a, b) ({ typeof(a) a_ = (a); __auto_type b_ = (b); a_ > b_ ? a_ : b_; })
#define KIND(x) _Generic((x), int: 1, float4: 2, default: 3)
typedef float Four __attribute__((ext_vector_type(4)));
typedef unsigned int uint;
typedef unsigned long long u64;
_Static_assert(sizeof(u64) == 8, "long long is long");

__attribute__((overloadable)) int which(int x) { return 1; }
__attribute__((overloadable)) int which(float x) { return 2; }
__attribute__((overloadable)) int which(global int *x) { return 3; }
inline int twice(int x) { return 2 * x; }
static __inline__ __attribute__((always_inline, unused)) int thrice(register const int x) { return 3 * x; }

// A program's own function is preferred to a built-in, and the other overloads stay.
int rotate(int x, int by) { return -1; }

const int without_space = 4;

kernel void k(global int *out) {
    int n = 3;
    CHECK(MAX(n++, 2) == 3 && n == 4 && (n++ ?: 9) == 4 && (V(0) ?: 9) == 9);
    CHECK(KIND(n) == 1 && KIND((Four)(0)) == 2 && KIND(1.0) == 3);
    CHECK(which('a') == 1 && which(1.0f) == 2 && which(out) == 3 && twice(2) + (thrice)(1) == 7);
    CHECK(rotate(1, 1) == -1 && rotate(1u, 1u) == 2 && without_space == 4);
    CHECK(__builtin_clz(V(1)) == 31 && __builtin_popcountl(-1) == 64 && __builtin_bswap32(V(0x01020304)) == 0x04030201);
    CHECK(__builtin_rotateright32(V(1), 1) == 0x80000000 && __builtin_fabsf(-2) == 2 && __builtin_constant_p(1 + 1));
    CHECK(__builtin_choose_expr(sizeof(int) == 4, 5, 6.0) == 5 && __func__[0] == 'k' && sizeof __func__ == 2);
    SAME(__builtin_shufflevector((int2)(1, 2), (int2)(3, 4), 3, 0, 2), (int3)(4, 1, 3));
    SAME(__builtin_convertvector((Four)(1.5f), int4), (int4)(1));
    int from[2] = {5, 6}, to[2];
    __builtin_memcpy(to, from, sizeof to);
    __builtin_memset(from, 0, 4);
    CHECK(to[0] == 5 && to[1] == 6 && from[0] == 0 && from[1] == 6);
    __asm__ volatile("" : "+r"(n) : : "memory");
    int generic = 1, pipe = 2, größe = 3;
    CHECK(n == 5 && generic + pipe == größe);
    int digraphs<:1:> = <%8%>;
    CHECK(digraphs??(0??) == 8);
}
