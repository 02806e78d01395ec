//! Gives every cycle one entry: the edges into a cycle that has several go to a new block that dispatches on a number.
//!
//! No code is copied, so convergent operations stay single. Definitions still dominate their uses, since all entries
//! of a cycle have the same dominators.

use ochre_ir::analysis::{Cfg, Dominators};
use ochre_ir::{Block, Builder, Compare, Edge, Function, Terminator, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// The edges into each block, as a source and an index among its edges.
type Predecessors = FxHashMap<Block, Vec<(Block, usize)>>;

/// Returns whether the function changed.
pub(crate) fn make_reducible(function: &mut Function, cfg: &Cfg, dominators: &Dominators) -> bool {
    let enters_from_side = |&block: &Block| {
        let mut sources = cfg.predecessors(block).iter().map(|edge| edge.0);
        sources.any(|from| cfg.rank(from) > cfg.rank(block) && !dominators.dominates(block, from))
    };
    if !cfg.order().iter().any(enters_from_side) {
        return false;
    }
    let mut regions = vec![(Function::ENTRY, FxHashSet::from_iter(cfg.order().iter().copied()))];
    while let Some((header, blocks)) = regions.pop() {
        let (postorder, predecessors) = search(function, header, &blocks);
        for cycle in cycles(&postorder, &predecessors) {
            let mut members = FxHashSet::from_iter(cycle.iter().copied());
            let is_entry = |block: &Block| predecessors[block].iter().any(|edge| !members.contains(&edge.0));
            let entries: Vec<Block> = cycle.into_iter().filter(is_entry).collect();
            let header = match entries[..] {
                [only] => only,
                _ => dispatch(function, &entries, &predecessors, &mut members),
            };
            regions.push((header, members));
        }
    }
    true
}

/// A region's postorder and edges, without those back to its header.
fn search(function: &Function, header: Block, blocks: &FxHashSet<Block>) -> (Vec<Block>, Predecessors) {
    let mut postorder = Vec::new();
    let mut predecessors = Predecessors::from_iter([(header, Vec::new())]);
    let mut path = vec![(header, 0)];
    while let Some((block, index)) = path.pop() {
        let Some(edge) = function[block].end.edges().get(index) else {
            postorder.push(block);
            continue;
        };
        path.push((block, index + 1));
        if edge.block != header && blocks.contains(&edge.block) {
            let into = predecessors.entry(edge.block).or_default();
            path.extend(into.is_empty().then_some((edge.block, 0)));
            into.push((block, index));
        }
    }
    (postorder, predecessors)
}

/// The strongly connected components of more than one block, by Kosaraju's algorithm.
fn cycles(postorder: &[Block], predecessors: &Predecessors) -> Vec<Vec<Block>> {
    let mut seen = FxHashSet::default();
    let mut cycles = Vec::new();
    for &start in postorder.iter().rev() {
        let mut cycle = Vec::from_iter(seen.insert(start).then_some(start));
        let mut next = 0;
        while let Some(block) = cycle.get(next) {
            cycle.extend(predecessors[block].iter().map(|edge| edge.0).filter(|&from| seen.insert(from)));
            next += 1;
        }
        cycles.extend((cycle.len() > 1).then_some(cycle));
    }
    cycles
}

/// Makes the new header, which takes an entry's number and the parameters of all entries.
fn dispatch(
    function: &mut Function,
    entries: &[Block],
    predecessors: &Predecessors,
    members: &mut FxHashSet<Block>,
) -> Block {
    let header = function.add_block();
    let number = function.add_param(header, Type::I32);
    let mut onward = Vec::new();
    for &entry in entries {
        let params = function[entry].params.clone().into_iter();
        let args = params.map(|param| function.add_param(header, function.ty(param))).collect();
        onward.push(Edge { block: entry, args });
    }
    let types: Vec<Type> = function[header].params.iter().map(|&param| function.ty(param)).collect();
    let mut unused: Vec<Value> = types.into_iter().map(|ty| function.undef(ty)).collect();
    let mut start = 1;
    for (index, entry) in (0..).zip(entries) {
        unused[0] = function.constant(Type::I32, index);
        for &(from, edge) in &predecessors[entry] {
            let edge = &mut function[from].end.edges_mut()[edge];
            let own = std::mem::replace(edge, Edge::new(header, &unused)).args;
            edge.args[start..][..own.len()].copy_from_slice(&own);
        }
        start += function[*entry].params.len();
    }
    let mut pending = vec![(header, 0..entries.len())];
    while let Some((block, range)) = pending.pop() {
        members.insert(block);
        let middle = range.start.midpoint(range.end);
        let edges = [range.start..middle, middle..range.end].map(|half| match half.len() {
            1 => onward[half.start].clone(),
            _ => {
                pending.push((function.add_block(), half));
                Edge::new(pending[pending.len() - 1].0, &[])
            }
        });
        let mut builder = Builder::new(function, block);
        let middle = builder.constant(Type::I32, middle as u64);
        let is_below = builder.compare(Compare::SLt, number, middle);
        builder.end(Terminator::Branch(is_below, edges));
    }
    header
}
