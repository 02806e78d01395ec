// Two lanes' indices leave a vector in one word. The low one has to lose the high one, however few of its bits can be set.
kernel void k(global const uint *keys, global const ulong2 *table, global ulong *out) {
    int i = get_global_id(0);
    ulong2 entry = table[(uchar)(keys[i] * 3)];
    out[i] = entry.x * 5 + entry.y;
}
// run: global=64 local=64 keys=random(64) table=random(512) out=[0; 64]
