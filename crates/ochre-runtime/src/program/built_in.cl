// The built-in kernels. built_in.rs expands a macro for each one that a program names, and checks each launch's range.

#define FILL(name, type)                            \
    kernel void name(global type *to, type value) { \
        to[get_global_id(0)] = value;               \
    }

#define COPY(name, type)                                         \
    kernel void name(global const type *from, global type *to) { \
        to[get_global_id(0)] = from[get_global_id(0)];           \
    }

#define AXPY(name, type)                                             \
    kernel void name(type a, global const type *x, global type *y) { \
        size_t i = get_global_id(0);                                 \
        y[i] = fma(a, x[i], y[i]);                                   \
    }

// A group passes its tile through local memory, so that it both reads and writes along rows. The tile's extra column
// spreads its columns over the memory's banks. Groups at the edges are smaller.
#define TILE 16
#define TRANSPOSE(name, type)                                                    \
    __attribute__((reqd_work_group_size(TILE, TILE, 1)))                         \
    kernel void name(global const type *from, global type *to) {                 \
        local type tile[TILE][TILE + 1];                                         \
        size_t columns = get_global_size(0), rows = get_global_size(1);          \
        uint x = get_local_id(0), y = get_local_id(1);                           \
        tile[y][x] = from[get_global_id(1) * columns + get_global_id(0)];        \
        barrier(CLK_LOCAL_MEM_FENCE);                                            \
        uint width = get_local_size(0), height = get_local_size(1);              \
        uint column = width == height ? y : (y * width + x) / height;            \
        uint row = width == height ? x : (y * width + x) % height;               \
        size_t left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;      \
        to[(left + column) * rows + top + row] = tile[row][column];              \
    }
