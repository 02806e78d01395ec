// Smooths through local memory, in groups of 20 or of 64.
float smooth(local float *row, float x) {
  int me = get_local_id(0);
  for (int t = 0; t < 16; t++) {
    row[me] = x;
    barrier(CLK_LOCAL_MEM_FENCE);
    x = sqrt(0.5f * row[me] + 1.0f);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  return x;
}

kernel void before(global const float *in, global float *out) {
  local float row[20];
  out[get_global_id(0)] = smooth(row, in[get_global_id(0)]);
}

kernel void after(global const float *in, global float *out) {
  local float row[64];
  out[get_global_id(0)] = smooth(row, in[get_global_id(0)]);
}
