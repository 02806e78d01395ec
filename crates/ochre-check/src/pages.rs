//! Memory for records. It starts as zeros, and a large block costs only the pages that are touched.

use std::alloc::{self, Layout};

/// As much as any access asks for.
const ALIGN: usize = 128;
/// A smaller block is cleared sooner than its pages would be faulted in.
const LEAST_MAPPED: usize = 4 << 20;

pub struct Pages {
    address: usize,
    layout: Layout,
}

impl Pages {
    pub fn zeroed(size: usize) -> Option<Pages> {
        let layout = Layout::from_size_align(size.max(1), ALIGN).ok()?;
        let start = if layout.size() < LEAST_MAPPED {
            // SAFETY: the size is not 0.
            unsafe { alloc::alloc_zeroed(layout) }
        } else {
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
            // SAFETY: a new anonymous mapping disturbs nothing.
            let start =
                unsafe { libc::mmap(std::ptr::null_mut(), size, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
            if start == libc::MAP_FAILED {
                return None;
            }
            // SAFETY: the advice changes no contents, and may be refused.
            unsafe { libc::madvise(start, size, libc::MADV_HUGEPAGE) };
            start.cast()
        };
        (!start.is_null()).then(|| Pages { address: start.expose_provenance(), layout })
    }

    pub fn start(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.address)
    }

    pub fn size(&self) -> usize {
        self.layout.size()
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the block came from the matching function, with this size.
        unsafe {
            if self.size() < LEAST_MAPPED {
                alloc::dealloc(self.start(), self.layout);
            } else {
                libc::munmap(self.start().cast(), self.size());
            }
        }
    }
}
