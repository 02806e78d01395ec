//! Writes a work-item's function for a tile of work-items.
//!
//! A value whose lanes vary becomes a vector, and any other a scalar, that of lane 0. It gets one for each vector
//! of the tile along the axes on which it differs, so vectors share all the work that they can.

mod atomic;
mod block;
mod call;
mod distance;
mod division;
mod gather;
mod guess;
mod host;
mod memory;
pub mod output;
mod pending;
mod runs;
mod shuffles;
mod sub_group;
mod swizzle;
mod turns;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use ochre_ir::analysis::{Shapes, Spread};
use ochre_ir::ssa::Variable;
use ochre_ir::{Binary, Block, Cast, Edge, Function, Op, Space, Terminator, Type, Value, Values};

use crate::explain::remark::{self, Form};
use crate::mask::Masked;
use crate::regions::Handover;
use crate::schedule::{Part, Tile};
use crate::widen::output::{Output, flat};

pub use self::call::Callees;
pub use self::pending::Pending;
pub use self::turns::MOST_TURN_VALUES;

/// What stands for a value in one part of the tile.
#[derive(Clone, Copy)]
struct Widened {
    value: Value,
    /// The block that computes it.
    block: Block,
    /// For a scalar, the vector that it stands for, once that is needed.
    spelled_out: Option<Value>,
}

/// Which work-items of one vector take part.
#[derive(Clone, Copy, PartialEq)]
enum Mask {
    All,
    /// All or none, as this scalar says.
    Whole(Value),
    Lanes(Value),
}

pub struct Widener<'a> {
    out: &'a mut Output,
    callees: &'a mut Callees,
    source: &'a Function,
    shapes: &'a Shapes,
    masked: &'a Masked,
    tile: Tile,
    handovers: &'a PrimaryMap<Handover, Variable>,
    blocks: SecondaryMap<Block, Option<Block>>,
    /// Where each value's parts start in `held`.
    first: SecondaryMap<Value, u32>,
    held: Vec<Widened>,
    /// Whether the block being widened has a mask that is sure to hold somewhere.
    occupied: bool,
    /// Whether the instruction being widened accesses the worker's own memory: local or private.
    in_scratch: bool,
    /// While one of the [`runs`] is written: the part of each stretch of instructions, and where that ends in the block.
    run_parts: Option<Vec<(Part, usize)>>,
}

