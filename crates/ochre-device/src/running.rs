//! Which kernel each thread of the process is running, and at which line.
//!
//! A device that runs kernels on threads says so here, and the runtime reads it when a signal arrives or a sample is
//! due. All of it is off until [`watch`] is called, which only happens under the `ochre` command.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use ochre_os::signals::{self, Signal, Thread};
use ochre_os::{PerProcess, fork_count, lock};

use crate::{Launch, Variant};

/// A stack that seems deeper than this has been damaged.
const DEEPEST_STACK: usize = 16 << 20;
const NO_SAMPLE: usize = usize::MAX;

static IS_WATCHED: AtomicBool = AtomicBool::new(false);
static SAMPLE_SINK: OnceLock<SampleSink> = OnceLock::new();
static THREADS: PerProcess<Mutex<Vec<Arc<Entry>>>> = PerProcess::new(Mutex::default);

thread_local! {
    /// With the number of the process that listed it.
    static ENTRY: RefCell<Option<(u32, Arc<Entry>)>> = const { RefCell::new(None) };
    /// What the entry holds, for a handler on this thread, which can take no lock.
    static CURRENT: Cell<Option<Lent>> = const { Cell::new(None) };
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SourceLine {
    pub file: Arc<str>,
    pub line: u32,
}

/// Each row holds from its address up to the next row's. Built-in functions have no line.
pub struct LineTable(pub Vec<(usize, Option<SourceLine>)>);

/// What some work-groups did.
#[derive(Default)]
pub struct WorkCount {
    pub items: u64,
    /// Of global memory, with each access counted.
    pub bytes_read: u64,
    pub bytes_written: u64,
    /// The part of `bytes_read` that comes from objects to which the kernel does not write.
    pub input_bytes: u64,
    /// For each line: how many lanes had work there, and how many there were.
    pub lanes: Vec<(SourceLine, u64, u64)>,
}

pub type CountSink = Box<dyn Fn(&WorkCount) + Send + Sync>;
/// Is told of a thread that has been found at a line.
pub type SampleSink = fn(&Running<'_>, &SourceLine);

/// A thread's part in a launch.
pub struct Running<'a> {
    pub launch: &'a Launch,
    pub variant: &'a dyn Variant,
    /// When this thread joined the launch, by [`ochre_os::now`].
    pub since: u64,
    /// The row of the line table where the last poke found it.
    sample: AtomicUsize,
    was_poked: AtomicBool,
}

/// The address of a [`Running`], which lies on its thread's stack above the kernel's frames.
#[derive(Clone, Copy)]
struct Lent(usize);

impl Lent {
    /// # Safety
    ///
    /// It has been read from [`CURRENT`], or from an [`Entry`] that is still locked.
    unsafe fn get<'a>(self) -> &'a Running<'a> {
        // SAFETY: `run` takes the address back from both before the value ends.
        unsafe { &*std::ptr::with_exposed_provenance(self.0) }
    }
}

struct Entry {
    thread: Thread,
    running: Mutex<Option<Lent>>,
}

/// Call it before any kernel is compiled.
pub fn watch() {
    IS_WATCHED.store(true, Relaxed);
}

#[inline]
pub fn is_watched() -> bool {
    IS_WATCHED.load(Relaxed)
}

/// Runs `work`, which is machine code of the variant, on the stack that this is called on.
pub fn run(launch: &Launch, variant: &dyn Variant, since: u64, work: impl FnOnce()) {
    let running = Running { launch, variant, since, sample: NO_SAMPLE.into(), was_poked: false.into() };
    // A thread that is ending has no entry.
    let Ok(entry) = ENTRY.try_with(own_entry) else { return work() };
    let lent = Some(Lent((&raw const running).expose_provenance()));
    CURRENT.set(lent);
    *lock(&entry.running) = lent;
    work();
    *lock(&entry.running) = None;
    CURRENT.set(None);
    if running.was_poked.load(Relaxed) {
        signals::accept_pokes();
        running.hand_in_sample();
    }
}

