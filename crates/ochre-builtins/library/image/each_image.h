// Includes the header that TEMPLATE names once for each image type, with IMAGE defined as that type.
#include "types.h"

// `width` is that of a coordinate. Of a coordinate `c`, `position` lies within a layer and `layer` picks one.
//                                dimensions  array  depth  sampled  width  position        layer
#define ROW_image1d_t             1,          0,     0,     1,       ,      (c, 0, 0),      0
#define ROW_image1d_buffer_t      1,          0,     0,     0,       ,      (c, 0, 0),      0
#define ROW_image1d_array_t       1,          1,     0,     1,       2,     (c.x, 0, 0),    c.y
#define ROW_image2d_t             2,          0,     0,     1,       2,     (c.xy, 0),      0
#define ROW_image2d_depth_t       2,          0,     1,     1,       2,     (c.xy, 0),      0
#define ROW_image2d_array_t       2,          1,     0,     1,       4,     (c.xy, 0),      c.z
#define ROW_image2d_array_depth_t 2,          1,     1,     1,       4,     (c.xy, 0),      c.z
#define ROW_image3d_t             3,          0,     0,     1,       4,     (c.xy, c.z),    0

#define COLUMN_DIMENSIONS(dimensions, array, depth, sampled, width, position, layer) dimensions
#define COLUMN_ARRAY(dimensions, array, depth, sampled, width, position, layer) array
#define COLUMN_DEPTH(dimensions, array, depth, sampled, width, position, layer) depth
#define COLUMN_SAMPLED(dimensions, array, depth, sampled, width, position, layer) sampled
#define COLUMN_WIDTH(dimensions, array, depth, sampled, width, position, layer) width
#define COLUMN_POSITION(dimensions, array, depth, sampled, width, position, layer) position
#define COLUMN_LAYER(dimensions, array, depth, sampled, width, position, layer) layer

#define DIMENSIONS LOOK_UP(COLUMN_DIMENSIONS, IMAGE)
#define IS_ARRAY LOOK_UP(COLUMN_ARRAY, IMAGE)
#define IS_DEPTH LOOK_UP(COLUMN_DEPTH, IMAGE)
#define IS_SAMPLED LOOK_UP(COLUMN_SAMPLED, IMAGE)
#define COORDINATE(Scalar) JOIN(Scalar, LOOK_UP(COLUMN_WIDTH, IMAGE))
#define POSITION(Scalar) ((Scalar##3) LOOK_UP(COLUMN_POSITION, IMAGE))
#define LAYER LOOK_UP(COLUMN_LAYER, IMAGE)

#define IMAGE image1d_t
#include TEMPLATE
#undef IMAGE

#define IMAGE image1d_buffer_t
#include TEMPLATE
#undef IMAGE

#define IMAGE image1d_array_t
#include TEMPLATE
#undef IMAGE

#define IMAGE image2d_t
#include TEMPLATE
#undef IMAGE

#define IMAGE image2d_depth_t
#include TEMPLATE
#undef IMAGE

#define IMAGE image2d_array_t
#include TEMPLATE
#undef IMAGE

#define IMAGE image2d_array_depth_t
#include TEMPLATE
#undef IMAGE

#define IMAGE image3d_t
#include TEMPLATE
#undef IMAGE
