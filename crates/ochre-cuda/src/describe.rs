//! Asks the driver what a GPU is.

use std::ffi::{CStr, c_int};

use ochre_device::{Description, Error, Result, Svm, cl, ensure, error};
use ochre_llvm::Gpu;
use ochre_os::log;

use crate::compile::{Model, TARGET};
use crate::driver::{DeviceAttribute as Attribute, DeviceNumber, Driver};

const EXTENSIONS: &[&str] = &["cl_khr_pci_bus_info", "cl_nv_device_attribute_query", "cl_nv_pragma_unroll"];

/// Shared memory that is not offered, which leaves room to align a kernel's variables.
const LOCAL_MEMORY_SLACK: u64 = 1024;

/// The `CUcomputemode` of a GPU on which nobody may compute.
const PROHIBITED: u32 = 2;

#[derive(Clone, Copy)]
pub struct Hardware {
    pub driver: &'static Driver,
    pub device: DeviceNumber,
    /// 90 for compute capability 9.0.
    pub capability: u32,
    pub model: Model,
    /// The most shared memory that a block may have.
    pub shared_memory: u32,
    /// The largest pitch that a copy of rows may have.
    pub max_pitch: usize,
}

pub fn find(ordinal: usize) -> (Result<Hardware>, Description) {
    match query(ordinal) {
        Ok((hardware, description)) => (Ok(hardware), description),
        Err(cause) => {
            crate::discover::forget();
            log(format_args!("GPU {ordinal} is not available: {}", cause.sentence()));
            let name = format!("NVIDIA GPU (not available: {})", cause.sentence());
            (Err(Error::new(ochre_device::Code::DeviceNotAvailable, cause.sentence())), unavailable(name))
        }
    }
}

pub fn offline() -> (Result<Hardware>, Description) {
    let description = Description {
        available: true,
        target_id: Model::OFFLINE.id(),
        extensions: EXTENSIONS.into(),
        max_allocation: 78 << 30,
        local_memory: Model::OFFLINE.local_bytes,
        ..unavailable("NVIDIA GPU (offline)".into())
    };
    (Err(error!(DeviceNotAvailable, "this GPU exists only to show code")), description)
}

/// What holds for every GPU.
fn unavailable(name: String) -> Description {
    Description {
        name,
        vendor: "NVIDIA Corporation".into(),
        vendor_id: 0x10de,
        available: false,
        target: TARGET,
        target_id: String::new(),
        extensions: Vec::new(),
        queries: Vec::new(),
        compute_units: 1,
        divisible: false,
        clock_mhz: 0,
        memory_rate: 0,
        max_work_group_size: Gpu::MAX_GROUP_SIZE as usize,
        max_work_item_sizes: [1024, 1024, 64],
        preferred_work_group_multiple: TARGET.sub_group_size as usize,
        max_groups: Gpu::MAX_GRID,
        host_memory: false,
        svm: Svm::Coarse,
        pipes: false,
        device_queues: false,
        global_memory: 0,
        max_allocation: 0,
        error_correction: false,
        cache_size: 0,
        cache_line: 128,
        local_memory: 0,
        dedicated_local_memory: true,
        max_parameter_size: 4096,
        timer_resolution: 1000,
    }
}

pub fn query(ordinal: usize) -> Result<(Hardware, Description)> {
    let driver = Driver::get()?;
    let check = |status| driver.check(status, "query the GPU");
    let (mut device, mut memory, mut name, mut uuid) = (DeviceNumber::default(), 0, [0u8; 256], [0; 16]);
    let version = driver.ask("query the driver", |answer| (driver.version)(answer))?;
    check((driver.device)(&mut device, ordinal as c_int))?;
    check((driver.device_memory)(&mut memory, device))?;
    check((driver.device_uuid)(&mut uuid, device))?;
    // SAFETY: the name has room for so many bytes.
    check(unsafe { (driver.device_name)(name.as_mut_ptr().cast(), name.len() as c_int - 1, device) })?;
    let get = |attribute| driver.attribute(device, attribute);
    ensure!(get(Attribute::ComputeMode)? != PROHIBITED, OutOfResources, "the GPU's compute mode is 'prohibited'");

    let (major, minor) = (get(Attribute::Major)?, get(Attribute::Minor)?);
    let gpu = Gpu::choose(10 * major + minor, version).map_err(|cause| error!(DeviceNotAvailable, "{cause}"))?;
    let shared_memory = get(Attribute::SharedMemoryPerBlock)?;
    let local_bytes = u64::from(shared_memory) - LOCAL_MEMORY_SLACK;
    let hardware = Hardware {
        driver,
        device,
        capability: 10 * major + minor,
        model: Model { gpu, multiprocessors: get(Attribute::Multiprocessors)?, local_bytes },
        shared_memory,
        max_pitch: get(Attribute::MaxPitch)? as usize,
    };
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_ne_bytes()).collect::<Vec<u8>>();
    let pci = [get(Attribute::PciDomain)?, get(Attribute::PciBus)?, get(Attribute::PciDevice)?, 0];
    let mut driver_uuid = *b"Ochre CUDA \0\0\0\0\0";
    driver_uuid[12..].copy_from_slice(&version.to_be_bytes());
    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
    let description = Description {
        available: true,
        target_id: format!("{}, capability {major}.{minor}, driver {version}", hardware.model.id()),
        extensions: EXTENSIONS.into(),
        queries: vec![
            (cl::CL_DEVICE_UUID_KHR, uuid.into()),
            (cl::CL_DRIVER_UUID_KHR, driver_uuid.into()),
            (cl::CL_DEVICE_PCI_BUS_INFO_KHR, words(&pci)),
            (cl::CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, words(&[major])),
            (cl::CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, words(&[minor])),
            (cl::CL_DEVICE_REGISTERS_PER_BLOCK_NV, words(&[get(Attribute::RegistersPerBlock)?])),
            (cl::CL_DEVICE_WARP_SIZE_NV, words(&[TARGET.sub_group_size])),
            (cl::CL_DEVICE_GPU_OVERLAP_NV, words(&[get(Attribute::CopiesOverlap)?])),
            (cl::CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV, words(&[get(Attribute::HasWatchdog)?])),
            (cl::CL_DEVICE_INTEGRATED_MEMORY_NV, words(&[get(Attribute::Integrated)?])),
            (cl::CL_DEVICE_PCI_BUS_ID_NV, words(&[pci[1]])),
            (cl::CL_DEVICE_PCI_SLOT_ID_NV, words(&[pci[2] << 3])),
        ],
        compute_units: hardware.model.multiprocessors,
        clock_mhz: get(Attribute::ClockKilohertz)? / 1000,
        // The bus carries two words in each cycle.
        memory_rate: 2
            * 1000
            * u64::from(get(Attribute::MemoryKilohertz).unwrap_or(0))
            * u64::from(get(Attribute::MemoryBusBits)? / 8),
        global_memory: memory as u64,
        // CUDA keeps some hundreds of megabytes for itself.
        max_allocation: (memory - (memory / 8).min(2 << 30)) as u64,
        error_correction: get(Attribute::ErrorCorrection)? != 0,
        cache_size: get(Attribute::CacheSize)?.into(),
        local_memory: local_bytes,
        ..unavailable(name)
    };
    Ok((hardware, description))
}
