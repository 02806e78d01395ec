//! The rules of the language. The parser calls these methods as it goes, and they build the typed tree.
//!
//! A fault is reported once, and gives an expression of the error type, about which nothing more is said.

mod access;
mod assign;
mod block;
mod call;
mod conversions;
mod convert;
mod declare;
mod enqueue;
mod foreign;
mod intrinsic;
mod operators;
mod optional;
mod pipe;
mod portability;
mod primitive;
mod printf;
mod scope;
mod suspicious;

use ochre_ir::{Linkage, Space};
use rustc_hash::FxHashMap;

use crate::diagnostics::{Diagnostic, Diagnostics};
use crate::source::Loc;
use crate::symbol::{Symbol, sym};
use crate::tree::*;
use crate::types::{Scalar, Type, TypeKind};
use crate::{Builtins, Options, lower};

pub use declare::{Declaration, StorageClass};
pub use intrinsic::has_builtin;
pub use optional::Feature;
pub use scope::{Meaning, Tag};

/// What the pragmas in force allow of floating-point expressions, if the options and the device allow it too.
#[derive(Clone, Copy)]
pub struct Liberties {
    /// `a * b + c` may be fused.
    pub contract: bool,
    /// `a / 3` may become `a * (1 / 3)`.
    pub reciprocal: bool,
}

pub struct Checker<'a> {
    pub unit: TranslationUnit,
    pub diagnostics: Diagnostics,
    pub options: &'a Options,
    builtins: &'a dyn Builtins,
    pub scopes: scope::Scopes,
    /// The functions of each name that has been declared or called, built-ins first.
    overloads: FxHashMap<Symbol, Vec<FunctionId>>,
    /// The variables that have linkage, whatever scope declared them.
    linked: FxHashMap<Symbol, VariableId>,
    strings: FxHashMap<Vec<u8>, VariableId>,
    /// The function whose body is being read.
    pub function: Option<FunctionId>,
    /// The block literals whose bodies are being read, from the outermost.
    blocks: Vec<block::OpenBlock>,
    /// The struct that `ndrange_t` is, once it has been needed.
    ndrange: Option<Type>,
    pub liberties: Liberties,
    /// How many enclosing constructs never run. Faults in values earn no warning there.
    pub unevaluated: u32,
    /// The memory that initial values have taken so far.
    initial_bytes: u64,
    /// How many uses of `const` variables have been replaced by their values.
    pub folded_variables: u32,
    /// A pragma in the unit enables `cl_khr_fp16`.
    pub enables_half: bool,
}

