//! Functions whose types no signature can state, and clang's `__builtin_` functions.

use ochre_ir::{Access, Binary, Op, Space, Unary};

use super::conversions::Conversion;
use super::{Checker, Feature};
use crate::Builtins;
use crate::operator::Operator;
use crate::source::Loc;
use crate::symbol::Symbol;
use crate::tree::{ExprId, ExprKind};
use crate::types::{Scalar, Type, WIDTHS, number_type, vector_width};

#[derive(Clone, Copy)]
enum Intrinsic {
    Convert(Conversion),
    Reinterpret(Scalar, u8),
    Load(u8),
    Store(u8),
    Printf,
    ToSpace(Space),
    Expect,
    /// A hint that is dropped, with its arguments.
    Hint,
    IsConstant,
    Shuffle,
    Copy,
    Clear,
    Infinity(Scalar),
    Nan(Scalar),
    /// The operation, and the types of the operand and the result.
    Bits(Unary, Scalar, Scalar),
    Rotate(Scalar, bool),
}

impl Intrinsic {
    fn named(name: &str) -> Option<Intrinsic> {
        if let Some(name) = name.strip_prefix("__builtin_") {
            Intrinsic::of_clang(name)
        } else if let Some(rest) = name.strip_prefix("convert_") {
            Conversion::parse(rest).map(Intrinsic::Convert)
        } else if let Some(ty) = name.strip_prefix("as_") {
            let (scalar, width) = match ty {
                "size_t" | "uintptr_t" => (Scalar::ULong, 1),
                "ptrdiff_t" | "intptr_t" => (Scalar::Long, 1),
                _ => number_type(ty)?,
            };
            Some(Intrinsic::Reinterpret(scalar, width))
        } else if let Some(width) = name.strip_prefix("vload") {
            vector_width(width).map(Intrinsic::Load)
        } else if let Some(width) = name.strip_prefix("vstore") {
            vector_width(width).map(Intrinsic::Store)
        } else {
            match name {
                "printf" => Some(Intrinsic::Printf),
                "to_global" => Some(Intrinsic::ToSpace(Space::Global)),
                "to_local" => Some(Intrinsic::ToSpace(Space::Local)),
                "to_private" => Some(Intrinsic::ToSpace(Space::Private)),
                _ => None,
            }
        }
    }

    fn of_clang(name: &str) -> Option<Intrinsic> {
        // These end in a number of bits, or as C's functions for `long` do.
        let sized = |stem: &str| match name.strip_prefix(stem)? {
            "8" => Some(Scalar::UChar),
            "16" | "s" => Some(Scalar::UShort),
            "32" | "" => Some(Scalar::UInt),
            "64" | "l" | "ll" => Some(Scalar::ULong),
            _ => None,
        };
        let count = |stem, op| sized(stem).map(|scalar| Intrinsic::Bits(op, scalar, Scalar::Int));
        let reorder = |stem, op| sized(stem).map(|scalar| Intrinsic::Bits(op, scalar, scalar));
        Some(match name {
            "expect" => Intrinsic::Expect,
            "assume" | "unreachable" | "prefetch" => Intrinsic::Hint,
            "constant_p" => Intrinsic::IsConstant,
            "shufflevector" => Intrinsic::Shuffle,
            "memcpy" => Intrinsic::Copy,
            "memset" => Intrinsic::Clear,
            "inff" | "huge_valf" => Intrinsic::Infinity(Scalar::Float),
            "inf" | "huge_val" => Intrinsic::Infinity(Scalar::Double),
            "nanf" => Intrinsic::Nan(Scalar::Float),
            "nan" => Intrinsic::Nan(Scalar::Double),
            _ => count("clz", Unary::Clz)
                .or_else(|| count("ctz", Unary::Ctz))
                .or_else(|| count("popcount", Unary::Popcount))
                .or_else(|| reorder("bswap", Unary::ByteSwap).filter(|_| name != "bswap8"))
                .or_else(|| reorder("bitreverse", Unary::BitReverse))
                .or_else(|| sized("rotateleft").map(|scalar| Intrinsic::Rotate(scalar, true)))
                .or_else(|| sized("rotateright").map(|scalar| Intrinsic::Rotate(scalar, false)))?,
        })
    }

