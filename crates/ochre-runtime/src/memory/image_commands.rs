//! The commands on images. Origins and regions are in pixels.

use std::ffi::c_void;
use std::sync::Arc;

use super::Mem;
use super::image::Image;
use super::region::{Rectangle, Region};
use super::transfer::{Copy, Direction, Side};
use crate::command_buffer::Destination;
use crate::{Order, Queue, Result, cl, ensure};

/// An image, and an origin in it.
type At<'a> = (&'a Arc<Mem>, [usize; 3]);

fn locate<'a>(queue: &Queue, (mem, origin): At<'a>, pixels: [usize; 3]) -> Result<(&'a Image, Region)> {
    let image = mem.as_image()?;
    mem.check_context(queue)?;
    Ok((image, image.region(origin, pixels)?))
}

impl Queue {
    /// # Safety
    ///
    /// `pointer` is null, or points to the region's rows at these pitches until the command is complete.
    pub unsafe fn transfer_image(
        self: &Arc<Self>,
        direction: Direction,
        at: At,
        pixels: [usize; 3],
        (pointer, row_pitch, slice_pitch): (*const c_void, usize, usize),
        order: Order,
    ) -> Result<()> {
        let (image, region) = locate(self, at, pixels)?;
        ensure!(image.has_slices() || slice_pitch == 0, InvalidValue, "slice_pitch must be 0 for a 1D or 2D image");
        let rectangle = match image.layers_are_rows() {
            true if slice_pitch != 0 => Rectangle { origin: [0; 3], row_pitch: slice_pitch, slice_pitch: 0 },
            _ => Rectangle { origin: [0; 3], row_pitch, slice_pitch },
        };
        let host_region = Region::new(rectangle, region.extent, "")?;
        // SAFETY: the caller's promise.
        let host = unsafe { Side::host(self, pointer, "ptr", host_region) }?;
        let command_type = match direction {
            Direction::Read => cl::CL_COMMAND_READ_IMAGE,
            Direction::Write => cl::CL_COMMAND_WRITE_IMAGE,
        };
        self.enqueue(command_type, order, Copy::with_host(self, direction, at.0, region, host)?)
    }

    pub fn copy_image(
        self: &Arc<Self>,
        source: At,
        target: At,
        pixels: [usize; 3],
        into: impl Destination,
    ) -> Result<()> {
        ensure!(
            source.0.as_image()?.format == target.0.as_image()?.format,
            ImageFormatMismatch,
            "src_image and dst_image have different formats"
        );
        let ((_, from), (_, to)) = (locate(self, source, pixels)?, locate(self, target, pixels)?);
        into.accept(self, cl::CL_COMMAND_COPY_IMAGE, Copy::between(self, (source.0, from), (target.0, to))?)
    }

    /// Reads pixels into a buffer, or writes them from one. There they have no padding.
    pub fn copy_image_with_buffer(
        self: &Arc<Self>,
        direction: Direction,
        at: At,
        pixels: [usize; 3],
        (buffer, offset): (&Arc<Mem>, usize),
        into: impl Destination,
    ) -> Result<()> {
        let (image, in_image) = locate(self, at, pixels)?;
        ensure!(
            image.object_type != cl::CL_MEM_OBJECT_IMAGE1D_BUFFER
                || at.0.parent.as_ref().is_none_or(|parent| !Arc::ptr_eq(parent, buffer)),
            InvalidMemObject,
            "the image was made from this very buffer"
        );
        buffer.linear_region(self, offset, in_image.bytes())?;
        let packed = Rectangle { origin: [offset, 0, 0], row_pitch: 0, slice_pitch: 0 };
        let (image, buffer) = ((at.0, in_image), (buffer, Region::new(packed, in_image.extent, "")?));
        let (command_type, from, to) = match direction {
            Direction::Read => (cl::CL_COMMAND_COPY_IMAGE_TO_BUFFER, image, buffer),
            Direction::Write => (cl::CL_COMMAND_COPY_BUFFER_TO_IMAGE, buffer, image),
        };
        into.accept(self, command_type, Copy::between(self, from, to)?)
    }

    /// # Safety
    ///
    /// `color` is null, or points to four 32-bit numbers, or to one for a depth image.
    pub unsafe fn fill_image(
        self: &Arc<Self>,
        at: At,
        pixels: [usize; 3],
        color: *const u32,
        into: impl Destination,
    ) -> Result<()> {
        let (image, region) = locate(self, at, pixels)?;
        ensure!(!color.is_null(), InvalidValue, "fill_color is NULL");
        // SAFETY: the caller's promise.
        let component = |index| unsafe { color.add(index).read_unaligned() };
        let color: Vec<u32> = (0..image.format.color_length()).map(component).collect();
        self.fill(cl::CL_COMMAND_FILL_IMAGE, Side::object(self, at.0, region)?, &image.format.pixel(&color), into)
    }

    pub fn map_image(
        self: &Arc<Self>,
        at: At,
        pixels: [usize; 3],
        map_flags: u64,
        (row_pitch, slice_pitch): (Option<&mut usize>, Option<&mut usize>),
        order: Order,
    ) -> Result<*mut c_void> {
        let (image, region) = locate(self, at, pixels)?;
        if map_flags & (cl::CL_MAP_WRITE | cl::CL_MAP_WRITE_INVALIDATE_REGION) != 0 {
            super::flags::check_mutable(at.0.flags)?;
        }
        ensure!(row_pitch.is_some(), InvalidValue, "image_row_pitch is NULL");
        ensure!(slice_pitch.is_some() || !image.has_slices(), InvalidValue, "image_slice_pitch is NULL");
        let pointer = self.map(cl::CL_COMMAND_MAP_IMAGE, at.0, region, map_flags, order)?;
        row_pitch.into_iter().for_each(|pitch| *pitch = image.row_pitch);
        slice_pitch.into_iter().for_each(|pitch| *pitch = image.reported_slice_pitch());
        Ok(pointer)
    }
}
