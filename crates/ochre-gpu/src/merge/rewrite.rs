//! Writes the function that runs a thread's work-items.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use ochre_ir::analysis::Spread;
use ochre_ir::{Binary, Block, Builder, Cast, Compare, Edge, Flags, Function, Global, GlobalId, Id, Op, Slot};
use ochre_ir::{Terminator, Type, Value, Values};
use rustc_hash::FxHashMap;

use super::FixedRange;
use super::lockstep::{Divergence, Lockstep};
use super::outline::Outline;
use super::tiles::is_local_object;
use crate::Among;

/// A work-item's coordinates among its thread's, along each dimension.
type Coordinates = [u32; 3];

/// The coordinates of the instance that serves a work-item, for what differs only along `axes`.
fn project(coordinates: Coordinates, axes: Spread) -> Coordinates {
    std::array::from_fn(|dim| coordinates[dim] * u32::from(axes.has(Spread::axis(dim))))
}

/// The work-item that code is being written for.
#[derive(Clone, Copy)]
enum WorkItem {
    At(Coordinates),
    /// The one that a loop over them has reached. Its coordinates are in these `I32` values.
    Current([Value; 3]),
}

pub fn rewrite(
    globals: &mut PrimaryMap<GlobalId, Global>,
    outline: &Outline,
    lockstep: &Lockstep,
    range: &FixedRange,
) -> Function {
    // The old blocks stay in the arena, unreachable, and the old constants serve the new code too.
    let mut new = outline.function.clone();
    new[Function::ENTRY] = Default::default();
    let mut rewriter = Rewriter {
        old: &outline.function,
        new,
        globals,
        outline,
        lockstep,
        range,
        labels: SecondaryMap::with_default(Function::ENTRY),
        instances: FxHashMap::default(),
        slots: FxHashMap::default(),
        variables: FxHashMap::default(),
        one_by_one: None,
    };
    rewriter.run();
    rewriter.new
}

struct Rewriter<'a> {
    old: &'a Function,
    new: Function,
    globals: &'a mut PrimaryMap<GlobalId, Global>,
    outline: &'a Outline,
    lockstep: &'a Lockstep,
    range: &'a FixedRange,
    /// The new block for each that runs in lockstep.
    labels: SecondaryMap<Block, Block>,
    /// The instances of lockstep values. A coordinate is 0 along the dimensions where the value does not differ.
    instances: FxHashMap<(Value, Coordinates), Value>,
    slots: FxHashMap<(Slot, Coordinates), Slot>,
    variables: FxHashMap<(GlobalId, Coordinates), GlobalId>,
    /// Where a guard goes when the work-items disagree.
    one_by_one: Option<Block>,
}

/// Values of blocks that were copied for one work-item.
type Copies = FxHashMap<Value, Value>;

