//! Internal to Ochre: what the runtime asks of a device.
//!
//! The runtime orders commands, moves data between memories and picks the thread that submits. A device only does
//! [`Work`] on a [`Stream`]: either inside `submit`, as the CPU does, or later and in order, as a GPU does.

mod compile;
pub mod compilers;
mod description;
mod error;
mod launch;
mod memo;
pub mod running;

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

pub use compile::{Request, Stage, timed};
pub use description::{Description, DeviceKind, Svm};
pub use error::{Cause, Code, Error, Result, catch};
pub use launch::{Launch, Pattern, Record, VariantSource};
pub use memo::Memo;
use ochre_ir::launch::{Header, Image};
use ochre_opt::Program;
use ochre_profile::Note;
/// The API's types and constants.
pub use opencl_sys as cl;

/// Every allocation starts at a multiple of this many bytes, and so does every sub-buffer.
pub const ALIGNMENT: usize = 128;

/// The methods that compile are called on a large stack, where a panic becomes an error.
pub trait Device: Send + Sync {
    /// Answers without initialising anything: the loader asks in every process.
    fn kind(&self) -> DeviceKind;

    /// May initialise the device. One that fails to start says so with `available`.
    fn description(&self) -> &Description;

    /// The size of the processor's vector registers. `None` for a device whose threads are scalar.
    fn vector_bytes(&self) -> Option<u32> {
        None
    }

