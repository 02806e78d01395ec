// Most work-items make few trips, and some make many. The second launch gets them sorted by that number.
float settle(int trips) {
  float x = 0;
  for (int t = 0; t < trips; t++) x = sqrt(x + 2.0f);
  return x;
}

kernel void before(global const int *trips, global float *out) {
  out[get_global_id(0)] = settle(trips[get_global_id(0)]);
}

kernel void after(global const int *trips, global float *out) {
  out[get_global_id(0)] = settle(trips[get_global_id(0)]);
}
