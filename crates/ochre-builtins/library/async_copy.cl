// Async copies and `prefetch`. The work-items share out a copy and do it at once; waiting for it is a barrier.

// The copies between two address spaces for vectors of n components. A 3-vector is copied as a 4-vector.
#define COPIES(n, To, From, to_stride, from_stride)                                                          \
    event_t async_work_group_copy(To TN(n) *to, const From TN(n) *from, size_t count, event_t event) {       \
        copy((U *)to, (const U *)from, count * vec_step(TN(n)), 1, 1, 1);                                    \
        return event;                                                                                        \
    }                                                                                                        \
    event_t async_work_group_strided_copy(To TN(n) *to, const From TN(n) *from, size_t count, size_t stride, \
                                          event_t event) {                                                   \
        copy((U *)to, (const U *)from, count, vec_step(TN(n)), to_stride, from_stride);                      \
        return event;                                                                                        \
    }

#define BOTH_WAYS(n) COPIES(n, local, global, 1, stride) COPIES(n, global, local, stride, 1)

// Copies `count` elements of `parts` scalars each. Strides count elements.
#define COPY(Scalar)                                                                                \
    static void copy(Scalar *to, const Scalar *from, size_t count, uint parts, size_t to_stride,    \
                     size_t from_stride) {                                                          \
        for (size_t first = 0; first < count * parts; first += __work_group_size()) {               \
            size_t i = first + get_local_linear_id();                                               \
            size_t part = i % parts, start = i - part;                                              \
            if (i < count * parts) to[start * to_stride + part] = from[start * from_stride + part]; \
        }                                                                                           \
    }

COPY(uchar)
COPY(ushort)
COPY(uint)
COPY(ulong)

#define TEMPLATE "typed/async_copy.h"
#include "each_type.h"

void wait_group_events(int count, event_t *events) { __ir_barrier_work_group(); }
void async_work_group_copy_fence(cl_mem_fence_flags flags) { __ir_barrier_work_group(); }

// A hint that the hardware's own prefetching serves better.
void prefetch(const global void *p, size_t count) {}

#define BLOCK_COPIES(To, From)                                                                                   \
    event_t async_work_group_copy_3D3D(To void *to, size_t to_offset, const From void *from, size_t from_offset, \
                                       size_t element_size, size_t width, size_t lines, size_t planes,           \
                                       size_t from_line, size_t from_plane, size_t to_line, size_t to_plane,     \
                                       event_t event) {                                                          \
        for (size_t z = 0; z < planes; z++)                                                                      \
            for (size_t y = 0; y < lines; y++)                                                                   \
                copy((uchar *)to + (to_offset + z * to_plane + y * to_line) * element_size,                      \
                     (const uchar *)from + (from_offset + z * from_plane + y * from_line) * element_size,        \
                     width * element_size, 1, 1, 1);                                                             \
        return event;                                                                                            \
    }                                                                                                            \
    event_t async_work_group_copy_2D2D(To void *to, size_t to_offset, const From void *from, size_t from_offset, \
                                       size_t element_size, size_t width, size_t lines, size_t from_line,        \
                                       size_t to_line, event_t event) {                                          \
        return async_work_group_copy_3D3D(to, to_offset, from, from_offset, element_size, width, lines, 1,       \
                                          from_line, 0, to_line, 0, event);                                      \
    }

BLOCK_COPIES(local, global)
BLOCK_COPIES(global, local)
