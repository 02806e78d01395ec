//! The typing rule of each operation.

use smallvec::SmallVec;

use super::{IrStage, Verdict};
use crate::{AtomicOp, Binary, Cast, Compare, Function, Module, Op, Scalar, Scope, Space, Type, Unary, ValueData};

pub(super) type Types = SmallVec<[Type; 4]>;

pub(super) fn list(types: &[Type]) -> String {
    types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ")
}

pub(super) fn check_literal(function: &Function, data: &ValueData) -> Verdict {
    let ty = data.ty;
    require!(ty.bits() > 0 && ty.lanes > 0, "a constant is of type {ty}");
    require!(data.args.is_empty(), "a constant has arguments");
    let lanes = match &data.op {
        Op::Const(bits) => std::slice::from_ref(bits),
        Op::Lanes(list) => {
            let lanes = function.lane_lists.get(*list).ok_or_else(|| format!("{list} does not exist"))?;
            require!(lanes.len() == ty.lanes.into(), "a constant of type {ty} has {} lanes", lanes.len());
            &lanes[..]
        }
        _ => &[],
    };
    require!(lanes.iter().all(|&bits| bits <= ty.mask()), "a constant has more bits than {ty}");
    Ok(())
}

/// Checks an instruction whose arguments exist. Without a module, it is not compared with what it names there.
pub(super) fn check(module: Option<&Module>, function: &Function, data: &ValueData, stage: IrStage) -> Verdict {
    let (op, ty) = (data.op, data.ty);
    let mut args: Types = data.args.iter().map(|&arg| function.ty(arg)).collect();
    require!(!op.is_literal() && op != Op::Param, "this is no instruction");
    require!(matches!(op, Op::Result(_)) || !args.contains(&Type::VOID), "an argument is void");
    require!(stage.has(op), "{stage:?} code has no such operation");
    let has_vectors = ty.is_vector() || args.iter().any(|arg| arg.is_vector());
    require!(stage == IrStage::Vector || !has_vectors, "{stage:?} code has no vectors");
    if stage == IrStage::Masked && !op.is_pure() && !matches!(op, Op::Result(_)) {
        require!(args.pop() == Some(Type::BOOL), "the last argument is no mask");
    }
    let fits = match op {
        Op::GlobalAddr(_) | Op::KernelIndex(_) | Op::Call(_) | Op::Asm(_) | Op::Result(_) => match module {
            Some(module) => refers_to_module(module, function, data, &args)?,
            None => true,
        },
        _ => stands_alone(function, op, ty, &args)?,
    };
    require!(fits, "the operation does not take ({}) to {ty}", list(&args));
    Ok(())
}

fn refers_to_module(module: &Module, function: &Function, data: &ValueData, args: &[Type]) -> Result<bool, String> {
    let ty = data.ty;
    Ok(match (data.op, args) {
        (Op::GlobalAddr(id), []) => {
            ty == Type::ptr(module.globals.get(id).ok_or_else(|| format!("the module has no {id}"))?.space)
        }
        (Op::KernelIndex(index), []) => {
            require!((index as usize) < module.kernels.len(), "the module has no kernel {index}");
            ty == Type::I32
        }
        (Op::Call(id), _) => {
            let params = &module.functions.get(id).ok_or_else(|| format!("the module has no {id}"))?.params;
            require!(*args == **params, "the callee wants ({}), not ({})", list(params), list(args));
            ty == Type::VOID
        }
        (Op::Asm(id), _) => {
            let asm = module.asms.get(id).ok_or_else(|| format!("the module has no {id}"))?;
            ty == Type::VOID && args.len() == asm.inputs.len()
        }
        (Op::Result(index), [_]) => {
            let given = match function[data.args[0]].op {
                Op::Call(id) => module.functions.get(id).and_then(|callee| callee.results.get(index as usize)),
                Op::Asm(id) => module.asms.get(id).and_then(|asm| asm.outputs.get(index as usize)).map(|(_, ty)| ty),
                _ => None,
            };
            ty == *given.ok_or_else(|| format!("the argument has no result {index}"))?
        }
        _ => false,
    })
}

