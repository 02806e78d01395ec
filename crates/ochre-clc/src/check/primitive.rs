//! The `__ir_` functions of the built-in library, each of which is an instruction.

use ochre_ir::{AtomicOp, Binary, Flags, Id, Op, Order, Scope, Space, Trait, Unary};

use super::Checker;
use crate::source::Loc;
use crate::tree::{ExprId, ExprKind};
use crate::types::{Scalar, Type, TypeKind};

impl Checker<'_> {
    /// `name` follows `__ir_`. Gives `None` if no primitive has that name and that many arguments.
    pub(super) fn primitive(&mut self, name: &str, args: &[ExprId], loc: Loc) -> Option<ExprId> {
        if args.iter().any(|&arg| self.ty(arg).is_error()) {
            return Some(self.invalid(loc));
        }
        let (op, ty, params): (_, _, &[Type]) = match (name, args) {
            ("fma", [_, _, _]) => return self.arithmetic_primitive(Op::Fma, Flags::NONE, args, loc),
            ("fdiv_approximate", [_, _]) => {
                return self.arithmetic_primitive(Op::Binary(Binary::FDiv), Flags::APPROXIMATE, args, loc);
            }
            ("sqrt_approximate", [_]) => {
                return self.arithmetic_primitive(Op::Unary(Unary::Sqrt), Flags::APPROXIMATE, args, loc);
            }
            ("saturate", &[value, like]) => return Some(self.saturate(value, self.ty(like), loc)),
            ("launch", &[like, offset]) => {
                let record = self.launch_pointer();
                let record = self.instruction(Op::Launch, record, &[], loc);
                return Some(self.field(record, like, offset, loc));
            }
            ("image_field", &[image, like, offset]) if matches!(self.ty(image).kind, TypeKind::Image(..)) => {
                let pointer = self.launch_pointer();
                let image = self.coerce(image, pointer);
                return Some(self.field(image, like, offset, loc));
            }
            ("sampler_bits", &[sampler]) => return Some(self.coerce(sampler, Type::UINT)),
            ("service", [_, _, ..]) => (Op::Service, Type::LONG, &[Type::ULONG; 12]),
            ("sub_group_size", []) => (Op::SubGroupSize, Type::UINT, &[]),
            ("barrier_work_group", []) => (Op::Barrier(Scope::WorkGroup), Type::VOID, &[]),
            ("barrier_sub_group", []) => (Op::Barrier(Scope::SubGroup), Type::VOID, &[]),
            ("ballot", [_]) => (Op::Ballot, Type::UINT, &[Type::BOOL]),
            ("shuffle", [_, _]) => (Op::SubGroupShuffle, Type::UINT, &[Type::UINT, Type::UINT]),
            ("filter", &[_, _, _, channel]) => {
                let channel = self.try_integer(channel).filter(|channel| (0..4).contains(channel))?;
                (Op::Filter(channel as u8), Type::FLOAT, &[Type::ULONG, Type::FLOAT, Type::FLOAT])
            }
            ("in_global", &[pointer]) => return self.in_space(Space::Global, pointer, loc),
            ("in_local", &[pointer]) => return self.in_space(Space::Local, pointer, loc),
            ("in_private", &[pointer]) => return self.in_space(Space::Private, pointer, loc),
            ("local_fence", []) => {
                let fence = Op::Fence { order: Order::AcqRel, scope: Scope::WorkGroup };
                return Some(self.flagged_instruction(fence, Flags::LOCAL_ONLY, Type::VOID, &[], loc));
            }
            ("fence", &[order, scope]) => {
                let (order, scope) = self.ordering(order, scope)?;
                (Op::Fence { order, scope }, Type::VOID, &[])
            }
            (_, []) if name.starts_with("clock_") => (Op::Clock(Scope::from_name(&name[6..])?), Type::ULONG, &[]),
            (_, []) if name.starts_with("trait_") => (Op::Trait(Trait::from_name(&name[6..])?), Type::BOOL, &[]),
            (_, &[pointer, ref values @ .., order, scope]) if name.starts_with("atomic_") => {
                let (order, scope) = self.ordering(order, scope)?;
                return self.atomic(AtomicOp::from_name(&name[7..])?, order, scope, pointer, values, loc);
            }
            (_, &[dimension]) if name.ends_with("_id") => {
                let dimension = self.try_integer(dimension).filter(|dimension| (0..3).contains(dimension))?;
                (Op::Id(Id::from_name(name)?, dimension as u8), Type::ULONG, &[])
            }
            (_, [_]) => return self.arithmetic_primitive(Op::Unary(Unary::from_name(name)?), Flags::NONE, args, loc),
            (_, [_, _]) => {
                return self.arithmetic_primitive(Op::Binary(Binary::from_name(name)?), Flags::NONE, args, loc);
            }
            _ => return None,
        };
        let args: Vec<_> = args.iter().zip(params).map(|(&arg, &ty)| self.convert(arg, ty)).collect();
        Some(self.instruction(op, ty, &args, loc))
    }

    fn arithmetic_primitive(&mut self, op: Op, flags: Flags, args: &[ExprId], loc: Loc) -> Option<ExprId> {
        let (scalar, width) = self.ty(args[0]).as_number()?;
        let ty = Type::number(scalar, width);
        let args: Vec<_> = args.iter().map(|&arg| self.convert(arg, ty)).collect();
        let flags = if scalar == Scalar::Float { flags } else { Flags::NONE };
        Some(self.flagged_instruction(op, flags, ty, &args, loc))
    }

    fn launch_pointer(&mut self) -> Type {
        self.unit.types.pointer_to(Type::from(Scalar::Char).within(Space::Launch))
    }

    /// Reads a value of the type of `like` from the launch record.
    fn field(&mut self, base: ExprId, like: ExprId, offset: ExprId, loc: Loc) -> ExprId {
        let offset = self.convert(offset, Type::LONG);
        let (address, ty) = (self.offset(base, offset, loc), self.ty(like).unqualified());
        let field = self.add(ExprKind::Deref(address), ty.within(Space::Launch), loc);
        self.rvalue(field, ty, loc)
    }

    fn in_space(&mut self, space: Space, pointer: ExprId, loc: Loc) -> Option<ExprId> {
        let generic = self.unit.types.pointer_to(self.unit.types.pointee(self.ty(pointer))?.within(Space::Generic));
        let pointer = self.coerce(pointer, generic);
        Some(self.instruction(Op::InSpace(space), Type::BOOL, &[pointer], loc))
    }

    /// Reads constants of `memory_order` and `memory_scope`.
    fn ordering(&mut self, order: ExprId, scope: ExprId) -> Option<(Order, Scope)> {
        use {Order::*, Scope::*};
        let order = usize::try_from(self.integer(order, "the order")?).ok()?;
        let scope = usize::try_from(self.integer(scope, "the scope")?).ok()?;
        let order = *[Relaxed, Acquire, Acquire, Release, AcqRel, SeqCst].get(order)?;
        Some((order, *[WorkItem, WorkGroup, Device, System, SubGroup].get(scope)?))
    }

    fn atomic(
        &mut self,
        op: AtomicOp,
        order: Order,
        scope: Scope,
        pointer: ExprId,
        values: &[ExprId],
        loc: Loc,
    ) -> Option<ExprId> {
        let ty = Type::from(self.unit.types.pointee(self.ty(pointer))?.as_scalar()?);
        let count = match op {
            AtomicOp::Load => 0,
            AtomicOp::CompareExchange => 2,
            _ => 1,
        };
        let values = values.iter().map(|&value| self.convert(value, ty));
        let args: Vec<_> = std::iter::once(pointer).chain(values).collect();
        let result = if op == AtomicOp::Store { Type::VOID } else { ty };
        (args.len() == count + 1).then(|| self.instruction(Op::Atomic { op, order, scope }, result, &args, loc))
    }
}
