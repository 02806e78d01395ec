// Layout, initializers, and structs as values.
typedef struct { char tag; float3 at; short tail[3]; } Padded;
typedef struct __attribute__((packed)) { char tag; int value; long wide __attribute__((aligned(2))); } Packed;
typedef int Aligned __attribute__((aligned(32)));
#pragma pack(push, 2)
struct Squeezed { char tag; double value; };
#pragma pack(pop)
struct Mixed { int kind; union { float real; uint bits; struct { ushort low, high; }; }; int last; };
struct Node { struct Node *next; int value; };
typedef struct { int a, b; } Pair;
enum Color { RED, GREEN = 5, BLUE, LAST = BLUE * 2 };
enum __attribute__((packed)) Small { TINY = -1 };

constant int squares[] = {0, 1, 4, [5] = 25, 36};
constant Pair pairs[2] = {{1, 2}, [1].b = 4};
constant char *constant words[] = {"one", "t" "wo"};
constant int *constant third = &squares[2];
constant float4 corner = (float4)((float2)(1, 2).yx, 3, 4) * 2;
constant int derived = sizeof squares / sizeof *squares + (int)(size_t)&((Pair *)0)->b;

Pair flipped(Pair pair) {
    int a = pair.a;
    pair.a = pair.b, pair.b = a;
    return pair;
}

int trace(int matrix[][2]) { return matrix[0][0] + matrix[1][1]; }

kernel void k(global int *out) {
    CHECK(sizeof(Padded) == 48 && __builtin_offsetof(Padded, tail[1]) == 34);
    CHECK(sizeof(Packed) == 14 && __builtin_offsetof(Packed, wide) == 6 && _Alignof(Packed) == 2);
    CHECK(_Alignof(Aligned) == 32 && sizeof(struct Squeezed) == 10 && sizeof(struct Mixed) == 12);
    CHECK(LAST == 12 && sizeof(enum Color) == 4 && sizeof(enum Small) == 1);
    CHECK(squares[V(6)] == 36 && squares[V(3)] == 0 && derived == 11 && third[V(-1)] == 1);
    CHECK(pairs[V(1)].a == 0 && pairs[V(1)].b == 4 && words[V(1)][2] == 'o' && sizeof "two" == 4);
    SAME(corner, (float4)(4, 2, 6, 8));

    int grid[2][2] = {1, 2, 3}, ranged[6] = {[1 ... 4] = 7, [2] = 0};
    CHECK(grid[1][0] == 3 && trace(grid) == 1 && ranged[1] == 7 && ranged[2] == 0 && ranged[4] == 7 && !ranged[5]);
    struct { Pair inner[2]; int rest; } nested = {.inner[0].b = V(1), 2, 3, 4, .inner[1] = {9}};
    CHECK(nested.inner[0].a == 0 && nested.inner[0].b == 1 && nested.inner[1].a == 9 && nested.inner[1].b == 0);
    CHECK(nested.rest == 4);
    struct Mixed mixed = {1, .high = 0x3f80, .last = 3}, plain = {1, 2.0f, 3};
    CHECK(mixed.real == 1.0f && mixed.last == 3 && plain.bits == 0x40000000 && plain.last == 3);
    char text[5] = "ab", exact[2] = {"ab"}, lines[][3] = {"x", "yz"};
    CHECK(text[1] == 'b' && text[4] == 0 && exact[1] == 'b' && sizeof lines == 6 && lines[1][1] == 'z');

    Pair pair = {1, 2}, both[] = {pair, flipped(pair)};
    CHECK(pair.a == 1 && both[1].a == 2 && flipped(both[1]).b == 2 && (V(0) ? pair : both[1]).a == 2);
    pair = (Pair){pair.b, pair.a};
    CHECK(pair.a == 2 && pair.b == 1 && (both[0] = pair).a == 2 && (int[]){4, 5, 6}[V(2)] == 6);
    Packed packed[2] = {{1, 2, 3}, {4, 5, 6}};
    packed[V(1)].value += 10;
    CHECK(packed[1].value == 15 && packed[1].wide == 6);

    struct Node last = {0, 5}, first = {&last, 4};
    CHECK(first.next->value == 5 && !last.next && &both[2] - both == 2 && &packed[0] - &packed[1] == -1);
    int *cursor = &grid[0][0];
    CHECK(*cursor++ == 1 && *(cursor + 1) == 3 && (cursor - 1u)[0] == 1 && 1[cursor] == 3 && cursor > grid[0]);

    // An array starts afresh each time its declaration runs.
    int total = 0;
    for (int i = 0; i < 3; i++) {
        int fresh[3] = {1};
        const int table[] = {10, 20, 30};
        total += fresh[0]++ + fresh[2]++ + table[i];
    }
    CHECK(total == 63);
    const int length = 3, sizes[] = {2, 5};
    int sized[length + sizes[1]];
    CHECK(sizeof sized == 32);
}
