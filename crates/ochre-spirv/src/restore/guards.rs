//! Removes the branch round a loop whose header makes the same test, and would lead to the same place.

use ochre_ir::analysis::Cfg;
use ochre_ir::{Block, Edge, Function, Terminator, Value};

use super::rotation::Restored;
use super::test::Test;

pub(super) fn remove(function: &mut Function, loops: &[Restored]) {
    if loops.is_empty() {
        return;
    }
    let cfg = Cfg::new(function);
    let idle: Vec<_> = loops.iter().filter_map(|restored| idle_guard(function, &cfg, restored)).collect();
    for (guard, entry) in idle {
        function[guard].end = Terminator::Jump(entry);
    }
}

/// Whether a block can be run where it was not, or be left out, and only leads on.
fn is_passage(function: &Function, block: Block) -> bool {
    let data = &function[block];
    data.params.is_empty()
        && matches!(data.end, Terminator::Jump(_))
        && data.body.iter().all(|&it| function[it].op.is_pure())
}

/// Where an edge leads in the end, and with which values, if it may go through one passage.
fn destination<'f>(function: &'f Function, edge: &'f Edge, wanted: Block) -> Option<&'f Edge> {
    let onward = function[edge.block].end.edges().first().filter(|_| is_passage(function, edge.block));
    [Some(edge), onward].into_iter().flatten().find(|edge| edge.block == wanted)
}

/// Whether two values are equal wherever both exist: one value, or one pure operation on the same arguments.
fn is_same(function: &Function, a: Value, b: Value) -> bool {
    let (x, y) = (&function[a], &function[b]);
    a == b || x.op.is_pure() && (x.op, x.ty, x.flags, &x.args) == (y.op, y.ty, y.flags, &y.args)
}

/// The block that guards the loop, and its edge towards it.
fn idle_guard(function: &Function, cfg: &Cfg, restored: &Restored) -> Option<(Block, Edge)> {
    let header = restored.header;
    let &(before, index) = cfg.predecessors(header).first()?;
    let (guard, taken) = match cfg.predecessors(before) {
        &[only] if is_passage(function, before) => only,
        _ => (before, index),
    };
    let Terminator::Branch(condition, edges) = &function[guard].end else { return None };
    if Test::of(function, *condition, taken == 0)? != restored.first_test {
        return None;
    }
    let leaving = function[restored.exit].end.edges().first()?;
    let skipping = destination(function, &edges[1 - taken], leaving.block)?;
    let firsts = &function[before].end.edges()[index].args;
    let at_once =
        |value| function[header].params.iter().position(|&param| param == value).map_or(value, |at| firsts[at]);
    let agree =
        leaving.args.iter().zip(&skipping.args).all(|(&left, &skipped)| is_same(function, at_once(left), skipped));
    agree.then(|| (guard, edges[taken].clone()))
}
