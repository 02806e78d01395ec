// Reads 32 values before a barrier that they are not needed for, or after it.
kernel void before(global const float *in, global float *out) {
  local float scale[64];
  int me = get_local_id(0), i = get_global_id(0), n = get_global_size(0);
  float value[32], sum = 0;
#pragma unroll
  for (int k = 0; k < 32; k++) value[k] = in[k * n + i];
  scale[me] = me;
  barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
  for (int k = 0; k < 32; k++) sum += value[k] * scale[k];
  out[i] = sum;
}

kernel void after(global const float *in, global float *out) {
  local float scale[64];
  int me = get_local_id(0), i = get_global_id(0), n = get_global_size(0);
  float sum = 0;
  scale[me] = me;
  barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
  for (int k = 0; k < 32; k++) sum += in[k * n + i] * scale[k];
  out[i] = sum;
}
