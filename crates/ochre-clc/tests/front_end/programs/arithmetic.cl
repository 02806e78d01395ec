// Scalars: literals, promotions, conversions and operators, folded and at run time.
int bump(int *counter) { return ++*counter; }

kernel void k(global int *out) {
    IS(int, 2147483647);
    IS(long, 2147483648);
    IS(uint, 0x80000000);
    IS(ulong, 0x8000000000000000);
    IS(ulong, 1ul);
    IS(double, 1.0);
    IS(half, 1.0h);
    IS(int, 'a');
    IS(int, (char)1 + (ushort)1);
    IS(long, 1u + 1l);
    IS(half, 1.0h * 2);
    IS(float, 1.0h * 2.0f);
    IS(int, (uchar)1 << 1ul);
    CHECK(017 == 15 && 0b101 == 5 && '\377' == -1 && '\x41' == 'A' && '\n' == 10);
    CHECK(as_uint(0.1f) == 0x3dcccccd && as_ulong(0.1) == 0x3fb999999999999a && as_ushort(0.1h) == 0x2e66);
    CHECK(as_uint(0x1p-149f) == 1 && as_uint(0x1.8p1f) == 0x40400000 && .5f == 5e-1f);
    // Rounding by way of double would give 1.
    CHECK(as_uint(1.00000005960464477539062500001f) == 0x3f800001);

    CHECK(-7 / 2 == -3 && V(-7) / 2 == -3 && -7 % 2 == -1 && V(-7) % 2 == -1);
    CHECK((-1 < 1u) == 0 && (V(-1) < 1u) == 0 && V(-1) < 1l);
    CHECK((1 << 33) == 2 && (V(1) << V(33)) == 2 && (V(1l) << 33) == 0x200000000);
    CHECK((-8 >> 1) == -4 && (V(-8) >> 1) == -4 && (V(0x80000000) >> 31) == 1);
    CHECK((V((uchar)200) << 1) == 400 && ~V((uchar)1) == -2 && -V((ushort)1) == -1);
    CHECK((char)200 == -56 && (char)V(200) == -56 && (uchar)V(-1) == 255 && (ulong)V(-1) == ULONG_MAX);
    CHECK((int)-2.9f == -2 && (int)V(-2.9f) == -2 && (uint)V(4e9f) == 4000000000u);
    CHECK((float)16777217 == 16777216.0f && (float)V(16777217) == 16777216.0f && (float)V(UINT_MAX) == 0x1p32f);
    CHECK((bool)0.5f && (bool)V(0.5f) && (bool)V(256) && !(bool)-0.0f && !(bool)V(-0.0f) && (bool)V(NAN));
    CHECK(NAN != NAN && !(V(NAN) == NAN) && !(V(NAN) >= 0.0f) && !V(NAN) == 0);
    CHECK(as_uint(-0.0f) == 0x80000000 && as_uint(-V(0.0f)) == 0x80000000 && 1.0f / 0.0f == INFINITY);
    CHECK(2049.0h == 2048.0h && V(2048.0h) + 1.0h == 2048.0h && (float)V(true) == 1.0f);

    uchar byte = 250;
    byte += 10;
    CHECK(byte == 4);
    int whole = 7;
    whole *= 1.5f;
    CHECK(whole == 10);
    whole /= -3;
    CHECK(whole-- == -3 && --whole == -5);
    bool flag = true;
    flag++;
    CHECK(flag == 1 && sizeof flag == 1);

    int calls = 0;
    CHECK((V(0) && bump(&calls)) == 0 && (V(2) || bump(&calls)) == 1 && calls == 0);
    CHECK((V(1) ? 5 : bump(&calls)) == 5 && (bump(&calls), bump(&calls)) == 2);
    CHECK(sizeof(bump(&calls)) == 4 && calls == 2);
    int slots[4] = {0};
    slots[bump(&calls)] += 5;
    CHECK(slots[3] == 5 && calls == 3);
    calls += bump(&calls);
    CHECK(calls == 8);

    // A product is contracted within an expression, and only there.
    float near = V(1.0f + 0x1p-12f), square = near * near;
    CHECK(near * near - square == 0x1p-24f && square - near * near == -0x1p-24f);
    {
#pragma OPENCL FP_CONTRACT OFF
        CHECK(near * near - square == 0.0f);
    }
    float sum = -square;
    sum += near * near;
    CHECK(sum == 0x1p-24f);
}
