//! The two tasks behind every read, write, copy and fill.

use std::ffi::c_void;
use std::sync::Arc;

use ochre_device::{Progress, Rows, Stream, Work};
use smallvec::{SmallVec, smallvec};

use super::region::Region;
use super::{Mem, MemoryId, Reach, flags};
use crate::command_buffer::{Destination, Recorded};
use crate::observe::{self, Touches};
use crate::{Access, Queue, Result, Task, Use, ensure};

/// Which way data goes between an object and the program's memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

/// The source or the target of a command.
#[derive(Clone)]
pub(super) struct Side {
    /// `None` for memory that the program names by its address.
    mem: Option<Arc<Mem>>,
    base: u64,
    on_host: bool,
    region: Region,
}

impl Side {
    /// `region` lies inside `mem`.
    pub fn object(queue: &Queue, mem: &Arc<Mem>, region: Region) -> Result<Side> {
        let on_host = mem.storage.place_for(queue.place) == MemoryId::HOST;
        Ok(Side { mem: Some(Arc::clone(mem)), base: mem.address_in(queue.place)?, on_host, region })
    }

    /// # Safety
    ///
    /// Unless `pointer` is null, `region` of it stays valid until the command is complete.
    pub unsafe fn host(queue: &Queue, pointer: *const c_void, parameter: &str, region: Region) -> Result<Side> {
        ensure!(!pointer.is_null(), InvalidValue, "{parameter} is NULL");
        ensure!(
            pointer.addr().checked_add(region.span().end).is_some(),
            InvalidValue,
            "the region at {parameter} lies beyond any memory"
        );
        observe::host_pointer_passed(pointer, parameter)?;
        let (base, context) = (pointer.expose_provenance() as u64, queue.context());
        let find = || context.allocations.find(base, |_, block| Some((block.place, block.memory.migrates())));
        let (place, migrates) = context.has_separate_memories().then(find).flatten().unwrap_or((MemoryId::HOST, false));
        ensure!(
            place == MemoryId::HOST || place == queue.place,
            InvalidValue,
            "{parameter} is a device allocation of another device than the queue's"
        );
        let on_host = if migrates { queue.place } else { place } == MemoryId::HOST;
        Ok(Side { mem: None, base, on_host, region })
    }

    /// Memory of the queue's device that is no object's.
    pub fn of_device(queue: &Queue, base: u64, region: Region) -> Side {
        Side { mem: None, base, on_host: queue.place == MemoryId::HOST, region }
    }

    /// With `flat`, as the one row that it is.
    fn rows(&self, flat: bool) -> (Rows, [usize; 3]) {
        let region = if flat { Region::linear(self.region.offset, self.region.bytes()) } else { self.region };
        let Region { offset, extent, row_pitch, slice_pitch } = region;
        (Rows { address: self.base + offset as u64, on_host: self.on_host, row_pitch, slice_pitch }, extent)
    }

    fn name_touch(&self, written: bool, touches: &mut Touches) {
        let in_host = |run: std::ops::Range<usize>| self.base + run.start as u64..self.base + run.end as u64;
        match &self.mem {
            Some(mem) => touches.add_object(mem, self.region.runs(), written),
            None => touches.add_host(self.region.runs().map(in_host), written),
        }
    }

    /// Tells `OCHRE_CHECK` that the side is being written, with what `source` holds.
    #[cold]
    fn note_written(&self, source: Option<&Side>) {
        let Some(mem) = &self.mem else { return };
        match source.and_then(|source| Some((source.mem.as_ref()?, source.region))) {
            Some((source, from)) if from.is_contiguous() && self.region.is_contiguous() => {
                observe::copied(source, mem, from.runs().zip(self.region.runs()))
            }
            Some((source, from)) => observe::copied(source, mem, from.rows().zip(self.region.rows())),
            None => observe::written(mem, self.region.runs()),
        }
    }

    fn name_use(&self, written: bool, each: &mut dyn FnMut(Use<'_>)) {
        let write = if self.region.is_contiguous() { Access::Overwrite } else { Access::ReadWrite };
        if let Some(mem) = &self.mem {
            each(Use { mem, range: self.region.span(), access: if written { write } else { Access::Read } });
        }
    }
}

/// Both sides have one extent.
#[derive(Clone)]
pub(super) struct Copy {
    pub from: Side,
    pub to: Side,
}

impl Copy {
    /// Between two objects of the queue's context.
    pub fn between(queue: &Queue, from: (&Arc<Mem>, Region), to: (&Arc<Mem>, Region)) -> Result<Copy> {
        flags::check_mutable(to.0.flags)?;
        ensure!(
            !(Arc::ptr_eq(&from.0.storage, &to.0.storage)
                && from.1.shifted(from.0.offset).overlaps(&to.1.shifted(to.0.offset))),
            MemCopyOverlap,
            "the source and the destination overlap"
        );
        Ok(Copy { from: Side::object(queue, from.0, from.1)?, to: Side::object(queue, to.0, to.1)? })
    }

