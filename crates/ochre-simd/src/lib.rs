//! Internal to Ochre: the vectorizer, which turns a work-item's function into one that runs work-groups, with
//! work-items as the lanes of vectors.
//!
//! Each step has a module, and [`vectorize`] takes them in this order:
//!
//! | step | what it does |
//! | --- | --- |
//! | `overlap` | where work-items are few, has each sum two of its rows at a time |
//! | `survey` | finds what the kernel does that limits the other steps |
//! | `mark` | picks the writes that may lag |
//! | `lower` | deals work-items out to lanes, and makes ids and memory explicit |
//! | `trips` | with one lane, makes lanes of the trips of loops |
//! | `regions` | cuts the kernel at its barriers |
//! | `versions` | gives each region a version for the interior of the range, beside the plain one |
//! | `mask` | replaces divergent branches by masks |
//! | `widen` | writes vector instructions |
//! | `components` | with one lane, makes vectors of the source's own again |
//! | `assemble` | writes the loops over groups and tiles round them |
//!
//! The choices on the way make up a [`Schedule`]. Those that the caller leaves open are made by the `model`, from the
//! table of a [`Machine`]. No choice changes a result.

#![forbid(unsafe_code)]

mod assemble;
mod components;
mod explain;
mod lower;
mod machine;
mod mark;
mod mask;
mod model;
mod overlap;
mod regions;
mod schedule;
mod survey;
mod trips;
mod versions;
mod widen;

use cranelift_entity::PrimaryMap;
use ochre_ir::launch::{Facts, LOCAL_ALIGN};
use ochre_ir::{Effort, FuncId, Function, IrStage, Module, Optimization, Optimizations, debug_verify};
use serde::{Deserialize, Serialize};

pub use crate::assemble::scratch::Scratch;
use crate::components::Parts;
pub use crate::explain::explain;
use crate::explain::remark::{self, Remark};
use crate::lower::arrangement::{Arrangement, Walk};
use crate::lower::{Lowered, Surveyed};
pub use crate::machine::Machine;
use crate::regions::Regions;
use crate::schedule::Tile;
pub use crate::schedule::{Schedule, Tiling};
use crate::survey::Survey;
use crate::survey::small::SmallObjects;
use crate::versions::{Plan, Planner};
use crate::widen::Callees;

/// The usual size of sub-groups on every CPU. A kernel that uses them runs in vectors of one sub-group each.
pub const SUB_GROUP_SIZE: u32 = 16;
/// The work-items that run in step on a GPU, and the most lanes that a vector here has.
const WARP_SIZE: u32 = 32;

/// What a kernel is vectorized for.
#[derive(Clone, Copy)]
pub struct Config<'a> {
    pub facts: &'a Facts,
    pub machine: &'static Machine,
    pub effort: Effort,
    pub disabled: Optimizations,
    /// The choices that have been made already.
    pub schedule: &'a Schedule,
}

impl Config<'_> {
    fn allows(&self, optimization: Optimization) -> bool {
        !self.disabled.contains(optimization)
    }
}

/// A vectorized kernel.
pub struct GroupKernel {
    pub module: Module,
    /// `fn(record: *const u8, scratch: *mut u8, groups: *const [u64; 6])`: runs the groups from `groups[0..3]` up to
    /// `groups[3..6]`, of which there is at least one. `scratch` is aligned to 4096 bytes.
    pub entry: FuncId,
    pub scratch: Scratch,
    /// No less than the code takes of its stack.
    pub stack_bytes: u64,
    /// A group may wait for an earlier one, so groups must be started one by one, in order.
    pub groups_wait: bool,
    pub grain: Grain,
    /// Roughly what one instruction of one work-item takes.
    pub cycles_per_instruction: f32,
    /// The code is slow unless LLVM makes vectors of its loops.
    pub needs_loop_vectors: bool,
    /// The choices that were made. Asking for them gives the same code again.
    pub schedule: Schedule,
    /// Others that may be faster, the most promising first.
    pub rivals: Vec<Schedule>,
}

/// The boxes of groups that a kernel runs best.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Grain {
    /// The dimensions, from the one along which boxes should be longest.
    pub order: [usize; 3],
    /// Along the first two of those, boxes should hold a multiple of so many work-items.
    pub tile: [u32; 2],
    /// Along the first, fewer work-items than this take as long as this many.
    pub lanes: u32,
}

impl Grain {
    fn new(arrangement: &Arrangement, largest: Tile) -> Grain {
        match arrangement.walk {
            Walk::Range => Grain {
                lanes: arrangement.lanes.into(),
                order: arrangement.dims,
                tile: [largest.lanes * largest.along, largest.across].map(u32::from),
            },
            Walk::Rows | Walk::Linear => Grain { order: [0, 1, 2], tile: [1; 2], lanes: 1 },
        }
    }
}

