//! Implicit conversions, casts and vector literals.

use ochre_ir::Space;

use super::Checker;
use crate::source::Loc;
use crate::tree::{Expr, ExprId, ExprKind};
use crate::types::{Scalar, Type, TypeKind, space_name};

impl Checker<'_> {
    /// An expression used for its value: an array becomes a pointer, and a constant variable its constant.
    pub fn value(&mut self, id: ExprId) -> ExprId {
        let Expr { kind, ty, loc } = self.unit[id];
        if let Some(element) = self.unit.types.element(ty) {
            self.needs_memory(id);
            let pointer = self.unit.types.pointer_to(element);
            return self.add(ExprKind::Address(id), pointer, loc);
        }
        match kind {
            ExprKind::Variable(variable) => match self.unit.variables[variable].constant {
                Some(bits) => {
                    self.folded_variables += u32::from(ty.space() != Space::Constant);
                    self.add(ExprKind::Const(bits), ty.unqualified(), loc)
                }
                None => id,
            },
            ExprKind::Callee(name) => {
                let message = format!("the function '{}' is not called", self.unit.names.text(name));
                self.fail_with(loc, message, "OpenCL C has no pointers to functions")
            }
            ExprKind::Element(..) => {
                self.check_accessed_element(id);
                id
            }
            ExprKind::Deref(_) if self.unit.types.record(ty).is_some_and(|record| !record.is_complete) => {
                self.fail(loc, format!("{} has no definition here", self.show(ty)))
            }
            _ => id,
        }
    }

    /// A value that decides a branch.
    pub fn condition(&mut self, id: ExprId) -> ExprId {
        let id = self.value(id);
        let Expr { ty, loc, .. } = self.unit[id];
        match ty.kind {
            TypeKind::Error | TypeKind::Number(_, 1) | TypeKind::Pointer(_) => id,
            TypeKind::Number(..) => {
                let message = format!("a condition must be a scalar, not {}", self.show(ty));
                self.fail_with(loc, message, "any() or all() makes a scalar of a vector's comparison")
            }
            _ => self.fail(loc, format!("a condition must be a number or a pointer, not {}", self.show(ty))),
        }
    }

    /// Whether a value is a null pointer constant.
    pub(super) fn is_null(&self, id: ExprId) -> bool {
        let is_plain_void = |ty: Type| ty.is_void() && matches!(ty.space(), Space::Private | Space::Generic);
        let ty = self.ty(id);
        self.bits(id) == Some(0)
            && (ty.as_integer().is_some() || self.unit.types.pointee(ty).is_some_and(is_plain_void))
    }

    /// Converts a value, with no questions asked.
    pub(super) fn coerce(&mut self, id: ExprId, to: Type) -> ExprId {
        let Expr { kind, ty, loc } = self.unit[id];
        if self.unit.types.same(ty, to) {
            return id;
        }
        let as_scalar = |ty: Type| match ty.kind {
            TypeKind::Pointer(_) | TypeKind::Event | TypeKind::Handle(_) => Some(Scalar::ULong),
            TypeKind::Sampler => Some(Scalar::UInt),
            _ => ty.as_scalar(),
        };
        let kind = match (kind, as_scalar(ty), as_scalar(to)) {
            (ExprKind::Const(bits), Some(from), Some(to)) => ExprKind::Const(from.convert(to, bits)),
            _ => ExprKind::Convert(id),
        };
        self.add(kind, to.unqualified(), loc)
    }

    /// Repeats a scalar. A true `bool` sets all the bits of each component.
    fn splat(&mut self, mut id: ExprId, to: Type) -> ExprId {
        if self.ty(id).as_scalar() == Some(Scalar::Bool) {
            id = self.coerce(id, Type::INT);
            id = self.negate(id, self.loc(id));
        }
        self.coerce(id, to)
    }

    /// Converts as an assignment does.
    pub fn convert(&mut self, id: ExprId, to: Type) -> ExprId {
        let id = self.value(id);
        let Expr { ty: from, loc, .. } = self.unit[id];
        if self.unit.types.same(from, to) {
            return id;
        }
        match (from.kind, to.kind) {
            (TypeKind::Number(source, 1), TypeKind::Number(target, 1)) => self.warn_of_truncation(id, source, target),
            (TypeKind::Number(_, 1), TypeKind::Number(..)) => return self.splat(id, to),
            (_, TypeKind::Pointer(_)) if self.is_null(id) => {}
            (TypeKind::Pointer(_), TypeKind::Pointer(_)) => return self.convert_pointer(id, to),
            (TypeKind::Pointer(_), TypeKind::Number(Scalar::Bool, 1)) => {}
            (TypeKind::Pointer(_), TypeKind::Number(scalar, 1))
            | (TypeKind::Number(scalar, 1), TypeKind::Pointer(_))
                if !scalar.is_float() =>
            {
                let message = format!("{} is converted to {} without a cast", self.show(from), self.show(to));
                self.diagnostics.warning(loc, message);
            }
            (TypeKind::Number(scalar, 1), TypeKind::Sampler) if !scalar.is_float() => {}
            (_, TypeKind::Event | TypeKind::Handle(_)) if self.is_null(id) => {}
            _ => return self.cannot_convert(from, to, loc),
        }
        self.coerce(id, to)
    }

    fn cannot_convert(&mut self, from: Type, to: Type, loc: Loc) -> ExprId {
        let message = format!("cannot convert {} to {}", self.show(from), self.show(to));
        let label = match (from.kind, to.kind) {
            (TypeKind::Number(_, m), TypeKind::Number(scalar, n)) if m == n => {
                let name = format!("{}{n}", scalar.name());
                format!("convert_{name}() converts the values; as_{name}() keeps the bits")
            }
            (TypeKind::Number(_, m), TypeKind::Number(_, n)) => format!("this has {m} components, not {n}"),
            (TypeKind::Void, _) => "this has no value".into(),
            _ => String::new(),
        };
        self.fail_with(loc, message, label)
    }

    fn warn_of_truncation(&mut self, id: ExprId, from: Scalar, to: Scalar) {
        let Some(bits) = self.bits(id).filter(|_| !from.is_float() && to < from && to != Scalar::Bool) else { return };
        let (value, mask) = (from.value(bits), i128::from(to.ir().mask()));
        // All ones in the high bits, as from `~0u`, are meant to be dropped.
        let fits = |value| (-mask - 1..=mask).contains(&value);
        if self.unevaluated == 0 && !fits(value) && !fits(from.ir().signed(bits).into()) {
            let result = to.value(from.convert(to, bits));
            self.diagnostics.warning(self.loc(id), format!("{value} becomes {result} as '{}'", to.name()));
        }
    }

    /// Whether a pointer into `from` converts to a pointer into `to` by itself.
    pub(super) fn space_holds(&self, to: Space, from: Space) -> bool {
        to == from || to == Space::Generic && (from != Space::Constant || self.unit.dialect.library)
    }

    fn convert_pointer(&mut self, id: ExprId, to: Type) -> ExprId {
        let Expr { ty: from, loc, .. } = self.unit[id];
        let [Some(source), Some(target)] = [from, to].map(|ty| self.unit.types.pointee(ty)) else { return id };
        if !self.space_holds(target.space(), source.space()) {
            return self.wrong_space(from, to, loc);
        }
        if !(self.unit.types.same(source, target) || source.is_void() || target.is_void()) {
            let message = format!("{} is converted to {} without a cast", self.show(from), self.show(to));
            self.diagnostics.warning(loc, message);
        } else if !target.qualifiers.covers(source.qualifiers) && source.space() != Space::Constant {
            let lost = if source.qualifiers.is_const && !target.qualifiers.is_const { "const" } else { "volatile" };
            let message = format!("converting {} to {} drops '{lost}'", self.show(from), self.show(to));
            self.diagnostics.warning(loc, message);
        }
        self.coerce(id, to)
    }

    fn wrong_space(&mut self, from: Type, to: Type, loc: Loc) -> ExprId {
        let [source, target] = [from, to].map(|ty| self.unit.types.pointee(ty).map_or(Space::Private, Type::space));
        let message = format!("cannot convert {} to {}", self.show(from), self.show(to));
        let label = format!("this points into {} memory, not {} memory", space_name(source), space_name(target));
        let plain_is_private = !self.unit.dialect.generic_space;
        let diagnostic = self.error(loc, message).label(label);
        if target == Space::Private && plain_is_private {
            let space = space_name(source);
            diagnostic.note(format!("a pointer that names no address space is private: write '{space}' in its type"));
        } else if source == Space::Generic && target != Space::Constant {
            diagnostic.note(format!("a cast or to_{}() converts a generic pointer", space_name(target)));
        }
        self.invalid(loc)
    }

    pub fn cast(&mut self, id: ExprId, to: Type, loc: Loc) -> ExprId {
        let id = self.value(id);
        let from = self.ty(id);
        let to = to.unqualified();
        let converted = match (from.kind, to.kind) {
            (TypeKind::Error, _) | (_, TypeKind::Error) => return self.invalid(loc),
            (_, TypeKind::Void) => return self.add(ExprKind::Convert(id), to, loc),
            _ if self.unit.types.same(from, to) => id,
            (TypeKind::Number(_, 1), TypeKind::Number(_, 2..)) => self.splat(id, to),
            (TypeKind::Number(_, 1), TypeKind::Number(_, 1)) => self.coerce(id, to),
            (_, TypeKind::Pointer(_) | TypeKind::Event | TypeKind::Handle(_)) if self.is_null(id) => {
                self.coerce(id, to)
            }
            (TypeKind::Pointer(_), TypeKind::Pointer(_)) => {
                let [a, b] = [from, to].map(|ty| self.unit.types.pointee(ty).map_or(Space::Private, Type::space));
                if !self.space_holds(a, b) && !self.space_holds(b, a) && !self.unit.dialect.library {
                    return self.wrong_space(from, to, loc);
                }
                self.coerce(id, to)
            }
            (TypeKind::Pointer(_), TypeKind::Number(scalar, 1))
            | (TypeKind::Number(scalar, 1), TypeKind::Pointer(_) | TypeKind::Sampler)
                if !scalar.is_float() =>
            {
                self.coerce(id, to)
            }
            (TypeKind::Handle(_), TypeKind::Number(_, 1)) | (TypeKind::Number(_, 1), TypeKind::Handle(_))
                if self.unit.dialect.library =>
            {
                self.coerce(id, to)
            }
            (TypeKind::Image(..), TypeKind::Image(..)) if self.unit.dialect.library => self.coerce(id, to),
            (_, TypeKind::Record(record))
                if self.unit.types.records[record].is_union
                    && self.unit.types.records[record].fields.iter().any(|f| self.unit.types.same(f.ty, from)) =>
            {
                return self.union_of(id, to, loc);
            }
            _ => return self.cannot_convert(from, to, loc),
        };
        self.rvalue(converted, to, loc)
    }

    /// The same value, as something that names no object.
    pub fn rvalue(&mut self, id: ExprId, ty: Type, loc: Loc) -> ExprId {
        let kind = match self.unit[id].kind {
            kind @ (ExprKind::Const(_) | ExprKind::Convert(_)) => kind,
            _ => ExprKind::Convert(id),
        };
        self.add(kind, ty.unqualified(), loc)
    }

    /// `(float4)(...)`, or with `braces`, `{...}`, which leaves missing components zero.
    pub fn vector(&mut self, ty: Type, parts: &[ExprId], braces: bool, loc: Loc) -> ExprId {
        let Some((scalar, width)) = ty.as_number() else { return self.invalid(loc) };
        let mut converted = Vec::with_capacity(width.into());
        let mut count = 0;
        for &part in parts {
            let part = self.value(part);
            let given = self.ty(part).width();
            let part = self.convert(part, Type::number(scalar, given));
            if self.ty(part).is_error() {
                return part;
            }
            converted.push(part);
            count += usize::from(given);
        }
        if count == 1 && !braces {
            return self.add(ExprKind::Convert(converted[0]), ty.unqualified(), loc);
        }
        let message = || format!("{} has {width} components, but {count} are given", self.show(ty));
        if count > width.into() || count < width.into() && !braces {
            return self.fail(loc, message());
        } else if count < width.into() {
            if converted.iter().any(|&part| self.bits(part) != Some(0)) {
                let message = message();
                self.diagnostics.warning(loc, message).label("the rest are zero");
            }
            let zero = self.constant(scalar, 0, loc);
            converted.extend((count..width.into()).map(|_| zero));
        }
        let list = self.unit.add_list(&converted);
        self.add(ExprKind::Vector(list), ty.unqualified(), loc)
    }
}
