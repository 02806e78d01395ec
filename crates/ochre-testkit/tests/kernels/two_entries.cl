// Work-items enter one cycle at two places.
kernel void k(global int *data) {
    int id = get_global_id(0), x = data[id];
    if (id & 1) goto twice;
more:
    x += 1;
twice:
    x *= 2;
    if (x < 20) goto more;
    data[id] = x;
}
// run: global=4 data=[1, 1, 10, 10] -> data=[22, 30, 22, 20]
