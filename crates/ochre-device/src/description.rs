//! The facts in which devices differ. What all devices share is in the tables of queries and features.

use ochre_ir::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKind {
    Cpu,
    Gpu,
}

/// The finest kind of shared virtual memory that a device has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Svm {
    None,
    /// Coarse-grained buffers.
    Coarse,
    /// Any address of the process, with atomics.
    System,
}

/// Sizes are in bytes.
#[derive(Clone, Debug)]
pub struct Description {
    pub name: String,
    pub vendor: String,
    /// The vendor's PCI id.
    pub vendor_id: u32,
    pub available: bool,
    pub target: Target,
    /// Names all that compiled code depends on, such as the instruction set. It is part of the disk cache's keys.
    pub target_id: String,
    /// Extensions that only this device has.
    pub extensions: Vec<&'static str>,
    /// Answers to the queries of those extensions: each `cl_device_info` and its bytes.
    pub queries: Vec<(u32, Vec<u8>)>,

    pub compute_units: u32,
    /// Whether streams can keep to some of the compute units, which makes sub-devices possible.
    pub divisible: bool,
    pub clock_mhz: u32,
    /// The most bytes that its memory moves in a second, or 0 if it does not say.
    pub memory_rate: u64,
    pub max_work_group_size: usize,
    pub max_work_item_sizes: [usize; 3],
    pub preferred_work_group_multiple: usize,
    /// The most groups that one launch may have in each dimension.
    pub max_groups: [u64; 3],

    /// Kernels use the host's memory, so nothing is ever copied for them and native kernels can run.
    pub host_memory: bool,
    pub svm: Svm,
    pub pipes: bool,
    /// Kernels can enqueue kernels. They must run on the host, inside `submit`.
    pub device_queues: bool,
    pub global_memory: u64,
    pub max_allocation: u64,
    pub error_correction: bool,
    pub cache_size: u64,
    pub cache_line: u32,
    pub local_memory: u64,
    /// Local memory is hardware of its own, not a part of global memory.
    pub dedicated_local_memory: bool,
    /// The most that a kernel's arguments may take together.
    pub max_parameter_size: usize,
    /// The step of fences' times, in nanoseconds.
    pub timer_resolution: usize,
}
