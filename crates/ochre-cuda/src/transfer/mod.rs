//! Copies and fills.

mod region;
mod staging;

use std::ffi::c_void;

use crate::context::Current;
use crate::driver::{Copy3d, CopySide, FillNode, Status};
use crate::submit::{Call, CudaStream};
use ochre_device::{Progress, Result, Rows};
use region::{Region, at};

/// Up to this many bytes of ordinary host memory are left to CUDA, which takes them with no wait.
const LARGEST_INLINE: usize = 64 << 10;

enum Route {
    /// The GPU's copy engines reach both sides.
    Direct,
    Inline,
    /// One side is ordinary host memory, which goes through pinned memory.
    Staged,
    OnHost,
}

fn route(cuda: &Current, region: &Region) -> Route {
    let Region { from, to, extent } = *region;
    match (from.on_host, to.on_host) {
        (true, true) => Route::OnHost,
        (false, false) => Route::Direct,
        _ if is_pinned(cuda, if from.on_host { from } else { to }, extent) => Route::Direct,
        (true, false) if matches!(extent, [..=LARGEST_INLINE, 1, 1]) => Route::Inline,
        _ => Route::Staged,
    }
}

/// Whether one of CUDA's allocations holds all the rows.
fn is_pinned(cuda: &Current, rows: Rows, extent: [usize; 3]) -> bool {
    /// Values of `CUpointer_attribute`: the start and the size of the allocation.
    const RANGE: [u32; 2] = [11, 12];
    let (mut start, mut size) = (0u64, 0u64);
    let answers = [(&raw mut start).cast::<c_void>(), (&raw mut size).cast()];
    // SAFETY: each of the two attributes has eight bytes for its answer. The address is only looked up.
    let status = unsafe { (cuda.pointer_attributes)(2, RANGE.as_ptr(), answers.as_ptr(), rows.address) };
    let end = at(rows, [extent[0], extent[1] - 1, extent[2] - 1]).address;
    status == Status::SUCCESS && start <= rows.address && end <= start + size
}

pub fn is_quick(cuda: &Current, from: Rows, to: Rows, extent: [usize; 3]) -> bool {
    matches!(route(cuda, &Region::new(from, to, extent)), Route::Direct | Route::Inline)
}

/// The copy as CUDA describes it, if it stays on the GPU and has pitches that CUDA takes.
pub fn as_one_copy(cuda: &Current, from: Rows, to: Rows, extent: [usize; 3]) -> Option<Copy3d> {
    let mut region = Region::new(from, to, extent);
    if let [width, 1, 1] = region.extent {
        (region.from.row_pitch, region.to.row_pitch) = (width, width);
    }
    describe(cuda, &region).ok().filter(|_| !from.on_host && !to.on_host)
}

/// Describes a copy to CUDA, or else gives the size of the tiles to make it in.
fn describe(cuda: &Current, region: &Region) -> Result<Copy3d, [usize; 3]> {
    let Region { from, to, extent: extent @ [width, height, depth] } = *region;
    // CUDA takes a slice only as a whole number of rows, and only pitches up to a limit.
    let has_rows = |side: Rows| (width..=cuda.context.hardware.max_pitch).contains(&side.row_pitch);
    let has_slices =
        |side: Rows| side.slice_pitch.is_multiple_of(side.row_pitch) && side.slice_pitch / side.row_pitch >= height;
    if !(has_rows(from) && has_rows(to)) {
        return Err([width, 1, 1]);
    }
    if depth > 1 && !(has_slices(from) && has_slices(to)) {
        return Err([width, height, 1]);
    }
    let rows_in_slice = |side: Rows| if depth > 1 { side.slice_pitch / side.row_pitch } else { height };
    let side = |side: Rows| CopySide::new(side.address, side.row_pitch, rows_in_slice(side));
    Ok(Copy3d { from: side(from), to: side(to), extent })
}

/// The fill as CUDA describes it, if it is one row on the GPU that repeats a byte or an aligned word.
pub fn as_one_fill(to: Rows, extent: [usize; 3], pattern: &[u8]) -> Option<FillNode> {
    let [width, 1, 1] = Region::new(to, to, extent).extent else { return None };
    let word: [u8; 4] = std::array::from_fn(|byte| pattern[byte % pattern.len()]);
    let (value, element_size) = if word == [word[0]; 4] { (word[0].into(), 1) } else { (u32::from_ne_bytes(word), 4) };
    let is_aligned = (to.address | width as u64).is_multiple_of(element_size.into());
    let fits = !to.on_host && is_aligned && pattern.chunks(4).all(|chunk| word.starts_with(chunk));
    let elements = width / element_size as usize;
    fits.then_some(FillNode { address: to.address, pitch: width, value, element_size, width: elements, height: 1 })
}

