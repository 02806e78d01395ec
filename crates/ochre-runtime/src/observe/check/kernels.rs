//! Runs instrumented kernels in place of the program's own.
//!
//! Each is a program of its own, with its own variants and its own keys in the disk cache. The original still answers
//! every query, and owns the program-scope variables.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use ochre_check::order::Footprint;
use ochre_check::{Bound, Buffer, CheckKind, FAULT_TABLE_WORDS, Instrumented, Listener, Pages, Picture, Report};
use ochre_device::{Allocation, Launch, Placement, timed};
use ochre_ir::launch::{Header, Image, LOCAL_ALIGN};
use ochre_ir::{FileId, ImageAccess, ImageKind, ParamKind};
use ochre_jit::{Executable, LaunchShape, LinkedProgram, Variants};
use ochre_os::lock;

use super::commands::{self, Memory, Touches, footprint};
use super::nested::NestedChecks;
use super::{LEDGER, kinds};
use crate::observe::caller::Caller;
use crate::program::DeviceProgram;
use crate::{Access, Context, Mem, Object, Result, cl, error};

/// The instrumented form of each of a program's kernels, once it has been launched.
pub(crate) struct ProgramRecord(Vec<OnceLock<Arc<Checked>>>);

impl ProgramRecord {
    pub fn new(executable: &Executable) -> ProgramRecord {
        ProgramRecord(vec![OnceLock::new(); if super::is_on() { executable.kernels().len() } else { 0 }])
    }

    fn checked(&self, executable: &Executable, kernel: usize) -> Result<Arc<Checked>> {
        if let Some(known) = self.0[kernel].get() {
            return Ok(Arc::clone(known));
        }
        let new = Arc::new(Checked::new(executable.linked(), kernel)?);
        Ok(Arc::clone(self.0[kernel].get_or_init(|| new)))
    }
}

/// The instrumented form of one kernel on one device.
struct Checked {
    variants: Variants,
    record_size: usize,
    instrumented: Arc<Instrumented>,
    /// Empty tables of faults, for a device that cannot call the host.
    tables: Mutex<Vec<Box<dyn Allocation>>>,
}

impl Checked {
    fn new(linked: &LinkedProgram, kernel: usize) -> Result<Checked> {
        let (source, name) = (linked.program.module(), &linked.program.kernels()[kernel].name);
        let failure = |cause: String| error!(OutOfResources, "kernel '{name}' cannot be checked: {cause}");
        ochre_jit::compiler::run(|| {
            let (target, listing) = (linked.device.description().target, &linked.listing);
            let line = |file: FileId, line| {
                Some((listing.line(file, line)?, listing.0[file.as_u32() as usize].is_preprocessed))
            };
            let instrument = || ochre_check::instrument(source, kernel, kinds(), &target, &line);
            let (module, instrumented) = timed("instrument", instrument);
            if cfg!(debug_assertions) {
                ochre_ir::verify(&module).map_err(|fault| failure(fault.to_string()))?;
            }
            // Sites are numbered by their positions, in which equal programs may differ.
            let inputs = (kinds(), postcard::to_stdvec(&module.functions).unwrap_or_default());
            let record_size = module.kernels[0].record_size as usize;
            let variants = linked.derive(module, inputs).map_err(failure)?;
            Ok(Checked { variants, record_size, instrumented: Arc::new(instrumented), tables: Mutex::default() })
        })
    }
}

/// What a parameter has been given.
#[derive(Clone, Copy)]
pub(crate) enum Given {
    Other,
    Null,
    /// The next of the launch's memory objects.
    Memory,
    Shared(u64),
    /// So many bytes.
    Local(u64),
}

/// What all runs of one plan share.
pub(crate) struct CheckedPlan {
    kernel: Arc<Checked>,
    place: usize,
    given: Vec<Given>,
    /// For each parameter, where its shadow starts in local memory.
    local_shadows: Vec<u64>,
}

impl CheckedPlan {
    /// Adds the shadows to the shape and to the local memory that the arguments take.
    pub fn new(
        executable: &DeviceProgram,
        place: usize,
        given: Vec<Given>,
        shape: &mut LaunchShape,
        local_size: &mut u64,
    ) -> Result<Arc<CheckedPlan>> {
        let (kernel, mut local_shadows) = (executable.record.checked(executable, place)?, vec![0; given.len()]);
        if kinds().has(CheckKind::Uninitialized) {
            let params = &executable.kernels()[place].params;
            shape.add_shadows(|offset| {
                kernel.instrumented.shadow_field(params.iter().position(|it| it.offset == offset)?)
            });
            for (start, given) in local_shadows.iter_mut().zip(&given) {
                let Given::Local(size) = given else { continue };
                *start = local_size.next_multiple_of(LOCAL_ALIGN);
                *local_size = *start + size.next_multiple_of(8);
            }
        }
        Ok(Arc::new(CheckedPlan { kernel, place, given, local_shadows }))
    }

