//! Living in someone else's process: threads that take none of its signals, and state that survives its `fork`.
//!
//! Locks that threads sleep on are the standard library's, which are plain futexes. A lock with a table of sleepers
//! would keep, in a forked child, threads that no longer exist.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, Once, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::thread::Builder;

use crate::{Error, Result, error};

/// Only the pages that are touched cost memory.
const COMPILER_STACK: usize = 256 << 20;
/// Neither Rust nor LLVM can go on when the heap is exhausted, so a compilation starts only with this much to spare.
/// The C library reserves 128 MB of it for a new thread.
const COMPILER_HEAP: usize = 192 << 20;
const THREAD_STACK: usize = 8 << 20;

static FORKS: AtomicU32 = AtomicU32::new(0);

/// `fork` takes these for writing, in this order, so the child finds no compiler and no global table in mid-change.
static COMPILING: RwLock<()> = RwLock::new(());
static CHANGING: RwLock<()> = RwLock::new(());

thread_local! {
    static HELD_FOR_FORK: Cell<Option<[RwLockWriteGuard<'static, ()>; 2]>> = const { Cell::new(None) };
    static IN_COMPILER: Cell<bool> = const { Cell::new(false) };
}

/// Starts to watch for `fork`.
pub(crate) fn watch_forks() {
    extern "C" fn before() {
        let guards = [&COMPILING, &CHANGING].map(|gate| gate.write().unwrap_or_else(PoisonError::into_inner));
        let _ = HELD_FOR_FORK.try_with(|held| held.set(Some(guards)));
    }
    extern "C" fn in_parent() {
        let _ = HELD_FOR_FORK.try_with(Cell::take);
    }
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Ordering::Relaxed);
        in_parent();
    }
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // SAFETY: the handlers stay loaded, because the library is linked with `-z nodelete`.
        unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    });
}

/// A number that changes in the child of each `fork`.
#[inline]
pub fn fork_count() -> u32 {
    FORKS.load(Ordering::Relaxed)
}

/// Locks a mutex. A panic that poisoned it has already been reported as an error.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A global table that no thread holds at the moment of a `fork`. Hold it briefly, and only one at a time.
pub struct ForkSafe<T>(Mutex<T>);

pub struct ForkSafeGuard<'a, T> {
    value: MutexGuard<'a, T>,
    _gate: RwLockReadGuard<'static, ()>,
}

impl<T> ForkSafe<T> {
    pub const fn new(value: T) -> Self {
        ForkSafe(Mutex::new(value))
    }

    pub fn lock(&self) -> ForkSafeGuard<'_, T> {
        let gate = CHANGING.read().unwrap_or_else(PoisonError::into_inner);
        ForkSafeGuard { value: lock(&self.0), _gate: gate }
    }
}

impl<T> Deref for ForkSafeGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for ForkSafeGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

/// A global that is made on first use, and made again in a forked child, where the old one's threads are gone.
pub struct PerProcess<T> {
    current: AtomicPtr<(u32, T)>,
    make: fn() -> T,
}

impl<T: Send + Sync> PerProcess<T> {
    /// Threads that race may each call `make`, and all but one value is dropped. So `make` starts no thread.
    pub const fn new(make: fn() -> T) -> Self {
        PerProcess { current: AtomicPtr::new(std::ptr::null_mut()), make }
    }

