//! Images: pixels in plain rows, on every device.

use std::ffi::c_void;
use std::sync::Arc;

use ochre_ir::launch;

use super::format::Format;
use super::region::Region;
use super::{Mem, MemoryId, flags, max_allocation};
use crate::cl::*;
use crate::features::{MAX_IMAGE_2D_SIZE, MAX_IMAGE_3D_SIZE, MAX_IMAGE_ARRAY_SIZE, MAX_IMAGE_BUFFER_SIZE};
use crate::object::register;
use crate::{Code, Context, DeviceId, Error, Info, Object, Result, bail, ensure, error};

/// Kernels find a pixel in its slice with 32-bit arithmetic.
const MAX_SLICE_PIXELS: usize = i32::MAX as usize;

/// What `clCreateImage` takes.
pub struct ImageRequest<'a> {
    pub properties: &'a [u64],
    pub flags: u64,
    pub format: cl_image_format,
    pub description: cl_image_desc,
    /// The object that the description names.
    pub parent: Option<Arc<Mem>>,
    pub host_pointer: *mut c_void,
    /// The error for pitches that break the rules, which differs between the calls.
    pub bad_pitch: Code,
}

/// Sizes that the image's type does not have are 1.
#[derive(Clone, Copy)]
pub(super) struct Image {
    pub object_type: u32,
    pub format: Format,
    width: usize,
    height: usize,
    depth: usize,
    array_size: usize,
    pub row_pitch: usize,
    slice_pitch: usize,
}

/// The limits of width, height, depth and array size; 0 for those that a type does not have.
fn limits(object_type: u32) -> Option<[usize; 4]> {
    match object_type {
        CL_MEM_OBJECT_IMAGE1D => Some([MAX_IMAGE_2D_SIZE, 0, 0, 0]),
        CL_MEM_OBJECT_IMAGE1D_BUFFER => Some([MAX_IMAGE_BUFFER_SIZE, 0, 0, 0]),
        CL_MEM_OBJECT_IMAGE1D_ARRAY => Some([MAX_IMAGE_2D_SIZE, 0, 0, MAX_IMAGE_ARRAY_SIZE]),
        CL_MEM_OBJECT_IMAGE2D => Some([MAX_IMAGE_2D_SIZE, MAX_IMAGE_2D_SIZE, 0, 0]),
        CL_MEM_OBJECT_IMAGE2D_ARRAY => Some([MAX_IMAGE_2D_SIZE, MAX_IMAGE_2D_SIZE, 0, MAX_IMAGE_ARRAY_SIZE]),
        CL_MEM_OBJECT_IMAGE3D => Some([MAX_IMAGE_3D_SIZE, MAX_IMAGE_3D_SIZE, MAX_IMAGE_3D_SIZE, 0]),
        _ => None,
    }
}

pub(super) fn is_image_type(object_type: u32) -> bool {
    limits(object_type).is_some()
}

/// A memory, and what its device has made of an image.
pub(super) type TexturesIn = (MemoryId, Option<Box<dyn ochre_device::Textures>>);

impl Image {
    /// An image with no padding.
    fn new(format: cl_image_format, description: &cl_image_desc) -> Result<Image> {
        let &cl_image_desc { image_type: object_type, num_mip_levels, num_samples, .. } = description;
        let Some(limits) = limits(object_type) else {
            bail!(InvalidImageDescriptor, "image_type {object_type:#x} is not an image's")
        };
        ensure!(
            (num_mip_levels, num_samples) == (0, 0),
            InvalidImageDescriptor,
            "num_mip_levels or num_samples is not 0"
        );
        let format = Format::new(format, object_type)?;
        let size = |name: &str, size: usize, limit: usize| {
            ensure!(
                limit == 0 || (1..=limit).contains(&size),
                InvalidImageSize,
                "{name} {size} is not from 1 to {limit}"
            );
            Ok(if limit == 0 { 1 } else { size })
        };
        let width = size("image_width", description.image_width, limits[0])?;
        let height = size("image_height", description.image_height, limits[1])?;
        let depth = size("image_depth", description.image_depth, limits[2])?;
        let array_size = size("image_array_size", description.image_array_size, limits[3])?;
        let row_pitch = width * format.pixel_size();
        Ok(Image { object_type, format, width, height, depth, array_size, row_pitch, slice_pitch: row_pitch * height })
    }

