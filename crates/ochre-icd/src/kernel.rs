//! The entry points for kernels and their launches.

use std::ffi::{c_char, c_void};
use std::mem::ManuallyDrop;
use std::sync::Arc;

use ochre_entry::entry;
use ochre_runtime::{DeviceId, Handle, Info, Kernel, Object, Order, Program, Queue, Range, Result, cl, ensure};

use crate::boundary::{c_str, put};

counted!(Kernel, clRetainKernel, clReleaseKernel);

/// # Safety
///
/// `start` is null, or the bytes that are read of the result are readable.
pub unsafe fn bytes<'a>(start: *const c_void, size: usize) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise.
    (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start.cast(), size.min(u32::MAX as usize)) })
}

/// # Safety
///
/// Each array is null or has `dimensions` elements.
#[inline]
unsafe fn range(dimensions: u32, arrays: [*const usize; 3]) -> Result<Range> {
    // SAFETY: the caller's promise.
    Range::new(dimensions, arrays, |array, dim| (!array.is_null()).then(|| unsafe { array.add(dim).read_unaligned() }))
}

/// # Safety
///
/// As for [`Object::from_handle`].
pub unsafe fn optional_device(device: Handle) -> Result<Option<ManuallyDrop<Arc<DeviceId>>>> {
    // SAFETY: the caller's promise.
    (!device.is_null()).then(|| unsafe { DeviceId::from_handle(device, "device") }).transpose()
}

#[entry]
unsafe fn clCreateKernel(program: &Arc<Program>, kernel_name: *const c_char) -> Result<Arc<Kernel>> {
    // SAFETY: the name is a C string.
    Kernel::new(program, &unsafe { c_str(kernel_name, "kernel_name")? }.to_string_lossy())
}

#[entry]
unsafe fn clCreateKernelsInProgram(
    program: &Arc<Program>,
    num_kernels: u32,
    kernels: *mut Handle,
    num_kernels_ret: *mut u32,
) -> Result<()> {
    let all = Kernel::all(program)?;
    let count = all.len() as u32;
    if !kernels.is_null() {
        ensure!(num_kernels >= count, InvalidValue, "num_kernels is {num_kernels}, but the program has {count}");
        for (index, kernel) in all.into_iter().enumerate() {
            // SAFETY: the array has room for `num_kernels`.
            unsafe { put(kernels.add(index), kernel.into_handle()) };
        }
    }
    // SAFETY: the pointer is null or writable.
    unsafe { put(num_kernels_ret, count) };
    Ok(())
}

#[entry]
fn clCloneKernel(source_kernel: &Arc<Kernel>) -> Result<Arc<Kernel>> {
    source_kernel.duplicate()
}

#[entry]
unsafe fn clSetKernelArg(kernel: &Arc<Kernel>, index: u32, size: usize, value: *const c_void) -> Result<()> {
    // SAFETY: the value has its size.
    kernel.set_argument(index, size, unsafe { bytes(value, size) })
}

#[entry]
fn clSetKernelArgSVMPointer(kernel: &Arc<Kernel>, index: u32, pointer: *const c_void) -> Result<()> {
    kernel.set_shared_argument(index, pointer.expose_provenance() as u64)
}

#[entry]
unsafe fn clSetKernelExecInfo(kernel: &Arc<Kernel>, name: u32, size: usize, value: *const c_void) -> Result<()> {
    ensure!(size == 0 || !value.is_null(), InvalidValue, "param_value is NULL, but its size is {size}");
    // SAFETY: the value has its size.
    kernel.set_execution_info(name, unsafe { bytes(value, size) }.unwrap_or_default())
}

#[entry]
fn clGetKernelInfo(kernel: &Arc<Kernel>, name: u32, out: Info) -> Result<()> {
    kernel.info(name, out)
}

#[entry]
fn clGetKernelArgInfo(kernel: &Arc<Kernel>, index: u32, name: u32, out: Info) -> Result<()> {
    kernel.argument_info(index, name, out)
}

#[entry]
unsafe fn clGetKernelWorkGroupInfo(kernel: &Arc<Kernel>, device: Handle, name: u32, out: Info) -> Result<()> {
    // SAFETY: the device is null or a handle.
    let device = unsafe { optional_device(device)? };
    kernel.work_group_info(device.as_deref().map(Arc::as_ref), name, out)
}

#[entry]
unsafe fn clGetKernelSubGroupInfo(
    kernel: &Arc<Kernel>,
    device: Handle,
    name: u32,
    input_size: usize,
    input: *const c_void,
    out: Info,
) -> Result<()> {
    // SAFETY: the device is null or a handle, and the input has its size.
    let (device, input) = unsafe { (optional_device(device)?, bytes(input, input_size)) };
    kernel.sub_group_info(device.as_deref().map(Arc::as_ref), name, input.unwrap_or_default(), out)
}

#[entry]
unsafe fn clGetKernelSuggestedLocalWorkSizeKHR(
    command_queue: &Arc<Queue>,
    kernel: &Arc<Kernel>,
    work_dim: u32,
    global_work_offset: *const usize,
    global_work_size: *const usize,
    suggested: *mut usize,
) -> Result<()> {
    // SAFETY: each array is null or has `work_dim` elements.
    unsafe {
        let range = range(work_dim, [global_work_offset, global_work_size, std::ptr::null()])?;
        let local = kernel.suggested_local_size(command_queue, &range)?;
        ensure!(!suggested.is_null(), InvalidValue, "suggested_local_work_size is NULL");
        suggested.copy_from(local.as_ptr(), local.len());
    }
    Ok(())
}

#[entry]
unsafe fn clEnqueueNDRangeKernel(
    command_queue: &Arc<Queue>,
    kernel: &Arc<Kernel>,
    work_dim: u32,
    global_work_offset: *const usize,
    global_work_size: *const usize,
    local_work_size: *const usize,
    order: Order,
) -> Result<()> {
    // SAFETY: each array is null or has `work_dim` elements.
    let range = unsafe { range(work_dim, [global_work_offset, global_work_size, local_work_size])? };
    kernel.enqueue(command_queue, cl::CL_COMMAND_NDRANGE_KERNEL, &range, order)
}

#[entry]
fn clEnqueueTask(command_queue: &Arc<Queue>, kernel: &Arc<Kernel>, order: Order) -> Result<()> {
    kernel.enqueue(command_queue, cl::CL_COMMAND_TASK, &Range::TASK, order)
}
