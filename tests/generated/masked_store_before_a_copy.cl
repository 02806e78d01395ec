// A masked store comes before the copy of a vector, which one of LLVM's passes would look into.
// options: -cl-std=CL3.0 -cl-ochre-reproducible
// variable: OCHRE_CPU_FEATURES=avx2
// variable: OCHRE_SCHEDULE=lanes=8 tiles=2x1 stream=0 piece=50
// run: global=96 local=any offset=0
//   out:uint=random(96) in0:long=random(13824) in1:long=random(1141) in2:int=random(1024) own0:ushort=random(1536) own1:long=random(96) overlays:uint=random(384) packets:uchar=random(2208) count=63 few=5 word=2147483648 wide=6 real=12.870054244995117
#define CONTEXT_PARAMETERS global uint *out, global const long16 *in0, global const long *in1, global const int4 *in2, global ushort4 *own0, global long *own1, global Punned *overlays, global Packet *packets, int count, int few, uint word, long wide, float real, uint gid, uint lid, uint items, uint group_size
#define CONTEXT out, in0, in1, in2, own0, own1, overlays, packets, count, few, word, wide, real, gid, lid, items, group_size
typedef struct __attribute__((packed)) {
    uchar tag;
    uint word;
    ushort2 pair;
    short row[2];
    ulong wide;
    uchar last[2];
} Packet;
typedef union {
    uint words[4];
    ulong longs[2];
    uchar bytes[16];
    float reals[4];
    uint4 quad;
    short8 shorts;
    struct { ushort a; char b; uchar c; int d; ulong e; } fields;
} Punned;
constant uint table[7] = {3, 0, 4294967295, 17, 2147483648, 1, 90210};

uint f1(uint h, char x0, int x1, private uint *back, CONTEXT_PARAMETERS) {
    own0[gid * 4 + 0] = ((ushort4)((ushort)wide));
    own0[gid * 4 + 1] = (~convert_ushort4((in0[((short)((((few * 2) + 95 - (uint)get_global_id(0)) + 3) - 8) + 8)]).s8977));
    own0[gid * 4 + 2] = (convert_ushort4((in0[((lid * 8) + 9)]).s5a37) + ((ushort4)((ushort)65531)));
    own0[gid * 4 + 3] = ((ushort4)((ushort)(int)((lid + gid) ^ count)));
    h = h * 31 + (uint)((uint)(uint)get_global_id(0) + 2147483554u == (uint)4);
    back[(min((int)(((gid + (lid * 2)) + 31 - lid) + 9), 98) % 2)] -= hadd((8u + (uint)(long)7), (uint)(x1 == (int)in1[(((uint)get_global_id(0) * 4) + ((uint)get_global_id(0) * 8))]));
    return h;
}

