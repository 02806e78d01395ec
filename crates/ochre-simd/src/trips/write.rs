//! Writes the function that runs a loop's whole vectors of trips, and the call to it before the loop.
//!
//! The function takes a trip's lane, the number of trips, the totals and sequences, and the values from outside the
//! loop. It returns the totals and sequences. Inside a trip, a state of a total is the list of its steps' operands.

use ochre_ir::analysis::{CountedExit, Counter};
use ochre_ir::{Binary, Block, Builder, Cast, Compare, Edge, FuncId, Function, Linkage, Op, Terminator, Type};
use ochre_ir::{Unroll, Value, Values};
use rustc_hash::FxHashMap;

use super::Candidate;
use super::totals::Total;
use crate::lower::bits::resize;

/// What the caller has to know of its loop.
pub struct Entry {
    preheader: Block,
    exit: CountedExit,
    counters: Vec<Counter>,
    /// See [`Candidate::carried`].
    carried: Vec<usize>,
    used: Vec<Value>,
}

impl Entry {
    /// The loop then starts at the first trip that is left.
    pub fn call(&self, function: &mut Function, callee: FuncId, lanes: u16) {
        let Edge { block: header, args: first } = function[self.preheader].end.edges()[0].clone();
        let [vectors, rest] = [(); 2].map(|()| function.add_block());
        let starts = Values::from_iter(first.iter().map(|&value| function.add_param(rest, function.ty(value))));
        let mut builder = Builder { position: function[header].position, function, block: self.preheader };
        let trips = count_trips(&mut builder, &self.exit);
        let trips = builder.binary_with_constant(Binary::And, trips, !(u64::from(lanes) - 1));
        let (none, lane) = (builder.constant(Type::I64, 0), builder.constant(Type::I32, 0));
        let any = builder.compare(Compare::Ne, trips, none);
        builder.end(Terminator::Branch(any, [Edge::new(vectors, &[]), Edge::new(rest, &first)]));

        builder.block = vectors;
        let carried = Vec::from_iter(self.carried.iter().map(|&index| first[index]));
        let types = Vec::from_iter(carried.iter().map(|&value| builder.ty(value)));
        let results = builder.call(callee, &[&[lane, trips], &carried[..], &self.used].concat(), &types);
        let mut after = first;
        self.carried.iter().zip(results).for_each(|(&index, result)| after[index] = result);
        for counter in &self.counters {
            after[counter.index] = advance(&mut builder, counter.first, counter.step.operation(), trips);
        }
        builder.jump(rest, &after);
        builder.block = rest;
        builder.jump(header, &starts);
        function[header].unroll = Unroll::Never;
    }
}

fn count_trips(builder: &mut Builder, exit: &CountedExit) -> Value {
    let (first, bound) = (exit.counter.first, exit.bound);
    let (low, high) = if exit.bound_first { (bound, first) } else { (first, bound) };
    let step = exit.counter.step.constant(builder.function).expect("the trips can be counted").unsigned_abs();
    let distance = builder.binary(Binary::Sub, high, low);
    let distance = resize(builder, distance, Type::I64);
    let is_strict = matches!(exit.compare, Compare::SLt | Compare::ULt);
    let to_last = builder.binary_with_constant(Binary::Sub, distance, is_strict.into());
    let last = builder.binary_with_constant(Binary::UDiv, to_last, step);
    let (trips, none) = (builder.binary_with_constant(Binary::Add, last, 1), builder.constant(Type::I64, 0));
    let is_entered = builder.compare(exit.compare, low, high);
    builder.select(is_entered, trips, none)
}

/// A counter after so many trips.
fn advance(builder: &mut Builder, first: Value, (op, step): (Binary, Value), trips: Value) -> Value {
    let trips = resize(builder, trips, builder.ty(step));
    let distance = builder.binary(Binary::Mul, trips, step);
    if builder.ty(first).is_int() { builder.binary(op, first, distance) } else { builder.ptr_add(first, distance) }
}

pub fn vectors(candidate: &Candidate, lanes: u16) -> (Function, Entry) {
    let Candidate { function: source, flow, which, exit, counters, .. } = candidate;
    let (header, carried) = (flow.loops.header(*which), candidate.carried());
    let types = Vec::from_iter(carried.iter().map(|&index| source.ty(source[header].params[index])));
    let params = [&[Type::I32, Type::I64], &types[..]].concat();
    let mut function = Function::define("trips", Linkage::Internal, params, types);
    function.position = source[header].position;
    let builder = Builder { position: function.position, function: &mut function, block: Function::ENTRY };
    let (values, operands, blocks, used) = Default::default();
    let mut writer = Writer { candidate, builder, values, operands, blocks, used };
    writer.write_loop(lanes);
    let used = writer.used;
    ochre_opt::simplify(&mut function);
    (function, Entry { preheader: flow.preheader(*which), exit: *exit, counters: counters.to_vec(), carried, used })
}