fn own_entry(known: &RefCell<Option<(u32, Arc<Entry>)>>) -> Arc<Entry> {
    let mut known = known.borrow_mut();
    known.take_if(|(process, _)| *process != fork_count());
    let (_, entry) = known.get_or_insert_with(|| {
        if SAMPLE_SINK.get().is_some() {
            signals::accept_pokes();
        }
        let entry = Arc::new(Entry { thread: Thread::current(), running: Mutex::default() });
        let mut threads = lock(THREADS.get());
        threads.retain(|other| Arc::strong_count(other) > 1);
        threads.push(Arc::clone(&entry));
        (fork_count(), entry)
    });
    Arc::clone(entry)
}

/// For a signal's handler: what its own thread is running.
pub fn on_this_thread(each: impl FnOnce(&Running<'_>)) {
    if let Some(lent) = CURRENT.get() {
        // SAFETY: it comes from `CURRENT`.
        each(unsafe { lent.get() });
    }
}

/// For a signal's handler: what all threads are running. `each` has to be brief.
pub fn on_all_threads(mut each: impl FnMut(&Running<'_>)) {
    for entry in lock_in_handler(THREADS.get()).iter().flat_map(|threads| threads.iter()) {
        if let Some(held) = lock_in_handler(&entry.running)
            && let Some(lent) = *held
        {
            // SAFETY: the entry is locked.
            each(unsafe { lent.get() });
        }
    }
}

/// Gives up after a while, since the thread that the signal has interrupted may be the holder.
pub fn lock_in_handler<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    const TRIES: usize = 50;
    (0..TRIES)
        .find_map(|_| mutex.try_lock().inspect_err(|_| std::thread::sleep(std::time::Duration::from_millis(1))).ok())
}

/// Call it before any kernel runs.
pub fn send_samples_to(sink: SampleSink) {
    if SAMPLE_SINK.set(sink).is_ok() {
        signals::listen_for_pokes(|signal| {
            on_this_thread(|running| running.sample.store(running.row(signal).unwrap_or(NO_SAMPLE), Relaxed))
        });
    }
}

/// Asks each thread that is running a kernel where it is, and hands in the answers to the last call.
pub fn take_samples() {
    for entry in lock(THREADS.get()).iter() {
        let held = lock(&entry.running);
        let Some(lent) = *held else { continue };
        // SAFETY: the entry is locked.
        let running = unsafe { lent.get() };
        running.hand_in_sample();
        running.was_poked.store(true, Relaxed);
        entry.thread.poke();
    }
}

impl Running<'_> {
    /// The line at which a signal has interrupted this thread.
    pub fn line(&self, signal: &Signal) -> Option<&SourceLine> {
        self.variant.lines()?.0[self.row(signal)?].1.as_ref()
    }

    /// Code that has no line, as a built-in function has none, counts for the line that called it. That is taken to be
    /// the first address of a line in the link register or on the stack.
    fn row(&self, signal: &Signal) -> Option<usize> {
        let rows = &self.variant.lines()?.0;
        let row_of = |address: usize| {
            let row = rows.partition_point(|(start, _)| *start <= address).checked_sub(1)?;
            rows[row].1.is_some().then_some(row)
        };
        let caller = |returns_to: usize| row_of(returns_to.wrapping_sub(1));
        row_of(signal.instruction).or_else(|| caller(signal.link?)).or_else(|| {
            let frames = signal.stack..std::ptr::from_ref(self).addr();
            let places = (frames.len() < DEEPEST_STACK).then_some(frames)?.step_by(size_of::<usize>());
            // SAFETY: the place lies between the stack pointer and this value, which is on the same stack.
            let read = |place: usize| unsafe { std::ptr::with_exposed_provenance::<usize>(place).read_unaligned() };
            places.map(read).find_map(caller)
        })
    }

    fn hand_in_sample(&self) {
        let row = self.variant.lines().and_then(|lines| lines.0.get(self.sample.swap(NO_SAMPLE, Relaxed)));
        if let (Some((_, Some(line))), Some(sink)) = (row, SAMPLE_SINK.get()) {
            sink(self, line);
        }
    }
}
