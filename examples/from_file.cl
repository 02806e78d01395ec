// Moves each letter 13 places along the alphabet, and leaves other characters alone.
__kernel void rot13(__global const char *in, __global char *out) {
    size_t i = get_global_id(0);
    char letter = in[i];
    if (letter >= 'a' && letter <= 'z') {
        letter = 'a' + (letter - 'a' + 13) % 26;
    } else if (letter >= 'A' && letter <= 'Z') {
        letter = 'A' + (letter - 'A' + 13) % 26;
    }
    out[i] = letter;
}
