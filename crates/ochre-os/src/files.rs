//! Files that only this user could have written, and the program's standard streams.

use std::fs::{File, Metadata, OpenOptions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

const WRITABLE_BY_OTHERS: u32 = 0o022;

pub fn user_id() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// Opens a plain file for reading, if nobody else could have written it.
pub fn open_private(path: &Path) -> Option<(File, Metadata)> {
    let file = OpenOptions::new().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path).ok()?;
    let metadata = file.metadata().ok()?;
    let is_private = metadata.uid() == user_id() && metadata.mode() & WRITABLE_BY_OTHERS == 0;
    (is_private && metadata.is_file()).then_some((file, metadata))
}

/// Writes through the C library's stream, so that the text keeps its place among the program's own.
pub fn print(text: &[u8]) {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // SAFETY: the stream is the C library's, and the text has this many bytes.
    unsafe {
        libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout);
        libc::fflush(stdout);
    }
}

/// Writes a short message to stderr with no lock and no heap, so that a signal's handler may. A long one is cut.
pub fn say(message: std::fmt::Arguments<'_>) {
    let mut text = std::io::Cursor::new([0; 1536]);
    let _ = text.write_fmt(message);
    // SAFETY: the text has this many bytes.
    unsafe { libc::write(libc::STDERR_FILENO, text.get_ref().as_ptr().cast(), text.position() as usize) };
}
