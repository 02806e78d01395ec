//! The commands on buffers.
//!
//! A pointer that these functions take must be as the specification says for the call, hence their `unsafe`.

#![allow(clippy::missing_safety_doc)]

use std::ffi::c_void;
use std::sync::Arc;

use super::Mem;
use super::region::{Rectangle, Region};
use super::transfer::{Copy, Direction, Side, fill_pattern};
use crate::command_buffer::Destination;
use crate::{Order, Queue, Result, cl, ensure};

fn buffer_rectangle(rectangle: Rectangle, extent: [usize; 3], side: &str) -> Result<Region> {
    let region = Region::new(rectangle, extent, side)?;
    let Region { row_pitch, slice_pitch, .. } = region;
    ensure!(
        slice_pitch.is_multiple_of(row_pitch),
        InvalidValue,
        "{side}slice_pitch {slice_pitch} is not a multiple of {side}row_pitch {row_pitch}"
    );
    Ok(region)
}

impl Mem {
    pub(super) fn linear_region(&self, queue: &Queue, offset: usize, size: usize) -> Result<Region> {
        self.check_buffer(queue)?;
        self.check_range(offset, size)?;
        Ok(Region::linear(offset, size))
    }

    fn rectangle_region(&self, queue: &Queue, rectangle: Rectangle, extent: [usize; 3], side: &str) -> Result<Region> {
        self.check_buffer(queue)?;
        let region = buffer_rectangle(rectangle, extent, side)?;
        self.check_range(region.offset, region.span().len())?;
        Ok(region)
    }
}

impl Queue {
    pub unsafe fn transfer_buffer(
        self: &Arc<Self>,
        direction: Direction,
        (buffer, offset): (&Arc<Mem>, usize),
        pointer: *const c_void,
        size: usize,
        order: Order,
    ) -> Result<()> {
        let region = buffer.linear_region(self, offset, size)?;
        // SAFETY: the caller's promise.
        let host = unsafe { Side::host(self, pointer, "ptr", Region::linear(0, size)) }?;
        let command_type = match direction {
            Direction::Read => cl::CL_COMMAND_READ_BUFFER,
            Direction::Write => cl::CL_COMMAND_WRITE_BUFFER,
        };
        self.enqueue(command_type, order, Copy::with_host(self, direction, buffer, region, host)?)
    }

    pub unsafe fn transfer_rectangle(
        self: &Arc<Self>,
        direction: Direction,
        (buffer, in_buffer): (&Arc<Mem>, Rectangle),
        (pointer, in_host): (*const c_void, Rectangle),
        extent: [usize; 3],
        order: Order,
    ) -> Result<()> {
        let region = buffer.rectangle_region(self, in_buffer, extent, "buffer_")?;
        let host_region = buffer_rectangle(in_host, extent, "host_")?;
        // SAFETY: the caller's promise.
        let host = unsafe { Side::host(self, pointer, "ptr", host_region) }?;
        let command_type = match direction {
            Direction::Read => cl::CL_COMMAND_READ_BUFFER_RECT,
            Direction::Write => cl::CL_COMMAND_WRITE_BUFFER_RECT,
        };
        self.enqueue(command_type, order, Copy::with_host(self, direction, buffer, region, host)?)
    }

    pub fn copy_buffer(
        self: &Arc<Self>,
        (source, source_offset): (&Arc<Mem>, usize),
        (target, target_offset): (&Arc<Mem>, usize),
        size: usize,
        into: impl Destination,
    ) -> Result<()> {
        let from = source.linear_region(self, source_offset, size)?;
        let to = target.linear_region(self, target_offset, size)?;
        into.accept(self, cl::CL_COMMAND_COPY_BUFFER, Copy::between(self, (source, from), (target, to))?)
    }

    pub fn copy_rectangle(
        self: &Arc<Self>,
        (source, in_source): (&Arc<Mem>, Rectangle),
        (target, in_target): (&Arc<Mem>, Rectangle),
        extent: [usize; 3],
        into: impl Destination,
    ) -> Result<()> {
        let from = source.rectangle_region(self, in_source, extent, "src_")?;
        let to = target.rectangle_region(self, in_target, extent, "dst_")?;
        ensure!(
            !Arc::ptr_eq(source, target) || (from.row_pitch, from.slice_pitch) == (to.row_pitch, to.slice_pitch),
            InvalidValue,
            "a copy within one buffer needs the same pitches on both sides"
        );
        into.accept(self, cl::CL_COMMAND_COPY_BUFFER_RECT, Copy::between(self, (source, from), (target, to))?)
    }

    pub unsafe fn fill_buffer(
        self: &Arc<Self>,
        (buffer, offset): (&Arc<Mem>, usize),
        (pattern, pattern_size): (*const c_void, usize),
        size: usize,
        into: impl Destination,
    ) -> Result<()> {
        let region = buffer.linear_region(self, offset, size)?;
        // SAFETY: the caller's promise.
        let pattern = unsafe { fill_pattern(pattern, pattern_size, offset, size) }?;
        self.fill(cl::CL_COMMAND_FILL_BUFFER, Side::object(self, buffer, region)?, pattern, into)
    }

    pub fn map_buffer(
        self: &Arc<Self>,
        (buffer, offset): (&Arc<Mem>, usize),
        size: usize,
        map_flags: u64,
        order: Order,
    ) -> Result<*mut c_void> {
        let region = buffer.linear_region(self, offset, size)?;
        ensure!(size != 0, InvalidValue, "a mapping cannot have size 0");
        self.map(cl::CL_COMMAND_MAP_BUFFER, buffer, region, map_flags, order)
    }
}
