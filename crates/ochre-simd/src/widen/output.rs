//! The vector function being written, with the constructs that the widener and the loops round it share.

use ochre_ir::ssa::{Variable, Variables};
use ochre_ir::{
    Access, Binary, Block, Builder, Cast, Compare, Edge, Effort, Function, Op, Optimization, Optimizations,
};
use ochre_ir::{Position, SlotData, Space, Terminator, Type, Unary, Value, Values};
use rustc_hash::FxHashMap;

use crate::components::Parts;
use crate::lower::bits::resize;
use crate::{Config, Machine};

/// The one type of pointers in vector code: the CPU has one address space.
pub const POINTER: Type = Type::ptr(Space::Generic);

/// The bytes of the largest vector.
pub const VECTOR_BUFFER: u64 = 8 * crate::WARP_SIZE as u64;

pub fn flat(ty: Type) -> Type {
    if ty.space().is_some() { POINTER.with_lanes(ty.lanes) } else { ty }
}

pub struct Output {
    pub function: Function,
    pub variables: Variables,
    pub block: Block,
    pub position: Position,
    pub machine: &'static Machine,
    pub effort: Effort,
    disabled: Optimizations,
    /// The launch record, in the kernel's function.
    pub record: Option<Value>,
    /// The table of deferred additions, if the kernel has one.
    pub pending: Option<crate::widen::Pending>,
    /// Whether blocks added now are rarely run.
    pub cold: bool,
    /// With one lane, the work-item of its tile that an instruction is for, if it may be part of a vector.
    pub parts: Parts,
    fields: FxHashMap<(Type, i64), Value>,
    lists: FxHashMap<Box<[u64]>, ochre_ir::LaneList>,
    buffers: FxHashMap<&'static str, Value>,
}

impl Output {
    /// The entry block is kept for what is computed once; writing starts in the next.
    pub fn new(mut function: Function, Config { machine, effort, disabled, .. }: Config) -> Output {
        let block = function.add_block();
        function[Function::ENTRY].end = Terminator::Jump(Edge::new(block, &[]));
        let (fields, lists, buffers) = Default::default();
        let (variables, position) = (Variables::new(), Position::NONE);
        Output {
            function,
            variables,
            block,
            position,
            machine,
            effort,
            disabled,
            record: None,
            pending: None,
            cold: false,
            parts: Parts::new(),
            fields,
            lists,
            buffers,
        }
    }

    pub fn allows(&self, optimization: Optimization) -> bool {
        !self.disabled.contains(optimization)
    }

    pub fn finish(mut self) -> (Function, Parts) {
        self.variables.finish(&mut self.function);
        (self.function, self.parts)
    }

