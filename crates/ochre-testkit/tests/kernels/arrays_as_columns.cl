// Neighbouring work-items take the same field of neighbouring records, which then lie side by side.
typedef struct { int key, low, high; } Record;

kernel void fields(global const int *in, global int *out) {
    local Record records[65];
    int me = get_local_id(0);
    records[me + 1].key = in[me], records[me + 1].low = me, records[me].high = -me;
    if (me == 0) records[0].key = 1000;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[me] = records[me].key + records[me + 1].low * records[me].high + records[5].low;
}
// run: global=64 local=64 in=random(64) out=[0; 64]
// vectors: lacks shuffle, lacks gather

// The same bytes are read as words, so they stay where they are.
kernel void read_as_words(global int *out) {
    local Record records[4];
    int me = get_local_id(0);
    records[me] = (Record){me, 10 + me, 20 + me};
    barrier(CLK_LOCAL_MEM_FENCE);
    out[me] = ((local int *)records)[me];
}
// run: kernel=read_as_words global=4 local=4 out=[0; 4] -> out=[0, 10, 20, 1]
