//! Measures kernels line by line, on a device that runs them in the process.
//!
//! A thread asks the running kernels where they are, every so often. Once a variant has had enough samples to matter,
//! its device is also asked to count its lanes and bytes; for a profile with notes, from the start.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use ochre_device::running::{self, Running, SourceLine, WorkCount};
use ochre_device::{Launch, Request, Variant};
use ochre_ir::Effort;
use ochre_jit::LinkedProgram;
use ochre_os::{PerProcess, lock, now};
use ochre_profile::journal::{Compilation, Entry, SAMPLE_INTERVAL, Step, Tally};

use super::budget::Budget;
use super::code::{self, Known};
use super::journal;
use crate::Mem;

static SAMPLER: PerProcess<Sampler> = PerProcess::new(|| Sampler { started: Once::new(), budget: Mutex::default() });

struct Sampler {
    started: Once,
    budget: Mutex<Budget>,
}

/// Call it before a variant that has lines runs.
pub(super) fn start_sampling() {
    SAMPLER.get().started.call_once(|| {
        running::send_samples_to(record_sample);
        let sample = || loop {
            // An uneven pause cannot fall into step with the program.
            std::thread::sleep(Duration::from_nanos(SAMPLE_INTERVAL / 2 + now().wrapping_mul(997) % SAMPLE_INTERVAL));
            running::take_samples();
        };
        if let Err(cause) = ochre_os::spawn_small("ochre-sampler", sample) {
            journal::write(&Entry::Loss(cause.to_string()));
        }
    });
}

/// Notes how much memory a launch is given. `writes` says of each object whether the kernel may write to it.
pub(in crate::observe) fn note_objects(launch: &Launch, objects: &[Arc<Mem>], writes: &[bool]) {
    let Some(known) = journal::folder().and_then(|_| code::known(launch.variant())) else { return };
    let size_of = |only_writable: bool| {
        let is_wanted = |at: usize| !only_writable || writes[at];
        let is_first =
            |at: usize| (0..at).all(|before| !is_wanted(before) || !Arc::ptr_eq(&objects[before], &objects[at]));
        (0..objects.len()).filter(|&at| is_wanted(at) && is_first(at)).map(|at| objects[at].size() as u64).sum()
    };
    let sizes = Tally { launches: 1, object_bytes: size_of(false), writable_bytes: size_of(true), ..Tally::default() };
    journal::tally(known.id, 0, sizes);
}

fn tally_line(variant: u64, files: &[String], SourceLine { file, line }: &SourceLine, more: Tally) {
    if let Some(index) = files.iter().position(|name| **name == **file) {
        journal::tally(variant, Tally::line_code(index as u32, *line), more);
    }
}

fn files(linked: &LinkedProgram) -> &[String] {
    linked.program.module().files.values().as_slice()
}

fn record_sample(running: &Running<'_>, line: &SourceLine) {
    let Some(known) = code::known(running.variant) else { return };
    let Some(linked) = known.linked.upgrade() else { return };
    tally_line(known.id, files(&linked), line, Tally { samples: 1, ..Tally::default() });
    let (samples, mut budget) = (known.samples.fetch_add(1, Relaxed) + 1, lock(&SAMPLER.get().budget));
    budget.note_sample(known.kernel_id());
    if !known.is_counted.load(Relaxed) && budget.grants(known.kernel_id(), samples) {
        drop(budget);
        order_counting(known, linked, running);
    }
}

fn order_counting(known: Arc<Known>, linked: Arc<LinkedProgram>, running: &Running<'_>) {
    // SAFETY: a variant lives as long as its launch, of which the thread keeps a copy until it ends.
    let variant = unsafe { std::mem::transmute::<&dyn Variant, &'static dyn Variant>(running.variant) };
    let launch = running.launch.clone();
    let compile = move || {
        let (start, kernels) = (now(), vec![launch.kernel_name().to_owned()]);
        count_work(&known, &linked, variant);
        journal::write(&Entry::Compilation(Compilation { step: Step::Explain, kernels, start, end: now() }));
        lock(&SAMPLER.get().budget).compiled(known.kernel_id(), now() - start);
    };
    // Without a thread, the profile has times alone.
    let _ = ochre_os::spawn_small("ochre-compile", compile);
}

/// Compiles the code that counts for a variant.
pub(super) fn count_work(known: &Known, linked: &LinkedProgram, variant: &dyn Variant) {
    known.is_counted.store(true, Relaxed);
    let (id, kernel_id, files) = (known.id, known.kernel_id(), files(linked).to_vec());
    let report = move |&WorkCount { items, bytes_read, bytes_written, input_bytes, ref lanes }: &WorkCount| {
        lock(&SAMPLER.get().budget).note_count(kernel_id);
        journal::tally(
            id,
            0,
            Tally { counted_items: items, bytes_read, bytes_written, input_bytes, ..Tally::default() },
        );
        for &(ref line, active_lanes, lanes) in lanes {
            tally_line(id, &files, line, Tally { active_lanes, lanes, ..Tally::default() });
        }
    };
    let Known { kernel, ref facts, .. } = *known;
    let request = Request { program: &linked.program, kernel, facts, effort: Effort::Quick, schedule: "" };
    if let Err(cause) = ochre_jit::compiler::run(|| linked.device.count_work(request, variant, Box::new(report))) {
        let name = &linked.program.kernels()[kernel].name;
        ochre_os::log(format_args!("cannot count the work of kernel '{name}': {}", cause.sentence()));
    }
}
