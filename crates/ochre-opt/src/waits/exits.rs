//! Walks backwards from the exits of a loop, over all that decides whether they are taken.

use cranelift_entity::EntitySet;
use ochre_ir::analysis::{Cfg, Dominators, Loop, Loops, incoming};
use ochre_ir::{Access, Block, Function, Op, Space, Value};
use rustc_hash::FxHashMap;

use super::{Waits, is_fence, is_shared_load};

/// One loop, with the block of each of its values.
pub struct LoopBody<'a> {
    pub function: &'a Function,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    loops: &'a Loops,
    which: Loop,
    pub blocks: FxHashMap<Value, Block>,
}

impl<'a> LoopBody<'a> {
    pub fn new(function: &'a Function, graph: (&'a Cfg, &'a Dominators, &'a Loops), which: Loop) -> Self {
        let (cfg, dominators, loops) = graph;
        let mut blocks = FxHashMap::default();
        for &block in loops.blocks(which) {
            blocks.extend(function[block].params.iter().chain(&function[block].body).map(|&value| (value, block)));
        }
        LoopBody { function, cfg, dominators, loops, which, blocks }
    }

    pub fn instructions(&self) -> impl Iterator<Item = Value> {
        self.loops.blocks(self.which).iter().flat_map(|&block| self.function[block].body.iter().copied())
    }

    pub fn exiting_blocks(&self) -> impl Iterator<Item = Block> {
        let leaves = |&block: &Block| self.function[block].end.edges().iter().any(|edge| !self.contains(edge.block));
        self.loops.blocks(self.which).iter().copied().filter(leaves)
    }

    pub fn contains(&self, block: Block) -> bool {
        self.loops.contains(self.which, block)
    }

    pub fn runs_on_every_trip(&self, block: Block) -> bool {
        self.loops.latches(self.which).iter().all(|&latch| self.dominators.dominates(block, latch))
    }

    /// The instructions that decide whether the loop ends, and that read what another work-item may change.
    pub fn polls_behind_exits(&self, waits: &Waits) -> Vec<Value> {
        let (function, mut polls) = (self.function, Vec::new());
        let has_fence = self.instructions().any(|value| is_fence(function[value].op));
        if !has_fence && !self.instructions().any(|value| waits.is_poll(function, value)) {
            return polls;
        }
        let mut work = Vec::new();
        for block in self.exiting_blocks() {
            work.extend(function[block].end.operands());
            work.extend(self.conditions_for_running(block));
        }
        let mut writers: Vec<Value> = self.instructions().filter(|&value| function[value].op.writes_memory()).collect();
        let mut seen = EntitySet::new();
        while let Some(value) = work.pop() {
            let Some(&block) = self.blocks.get(&value) else { continue };
            if !seen.insert(value) {
                continue;
            }
            if waits.is_poll(function, value) || (has_fence && is_shared_load(function, value)) {
                polls.push(value);
            }
            let data = &function[value];
            match data.op {
                Op::Param => work.extend(self.sources_of_parameter(block, value)),
                Op::Store(_) => work.push(data.args[1]),
                _ => work.extend(&data.args),
            }
            if data.op.writes_memory() {
                work.extend(self.conditions_for_running(block));
            }
            if data.op.reads_memory() {
                work.extend(writers.extract_if(.., |&mut writer| may_feed(function, writer, value)));
            }
        }
        polls
    }

    /// The values that a parameter is given, and the conditions that choose between them.
    fn sources_of_parameter(&self, block: Block, param: Value) -> Vec<Value> {
        let mut sources = self.given_inside(block, param);
        sources.dedup();
        if sources.len() > 1 {
            let dominator = self.dominators.idom(block);
            sources.extend(self.conditions_above(block, |above| Some(above) == dominator));
        }
        sources
    }

    /// What the loop's own edges pass for a parameter.
    pub fn given_inside(&self, block: Block, param: Value) -> Vec<Value> {
        let index = self.function[block].params.iter().position(|&it| it == param).expect("it is the block's");
        let edges = self.cfg.predecessors(block).iter().zip(incoming(self.function, self.cfg, block, index));
        edges.filter(|&(&(from, _), _)| self.contains(from)).map(|(_, value)| value).collect()
    }

    /// The conditions that may let a trip pass a block by.
    fn conditions_for_running(&self, block: Block) -> Vec<Value> {
        if self.runs_on_every_trip(block) {
            return Vec::new();
        }
        self.conditions_above(block, |above| self.runs_on_every_trip(above))
    }

    /// The conditions of the loop's branches on the ways to a block, from the nearest blocks that `is_top` accepts.
    fn conditions_above(&self, block: Block, is_top: impl Fn(Block) -> bool) -> Vec<Value> {
        let (mut conditions, mut seen, mut work) = (Vec::new(), EntitySet::new(), vec![block]);
        while let Some(below) = work.pop() {
            for &(from, _) in self.cfg.predecessors(below) {
                if self.contains(from) && seen.insert(from) {
                    conditions.extend(self.function[from].end.operands());
                    work.extend((!is_top(from)).then_some(from));
                }
            }
        }
        conditions
    }
}

/// Whether an instruction may read what one of its own work-item wrote, other than atomically.
fn may_feed(function: &Function, writer: Value, reader: Value) -> bool {
    let space = |value: Value| function.ty(function[value].args[0]).space();
    let is_untracked = |access: Access| access.alias_class == 0;
    match (function[writer].op, function[reader].op) {
        (_, Op::Load(read)) if read.invariant || matches!(space(reader), Some(Space::Launch | Space::Constant)) => {
            false
        }
        (Op::Store(written), Op::Load(read)) => {
            let spaces = [space(writer), space(reader)];
            (spaces[0] == spaces[1] || spaces.contains(&Some(Space::Generic)))
                && (is_untracked(written) || is_untracked(read) || written.alias_class == read.alias_class)
        }
        // A callee can hand a result on through memory only if it is given a pointer to put it in.
        (Op::Call(_), Op::Load(_)) => function[writer].args.iter().any(|&arg| {
            let given = function.ty(arg).space();
            given.is_some() && (given == space(reader) || given == Some(Space::Generic))
        }),
        (written, _) => matches!(written, Op::Store(_) | Op::Copy { .. } | Op::Zero { .. } | Op::Call(_)),
    }
}
