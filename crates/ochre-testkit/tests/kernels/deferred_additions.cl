// Additions that nobody looks at wait in a table; bins 1024 apart evict each other.
kernel void count(global const uint *in, global int *bins) {
    uint key = in[get_global_id(0)];
    atomic_add(&bins[key % 3000], key >> 20);
    if (key % 7 == 0) atomic_inc(bins);
}

// Here the counter is read, so the additions have to be made at once.
kernel void count_and_look(global int *counter, global int *seen) {
    atomic_inc(counter);
    barrier(CLK_GLOBAL_MEM_FENCE);
    seen[get_global_id(0)] = *counter;
}
// run: global=4096 local=64 in=random(4096) bins=[0; 3000]
// run: kernel=count_and_look global=20 counter=[3] seen=[0; 20] -> counter=[23] seen=[23; 20]
// vectors: has pending

// Sums of 64 bits carry from one half into the other.
kernel void count_wide(global const uint *in, global long *bins) {
    for (int i = get_global_id(0); i < 9000; i += get_global_size(0)) atom_add(&bins[in[i] % 5000], (long)(int)in[i] << 9);
}
// run: kernel=count_wide global=20 local=4 in=random(9000) bins=[0; 5000]
