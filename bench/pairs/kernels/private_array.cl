// A small array whose loops end at a number from memory, or at a constant.
float moments(float x, int count) {
  float power[8], sum = 0;
  for (int k = 0; k < count; k++) power[k] = 1;
  for (int t = 0; t < 32; t++)
    for (int k = 0; k < count; k++) power[k] = power[k] * x + k;
  for (int k = 0; k < count; k++) sum += power[k];
  return sum;
}

kernel void before(global const int *count, global const float *in, global float *out) {
  out[get_global_id(0)] = moments(in[get_global_id(0)], *count);
}

kernel void after(global const float *in, global float *out) {
  out[get_global_id(0)] = moments(in[get_global_id(0)], 8);
}
