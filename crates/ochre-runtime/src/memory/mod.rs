//! Memory objects: buffers, sub-buffers, and what images have in common with them.

mod allocations;
mod buffer_commands;
mod flags;
mod format;
mod gl;
mod image;
mod image_commands;
mod map;
mod native;
mod pipe;
mod ranges;
mod region;
mod storage;
mod svm;
mod transfer;
mod usm;
mod variables;

use std::ffi::c_void;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

pub(crate) use allocations::Allocations;
pub use allocations::Reach;
pub use format::supported_formats;
use image::Image;
pub use image::ImageRequest;
use ochre_device::ALIGNMENT;
use ochre_os::lock;
pub(crate) use ranges::Ranges;
pub use region::Rectangle;
pub(crate) use storage::{Memories, MemoryId, acquire_all};
use storage::{Origin, Storage};
pub use transfer::Direction;
pub use usm::Owner;
pub(crate) use usm::usm_capabilities;

use crate::context::Destructors;
use crate::object::{register, unregister};
use crate::observe::{self, MemoryRecord};
use crate::{Access, Context, DeviceId, Head, Info, Object, Queue, Result, Use, cl, ensure, object};

#[repr(C)]
pub struct Mem {
    head: Head,
    /// For each memory in which a kernel may have filtered this image.
    textures: Mutex<Vec<image::TexturesIn>>,
    storage: Arc<Storage>,
    /// Where the object starts in its storage.
    offset: usize,
    size: usize,
    flags: u64,
    /// What the object was made from.
    parent: Option<Arc<Mem>>,
    image: Option<Image>,
    pipe: Option<pipe::Pipe>,
    /// The object's first byte in the program's memory, with `CL_MEM_USE_HOST_PTR`; else 0.
    host_pointer: usize,
    uses_svm: bool,
    /// The list that it was created with.
    properties: Box<[u64]>,
    /// The program may ask for its addresses on the devices, and give them to kernels.
    has_device_address: bool,
    mappings: Mutex<Vec<map::MappedRegion>>,
    /// The OpenGL object that it was made from.
    gl: OnceLock<Box<gl::Shared>>,
    pub destructors: Destructors,
    context: Arc<Context>,
}

object!(Mem, "cl_mem", InvalidMemObject, |mem| Some(&mem.context));

impl Mem {
    /// # Safety
    ///
    /// `host_pointer` is null, or points to `size` bytes for as long as `flags` require.
    pub unsafe fn buffer(
        context: &Arc<Context>,
        properties: &[u64],
        flags: u64,
        size: usize,
        host_pointer: *mut c_void,
    ) -> Result<Arc<Mem>> {
        let [device_address] =
            crate::properties::read(properties, [cl::CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT], crate::Code::InvalidProperty)?;
        ensure!(
            matches!(device_address, None | Some(0 | 1)),
            InvalidProperty,
            "CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT is neither CL_TRUE nor CL_FALSE"
        );
        flags::check(flags)?;
        flags::check_contents(flags)?;
        let limit = max_allocation(context);
        ensure!(size != 0, InvalidBufferSize, "a buffer cannot have size 0");
        ensure!(size as u64 <= limit, InvalidBufferSize, "{size} bytes exceed CL_DEVICE_MAX_MEM_ALLOC_SIZE, {limit}");
        flags::check_host_pointer(flags, host_pointer)?;
        if let Some(block) = context.svm_allocation(host_pointer.addr() as u64) {
            let room = block.end - host_pointer.addr() as u64;
            ensure!(size as u64 <= room, InvalidBufferSize, "the SVM allocation has only {room} of {size} bytes");
        }
        // SAFETY: the caller's promise.
        let mut mem = unsafe { Mem::with_storage(context, flags, size, host_pointer, size) }?;
        (mem.properties, mem.has_device_address) = (properties.into(), device_address == Some(1));
        if host_pointer.is_null() {
            observe::left_uninitialized(&mem);
        }
        Ok(register(mem))
    }

    /// A buffer for Ochre's own use that starts with `contents`, and is zero after them.
    pub fn internal(context: &Arc<Context>, contents: &[u8], size: usize) -> Result<Arc<Mem>> {
        let mut bytes = vec![0u8; size.max(contents.len()).max(1)];
        bytes[..contents.len()].copy_from_slice(contents);
        let (size, source) = (bytes.len(), bytes.as_mut_ptr().cast());
        // SAFETY: the bytes are copied during the call.
        unsafe { Mem::with_storage(context, cl::CL_MEM_COPY_HOST_PTR, size, source, size) }.map(Arc::new)
    }