fn stands_alone(function: &Function, op: Op, ty: Type, args: &[Type]) -> Result<bool, String> {
    Ok(match (op, args) {
        (Op::SlotAddr(slot), []) => {
            require!(function.slots.is_valid(slot), "the function has no {slot}");
            ty == Type::ptr(Space::Private)
        }
        (Op::Shuffle(id), &[a, b]) => {
            let lanes = function.lane_lists.get(id).ok_or_else(|| format!("{id} does not exist"))?;
            require!(lanes.iter().all(|&lane| lane < 2 * u64::from(a.lanes)), "the pattern names a lane past the end");
            a == b && ty == a.with_lanes(lanes.len() as u16)
        }
        _ => arithmetic(op, ty, args) || memory(op, ty, args) || work_item(op, ty, args) || vector(op, ty, args),
    })
}

fn is_wide_int(ty: Type) -> bool {
    ty.is_int() && ty.bits() > 1
}

fn is_pointer(ty: Type) -> bool {
    ty.space().is_some()
}

fn mask_for(ty: Type) -> Type {
    Type::BOOL.with_lanes(ty.lanes)
}

fn arithmetic(op: Op, ty: Type, args: &[Type]) -> bool {
    match (op, args) {
        (Op::Unary(op), &[a]) => a == ty && unary_takes(op, ty),
        (Op::Binary(op), &[a, b]) => a == ty && b == ty && binary_takes(op, ty),
        (Op::Fma, _) => args == [ty; 3] && ty.is_float(),
        (Op::Compare(op), &[a, b]) => a == b && ty == mask_for(a) && compare_takes(op, a),
        (Op::Cast(op), &[a]) => cast_takes(op, a, ty),
        (Op::Select, &[condition, a, b]) => {
            a == ty && b == ty && (condition == Type::BOOL || condition == mask_for(ty))
        }
        (Op::PtrAdd, _) => is_pointer(ty) && args == [ty, Type::I64.with_lanes(ty.lanes)],
        (Op::InSpace(_), &[pointer]) => pointer.space() == Some(Space::Generic) && ty == mask_for(pointer),
        _ => false,
    }
}

fn unary_takes(op: Unary, ty: Type) -> bool {
    use Unary::*;
    match op {
        Abs | Clz | Ctz | Popcount | BitReverse | ByteSwap => is_wide_int(ty),
        FNeg | FAbs | Sqrt | Floor | Ceil | Trunc | Rint => ty.is_float(),
        Opaque | EstimateRecip | EstimateRsqrt => matches!(ty.scalar, Scalar::F32 | Scalar::F64),
        EstimateExp2 | EstimateLog2 | EstimateSin | EstimateCos => ty.scalar == Scalar::F32,
    }
}

fn binary_takes(op: Binary, ty: Type) -> bool {
    use Binary::*;
    match op {
        And | Or | Xor => ty.is_int(),
        FAdd | FSub | FMul | FDiv | FMin | FMax | CopySign => ty.is_float(),
        Scale => matches!(ty.scalar, Scalar::F32 | Scalar::F64),
        _ => is_wide_int(ty),
    }
}

fn compare_takes(op: Compare, ty: Type) -> bool {
    use Compare::*;
    match op {
        Eq | Ne | ULt | ULe => ty.is_int() || is_pointer(ty),
        SLt | SLe => ty.is_int(),
        FEq | FNe | FLt | FLe => ty.is_float(),
    }
}

fn cast_takes(op: Cast, from: Type, to: Type) -> bool {
    let total_bits = |ty: Type| ty.bits() * u32::from(ty.lanes);
    let fits = match op {
        Cast::Bits => return total_bits(from) == total_bits(to) && !is_pointer(from) && !is_pointer(to),
        Cast::Trunc => from.is_int() && to.is_int() && to.bits() < from.bits(),
        Cast::ZExt | Cast::SExt => from.is_int() && to.is_int() && to.bits() > from.bits(),
        Cast::FConvert => from.is_float() && to.is_float() && from != to,
        Cast::FToS | Cast::FToU => from.is_float() && is_wide_int(to),
        Cast::SToF | Cast::UToF => from.is_int() && to.is_float(),
        Cast::PtrToInt => is_pointer(from) && to.scalar == Scalar::I64,
        Cast::IntToPtr => from.scalar == Scalar::I64 && is_pointer(to),
        Cast::Space => match (from.space(), to.space()) {
            (Some(Space::Generic), Some(other)) | (Some(other), Some(Space::Generic)) => {
                !matches!(other, Space::Generic | Space::Launch)
            }
            _ => false,
        },
    };
    fits && from.lanes == to.lanes
}

