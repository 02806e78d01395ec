// Reads a ring of values from a shifted place. The second kernel keeps a copy of the ring after its end.
kernel void before(global const int *size, global const float *ring, global float *out) {
  int i = get_global_id(0);
  float sum = 0;
  for (int k = 0; k < 16; k++) sum += ring[(i + 5 * k) % *size];
  out[i] = sum;
}

kernel void after(global const float *ring, global float *out) {
  int i = get_global_id(0);
  float sum = 0;
  for (int k = 0; k < 16; k++) sum += ring[i + 5 * k];
  out[i] = sum;
}
