//! The end of the process.

use std::ffi::{c_int, c_void};

type Hook = Box<dyn FnOnce(i32) + Send>;

unsafe extern "C" {
    /// Unlike `atexit`, it does not go through `__cxa_atexit`, which `libochre.so` replaces.
    fn on_exit(hook: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Has `hook` called with the status that the program passes to `exit`. Hooks run last to first, in a forked child too.
pub fn at_exit(hook: impl FnOnce(i32) + Send + 'static) {
    extern "C" fn call(status: c_int, hook: *mut c_void) {
        // SAFETY: the argument is the box that was leaked below, and the C library calls each hook once.
        let hook = unsafe { Box::from_raw(hook.cast::<Hook>()) };
        // A panic has been logged, and must not change how the program ends.
        drop(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| hook(status))));
    }
    let hook: Box<Hook> = Box::new(Box::new(hook));
    // SAFETY: `call` stays loaded, because the library is linked with `-z nodelete`.
    unsafe { on_exit(call, Box::into_raw(hook).cast()) };
}

/// Changes the status of a process that is already ending.
pub fn exit_again(status: i32) -> ! {
    // SAFETY: the GNU C library lets a handler call `exit`, and goes on with the remaining ones and the new status.
    unsafe { libc::exit(status) }
}

/// Ends the process without its exit handlers, which might wait for this thread. What it has printed is kept.
pub fn exit_at_once(status: i32) -> ! {
    crate::print(&[]);
    // SAFETY: it has no preconditions.
    unsafe { libc::_exit(status) }
}