struct Writer<'a> {
    candidate: &'a Candidate<'a>,
    builder: Builder<'a>,
    /// What stands for the loop's values: one value, or for a state of a total the operands of all its steps.
    values: FxHashMap<Value, Value>,
    operands: FxHashMap<Value, Values>,
    blocks: FxHashMap<Block, Block>,
    /// The values from outside the loop, in the order of the parameters that they have become.
    used: Vec<Value>,
}

impl Writer<'_> {
    fn write_loop(&mut self, lanes: u16) {
        let Candidate { function: source, flow, which, counters, totals, .. } = self.candidate;
        let function = &mut *self.builder.function;
        let params = function[Function::ENTRY].params.clone();
        let [header, trip, steps, done] = [(); 4].map(|()| function.add_block());
        let start = function.add_param(header, Type::I64);
        let states = Values::from_iter(params[2..].iter().map(|&total| function.add_param(header, function.ty(total))));
        function[header].unroll = Unroll::Never;
        let zero = function.constant(Type::I64, 0);
        self.builder.jump(header, &[&[zero], &params[2..]].concat());
        self.builder.block = header;
        let goes_on = self.builder.compare(Compare::ULt, start, params[1]);
        self.builder.branch(goes_on, trip, done);
        self.builder.block = done;
        self.builder.ret(&states);

        self.builder.block = trip;
        let lane = self.builder.cast(Cast::ZExt, Type::I64, params[0]);
        let number = self.builder.binary(Binary::Add, start, lane);
        for counter in *counters {
            let (op, step) = counter.step.operation();
            let (first, step) = (self.value(counter.first), self.value(step));
            self.values.insert(counter.param, advance(&mut self.builder, first, (op, step), number));
        }
        let (sequences, mut taken) = (self.run_sequences(&states[totals.all.len()..], params[0], lanes), Vec::new());
        for total in &totals.all {
            let (param, neutral) = (source[flow.loops.header(*which)].params[total.index], self.neutral(total));
            taken.push(self.add_params_like(steps, &neutral));
            self.operands.insert(param, neutral);
        }
        self.write_trip(steps);

        self.builder.block = steps;
        let mut next = vec![self.builder.binary_with_constant(Binary::Add, start, lanes.into())];
        for ((total, state), operands) in totals.all.iter().zip(states).zip(taken) {
            next.push((0..lanes).fold(state, |state, lane| self.take_steps(total, state, &operands, lane)));
        }
        self.builder.jump(header, &[next, sequences].concat());
    }

    /// Gives each lane the values that the sequences have in its trip, and returns those for the next vector.
    fn run_sequences(&mut self, first: &[Value], lane: Value, lanes: u16) -> Vec<Value> {
        let Candidate { function: source, flow, which, sequences, .. } = self.candidate;
        let (latch, back) = flow.back_edge(*which);
        let pick = |all: &[Value]| Vec::from_iter(sequences.indices.iter().map(|&index| all[index]));
        let (params, next) =
            (pick(&source[flow.loops.header(*which)].params), pick(&source[latch].end.edges()[back].args));
        let (mut states, mut in_lanes) = (first.to_vec(), first.to_vec());
        for trip in 0..lanes {
            let trip = self.builder.constant(Type::I32, trip.into());
            let is_own = self.builder.compare(Compare::Eq, lane, trip);
            for (own, &state) in in_lanes.iter_mut().zip(&states) {
                *own = self.builder.select(is_own, state, *own);
            }
            self.values.extend(params.iter().copied().zip(states));
            sequences.instructions.iter().for_each(|&value| self.copy(value));
            states = next.iter().map(|&value| self.value(value)).collect();
        }
        self.values.extend(params.into_iter().zip(in_lanes));
        states
    }

    /// Copies the loop's blocks. The edge back leads to `steps`, with the operands for those.
    fn write_trip(&mut self, steps: Block) {
        let Candidate { function: source, flow, which, exit, totals, .. } = self.candidate;
        let (blocks, header) = (flow.loops.blocks(*which), flow.loops.header(*which));
        self.blocks.insert(header, self.builder.block);
        for &block in &blocks[1..] {
            let copy = *self.blocks.entry(block).or_insert(self.builder.function.add_block());
            self.builder.function[copy].cold = source[block].cold;
            for &param in &source[block].params {
                if let Some(&owner) = totals.owners.get(&param) {
                    let neutral = self.neutral(&totals.all[owner]);
                    let operands = self.add_params_like(copy, &neutral);
                    self.operands.insert(param, operands);
                } else {
                    self.values.insert(param, self.builder.function.add_param(copy, source.ty(param)));
                }
            }
        }
        for &block in blocks {
            self.builder.block = self.blocks[&block];
            source[block].body.iter().for_each(|&value| self.copy(value));
            let mut end = source[block].end.clone();
            if block == header {
                end = Terminator::Jump(end.edges()[exit.stay].clone());
            }
            if let Terminator::Branch(condition, _) = &mut end {
                *condition = self.value(*condition);
            }
            for edge in end.edges_mut() {
                *edge = if edge.block == header {
                    Edge { block: steps, args: self.arguments(totals.all.iter().map(|total| edge.args[total.index])) }
                } else {
                    Edge { block: self.blocks[&edge.block], args: self.arguments(edge.args.iter().copied()) }
                };
            }
            self.builder.position = source[block].position;
            self.builder.end(end);
        }
    }

    fn copy(&mut self, instruction: Value) {
        let Candidate { function: source, totals, .. } = self.candidate;
        let data = &source[instruction];
        self.builder.position = data.position;
        let Some(&owner) = totals.owners.get(&instruction) else {
            let (args, mut op) = (self.arguments(data.args.iter().copied()), data.op);
            if let Op::Load(access) | Op::Store(access) = &mut op {
                access.streaming = false;
            }
            self.values.insert(instruction, self.builder.emit_with(op, data.ty, data.flags, &args));
            return;
        };
        let operands = if data.op == Op::Select {
            let condition = self.value(data.args[0]);
            let both = self.operands[&data.args[1]].iter().zip(&self.operands[&data.args[2]]);
            both.map(|(&then, &otherwise)| self.builder.select(condition, then, otherwise)).collect()
        } else {
            let (states, own): (Vec<Value>, _) = data.args.iter().partition(|&arg| self.operands.contains_key(arg));
            let earlier = totals.all[owner].steps.iter().take_while(|step| step.instruction != instruction);
            let (first, mut operands) =
                (earlier.map(|it| it.neutral.len() - 1).sum(), self.operands[&states[0]].clone());
            (first..).zip(own).for_each(|(at, arg): (usize, _)| operands[at] = self.value(arg));
            operands
        };
        self.operands.insert(instruction, operands);
    }

    /// A total after the trip of one lane.
    fn take_steps(&mut self, total: &Total, state: Value, operands: &[Value], lane: u16) -> Value {
        let (lane, mut operands) = (self.builder.constant(Type::I32, lane.into()), operands.iter());
        total.steps.iter().fold(state, |state, step| {
            let data = &self.candidate.function[step.instruction];
            self.builder.position = data.position;
            let args = step.neutral.iter().map(|neutral| match neutral.and_then(|_| operands.next()) {
                Some(&operand) => self.builder.emit(Op::SubGroupShuffle, data.ty, &[operand, lane]),
                None => state,
            });
            let args = Values::from_iter(args);
            self.builder.emit_with(data.op, data.ty, data.flags, &args)
        })
    }

    fn neutral(&mut self, total: &Total) -> Values {
        let typed =
            total.steps.iter().flat_map(|step| step.neutral.iter().flatten().map(|&bits| (step.instruction, bits)));
        typed.map(|(step, bits)| self.builder.constant(self.candidate.function.ty(step), bits)).collect()
    }

    fn add_params_like(&mut self, block: Block, values: &[Value]) -> Values {
        values.iter().map(|&value| self.builder.function.add_param(block, self.builder.ty(value))).collect()
    }

    fn arguments(&mut self, values: impl Iterator<Item = Value>) -> Values {
        let mut all = Values::new();
        for value in values {
            match self.operands.get(&value) {
                Some(operands) => all.extend_from_slice(operands),
                None => all.push(self.value(value)),
            }
        }
        all
    }

    /// One that the loop has not defined by now comes from outside it.
    fn value(&mut self, value: Value) -> Value {
        let (data, function) = (&self.candidate.function[value], &mut *self.builder.function);
        *self.values.entry(value).or_insert_with(|| {
            if data.op.is_literal() {
                return function.literal(data.op, data.ty);
            }
            self.used.push(value);
            ochre_ir::edit::add_function_param(function, data.ty)
        })
    }
}
