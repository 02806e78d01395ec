// Image query functions.
#include "image/layout.h"

#define QUERY(Result, name, value)                        \
    Result name(read_only IMAGE image) { return value; }  \
    Result name(write_only IMAGE image) { return value; } \
    Result name(read_write IMAGE image) { return value; }

#define TEMPLATE "typed/image_query.h"
#include "image/each_image.h"
