//! The instructions that the work-items of a work-group or sub-group run together.

use ochre_ir::{self as ir, Scope, Space, Value, Values};
use smallvec::smallvec;
use spirv::{GroupOperation, Op};

use super::{Body, Lowered, Outcome};
use crate::Result;
use crate::types::{Class, Declared, Type, number_name, scalar_name};
use crate::words::Instruction;

/// A reduction or scan: the library's name for its operation, what it takes, and whether integers are signed.
fn arithmetic(op: Op) -> Option<(&'static str, Class, bool)> {
    use Class::*;
    Some(match op {
        Op::GroupIAdd | Op::GroupNonUniformIAdd => ("add", Integer, false),
        Op::GroupFAdd | Op::GroupNonUniformFAdd => ("add", Float, false),
        Op::GroupIMulKHR | Op::GroupNonUniformIMul => ("mul", Integer, false),
        Op::GroupFMulKHR | Op::GroupNonUniformFMul => ("mul", Float, false),
        Op::GroupSMin | Op::GroupNonUniformSMin => ("min", Integer, true),
        Op::GroupUMin | Op::GroupNonUniformUMin => ("min", Integer, false),
        Op::GroupFMin | Op::GroupNonUniformFMin => ("min", Float, false),
        Op::GroupSMax | Op::GroupNonUniformSMax => ("max", Integer, true),
        Op::GroupUMax | Op::GroupNonUniformUMax => ("max", Integer, false),
        Op::GroupFMax | Op::GroupNonUniformFMax => ("max", Float, false),
        Op::GroupBitwiseAndKHR | Op::GroupNonUniformBitwiseAnd => ("and", Integer, false),
        Op::GroupBitwiseOrKHR | Op::GroupNonUniformBitwiseOr => ("or", Integer, false),
        Op::GroupBitwiseXorKHR | Op::GroupNonUniformBitwiseXor => ("xor", Integer, false),
        Op::GroupLogicalAndKHR | Op::GroupNonUniformLogicalAnd => ("logical_and", Bool, true),
        Op::GroupLogicalOrKHR | Op::GroupNonUniformLogicalOr => ("logical_or", Bool, true),
        Op::GroupLogicalXorKHR | Op::GroupNonUniformLogicalXor => ("logical_xor", Bool, true),
        _ => return None,
    })
}

