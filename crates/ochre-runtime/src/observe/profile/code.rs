//! Records the variants that are made.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Weak};

use ochre_device::Variant;
use ochre_ir::launch::{Facts, Header};
use ochre_jit::describe::{explain, label, place};
use ochre_jit::{LinkedProgram, NewVariant};
use ochre_os::{ForkSafe, now};
use ochre_profile::journal::{self as format, Compilation, Entry, Step, Subject};

use super::budget::KernelId;
use super::{journal, lines, short};

/// By their addresses. One that is used again gets its new entry before any launch can have it.
static VARIANTS: ForkSafe<BTreeMap<usize, Arc<Known>>> = ForkSafe::new(BTreeMap::new());

/// A variant, with what it was made of.
pub(super) struct Known {
    pub id: u64,
    program: u64,
    pub linked: Weak<LinkedProgram>,
    pub kernel: usize,
    pub facts: Facts,
    pub samples: AtomicU64,
    /// Its device has been asked to count its work.
    pub is_counted: AtomicBool,
}

impl Known {
    pub fn kernel_id(&self) -> KernelId {
        (self.program, self.kernel)
    }
}

pub(super) fn known(variant: &dyn Variant) -> Option<Arc<Known>> {
    VARIANTS.lock().get(&address(variant)).cloned()
}

fn address(variant: &dyn Variant) -> usize {
    std::ptr::from_ref(variant).addr()
}

pub(in crate::observe) fn variant_made(NewVariant { linked, request, key, variant, step, start }: NewVariant<'_>) {
    if journal::folder().is_none() {
        return;
    }
    let (end, kernel) = (now(), &request.program.kernels()[request.kernel]);
    // The lowest byte is left for the number of the form.
    let (id, program) = (short(key) << 8 | Subject::FORM_BIT, short(linked.key));
    let note = |step, start, end| {
        journal::write(&Entry::Compilation(Compilation { step, kernels: vec![kernel.name.clone()], start, end }));
    };
    let (facts, samples, is_counted) = (request.facts.clone(), AtomicU64::new(0), AtomicBool::new(false));
    let known =
        Known { id, program, linked: Arc::downgrade(linked), kernel: request.kernel, facts, samples, is_counted };
    let known = Arc::new(known);
    VARIANTS.lock().insert(address(variant), Arc::clone(&known));
    note(step, start, end);
    let files = &request.program.module().files;
    let defined = place(request).and_then(|at| Some((files.values().nth(at.file as usize)?.clone(), at)));
    let (label, is_sampled) = (label(request), variant.lines().is_some());
    journal::write(&Entry::Variant(format::Variant {
        id,
        program,
        kernel: kernel.name.clone(),
        defined,
        label,
        is_sampled,
        memory_rate: linked.device.description().memory_rate,
    }));
    journal::write_once(program, || Entry::Sources { program, files: linked.listing.0.clone() });
    if super::explains() {
        match ochre_jit::compiler::run(|| explain(&*linked.device, request)) {
            Ok(explanation) => journal::write(&Entry::Explained { variant: id, explanation }),
            Err(cause) => ochre_os::log(format_args!("cannot explain kernel '{}': {}", kernel.name, cause.sentence())),
        }
        // Some notes depend on how many lanes work.
        if is_sampled {
            lines::count_work(&known, linked, variant);
        }
        note(Step::Explain, end, now());
    }
}

/// The subject of a launch that has just been submitted, which the journal then knows.
pub(super) fn form(variant: &dyn Variant, header: &Header) -> Subject {
    let own = known(variant).map_or(Subject::FORM_BIT, |known| known.id);
    let id = own | u64::from(variant.latest_form());
    journal::write_once(id, || Entry::Form { id, variant: own, notes: variant.resources(header) });
    Subject::Form(id)
}
