//! Makes lanes of the components of the source's own vectors, where work-items run one at a time.
//!
//! The front end takes `uint16 c = a + b` apart into sixteen additions. This puts them together again, and then the
//! instructions that feed them, as far back as all sixteen are alike:
//!
//! ```text
//! a0 = load p      a1 = load p + 4     ...                a: i32x16 = load p
//! c0 = add a0, k   c1 = add a1, k      ...     becomes    c: i32x16 = add a, splat k
//! store q, c0      store q + 4, c1     ...                store q, c
//! ```
//!
//! It is bottom-up superword parallelism (Larsen and Amarasinghe, 2000) with no search: [`seeds`] finds what was one
//! operation, and [`pack`] follows the operands. LLVM's own pass gives up at a depth of twelve, and a hash has hundreds.
//!
//! Any choice of packs is sound. A vector instruction stands after the last of its members, so its operands are there.
//! Only later uses take their value from it, and an earlier one keeps the scalar instruction alive. Loads are packed
//! only if nothing is written between them, and stores only if memory is not touched between them.

mod pack;
mod seeds;

use cranelift_entity::SecondaryMap;
use ochre_ir::analysis::Cfg;
use ochre_ir::{FuncId, Function, Module, Value};
use smallvec::SmallVec;

use self::pack::Packer;
pub use self::seeds::is_same_operation;
use crate::Machine;
use crate::schedule::Part;

/// The same operation on each component, in order.
type Members = SmallVec<[Value; 16]>;

/// Where a tile has several work-items, whose each instruction is. A seed keeps to one.
pub type Parts = SecondaryMap<Value, Part>;

/// With work-items as lanes too, each instruction of the source would be many. A kernel this long then fits no cache.
const LEAST_LONG_KERNEL: usize = 3000;
/// Built-in functions of several instructions go component by component, so seeds are only a part of what is packed.
const LEAST_SEEDED_SHARE: f32 = 0.25;

/// Returns whether anything was packed. The scalar instructions that are no longer used remain.
pub fn pack(function: &mut Function, parts: &Parts, machine: &Machine) -> bool {
    let cfg = Cfg::new(function);
    let least_bytes = u64::from(machine.vector_bytes).min(32);
    let seeds = Vec::from_iter(cfg.order().iter().flat_map(|&block| seeds::find(function, block, parts, least_bytes)));
    if seeds.is_empty() {
        return false;
    }
    let tests = Vec::from_iter(cfg.order().iter().flat_map(|&block| seeds::tests(function, block, least_bytes)));
    let mut packer = Packer::new(function, &cfg);
    seeds.iter().rev().for_each(|members| _ = packer.plant(members));
    tests.iter().for_each(|(test, comparisons)| packer.plant_test(*test, comparisons));
    packer.finish()
}

/// Whether these are long together, and work mostly on vectors that fill the machine's.
pub fn is_long_and_wide<'a>(functions: impl IntoIterator<Item = &'a Function>, machine: &Machine) -> bool {
    let functions = Vec::from_iter(functions);
    let blocks = || functions.iter().copied().flat_map(|it| it.blocks.keys().map(move |block| (it, block)));
    let length: usize = blocks().map(|(function, block)| function[block].body.len()).sum();
    let seeds =
        blocks().flat_map(|(function, block)| seeds::find(function, block, &Parts::new(), machine.vector_bytes.into()));
    length >= LEAST_LONG_KERNEL
        && seeds.map(|members| members.len()).sum::<usize>() as f32 >= LEAST_SEEDED_SHARE * length as f32
}

/// The kernel's own function is the last.
pub fn has_wide_callees(module: &Module, functions: &[FuncId], machine: &Machine) -> bool {
    let callees = functions.iter().rev().skip(1).map(|&id| &module.functions[id]);
    callees.filter(|callee| callee.results.is_empty()).any(|callee| is_long_and_wide([callee], machine))
}
