// A literal without `f` is a double, and makes the arithmetic round it double too.
kernel void before(global const float *in, global float *out) {
  float x = in[get_global_id(0)];
  out[get_global_id(0)] = exp(-0.5 * x * x) / sqrt(2.0 + x);
}

kernel void after(global const float *in, global float *out) {
  float x = in[get_global_id(0)];
  out[get_global_id(0)] = exp(-0.5f * x * x) / sqrt(2.0f + x);
}
