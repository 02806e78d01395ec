//! Entry points for unified shared memory, buffers' device addresses, and the host's access to variables.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use ochre_entry::entry;
use ochre_runtime::{Context, DeviceId, Direction, Handle, Info, Kernel, Order, Owner, Program, Queue, Result, cl};

use crate::boundary;
use crate::dispatch::among;
use crate::kernel::optional_device;

pub fn function(name: &[u8]) -> Option<*mut c_void> {
    among! {
        name:
        clHostMemAllocINTEL,
        clDeviceMemAllocINTEL,
        clSharedMemAllocINTEL,
        clMemFreeINTEL,
        clMemBlockingFreeINTEL,
        clGetMemAllocInfoINTEL,
        clSetKernelArgMemPointerINTEL,
        clSetKernelArgDevicePointerEXT,
        clEnqueueMemFillINTEL,
        clEnqueueMemsetINTEL,
        clEnqueueMemcpyINTEL,
        clEnqueueMigrateMemINTEL,
        clEnqueueMemAdviseINTEL,
        clEnqueueReadGlobalVariableINTEL,
        clEnqueueWriteGlobalVariableINTEL,
    }
}

#[entry]
unsafe fn clHostMemAllocINTEL(
    context: &Arc<Context>,
    properties: *const u64,
    size: usize,
    alignment: u32,
) -> Result<*mut c_void> {
    // SAFETY: the contract.
    context.usm_allocate(Owner::Host, unsafe { boundary::properties(properties) }, size, alignment)
}

#[entry]
unsafe fn clDeviceMemAllocINTEL(
    context: &Arc<Context>,
    device: &Arc<DeviceId>,
    properties: *const u64,
    size: usize,
    alignment: u32,
) -> Result<*mut c_void> {
    // SAFETY: the contract.
    context.usm_allocate(
        Owner::Device(Arc::clone(device)),
        unsafe { boundary::properties(properties) },
        size,
        alignment,
    )
}

#[entry]
unsafe fn clSharedMemAllocINTEL(
    context: &Arc<Context>,
    device: Handle,
    properties: *const u64,
    size: usize,
    alignment: u32,
) -> Result<*mut c_void> {
    // SAFETY: the contract.
    let (device, properties) = unsafe { (optional_device(device)?, boundary::properties(properties)) };
    context.usm_allocate(Owner::Shared(device.as_deref().cloned()), properties, size, alignment)
}

#[entry]
fn clMemFreeINTEL(context: &Arc<Context>, ptr: *mut c_void) -> Result<()> {
    context.usm_free(ptr.addr() as u64, false)
}

#[entry]
fn clMemBlockingFreeINTEL(context: &Arc<Context>, ptr: *mut c_void) -> Result<()> {
    context.usm_free(ptr.addr() as u64, true)
}

#[entry]
fn clGetMemAllocInfoINTEL(context: &Arc<Context>, ptr: *const c_void, name: u32, info: Info) -> Result<()> {
    context.usm_info(ptr.addr() as u64, name, info)
}

#[entry]
fn clSetKernelArgMemPointerINTEL(kernel: &Arc<Kernel>, index: u32, pointer: *const c_void) -> Result<()> {
    kernel.set_unified_argument(index, pointer.expose_provenance() as u64)
}

#[entry]
fn clSetKernelArgDevicePointerEXT(kernel: &Arc<Kernel>, index: u32, address: u64) -> Result<()> {
    kernel.set_device_address_argument(index, address)
}

#[entry]
unsafe fn clEnqueueMemFillINTEL(
    command_queue: &Arc<Queue>,
    dst_ptr: *mut c_void,
    pattern: *const c_void,
    pattern_size: usize,
    size: usize,
    order: Order,
) -> Result<()> {
    // SAFETY: the contract.
    unsafe { command_queue.svm_fill(cl::CL_COMMAND_MEMFILL_INTEL, dst_ptr, (pattern, pattern_size), size, order) }
}

/// The extension's text has dropped it, but its header and the programs that look it up have not.
#[entry]
unsafe fn clEnqueueMemsetINTEL(
    command_queue: &Arc<Queue>,
    dst_ptr: *mut c_void,
    value: i32,
    size: usize,
    order: Order,
) -> Result<()> {
    let byte = [value as u8];
    // SAFETY: the contract, and the pattern is copied during the call.
    unsafe { command_queue.svm_fill(cl::CL_COMMAND_MEMFILL_INTEL, dst_ptr, (byte.as_ptr().cast(), 1), size, order) }
}

#[entry]
unsafe fn clEnqueueMemcpyINTEL(
    command_queue: &Arc<Queue>,
    blocking: u32,
    dst_ptr: *mut c_void,
    src_ptr: *const c_void,
    size: usize,
    order: Order,
) -> Result<()> {
    // SAFETY: the contract.
    unsafe { command_queue.svm_copy(cl::CL_COMMAND_MEMCPY_INTEL, dst_ptr, src_ptr, size, order.blocking(blocking)) }
}

#[entry]
fn clEnqueueMigrateMemINTEL(
    command_queue: &Arc<Queue>,
    ptr: *const c_void,
    size: usize,
    flags: u64,
    order: Order,
) -> Result<()> {
    command_queue.usm_migrate(ptr.addr() as u64, size, flags, order)
}

#[entry]
fn clEnqueueMemAdviseINTEL(
    command_queue: &Arc<Queue>,
    _ptr: *const c_void,
    _size: usize,
    advice: u32,
    order: Order,
) -> Result<()> {
    command_queue.usm_advise(advice, order)
}

macro_rules! variable_transfer {
    ($function:ident, $direction:ident) => {
        #[entry]
        unsafe fn $function(
            command_queue: &Arc<Queue>,
            program: &Arc<Program>,
            name: *const c_char,
            blocking: u32,
            size: usize,
            offset: usize,
            ptr: *const c_void,
            order: Order,
        ) -> Result<()> {
            // SAFETY: the contract.
            unsafe {
                let variable = (program, &*boundary::c_str(name, "name")?.to_string_lossy(), offset);
                command_queue.transfer_variable(Direction::$direction, variable, ptr, size, order.blocking(blocking))
            }
        }
    };
}

variable_transfer!(clEnqueueReadGlobalVariableINTEL, Read);
variable_transfer!(clEnqueueWriteGlobalVariableINTEL, Write);
