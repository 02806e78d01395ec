// One level of a breadth-first search: few vertices have work, and their neighbours are anywhere.
__kernel void bfs_level(int vertices, int level, __global const int *first, __global const int *neighbour,
                        __global const int *depth, __global int *next) {
    int v = get_global_id(0);
    if (v >= vertices || depth[v] != level) return;
    for (int e = first[v]; e < first[v + 1]; e++) {
        int other = neighbour[e];
        if (depth[other] < 0) next[other] = level + 1;
    }
}
