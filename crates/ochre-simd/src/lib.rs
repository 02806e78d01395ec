//! Internal to Ochre: the vectorizer, which turns a work-item's function into one that runs work-groups, with
//! work-items as the lanes of vectors.

#![forbid(unsafe_code)]

mod address;
mod arrangement;
mod assume;
mod bound;
mod copies;
mod cost;
mod defer;
mod divergence;
mod driver;
mod edit;
mod flow;
mod inputs;
mod likely;
mod linearize;
mod neighbours;
mod output;
mod pause;
mod plan;
mod private;
mod regions;
mod rows;
mod shape;
mod slice;
mod streaming;
mod survey;
mod tiling;
mod widen;

use ochre_ir::launch::{Facts, Header, LOCAL_ALIGN};
use ochre_ir::{Effort, FuncId, Module};
use serde::{Deserialize, Serialize};

use crate::address::SmallObjects;
use crate::arrangement::{Arrangement, Walk};
use crate::plan::{Context, Plan};
use crate::private::Frame;
use crate::regions::Regions;
use crate::survey::Survey;
use crate::widen::{Callees, Tile};

/// The size of sub-groups on every CPU. A kernel that uses them runs in vectors of this many lanes.
pub const SUB_GROUP_SIZE: u32 = 16;

/// With more private memory, work-items run one at a time: a vector's frame has to stay a small object.
const LARGEST_VECTOR_FRAME: u64 = 1 << 20;
/// With more, grid-stride loops stay where they are, since a whole strip of work-items would keep their frames.
const LARGEST_PAUSED_FRAME: u64 = 256;

/// What the vectorizer knows of the processor.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub vector_bytes: u32,
    /// Masks have registers of their own, every access can be masked, and there are 32 vector registers.
    pub mask_registers: bool,
}

/// A vectorized kernel.
pub struct GroupKernel {
    pub module: Module,
    /// `fn(record: *const u8, scratch: *mut u8, groups: *const [u64; 6])`: runs the groups from `groups[0..3]` up to
    /// `groups[3..6]`, of which there is at least one. `scratch` is aligned to 4096 bytes.
    pub entry: FuncId,
    pub scratch: Scratch,
    /// A group may wait for an earlier one, so groups must be started one by one, in order.
    pub groups_wait: bool,
    /// Boxes run best if they hold a multiple of this many work-items in each dimension.
    pub tile: [u32; 3],
}

/// The layout of a worker's memory: the kernel's local variables, its local arguments, then private memory.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Scratch {
    local_bytes: u64,
    /// The private memory of one work-item.
    frame_bytes: u64,
    frame_align: u64,
    /// Each work-item of a group has its own frame, which lasts across barriers.
    per_group: bool,
    lanes: u64,
    /// The dimension along which vectors lie, unless they follow the linear id.
    row: Option<usize>,
    /// Otherwise, the number of frames.
    fixed_frames: u64,
}

impl Scratch {
    /// The bytes that a launch needs.
    pub fn size(&self, header: &Header) -> u64 {
        let start = (self.local_bytes + u64::from(header.local_arguments_size)).next_multiple_of(self.frame_align);
        let group: u64 = header.local_size.iter().map(|&size| u64::from(size)).product();
        let row = self.row.map_or(group, |dim| header.local_size[dim].into());
        let frames = if self.per_group { group / row * row.next_multiple_of(self.lanes) } else { self.fixed_frames };
        start.saturating_add(frames.saturating_mul(self.frame_bytes))
    }
}

