//! What a pass may know beyond the function that it works on.

use cranelift_entity::{EntityRef, PrimaryMap};
use ochre_ir::analysis::split_constant;
use ochre_ir::launch::Facts;
use ochre_ir::{Flags, FuncId, Function, Global, GlobalId, IrStage, Op, Optimization, Settings, Space, Type, Value};
use ochre_ir::{debug_verify, eval};

use crate::memory::AliasSet;

/// What a caller needs to know about an optimised function.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Summary {
    /// The number of instructions.
    pub size: usize,
    /// It reaches a barrier, ballot or shuffle.
    pub synchronizes: bool,
    /// It reaches one of those, or inline PTX.
    pub convergent: bool,
    /// A call must stay even if nothing uses its results.
    pub has_effect: bool,
    pub reads: AliasSet,
    pub writes: AliasSet,
}

impl Summary {
    const UNKNOWN: Summary = Summary {
        size: usize::MAX,
        synchronizes: true,
        convergent: true,
        has_effect: true,
        reads: AliasSet::ALL,
        writes: AliasSet::ALL,
    };
}

#[derive(Clone, Copy)]
pub(crate) struct PassContext<'a> {
    pub facts: &'a Facts,
    pub globals: Option<&'a PrimaryMap<GlobalId, Global>>,
    /// By callee. Empty while calls still name the program's functions.
    pub summaries: &'a [Summary],
    /// Whether to expand operations into the cheaper sequences that hide their meaning.
    pub lower: bool,
    pub settings: Settings,
    /// The size of the kernel's launch record, while loads from beyond it may still appear.
    pub record_size: Option<u32>,
    /// What the function may hold.
    pub stage: IrStage,
}

impl<'a> PassContext<'a> {
    /// For work-item code of which nothing but the facts is known.
    pub fn new(facts: &'a Facts) -> PassContext<'a> {
        let (settings, stage) = (Settings::default(), IrStage::WorkItem);
        PassContext { facts, globals: None, summaries: &[], lower: false, settings, record_size: None, stage }
    }

    pub fn allows(&self, optimization: Optimization) -> bool {
        !self.settings.disabled.contains(optimization)
    }

    /// Whether a test at a loop's end has to stay by itself, since it may yet be moved to the start.
    pub fn keeps_loop_tests(&self) -> bool {
        self.stage == IrStage::WorkItem && !self.lower
    }

    /// Runs a pass unless it is switched off, and gives what it returns: as a rule, whether it changed anything.
    pub fn run<T: Default>(
        &self,
        name: Optimization,
        function: &mut Function,
        pass: impl FnOnce(&mut Function) -> T,
    ) -> T {
        if !self.allows(name) {
            return T::default();
        }
        let outcome = pass(function);
        self.verify(function, name.name());
        outcome
    }

    /// In a debug build, panics unless the function is well formed.
    pub fn verify(&self, function: &Function, pass: &str) {
        debug_verify(function, self.stage, pass);
    }

    /// The value of an operation on constants, unless the device might compute another.
    pub fn evaluate(&self, op: Op, flags: Flags, ty: Type, argument_ty: Type, args: &[u64]) -> Option<u64> {
        eval::portable(op, flags, ty, argument_ty, args, self.settings.denorms_are_zero)
    }

    /// Whether `bytes` at this offset are known not to lie in the launch record, so that no valid program reads them.
    pub fn is_outside_record(&self, offset: i64, bytes: u64) -> bool {
        offset < 0 || self.record_size.is_some_and(|size| offset as u64 + bytes > size.into())
    }

    pub fn global(&self, id: GlobalId) -> Option<&'a Global> {
        self.globals?.get(id)
    }

    pub fn summary(&self, callee: FuncId) -> &Summary {
        self.summaries.get(callee.index()).unwrap_or(&Summary::UNKNOWN)
    }

    pub fn has_effect(&self, op: Op) -> bool {
        match op {
            Op::Call(callee) => self.summary(callee).has_effect,
            _ => op.has_effect(),
        }
    }

    pub fn is_convergent(&self, op: Op) -> bool {
        match op {
            Op::Call(callee) => self.summary(callee).convergent,
            _ => op.is_convergent(),
        }
    }

    /// The number at `offset` from the address that `root` gives, if it is the same in every launch.
    pub fn fixed_bits(&self, root: Op, offset: i64, ty: Type) -> Option<u64> {
        if ty.is_vector() {
            return None;
        }
        let (start, size) = (u64::try_from(offset).ok()?, ty.bytes());
        match root {
            // A pointer stays a load, which tells what object it points into.
            Op::Launch if ty.space().is_none() => self.facts.read(start.try_into().ok()?, size as u32),
            Op::GlobalAddr(id) => {
                let global = self.global(id).filter(|global| global.space == Space::Constant)?;
                let initializer = global.initializer.as_ref().filter(|_| start + size <= global.size)?;
                if initializer.pointers.iter().any(|at| at.offset < start + size && start < at.offset + 8) {
                    return None;
                }
                let byte = |at: u64| u64::from(initializer.bytes.get(at as usize).copied().unwrap_or(0));
                Some((start..start + size).rev().fold(0, |bits, at| bits << 8 | byte(at)))
            }
            _ => None,
        }
    }

    /// Whether `bytes` can be read at this address whatever path the work-item takes.
    pub fn is_readable(&self, function: &Function, pointer: Value, bytes: u64) -> bool {
        let (base, offset) = split_constant(function, pointer);
        let size = match function[base].op {
            Op::Launch => return !self.is_outside_record(offset, bytes),
            Op::SlotAddr(slot) => function.slots[slot].size,
            Op::GlobalAddr(id) => self.global(id).map_or(0, |global| global.size),
            _ => 0,
        };
        offset >= 0 && offset as u64 + bytes <= size
    }
}
