// With `count` as a constant the hash unrolls into one long formula, which decides the addresses of the next loops.
// reference: first launch
// run: global=96,3 local=24,3 out:uint=random(288) rows:int=random(11520) count=283 word=4219358014
__attribute__((noinline)) uint stir(uint h, private uint *back, global int8 *rows, int count, uint gid, uint lid) {
    barrier(CLK_LOCAL_MEM_FENCE);
    global int8 *first = rows + gid * 5 + 1;
    for (global int8 *row = first; row < first + 4; ++row) {
        int8 x = *row;
        h = h * 31 + x.s0 * 1u + x.s1 * 3u + x.s2 * 5u + x.s3 * 7u + x.s4 * 9u + x.s5 * 11u + x.s6 * 13u + x.s7 * 15u;
        uint *end = back + 1 + (count + (int)(row - first) + gid + 1) % 3;
        for (uint *p = back; p < end; ++p) *p += (358 - (lid + gid)) / 25 * 57 + (358 - (lid + gid)) % 25;
    }
    return h;
}

kernel void k(global uint *out, global int8 *rows, int count, uint word) {
    uint gid = get_global_id(0) + get_global_size(0) * get_global_id(1);
    uint lid = get_local_id(0) + get_local_size(0) * get_local_id(1), h = word;
    uint early[6] = {h, 5};
    h += stir(get_local_id(0) + gid * 3, early + h % 3, rows, count, gid, lid);
    h += early[h % 6] * 31 + early[0];
    uint late[6] = {h, 5};
    h += stir(4, late + h % 3, rows, count, gid, lid);
    out[gid] = h + late[h % 6] * 31 + late[0];
}
