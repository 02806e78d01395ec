//! Finds what differs between a thread's work-items, and what to do at the branches where they may part.

use cranelift_entity::SecondaryMap;
use ochre_ir::analysis::{Seeds, Shape, Shapes, Spread, incoming, instructions};
use ochre_ir::{Block, Function, Id, Op, Terminator, Value, ValueData};

use super::FixedRange;
use super::outline::Outline;
use crate::{Among, Schedule};

/// How the copies pass a branch whose condition differs between them.
#[derive(Clone)]
pub enum Divergence {
    /// They stay in lockstep if they agree. If not, each in turn runs the whole kernel from the start.
    Guard,
    /// Each in turn runs these blocks, and they go on together from `join`. Only those along `axes` do anything different
    /// there, so one stands for the others.
    InTurn { blocks: Vec<Block>, join: Block, axes: Spread },
}

impl Divergence {
    fn at(outline: &Outline, branch: Block, join: Block) -> Divergence {
        let blocks = outline.between(branch, join);
        let repays_lockstep = outline.instructions_of(&blocks).any(|data| matches!(data.op, Op::Load(_)))
            || blocks.iter().any(|&block| outline.loops.innermost(block).is_some());
        if outline.restartable[branch] && repays_lockstep {
            Divergence::Guard
        } else {
            Divergence::InTurn { blocks, join, axes: Spread::NONE }
        }
    }
}

pub struct Lockstep {
    pub schedule: Schedule,
    /// Each of the range's dimensions is an axis here.
    shapes: Shapes,
    /// The blocks that run in lockstep, in reverse postorder.
    pub blocks: Vec<Block>,
    pub divergences: SecondaryMap<Block, Option<Divergence>>,
}

/// The dimensions along which a thread has several work-items.
fn merged_axes(schedule: Schedule) -> Spread {
    (0..3).fold(Spread::NONE, |axes, dim| axes | Spread::axis(dim).when(schedule.factors[dim] > 1))
}

/// Where the differences between the copies start.
fn seeds(function: &Function, schedule: Schedule) -> Seeds {
    let every = merged_axes(schedule);
    let mut seeds = Seeds::new(1, every);
    for value in instructions(function) {
        let axes = match (function[value].op, schedule.among) {
            (Op::Id(Id::Global, dim), _)
            | (Op::Id(Id::Local, dim), Among::Items)
            | (Op::Id(Id::Group, dim), Among::Groups) => {
                Spread::axis(dim.into()).when(schedule.factors[usize::from(dim)] > 1)
            }
            (Op::SlotAddr(_), _) => every,
            _ => continue,
        };
        seeds.given[value] = Some(Shape::UNIFORM.on(axes));
    }
    seeds
}

impl Lockstep {
    /// `None` if the kernel cannot follow the schedule.
    pub fn new(outline: &Outline, range: &FixedRange, schedule: Schedule) -> Option<Lockstep> {
        let (shapes, divergences) = find_divergences(outline, schedule);
        let lockstep = Lockstep { schedule, shapes, blocks: blocks_in_lockstep(outline, &divergences)?, divergences };
        let is_ragged = (0..3).any(|dim| range.is_ragged(schedule, dim));
        (!is_ragged || lockstep.tolerates_twins(outline)).then_some(lockstep)
    }

    /// The dimensions along which a value differs between the copies.
    pub fn axes(&self, value: Value) -> Spread {
        self.shapes[value].axes
    }

    /// How many instances there are of what differs along `axes`.
    pub fn instances(&self, axes: Spread) -> u32 {
        (0..3).filter(|&dim| axes.has(Spread::axis(dim))).map(|dim| self.schedule.factors[dim]).product()
    }

    /// About as many as the merged kernel will have.
    pub fn instructions(&self, outline: &Outline) -> usize {
        instructions(&outline.function).into_iter().map(|value| self.instances(self.axes(value)) as usize).sum()
    }

    /// Whether neighbouring groups have a tile in common.
    pub fn shares_tiles(&self, outline: &Outline) -> bool {
        let mut addresses = outline.tiles.iter().flat_map(|(_, tile)| &tile.addresses);
        self.schedule.among == Among::Groups
            && addresses.any(|&address| self.axes(address) != merged_axes(self.schedule))
    }

