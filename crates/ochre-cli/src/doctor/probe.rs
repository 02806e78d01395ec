//! Asks a loader for its platforms as a program would. That starts every driver, so it is done in another process.

use std::ffi::{CStr, OsStr, c_void};
use std::io::{Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use libloading::Library;
use opencl_sys::{CL_PLATFORM_NAME, CL_SUCCESS};

use crate::driver::{GetInfo, GetPlatforms};

const PATIENCE: Duration = Duration::from_secs(20);

pub struct Platform {
    pub name: String,
    /// The file that holds its dispatch table.
    pub library: PathBuf,
}

pub enum Outcome {
    /// With the dynamic linker's reason.
    NoLoader(String),
    /// The loader's file, and what happened to the process.
    Failed(PathBuf, String),
    Listed(PathBuf, Vec<Platform>),
}

/// `variables` are set for the loader.
pub fn ask(loader: &Path, variables: &[(&str, &Path)]) -> Outcome {
    let (output, failure) = run(loader, variables).unwrap_or_else(|cause| (Vec::new(), Some(cause.to_string())));
    // Drivers may print too, but not a zero byte.
    let fields: Vec<_> = output.split(|&byte| byte == 0).collect();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    let path = |bytes| PathBuf::from(OsStr::from_bytes(bytes));
    let (mut file, mut platforms) = (loader.to_owned(), Vec::new());
    for record in fields.chunks_exact(4) {
        match record[1] {
            b"missing" => return Outcome::NoLoader(text(record[2])),
            b"loader" => file = path(record[3]),
            _ => platforms.push(Platform { name: text(record[2]), library: path(record[3]) }),
        }
    }
    match failure {
        Some(failure) => Outcome::Failed(file, failure),
        None => Outcome::Listed(file, platforms),
    }
}

/// The process's output, and what went wrong with it.
fn run(loader: &Path, variables: &[(&str, &Path)]) -> std::io::Result<(Vec<u8>, Option<String>)> {
    let mut file = tempfile::tempfile()?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["doctor", "--probe"]).arg(loader).envs(variables.iter().copied());
    let mut child = command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(Stdio::null()).spawn()?;
    let start = Instant::now();
    let failure = loop {
        match child.try_wait()? {
            Some(status) => break (!status.success()).then(|| format!("ends with {status}")),
            None if start.elapsed() < PATIENCE => std::thread::sleep(Duration::from_millis(5)),
            None => break child.kill().map(|()| Some(format!("gets no answer in {PATIENCE:?}")))?,
        }
    };
    let mut output = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut output))?;
    Ok((output, failure))
}

/// The other process's part. Each record is a kind, a text and a path, with a zero byte before and after each.
pub fn answer(loader: &Path) -> Result<(), String> {
    let record = |kind: &str, text: &[u8], path: &Path| {
        crate::print(&[b"", kind.as_bytes(), text, path.as_os_str().as_bytes(), b""].join(&0))
    };
    // SAFETY: this is what every OpenCL program does, and the types are those of `cl.h`. The loader stays loaded.
    unsafe {
        let functions = Library::new(loader).and_then(|library| {
            let library = Box::leak(Box::new(library));
            Ok((*library.get::<GetPlatforms>(b"clGetPlatformIDs")?, *library.get::<GetInfo>(b"clGetPlatformInfo")?))
        });
        let (get_platforms, get_info) = match functions {
            Ok(functions) => functions,
            Err(cause) => return record("missing", cause.to_string().as_bytes(), loader),
        };
        record("loader", b"", &file_at(get_platforms as *const c_void))?;
        let (mut platforms, mut count) = ([null_mut(); 64], 0);
        if get_platforms(platforms.len() as u32, platforms.as_mut_ptr(), &mut count) != CL_SUCCESS {
            return Ok(());
        }
        for &platform in platforms.iter().take(count as usize) {
            let mut name = [0; 1024];
            get_info(platform, CL_PLATFORM_NAME, name.len() - 1, name.as_mut_ptr(), null_mut());
            let name = CStr::from_bytes_until_nul(&name).unwrap_or_default();
            record("platform", name.to_bytes(), &file_at(*platform.cast::<*const c_void>()))?;
        }
    }
    Ok(())
}

/// The library that lies at an address, or an empty path.
fn file_at(address: *const c_void) -> PathBuf {
    let mut found = std::mem::MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: a call that succeeds fills `found`, whose name is a C string.
    let name = unsafe {
        (libc::dladdr(address, found.as_mut_ptr()) != 0).then(|| CStr::from_ptr(found.assume_init().dli_fname))
    };
    Path::new(OsStr::from_bytes(name.unwrap_or_default().to_bytes())).canonicalize().unwrap_or_default()
}
