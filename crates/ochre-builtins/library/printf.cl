// The device's half of `printf`: it copies the format and the arguments into a buffer, which the host turns into text.
//
// ochre-runtime's printf.rs describes the buffer. The arguments arrive in the form that they have there, except that a
// string is still a pointer.

#define HEADER_WORDS 2

#define KIND_POINTER 4
#define KIND_STRING 5

static uint kind_of(ulong description) { return description & 0xff; }
static uint components_of(ulong description) { return description >> 16 & 0xff; }

static ulong length_of(constant char *text) {
    ulong length = 0;
    while (text[length] != 0) length++;
    return length;
}

// The words of a string, with its length.
static ulong words_for(constant char *text) { return 1 + (length_of(text) + 7) / 8; }

static global ulong *put_string(global ulong *out, constant char *text) {
    ulong length = length_of(text);
    out[0] = length;
    for (ulong i = 0; i < length; i++) ((global char *)(out + 1))[i] = text[i];
    return out + 1 + (length + 7) / 8;
}

// Whether a character may stand between a `%` and its conversion specifier.
static bool is_modifier(char c) {
    bool is_flag = (c == '-') | (c == '+') | (c == ' ') | (c == '#');
    bool is_length = (c == 'v') | (c == 'h') | (c == 'l') | (c == 'z') | (c == 't');
    return is_flag | is_length | (c == '.') | ((c >= '0') & (c <= '9'));
}

// The index of the first conversion specifier after `at` that takes an argument, or of the format's end.
static uint next_specifier(constant char *format, uint at) {
    bool in_conversion = false;
    for (; format[at] != 0; at++) {
        if (format[at] == '%')
            in_conversion = !in_conversion;
        else if (in_conversion & !is_modifier(format[at]))
            break;
    }
    return at;
}

__attribute__((noinline)) int __printf(constant char *format, private ulong *words, uint count) {
    // Only `%s` promises that a pointer leads to a string. Any other is printed as an address, and never followed.
    ulong size = 1 + words_for(format) + count;
    uint at = 0;
    for (uint i = 0; i < count; i += 1 + components_of(words[i])) {
        at = next_specifier(format, at);
        if (kind_of(words[i]) != KIND_STRING) continue;
        if ((format[at] == 's') & (words[i + 1] != 0))
            size += words_for((constant char *)words[i + 1]) - 1;
        else
            words[i] += KIND_POINTER - KIND_STRING;
    }

    global ulong *buffer = (global ulong *)__ir_launch((ulong)0, __LAUNCH_PRINTF_BUFFER);
    ulong start = __ir_atomic_add(buffer, size, memory_order_relaxed, memory_scope_device);
    ulong room = buffer[1];
    global ulong *out = buffer + HEADER_WORDS + start;
    if (start + size > room) {
        // The first call that does not fit marks the end of the records.
        if (start < room) *out = 0;
        return -1;
    }

    *out = size;
    out = put_string(out + 1, format);
    for (uint i = 0; i < count; i += 1 + components_of(words[i])) {
        *out++ = words[i];
        if (kind_of(words[i]) == KIND_STRING)
            out = put_string(out, (constant char *)words[i + 1]);
        else
            for (uint k = 1; k <= components_of(words[i]); k++) *out++ = words[i + k];
    }
    return 0;
}
