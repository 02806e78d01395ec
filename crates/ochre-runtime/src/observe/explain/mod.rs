//! Says on stderr what goes wrong, under `ochre run`, `check` and `profile`: failing calls, build logs, and what the
//! kernels were doing when the process was [ended](endings).

pub(super) mod endings;

use std::hash::BuildHasher;
use std::io::Write;
use std::sync::{Mutex, OnceLock};

use ochre_check::printable;
use ochre_os::{PerProcess, lock};
use ochre_profile::COMMAND_VARIABLE;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::caller::{CallSite, Caller};
use super::failures::Failure;
use crate::{Code, Error};

/// A program that fails in ever new ways is not told of more than so many.
const MOST_MESSAGES: usize = 30;

static COMMAND: OnceLock<String> = OnceLock::new();
/// The digests of what has been said.
static SAID: PerProcess<Mutex<FxHashSet<u64>>> = PerProcess::new(Mutex::default);

/// Reads the variable. Call it once, before any kernel is compiled.
pub(super) fn start() {
    if let Some(command) = std::env::var_os(COMMAND_VARIABLE).filter(|command| !command.is_empty()) {
        COMMAND.get_or_init(|| printable(&command.to_string_lossy()));
        ochre_device::running::watch();
    }
}

#[inline]
pub(super) fn is_on() -> bool {
    COMMAND.get().is_some()
}

pub(super) fn call_failed(function: &str, error: &Error) {
    let site = CallSite::current();
    let is_mistake = match Failure::of(function, error) {
        // A compiled program knows the names of its kernels.
        Failure::Answer => error.code() == Code::InvalidKernelName && matches!(site, CallSite::ReturnAddress(_)),
        failure => failure == Failure::Mistake,
    };
    if is_mistake {
        say_once((function, gist(error)), || {
            let place = Caller::new().place("").map(|place| format!(" at {}:{}", place.file, place.line));
            format!("{function}{} failed with {error}", place.unwrap_or_default())
        });
    }
}

pub(super) fn command_failed(source: &str, error: &Error) {
    say_once((source, gist(error)), || format!("{source}: {error}"));
}

/// For a build that has succeeded. The log of one that has not is part of its error.
pub(super) fn built(log: &str) {
    if !log.is_empty() {
        say_once(log, || format!("the build log says:\n{}", log.trim_end()));
    }
}

/// What two errors share if one repeats the other. A call in a loop fails with other numbers each time.
fn gist(error: &Error) -> String {
    let has_log =
        matches!(error.code(), Code::BuildProgramFailure | Code::CompileProgramFailure | Code::LinkProgramFailure);
    let words = error.sentence().split(' ');
    words.filter(|word| has_log || !word.starts_with(|first: char| first.is_ascii_digit())).collect()
}

fn say_once(key: impl std::hash::Hash, message: impl FnOnce() -> String) {
    let mut said = lock(SAID.get());
    if said.len() > MOST_MESSAGES || !said.insert(FxBuildHasher.hash_one(key)) {
        return;
    }
    let is_last = said.len() > MOST_MESSAGES;
    drop(said);
    let text = if is_last { "more has gone wrong; OCHRE_LOG=1 shows all of it".into() } else { printable(&message()) };
    // A closed stderr is no reason to fail a call.
    let _ = std::io::stderr().write_all(format!("ochre: {text}\n").as_bytes());
}
