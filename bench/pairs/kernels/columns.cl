// A matrix times a vector. The second kernel gets the matrix transposed, so that neighbours read neighbours.
kernel void before(int n, global const float *m, global const float *x, global float *y) {
  int row = get_global_id(0);
  float sum = 0;
  for (int i = 0; i < n; i++) sum += m[row * n + i] * x[i];
  y[row] = sum;
}

kernel void after(int n, global const float *m, global const float *x, global float *y) {
  int row = get_global_id(0);
  float sum = 0;
  for (int i = 0; i < n; i++) sum += m[i * get_global_size(0) + row] * x[i];
  y[row] = sum;
}
