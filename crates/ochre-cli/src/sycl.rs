//! The variables with which a SYCL runtime chooses its devices.

/// Without this variable, Intel's runtime hides the devices of other vendors.
pub const ALLOW_LIST: &str = "SYCL_DEVICE_ALLOWLIST";
pub const ALL_OF_OPENCL: &str = "BackendName:opencl";

/// The user's own list, or else one that has Ochre's devices.
pub fn allow_list() -> std::ffi::OsString {
    std::env::var_os(ALLOW_LIST).filter(|list| !list.is_empty()).unwrap_or_else(|| ALL_OF_OPENCL.into())
}

/// Such a program would find no device if the CPU stood in for a GPU.
pub fn asks_for_the_cpu() -> bool {
    let selector = std::env::var("ONEAPI_DEVICE_SELECTOR").unwrap_or_default().to_ascii_lowercase();
    selector.split(';').any(|term| !term.starts_with('!') && term.contains("cpu") && !term.contains("gpu"))
}
