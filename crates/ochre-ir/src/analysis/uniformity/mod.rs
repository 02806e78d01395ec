//! Finds how each value differs between work-items that run together: its [`Shape`].
//!
//! The caller says who runs together and where differences start, in [`Seeds`]. With `i` rising by 1 from lane to lane:
//!
//! ```text
//! p = a + 4 * i      a stride of 4
//! row = i >> 4       uniform, if the first lane is a multiple of 16 and there are no more lanes than that
//! x = *p             varying, as loaded
//! y = x < 0 ? 1 : 2  varying, also as a branch: its join blends two uniform values
//! ```
//!
//! Shapes start unknown and only ever rise, through the instructions and along the edges, until nothing changes. A
//! branch on which work-items disagree raises the parameters of its [`joins`] too.

mod joins;
pub mod likely;
mod shape;

use cranelift_entity::{EntitySet, SecondaryMap};

use self::joins::JoinSearch;
use self::shape::Operand;
pub use self::shape::{Lanes, Shape, Spread, Variation};
use super::{Cfg, Loop, OrderedFlow, incoming};
use crate::{Binary, Block, Cast, Function, Op, Terminator, Value};

/// What the analysis starts from.
#[derive(Clone)]
pub struct Seeds {
    /// The values whose shapes the caller knows: ids, the function's parameters, any other. Without one, an id or a
    /// parameter of the function is uniform.
    pub given: SecondaryMap<Value, Option<Shape>>,
    pub lanes: u16,
    /// Every way in which the work-items considered may differ.
    pub spread: Spread,
    /// The work-items are a whole work-group, which does not run in step.
    pub whole_group: bool,
    /// The extensions of integers whose active lanes are far from wrapping.
    pub indices: EntitySet<Value>,
}

impl Seeds {
    pub fn new(lanes: u16, spread: Spread) -> Seeds {
        Seeds { given: SecondaryMap::new(), lanes, spread, whole_group: false, indices: EntitySet::new() }
    }

    pub fn with_params(mut self, function: &Function, shapes: impl IntoIterator<Item = Shape>) -> Seeds {
        for (&param, shape) in function[Function::ENTRY].params.iter().zip(shapes) {
            self.given[param] = Some(shape);
        }
        self
    }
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
    /// The spread that `control` has been given throughout each block's subtree.
    covered: SecondaryMap<Block, Spread>,
}

impl std::ops::Index<Value> for Shapes {
    type Output = Shape;

    fn index(&self, value: Value) -> &Shape {
        &self.values[value]
    }
}

impl Shapes {
    pub fn new(function: &Function, flow: &OrderedFlow, seeds: &Seeds) -> Shapes {
        Shapes::solve(function, &flow.cfg, &flow.order, Some(flow), seeds)
    }

    /// Takes all work-items to go the same way, as they do once a function is masked. It may have any form.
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

    fn solve(function: &Function, cfg: &Cfg, order: &[Block], flow: Option<&OrderedFlow>, seeds: &Seeds) -> Shapes {
        let mut shapes = Shapes::default();
        shapes.values.resize(function.values.len());
        for (value, data) in &function.values {
            if let Op::Const(bits) = data.op {
                shapes.values[value] = Shape::constant(bits);
            }
        }
        for &param in &function[Function::ENTRY].params {
            shapes.values[param] = seeds.given[param].unwrap_or(Shape::UNIFORM);
        }
        let leads_back =
            |&block: &Block| function[block].end.edges().iter().any(|it| cfg.rank(it.block) <= cfg.rank(block));
        let has_loops = order.iter().any(leads_back);
        // At first, what depends on a value that has not come round its loop yet is left open too.
        let mut patient = has_loops;
        loop {
            let mut changed = false;
            for &block in order {
                changed |= shapes.visit(function, cfg, block, seeds, patient);
                if let (Some(flow), &Terminator::Branch(condition, _)) = (flow, &function[block].end) {
                    let spread = shapes[condition].spread();
                    if std::mem::replace(&mut shapes.branches[block], spread) != spread {
                        JoinSearch::new(&mut shapes, function, flow, block, spread).follow();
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
                let shape = seeds.given[param].unwrap_or(merged.spread_by(self.joins[block].when(blended)));
                changed |= self.raise(param, shape);
            }
        }
        for &value in &function[block].body {
            let is_open = |&arg: &Value| self[arg].lanes == Lanes::Unknown && function[arg].op != Op::Undef;
            if !(patient && function[value].args.iter().any(is_open)) {
                let shape = seeds.given[value].unwrap_or_else(|| self.transfer(function, value, seeds));
                changed |= self.raise(value, shape);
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
        let unknown = Shape::differing(seeds.spread, Variation::Loaded);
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
            Op::Load(_) => return Shape::differing(operand(0).shape.spread(), Variation::Loaded),
            Op::Ballot if !seeds.whole_group => return Shape::UNIFORM.on(seeds.spread),
            Op::SubGroupShuffle if !seeds.whole_group => {
                let agreed = operand(0).shape.is_uniform() || operand(1).shape.is_uniform();
                return Shape::differing(seeds.spread.without(Spread::LANES.when(agreed)), Variation::Loaded);
            }
            Op::Reduce(_) => return Shape::UNIFORM,
            Op::Atomic { .. } | Op::Call(_) | Op::Result(_) | Op::Service => return unknown,
            Op::Host | Op::Notify | Op::Clock(_) | Op::Ballot | Op::SubGroupShuffle => return unknown,
            _ => None,
        };
        known.map_or_else(|| Shape::differing(all, self.variation(function, value)), |shape| shape.on(all))
    }

    /// Why the lanes of an operation's result have no known stride.
    fn variation(&self, function: &Function, value: Value) -> Variation {
        let data = &function[value];
        let is_linear = match data.op {
            Op::PtrAdd | Op::Binary(Binary::Add | Binary::Sub) | Op::Cast(Cast::Trunc | Cast::SExt | Cast::ZExt) => {
                true
            }
            Op::Binary(Binary::Mul) => data.args.iter().any(|&arg| self[arg].is_uniform()),
            Op::Binary(Binary::Shl) => self[data.args[1]].is_uniform(),
            _ => false,
        };
        let own = if is_linear { Variation::Linear } else { Variation::Irregular };
        data.args.iter().filter_map(|&arg| self[arg].variation()).fold(own, Variation::max)
    }
}
