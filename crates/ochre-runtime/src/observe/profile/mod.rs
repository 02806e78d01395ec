//! Records what the devices and the compiler do, for `ochre profile`.
//!
//! Work is seen where it reaches a stream, so every kind of command is covered, and a queue that is not profiled runs
//! none of this.

mod budget;
mod code;
mod journal;
mod lines;
mod track;

use std::sync::OnceLock;

pub(super) use code::variant_made;
pub(super) use lines::note_objects;
use ochre_device::Device;
use ochre_jit::Key;
use ochre_jit::build::Built;
use ochre_os::now;
use ochre_profile::journal::{Cause, Compilation, EXPLAIN, Entry, Route, Span, Step, Subject};
pub(crate) use track::{StreamRecord, observe_streams};

use crate::Result;

/// The time, if this process is being profiled.
#[inline]
fn clock() -> Option<u64> {
    journal::folder().map(|_| now())
}

pub(super) fn is_on() -> bool {
    journal::folder().is_some()
}

/// Whether the profile is to say what the compiler did with each line.
fn explains() -> bool {
    static EXPLAINS: OnceLock<bool> = OnceLock::new();
    *EXPLAINS.get_or_init(|| ochre_os::switch_is_on(EXPLAIN))
}

/// Records a build, which is over when `work` returns.
pub(crate) fn building(work: impl FnOnce() -> Result<Option<Built>>) -> Result<Option<Built>> {
    let Some(start) = clock() else { return work() };
    let outcome = work();
    let built = outcome.as_ref().ok().and_then(Option::as_ref);
    let executable = built.and_then(|built| built.executable.as_ref());
    let kernels = executable.iter().flat_map(|it| it.kernels()).map(|kernel| kernel.name.clone()).collect();
    let step = if built.is_some() { Step::Build } else { Step::FailedBuild };
    journal::write(&Entry::Compilation(Compilation { step, kernels, start, end: now() }));
    outcome
}

/// Records a transfer that belongs to no queue, and is over when `work` returns.
pub(crate) fn transferring<T>(
    device: &dyn Device,
    cause: Cause,
    route: Route,
    bytes: usize,
    work: impl FnOnce() -> T,
) -> T {
    let Some(start) = clock() else { return work() };
    let result = work();
    let (end, subject) = (now(), Subject::Transfer(cause, route).code());
    journal::add(Span { subject, device: introduce(device), start, end, amount: bytes as u64, ..Span::default() });
    result
}

/// A device's id, which the journal then knows.
fn introduce(device: &dyn Device) -> u32 {
    let description = device.description();
    // The queries hold a GPU's UUID.
    let id = short(Key::of((&description.name, &description.queries))) as u32;
    journal::write_once(id.into(), || Entry::Device { id, name: description.name.clone() });
    id
}

fn short(key: Key) -> u64 {
    u64::from_le_bytes(std::array::from_fn(|at| key.0[at]))
}
