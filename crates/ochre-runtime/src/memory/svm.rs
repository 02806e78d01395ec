//! Shared virtual memory, and the copies and fills that it has in common with unified shared memory.
//!
//! Devices keep it coherent themselves. Mapping, unmapping and migrating move its pages ahead of their use.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use ochre_device::{ALIGNMENT, Placement, Progress, Stream, Svm};

use super::allocations::Block;
use super::region::Region;
use super::transfer::{Copy, Side, fill_pattern};
use super::{MemoryId, flags};
use crate::command_buffer::Destination;
use crate::{Context, Order, Queue, Result, Task, cl, ensure, error};

impl Context {
    pub fn svm_allocate(&self, flags: u64, size: usize, alignment: u32) -> Result<*mut c_void> {
        let fine = cl::CL_MEM_SVM_FINE_GRAIN_BUFFER | cl::CL_MEM_SVM_ATOMICS;
        ensure!(flags & !(fine | flags::KERNEL_ACCESS) == 0, InvalidValue, "flags {flags:#x} has bits with no meaning");
        flags::check(flags & !fine)?;
        ensure!(
            flags & fine != cl::CL_MEM_SVM_ATOMICS,
            InvalidValue,
            "CL_MEM_SVM_ATOMICS needs CL_MEM_SVM_FINE_GRAIN_BUFFER"
        );
        ensure!(size != 0, InvalidValue, "an allocation cannot have size 0");
        ensure!(
            alignment & alignment.wrapping_sub(1) == 0,
            InvalidValue,
            "alignment {alignment} is not a power of two"
        );
        let (needed, grain) = if flags & fine == 0 { (Svm::Coarse, "coarse") } else { (Svm::System, "fine") };
        for own in self.devices().iter().map(|device| device.description()) {
            let (name, limit) = (&own.name, own.max_allocation);
            ensure!(own.svm >= needed, InvalidOperation, "device '{name}' has no {grain}-grained shared memory");
            ensure!(size as u64 <= limit, InvalidValue, "{size} bytes exceed CL_DEVICE_MAX_MEM_ALLOC_SIZE, {limit}");
        }
        let alignment = (alignment as usize).max(ALIGNMENT);
        let memory = self.memories.most_demanding().allocate(size + alignment - ALIGNMENT, Placement::Shared)?;
        let (address, place) = (memory.address().next_multiple_of(alignment as u64), MemoryId::HOST);
        self.allocations.add(address, Block { size: size as u64, unified: None, place, mapped: Vec::new(), memory });
        Ok(address as *mut c_void)
    }

    pub fn svm_free(&self, address: u64) -> Result<()> {
        ensure!(
            address == 0 || self.svm_allocation(address).is_some() && self.allocations.free(address),
            InvalidValue,
            "{address:#x} did not come from clSVMAlloc in this context, or has been freed"
        );
        Ok(())
    }

    /// The allocation from `clSVMAlloc` that holds an address.
    pub fn svm_allocation(&self, address: u64) -> Option<Range<u64>> {
        self.allocations.find(address, |all, block| block.unified.is_none().then_some(all))
    }
}

struct Free(Option<Box<dyn FnOnce() -> Result<()> + Send>>);

impl Task for Free {
    /// It may call the program.
    fn is_quick(&self, _: &dyn Stream) -> bool {
        false
    }

    /// Not `finish`, which any thread may call that asks whether a command is complete.
    fn submit(&mut self, stream: &dyn Stream) -> Result<Progress> {
        ochre_device::synchronize(stream)?;
        self.0.take().map_or(Ok(()), |free| free()).map(|()| Progress::Done)
    }
}

impl Queue {
    fn check_svm(&self) -> Result<()> {
        ensure!(self.device().description().svm != Svm::None, InvalidOperation, "the device has no shared memory");
        Ok(())
    }

    /// Checks that bytes which start in an allocation also end in it. Others are the program's own memory.
    fn check_svm_range(&self, pointer: *const c_void, size: usize, parameter: &str) -> Result<()> {
        self.check_svm()?;
        ensure!(!pointer.is_null(), InvalidValue, "{parameter} is NULL");
        let address = pointer.addr() as u64;
        let room = self.context().allocations.find(address, |all, _| Some(all.end)).unwrap_or(u64::MAX) - address;
        ensure!(
            size as u64 <= room,
            InvalidValue,
            "{size} bytes at {parameter} go past its allocation's end, at {room}"
        );
        Ok(())
    }

