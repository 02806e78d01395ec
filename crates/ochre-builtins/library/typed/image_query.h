// The queries of the image type IMAGE.

QUERY(int, get_image_channel_order, FIELD(image, CHANNEL_ORDER))
QUERY(int, get_image_channel_data_type, FIELD(image, CHANNEL_TYPE))
QUERY(int, get_image_width, FIELD(image, WIDTH))

#if DIMENSIONS == 2
QUERY(int, get_image_height, FIELD(image, HEIGHT))
QUERY(int2, get_image_dim, (int2)(FIELD(image, WIDTH), FIELD(image, HEIGHT)))
#elif DIMENSIONS == 3
QUERY(int, get_image_height, FIELD(image, HEIGHT))
QUERY(int, get_image_depth, FIELD(image, DEPTH))
QUERY(int4, get_image_dim, (int4)(FIELD(image, WIDTH), FIELD(image, HEIGHT), FIELD(image, DEPTH), 0))
#endif

#if IS_ARRAY
QUERY(size_t, get_image_array_size, (uint)FIELD(image, ARRAY_SIZE))
#endif
