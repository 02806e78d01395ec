//! The runtime's part in `OCHRE_CHECK`: it hands kernels to `ochre-check`, and watches calls, handles and commands.

pub(super) mod calls;
pub(super) mod commands;
pub(super) mod contents;
pub(super) mod handles;
pub(super) mod kernels;
pub(super) mod nested;

use std::io::Write;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI32, AtomicU16, Ordering};

use ochre_check::{CheckKind, CheckKinds, JOURNAL_VARIABLE, Ledger, Report, STOP_VARIABLE, VARIABLE};
use ochre_os::{PerProcess, lock};

use crate::program::print_unfinished;

static KINDS: AtomicU16 = AtomicU16::new(0);
/// What the program has passed to `exit`.
static STATUS: AtomicI32 = AtomicI32::new(0);

/// A forked child answers for its own faults alone.
static LEDGER: PerProcess<Mutex<Ledger>> = PerProcess::new(|| {
    Mutex::new(Ledger::new(std::env::var_os(JOURNAL_VARIABLE).filter(|folder| !folder.is_empty()).map(Into::into)))
});

#[inline]
pub(super) fn kinds() -> CheckKinds {
    CheckKinds(KINDS.load(Ordering::Relaxed))
}

#[inline]
pub(super) fn is_on() -> bool {
    kinds().0 != 0
}

/// Reads the variable. Call it once, before there is any object.
pub(super) fn start() {
    let Some(list) = std::env::var_os(VARIABLE) else { return };
    let kinds = CheckKinds::parse(&list.to_string_lossy()).unwrap_or_else(|cause| {
        // A misspelt kind must not pass for a clean run.
        report(0, 1, &|| Report::new(CheckKind::Api, format!("in {VARIABLE}, {cause}")));
        CheckKinds::ALL
    });
    KINDS.store(kinds.0, Ordering::Relaxed);
    if is_on() {
        ochre_os::at_exit(|status| STATUS.store(status, Ordering::Relaxed));
    }
}

/// Counts a report by its key. It is made and printed if it is the first.
fn report(key: u64, count: u64, make: &dyn Fn() -> Report) {
    if !lock(LEDGER.get()).repeat(key, count) {
        let report = Report { count, ..make() };
        let stops = report.is_fault() && ochre_os::switch_is_on(STOP_VARIABLE);
        let mut ledger = lock(LEDGER.get());
        ledger.add(key, report);
        if stops {
            // The ledger stays locked, so that no other thread reports a second fault.
            // SAFETY: this thread is running the launch.
            ochre_device::running::on_this_thread(|running| unsafe { print_unfinished(running.launch.header()) });
            let _ = std::io::stderr().write_all(ledger.last_words().as_bytes());
            ochre_os::exit_at_once(1);
        }
    }
}

/// Names something that a fault could hide in.
fn unchecked(what: &str) {
    lock(LEDGER.get()).leave_unchecked(what);
}

fn flush() {
    lock(LEDGER.get()).flush();
}

/// A destructor runs after the program's exit handlers and static destructors, which may still release objects.
#[used]
#[unsafe(link_section = ".fini_array")]
static CONCLUDE: extern "C" fn() = conclude;

extern "C" fn conclude() {
    if !is_on() {
        return;
    }
    let conclusion = ochre_device::catch(|| {
        handles::note_leaks();
        flush();
        let ledger = lock(LEDGER.get());
        Ok((ledger.last_words(), ledger.has_unclaimed_faults()))
    });
    let (last_words, has_faults) = conclusion.unwrap_or_default();
    let _ = std::io::stderr().write_all(last_words.as_bytes());
    if has_faults && STATUS.load(Ordering::Relaxed) & 0xff == 0 {
        ochre_os::exit_again(1);
    }
}
