//! The tables of x86-64.

use super::{Costs, Machine, ScalarCosts, VectorCosts, cycles};

impl Machine {
    pub const SSE4_2: Machine = Machine {
        vector_bytes: 16,
        vector_registers: 15,
        mask_registers: false,
        masked_load_bits: None,
        gathers: false,
        streaming_stores: true,
        orders_weakly: false,
        shuffle_bytes: 16,
        page_bytes: 4096,
        cache_ways: 8,
        cache_way_bytes: 4096,
        cached_bytes: 12 << 20,
        prefetch_bytes: 2048,
        costs: &COSTS,
    };

    pub const AVX2: Machine =
        Machine { vector_bytes: 32, masked_load_bits: Some(32), gathers: true, ..Machine::SSE4_2 };

    pub const AVX512: Machine = Machine {
        vector_bytes: 64,
        vector_registers: 30,
        mask_registers: true,
        masked_load_bits: Some(8),
        ..Machine::AVX2
    };
}

/// One table serves all processors, so its figures are round. A comment gives the throughput and latency that the row of
/// `bench/instructions.py --lanes 16` shows on a Zen 4, with an exclusive or for integers. Other rows are estimates.
const COSTS: Costs = Costs {
    scalar: ScalarCosts {
        folded: cycles(0.05, 0.0),
        integer: cycles(0.25, 1.0),      // 0.3, 2
        select: cycles(0.5, 1.0),        // 0.8, 0.9
        multiply: cycles(1.0, 3.0),      // 0.5, 4
        divide: cycles(6.0, 14.0),       // 5.9, 9.8
        float: cycles(0.5, 3.5),         // 0.5, 4
        float_divide: cycles(4.0, 13.0), // 1.4 as a vector, 10.8
        load: cycles(0.4, 5.0),          // a latency of 5.9
        store: cycles(0.7, 1.0),         // 1, 1
        atomic: cycles(4.0, 8.0),        // 7.8, 8.8 with a lock; local memory needs none
        // Vectors make a call in turn, so more of them hide no latency.
        call: cycles(40.0, 0.0),
    },
    vector: VectorCosts {
        other_over_scalar: 2.0, // float: 1 over 0.5
        folded: cycles(0.2, 1.0),
        mask: cycles(0.5, 3.0),
        multiply: cycles(1.0, 7.0),       // 1.2, 4.1
        multiply_high: cycles(3.0, 10.0), // 8.6, 15.3
        multiply_high_64: cycles(8.0, 10.0),
        divide: cycles(20.0, 40.0),           // 18.3, 38.5
        divide_by_shared: cycles(10.0, 22.0), // 8.1, 24.1
        divide_64: cycles(4.0, 60.0),         // 111 for 16 lanes in two registers
        atomic_per_lane: cycles(5.0, 4.0),    // 146, 154 for 16 lanes, with a lock
        load_latency: 8.0,
        dense: cycles(4.0, 12.0),  // a throughput of 4.8
        tested: cycles(8.0, 20.0), // a throughput of 13.9, with a remainder
        gather_per_lane: 1.8,      // 17.1 for 16 lanes
        scatter_per_lane: 2.5,     // 23.7 for 16 lanes
        gather_latency: 15.0,      // 34.3, less the lanes' own
        idle_access: 1.5,
        mask_test_latency: 6.0,
    },
    lookahead: 96.0,
    memory_bytes_per_cycle: 8.0,
};
