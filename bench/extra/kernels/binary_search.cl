// Each work-item looks its key up in a sorted array.
__kernel void binary_search(int n, __global const uint *sorted, __global const uint *key, __global int *place) {
    uint wanted = key[get_global_id(0)];
    int low = 0, high = n;
    while (low < high) {
        int middle = (low + high) / 2;
        if (sorted[middle] < wanted) low = middle + 1;
        else high = middle;
    }
    place[get_global_id(0)] = low;
}
