//! Shows loaded kernels to debuggers and to `perf`.
//!
//! A debugger reads a symbol file from memory, through GDB's interface for compilers at run time. `perf` knows only
//! files, so with `OCHRE_PERF` each kernel is written out as a shared library, and runs from a mapping of that.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::sync::{Once, OnceLock};

use ochre_device::running::{self, LineTable, SourceLine};
use ochre_llvm::{LineRow, LoadedCode};
use ochre_os::{ForkSafe, now};

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

/// GDB's `jit_code_entry`.
#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    file: *const u8,
    size: u64,
}

/// GDB's `jit_descriptor`.
#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    relevant: *mut Entry,
    first: *mut Entry,
}

/// Exported, so that a debugger finds it in a stripped library too. It and its entries change only under [`LIST`].
#[unsafe(no_mangle)]
static mut __jit_debug_descriptor: Descriptor =
    Descriptor { version: 1, action: 0, relevant: null_mut(), first: null_mut() };

static LIST: ForkSafe<()> = ForkSafe::new(());

/// A debugger stops here to read the descriptor.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn __jit_debug_register_code() {
    // SAFETY: it does nothing, but the compiler has to take it that it reads the descriptor.
    unsafe { std::arch::asm!("nop", options(nostack, preserves_flags)) };
}

/// Keeps a symbol file in the debugger's list.
pub struct Registration {
    entry: *mut Entry,
    _file: Vec<u8>,
    /// What that file says of lines, if kernels are watched.
    pub lines: Option<LineTable>,
}

// SAFETY: the entry is owned, and is touched only under `LIST`.
unsafe impl Send for Registration {}
// SAFETY: a shared one gives no access to the entry.
unsafe impl Sync for Registration {}

/// `code` has just been loaded from `object`, and has not run yet.
pub fn announce(code: &LoadedCode, object: &[u8]) -> Result<Registration, String> {
    static FOLDER: OnceLock<Option<PathBuf>> = OnceLock::new();
    let folder = FOLDER.get_or_init(|| std::path::absolute(std::env::var_os("OCHRE_PERF")?).ok());
    if let Some(folder) = folder
        && let Err(cause) = run_from_file(code, code.library(object)?, folder)
    {
        static SAID: Once = Once::new();
        let sentence = format!("ochre: OCHRE_PERF: cannot keep kernels in {}: {cause}\n", folder.display());
        SAID.call_once(|| drop(io::stderr().write_all(sentence.as_bytes())));
    }
    let file = code.symbol_file(object)?;
    let lines = running::is_watched().then(|| line_table(&file)).transpose()?;
    Ok(Registration::new(file, lines))
}

fn line_table(symbol_file: &[u8]) -> Result<LineTable, String> {
    let row = |LineRow { address, line }| (address, line.map(|(file, line)| SourceLine { file, line }));
    Ok(LineTable(ochre_llvm::line_table(symbol_file)?.into_iter().map(row).collect()))
}

fn run_from_file(code: &LoadedCode, (library, offset): (Vec<u8>, usize), folder: &Path) -> io::Result<()> {
    let name: String = code.name().chars().take(64).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    let path = folder.join(format!("{name}-{}-{:x}.so", std::process::id(), now()));
    std::fs::create_dir_all(folder)?;
    let mut file = OpenOptions::new().read(true).write(true).create_new(true).open(path)?;
    file.write_all(&library)?;
    // SAFETY: the image starts a page of the code's own mapping, and the library holds it at this offset.
    unsafe { ochre_os::map_code_from_file(code.image(), &file, offset as u64) }
}

impl Registration {
    fn new(file: Vec<u8>, lines: Option<LineTable>) -> Registration {
        let (_list, descriptor) = (LIST.lock(), &raw mut __jit_debug_descriptor);
        // SAFETY: the lock is held, and the list's entries live until they are taken out of it.
        unsafe {
            let next = (*descriptor).first;
            let entry = Entry { next, previous: null_mut(), file: file.as_ptr(), size: file.len() as u64 };
            let entry = Box::into_raw(Box::new(entry));
            if let Some(next) = next.as_mut() {
                next.previous = entry;
            }
            ((*descriptor).first, (*descriptor).relevant, (*descriptor).action) = (entry, entry, REGISTER);
            __jit_debug_register_code();
            Registration { entry, _file: file, lines }
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let (_list, descriptor) = (LIST.lock(), &raw mut __jit_debug_descriptor);
        // SAFETY: as in `new`, which made this entry from a box.
        unsafe {
            let Entry { next, previous, .. } = *self.entry;
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
            *previous.as_mut().map_or(&mut (*descriptor).first, |previous| &mut previous.next) = next;
            ((*descriptor).relevant, (*descriptor).action) = (self.entry, UNREGISTER);
            __jit_debug_register_code();
            (*descriptor).action = 0;
            drop(Box::from_raw(self.entry));
        }
    }
}
