//! What the library does once in a process.

use std::ffi::{c_int, c_void};
use std::sync::{Arc, Once};

use ochre_device::{Device, DeviceKind};
use ochre_runtime::Platform;

use crate::dispatch;

pub fn platform() -> &'static Arc<Platform> {
    static QUIET: Once = Once::new();
    // The hook belongs to this library's own copy of the standard library. A panic becomes an error's sentence.
    QUIET.call_once(|| std::panic::set_hook(Box::new(|panic| ochre_os::log(panic))));
    Platform::install(dispatch::address(), find_devices)
}

fn find_devices(kind: DeviceKind) -> Vec<Arc<dyn Device>> {
    match kind {
        DeviceKind::Cpu => vec![ochre_cpu::device()],
        DeviceKind::Gpu => ochre_cuda::devices(),
    }
}

/// Takes the place of `__cxa_atexit` inside this library, and registers nothing.
///
/// A program may exit while a kernel is being compiled, or call OpenCL from its own exit handlers. Both are safe only
/// if LLVM's static objects are never destroyed.
extern "C" fn never_at_exit(_destructor: *const c_void, _object: *const c_void, _library: *const c_void) -> c_int {
    0
}

// The name that the linker wants, kept out of the library's exports as `no_mangle` would not.
std::arch::global_asm!(
    ".globl __wrap___cxa_atexit",
    ".hidden __wrap___cxa_atexit",
    ".balign 4",
    "__wrap___cxa_atexit:",
    #[cfg(target_arch = "aarch64")]
    "b {}",
    #[cfg(target_arch = "x86_64")]
    "jmp {}",
    sym never_at_exit,
);
