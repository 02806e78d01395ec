//! Internal to Ochre: the passes for a GPU of any make, whose threads run in warps.
//!
//! A work-item's function comes in, and [`forms`] gives the functions that a thread may run. Each follows a
//! [`Schedule`], which a cost model proposes unless it is forced. All that is known of the GPU is in a [`Machine`].

#![forbid(unsafe_code)]

mod explain;
mod local_size;
mod machine;
mod merge;
mod narrow;
mod polls;
mod propose;
mod schedule;
mod unroll;
mod warps;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

pub use explain::explain;
pub use local_size::choose_local_size;
pub use machine::{Costs, Machine};
pub use merge::Merger;
pub use narrow::narrow_sub_groups;
use ochre_ir::launch::Facts;
use ochre_ir::{Effort, Module, Optimization};
pub use schedule::{Among, Schedule, Schedules};
pub use warps::mark_whole_warps;

/// A kernel under one schedule. Its local and group ids are those of threads and blocks.
pub struct Form {
    pub schedule: Schedule,
    pub module: Module,
    /// What its back end may assume, with the sizes of its blocks and grid.
    pub facts: Facts,
}

/// The forms of a specialised kernel that are worth timing. The first is the one to start with.
pub fn forms(mut module: Module, facts: &Facts, effort: Effort, machine: &Machine, schedules: Schedules) -> Vec<Form> {
    polls::spell_out(&mut module);
    let merger = (effort == Effort::Full).then(|| Merger::new(&module, facts, machine)).flatten();
    let mut forms = merger.map_or_else(Vec::new, |merger| match schedules {
        Schedules::Proposed => propose::promising_forms(&merger),
        Schedules::Forced(schedule) => Vec::from_iter(merger.apply(schedule)),
        Schedules::Random(seed) => Vec::from_iter(draw(&merger, seed).and_then(|schedule| merger.apply(schedule))),
    });
    if schedules == Schedules::Proposed || forms.is_empty() {
        forms.insert(0, Form { schedule: Schedule::PLAIN, module, facts: facts.clone() });
    }
    for Form { module, .. } in &mut forms {
        let by_size = !module.settings.disabled.contains(Optimization::PartialUnroll);
        module.functions.values_mut().for_each(|function| unroll::mark_loops(function, effort, by_size));
    }
    forms
}

fn draw(merger: &Merger, seed: u64) -> Option<Schedule> {
    let (legal, ops) = (merger.legal_schedules(), Vec::from_iter(merger.function().values.values().map(|it| it.op)));
    let number = BuildHasherDefault::<DefaultHasher>::new().hash_one((seed, ops)) as usize;
    number.checked_rem(legal.len()).map(|index| legal[index])
}
