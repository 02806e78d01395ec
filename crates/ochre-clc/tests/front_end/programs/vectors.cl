// Vector literals, components, operators, conversions and loads.
float4 swapped(float4 v) { return v.wzyx; }

kernel void k(global int *out) {
    int4 v = (int4)(1, (int2)(2, 3), V(4));
    SAME(v, (int4){1, 2, 3, 4});
    SAME((int4)(7), (int4)(7, 7, 7, 7));
    SAME((uchar4)true, (uchar4)(255));
    SAME((float2)V(3), (float2)(3.0f));
    CHECK((int4)(5, 6, 7, 8).z == 7 && v.s3 == 4 && v.a == 4 && v[1] == 2 && v[V(2)] == 3);
    SAME(v.xxyy.hi, (int2)(2, 2));
    SAME(((int8)(v, v + 4)).odd.lo, (int2)(2, 4));
    SAME(swapped(convert_float4(v)), (float4)(4, 3, 2, 1));
    CHECK(sizeof(float3) == 16 && _Alignof(long16) == 128 && vec_step(int3) == 4 && vec_step(v.xy) == 2);

    v.xw = v.wx;
    SAME(v, (int4)(4, 2, 3, 1));
    v.even += 10;
    v.hi.y++;
    v[V(1)] = 0;
    SAME(v, (int4)(14, 0, 13, 2));
    int4 around[2] = {(int4)(9), 9};
    ((int3 *)around)->hi = (int2)(1, 2);
    SAME(around[0], (int4)(9, 9, 1, 9));
    SAME(around[1], (int4)(9));

    IS(char4, (uchar4)(1) < (uchar4)(2));
    IS(long2, (double2)(1) == 1);
    IS(short2, !(half2)(1));
    SAME(v > 2, (int4)(-1, 0, -1, 0));
    SAME(!v, (int4)(0, -1, 0, 0));
    SAME((float2)(0, 2) || (float2)(-0.0f, 0), (int2)(0, -1));
    SAME((int2)(1, -1) ? 5 : 6, (int2)(6, 5));
    SAME(v > 2 ? v : -v, (int4)(14, 0, 13, -2));
    SAME((uchar2)(200, 1) + (uchar2)(100), (uchar2)(44, 101));
    SAME((uchar2)(1, 3) << V(9), (uchar2)(2, 6));
    SAME(10 - (int2)(1, 2), (int2)(9, 8));
    SAME((float2)(1, 2) * 0.5, (float2)(0.5f, 1));

    SAME(as_uchar4(V(0x04030201)), (uchar4)(1, 2, 3, 4));
    CHECK(as_ulong(V((ushort4)(1, 2, 3, 4))) == 0x0004000300020001);
    SAME(as_int3(V((float4)(1))), (int3)(0x3f800000));
    SAME(convert_uchar4_sat(V((int4)(-5, 5, 255, 256))), (uchar4)(0, 5, 255, 255));
    SAME(convert_int2_sat(V((uint2)(7, UINT_MAX))), (int2)(7, INT_MAX));
    SAME(convert_ulong2_sat(V((char2)(-1, 127))), (ulong2)(0, 127));
    SAME(convert_char4_sat_rte(V((float4)(2.5f, -1e9f, NAN, 3.5f))), (char4)(2, -128, 0, 4));
    CHECK(convert_int_rtn(V(-0.5f)) == -1 && convert_int_rtp(V(0.5f)) == 1 && convert_int(V(-0.5f)) == 0);
    SAME(convert_float2_rtp(V((int2)(16777217, -16777217))), (float2)(16777218.0f, -16777216.0f));
    CHECK(convert_float_rtz(V(0.1)) < 0.1f && convert_half_rtn(V(2051)) == 2050.0h);

    short row[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    SAME(vload3(1, row + 1), (short3)(4, 5, 6));
    vstore3((short3)(-1), 1, row);
    SAME(vload8(0, row), (short8)(0, 1, 2, -1, -1, -1, 6, 7));

    // Built-ins take each component in turn, with scalars repeated and pointers stepped.
    float2 whole;
    SAME(fract(V((float2)(1.25f, -0.5f)), &whole), (float2)(0.25f, 0.5f));
    SAME(whole, (float2)(1, -1));
    SAME(clamp(v, 1, 13), (int4)(13, 1, 13, 2));
    SAME(isnan((float2)(NAN, 1)), (int2)(-1, 0));
    CHECK(isnan(V(NAN)) == 1 && select(1, 2, V(4)) == 2 && pow(V(2.0f), 3) == 8.0f);
    SAME(select((int2)(1), (int2)(2), (int2)(4, -4)), (int2)(1, 2));
}
