//! Finds each value's shape, and where work-items that parted at a branch meet again.
//!
//! Shapes flow forwards until nothing changes. From a branch on which work-items disagree, each edge spreads its own
//! label through the ordered blocks, and a block that two labels reach is a join (after Rosemann, Moll and Hack).

use std::collections::BTreeMap;

use cranelift_entity::{EntitySet, SecondaryMap};
use ochre_ir::analysis::{Cfg, Loop};
use ochre_ir::{Binary, Block, Function, Op, Terminator, Value};

use crate::flow::Flow;
use crate::shape::{self, Lanes, Operand, Shape, Spread};

/// What the analysis starts from.
#[derive(Clone)]
pub struct Seeds {
    pub params: Vec<Shape>,
    pub lanes: u16,
    /// Every way in which the work-items considered may differ.
    pub spread: Spread,
    /// The work-items are a whole work-group, which does not run in step, rather than one tile.
    pub whole_group: bool,
    /// The sign extensions that `address` made, whose active lanes are far from wrapping.
    pub indices: EntitySet<Value>,
}

#[derive(Default)]
pub struct Shapes {
    values: SecondaryMap<Value, Shape>,
    /// How the work-items that enter a block may differ in the edge, or the trip round a loop, that they come by.
    joins: SecondaryMap<Block, Spread>,
    /// How work-items may differ in whether they run a block, among those that enter the function.
    control: SecondaryMap<Block, Spread>,
    loops: SecondaryMap<Loop, Spread>,
    /// The spread that each block's branch has been followed with.
    branches: SecondaryMap<Block, Spread>,
    /// Blocks that work-items enter after different trips round a loop.
    late: EntitySet<Block>,
    /// The spread that `control` has been given throughout each block's territory.
    territories: SecondaryMap<Block, Spread>,
}

impl std::ops::Index<Value> for Shapes {
    type Output = Shape;

    fn index(&self, value: Value) -> &Shape {
        &self.values[value]
    }
}

impl Shapes {
    pub fn new(function: &Function, flow: &Flow, seeds: &Seeds) -> Shapes {
        Shapes::solve(function, &flow.cfg, &flow.order, Some(flow), seeds)
    }

    /// For a function in which all work-items take the same way.
    pub fn of_linear(function: &Function, cfg: &Cfg, seeds: &Seeds) -> Shapes {
        Shapes::solve(function, cfg, cfg.order(), None, seeds)
    }

    /// Whether the work-items that enter the function run this block all together, or not at all.
    pub fn is_converged(&self, block: Block) -> bool {
        !self.control[block].any()
    }

    pub fn control(&self, block: Block) -> Spread {
        self.control[block]
    }

    /// How work-items may differ in when they leave a loop.
    pub fn of_loop(&self, which: Loop) -> Spread {
        self.loops[which]
    }

    /// Whether a block's parameter has to be put together from what several work-items brought.
    pub fn is_blended(&self, function: &Function, cfg: &Cfg, block: Block, param: usize) -> bool {
        let defined = incoming(function, cfg, block, param).filter(|&value| function[value].op != Op::Undef);
        self.joins[block].any() && (self.late.contains(block) || defined.count() > 1)
    }

    fn solve(function: &Function, cfg: &Cfg, order: &[Block], flow: Option<&Flow>, seeds: &Seeds) -> Shapes {
        let mut shapes = Shapes::default();
        shapes.values.resize(function.values.len());
        for (value, data) in &function.values {
            if let Op::Const(bits) = data.op {
                shapes.values[value] = Shape::constant(bits);
            }
        }
        for (&param, &shape) in function[Function::ENTRY].params.iter().zip(&seeds.params) {
            shapes.values[param] = shape;
        }
        let has_loops = flow.is_none_or(|flow| !flow.loops.is_empty());
        // At first, what depends on a value that has not come round its loop yet is left open too.
        let mut patient = has_loops;
        loop {
            let mut changed = false;
            for &block in order {
                changed |= shapes.visit(function, cfg, block, seeds, patient);
                if let (Some(flow), &Terminator::Branch(condition, _)) = (flow, &function[block].end) {
                    let spread = shapes[condition].spread();
                    if std::mem::replace(&mut shapes.branches[block], spread) != spread {
                        Parting::new(&mut shapes, function, flow, block, spread).follow();
                        changed = true;
                    }
                }
            }
            if !has_loops || !(changed || std::mem::take(&mut patient)) {
                return shapes;
            }
        }
    }

    fn visit(&mut self, function: &Function, cfg: &Cfg, block: Block, seeds: &Seeds, patient: bool) -> bool {
        let mut changed = false;
        if block != Function::ENTRY {
            for (index, &param) in function[block].params.iter().enumerate() {
                let merged = incoming(function, cfg, block, index).fold(self[param], |all, one| all.join(self[one]));
                // A value that only some work-items define is not the group's: vectors that have none of them lack it.
                let blended = seeds.whole_group || self.is_blended(function, cfg, block, index);
                changed |= self.raise(param, merged.spread_by(self.joins[block].when(blended)));
            }
        }
        for &value in &function[block].body {
            let is_open = |&arg: &Value| self[arg].lanes == Lanes::Unknown && function[arg].op != Op::Undef;
            if !(patient && function[value].args.iter().any(is_open)) {
                changed |= self.raise(value, self.transfer(function, value, seeds));
            }
        }
        changed
    }