fn memory(op: Op, ty: Type, args: &[Type]) -> bool {
    let readable = |pointer: Type| is_pointer(pointer) && !pointer.is_vector();
    let Some((&pointer, rest)) = args.split_first().filter(|(pointer, _)| readable(**pointer)) else { return false };
    let writable = pointer.space() != Some(Space::Launch);
    let writes = writable && ty == Type::VOID;
    let storable = |value: Type| value.bits() >= 8;
    let masked = |value: Type, mask: Type| storable(value) && mask == mask_for(value);
    let indexes =
        |value: Type, indices: Type| [Type::I32, Type::I64].map(|i| i.with_lanes(value.lanes)).contains(&indices);
    match (op, rest) {
        (Op::Load(_), []) => storable(ty),
        (Op::Store(_), &[value]) => writes && storable(value),
        (Op::Copy { .. }, &[from]) => writes && readable(from),
        (Op::Zero { .. }, []) => writes,
        (Op::Atomic { op, .. }, _) => writable && atomic(op, ty, rest),
        (Op::MaskedLoad(_), &[mask]) => masked(ty, mask),
        (Op::MaskedStore(_), &[value, mask]) => writes && masked(value, mask),
        (Op::Gather { .. }, &[indices, mask]) => indexes(ty, indices) && masked(ty, mask),
        (Op::Scatter { .. }, &[indices, value, mask]) => writes && indexes(value, indices) && masked(value, mask),
        (Op::Prefetch, []) => ty == Type::VOID,
        _ => false,
    }
}

fn atomic(op: AtomicOp, ty: Type, values: &[Type]) -> bool {
    let whole = |ty: Type| ty.bits() >= 8 && !ty.is_vector();
    match op {
        AtomicOp::Store => ty == Type::VOID && matches!(values, &[value] if whole(value)),
        _ if !whole(ty) => false,
        AtomicOp::Load => values.is_empty(),
        AtomicOp::Exchange => values == [ty],
        AtomicOp::FAdd => values == [ty] && ty.is_float(),
        AtomicOp::CompareExchange => values == [ty, ty] && ty.is_int(),
        _ => values == [ty] && ty.is_int(),
    }
}

fn work_item(op: Op, ty: Type, args: &[Type]) -> bool {
    match (op, args) {
        (Op::Launch, []) => ty == Type::ptr(Space::Launch),
        (Op::Argument(_), []) => [Space::Global, Space::Constant, Space::Local].map(Type::ptr).contains(&ty),
        (Op::Filter(0..4), &[Type::I64, Type::F32, Type::F32]) => ty == Type::F32,
        (Op::Id(_, 0..3) | Op::Clock(_), []) => ty == Type::I64,
        (Op::Host | Op::Notify | Op::Service, [_, _, ..]) => {
            ty == Type::I64 && args.iter().all(|&arg| arg == Type::I64)
        }
        (Op::CallAddress, &[Type::I64, words, Type::I32, Type::I32]) => ty == Type::VOID && is_pointer(words),
        (Op::Trait(_), []) => ty == Type::BOOL,
        (Op::Fence { .. } | Op::Barrier(Scope::SubGroup | Scope::WorkGroup), []) => ty == Type::VOID,
        (Op::SubGroupSize, []) | (Op::Ballot, [Type::BOOL]) => ty == Type::I32,
        (Op::SubGroupShuffle, &[value, Type::I32]) => ty == value && !ty.is_vector() && (ty.is_int() || ty.is_float()),
        _ => false,
    }
}

fn vector(op: Op, ty: Type, args: &[Type]) -> bool {
    use Binary::{Add, And, Or, SMax, SMin, UMax, UMin, Xor};
    match (op, args) {
        (Op::Splat, _) => args == [ty.lane()],
        (Op::Extract, &[vector, Type::I32]) => ty == vector.lane(),
        (Op::Insert, _) => args == [ty, Type::I32, ty.lane()],
        (Op::Permute, &[vector, indices]) => indices.scalar == Scalar::I32 && ty == vector.with_lanes(indices.lanes),
        (Op::Reduce(op @ (Add | And | Or | Xor | SMin | SMax | UMin | UMax)), &[vector]) => {
            ty == vector.lane() && binary_takes(op, ty)
        }
        _ => false,
    }
}
