//! Calls a variant's code on one thread, with the scratch memory, stack and floating-point mode that it needs.

use std::cell::Cell;
use std::ops::Range;

use ochre_device::{Launch, Result, error, running};
use ochre_os::{Mapping, now};
use ochre_simd::Grain;

use crate::grid::{Grid, GroupBox};
use crate::loaded::{Loaded, group_size};
use crate::system::KernelMode;

/// A masked store with no lane takes hundreds of cycles, for as long as its page has never been written.
const TOUCHED_SCRATCH: usize = 256 << 10;
/// A thread keeps scratch memory of up to this size for the next launch.
const KEPT_SCRATCH: usize = 32 << 20;

type Entry = unsafe extern "C" fn(record: *const u8, scratch: *mut u8, groups: *const GroupBox);

thread_local! {
    static SCRATCH: Cell<Option<Mapping>> = const { Cell::new(None) };
}

/// One thread's means to run groups.
pub struct GroupRunner<'a> {
    launch: &'a Launch,
    pub code: &'a Loaded,
    scratch: Option<Mapping>,
    /// The bytes at the end of `scratch` that are the stack of the code; 0 if it runs on the thread's.
    own_stack: usize,
    /// When this thread joined the launch, if kernels are watched.
    since: Option<u64>,
}

impl<'a> GroupRunner<'a> {
    pub fn new(launch: &'a Launch, code: &'a Loaded) -> Result<GroupRunner<'a>> {
        let mut runner =
            GroupRunner { launch, code, scratch: None, own_stack: 0, since: running::is_watched().then(now) };
        runner.adopt(code)?;
        Ok(runner)
    }

    fn adopt(&mut self, code: &'a Loaded) -> Result<()> {
        let own_stack = code.own_stack();
        let size = (code.artifact.scratch_size(self.launch.header()) as usize).saturating_add(own_stack);
        if size > 0 && self.scratch.is_none() {
            self.scratch = SCRATCH.try_with(Cell::take).ok().flatten();
        }
        if size > self.scratch.as_ref().map_or(0, Mapping::size) {
            let scratch = crate::memory::map(|| Mapping::new(size)).map_err(|cause| {
                let name = self.launch.kernel_name();
                error!(OutOfResources, "a work-group of kernel '{name}' needs {size} bytes of private memory: {cause}")
            })?;
            // SAFETY: the mapping is new, and at least this large.
            unsafe { scratch.start().write_bytes(0, size.min(TOUCHED_SCRATCH)) };
            self.scratch = Some(scratch);
        }
        (self.code, self.own_stack) = (code, own_stack);
        Ok(())
    }

    /// Goes on with other code, if some has been compiled or its turn in a race has come. That is right between any two
    /// boxes: all variants give the same bits, whole groups have ended, and scratch memory holds nothing that outlasts one.
    pub fn upgrade(&mut self) {
        let best = Loaded::best(self.launch);
        // Boxes that are long one way may hold a single row the other way.
        let way = |code: &Loaded| (code.artifact.groups_wait, code.artifact.grain.order[0]);
        if way(best) == way(self.code) {
            // Without memory for it, the old code will do.
            let _ = self.adopt(best);
        }
    }

    /// # Safety
    ///
    /// The memory that the record names is valid.
    pub unsafe fn run(&mut self, grid: Grid, groups: Range<u64>) {
        let Some(counter) = self.code.counter.get() else {
            // SAFETY: the caller's promise.
            return unsafe { self.call(grid, groups) };
        };
        let Grain { order, lanes, .. } = self.code.artifact.grain;
        let filling_a_vector = lanes.div_ceil(self.launch.header().local_size[order[0]]).into();
        counter.divide(groups, filling_a_vector, group_size(self.launch.header()), |groups, counting| {
            match counting.and_then(|code| GroupRunner::new(self.launch, code).ok()) {
                // SAFETY: the caller's promise, and the code was compiled for the same launches.
                Some(mut other) => unsafe { other.call(grid, groups) },
                // SAFETY: the caller's promise.
                None => unsafe { self.call(grid, groups) },
            }
        });
    }

    /// # Safety
    ///
    /// The memory that the record names is valid.
    unsafe fn call(&mut self, grid: Grid, groups: Range<u64>) {
        let scratch = self.scratch.as_ref().map_or(std::ptr::null_mut(), Mapping::start);
        let _mode = KernelMode::enter(self.code.artifact.flushes_denormals);
        // SAFETY: the compiler gave the entry this type, for records like this one and scratch memory of this size.
        unsafe {
            let entry = std::mem::transmute::<*const (), Entry>(self.code.code.entry());
            let work = || grid.boxes(groups).for_each(|groups| entry(self.launch.record().as_ptr(), scratch, &groups));
            let work = || match self.since {
                Some(since) => running::run(self.launch, self.code, since, work),
                None => work(),
            };
            match (self.own_stack, &self.scratch) {
                (size @ 1.., Some(mapping)) => psm::on_stack(scratch.add(mapping.size() - size), size, work),
                _ => work(),
            }
        }
    }
}

impl Drop for GroupRunner<'_> {
    fn drop(&mut self) {
        if let Some(scratch) = self.scratch.take().filter(|scratch| scratch.size() <= KEPT_SCRATCH) {
            let _ = SCRATCH.try_with(|kept| kept.set(Some(scratch)));
        }
    }
}
