//! Entry points of `cl_khr_command_buffer` and `cl_khr_command_buffer_mutable_dispatch`.

use std::ffi::c_void;
use std::sync::Arc;

use ochre_entry::entry;
use ochre_runtime::{
    CommandBuffer, Direction, Error, Handle, Info, Kernel, Mem, MutableCommand, Object, Order, Recorder, Result,
    Update, cl, ensure, error,
};

use crate::boundary::{self, Triple, list, objects, required};
use crate::buffer::rectangle;
use crate::dispatch::among;
use crate::kernel::bytes;

pub fn function(name: &[u8]) -> Option<*mut c_void> {
    among! {
        name:
        clCreateCommandBufferKHR,
        clRetainCommandBufferKHR,
        clReleaseCommandBufferKHR,
        clFinalizeCommandBufferKHR,
        clEnqueueCommandBufferKHR,
        clGetCommandBufferInfoKHR,
        clCommandBarrierWithWaitListKHR,
        clCommandCopyBufferKHR,
        clCommandCopyBufferRectKHR,
        clCommandCopyBufferToImageKHR,
        clCommandCopyImageKHR,
        clCommandCopyImageToBufferKHR,
        clCommandFillBufferKHR,
        clCommandFillImageKHR,
        clCommandSVMMemcpyKHR,
        clCommandSVMMemFillKHR,
        clCommandNDRangeKernelKHR,
        clUpdateMutableCommandsKHR,
        clGetMutableCommandInfoKHR,
    }
}

#[entry]
unsafe fn clCreateCommandBufferKHR(
    count: u32,
    queues: *const Handle,
    properties: *const u64,
) -> Result<Arc<CommandBuffer>> {
    // SAFETY: the contract.
    unsafe { CommandBuffer::new(&objects(queues, count, "queues")?, boundary::properties(properties)) }
}

counted!(CommandBuffer, clRetainCommandBufferKHR, clReleaseCommandBufferKHR);

#[entry]
fn clFinalizeCommandBufferKHR(command_buffer: &Arc<CommandBuffer>) -> Result<()> {
    command_buffer.finalize()
}

#[entry]
unsafe fn clEnqueueCommandBufferKHR(
    count: u32,
    queues: *const Handle,
    command_buffer: &Arc<CommandBuffer>,
    order: Order,
) -> Result<()> {
    // SAFETY: the contract.
    command_buffer.enqueue(&unsafe { objects(queues, count, "queues") }?, order)
}

#[entry]
fn clGetCommandBufferInfoKHR(command_buffer: &Arc<CommandBuffer>, name: u32, info: Info) -> Result<()> {
    command_buffer.info(name, info)
}

/// Checks the parameters that every command has.
///
/// # Safety
///
/// `wait_list` is as for [`list`], and `sync_point` is null or writable while the result lives.
unsafe fn recorder(
    buffer: &Arc<CommandBuffer>,
    queue: Handle,
    (count, wait_list, sync_point): (u32, *const u32, *mut u32),
) -> Result<Recorder<'_>> {
    ensure!(queue.is_null(), InvalidCommandQueue, "command_queue must be NULL: a command-buffer has only one queue");
    let invalid = |error: Error| error!(InvalidSyncPointWaitList, "{}", error.sentence());
    // SAFETY: the caller's promise. One variable may be both list and result, so the list is read first.
    unsafe {
        buffer.check_wait_list(list(wait_list, count, "sync_point_wait_list").map_err(invalid)?)?;
        Ok(buffer.recorder(sync_point.as_mut()))
    }
}