    /// The variants that run in the kernel's place, and the size of their launch record.
    pub fn code(&self) -> (&Variants, usize) {
        (&self.kernel.variants, self.kernel.record_size)
    }

    /// What a parameter stands for, if that does not depend on any object.
    pub(super) fn plain_bound(&self, index: usize) -> Bound {
        match self.given[index] {
            Given::Null => Bound::Null,
            Given::Local(size) => Bound::Local { size, shadow: self.local_shadows[index] },
            _ => Bound::Unknown,
        }
    }

    /// Starts a run's records. `allocations` gives the memory that a pointer from elsewhere may lead into.
    pub(super) fn begin(
        &self,
        header: Header,
        bounds: Vec<Bound>,
        allocations: impl FnOnce() -> Vec<Range<u64>>,
        enqueuer: &Arc<Caller>,
    ) -> Box<ochre_check::Launch> {
        lock(LEDGER.get()).count_launch();
        let instrumented = &self.kernel.instrumented;
        let shared = if instrumented.looks_up_pointers() { allocations() } else { Vec::new() };
        ochre_check::Launch::new(instrumented, header, bounds, shared, Arc::clone(enqueuer) as _)
    }
}

/// A launch reports through the call that enqueued it.
impl Listener for Caller {
    fn report(&self, key: u64, count: u64, make: &dyn Fn() -> Report) {
        super::report(key, count, &|| Report { launched_at: self.place("the kernel was launched here"), ..make() });
    }

    fn unchecked(&self, what: &str) {
        super::unchecked(what);
    }
}

/// A footprint that has been promised to a memory's history.
struct Promise {
    memory: Memory,
    /// Where the object starts in that memory.
    start: u64,
    footprint: Arc<OnceLock<Footprint>>,
}

/// One run of a checked kernel.
pub(crate) struct CheckedRun {
    plan: Arc<CheckedPlan>,
    context: Arc<Context>,
    enqueuer: Arc<Caller>,
    /// For each parameter.
    promises: Vec<Option<Promise>>,
    launch: Option<Box<ochre_check::Launch>>,
    shadows: Vec<Arc<Pages>>,
    table: Option<Box<dyn Allocation>>,
}

impl CheckedRun {
    pub fn new(plan: &Arc<CheckedPlan>, context: &Arc<Context>) -> Box<CheckedRun> {
        let (promises, context) = (plan.given.iter().map(|_| None).collect(), Arc::clone(context));
        Box::new(CheckedRun {
            plan: Arc::clone(plan),
            context,
            enqueuer: Arc::new(Caller::new()),
            promises,
            launch: None,
            shadows: Vec::new(),
            table: None,
        })
    }

    pub fn touches(&mut self, executable: &DeviceProgram, memories: &[Arc<Mem>], touches: &mut Touches) {
        let (kernel, mut memories) = (&executable.kernels()[self.plan.place], memories.iter());
        for (index, (param, given)) in kernel.params.iter().zip(&self.plan.given).enumerate() {
            let (memory, ranges) = match *given {
                Given::Memory if let Some(mem) = memories.next() => {
                    mem.check_not_released(format_args!("argument '{}' of kernel '{}'", param.name, kernel.name));
                    let Some(memory) = mem.history() else { continue };
                    (memory, mem.places([mem.whole(Access::Read).range]))
                }
                Given::Shared(address) if let Some(range) = self.context.allocations.bounds(address) => {
                    (commands::host_memory(), vec![range])
                }
                _ => continue,
            };
            let (reads, writes) = match param.kind {
                ParamKind::Image(_, access) => (access != ImageAccess::WriteOnly, access != ImageAccess::ReadOnly),
                ParamKind::Buffer(_) => self.plan.kernel.instrumented.may_access(index),
                _ => continue,
            };
            let can_tell = kinds().watches() && matches!(param.kind, ParamKind::Buffer(_));
            let exact = (can_tell && touches.matters(memory)).then(Arc::default);
            // Programs carve many arrays out of one shared allocation.
            if exact.is_none() && matches!(given, Given::Shared(_)) {
                continue;
            }
            let promise = |footprint| Promise { memory: Arc::clone(memory), start: ranges[0].start, footprint };
            self.promises[index] = exact.clone().map(promise);
            let names = Some((kernel.name.clone(), param.name.clone()));
            touches.push(memory, footprint(ranges, reads, writes), None, names, exact);
        }
    }

