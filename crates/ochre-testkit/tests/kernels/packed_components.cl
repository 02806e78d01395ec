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
