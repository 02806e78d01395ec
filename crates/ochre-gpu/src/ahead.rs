//! Loads a loop's next tile while it works on this one.
//!
//! A thread waits for a load where it first needs the value, and no load moves across a barrier by itself. So a loop that
//! copies a tile to local memory waits for global memory in every round, with nothing else to do:
//!
//! ```c
//! for (k = 0; k < n; k += 16) {                  if (0 < n) next = in[id];
//!     tile[id] = in[k + id];                     for (k = 0; k < n; k += 16) {
//!     barrier();                     becomes         tile[id] = next;
//!     work(tile);                                    if (k + 16 < n) next = in[k + 16 + id];
//!     barrier();                                     barrier();  work(tile);  barrier();
//! }                                              }
//! ```
//!
//! The same addresses are read as before, and give the same values, provided that:
//!
//! - nothing writes the memory while the kernel runs;
//! - the loop ends only in its header, so that every round that starts comes to the load's branches;
//! - the address and the conditions of those branches follow from the loop's counters by pure arithmetic.

use cranelift_entity::SecondaryMap;
use ochre_ir::analysis::{ControlFlow, Counter, Loop};
use ochre_ir::{Binary, Block, Builder, Edge, Function, Op, Replacements, Space, Terminator, Type, Value};
use rustc_hash::FxHashMap;

/// How many instructions back an address is followed.
const DEEPEST: u32 = 24;

/// Loads that are made if all these conditions have these outcomes.
struct Fetch {
    conditions: Vec<(Value, bool)>,
    loads: Vec<Value>,
}

/// Changes the loops whose early loads take at most so many bytes of registers. Returns whether there was one.
pub fn load_ahead(function: &mut Function, most_bytes: u64) -> bool {
    let (mut done, mut changed) = (Vec::new(), false);
    if !function.values.values().any(|data| matches!(data.op, Op::Barrier(_))) {
        return false;
    }
    // Each change adds blocks, so the next starts from a new analysis.
    loop {
        let flow = ochre_opt::canonicalize_loops(function);
        let (counters, defining_blocks) = (flow.counters(function), flow.defining_blocks(function));
        let tile_loop = |of| TileLoop { flow: &flow, of, counters: counters.of(of), defining_blocks: &defining_blocks };
        let ends_in_header =
            |&of: &Loop| counters.only_exit(of).is_some_and(|exit| exit.block == flow.loops.header(of));
        let fresh = flow.loops.iter().filter(|&of| !done.contains(&flow.loops.header(of))).filter(ends_in_header);
        let plan = fresh.map(tile_loop).find_map(|it| Some((it.plan(function, most_bytes)?, it)));
        let Some(((fetches, barrier), tile_loop)) = plan else { return changed };
        done.push(flow.loops.header(tile_loop.of));
        tile_loop.rewrite(function, &fetches, barrier);
        changed = true;
    }
}

struct TileLoop<'a> {
    flow: &'a ControlFlow,
    of: Loop,
    counters: &'a [Counter],
    defining_blocks: &'a SecondaryMap<Value, Block>,
}