#[derive(Clone, Copy)]
pub struct Transfer<'a> {
    pub cuda: &'a Current,
    pub stream: &'a CudaStream,
}

impl Transfer<'_> {
    /// # Safety
    ///
    /// Both sides are valid until the work is complete.
    pub unsafe fn copy(self, from: Rows, to: Rows, extent: [usize; 3]) -> Result<Progress> {
        let region = Region::new(from, to, extent);
        match route(self.cuda, &region) {
            // SAFETY: the caller's promise.
            Route::Direct => unsafe { self.enqueue(&region) }.map(|()| Progress::Running),
            Route::Inline => {
                let upload = Call::Upload { to: to.address, from: from.address, size: region.extent[0] };
                // SAFETY: the caller's promise, for the one row that this route has.
                unsafe { self.stream.put(self.cuda, upload) }.map(|_| Progress::Running)
            }
            // SAFETY: the caller's promise.
            Route::Staged => unsafe { staging::copy(self.stream, &region) }.map(|()| Progress::Done),
            Route::OnHost => {
                self.stream.wait(self.cuda)?;
                // SAFETY: the caller's promise, and no earlier work uses the memory any more.
                unsafe { region.copy_on_host() };
                Ok(Progress::Done)
            }
        }
    }

    /// Starts a copy between memories that CUDA knows.
    ///
    /// # Safety
    ///
    /// Both sides are valid until the copy is complete.
    unsafe fn enqueue(self, region: &Region) -> Result<()> {
        let (cuda, stream) = (self.cuda, self.stream);
        if let Region { from, to, extent: [width, 1, 1] } = *region {
            let copy = Call::Copy { to: to.address, from: from.address, size: width };
            // SAFETY: the caller's promise.
            return unsafe { stream.put(cuda, copy) }.map(drop);
        }
        match describe(cuda, region) {
            // SAFETY: the caller's promise, and the description is of the same bytes.
            Ok(copy) => cuda.check(unsafe { (cuda.copy_3d)(&copy, stream.handle()) }, "copy rows"),
            // SAFETY: each tile is a part of the region.
            Err(tile) => region.tiles(tile).try_for_each(|part| unsafe { self.enqueue(&part) }),
        }
    }

    /// Fills the start of the first row, and then doubles what is filled until all is.
    ///
    /// # Safety
    ///
    /// The rows are valid until the work is complete.
    pub unsafe fn fill(self, to: Rows, extent: [usize; 3], pattern: &[u8]) -> Result<Progress> {
        let Region { to, extent, .. } = Region::new(to, to, extent);
        // SAFETY: the caller's promise.
        let mut filled = [unsafe { self.start_fill(to, extent[0], pattern) }?, 1, 1];
        for dim in 0..3 {
            while filled[dim] < extent[dim] {
                let (mut offset, mut part) = ([0; 3], filled);
                (offset[dim], part[dim]) = (filled[dim], filled[dim].min(extent[dim] - filled[dim]));
                // SAFETY: both sides are parts of the caller's rows.
                unsafe { self.copy(to, at(to, offset), part) }?;
                filled[dim] += part[dim];
            }
        }
        Ok(if to.on_host { Progress::Done } else { Progress::Running })
    }

    /// Fills as much of a row as one step can, and returns how many bytes that is.
    ///
    /// # Safety
    ///
    /// The row is valid until the work is complete.
    unsafe fn start_fill(self, to: Rows, width: usize, pattern: &[u8]) -> Result<usize> {
        let (cuda, stream) = (self.cuda, self.stream);
        if let Some(FillNode { value, element_size, width: count, .. }) = as_one_fill(to, [width, 1, 1], pattern) {
            let fill = match element_size {
                1 => Call::FillBytes { to: to.address, value: value as u8, count },
                _ => Call::FillWords { to: to.address, value, count },
            };
            // SAFETY: the caller's promise, and `count` elements make up the row.
            return unsafe { stream.put(cuda, fill) }.map(|_| width);
        }
        let bytes = pattern.repeat(width.min(LARGEST_INLINE) / pattern.len());
        let (from, size) = (Rows { address: bytes.as_ptr() as u64, on_host: true, ..to }, bytes.len());
        // SAFETY: `to` is the caller's, and the stream keeps the bytes while the copy runs.
        if unsafe { self.copy(from, to, [size, 1, 1]) }? == Progress::Running {
            self.stream.free_later(cuda, bytes)?;
        }
        Ok(size)
    }
}
