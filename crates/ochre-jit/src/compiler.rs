//! The place where compilers run.
//!
//! Neither Rust nor LLVM can go on when the heap is exhausted, and both would end the program. So each stage first
//! [asks](need_heap) for what an input of its size may take, and the compilation fails if the process's limits forbid it.

use std::cell::Cell;

use ochre_device::{Error, Result, ensure, error};

/// Only the pages that are touched cost memory. With less than four times this much address space, the stack gets a
/// quarter of what there is, as the rest would not hold a program that needs more.
const LARGEST_STACK: usize = 256 << 20;
const LEAST_STACK: usize = 64 << 20;
/// The C library reserves this much at a time for a thread's heap.
const HEAP_RESERVE: usize = 128 << 20;
/// What every compilation may use without asking.
const GRANTED_HEAP: usize = 64 << 20;

thread_local! {
    static IS_COMPILING: Cell<bool> = const { Cell::new(false) };
}

/// Runs a compiler on a large stack, in the default floating-point mode, and makes `fork` wait until it is done.
pub fn run<R: Send>(body: impl FnOnce() -> Result<R> + Send) -> Result<R> {
    if IS_COMPILING.get() {
        return body();
    }
    let stack = (ochre_os::free_address_space(4 * LARGEST_STACK) / 4).max(LEAST_STACK);
    if stack == LEAST_STACK {
        check_room(LEAST_STACK + HEAP_RESERVE + GRANTED_HEAP)?;
    }
    let _no_fork = ochre_os::hold_off_fork();
    let _running = ochre_device::compilers::Running::begin();
    let outcome = ochre_os::on_large_stack(c"ochre-compile", stack, || {
        IS_COMPILING.set(true);
        body()
    });
    let outcome = outcome.map_err(|cause| error!(OutOfHostMemory, "{cause}"))?;
    outcome.unwrap_or_else(|payload| Err(Error::from_panic(&*payload)))
}

/// Ends the compilation that this thread is running, with an error, unless there is room for so many bytes.
pub fn need_heap(bytes: usize) {
    if bytes > GRANTED_HEAP
        && let Err(error) = check_room(bytes.saturating_add(HEAP_RESERVE))
    {
        std::panic::resume_unwind(Box::new(error));
    }
}

fn check_room(bytes: usize) -> Result<()> {
    let (needed, free) = (bytes >> 20, ochre_os::free_address_space(bytes) >> 20);
    ensure!(
        free == needed,
        OutOfHostMemory,
        "the compiler needs {needed} MB of address space, and {free} MB are free; see `ulimit -v`"
    );
    Ok(())
}