    /// # Safety
    ///
    /// `host_pointer` points to `host_size` bytes if `flags` say that it is used or copied.
    unsafe fn with_storage(
        context: &Arc<Context>,
        flags: u64,
        size: usize,
        host_pointer: *mut c_void,
        host_size: usize,
    ) -> Result<Mem> {
        observe::host_pointer_passed(host_pointer, "host_ptr")?;
        let address = host_pointer.expose_provenance() as u64;
        let place = context.allocations.find(address, |_, block| Some(block.place)).unwrap_or(MemoryId::HOST);
        ensure!(
            place == MemoryId::HOST,
            InvalidHostPtr,
            "host_ptr is a device allocation, which the host cannot reach"
        );
        let borrows = flags & cl::CL_MEM_USE_HOST_PTR != 0;
        let uses_svm = borrows && context.svm_allocation(address).is_some();
        let origin = match borrows {
            true if uses_svm => Origin::Shared(address),
            true => Origin::Borrowed(address),
            false if flags & cl::CL_MEM_COPY_HOST_PTR != 0 => Origin::Copied(address, host_size),
            false => Origin::Undefined,
        };
        let pinned = flags & cl::CL_MEM_ALLOC_HOST_PTR != 0;
        // SAFETY: the caller's promise.
        let storage = unsafe { Storage::new(&context.memories, size, pinned, origin) }?;
        let mut mem = Mem::new(context, Arc::new(storage), flags, size);
        (mem.host_pointer, mem.uses_svm) = (if borrows { address as usize } else { 0 }, uses_svm);
        Ok(mem)
    }

    fn new(context: &Arc<Context>, storage: Arc<Storage>, flags: u64, size: usize) -> Mem {
        Mem {
            head: Head::new::<Mem>(),
            textures: Mutex::default(),
            storage,
            offset: 0,
            size,
            flags,
            parent: None,
            image: None,
            pipe: None,
            host_pointer: 0,
            uses_svm: false,
            properties: Box::default(),
            has_device_address: false,
            mappings: Mutex::default(),
            gl: OnceLock::new(),
            destructors: Destructors::default(),
            context: Arc::clone(context),
        }
    }

    /// Another object over `size` of this one's bytes, from `origin` on.
    fn view(self: &Arc<Self>, flags: u64, origin: usize, size: usize) -> Result<Mem> {
        let mut mem = Mem::new(&self.context, Arc::clone(&self.storage), flags::inherit(self.flags, flags)?, size);
        mem.offset = self.offset + origin;
        mem.parent = Some(Arc::clone(self));
        mem.host_pointer = if self.host_pointer == 0 { 0 } else { self.host_pointer + origin };
        mem.uses_svm = self.uses_svm;
        Ok(mem)
    }

    pub fn sub_buffer(self: &Arc<Self>, flags: u64, origin: usize, size: usize) -> Result<Arc<Mem>> {
        ensure!(self.is_buffer(), InvalidMemObject, "buffer is {}", self.kind_name());
        ensure!(self.parent.is_none(), InvalidMemObject, "buffer is itself a sub-buffer; use its parent");
        ensure!(size != 0, InvalidBufferSize, "a sub-buffer cannot have size 0");
        self.check_range(origin, size)?;
        let mem = self.view(flags, origin, size)?;
        ensure!(
            origin.is_multiple_of(ALIGNMENT),
            MisalignedSubBufferOffset,
            "origin {origin} is not a multiple of {ALIGNMENT} bytes, the CL_DEVICE_MEM_BASE_ADDR_ALIGN"
        );
        Ok(register(mem))
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// With what it inherits. No access flag means `CL_MEM_READ_WRITE`.
    pub fn flags(&self) -> u64 {
        self.flags
    }

    /// A `cl_mem_object_type`.
    pub fn object_type(&self) -> u32 {
        let plain = if self.pipe.is_some() { cl::CL_MEM_OBJECT_PIPE } else { cl::CL_MEM_OBJECT_BUFFER };
        self.image.as_ref().map_or(plain, |image| image.object_type)
    }

    pub fn is_immutable(&self) -> bool {
        self.flags & flags::IMMUTABLE != 0
    }

    pub fn is_buffer(&self) -> bool {
        self.image.is_none() && self.pipe.is_none()
    }

    /// For an error's sentence.
    pub fn kind_name(&self) -> &'static str {
        match self.object_type() {
            cl::CL_MEM_OBJECT_BUFFER => "a buffer",
            cl::CL_MEM_OBJECT_PIPE => "a pipe",
            _ => "an image",
        }
    }

