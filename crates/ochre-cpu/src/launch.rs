//! Runs a launch: alone if it is short, and else with the pool, in boxes that shrink towards the end.

use std::any::Any;
use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use ochre_device::running::{self, LineTable};
use ochre_device::{Launch, Result, Variant, compilers, error};
use ochre_ir::launch::Header;
use ochre_llvm::LoadedCode;
use ochre_os::{Mapping, PAGE, lock, now, stack_room};
use ochre_simd::Grain;

use crate::compile::Artifact;
use crate::cores::compute_units;
use crate::counting::Counter;
use crate::grid::{Grid, GroupBox};
use crate::pool;
use crate::shares::Shares;
use crate::system::KernelMode;
use crate::tools::Registration;

/// The most that all work-items of a quick launch may run together: about a millisecond's worth, without vectors.
const QUICK_INSTRUCTIONS: u64 = 1 << 20;

// Times are in nanoseconds.

const CYCLES_PER_NANOSECOND: f32 = 3.0;
/// The work that it takes to repay another thread. A launch that needs no second thread is quick.
const TIME_PER_THREAD: u64 = 8_000;
/// Timing a launch this short would add much to it, so one in [`TRIVIAL_SAMPLE`] stands for the others.
const TRIVIAL_TIME: u64 = 500;
const TRIVIAL_SAMPLE: u64 = 7;
/// About how long a thread waits for a processor that it shares.
const TIME_SLICE: u64 = 3_000_000;
/// A box takes at least so long, to repay its claim, and at most so long, to let better code or another worker in.
const SHORTEST_BOX: u64 = 1_500;
const LONGEST_BOX: u64 = 10_000_000;
/// A thread tells the runtime of its time when the launch ends, or when it has this much to tell.
const CHARGE_INTERVAL: u64 = 20_000_000;
/// With so many rows of groups for each slot, boxes are made of whole rows.
const ROWS_PER_THREAD: u64 = 32;
/// With so many for each slot, boxes are made of the tiles that the code runs at once.
const TILES_PER_THREAD: u64 = 2;

/// What the functions of the host that a kernel calls, and a signal's handler, may take of its stack.
const HOST_STACK: usize = 128 << 10;
/// A masked store with no lane takes hundreds of cycles, for as long as its page has never been written.
const TOUCHED_SCRATCH: usize = 256 << 10;
/// A thread keeps scratch memory of up to this size for the next launch.
const KEPT_SCRATCH: usize = 32 << 20;

type Entry = unsafe extern "C" fn(record: *const u8, scratch: *mut u8, groups: *const GroupBox);

pub struct Loaded {
    artifact: Artifact,
    /// Dropped before the code, so that a debugger never knows of code that is gone.
    registration: Registration,
    code: LoadedCode,
    /// The picoseconds that a work-item has lately taken; 0 before the first launch.
    pace: AtomicU64,
    /// Counts trivial launches, roughly.
    trivial: AtomicU64,
    /// Runs a few of the groups in this code's place, for the profiler.
    pub counter: OnceLock<Box<Counter>>,
}

impl Variant for Loaded {
    fn groups_wait(&self) -> bool {
        self.artifact.groups_wait
    }

    fn expected_time(&self, header: &Header, record: &[u8]) -> Option<Duration> {
        let groups = Grid::of(header, [0, 1, 2]).groups();
        let items = groups.saturating_mul(group_size(header));
        let from_code = || {
            let instructions = self.artifact.length.as_ref()?.guess_per_item(header, record)?.saturating_mul(items);
            Some((instructions as f32 * self.artifact.cycles_per_instruction / CYCLES_PER_NANOSECOND) as u64)
        };
        let time = self.estimate(items).or_else(from_code)?;
        Some(Duration::from_nanos(time / groups.min(compute_units().into())))
    }

    fn schedule(&self) -> &str {
        &self.artifact.schedule
    }

    fn rivals(&self) -> &[String] {
        &self.artifact.rivals
    }

    fn lines(&self) -> Option<&LineTable> {
        self.registration.lines.as_ref()
    }
}

impl Loaded {
    pub fn new(artifact: Artifact, registration: Registration, code: LoadedCode) -> Loaded {
        Loaded {
            artifact,
            registration,
            code,
            counter: OnceLock::new(),
            pace: AtomicU64::new(0),
            trivial: AtomicU64::new(0),
        }
    }

    fn best(launch: &Launch) -> &Loaded {
        (launch.variant() as &dyn Any).downcast_ref().expect("a launch runs on the device that loaded its variants")
    }

    fn grid(&self, launch: &Launch) -> Grid {
        Grid::of(launch.header(), self.artifact.grain.order)
    }

    fn items(&self, launch: &Launch) -> u64 {
        self.grid(launch).groups().saturating_mul(group_size(launch.header()))
    }

    /// The size of the stack that the code needs behind its scratch memory: 0 if it fits the thread's own, as it mostly
    /// does, since private data lies in scratch memory and frames hold little but spilled registers.
    fn own_stack(&self) -> usize {
        let needed = (self.artifact.stack_bytes as usize).saturating_mul(2).saturating_add(HOST_STACK);
        if needed <= stack_room() { 0 } else { needed.saturating_add(HOST_STACK) & !(PAGE - 1) }
    }