    /// Calls `free` once the commands before it are complete.
    pub fn svm_free(self: &Arc<Self>, free: impl FnOnce() -> Result<()> + Send + 'static, order: Order) -> Result<()> {
        self.check_svm()?;
        self.enqueue(cl::CL_COMMAND_SVM_FREE, order, Free(Some(Box::new(free))))
    }

    /// # Safety
    ///
    /// Each pointer is null, or points to `size` bytes until the command is complete.
    pub unsafe fn svm_copy(
        self: &Arc<Self>,
        command_type: u32,
        to: *mut c_void,
        from: *const c_void,
        size: usize,
        into: impl Destination,
    ) -> Result<()> {
        self.check_svm_range(to, size, "dst_ptr")?;
        self.check_svm_range(from, size, "src_ptr")?;
        ensure!(to.addr().abs_diff(from.addr()) >= size, MemCopyOverlap, "the source and the destination overlap");
        let region = Region::linear(0, size);
        // SAFETY: the caller's promise.
        let copy = unsafe {
            Copy { from: Side::host(self, from, "src_ptr", region)?, to: Side::host(self, to, "dst_ptr", region)? }
        };
        into.accept(self, command_type, copy)
    }

    /// # Safety
    ///
    /// `to` is as for `svm_copy`, and `pattern` is null or points to `pattern_size` bytes.
    pub unsafe fn svm_fill(
        self: &Arc<Self>,
        command_type: u32,
        to: *mut c_void,
        (pattern, pattern_size): (*const c_void, usize),
        size: usize,
        into: impl Destination,
    ) -> Result<()> {
        let parameter = if command_type == cl::CL_COMMAND_SVM_MEMFILL { "svm_ptr" } else { "dst_ptr" };
        self.check_svm_range(to, size, parameter)?;
        // SAFETY: the caller's promise.
        let (pattern, side) = unsafe {
            (
                fill_pattern(pattern, pattern_size, to.addr(), size)?,
                Side::host(self, to, parameter, Region::linear(0, size))?,
            )
        };
        self.fill(command_type, side, pattern, into)
    }

    pub fn svm_map(self: &Arc<Self>, pointer: *mut c_void, size: usize, map_flags: u64, order: Order) -> Result<()> {
        self.check_svm_range(pointer, size, "svm_ptr")?;
        ensure!(size != 0, InvalidValue, "a mapping cannot have size 0");
        flags::check_map(map_flags)?;
        let (start, size) = (pointer.addr() as u64, size as u64);
        self.migrate_pages(cl::CL_COMMAND_SVM_MAP, [(start, size)], true, order)?;
        let note = |_, block: &mut Block| block.memory.migrates().then(|| block.mapped.push(start..start + size));
        self.context().allocations.find(start, note);
        Ok(())
    }

    pub fn svm_unmap(self: &Arc<Self>, pointer: *mut c_void, order: Order) -> Result<()> {
        self.check_svm_range(pointer, 0, "svm_ptr")?;
        let start = pointer.addr() as u64;
        let mapped = self.context().allocations.find(start, |_, block| {
            block.mapped.iter().rposition(|part| part.start == start).map(|index| block.mapped.swap_remove(index))
        });
        self.migrate_pages(cl::CL_COMMAND_SVM_UNMAP, mapped.map(|part| (start, part.end - start)), false, order)
    }

    /// A size of 0 stands for the whole allocation.
    pub fn svm_migrate(self: &Arc<Self>, ranges: &[(*const c_void, usize)], flags: u64, order: Order) -> Result<()> {
        self.check_svm()?;
        ensure!(!ranges.is_empty(), InvalidValue, "there are no pointers to migrate");
        flags::check_migration(flags)?;
        for &(pointer, size) in ranges {
            self.check_svm_range(pointer, size, "an entry of svm_pointers")?;
            if size != 0 && self.context().svm_allocation(pointer.addr() as u64).is_none() {
                return Err(error!(InvalidValue, "{pointer:?} is not in an allocation from clSVMAlloc"));
            }
        }
        let part = |&(pointer, size): &(*const c_void, usize)| match (pointer.addr() as u64, size as u64) {
            (address, 0) => self.context().svm_allocation(address).map(|all| (all.start, all.end - all.start)),
            part => Some(part),
        };
        let to_host = flags & cl::CL_MIGRATE_MEM_OBJECT_HOST != 0;
        self.migrate_pages(cl::CL_COMMAND_SVM_MIGRATE_MEM, ranges.iter().filter_map(part), to_host, order)
    }
}