/// Defines the commands that have no properties and cannot be changed. Each lists the parameters that are its own.
macro_rules! commands {
    ($($name:ident($($parameters:tt)*) |$queue:pat_param, $recorder:ident| $body:expr;)*) => {$(
        #[entry]
        unsafe fn $name(
            command_buffer: &Arc<CommandBuffer>,
            command_queue: Handle,
            properties: *const u64,
            $($parameters)*
            count: u32,
            wait_list: *const u32,
            sync_point: *mut u32,
            mutable_handle: *mut Handle,
        ) -> Result<()> {
            // SAFETY: the contract.
            unsafe {
                let $recorder = recorder(command_buffer, command_queue, (count, wait_list, sync_point))?;
                ensure!(boundary::properties(properties).len() <= 1, InvalidValue, "this command has no properties");
                ensure!(mutable_handle.is_null(), InvalidValue, "mutable_handle must be NULL: only kernels can change");
                let $queue = command_buffer.queue();
                $body
            }
        }
    )*};
}

commands! {
    clCommandBarrierWithWaitListKHR()
    |_, into| into.barrier();

    clCommandCopyBufferKHR(src_buffer: &Arc<Mem>, dst_buffer: &Arc<Mem>, from: usize, to: usize, size: usize,)
    |queue, into| queue.copy_buffer((src_buffer, from), (dst_buffer, to), size, into);

    clCommandCopyBufferRectKHR(
        src_buffer: &Arc<Mem>, dst_buffer: &Arc<Mem>, from: Triple, to: Triple, region: Triple,
        src_row_pitch: usize, src_slice_pitch: usize, dst_row_pitch: usize, dst_slice_pitch: usize,
    )
    |queue, into| {
        let source = (src_buffer, rectangle(from, "src_origin", src_row_pitch, src_slice_pitch)?);
        let target = (dst_buffer, rectangle(to, "dst_origin", dst_row_pitch, dst_slice_pitch)?);
        queue.copy_rectangle(source, target, required(region, "region")?, into)
    };

    clCommandCopyBufferToImageKHR(src_buffer: &Arc<Mem>, dst_image: &Arc<Mem>, from: usize, to: Triple, region: Triple,)
    |queue, into| {
        let (image, region) = ((dst_image, required(to, "dst_origin")?), required(region, "region")?);
        queue.copy_image_with_buffer(Direction::Write, image, region, (src_buffer, from), into)
    };

    clCommandCopyImageToBufferKHR(src_image: &Arc<Mem>, dst_buffer: &Arc<Mem>, from: Triple, region: Triple, to: usize,)
    |queue, into| {
        let (image, region) = ((src_image, required(from, "src_origin")?), required(region, "region")?);
        queue.copy_image_with_buffer(Direction::Read, image, region, (dst_buffer, to), into)
    };

    clCommandCopyImageKHR(src_image: &Arc<Mem>, dst_image: &Arc<Mem>, from: Triple, to: Triple, region: Triple,)
    |queue, into| {
        let (from, to) = (required(from, "src_origin")?, required(to, "dst_origin")?);
        queue.copy_image((src_image, from), (dst_image, to), required(region, "region")?, into)
    };

    clCommandFillBufferKHR(buffer: &Arc<Mem>, pattern: *const c_void, pattern_size: usize, offset: usize, size: usize,)
    |queue, into| queue.fill_buffer((buffer, offset), (pattern, pattern_size), size, into);

    clCommandFillImageKHR(image: &Arc<Mem>, color: *const u32, origin: Triple, region: Triple,)
    |queue, into| queue.fill_image((image, required(origin, "origin")?), required(region, "region")?, color, into);

    clCommandSVMMemcpyKHR(dst_ptr: *mut c_void, src_ptr: *const c_void, size: usize,)
    |queue, into| queue.svm_copy(cl::CL_COMMAND_SVM_MEMCPY, dst_ptr, src_ptr, size, into);

    clCommandSVMMemFillKHR(svm_ptr: *mut c_void, pattern: *const c_void, pattern_size: usize, size: usize,)
    |queue, into| queue.svm_fill(cl::CL_COMMAND_SVM_MEMFILL, svm_ptr, (pattern, pattern_size), size, into);
}

