//! The memory that a launch prints into, and its way to the program's standard output.

use std::io::Write;
use std::sync::{Arc, Mutex};

use ochre_device::{Allocation, Device, Placement, Stream};
use ochre_ir::launch::Header;
use ochre_os::lock;

use crate::features::PRINTF_BUFFER_SIZE;
use crate::{Result, printf};

/// Launches in flight each have a buffer. With this many, the next waits.
pub(crate) const MOST_PRINTING: usize = 8;

/// A call's record is longer than its text: at worst 40 bytes for one character. Host memory costs only where it is
/// touched, but pinning touches all, so a GPU has room for calls that print 5 characters or more.
fn size(is_host_memory: bool) -> usize {
    printf::HEADER_SIZE + PRINTF_BUFFER_SIZE * if is_host_memory { 40 } else { 8 }
}

/// One buffer is kept between launches, because pinning memory is slow.
#[derive(Default)]
pub(crate) struct PrintfBuffers(Mutex<Option<Box<dyn Allocation>>>);

pub(crate) struct PrintfBuffer {
    memory: Box<dyn Allocation>,
    size: usize,
    home: Arc<PrintfBuffers>,
}

impl PrintfBuffers {
    /// An empty buffer, for a launch on `stream`.
    pub fn take(self: &Arc<Self>, device: &dyn Device, stream: &dyn Stream) -> Result<PrintfBuffer> {
        if Arc::strong_count(self) > MOST_PRINTING {
            ochre_device::synchronize(stream)?;
        }
        let (spare, size) = (lock(&self.0).take(), size(device.description().host_memory));
        let memory = spare.map_or_else(|| device.allocate(size, Placement::Pinned), Ok)?;
        // SAFETY: pinned memory is the host's too, and no launch has this buffer.
        unsafe { (memory.address() as *mut [u8; printf::HEADER_SIZE]).write(printf::header(size)) };
        Ok(PrintfBuffer { memory, size, home: Arc::clone(self) })
    }
}

impl PrintfBuffer {
    pub fn address(&self) -> u64 {
        self.memory.address()
    }

    /// Prints what a complete launch has written. Returns whether the buffer had room for all of it.
    /// After a failed assertion it aborts the process, as `assert` does on the host.
    pub fn print(self) -> bool {
        let start = self.address() as *const u8;
        // SAFETY: the launch is over, and has written the bytes that its header counts.
        let output = unsafe {
            let filled = printf::filled(&*start.cast::<[u8; printf::HEADER_SIZE]>()).min(self.size);
            printf::format(std::slice::from_raw_parts(start, filled))
        };
        if !output.text.is_empty() {
            ochre_os::print(&output.text);
        }
        if let Some(message) = output.failed_assertion {
            let _ = std::io::stderr().write_all(&message);
            std::process::abort();
        }
        *lock(&self.home.0) = Some(self.memory);
        !output.lost
    }
}

/// Prints what a launch has written so far, for a process that will not see it end.
///
/// # Safety
///
/// The launch has been submitted to a device that uses the host's memory, and is not complete.
pub(crate) unsafe fn print_unfinished(header: &Header) {
    let start = header.printf_buffer as *const u8;
    // The program's own output comes first.
    ochre_os::print(&[]);
    if !start.is_null() {
        // SAFETY: the caller's promise. Other threads may still write, and nothing in the buffer is trusted.
        let bytes = unsafe {
            let filled = printf::filled(&start.cast::<[u8; printf::HEADER_SIZE]>().read_volatile());
            std::slice::from_raw_parts(start, filled.min(size(true))).to_vec()
        };
        ochre_os::print(&printf::format(&bytes).text);
    }
}