    /// A block at a ragged edge runs its last group more than once. In lockstep such twins load the same values and
    /// then store the same values, which is harmless. Any other effect would happen twice. And an atomic operation, even
    /// on a twin's own local memory, may answer the twins differently.
    fn tolerates_twins(&self, outline: &Outline) -> bool {
        let in_turn = self.blocks.iter().filter_map(|&block| match &self.divergences[block] {
            Some(Divergence::InTurn { blocks, .. }) => Some(blocks),
            _ => None,
        });
        let is_harmless = |data: &ValueData| !outline.has_outside_effect(data) && !matches!(data.op, Op::Atomic { .. });
        outline.instructions_of(&self.blocks).all(|data| is_harmless(data) || matches!(data.op, Op::Store(_)))
            && in_turn.flat_map(|blocks| outline.instructions_of(blocks)).all(is_harmless)
    }
}

/// Copies that take turns bring each its own values to the join, and what is stored in a tile comes out of it again.
/// Either may make further branches diverge, so the seeds grow until they are settled.
fn find_divergences(outline: &Outline, schedule: Schedule) -> (Shapes, SecondaryMap<Block, Option<Divergence>>) {
    let function = &outline.function;
    let (mut seeds, mut divergences) = (seeds(function, schedule), SecondaryMap::<Block, Option<Divergence>>::new());
    loop {
        let shapes = Shapes::of_linear(function, &outline.cfg, &seeds);
        let (mut turns, mut needs) = (SecondaryMap::<Block, Spread>::new(), Vec::new());
        for &block in outline.cfg.order() {
            if let (&Terminator::Branch(condition, _), Some(join)) =
                (&function[block].end, outline.post_dominators[block])
                && shapes[condition].axes.any()
                && let Divergence::InTurn { blocks, axes, .. } =
                    divergences[block].get_or_insert_with(|| Divergence::at(outline, block, join))
            {
                let inside = blocks.iter().map(|&inner| &function[inner]);
                let values = inside.flat_map(|data| data.body.iter().copied().chain(data.end.uses()));
                *axes = axes_of(&shapes, values.chain(function[block].end.uses()));
                blocks.iter().for_each(|&inner| turns[inner] |= *axes);
                for (index, &param) in function[join].params.iter().enumerate() {
                    needs.push((param, *axes | axes_of(&shapes, incoming(function, &outline.cfg, join, index))));
                }
            }
        }
        for (_, tile) in outline.tiles.iter().filter(|_| schedule.among == Among::Groups) {
            let axes = tile.axes(seeds.spread, |block, store| turns[block] | shapes[store].axes);
            needs.extend(tile.addresses.iter().map(|&address| (address, axes)));
        }
        needs.retain(|&(value, axes)| axes.without(shapes[value].axes).any());
        if needs.is_empty() {
            return (shapes, divergences);
        }
        for (value, axes) in needs {
            seeds.given[value] = Some(seeds.given[value].unwrap_or(Shape::UNIFORM).on(axes));
        }
    }
}

fn axes_of(shapes: &Shapes, values: impl Iterator<Item = Value>) -> Spread {
    values.fold(Spread::NONE, |axes, value| axes | shapes[value].axes)
}

/// `None` if a copy could wait, in its turn, for one whose turn comes later: in a loop, or at a barrier.
fn blocks_in_lockstep(outline: &Outline, divergences: &SecondaryMap<Block, Option<Divergence>>) -> Option<Vec<Block>> {
    let (function, cfg) = (&outline.function, &outline.cfg);
    let (mut reached, mut pending) = (SecondaryMap::<Block, bool>::new(), vec![Function::ENTRY]);
    while let Some(block) = pending.pop() {
        if std::mem::replace(&mut reached[block], true) {
            continue;
        }
        let Some(Divergence::InTurn { blocks, join, .. }) = &divergences[block] else {
            pending.extend(function[block].end.edges().iter().map(|edge| edge.block));
            continue;
        };
        let leads_back = |inner: Block| {
            let mut targets = function[inner].end.edges().iter().map(|edge| edge.block);
            targets.any(|to| to != *join && cfg.rank(to) <= cfg.rank(inner))
        };
        let loops = blocks.iter().any(|&inner| outline.dominators.dominates(inner, block) || leads_back(inner));
        if loops || outline.instructions_of(blocks).any(|data| data.op.is_convergent()) {
            return None;
        }
        pending.push(*join);
    }
    Some(cfg.order().iter().copied().filter(|&block| reached[block]).collect())
}
