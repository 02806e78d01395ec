//! Has NVIDIA's driver turn PTX into machine code.

use std::ffi::{CStr, CString};
use std::ptr::{null, null_mut};

use ochre_device::{Code, Result, error};

use super::exit;
use crate::context::{CudaContext, Current};
use crate::driver::{FunctionHandle, LinkerHandle, ModuleHandle, Status};

/// Values of `CUjit_option`.
const ERROR_LOG: u32 = 5;
const ERROR_LOG_SIZE: u32 = 6;
/// A value of `CUjitInputType`.
const INPUT_PTX: u32 = 1;

/// Loading PTX as a module would do the same, but would hold up every launch of the process meanwhile.
pub fn assemble(context: &'static CudaContext, ptx: &str) -> Result<Vec<u8>> {
    context.hardware.driver.check_process()?;
    let _hold = exit::hold_for_assembler()?;
    let cuda = &context.enter()?;
    let text = CString::new(ptx).map_err(|_| error!(OutOfResources, "the PTX holds a NUL"))?;
    let mut log = vec![0u8; 8192];
    let image = link(cuda, &text, &mut log);
    exit::note_use();
    let mut image = image.map_err(|status| {
        match CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy().trim() {
            "" => cuda.error(status, Code::OutOfResources, "assemble the kernel"),
            log => error!(OutOfResources, "NVIDIA's assembler rejects the kernel:\n{}", quote_lines(log, ptx)),
        }
    })?;
    super::stalls::repair(&mut image, cuda.context.hardware.capability);
    Ok(image)
}

/// The machine code for `ptx`. Errors are written to `log`.
fn link(cuda: &Current, ptx: &CStr, log: &mut [u8]) -> Result<Vec<u8>, Status> {
    let (options, mut values) = ([ERROR_LOG, ERROR_LOG_SIZE], [log.as_mut_ptr() as usize, log.len() - 1]);
    let mut linker = LinkerHandle::default();
    // SAFETY: there are two options, and their values and the log outlive the linker.
    unsafe { (cuda.create_linker)(2, options.as_ptr(), values.as_mut_ptr(), &mut linker) }.ok()?;
    let assemble = || {
        let (name, size) = (c"PTX".as_ptr(), ptx.count_bytes() + 1);
        // SAFETY: the linker is alive, the text has `size` bytes, and the input has no options.
        unsafe { (cuda.add_input)(linker, INPUT_PTX, ptx.as_ptr(), size, name, 0, null(), null_mut()) }.ok()?;
        let (mut start, mut size) = (null(), 0);
        // SAFETY: the linker is alive.
        unsafe { (cuda.link)(linker, &mut start, &mut size) }.ok()?;
        // SAFETY: the image is the linker's until that is destroyed.
        Ok(unsafe { std::slice::from_raw_parts(start, size) }.to_vec())
    };
    let image = assemble();
    // SAFETY: nothing uses the linker or its image any more.
    let _ = unsafe { (cuda.destroy_linker)(linker) };
    image
}

pub struct CudaModule {
    pub context: &'static CudaContext,
    handle: ModuleHandle,
}

impl CudaModule {
    /// Gives the module and its function `entry`. `image` comes from [`assemble`].
    pub fn load(cuda: &Current, image: &[u8], entry: &str) -> Result<(CudaModule, FunctionHandle)> {
        let entry = CString::new(entry).map_err(|_| error!(OutOfResources, "the kernel's name holds a NUL"))?;
        let hold = exit::hold_for_loading()?;
        let (mut handle, mut function) = (ModuleHandle::default(), FunctionHandle::default());
        // SAFETY: the image is whole: the assembler made it, and the disk cache checks what it returns.
        cuda.check(unsafe { (cuda.load_module)(&mut handle, image.as_ptr()) }, "load the kernel")?;
        // SAFETY: the module is loaded, and the name is a C string.
        let status = unsafe { (cuda.function)(&mut function, handle, entry.as_ptr()) };
        // Unloading takes a hold of its own.
        drop(hold);
        let module = CudaModule { context: cuda.context, handle };
        cuda.check(status, "load the kernel").map(|()| (module, function))
    }
}

impl Drop for CudaModule {
    fn drop(&mut self) {
        if let Some(_hold) = exit::hold_for_unloading()
            && let Ok(cuda) = self.context.enter()
        {
            // SAFETY: the module is this one's own. Launches and graphs keep it until they are done with it.
            let _ = unsafe { (cuda.unload_module)(self.handle) };
        }
    }
}

/// Shows each line of PTX that the log names by number, since the user has never seen the text.
fn quote_lines(log: &str, ptx: &str) -> String {
    let explain = |message: &str| {
        let (number, rest) = message.split_once(", line ")?.1.split_once(';')?;
        let line = ptx.lines().nth(number.parse::<usize>().ok()?.checked_sub(1)?)?;
        Some(format!("{}\n    {}", rest.split_whitespace().collect::<Vec<_>>().join(" "), line.trim()))
    };
    let lines = log.trim().lines().map(|message| explain(message).unwrap_or_else(|| message.to_owned()));
    lines.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_log_shows_the_line_that_it_names() {
        let log = "ptxas application ptx input, line 2; error   : Not a name of any known instruction\nptxas fatal\n";
        let quoted = super::quote_lines(log, "{\n\tfrob.u32 %r1;\n}");
        assert_eq!(quoted, "error : Not a name of any known instruction\n    frob.u32 %r1;\nptxas fatal");
    }
}
