// Pipes: a ring of packets behind a header, which ochre-runtime's pipe.rs makes.
//
// No function waits for another work-item, since that may be a lane of the same vector. Each end of a pipe counts the
// packets that have been reserved and those that have been committed. Whenever the two are equal, no reservation is
// open, and the count is published for the other end.

#define PLAIN __attribute__((plain_name))
#define ATOMIC(operation, ...) __ir_atomic_##operation(__VA_ARGS__, memory_order_acq_rel, memory_scope_device)
#define LOAD(counter) __ir_atomic_load(counter, memory_order_acquire, memory_scope_device)

// The counts never go back, except `claimed`, from which a failed attempt is taken again.
typedef struct __attribute__((aligned(128))) {
    ulong claimed, reserved, committed, published;
} End;

typedef struct {
    uint packet_size, capacity;
    // The ring's number of packets, which is a power of two, less one.
    uint mask;
    End ends[2];
    uchar packets[];
} Pipe;

enum { READING, WRITING };

// A reservation's low half is the position of its first packet. The high half is one more than its number of packets.
#define NO_RESERVATION ((reserve_id_t)0)

static uint count_of(reserve_id_t reservation) { return ((ulong)reservation >> 32) - 1; }

// Other compilers' CLK_NULL_RESERVE_ID has all bits set.
PLAIN bool is_valid_reserve_id(reserve_id_t reservation) { return (long)reservation > 0; }

static bool claim(global End *end, uint count, ulong limit) {
    // A whole vector of work-items adds at once. The counter is too high for a moment only if there is no room at all.
    if (count == 1) {
        if (ATOMIC(add, &end->claimed, 1) < limit) return true;
        ATOMIC(sub, &end->claimed, 1);
        return false;
    }
    for (ulong seen = LOAD(&end->claimed); seen + count <= limit;) {
        ulong found = ATOMIC(compare_exchange, &end->claimed, seen, seen + count);
        if (found == seen) return true;
        seen = found;
    }
    return false;
}

static reserve_id_t reserve(global Pipe *ring, int side, uint count) {
    ulong limit = LOAD(&ring->ends[!side].published) + (side == WRITING ? ring->capacity : 0);
    if (!claim(&ring->ends[side], count, limit)) return NO_RESERVATION;
    uint position = ATOMIC(add, &ring->ends[side].reserved, count);
    return (reserve_id_t)(count + 1ul << 32 | position);
}

static void commit(global Pipe *ring, int side, reserve_id_t reservation) {
    if (!is_valid_reserve_id(reservation)) return;
    global End *end = &ring->ends[side];
    ulong count = count_of(reservation), committed = ATOMIC(add, &end->committed, count) + count;
    if (committed == LOAD(&end->reserved)) ATOMIC(umax, &end->published, committed);
}

#define COPY_AS(T) \
    for (uint i = 0; i < size / sizeof(T); i++) ((T *)to)[i] = ((const T *)from)[i]

// A packet in the ring may be less aligned than its type, which costs an x86 nothing for a scalar.
typedef ulong __attribute__((aligned(1))) loose_ulong;
typedef uint __attribute__((aligned(1))) loose_uint;
typedef ushort __attribute__((aligned(1))) loose_ushort;

__attribute__((always_inline)) static void copy(void *to, const void *from, uint size, uint align) {
    if (align >= 8 && size % 8 == 0)
        COPY_AS(loose_ulong);
    else if (align >= 4 && size % 4 == 0)
        COPY_AS(loose_uint);
    else if (align >= 2 && size % 2 == 0)
        COPY_AS(loose_ushort);
    else
        COPY_AS(uchar);
}

__attribute__((always_inline)) static int move(global Pipe *ring, int side, reserve_id_t reservation, uint index,
                                               void *own, uint size, uint align) {
    if (!is_valid_reserve_id(reservation) | (index >= count_of(reservation)) | (size > ring->packet_size)) return -1;
    global uchar *packet = ring->packets + (ulong)((uint)(ulong)reservation + index & ring->mask) * ring->packet_size;
    if (side == WRITING)
        copy(packet, own, size, align);
    else
        copy(own, packet, size, align);
    return 0;
}

// One work-item of a group reserves or commits for all. What they have read and written comes before the commit.
#define GROUP_FUNCTIONS(group, is_first, verb, side)                                    \
    PLAIN reserve_id_t __pipe_##group##_reserve_##verb(global void *ring, uint count) { \
        reserve_id_t reservation = NO_RESERVATION;                                      \
        if (is_first) reservation = reserve(ring, side, count);                         \
        return (reserve_id_t)group##_broadcast((ulong)reservation, FIRST_OF_##group);   \
    }                                                                                   \
    PLAIN void __pipe_##group##_commit_##verb(global void *ring, reserve_id_t id) {     \
        __ir_barrier_##group();                                                         \
        if (is_first) commit(ring, side, id);                                           \
    }

#define FIRST_OF_work_group 0ul, 0ul, 0ul
#define FIRST_OF_sub_group 0u

#define FUNCTIONS(verb, side)                                                                                    \
    PLAIN reserve_id_t __pipe_reserve_##verb(global void *ring, uint count) { return reserve(ring, side, count); } \
    PLAIN void __pipe_commit_##verb(global void *ring, reserve_id_t id) { commit(ring, side, id); }              \
    PLAIN int __pipe_##verb##_reserved(global void *ring, reserve_id_t id, uint index, void *own, uint size,     \
                                       uint align) {                                                             \
        return move(ring, side, id, index, own, size, align);                                                    \
    }                                                                                                            \
    PLAIN int __pipe_##verb(global void *ring, void *own, uint size, uint align) {                               \
        if (size > ((global Pipe *)ring)->packet_size) return -1;                                                \
        reserve_id_t id = reserve(ring, side, 1);                                                                \
        int result = move(ring, side, id, 0, own, size, align);                                                  \
        commit(ring, side, id);                                                                                  \
        return result;                                                                                           \
    }                                                                                                            \
    GROUP_FUNCTIONS(work_group, get_local_linear_id() == 0, verb, side)                                          \
    GROUP_FUNCTIONS(sub_group, get_sub_group_local_id() == 0, verb, side)

FUNCTIONS(read, READING)
FUNCTIONS(write, WRITING)

PLAIN uint __pipe_max_packets(global void *ring) { return ((global Pipe *)ring)->capacity; }

PLAIN uint __pipe_num_packets(global void *ring) {
    global End *ends = ((global Pipe *)ring)->ends;
    ulong taken = LOAD(&ends[READING].reserved);
    return clamp((long)(LOAD(&ends[WRITING].committed) - taken), 0l, (long)__pipe_max_packets(ring));
}
