// Queues on the device. The runtime does the work: each function here asks it with a list of words, which start
// with the launch's state and the request. ochre-runtime's nested/service.rs reads them.

#define PLAIN __attribute__((plain_name))

enum { ENQUEUE, MARKER, QUERY, CREATE_EVENT, RETAIN_EVENT, RELEASE_EVENT, IS_EVENT, SET_STATUS, CAPTURE_TIMES };

#define STATE __ir_launch((ulong)0, __LAUNCH_SERVICE)
#define ASK(...) __ir_service(*(constant ulong *)STATE, STATE, __VA_ARGS__)

PLAIN queue_t get_default_queue(void) { return (queue_t)__ir_launch((ulong)0, __LAUNCH_DEFAULT_QUEUE); }

// `range` points to an ndrange_t, `captures` to the bytes of the kernel's arguments that are not local memory, and
// `sizes` to a size for each that is. Every child waits for its parent's work-items, which suits all the flags.
PLAIN int __enqueue_kernel(queue_t queue, int flags, const void *range, uint count, const clk_event_t *waits,
                           clk_event_t *event, uint index, const void *captures, const uint *sizes) {
    return ASK(ENQUEUE, (ulong)queue, count, (ulong)waits, (ulong)event, index, (ulong)range, (ulong)captures,
               (ulong)sizes);
}

PLAIN int enqueue_marker(queue_t queue, uint count, const clk_event_t *waits, clk_event_t *event) {
    return ASK(MARKER, (ulong)queue, count, (ulong)waits, (ulong)event);
}

// `query` is 0 for the largest work-group and 1 for the preferred multiple, which need no range; 2 for the number of
// sub-groups, and 3 for their size.
PLAIN uint __kernel_query(uint query, uint index, const void *range) { return ASK(QUERY, query, index, (ulong)range); }

PLAIN clk_event_t create_user_event(void) { return (clk_event_t)ASK(CREATE_EVENT); }
PLAIN void retain_event(clk_event_t event) { ASK(RETAIN_EVENT, (ulong)event); }
PLAIN void release_event(clk_event_t event) { ASK(RELEASE_EVENT, (ulong)event); }
PLAIN bool is_valid_event(clk_event_t event) { return ASK(IS_EVENT, (ulong)event); }
PLAIN void set_user_event_status(clk_event_t event, int status) { ASK(SET_STATUS, (ulong)event, status); }

PLAIN void capture_event_profiling_info(clk_event_t event, clk_profiling_info name, global void *value) {
    ASK(CAPTURE_TIMES, (ulong)event, name, (ulong)value);
}
