//! The processor outside kernels, on x86-64.

use std::arch::asm;
use std::arch::x86_64::{__cpuid, __m128i, _mm_loadu_si128, _mm_sfence, _mm_stream_si128};
use std::ptr;

use super::Identity;

pub const HAS_STREAMING_COPY: bool = true;
const CACHE_LINE: usize = 64;

pub fn identity() -> Identity {
    let text = |words: &[u32]| {
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
        String::from_utf8_lossy(&bytes).trim().to_owned()
    };
    let first = __cpuid(0);
    let vendor = text(&[first.ebx, first.edx, first.ecx]);
    let brand = [0x8000_0002, 0x8000_0003, 0x8000_0004].map(__cpuid).map(|at| [at.eax, at.ebx, at.ecx, at.edx]);
    let pci_vendor = match vendor.as_str() {
        "GenuineIntel" => 0x8086,
        "AuthenticAMD" => 0x1022,
        "HygonGenuine" => 0x1d94,
        _ => 0,
    };
    Identity { name: text(brand.as_flattened()), vendor, pci_vendor }
}

/// The floating-point mode that kernels are compiled for, until this is dropped: rounding to nearest, no traps, and
/// denormals unless they are to be flushed. The thread then has its own mode back, and its own flags.
pub struct KernelMode {
    saved: u32,
}

impl KernelMode {
    const DEFAULT: u32 = 0x1f80;
    const FLAGS: u32 = 0x3f;
    /// Denormal results and operands are zeros.
    const FLUSH_TO_ZERO: u32 = 0x8040;

    pub fn enter(flushes_denormals: bool) -> KernelMode {
        let wanted = if flushes_denormals { Self::DEFAULT | Self::FLUSH_TO_ZERO } else { Self::DEFAULT };
        let saved = Self::read();
        if saved & !Self::FLAGS != wanted {
            Self::write(wanted);
        }
        KernelMode { saved }
    }

    pub(super) fn read() -> u32 {
        let mut mode = 0;
        // SAFETY: the instruction writes four bytes.
        unsafe { asm!("stmxcsr [{}]", in(reg) &mut mode, options(nostack, preserves_flags)) };
        mode
    }

    fn write(mode: u32) {
        // SAFETY: the mode is one that kernels are compiled for, or the one that the thread came with.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &mode, options(nostack, readonly)) };
    }
}

impl Drop for KernelMode {
    fn drop(&mut self) {
        if Self::read() != self.saved {
            Self::write(self.saved);
        }
    }
}

/// Copies without reading the destination into the caches. [`finish_streaming`] must follow.
///
/// # Safety
///
/// As for [`ptr::copy_nonoverlapping`].
pub unsafe fn copy_streaming(from: *const u8, to: *mut u8, size: usize) {
    let head = to.align_offset(CACHE_LINE).min(size);
    let tail = head + (size - head) / CACHE_LINE * CACHE_LINE;
    // SAFETY: every access lies in the two ranges, and the lines from `head` to `tail` are aligned.
    unsafe {
        ptr::copy_nonoverlapping(from, to, head);
        let (source, target) = (from.add(head).cast::<__m128i>(), to.add(head).cast::<__m128i>());
        for line in 0..(tail - head) / CACHE_LINE {
            let (source, target) = (source.add(4 * line), target.add(4 * line));
            _mm_stream_si128(target, _mm_loadu_si128(source));
            _mm_stream_si128(target.add(1), _mm_loadu_si128(source.add(1)));
            _mm_stream_si128(target.add(2), _mm_loadu_si128(source.add(2)));
            _mm_stream_si128(target.add(3), _mm_loadu_si128(source.add(3)));
        }
        ptr::copy_nonoverlapping(from.add(tail), to.add(tail), size - tail);
    }
}

pub fn finish_streaming() {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { _mm_sfence() };
}
