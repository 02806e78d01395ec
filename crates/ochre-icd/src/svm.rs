//! Entry points for shared virtual memory.

use std::ffi::c_void;
use std::sync::Arc;

use ochre_entry::entry;
use ochre_runtime::{Context, Handle, Object, Order, Queue, Result, cl};

use crate::boundary::{UserData, list};

#[entry(no_code)]
fn clSVMAlloc(context: &Arc<Context>, flags: u64, size: usize, alignment: u32) -> Result<*mut c_void> {
    context.svm_allocate(flags, size, alignment)
}

/// In C it returns nothing, so an error only reaches the context's callback.
#[entry]
fn clSVMFree(context: &Arc<Context>, pointer: *mut c_void) -> Result<()> {
    context.svm_free(pointer.addr() as u64)
}

#[entry]
unsafe fn clEnqueueSVMFree(
    command_queue: &Arc<Queue>,
    count: u32,
    pointers: *const usize,
    callback: Option<unsafe extern "C" fn(Handle, u32, *mut usize, *mut c_void)>,
    user_data: *mut c_void,
    order: Order,
) -> Result<()> {
    // SAFETY: the contract.
    let mut pointers = unsafe { list(pointers, count, "svm_pointers") }?.to_vec();
    let (queue, user_data) = (Arc::clone(command_queue), UserData::new(user_data));
    let free = move || {
        let Some(callback) = callback else {
            return pointers.iter().try_for_each(|&pointer| queue.context().svm_free(pointer as u64));
        };
        // SAFETY: the contract.
        unsafe { callback(queue.handle(), count, pointers.as_mut_ptr(), user_data.get()) };
        Ok(())
    };
    command_queue.svm_free(free, order)
}

#[entry]
unsafe fn clEnqueueSVMMemcpy(
    command_queue: &Arc<Queue>,
    blocking: u32,
    dst_ptr: *mut c_void,
    src_ptr: *const c_void,
    size: usize,
    order: Order,
) -> Result<()> {
    // SAFETY: the contract.
    unsafe { command_queue.svm_copy(cl::CL_COMMAND_SVM_MEMCPY, dst_ptr, src_ptr, size, order.blocking(blocking)) }
}

#[entry]
unsafe fn clEnqueueSVMMemFill(
    command_queue: &Arc<Queue>,
    pointer: *mut c_void,
    pattern: *const c_void,
    pattern_size: usize,
    size: usize,
    order: Order,
) -> Result<()> {
    // SAFETY: the contract.
    unsafe { command_queue.svm_fill(cl::CL_COMMAND_SVM_MEMFILL, pointer, (pattern, pattern_size), size, order) }
}

#[entry]
fn clEnqueueSVMMap(
    command_queue: &Arc<Queue>,
    blocking: u32,
    map_flags: u64,
    pointer: *mut c_void,
    size: usize,
    order: Order,
) -> Result<()> {
    command_queue.svm_map(pointer, size, map_flags, order.blocking(blocking))
}

#[entry]
fn clEnqueueSVMUnmap(command_queue: &Arc<Queue>, pointer: *mut c_void, order: Order) -> Result<()> {
    command_queue.svm_unmap(pointer, order)
}

#[entry]
unsafe fn clEnqueueSVMMigrateMem(
    command_queue: &Arc<Queue>,
    count: u32,
    pointers: *const *const c_void,
    sizes: *const usize,
    flags: u64,
    order: Order,
) -> Result<()> {
    // SAFETY: the contract.
    let (pointers, sizes) =
        unsafe { (list(pointers, count, "svm_pointers")?, list(sizes, count, "sizes").unwrap_or_default()) };
    let ranges: Vec<_> = pointers.iter().copied().zip(sizes.iter().copied().chain(std::iter::repeat(0))).collect();
    command_queue.svm_migrate(&ranges, flags, order)
}
