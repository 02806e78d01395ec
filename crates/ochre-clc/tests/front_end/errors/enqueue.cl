// options: -cl-std=CL3.0
clk_event_t lasting;
kernel void k(local int *tile, ndrange_t given, clk_event_t event) {
    int list[4], sizes[2];
    queue_t q = get_default_queue();
    enqueue_kernel(q, ndrange_1D(1), ^{});
    enqueue_kernel(q, 0, 64, ^{});
    enqueue_kernel(q, 0, ndrange_2D(sizes), ^{});
    enqueue_kernel(q, 0, ndrange_1D(1), ^(int n) {}, 4);
    enqueue_kernel(q, 0, ndrange_1D(1), ^(local void *p) {});
    enqueue_kernel(q, 0, ndrange_1D(1), ^{ *tile = 1; });
    enqueue_kernel(q, 0, ndrange_1D(1), ^{ list[0] = 1; });
    get_kernel_work_group_size(q + 1);
}
