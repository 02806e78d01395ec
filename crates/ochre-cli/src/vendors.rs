//! The folders of `.icd` files from which a loader learns of drivers.

use std::ffi::{OsStr, OsString};
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub const SYSTEM: &str = "/etc/OpenCL/vendors";
pub const FILE: &str = "ochre.icd";

/// A variable that is set and not empty.
pub fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// The `.icd` files in a folder, in order.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> = paths.filter(|path| path.extension().is_some_and(|ending| ending == "icd")).collect();
    files.sort();
    files
}

/// The library that a file names.
pub fn read(file: &Path) -> io::Result<PathBuf> {
    if !fs::metadata(file)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok(OsStr::from_bytes(fs::read(file)?.trim_ascii_end()).into())
}

/// Lists a library in a folder, for all to read. A loader may be reading, so the file appears whole or not at all.
pub fn write(folder: &Path, library: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(&[library.as_os_str().as_bytes(), b"\n"].concat())?;
    draft.as_file().set_permissions(Permissions::from_mode(0o644))?;
    Ok(draft.persist(folder.join(FILE)).map(drop)?)
}

/// A path as one word of a command that the user may paste into a shell.
pub fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-+".contains(c));
    if is_plain { text.into_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// This program, as `sudo` will find it.
pub fn own_command() -> String {
    std::env::current_exe().map_or("ochre".into(), |path| quoted(&path))
}
