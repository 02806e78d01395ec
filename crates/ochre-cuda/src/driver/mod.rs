//! NVIDIA's driver: loading it, starting it, and its errors.

mod api;

use std::ffi::{CStr, c_char, c_int};
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::OnceLock;

pub use api::*;
use libloading::Library;
use ochre_device::{Code, Error, Result, ensure, error};

/// A `CUresult`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
pub struct Status(c_int);

impl Status {
    pub const SUCCESS: Status = Status(0);
    pub const OUT_OF_MEMORY: Status = Status(2);
    pub const NOT_READY: Status = Status(600);

    pub fn ok(self) -> Result<(), Status> {
        if self == Status::SUCCESS { Ok(()) } else { Err(self) }
    }

    /// What a kernel did, if this is one of the faults after which CUDA refuses all work.
    pub fn fault(self) -> Option<&'static str> {
        Some(match self.0 {
            700 | 717 => "used an address outside its memory",
            702 => "ran longer than the display's watchdog allows",
            714 => "overflowed its stack",
            716 => "used an address that is not aligned for its type",
            710 | 715 | 718 | 719 => "faulted",
            _ => return None,
        })
    }
}

/// The driver, once it has been started.
pub struct Driver {
    api: Api,
    /// The value of `ochre_os::fork_count` in the process that started CUDA.
    forks: u32,
}

impl Deref for Driver {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

/// Loads the library, which does not start CUDA.
fn library() -> Result<&'static Library> {
    static LIBRARY: OnceLock<Result<Library>> = OnceLock::new();
    // SAFETY: NVIDIA's library is made to be loaded at any time.
    let load = || unsafe { Library::new("libcuda.so.1") }.map_err(|cause| error!(DeviceNotAvailable, "{cause}"));
    LIBRARY.get_or_init(load).as_ref().map_err(Clone::clone)
}

/// The library's file, if there is one.
pub fn library_file() -> Option<PathBuf> {
    // SAFETY: the symbol is not called, and `library` never unloads it.
    unsafe { ochre_os::library_file(*library().ok()?.get(b"cuInit").ok()?) }
}

impl Driver {
    /// Starts CUDA.
    pub fn get() -> Result<&'static Driver> {
        static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();
        let driver = DRIVER.get_or_init(Driver::start).as_ref().map_err(Error::clone)?;
        driver.check_process()?;
        Ok(driver)
    }

    fn start() -> Result<Driver> {
        let too_old = |cause| error!(DeviceNotAvailable, "NVIDIA's driver is too old: {cause}");
        let driver = Driver { api: Api::bind(library()?).map_err(too_old)?, forks: ochre_os::fork_count() };
        // CUDA would shut down in an exit handler, before those that the program registered earlier. NVIDIA's OpenCL
        // does not, and programs read their results and release their objects in such handlers.
        // SAFETY: `library` never unloads it. Every program that ends with `_exit` does without those handlers.
        if let Err(cause) = unsafe { ochre_os::ignore_exit_handlers(driver.init as *const _) } {
            ochre_os::log(format_args!("the GPU may be gone before the program's exit handlers run: {cause}"));
        }
        // CUDA starts threads of its own here.
        driver.check(ochre_os::without_signals(|| (driver.init)(0)), "start CUDA")?;
        Ok(driver)
    }

    /// Asks a question whose answer is a number.
    pub fn ask(&self, action: &str, question: impl FnOnce(&mut c_int) -> Status) -> Result<u32> {
        let mut answer = 0;
        self.check(question(&mut answer), action).map(|()| answer as u32)
    }

    pub fn attribute(&self, device: DeviceNumber, attribute: DeviceAttribute) -> Result<u32> {
        self.ask("query the GPU", |answer| (self.device_attribute)(answer, attribute, device))
    }

    #[inline]
    pub fn check_process(&self) -> Result<()> {
        ensure!(
            self.forks == ochre_os::fork_count(),
            OutOfResources,
            "the GPU cannot be used after fork, because the parent process had started CUDA; fork first, or spawn"
        );
        Ok(())
    }

    /// `action` completes the words "cannot ...".
    #[inline]
    pub fn check(&self, status: Status, action: &str) -> Result<()> {
        if status == Status::SUCCESS { Ok(()) } else { Err(self.error(status, Code::OutOfResources, action)) }
    }

    #[cold]
    pub fn error(&self, status: Status, code: Code, action: &str) -> Error {
        self.blaming("a kernel", status, code, action)
    }

    /// As [`Driver::error`], with the words for whoever is to blame for a fault.
    pub fn blaming(&self, culprit: &str, status: Status, code: Code, action: &str) -> Error {
        let (mut name, mut text) = (std::ptr::null(), std::ptr::null());
        let _ = ((self.error_name)(status, &mut name), (self.error_text)(status, &mut text));
        // SAFETY: CUDA gives a static string, or leaves null for a status that it does not know.
        let read = |text: *const c_char| (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy());
        let name = read(name).unwrap_or_else(|| format!("CUDA error {}", status.0).into());
        match status.fault() {
            Some(deed) => error!(
                OutOfResources,
                "{culprit} {deed} ({name}), so this process cannot use the GPU again; `ochre check` finds the line"
            ),
            None => Error::new(code, format_args!("cannot {action}: {} ({name})", read(text).unwrap_or_default())),
        }
    }
}