impl Rewriter<'_> {
    /// The coordinates of each instance of what differs along `axes`.
    fn all_coordinates(&self, axes: Spread) -> Vec<Coordinates> {
        let [x, y, z] =
            [0, 1, 2].map(|dim| if axes.has(Spread::axis(dim)) { self.lockstep.schedule.factors[dim] } else { 1 });
        (0..x * y * z).map(|index| [index % x, index / x % y, index / x / y]).collect()
    }

    fn coordinates_of(&self, value: Value) -> Vec<Coordinates> {
        self.all_coordinates(self.lockstep.axes(value))
    }

    fn key(&self, value: Value, coordinates: Coordinates) -> (Value, Coordinates) {
        (value, project(coordinates, self.lockstep.axes(value)))
    }

    fn find(&self, value: Value, item: WorkItem, own: &Copies) -> Value {
        match (own.get(&value), item) {
            (Some(&copy), _) => copy,
            (None, WorkItem::At(coordinates)) if !self.old[value].op.is_literal() => {
                self.instances[&self.key(value, coordinates)]
            }
            (None, _) => value,
        }
    }

    fn add_block_like(&mut self, old: Block) -> Block {
        let block = self.new.add_block();
        (self.new[block].cold, self.new[block].unroll) = (self.old[old].cold, self.old[old].unroll);
        block
    }

    fn run(&mut self) {
        let (old, lockstep) = (self.old, self.lockstep);
        for &block in &lockstep.blocks[1..] {
            self.labels[block] = self.add_block_like(block);
            for &param in &old[block].params {
                for coordinates in self.coordinates_of(param) {
                    self.instances.insert((param, coordinates), self.new.add_param(self.labels[block], old.ty(param)));
                }
            }
        }
        for &block in &lockstep.blocks {
            let label = self.labels[block];
            // A call and its results stay together.
            for unit in old[block].body.chunk_by(|_, &next| matches!(old[next].op, Op::Result(_))) {
                for coordinates in self.coordinates_of(unit[0]) {
                    for &value in unit {
                        let instance = self.instruction(label, value, WorkItem::At(coordinates), &Copies::default());
                        self.instances.insert((value, coordinates), instance);
                    }
                }
            }
            match &lockstep.divergences[block] {
                None => self.new[label].end = self.lockstep_end(block),
                Some(Divergence::Guard) => self.guard(block),
                Some(Divergence::InTurn { blocks, join, axes }) => self.in_turn(block, blocks, *join, *axes),
            }
        }
    }

    /// The terminator, as the first work-item takes it.
    fn lockstep_end(&self, block: Block) -> Terminator {
        let find = |value, coordinates| self.find(value, WorkItem::At(coordinates), &Copies::default());
        let mut end = self.old[block].end.clone();
        if let Terminator::Branch(condition, _) = &mut end {
            *condition = find(*condition, [0; 3]);
        }
        for edge in end.edges_mut() {
            let pairs = self.old[edge.block].params.iter().zip(&edge.args);
            let args =
                pairs.flat_map(|(&param, &arg)| self.coordinates_of(param).into_iter().map(move |at| find(arg, at)));
            *edge = Edge { block: self.labels[edge.block], args: args.collect() };
        }
        end
    }

    fn guard(&mut self, block: Block) {
        let condition = self.old[block].end.operands()[0];
        let each: Vec<Value> = self
            .coordinates_of(condition)
            .iter()
            .map(|&coordinates| self.instances[&(condition, coordinates)])
            .collect();
        let (agreed, disagreed) = (self.new.add_block(), self.one_by_one.unwrap_or_else(|| self.add_one_by_one()));
        self.new[agreed].end = self.lockstep_end(block);
        let mut builder = Builder::new(&mut self.new, self.labels[block]);
        let [all, any] =
            [Binary::And, Binary::Or].map(|op| each[1..].iter().fold(each[0], |a, &b| builder.binary(op, a, b)));
        let differ = builder.binary(Binary::Xor, all, any);
        builder.branch(differ, disagreed, agreed);
    }

    /// Adds a loop that runs the whole kernel for each work-item.
    fn add_one_by_one(&mut self) -> Block {
        let schedule = self.lockstep.schedule;
        let [start, head, next, done] = [(); 4].map(|()| self.new.add_block());
        (self.new[start].cold, self.new[head].unroll) = (true, ochre_ir::Unroll::Never);
        let index = self.new.add_param(head, Type::I32);
        let mut builder = Builder::new(&mut self.new, start);
        let [zero, copies] = [0, schedule.copies()].map(|number| builder.constant(Type::I32, number.into()));
        builder.jump(head, &[zero]);
        builder.block = next;
        let following = builder.binary_with_constant(Binary::Add, index, 1);
        let more = builder.compare(Compare::ULt, following, copies);
        builder.end(Terminator::Branch(more, [Edge::new(head, &[following]), Edge::new(done, &[])]));
        builder.block = done;
        builder.ret(&[]);

        builder.block = head;
        let coordinates = [0, 1, 2].map(|dim| {
            let step: u32 = schedule.factors[..dim].iter().product();
            let steps = builder.binary_with_constant(Binary::LShr, index, step.ilog2().into());
            builder.binary_with_constant(Binary::And, steps, (schedule.factors[dim] - 1).into())
        });
        let mut exists = builder.constant(Type::BOOL, 1);
        for dim in (0..3).filter(|&dim| self.range.is_ragged(schedule, dim)) {
            let group = scaled_id(&mut builder, Id::Group, dim, schedule.factors[dim]);
            let group = builder.binary(Binary::Add, group, coordinates[dim]);
            let groups = builder.constant(Type::I32, self.range.groups[dim].into());
            let inside = builder.compare(Compare::ULt, group, groups);
            exists = builder.binary(Binary::And, exists, inside);
        }
        let (&exit, blocks) =
            (self.old.blocks.keys().next_back().as_ref().expect("there is an exit"), self.outline.cfg.order());
        let blocks: Vec<Block> = blocks.iter().copied().filter(|&block| block != exit).collect();
        let labels = self.copy_blocks(&blocks, (exit, next), WorkItem::Current(coordinates), &mut Copies::default());
        labels.values().chain([&head]).for_each(|&block| self.new[block].cold = true);
        Builder::new(&mut self.new, head).branch(exists, labels[&Function::ENTRY], next);
        *self.one_by_one.insert(start)
    }

    fn in_turn(&mut self, branch: Block, blocks: &[Block], join: Block, axes: Spread) {
        let (old, mut from, mut results) = (self.old, self.labels[branch], FxHashMap::default());
        for coordinates in self.all_coordinates(axes) {
            let (done, mut own) = (self.new.add_block(), Copies::default());
            for &param in &old[join].params {
                results.insert((param, coordinates), self.new.add_param(done, old.ty(param)));
            }
            let labels = self.copy_blocks(blocks, (join, done), WorkItem::At(coordinates), &mut own);
            self.new[from].end = self.copy_end(branch, &labels, WorkItem::At(coordinates), &Copies::default());
            from = done;
        }
        let instances = old[join]
            .params
            .iter()
            .flat_map(|&param| self.coordinates_of(param).into_iter().map(move |at| (param, at)));
        let args = instances.map(|(param, at)| results[&(param, project(at, axes))]);
        self.new[from].end = Terminator::Jump(Edge { block: self.labels[join], args: args.collect() });
    }

    /// Copies blocks for one work-item, with the edges to `way_out.0` led to `way_out.1`. Returns each block's copy.
    fn copy_blocks(
        &mut self,
        blocks: &[Block],
        way_out: (Block, Block),
        item: WorkItem,
        own: &mut Copies,
    ) -> FxHashMap<Block, Block> {
        let (old, mut labels) = (self.old, FxHashMap::from_iter([way_out]));
        for &block in blocks {
            let copy = self.add_block_like(block);
            own.extend(old[block].params.iter().map(|&param| (param, self.new.add_param(copy, old.ty(param)))));
            labels.insert(block, copy);
        }
        for &block in blocks {
            for &value in &old[block].body {
                own.insert(value, self.instruction(labels[&block], value, item, own));
            }
            self.new[labels[&block]].end = self.copy_end(block, &labels, item, own);
        }
        labels
    }

    fn copy_end(&self, block: Block, labels: &FxHashMap<Block, Block>, item: WorkItem, own: &Copies) -> Terminator {
        let mut end = self.old[block].end.clone();
        end.uses_mut().for_each(|value| *value = self.find(*value, item, own));
        end.edges_mut().iter_mut().for_each(|edge| edge.block = labels[&edge.block]);
        end
    }

    fn instruction(&mut self, block: Block, value: Value, item: WorkItem, own: &Copies) -> Value {
        let (data, schedule) = (&self.old[value], self.lockstep.schedule);
        let args: Values = data.args.iter().map(|&arg| self.find(arg, item, own)).collect();
        // Work-items that run one by one can all use the first one's objects.
        let coordinates = if let WorkItem::At(coordinates) = item { coordinates } else { [0; 3] };
        let coordinates = project(coordinates, self.lockstep.axes(value));
        let has_own_local = schedule.among == Among::Groups && is_local_object(data);
        let op = match data.op {
            Op::Id(id, dim) => return self.id(block, id, dim.into(), item),
            Op::SlotAddr(slot) => {
                let copy = || self.new.slots.push(self.old.slots[slot].clone());
                Op::SlotAddr(*self.slots.entry((slot, coordinates)).or_insert_with(copy))
            }
            Op::GlobalAddr(variable) if has_own_local => {
                let copy = || self.globals.push(self.globals[variable].clone());
                Op::GlobalAddr(*self.variables.entry((variable, coordinates)).or_insert_with(copy))
            }
            op => op,
        };
        let mut builder = Builder { function: &mut self.new, block, position: data.position };
        let instance = builder.emit_with(op, data.ty, data.flags, &args);
        if has_own_local && matches!(op, Op::Argument(_)) {
            let group = coordinates[0] + schedule.factors[0] * (coordinates[1] + schedule.factors[1] * coordinates[2]);
            return builder.offset(instance, (group * self.range.local_arguments_stride).into());
        }
        instance
    }

    /// A work-item's id, as a sum that ends with its coordinates, so that neighbours' ids differ by a visible constant.
    fn id(&mut self, block: Block, id: Id, dim: usize, item: WorkItem) -> Value {
        let (schedule, range) = (self.lockstep.schedule, self.range);
        let builder = &mut Builder::new(&mut self.new, block);
        let number = |builder: &mut Builder, number: u32| builder.constant(Type::I32, number.into());
        let coordinates = match item {
            WorkItem::At(coordinates) => number(builder, coordinates[dim]),
            WorkItem::Current(coordinates) => coordinates[dim],
        };
        let zero = number(builder, 0);
        let (local_step, mut group_step) =
            if schedule.among == Among::Items { (coordinates, zero) } else { (zero, coordinates) };
        let local = scaled_id(builder, Id::Local, dim, schedule.factors_among(Among::Items)[dim]);
        let mut group = scaled_id(builder, Id::Group, dim, schedule.factors_among(Among::Groups)[dim]);
        if range.is_ragged(schedule, dim) {
            let own = exactly(builder, Binary::Add, group, std::mem::replace(&mut group_step, zero));
            group = builder.binary_with_constant(Binary::UMin, own, (range.groups[dim] - 1).into());
        }
        let [size, first] = [range.local_size[dim], range.first_group[dim]].map(|field| number(builder, field));
        let terms = match id {
            Id::Local => vec![local, local_step],
            Id::Group => vec![group, first, group_step],
            Id::Global => {
                let start = number(builder, range.offset[dim] + range.first_group[dim] * range.local_size[dim]);
                let [groups, steps] = [group, group_step].map(|groups| exactly(builder, Binary::Mul, groups, size));
                vec![groups, local, start, steps, local_step]
            }
        };
        let sum = terms[1..].iter().fold(terms[0], |sum, &term| exactly(builder, Binary::Add, sum, term));
        builder.cast(Cast::ZExt, Type::I64, sum)
    }
}

/// The id of the thread or block, times `factor`.
fn scaled_id(builder: &mut Builder, id: Id, dim: usize, factor: u32) -> Value {
    let wide = builder.emit(Op::Id(id, dim as u8), Type::I64, &[]);
    let (id, factor) = (builder.cast(Cast::Trunc, Type::I32, wide), builder.constant(Type::I32, factor.into()));
    exactly(builder, Binary::Mul, id, factor)
}

fn exactly(builder: &mut Builder, op: Binary, a: Value, b: Value) -> Value {
    builder.emit_with(Op::Binary(op), Type::I32, Flags::NO_SIGNED_WRAP, &[a, b])
}