    /// How many arguments it takes, if that is fixed.
    fn arity(self) -> Option<usize> {
        match self {
            Intrinsic::Printf | Intrinsic::Hint | Intrinsic::Shuffle => None,
            Intrinsic::Infinity(_) => Some(0),
            Intrinsic::Load(_) | Intrinsic::Expect | Intrinsic::Rotate(..) => Some(2),
            Intrinsic::Store(_) | Intrinsic::Copy | Intrinsic::Clear => Some(3),
            _ => Some(1),
        }
    }
}

/// For `__builtin_sqrt` or `__builtin_sqrtf`: the built-in that it stands for, and the type that it works in.
fn math_function<'n>(name: &'n str, builtins: &dyn Builtins) -> Option<(&'n str, Scalar)> {
    let name = name.strip_prefix("__builtin_")?;
    let forms = [Some((name, Scalar::Double)), name.strip_suffix('f').map(|name| (name, Scalar::Float))];
    forms.into_iter().flatten().find(|(name, _)| !builtins.overloads(name).is_empty())
}

/// The answer of `__has_builtin`.
pub fn has_builtin(name: &str, builtins: &dyn Builtins) -> bool {
    let Some(stem) = name.strip_prefix("__builtin_") else { return false };
    matches!(stem, "offsetof" | "types_compatible_p" | "choose_expr" | "astype" | "convertvector")
        || Intrinsic::of_clang(stem).is_some()
        || math_function(name, builtins).is_some()
}

/// The names of all scalar and vector types.
pub fn number_names() -> impl Iterator<Item = String> {
    let scalars = ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float", "double"];
    scalars
        .into_iter()
        .flat_map(|name| std::iter::once(name.into()).chain(WIDTHS.map(|width| format!("{name}{width}"))))
}

/// Intrinsics that `text` may be a misspelling of.
pub fn likely_names(text: &str) -> Vec<String> {
    let suffix = if text.ends_with("_sat") { "_sat" } else { "" };
    let typed = number_names().flat_map(|name| [format!("convert_{name}{suffix}"), format!("as_{name}")]);
    let sized = WIDTHS.into_iter().flat_map(|width| [format!("vload{width}"), format!("vstore{width}")]);
    typed.chain(sized).chain(["printf".into()]).collect()
}

