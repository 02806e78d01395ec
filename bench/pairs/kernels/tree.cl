// A sum in local memory. In the second kernel the work-items that still add are neighbours.
kernel void before(global const float *in, global float *out) {
  local float part[256];
  int me = get_local_id(0);
  part[me] = in[get_global_id(0)];
  for (int gap = 1; gap < 256; gap *= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me % (2 * gap) == 0) part[me] += part[me + gap];
  }
  if (me == 0) out[get_group_id(0)] = part[0];
}

kernel void after(global const float *in, global float *out) {
  local float part[256];
  int me = get_local_id(0);
  part[me] = in[get_global_id(0)];
  for (int gap = 128; gap > 0; gap /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me < gap) part[me] += part[me + gap];
  }
  if (me == 0) out[get_group_id(0)] = part[0];
}
