//! Whether the CPU and the GPUs can be used, and if not, why.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use libloading::Library;
use opencl_sys::{
    CL_DEVICE_AVAILABLE, CL_DEVICE_MAX_COMPUTE_UNITS, CL_DEVICE_NAME, CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU,
};

use super::Finding;
use crate::driver::Driver;

const NVIDIA_DRIVER: &str =
    "Ochre needs NVIDIA's driver, version 515 or later, and a GPU of compute capability 7.0 or later.
`nvidia-smi` shows the version. After an update of the driver, restart the machine.";

pub fn examine(driver: &Driver) -> Result<Vec<Finding>, String> {
    let (devices, cpus) = (driver.devices(CL_DEVICE_TYPE_ALL)?, driver.devices(CL_DEVICE_TYPE_CPU)?);
    // GPUs come first. The CPU may stand in for one, so asking for them would not tell.
    let gpus = &devices[..devices.len() - cpus.len()];
    let mut findings = Vec::new();
    for cpu in &cpus {
        let (name, units) = (cpu.text(CL_DEVICE_NAME)?, cpu.number(CL_DEVICE_MAX_COMPUTE_UNITS)?);
        findings.push(match cpu.number(CL_DEVICE_AVAILABLE)? {
            0 => Finding::problem(
                format!("the CPU ({name}) is not available"),
                "Ochre needs SSE4.2 on x86-64, and NEON on Arm.",
            ),
            _ => Finding::fine(format!("CPU: {name}; threads: {units}")),
        });
    }
    for gpu in gpus {
        // A GPU may fail after it was listed. Its name then says why.
        let name = gpu.text(CL_DEVICE_NAME)?;
        findings.push(match gpu.number(CL_DEVICE_AVAILABLE)? {
            0 => Finding::problem(name, NVIDIA_DRIVER),
            _ => Finding::fine(format!("GPU: {name}")),
        });
    }
    if devices.is_empty() {
        findings.push(hidden_by("OCHRE_DEVICES", "every device"));
    }
    let reasons = reasons_for_missing_gpus(driver)?;
    findings.extend(reasons.iter().map(|reason| Finding::problem(reason, NVIDIA_DRIVER)));
    if gpus.is_empty() && reasons.is_empty() {
        findings.push(why_no_gpu());
    }
    Ok(findings)
}

/// A sentence for each GPU that the driver leaves out, because it cannot be used.
fn reasons_for_missing_gpus(driver: &Driver) -> Result<Vec<String>, String> {
    let mut text = vec![0u8; 1 << 16];
    // SAFETY: this is the type in ochre-icd's `gpus.rs`, and the text has room for so many bytes.
    let size = unsafe {
        let ask = driver.function::<unsafe extern "C" fn(*mut u8, usize) -> usize>("ochre_missing_gpus")?;
        ask(text.as_mut_ptr(), text.len())
    };
    Ok(String::from_utf8_lossy(&text[..size]).lines().map(str::to_owned).collect())
}

fn hidden_by(variable: &str, what: &str) -> Finding {
    let value = std::env::var_os(variable).unwrap_or_default();
    Finding::problem(format!("{variable}={value:?} hides {what}"), format!("Run `unset {variable}`, or correct it."))
}

fn why_no_gpu() -> Finding {
    // SAFETY: NVIDIA's library is made to be loaded at any time, and it stays loaded.
    let cuda = unsafe { Library::new("libcuda.so.1") }.map(std::mem::forget);
    let is_denied = |node: &&str| {
        File::options()
            .read(true)
            .write(true)
            .open(node)
            .is_err_and(|cause| cause.kind() == ErrorKind::PermissionDenied)
    };
    let hiding = ["OCHRE_DEVICES", "CUDA_VISIBLE_DEVICES"].into_iter().find(|name| hides_gpus(name));
    match (cuda, nvidia_card()) {
        (Err(_), None) => Finding::note(
            "there is no NVIDIA GPU",
            "For a program that insists on a GPU, `ochre run PROGRAM` lets the CPU stand in.",
        ),
        (Err(cause), Some(card)) => Finding::problem(
            format!("there is an NVIDIA GPU at {}, but no driver for it: {cause}", card.display()),
            format!("{NVIDIA_DRIVER}\nA container needs the GPU passed in, as with `docker run --gpus all`."),
        ),
        (Ok(()), card) => match (hiding, ["/dev/nvidiactl", "/dev/nvidia0"].into_iter().find(is_denied), card) {
            (Some(variable), ..) => hidden_by(variable, "the GPUs"),
            (_, Some(node), _) => Finding::problem(
                format!("you may not open {node}"),
                "Join the group that owns it. On a cluster, ask for a GPU in the job, as with `--gpus=1`.",
            ),
            (.., Some(_)) => Finding::problem("NVIDIA's driver is installed, but does not answer", NVIDIA_DRIVER),
            (.., None) => Finding::note("NVIDIA's driver is installed, but there is no GPU", ""),
        },
    }
}

/// Whether a variable is set to something that can leave no GPU. For CUDA, an empty list does.
fn hides_gpus(variable: &str) -> bool {
    let Ok(list) = std::env::var(variable) else { return false };
    match variable {
        "OCHRE_DEVICES" => {
            !list.is_empty() && !list.split(',').any(|word| ["gpu", "gpu0", "gpu-by-rank"].contains(&word.trim()))
        }
        _ => list.split(',').next() != Some("0"),
    }
}

/// A display controller of NVIDIA's on the PCI bus, which is there with or without a driver.
fn nvidia_card() -> Option<PathBuf> {
    let starts =
        |device: &Path, file, start| fs::read_to_string(device.join(file)).is_ok_and(|it| it.starts_with(start));
    let mut devices = fs::read_dir("/sys/bus/pci/devices").ok()?.flatten().map(|entry| entry.path());
    devices.find(|device| starts(device, "vendor", "0x10de") && starts(device, "class", "0x03"))
}
