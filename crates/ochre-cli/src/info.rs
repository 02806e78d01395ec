//! `ochre info`

use opencl_sys::*;

use crate::driver::{Driver, Object};

const LABEL_WIDTH: usize = 22;
const PAGE_WIDTH: usize = 100;

pub fn describe(driver: &Driver) -> Result<String, String> {
    let mut text = format!("{}\n", driver.platform()?.text(CL_PLATFORM_VERSION)?);
    text += &row("library", &driver.path().display().to_string());
    let devices = driver.devices(CL_DEVICE_TYPE_ALL)?;
    if devices.is_empty() {
        text += "\nThere is no device: OCHRE_DEVICES hides them all.\n";
    }
    for (index, device) in devices.iter().enumerate() {
        text += &format!("\nDevice {index}: {}\n", device.text(CL_DEVICE_NAME)?);
        text.extend(facts(device)?.iter().map(|(label, value)| row(label, value)));
    }
    Ok(text)
}

fn facts(device: &Object) -> Result<Vec<(&'static str, String)>, String> {
    let kind = if device.number(CL_DEVICE_TYPE)? & CL_DEVICE_TYPE_GPU != 0 { "GPU" } else { "CPU" };
    let available = if device.number(CL_DEVICE_AVAILABLE)? != 0 { "" } else { " (not available)" };
    let number = |query| device.number(query).map(|number| number.to_string());
    Ok(vec![
        ("type", format!("{kind}{available}")),
        ("compute units", number(CL_DEVICE_MAX_COMPUTE_UNITS)?),
        ("work-items in step", number(CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE)?),
        ("largest work-group", number(CL_DEVICE_MAX_WORK_GROUP_SIZE)?),
        ("global memory", size(device.number(CL_DEVICE_GLOBAL_MEM_SIZE)?)),
        ("largest buffer", size(device.number(CL_DEVICE_MAX_MEM_ALLOC_SIZE)?)),
        ("local memory", size(device.number(CL_DEVICE_LOCAL_MEM_SIZE)?)),
        ("extensions", wrapped(&device.text(CL_DEVICE_EXTENSIONS)?)),
    ])
}

fn row(label: &str, value: &str) -> String {
    format!("  {label:<width$}{value}\n", width = LABEL_WIDTH - 2)
}

fn size(bytes: u64) -> String {
    match bytes {
        0x4000_0000.. => format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30)),
        0x10_0000.. => format!("{} MiB", bytes >> 20),
        _ => format!("{} KiB", bytes >> 10),
    }
}

/// Breaks a list of words into lines that stay in the column of values.
fn wrapped(words: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in words.split_whitespace() {
        match lines.last_mut() {
            Some(line) if LABEL_WIDTH + line.len() + word.len() < PAGE_WIDTH => line.extend([" ", word]),
            _ => lines.push(word.to_owned()),
        }
    }
    lines.join(&format!("\n{:LABEL_WIDTH$}", ""))
}
