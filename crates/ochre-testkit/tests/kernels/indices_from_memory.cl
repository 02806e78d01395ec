// Lanes that take turns read their indices and operands again, with the extension that each type asks for.
kernel void count(global const uchar *keys, global const char *steps, global const int *amounts, global int *out) {
    local int bins[512];
    int me = get_local_id(0), i = get_global_id(0);
    bins[me] = bins[256 + me] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&bins[keys[i]], steps[i]);
    atomic_add(&(bins + 384)[steps[i]], amounts[i]);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[2 * i] = bins[me];
    out[2 * i + 1] = bins[256 + me];
}

// Here the keys change between the load and its use.
kernel void count_and_clear(global uchar *keys, global int *out) {
    local int bins[256];
    int me = get_local_id(0), i = get_global_id(0);
    bins[me] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    int key = keys[i];
    keys[i] = 0;
    atomic_inc(&bins[key]);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = bins[me];
}
// run: global=512 local=256 keys=random(512) steps=random(512) amounts=random(512) out=[0; 1024]
// run: kernel=count_and_clear global=512 local=256 keys=random(512) out=[0; 512]
