//! Objects: their addresses, loads, stores and initialisation.

use ochre_ir::{self as ir, Access, Cast, Compare, Flags, Op, SlotData, Space, Value};

use super::constant::evaluate;
use super::{Components, Lowering};
use crate::symbol::{Symbol, sym};
use crate::tree::{self, Expr, ExprId, ExprKind, Initializer, Storage, VariableId};
use crate::types::{Scalar, Type, TypeKind};

/// A private aggregate with more constant parts than this is copied from constant memory.
const MOST_STORED_PARTS: usize = 64;

#[derive(Clone, Copy)]
pub struct MemoryRef {
    pub pointer: Value,
    pub access: Access,
}

/// An object, or some components of a vector.
#[derive(Clone, Copy)]
pub struct Lvalue {
    address: MemoryRef,
    /// The chosen components, and how many the vector has.
    selection: Option<(tree::Components, u8)>,
}

impl From<MemoryRef> for Lvalue {
    fn from(address: MemoryRef) -> Lvalue {
        Lvalue { address, selection: None }
    }
}

/// A private variable.
#[derive(Clone)]
pub enum Local {
    Memory(MemoryRef),
    /// It never changes, and so needs no memory.
    Value(Components),
}

impl Lowering<'_> {
    /// Where a pointer to `ty` points.
    pub(super) fn at_pointer(&self, pointer: Value, ty: Type) -> MemoryRef {
        let invariant = matches!(self.type_of(pointer).space(), Some(Space::Constant | Space::Launch));
        let access =
            Access { volatile: ty.qualifiers.is_volatile, invariant, ..Access::aligned(self.unit.types.align(ty)) };
        MemoryRef { pointer, access }
    }

    pub(super) fn further(&mut self, address: MemoryRef, offset: u64) -> MemoryRef {
        MemoryRef { pointer: self.add_bytes(address.pointer, offset), access: address.access.at(offset) }
    }

    /// A new private object. Its address is made in the entry block, where every use can see it.
    pub(super) fn slot(&mut self, name: Symbol, ty: Type) -> MemoryRef {
        let pointer = self.private_bytes(name, self.unit.types.size(ty), self.unit.types.align(ty));
        self.at_pointer(pointer, ty)
    }

    pub(super) fn private_bytes(&mut self, name: Symbol, size: u64, align: u64) -> Value {
        let function = &mut self.body.function;
        let slot = function.slots.push(SlotData { name: self.unit.names.text(name).into(), size, align });
        let pointer = function.add_value(Op::SlotAddr(slot), ir::Type::ptr(Space::Private), &[]);
        function[ir::Function::ENTRY].body.push(pointer);
        pointer
    }

    /// A private copy of a value.
    pub(super) fn spill(&mut self, id: ExprId) -> MemoryRef {
        let slot = self.slot(sym::EMPTY, self.unit[id].ty.unqualified());
        self.store_expression(slot.into(), id);
        slot
    }

    /// Whether an expression names memory, so that parts of it can be read alone.
    pub(super) fn is_in_memory(&self, id: ExprId) -> bool {
        match self.unit[id].kind {
            ExprKind::Variable(variable) => !matches!(self.body.locals.get(&variable), Some(Local::Value(_))),
            ExprKind::Deref(_) | ExprKind::Member(..) | ExprKind::Element(..) => true,
            _ => false,
        }
    }

    /// The address of an object that is about to be read or written. A value that has none is given one.
    pub(super) fn address(&mut self, id: ExprId) -> MemoryRef {
        self.locate(id, true)
    }

    /// As [`Lowering::address`]. An address that is only taken may lie past its array.
    pub(super) fn locate(&mut self, id: ExprId, is_accessed: bool) -> MemoryRef {
        let Expr { kind, ty, loc } = self.unit[id];
        let types = &self.unit.types;
        let address = self.nested(loc, |this| {
            Some(match kind {
                ExprKind::Literal(variable) => {
                    this.declare(variable);
                    this.variable_address(variable).unwrap_or_else(|| {
                        let (values, slot) = (this.read_variable(variable, ty), this.slot(sym::EMPTY, ty));
                        this.store(slot.into(), &values);
                        slot
                    })
                }
                ExprKind::Variable(variable) => this.variable_address(variable)?,
                ExprKind::Deref(pointer) => {
                    let pointer = this.scalar(pointer);
                    this.at_pointer(pointer, ty)
                }
                ExprKind::Member(whole, offset) => {
                    let whole = this.locate(whole, is_accessed);
                    this.further(whole, offset)
                }
                ExprKind::Element(array, index) => {
                    let (whole, index, size) = (this.locate(array, is_accessed), this.scalar(index), types.size(ty));
                    let known = this.bits(index).map_or(size, |index| index.wrapping_mul(size));
                    let pointer = this.add_elements(whole.pointer, index, size);
                    if is_accessed && pointer != whole.pointer {
                        this.note_subscript(array, pointer, size);
                    }
                    MemoryRef { pointer, access: whole.access.at(known) }
                }
                _ if ty.is_aggregate() => this.aggregate(id),
                _ => return None,
            })
        });
        let mut address = address.unwrap_or_else(|| match self.is_too_high() {
            true => self.slot(sym::EMPTY, ty),
            false => self.spill(id),
        });
        address.access.volatile |= ty.qualifiers.is_volatile;
        address
    }

    /// Keeps the length of an array inside a larger object, whose bounds a check could not otherwise know. A member of
    /// length 0 or 1 stands for a longer one.
    fn note_subscript(&mut self, array: ExprId, step: Value, element_size: u64) {
        let Expr { kind, ty, .. } = self.unit[array];
        if let TypeKind::Array(_, Some(length @ 2..)) = ty.kind
            && !matches!(kind, ExprKind::Variable(_))
            && !self.unit.dialect.library
        {
            self.body.function.subscripts.push(ir::Subscript { step, length, element_size });
        }
    }

    pub(super) fn read_variable(&mut self, id: VariableId, ty: Type) -> Components {
        if let Some(Local::Value(values)) = self.body.locals.get(&id) {
            return values.clone();
        }
        match self.variable_address(id) {
            Some(address) => self.load(address.into(), ty),
            None => self.undefined(ty),
        }
    }

    pub(super) fn variable_address(&mut self, id: VariableId) -> Option<MemoryRef> {
        let variable = &self.unit.variables[id];
        match (self.body.locals.get(&id), &variable.storage) {
            (Some(Local::Memory(address)), _) => Some(*address),
            (Some(Local::Value(_)), _) => None,
            (None, Storage::Static(..)) => {
                self.describe_static(id);
                Some(self.global_address(id))
            }
            (None, Storage::Automatic(Some(initializer))) if self.body.is_scratch && self.is_settled(id) => {
                self.table(id, initializer).or_else(|| Some(self.slot(variable.name, variable.ty)))
            }
            // Its slot is made at its first use.
            (None, Storage::Automatic(_)) => {
                let slot = self.slot(variable.name, variable.ty);
                self.body.locals.insert(id, Local::Memory(slot));
                Some(slot)
            }
        }
    }

    /// Whether a private variable is const, and its constant value may be looked for.
    fn is_settled(&self, id: VariableId) -> bool {
        let qualifiers = self.unit.variables[id].ty.qualifiers;
        qualifiers.is_const && !qualifiers.is_volatile && self.body.follows_variables
    }

    fn global_address(&mut self, id: VariableId) -> MemoryRef {
        let global = self.global_id(id);
        let pointer = self.emit(Op::GlobalAddr(global), ir::Type::ptr(self.module.globals[global].space), &[]);
        self.at_pointer(pointer, self.unit.variables[id].ty)
    }

    pub(super) fn place(&mut self, id: ExprId) -> Lvalue {
        let ExprKind::Swizzle(mut whole, mut components) = self.unit[id].kind else { return self.address(id).into() };
        // Selections stay nested only where one names the missing fourth component of three.
        while let ExprKind::Swizzle(inner, outer) = self.unit[whole].kind {
            let (width, missing) = (self.unit[whole].ty.width(), self.unit[inner].ty.width());
            let indices = (0..16).map(|at| components.get(at));
            components =
                tree::Components::new(indices.map(|at| if at < width { outer.get(at) } else { missing.min(15) }));
            whole = inner;
        }
        Lvalue { address: self.address(whole), selection: Some((components, self.unit[whole].ty.width())) }
    }

    /// The address of one component, unless it is the missing fourth of three.
    fn component(&mut self, place: Lvalue, at: u8, element: ir::Type) -> Option<MemoryRef> {
        let index = match place.selection {
            Some((components, width)) => Some(components.get(at)).filter(|&index| index < width)?,
            None => at,
        };
        Some(self.further(place.address, u64::from(index) * element.bytes()))
    }

    pub(super) fn load(&mut self, place: Lvalue, ty: Type) -> Components {
        let element = self.unit.types.ir(ty);
        let stored = if element == ir::Type::BOOL { ir::Type::I8 } else { element };
        if ty.is_void() || ty.is_error() {
            return Components::new();
        }
        let load = |at| {
            let Some(MemoryRef { pointer, access }) = self.component(place, at, stored) else {
                return self.constant(element, 0);
            };
            let known = if self.body.is_scratch { self.read_constant(pointer, stored) } else { None };
            let value = known.unwrap_or_else(|| self.emit(Op::Load(access), stored, &[pointer]));
            if element == stored {
                return value;
            }
            let zero = self.constant(stored, 0);
            self.emit(Op::Compare(Compare::Ne), element, &[value, zero])
        };
        (0..ty.width()).map(load).collect()
    }

    pub(super) fn store(&mut self, place: Lvalue, values: &[Value]) {
        for (at, &value) in (0..).zip(values) {
            let is_bool = self.type_of(value) == Scalar::Bool.ir();
            let value = if is_bool { self.cast(Cast::ZExt, ir::Type::I8, value) } else { value };
            if let Some(MemoryRef { pointer, access }) = self.component(place, at, self.type_of(value)) {
                self.emit(Op::Store(Access { invariant: false, ..access }), ir::Type::VOID, &[pointer, value]);
            }
        }
    }

    /// Copies an object, or without a source, clears it.
    pub(super) fn fill(&mut self, to: MemoryRef, from: Option<MemoryRef>, ty: Type) {
        const PIECE: u64 = 1 << 31;
        let size = self.unit.types.size(ty);
        let flags = if self.unit.types.is_unpadded(ty) { Flags::UNPADDED } else { Flags::NONE };
        for offset in (0..size).step_by(PIECE as usize) {
            let (bytes, to) = ((size - offset).min(PIECE) as u32, self.further(to, offset));
            match from.map(|from| self.further(from, offset)) {
                Some(from) => self.emit_with(
                    Op::Copy { bytes, to: to.access, from: from.access },
                    ir::Type::VOID,
                    flags,
                    &[to.pointer, from.pointer],
                ),
                None => self.emit(Op::Zero { bytes, to: to.access }, ir::Type::VOID, &[to.pointer]),
            };
        }
    }

    pub(super) fn store_expression(&mut self, place: Lvalue, id: ExprId) {
        let ty = self.unit[id].ty;
        if ty.is_aggregate() {
            let from = self.address(id);
            self.fill(place.address, Some(from), ty);
        } else {
            let values = self.value(id);
            self.store(place, &values);
        }
    }

    /// Runs the declaration of a private variable.
    pub(super) fn declare(&mut self, id: VariableId) {
        let variable = &self.unit.variables[id];
        let Storage::Automatic(initializer) = &variable.storage else { return };
        self.body.loc = variable.loc;
        let Some(initializer) = initializer else { return };
        if !variable.ty.is_aggregate()
            && !variable.needs_memory
            && !self.is_described(id)
            && let [(_, value)] = initializer.parts[..]
        {
            let values = self.value(value);
            self.body.locals.insert(id, Local::Value(values));
            return;
        }
        let is_table = !variable.needs_memory && variable.ty.is_array();
        let table = match is_table || initializer.parts.len() > MOST_STORED_PARTS {
            true => self.table(id, initializer),
            false => None,
        };
        if let Some(table) = table.filter(|_| is_table) {
            self.body.locals.insert(id, Local::Memory(table));
            return;
        }
        if self.body.is_scratch && is_table {
            self.not_constant(Type::VOID);
            return;
        }
        let Some(address) = self.variable_address(id) else { return };
        if table.is_some() || initializer.has_gaps {
            self.fill(address, table, variable.ty);
        }
        for &(offset, part) in initializer.parts.iter().filter(|_| table.is_none()) {
            // Only in `{0}` is it sure that no earlier part has written there.
            let is_zero = matches!(self.unit[part].kind, ExprKind::Const(0));
            if !(is_zero && initializer.has_gaps && initializer.parts.len() == 1) {
                let target = self.further(address, offset);
                self.store_expression(target.into(), part);
            }
        }
    }

    /// The first value of a private variable as an object in constant memory, if it is a constant.
    fn table(&mut self, id: VariableId, initializer: &Initializer) -> Option<MemoryRef> {
        let data = evaluate(self.unit, initializer, false).ok()?;
        // Addresses of variables are not known until a launch, which is too late for constant memory to be folded.
        if !data.pointers.is_empty() && !self.body.is_scratch {
            return None;
        }
        let global = self.global_id(id);
        self.module.globals[global].initializer = Some(self.initializer(&data));
        Some(self.global_address(id))
    }
}
