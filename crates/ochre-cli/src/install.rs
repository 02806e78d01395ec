//! `ochre install` and `ochre uninstall`: add and remove the one file that makes a loader list Ochre.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use crate::vendors::{self, FILE, SYSTEM, quoted, variable};

#[derive(clap::Args)]
pub struct Arguments {
    /// For you alone, with no need for root; programs then need OCL_ICD_VENDORS
    #[arg(long)]
    user: bool,
    /// The folder of .icd files that the loader reads
    #[arg(long, value_name = "FOLDER", default_value = SYSTEM, conflicts_with = "user")]
    vendors: PathBuf,
}

impl Arguments {
    fn folder(&self) -> Result<PathBuf, String> {
        if !self.user {
            return std::path::absolute(&self.vendors).map_err(|cause| format!("--vendors: {cause}"));
        }
        let folder = |name| variable(name).map(PathBuf::from).filter(|folder| folder.is_absolute());
        let data = folder("XDG_DATA_HOME").or_else(|| Some(folder("HOME")?.join(".local/share")));
        Ok(data.ok_or("--user needs HOME or XDG_DATA_HOME")?.join("ochre/vendors"))
    }

    fn failure(&self, verb: &str, file: &Path, cause: &io::Error) -> String {
        let mut message = format!("cannot {verb} Ochre at {}: {cause}", file.display());
        let is_denied = matches!(cause.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem);
        if is_denied && !self.user && self.vendors == Path::new(SYSTEM) {
            let ochre = vendors::own_command();
            message += &format!("\nRun `sudo {ochre} {verb}`, or for you alone `ochre {verb} --user`.");
        }
        message
    }
}

/// Returns what to tell the user.
pub fn install(library: &Path, arguments: &Arguments) -> Result<String, String> {
    let folder = arguments.folder()?;
    let file = folder.join(FILE);
    let before = vendors::read(&file).ok().filter(|before| before != library);
    if !arguments.user {
        // Other users must be able to enter the folders that are made.
        // SAFETY: the call has no preconditions.
        unsafe { libc::umask(0o022) };
    }
    let link_others = || if arguments.user { link_system_files(&folder) } else { Ok(()) };
    let written = vendors::write(&folder, library).and_then(|()| link_others());
    written.map_err(|cause| arguments.failure("install", &file, &cause))?;

    let mut text = format!("{} now names {}\n", file.display(), library.display());
    if let Some(before) = before {
        text += &format!("It named {} before.\n", before.display());
    }
    let chosen = variable("OCL_ICD_VENDORS").map(PathBuf::from);
    let is_chosen = chosen.as_ref().map(|chosen| *chosen == folder);
    if arguments.user && is_chosen != Some(true) {
        // Old versions of Khronos's loader join the folder and the file's name with nothing between.
        let setting = format!("export OCL_ICD_VENDORS={}", quoted(&folder.join("")));
        text += &format!("Add this line to your shell's start-up file:\n\n  {setting}\n");
    } else if is_chosen == Some(false) {
        text += "OCL_ICD_VENDORS is set, so programs that are started from here read another folder.\n";
    }
    if let Some(closed) = closed_to_others(library).filter(|_| folder == Path::new(SYSTEM)) {
        text += &format!("Other users cannot load the driver, because {} is closed to them.\n", closed.display());
    }
    Ok(text)
}

/// Returns what to tell the user.
pub fn uninstall(arguments: &Arguments) -> Result<String, String> {
    let folder = arguments.folder()?;
    let file = folder.join(FILE);
    let mut text = match fs::remove_file(&file) {
        Ok(()) => format!("Removed {}\n", file.display()),
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(format!("There is no {}\n", file.display())),
        Err(cause) => return Err(arguments.failure("uninstall", &file, &cause)),
    };
    if arguments.user {
        unlink_system_files(&folder).map_err(|cause| arguments.failure("uninstall", &folder, &cause))?;
        // A folder stays if the user has put something else in it.
        folder.ancestors().take(2).for_each(|folder| drop(fs::remove_dir(folder)));
        text += "Take OCL_ICD_VENDORS out of your shell's start-up file, or it hides the other drivers.\n";
    }
    Ok(text)
}

/// A loader reads only one folder, so the user's has to list the system's drivers too.
fn link_system_files(folder: &Path) -> io::Result<()> {
    unlink_system_files(folder)?;
    for file in vendors::files_in(Path::new(SYSTEM)) {
        match symlink(&file, folder.join(file.file_name().unwrap_or_default())) {
            Err(cause) if cause.kind() != ErrorKind::AlreadyExists => return Err(cause),
            _ => {}
        }
    }
    Ok(())
}

fn unlink_system_files(folder: &Path) -> io::Result<()> {
    let is_link = |file: &PathBuf| file.read_link().is_ok_and(|target| target.starts_with(SYSTEM));
    vendors::files_in(folder).into_iter().filter(is_link).try_for_each(fs::remove_file)
}

fn closed_to_others(library: &Path) -> Option<&Path> {
    let is_closed = |found: fs::Metadata| found.mode() & if found.is_dir() { 0o001 } else { 0o004 } == 0;
    library.ancestors().find(|path| path.metadata().is_ok_and(is_closed))
}
