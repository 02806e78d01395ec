// Loops, switch and goto in every shape.
int classify(long n) {
    switch (n) {
        case -1: return 1;
        case 0x100000000: return 2;
        default: n = 50;
        case 3 ... 5: n++;
        case 7: break;
        case 8: case 9: case 10: return 3;
    }
    return n;
}

int duff(int count) {
    int done = 0, rounds = (count + 3) / 4;
    switch (count % 4) {
        case 0: do { done++;
        case 3: done++;
        case 2: done++;
        case 1: done++;
        } while (--rounds > 0);
    }
    return done;
}

// The loop has two entries.
int tangled(int n) {
    int steps = 0;
    if (n & 1) goto odd;
even:
    steps += 10;
    n /= 2;
odd:
    steps++;
    if (n > 1) goto even;
    return steps;
}

int skipped(int way) {
    switch (way) {
        int unset;
        case 0: unset = 1; int set = 2; return unset + set;
        case 1: unset = 4; return unset;
    }
    if (0) { inside: return 7; }
    goto inside;
}

int positive(int n) {
    if (n > 0) return n;
    __builtin_unreachable();
}

int never_defined(void);

kernel void k(global int *out) {
    CHECK(classify(-1) == 1 && classify(0x100000000) == 2 && classify(0) == 51 && classify(4) == 5);
    CHECK(classify(7) == 7 && classify(9) == 3 && classify(6) == 51);
    CHECK(duff(1) == 1 && duff(8) == 8 && duff(11) == 11);
    CHECK(tangled(4) == 22 && tangled(5) == 23 && positive(2) == 2);
    CHECK(skipped(0) == 3 && skipped(1) == 4 && skipped(2) == 7);

    int sum = 0;
#pragma unroll 2
    for (int i = 0, j = 10; i < j; i++, j--) {
        if (i == 1) continue;
        switch (i) {
            case 2: continue;
            case 3: break;
        }
        if (i == 4) break;
        sum += j;
    }
    CHECK(sum == 17);
    __attribute__((opencl_unroll_hint)) do {
        if (++sum < 20) continue;
        sum += 100;
    } while (sum < 20);
    CHECK(sum == 120);
    while (1)
        if (sum-- == 100) break;
        else if (0) never_defined();
    CHECK(sum == 99);

    int shadow = 1;
    { int shadow = 2; { typedef float shadow; sum = sizeof(shadow); } sum += shadow; }
    CHECK(sum == 6 && shadow == 1);
    if (!__builtin_expect(sum == 6, 1)) sum = 0;
    CHECK(sum == 6);
}
