// The ChaCha20 key stream: a private state, a helper that takes its address, and 64 bytes out for each work-item.
void quarter(uint *s, int a, int b, int c, int d) {
    s[a] += s[b]; s[d] = rotate(s[d] ^ s[a], 16u);
    s[c] += s[d]; s[b] = rotate(s[b] ^ s[c], 12u);
    s[a] += s[b]; s[d] = rotate(s[d] ^ s[a], 8u);
    s[c] += s[d]; s[b] = rotate(s[b] ^ s[c], 7u);
}

__kernel void chacha_blocks(__constant uint *start, __global uint *out) {
    uint block = get_global_id(0), s[16];
    for (int i = 0; i < 16; i++) s[i] = start[i] + (i == 12 ? block : 0);
    for (int round = 0; round < 10; round++) {
        for (int i = 0; i < 4; i++) quarter(s, i, 4 + i, 8 + i, 12 + i);
        for (int i = 0; i < 4; i++) quarter(s, i, 4 + (i + 1) % 4, 8 + (i + 2) % 4, 12 + (i + 3) % 4);
    }
    for (int i = 0; i < 16; i++) out[block * 16 + i] = s[i] + start[i] + (i == 12 ? block : 0);
}
