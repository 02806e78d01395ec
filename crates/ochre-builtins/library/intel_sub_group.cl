// The functions of cl_intel_subgroups, and of its forms for char, short and long.
#include "collective.h"
#include "image/layout.h"

// Where one component of a work-item's data lies in a block of memory. Work-items are neighbours there, so each
// component is one access of a whole vector.
static size_t place_in_block(uint component) {
    return get_sub_group_local_id() + (size_t)component * get_max_sub_group_size();
}

// A block of an image is raw bytes, with a row for each component. Of a place in it, x counts bytes and y rows.

static int2 own_place(int2 start, uint component, int size) {
    return start + (int2)((int)get_sub_group_local_id() * size, (int)component);
}

static bool has_bytes(Image image, int2 at, int count) {
    int last = FIELD(image, WIDTH) * (int)pixel_size(image) - count;
    return (at.x >= 0) & (at.x <= last) & ((uint)at.y < (uint)FIELD(image, HEIGHT));
}

static global uchar *locate_byte(Image image, int2 at) {
    return locate(image, (int3)(0, at.y, 0), 0, pixel_size(image)) + at.x;
}

// Whether a value of this size can be moved at one go.
static bool is_plain(Image image, int2 at, int size) {
    return has_bytes(image, at, size) & ((size_t)locate_byte(image, at) % size == 0);
}

// Outside the image, the pixels on its edge repeat.
static uchar read_byte(Image image, int2 at) {
    int size = pixel_size(image), pixel = clamp(at.x & -size, 0, (FIELD(image, WIDTH) - 1) * size);
    return *locate_byte(image, (int2)(pixel + (at.x & (size - 1)), clamp(at.y, 0, FIELD(image, HEIGHT) - 1)));
}

// Moves `count` components, from number `first` on, as two halves.
#define BY_HALVES(count, fewer)                                                                                        \
    static TN(count) read##count(const T *block, uint first) {                                                        \
        return (TN(count))(read##fewer(block, first), read##fewer(block, first + count / 2));                           \
    }                                                                                                                 \
    static TN(count) read##count(Image image, int2 start, uint first, T type) {                                       \
        return (TN(count))(read##fewer(image, start, first, type), read##fewer(image, start, first + count / 2, type)); \
    }                                                                                                                 \
    static void write(T *block, uint first, TN(count) data) {                                                         \
        write(block, first, data.lo);                                                                                 \
        write(block, first + count / 2, data.hi);                                                                     \
    }                                                                                                                 \
    static void write(Image image, int2 start, uint first, TN(count) data) {                                          \
        write(image, start, first, data.lo);                                                                          \
        write(image, start, first + count / 2, data.hi);                                                              \
    }

#define IMAGE_READ(name, count, access) \
    TN(count) name(access image2d_t image, int2 start) { return read##count((Image)image, start, 0, (T)0); }

#define IMAGE_WRITE(name, count, access) \
    void name(access image2d_t image, int2 start, TN(count) data) { write((Image)image, start, 0, data); }

// The block functions for `count` components. `suffix` names the type.
#define BLOCKS(suffix, count)                                                                             \
    TN(count) intel_sub_group_block_read##suffix##count(const T *block) { return read##count(block, 0); } \
    void intel_sub_group_block_write##suffix##count(T *block, TN(count) data) { write(block, 0, data); }  \
    IMAGE_READ(intel_sub_group_block_read##suffix##count, count, read_only)                               \
    IMAGE_READ(intel_sub_group_block_read##suffix##count, count, read_write)                              \
    IMAGE_WRITE(intel_sub_group_block_write##suffix##count, count, write_only)                            \
    IMAGE_WRITE(intel_sub_group_block_write##suffix##count, count, read_write)

#define EACH_COUNT(suffix) BLOCKS(suffix, ) BLOCKS(suffix, 2) BLOCKS(suffix, 4) BLOCKS(suffix, 8) BLOCKS(suffix, 16)

#define ALIAS(span, operation) \
    T intel_sub_group_##span##_##operation(T x) { return sub_group_##span##_##operation(x); }

#define TEMPLATE "typed/intel_sub_group.h"
#include "each_type.h"