kernel void k(global uint *out, global const long16 *in0, global const long *in1, global const int4 *in2, global ushort4 *own0, global long *own1, global Punned *overlays, global Packet *packets, int count, int few, uint word, long wide, float real) {
    uint gid = get_global_id(0);
    uint lid = gid % 32;
    uint items = get_global_size(0), group_size = 32;
    if (gid >= count) return;
    uint h = (uint)(int)(94 - (lid + count));
    int v2 = ((((int4)1) >> ((int4)1))).s1;
    {
        uint answer[6] = {h, 5};
        h += f1(clz(h), ((char)1), ((int)1), answer + h % 3, CONTEXT);
        h += answer[h % 6] * 31 + answer[0];
    }
    Packet q3 = packets[gid];
    q3.tag &= ((uchar)1);
    {
        uint answer[6] = {h, 5};
        h += f1(rotate(q3.word, ((uint)1)), ((char)1), min(v2, (int)(q3.pair).s1), answer, CONTEXT);
        h += answer[h % 6] * 31 + answer[0];
    }
    int4 u4;
    if ((((gid + lid) + 2) >= (((few * 2) + 5 - few) + 6))) u4 = ((int4)((int)(((count * count) + (few * 16)) + 8)));
    {
        int i5 = 0;
        for (; i5 < (int)1 && (min((uint)((gid + (lid * few)) + 2) - 2u, 126u) >= 64); i5++) {
            #pragma unroll 1
            for (uint i6 = 0; i6 <= 16; i6 += 2) {
                own1[(95 - gid) * 1 + 0] &= ((long)1);
                ulong4 u7;
                for (int k = 0; k < 2 * (i6 >= 13); k++) u7 = ((ulong4)((ulong)(int)((short)((few + (count * 16)) - 13) + 13)));
                uint v8 = (uint)own1[(95 - gid) * 1 + 0];
                h = h * 31 + ((uint)((ulong4)((i6 >= 13) ? u7 : (ulong4)0)).s0 ^ (uint)(((ulong4)((i6 >= 13) ? u7 : (ulong4)0)).s0 >> 32) * 7u) * 1u + ((uint)((ulong4)((i6 >= 13) ? u7 : (ulong4)0)).s1 ^ (uint)(((ulong4)((i6 >= 13) ? u7 : (ulong4)0)).s1 >> 32) * 7u) * 3u + ((uint)((ulong4)((i6 >= 13) ? u7 : (ulong4)0)).s2 ^ (uint)(((ulong4)((i6 >= 13) ? u7 : (ulong4)0)).s2 >> 32) * 7u) * 5u + ((uint)((ulong4)((i6 >= 13) ? u7 : (ulong4)0)).s3 ^ (uint)(((ulong4)((i6 >= 13) ? u7 : (ulong4)0)).s3 >> 32) * 7u) * 7u;
                h = h * 31 + (uint)v8;
            }
        }
        h += i5;
    }
    for (int i9 = lid; i9 < 96; i9 += group_size) {
        h = h * 31 + clz(h);
        if (((int)((uint)((char)((lid + (few * count)) + 126) + 128) * 1u + 2147483532u) > (int)32)) {
            if ((lid > few)) {
                for (uint i10 = lid; i10 < 19; i10 += group_size) {
                    Punned n11 = overlays[gid];
                    n11.quad.s1 += ((convert_uint2(q3.pair)).s1 << 4294967292u);
                    if ((i9 < count)) {
                        break;
                    }
                    ulong2 v12 = (((q3.word & 3) != 0) ? ((ulong2)1) : as_ulong2((long2)(vload2(((count * 4) + (lid * 3)), in1))));
                    h = h * 31 + (uint)n11.quad.s0 * 1u + (uint)n11.quad.s1 * 3u + (uint)n11.quad.s2 * 5u + (uint)n11.quad.s3 * 7u;
                    h = h * 31 + (uint)n11.shorts.s0 * 1u + (uint)n11.shorts.s1 * 3u + (uint)n11.shorts.s2 * 5u + (uint)n11.shorts.s3 * 7u + (uint)n11.shorts.s4 * 9u + (uint)n11.shorts.s5 * 11u + (uint)n11.shorts.s6 * 13u + (uint)n11.shorts.s7 * 15u;
                    for (int k = 0; k < 16; k++) h = h * 31 + (uint)n11.bytes[k];
                    h = h * 31 + ((uint)v12.s0 ^ (uint)(v12.s0 >> 32) * 7u) * 1u + ((uint)v12.s1 ^ (uint)(v12.s1 >> 32) * 7u) * 3u;
                }
                {
                    int i13 = 0;
                    do {
                        h = h * 31 + (((int)(ulong)get_global_offset(0) <= (int)in1[(count * 8)]) ? (uint)(in2[few]).s0 : 4195679489u);
                        own0[gid * 4 + 0] = convert_ushort4_sat(vload4((i13 + 4), in1));
                        own0[gid * 4 + 1] = clz(convert_ushort4(((in0[((few + count) & 15)] ^ in0[((few + count) & 15) + 3])).sa56b));
                        own0[gid * 4 + 2] = add_sat(((ushort4)((ushort)6658)), ((ushort4)((ushort)16088)));
                        own0[gid * 4 + 3] = (convert_ushort3((in2[(i9 * 2)]).s231)).s0002;
                    } while (i13++ < (int)0 && ((int)1));
                    h -= i13;
                }
            } else {
                for (uint i15_step = 3 * (int)0, i15 = 0; i15_step != 0; i15_step -= 3, i15++) {
                }
            }
        }
        h += (uint)i9;
    }
    h = h * 31 + (uint)v2;
    h = h * 31 + (uint)q3.tag;
    h = h * 31 + (uint)q3.word;
    h = h * 31 + (uint)q3.pair.s0 * 1u + (uint)q3.pair.s1 * 3u;
    h = h * 31 + (uint)((int4)((((gid + lid) + 2) >= (((few * 2) + 5 - few) + 6)) ? u4 : (int4)0)).s0 * 1u + (uint)((int4)((((gid + lid) + 2) >= (((few * 2) + 5 - few) + 6)) ? u4 : (int4)0)).s1 * 3u + (uint)((int4)((((gid + lid) + 2) >= (((few * 2) + 5 - few) + 6)) ? u4 : (int4)0)).s2 * 5u + (uint)((int4)((((gid + lid) + 2) >= (((few * 2) + 5 - few) + 6)) ? u4 : (int4)0)).s3 * 7u;
    out[gid] = h;
}