/// Vectorizes the one kernel of a specialised module.
pub fn vectorize(mut module: Module, config: Config) -> GroupKernel {
    let (Config { machine, effort, .. }, mut schedule) = (config, config.schedule.clone());
    let kernel = module.kernels[0].entry;
    module.functions.values_mut().for_each(ochre_ir::edit::expand_copies);
    if config.facts.few_items && config.allows(Optimization::OverlapRows) {
        module.functions.values_mut().for_each(|function| overlap::overlap_rows(function, machine));
    }
    let mut survey = Survey::new(&module);
    let in_turns = lower::outline::retry_loops(&mut module, &survey);
    if !in_turns.is_empty() {
        survey = Survey::new(&module);
    }
    let small = SmallObjects::new(&module, &survey.functions, config);
    lower::prepare(&mut module, &survey, config);
    let defers = mark::lagging_writes(&mut module.functions[kernel], &survey, config, &mut schedule);

    let surveyed = Surveyed { module: &module, survey: &survey, small: &small, config };
    let (Lowered { mut module, arrangement, mut frame, local_bytes, has_barriers }, trip_plans, mut doubts) =
        model::layout::choose(surveyed, &mut schedule);
    doubts.may_have_trip_lanes = !trip_plans.is_empty();
    let trip_lanes = trips::apply(&mut module, trip_plans, &mut schedule.trips);
    let function = module.functions[kernel].clone();
    let regions = match has_barriers {
        true => Regions::cut(function, arrangement.lanes, &mut frame, config),
        false => Regions::whole(function),
    };

    let planner = Planner {
        arrangement: &arrangement,
        small: &small,
        config,
        defers,
        has_loops: doubts.has_loops,
        may_walk_rows: doubts.is_irregular && doubts.has_loops,
        waits_for_vectors: doubts.overlaps,
        has_wide_callees: arrangement.lanes == 1 && components::has_wide_callees(&module, &survey.functions, machine),
        in_turn: survey.waits.between_work_items(),
        in_strips: has_barriers && arrangement.walk == Walk::Range,
    };
    let plans: PrimaryMap<_, _> = regions.regions.iter().map(|(id, region)| planner.plan(id, region)).collect();
    schedule.set_tiles(plans.values().map(Plan::tiling));
    let largest = plans.values().filter_map(Plan::tile).max_by_key(|tile| tile.vectors());
    let largest = largest.unwrap_or(Tile::single(arrangement.lanes));
    remark::note(Default::default(), Remark::Arranged { arrangement, tile: largest, widest: machine.lanes() });

    let scratch = Scratch {
        local_bytes,
        frame_bytes: frame.size(),
        frame_align: frame.align().max(LOCAL_ALIGN),
        per_group: has_barriers && arrangement.walk != Walk::Range,
        lanes: arrangement.lanes.into(),
        row: (arrangement.walk != Walk::Linear).then_some(arrangement.dims[0]),
        fixed_frames: if has_barriers { assemble::STRIP } else { (largest.lanes * largest.vectors()).into() },
    };
    let mut callees = Callees::new(&module, trip_lanes, &in_turns, &small, config);
    let (mut entry, parts) =
        assemble::write(&module.kernels[0].name, &planner, &scratch, &regions, &plans, &mut callees);
    entry.position = module.functions[kernel].position;
    let mut widened = callees.finish(&module, &small, config);
    let entry = widened.push((entry, parts));
    module.functions =
        widened.into_iter().map(|(_, (it, parts))| tidy(it, &parts, arrangement.lanes, config)).collect();
    module.kernels.clear();
    assemble::divide::divide(&mut module, schedule.piece, effort);
    let (stack_bytes, grain) = (assemble::stack::stack_bytes(&module, entry), Grain::new(&arrangement, largest));
    let groups_wait = survey.waits.between_groups();
    let cycles_per_instruction = doubts.pace.unwrap_or(model::cost::SCALAR_PACE / f32::from(arrangement.lanes).sqrt());
    // The time of a group that waits says nothing of its code.
    let rivals = if groups_wait { Vec::new() } else { model::rivals::rivals(&schedule, largest, doubts) };
    GroupKernel {
        module,
        entry,
        scratch,
        stack_bytes,
        groups_wait,
        grain,
        cycles_per_instruction,
        needs_loop_vectors: doubts.has_vector_loops,
        schedule,
        rivals,
    }
}

/// Optimises a widened function. With one lane, its vectors come from the source's own.
fn tidy(mut function: Function, parts: &Parts, lanes: u16, config: Config) -> Function {
    debug_verify(&function, IrStage::Vector, "widen");
    ochre_opt::simplify(&mut function);
    if lanes == 1 && config.allows(Optimization::Components) && components::pack(&mut function, parts, config.machine) {
        debug_verify(&function, IrStage::Vector, "components");
        ochre_opt::simplify(&mut function);
    }
    if config.allows(Optimization::Hoist) {
        ochre_opt::hoist(&mut function);
    }
    function
}