    fn raise(&mut self, value: Value, shape: Shape) -> bool {
        let new = self[value].join(shape);
        std::mem::replace(&mut self.values[value], new) != new
    }

    fn transfer(&self, function: &Function, value: Value, seeds: &Seeds) -> Shape {
        let data = &function[value];
        let operand = |at: usize| Operand { shape: self[data.args[at]], constant: function.as_constant(data.args[at]) };
        let all = data.args.iter().fold(Spread::NONE, |all, &arg| all | self[arg].spread());
        let unknown = Shape::differing(seeds.spread);
        let known = match data.op {
            Op::Binary(op) if data.ty.is_int() => shape::binary(op, data.ty, operand(0), operand(1), seeds.lanes),
            Op::PtrAdd => shape::binary(Binary::Add, data.ty, operand(0), operand(1), seeds.lanes),
            Op::Compare(op) => shape::compare(op, function.ty(data.args[0]), operand(0), operand(1), seeds.lanes),
            Op::Cast(op) => {
                let (from, index) = (function.ty(data.args[0]), seeds.indices.contains(value));
                shape::cast(op, from, data.ty, operand(0).shape, index, seeds.lanes)
            }
            Op::Select if operand(0).shape.is_uniform() => {
                Some(operand(1).shape.join(operand(2).shape)).filter(|shape| shape.lanes != Lanes::Unknown)
            }
            Op::Load(access) if access.volatile && seeds.whole_group => return unknown,
            // A mask, where there is one, does not change what active lanes read.
            Op::Load(_) => return Shape::differing(operand(0).shape.spread()),
            Op::Ballot if !seeds.whole_group => return Shape::UNIFORM.on(seeds.spread),
            Op::SubGroupShuffle if !seeds.whole_group => {
                let agreed = operand(0).shape.is_uniform() || operand(1).shape.is_uniform();
                return Shape::differing(seeds.spread.without(Spread::LANES.when(agreed)));
            }
            Op::Reduce(_) => return Shape::UNIFORM,
            Op::Atomic { .. } | Op::Call(_) | Op::Result(_) | Op::Service => return unknown,
            Op::Host | Op::Notify | Op::Ballot | Op::SubGroupShuffle => return unknown,
            _ => None,
        };
        known.map_or(Shape::differing(all), |shape| shape.on(all))
    }
}

/// What each edge into a block passes for one parameter.
pub fn incoming<'a>(function: &'a Function, cfg: &'a Cfg, block: Block, param: usize) -> impl Iterator<Item = Value> {
    cfg.predecessors(block).iter().map(move |&(from, edge)| function[from].end.edges()[edge].args[param])
}

/// The walk from one branch on which work-items disagree to where they are all together again.
struct Parting<'a> {
    shapes: &'a mut Shapes,
    function: &'a Function,
    flow: &'a Flow,
    branch: Block,
    spread: Spread,
    /// The blocks reached and not yet passed, by rank, each with the label of the way to it.
    frontier: BTreeMap<u32, usize>,
    labels: usize,
    left: Vec<Loop>,
}

impl<'a> Parting<'a> {
    fn new(shapes: &'a mut Shapes, function: &'a Function, flow: &'a Flow, branch: Block, spread: Spread) -> Self {
        Parting { shapes, function, flow, branch, spread, frontier: BTreeMap::new(), labels: 0, left: Vec::new() }
    }

    fn follow(mut self) {
        for edge in self.function[self.branch].end.edges() {
            let label = self.new_label();
            self.reach(self.branch, edge.block, label);
        }
        while self.frontier.len() > 1 {
            let (rank, label) = self.frontier.pop_first().expect("there are several");
            let block = self.flow.order[rank as usize];
            // No other label can enter the block's territory, so it is passed in one step.
            self.cover(block);
            self.flow.ways_out(block).iter().for_each(|&to| self.reach(block, to, label));
        }
    }

    fn cover(&mut self, top: Block) {
        let mut ranks = self.flow.territory(top);
        while !ranks.is_empty() {
            let block = self.flow.order[ranks.start];
            let is_new = self.spread.without(self.shapes.territories[block]).any();
            self.shapes.territories[block] |= self.spread;
            self.shapes.control[block] |= self.spread;
            ranks.start = if is_new { ranks.start + 1 } else { self.flow.territory(block).end };
        }
    }

    fn new_label(&mut self) -> usize {
        self.labels += 1;
        self.labels
    }

    fn reach(&mut self, from: Block, to: Block, label: usize) {
        let rank = self.flow.rank(to);
        if self.frontier.insert(rank, label).is_some_and(|other| other != label) {
            let own = self.new_label();
            self.frontier.insert(rank, own);
            self.shapes.joins[to] |= self.spread;
        }
        for left in self.flow.loops_left(from, to) {
            if self.flow.loops.contains(left, self.branch) && !self.left.contains(&left) {
                self.leave(left);
            }
        }
    }

    /// Some work-items leave a loop while others stay, and those may later take any of its exits.
    fn leave(&mut self, left: Loop) {
        self.left.push(left);
        self.shapes.loops[left] |= self.spread;
        for &block in self.flow.loops.blocks(left) {
            self.shapes.control[block] |= self.spread;
        }
        for (from, to) in self.flow.exits(self.function, left) {
            self.shapes.joins[to] |= self.spread;
            self.shapes.late.insert(to);
            let label = self.new_label();
            self.reach(from, to, label);
        }
    }
}
