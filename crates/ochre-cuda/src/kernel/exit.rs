//! Keeps NVIDIA's assembler from being torn down while it works.
//!
//! A program may end while a variant is assembled in the background. The assembler is a library that CUDA loads at its
//! first use. It registers exit handlers when it is loaded, and more as it works. Handlers run last to first, so the one
//! here, which waits for the assembler, has to be registered after the former, and the latter must never run.

use std::sync::{Once, PoisonError, RwLock, RwLockReadGuard};

use libloading::Library;
use ochre_os::log;

use crate::driver::Driver;

static EXITING: RwLock<bool> = RwLock::new(false);

/// The process does not end while this is held. It says whether the assembler has already shut down.
///
/// Nothing is compiled in the background before some code has been loaded, so the first call is made for the program.
pub fn hold_off() -> RwLockReadGuard<'static, bool> {
    static FIRST: Once = Once::new();
    FIRST.call_once(|| {
        if let Err(cause) = load_assembler() {
            log(format_args!("NVIDIA's assembler may be shut down at exit while it works: {cause}"));
        }
        ochre_os::at_exit(wait_and_close);
    });
    EXITING.read().unwrap_or_else(PoisonError::into_inner)
}

/// The assembler's first use may have brought further libraries, with handlers of their own.
pub fn note_use() {
    static FIRST: Once = Once::new();
    FIRST.call_once(|| ochre_os::at_exit(wait_and_close));
}

fn wait_and_close(_status: i32) {
    // In a forked child the lock may belong to a thread that is gone.
    if Driver::get().is_ok() {
        *EXITING.write().unwrap_or_else(PoisonError::into_inner) = true;
    }
}

fn load_assembler() -> Result<(), Box<dyn std::error::Error>> {
    // SAFETY: NVIDIA's library is made to be loaded at any time, and stays loaded. The symbol is not called. Every
    // program that ends with `_exit` does without those handlers.
    unsafe {
        // If it is missing, CUDA says so when it is needed.
        let Ok(library) = Library::new("libnvidia-ptxjitcompiler.so.1") else { return Ok(()) };
        let library = Box::leak(Box::new(library));
        Ok(ochre_os::ignore_exit_handlers(*library.get(b"__cuda_CallJitEntryPoint")?)?)
    }
}
