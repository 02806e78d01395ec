// One work-item for each of two cores, or one for each value.
float settle(float x) {
  for (int t = 0; t < 64; t++) x = 0.25f * x * x + 0.1f;
  return x;
}

kernel void before(int share, global const float *in, global float *out) {
  int first = get_global_id(0) * share;
  for (int i = first; i < first + share; i++) out[i] = settle(in[i]);
}

kernel void after(global const float *in, global float *out) {
  out[get_global_id(0)] = settle(in[get_global_id(0)]);
}