    pub fn b(&mut self) -> Builder<'_> {
        self.at(self.block)
    }

    /// Appends to any block, even one that has been ended.
    pub fn at(&mut self, block: Block) -> Builder<'_> {
        Builder { function: &mut self.function, block, position: self.position }
    }

    pub fn add_block(&mut self) -> Block {
        let block = self.function.add_block();
        self.function[block].cold = self.cold;
        block
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.function.constant(ty, bits)
    }

    pub fn read(&mut self, variable: Variable) -> Value {
        self.variables.read(&mut self.function, self.block, variable)
    }

    pub fn define(&mut self, variable: Variable, value: Value) {
        self.variables.define(self.block, variable, value);
    }

    /// A field of the launch record, read once.
    pub fn field(&mut self, ty: Type, offset: i64) -> Value {
        if let Some(&value) = self.fields.get(&(ty, offset)) {
            return value;
        }
        let record = self.record.expect("only the kernel's function reads fields");
        let mut entry = self.at(Function::ENTRY);
        let address = entry.offset(record, offset);
        let value = entry.load(ty, address, Access { invariant: true, ..Access::aligned(1) });
        self.fields.insert((ty, offset), value);
        value
    }

    /// Room on the stack for one vector, shared by all who use the same name.
    pub fn buffer(&mut self, name: &'static str) -> Value {
        self.buffer_of(name, VECTOR_BUFFER)
    }

    /// As [`Output::buffer`], with one size for each name.
    pub fn buffer_of(&mut self, name: &'static str, size: u64) -> Value {
        if let Some(&address) = self.buffers.get(name) {
            return address;
        }
        let address = self.reserve(name, size);
        self.buffers.insert(name, address);
        address
    }

    pub fn reserve(&mut self, name: &str, size: u64) -> Value {
        let slot = self.function.slots.push(SlotData { name: name.into(), size, align: 64 });
        let mut entry = self.at(Function::ENTRY);
        let address = entry.emit(Op::SlotAddr(slot), Type::ptr(Space::Private), &[]);
        entry.cast(Cast::Space, POINTER, address)
    }

    /// Somewhere for the accesses of inactive work-items to go.
    pub fn nowhere(&mut self) -> Value {
        self.buffer("nowhere")
    }

    fn list(&mut self, lanes: impl IntoIterator<Item = u64>) -> ochre_ir::LaneList {
        let lanes: Box<[u64]> = lanes.into_iter().collect();
        *self.lists.entry(lanes).or_insert_with_key(|lanes| self.function.lane_lists.push(lanes.clone()))
    }

    /// The constant vector with `lane(i)` in lane `i`.
    pub fn vector_constant(&mut self, ty: Type, lane: impl Fn(u64) -> u64) -> Value {
        let first = lane(0) & ty.mask();
        if (1..ty.lanes.into()).all(|at| lane(at) & ty.mask() == first) {
            return self.constant(ty, first);
        }
        let list = self.list((0..ty.lanes.into()).map(|at| lane(at) & ty.mask()));
        self.function.literal(Op::Lanes(list), ty)
    }

    /// A vector of `lanes` lanes, where lane `i` is lane `pick(i)` of `a` and `b` end to end.
    pub fn shuffle(&mut self, a: Value, b: Value, lanes: u16, pick: impl Fn(u64) -> u64) -> Value {
        let (ty, list) = (self.ty(a).with_lanes(lanes), self.list((0..lanes.into()).map(pick)));
        self.b().emit(Op::Shuffle(list), ty, &[a, b])
    }

    pub fn splat(&mut self, scalar: Value, lanes: u16) -> Value {
        self.strided(self.block, scalar, 0, lanes)
    }

    /// The vector that starts with `first` and rises by `step`, computed in `block`.
    pub fn strided(&mut self, block: Block, first: Value, step: i64, lanes: u16) -> Value {
        let ty = self.ty(first).with_lanes(lanes);
        let rise = |lane: u64| lane.wrapping_mul(step as u64);
        if let Some(bits) = self.function.as_constant(first).filter(|_| step == 0 || ty.is_int()) {
            return self.vector_constant(ty, |lane| bits.wrapping_add(rise(lane)));
        }
        let same = self.at(block).emit(Op::Splat, ty, &[first]);
        if step == 0 {
            return same;
        }
        let steps = self.vector_constant(Type::int(ty.bits()).with_lanes(lanes), rise);
        if ty.is_int() { self.at(block).binary(Binary::Add, same, steps) } else { self.at(block).ptr_add(same, steps) }
    }

    pub fn extract(&mut self, vector: Value, lane: u64) -> Value {
        let (ty, lane) = (self.ty(vector).lane(), self.constant(Type::I32, lane));
        self.b().emit(Op::Extract, ty, &[vector, lane])
    }

    /// All lanes as scalars. Integers of 32 bits leave the vector in pairs, which takes fewer instructions.
    pub fn take_apart(&mut self, vector: Value) -> Vec<Value> {
        /// LLVM makes all the loads before their first use, and more would not fit in the scalar registers.
        const MOST_RELOADED: u16 = 8;
        let ty = self.ty(vector);
        if ty.lanes <= MOST_RELOADED
            && let Some(lanes) = self.reload_lanes(vector)
        {
            return lanes;
        }
        if ty.lane() != Type::I32 || ty.lanes < 4 {
            return (0..ty.lanes.into()).map(|lane| self.extract(vector, lane)).collect();
        }
        let pairs = self.b().cast(Cast::Bits, Type::I64.with_lanes(ty.lanes / 2), vector);
        let halves = self.take_apart(pairs).into_iter().flat_map(|pair| {
            let high = self.b().binary_with_constant(Binary::AShr, pair, 32);
            [pair, high].map(|half| self.b().cast(Cast::Trunc, Type::I32, half))
        });
        halves.collect()
    }

    /// Reads each lane of a vector again, if it came from memory that cannot change. That is cheaper than extracting it.
    fn reload_lanes(&mut self, vector: Value) -> Option<Vec<Value>> {
        let (op, ty, &source) = (self.function[vector].op, self.ty(vector), self.function[vector].args.first()?);
        match op {
            Op::Cast(cast @ (Cast::ZExt | Cast::SExt)) => {
                let narrow = self.reload_lanes(source)?;
                Some(narrow.into_iter().map(|lane| self.b().cast(cast, ty.lane(), lane)).collect())
            }
            Op::Load(access) if access.invariant && !access.volatile && ty.bits() >= 8 => {
                let size = ty.lane().bytes();
                let each = (0..u64::from(ty.lanes)).map(|lane| {
                    let address = self.b().offset(source, (lane * size) as i64);
                    self.b().load(ty.lane(), address, access.at(size))
                });
                Some(each.collect())
            }
            _ => None,
        }
    }

    pub fn reduce(&mut self, op: Binary, vector: Value) -> Value {
        let ty = self.ty(vector);
        if ty.is_vector() { self.b().emit(Op::Reduce(op), ty.lane(), &[vector]) } else { vector }
    }

    /// A mask as an `I32` with a bit for each lane.
    pub fn mask_bits(&mut self, mut mask: Value) -> Value {
        let ty = self.ty(mask);
        if ty.lanes < 8 {
            let (none, lanes) = (self.constant(ty, 0), u64::from(ty.lanes));
            mask = self.shuffle(mask, none, 8, |lane| lane.min(lanes));
        }
        let bits = self.b().cast(Cast::Bits, Type::int(ty.lanes.max(8).into()), mask);
        resize(&mut self.b(), bits, Type::I32)
    }

    /// Runs code for each bit that is set in an `I32`, from the lowest, and gives it the bit's number as an `I64`.
    pub fn for_each_lane(&mut self, lanes: Value, body: impl FnOnce(&mut Output, Value)) {
        let [header, turn, after] = [(); 3].map(|()| self.add_block());
        let (left, none) = (self.function.add_param(header, Type::I32), self.constant(Type::I32, 0));
        self.b().jump(header, &[lanes]);
        self.block = header;
        let more = self.b().compare(Compare::Ne, left, none);
        self.b().branch(more, turn, after);
        self.block = turn;
        let lane = self.b().unary(Unary::Ctz, left);
        let lane = self.b().cast(Cast::ZExt, Type::I64, lane);
        body(self, lane);
        let below = self.b().binary_with_constant(Binary::Sub, left, 1);
        let rest = self.b().binary(Binary::And, left, below);
        self.b().jump(header, &[rest]);
        self.block = after;
    }

    /// Runs one of two stretches of code, and gives the values of the one that ran.
    pub fn either(&mut self, condition: Value, mut arm: impl FnMut(&mut Output, bool) -> Values) -> Values {
        let mut fork = self.open_either(condition);
        while let Some(taken) = self.next_arm(&mut fork) {
            let values = arm(self, taken);
            self.close_arm(&fork, &values);
        }
        self.close_either(fork)
    }

    pub fn open_either(&mut self, condition: Value) -> Fork {
        let [then, otherwise, after] = [(); 3].map(|()| self.add_block());
        self.b().branch(condition, then, otherwise);
        Fork { arms: [(then, true), (otherwise, false)].into_iter(), after }
    }

    /// Goes to the start of the next arm, and tells whether the condition holds there.
    pub fn next_arm(&mut self, fork: &mut Fork) -> Option<bool> {
        let (block, taken) = fork.arms.next()?;
        self.block = block;
        Some(taken)
    }

    pub fn close_arm(&mut self, fork: &Fork, values: &[Value]) {
        if self.function[fork.after].params.is_empty() {
            values.iter().for_each(|&value| _ = self.function.add_param(fork.after, self.function.ty(value)));
        }
        self.b().jump(fork.after, values);
    }

    pub fn close_either(&mut self, fork: Fork) -> Values {
        self.block = fork.after;
        self.function[fork.after].params.iter().copied().collect()
    }

    /// Starts a loop that counts `start`, `start + step` and so on below `end`. It runs at least once.
    pub fn open_count(&mut self, start: Value, end: Value, step: u64) -> Counter {
        if let [Some(start_bits), Some(end_bits)] = [start, end].map(|bound| self.function.as_constant(bound))
            && end_bits - start_bits <= step
        {
            return Counter { value: start, header: None, end, step };
        }
        let header = self.add_block();
        self.function[header].unroll = ochre_ir::Unroll::Never;
        self.b().jump(header, &[start]);
        self.block = header;
        Counter { value: self.function.add_param(header, Type::I64), header: Some(header), end, step }
    }

    pub fn close_count(&mut self, counter: Counter) {
        let Some(header) = counter.header else { return };
        let (next, after) = (self.b().binary_with_constant(Binary::Add, counter.value, counter.step), self.add_block());
        let more = self.b().compare(Compare::ULt, next, counter.end);
        self.b().end(Terminator::Branch(more, [Edge::new(header, &[next]), Edge::new(after, &[])]));
        self.block = after;
    }
}

pub struct Fork {
    arms: std::array::IntoIter<(Block, bool), 2>,
    after: Block,
}

pub struct Counter {
    pub value: Value,
    /// Absent if the loop makes one trip.
    header: Option<Block>,
    end: Value,
    step: u64,
}
