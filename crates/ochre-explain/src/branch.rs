//! Branches and loops, by how work-items differ in the way that they take.

use ochre_ir::analysis::{OrderedFlow, Shapes};
use ochre_ir::{Block, Function, Position, Terminator};
use ochre_profile::{Level, Note, Subject};

use crate::pattern::is_edge_test;

/// With so many cycles on each side, a divergent branch is worth a warning.
const COSTLY_SIDE: f32 = 4.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Branch {
    Uniform,
    UniformLoop,
    /// A test of the ids, which the version for the interior takes for granted.
    Assumed,
    /// A test of the local id, which became the bound of the loop over work-items.
    Bound,
    /// A test of the ids, which changes its outcome at one place in a row.
    Edge,
    EdgeLoop,
    OneSide,
    BothSides,
    Loop,
}

/// The branches that do not lead to rare code. `cycles` tells what a block costs.
pub fn branches(
    function: &Function,
    flow: &OrderedFlow,
    shapes: &Shapes,
    cycles: impl Fn(Block) -> f32,
) -> Vec<(Position, Branch)> {
    let is_costly = |side: Block| {
        let blocks = flow.order[flow.subtree(side)].iter();
        flow.cfg.predecessors(side).len() == 1 && blocks.map(|&block| cycles(block)).sum::<f32>() > COSTLY_SIDE
    };
    let mut found = Vec::new();
    for &block in &flow.order {
        let Terminator::Branch(condition, edges) = &function[block].end else { continue };
        if edges.iter().any(|edge| is_rare(function, flow, edge.block)) {
            continue;
        }
        let leaves_loop = edges.iter().any(|edge| flow.loops_left(block, edge.block).next().is_some());
        let branch = match (shapes[*condition].spread().any(), is_edge_test(function, shapes, *condition)) {
            (false, _) if leaves_loop => Branch::UniformLoop,
            (false, _) => Branch::Uniform,
            (true, true) if leaves_loop => Branch::EdgeLoop,
            (true, true) => Branch::Edge,
            _ if leaves_loop => Branch::Loop,
            _ if edges.iter().all(|edge| is_costly(edge.block)) => Branch::BothSides,
            _ => Branch::OneSide,
        };
        found.push((position_of_test(function, block), branch));
    }
    found
}

/// The blocks that are not rare.
pub fn common_blocks(function: &Function, flow: &OrderedFlow) -> impl Iterator<Item = Block> {
    flow.order.iter().copied().filter(|&block| !is_rare(function, flow, block))
}

/// Whether a block is a slow path, or can be reached only through one.
fn is_rare(function: &Function, flow: &OrderedFlow, block: Block) -> bool {
    std::iter::successors(Some(block), |&block| flow.parent(block)).any(|block| function[block].cold)
}

/// The position of the branch that ends a block, or else of its condition.
pub fn position_of_test(function: &Function, block: Block) -> Position {
    let conditions = function[block].end.operands().iter().map(|&condition| function[condition].position);
    [function[block].position].into_iter().chain(conditions).find(|&at| at != Position::NONE).unwrap_or_default()
}

/// `unit` is the word for the work-items that run in step.
pub(crate) fn describe(branch: Branch, unit: &str) -> Note {
    let note = |level, topic, text: &str| Note::new(level, topic, text.replace("{unit}", unit));
    let subject = match branch {
        Branch::BothSides | Branch::OneSide => Subject::Branch,
        Branch::Loop => Subject::Loop,
        _ => Subject::Line,
    };
    let described = match branch {
        Branch::Uniform => note(Level::Good, "uniform branch", "all work-items of a {unit} go the same way"),
        Branch::UniformLoop => note(Level::Good, "uniform loop", "all work-items of a {unit} make the same trips"),
        Branch::Assumed => note(
            Level::Good,
            "edge test",
            "tested once for many work-items; away from the edge the code runs without it",
        ),
        Branch::Bound => note(Level::Good, "edge test", "the work-items that fail this test are not run at all"),
        Branch::Edge => note(Level::Note, "edge test", "a test of the ids, which splits only the {unit} at the edge"),
        Branch::EdgeLoop => note(Level::Note, "edge test", "the ids decide the trips, so a {unit} splits near the end"),
        Branch::OneSide => {
            note(Level::Note, "divergent branch", "work-items may disagree, and then some idle while the others run it")
        }
        Branch::BothSides => {
            note(Level::Slow, "divergent branch", "where work-items disagree, a {unit} runs both sides")
                .advising("move shared work out of the two sides, or order the data so that neighbours agree")
        }
        Branch::Loop => note(Level::Slow, "divergent loop", "a {unit} repeats until the last of its work-items leaves")
            .advising("give neighbouring work-items similar numbers of trips"),
    };
    Note { subject, ..described }
}
