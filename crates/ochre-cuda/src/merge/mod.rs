//! Gives each thread several work-items.
//!
//! The work-items of a thread are copies of the kernel that run in lockstep. What does not depend on which copy it is
//! is computed once, so a load that the copies share is made once, one barrier serves them all, and their own loads
//! are in flight together. Sound because work-items that no barrier orders may run in any order.

mod analysis;
mod cost;
mod rewrite;

use ochre_ir::launch::{Facts, Header};
use ochre_ir::{Function, Module, Terminator};
use serde::{Deserialize, Serialize};

use analysis::{Analysis, Outline};

const MOST_COPIES: u32 = 16;

/// Where a thread's work-items come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Among {
    /// Neighbours in one work-group, which share local memory. A block has fewer threads.
    Items,
    /// The same place in neighbouring work-groups, each with local memory of its own. A grid has fewer blocks.
    Groups,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    pub among: Among,
    /// How many work-items a thread has along each dimension.
    pub factors: [u32; 3],
}

impl Plan {
    /// One work-item to a thread.
    pub const PLAIN: Plan = Plan { among: Among::Groups, factors: [1; 3] };

    fn copies(self) -> u32 {
        self.factors.iter().product()
    }

    fn factors_among(self, among: Among) -> [u32; 3] {
        if self.among == among { self.factors } else { [1; 3] }
    }

    /// A launch as the GPU sees it: blocks for groups, counted from 0, and threads for work-items.
    pub fn on_hardware(self, header: &Header) -> Header {
        let grid = self.grid([0, 1, 2].map(|dim| (header.end_group[dim] - header.first_group[dim]) as u32));
        let groups: u32 = self.factors_among(Among::Groups).iter().product();
        Header {
            first_group: [0; 3],
            end_group: grid.map(u64::from),
            local_size: self.block(header.local_size),
            local_arguments_size: local_arguments_stride(header.local_arguments_size) * groups,
            ..*header
        }
    }

    fn block(self, local_size: [u32; 3]) -> [u32; 3] {
        std::array::from_fn(|dim| local_size[dim] / self.factors_among(Among::Items)[dim])
    }

    fn grid(self, groups: [u32; 3]) -> [u32; 3] {
        std::array::from_fn(|dim| groups[dim].div_ceil(self.factors_among(Among::Groups)[dim]))
    }
}

impl std::fmt::Display for Plan {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [x, y, z] = self.factors;
        match self.among {
            _ if *self == Plan::PLAIN => write!(out, "one work-item a thread"),
            Among::Items => write!(out, "{x}x{y}x{z} work-items a thread"),
            Among::Groups => write!(out, "{x}x{y}x{z} work-groups a block"),
        }
    }
}

/// The part of a launch that a merged kernel is compiled for. All of it fits 31 bits.
#[derive(Clone, Copy)]
struct Range {
    offset: [u32; 3],
    first_group: [u32; 3],
    groups: [u32; 3],
    local_size: [u32; 3],
    local_arguments_size: u32,
}

impl Range {
    fn of(facts: &Facts) -> Option<Range> {
        let array = |offset, size| {
            let [x, y, z] = [0, 1, 2].map(|dim| facts.read(offset + dim * size, size).map(|field| field as u32));
            Some([x?, y?, z?])
        };
        let (first_group, end_group) = (array(Header::FIRST_GROUP, 8)?, array(Header::END_GROUP, 8)?);
        let local_size = facts.local_size()?;
        (facts.small_range && array(Header::ENQUEUED_LOCAL_SIZE, 4)? == local_size).then_some(Range {
            offset: array(Header::GLOBAL_OFFSET, 8)?,
            first_group,
            groups: std::array::from_fn(|dim| end_group[dim] - first_group[dim]),
            local_size,
            local_arguments_size: facts.read(Header::LOCAL_ARGUMENTS_SIZE, 4)? as u32,
        })
    }

    /// The distance between the `local` arguments of two groups that share a block.
    fn local_arguments_stride(&self) -> u32 {
        local_arguments_stride(self.local_arguments_size)
    }

    /// Whether the last block along `dim` has fewer groups than the others.
    fn is_ragged(&self, plan: Plan, dim: usize) -> bool {
        !self.groups[dim].is_multiple_of(plan.factors_among(Among::Groups)[dim])
    }
}

fn local_arguments_stride(size: u32) -> u32 {
    size.next_multiple_of(ochre_ir::launch::LOCAL_ALIGN as u32)
}

