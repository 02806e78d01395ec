// NVIDIA's assembler took the counter of the do-while loop for one that a warp's threads share, once the kernel was hot.
// options: -cl-std=CL3.0
// run: global=128,2 local=32,2 offset=5,2147483645
//   out:uint=random(256) in0:float=random(768) own0:int=random(256) tile0=local(276) count=254 few=2 word=4294967295 wide=9223372036854775805 real=-0.75
// run: global=128,2 local=32,2 offset=5,2147483645
//   out:uint=random(256) in0:float=random(768) own0:int=random(256) tile0=local(276) count=254 few=2 word=7 wide=9223372036854775807 real=117.44552612304688
#define CONTEXT_PARAMETERS global uint *out, global const float *in0, global int *own0, local int *tile0, int count, int few, uint word, long wide, float real, size_t gid, size_t lid, size_t items, size_t group_size
#define CONTEXT out, in0, own0, tile0, count, few, word, wide, real, gid, lid, items, group_size
constant uint table[7] = {3, 0, 4294967295, 17, 2147483648, 1, 90210};

__attribute__((noinline)) uint f2(uint h, uint x0, private uint *back, CONTEXT_PARAMETERS) {
    switch (min((int)(((size_t)get_local_size(1) * (size_t)get_local_size(1)) + (size_t)get_local_size(1)), 3)) {
        case 4: {
            switch ((((((gid * (size_t)get_group_id(1)) + 12 - ((size_t)get_local_id(1) * 12)) + (lid * 8)) >> 5) % 3)) {
                case 1: {
                    {
                        global const float *p1_start = ((global const float *)(in0 + gid * 3));
                        global const float *p1_first = p1_start + gid % 2;
                        global const float *p1_end = p1_start + 1 + (((size_t)get_local_id(0) + ((size_t)get_local_id(1) * 3)) % 3);
                        for (int p1_left = p1_end - p1_first; p1_left--;) {
                            global const float *p1 = p1_end - p1_left - 1;
                            h = h * 31 + (uint)((*p1) == (*p1) ? as_uint((*p1)) : 1);
                        }
                    }
                }
                break;
                case 0: {
                    back[0] = 127u;
                }
                break;
                default: {
                    back[0] += convert_uint_sat((double)5.75);
                }
                break;
            }
        }
        case 3: {
            own0[gid * 1 + 0] = (int)9u;
        }
        case 0: {
            x0 -= (uint)tile0[(max((int)((size_t)get_local_size(0) + 8), 11) - 11)];
        }
        break;
    }
    return h;
}

uint f4(uint h, float x0, uint *back, CONTEXT_PARAMETERS) {
    back[(lid % 1)] = back[((gid * 16) % 4)];
    int u3;
    if (((uint)((size_t)get_group_id(1) + lid) + 4294967293u < (uint)7)) u3 = (int)((uint)(int)((size_t)get_local_size(0) + (few * 17)) - (uint)convert_int_sat(((((size_t)get_group_id(1) * 2) + count) >= 4 ? in0[(((size_t)get_group_id(1) * 2) + count) - 4] : (float)1.0f)));
    h = h * 31 + (uint)((int)(((uint)((size_t)get_group_id(1) + lid) + 4294967293u < (uint)7) ? u3 : (int)0));
    return h;
}

uint f7(uint h, uint x0, double x1) {
    h = h * 31 + ((convert_uint_sat(x1) % ((740181002u | 2u) & 4294967294u)) + ((uint)(int)(uchar)((3 + 3) + 254) - 524287u));
    for (int i5 = 0, i5_end = 4; i5 != i5_end; i5++) {
        if ((((double)0.530223053584991 - (double)(int)((3 + 3) % 2)) != (double)(int)((3 + (3 * 2)) + 6))) {
            if (((i5 > ((3 * 4) + 2)) && (i5 < 3))) {
                continue;
            }
        } else {
            x0 = ((x0 + (uint)(int)(((i5 + (i5 * 2)) + (i5 * 3)) ^ 3)) * (~x0));
        }
        h += (uint)i5;
    }
    return h;
}

