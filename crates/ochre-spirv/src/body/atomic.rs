//! Atomic instructions, fences and barriers.

use ochre_ir::{self as ir, AtomicOp, Flags, Order, Scope, Value, Values};
use smallvec::smallvec;
use spirv::{MemorySemantics, Op};

use super::{Body, Lowered, Outcome};
use crate::Result;
use crate::types::{Declared, scalar_name};
use crate::words::Instruction;

/// The value of OpenCL C's `memory_order_*`.
fn order_number(order: Order) -> u64 {
    match order {
        Order::Relaxed => 0,
        Order::Acquire => 2,
        Order::Release => 3,
        Order::AcqRel => 4,
        Order::SeqCst => 5,
    }
}

/// The value of OpenCL C's `memory_scope_*`.
fn scope_number(scope: Scope) -> u64 {
    match scope {
        Scope::WorkItem => 0,
        Scope::WorkGroup => 1,
        Scope::Device => 2,
        Scope::System => 3,
        Scope::SubGroup => 4,
    }
}

/// The bit of each kind of memory in OpenCL C's `cl_mem_fence_flags`.
const FENCE_FLAGS: [(MemorySemantics, u64); 3] = [
    (MemorySemantics::WORKGROUP_MEMORY, 1),
    (MemorySemantics::CROSS_WORKGROUP_MEMORY, 2),
    (MemorySemantics::IMAGE_MEMORY, 4),
];

fn fence_flags(semantics: MemorySemantics) -> u64 {
    FENCE_FLAGS.iter().filter(|flag| semantics.contains(flag.0)).map(|flag| flag.1).sum()
}

/// `between` stands for acquire, release and both.
fn order_of(semantics: MemorySemantics, between: Order) -> Order {
    let ordering = MemorySemantics::ACQUIRE | MemorySemantics::RELEASE | MemorySemantics::ACQUIRE_RELEASE;
    match semantics {
        _ if semantics.contains(MemorySemantics::SEQUENTIALLY_CONSISTENT) => Order::SeqCst,
        _ if semantics.intersects(ordering) => between,
        _ => Order::Relaxed,
    }
}

fn operation(op: Op) -> Option<AtomicOp> {
    Some(match op {
        Op::AtomicLoad => AtomicOp::Load,
        Op::AtomicStore | Op::AtomicFlagClear => AtomicOp::Store,
        Op::AtomicExchange | Op::AtomicFlagTestAndSet => AtomicOp::Exchange,
        Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => AtomicOp::CompareExchange,
        Op::AtomicIAdd | Op::AtomicIIncrement => AtomicOp::Add,
        Op::AtomicISub | Op::AtomicIDecrement => AtomicOp::Sub,
        Op::AtomicSMin => AtomicOp::SMin,
        Op::AtomicSMax => AtomicOp::SMax,
        Op::AtomicUMin => AtomicOp::UMin,
        Op::AtomicUMax => AtomicOp::UMax,
        Op::AtomicAnd => AtomicOp::And,
        Op::AtomicOr => AtomicOp::Or,
        Op::AtomicXor => AtomicOp::Xor,
        Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT => AtomicOp::FAdd,
        _ => return None,
    })
}

impl Body<'_, '_> {
    /// One that is not a constant is taken to be the widest.
    pub(super) fn memory_scope(&mut self, operands: &mut Instruction) -> Result<Scope> {
        let Some(number) = self.known(operands)? else { return Ok(Scope::System) };
        Ok(match u32::try_from(number).ok().and_then(spirv::Scope::from_u32) {
            Some(spirv::Scope::CrossDevice) => Scope::System,
            Some(spirv::Scope::Device) => Scope::Device,
            Some(spirv::Scope::Workgroup) => Scope::WorkGroup,
            Some(spirv::Scope::Subgroup) => Scope::SubGroup,
            Some(spirv::Scope::Invocation) => Scope::WorkItem,
            _ => bail!("OpenCL has no scope with the number {number}"),
        })
    }

    /// Gives `WorkGroup` or `SubGroup`.
    pub(super) fn execution_scope(&mut self, operands: &mut Instruction) -> Result<Scope> {
        let scope = self.memory_scope(operands)?;
        let is_group = matches!(scope, Scope::WorkGroup | Scope::SubGroup);
        require!(is_group, "the scope for execution has to be the constant Workgroup or Subgroup");
        Ok(scope)
    }

    /// Ones that are not a constant are taken to be the strongest.
    fn semantics(&mut self, operands: &mut Instruction) -> Result<MemorySemantics> {
        Ok(MemorySemantics::from_bits_truncate(self.known(operands)?.map_or(u32::MAX, |bits| bits as u32)))
    }

