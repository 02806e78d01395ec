typedef struct { float mass, charge; } Particle;

kernal void k(__global flaot *out, global Particle *all, uint32_t count) {
    int index = get_globl_id(0), other = threadIdx.x;
    float3 pixel = sqrtf(2.0f);
    pixel.w = all[indx].mas + all.charge;
    barrier(CLK_LOCAL_MEM_FENSE);
    int index;
    queue_t queue;
    goto finsh;
finish:;
}