impl<'a> Checker<'a> {
    pub fn new(
        unit: TranslationUnit,
        diagnostics: Diagnostics,
        options: &'a Options,
        builtins: &'a dyn Builtins,
    ) -> Checker<'a> {
        Checker {
            scopes: scope::Scopes::new(unit.names.len()),
            liberties: Liberties { contract: !unit.dialect.library && !options.contraction_off, reciprocal: true },
            unit,
            diagnostics,
            options,
            builtins,
            overloads: FxHashMap::default(),
            linked: FxHashMap::default(),
            strings: FxHashMap::default(),
            function: None,
            blocks: Vec::new(),
            ndrange: None,
            unevaluated: 0,
            initial_bytes: 0,
            folded_variables: 0,
            enables_half: false,
        }
    }

    pub fn add(&mut self, kind: ExprKind, ty: Type, loc: Loc) -> ExprId {
        self.unit.exprs.push(Expr { kind, ty, loc })
    }

    pub fn invalid(&mut self, loc: Loc) -> ExprId {
        self.add(ExprKind::Invalid, Type::ERROR, loc)
    }

    pub fn error(&mut self, loc: Loc, message: impl Into<String>) -> &mut Diagnostic {
        self.diagnostics.error(loc, message)
    }

    /// Reports an error in an expression.
    pub fn fail(&mut self, loc: Loc, message: impl Into<String>) -> ExprId {
        self.error(loc, message);
        self.invalid(loc)
    }

    pub fn fail_with(&mut self, loc: Loc, message: impl Into<String>, label: impl Into<String>) -> ExprId {
        self.error(loc, message).label(label);
        self.invalid(loc)
    }

    pub fn ty(&self, id: ExprId) -> Type {
        self.unit[id].ty
    }

    pub fn loc(&self, id: ExprId) -> Loc {
        self.unit[id].loc
    }

    /// A type in quotes, for a message. The qualifiers of the object itself are left out.
    pub fn show(&self, ty: Type) -> String {
        let [written, plain] =
            [true, false].map(|flag| self.unit.types.spell(ty.unqualified(), &self.unit.names, flag));
        if written == plain || plain.contains("(unnamed)") {
            format!("'{written}'")
        } else {
            format!("'{written}' (which is '{plain}')")
        }
    }

    pub fn constant(&mut self, scalar: Scalar, bits: u64, loc: Loc) -> ExprId {
        self.add(ExprKind::Const(bits & scalar.ir().mask()), scalar.into(), loc)
    }

    /// The bits of an expression that has been folded.
    pub fn bits(&self, id: ExprId) -> Option<u64> {
        if let ExprKind::Const(bits) = self.unit[id].kind { Some(bits) } else { None }
    }

    /// Whether a condition that has been folded is true.
    pub fn truth(&self, id: ExprId) -> Option<bool> {
        self.bits(id).map(|bits| self.ty(id).as_scalar().unwrap_or(Scalar::ULong).is_true(bits))
    }

    /// The value of an integer expression, if it can be worked out.
    pub fn try_integer(&mut self, id: ExprId) -> Option<i128> {
        let id = self.value(id);
        let scalar = self.ty(id).as_integer()?;
        Some(scalar.value(self.bits(id).or_else(|| lower::constant_bits(&self.unit, id))?))
    }

    /// The value of an integer constant expression. `what` names it in the error.
    pub fn integer(&mut self, id: ExprId, what: &str) -> Option<i128> {
        let (value, ty, loc) = (self.try_integer(id), self.ty(id), self.loc(id));
        if value.is_none() && ty.as_integer().is_some() {
            self.error(loc, format!("{what} must be a constant")).label("this is not known until the kernel runs");
        } else if value.is_none() && !ty.is_error() {
            self.error(loc, format!("{what} must be an integer, not {}", self.show(ty)));
        }
        value
    }

    pub fn add_variable(&mut self, name: Symbol, ty: Type, loc: Loc, storage: Storage) -> VariableId {
        let needs_memory = self.unit.types.innermost(ty).qualifiers.is_volatile;
        self.unit.variables.push(Variable {
            name,
            ty,
            loc,
            storage,
            at_file_scope: false,
            needs_memory,
            constant: None,
        })
    }

    pub fn variable(&mut self, id: VariableId, loc: Loc) -> ExprId {
        self.add(ExprKind::Variable(id), self.unit.variables[id].ty, loc)
    }

    /// An array of constant memory that holds `bytes` and a NUL.
    pub fn string(&mut self, mut bytes: Vec<u8>, loc: Loc) -> ExprId {
        bytes.push(0);
        if let Some(&id) = self.strings.get(&bytes) {
            return self.variable(id, loc);
        }
        let ty = self.unit.types.array_of(Type::from(Scalar::Char).within(Space::Constant), Some(bytes.len() as u32));
        let data = Data { bytes: bytes.clone(), pointers: Vec::new() };
        let id = self.add_variable(sym::EMPTY, ty, loc, Storage::Static(Linkage::Internal, Some(data)));
        self.strings.insert(bytes, id);
        self.variable(id, loc)
    }

    /// The bytes of a string literal, with its NUL.
    pub fn string_bytes(&self, id: ExprId) -> Option<&[u8]> {
        let ExprKind::Variable(id) = self.unit[id].kind else { return None };
        let Storage::Static(_, Some(data)) = &self.unit.variables[id].storage else { return None };
        (self.strings.get(&data.bytes) == Some(&id)).then_some(&data.bytes)
    }

    /// Evaluates `value` once, and gives `rest` an expression that stands for it.
    pub fn with_temporary(&mut self, value: ExprId, rest: impl FnOnce(&mut Self, ExprId) -> ExprId) -> ExprId {
        let Expr { ty, loc, .. } = self.unit[value];
        let initializer = Initializer { parts: vec![(0, value)], has_gaps: false };
        let id = self.add_variable(sym::EMPTY, ty.unqualified(), loc, Storage::Automatic(Some(initializer)));
        let declare = self.unit.statements.push(Statement::Declare(id));
        let name = self.variable(id, loc);
        let result = rest(self, name);
        self.add(ExprKind::Block(declare, result), self.ty(result).unqualified(), loc)
    }

    /// A pointer whose target, if it names no address space, is in the default one.
    pub fn pointer_to(&mut self, target: Type) -> Type {
        let default = if self.unit.dialect.generic_space { Space::Generic } else { Space::Private };
        self.unit.types.pointer_to(target.within(target.qualifiers.space.unwrap_or(default)))
    }

    /// `sizeof`, or with `alignment` set, `_Alignof`.
    pub fn size_of(&mut self, ty: Type, alignment: bool, loc: Loc) -> ExprId {
        if ty.is_error() {
            return self.invalid(loc);
        } else if !self.unit.types.is_complete(ty) && !ty.is_void() {
            return self.fail(loc, format!("the size of {} is not known", self.show(ty)));
        }
        let size = if alignment { self.unit.types.align(ty) } else { self.unit.types.size(ty) };
        self.constant(Scalar::ULong, size, loc)
    }

    pub fn vec_step(&mut self, ty: Type, loc: Loc) -> ExprId {
        match ty.kind {
            TypeKind::Error => self.invalid(loc),
            TypeKind::Number(_, width) => self.constant(Scalar::Int, width.next_power_of_two().into(), loc),
            TypeKind::Void | TypeKind::Pointer(_) => self.constant(Scalar::Int, 1, loc),
            _ => self.fail(loc, format!("vec_step takes a scalar or a vector, not {}", self.show(ty))),
        }
    }
}
