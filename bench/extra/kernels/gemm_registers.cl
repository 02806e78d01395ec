// Tuned for GPUs: local tiles, and a 4x4 block of the result in each work-item's registers.
#define TILE 64
#define DEPTH 16
__kernel __attribute__((reqd_work_group_size(16, 16, 1)))
void gemm_registers(int n, __global const float *a, __global const float *b, __global float *c) {
    __local float ta[DEPTH][TILE + 1], tb[DEPTH][TILE];
    int x = get_local_id(0), y = get_local_id(1), me = y * 16 + x;
    int left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;
    float sum[4][4] = {{0.0f}};
    for (int t = 0; t < n; t += DEPTH) {
        for (int i = me; i < TILE * DEPTH; i += 256) {
            ta[i % DEPTH][i / DEPTH] = a[(top + i / DEPTH) * n + t + i % DEPTH];
            tb[i / TILE][i % TILE] = b[(t + i / TILE) * n + left + i % TILE];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < DEPTH; k++) {
            float row[4];
            for (int j = 0; j < 4; j++) row[j] = tb[k][x + 16 * j];
            for (int i = 0; i < 4; i++) {
                float factor = ta[k][y + 16 * i];
                for (int j = 0; j < 4; j++) sum[i][j] += factor * row[j];
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++)
            c[(top + y + 16 * i) * n + left + x + 16 * j] = sum[i][j];
}
