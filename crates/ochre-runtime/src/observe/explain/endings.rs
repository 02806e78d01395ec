//! Says what the kernels were doing when the process crashed, or was asked to stop.
//!
//! This runs in a signal's handler, and perhaps after a kernel has written over the heap. So each message is put
//! together on the stack, and only the kernel's `printf` output, which comes last, needs more.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Once};

use ochre_device::running::{self, Running, SourceLine};
use ochre_device::{Launch, VariantSource};
use ochre_os::signals::{self, Kind, Signal};
use ochre_os::{PerProcess, lock, now, say};

use crate::program::print_unfinished;

/// The most kernels that are named on Ctrl-C.
const MOST_NAMED: usize = 8;
const SECONDS_TO_PRINT: u32 = 10;

/// The launches that a GPU has been given and that nobody has seen end, oldest first.
static IN_FLIGHT: PerProcess<Mutex<BTreeMap<u64, Submitted>>> = PerProcess::new(Mutex::default);

/// A launch's kernel, and when the device was given it.
type Submitted = (Arc<dyn VariantSource>, u64);

/// Call it before each kernel first runs. By then most programs have set their own handlers, which are kept.
pub(in crate::observe) fn listen() {
    static ONCE: Once = Once::new();
    IN_FLIGHT.get();
    ONCE.call_once(|| {
        signals::overhear_endings(|signal| match signal.kind {
            Kind::BadAccess(address) => running::on_this_thread(|running| crashed(running, signal, address)),
            _ => name_running_kernels(signal),
        })
    });
}

/// Counts a launch as running on a GPU, until this is dropped.
pub(crate) struct InFlight(u64);

impl InFlight {
    #[inline]
    pub fn begin(launch: Option<&Launch>) -> Option<InFlight> {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        let launch = launch.filter(|_| super::is_on())?;
        let serial = SERIALS.fetch_add(1, Relaxed);
        lock(IN_FLIGHT.get()).insert(serial, (Arc::clone(&launch.variants), now()));
        Some(InFlight(serial))
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        let ended = lock(IN_FLIGHT.get()).remove(&self.0);
        drop(ended);
    }
}

/// Text with nothing that a terminal would obey.
struct Plain<'a>(&'a str);

impl fmt::Display for Plain<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| fmt::Write::write_char(out, if c.is_control() { '\u{fffd}' } else { c }))
    }
}

fn crashed(running: &Running<'_>, signal: &Signal, address: Option<usize>) {
    static IS_TOLD: AtomicBool = AtomicBool::new(false);
    static IS_OVER: AtomicBool = AtomicBool::new(false);
    if IS_TOLD.swap(true, Relaxed) {
        // The other threads of the launch crash too, and must not end the process before the first has spoken.
        while !IS_OVER.load(Relaxed) {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        return;
    }
    let place = fmt::from_fn(|out| match running.line(signal) {
        Some(SourceLine { file, line }) => write!(out, " at {}:{line}", Plain(file)),
        None => Ok(()),
    });
    let address = fmt::from_fn(|out| match address {
        Some(address) => write!(out, "address {address:#x}"),
        None => write!(out, "an address"),
    });
    let name = Plain(running.launch.kernel_name());
    say(format_args!("ochre: kernel '{name}' crashed{place}: it used {address}, where it has no memory\n"));
    if let Some(command) = super::COMMAND.get().filter(|_| !crate::observe::replaces_kernels()) {
        say(format_args!("ochre: to see the work-item, the argument and the index, run: ochre check {command}\n"));
    }
    // SAFETY: the launch is still running.
    signals::with_deadline(SECONDS_TO_PRINT, || unsafe { print_unfinished(running.launch.header()) });
    IS_OVER.store(true, Relaxed);
}

fn name_running_kernels(signal: &Signal) {
    let (mut launches, mut count) = ([(0, u64::MAX); MOST_NAMED], 0);
    let identity = |running: &Running<'_>| std::ptr::from_ref(running.launch).addr();
    // A launch began when its first thread did.
    running::on_all_threads(|running| {
        let at = launches[..count].iter().position(|(known, _)| *known == identity(running)).unwrap_or(count);
        if let Some((launch, since)) = launches.get_mut(at) {
            (*launch, *since, count) = (identity(running), running.since.min(*since), count.max(at + 1));
        }
    });
    running::on_all_threads(|running| {
        if let Some((launch, since)) = launches.iter_mut().find(|(launch, _)| *launch == identity(running)) {
            let (name, time) = (Plain(running.launch.kernel_name()), seconds_since(*since));
            say(format_args!("\nochre: kernel '{name}' has been running for {time:.2} s\n"));
            *launch = 0;
        }
    });
    if let Some(in_flight) = running::lock_in_handler(IN_FLIGHT.get()) {
        let mut named = [""; MOST_NAMED];
        let firsts = in_flight.values().map(|(kernel, since)| (kernel.kernel_name(), *since));
        let mut places = 0..MOST_NAMED;
        for (name, since) in firsts {
            if !named.contains(&name)
                && let Some(at) = places.next()
            {
                (named[at], count) = (name, count + 1);
                let (name, time) = (Plain(name), seconds_since(since));
                say(format_args!(
                    "\nochre: kernel '{name}' went to the GPU {time:.2} s ago, and has not been seen to end\n"
                ));
            }
        }
    }
    if count > 0 && !signal.is_fatal && signal.kind == Kind::Interrupt {
        say(format_args!("ochre: the program handles Ctrl-C itself, and may wait for its kernels; Ctrl-\\ ends it\n"));
    }
}

fn seconds_since(time: u64) -> f64 {
    now().saturating_sub(time) as f64 / 1e9
}