    /// Compiles one variant of a kernel to bytes that the disk cache can keep.
    fn compile(&self, request: Request<'_>) -> Result<Vec<u8>>;

    /// Compiles as far as `stage`, for people to read.
    fn emit(&self, request: Request<'_>, stage: Stage) -> Result<String>;

    /// Says what [`Device::compile`] makes of the kernel's lines.
    fn explain(&self, _request: Request<'_>) -> Result<Vec<Note>> {
        Ok(Vec::new())
    }

    /// From now on runs a small share of a variant's work-groups in code that counts what they do, and reports each
    /// count. `request` is the one that the variant was made for.
    fn count_work(&self, _request: Request<'_>, _variant: &dyn Variant, _report: running::CountSink) -> Result<()> {
        Ok(())
    }

    /// Finds, while a program is linked, what would keep it from compiling later. The sentence joins the build log.
    fn check(&self, _program: &Program) -> Result<()> {
        Ok(())
    }

    /// The largest work-group that a kernel advises. Larger ones run too, up to the device's limit, but may be slow.
    fn largest_good_group(&self, _program: &Program, _kernel: usize) -> Result<usize> {
        Ok(self.description().max_work_group_size)
    }

    /// The local memory that the device advises a work-group to keep within. The description has the limit.
    fn good_local_memory(&self) -> u64 {
        self.description().local_memory
    }

    /// Whether code for this launch's local size may be so much better that it is worth a wait for the compiler.
    fn gains_from_local_size(&self, _header: &Header) -> bool {
        true
    }

    /// Whether it is worth asking [`Device::merits_full_variant`] about a launch.
    fn is_large_launch(&self, _header: &Header) -> bool {
        false
    }

    /// Whether a kernel whose first launch is like this should have its full variant from the start. `request` is for
    /// its quick one.
    fn merits_full_variant(&self, _request: Request<'_>, _header: &Header) -> bool {
        false
    }

    /// A local size for a launch that names none. It divides `global_size`, which has no zero.
    fn choose_local_size(&self, program: &Program, kernel: usize, global_size: [u64; 3]) -> [u32; 3];

    /// Makes what `compile` returned launchable, perhaps in another process with the same `target_id`.
    fn load(&self, compiled: &[u8]) -> Result<Arc<dyn Variant>>;

    /// `size` is not 0, and the contents are undefined. A device that uses host memory treats all placements alike.
    fn allocate(&self, size: usize, placement: Placement) -> Result<Box<dyn Allocation>>;

    /// Makes a 2D image known to the texture units, if the device has any that filter it well.
    fn textures(&self, _image: &Image) -> Option<Box<dyn Textures>> {
        None
    }

    /// A stream that uses these compute units: all of them, except for a sub-device.
    fn stream(&self, units: Range<u32>) -> Result<Box<dyn Stream>>;

    /// Calls `work` on this thread, and on as many of these compute units as are free. The calls may all submit to
    /// one stream. Only a device with `device_queues` is asked.
    fn in_parallel(&self, _units: &Range<u32>, work: &(dyn Fn() + Sync)) {
        work();
    }
}

/// A launchable variant of a kernel. The device that loaded it downcasts it. It outlives its launches.
pub trait Variant: Any + Send + Sync {
    /// Whether a work-group may wait for another, on a device that works inside `submit`. The launches that make up one
    /// range are then submitted to one stream all at once, each by a thread of its own.
    fn groups_wait(&self) -> bool {
        false
    }

    /// Roughly how long a launch would take by the clock, from the code or from earlier launches.
    fn expected_time(&self, _header: &Header, _record: &[u8]) -> Option<std::time::Duration> {
        None
    }

    /// Tells a full variant, before it runs, of the one that it takes over from. A device that races forms by itself
    /// keeps that one in the race.
    fn follow(&self, _earlier: &dyn Variant) {}

    /// The choices that shaped its code, in the device's own words.
    fn schedule(&self) -> &str {
        ""
    }

    /// Other schedules that may be faster, the most promising first. They are raced by [`Launch::report_lap`].
    fn rivals(&self) -> &[String] {
        &[]
    }

    /// The lines that its instructions came from, if kernels are [watched](running::watch) and run in the process.
    fn lines(&self) -> Option<&running::LineTable> {
        None
    }

    /// The number of the form that the latest launch ran in, on a device that tries several.
    fn latest_form(&self) -> u8 {
        0
    }

    /// What that form takes of the hardware, in a launch with this header.
    fn resources(&self, _header: &Header) -> Vec<Note> {
        Vec::new()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// The device's own memory.
    Device,
    /// Host memory that the device copies at full speed, and that its kernels can reach at the same address.
    Pinned,
    /// The host and kernels use one address, and no command is needed to move the data. See [`Allocation::migrates`].
    Shared,
}

/// Memory that is freed on drop. The runtime drops it only after the work that uses it is complete.
pub trait Allocation: Send + Sync {
    /// A multiple of [`ALIGNMENT`].
    fn address(&self) -> u64;

    /// Whether it is [`Placement::Shared`] memory whose pages move to the device or the host that touches them.
    fn migrates(&self) -> bool {
        false
    }
}

/// The runtime drops it only after the work that uses it is complete, and before the image's memory.
pub trait Textures: Send + Sync {
    /// For [`Image::textures`].
    fn handles(&self) -> [u64; 2];
}

/// Rows of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rows {
    pub address: u64,
    /// The host can follow the address: it is the program's own memory, or `Pinned`, or `Shared` and stays put.
    pub on_host: bool,
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

/// An `extent` is the bytes in a row, the rows in a slice, and the slices. None is 0.
#[derive(Clone, Copy)]
pub enum Work<'a> {
    /// The two sides share no byte, and both may be on the host.
    Copy {
        from: Rows,
        to: Rows,
        extent: [usize; 3],
    },
    /// Each row is a whole number of patterns, whose size is a power of two up to 128.
    Fill {
        to: Rows,
        extent: [usize; 3],
        pattern: &'a [u8],
    },
    Launch(&'a Launch),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Done,
    /// The work is complete once a later [`Stream::fence`] is.
    Running,
}

impl Progress {
    /// The progress of two pieces of work together.
    pub fn and(self, other: Progress) -> Progress {
        if self == Progress::Done { other } else { self }
    }
}

/// Does work in the order of submission. One thread at a time calls a stream; different streams run concurrently.
pub trait Stream: Send + Sync {
    /// Whether `submit` is sure to return soon, and should within some microseconds, so that the thread that enqueues may call it.
    /// Other work is submitted by a thread that waits for it, or else by one of the runtime's.
    fn is_quick(&self, work: &Work<'_>) -> bool;

    /// As [`Stream::is_quick`], for decisions in which a guess that proves wrong costs only speed.
    fn seems_quick(&self, work: &Work<'_>) -> bool {
        self.is_quick(work)
    }

    /// Starts the work, or does it: the calling thread is the device's to use as one of its workers.
    ///
    /// # Safety
    ///
    /// The memory that the work names, and the variant, stay valid until it is complete.
    unsafe fn submit(&self, work: &Work<'_>) -> Result<Progress>;

    /// Submits each piece in turn.
    ///
    /// # Safety
    ///
    /// As for [`Stream::submit`].
    unsafe fn submit_all(&self, works: &[Work<'_>]) -> Result<Progress> {
        // SAFETY: the caller's promise.
        works.iter().try_fold(Progress::Done, |so_far, work| Ok(so_far.and(unsafe { self.submit(work)? })))
    }

    /// Submits a sequence that will come again with the same memo, where a device may keep a faster way to do it.
    ///
    /// # Safety
    ///
    /// As for [`Stream::submit`].
    unsafe fn replay(&self, works: &[Work<'_>], _memo: &Memo) -> Result<Progress> {
        // SAFETY: the caller's promise.
        unsafe { self.submit_all(works) }
    }

    /// Starts to move pages of an allocation that [migrates](Allocation::migrates) to this device or to the host,
    /// which is faster than having each fetched when it is touched. No result depends on it.
    fn migrate(&self, _addresses: Range<u64>, _to_host: bool) -> Result<Progress> {
        Ok(Progress::Done)
    }

    /// A fence behind all work submitted so far, which knows its time if `timed`.
    /// A device whose work is always [`Progress::Done`] has none.
    fn fence(&self, _timed: bool) -> Result<Option<Arc<dyn Fence>>> {
        Ok(None)
    }

    /// A timed fence that the device may place as late as the start of the next work. Only its time is asked for.
    fn start_fence(&self) -> Result<Option<Arc<dyn Fence>>> {
        self.fence(true)
    }

    /// Holds later work back until a fence of another stream of this device is complete, without blocking the host.
    fn wait_for(&self, fence: &dyn Fence) -> Result<()> {
        fence.wait()
    }
}

/// A point in a stream. Any thread may use it, and several at once.
pub trait Fence: Any + Send + Sync {
    /// Blocks until the work before the fence is complete, spinning for microseconds at most.
    fn wait(&self) -> Result<()>;

    /// Whether `wait` would return at once, with or without an error.
    fn is_complete(&self) -> bool;

    /// When the device passed a timed fence that is complete, on the clock of [`ochre_os::now`].
    fn time(&self) -> Result<u64>;
}

/// Waits for all that has been submitted to a stream.
pub fn synchronize(stream: &dyn Stream) -> Result<()> {
    stream.fence(false)?.map_or(Ok(()), |fence| fence.wait())
}
