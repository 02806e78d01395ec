//! The memory that a kernel reaches through pointers that are not its arguments, as `clSetKernelExecInfo` declares it.
//!
//! Every device reaches all of its context's allocations anyway. But a buffer has to be brought to the device, and a
//! blocking free has to know whom to wait for.

use ochre_device::Svm;
use ochre_os::lock;

use super::Kernel;
use super::arguments::{Arguments, Change};
use crate::{Reach, Result, bail, cl, ensure};

#[derive(Clone, Default)]
pub(super) struct Indirect {
    shared: Vec<u64>,
    unified: Vec<u64>,
    /// Device addresses of buffers.
    pub buffers: Vec<u64>,
    /// Whether it may reach any host, any device and any shared allocation, and any memory of the process.
    any: [bool; 4],
}

impl Arguments {
    /// What the kernel reaches by addresses, if anything.
    pub fn reach(&self) -> Option<Reach> {
        let Indirect { shared, unified, any, .. } = &self.indirect;
        if any.contains(&true) {
            return Some(Reach::All);
        }
        let named: smallvec::SmallVec<_> = self.addresses().chain(shared.iter().chain(unified).copied()).collect();
        (!named.is_empty()).then_some(Reach::Only(named))
    }
}

fn pointers(value: &[u8]) -> Result<Vec<u64>> {
    let (pointers, rest) = value.as_chunks();
    ensure!(rest.is_empty(), InvalidValue, "{} bytes are not a list of pointers", value.len());
    Ok(pointers.iter().copied().map(u64::from_ne_bytes).collect())
}

fn truth(value: &[u8]) -> Result<bool> {
    let size = value.len();
    ensure!(size == size_of::<cl::cl_bool>(), InvalidValue, "param_value_size is {size}, not sizeof(cl_bool)");
    Ok(value.iter().any(|&byte| byte != 0))
}

impl Kernel {
    pub fn set_execution_info(&self, name: u32, value: &[u8]) -> Result<()> {
        let (svm, arguments) = (self.finest_svm(), &mut *lock(&self.arguments));
        let indirect = &mut arguments.indirect;
        match name {
            cl::CL_KERNEL_EXEC_INFO_SVM_PTRS => {
                ensure!(svm != Svm::None, InvalidOperation, "no device of the context has shared virtual memory");
                indirect.shared = pointers(value)?;
            }
            cl::CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL => indirect.unified = pointers(value)?,
            cl::CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT => indirect.buffers = pointers(value)?,
            cl::CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL => indirect.any[0] = truth(value)?,
            cl::CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL => indirect.any[1] = truth(value)?,
            cl::CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL => indirect.any[2] = truth(value)?,
            cl::CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM => {
                let wanted = truth(value)?;
                ensure!(!wanted || svm == Svm::System, InvalidOperation, "no device of the context reaches all memory");
                indirect.any[3] = wanted;
            }
            _ => bail!(InvalidValue, "param_name {name:#x} is not a kind of execution information"),
        }
        arguments.change = Change::Bindings;
        Ok(())
    }
}
