//! Copies and fills.

mod region;
mod staging;

use std::ffi::c_void;

use ochre_runtime::Result;
use ochre_runtime::device::{Progress, Rows};

use crate::context::Current;
use crate::driver::{Copy3d, CopySide, Status, cuda};
use crate::fence::RawStream;
use region::{Region, at};

/// Up to this many bytes of ordinary host memory travel inside the stream itself, with no wait.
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
    let status = cuda!(cuda, pointer_attributes(2, RANGE.as_ptr(), answers.as_ptr(), rows.address));
    let end = at(rows, [extent[0], extent[1] - 1, extent[2] - 1]).address;
    status == Status::SUCCESS && start <= rows.address && end <= start + size
}

pub fn is_quick(cuda: &Current, from: Rows, to: Rows, extent: [usize; 3]) -> bool {
    matches!(route(cuda, &Region::new(from, to, extent)), Route::Direct | Route::Inline)
}

#[derive(Clone, Copy)]
pub struct Transfer<'a> {
    pub cuda: &'a Current,
    pub stream: &'a RawStream,
}

impl Transfer<'_> {
    /// # Safety
    ///
    /// Both sides are valid until the work is complete.
    pub unsafe fn copy(self, from: Rows, to: Rows, extent: [usize; 3]) -> Result<Progress> {
        let region = Region::new(from, to, extent);
        match route(self.cuda, &region) {
            Route::Direct => self.enqueue(&region).map(|()| Progress::Running),
            Route::Inline => {
                self.send(from.address as *const u8, to.address, region.extent[0]).map(|()| Progress::Running)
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

    /// CUDA has taken the bytes by the time that this returns.
    fn send(self, from: *const u8, to: u64, size: usize) -> Result<()> {
        self.cuda.check(cuda!(self.cuda, copy_to_device(to, from, size, self.stream.handle)), "copy to the GPU")
    }

    /// Starts a copy between memories that CUDA knows.
    fn enqueue(self, region: &Region) -> Result<()> {
        let Region { from, to, extent: extent @ [width, height, depth] } = *region;
        let (cuda, stream) = (self.cuda, self.stream.handle);
        if (height, depth) == (1, 1) {
            return cuda.check(cuda!(cuda, copy(to.address, from.address, width, stream)), "copy memory");
        }
        // CUDA takes a slice only as a whole number of rows, and only pitches up to a limit.
        let has_rows = |side: Rows| (width..=cuda.context.hardware.max_pitch).contains(&side.row_pitch);
        let has_slices =
            |side: Rows| side.slice_pitch.is_multiple_of(side.row_pitch) && side.slice_pitch / side.row_pitch >= height;
        if !(has_rows(from) && has_rows(to)) {
            return region.tiles([width, 1, 1]).try_for_each(|row| self.enqueue(&row));
        }
        if depth > 1 && !(has_slices(from) && has_slices(to)) {
            return region.tiles([width, height, 1]).try_for_each(|slice| self.enqueue(&slice));
        }
        let side = |side: Rows| {
            CopySide::new(
                side.address,
                side.row_pitch,
                if depth > 1 { side.slice_pitch / side.row_pitch } else { height },
            )
        };
        cuda.check(cuda!(cuda, copy_3d(&Copy3d { from: side(from), to: side(to), extent }, stream)), "copy rows")
    }

    /// Fills the start of the first row, and then doubles what is filled until all is.
    ///
    /// # Safety
    ///
    /// The rows are valid until the work is complete.
    pub unsafe fn fill(self, to: Rows, extent: [usize; 3], pattern: &[u8]) -> Result<Progress> {
        let Region { to, extent, .. } = Region::new(to, to, extent);
        let mut filled = [self.start_fill(to, extent[0], pattern)?, 1, 1];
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
    fn start_fill(self, to: Rows, width: usize, pattern: &[u8]) -> Result<usize> {
        let (cuda, stream) = (self.cuda, self.stream.handle);
        let word: [u8; 4] = std::array::from_fn(|byte| pattern[byte % pattern.len()]);
        let repeats_word = pattern.chunks(4).all(|chunk| word.starts_with(chunk));
        if repeats_word && !to.on_host {
            if word == [word[0]; 4] {
                return cuda
                    .check(cuda!(cuda, fill_8(to.address, word[0], width, stream)), "fill memory")
                    .map(|()| width);
            }
            if to.address.is_multiple_of(4) && width.is_multiple_of(4) {
                let status = cuda!(cuda, fill_32(to.address, u32::from_ne_bytes(word), width / 4, stream));
                return cuda.check(status, "fill memory").map(|()| width);
            }
        }
        let bytes = pattern.repeat(width.min(LARGEST_INLINE) / pattern.len());
        let from = Rows { address: bytes.as_ptr() as u64, on_host: true, ..to };
        // SAFETY: a copy of this size from ordinary memory has read it when it returns; `to` is the caller's.
        unsafe { self.copy(from, to, [bytes.len(), 1, 1]) }.map(|_| bytes.len())
    }
}
