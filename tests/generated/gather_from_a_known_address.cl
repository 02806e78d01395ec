// An address that is passed as an integer becomes a constant when hot, and the base of several gathers.
// variable: OCHRE_SCHEDULE=pause=off defer=on piece=49
// run: global=8,4 local=any offset=0,0
//   out:uint=random(5) in0_at:int=random(264)@0 in0_lead=[0; 4] in1:int=random(12) own0_at:uint=random(35)@2147483520 own0_lead=[536870880; 4] count=5 few=7 word=2147483645 wide=3877239550310054105 real=-9.75
constant uint table[7] = {3, 0, 4294967295, 17, 2147483648, 1, 90210};

kernel void k(global uint *out, ulong in0_at, global const ulong *in0_lead, global const int *in1, ulong own0_at, global const ulong *own0_lead, int count, int few, uint word, long wide, float real) {
    int gid = get_global_id(0) + get_global_size(0) * (get_global_id(1));
    int lid = gid % 32;
    int items = get_global_size(0) * get_global_size(1), group_size = 32;
    global const int *in0 = (global const int *)in0_at;
    global uint *own0 = (global uint *)own0_at + own0_lead[lid % 4];
    for (; gid < count; gid += items) {
        uint h = (uint)in1[((int)get_global_id(1) + 8)];
        long v1 = (long)((ulong)wide * (ulong)(long)2);
        int v2 = in0[((uint)wide % 43)];
        {
            global const int *p3_start = ((global const int *)(in0 + (uchar)(((few + gid) + ((int)get_global_id(0) * 4)) + 253)));
            global const int *p3_first = p3_start + 2;
            global const int *p3_end = p3_start + 2 + ((uint)v2 % 7);
            global const int *p3_cursor = p3_first;
            while (p3_cursor != p3_end) {
                global const int *p3 = p3_cursor++;
                h = h * 31 + (uint)(*p3);
            }
            h += p3_cursor - p3_first;
        }
        {
            uchar i4 = 0;
            do {
                switch ((((char)(((count * 3) + 3) + 115) + 128) % 3)) {
                    default: {
                        long u5;
                        for (int k = 0; k < 2 * (i4 == 0); k++) u5 = (long)in0[((count * 3) + 1)];
                        h = h * 31 + ((uint)((long)((i4 == 0) ? u5 : (long)0)) ^ (uint)(((long)((i4 == 0) ? u5 : (long)0)) >> 32) * 7u);
                    }
                    break;
                    case 1: {
                        int v6 = (int)(ulong)in0[((long)(int)((uint)(((few + (few * 17)) + (count * 4)) + 9) - 11u) + 11)];
                        h = h * 31 + (uint)v6;
                    }
                    break;
                }
                if ((((word & 1749744654u) & 2) != 0)) {
                    {
                        global const int *p7_start = ((global const int *)(in0 + gid * 3));
                        global const int *p7_first = p7_start + 1;
                        global const int *p7_end = p7_start + 1 + (((uint)v1 % 61) % 3);
                        for (global const int *p7_cursor = p7_end; p7_cursor != p7_first;) {
                            global const int *p7 = --p7_cursor;
                            h = h * 31 + (uint)(*p7);
                            int v8 = ((count == (count + few)) ? bitselect((int)own0[((uchar)(((i4 + gid) + 2) + 238) % 7) * 5 + gid], (int)(ulong)get_global_id(0), (((int)get_global_id(1) * 17) < 1 ? in1[((int)get_global_id(1) * 17)] : (int)9)) : (int)(((((int)get_global_id(1) + lid) + (i4 * 2)) + 4) & 31));
                            ulong v10 = (((ulong)word ^ (ulong)word) | (ulong)0x18340350e414066aul);
                            #pragma unroll 1
                            for (uchar i11 = 3; i11-- > 0;) {
                                ulong v12 = add_sat((v10 * v10), hadd((ulong)in0[(lid + (int)get_global_id(0))], (ulong)v1));
                                ulong v13 = ((v10 - (ulong)in0[(lid + 2)]) + (ulong)0x52d05aa21476b464ul);
                                h = h * 31 + (uint)(int)((int)(p7 - p7_first) + (gid * 3));
                                volatile ulong v14 = (clz(v13) + (v13 ^ (ulong)0xe39ac798514595faul));
                                h = h * 31 + ((uint)v12 ^ (uint)(v12 >> 32) * 7u);
                                h = h * 31 + ((uint)v13 ^ (uint)(v13 >> 32) * 7u);
                                h = h * 31 + ((uint)v14 ^ (uint)(v14 >> 32) * 7u);
                            }
                            {
                                uint i17 = 0;
                                while (((uint)gid + 0u < (uint)0) && i17++ < 3) {
                                    if ((((((lid * 17) + (few * 4)) + 5) != 99) && ((*p7) != (int)table[(((((few * 2) + (few * 17)) + (few * 5)) / 12 * 16 + (((few * 2) + (few * 17)) + (few * 5)) % 12) % 7)]))) {
                                        break;
                                    }
                                    ulong v18 = min((((int)(p7 - p7_first) >= 0) ? (ulong)(int)((char)(((int)(p7 - p7_first) + (i17 * 8)) + 127) + 128) : v10), rotate(v10, v10));
                                    h = h * 31 + ((uint)v18 ^ (uint)(v18 >> 32) * 7u);
                                }
                                h ^= i17;
                            }
                            h = h * 31 + (uint)v8;
                            h = h * 31 + ((uint)v10 ^ (uint)(v10 >> 32) * 7u);
                        }
                    }
                    volatile int v19 = (int)((uint)add_sat(in1[(i4 >> 5)], (int)v1) - (uint)((word & 2) != 0));
                    h = h * 31 + (uint)v19;
                }
                h += (uint)i4;
            } while (i4++ < (int)3 && (((((few * few) + 5) / 19 * 21 + ((few * few) + 5) % 19) > 23) && ((uint)(int)get_global_id(1) + 0u < (uint)1)));
            h -= i4;
        }
        uint v20 = (((table[((lid * 16) % 7)] & 1) != 0) ? 1u : sub_sat(table[2], table[((((uint)(40 - (count * 8)) + 4294967282u) >> 28) % 7)]));
        v1 = (long)((ulong)(long)((int)((uint)min((int)((few * 2) + 31 - lid), 22) * 1u + 2147483635u) >= (int)12) * (ulong)(long)6);
        h = h * 31 + hadd(((uint)(ulong)get_global_id(1) + 2147483649u), ((uint)(int)(((lid + (lid * few)) + lid) ^ count) * (uint)(in0[((short)(lid - 19) + 19)] ^ in0[((short)(lid - 19) + 19) + 3])));
        v2 = ((int)((gid + (gid * 16)) ^ 8) ^ (int)((uint)v2 - (uint)(int)2147483646));
        {
            global const int *p21_start = ((global const int *)(in0 + gid * 4));
            global const int *p21_first = p21_start + gid % 3;
            global const int *p21_end = p21_start + 2 + gid % 3;
            for (global const int *p21 = p21_first; p21 != p21_end; p21++) {
                h = h * 31 + (uint)(*p21);
                for (uint i23_step = 3 * (int)((10 - (((int)(p21 - p21_first) * 2) + gid)) >> 3), i23 = 0; i23_step != 0; i23_step -= 3, i23++) {
                    uint u24;
                    for (int k = 0; k < 2 * ((int)(((count + few) + (few * 3)) + 6) - (int)(int)(p21 - p21_first) < 0); k++) u24 = (uint)(int)9;
                    int sum25 = (int)6;
                    for (int gap = few; gap < 40; gap += 9) {
                        sum25 = (int)((uint)sum25 * 3u + (uint)in0[0 + ((int)get_global_id(0) ^ gap)]);
                    }
                    
                    h = h * 31 + (uint)((uint)(((int)(((count + few) + (few * 3)) + 6) - (int)(int)(p21 - p21_first) < 0) ? u24 : (uint)0));
                    h = h * 31 + (uint)sum25;
                    h += (uint)i23;
                }
                for (uint i26 = (int)min((uint)count - 14u, 2u); i26 <= (int)(((gid * 4) / 4) % 4); i26 += 2) {
                    int sum27 = (int)8388608;
                    for (int x = (int)get_global_id(0), y = gid, dy = -1; dy <= 1; dy++) {
                        for (int dx = -1; dx <= 1; dx++) {
                            if ((uint)(x + dx) < 9 && (uint)(y + dy) < 3) {
                                sum27 = (int)((uint)sum27 * 3u + (uint)in0[(y + dy) * 9 + x + dx]);
                            }
                        }
                    }
                    
                    h = h * 31 + (uint)sum27;
                }
                h += (uint)(int)(p21 - p21_first);
            }
        }
        h = h * 31 + ((uint)v1 ^ (uint)(v1 >> 32) * 7u);
        h = h * 31 + (uint)v2;
        h = h * 31 + (uint)v20;
        out[gid] = h;
    }
}
