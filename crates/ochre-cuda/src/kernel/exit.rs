//! Keeps work in the background out of NVIDIA's libraries while the process ends, since they are torn down then.
//!
//! The assembler is a library that CUDA loads at its first use. It registers exit handlers when it is loaded, and more as
//! it works. Handlers run last to first, so the one here, which waits for the assembler, has to be registered after the
//! former, and the latter must never run. CUDA itself lasts until the program's own handlers are done.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Once, PoisonError, RwLock, RwLockReadGuard};

use libloading::Library;
use ochre_device::compilers::IS_IN_BACKGROUND;
use ochre_device::{Result, ensure};
use ochre_os::log;

use crate::driver::Driver;

static IS_EXITING: AtomicBool = AtomicBool::new(false);
static HOLDS: RwLock<()> = RwLock::new(());

/// The process does not end while this is held.
type Hold = RwLockReadGuard<'static, ()>;

pub fn hold_for_assembler() -> Result<Hold> {
    let hold = hold();
    ensure!(!IS_EXITING.load(SeqCst), OutOfResources, "the process is ending, and NVIDIA's assembler has shut down");
    Ok(hold)
}

/// The program's exit handlers may still need code from the cache.
pub fn hold_for_loading() -> Result<Hold> {
    let hold = hold();
    ensure!(!(IS_EXITING.load(SeqCst) && IS_IN_BACKGROUND.get()), OutOfResources, "the process is ending");
    Ok(hold)
}

pub fn hold_for_unloading() -> Option<Hold> {
    // In a forked child the lock may belong to a thread that is gone.
    Driver::get().ok()?;
    Some(hold()).filter(|_| !IS_EXITING.load(SeqCst))
}

/// Nothing is compiled in the background before some code has been loaded, so the first call is made for the program.
fn hold() -> Hold {
    static FIRST: Once = Once::new();
    FIRST.call_once(|| {
        if let Err(cause) = load_assembler() {
            log(format_args!("NVIDIA's assembler may be shut down at exit while it works: {cause}"));
        }
        ochre_os::at_exit(wait_and_close);
    });
    HOLDS.read().unwrap_or_else(PoisonError::into_inner)
}

/// The assembler's first use may have brought further libraries, with handlers of their own.
pub fn note_use() {
    static FIRST: Once = Once::new();
    FIRST.call_once(|| ochre_os::at_exit(wait_and_close));
}

fn wait_and_close(_status: i32) {
    // In a forked child the lock may belong to a thread that is gone.
    if Driver::get().is_ok() {
        IS_EXITING.store(true, SeqCst);
        drop(HOLDS.write());
    }
}

fn load_assembler() -> std::result::Result<(), Box<dyn std::error::Error>> {
    // SAFETY: NVIDIA's library is made to be loaded at any time, and stays loaded. The symbol is not called. Every
    // program that ends with `_exit` does without those handlers.
    unsafe {
        // If it is missing, CUDA says so when it is needed.
        let Ok(library) = Library::new("libnvidia-ptxjitcompiler.so.1") else { return Ok(()) };
        let library = Box::leak(Box::new(library));
        Ok(ochre_os::ignore_exit_handlers(*library.get(b"__cuda_CallJitEntryPoint")?)?)
    }
}