    pub(super) fn atomic(&mut self, operands: &mut Instruction, _: &Outcome) -> Lowered {
        let Some(op) = operation(operands.op) else { return Ok(None) };
        let (address, ty) = self.writable_address(operands)?;
        let (scope, mut semantics) = (self.memory_scope(operands)?, self.semantics(operands)?);
        if op == AtomicOp::CompareExchange {
            semantics |= self.semantics(operands)?;
        }
        let order = match op {
            AtomicOp::Load => order_of(semantics, Order::Acquire),
            AtomicOp::Store => order_of(semantics, Order::Release),
            _ => order_of(semantics, Order::AcqRel),
        };
        // Producers give OpenCL C 1.x's functions the work-group's scope, and every program counts on the device's.
        let scope = scope.max(if order == Order::Relaxed { Scope::Device } else { Scope::WorkGroup });

        let moves_bits = matches!(op, AtomicOp::Load | AtomicOp::Store | AtomicOp::Exchange);
        let scalar = match ty.kind {
            Declared::Number(scalar, 1) if scalar.is_float() && (moves_bits || op == AtomicOp::FAdd) => scalar,
            Declared::Number(scalar @ (ir::Type::I32 | ir::Type::I64), 1) if op != AtomicOp::FAdd => scalar,
            _ => bail!("this atomic instruction does not work on {ty}"),
        };
        let bits = ir::Type::int(scalar.bits());
        let mut values: Values = match operands.op {
            Op::AtomicLoad => smallvec![],
            Op::AtomicFlagClear => smallvec![self.constant(bits, 0)],
            Op::AtomicIIncrement | Op::AtomicIDecrement | Op::AtomicFlagTestAndSet => smallvec![self.constant(bits, 1)],
            _ => self.operand_of(operands, &ty)?,
        };
        if op == AtomicOp::FAdd {
            return self.float_atomic(operands.op, [address.pointer, values[0]], order, scope).map(Some);
        } else if op == AtomicOp::CompareExchange {
            values.insert(0, self.operand_of(operands, &ty)?[0]);
        }
        let args: Values =
            [address.pointer].into_iter().chain(values.into_iter().map(|it| self.same_bits(it, bits))).collect();
        let old = self.integer_atomic(op, bits, &args, order, scope)?;
        Ok(Some(match operands.op {
            Op::AtomicStore | Op::AtomicFlagClear => smallvec![],
            Op::AtomicFlagTestAndSet => smallvec![self.is_nonzero(old)],
            _ => smallvec![self.same_bits(old, scalar)],
        }))
    }

    fn integer_atomic(
        &mut self,
        op: AtomicOp,
        ty: ir::Type,
        args: &[Value],
        order: Order,
        scope: Scope,
    ) -> Result<Value> {
        let is_legacy = order == Order::Relaxed && scope == Scope::Device && ty.bits() >= 32;
        let name = match op {
            // Programs build locks from these, which the library allows for.
            AtomicOp::Exchange if is_legacy => "atom_xchg",
            AtomicOp::CompareExchange if is_legacy => "atom_cmpxchg",
            _ => {
                let ty = if op == AtomicOp::Store { ir::Type::VOID } else { ty };
                return Ok(self.emit(ir::Op::Atomic { op, order, scope }, ty, Flags::NONE, args));
            }
        };
        let mut params = vec![scalar_name(ty, false).to_owned(); args.len()];
        params[0] = format!("volatile_{}_p", params[0]);
        self.library_value(name, &params, args)
    }

    fn float_atomic(&mut self, op: Op, [pointer, value]: [Value; 2], order: Order, scope: Scope) -> Result<Values> {
        let name = match op {
            Op::AtomicFAddEXT => "atomic_fetch_add_explicit",
            Op::AtomicFMinEXT => "atomic_fetch_min_explicit",
            _ => "atomic_fetch_max_explicit",
        };
        let scalar = scalar_name(self.ty(value), false);
        let args = [pointer, value, self.int(order_number(order)), self.int(scope_number(scope))];
        self.library(name, &[&format!("volatile_{scalar}_p"), scalar, "int", "int"], &args)
    }

    pub(super) fn barrier(&mut self, operands: &mut Instruction, _: &Outcome) -> Lowered {
        let execution = match operands.op {
            Op::ControlBarrier => Some(self.execution_scope(operands)?),
            Op::MemoryBarrier => None,
            _ => return Ok(None),
        };
        let (scope, semantics) = (self.memory_scope(operands)?, self.semantics(operands)?);
        let flags = self.int(fence_flags(semantics));
        let Some(execution) = execution else {
            // That is how producers write `mem_fence`, with which programs publish data to other work-groups.
            let scope = if scope == Scope::WorkGroup { Scope::Device } else { scope };
            let order = order_of(semantics, Order::AcqRel).max(Order::AcqRel);
            let args = [flags, self.int(order_number(order)), self.int(scope_number(scope))];
            return self.library("atomic_work_item_fence", &["uint", "int", "int"], &args).map(Some);
        };
        let name = if execution == Scope::WorkGroup { "work_group_barrier" } else { "sub_group_barrier" };
        if scope <= execution {
            return self.library(name, &["uint"], &[flags]).map(Some);
        }
        let args = [flags, self.int(scope_number(scope))];
        self.library(name, &["uint", "int"], &args).map(Some)
    }
}
