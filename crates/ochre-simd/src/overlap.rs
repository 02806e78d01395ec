//! Runs the next row's sum beside this row's, where a work-item has many rows.
//!
//! Floats are added in order, so a short loop that sums them waits for each addition, and most of the core is idle.
//! A second sum, which does not depend on the first, takes no more time:
//!
//! ```c
//! for (r = ...; r < end; r++) {                 for (r = ...; r < end; r++) {
//!     sum = 0;                                      take up row r where the last trip left it;
//!     for (e = start[r]; e < start[r + 1]; e++)     if (r + 1 < end)
//!         sum += a[e] * x[column[e]];                   while (both have trips left) { one of row r; one of row r + 1; }
//!     y[r] = sum;                                   the old loop, for the rest of row r;
//! }                                                 y[r] = sum;
//!                                               }
//! ```
//!
//! The processor no longer sees one stream through `a`, so the joint loop also fetches ahead.
//!
//! Only the time of some instructions changes. That is sound if all of these hold:
//!
//! - The outer loop ends only at its header's test, and each trip reaches the inner loop. So the next row is sure to come.
//! - The inner loop, that test, and all that they use of the outer loop only compute, and load what nothing writes.
//! - They use no value that the outer loop carries but its counters.

use cranelift_entity::SecondaryMap;
use ochre_ir::analysis::{ControlFlow, Counter, Counters, Loop};
use ochre_ir::{
    Binary, Block, Builder, Cast, Edge, Function, IrStage, Op, Terminator, Type, Unroll, Value, Values, debug_verify,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Machine;
use crate::model::cost;

/// A trip's chain must take so many times as long as its instructions alone would.
const LEAST_WAIT: f32 = 1.25;
/// The processor overlaps rows of fewer trips by itself.
const LEAST_TRIPS: u64 = 24;

/// What stands for each value in another trip. One that is absent stands for itself.
type Renaming = FxHashMap<Value, Value>;

/// A loop's header, which has its only exit.
#[derive(Clone, Copy)]
struct Head {
    preheader: Block,
    header: Block,
    test: Value,
    /// The edge that stays in the loop.
    stay: usize,
    back: (Block, usize),
}

struct Nest {
    rows: Head,
    row: Head,
    counters: Vec<Counter>,
    row_counters: Vec<Counter>,
    /// The outer loop's instructions, in order, that its test needs, and those others that the inner loop needs.
    for_test: Vec<Value>,
    for_row: Vec<Value>,
}

pub fn overlap_rows(function: &mut Function, machine: &Machine) {
    let has_nest = |flow: &ControlFlow| flow.loops.iter().any(|each| flow.loops.parent(each).is_some());
    if !has_nest(&ControlFlow::new(function)) {
        return;
    }
    let mut copy = function.clone();
    let flow = ochre_opt::canonicalize_loops(&mut copy);
    let (counters, defining) = (flow.counters(&copy), flow.defining_blocks(&copy));
    let is_long = |&inner: &Loop| counters.max_trip_count(&copy, inner).is_none_or(|trips| trips >= LEAST_TRIPS);
    let nest = |inner: Loop| {
        let outer = flow.loops.parent(inner).filter(|&outer| flow.loops.children(outer).len() == 1)?;
        Nest::new(&copy, &flow, &defining, [outer, inner], &counters).filter(|it| it.waits(&copy, machine))
    };
    let nests = Vec::from_iter(flow.loops.iter().filter(is_long).filter_map(nest));
    nests.iter().for_each(|nest| nest.write(&mut copy, machine));
    if !nests.is_empty() {
        ochre_opt::simplify(&mut copy);
        debug_verify(&copy, IrStage::WorkItem, "overlap-rows");
        *function = copy;
    }
}

fn may_run_early(op: Op) -> bool {
    op.is_pure() || matches!(op, Op::Load(access) if access.invariant && !access.volatile)
}

impl Head {
    fn of(function: &Function, flow: &ControlFlow, of: Loop) -> Option<Head> {
        let (header, stays) = (flow.loops.header(of), |edge: &Edge| flow.loops.contains(of, edge.block));
        let Terminator::Branch(test, edges) = &function[header].end else { return None };
        let has_other_exit = flow.loops.blocks(of)[1..].iter().any(|&it| !function[it].end.edges().iter().all(stays));
        let stay = edges.iter().position(stays).filter(|&stay| !has_other_exit && !stays(&edges[1 - stay]))?;
        Some(Head { preheader: flow.preheader(of), header, test: *test, stay, back: flow.back_edge(of) })
    }

    fn first(self, function: &Function) -> Values {
        function[self.preheader].end.edges()[0].args.clone()
    }

    fn next(self, function: &Function) -> Values {
        function[self.back.0].end.edges()[self.back.1].args.clone()
    }

    /// Whether the trip that `names` are for takes place.
    fn goes_on(self, builder: &mut Builder, names: &Renaming) -> Value {
        let test = renamed(names, self.test);
        if self.stay == 0 { test } else { builder.not(test) }
    }
}

impl Nest {
    fn new(
        function: &Function,
        flow: &ControlFlow,
        defining: &SecondaryMap<Value, Block>,
        [outer, inner]: [Loop; 2],
        all: &Counters,
    ) -> Option<Nest> {
        let (rows, row) = (Head::of(function, flow, outer)?, Head::of(function, flow, inner)?);
        let &[_, body] = flow.loops.blocks(inner) else { return None };
        let own = || function[row.header].body.iter().chain(&function[body].body);
        let is_plain = function[body].params.is_empty() && own().all(|&value| may_run_early(function[value].op));
        (is_plain && flow.dominators.dominates(row.preheader, rows.back.0)).then_some(())?;

        let (counters, row_counters) = (all.of(outer).to_vec(), all.of(inner).to_vec());
        let mut needed = FxHashSet::from_iter(counters.iter().map(|counter| counter.param));
        let mut slice = |mut pending: Vec<Value>| {
            let mut found = FxHashSet::default();
            while let Some(value) = pending.pop() {
                let is_outers =
                    flow.loops.innermost(defining[value]) == Some(outer) && !function[value].op.is_literal();
                if is_outers && needed.insert(value) {
                    may_run_early(function[value].op).then(|| found.insert(value))?;
                    pending.extend(&function[value].args);
                }
            }
            let in_order = flow.loops.blocks(outer).iter().flat_map(|&block| &function[block].body);
            Some(Vec::from_iter(in_order.copied().filter(|value| found.contains(value))))
        };
        let for_test = slice(vec![rows.test])?;
        let uses = own().flat_map(|&value| function[value].args.iter().copied());
        let for_row = slice(uses.chain(row.first(function)).chain(row.next(function)).chain([row.test]).collect())?;
        Some(Nest { rows, row, counters, row_counters, for_test, for_row })
    }

    /// Whether the inner loop's time is that of a chain through a float that it carries.
    fn waits(&self, function: &Function, machine: &Machine) -> bool {
        let (header, next) = (&function[self.row.header], self.row.next(function));
        let trip = || header.body.iter().chain(&function[self.row.back.0].body);
        let cost = |value: Value| cost::of_scalar(function, value, machine);
        let chain = |(&param, next): (&Value, &Value)| {
            let mut ready = FxHashMap::from_iter([(param, 0.0f32)]);
            for &value in trip() {
                let start = function[value].args.iter().filter_map(|arg| ready.get(arg)).copied().reduce(f32::max);
                ready.extend(start.map(|start| (value, start + cost(value).latency)));
            }
            ready.get(next).copied().filter(|_| function.ty(param).is_float())
        };
        // These mostly become parts of addresses.
        let is_free =
            |value: Value| matches!(function[value].op, Op::Binary(Binary::Shl) | Op::Cast(Cast::SExt | Cast::ZExt));
        let busy: f32 = trip().filter(|&&value| !is_free(value)).map(|&value| cost(value).throughput).sum();
        header.params.iter().zip(&next).filter_map(chain).any(|latency| latency >= LEAST_WAIT * busy)
    }

    fn write(&self, function: &mut Function, machine: &Machine) {
        let Nest { rows, row, .. } = *self;
        let (first, params) = (row.first(function), function[row.header].params.clone());
        let states = |function: &mut Function, block: Block| -> Values {
            params.iter().map(|&param| function.add_param(block, function.ty(param))).collect()
        };
        // The outer loop also carries whether its row has begun, and how far that has come.
        let (has_begun, begun) = (function.add_param(rows.header, Type::BOOL), states(function, rows.header));
        let [ahead, joint, both, rest] = [(); 4].map(|()| function.add_block());
        let [own, other] = [(); 2].map(|()| states(function, joint));
        let left = states(function, rest);
        let carried = [&[function.add_param(rest, Type::BOOL)], &states(function, rest)[..]].concat();
        let (no, yes) = (function.constant(Type::BOOL, 0), function.constant(Type::BOOL, 1));
        let nothing = Values::from_iter(params.iter().map(|&param| function.literal(Op::Undef, function.ty(param))));
        function[rows.preheader].end.edges_mut()[0].args.extend([no].into_iter().chain(nothing.iter().copied()));
        function[rows.back.0].end.edges_mut()[rows.back.1].args.extend(carried);
        function[joint].unroll = Unroll::Never;
        let (tests, trip) = (function[row.header].body.clone(), function[row.back.0].body.clone());

        let mut builder = Builder { position: function[row.header].position, function, block: row.preheader };
        let start = Values::from_iter(begun.iter().zip(&first).map(|(&a, &b)| builder.select(has_begun, a, b)));
        let mut next_row = Renaming::default();
        for counter in &self.counters {
            let (op, step) = counter.step.operation();
            let is_pointer = builder.ty(counter.param).space().is_some();
            let next =
                if is_pointer { builder.ptr_add(counter.param, step) } else { builder.binary(op, counter.param, step) };
            next_row.insert(counter.param, next);
        }
        copy(&mut builder, &self.for_test, &mut next_row);
        let has_next = rows.goes_on(&mut builder, &next_row);
        let alone = Edge::new(rest, &[&start[..], &[no], &nothing].concat());
        builder.end(Terminator::Branch(has_next, [Edge::new(ahead, &[]), alone]));

        builder.block = ahead;
        copy(&mut builder, &self.for_row, &mut next_row);
        builder.jump(joint, &Vec::from_iter(start.into_iter().chain(first.iter().map(|&it| renamed(&next_row, it)))));

        builder.block = joint;
        next_row.extend(params.iter().copied().zip(other.iter().copied()));
        let mut pair = [Renaming::from_iter(params.iter().copied().zip(own.iter().copied())), next_row];
        let [a, b] = pair.each_mut().map(|names| {
            copy(&mut builder, &tests, names);
            row.goes_on(&mut builder, names)
        });
        let go_on = builder.binary(Binary::And, a, b);
        let parted = Edge::new(rest, &[&own[..], &[yes], &other].concat());
        builder.end(Terminator::Branch(go_on, [Edge::new(both, &[]), parted]));

        builder.block = both;
        self.fetch_ahead(&mut builder, &trip, pair[1].clone(), machine);
        pair.iter_mut().for_each(|names| copy(&mut builder, &trip, names));
        let next = row.next(builder.function);
        builder.jump(joint, &Vec::from_iter(pair.iter().flat_map(|names| next.iter().map(|&it| renamed(names, it)))));

        builder.block = rest;
        builder.jump(row.header, &left);
    }

    /// For each load that follows an integer counter, asks for what lies beyond the next row's, which `names` are for.
    /// The two rows use memory up twice as fast as either, so that counter's progress is doubled.
    fn fetch_ahead(&self, builder: &mut Builder, trip: &[Value], mut names: Renaming, machine: &Machine) {
        let mut unknown = FxHashSet::from_iter(builder.function[self.row.header].params.iter().copied());
        let mut moving = FxHashSet::default();
        for counter in &self.row_counters {
            if builder.ty(counter.param).is_int() && counter.step.constant(builder.function) == Some(1) {
                let progress = builder.binary(Binary::Sub, names[&counter.param], renamed(&names, counter.first));
                names.insert(counter.param, builder.binary(Binary::Add, names[&counter.param], progress));
                unknown.remove(&counter.param);
                moving.insert(counter.param);
            }
        }
        for &value in trip {
            let data = builder.function[value].clone();
            let is_known = !data.args.iter().any(|arg| unknown.contains(arg));
            let moves = data.args.iter().any(|arg| moving.contains(arg));
            let args = Values::from_iter(data.args.iter().map(|&arg| renamed(&names, arg)));
            if is_known && data.op.is_pure() {
                // These addresses are never followed, and promise nothing.
                names.insert(value, builder.emit(data.op, data.ty, &args));
                moving.extend(moves.then_some(value));
                continue;
            }
            unknown.insert(value);
            if is_known && moves {
                let ahead = builder.offset(args[0], machine.prefetch_bytes);
                builder.emit(Op::Prefetch, Type::VOID, &[ahead]);
            }
        }
    }
}

fn renamed(names: &Renaming, value: Value) -> Value {
    names.get(&value).copied().unwrap_or(value)
}

fn copy(builder: &mut Builder, instructions: &[Value], names: &mut Renaming) {
    for &value in instructions {
        let data = builder.function[value].clone();
        let args = Values::from_iter(data.args.iter().map(|&arg| renamed(names, arg)));
        builder.position = data.position;
        names.insert(value, builder.emit_with(data.op, data.ty, data.flags, &args));
    }
}
