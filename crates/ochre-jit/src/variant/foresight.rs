//! Compiles a full variant beside the quick one, where a kernel's first launch shows that it will be wanted.

use std::sync::{Arc, Mutex, OnceLock};

use ochre_device::{Record, Request, Result};
use ochre_ir::Effort;
use ochre_ir::launch::{Facts, Header};
use ochre_os::{lock, log};
use ochre_profile::journal::Step;

use super::profile::{Served, ValueProfile};
use super::{Compiled, LinkedProgram};

/// A launch that has yet to get its variants.
#[derive(Clone, Copy)]
pub struct FirstLaunch<'a> {
    pub header: &'a Header,
    pub record: &'a Record,
}

/// A full variant that folds all the values of a first launch.
pub(super) struct Foreseen {
    pub facts: Facts,
    pub compiled: Result<Compiled>,
}

impl FirstLaunch<'_> {
    /// Calls `quick`, and meanwhile compiles the full variant if the device says that this launch merits it.
    pub(super) fn beside<T: Send + Sync>(
        self,
        quick: impl FnOnce() -> T + Send,
        (linked, kernel): (&Arc<LinkedProgram>, usize),
        shape: &Facts,
    ) -> (T, Option<Foreseen>) {
        if !linked.device.is_large_launch(self.header) {
            return (quick(), None);
        }
        let (quick, made, foreseen) = (Mutex::new(Some(quick)), OnceLock::new(), OnceLock::new());
        // Whichever thread comes first takes the quick one, so one thread alone does both.
        ochre_os::in_parallel("ochre-foresee", 2, &|| {
            let quick = lock(&quick).take();
            quick.map(|quick| made.get_or_init(quick));
            foreseen.get_or_init(|| self.foresee(linked, kernel, shape));
        });
        (made.into_inner().expect("a thread has taken it"), foreseen.into_inner().flatten())
    }

    fn foresee(self, linked: &Arc<LinkedProgram>, kernel: usize, shape: &Facts) -> Option<Foreseen> {
        let request = Request { program: &linked.program, kernel, facts: shape, effort: Effort::Quick, schedule: "" };
        crate::compiler::run(|| Ok(linked.device.merits_full_variant(request, self.header))).ok()?.then_some(())?;
        let (module, mut facts) = (linked.program.module(), shape.clone());
        let mut profile = ValueProfile::new(module, &module.kernels[kernel], shape, Default::default(), false);
        profile.note_values(self.record.bytes());
        profile.fold(&mut facts, Served::Quickly, true);
        log(format_args!("kernel '{}' has much work ahead, so a full variant is ordered", module.kernels[kernel].name));
        Some(Foreseen { compiled: linked.compile(kernel, &facts, Effort::Full, Step::Variant), facts })
    }
}
