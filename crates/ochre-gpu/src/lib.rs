//! Internal to Ochre: the passes for a GPU of any make, whose threads run in warps.
//!
//! A work-item's function comes in, and [`forms`] gives the functions that a thread may run. Each follows a
//! [`Schedule`], which a cost model proposes unless it is forced. All that is known of the GPU is in a [`Machine`].

#![forbid(unsafe_code)]

mod ahead;
mod chasing;
mod explain;
mod local_size;
mod machine;
mod merge;
mod narrow;
mod overruns;
mod pack;
mod polls;
mod pressure;
mod propose;
mod schedule;
mod tables;
mod unroll;
mod warps;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

pub use chasing::chases_local_memory;
pub use explain::explain;
pub use local_size::choose_local_size;
pub use machine::{Costs, Machine};
pub use merge::Merger;
pub use narrow::narrow_sub_groups;
use ochre_ir::launch::Facts;
use ochre_ir::{Effort, IrStage, Module, Optimization, debug_verify};
pub use overruns::make_room_for_overruns;
pub use pack::{pack, packing};
pub use pressure::largest_good_group;
pub use schedule::{Among, Packing, Schedule, Schedules};
pub use tables::copy_tables;
pub use warps::mark_whole_warps;

/// A larger kernel is not compiled twice for its tiles.
const MOST_INSTRUCTIONS_AHEAD: usize = 8000;

/// A kernel under one schedule. Its local and group ids are those of threads and blocks.
#[derive(Clone)]
pub struct Form {
    pub schedule: Schedule,
    pub module: Module,
    /// What its back end may assume, with the sizes of its blocks and grid.
    pub facts: Facts,
}

/// The forms of a specialised kernel that are worth timing. The first is the one to start with.
pub fn forms(mut module: Module, facts: &Facts, effort: Effort, machine: &Machine, schedules: Schedules) -> Vec<Form> {
    polls::spell_out(&mut module);
    let packed = match schedules {
        Schedules::Proposed | Schedules::First => pack(&module, facts, machine, false),
        Schedules::Forced(schedule) => schedule.packing.and_then(|_| pack(&module, facts, machine, true)),
        Schedules::Random(seed) => pack(&module, facts, machine, true).filter(|_| number(&module, seed) % 4 > 1),
    };
    let merger = (effort == Effort::Full && schedules != Schedules::First)
        .then(|| Merger::new(&module, facts, machine))
        .flatten();
    let mut forms = merger.map_or_else(Vec::new, |merger| match schedules {
        Schedules::Proposed => propose::promising_forms(&merger),
        Schedules::First => Vec::new(),
        Schedules::Forced(schedule) => Vec::from_iter(merger.apply(Schedule { ahead: false, ..schedule })),
        Schedules::Random(seed) => {
            Vec::from_iter(draw(&merger, number(&module, seed)).and_then(|schedule| merger.apply(schedule)))
        }
    });
    if forms.is_empty() {
        forms.push(Form { schedule: Schedule::PLAIN, module, facts: facts.clone() });
    }
    match schedules {
        Schedules::Proposed => forms.extend(Vec::from_iter(forms.iter().filter_map(|form| form.ahead(machine)))),
        Schedules::First | Schedules::Forced(Schedule { ahead: false, .. }) => {}
        Schedules::Forced(_) | Schedules::Random(_) => {
            if let Some(ahead) = forms[0].ahead(machine) {
                forms[0] = ahead;
            }
        }
    }
    if let Some(packed) = packed {
        forms.retain(|_| schedules == Schedules::Proposed);
        forms.insert(0, packed);
    }
    forms.iter_mut().for_each(|form| form.unroll(effort));
    forms
}

impl Form {
    /// The same with its tiles loaded a round ahead, if it has any.
    pub fn ahead(&self, machine: &Machine) -> Option<Form> {
        let size = self.facts.local_size().filter(|_| instructions(&self.module) <= MOST_INSTRUCTIONS_AHEAD)?;
        let threads: u32 = size.iter().product();
        let registers = (machine.registers_per_group / threads).min(machine.registers_per_thread);
        let mut form = Form { schedule: Schedule { ahead: true, ..self.schedule }, ..self.clone() };
        let function = &mut form.module.functions[self.module.kernels[0].entry];
        // A quarter of the registers, of four bytes each.
        ahead::load_ahead(function, registers.into()).then_some(())?;
        ochre_opt::compact(function);
        debug_verify(function, IrStage::WorkItem, "load ahead");
        Some(form)
    }

    pub fn unroll(&mut self, effort: Effort) {
        let may_choose = !self.module.settings.disabled.contains(Optimization::PartialUnroll);
        for function in self.module.functions.values_mut() {
            if may_choose && effort == Effort::Full {
                unroll::unroll_strided_loops(function);
            }
            unroll::mark_loops(function, effort, may_choose);
        }
    }
}

/// Whether a kernel is small enough to get forms with several work-items to a thread.
pub fn is_small(module: &Module) -> bool {
    instructions(module) <= merge::MOST_INSTRUCTIONS
}

pub fn instructions(module: &Module) -> usize {
    module.functions.values().flat_map(|function| function.blocks.values()).map(|block| block.body.len()).sum()
}

/// Mixes a seed with a kernel's code.
fn number(module: &Module, seed: u64) -> usize {
    let ops = Vec::from_iter(module.functions[module.kernels[0].entry].values.values().map(|it| it.op));
    BuildHasherDefault::<DefaultHasher>::new().hash_one((seed, ops)) as usize
}

fn draw(merger: &Merger, number: usize) -> Option<Schedule> {
    let legal = merger.legal_schedules();
    number.checked_rem(legal.len()).map(|index| legal[index])
}
