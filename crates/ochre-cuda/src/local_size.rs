//! The local size of a launch that names none.

const WARP: u64 = 32;
const BEST_SIZE: u64 = 256;
/// A range of several rows gets groups of several rows, whose work-items share more of their neighbours' data.
const BEST_ROW: u64 = 64;

/// Groups of whole warps where the range allows it, small enough to give every multiprocessor some.
pub fn choose(global: [u64; 3], multiprocessors: u32) -> [u32; 3] {
    let total = global.iter().fold(1u64, |total, &size| total.saturating_mul(size));
    let wanted = (total / u64::from(multiprocessors)).clamp(WARP, BEST_SIZE).next_power_of_two();
    let fill = |row: u64| {
        let rows = divisors(global[1], wanted / row).next().unwrap_or(1);
        [row, rows, divisors(global[2], (wanted / row / rows).min(64)).next().unwrap_or(1)]
    };
    let widest = if global[1].is_multiple_of((wanted / BEST_ROW).max(1)) { BEST_ROW.min(wanted) } else { wanted };
    let mut best = fill(1);
    for row in [widest, wanted].into_iter().chain((1..=global[0].min(2 * BEST_SIZE)).rev()) {
        if global[0].is_multiple_of(row) && worth(fill(row), wanted) > worth(best, wanted) {
            best = fill(row);
            if best.iter().product::<u64>() == wanted.min(total) && (row.is_multiple_of(WARP) || row == global[0]) {
                break;
            }
        }
    }
    best.map(|size| size as u32)
}

/// The divisors of `size` up to `most`, largest first.
fn divisors(size: u64, most: u64) -> impl Iterator<Item = u64> {
    (1..=most.min(size)).rev().filter(move |&divisor| size.is_multiple_of(divisor))
}

/// The share of lanes that work, less something for a size far from `wanted` and for rows that scatter a warp.
fn worth(local: [u64; 3], wanted: u64) -> f64 {
    let size = local.iter().product::<u64>();
    let busy = size as f64 / size.next_multiple_of(WARP) as f64;
    let nearness = size.min(wanted) as f64 / size.max(wanted) as f64;
    busy * (0.6 + 0.4 * nearness) * (0.5 + 0.5 * local[0].min(WARP) as f64 / WARP as f64)
}

#[cfg(test)]
mod tests {
    use super::choose;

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
