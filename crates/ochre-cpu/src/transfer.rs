//! Copies and fills, on as many cores as it takes to reach the memory's bandwidth.

use std::ops::Range;
use std::ptr;

use ochre_device::Rows;

use crate::shares::Shares;
use crate::{pool, system};

/// Long rows are cut into pieces of this size, which every pattern's size divides.
const PIECE: usize = 64 << 10;
/// The bytes that it takes to repay another thread.
const BYTES_PER_THREAD: usize = 512 << 10;
/// What a row costs beyond its bytes, in bytes.
const ROW_COST: usize = 64;
/// A fill copies its pattern from a block of up to this size.
const BLOCK: usize = 4096;

/// Whether a transfer is over in some microseconds.
pub fn is_quick(extent: [usize; 3]) -> bool {
    cost(extent) <= 128 << 10
}

fn cost([row, rows, slices]: [usize; 3]) -> usize {
    (row + ROW_COST).saturating_mul(rows * slices)
}

/// # Safety
///
/// Both sides hold `extent`, and share no byte.
pub unsafe fn copy(units: &Range<u32>, from: Rows, to: Rows, extent: [usize; 3]) {
    for_pieces(units, [from, to], extent, |[from, to], size, streaming| {
        // SAFETY: the caller's promise.
        unsafe { copy_bytes(from, to, size, streaming) }
    });
}

/// # Safety
///
/// `to` holds `extent`, whose rows are whole numbers of patterns.
pub unsafe fn fill(units: &Range<u32>, to: Rows, extent: [usize; 3], pattern: &[u8]) {
    let is_one_byte = pattern.iter().all(|&byte| byte == pattern[0]);
    let block = pattern.repeat(extent.iter().product::<usize>().min(BLOCK) / pattern.len());
    for_pieces(units, [to], extent, |[to], size, streaming| {
        // SAFETY: the caller's promise.
        unsafe {
            if is_one_byte && !streaming {
                return to.write_bytes(pattern[0], size);
            }
            for at in (0..size).step_by(block.len()) {
                copy_bytes(block.as_ptr(), to.add(at), block.len().min(size - at), streaming);
            }
        }
    });
}

/// # Safety
///
/// As for [`ptr::copy_nonoverlapping`].
unsafe fn copy_bytes(from: *const u8, to: *mut u8, size: usize, streaming: bool) {
    // SAFETY: the caller's promise.
    unsafe { if streaming { system::copy_streaming(from, to, size) } else { ptr::copy_nonoverlapping(from, to, size) } }
}

/// Calls `each` with a piece's address on each side, its size, and whether its stores should pass the caches by.
fn for_pieces<const N: usize>(
    units: &Range<u32>,
    sides: [Rows; N],
    extent: [usize; 3],
    each: impl Fn([*mut u8; N], usize, bool) + Sync,
) {
    let [mut row, mut rows, mut slices] = extent;
    if rows == 1 || sides.iter().all(|side| side.row_pitch == row) {
        (row, rows) = (row * rows, 1);
        if sides.iter().all(|side| side.slice_pitch == row) {
            (row, slices) = (row * slices, 1);
        }
    }
    let total = cost([row, rows, slices]);
    let outgrows_caches = || total as u64 * N as u64 > ochre_os::machine::last_cache_size();
    let streaming = system::HAS_STREAMING_COPY && row >= BLOCK && total > PIECE && outgrows_caches();
    let pieces_in_row = row.div_ceil(PIECE);
    let run = |pieces: Range<u64>| {
        for piece in pieces.start as usize..pieces.end as usize {
            let (line, x) = (piece / pieces_in_row, piece % pieces_in_row * PIECE);
            let address =
                |side: Rows| side.address as usize + line / rows * side.slice_pitch + line % rows * side.row_pitch;
            let addresses = sides.map(|side| ptr::with_exposed_provenance_mut(address(side) + x));
            each(addresses, PIECE.min(row - x), streaming);
        }
        if streaming {
            system::finish_streaming();
        }
    };
    let (pieces, slots) = (0..(pieces_in_row * rows * slices) as u64, (total / BYTES_PER_THREAD).min(units.len()));
    if slots <= 1 {
        return run(pieces);
    }
    let least = (PIECE / (row + ROW_COST)) as u64;
    let shares = Shares::new(pieces, slots);
    pool::share(units, slots, &|slot| {
        let mut share = slot.index();
        while let Some(pieces) = shares.claim(&mut share, |left| least.max(left / 4)) {
            run(pieces);
            slot.recruit();
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Extents, each with the gap after a row and after a slice.
    const CASES: [([usize; 3], usize, usize); 6] = [
        ([8, 1, 1], 0, 0),
        ([24, 5, 3], 8, 16),
        ([24, 5, 3], 0, 16),
        ([40, 1, 7], 0, 0),
        ([200_000, 3, 4], 24, 0),
        ([48, 300, 200], 8, 8),
    ];

    fn layout([row, rows, slices]: [usize; 3], row_gap: usize, slice_gap: usize) -> (Vec<u8>, Rows, Vec<usize>) {
        let (row_pitch, slice_pitch) = (row + row_gap, (row + row_gap) * rows + slice_gap);
        let mut bytes = vec![0xee; slice_pitch * slices + 2];
        let address = bytes.as_mut_ptr().expose_provenance() as u64 + 1;
        let starts = (0..rows * slices).map(|line| 1 + line / rows * slice_pitch + line % rows * row_pitch);
        (bytes, Rows { address, on_host: true, row_pitch, slice_pitch }, starts.collect())
    }

    #[test]
    fn copies_and_fills_change_their_rows_and_nothing_else() {
        let units = 0..crate::cores::compute_units();
        for (extent, row_gap, slice_gap) in CASES {
            let (mut source, from, source_starts) = layout(extent, 0, 0);
            source.iter_mut().enumerate().for_each(|(at, byte)| *byte = (at % 251) as u8);
            let (target, to, starts) = layout(extent, row_gap, slice_gap);
            let mut expected = target.clone();
            for (start, source_start) in starts.iter().zip(source_starts) {
                expected[*start..][..extent[0]].copy_from_slice(&source[source_start..][..extent[0]]);
            }
            // SAFETY: `layout` made room for the extent.
            unsafe { copy(&units, from, to, extent) };
            assert!(target == expected, "copy of {extent:?}");

            for pattern in [&[7][..], &[1, 2, 3, 4, 5, 6, 7, 8]] {
                let row = pattern.repeat(extent[0] / pattern.len());
                starts.iter().for_each(|&start| expected[start..][..row.len()].copy_from_slice(&row));
                // SAFETY: as above.
                unsafe { fill(&units, to, extent, pattern) };
                assert!(target == expected, "fill of {extent:?}");
            }
        }
    }

    #[test]
    fn streaming_copies_at_any_alignment() {
        let source: Vec<u8> = (0..=255).cycle().take(600).collect();
        for (offset, size) in (0..70).flat_map(|offset| [0, 1, 63, 64, 65, 500].map(|size| (offset, size))) {
            let mut target = vec![0; 600];
            // SAFETY: both vectors are long enough.
            unsafe { system::copy_streaming(source.as_ptr().add(3), target.as_mut_ptr().add(offset), size) };
            system::finish_streaming();
            assert_eq!(target, [&vec![0; offset], &source[3..3 + size], &vec![0; 600 - offset - size]].concat());
        }
    }
}
