//! Marks the accesses that sweep through more memory than the caches keep.
//!
//! An ordinary store first reads its cache line. That is wasted on an output which the kernel fills once and which
//! will have left the caches by the time anything reads it. Loads gain from asking for their lines early, since the
//! processor follows only a few streams by itself, and each only to the end of a page.
//!
//! Streaming stores become visible in any order, so the kernel must publish nothing while it runs. A fence at the end
//! of each box of groups orders them before the launch's completion.

use ochre_ir::analysis::neighbours::moved_type;
use ochre_ir::analysis::{OrderedFlow, split_constant};
use ochre_ir::{Function, Op, Space, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Machine;

/// Loads with less between them are one stream.
const NEAR: u64 = 1024;
/// A work-item seldom moves more bytes outside its loops, so a launch that is too small for these is not looked at.
const MOST_BYTES_PER_ITEM: u64 = 256;

/// Marks what `items` work-items read in all, or write to one buffer, if that is `large` bytes or more, and returns
/// whether there was any. `in_order` says that they run in the order of their ids, so that what lies ahead is read next.
pub fn mark(function: &mut Function, items: u64, large: u64, in_order: bool, machine: &Machine) -> bool {
    if items < large / MOST_BYTES_PER_ITEM {
        return false;
    }
    let (flow, is_large) = (OrderedFlow::new(function), |bytes: u64| bytes.saturating_mul(items) >= large);
    let mut sweeps = if machine.streaming_stores { stores(function, &flow, is_large) } else { Vec::new() };
    if in_order {
        sweeps.extend(loads(function, &flow, is_large));
    }
    for &sweep in &sweeps {
        if let Op::Load(access) | Op::Store(access) = &mut function[sweep].op {
            access.streaming = true;
        }
    }
    !sweeps.is_empty()
}

/// Of loads that lie close together, the lowest stands for all.
fn loads(function: &Function, flow: &OrderedFlow, is_large: impl Fn(u64) -> bool) -> Vec<Value> {
    let outside_loops = flow.order.iter().filter(|&&block| flow.loops.innermost(block).is_none());
    let mut loads = Vec::new();
    for &value in outside_loops.flat_map(|&block| &function[block].body) {
        let data = &function[value];
        if matches!(data.op, Op::Load(access) if !access.volatile)
            && function.ty(data.args[0]) == Type::ptr(Space::Global)
        {
            loads.push((split_constant(function, data.args[0]), value));
        }
    }
    if !is_large(loads.iter().map(|&(_, load)| function.ty(load).bytes()).sum()) {
        return Vec::new();
    }
    loads.sort_unstable();
    loads.dedup_by(|((base, offset), _), ((lowest_base, lowest), _)| {
        base == lowest_base && offset.abs_diff(*lowest) < NEAR
    });
    loads.into_iter().map(|(_, load)| load).collect()
}

fn stores(function: &Function, flow: &OrderedFlow, is_large: impl Fn(u64) -> bool) -> Vec<Value> {
    // By alias class: those that something else touches, and the bytes and stores of one work-item.
    let (mut revisited, mut written) = (FxHashSet::from_iter([0]), FxHashMap::<u16, (u64, Vec<_>)>::default());
    for &block in &flow.order {
        for &value in &function[block].body {
            let is_global = || function.ty(function[value].args[0]) == Type::ptr(Space::Global);
            match function[value].op {
                Op::Store(access) if is_global() && !access.volatile && flow.loops.innermost(block).is_none() => {
                    let (bytes, stores) = written.entry(access.alias_class).or_default();
                    *bytes += moved_type(function, value).bytes();
                    stores.push(value);
                }
                Op::Load(access) | Op::Store(access) => _ = revisited.insert(access.alias_class),
                // A locked instruction waits for the streaming stores before it.
                Op::Atomic { .. } => return Vec::new(),
                _ => {}
            }
        }
    }
    written.retain(|class, (bytes, _)| !revisited.contains(class) && is_large(*bytes));
    written.into_values().flat_map(|(_, stores)| stores).collect()
}
