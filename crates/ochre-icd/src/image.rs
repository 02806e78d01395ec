//! Entry points for images and samplers.

use std::ffi::c_void;
use std::sync::Arc;

use ochre_entry::entry;
use ochre_runtime::cl::{self, cl_image_desc, cl_image_format};
use ochre_runtime::{
    Code, Context, Direction, ImageRequest, Info, Mem, Order, Queue, Result, Sampler, ensure, error, lookup,
    supported_formats,
};

use crate::boundary::{self, Triple, put_list, required};

/// # Safety
///
/// The pointers are as `clCreateImage` asks.
unsafe fn create(
    context: &Arc<Context>,
    (properties, flags): (&[u64], u64),
    (format, description): (*const cl_image_format, *const cl_image_desc),
    host_pointer: *mut c_void,
    bad_pitch: Code,
) -> Result<Arc<Mem>> {
    ensure!(!format.is_null(), InvalidImageFormatDescriptor, "image_format is NULL");
    ensure!(!description.is_null(), InvalidImageDescriptor, "image_desc is NULL");
    // SAFETY: the caller's promise.
    unsafe {
        let (format, description) = (format.read_unaligned(), description.read_unaligned());
        let find = |handle| lookup(handle).ok_or_else(|| error!(InvalidImageDescriptor, "mem_object is not a cl_mem"));
        let parent = (!description.buffer.is_null()).then_some(description.buffer).map(find).transpose()?;
        Mem::image(context, ImageRequest { properties, flags, format, description, parent, host_pointer, bad_pitch })
    }
}

#[entry]
unsafe fn clCreateImage(
    context: &Arc<Context>,
    flags: u64,
    format: *const cl_image_format,
    description: *const cl_image_desc,
    host_ptr: *mut c_void,
) -> Result<Arc<Mem>> {
    // SAFETY: the contract.
    unsafe { create(context, (&[], flags), (format, description), host_ptr, Code::InvalidImageDescriptor) }
}

#[entry]
unsafe fn clCreateImageWithProperties(
    context: &Arc<Context>,
    properties: *const u64,
    flags: u64,
    format: *const cl_image_format,
    description: *const cl_image_desc,
    host_ptr: *mut c_void,
) -> Result<Arc<Mem>> {
    // SAFETY: the contract.
    unsafe {
        let properties = boundary::properties(properties);
        create(context, (properties, flags), (format, description), host_ptr, Code::InvalidImageDescriptor)
    }
}

/// The description that OpenCL 1.1's calls stand for.
fn describe(
    image_type: u32,
    [width, height, depth]: [usize; 3],
    row_pitch: usize,
    slice_pitch: usize,
) -> cl_image_desc {
    cl_image_desc {
        image_type,
        image_width: width,
        image_height: height,
        image_depth: depth,
        image_array_size: 0,
        image_row_pitch: row_pitch,
        image_slice_pitch: slice_pitch,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: std::ptr::null_mut(),
    }
}

#[entry]
unsafe fn clCreateImage2D(
    context: &Arc<Context>,
    flags: u64,
    format: *const cl_image_format,
    width: usize,
    height: usize,
    row_pitch: usize,
    host_ptr: *mut c_void,
) -> Result<Arc<Mem>> {
    let description = describe(cl::CL_MEM_OBJECT_IMAGE2D, [width, height, 0], row_pitch, 0);
    // SAFETY: the contract.
    unsafe { create(context, (&[], flags), (format, &description), host_ptr, Code::InvalidImageSize) }
}

#[entry]
unsafe fn clCreateImage3D(
    context: &Arc<Context>,
    flags: u64,
    format: *const cl_image_format,
    width: usize,
    height: usize,
    depth: usize,
    row_pitch: usize,
    slice_pitch: usize,
    host_ptr: *mut c_void,
) -> Result<Arc<Mem>> {
    ensure!(depth > 1, InvalidImageSize, "image_depth is {depth}, but clCreateImage3D needs 2 or more");
    let description = describe(cl::CL_MEM_OBJECT_IMAGE3D, [width, height, depth], row_pitch, slice_pitch);
    // SAFETY: the contract.
    unsafe { create(context, (&[], flags), (format, &description), host_ptr, Code::InvalidImageSize) }
}

#[entry]
unsafe fn clGetSupportedImageFormats(
    _context: &Arc<Context>,
    flags: u64,
    image_type: u32,
    capacity: u32,
    formats: *mut cl_image_format,
    count: *mut u32,
) -> Result<()> {
    // SAFETY: the contract.
    unsafe { put_list(&supported_formats(flags, image_type)?, capacity, formats, count) }
}

