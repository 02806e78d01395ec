// Intel's sub-group functions of type T.

COMPONENTWISE T intel_sub_group_shuffle(T x, OR_SCALAR uint index) { return sub_group_shuffle(x, index); }
COMPONENTWISE T intel_sub_group_shuffle_xor(T x, OR_SCALAR uint mask) { return sub_group_shuffle_xor(x, mask); }

// The value of work-item `index`, in the values of two sub-groups end to end.
static T shuffle_pair(T low, T high, uint index) {
    uint size = get_max_sub_group_size();
    bool is_low = index < size;
    uint source = is_low ? index : index - size;
    T from_low = sub_group_shuffle(low, source), from_high = sub_group_shuffle(high, source);
    return is_low ? from_low : from_high;
}

COMPONENTWISE T intel_sub_group_shuffle_down(T current, T next, OR_SCALAR uint delta) {
    return shuffle_pair(current, next, get_sub_group_local_id() + delta);
}

COMPONENTWISE T intel_sub_group_shuffle_up(T previous, T current, OR_SCALAR uint delta) {
    return shuffle_pair(previous, current, get_max_sub_group_size() + get_sub_group_local_id() - delta);
}

#if BITS <= 16 && !IS_FLOATING
COMPONENTWISE T intel_sub_group_broadcast(T x, OR_SCALAR uint index) { return sub_group_broadcast(x, index); }

EACH_SPAN(ALIAS, add)
EACH_SPAN(ALIAS, min)
EACH_SPAN(ALIAS, max)
#endif

#if !IS_SIGNED && !IS_FLOATING

static T read(const T *block, uint component) { return block[place_in_block(component)]; }
static void write(T *block, uint component, T data) { block[place_in_block(component)] = data; }

// The last argument only gives the type.
static T read(Image image, int2 start, uint component, T type) {
    int2 at = own_place(start, component, sizeof(T));
    if (is_plain(image, at, sizeof(T))) return *(global T *)locate_byte(image, at);
    T data = 0;
    for (int byte = 0; byte < sizeof(T); byte++) data |= (T)read_byte(image, at + (int2)(byte, 0)) << 8 * byte;
    return data;
}

static void write(Image image, int2 start, uint component, T data) {
    int2 at = own_place(start, component, sizeof(T));
    if (is_plain(image, at, sizeof(T))) {
        *(global T *)locate_byte(image, at) = data;
        return;
    }
    for (int byte = 0; byte < sizeof(T); byte++, at.x++)
        if (has_bytes(image, at, 1)) *locate_byte(image, at) = (uchar)(data >> 8 * byte);
}

BY_HALVES(2, )
BY_HALVES(4, 2)
BY_HALVES(8, 4)
BY_HALVES(16, 8)

#if BITS == 8
EACH_COUNT(_uc)
#elif BITS == 16
EACH_COUNT(_us)
#elif BITS == 32
EACH_COUNT()
EACH_COUNT(_ui)
#else
EACH_COUNT(_ul)
#endif

#endif