    #[inline]
    pub fn get(&'static self) -> &'static T {
        loop {
            let seen = self.current.load(Ordering::Acquire);
            // SAFETY: a published value is never freed.
            match unsafe { seen.as_ref() } {
                Some((forks, value)) if *forks == fork_count() => return value,
                _ => self.replace(seen),
            }
        }
    }

    #[cold]
    fn replace(&self, seen: *mut (u32, T)) {
        watch_forks();
        let new = Box::into_raw(Box::new((fork_count(), (self.make)())));
        if self.current.compare_exchange(seen, new, Ordering::AcqRel, Ordering::Acquire).is_err() {
            // SAFETY: the box was never published.
            drop(unsafe { Box::from_raw(new) });
        }
    }
}

/// Runs `start` with all signals blocked but those of faults, so that a thread made in it inherits that mask.
pub fn without_signals<R>(start: impl FnOnce() -> R) -> R {
    let (mut blocked, mut old) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `sigfillset` fills `blocked`, and `pthread_sigmask` fills `old` before it is read.
    unsafe {
        libc::sigfillset(blocked.as_mut_ptr());
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP] {
            libc::sigdelset(blocked.as_mut_ptr(), fault);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, blocked.as_ptr(), old.as_mut_ptr());
        let result = start();
        libc::pthread_sigmask(libc::SIG_SETMASK, old.as_ptr(), std::ptr::null_mut());
        result
    }
}

/// A new thread inherits its creator's rounding mode and traps, which are the program's to choose.
fn reset_floating_point() {
    unsafe extern "C" {
        fn fesetenv(environment: *const std::ffi::c_void) -> std::ffi::c_int;
    }
    // SAFETY: the address -1 is the C library's `FE_DFL_ENV`, the mode that Rust assumes.
    unsafe { fesetenv(std::ptr::without_provenance(usize::MAX)) };
}

/// Starts a thread that nobody joins.
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<()> {
    let builder = Builder::new().name(name.into()).stack_size(THREAD_STACK);
    let body = move || {
        reset_floating_point();
        body();
    };
    match without_signals(|| builder.spawn(body)) {
        Ok(_) => Ok(()),
        Err(cause) => Err(error!(OutOfHostMemory, "cannot start a thread: {cause}")),
    }
}

/// Runs `body` on this thread and on up to `threads - 1` new ones, and returns when all have. The calls share their
/// work among themselves, since a thread that cannot be started is left out.
pub fn in_parallel(name: &str, threads: usize, body: &(dyn Fn() + Sync)) {
    std::thread::scope(|scope| {
        for _ in 1..threads {
            let builder = Builder::new().name(name.into()).stack_size(THREAD_STACK);
            let body = || {
                reset_floating_point();
                body();
            };
            drop(without_signals(|| builder.spawn_scoped(scope, body)));
        }
        body();
    });
}

/// Turns a panic into an error.
#[inline]
pub fn catch<R>(body: impl FnOnce() -> Result<R>) -> Result<R> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|payload| Err(Error::from_panic(&*payload)))
}

/// Whether the limits of the process leave it so many more bytes.
fn check_room(size: usize) -> Result<()> {
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the mapping is new, and nothing else learns of it.
    let is_free = unsafe {
        let start = libc::mmap(std::ptr::null_mut(), size, access, kind | libc::MAP_NORESERVE, -1, 0);
        start != libc::MAP_FAILED && libc::munmap(start, size) == 0
    };
    crate::ensure!(is_free, OutOfHostMemory, "the compiler needs {} MB of address space; see `ulimit -v`", size >> 20);
    Ok(())
}

/// Runs a compiler on a large stack, in the default floating-point mode, and makes `fork` wait until it is done.
pub fn compile<R: Send>(body: impl FnOnce() -> Result<R> + Send) -> Result<R> {
    if IN_COMPILER.get() {
        return body();
    }
    watch_forks();
    check_room(COMPILER_STACK + COMPILER_HEAP)?;
    let _gate = COMPILING.read().unwrap_or_else(PoisonError::into_inner);
    let body = || {
        IN_COMPILER.set(true);
        reset_floating_point();
        body()
    };
    std::thread::scope(|scope| {
        let builder = Builder::new().name("ochre-compile".into()).stack_size(COMPILER_STACK);
        let thread = without_signals(|| builder.spawn_scoped(scope, body))
            .map_err(|cause| error!(OutOfHostMemory, "cannot start the compiler's thread: {cause}"))?;
        thread.join().unwrap_or_else(|payload| Err(Error::from_panic(&*payload)))
    })
}

/// The host's clock in nanoseconds, which is also every device's clock.
#[inline]
pub fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
