//! The rules of `cl_mem_flags`.

use std::ffi::c_void;

use crate::cl::*;
use crate::{Result, ensure};

pub(super) const KERNEL_ACCESS: u64 = CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;
const HOST_ACCESS: u64 = CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS;
const ORIGIN: u64 = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

/// `CL_MEM_IMMUTABLE_EXT`: nothing changes the object after it has been made.
pub(super) const IMMUTABLE: u64 = 1 << 6;
const FOR_WRITING: u64 = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_HOST_WRITE_ONLY;

/// Sets of flags of which one at most may be given.
const EXCLUSIVE: [(u64, &str); 4] = [
    (KERNEL_ACCESS, "CL_MEM_READ_WRITE, CL_MEM_READ_ONLY and CL_MEM_WRITE_ONLY"),
    (HOST_ACCESS, "CL_MEM_HOST_READ_ONLY, CL_MEM_HOST_WRITE_ONLY and CL_MEM_HOST_NO_ACCESS"),
    (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR, "CL_MEM_USE_HOST_PTR and CL_MEM_ALLOC_HOST_PTR"),
    (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR, "CL_MEM_USE_HOST_PTR and CL_MEM_COPY_HOST_PTR"),
];

pub(super) fn check(flags: u64) -> Result<()> {
    let unknown = flags & !(KERNEL_ACCESS | HOST_ACCESS | ORIGIN | IMMUTABLE);
    ensure!(unknown == 0, InvalidValue, "flags has the bits {unknown:#x}, which have no meaning here");
    for (set, names) in EXCLUSIVE {
        ensure!((flags & set).count_ones() <= 1, InvalidValue, "flags has more than one of {names}");
    }
    ensure!(
        flags & IMMUTABLE == 0 || flags & FOR_WRITING == 0,
        InvalidValue,
        "an object with CL_MEM_IMMUTABLE_EXT cannot be CL_MEM_READ_WRITE, CL_MEM_WRITE_ONLY or CL_MEM_HOST_WRITE_ONLY"
    );
    Ok(())
}

/// For an object that is not made from another.
pub(super) fn check_contents(flags: u64) -> Result<()> {
    ensure!(
        flags & IMMUTABLE == 0 || flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0,
        InvalidValue,
        "CL_MEM_IMMUTABLE_EXT needs contents, from CL_MEM_COPY_HOST_PTR or CL_MEM_USE_HOST_PTR"
    );
    Ok(())
}

pub(super) fn check_host_pointer(flags: u64, pointer: *mut c_void) -> Result<()> {
    let wanted = flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0;
    ensure!(!(wanted && pointer.is_null()), InvalidHostPtr, "flags asks to use or copy host_ptr, which is NULL");
    ensure!(
        wanted || pointer.is_null(),
        InvalidHostPtr,
        "host_ptr is given, but flags has neither CL_MEM_COPY_HOST_PTR nor CL_MEM_USE_HOST_PTR"
    );
    Ok(())
}

/// The flags of an object that is made from another, which may allow less than its parent but not more.
pub(super) fn inherit(parent: u64, own: u64) -> Result<u64> {
    let own = own | parent & IMMUTABLE;
    check(own)?;
    ensure!(own & ORIGIN == 0, InvalidValue, "an object made from another cannot have a CL_MEM_*_HOST_PTR flag");
    let (kernel, parent_kernel) = (own & KERNEL_ACCESS, parent & KERNEL_ACCESS);
    ensure!(
        kernel == 0 || kernel == parent_kernel || matches!(parent_kernel, 0 | CL_MEM_READ_WRITE),
        InvalidValue,
        "flags gives kernels access that the parent object denies them"
    );
    let (host, parent_host) = (own & HOST_ACCESS, parent & HOST_ACCESS);
    ensure!(
        parent_host == 0 || host == parent_host || matches!(host, 0 | CL_MEM_HOST_NO_ACCESS),
        InvalidValue,
        "flags gives the host access that the parent object denies it"
    );
    let own_or_parents = |set: u64| if own & set != 0 { own & set } else { parent & set };
    Ok(own_or_parents(KERNEL_ACCESS | IMMUTABLE) | own_or_parents(HOST_ACCESS) | parent & ORIGIN)
}

pub(super) fn check_host_may_read(flags: u64) -> Result<()> {
    ensure!(
        flags & (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS) == 0,
        InvalidOperation,
        "the host cannot read an object made with CL_MEM_HOST_WRITE_ONLY or CL_MEM_HOST_NO_ACCESS"
    );
    Ok(())
}

pub(super) fn check_mutable(flags: u64) -> Result<()> {
    ensure!(flags & IMMUTABLE == 0, InvalidOperation, "no command can write an object made with CL_MEM_IMMUTABLE_EXT");
    Ok(())
}

pub(super) fn check_host_may_write(flags: u64) -> Result<()> {
    check_mutable(flags)?;
    ensure!(
        flags & (CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS) == 0,
        InvalidOperation,
        "the host cannot write an object made with CL_MEM_HOST_READ_ONLY or CL_MEM_HOST_NO_ACCESS"
    );
    Ok(())
}

pub(super) fn check_map(map_flags: u64) -> Result<()> {
    ensure!(
        map_flags & !(CL_MAP_READ | CL_MAP_WRITE) == 0 || map_flags == CL_MAP_WRITE_INVALIDATE_REGION,
        InvalidValue,
        "map_flags {map_flags:#x} is not CL_MAP_READ, CL_MAP_WRITE, both, or CL_MAP_WRITE_INVALIDATE_REGION alone"
    );
    Ok(())
}

pub(super) fn check_migration(flags: u64) -> Result<()> {
    let unknown = flags & !(CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED);
    ensure!(unknown == 0, InvalidValue, "flags has the bits {unknown:#x}, which have no meaning here");
    Ok(())
}