/// Vectorizes the one kernel of a specialised module.
pub fn vectorize(mut module: Module, facts: &Facts, machine: &Machine, effort: Effort) -> GroupKernel {
    let survey = Survey::new(&module);
    let small = SmallObjects::new(&module, &survey.functions, facts);
    for &id in &survey.functions {
        copies::expand(&mut module.functions[id]);
        neighbours::pack_narrow(&mut module.functions[id]);
    }
    let defers = effort == Effort::Full
        && survey.functions.len() == 1
        && defer::is_worthwhile(facts)
        && defer::mark(&mut module.functions[module.kernels[0].entry], facts);
    let has_long_rows = !survey.needs_groups() || facts.local_size().is_some_and(|[row, ..]| row >= 16);
    if effort == Effort::Full && has_long_rows && !survey.waits {
        streaming::mark(&mut module.functions[module.kernels[0].entry], facts);
    }
    let mut lowered = Lowered::new(&module, &survey, facts, machine.lanes());
    if lowered.frame.size() > LARGEST_VECTOR_FRAME || lowered.scalars_are_better(&survey, &small, *machine) {
        lowered = Lowered::new(&module, &survey, facts, 1);
    }
    let Lowered { mut module, arrangement, mut frame, local_bytes, pauses } = lowered;
    let kernel = module.functions[module.kernels[0].entry].clone();
    let cut = survey.barriers || pauses;
    let regions = if cut { Regions::cut(kernel, arrangement.lanes, &mut frame) } else { Regions::whole(kernel) };
    let context = Context {
        arrangement: &arrangement,
        small: &small,
        machine: *machine,
        effort,
        defers,
        in_turn: survey.waits,
        in_strips: cut && arrangement.walk == Walk::Range,
    };
    let plans: cranelift_entity::PrimaryMap<_, _> =
        regions.regions.values().map(|region| context.plan(region)).collect();
    let largest = plans.values().filter_map(Plan::tile).max_by_key(|tile| tile.vectors());
    let largest = largest.unwrap_or(Tile::single(arrangement.lanes));
    let scratch = Scratch {
        local_bytes,
        frame_bytes: frame.size(),
        frame_align: frame.align().max(LOCAL_ALIGN),
        per_group: cut && arrangement.walk != Walk::Range,
        lanes: arrangement.lanes.into(),
        row: (arrangement.walk != Walk::Linear).then_some(arrangement.dims[0]),
        fixed_frames: if cut { driver::STRIP } else { (largest.lanes * largest.vectors()).into() },
    };
    let mut callees = Callees::new(&module, arrangement.lanes);
    let driver = driver::write(&module.kernels[0].name, &context, facts, &scratch, &regions, &plans, &mut callees);
    module.functions = callees.finish(&module, &small, *machine, effort);
    let entry = module.functions.push(driver);
    module.kernels.clear();
    for function in module.functions.values_mut() {
        ochre_opt::simplify(function);
        ochre_opt::hoist(function);
    }
    let mut tile = [1; 3];
    if arrangement.walk == Walk::Range {
        tile[arrangement.dims[0]] = (largest.lanes * largest.along).into();
        tile[arrangement.dims[1]] = largest.across.into();
    }
    GroupKernel { module, entry, scratch, groups_wait: survey.waits, tile }
}

/// A kernel whose ids and memory have been made explicit, for one arrangement.
struct Lowered {
    module: Module,
    arrangement: Arrangement,
    frame: Frame,
    local_bytes: u64,
    /// Barriers were added to grid-stride loops.
    pauses: bool,
}

impl Lowered {
    fn new(module: &Module, survey: &Survey, facts: &Facts, lanes: u16) -> Lowered {
        let (mut module, arrangement, mut frame) =
            (module.clone(), Arrangement::choose(survey, facts, lanes), Frame::new());
        let local_bytes = inputs::lower(&mut module, survey, facts, &arrangement, &mut frame);
        survey.functions.iter().for_each(|&id| ochre_opt::simplify(&mut module.functions[id]));
        Lowered { module, arrangement, frame, local_bytes, pauses: false }
    }

    /// If they are not, also moves grid-stride loops out, which the same analysis finds.
    fn scalars_are_better(&mut self, survey: &Survey, small: &SmallObjects, machine: Machine) -> bool {
        let (kernel, tile) =
            (&mut self.module.functions[self.module.kernels[0].entry], Tile::single(self.arrangement.lanes));
        if survey.sub_groups || tile.lanes == 1 {
            return false;
        }
        let (mut probe, params) = (kernel.clone(), plan::input_shapes(kernel, &self.arrangement, tile.spread()));
        let (flow, shapes, _) = widen::analyse(&mut probe, params, tile, small);
        if tiling::prefers_scalars(&probe, &flow, &shapes, tile.lanes, machine) {
            return true;
        }
        let may_pause = self.frame.size() <= LARGEST_PAUSED_FRAME;
        for header in pause::find(&probe, &flow, &shapes).into_iter().filter(|_| may_pause) {
            pause::insert(kernel, header);
            self.pauses = true;
        }
        false
    }
}
