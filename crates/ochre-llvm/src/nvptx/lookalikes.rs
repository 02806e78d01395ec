//! Keeps the assembler from taking a loop's variable for one that a warp's threads share.
//!
//! ```c
//! for (int n = 0;;) { if (differs) { if (++n > 3) break; } else ...; }
//! ```
//!
//! Nothing that differs between threads flows into `n`, but they count it at different times. The assembler can miss
//! that where both arms go straight back to the header. It then lets some threads leave without the others knowing, and
//! the code after the loop, which it believes the whole warp runs together, uses shared registers wrongly.
//!
//! So such a variable starts from its value combined with a zero that seems to be each thread's own. That changes no
//! result, and finding too many of them costs only a few instructions.

use cranelift_entity::SecondaryMap;
use ochre_ir::analysis::{ControlFlow, Loop, incoming};
use ochre_ir::launch::Header;
use ochre_ir::{
    Access, Binary, Block, Builder, Cast, Compare, FuncId, Function, Id, Module, Op, Space, Terminator, Type, Value,
};

/// Why a value may differ between threads.
#[derive(Clone, Copy, Default, PartialEq)]
struct Causes {
    /// Something flows into it that plainly does.
    data: bool,
    /// It depends on the way that a thread has come.
    control: bool,
}

impl Causes {
    fn or(self, other: Causes) -> Causes {
        Causes { data: self.data | other.data, control: self.control | other.control }
    }
}

/// `None` if there is no such variable.
pub fn reveal(module: &Module, entry: FuncId) -> Option<Module> {
    let mut revealed = None;
    for (id, function) in module.functions.iter().filter(|(_, function)| !function.blocks.is_empty()) {
        let flow = ControlFlow::new(function);
        for (header, from, edge, index) in lookalikes(function, &flow, id == entry) {
            let function = &mut revealed.get_or_insert_with(|| module.clone()).functions[id];
            let first = function[from].end.edges()[edge].args[index];
            let mut builder = Builder { position: function[header].position, function, block: from };
            let disguised = disguise(&mut builder, first);
            function[from].end.edges_mut()[edge].args[index] = disguised;
        }
    }
    revealed
}

/// Each first value of such a variable: its loop's header, the block and edge that pass it, and its index there.
fn lookalikes(function: &Function, flow: &ControlFlow, is_entry: bool) -> Vec<(Block, Block, usize, usize)> {
    if flow.loops.is_empty() {
        return Vec::new();
    }
    let (causes, mut found) = (causes(function, flow, is_entry), Vec::new());
    let may_part = |of: Loop, block: Block| match &function[block].end {
        Terminator::Branch(condition, edges) => {
            causes[*condition] != Causes::default() && edges.iter().all(|edge| flow.loops.contains(of, edge.block))
        }
        _ => false,
    };
    for of in flow.loops.iter().filter(|&of| flow.loops.blocks(of).iter().any(|&block| may_part(of, block))) {
        let header = flow.loops.header(of);
        for (index, &param) in function[header].params.iter().enumerate() {
            if causes[param] == (Causes { data: false, control: true }) {
                let ways_in = flow.cfg.predecessors(header).iter().filter(|&&(from, _)| !flow.loops.contains(of, from));
                found.extend(ways_in.map(|&(from, edge)| (header, from, edge, index)));
            }
        }
    }
    found
}

fn causes(function: &Function, flow: &ControlFlow, is_entry: bool) -> SecondaryMap<Value, Causes> {
    let (mut causes, defining) = (SecondaryMap::<Value, Causes>::new(), flow.defining_blocks(function));
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in flow.cfg.order() {
            // Threads may have left a loop at different times.
            let of_use = |causes: &SecondaryMap<Value, Causes>, value: Value| {
                let has_left = flow.loops.innermost(defining[value]).is_some_and(|of| !flow.loops.contains(of, block));
                causes[value].or(Causes { data: false, control: has_left })
            };
            for (index, &param) in function[block].params.iter().enumerate() {
                let mut all = Vec::from_iter(incoming(function, &flow.cfg, block, index));
                let flowing = all.iter().fold(Causes::default(), |so_far, &arg| so_far.or(of_use(&causes, arg)));
                all.sort_unstable();
                all.dedup();
                // All threads take a header's first value in the first trip, and its second in the others.
                let is_counted = flow.loops.headed_by(block).is_some_and(|of| flow.loops.latches(of).len() == 1);
                let control = all.len() > 1 + usize::from(is_counted);
                let new = flowing.or(Causes { data: block == Function::ENTRY && !is_entry, control });
                changed |= std::mem::replace(&mut causes[param], new) != new;
            }
            for &value in &function[block].body {
                let op = function[value].op;
                let data = matches!(op, Op::Id(Id::Local | Id::Global, _) | Op::Atomic { .. });
                let is_opaque = matches!(op, Op::Call(_) | Op::Asm(_) | Op::SlotAddr(_)) || op.is_convergent();
                let own = Causes { data, control: is_opaque };
                let new = function[value].args.iter().fold(own, |so_far, &arg| so_far.or(of_use(&causes, arg)));
                changed |= std::mem::replace(&mut causes[value], new) != new;
            }
        }
    }
    causes
}

fn disguise(builder: &mut Builder, value: Value) -> Value {
    // A range has at most three dimensions.
    let record = builder.emit(Op::Launch, Type::ptr(Space::Launch), &[]);
    let field = builder.offset(record, Header::WORK_DIM.into());
    let dimensions = builder.load(Type::I32, field, Access { invariant: true, ..Access::aligned(4) });
    let zero = builder.binary_with_constant(Binary::LShr, dimensions, 2);
    let [x, y, z] = [0, 1, 2].map(|dim| builder.emit(Op::Id(Id::Local, dim), Type::I64, &[]));
    let own = [y, z].into_iter().fold(x, |sum, id| builder.binary(Binary::Add, sum, id));
    let own = builder.cast(Cast::Trunc, Type::I32, own);
    let (zero, plain_zero) = (builder.binary(Binary::Mul, zero, own), builder.constant(Type::I32, 0));
    let (never, ty) = (builder.compare(Compare::Ne, zero, plain_zero), builder.ty(value));
    let is_undefined = builder.function[value].op == Op::Undef;
    let value = if is_undefined { builder.constant(ty, 0) } else { value };
    let other = match builder.function.as_constant(value) {
        _ if ty.space().is_some() => builder.offset(value, 1),
        Some(bits) => builder.constant(ty, bits ^ 1),
        None => builder.constant(ty, 1),
    };
    builder.select(never, other, value)
}