/// The library's function that passes a value between work-items, and the types of its further parameters.
fn exchange(op: Op) -> Option<(&'static str, &'static [&'static str])> {
    Some(match op {
        Op::GroupNonUniformBroadcast => ("sub_group_non_uniform_broadcast", &["uint"]),
        Op::GroupNonUniformBroadcastFirst => ("sub_group_broadcast_first", &[]),
        Op::GroupNonUniformShuffle => ("sub_group_shuffle", &["uint"]),
        Op::GroupNonUniformShuffleXor => ("sub_group_shuffle_xor", &["uint"]),
        Op::GroupNonUniformShuffleUp => ("sub_group_shuffle_up", &["uint"]),
        Op::GroupNonUniformShuffleDown => ("sub_group_shuffle_down", &["uint"]),
        Op::GroupNonUniformRotateKHR => ("sub_group_rotate", &["int"]),
        _ => return None,
    })
}

/// The library's function for a vote or a ballot, and the types of its parameters. An `int` is a Boolean.
fn vote(op: Op) -> Option<(&'static str, &'static [&'static str])> {
    Some(match op {
        Op::GroupNonUniformElect => ("sub_group_elect", &[]),
        Op::GroupNonUniformAll => ("sub_group_non_uniform_all", &["int"]),
        Op::GroupNonUniformAny => ("sub_group_non_uniform_any", &["int"]),
        Op::GroupNonUniformBallot => ("sub_group_ballot", &["int"]),
        Op::GroupNonUniformInverseBallot => ("sub_group_inverse_ballot", &["uint4"]),
        Op::GroupNonUniformBallotBitExtract => ("sub_group_ballot_bit_extract", &["uint4", "uint"]),
        Op::GroupNonUniformBallotBitCount => ("sub_group_ballot_bit_count", &["uint4"]),
        Op::GroupNonUniformBallotFindLSB => ("sub_group_ballot_find_lsb", &["uint4"]),
        Op::GroupNonUniformBallotFindMSB => ("sub_group_ballot_find_msb", &["uint4"]),
        _ => return None,
    })
}

fn prefix(scope: Scope) -> &'static str {
    if scope == Scope::WorkGroup { "work_group" } else { "sub_group" }
}

impl Body<'_, '_> {
    pub(super) fn group(&mut self, operands: &mut Instruction, outcome: &Outcome) -> Lowered {
        let ty = &outcome.ty;
        if let Some(operation) = arithmetic(operands.op) {
            return self.collect(operands, ty, operation).map(Some);
        } else if let Some(function) = exchange(operands.op) {
            return self.exchange(operands, ty, function).map(Some);
        } else if let Some(function) = vote(operands.op) {
            return self.vote(operands, ty, function).map(Some);
        }
        Ok(Some(match operands.op {
            Op::GroupAll | Op::GroupAny => {
                let test = if operands.op == Op::GroupAll { "all" } else { "any" };
                let name = format!("{}_{test}", prefix(self.execution_scope(operands)?));
                let predicate = self.condition(operands)?;
                smallvec![self.across(&name, predicate, true, &[], &[])?]
            }
            Op::GroupBroadcast => {
                let (scope, parts) = (self.execution_scope(operands)?, self.numbers_of(operands, ty)?);
                let index = if scope == Scope::WorkGroup { ir::Type::I64 } else { ir::Type::I32 };
                let ids = self.numbers(operands, Class::Integer)?;
                let ids: Values = ids.into_iter().map(|id| self.resize(id, index, false)).collect();
                let (name, params) =
                    (format!("{}_broadcast", prefix(scope)), vec![scalar_name(index, false); ids.len()]);
                self.each(parts.len(), |this, at| this.across(&name, parts[at], false, &params, &ids))?
            }
            Op::GroupNonUniformAllEqual => {
                self.sub_group_scope(operands)?;
                let value = self.operand(operands)?;
                require!(
                    matches!(value.ty.kind, Declared::Number(..)),
                    "expected a scalar or a vector, found {}",
                    value.ty
                );
                let mut all = self.constant(ir::Type::BOOL, 1);
                for part in value.parts {
                    let part = self.widen(part);
                    let answer = self.scalar_function("sub_group_non_uniform_all_equal", &[part], false)?;
                    let equal = self.is_nonzero(answer);
                    all = self.build().binary(ir::Binary::And, all, equal);
                }
                smallvec![all]
            }
            Op::GroupAsyncCopy => self.async_copy(operands)?,
            Op::GroupWaitEvents => {
                self.execution_scope(operands)?;
                let args = [self.unsigned(operands, ir::Type::I32)?, self.address(operands)?.0.pointer];
                self.library("wait_group_events", &["int", "event_t_p"], &args)?
            }
            _ => return Ok(None),
        }))
    }

    fn sub_group_scope(&mut self, operands: &mut Instruction) -> Result<()> {
        require!(self.execution_scope(operands)? == Scope::SubGroup, "the scope for execution has to be Subgroup");
        Ok(())
    }

    pub(super) fn numbers_of(&mut self, operands: &mut Instruction, ty: &Type) -> Result<Values> {
        require!(matches!(ty.kind, Declared::Number(..)), "expected a scalar or a vector, found {ty}");
        self.operand_of(operands, ty)
    }

    /// A Boolean as the `int` that the library takes, and any other value as it is.
    pub(super) fn widen(&mut self, value: Value) -> Value {
        if self.ty(value) == ir::Type::BOOL { self.resize(value, ir::Type::I32, false) } else { value }
    }

    /// Calls a function that takes a scalar and perhaps more, and gives a scalar of the same type.
    pub(super) fn across(
        &mut self,
        name: &str,
        value: Value,
        signed: bool,
        params: &[&str],
        more: &[Value],
    ) -> Result<Value> {
        let (is_bool, value) = (self.ty(value) == ir::Type::BOOL, self.widen(value));
        let params = [&[scalar_name(self.ty(value), signed)], params].concat();
        let result = self.library_value(name, &params, &[&[value], more].concat())?;
        Ok(if is_bool { self.is_nonzero(result) } else { result })
    }

    fn collect(&mut self, operands: &mut Instruction, ty: &Type, operation: (&str, Class, bool)) -> Result<Values> {
        let (operation, class, signed) = operation;
        let (scope, span) =
            (self.execution_scope(operands)?, operands.named("group operation", GroupOperation::from_u32)?);
        let ((_, width), parts) = (ty.numbers(class)?, self.operand_of(operands, ty)?);
        let is_uniform = (Op::GroupIAdd as u32..=Op::GroupSMax as u32).contains(&(operands.op as u32));
        let family = if is_uniform || scope == Scope::WorkGroup { prefix(scope) } else { "sub_group_non_uniform" };
        let (name, cluster) = match span {
            GroupOperation::Reduce => (format!("{family}_reduce_{operation}"), None),
            GroupOperation::InclusiveScan => (format!("{family}_scan_inclusive_{operation}"), None),
            GroupOperation::ExclusiveScan => (format!("{family}_scan_exclusive_{operation}"), None),
            GroupOperation::ClusteredReduce if scope == Scope::SubGroup => {
                (format!("sub_group_clustered_reduce_{operation}"), Some(self.unsigned(operands, ir::Type::I32)?))
            }
            _ => bail!("the device does not have the group operation {span:?} at this scope"),
        };
        let params = cluster.map(|_| "uint");
        self.each(width, |this, at| this.across(&name, parts[at], signed, params.as_slice(), cluster.as_slice()))
    }

    fn exchange(&mut self, operands: &mut Instruction, ty: &Type, function: (&str, &[&str])) -> Result<Values> {
        self.sub_group_scope(operands)?;
        let parts = self.numbers_of(operands, ty)?;
        let is_clustered = operands.op == Op::GroupNonUniformRotateKHR && operands.rest.len() > 1;
        let (name, params) = if is_clustered { ("sub_group_clustered_rotate", &["int", "uint"][..]) } else { function };
        let more = self.each(params.len(), |this, _| this.unsigned(operands, ir::Type::I32))?;
        self.each(parts.len(), |this, at| this.across(name, parts[at], false, params, &more))
    }

    fn vote(&mut self, operands: &mut Instruction, ty: &Type, (mut name, params): (&str, &[&str])) -> Result<Values> {
        self.sub_group_scope(operands)?;
        if operands.op == Op::GroupNonUniformBallotBitCount {
            match operands.named("group operation", GroupOperation::from_u32)? {
                GroupOperation::Reduce => {}
                GroupOperation::InclusiveScan => name = "sub_group_ballot_inclusive_scan",
                GroupOperation::ExclusiveScan => name = "sub_group_ballot_exclusive_scan",
                other => bail!("bits cannot be counted with the group operation {other:?}"),
            }
        }
        let mut args = Values::new();
        for &param in params {
            match param {
                "int" => args.push(self.condition(operands).map(|predicate| self.widen(predicate))?),
                "uint" => args.push(self.unsigned(operands, ir::Type::I32)?),
                _ => args.extend(self.components(operands, Class::Integer, 4)?),
            }
        }
        let results = self.library(name, params, &args)?;
        Ok(match ty.numbers(Class::Integer) {
            Ok((scalar, _)) => results.into_iter().map(|result| self.resize(result, scalar, false)).collect(),
            Err(_) => results.into_iter().map(|result| self.is_nonzero(result)).collect(),
        })
    }

    fn async_copy(&mut self, operands: &mut Instruction) -> Result<Values> {
        require!(self.execution_scope(operands)? == Scope::WorkGroup, "the scope for execution has to be Workgroup");
        let ((to, ty), (from, _)) = (self.address(operands)?, self.address(operands)?);
        let Declared::Number(scalar, width) = ty.kind else {
            bail!("only scalars and vectors can be copied, not {ty}")
        };
        let element = number_name(ir::Type::int(8 * scalar.bytes() as u32), width, false);
        let (target, source) = match [to, from].map(|address| self.ty(address.pointer).space()) {
            [Some(Space::Local), Some(Space::Global)] => ("local", "global"),
            [Some(Space::Global), Some(Space::Local)] => ("global", "local"),
            _ => bail!("the copy has to be between Workgroup and CrossWorkgroup memory"),
        };
        let (count, stride) = (self.unsigned(operands, ir::Type::I64)?, self.unsigned(operands, ir::Type::I64)?);
        let event = self.operand(operands)?;
        require!(matches!(event.ty.kind, Declared::Event), "expected an event, found {}", event.ty);
        let params =
            [&format!("{target}_{element}_p"), &format!("{source}_const_{element}_p"), "ulong", "ulong", "event_t"];
        self.library(
            "async_work_group_strided_copy",
            &params,
            &[to.pointer, from.pointer, count, stride, event.parts[0]],
        )
    }
}
