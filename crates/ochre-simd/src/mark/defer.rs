//! Finds the atomic instructions that a worker may add up by itself and apply later.
//!
//! Counters that a kernel only ever adds to, with no look at their values, end up the same in any order. So each
//! worker keeps a small table of pending sums, and makes a true atomic addition only when an entry is evicted or its
//! box of groups is done. That saves the lock, and the cache line's journey between cores.
//!
//! The precondition is that nobody can tell that an addition is late:
//!
//! - the kernel does nothing else to that buffer, or to any that may overlap it;
//! - it publishes nothing and waits for nothing, since whoever saw a release could then demand the sums before it;
//! - the addition is relaxed, and its scope is no wider than the device: the host may watch one that is.

use ochre_ir::analysis::{Cfg, Object, Objects, instructions};
use ochre_ir::launch::Facts;
use ochre_ir::{AtomicOp, Function, Op, Order, Scope, Space, Value};
use rustc_hash::FxHashSet;

/// What a deferred addition is written as.
pub const DEFERRED: Op = Op::Atomic { op: AtomicOp::Add, order: Order::Relaxed, scope: Scope::WorkItem };

/// The additions that can wait, in a kernel that calls nothing. They are all of one type.
pub fn find(function: &Function, facts: &Facts) -> Vec<Value> {
    let all = instructions(function);
    if !all.iter().any(|&value| matches!(function[value].op, Op::Atomic { op: AtomicOp::Add, .. })) {
        return Vec::new();
    }
    let cfg = Cfg::new(function);
    let objects = Objects::new(function, &cfg);
    let ends = cfg.order().iter().flat_map(|&block| function[block].end.uses());
    let used: FxHashSet<Value> =
        all.iter().flat_map(|&value| function[value].args.iter().copied()).chain(ends).collect();
    // The class of the buffers that a pointer may reach: 0 for any, and none if it reaches no buffer.
    let class = |pointer: Value| match (function.ty(pointer).space()?, objects.of(pointer)) {
        (Space::Private | Space::Local | Space::Launch, _) | (_, Some(Object::Slot(_) | Object::Global(_))) => None,
        (_, Some(Object::Argument(offset))) => Some(facts.buffer(offset).map_or(0, |buffer| buffer.overlap_class)),
        _ => Some(0),
    };
    let (mut additions, mut seen) = (Vec::new(), FxHashSet::default());
    for &value in &all {
        let data = &function[value];
        match data.op {
            Op::Atomic { op: AtomicOp::Add, order: Order::Relaxed, scope }
                if scope <= Scope::Device && !used.contains(&value) =>
            {
                additions.extend(class(data.args[0]).map(|class| (value, class)));
            }
            op if op.reads_memory() || op.writes_memory() => {
                seen.extend(data.args.iter().filter_map(|&arg| class(arg)))
            }
            _ => {}
        }
    }
    let ty = additions.last().map(|&(value, _)| function.ty(value));
    seen.extend(additions.iter().filter(|&&(value, _)| Some(function.ty(value)) != ty).map(|&(_, class)| class));
    additions.retain(|(_, class)| *class != 0 && !seen.contains(class) && !seen.contains(&0));
    additions.into_iter().map(|(value, _)| value).collect()
}

pub fn mark(function: &mut Function, additions: &[Value]) {
    for data in function.values.values_mut().filter(|data| data.op == DEFERRED) {
        data.op = Op::Atomic { op: AtomicOp::Add, order: Order::Relaxed, scope: Scope::Device };
    }
    additions.iter().for_each(|&value| function[value].op = DEFERRED);
}
