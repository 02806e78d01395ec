// A branch with two costly sides. The second launch gets its values sorted, so that neighbours agree.
float curve(float x) {
  if (x < 0.5f) return pow(x + 1.0f, x) * log(x + 2.0f);
  return tanh(x) * atan(x) + erf(x);
}

kernel void before(global const float *in, global float *out) {
  out[get_global_id(0)] = curve(in[get_global_id(0)]);
}

kernel void after(global const float *in, global float *out) {
  out[get_global_id(0)] = curve(in[get_global_id(0)]);
}