impl TileLoop<'_> {
    /// The loads before the loop's first barrier, and that barrier.
    fn plan(&self, function: &Function, most_bytes: u64) -> Option<(Vec<Fetch>, Value)> {
        let (loops, mut fetches) = (&self.flow.loops, Vec::<Fetch>::new());
        let own = loops.blocks(self.of).iter().filter(|&&block| loops.innermost(block) == Some(self.of));
        for &block in own.skip(1) {
            let body = &function[block].body;
            let barrier = body.iter().position(|&value| matches!(function[value].op, Op::Barrier(_)));
            let loads = body[..barrier.unwrap_or(body.len())].iter().copied();
            let loads = Vec::from_iter(loads.filter(|&value| self.can_come_early(function, value)));
            if let Some(conditions) = self.conditions(function, block).filter(|_| !loads.is_empty()) {
                fetches.push(Fetch { conditions, loads });
            }
            if let Some(at) = barrier {
                let bytes: u64 = fetches.iter().flat_map(|it| &it.loads).map(|&load| function.ty(load).bytes()).sum();
                return ((1..=most_bytes).contains(&bytes) && self.is_certain(block)).then_some((fetches, body[at]));
            }
        }
        None
    }

    fn is_certain(&self, block: Block) -> bool {
        self.flow.dominators.dominates(block, self.flow.back_edge(self.of).0)
    }

    fn is_inside(&self, function: &Function, value: Value) -> bool {
        !function[value].op.is_literal() && self.flow.loops.contains(self.of, self.defining_blocks[value])
    }

    fn can_come_early(&self, function: &Function, load: Value) -> bool {
        let data = &function[load];
        matches!(data.op, Op::Load(access) if access.invariant && !access.volatile)
            && function.ty(data.args[0]).space() == Some(Space::Global)
            && self.is_predictable(function, data.args[0])
    }

    fn is_predictable(&self, function: &Function, value: Value) -> bool {
        let (mut pending, mut seen) = (vec![(value, 0)], Vec::new());
        while let Some((value, depth)) = pending.pop() {
            if !self.is_inside(function, value) || self.counters.iter().any(|counter| counter.param == value) {
                continue;
            }
            let data = &function[value];
            if !data.op.is_pure() || matches!(data.op, Op::Param | Op::Result(_)) || depth == DEEPEST {
                return false;
            }
            if !seen.contains(&value) {
                seen.push(value);
                pending.extend(data.args.iter().map(|&arg| (arg, depth + 1)));
            }
        }
        true
    }

    /// What decides, at the start of a round, that it comes to a block.
    fn conditions(&self, function: &Function, mut block: Block) -> Option<Vec<(Value, bool)>> {
        let (header, mut conditions) = (self.flow.loops.header(self.of), Vec::new());
        while !self.is_certain(block) {
            let &[(from, edge)] = self.flow.cfg.predecessors(block) else { return None };
            (self.flow.loops.innermost(from) == Some(self.of)).then_some(())?;
            conditions.extend(function[from].end.operands().first().map(|&condition| (condition, edge == 0)));
            block = from;
        }
        let Terminator::Branch(test, edges) = &function[header].end else { return None };
        conditions.push((*test, self.flow.loops.contains(self.of, edges[0].block)));
        conditions.iter().all(|&(condition, _)| self.is_predictable(function, condition)).then_some(conditions)
    }

    fn rewrite(&self, function: &mut Function, fetches: &[Fetch], barrier: Value) {
        let (header, (latch, back)) = (self.flow.loops.header(self.of), self.flow.back_edge(self.of));
        let (preheader, middle) = (self.flow.preheader(self.of), self.defining_blocks[barrier]);

        let entry = std::mem::take(&mut function[preheader].end);
        let mut builder = Builder::new(function, preheader);
        let firsts = self.counters.iter().map(|counter| (counter.param, counter.first)).collect();
        let first_values =
            self.fetch(&mut builder, fetches, firsts, |function, load| function.undef(function.ty(load)));
        builder.end(entry);
        let preheader = builder.block;
        function[preheader].end.edges_mut()[0].args.extend(first_values);

        let at = function[middle].body.iter().position(|&value| value == barrier).unwrap_or(0);
        let (rest, end) = (function[middle].body.split_off(at), std::mem::take(&mut function[middle].end));
        let mut builder = Builder::new(function, middle);
        let step = |counter: &Counter| {
            let (op, step) = counter.step.operation();
            let is_pointer = builder.ty(counter.param).space().is_some();
            let next =
                if is_pointer { builder.ptr_add(counter.param, step) } else { builder.binary(op, counter.param, step) };
            (counter.param, next)
        };
        let nexts = self.counters.iter().map(step).collect();
        let next_values = self.fetch(&mut builder, fetches, nexts, |_, load| load);
        builder.end(end);
        let continued = builder.block;
        function[continued].body.extend(rest);
        function[if latch == middle { continued } else { latch }].end.edges_mut()[back].args.extend(next_values);

        let mut replacements = Replacements::new();
        for &load in fetches.iter().flat_map(|fetch| &fetch.loads) {
            replacements.insert(load, function.add_param(header, function.ty(load)));
            function[self.defining_blocks[load]].body.retain(|&value| value != load);
        }
        replacements.apply(function);
    }

    /// Makes the loads of the round whose counters are in `copies`, and moves the builder behind them. A load that is not
    /// due gives the value of `idle`, which nothing will use.
    fn fetch(
        &self,
        builder: &mut Builder,
        fetches: &[Fetch],
        mut copies: FxHashMap<Value, Value>,
        idle: fn(&mut Function, Value) -> Value,
    ) -> Vec<Value> {
        let mut values = Vec::new();
        for Fetch { conditions, loads } in fetches {
            let mut is_due = builder.constant(Type::BOOL, 1);
            for &(condition, outcome) in conditions {
                let condition = self.copy(builder, condition, &mut copies);
                let holds = if outcome { condition } else { builder.not(condition) };
                is_due = builder.binary(Binary::And, is_due, holds);
            }
            let (test, loading, join) = (builder.block, builder.function.add_block(), builder.function.add_block());
            builder.block = loading;
            let mut copies = copies.clone();
            let loaded = Vec::from_iter(loads.iter().map(|&load| self.copy(builder, load, &mut copies)));
            builder.jump(join, &loaded);
            let types = Vec::from_iter(loads.iter().map(|&load| builder.ty(load)));
            let unused = Vec::from_iter(loads.iter().map(|&load| idle(builder.function, load)));
            builder.function[test].end =
                Terminator::Branch(is_due, [Edge::new(loading, &[]), Edge::new(join, &unused)]);
            values.extend(types.into_iter().map(|ty| builder.function.add_param(join, ty)));
            builder.block = join;
        }
        values
    }

    fn copy(&self, builder: &mut Builder, value: Value, copies: &mut FxHashMap<Value, Value>) -> Value {
        if let Some(&copy) = copies.get(&value) {
            return copy;
        }
        if !self.is_inside(builder.function, value) {
            return value;
        }
        let mut data = builder.function[value].clone();
        data.args.iter_mut().for_each(|arg| *arg = self.copy(builder, *arg, copies));
        // An assembler would move an invariant load down past the barrier, to save registers.
        if let Op::Load(access) = &mut data.op {
            access.invariant = false;
        }
        let copy = builder.function.values.push(data);
        builder.function[builder.block].body.push(copy);
        copies.insert(value, copy);
        copy
    }
}
