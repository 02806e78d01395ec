//! `ochre run`: becomes the program, so that its signals, streams and exit status are its own.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use opencl_sys::{CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU};

use crate::driver::Driver;

const CPU_AS_GPU: &str = "OCHRE_CPU_AS_GPU";

#[derive(clap::Args)]
pub struct Arguments {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub fn run(driver: &Driver, arguments: &Arguments) -> Result<ExitCode, String> {
    let program = &arguments.command[0];
    let mut command = Command::new(program);
    // ocl-icd takes a library in place of the folder of vendors. Khronos's loader finds no folder there, and so has
    // only the list of files.
    command.args(&arguments.command[1..]).env("OCL_ICD_VENDORS", driver.path()).env("OCL_ICD_FILENAMES", driver.path());
    let chosen = std::env::var_os(CPU_AS_GPU).is_some_and(|value| !value.is_empty());
    if !chosen && driver.devices(CL_DEVICE_TYPE_GPU)?.is_empty() && !driver.devices(CL_DEVICE_TYPE_CPU)?.is_empty() {
        eprintln!("ochre: there is no GPU, so the CPU stands in for one ({CPU_AS_GPU}=0 turns this off)");
        command.env(CPU_AS_GPU, "1");
    }
    let cause = command.exec();
    let missing = cause.kind() == ErrorKind::NotFound;
    let local = std::path::Path::new(".").join(program);
    let bare = missing && !program.as_encoded_bytes().contains(&b'/') && local.is_file();
    let hint = if bare { format!("; for the file in this folder, write {}", local.display()) } else { String::new() };
    eprintln!("ochre: cannot run {}: {cause}{hint}", program.display());
    // As shells report these.
    Ok(ExitCode::from(if missing { 127 } else { 126 }))
}
