//! Unified shared memory (`cl_intel_unified_shared_memory`).

use std::ffi::c_void;
use std::sync::Arc;

use ochre_device::{ALIGNMENT, Placement, Svm};

use super::allocations::Block;
use super::{MemoryId, flags};
use crate::{
    Code, Context, DeviceId, Handle, Info, Marker, Object, Order, Queue, Result, cl, ensure, error, properties,
};

const INITIAL_PLACEMENTS: u64 =
    cl::CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL | cl::CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL;

/// Who owns an allocation.
#[derive(Clone)]
pub enum Owner {
    Host,
    Device(Arc<DeviceId>),
    /// The host, and all devices. One of them may be named.
    Shared(Option<Arc<DeviceId>>),
}

/// What an allocation was made with.
#[derive(Clone)]
pub(super) struct Unified {
    owner: Owner,
    /// They are hints, of which Ochre takes none.
    flags: u64,
}

impl Owner {
    fn device(&self) -> Option<&Arc<DeviceId>> {
        match self {
            Owner::Host => None,
            Owner::Device(device) => Some(device),
            Owner::Shared(device) => device.as_ref(),
        }
    }

    fn memory_type(&self) -> u32 {
        match self {
            Owner::Host => cl::CL_MEM_TYPE_HOST_INTEL,
            Owner::Device(_) => cl::CL_MEM_TYPE_DEVICE_INTEL,
            Owner::Shared(_) => cl::CL_MEM_TYPE_SHARED_INTEL,
        }
    }

    /// The flags in a list of properties.
    fn flags(&self, list: &[u64]) -> Result<u64> {
        let [flags] = properties::read(list, [cl::CL_MEM_ALLOC_FLAGS_INTEL], Code::InvalidProperty)?;
        let flags = flags.unwrap_or(0);
        let (placements, unknown) =
            (flags & INITIAL_PLACEMENTS, flags & !(INITIAL_PLACEMENTS | cl::CL_MEM_ALLOC_WRITE_COMBINED_INTEL));
        ensure!(unknown == 0, InvalidProperty, "CL_MEM_ALLOC_FLAGS_INTEL {flags:#x} has bits with no meaning");
        ensure!(
            placements == 0 || matches!(self, Owner::Shared(_)),
            InvalidProperty,
            "only a shared allocation can have an initial placement"
        );
        ensure!(placements != INITIAL_PLACEMENTS, InvalidProperty, "an allocation cannot have both initial placements");
        Ok(flags)
    }
}

/// The answer to a query of what a device can do with one type of allocation, if `name` is such a query.
pub(crate) fn usm_capabilities(device: &DeviceId, name: u32) -> Option<u64> {
    const OWN: u64 = cl::CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL | cl::CL_UNIFIED_SHARED_MEMORY_ATOMIC_ACCESS_INTEL;
    const CONCURRENT: u64 = OWN | cl::CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ACCESS_INTEL;
    const ALL: u64 = CONCURRENT | cl::CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ATOMIC_ACCESS_INTEL;
    let over_a_bus = match name {
        cl::CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL => OWN,
        cl::CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL
        | cl::CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL
        | cl::CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL => CONCURRENT,
        cl::CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL => 0,
        _ => return None,
    };
    Some(if device.description().svm == Svm::System { ALL } else { over_a_bus })
}

impl Context {
    pub fn usm_allocate(&self, owner: Owner, properties: &[u64], size: usize, alignment: u32) -> Result<*mut c_void> {
        let is_ours = owner.device().is_none_or(|device| device.lineage().any(|device| self.has_device(device)));
        ensure!(is_ours, InvalidDevice, "the device is neither one of the context's devices nor a part of one");
        ensure!(
            alignment == 0 || alignment.is_power_of_two() && alignment as usize <= ALIGNMENT,
            InvalidValue,
            "alignment {alignment} is not a power of two up to {ALIGNMENT}, the size of the largest type"
        );
        let flags = owner.flags(properties)?;
        ensure!(size != 0, InvalidBufferSize, "an allocation cannot have size 0");
        for device in owner.device().map_or(self.devices(), std::slice::from_ref) {
            let limit = device.description().max_allocation;
            ensure!(
                size as u64 <= limit,
                InvalidBufferSize,
                "{size} bytes exceed CL_DEVICE_MAX_MEM_ALLOC_SIZE, {limit}"
            );
        }
        let (place, memory) = match &owner {
            Owner::Host => (MemoryId::HOST, self.memories.most_demanding().allocate(size, Placement::Pinned)),
            Owner::Shared(_) => (MemoryId::HOST, self.memories.most_demanding().allocate(size, Placement::Shared)),
            Owner::Device(device) => {
                let place = self.memories.place_of(device);
                (place, self.memories.allocate(place, size, false))
            }
        };
        let memory = memory.map_err(|cause| error!(OutOfResources, "{}", cause.sentence()))?;
        let (address, unified) = (memory.address(), Some(Unified { owner, flags }));
        self.allocations.add(address, Block { size: size as u64, unified, place, mapped: Vec::new(), memory });
        Ok(address as *mut c_void)
    }

    /// With `blocking`, waits for the commands that may use the allocation first.
    pub fn usm_free(&self, address: u64, blocking: bool) -> Result<()> {
        if address == 0 {
            return Ok(());
        }
        let whole = self.allocations.find(address, |all, block| block.unified.as_ref().map(|_| all));
        let whole = whole.filter(|whole| whole.start == address).ok_or_else(|| {
            error!(
                InvalidValue,
                "{address:#x} is not the start of unified shared memory of this context, or has been freed"
            )
        })?;
        if blocking {
            self.wait_for_users(whole)?;
        }
        self.allocations.free(address);
        Ok(())
    }

    pub fn usm_info(&self, address: u64, name: u32, info: Info) -> Result<()> {
        let (addresses, unified) =
            self.allocations.find(address, |all, block| Some((all, block.unified.clone()?))).unzip();
        let (addresses, owner) = (addresses.unwrap_or_default(), unified.as_ref().map(|unified| &unified.owner));
        match name {
            cl::CL_MEM_ALLOC_TYPE_INTEL => info.value(owner.map_or(cl::CL_MEM_TYPE_UNKNOWN_INTEL, Owner::memory_type)),
            cl::CL_MEM_ALLOC_BASE_PTR_INTEL => info.value(addresses.start),
            cl::CL_MEM_ALLOC_SIZE_INTEL => info.value(addresses.end - addresses.start),
            cl::CL_MEM_ALLOC_DEVICE_INTEL => {
                info.value(owner.and_then(Owner::device).map_or(Handle::default(), |device| device.handle()))
            }
            _ if u64::from(name) == cl::CL_MEM_ALLOC_FLAGS_INTEL => info.value(unified.map_or(0, |it| it.flags)),
            _ => info.unknown(name),
        }
    }
}

impl Queue {
    pub fn usm_migrate(self: &Arc<Self>, address: u64, size: usize, flags: u64, order: Order) -> Result<()> {
        flags::check_migration(flags)?;
        let to_host = flags & cl::CL_MIGRATE_MEM_OBJECT_HOST != 0;
        self.migrate_pages(cl::CL_COMMAND_MIGRATEMEM_INTEL, [(address, size as u64)], to_host, order)
    }

    /// The extension defines no advice yet, so all but 0 is an error.
    pub fn usm_advise(self: &Arc<Self>, advice: u32, order: Order) -> Result<()> {
        ensure!(advice == 0, InvalidValue, "the device does not have the advice {advice:#x}");
        self.enqueue(cl::CL_COMMAND_MEMADVISE_INTEL, order, Marker)
    }
}