/// A kernel whose local and group ids are those of threads and blocks.
pub struct Merged {
    pub plan: Plan,
    pub module: Module,
    /// The sizes of its blocks and grid.
    pub facts: Facts,
}

/// The most promising plan of each kind, if it promises anything, the better first. Only a measurement can tell
/// which is fastest.
pub fn candidates(module: &Module, facts: &Facts, multiprocessors: u32) -> Vec<Merged> {
    let Some(range) = Range::of(facts) else { return Vec::new() };
    let function = with_one_exit(&module.functions[module.kernels[0].entry]);
    let Some(outline) = Outline::new(module, &function) else { return Vec::new() };
    let price = |function: &Function, plan| cost::per_work_item(function, plan, &range, multiprocessors);
    let ceiling = cost::WORTH_TRYING * price(&function, Plan::PLAIN);
    let best = |among| {
        let plans = plans(among, &range).filter(|&plan| cost::fits(&outline, &range, plan));
        let priced = plans.filter_map(|plan| Analysis::new(&outline, &range, plan)).map(|analysis| {
            let merged = merge(module, facts, &outline, &analysis, &range);
            (price(&merged.module.functions[module.kernels[0].entry], merged.plan), merged)
        });
        priced.filter(|(price, _)| *price < ceiling).min_by(|a, b| a.0.total_cmp(&b.0))
    };
    let mut found: Vec<_> = [Among::Groups, Among::Items].into_iter().filter_map(best).collect();
    found.sort_by(|a, b| a.0.total_cmp(&b.0));
    found.into_iter().map(|(_, merged)| merged).collect()
}

/// The kernel under each plan that it can follow and that `wanted` picks, whatever the price. For tests.
pub fn every_form(module: &Module, facts: &Facts, mut wanted: impl FnMut(Plan) -> bool) -> Vec<Merged> {
    let function = with_one_exit(&module.functions[module.kernels[0].entry]);
    let Some((range, outline)) = Range::of(facts).zip(Outline::new(module, &function)) else { return Vec::new() };
    let plans = [Among::Groups, Among::Items].into_iter().flat_map(|among| plans(among, &range));
    let possible = plans.filter_map(|plan| Analysis::new(&outline, &range, plan)).filter(|it| wanted(it.plan));
    possible.map(|analysis| merge(module, facts, &outline, &analysis, &range)).collect()
}

/// The plans that divide the range, with powers of two for factors.
fn plans(among: Among, range: &Range) -> impl Iterator<Item = Plan> {
    const FACTORS: [u32; 4] = [1, 2, 4, 8];
    let divides = move |plan: &Plan| {
        (0..3).all(|dim| match among {
            Among::Items => range.local_size[dim].is_multiple_of(plan.factors[dim]),
            Among::Groups => range.groups[dim] >= plan.factors[dim],
        })
    };
    let all = (1..FACTORS.len().pow(3)).map(|index| [1, 4, 16].map(|step| FACTORS[index / step % FACTORS.len()]));
    all.map(move |factors| Plan { among, factors }).filter(divides).filter(|plan| plan.copies() <= MOST_COPIES)
}

fn merge(module: &Module, known: &Facts, outline: &Outline, analysis: &Analysis, range: &Range) -> Merged {
    let (plan, mut module, mut facts) = (analysis.plan, module.clone(), Facts::default());
    let entry = module.kernels[0].entry;
    let mut function = rewrite::rewrite(&mut module.globals, outline, analysis, range);
    ochre_opt::compact(&mut function);
    ochre_opt::simplify(&mut function);
    ochre_opt::forward_memory(&mut function);
    module.functions[entry] = function;
    (facts.small_range, facts.buffers) = (true, known.buffers.clone());
    known.fixed().filter(|&(offset, _)| offset >= Header::SIZE).for_each(|(offset, bytes)| facts.fix(offset, bytes));
    facts.fix(Header::FIRST_GROUP, &[0; 24]);
    facts.fix(Header::END_GROUP, &plan.grid(range.groups).map(|blocks| u64::from(blocks).to_le_bytes()).concat());
    facts.fix(Header::LOCAL_SIZE, &plan.block(range.local_size).map(u32::to_le_bytes).concat());
    Merged { plan, module, facts }
}

/// Makes the last block the only one that returns, so that all paths meet again.
fn with_one_exit(function: &Function) -> Function {
    let mut function = function.clone();
    let exit = function.add_block();
    for block in function.blocks.values_mut().filter(|block| block.end.edges().is_empty()) {
        block.end = Terminator::Jump(ochre_ir::Edge::new(exit, &[]));
    }
    function[exit].end = Terminator::Return(Default::default());
    function
}