    pub fn is_image(&self) -> bool {
        self.image.is_some()
    }

    /// Where a device of the context finds the object. The first call for a device allocates it there.
    #[inline]
    pub fn address(&self, device: &DeviceId) -> Result<u64> {
        self.address_in(self.context.memories.place_of(device))
    }

    #[inline]
    fn address_in(&self, place: MemoryId) -> Result<u64> {
        Ok(self.storage.address(&self.context.memories, place)? + self.offset as u64)
    }

    /// A use of all the object's data.
    pub fn whole(&self, access: Access) -> Use<'_> {
        Use { mem: self, range: 0..self.image.as_ref().map_or(self.size, Image::span), access }
    }

    pub(crate) fn record(&self) -> Option<&MemoryRecord> {
        self.storage.record.as_deref()
    }

    pub(crate) fn in_storage(&self, range: &Range<usize>) -> Range<usize> {
        self.offset + range.start..self.offset + range.end
    }

    fn check_range(&self, offset: usize, size: usize) -> Result<()> {
        ensure!(
            offset.checked_add(size).is_some_and(|end| end <= self.size),
            InvalidValue,
            "{size} bytes at offset {offset} go past the end of the buffer, which has {} bytes",
            self.size
        );
        Ok(())
    }

    fn check_context(&self, queue: &Queue) -> Result<()> {
        ensure!(
            Arc::ptr_eq(&self.context, queue.context()),
            InvalidContext,
            "the memory object belongs to another context than the queue"
        );
        Ok(())
    }

    fn check_buffer(&self, queue: &Queue) -> Result<()> {
        ensure!(self.is_buffer(), InvalidMemObject, "this call takes a buffer, but was given {}", self.kind_name());
        self.check_context(queue)
    }

    /// The address on each of the context's devices. From now on, kernels may reach the buffer through them.
    fn device_addresses(self: &Arc<Self>) -> Result<Vec<u64>> {
        let whole = self.parent.as_ref().unwrap_or(self);
        ensure!(
            self.is_buffer() && whole.has_device_address,
            InvalidOperation,
            "the object is no buffer that was created with CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT"
        );
        let address = |device: &Arc<DeviceId>| {
            self.context.allocations.add_buffer(whole.address(device)?, whole);
            self.address(device)
        };
        self.context.devices().iter().map(address).collect()
    }

    pub fn info(self: &Arc<Self>, name: u32, info: Info) -> Result<()> {
        let is_sub_buffer = self.parent.is_some() && !self.is_image();
        match name {
            cl::CL_MEM_TYPE => info.value(self.object_type()),
            cl::CL_MEM_FLAGS => info.value(self.flags),
            cl::CL_MEM_SIZE => info.value(self.size),
            cl::CL_MEM_HOST_PTR => info.value(self.host_pointer),
            cl::CL_MEM_MAP_COUNT => info.value(lock(&self.mappings).len() as u32),
            cl::CL_MEM_REFERENCE_COUNT => info.value(self.reference_count()),
            cl::CL_MEM_CONTEXT => info.value(self.context.handle()),
            cl::CL_MEM_ASSOCIATED_MEMOBJECT => {
                info.value(self.parent.as_ref().map_or(std::ptr::null_mut(), |parent| parent.handle()))
            }
            cl::CL_MEM_OFFSET => info.value(if is_sub_buffer { self.offset } else { 0 }),
            cl::CL_MEM_USES_SVM_POINTER => info.bool(self.uses_svm),
            cl::CL_MEM_PROPERTIES => info.list(&self.properties),
            cl::CL_MEM_DEVICE_ADDRESS_EXT => info.list(&self.device_addresses()?),
            _ => info.unknown(name),
        }
    }
}

impl Drop for Mem {
    fn drop(&mut self) {
        unregister(self);
        if self.has_device_address {
            self.storage.addresses().for_each(|address| self.context.allocations.remove_buffer(address));
        }
        self.destructors.post();
    }
}

fn max_allocation(context: &Context) -> u64 {
    context.devices().iter().map(|device| device.description().max_allocation).max().unwrap_or(0)
}
