// Structs, program-scope variables, address spaces, atomics and async copies.

typedef struct { char tag; float4 position; short counts[3]; } Particle;
typedef struct __attribute__((packed)) { char tag; int value; long wide; } Packed;
typedef union { uint word; uchar bytes[4]; } Word;

constant Particle particles[2] = {{1, (float4)(1, 2, 3, 4), {5, 6, 7}}, {-8}};
constant char *constant names[] = {"zero", "one", "two"};
global int table[4] = {10, 20, 30, 40};
global int *global middle = &table[2];
generic int *global anywhere = &table[1];

__attribute__((noinline)) Particle advance(Particle particle, int which) {
    particle.counts[which] += particle.tag;
    particle.position *= 2;
    return particle;
}

kernel void aggregates(PARAMETERS) {
    START;
    Particle before = particles[in[0] % 2], after = advance(before, in[1] % 3);
    PUT(before.counts[1]); PUT(after.counts[1]); PUT(before.position + after.position);
    Packed packed = BITS(Packed, 2);
    PUT(packed.value + 0); PUT(((global const Packed *)in)[in[4] % 3].wide + 0);
    Word word = {in[5]};
    PUT(word.bytes[in[6] % 4]);
    int zeros[40] = {0}, primes[6] = {2, 3, 5, 7, 11, 13};
    zeros[in[7] % 4] = primes[in[8] % 6]++;
    PUT(zeros[2] + primes[1]); PUT(names[in[9] % 3][1] + 0); PUT(middle[in[10] % 2]); PUT(*anywhere);
    bool flags[3] = {in[11] & 1, in[12] & 1, true};
    PUT((int)flags[in[13] % 3]);
}

__attribute__((noinline)) int where(int *pointer) {
    return (to_global(pointer) != 0) + 2 * (to_local(pointer) != 0) + 4 * (to_private(pointer) != 0) + 8 * *pointer;
}

kernel void spaces(PARAMETERS) {
    START;
    local int shared[64];
    int own = 5;
    shared[get_local_id(0)] = in[1] % 100;
    barrier(CLK_LOCAL_MEM_FENCE);
    int *choices[3] = {&own, &shared[(get_local_id(0) + 1) % get_local_size(0)], table}, *chosen = choices[in[0] % 3];
    PUT(where(chosen)); PUT(get_fence(choices[1])); PUT(chosen == &own); PUT(middle - table);
}

// Each work-item has objects of its own, so the results do not depend on the order.
kernel void atomics(PARAMETERS) {
    START;
    volatile global int *old = (global int *)(out + 1000);
    global atomic_ulong *wide = (global atomic_ulong *)(out + 1001);
    global atomic_float *real = (global atomic_float *)(out + 1002);
    global atomic_flag *flag = (global atomic_flag *)(out + 1003);
    int x = in[0] % 1000 - 500;
    PUT(atomic_add(old, x)); PUT(atomic_sub(old, 3)); PUT(atomic_inc(old)); PUT(atomic_dec(old));
    PUT(atomic_min(old, 9)); PUT(atomic_max(old, -9)); PUT(atomic_min((global uint *)old, 77u));
    PUT(atomic_max((global uint *)old, 5u));
    PUT(atomic_and(old, x)); PUT(atomic_or(old, 64)); PUT(atomic_xor(old, x)); PUT(atomic_xchg(old, x & 1));
    PUT(atomic_cmpxchg(old, 1, 42));
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    atomic_store_explicit(wide, in[1] % 2, memory_order_release, memory_scope_work_group);
    ulong expected = 1;
    PUT((int)atomic_compare_exchange_strong(wide, &expected, in[2])); PUT(expected); PUT(atomic_fetch_add(wide, in[3]));
    atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_seq_cst, memory_scope_device);
    PUT(atomic_load_explicit(wide, memory_order_acquire, memory_scope_device));
    PUT(atomic_exchange(real, (float)x)); PUT(atomic_load(real));
    PUT((int)atomic_flag_test_and_set(flag)); PUT((int)atomic_flag_test_and_set(flag));
    atomic_flag_clear(flag);
}

kernel void copies(PARAMETERS) {
    START;
    local uint2 pairs[64];
    local uchar bytes[64];
    prefetch(input, 4);
    event_t event = async_work_group_strided_copy(pairs, (global const uint2 *)input, 64, 3, 0);
    event = async_work_group_copy(bytes, (global const uchar *)input + 1, 64, event);
    wait_group_events(1, &event);
    PUT(pairs[in[0] % 64]); PUT(bytes[in[1] % 64]);
}
