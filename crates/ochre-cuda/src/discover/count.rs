//! Counts GPUs without starting CUDA, which takes long and does not survive `fork`.

use std::ffi::{c_int, c_uint};
use std::os::unix::ffi::OsStrExt;

use libloading::Library;

/// The GPUs that CUDA will number from 0. One too many does no harm, since each is then tried.
pub fn visible_gpus() -> usize {
    let present = from_files().or_else(built_in).or_else(from_management_library).unwrap_or(0);
    std::env::var("CUDA_VISIBLE_DEVICES").map_or(present, |list| selected(&list, present))
}

/// The kernel's driver lists the machine's GPUs, of which a container or a job may open only some.
fn from_files() -> Option<usize> {
    let listed = std::fs::read_dir("/proc/driver/nvidia/gpus").ok()?.count();
    let nodes = std::fs::read_dir("/dev").ok()?.flatten().filter(|entry| {
        let name = entry.file_name();
        let number = name.as_bytes().strip_prefix(b"nvidia");
        number.is_some_and(|number| !number.is_empty() && number.iter().all(u8::is_ascii_digit))
            && ochre_os::may_open(&entry.path())
    });
    Some(listed.min(nodes.count())).filter(|&count| count > 0)
}

/// The GPU of a Jetson is part of its processor, and has a driver of its own in the kernel.
fn built_in() -> Option<usize> {
    ["/dev/nvgpu/igpu0/ctrl", "/dev/nvhost-ctrl-gpu"].iter().any(|node| ochre_os::may_open(node.as_ref())).then_some(1)
}

/// Slower, but it also works where the files are missing, as under WSL or before the first use of a GPU.
fn from_management_library() -> Option<usize> {
    let mut count: c_uint = 0;
    // SAFETY: the types are those of `nvml.h`, and the library is never unloaded.
    unsafe {
        let library = Box::leak(Box::new(Library::new("libnvidia-ml.so.1").ok()?));
        let start = library.get::<unsafe extern "C" fn() -> c_int>(b"nvmlInit_v2").ok()?;
        let get_count = library.get::<unsafe extern "C" fn(*mut c_uint) -> c_int>(b"nvmlDeviceGetCount_v2").ok()?;
        let stop = library.get::<unsafe extern "C" fn() -> c_int>(b"nvmlShutdown").ok()?;
        if start() == 0 {
            get_count(&mut count);
            stop();
        }
    }
    Some(count as usize)
}

/// How many GPUs a value of `CUDA_VISIBLE_DEVICES` shows. CUDA reads it up to the first entry that names none.
fn selected(list: &str, present: usize) -> usize {
    let names_a_gpu = |entry: &&str| match entry.parse::<usize>() {
        Ok(index) => index < present,
        Err(_) => entry.starts_with("GPU-") || entry.starts_with("MIG-"),
    };
    list.split(',').map(str::trim).take_while(names_a_gpu).count().min(present)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_list_of_visible_devices_ends_at_its_first_bad_entry() {
        for (list, count) in
            [("", 0), ("-1", 0), ("none", 0), ("2", 1), ("0, 2,-1,1", 2), ("1,4,0", 1), ("GPU-8932f937,0", 2)]
        {
            assert_eq!(super::selected(list, 4), count, "{list}");
        }
    }
}
