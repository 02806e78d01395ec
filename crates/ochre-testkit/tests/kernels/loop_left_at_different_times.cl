// The counter is the same in all lanes inside the loop, and differs after it.
kernel void first_multiple(global const uint *step, global uint *out) {
    size_t id = get_global_id(0);
    uint i = 10;
    while (i % step[id] != 0) i++;
    out[id] = i;
}
// run: global=7 step=[1..8] out=[0; 7] -> out=[10, 10, 12, 12, 10, 12, 14]
