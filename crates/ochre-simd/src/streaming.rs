//! Marks the stores that should pass the caches by.
//!
//! An ordinary store first reads its cache line. That is wasted on an output which the kernel fills once and which
//! will have left the caches by the time anything reads it.

use ochre_ir::launch::{Facts, Header};
use ochre_ir::{Function, Op, Space, Type};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::flow::Flow;
use crate::neighbours::moved_type;

/// What a launch has to write to one buffer to be taken as more than the caches keep.
const LARGE: u64 = 12 << 20;

pub fn work_items(facts: &Facts) -> Option<u64> {
    (0..3).map(|dim| facts.read(Header::GLOBAL_SIZE + 8 * dim, 8)).try_fold(1u64, |all, size| all.checked_mul(size?))
}

pub fn mark(function: &mut Function, facts: &Facts) {
    let Some(items) = work_items(facts).filter(|&items| items >= LARGE / 256) else { return };
    let flow = Flow::new(function);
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
                // Streaming stores are not ordered by fences or atomics.
                Op::Atomic { .. } | Op::Fence { .. } => return,
                _ => {}
            }
        }
    }
    written.retain(|class, (bytes, _)| !revisited.contains(class) && bytes.saturating_mul(items) >= LARGE);
    for store in written.into_values().flat_map(|(_, stores)| stores) {
        if let Op::Store(access) = &mut function[store].op {
            access.streaming = true;
        }
    }
}