#[entry]
fn clGetImageInfo(image: &Arc<Mem>, name: u32, info: Info) -> Result<()> {
    image.image_info(name, info)
}

/// Defines a read or a write.
macro_rules! transfer {
    ($name:ident, $direction:expr) => {
        #[entry]
        unsafe fn $name(
            command_queue: &Arc<Queue>,
            image: &Arc<Mem>,
            blocking: u32,
            origin: Triple,
            region: Triple,
            row_pitch: usize,
            slice_pitch: usize,
            pointer: *const c_void,
            order: Order,
        ) -> Result<()> {
            let (host, order) = ((pointer, row_pitch, slice_pitch), order.blocking(blocking));
            // SAFETY: the contract.
            unsafe {
                let (origin, region) = (required(origin, "origin")?, required(region, "region")?);
                command_queue.transfer_image($direction, (image, origin), region, host, order)
            }
        }
    };
}

transfer!(clEnqueueReadImage, Direction::Read);
transfer!(clEnqueueWriteImage, Direction::Write);

#[entry]
unsafe fn clEnqueueCopyImage(
    command_queue: &Arc<Queue>,
    src_image: &Arc<Mem>,
    dst_image: &Arc<Mem>,
    src_origin: Triple,
    dst_origin: Triple,
    region: Triple,
    order: Order,
) -> Result<()> {
    // SAFETY: the contract.
    let (from, to, region) = unsafe {
        (required(src_origin, "src_origin")?, required(dst_origin, "dst_origin")?, required(region, "region")?)
    };
    command_queue.copy_image((src_image, from), (dst_image, to), region, order)
}

#[entry]
unsafe fn clEnqueueCopyImageToBuffer(
    command_queue: &Arc<Queue>,
    src_image: &Arc<Mem>,
    dst_buffer: &Arc<Mem>,
    origin: Triple,
    region: Triple,
    offset: usize,
    order: Order,
) -> Result<()> {
    // SAFETY: the contract.
    let (origin, region) = unsafe { (required(origin, "src_origin")?, required(region, "region")?) };
    command_queue.copy_image_with_buffer(Direction::Read, (src_image, origin), region, (dst_buffer, offset), order)
}

#[entry]
unsafe fn clEnqueueCopyBufferToImage(
    command_queue: &Arc<Queue>,
    src_buffer: &Arc<Mem>,
    dst_image: &Arc<Mem>,
    offset: usize,
    origin: Triple,
    region: Triple,
    order: Order,
) -> Result<()> {
    // SAFETY: the contract.
    let (origin, region) = unsafe { (required(origin, "dst_origin")?, required(region, "region")?) };
    command_queue.copy_image_with_buffer(Direction::Write, (dst_image, origin), region, (src_buffer, offset), order)
}

#[entry]
unsafe fn clEnqueueFillImage(
    command_queue: &Arc<Queue>,
    image: &Arc<Mem>,
    color: *const u32,
    origin: Triple,
    region: Triple,
    order: Order,
) -> Result<()> {
    // SAFETY: the contract.
    unsafe { command_queue.fill_image((image, required(origin, "origin")?), required(region, "region")?, color, order) }
}

#[entry]
unsafe fn clEnqueueMapImage(
    command_queue: &Arc<Queue>,
    image: &Arc<Mem>,
    blocking: u32,
    map_flags: u64,
    origin: Triple,
    region: Triple,
    row_pitch: *mut usize,
    slice_pitch: *mut usize,
    order: Order,
) -> Result<*mut c_void> {
    // SAFETY: the contract.
    let (origin, region, pitches) = unsafe {
        (required(origin, "origin")?, required(region, "region")?, (row_pitch.as_mut(), slice_pitch.as_mut()))
    };
    command_queue.map_image((image, origin), region, map_flags, pitches, order.blocking(blocking))
}

#[entry]
fn clCreateSampler(context: &Arc<Context>, normalized: u32, addressing: u32, filter: u32) -> Result<Arc<Sampler>> {
    Sampler::with_modes(context, normalized, addressing, filter)
}

#[entry]
unsafe fn clCreateSamplerWithProperties(context: &Arc<Context>, properties: *const u64) -> Result<Arc<Sampler>> {
    // SAFETY: the contract.
    Sampler::with_properties(context, unsafe { boundary::properties(properties) })
}

counted!(Sampler, clRetainSampler, clReleaseSampler);

#[entry]
fn clGetSamplerInfo(sampler: &Arc<Sampler>, name: u32, info: Info) -> Result<()> {
    sampler.info(name, info)
}
