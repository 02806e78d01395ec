//! Listening to signals without taking them from the program. Only the `ochre` command asks for this.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

/// What a listener is told.
pub struct Signal {
    pub kind: Kind,
    /// The interrupted thread's instruction pointer and stack pointer.
    pub instruction: usize,
    pub stack: usize,
    /// Where the last call returns to, on a processor that keeps that in a register and not on the stack.
    pub link: Option<usize>,
    /// The program has no handler for it, so it will end the process.
    pub is_fatal: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// An access that the processor has refused, with its address if that is told.
    BadAccess(Option<usize>),
    /// Ctrl-C.
    Interrupt,
    /// What `kill` and `timeout` send.
    Terminate,
    /// From [`Thread::poke`].
    Poke,
}

/// Its default action is to do nothing, and debuggers let it pass.
const POKE: c_int = libc::SIGURG;

/// A signal's listener, and the action that the program had for it.
type Chain = (fn(&Signal), libc::sigaction);

static CHAINS: [OnceLock<Chain>; 32] = [const { OnceLock::new() }; 32];

/// Calls `listener` on a fault or a request to stop, and then does what the program would have done.
pub fn overhear_endings(listener: fn(&Signal)) {
    for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGINT, libc::SIGTERM] {
        overhear(signal, listener);
    }
}

/// Calls `listener` on each thread that is [poked](Thread::poke).
pub fn listen_for_pokes(listener: fn(&Signal)) {
    overhear(POKE, listener);
}

fn overhear(signal: c_int, listener: fn(&Signal)) {
    // SAFETY: an action may be all zeros, and a null one asks for no change.
    let old = unsafe {
        let mut old: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut old);
        old
    };
    let is_ignored = old.sa_sigaction == libc::SIG_IGN && signal != POKE;
    if is_ignored || CHAINS[signal as usize].set((listener, old)).is_err() {
        return;
    }
    let sa_flags = old.sa_flags | libc::SA_SIGINFO | if signal == POKE { libc::SA_RESTART } else { 0 };
    let action = libc::sigaction { sa_sigaction: handle as *const () as usize, sa_flags, ..old };
    // SAFETY: the handler has the type that the flags say, and stays loaded.
    unsafe { libc::sigaction(signal, &action, std::ptr::null_mut()) };
}

extern "C" fn handle(number: c_int, info: &mut libc::siginfo_t, context: &mut libc::ucontext_t) {
    let Some((listener, old)) = CHAINS[number as usize].get() else { return };
    let is_handled = !matches!(old.sa_sigaction, libc::SIG_DFL | libc::SIG_IGN);
    let is_fault = matches!(number, libc::SIGSEGV | libc::SIGBUS) && info.si_code > 0;
    let kind = match number {
        _ if is_fault => {
            // SAFETY: a fault has an address.
            Some(Kind::BadAccess((info.si_code != libc::SI_KERNEL).then(|| unsafe { info.si_addr() }.addr())))
        }
        libc::SIGINT => Some(Kind::Interrupt),
        libc::SIGTERM => Some(Kind::Terminate),
        POKE if info.si_code == libc::SI_TKILL => Some(Kind::Poke),
        _ => None,
    };
    if let Some(kind) = kind {
        let registers = &context.uc_mcontext;
        #[cfg(target_arch = "x86_64")]
        let ([instruction, stack], link) =
            ([libc::REG_RIP, libc::REG_RSP].map(|at| registers.gregs[at as usize] as usize), None);
        #[cfg(target_arch = "aarch64")]
        let (instruction, stack, link) =
            (registers.pc as usize, registers.sp as usize, Some(registers.regs[30] as usize));
        // SAFETY: the address is that of this thread's `errno`.
        let errno = unsafe { *libc::__errno_location() };
        listener(&Signal { kind, instruction, stack, link, is_fatal: !is_handled });
        // SAFETY: as above.
        unsafe { *libc::__errno_location() = errno };
    }
    // SAFETY: the program's handler has the type that its flags say. The default action needs none.
    unsafe {
        match (is_handled, old.sa_flags & libc::SA_SIGINFO != 0) {
            (true, true) => {
                type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
                std::mem::transmute::<usize, Handler>(old.sa_sigaction)(
                    number,
                    info,
                    std::ptr::from_mut(context).cast(),
                );
            }
            (true, false) => std::mem::transmute::<usize, extern "C" fn(c_int)>(old.sa_sigaction)(number),
            (false, _) if number == POKE => {}
            (false, _) => {
                libc::sigaction(number, old, std::ptr::null_mut());
                // A fault comes again by itself, and then leaves the right core file.
                if !is_fault {
                    libc::raise(number);
                }
            }
        }
    }
}

/// Runs `work` in a process whose heap may be damaged. If that hangs, an alarm ends the process.
pub fn with_deadline(seconds: u32, work: impl FnOnce()) {
    // SAFETY: it has no preconditions.
    let earlier = unsafe { libc::alarm(seconds) };
    work();
    // SAFETY: as above.
    unsafe { libc::alarm(earlier) };
}

/// A thread of this process.
#[derive(Clone, Copy)]
pub struct Thread(libc::pid_t);

impl Thread {
    pub fn current() -> Thread {
        Thread(rustix::thread::gettid().as_raw_nonzero().get())
    }

    pub fn poke(self) {
        // SAFETY: it takes no pointer.
        unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), self.0, POKE) };
    }
}

/// Lets pokes reach this thread. One that is on its way has arrived when this returns, so it cannot cut short a later
/// system call of the program's.
pub fn accept_pokes() {
    // SAFETY: a set of all zeros is empty, and the old mask is not asked for.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigaddset(&mut set, POKE);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, std::ptr::null_mut());
    }
}
