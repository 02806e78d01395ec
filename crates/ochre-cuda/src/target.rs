//! What the compiler knows of NVIDIA's GPUs.

use ochre_gpu::{Costs, Machine};

use crate::TARGET;

/// What every NVIDIA GPU allows a thread.
pub const MAX_PRIVATE_BYTES: u64 = 512 << 10;
/// Programs fill the local memory that a device reports. With this much, several groups still share a multiprocessor.
pub const GOOD_LOCAL_BYTES: u64 = 48 << 10;
/// Every multiprocessor has room for this many blocks, if nothing else limits them.
pub const LEAST_BLOCK_SLOTS: u32 = 16;
/// Of a multiprocessor.
pub const SCHEDULERS: u32 = 4;
/// The shared memory that each block takes for itself.
pub const RESERVED_SHARED_BYTES: u32 = 1024;

/// Sizes are from the table of compute capabilities in NVIDIA's programming guide, and hold from 7.0 on. The rest are
/// estimates: they only choose the forms that get timed, and `bench/yardstick.py --device gpu` shows their effect.
pub const fn machine(multiprocessors: u32) -> Machine {
    Machine {
        warp_size: TARGET.sub_group_size,
        multiprocessors,
        // Some have room for only half as many, and are packed less tightly than they could be.
        blocks_per_multiprocessor: 2 * LEAST_BLOCK_SLOTS,
        // Two warps for each of a multiprocessor's four schedulers.
        threads_to_hide_latency: 256,
        best_group_size: 256,
        deepest_group: 64,
        registers_per_group: 64 << 10,
        registers_per_thread: 256,
        widest_access_bytes: 16,
        sector_bytes: 32,
        bank_bytes: 4,
        // The least of any, which a real device replaces.
        local_bytes: 63 << 10,
        // Two such blocks fit the smallest multiprocessor, which has 64 KB.
        merged_local_bytes: 32 << 10,
        // The driver reserves this for every thread that the GPU can hold: 1 GB on an H100.
        merged_private_bytes: 4 << 10,
        costs: Costs {
            thread: 20.0,
            // An H100's multiprocessor has a quarter as many units for accesses as for floats, and an eighth as many
            // for special functions.
            access: 4.0,
            slow_instruction: 8.0,
            conversion_to_float: 2.0,
            folded_instruction: 0.25,
            pressure_of_a_copy: 0.04,
            strided_accesses: 1.15,
        },
    }
}

#[cfg(test)]
mod tests {
    fn choose(global: [u64; 3], multiprocessors: u32) -> [u32; 3] {
        ochre_gpu::choose_local_size(global, &super::machine(multiprocessors))
    }

    #[test]
    fn common_ranges_get_whole_warps() {
        for (global, local) in [
            ([1 << 27, 1, 1], [256, 1, 1]),
            ([1920, 1080, 1], [64, 4, 1]),
            ([4096, 1, 1], [32, 1, 1]),
            ([16, 1, 1], [16, 1, 1]),
            ([1_000_000, 1, 1], [250, 1, 1]),
            ([1, 1, 1 << 20], [1, 1, 64]),
            ([4, 1 << 20, 1], [4, 64, 1]),
        ] {
            assert_eq!(choose(global, 132), local, "{global:?}");
        }
    }

    #[test]
    fn every_choice_divides_its_range_and_can_be_launched() {
        for seed in 0..3000u64 {
            let global = [seed * 7 % 1031 + 1, seed * 13 % 257 + 1, seed % 131 + 1];
            let local = choose(global, 20);
            assert!((0..3).all(|dim| global[dim].is_multiple_of(local[dim].into())), "{global:?}");
            assert!(local.iter().product::<u32>() <= 1024 && local[2] <= 64, "{global:?}");
        }
    }
}