    /// How long so many work-items should take one thread.
    fn estimate(&self, items: u64) -> Option<u64> {
        Some(self.pace.load(Relaxed)).filter(|&pace| pace > 0).map(|pace| pace.saturating_mul(items) / 1000)
    }

    fn seems_quick(&self, items: u64) -> bool {
        self.estimate(items).is_some_and(|time| time < 2 * TIME_PER_THREAD) && !self.artifact.groups_wait
    }

    fn samples_trivial_launch(&self) -> bool {
        let count = self.trivial.load(Relaxed) + 1;
        self.trivial.store(count, Relaxed);
        count.is_multiple_of(TRIVIAL_SAMPLE)
    }

    /// Too low an estimate wastes cores and too high a one only microseconds, so it rises at once and falls slowly.
    fn learn(&self, items: u64, time: u64) {
        let (old, new) = (self.pace.load(Relaxed), (time.saturating_mul(1000) / items).max(1));
        self.pace.store(new.max(old / 2 + new / 2), Relaxed);
    }
}

fn group_size(header: &Header) -> u64 {
    header.local_size.into_iter().map(u64::from).product()
}

/// Whether earlier launches suggest that this one needs no second thread.
pub fn seems_quick(launch: &Launch) -> bool {
    let code = Loaded::best(launch);
    code.seems_quick(code.items(launch))
}

/// Whether a launch seems quick, and is also proved not to be long whatever its data.
pub fn is_quick(launch: &Launch) -> bool {
    let code = Loaded::best(launch);
    let items = code.items(launch);
    let per_item = || code.artifact.length.as_ref()?.per_item(launch.header(), launch.record());
    code.seems_quick(items) && per_item().is_some_and(|per_item| per_item.saturating_mul(items) <= QUICK_INSTRUCTIONS)
}

/// # Safety
///
/// The memory that the record names is valid.
pub unsafe fn run(launch: &Launch, units: &Range<u32>) -> Result<()> {
    let code = Loaded::best(launch);
    let grid = code.grid(launch);
    let (groups, items) = (grid.groups(), grid.groups() * group_size(launch.header()));
    let most_slots = groups.min(units.len() as u64);
    let mut estimate = code.estimate(items).filter(|_| !code.artifact.groups_wait);
    let mut runner = GroupRunner::new(launch, code)?;
    let (mut done, mut time) = (0, 0);

    let is_trivial = groups == 1 && estimate.is_some_and(|time| time < TRIVIAL_TIME);
    if is_trivial && !code.samples_trivial_launch() {
        // SAFETY: the caller's promise.
        unsafe { runner.run(grid, 0..1) };
        return Ok(());
    }
    if groups == 1 || estimate.is_some_and(|time| time < 2 * TIME_PER_THREAD) {
        // New arguments may have made the kernel slow, so try a part before giving up on help.
        let (start, part) = (now(), if most_slots > 1 { groups.div_ceil(8) } else { groups });
        // SAFETY: the caller's promise.
        unsafe { runner.run(grid, 0..part) };
        (done, time) = (part, now() - start);
        estimate = Some((time / part).saturating_mul(groups - part));
        if done < groups && estimate < Some(4 * TIME_PER_THREAD) {
            // SAFETY: the caller's promise.
            unsafe { runner.run(grid, part..groups) };
            (done, time) = (groups, now() - start);
        }
    }
    let mut uncharged = if is_trivial { time * TRIVIAL_SAMPLE } else { time };
    if done < groups {
        let slots = estimate.map_or(most_slots, |time| useful_slots(time, most_slots)) as usize;
        let division = Division::new(launch, code, done..groups, slots, estimate);
        let runner = Mutex::new(runner);
        let help = |share| {
            // A thread that finds no memory leaves the work to the others.
            if let Ok(mut runner) = GroupRunner::new(launch, code) {
                // SAFETY: the caller's promise.
                unsafe { division.work(share, &mut runner, || ()) };
            }
        };
        pool::share(units, slots, &|slot| {
            if slot.index() > 0 {
                return help(slot.index());
            }
            // A group may wait for as many others as there are compute units, and a worker that is busy with another
            // launch may be waiting for this one. So new threads take the places of such workers.
            if code.artifact.groups_wait
                && let busy @ 1.. = slot.give_up_on_busy_workers()
            {
                ochre_os::in_parallel("ochre-worker", 1 + busy, &|| help(0));
            }
            // SAFETY: the caller's promise.
            unsafe { division.work(0, &mut lock(&runner), || slot.recruit()) };
        });
        time += division.time.into_inner();
        uncharged += division.uncharged.into_inner();
    }
    code.learn(items, time);
    // A longer launch has reported its laps as it went, and may have changed its code between them.
    if !is_trivial && uncharged == time {
        launch.report_lap(code, items, Duration::from_nanos(time));
    }
    launch.charge(Duration::from_nanos(uncharged));
    Ok(())
}

