//! All that the CPU device asks of Linux and of x86-64.

use std::arch::asm;
use std::arch::x86_64::{__cpuid, __m128i, _mm_loadu_si128, _mm_sfence, _mm_stream_si128};
use std::cell::Cell;
use std::ffi::c_void;
use std::fs::File;
use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicU32;
use std::{fs, ptr};

pub const PAGE: usize = 4096;
pub const HUGE_PAGE: usize = 2 << 20;
pub const CACHE_LINE: usize = 64;

/// The processor as its maker names it.
pub struct Identity {
    pub name: String,
    pub vendor: String,
    pub pci_vendor: u32,
}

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

/// 0 if the system does not say.
pub fn clock_mhz() -> u32 {
    let highest = || Some(number_in("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq")? as u32 / 1000);
    let current = || {
        // The kernel samples every processor whose lines are read, so read those of the first alone.
        let mut start = [0; 512];
        let size = File::open("/proc/cpuinfo").ok()?.read(&mut start).ok()?;
        let line = str::from_utf8(&start[..size]).ok()?.lines().find(|line| line.starts_with("cpu MHz"))?;
        line.split([':', '.']).nth(1)?.trim().parse().ok()
    };
    highest().or_else(current).unwrap_or(0)
}

fn number_in(path: &str) -> Option<u64> {
    fs::read_to_string(path).ok()?.trim().parse().ok()
}

fn configured(name: libc::c_int) -> u64 {
    // SAFETY: the call takes no pointer.
    unsafe { libc::sysconf(name) }.max(0) as u64
}

pub fn last_cache_size() -> u64 {
    configured(libc::_SC_LEVEL3_CACHE_SIZE).max(configured(libc::_SC_LEVEL2_CACHE_SIZE)).max(1 << 20)
}

/// The machine's memory, or what the process's control groups allow of it.
pub fn memory_size() -> u64 {
    let mut size = configured(libc::_SC_PHYS_PAGES) * PAGE as u64;
    for line in fs::read_to_string("/proc/self/cgroup").unwrap_or_default().lines() {
        let (root, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("/sys/fs/cgroup", "memory.max", group),
            [_, "memory", group] => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => continue,
        };
        let limit = |group: &std::path::Path| number_in(&format!("{root}{}/{file}", group.display()));
        size = std::path::Path::new(group).ancestors().filter_map(limit).fold(size, u64::min);
    }
    size
}

/// Pages that read as zero and cost nothing until they are touched.
pub struct Mapping {
    start: usize,
    size: usize,
}

impl Mapping {
    /// A mapping with room for a huge page starts at a multiple of one, and asks for them if `huge`.
    pub fn new(size: usize, huge: bool) -> io::Result<Mapping> {
        let align = if huge && size >= HUGE_PAGE { HUGE_PAGE } else { PAGE };
        let size = size.checked_next_multiple_of(PAGE).ok_or(io::ErrorKind::OutOfMemory)?;
        let padded = size.checked_add(align - PAGE).ok_or(io::ErrorKind::OutOfMemory)?;
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the kernel picks addresses that nothing uses.
        let raw = unsafe { libc::mmap(ptr::null_mut(), padded, access, kind, -1, 0) };
        if raw == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let raw = raw.expose_provenance();
        let mapping = Mapping { start: raw.next_multiple_of(align), size };
        let end = mapping.start + size;
        drop([Mapping { start: raw, size: mapping.start - raw }, Mapping { start: end, size: raw + padded - end }]);
        if align == HUGE_PAGE {
            mapping.advise(libc::MADV_HUGEPAGE);
        }
        Ok(mapping)
    }

    pub fn start(&self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.start)
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Lets the kernel take the pages if it runs short. Each then reads as zero again, unless it is written first.
    pub fn offer_back(&mut self) {
        self.advise(libc::MADV_FREE);
    }

