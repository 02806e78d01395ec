// Dividends at and beside multiples of the divisor, and at both ends of the range, for divisors of every kind.
kernel void divide(global const int *divisors, global uint *out, int count) {
    uint i = get_global_id(0), sum = 0;
    for (int k = 0; k < count; k++) {
        int d = divisors[k];
        uint n = i < 8 ? 0x7ffffffc + i : i < 16 ? i - 12 : (i / 3 * 0x2f31a07u) / (uint)d * d + i % 3 - 1;
        sum = rotate(sum, 5u) ^ n / (uint)d ^ n % (uint)d * 3 ^ (int)n / d * 5 ^ (int)n % d * 7;
    }
    out[i] = sum;
}
// run: global=256 out=[0; 256] count=14
//   divisors=[0, 1, -1, 2, 3, -3, 7, 49, 641, 65537, 2147483647, -2147483647, -2147483648, 715827883]
