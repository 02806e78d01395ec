// A 3x3 convolution layer with zero padding and a rectifier, indexed by one flat id.
__kernel void conv_layer(int side, int inputs, __global const float *image, __global const float *weight,
                         __global float *out) {
    int id = get_global_id(0);
    int x = id % side, y = id / side % side, channel = id / (side * side);
    float sum = 0.0f;
    for (int c = 0; c < inputs; c++)
        for (int dy = 0; dy < 3; dy++)
            for (int dx = 0; dx < 3; dx++) {
                int row = y + dy - 1, col = x + dx - 1;
                if (row >= 0 && row < side && col >= 0 && col < side)
                    sum += image[(c * side + row) * side + col] * weight[((channel * inputs + c) * 3 + dy) * 3 + dx];
            }
    out[id] = fmax(sum, 0.0f);
}
