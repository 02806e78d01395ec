// Control flow. An optimiser rotates these loops, and tests their ends in many ways.

kernel void loops(PARAMETERS) {
    START;
    int first = in[0] % 8, end = in[1] % 8;
    uint count = in[2] % 5, sum = 1;
    for (int i = 0; i < end; i++) sum = sum * 3 + in[i];
    PUT(sum);
    int last = -1;
    for (int i = first; i <= end; i += 2) last = in[i] ^ i;
    PUT(last);
    for (uint i = 0; i < count; i++)
        for (int j = end; j > first; j--) sum += in[i + j] >> j;
    PUT(sum);
    for (uint step = in[3] % 64; step > 0; step /= 2) sum += in[step];
    PUT(sum);
    int found = 0;
    while (found < end && in[found] % 3 != 0) found++;
    PUT(found);
    do sum += in[first++];
    while (first < end);
    PUT(sum); PUT(first);
#pragma nounroll
    for (int i = 0; i < 60; i += 7) sum = rotate(sum, 1u) + in[i];
#pragma unroll 3
    for (size_t i = 0; i != count; i++) sum ^= in[i];
#pragma nounroll
    for (int i = 40; i >= 0; i--) sum = sum * 5 + in[i];
    PUT(sum);
    uint a = 1, b = 2;
    for (global const ulong *p = in; p < in + end; p++) {
        uint old = a;
        a = b + *p, b = old;
    }
    PUT(a); PUT(b);
}

kernel void jumps(PARAMETERS) {
    START;
    uint value = 0;
    switch (in[0] % 16 == 0 ? (long)in[5] : ((long)(in[0] % 12) - 3) * (1l << 33)) {
    case -(3l << 33): value = 5;
    case -(1l << 33): value += in[1]; break;
    case 0: case 1l << 33: case 7l << 33: value = in[2]; break;
    case 2l << 33: return;
    case 5l << 33: value = 9; break;
    default: value = 1;
    }
    PUT(value);
    int rounds = in[3] % 5;
    if (in[4] & 1) goto second;
first:
    value = value * 7 + in[rounds];
second:
    value ^= value >> 3;
    if (rounds-- > 0) goto first;
    PUT(value);
}

kernel void ids(PARAMETERS) {
    START;
    uint dimension = in[0] % 3;
    PUT(get_work_dim()); PUT(get_global_size(dimension)); PUT(get_local_size(0)); PUT(get_enqueued_local_size(0));
    PUT(get_global_id(dimension)); PUT(get_local_id(0)); PUT(get_group_id(0)); PUT(get_num_groups(0));
    PUT(get_global_offset(1)); PUT(get_global_linear_id()); PUT(get_local_linear_id());
}