    pub fn with_host(queue: &Queue, direction: Direction, mem: &Arc<Mem>, region: Region, host: Side) -> Result<Copy> {
        match direction {
            Direction::Read => {
                flags::check_host_may_read(mem.flags)?;
                Ok(Copy { from: Side::object(queue, mem, region)?, to: host })
            }
            Direction::Write => {
                flags::check_host_may_write(mem.flags)?;
                Ok(Copy { from: host, to: Side::object(queue, mem, region)? })
            }
        }
    }

    /// There is none for no bytes, or for an object that is read into the memory that it uses.
    fn work(&self) -> Option<Work<'_>> {
        let flat = self.from.region.is_contiguous() && self.to.region.is_contiguous();
        let ((from, extent), (to, _)) = (self.from.rows(flat), self.to.rows(flat));
        (extent[0] != 0 && from != to).then_some(Work::Copy { from, to, extent })
    }
}

impl Task for Copy {
    fn uses(&self, each: &mut dyn FnMut(Use<'_>)) {
        self.from.name_use(false, each);
        self.to.name_use(true, each);
    }

    fn reach(&self) -> Option<Reach> {
        Some(Reach::Only(smallvec![self.from.base, self.to.base]))
    }

    fn touches(&mut self, touches: &mut Touches) {
        self.from.name_touch(false, touches);
        self.to.name_touch(true, touches);
    }

    fn is_quick(&self, stream: &dyn Stream) -> bool {
        self.work().is_none_or(|work| stream.is_quick(&work))
    }

    fn submit(&mut self, stream: &dyn Stream) -> Result<Progress> {
        if observe::follows_commands() {
            self.to.note_written(Some(&self.from));
        }
        // SAFETY: the task keeps its objects alive, and the program its own memory.
        self.work().map_or(Ok(Progress::Done), |work| unsafe { stream.submit(&work) })
    }
}

#[derive(Clone)]
struct Fill {
    to: Side,
    pattern: SmallVec<[u8; 16]>,
}

impl Fill {
    fn work(&self) -> Option<Work<'_>> {
        let (to, extent) = self.to.rows(self.to.region.is_contiguous());
        (extent[0] != 0).then_some(Work::Fill { to, extent, pattern: &self.pattern })
    }
}

impl Task for Fill {
    fn uses(&self, each: &mut dyn FnMut(Use<'_>)) {
        self.to.name_use(true, each);
    }

    fn reach(&self) -> Option<Reach> {
        Some(Reach::Only(smallvec![self.to.base]))
    }

    fn touches(&mut self, touches: &mut Touches) {
        self.to.name_touch(true, touches);
    }

    fn is_quick(&self, stream: &dyn Stream) -> bool {
        self.work().is_none_or(|work| stream.is_quick(&work))
    }

    fn submit(&mut self, stream: &dyn Stream) -> Result<Progress> {
        if observe::follows_commands() {
            self.to.note_written(None);
        }
        // SAFETY: the task keeps its object alive, and the program its own memory.
        self.work().map_or(Ok(Progress::Done), |work| unsafe { stream.submit(&work) })
    }
}

impl Recorded for Copy {
    fn memory(&self, each: &mut dyn FnMut(Use<'_>)) {
        self.uses(each);
    }

    fn add_work<'a>(&'a self, list: &mut Vec<Work<'a>>) {
        list.extend(self.work());
    }

    fn task(&self) -> Box<dyn Task> {
        Box::new(self.clone())
    }
}

impl Recorded for Fill {
    fn memory(&self, each: &mut dyn FnMut(Use<'_>)) {
        self.uses(each);
    }

    fn add_work<'a>(&'a self, list: &mut Vec<Work<'a>>) {
        list.extend(self.work());
    }

    fn task(&self) -> Box<dyn Task> {
        Box::new(self.clone())
    }
}

impl Queue {
    pub(super) fn fill(
        self: &Arc<Self>,
        command_type: u32,
        to: Side,
        pattern: &[u8],
        into: impl Destination,
    ) -> Result<()> {
        to.mem.iter().try_for_each(|mem| flags::check_mutable(mem.flags))?;
        into.accept(self, command_type, Fill { to, pattern: pattern.into() })
    }
}

/// Checks a fill of `size` bytes at `start`, and borrows its pattern.
///
/// # Safety
///
/// `pattern` is null or points to `pattern_size` bytes that outlive the result.
pub(super) unsafe fn fill_pattern<'a>(
    pattern: *const c_void,
    pattern_size: usize,
    start: usize,
    size: usize,
) -> Result<&'a [u8]> {
    ensure!(!pattern.is_null(), InvalidValue, "pattern is NULL");
    observe::host_pointer_passed(pattern, "pattern")?;
    ensure!(
        pattern_size.is_power_of_two() && pattern_size <= 128,
        InvalidValue,
        "pattern_size {pattern_size} is not a power of two up to 128"
    );
    ensure!(
        start.is_multiple_of(pattern_size) && size.is_multiple_of(pattern_size),
        InvalidValue,
        "the start {start:#x} and the size {size} of a fill must be multiples of pattern_size, {pattern_size}"
    );
    // SAFETY: the caller's promise.
    Ok(unsafe { std::slice::from_raw_parts(pattern.cast(), pattern_size) })
}