kernel void k(global uint *out, global const float *in0, global int *own0, local int *tile0, int count, int few, uint word, long wide, float real) {
    size_t gid = get_global_id(0) - get_global_offset(0) + get_global_size(0) * (get_global_id(1) - get_global_offset(1));
    size_t lid = get_local_id(0) + get_local_size(0) * (get_local_id(1));
    size_t items = get_global_size(0) * get_global_size(1), group_size = get_local_size(0) * get_local_size(1);
    for (int k = lid; k < 69; k += group_size) tile0[k] = (int)((int)(k * 3));
    barrier(CLK_LOCAL_MEM_FENCE);
    uint h = 65535u;
    barrier(CLK_LOCAL_MEM_FENCE);
    {
        int g8 = 0;
        switch ((((((char)((gid + (lid * 2)) + 127) + 128) != 183) ? (((global int *)(own0 + gid * 1)) + ((lid + gid) % 2)) : 0) == (((global int *)(own0 + gid * 1)) + (clamp((int)(((gid * (size_t)get_group_id(1)) + ((size_t)get_local_size(0) * 2)) + gid) - 3, 0, 159) % 2)))) {
            case 0: do {
                {
                    if (lid < clamp((int)(((few * 12) + (size_t)get_group_id(1)) + 32 - (size_t)get_local_size(0)) - 4, 0, 28)) tile0[lid] ^= convert_int_sat(((uint)(((size_t)get_local_size(1) * (size_t)get_group_id(0)) + (size_t)get_local_size(1)) - 5 < 2 ? in0[(uint)(((size_t)get_local_size(1) * (size_t)get_group_id(0)) + (size_t)get_local_size(1)) - 5] : (float)0.0f));
                }
                default: {
                    {
                        uint answer[6] = {h, 5};
                        h += f7(table[((max((int)((((size_t)get_group_id(1) + lid) + 255 - gid) + 3), 15) - 15) % 7)], (convert_uint_sat(in0[((uint)(((((size_t)get_group_id(1) * 4) + gid) + (size_t)get_local_id(0)) + 4) + 4294967295u + 1u)]) * 257u), ((double)in0[((gid + 63 - lid) / 12)] + (double)in0[(((size_t)get_local_id(1) * 17) >> 3)]));
                        h += answer[h % 6] * 31 + answer[0];
                    }
                }
            } while (g8++ < 3 && ((ulong)(((global int *)(own0 + gid * 1)) + ((long)(int)((uint)((size_t)get_local_size(1) * (size_t)get_group_id(1)) - 19u) + 19)) <= (ulong)(((global int *)(own0 + gid * 1)) + ((2 * clamp((int)((gid + lid) + 6) - 18, 0, 162)) % 2))));
        }
        g8_end: h += g8;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    h = h * 31 + (uint)tile0[(convert_uint_sat(real) % 23)];
    own0[gid * 1 + 0] ^= tile0[(((uint)(count + lid) + 4294967286u + 10u) % 69)];
    {
        global int *p9_start = ((global int *)(own0 + gid * 1));
        global int *p9_first = p9_start + gid % 1;
        global int *p9_end = p9_start + 0 + ((table[((lid % 12) % 7)] % 24) % 2);
        for (global int *p9_cursor = p9_end; p9_cursor > p9_first;) {
            global int *p9 = --p9_cursor;
            (*p9) ^= convert_int_sat(real);
        }
    }
    switch (((((uint)tile0[51] ^ table[(lid % 6)]) % 30) % 8)) {
        case 0: {
            int a10[5] = {(int)(lid + 3), tile0[(size_t)get_local_id(0)], (int)5, (int)table[(clamp((int)((size_t)get_local_size(0) + lid) - 16, 0, 47) % 7)], (int)(gid + 4)};
            for (int k = 0; k < 5; k++) h = h * 31 + (uint)a10[k];
        }
        break;
        case 2: {
            double a11[17] = {(double)table[(((lid * 3) % 14) % 7)], (double)6e-8};
            for (int k = 0; k < 17; k++) h = h * 31 + ((uint)(a11[k] == a11[k] ? as_ulong(a11[k]) : 1) ^ (uint)((a11[k] == a11[k] ? as_ulong(a11[k]) : 1) >> 32) * 7u);
        }
    }
    out[gid] = h;
}
