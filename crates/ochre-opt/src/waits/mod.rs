//! Finds the loops in which a work-item may wait for another.
//!
//! Lanes run in step, so a loop goes on until the last of them leaves it. In
//!
//! ```c
//! while (atomic_cmpxchg(lock, 0, 1) != 0);
//! ...
//! atomic_xchg(lock, 0);
//! ```
//!
//! the lane that gets the lock would wait at the loop's end for the others, which wait for the lock. So both the
//! vectorizer and a GPU have to know of every such loop, and this analysis errs towards finding too many.
//!
//! A *poll* is a read that may see another work-item's write: an atomic or volatile one, or any beside a fence. A loop
//! *waits* if a poll inside it can decide whether it ends, be that through values, through branches or through memory.
//! A [`retry`] loop is exempt, since it needs nobody's help to end.

mod exits;
mod retry;

use cranelift_entity::{EntitySet, SecondaryMap};
use ochre_ir::analysis::{Cfg, ControlFlow, Dominators, Loops, instructions};
use ochre_ir::{AtomicOp, Block, FuncId, Function, Op, Scope, Space, Value};

use self::exits::LoopBody;

/// What is known of each function's polls and loops, with those of its callees.
#[derive(Clone, Default)]
pub struct Waits {
    polls: EntitySet<FuncId>,
    /// The functions in which a work-item may wait by itself, rather than with its whole group.
    alone: EntitySet<FuncId>,
    /// The headers of each function's own loops in which one may.
    headers: SecondaryMap<FuncId, Vec<Block>>,
    retries: SecondaryMap<FuncId, Vec<Block>>,
    any: bool,
}

impl Waits {
    /// Looks at a function whose callees have been added.
    pub fn add(&mut self, id: FuncId, function: &Function) {
        let all = instructions(function);
        if all.iter().any(|&value| self.calls_waiting_function(function, value)) {
            self.alone.insert(id);
        }
        if !all.iter().any(|&value| self.is_poll(function, value) || is_fence(function[value].op)) {
            return;
        }
        self.polls.insert(id);
        let cfg = Cfg::new(function);
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        for which in loops.iter() {
            let body = LoopBody::new(function, (&cfg, &dominators, &loops), which);
            // At a barrier the group's work-items take turns anyway, and only other groups can be waited for.
            let has_barrier = body.instructions().any(|value| function[value].op == Op::Barrier(Scope::WorkGroup));
            if retry::is_retry(&body) {
                self.retries[id].push(loops.header(which));
            } else if !body.polls_behind_exits(self).is_empty() {
                self.any = true;
                if !has_barrier {
                    self.alone.insert(id);
                    self.headers[id].push(loops.header(which));
                }
            }
        }
    }

    /// Whether a group may wait for another.
    pub fn between_groups(&self) -> bool {
        self.any
    }

    /// Whether a work-item may wait for another of its group.
    pub fn between_work_items(&self) -> bool {
        !self.alone.is_empty()
    }

    /// The headers of a function's loops in which that may happen, the later ones first.
    pub fn loop_headers(&self, id: FuncId) -> &[Block] {
        &self.headers[id]
    }

    /// The headers of a function's retry loops.
    pub fn retry_headers(&self, id: FuncId) -> &[Block] {
        &self.retries[id]
    }

    /// Makes volatile the loads between a wait and the next barrier. Work-items that hold a lock in turn read
    /// different values at one address, so no pass may take such a value for the whole group's.
    pub fn keep_loads_apart(&self, id: FuncId, function: &mut Function) {
        if !self.alone.contains(id) {
            return;
        }
        let mut work: Vec<(Block, usize)> = self.headers[id].iter().map(|&header| (header, 0)).collect();
        for &block in Cfg::new(function).order() {
            let body = function[block].body.iter().enumerate();
            let calls = body.filter(|&(_, &value)| self.calls_waiting_function(function, value));
            work.extend(calls.map(|(at, _)| (block, at)));
        }
        let mut entered = EntitySet::new();
        while let Some((block, start)) = work.pop() {
            let rest = function[block].body[start..].to_vec();
            let barrier = rest.iter().position(|&value| function[value].op == Op::Barrier(Scope::WorkGroup));
            for &value in &rest[..barrier.unwrap_or(rest.len())] {
                make_shared_load_volatile(function, value);
            }
            if barrier.is_none() {
                let successors = function[block].end.edges().iter().map(|edge| edge.block);
                work.extend(successors.filter(|&next| entered.insert(next)).map(|next| (next, 0)));
            }
        }
    }

    /// Makes volatile the loads that poll only by being beside a fence, for a back end that knows no such polls.
    pub fn spell_out_polls(&self, id: FuncId, function: &mut Function, is_callee: bool) {
        if !self.between_work_items() {
            return;
        }
        let ControlFlow { cfg, dominators, loops } = ControlFlow::new(function);
        let waiting = self.headers[id].iter().filter_map(|&header| loops.headed_by(header));
        let polls = |of| LoopBody::new(function, (&cfg, &dominators, &loops), of).polls_behind_exits(self);
        let mut values: Vec<Value> = waiting.flat_map(polls).collect();
        // A callee may be called from a loop that waits.
        let all = instructions(function);
        if is_callee && all.iter().any(|&it| is_fence(function[it].op) || self.is_polling_call(function, it)) {
            values = all;
        }
        values.into_iter().for_each(|value| make_shared_load_volatile(function, value));
    }

    fn is_polling_call(&self, function: &Function, value: Value) -> bool {
        matches!(function[value].op, Op::Call(callee) if self.polls.contains(callee))
    }

    fn calls_waiting_function(&self, function: &Function, value: Value) -> bool {
        matches!(function[value].op, Op::Call(callee) if self.alone.contains(callee))
    }

    fn is_poll(&self, function: &Function, value: Value) -> bool {
        match function[value].op {
            Op::Atomic { op, .. } => op != AtomicOp::Store,
            Op::Load(access) => access.volatile && is_shared_load(function, value),
            _ => self.is_polling_call(function, value),
        }
    }
}

fn is_fence(op: Op) -> bool {
    matches!(op, Op::Fence { .. })
}

fn make_shared_load_volatile(function: &mut Function, value: Value) {
    if is_shared_load(function, value)
        && let Op::Load(access) = &mut function[value].op
    {
        access.volatile = true;
    }
}

/// Whether an instruction loads what another work-item could write.
fn is_shared_load(function: &Function, value: Value) -> bool {
    let data = &function[value];
    matches!(data.op, Op::Load(access) if !access.invariant)
        && matches!(function.ty(data.args[0]).space(), Some(Space::Global | Space::Local | Space::Generic))
}
