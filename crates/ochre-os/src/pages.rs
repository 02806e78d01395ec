//! Memory that comes straight from the kernel.

use std::fs::File;
use std::io::{self, Write};
use std::ptr::{self, null_mut};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::Errno;
use rustix::mm::{self, Advice, MapFlags, MprotectFlags, MremapFlags, ProtFlags};

/// That of x86-64, and of Arm with pages of 4 KiB. With larger pages, Arm can map a run of this size as one too.
pub const HUGE_PAGE: usize = 2 << 20;

const DATA: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);
const CODE: ProtFlags = ProtFlags::READ.union(ProtFlags::EXEC);

/// 4 KiB on x86-64, and 4, 16 or 64 KiB on Arm.
pub fn page_size() -> usize {
    // SAFETY: the call takes no pointer.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Has every core's instruction cache hold what was written to these bytes. x86-64 sees to that by itself.
fn publish_code(code: &[u8]) {
    unsafe extern "C" {
        /// The compiler's run-time library has it.
        fn __clear_cache(start: *const u8, end: *const u8);
    }
    if cfg!(not(target_arch = "x86_64")) {
        // SAFETY: the bytes can be read, and none changes.
        unsafe { __clear_cache(code.as_ptr(), code.as_ptr_range().end) };
    }
}

/// Whole pages, which are unmapped on drop.
pub struct Mapping {
    start: usize,
    size: usize,
}

fn whole_pages(size: usize) -> io::Result<usize> {
    Ok(size.checked_next_multiple_of(page_size()).ok_or(io::ErrorKind::OutOfMemory)?)
}

impl Mapping {
    fn anonymous(size: usize, flags: MapFlags) -> io::Result<Mapping> {
        // SAFETY: the kernel picks addresses that nothing uses.
        let start = unsafe { mm::mmap_anonymous(null_mut(), size, DATA, MapFlags::PRIVATE | flags) }?;
        Ok(Mapping { start: start.expose_provenance(), size })
    }

    /// Zeros, most of which are expected to be used.
    pub fn new(size: usize) -> io::Result<Mapping> {
        Mapping::anonymous(whole_pages(size)?, MapFlags::empty())
    }

    /// As [`Mapping::new`], but it starts at a multiple of [`HUGE_PAGE`] and asks for such pages.
    pub fn huge(size: usize) -> io::Result<Mapping> {
        let size = whole_pages(size)?;
        let padded = std::mem::ManuallyDrop::new(Mapping::new(size.saturating_add(HUGE_PAGE - page_size()))?);
        let mapping = Mapping { start: padded.start.next_multiple_of(HUGE_PAGE), size };
        let end = mapping.start + size;
        drop(Mapping { start: padded.start, size: mapping.start - padded.start });
        drop(Mapping { start: end, size: padded.start + padded.size - end });
        mapping.prefer_huge_pages();
        Ok(mapping)
    }

    /// Zeros, few of which may ever be touched. Only those cost memory, even under `mlockall`, which fills every new
    /// mapping: this one starts as a page, is unlocked, and then grows.
    pub fn sparse(size: usize) -> io::Result<Mapping> {
        let (mut mapping, size) = (Mapping::anonymous(page_size(), MapFlags::NORESERVE)?, whole_pages(size)?);
        // SAFETY: the page is this mapping's own.
        let _ = unsafe { mm::munlock(mapping.start().cast(), page_size()) };
        // SAFETY: nothing knows the page's address yet.
        let start = unsafe { mm::mremap(mapping.start().cast(), page_size(), size, MremapFlags::MAYMOVE) }?;
        (mapping.start, mapping.size) = (start.expose_provenance(), size);
        Ok(mapping)
    }

    /// A sparse mapping whose lowest page faults.
    pub(crate) fn stack(size: usize) -> io::Result<Mapping> {
        let mapping = Mapping::sparse(size)?;
        mapping.advise(Advice::LinuxNoHugepage);
        // SAFETY: the page is this mapping's own, and nothing uses it yet.
        unsafe { mm::mprotect(mapping.start().cast(), page_size(), MprotectFlags::empty()) }?;
        Ok(mapping)
    }

    /// Pages of a file, to which stores go even if the process then crashes.
    pub fn of_file(file: &File, offset: u64, size: usize) -> io::Result<Mapping> {
        // SAFETY: the kernel picks addresses that nothing uses.
        let start = unsafe { mm::mmap(null_mut(), size, DATA, MapFlags::SHARED, file, offset) }?;
        Ok(Mapping { start: start.expose_provenance(), size })
    }

    #[inline]
    pub fn start(&self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.start)
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn prefer_huge_pages(&self) {
        self.advise(Advice::LinuxHugepage);
    }

    /// Lets the kernel take the pages if it runs short. Each then reads as zero again, unless it is written first.
    /// Returns false if it will not, as when they are locked.
    pub fn offer_back(&mut self) -> bool {
        self.advise(Advice::LinuxFree)
    }

    fn advise(&self, advice: Advice) -> bool {
        // SAFETY: the pages are this mapping's own. Advice that is refused changes nothing.
        unsafe { mm::madvise(self.start().cast(), self.size, advice) }.is_ok()
    }

    /// Makes the bytes code, which can no longer be written. On Arm, another thread must run `isb` before it calls it.
    ///
    /// A hardened process (`PR_SET_MDWE`, or systemd's `MemoryDenyWriteExecute`) may not run memory that it could once
    /// write, but it may map a file. There the pages are replaced by those of a file in memory.
    pub fn make_executable(&mut self) -> io::Result<()> {
        // SAFETY: the pages are this mapping's own, and the borrow is exclusive.
        let image = unsafe { std::slice::from_raw_parts(self.start(), self.size) };
        publish_code(image);
        // SAFETY: as above.
        match unsafe { mm::mprotect(self.start().cast(), self.size, MprotectFlags::READ | MprotectFlags::EXEC) } {
            Err(Errno::ACCESS | Errno::PERM) => {}
            outcome => return Ok(outcome?),
        }
        let mut file = File::from(memfd_create(c"ochre-kernel", MemfdFlags::CLOEXEC)?);
        file.write_all(image)?;
        // SAFETY: the pages are this mapping's own, and the file holds their bytes.
        unsafe { map_code_from_file(image, &file, 0) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if self.size > 0 {
            // SAFETY: the pages are this mapping's own.
            let _ = unsafe { mm::munmap(self.start().cast(), self.size) };
        }
    }
}

/// Replaces the pages of `image` by a file's, as code.
///
/// # Safety
///
/// The image starts a page of a [`Mapping`] that nothing writes any more, and the file holds the same bytes at `offset`.
pub unsafe fn map_code_from_file(image: &[u8], file: &File, offset: u64) -> io::Result<()> {
    // A fixed mapping that fails may leave a hole, so a trial finds out first whether the file may hold code.
    // SAFETY: the kernel picks addresses that nothing uses.
    let trial = unsafe { mm::mmap(null_mut(), image.len(), CODE, MapFlags::PRIVATE, file, offset) }?;
    drop(Mapping { start: trial.expose_provenance(), size: image.len() });
    let flags = MapFlags::PRIVATE | MapFlags::FIXED;
    // SAFETY: by the caller's promise, every byte stays what it was.
    unsafe { mm::mmap(image.as_ptr().cast_mut().cast(), image.len(), CODE, flags, file, offset) }?;
    publish_code(image);
    Ok(())
}

/// How many of `wanted` more bytes the limits of the process leave it, to within a megabyte.
pub fn free_address_space(wanted: usize) -> usize {
    let fits = |size| Mapping::sparse(size).is_ok();
    if fits(wanted) {
        return wanted;
    }
    let (mut fitting, mut too_large) = (0, wanted);
    while too_large - fitting > 1 << 20 {
        let middle = fitting.midpoint(too_large);
        if fits(middle) { fitting = middle } else { too_large = middle }
    }
    fitting
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_mapping_is_zero_and_writable_to_its_end() {
        let size = HUGE_PAGE + 1;
        for mapping in [Mapping::new(size), Mapping::huge(size), Mapping::sparse(size)].map(Result::unwrap) {
            assert_eq!(mapping.size(), HUGE_PAGE + page_size());
            // SAFETY: the mapping has these bytes.
            assert_eq!(unsafe { mapping.start().add(mapping.size() - 1).replace(1) }, 0);
        }
        assert_eq!(Mapping::huge(size).unwrap().start().addr() % HUGE_PAGE, 0);
    }

    #[test]
    fn free_space_ends_with_the_address_space() {
        assert_eq!(free_address_space(1 << 30), 1 << 30);
        assert!((1 << 30..1 << 57).contains(&free_address_space(1 << 62)));
    }
}
