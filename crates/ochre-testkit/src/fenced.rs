//! Runs compiled code so that a stray access, a crash or a hang is reported and does not end the tests.

use std::ptr;

/// How far a stray access may go and still be caught. It is whole pages of any size.
const FENCE: usize = 256 << 10;
const FILLING: u8 = 0xa5;
/// Processor time, so that a busy machine makes no difference. What the interpreter can run takes far less.
const MILLISECONDS: i64 = 500;

/// Bytes between two runs of pages that cannot be touched, shared with child processes.
pub struct Fenced {
    mapping: *mut u8,
    /// The size of the open pages.
    room: usize,
    start: usize,
    size: usize,
}

impl Fenced {
    /// Puts the bytes as close to the second fence as the alignment allows. That of a page puts them at the first.
    pub fn new(bytes: &[u8], align: usize) -> Fenced {
        let room = bytes.len().max(1).next_multiple_of(ochre_os::page_size());
        let flags = libc::MAP_SHARED | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: this makes a new mapping, and then opens and fills pages inside it.
        unsafe {
            let mapping = libc::mmap(ptr::null_mut(), room + 2 * FENCE, libc::PROT_NONE, flags, -1, 0);
            assert_ne!(mapping, libc::MAP_FAILED, "{}", std::io::Error::last_os_error());
            assert_eq!(libc::mprotect(mapping.add(FENCE), room, libc::PROT_READ | libc::PROT_WRITE), 0);
            let start = (room - bytes.len()) / align * align;
            let mut fenced = Fenced { mapping: mapping.cast(), room, start, size: bytes.len() };
            ptr::write_bytes(fenced.mapping.add(FENCE), FILLING, room);
            fenced.write(bytes);
            fenced
        }
    }

    pub fn write(&mut self, bytes: &[u8]) {
        // SAFETY: these bytes lie in the open pages, and no child that could use them is running.
        unsafe { std::slice::from_raw_parts_mut(self.pointer(), self.size) }.copy_from_slice(bytes);
    }

    pub fn pointer(&self) -> *mut u8 {
        self.mapping.wrapping_add(FENCE + self.start)
    }

    /// The bytes, unless something has written beside them.
    pub fn contents(&self) -> Option<Vec<u8>> {
        // SAFETY: these pages are open, and no child that could write them is running.
        let pages = unsafe { std::slice::from_raw_parts(self.mapping.add(FENCE), self.room) };
        let (before, rest) = pages.split_at(self.start);
        let (bytes, after) = rest.split_at(self.size);
        before.iter().chain(after).all(|&byte| byte == FILLING).then(|| bytes.to_vec())
    }
}

impl Drop for Fenced {
    fn drop(&mut self) {
        // SAFETY: the mapping is this object's own.
        unsafe { libc::munmap(self.mapping.cast(), self.room + 2 * FENCE) };
    }
}

/// Does some work in a child process.
///
/// # Safety
/// The work must take no lock and allocate nothing, since the other threads of this process do not follow it.
pub unsafe fn in_child(work: impl FnOnce()) -> Result<(), String> {
    let mut status = 0;
    // SAFETY: the child makes only system calls and does the work, which the caller answers for.
    unsafe {
        let child = libc::fork();
        assert!(child >= 0, "{}", std::io::Error::last_os_error());
        if child == 0 {
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            let [it_interval, it_value] =
                [0, MILLISECONDS].map(|time| libc::timeval { tv_sec: 0, tv_usec: time * 1000 });
            libc::setitimer(libc::ITIMER_VIRTUAL, &libc::itimerval { it_interval, it_value }, ptr::null_mut());
            work();
            libc::_exit(0);
        }
        assert_eq!(libc::waitpid(child, &mut status, 0), child, "{}", std::io::Error::last_os_error());
    }
    match libc::WIFSIGNALED(status).then(|| libc::WTERMSIG(status)) {
        None => Ok(()),
        Some(libc::SIGVTALRM) => Err(format!("the kernel ran for over {MILLISECONDS} ms")),
        Some(libc::SIGSEGV | libc::SIGBUS) => Err("the kernel touched memory outside its objects".to_owned()),
        Some(signal) => Err(format!("the kernel raised signal {signal}")),
    }
}