    fn advise(&self, advice: libc::c_int) {
        // SAFETY: the pages are this mapping's own. Advice that is refused changes nothing.
        unsafe { libc::madvise(self.start().cast(), self.size, advice) };
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if self.size > 0 {
            // SAFETY: the pages are this mapping's own.
            unsafe { libc::munmap(self.start().cast(), self.size) };
        }
    }
}

/// Sleeps unless `word` has changed from `value`. May return for no reason.
pub fn sleep_on(word: &AtomicU32, value: u32) {
    let operation = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the word is live, and there is no timeout.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation, value, ptr::null::<c_void>()) };
}

/// Wakes the thread that sleeps on a word, which need not exist any more.
pub fn wake(word: *const AtomicU32) {
    // SAFETY: the kernel only compares the address.
    unsafe { libc::syscall(libc::SYS_futex, word, libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG, 1) };
}

/// The bytes left on this thread's stack; 0 on a stack that the C library does not know, such as a coroutine's.
pub fn stack_room() -> usize {
    thread_local! {
        static BOUNDS: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
    }
    let marker = 0u8;
    let here = (&raw const marker).addr();
    let (low, high) = BOUNDS.get().unwrap_or_else(|| stack_bounds(here));
    BOUNDS.set(Some((low, high)));
    if (low..high).contains(&here) { here - low } else { 0 }
}

#[cold]
fn stack_bounds(here: usize) -> (usize, usize) {
    unsafe extern "C" {
        static __libc_stack_end: *const c_void;
    }
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    let (mut attributes, mut low, mut size) = (MaybeUninit::uninit(), ptr::null_mut(), 0);
    // SAFETY: each call fills what it is given, and `attributes` is read only once it is filled.
    unsafe {
        // For the first thread the C library would read all of the process's memory map. Arguments and environment
        // take up to a quarter of that thread's stack.
        libc::getrlimit(libc::RLIMIT_STACK, &mut limit);
        let top = __libc_stack_end.addr();
        let first = (top.saturating_sub(limit.rlim_cur.min(8 << 20) as usize / 4 * 3), top);
        if (first.0..first.1).contains(&here) {
            return first;
        }
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    (low.addr(), low.addr() + size)
}

/// The floating-point mode that kernels are compiled for, until this is dropped: rounding to nearest, denormals and
/// no traps. The thread then has its own mode back, and its own flags.
pub struct KernelMode {
    saved: u32,
}

impl KernelMode {
    const DEFAULT: u32 = 0x1f80;
    const FLAGS: u32 = 0x3f;

    pub fn enter() -> KernelMode {
        let saved = Self::read();
        if saved & !Self::FLAGS != Self::DEFAULT {
            Self::write(Self::DEFAULT);
        }
        KernelMode { saved }
    }

    fn read() -> u32 {
        let mut mode = 0;
        // SAFETY: the instruction writes four bytes.
        unsafe { asm!("stmxcsr [{}]", in(reg) &mut mode, options(nostack, preserves_flags)) };
        mode
    }

    fn write(mode: u32) {
        // SAFETY: the mode is Rust's own, or the one that the thread came with.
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

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    #[test]
    fn kernels_get_denormals_and_the_host_gets_its_mode_back() {
        const FLUSH_TO_ZERO: u32 = 0x8040;
        let tiny = || black_box(black_box(f32::MIN_POSITIVE) / black_box(4.0)).to_bits();
        KernelMode::write(KernelMode::DEFAULT | FLUSH_TO_ZERO);
        let mode = KernelMode::enter();
        let inside = tiny();
        drop(mode);
        let (after, outside) = (KernelMode::read(), tiny());
        KernelMode::write(KernelMode::DEFAULT);
        assert_eq!((inside, outside, after), (1 << 21, 0, KernelMode::DEFAULT | FLUSH_TO_ZERO));
    }

    #[test]
    fn a_thread_knows_how_much_stack_it_has() {
        let room = std::thread::Builder::new().stack_size(128 << 10).spawn(stack_room).unwrap().join().unwrap();
        assert!((64 << 10..256 << 10).contains(&room), "{room}");
    }
}
