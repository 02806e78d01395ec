// With one work-item at a time, the components of wide vectors become lanes again.

// Through a loop, with components that change places, a condition, and one that is used alone.
kernel void stir(global uint16 *state, int rounds, global uint *first) {
    uint16 a = state[get_global_id(0)], b = (uint16)(7);
    for (int i = 0; i < rounds; i++) {
        first[get_global_id(0)] += a.s3;
        b += rotate(a, (uint16)(5)) ^ (uint16)(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, i);
        a = select(a.sfedcba9876543210 + b, a - b, a > b);
        if (a.s0 & 1) b.s5 = a.s6;
    }
    state[get_global_id(0)] = a + b;
}
// run: global=5 state:uint=random(80) rounds=9 first=[0; 5]

// A store between the loads of one vector, and a load between its stores, keep their places.
kernel void overlap(global int *in, global int *out, int at) {
    int8 x;
    x.lo = vload4(0, in);
    in[at] = 100;
    x.hi = vload4(1, in);
    x = x * 2 + 1;
    vstore4(x.lo, 0, out);
    int seen = out[at - 4] + out[at];
    vstore4(x.hi, 1, out);
    out[8] = seen;
}
// run: kernel=overlap global=1 in=[0..8] out=[0; 9] at=5 -> out=[1, 3, 5, 7, 9, 201, 13, 15, 3]

// Each component feeds the next, so none can wait for the last.
kernel void chain(global long8 *values) {
    long8 x = values[get_global_id(0)];
    x.s1 += x.s0, x.s2 += x.s1, x.s3 += x.s2, x.s4 += x.s3, x.s5 += x.s4, x.s6 += x.s5, x.s7 += x.s6;
    values[get_global_id(0)] = x * x;
}
// run: kernel=chain global=1 values:long=[1; 8] -> values=[1, 4, 9, 16, 25, 36, 49, 64]

// Tests of all components at once, also where the answer hangs on a single one.
kernel void tests(global const int8 *in, global int *out) {
    int8 x = in[get_global_id(0)] * 3;
    bool some = x.s0 == 6 | x.s1 == 6 | x.s2 == 6 | x.s3 == 6 | x.s4 == 6 | x.s5 == 6 | x.s6 == 6 | x.s7 == 6;
    bool every = x.s0 > 0 & x.s1 > 0 & x.s2 > 0 & x.s3 > 0 & x.s4 > 0 & x.s5 > 0 & x.s6 > 0 & x.s7 > 0;
    out[get_global_id(0)] = some + 2 * every + 4 * any(x < 0) + 8 * all(x == 3);
}
// run: kernel=tests global=4 in:int=[1; 8, 1; 7, 2, 0, 1; 7, 2, 1; 6, -1] out=[0; 4] -> out=[10, 3, 0, 5]

// Several work-items of a tile may make a call together, each with its own private array.
__attribute__((noinline)) void turn(uint8 *state, uint by, global uint *calls) {
    state[0] = rotate(state[0] + state[1], (uint8)by);
    state[1] ^= state[0];
    if (by & 1) ++*calls;
}

kernel void calls(global uint8 *values, global uint *counts) {
    size_t i = get_global_id(0);
    uint8 state[2] = {values[i], 7};
    turn(state, 3, counts + i);
    turn(state, i, counts + i);
    if (i % 3) turn(state, 5, counts + i);
    values[i] = state[1];
}
// run: kernel=calls global=21 local=7 values:uint=random(168) counts=[0; 21]
