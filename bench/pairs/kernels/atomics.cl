// The largest value of each of 16 classes. The second kernel first finds those of its group.
kernel void before(global const int *in, global int *largest) {
  int value = in[get_global_id(0)];
  atomic_max(&largest[value % 16], value);
}

kernel void after(global const int *in, global int *largest) {
  local int ours[16];
  int me = get_local_id(0), value = in[get_global_id(0)];
  if (me < 16) ours[me] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_max(&ours[value % 16], value);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (me < 16) atomic_max(&largest[me], ours[me]);
}
