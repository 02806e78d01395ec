//! What a kernel does that decides how its work-items can be arranged.

pub mod small;

use ochre_ir::analysis::instructions;
use ochre_ir::{FuncId, Function, Id, Module, Op, Order, Scope, Space, Type, Value};
use ochre_opt::{Waits, callees_first};

use crate::{SUB_GROUP_SIZE, WARP_SIZE};

#[derive(Default)]
pub struct Survey {
    /// The functions that the kernel reaches, each before its callers. The kernel's own is the last.
    pub functions: Vec<FuncId>,
    pub barriers: bool,
    pub local_memory: bool,
    pub sub_groups: bool,
    /// The size of sub-groups, if the kernel has one of its own.
    pub sub_group_size: Option<u32>,
    /// Whether it has volatile loads, and volatile stores, that may be of local memory.
    volatile_reads: bool,
    volatile_writes: bool,
    /// For each dimension, whether the local id or the group id is read.
    pub sees_groups: [bool; 3],
    pub waits: Waits,
    /// Another group, another kernel or the host may learn, while the kernel runs, that some of its writes are done.
    pub publishes: bool,
}

impl Survey {
    pub fn new(module: &Module) -> Survey {
        let functions = callees_first(module.kernels[0].entry, |id| &module.functions[id]);
        let mut survey = Survey { functions, sub_group_size: module.kernels[0].sub_group_size(), ..Survey::default() };
        for id in survey.functions.clone() {
            let function = &module.functions[id];
            instructions(function).into_iter().for_each(|value| survey.note(function, value));
            survey.waits.add(id, function);
        }
        survey
    }

    /// Whether the kernel could tell if work-items of different groups ran side by side.
    pub fn needs_groups(&self) -> bool {
        self.barriers || self.local_memory || self.sub_groups || self.waits.between_groups()
    }

    /// How many work-items, by their linear local ids, have to be the lanes of one vector.
    ///
    /// Code for GPUs passes values through volatile local memory with no barrier, trusting a warp to run in step. It is
    /// given that, unless its work-items wait for each other, which those in step cannot.
    pub fn in_step(&self) -> Option<u32> {
        if self.sub_groups {
            return Some(self.sub_group_size.unwrap_or(SUB_GROUP_SIZE));
        }
        let trusts_warps = self.local_memory && self.volatile_reads && self.volatile_writes;
        (trusts_warps && !self.waits.between_work_items()).then_some(WARP_SIZE)
    }

    fn note(&mut self, function: &Function, value: Value) {
        let may_be_local =
            || matches!(function.ty(function[value].args[0]).space(), Some(Space::Local | Space::Generic));
        self.publishes |= publishes(function, value);
        match function[value].op {
            Op::Barrier(Scope::SubGroup) | Op::Ballot | Op::SubGroupShuffle => self.sub_groups = true,
            Op::Barrier(_) => self.barriers = true,
            Op::Load(access) if access.volatile => self.volatile_reads |= may_be_local(),
            Op::Store(access) if access.volatile => self.volatile_writes |= may_be_local(),
            Op::Id(Id::Local | Id::Group, dim) => self.sees_groups[usize::from(dim)] = true,
            Op::GlobalAddr(_) | Op::Argument(_) => self.local_memory |= function.ty(value) == Type::ptr(Space::Local),
            _ => {}
        }
    }
}

/// Whether an instruction may tell somebody outside the work-group that the work-item's earlier writes are done.
fn publishes(function: &Function, value: Value) -> bool {
    let data = &function[value];
    let is_shared = || matches!(function.ty(data.args[0]).space(), Some(Space::Global | Space::Generic));
    match data.op {
        Op::Fence { scope, .. } => scope >= Scope::Device,
        Op::Atomic { order, .. } => order >= Order::Release && is_shared(),
        // Programs older than the memory model set a volatile flag.
        Op::Store(access) => access.volatile && is_shared(),
        op => matches!(op, Op::Service | Op::Host),
    }
}