    /// Takes the pitches that the program gave, of which 0 means no padding.
    fn with_pitches(mut self, row_pitch: usize, slice_pitch: usize, code: Code) -> Result<Image> {
        let (row, pixel) = (self.row_pitch, self.format.pixel_size());
        if row_pitch != 0 {
            if row_pitch < row || !row_pitch.is_multiple_of(pixel) {
                let sentence =
                    format_args!("image_row_pitch {row_pitch} is not {row} or more, in pixels of {pixel} bytes");
                return Err(Error::new(code, sentence));
            }
            self.row_pitch = row_pitch;
        }
        let slice = self.row_pitch.saturating_mul(self.height);
        ensure!(
            slice / pixel <= MAX_SLICE_PIXELS,
            InvalidImageSize,
            "with its padding, a slice has 2^31 pixels or more"
        );
        self.slice_pitch = slice;
        if slice_pitch != 0 && self.has_slices() {
            if slice_pitch < slice || !slice_pitch.is_multiple_of(self.row_pitch) {
                let sentence = format_args!("image_slice_pitch {slice_pitch} is not {slice} or more, in whole rows");
                return Err(Error::new(code, sentence));
            }
            self.slice_pitch = slice_pitch;
        }
        Ok(self)
    }

    pub fn has_slices(&self) -> bool {
        matches!(self.object_type, CL_MEM_OBJECT_IMAGE1D_ARRAY | CL_MEM_OBJECT_IMAGE2D_ARRAY | CL_MEM_OBJECT_IMAGE3D)
    }

    /// As queries and maps report it.
    pub fn reported_slice_pitch(&self) -> usize {
        if self.has_slices() { self.slice_pitch } else { 0 }
    }

    fn size(&self) -> usize {
        self.slice_pitch.saturating_mul(self.depth * self.array_size)
    }

    /// The bytes up to the end of the last pixel.
    pub fn span(&self) -> usize {
        let last_row = (self.depth * self.array_size - 1) * self.slice_pitch + (self.height - 1) * self.row_pitch;
        last_row + self.width * self.format.pixel_size()
    }

    /// The layers of a 1D array are the second coordinate, so they are its rows.
    pub fn layers_are_rows(&self) -> bool {
        self.object_type == CL_MEM_OBJECT_IMAGE1D_ARRAY
    }

    /// The bytes of a box of pixels.
    pub fn region(&self, origin: [usize; 3], pixels: [usize; 3]) -> Result<Region> {
        let (bounds, row_pitch, slice_pitch) = match self.layers_are_rows() {
            true => ([self.width, self.array_size, 1], self.slice_pitch, self.size()),
            false => ([self.width, self.height, self.depth * self.array_size], self.row_pitch, self.slice_pitch),
        };
        ensure!(!pixels.contains(&0), InvalidValue, "region {pixels:?} has a 0; a dimension that is not used is 1");
        ensure!(
            (0..3).all(|dim| origin[dim].saturating_add(pixels[dim]) <= bounds[dim]),
            InvalidValue,
            "region {pixels:?} at origin {origin:?} does not lie inside the image, whose size is {bounds:?}"
        );
        let pixel = self.format.pixel_size();
        let offset = origin[0] * pixel + origin[1] * row_pitch + origin[2] * slice_pitch;
        Ok(Region { offset, extent: [pixels[0] * pixel, pixels[1], pixels[2]], row_pitch, slice_pitch })
    }
}

impl Mem {
    /// # Safety
    ///
    /// The request's `host_pointer` is null, or points to the image's rows for as long as its flags require.
    pub unsafe fn image(context: &Arc<Context>, request: ImageRequest) -> Result<Arc<Mem>> {
        let ImageRequest { properties, flags, format, description, parent, host_pointer, bad_pitch } = request;
        crate::properties::read(properties, [], crate::Code::InvalidProperty)?;
        flags::check(flags)?;
        let image = Image::new(format, &description)?;
        let (row_pitch, slice_pitch) = (description.image_row_pitch, description.image_slice_pitch);
        let (mut mem, image) = if let Some(parent) = parent {
            ensure!(Arc::ptr_eq(&parent.context, context), InvalidImageDescriptor, "mem_object has another context");
            ensure!(parent.pipe.is_none(), InvalidImageDescriptor, "mem_object is a pipe");
            let keeps_promise = flags & flags::IMMUTABLE != 0 || !parent.is_immutable();
            ensure!(keeps_promise, InvalidValue, "mem_object is immutable, so flags needs CL_MEM_IMMUTABLE_EXT");
            let image = parent.check_view(image, row_pitch, slice_pitch)?;
            let mem = parent.view(flags, 0, image.size())?;
            flags::check_host_pointer(flags, host_pointer)?;
            (mem, image)
        } else {
            ensure!(
                image.object_type != CL_MEM_OBJECT_IMAGE1D_BUFFER,
                InvalidImageDescriptor,
                "a CL_MEM_OBJECT_IMAGE1D_BUFFER needs a buffer"
            );
            flags::check_contents(flags)?;
            flags::check_host_pointer(flags, host_pointer)?;
            if host_pointer.is_null() && (row_pitch != 0 || slice_pitch != 0 && image.has_slices()) {
                return Err(Error::new(bad_pitch, "an image with no host_ptr must have pitches of 0"));
            }
            let image = image.with_pitches(row_pitch, slice_pitch, bad_pitch)?;
            let (size, limit) = (image.size(), max_allocation(context));
            ensure!(
                size as u64 <= limit,
                MemObjectAllocationFailure,
                "the image's {size} bytes exceed CL_DEVICE_MAX_MEM_ALLOC_SIZE, {limit}"
            );
            // SAFETY: the caller's promise.
            (unsafe { Mem::with_storage(context, flags, size, host_pointer, image.span()) }?, image)
        };
        (mem.image, mem.properties) = (Some(image), properties.into());
        Ok(register(mem))
    }

