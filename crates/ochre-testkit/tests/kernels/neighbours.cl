// Fields of structs and components of vectors move as blocks. The last lane ends where the buffer does.
typedef struct { float x; int tag; float y; } Point;

kernel void dense(global const Point *points, global float4 *out, int count) {
    int i = get_global_id(0);
    if (i < count) out[i] = (float4)(points[i].x, points[i].y, points[i].tag, i);
}

kernel void scattered(global const int *order, global const float3 *in, global int2 *out) {
    int i = order[get_global_id(0)];
    if (i % 5 != 1) out[i] = as_int2(in[i].xz) + as_int(in[i].y);
}

// A load may not be taken together with an earlier one across a store to its own place.
kernel void in_place(global int *data) {
    global int *mine = data + 4 * get_global_id(0);
    mine[0] = 1;
    int second = mine[1];
    mine[2] = second;
    mine[3] = mine[0] + mine[2];
}

kernel void pixels(global const uchar *in, global uchar *out) {
    size_t i = get_global_id(0);
    vstore3(vload4(i, in).zyx + in[7 * i % 50], i, out);
}
// run: global=48 local=16 points:int=[0..111] out=[0; 148] count=37
// run: global=32 local=16 points:int=[0..96] out=[0; 128] count=32
// run: kernel=scattered global=32 order=[20..32, 3..20, 0..3] in=[0..128] out=[0; 64]
// run: kernel=in_place global=32 data=[0..128]
// run: kernel=pixels global=48 local=16 in=random(192) out=[0; 144]
// vectors: has shuffle, lacks gather, lacks scatter