impl<'a> Widener<'a> {
    pub fn new(
        out: &'a mut Output,
        callees: &'a mut Callees,
        masked: &'a Masked,
        handovers: &'a PrimaryMap<Handover, Variable>,
    ) -> Widener<'a> {
        let Masked { function: source, shapes, tile, .. } = masked;
        let (blocks, first, held) = Default::default();
        Widener {
            out,
            callees,
            source,
            shapes,
            masked,
            tile: *tile,
            handovers,
            blocks,
            first,
            held,
            occupied: true,
            in_scratch: false,
            run_parts: None,
        }
    }

    /// Writes the function's body at the output's current place, given what stands for each parameter in each part.
    /// Returns the first part's results: vectors if `vector_results`, and otherwise the scalars that they are.
    pub fn run(mut self, mut argument: impl FnMut(&mut Output, usize, Part) -> Value, vector_results: bool) -> Values {
        let source = self.source;
        for (index, &param) in source[Function::ENTRY].params.iter().enumerate() {
            if self.masked.used.contains(param) {
                self.define_pure(param, |this, part| argument(this.out, index, part));
            }
        }
        let (order, was_cold, after) = (self.masked.cfg.order(), self.out.cold, self.out.add_block());
        for &block in &order[1..] {
            self.out.cold = was_cold || source[block].cold;
            let widened = self.out.add_block();
            self.blocks[block] = Some(widened);
        }
        let mut results = None;
        for &block in order {
            self.out.cold = was_cold || source[block].cold;
            self.enter(block);
            if self.tile.lanes == 1 && self.tile.vectors() > 1 {
                self.widen_by_runs(&source[block].body);
            } else {
                let grouped = self.plan_blocks(block);
                for &value in &source[block].body {
                    self.begin(value);
                    if !self.widen_with_neighbours(&grouped, value) {
                        self.instruction(value);
                    }
                }
            }
            self.out.position = source[block].position;
            if let Terminator::Return(values) = &source[block].end {
                let as_vector = vector_results && self.tile.lanes > 1;
                results = Some(values.iter().map(|&value| self.get(value, Part::default(), as_vector)).collect());
            }
            self.leave(block, after);
        }
        (self.out.block, self.out.cold) = (after, was_cold);
        let lanes = if vector_results { self.tile.lanes } else { 1 };
        results.unwrap_or_else(|| {
            source.results.iter().map(|&ty| self.out.constant(flat(ty).with_lanes(lanes), 0)).collect()
        })
    }

    fn enter(&mut self, block: Block) {
        self.occupied = self.masked.occupied.contains(block);
        let Some(widened) = self.blocks[block] else { return };
        self.out.block = widened;
        self.out.function[widened].unroll = self.source[block].unroll;
        for &param in &self.source[block].params {
            let ty = self.widened_type(param);
            self.define(param, |this, _| this.out.function.add_param(widened, ty));
        }
    }

    fn leave(&mut self, block: Block, after: Block) {
        let end = match &self.source[block].end {
            Terminator::Jump(edge) => Terminator::Jump(self.edge(edge)),
            Terminator::Branch(condition, edges) => {
                debug_assert!(!self.shapes[*condition].spread().any(), "a divergent branch was not linearized");
                Terminator::Branch(
                    self.scalar(*condition, Part::default()),
                    edges.each_ref().map(|edge| self.edge(edge)),
                )
            }
            Terminator::Return(_) | Terminator::Unreachable => Terminator::Jump(Edge::new(after, &[])),
        };
        self.out.b().end(end);
    }

    fn edge(&mut self, edge: &Edge) -> Edge {
        let mut args = Values::new();
        for (&arg, &param) in edge.args.iter().zip(&self.source[edge.block].params) {
            let shape = self.shapes[param];
            for part in self.tile.on(shape.axes).parts() {
                args.push(self.get(arg, part, shape.is_varying()));
            }
        }
        Edge { block: self.blocks[edge.block].expect("no edge leads to the entry"), args }
    }

    fn begin(&mut self, instruction: Value) {
        let data = &self.source[instruction];
        let space = data.args.first().and_then(|&address| self.source.ty(address).space());
        (self.out.position, self.in_scratch) = (data.position, matches!(space, Some(Space::Local | Space::Private)));
    }

    fn instruction(&mut self, value: Value) {
        let data = &self.source[value];
        match data.op {
            Op::Load(access) => self.load(value, access),
            Op::Store(_) if let Some(handover) = Handover::set_by(self.source, value) => {
                self.hand_over(value, handover)
            }
            Op::Store(access) => self.store(value, access),
            Op::Atomic { .. } => self.atomic(value),
            Op::Call(callee) => self.call(value, callee),
            Op::Host | Op::Notify | Op::Service => self.host(value),
            Op::Result(index) => self.result(value, index),
            Op::Ballot => self.ballot(value),
            Op::Clock(_) => self.define(value, |this, _| {
                let now = this.out.b().emit(data.op, Type::I64, &[]);
                if this.shapes[value].is_varying() { this.out.splat(now, this.tile.lanes) } else { now }
            }),
            Op::SubGroupShuffle => self.sub_group_shuffle(value),
            Op::Reduce(_) => self.define(value, |this, _| {
                let mask = this.mask_over(data.args[0], Spread::NONE, Part::default());
                this.out.reduce(Binary::Or, mask)
            }),
            Op::Fence { .. } => _ = self.out.b().emit(data.op, Type::VOID, &[]),
            Op::Prefetch if self.shapes[data.args[0]].is_uniform() => {
                let address = self.scalar(data.args[0], Part::default());
                self.out.b().emit(Op::Prefetch, Type::VOID, &[address]);
            }
            // A group runs on one thread, and a sub-group in step.
            Op::Barrier(_) | Op::Prefetch => {}
            Op::Cast(Cast::Space) => self.define(value, |this, part| this.like(data.args[0], part, value)),
            Op::GlobalAddr(_) => self.define(value, |this, _| {
                let address = this.out.b().emit(data.op, data.ty, &[]);
                this.out.b().cast(Cast::Space, flat(data.ty), address)
            }),
            op => {
                assert!(op.is_pure(), "the CPU has no {op:?}");
                self.define_pure(value, |this, part| this.arithmetic(value, part));
            }
        }
    }

    fn arithmetic(&mut self, value: Value, part: Part) -> Value {
        if let Some(result) = self.divide_by_shared(value, part) {
            return result;
        }
        let data = &self.source[value];
        let args = data.args.iter().enumerate().map(|(at, &arg)| {
            let chooses_whole_vectors = data.op == Op::Select && at == 0 && self.shapes[arg].is_uniform();
            if chooses_whole_vectors { self.scalar(arg, part) } else { self.like(arg, part, value) }
        });
        let args: Values = args.collect();
        let ty = self.widened_type(value);
        // Inactive work-items compute too, and the source promised nothing about them.
        let flags = data.flags - ochre_ir::Flags::NO_SIGNED_WRAP;
        self.out.b().emit_with(data.op, ty, flags, &args)
    }

    /// All work-items agree on the value, though the shapes in one region may not show that.
    fn hand_over(&mut self, store: Value, handover: Handover) {
        let (variable, axes) = (self.handovers[handover], self.shapes[self.source[store].args[1]].axes);
        for part in self.tile.on(axes).parts() {
            let mut value = self.last_stored(store, axes, part);
            if let Some(any) = self.anyone(store, axes, part) {
                let old = self.out.read(variable);
                value = self.out.b().select(any, value, old);
            }
            self.out.define(variable, value);
        }
    }

    /// Whether what becomes of the instruction at hand is to be reported.
    fn is_explained(&self) -> bool {
        self.masked.is_explained && !self.out.cold
    }

    fn remark(&self, access: Value, form: Form) {
        if self.is_explained() {
            remark::access(self.source, self.shapes, access, form);
        }
    }

    fn widened_type(&self, value: Value) -> Type {
        flat(self.source.ty(value)).with_lanes(if self.shapes[value].is_varying() { self.tile.lanes } else { 1 })
    }

    /// Computes a value in each part in which it differs.
    fn define(&mut self, value: Value, mut compute: impl FnMut(&mut Self, Part) -> Value) {
        let parts = self.tile.on(self.shapes[value].axes).parts();
        let held: smallvec::SmallVec<[Widened; 4]> = parts
            .map(|part| {
                let value = compute(self, part);
                self.end_part(part);
                Widened { value, block: self.out.block, spelled_out: None }
            })
            .collect();
        self.first[value] = self.held.len() as u32;
        self.held.extend(held);
    }

    fn place(&self, value: Value, part: Part) -> usize {
        self.first[value] as usize + self.tile.index(self.shapes[value].axes, part)
    }

    /// Lane 0 of a value whose lanes do not vary.
    fn scalar(&mut self, value: Value, part: Part) -> Value {
        debug_assert!(!self.shapes[value].is_varying());
        match self.source[value].op {
            Op::Const(bits) => self.out.constant(flat(self.source.ty(value)), bits),
            // Code may branch on it when no work-item is active.
            Op::Undef => self.out.constant(flat(self.source.ty(value)), 0),
            _ => self.held[self.place(value, part)].value,
        }
    }

    fn vector(&mut self, value: Value, part: Part) -> Value {
        let ty = flat(self.source.ty(value)).with_lanes(self.tile.lanes);
        match self.source[value].op {
            Op::Const(bits) => return self.out.constant(ty, bits),
            Op::Undef if ty.lane() == Type::BOOL => return self.out.constant(ty, 0),
            Op::Undef => return self.out.function.undef(ty),
            _ => {}
        }
        let place = self.place(value, part);
        let held = self.held[place];
        let Some(step) = self.shapes[value].step().filter(|_| ty.is_vector()) else { return held.value };
        let vector = held.spelled_out.unwrap_or_else(|| self.out.strided(held.block, held.value, step, ty.lanes));
        self.held[place].spelled_out = Some(vector);
        vector
    }

    fn get(&mut self, value: Value, part: Part, as_vector: bool) -> Value {
        if as_vector { self.vector(value, part) } else { self.scalar(value, part) }
    }

    /// A value as a vector if `model` is one, and otherwise as a scalar.
    fn like(&mut self, value: Value, part: Part, model: Value) -> Value {
        self.get(value, part, self.shapes[model].is_varying())
    }

    /// The axes on which any of an instruction's arguments differs, its mask included.
    fn axes_of_arguments(&self, instruction: Value) -> Spread {
        self.source[instruction].args.iter().fold(Spread::NONE, |all, &arg| all | self.shapes[arg].axes)
    }

    fn mask_argument(&self, instruction: Value) -> Value {
        *self.source[instruction].args.last().expect("the linearizer appends the mask")
    }

    /// Whether a mask holds in any of the parts that something which differs only on `axes` takes for `part`.
    fn mask_over(&mut self, mask: Value, axes: Spread, part: Part) -> Value {
        let (tile, own) = (self.tile, self.shapes[mask].axes);
        let shared = own.without(own.without(axes));
        let alike = tile.on(own).parts().filter(|&other| tile.index(shared, other) == tile.index(shared, part));
        let mut masks: Values = alike.map(|other| self.like(mask, other, mask)).collect();
        while masks.len() > 1 {
            let or = |pair: &[Value]| pair[1..].iter().fold(pair[0], |a, &b| self.out.b().binary(Binary::Or, a, b));
            masks = masks.chunks(2).map(or).collect();
        }
        masks[0]
    }

    /// The mask of an instruction that is carried out once for all the parts that agree on `axes`.
    fn mask(&mut self, instruction: Value, axes: Spread, part: Part) -> Mask {
        let mask = self.mask_argument(instruction);
        let shape = self.shapes[mask];
        if self.source.as_constant(mask) == Some(1) || (shape.is_uniform() && self.is_sure(instruction, axes)) {
            return Mask::All;
        }
        let value = self.mask_over(mask, axes, part);
        if shape.is_varying() { Mask::Lanes(value) } else { Mask::Whole(value) }
    }

    fn is_sure(&self, instruction: Value, axes: Spread) -> bool {
        self.occupied && !self.shapes[self.mask_argument(instruction)].axes.has(axes)
    }

    /// Whether any work-item takes part in such an instruction, unless that is sure.
    fn anyone(&mut self, instruction: Value, axes: Spread, part: Part) -> Option<Value> {
        if self.is_sure(instruction, axes) {
            return None;
        }
        match self.mask(instruction, axes, part) {
            Mask::All => None,
            Mask::Whole(any) => Some(any),
            Mask::Lanes(mask) => Some(self.out.reduce(Binary::Or, mask)),
        }
    }

    fn mask_vector(&mut self, mask: Mask) -> Value {
        match mask {
            Mask::All => self.out.constant(Type::BOOL.with_lanes(self.tile.lanes), 1),
            Mask::Whole(any) => self.out.splat(any, self.tile.lanes),
            Mask::Lanes(mask) => mask,
        }
    }
}
