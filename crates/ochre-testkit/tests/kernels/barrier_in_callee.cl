// Both a shared and a varying value cross barriers that a function, called in a loop, waits at.
__attribute__((noinline)) int from_left(local int *ring, int value) {
    size_t me = get_local_id(0), size = get_local_size(0);
    ring[(me + 1) % size] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    value = ring[me];
    barrier(CLK_LOCAL_MEM_FENCE);
    return value;
}

kernel void turn(global int *data, local int *ring, int turns) {
    int value = data[get_global_id(0)];
    for (int turn = 0; turn < turns; turn++) value = from_left(ring, value) + 100 * turn;
    data[get_global_id(0)] = value;
}
// run: global=6 local=3 data=[0..6] ring=local(12) turns=2 -> data=[101, 102, 100, 104, 105, 103]
// run: global=37 data=[0..37] ring=local(148) turns=3 -> data=[334..337, 300..334]
// A smaller group at the edge.
// run: global=5 local=3 data=[0..5] ring=local(12) turns=1 -> data=[2, 0, 1, 4, 3]
