//! Runs a program on Ochre and waits for it, with a folder in which each of its processes may leave files.

use std::ffi::{OsString, c_int};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicI32, Ordering};

use tempfile::TempDir;

use crate::driver::Driver;
use crate::run;

/// The terminal sends the first two to the program as well. The others are passed on.
const SIGNALS: [c_int; 4] = [libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGHUP];

static CHILD: AtomicI32 = AtomicI32::new(0);

/// A program that has ended.
pub struct Watched {
    /// Private to the user, and removed on drop.
    pub folder: TempDir,
    /// As a shell reports it: 128 and the signal's number, if one ended the program.
    pub status: u8,
    /// False if the program could not be started, which has been said.
    pub has_run: bool,
}

/// `configure` is given the command before it starts, and the folder's absolute path.
///
/// A signal that asks to stop ends the program and not this process, which so still makes its report.
pub fn watch(
    driver: &Driver,
    words: &[OsString],
    configure: impl FnOnce(&mut Command, &Path),
) -> Result<Watched, String> {
    let folder = std::path::absolute(std::env::temp_dir())
        .and_then(|parent| tempfile::Builder::new().prefix("ochre-").permissions(private()).tempdir_in(parent))
        .map_err(|cause| format!("cannot make a folder in TMPDIR: {cause}"))?;
    let mut command = run::command(driver, words)?;
    configure(&mut command, folder.path());

    // The signals wait until there is a child to pass them to.
    let mask = set_mask(libc::SIG_BLOCK, &stop_signals());
    // SAFETY: setting the mask is safe between `fork` and `exec`.
    unsafe {
        command.pre_exec(move || {
            set_mask(libc::SIG_SETMASK, &mask);
            Ok(())
        })
    };
    let child = command.spawn();
    CHILD.store(child.as_ref().map_or(0, |child| child.id() as i32), Ordering::Relaxed);
    // SAFETY: the handler only calls `kill`. A `sigaction` may be all zeros.
    let handler = unsafe { libc::sigaction { sa_flags: libc::SA_SIGINFO | libc::SA_RESTART, ..std::mem::zeroed() } };
    let handler = libc::sigaction { sa_sigaction: pass_on as *const () as usize, ..handler };
    let old = SIGNALS.map(|signal| set_action(signal, &handler));
    set_mask(libc::SIG_SETMASK, &mask);

    let ended = child.map(|mut child| child.wait());
    CHILD.store(0, Ordering::Relaxed);
    SIGNALS.into_iter().zip(&old).for_each(|(signal, action)| _ = set_action(signal, action));
    let ended = match ended {
        Ok(ended) => ended.map_err(|cause| format!("cannot wait for the program: {cause}"))?,
        Err(cause) => return Ok(Watched { folder, status: run::explain_failure(&words[0], &cause), has_run: false }),
    };
    if ended.signal().is_some() {
        crate::say(format_args!("{} ended with {ended}", words[0].display()));
    }
    let status = ended.code().or(ended.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8;
    Ok(Watched { folder, status, has_run: true })
}

fn private() -> std::fs::Permissions {
    std::os::unix::fs::PermissionsExt::from_mode(0o700)
}

extern "C" fn pass_on(signal: c_int, info: &libc::siginfo_t, _: *mut libc::c_void) {
    let from_terminal = info.si_code == libc::SI_KERNEL && matches!(signal, libc::SIGINT | libc::SIGQUIT);
    if let (child @ 1.., false) = (CHILD.load(Ordering::Relaxed), from_terminal) {
        // SAFETY: `kill` takes no pointer.
        unsafe { libc::kill(child, signal) };
    }
}

fn stop_signals() -> libc::sigset_t {
    // SAFETY: a set of all zeros is empty, and the numbers are those of signals.
    unsafe {
        let mut set = std::mem::zeroed();
        SIGNALS.into_iter().for_each(|signal| _ = libc::sigaddset(&mut set, signal));
        set
    }
}

/// Returns the old mask.
fn set_mask(how: c_int, set: &libc::sigset_t) -> libc::sigset_t {
    let mut old = *set;
    // SAFETY: both point to sets.
    unsafe { libc::pthread_sigmask(how, set, &mut old) };
    old
}

/// Returns the old action.
fn set_action(signal: c_int, action: &libc::sigaction) -> libc::sigaction {
    let mut old = *action;
    // SAFETY: both point to actions, and a handler in one has the type that its flags say.
    unsafe { libc::sigaction(signal, action, &mut old) };
    old
}