    /// Checks that `image` can show this object's bytes, and gives it its pitches.
    fn check_view(&self, image: Image, row_pitch: usize, slice_pitch: usize) -> Result<Image> {
        match (&self.image, image.object_type) {
            (None, CL_MEM_OBJECT_IMAGE1D_BUFFER | CL_MEM_OBJECT_IMAGE2D) => {
                let image = image.with_pitches(row_pitch, slice_pitch, Code::InvalidImageFormatDescriptor)?;
                let (needed, size) = (image.size(), self.size);
                ensure!(needed <= size, InvalidImageSize, "the image takes {needed} bytes, but its buffer has {size}");
                ensure!(
                    self.host_pointer.is_multiple_of(image.format.pixel_size()),
                    InvalidImageFormatDescriptor,
                    "the buffer's host_ptr is not aligned to a pixel"
                );
                Ok(image)
            }
            (Some(own), CL_MEM_OBJECT_IMAGE2D) if own.object_type == CL_MEM_OBJECT_IMAGE2D => {
                ensure!(
                    image.format.can_view(&own.format),
                    InvalidImageFormatDescriptor,
                    "an image made from another needs the same channel type and a compatible channel order"
                );
                ensure!(
                    (image.width, image.height) == (own.width, own.height) && [0, own.row_pitch].contains(&row_pitch),
                    InvalidImageDescriptor,
                    "an image made from another needs the same size and pitch"
                );
                Ok(Image { format: image.format, ..*own })
            }
            _ => bail!(
                InvalidImageDescriptor,
                "mem_object must be NULL, a buffer for a 1D image buffer or a 2D image, or a 2D image for another"
            ),
        }
    }

    pub(super) fn as_image(&self) -> Result<&Image> {
        self.image.as_ref().ok_or_else(|| error!(InvalidMemObject, "this call takes an image, but was given a buffer"))
    }

    /// What a kernel on `device` gets for this image.
    pub fn image_argument(&self, device: &DeviceId) -> Result<launch::Image> {
        let image = self.as_image()?;
        Ok(launch::Image {
            data: self.address(device)?,
            row_pitch: image.row_pitch as u64,
            slice_pitch: image.slice_pitch as u64,
            width: image.width as u32,
            height: image.height as u32,
            depth: image.depth as u32,
            array_size: image.array_size as u32,
            channel_order: image.format.order,
            channel_type: image.format.channel_type,
            ..launch::Image::default()
        })
    }

    /// The same, for a kernel that may filter this 2D image.
    pub fn filtered_image_argument(&self, device: &DeviceId) -> Result<launch::Image> {
        let (image, place) = (self.image_argument(device)?, self.context.memories.place_of(device));
        let mut all = ochre_os::lock(&self.textures);
        let index = all.iter().position(|(known, _)| *known == place).unwrap_or_else(|| {
            all.push((place, device.backend().textures(&image)));
            all.len() - 1
        });
        Ok(all[index].1.as_ref().map_or(image, |it| launch::Image { textures: it.handles(), has_textures: 1, ..image }))
    }

    pub fn image_info(&self, name: u32, info: Info) -> Result<()> {
        let image = self.as_image()?;
        let if_it_has =
            |index: usize, size: usize| limits(image.object_type).map_or(0, |limits| size.min(limits[index]));
        match name {
            CL_IMAGE_FORMAT => info.value([image.format.order, image.format.channel_type]),
            CL_IMAGE_ELEMENT_SIZE => info.value(image.format.pixel_size()),
            CL_IMAGE_ROW_PITCH => info.value(image.row_pitch),
            CL_IMAGE_SLICE_PITCH => info.value(image.reported_slice_pitch()),
            CL_IMAGE_WIDTH => info.value(image.width),
            CL_IMAGE_HEIGHT => info.value(if_it_has(1, image.height)),
            CL_IMAGE_DEPTH => info.value(if_it_has(2, image.depth)),
            CL_IMAGE_ARRAY_SIZE => info.value(if_it_has(3, image.array_size)),
            CL_IMAGE_BUFFER => {
                let buffer = self.parent.as_ref().filter(|parent| !parent.is_image());
                info.value(buffer.map_or(std::ptr::null_mut(), |buffer| buffer.handle()))
            }
            CL_IMAGE_NUM_MIP_LEVELS | CL_IMAGE_NUM_SAMPLES => info.value(0u32),
            _ => info.unknown(name),
        }
    }
}
