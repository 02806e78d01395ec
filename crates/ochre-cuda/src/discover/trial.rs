//! Tries the GPUs in another process.
//!
//! Only starting CUDA shows whether it works, but a process that has started it cannot hand the GPU to the children
//! that it forks, and every OpenCL program lists the devices. The other process is `libochre.so` run as a program. It
//! writes a line for each GPU.

use std::io::{Read, Write};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use ochre_device::Code;

/// Tells the other process how many GPUs there are, and where NVIDIA's library is.
const COUNT: &str = "OCHRE_TRIAL_GPUS";
const LIBRARY: &str = "OCHRE_TRIAL_LIBRARY";
/// A driver that takes longer to start counts as broken.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Usable,
    /// The GPU or its driver is too old.
    Unfit(String),
    /// A call failed, and may succeed another time.
    Failed(String),
}

impl Verdict {
    pub fn line(&self) -> String {
        match self {
            Verdict::Usable => "GPU usable\n".into(),
            Verdict::Unfit(reason) => format!("GPU unfit: {reason}\n"),
            Verdict::Failed(reason) => format!("GPU failed: {reason}\n"),
        }
    }

    /// The verdicts among some lines, if there are `count`. Libraries in the other process may print too.
    pub fn parse(lines: &str, count: usize) -> Option<Vec<Verdict>> {
        let parse = |line: &str| match line.split_once(": ") {
            None if line == "GPU usable" => Some(Verdict::Usable),
            Some(("GPU unfit", reason)) => Some(Verdict::Unfit(reason.into())),
            Some(("GPU failed", reason)) => Some(Verdict::Failed(reason.into())),
            _ => None,
        };
        Some(lines.lines().filter_map(parse).collect::<Vec<_>>()).filter(|verdicts| verdicts.len() == count)
    }
}

/// `None` if no process can be started, or it gives no answer.
pub fn run(library: &Path, count: usize) -> Option<Vec<Verdict>> {
    let mut command = ochre_os::own_library_as_program()?;
    command.env(COUNT, count.to_string()).env(LIBRARY, library);
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let mut output = Vec::new();
    let read = child.stdout.take()?.read_to_end(&mut output);
    // The program may ignore its children, or may have waited for this one itself.
    let _ = child.wait();
    read.ok().and_then(|_| Verdict::parse(&String::from_utf8_lossy(&output), count))
}

// The library's entry point, which ochre-icd's build script names. It starts with the stack aligned for a call.
std::arch::global_asm!(
    ".globl ochre_try_gpus",
    ".hidden ochre_try_gpus",
    ".balign 4",
    "ochre_try_gpus:",
    #[cfg(target_arch = "aarch64")]
    "bl {}",
    #[cfg(target_arch = "x86_64")]
    "call {}",
    sym answer,
);

/// The other process. The library's static constructors have not run, so it must not use LLVM.
extern "C" fn answer() -> ! {
    let count = std::env::var(COUNT).ok().and_then(|count| count.parse().ok()).unwrap_or(0);
    let finish = |lines: String| -> ! {
        let mut output = std::io::stdout().lock();
        std::process::exit(output.write_all(lines.as_bytes()).and_then(|()| output.flush()).is_err().into())
    };
    let _ = ochre_os::spawn("ochre-patience", move || {
        std::thread::sleep(PATIENCE);
        finish(Verdict::Failed(format!("CUDA does not start within {PATIENCE:?}")).line().repeat(count))
    });
    // Once it is loaded, the library is found by its name.
    // SAFETY: the parent has loaded the same file as NVIDIA's library, which is made to be loaded at any time.
    let _library = std::env::var_os(LIBRARY).map(|path| unsafe { libloading::Library::new(path) });
    let verdict = |ordinal| match crate::describe::query(ordinal) {
        Ok(_) => Verdict::Usable,
        Err(cause) if cause.code() == Code::DeviceNotAvailable => Verdict::Unfit(cause.sentence().into()),
        Err(cause) => Verdict::Failed(cause.sentence().into()),
    };
    finish((0..count).map(|ordinal| verdict(ordinal).line()).collect())
}
