// Looks values up in a large table. The second launch gets its indices sorted.
kernel void before(global const int *index, global const float *table, global float *out) {
  int i = get_global_id(0);
  out[i] = table[index[i]];
}

kernel void after(global const int *index, global const float *table, global float *out) {
  int i = get_global_id(0);
  out[i] = table[index[i]];
}
