//! Reports on calls of the API, with the place in the program that made them.

use std::cell::Cell;
use std::hash::BuildHasher;

use ochre_check::{CheckKind, Report, Severity};
use rustc_hash::FxBuildHasher;

use crate::observe::caller::{CallSite, Caller};
use crate::observe::failures::Failure;
use crate::{Cause, Error};

thread_local! {
    /// The function that this thread has entered last, and whether a fault in that call has been reported.
    static CALL: Cell<(&'static str, bool)> = const { Cell::new(("", false)) };
}

/// Call it at the start of each entry point.
#[inline]
pub fn call_began(function: &'static str) {
    if super::is_on() {
        CALL.set((function, false));
        CallSite::prepare(function.starts_with("clEnqueue"));
    }
}

pub(super) fn function() -> &'static str {
    CALL.get().0
}

pub(in crate::observe) fn call_failed(function: &'static str, error: &Error) {
    let (kinds, failure) = (super::kinds(), Failure::of(function, error));
    let is_stale = kinds.has(CheckKind::Handles) && error.cause() == Cause::StaleHandle;
    if CALL.get() == (function, true) || failure == Failure::Probe || !(is_stale || kinds.has(CheckKind::Api)) {
        return;
    }
    let message = format!("{function} failed with {error}");
    let severity = if failure == Failure::Answer { Severity::Note } else { Severity::Error };
    report(function, severity, if is_stale { CheckKind::Handles } else { CheckKind::Api }, &message);
}

/// Reports a fault in the current call. If that makes the call fail, the failure is not reported again.
pub(super) fn fault(kind: CheckKind, sentence: std::fmt::Arguments<'_>) {
    let function = function();
    CALL.set((function, true));
    report(function, Severity::Error, kind, &format!("{function}: {sentence}"));
}

fn report(function: &str, severity: Severity, kind: CheckKind, message: &str) {
    super::report(FxBuildHasher.hash_one((message, CallSite::current())), 1, &|| {
        let places = Vec::from_iter(Caller::new().place("called here"));
        Report { severity, places, function: Some(function.into()), ..Report::new(kind, message) }
    });
    super::flush();
}