/// # Safety
///
/// `array` is null or has `dimensions` elements.
unsafe fn sizes(dimensions: u32, array: *const usize) -> Option<[usize; 3]> {
    // SAFETY: the caller's promise.
    let element = |dim| if dim < dimensions as usize { unsafe { array.add(dim).read_unaligned() } } else { 0 };
    (!array.is_null() && dimensions <= 3).then(|| std::array::from_fn(element))
}

#[entry]
unsafe fn clCommandNDRangeKernelKHR(
    command_buffer: &Arc<CommandBuffer>,
    command_queue: Handle,
    properties: *const u64,
    kernel: &Arc<Kernel>,
    work_dim: u32,
    global_work_offset: *const usize,
    global_work_size: *const usize,
    local_work_size: *const usize,
    count: u32,
    wait_list: *const u32,
    sync_point: *mut u32,
    mutable_handle: *mut Handle,
) -> Result<()> {
    // SAFETY: the contract.
    unsafe {
        let recorder = recorder(command_buffer, command_queue, (count, wait_list, sync_point))?;
        let sizes = [global_work_offset, global_work_size, local_work_size].map(|array| sizes(work_dim, array));
        recorder.kernel(kernel, (work_dim, sizes), boundary::properties(properties), mutable_handle.as_mut())
    }
}

/// A `cl_mutable_dispatch_arg_khr` or a `cl_mutable_dispatch_exec_info_khr`.
#[repr(C)]
struct Setting {
    which: u32,
    size: usize,
    value: *const c_void,
}

/// A `cl_mutable_dispatch_config_khr`.
#[repr(C)]
struct Config {
    command: Handle,
    /// Of each list.
    counts: [u32; 3],
    work_dim: u32,
    /// The arguments, the shared ones, and the execution information.
    lists: [*const Setting; 3],
    sizes: [*const usize; 3],
}

/// # Safety
///
/// The pointers in `config` are as the specification says, and outlive the result.
unsafe fn update<'a>(config: Config) -> Result<Update<'a>> {
    // SAFETY: the caller's promise.
    unsafe {
        let command = Arc::clone(&*MutableCommand::from_handle(config.command, "command")?);
        let settings = |at: usize, name| list(config.lists[at], config.counts[at], name).map(<[Setting]>::iter);
        let information = |&Setting { which, size, value }: &Setting| {
            ensure!(size == 0 || !value.is_null(), InvalidValue, "param_value is NULL, but its size is {size}");
            Ok((which, bytes(value, size).unwrap_or_default()))
        };
        Ok(Update {
            dimensions: config.work_dim,
            sizes: config.sizes.map(|array| sizes(command.dimensions(), array)),
            arguments: settings(0, "arg_list")?.map(|it| (it.which, it.size, bytes(it.value, it.size))).collect(),
            shared_arguments: settings(1, "arg_svm_list")?.map(|it| (it.which, it.value as u64)).collect(),
            execution_info: settings(2, "exec_info_list")?.map(information).collect::<Result<_>>()?,
            command,
        })
    }
}

#[entry]
unsafe fn clUpdateMutableCommandsKHR(
    command_buffer: &Arc<CommandBuffer>,
    count: u32,
    config_types: *const u32,
    configs: *const *const c_void,
) -> Result<()> {
    // SAFETY: the contract.
    unsafe {
        let (kinds, configs) = (list(config_types, count, "config_types")?, list(configs, count, "configs")?);
        let read = |(&kind, config): (&u32, &*const c_void)| {
            let is_known = kind == cl::CL_STRUCTURE_TYPE_MUTABLE_DISPATCH_CONFIG_KHR;
            ensure!(is_known, InvalidValue, "{kind} in config_types is not a kind of update");
            update(required(config.cast(), "an entry of configs")?)
        };
        command_buffer.update(&kinds.iter().zip(configs).map(read).collect::<Result<Vec<_>>>()?)
    }
}

#[entry]
fn clGetMutableCommandInfoKHR(command: &Arc<MutableCommand>, name: u32, info: Info) -> Result<()> {
    command.info(name, info)
}
