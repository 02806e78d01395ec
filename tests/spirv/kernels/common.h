// Each kernel gets 64 words of random bits for each work-item, and writes what it computes with PUT.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL FP_CONTRACT OFF

#define PARAMETERS global const ulong *input, global ulong *output
#define START                                               \
    global const ulong *in = input + 64 * get_global_id(0); \
    global ulong *out = output + 1024 * get_global_id(0)

// The bits of the input, from a word on, as any type.
#define BITS(T, word) (*(global const T *)(in + word))

// Writes a scalar or a vector of up to 32 bytes. One of three components would leave its padding undefined.
#define PUT(value) put(out, value), out += 4

#define WRITER(T) \
    __attribute__((overloadable)) static void put(global ulong *place, T value) { *(global T *)place = value; }
#define WRITERS(T) WRITER(T) WRITER(T##2) WRITER(T##4) WRITER(T##8) WRITER(T##16)

WRITERS(char) WRITERS(uchar) WRITERS(short) WRITERS(ushort) WRITERS(int) WRITERS(uint) WRITERS(long) WRITERS(ulong)
WRITERS(half) WRITERS(float) WRITERS(double)