    /// Completes the launches' records.
    pub fn start(&mut self, executable: &DeviceProgram, memories: &[Arc<Mem>], launches: &mut [Launch]) -> Result<()> {
        let Some(header) = launches.first().map(|launch| launch.header) else { return Ok(()) };
        let (plan, mut memories) = (Arc::clone(&self.plan), memories.iter());
        let mut bounds = Vec::new();
        for (index, given) in plan.given.iter().enumerate() {
            let wants_footprint = self.promises[index].is_some();
            bounds.push(match *given {
                Given::Memory if let Some(mem) = memories.next() => self.bind(executable, index, mem)?,
                Given::Shared(address) if let Some(range) = self.context.allocations.bounds(address) => {
                    Bound::Buffer(Buffer { range, address, is_shared: true, wants_footprint, ..Buffer::default() })
                }
                _ => plan.plain_bound(index),
            });
        }
        // What is written through a buffer's address is not followed.
        memories.for_each(|mem| mem.define([mem.whole(Access::Read).range]));
        if !executable.device.description().target.host_calls {
            let spare = lock(&plan.kernel.tables).pop();
            self.table = Some(spare.map_or_else(|| new_table(executable), Ok)?);
        }
        let run =
            self.launch.insert(plan.begin(header, bounds, || self.context.allocations.all_bounds(), &self.enqueuer));
        for launch in launches {
            run.complete_record(launch.record.bytes_mut(), self.table.as_ref().map(|table| table.address()));
        }
        Ok(())
    }

    /// For a kernel that has started, and may enqueue others.
    pub fn for_descendants(&self) -> Option<NestedChecks> {
        Some(NestedChecks::new(self.launch.as_ref()?, &self.context, &self.enqueuer))
    }

    fn bind(&mut self, executable: &DeviceProgram, index: usize, mem: &Mem) -> Result<Bound> {
        let (device, place) = (&executable.device, self.plan.place);
        let (kernel, kind) = (&executable.kernels()[place], executable.kernels()[place].params[index].kind);
        // What an image function or an enqueued kernel writes is not seen.
        let is_followed =
            self.plan.kernel.instrumented.follows_writes(index) && !executable.usage(place)?.device_queues;
        if !is_followed && !matches!(kind, ParamKind::Image(_, ImageAccess::ReadOnly)) {
            if matches!(kind, ParamKind::Buffer(_)) && mem.may_be_uninitialized() {
                super::unchecked(&format!("uninitialized values in the buffers of kernel '{}'", kernel.name));
            }
            mem.define([mem.whole(Access::Read).range]);
        }
        Ok(match kind {
            ParamKind::Image(kind, _) => Bound::Image(picture(kind, &mem.image_argument(device)?)),
            ParamKind::Buffer(_) => {
                let (address, shadow) = (mem.address(device)?, mem.shadow());
                self.shadows.extend(shadow.as_ref().map(|(pages, _)| Arc::clone(pages)));
                Bound::Buffer(Buffer {
                    range: address..address + mem.size() as u64,
                    address,
                    is_read_only: mem.flags() & cl::CL_MEM_READ_ONLY != 0,
                    is_write_only: mem.flags() & cl::CL_MEM_WRITE_ONLY != 0,
                    is_shared: false,
                    shadow: shadow.map(|(_, address)| address),
                    wants_footprint: self.promises[index].is_some(),
                })
            }
            _ => Bound::Unknown,
        })
    }

    /// Call it when the launches are complete.
    pub fn finish(&mut self) {
        if let (Some(launch), Some(table)) = (&self.launch, self.table.take()) {
            // SAFETY: pinned memory is the host's too, and the launches that had it are over.
            launch
                .read_table(unsafe { std::slice::from_raw_parts_mut(table.address() as *mut u64, FAULT_TABLE_WORDS) });
            lock(&self.plan.kernel.tables).push(table);
        }
        self.keep_promises();
        self.launch = None;
        super::flush();
    }

    /// A kernel that has not run has touched nothing.
    fn keep_promises(&mut self) {
        for (index, promise) in self.promises.iter_mut().enumerate() {
            let Some(Promise { memory, start, footprint }) = promise.take() else { continue };
            footprint
                .get_or_init(|| self.launch.as_ref().and_then(|run| run.footprint(index, start)).unwrap_or_default());
            commands::review(&memory);
        }
    }
}

impl Drop for CheckedRun {
    fn drop(&mut self) {
        self.keep_promises();
    }
}

fn new_table(executable: &DeviceProgram) -> Result<Box<dyn Allocation>> {
    let table = executable.device.backend().allocate(8 * FAULT_TABLE_WORDS, Placement::Pinned)?;
    // SAFETY: pinned memory is the host's too, and this is new.
    unsafe { (table.address() as *mut u64).write_bytes(0, FAULT_TABLE_WORDS) };
    Ok(table)
}

pub(super) fn picture(kind: ImageKind, image: &Image) -> Picture {
    let sizes = match kind {
        ImageKind::D1 | ImageKind::D1Buffer => vec![image.width],
        ImageKind::D1Array => vec![image.width, image.array_size],
        ImageKind::D2 | ImageKind::D2Depth => vec![image.width, image.height],
        ImageKind::D2Array | ImageKind::D2ArrayDepth => vec![image.width, image.height, image.array_size],
        ImageKind::D3 => vec![image.width, image.height, image.depth],
    };
    Picture { address: image.data, sizes }
}
