// options: -cl-std=CL2.0
// Blocks that are called, and what they capture.
typedef struct { int first, second; } Pair;
typedef int (^Transform)(int);

int counter = 3;
int (^current)(void) = ^{ return counter; };
constant Transform twice = ^int(int n) { return 2 * n; };

kernel void k(global int *out) {
    int scale = 7, list[2] = {1, 2};
    const int length = 3;
    Pair pair = {10, 20};
    Transform scaled = ^(int n) { return n * scale; }, same = scaled;
    int (^sum)(void) = ^{ return pair.second + list[1] + (int)sizeof list; };
    scale = counter = pair.second = list[1] = 100;
    CHECK(scaled(2) == 14 && same(3) == 21 && twice(current()) == 200);
    CHECK(sum() == 20 + 100 + 8);
    CHECK(^(int a) { return ^(int b) { return a * b + scale; }(4); }(5) == 120);
    CHECK(^Pair(Pair p) { return (Pair){p.second, p.first}; }(pair).second == 10);
    CHECK(^{ char fixed[length]; return sizeof fixed; }() == 3);
    IS(float4, ^{ return (float4)1; }());

    int total = 0;
    for (int i = 0; i < 3; i++) {
        __auto_type jumps = ^int {
            if (i == 1) goto again;
            return i;
        again:
            return 50;
        };
        total += jumps();
    }
again:
    CHECK(total == 52);
    static void (^bump)(void) = ^{ counter++; };
    bump();
    CHECK(counter == 101);
}
