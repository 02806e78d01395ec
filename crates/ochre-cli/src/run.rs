//! `ochre run`: becomes the program, so that its signals, streams and exit status are its own.

use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use ochre_profile::COMMAND_VARIABLE;
use opencl_sys::{CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU};

use crate::driver::Driver;
use crate::{sycl, vendors};

const CPU_AS_GPU: &str = "OCHRE_CPU_AS_GPU";
/// A longer one is suggested without its arguments.
const LONGEST_COMMAND_LINE: usize = 1000;

#[derive(clap::Args)]
pub struct Arguments {
    /// Do not explain failed calls, build logs, crashes and Ctrl-C
    #[arg(short, long)]
    quiet: bool,
    /// Give this maker as the platform's vendor, for programs that choose their kernels by it
    #[arg(long = "as", value_name = "VENDOR", value_parser = ["nvidia", "intel"])]
    vendor: Option<String>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub fn run(driver: &Driver, arguments: &Arguments) -> Result<ExitCode, String> {
    let mut command = command(driver, &arguments.command)?;
    if arguments.quiet {
        command.env_remove(COMMAND_VARIABLE);
    }
    let cause = command.envs(arguments.vendor.as_ref().map(|vendor| ("OCHRE_AS", vendor))).exec();
    Ok(ExitCode::from(explain_failure(&arguments.command[0], &cause)))
}

/// A program and its arguments, ready to start with Ochre as the only platform.
pub fn command(driver: &Driver, words: &[OsString]) -> Result<Command, String> {
    let mut command = Command::new(&words[0]);
    let mut vendors = vendors(driver.path())?.into_os_string();
    // Old versions of Khronos's loader join the folder and the file's name with nothing between.
    vendors.push("/");
    command.args(&words[1..]).env("OCL_ICD_VENDORS", vendors).env_remove("OCL_ICD_FILENAMES");
    command.env(COMMAND_VARIABLE, command_line(words));
    let chosen = std::env::var_os(CPU_AS_GPU).is_some_and(|value| !value.is_empty());
    let wanted = !chosen && !sycl::asks_for_the_cpu();
    if wanted && driver.devices(CL_DEVICE_TYPE_GPU)?.is_empty() && !driver.devices(CL_DEVICE_TYPE_CPU)?.is_empty() {
        crate::say(format_args!("there is no GPU, so the CPU stands in for one ({CPU_AS_GPU}=0 turns this off)"));
        command.env(CPU_AS_GPU, "1");
    }
    command.env(sycl::ALLOW_LIST, sycl::allow_list());
    Ok(command)
}

/// The words as a shell takes them, for the driver to suggest.
fn command_line(words: &[OsString]) -> String {
    let quoted = Vec::from_iter(words.iter().map(|word| vendors::quoted(word.as_ref())));
    let line = quoted.join(" ");
    if line.len() <= LONGEST_COMMAND_LINE && !line.contains(char::is_control) {
        line
    } else {
        format!("{} ...", quoted[0])
    }
}

/// Says why a program did not start, and gives the exit status for that.
pub fn explain_failure(program: &OsStr, cause: &io::Error) -> u8 {
    let missing = cause.kind() == ErrorKind::NotFound;
    let local = Path::new(".").join(program);
    let bare = missing && !program.as_encoded_bytes().contains(&b'/') && local.is_file();
    let hint = if bare { format!("; for the file in this folder, write {}", local.display()) } else { String::new() };
    crate::say(format_args!("cannot run {}: {cause}{hint}", program.display()));
    // As shells report these.
    if missing { 127 } else { 126 }
}

/// A folder that lists the library alone, which is the one way to choose a driver that all loaders understand.
///
/// Nobody is left to remove it once the program runs, so it is kept in the user's cache and used again.
fn vendors(library: &Path) -> Result<PathBuf, String> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|folder| folder.is_absolute());
    let cache = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    let name = format!("ochre-run/{:016x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(library));
    let lasting = [cache, variable("XDG_RUNTIME_DIR")].into_iter().flatten();
    if let Some(folder) = lasting.map(|home| home.join(&name)).find(|folder| list(folder, library).is_ok()) {
        return Ok(folder);
    }
    let folder = tempfile::Builder::new().prefix("ochre-run-").tempdir().map(tempfile::TempDir::keep);
    let listed = folder.and_then(|folder| list(&folder, library).map(|()| folder));
    listed.map_err(|cause| format!("cannot write the loader's list of drivers in the cache or in TMPDIR: {cause}"))
}

fn list(folder: &Path, library: &Path) -> io::Result<()> {
    let is_listed = vendors::read(&folder.join(vendors::FILE)).is_ok_and(|listed| listed == library);
    if is_listed { Ok(()) } else { vendors::write(folder, library) }
}
