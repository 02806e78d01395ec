// The inactive lane's index wraps; the active lanes must still read their left neighbours.
kernel void shift(global const int *a, global int *out) {
    uint i = get_global_id(0);
    if (i > 0) out[i] = a[i - 1];
}
// run: global=4 a=[1, 2, 3, 4] out=[9; 4] -> out=[9, 1, 2, 3]
// run: global=64 local=32 a=[0..63] out=[9; 64] -> out=[9, 0..63]
