//! Internal to Ochre: `libochre_wheel.so`, which the wheel's `.icd` file names in place of the driver.
//!
//! The loader in PyOpenCL's wheel reads a folder of its own as well as the usual one, and lists a driver twice if both
//! name it. This library passes the loader on to the `libochre.so` beside it, unless the usual folder does so already.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use libloading::Library;

type GetAddress = unsafe extern "C" fn(*const c_char) -> *mut c_void;

/// The one function that the loader needs to find all others. A library that gives none is skipped.
///
/// # Safety
///
/// `name` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clGetExtensionFunctionAddress(name: *const c_char) -> *mut c_void {
    static DRIVER: OnceLock<Option<Library>> = OnceLock::new();
    let load = || {
        let path = driver_path().filter(|path| !is_listed_elsewhere(path))?;
        // SAFETY: loading Ochre runs only its own and LLVM's initialisers.
        unsafe { Library::new(path) }.ok()
    };
    let Some(driver) = DRIVER.get_or_init(load).as_ref().filter(|_| !name.is_null()) else {
        return std::ptr::null_mut();
    };
    // SAFETY: the caller's promise; the type is that of `cl_khr_icd`; and the driver is never unloaded.
    unsafe {
        let exported = driver.get::<*mut c_void>(CStr::from_ptr(name).to_bytes_with_nul()).map(|address| *address);
        let asked = |_| driver.get::<GetAddress>(b"clGetExtensionFunctionAddress\0").map(|get| get(name));
        exported.or_else(asked).unwrap_or_default()
    }
}

fn driver_path() -> Option<PathBuf> {
    let mut found = std::mem::MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: a call that succeeds fills `found`, and the name in it lives as long as this library.
    let own = unsafe {
        if libc::dladdr(driver_path as *const c_void, found.as_mut_ptr()) == 0 {
            return None;
        }
        CStr::from_ptr(found.assume_init().dli_fname)
    };
    Path::new(OsStr::from_bytes(own.to_bytes())).with_file_name("libochre.so").canonicalize().ok()
}

/// Whether the usual folder names this driver, or a folder that was chosen, as by `ochre run`, names any Ochre.
fn is_listed_elsewhere(driver: &Path) -> bool {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let chosen = variable("OCL_ICD_VENDORS");
    let folder = chosen.clone().or_else(|| variable("OPENCL_VENDOR_PATH")).unwrap_or("/etc/OpenCL/vendors".into());
    let line = std::fs::read(Path::new(&folder).join("ochre.icd")).unwrap_or_default();
    let listed = Path::new(OsStr::from_bytes(line.trim_ascii_end())).canonicalize();
    listed.is_ok_and(|listed| chosen.is_some() || listed == driver)
}