/// The threads for work of this length. One that shared a processor with a compiler would hold a short launch up.
fn useful_slots(time: u64, most: u64) -> u64 {
    let taken = if time / most < TIME_SLICE { compilers::count() } else { 0 };
    let free = compute_units().saturating_sub(taken).max(1);
    (time / TIME_PER_THREAD).clamp(1, most.min(free.into()))
}

/// A launch that several threads work on. A piece is a run of groups that is never split.
struct Division<'a> {
    launch: &'a Launch,
    code: &'a Loaded,
    groups: Range<u64>,
    piece: u64,
    shares: Shares,
    share_size: u64,
    /// The expected time of a share.
    estimate: Option<u64>,
    time: AtomicU64,
    uncharged: AtomicU64,
}

impl<'a> Division<'a> {
    fn new(launch: &'a Launch, code: &'a Loaded, groups: Range<u64>, slots: usize, estimate: Option<u64>) -> Self {
        let (header, in_order) = (launch.header(), code.artifact.groups_wait);
        let Grain { order, tile, lanes } = code.artifact.grain;
        let [across, down] = [0, 1].map(|axis| u64::from(tile[axis].div_ceil(header.local_size[order[axis]]).max(1)));
        let (row, share) = (code.grid(launch).row(), (groups.end - groups.start) / slots as u64);
        let piece = match () {
            () if in_order => 1,
            () if groups.start == 0 && down > 1 && share / (row * down) >= TILES_PER_THREAD => row * down,
            () if groups.start == 0 && share / row >= ROWS_PER_THREAD => row,
            () if share / across >= TILES_PER_THREAD => across,
            () => share.clamp(1, lanes.div_ceil(header.local_size[order[0]]).into()),
        };
        let pieces = 0..(groups.end - groups.start).div_ceil(piece);
        Division {
            launch,
            code,
            groups,
            piece,
            share_size: pieces.end.div_ceil(slots as u64),
            // Groups that wait for earlier ones are claimed one at a time, so all earlier ones have started.
            shares: Shares::new(pieces, if in_order { 1 } else { slots }),
            estimate: estimate.map(|time| time / slots as u64),
            time: AtomicU64::new(0),
            uncharged: AtomicU64::new(0),
        }
    }

    /// How many of a share's pieces to claim, knowing that so many pieces took so long.
    fn claim_size(&self, left: u64, sample: Option<(u64, u64)>) -> u64 {
        let Some((pieces, time)) = sample.filter(|_| !self.code.artifact.groups_wait) else {
            return if self.code.artifact.groups_wait { 1 } else { self.share_size / 256 };
        };
        let lasting = |wanted: u64| pieces.saturating_mul(wanted) / time.max(1);
        let balanced = (left / 3).clamp(self.share_size / 128, self.share_size / 8);
        // Pieces that were cheap, such as those outside a bounds check, say little about the next ones.
        balanced.max(lasting(SHORTEST_BOX).min(self.share_size / 4)).min(lasting(LONGEST_BOX))
    }

    /// # Safety
    ///
    /// As for [`run`].
    unsafe fn work(&self, mut share: usize, runner: &mut GroupRunner<'_>, mut recruit: impl FnMut()) {
        let grid = self.code.grid(self.launch);
        let mut sample = self.estimate.map(|time| (self.share_size, time));
        let start = now();
        let (mut clock, mut charged, mut lap_groups) = (start, start, 0);
        while let Some(pieces) = self.shares.claim(&mut share, |left| self.claim_size(left, sample)) {
            let group = |piece: u64| (self.groups.start + piece * self.piece).min(self.groups.end);
            // SAFETY: the caller's promise.
            unsafe { runner.run(grid, group(pieces.start)..group(pieces.end)) };
            let before = std::mem::replace(&mut clock, now());
            sample = Some((pieces.end - pieces.start, clock - before));
            lap_groups += group(pieces.end) - group(pieces.start);
            recruit();
            if clock - charged > CHARGE_INTERVAL {
                let (items, time) = (
                    std::mem::take(&mut lap_groups) * group_size(self.launch.header()),
                    Duration::from_nanos(clock - charged),
                );
                self.launch.report_lap(runner.code, items, time);
                self.launch.charge(time);
                charged = clock;
                runner.upgrade();
            }
        }
        self.time.fetch_add(clock - start, Relaxed);
        self.uncharged.fetch_add(clock - charged, Relaxed);
    }
}

thread_local! {
    static SCRATCH: Cell<Option<Mapping>> = const { Cell::new(None) };
}

/// One thread's means to run groups.
struct GroupRunner<'a> {
    launch: &'a Launch,
    code: &'a Loaded,
    scratch: Option<Mapping>,
    /// The bytes at the end of `scratch` that are the stack of the code; 0 if it runs on the thread's.
    own_stack: usize,
    /// When this thread joined the launch, if kernels are watched.
    since: Option<u64>,
}

impl<'a> GroupRunner<'a> {
    fn new(launch: &'a Launch, code: &'a Loaded) -> Result<GroupRunner<'a>> {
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
    fn upgrade(&mut self) {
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
    /// As for [`run`].
    unsafe fn run(&mut self, grid: Grid, groups: Range<u64>) {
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
    /// As for [`run`].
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
