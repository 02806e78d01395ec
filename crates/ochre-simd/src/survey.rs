//! What a kernel does that decides how its work-items can be arranged.

use cranelift_entity::{EntitySet, SecondaryMap};
use ochre_ir::analysis::{Cfg, Dominators, Loops};
use ochre_ir::{AtomicOp, Binary, Block, FuncId, Function, Id, Module, Op, Scope, Space, Type, Value};

use crate::divergence::incoming;
use crate::edit::instructions;

#[derive(Default)]
pub struct Survey {
    /// The functions that the kernel reaches, each before its callers. The kernel's own is the last.
    pub functions: Vec<FuncId>,
    pub barriers: bool,
    pub local_memory: bool,
    pub sub_groups: bool,
    /// For each dimension, whether the local id or the group id is read.
    pub sees_groups: [bool; 3],
    /// A loop may wait for another work-item: an atomic or volatile read decides when it ends.
    pub waits: bool,
}

impl Survey {
    pub fn new(module: &Module) -> Survey {
        let mut survey = Survey { functions: callees_first(module), ..Survey::default() };
        let mut polls: SecondaryMap<FuncId, bool> = SecondaryMap::new();
        for id in survey.functions.clone() {
            let function = &module.functions[id];
            for value in instructions(function) {
                survey.note(function, value);
                polls[id] |= is_poll(function, value, &polls);
            }
            survey.waits |= polls[id] && ends_loop_on_poll(function, &polls);
        }
        survey
    }

    /// Whether the kernel could tell if work-items of different groups ran side by side.
    pub fn needs_groups(&self) -> bool {
        self.barriers || self.local_memory || self.sub_groups || self.waits
    }

    fn note(&mut self, function: &Function, value: Value) {
        match function[value].op {
            Op::Barrier(Scope::SubGroup) | Op::Ballot | Op::SubGroupShuffle => self.sub_groups = true,
            Op::Barrier(_) => self.barriers = true,
            Op::Id(Id::Local | Id::Group, dim) => self.sees_groups[usize::from(dim)] = true,
            Op::GlobalAddr(_) | Op::Argument(_) => self.local_memory |= function.ty(value) == Type::ptr(Space::Local),
            _ => {}
        }
    }
}

fn callees_first(module: &Module) -> Vec<FuncId> {
    let (mut order, mut seen) = (Vec::new(), EntitySet::new());
    let mut stack = vec![(module.kernels[0].entry, false)];
    while let Some((id, callees_done)) = stack.pop() {
        if callees_done {
            order.push(id);
        } else if seen.insert(id) {
            stack.push((id, true));
            let function = &module.functions[id];
            for value in instructions(function) {
                if let Op::Call(callee) = function[value].op {
                    stack.push((callee, false));
                }
            }
        }
    }
    order
}

/// Whether an instruction may be looking for another work-item's write. A compare-and-exchange that expects
/// what it read before is not: one of those who try always succeeds.
fn is_poll(function: &Function, value: Value, polls: &SecondaryMap<FuncId, bool>) -> bool {
    let data = &function[value];
    match data.op {
        Op::Atomic { op: AtomicOp::CompareExchange, .. } => !is_reread(function, data.args[1]),
        Op::Atomic { op, .. } => op != AtomicOp::Store,
        Op::Load(access) => access.volatile && function.ty(data.args[0]) != Type::ptr(Space::Private),
        Op::Call(callee) => polls[callee],
        _ => false,
    }
}

/// Whether a value was read from memory or carried round a loop, rather than fixed beforehand.
fn is_reread(function: &Function, mut value: Value) -> bool {
    while let Op::Cast(_) = function[value].op {
        value = function[value].args[0];
    }
    match function[value].op {
        Op::Param => !function[Function::ENTRY].params.contains(&value),
        Op::Load(access) => !access.invariant,
        op => matches!(op, Op::Atomic { .. }),
    }
}

/// Follows the conditions of each loop's branches back, inside the loop, in search of a poll.
fn ends_loop_on_poll(function: &Function, polls: &SecondaryMap<FuncId, bool>) -> bool {
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    let loops = Loops::new(&cfg, &dominators);
    let mut looped = SecondaryMap::new();
    let mut work: Vec<Value> = Vec::new();
    for &block in cfg.order().iter().filter(|&&block| loops.innermost(block).is_some()) {
        let data = &function[block];
        data.params.iter().chain(&data.body).for_each(|&value| looped[value] = Some(block));
        let around = loops.innermost(block).expect("filtered above");
        if data.end.edges().iter().any(|edge| !loops.contains(around, edge.block)) {
            work.extend(data.end.operands());
        }
    }
    let mut seen = EntitySet::new();
    while let Some(value) = work.pop() {
        let Some(block) = looped[value].filter(|_| seen.insert(value)) else { continue };
        match function[value].op {
            _ if is_poll(function, value, polls) => return true,
            Op::Atomic { .. } => {}
            Op::Param => {
                let index = function[block].params.iter().position(|&param| param == value).expect("listed above");
                work.extend(incoming(function, &cfg, block, index));
                // A flag that a branch sets depends on that branch. A counter is stepped whichever way it goes.
                let steps =
                    |next: Value| function[next].op == Op::Binary(Binary::Add) && function[next].args[0] == value;
                let mut inside = cfg.predecessors(block).iter().zip(incoming(function, &cfg, block, index));
                if !inside.all(|(&(from, _), next)| {
                    cfg.rank(from) < cfg.rank(block) && loops.headed_by(block).is_some() || steps(next)
                }) {
                    work.extend(deciding_conditions(function, &cfg, &dominators, block));
                }
            }
            _ => work.extend(&function[value].args),
        }
    }
    false
}

/// The conditions of the branches between a block and its dominator, which decide the edge that it is entered by.
fn deciding_conditions(function: &Function, cfg: &Cfg, dominators: &Dominators, block: Block) -> Vec<Value> {
    let (top, mut seen, mut conditions) = (dominators.idom(block), EntitySet::new(), Vec::new());
    let mut work = vec![block];
    while let Some(below) = work.pop() {
        for &(from, _) in cfg.predecessors(below).iter().filter(|(from, _)| seen.insert(*from)) {
            conditions.extend(function[from].end.operands());
            work.extend((Some(from) != top).then_some(from));
        }
    }
    conditions
}