impl Checker<'_> {
    /// Checks a call, if the name is that of an intrinsic.
    pub(super) fn intrinsic(&mut self, name: Symbol, args: &mut [ExprId], loc: Loc) -> Option<ExprId> {
        let text = self.unit.names.text(name);
        let Some(intrinsic) = Intrinsic::named(&text) else {
            let text = text.into_owned();
            if let Some(primitive) = text.strip_prefix("__ir_").filter(|_| self.unit.dialect.library) {
                return self.primitive(primitive, args, loc);
            }
            if let Some(feature) = Feature::of(&text).filter(|&feature| self.has(feature)) {
                return match feature {
                    _ if args.iter().any(|&arg| self.ty(arg).is_error()) => Some(self.invalid(loc)),
                    Feature::Pipes => self.pipe_function(&text, args, loc),
                    Feature::DeviceEnqueue => self.enqueue_function(&text, args, loc),
                };
            }
            let (function, scalar) = math_function(&text, self.builtins)?;
            // The classifying functions take any type; the rest have C's one signature.
            let typed = match function {
                _ if function.starts_with("is") || function == "signbit" || function == "abs" => 0,
                "ldexp" | "frexp" | "modf" => 1,
                _ => args.len(),
            };
            args.iter_mut().take(typed).for_each(|arg| *arg = self.convert(*arg, scalar.into()));
            let callee = ExprKind::Callee(self.unit.names.intern(function.as_bytes()));
            let callee = self.add(callee, Type::VOID, loc);
            return Some(self.call(callee, args));
        };
        if let Some(count) = intrinsic.arity().filter(|&count| count != args.len()) {
            let plural = if count == 1 { "" } else { "s" };
            return Some(self.fail(loc, format!("'{text}' takes {count} argument{plural}, not {}", args.len())));
        } else if args.iter().any(|&arg| self.ty(arg).is_error()) {
            return Some(self.invalid(loc));
        }
        Some(match intrinsic {
            Intrinsic::Convert(conversion) => self.explicit_conversion(conversion, args[0], loc),
            Intrinsic::Reinterpret(scalar, width) => self.reinterpret(args[0], Type::number(scalar, width), loc),
            Intrinsic::Load(width) => {
                let vector = self.vector_at(args[1], args[0], width, None, loc);
                self.rvalue(vector, Type::of(self.ty(vector).kind), loc)
            }
            Intrinsic::Store(width) => {
                let vector = self.vector_at(args[2], args[1], width, self.ty(args[0]).as_number(), loc);
                let stored = self.assign(vector, args[0], loc);
                self.cast(stored, Type::VOID, loc)
            }
            Intrinsic::Printf => self.printf(args, loc),
            Intrinsic::ToSpace(space) => self.pointer_into(space, args[0], loc),
            Intrinsic::Expect => {
                let value = self.convert(args[0], Type::LONG);
                match self.truth(args[1]).filter(|_| self.bits(value).is_none()) {
                    Some(likely) => self.add(ExprKind::Expect(value, likely), Type::LONG, loc),
                    None => value,
                }
            }
            Intrinsic::Hint => {
                let nothing = self.constant(Scalar::Int, 0, loc);
                self.cast(nothing, Type::VOID, loc)
            }
            Intrinsic::IsConstant => self.constant(Scalar::Int, self.bits(args[0]).is_some().into(), loc),
            Intrinsic::Shuffle => self.shuffle_vector(args, loc),
            Intrinsic::Copy | Intrinsic::Clear => self.block_operation(matches!(intrinsic, Intrinsic::Copy), args, loc),
            Intrinsic::Infinity(scalar) => self.constant(scalar, Scalar::Float.convert(scalar, 0x7f80_0000), loc),
            Intrinsic::Nan(Scalar::Float) => self.constant(Scalar::Float, 0x7fc0_0000, loc),
            Intrinsic::Nan(_) => self.constant(Scalar::Double, 0x7ff8 << 48, loc),
            Intrinsic::Bits(op, operand, result) => {
                let value = self.convert(args[0], operand.into());
                let value = self.instruction(Op::Unary(op), operand.into(), &[value], loc);
                self.coerce(value, result.into())
            }
            Intrinsic::Rotate(scalar, left) => {
                let count = if left { args[1] } else { self.negate(args[1], loc) };
                let operands = [args[0], count].map(|arg| self.cast(arg, scalar.into(), loc));
                self.instruction(Op::Binary(Binary::RotL), scalar.into(), &operands, loc)
            }
        })
    }

    /// The vector that `vloadN` reads or `vstoreN` writes. `stored` is the type of the data.
    fn vector_at(
        &mut self,
        pointer: ExprId,
        index: ExprId,
        width: u8,
        stored: Option<(Scalar, u8)>,
        loc: Loc,
    ) -> ExprId {
        let ty = self.ty(pointer);
        let target = self.unit.types.pointee(ty).unwrap_or(Type::ERROR);
        let given = target.as_number().map(|number| number.0).filter(|&scalar| scalar != Scalar::Bool);
        let Some(scalar) = stored.filter(|stored| stored.1 > 1 && !target.is_error()).map(|stored| stored.0).or(given)
        else {
            return self.fail(self.loc(pointer), format!("expected a pointer to a scalar, not {}", self.show(ty)));
        };
        let mut qualifiers = target.qualifiers;
        qualifiers.is_const &= target.space() == Space::Constant;
        if target.as_scalar() != Some(scalar) && !target.is_void() || stored.is_some() && target.qualifiers.is_const {
            let message = format!("{} is used as a pointer to '{}' without a cast", self.show(ty), scalar.name());
            self.diagnostics.warning(self.loc(pointer), message);
        }
        let scalars = self.unit.types.pointer_to(Type::from(scalar).qualified(qualifiers));
        let pointer = self.coerce(pointer, scalars);
        let index = self.convert(index, Type::ULONG);
        let step = self.constant(Scalar::ULong, width.into(), loc);
        let count = self.binary(Operator::Mul, index, step, loc);
        let first = self.offset(pointer, count, loc);
        self.add(ExprKind::Deref(first), Type::number(scalar, width).qualified(qualifiers).aligned(scalar.size()), loc)
    }

    /// `to_global` and its kin.
    fn pointer_into(&mut self, space: Space, pointer: ExprId, loc: Loc) -> ExprId {
        let ty = self.ty(pointer);
        let Some(target) = self.unit.types.pointee(ty).filter(|target| target.space() != Space::Constant) else {
            return self.fail(loc, format!("expected a generic pointer, not {}", self.show(ty)));
        };
        let [generic, result] = [Space::Generic, space].map(|space| self.unit.types.pointer_to(target.within(space)));
        let pointer = self.coerce(pointer, generic);
        self.with_temporary(pointer, |this, pointer| {
            let inside = this.instruction(Op::InSpace(space), Type::BOOL, &[pointer], loc);
            let (converted, null) = (this.coerce(pointer, result), this.add(ExprKind::Const(0), result, loc));
            this.add(ExprKind::Conditional(inside, converted, null), result, loc)
        })
    }

    fn shuffle_vector(&mut self, args: &[ExprId], loc: Loc) -> ExprId {
        let usage = "__builtin_shufflevector takes two vectors of one type, then 2, 3, 4, 8 or 16 indices into them";
        let [a, b, indices @ ..] = args else { return self.fail(loc, usage) };
        let vector =
            self.ty(*a).as_number().filter(|number| number.1 > 1 && self.unit.types.same(self.ty(*a), self.ty(*b)));
        let indices: Option<Vec<_>> = indices.iter().map(|&index| self.integer(index, "an index")).collect();
        let (Some((scalar, width)), Some(indices)) = (vector, indices) else { return self.fail(loc, usage) };
        let count = WIDTHS.into_iter().find(|&count| usize::from(count) == indices.len());
        let Some(count) = count.filter(|_| indices.iter().all(|index| (-1..2 * i128::from(width)).contains(index)))
        else {
            return self.fail(loc, usage);
        };
        self.with_temporary(*a, |this, a| {
            this.with_temporary(*b, |this, b| {
                let pick = |index: u8| this.swizzle(if index < width { a } else { b }, &[index % width], loc);
                let parts: Vec<_> = indices.iter().map(|&index| index.max(0) as u8).map(pick).collect();
                this.vector(Type::number(scalar, count), &parts, false, loc)
            })
        })
    }

    /// `__builtin_memcpy` or `__builtin_memset`, of a constant size.
    fn block_operation(&mut self, copies: bool, args: &[ExprId], loc: Loc) -> ExprId {
        let Some(bytes) = self.integer(args[2], "the size") else { return self.invalid(loc) };
        let source_fits = if copies { self.ty(args[1]).is_pointer() } else { self.truth(args[1]) == Some(false) };
        let writable =
            self.unit.types.pointee(self.ty(args[0])).is_some_and(|target| target.space() != Space::Constant);
        let (Ok(bytes), true, true) = (u32::try_from(bytes), source_fits, writable) else {
            let usage = if copies { "two pointers" } else { "a pointer, zero" };
            return self.fail(loc, format!("expected {usage} and a size below 4 GiB"));
        };
        let to = Access::aligned(1);
        self.with_temporary(args[0], |this, target| {
            let done = match copies {
                true => this.instruction(Op::Copy { bytes, to, from: to }, Type::VOID, &[target, args[1]], loc),
                false => this.instruction(Op::Zero { bytes, to }, Type::VOID, &[target], loc),
            };
            this.comma(done, target)
        })
    }
}
