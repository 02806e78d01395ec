//! The table of AArch64.

use super::{Costs, Machine, ScalarCosts, VectorCosts, cycles};

impl Machine {
    /// Last caches range from 1 MiB to a hundred, so the system says what `cached_bytes` is.
    pub const fn neon(cached_bytes: u64) -> Machine {
        Machine {
            vector_bytes: 16,
            vector_registers: 30,
            mask_registers: false,
            masked_load_bits: None,
            gathers: false,
            // The cores notice by themselves when whole lines are being written, and stop reading them.
            streaming_stores: false,
            orders_weakly: true,
            shuffle_bytes: 16,
            page_bytes: 4096,
            cache_ways: 4,
            cache_way_bytes: 16 << 10,
            cached_bytes,
            prefetch_bytes: 1024,
            costs: &COSTS,
        }
    }
}

/// Round figures from LLVM's model of a Neoverse N1, which has two vector units. None has been measured on a processor.
const COSTS: Costs = Costs {
    scalar: ScalarCosts {
        folded: cycles(0.1, 0.0),
        integer: cycles(0.33, 1.0),
        select: cycles(0.5, 1.0),
        multiply: cycles(1.0, 3.0),
        divide: cycles(8.0, 12.0),
        float: cycles(0.5, 3.0),
        float_divide: cycles(5.0, 10.0),
        load: cycles(0.5, 5.0),
        store: cycles(1.0, 1.0),
        atomic: cycles(6.0, 12.0),
        call: cycles(40.0, 0.0),
    },
    vector: VectorCosts {
        // A float instruction costs the same for four lanes as for one, and an integer one half as much again.
        other_over_scalar: 1.25,
        folded: cycles(0.4, 2.0),
        mask: cycles(0.5, 2.0),
        multiply: cycles(2.0, 5.0),
        multiply_high: cycles(2.5, 7.0),
        multiply_high_64: cycles(10.0, 14.0),
        divide: cycles(36.0, 36.0),
        divide_by_shared: cycles(9.0, 22.0),
        divide_64: cycles(6.0, 40.0),
        atomic_per_lane: cycles(7.0, 6.0),
        load_latency: 6.0,
        dense: cycles(3.0, 10.0),
        tested: cycles(5.0, 16.0),
        gather_per_lane: 1.5,
        scatter_per_lane: 2.0,
        gather_latency: 12.0,
        idle_access: 1.5,
        mask_test_latency: 8.0,
    },
    lookahead: 64.0,
    memory_bytes_per_cycle: 6.0,
};
