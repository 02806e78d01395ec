//! Takes an instruction's operands, checks their types, and makes the values of constants.

use std::rc::Rc;

use ochre_ir::{self as ir, Access, Cast, Flags, Linkage, Position, Space, Value, Values};
use smallvec::smallvec;
use spirv::Op;

use super::memory::Pointee;
use super::{Body, Operand, Outcome};
use crate::Result;
use crate::constants::Constant;
use crate::types::{Class, Ty, Type};
use crate::unit::Item;
use crate::words::{Id, Instruction};

/// A larger constant is copied from constant memory, not stored part by part.
const MOST_STORED_BYTES: u64 = 128;
/// How deep operations on addresses may nest in a constant.
const DEFERRAL_LIMIT: u32 = 32;
/// What making an instruction for a constant counts for in the budget.
const INSTRUCTION_STEPS: u64 = 16;

impl Body<'_, '_> {
    pub(super) fn operand(&mut self, operands: &mut Instruction) -> Result<Operand> {
        self.value(operands.word()?)
    }

    pub(super) fn value(&mut self, id: Id) -> Result<Operand> {
        let operand = self.find(id)?;
        self.read_odd(operand)
    }

    fn find(&mut self, id: Id) -> Result<Operand> {
        if let Some(local) = self.locals.get(&id) {
            return Ok(local.clone());
        }
        match self.unit.items.get(&id).cloned() {
            Some(Item::Constant(ty, constant)) => {
                if let Constant::Deferred(op, words) = &*constant {
                    return self.deferred(&ty, *op, words);
                }
                let parts = match ty.is_aggregate() {
                    true => smallvec![self.constant_aggregate(id, &ty, &constant)?],
                    false => self.constant_parts(&ty, &constant)?,
                };
                Ok(Operand { volatile: self.unit.outline.decorations(id).volatile, ..Operand::new(&ty, parts) })
            }
            Some(Item::BuiltIn(pointer, built_in)) => self.built_in_copy(id, &pointer, built_in),
            Some(Item::Type(_) | Item::Function(_)) => bail!("%{id} is a type or a function, not a value"),
            None => bail!("%{id} is used before it is defined"),
        }
    }

    /// A value that has to be of this type.
    pub(super) fn value_of(&mut self, id: Id, wanted: &Type) -> Result<Values> {
        let Operand { ty, parts, .. } = self.value(id)?;
        require!(ty.fits(wanted), "%{id} has the type {ty}, not {wanted}");
        Ok(parts)
    }

    pub(super) fn operand_of(&mut self, operands: &mut Instruction, wanted: &Type) -> Result<Values> {
        self.value_of(operands.word()?, wanted)
    }

    /// A scalar or a vector of any size.
    pub(super) fn numbers(&mut self, operands: &mut Instruction, class: Class) -> Result<Values> {
        let operand = self.operand(operands)?;
        operand.ty.numbers(class).map(|_| operand.parts)
    }

    /// A scalar or a vector with so many components.
    pub(super) fn components(&mut self, operands: &mut Instruction, class: Class, width: usize) -> Result<Values> {
        let parts = self.numbers(operands, class)?;
        require!(parts.len() == width, "an operand has {} components, not {width}", parts.len());
        Ok(parts)
    }

    /// An unsigned integer of any size, brought to this one.
    pub(super) fn unsigned(&mut self, operands: &mut Instruction, ty: ir::Type) -> Result<Value> {
        let value = self.components(operands, Class::Integer, 1)?[0];
        Ok(self.resize(value, ty, false))
    }

    pub(super) fn condition(&mut self, operands: &mut Instruction) -> Result<Value> {
        Ok(self.components(operands, Class::Bool, 1)?[0])
    }

    /// An integer's value, if it is a constant.
    pub(super) fn known(&mut self, operands: &mut Instruction) -> Result<Option<u64>> {
        let value = self.components(operands, Class::Integer, 1)?[0];
        Ok(self.function.as_constant(value))
    }

    /// The parts of a constant that is neither a struct nor an array.
    fn constant_parts(&mut self, ty: &Ty, constant: &Rc<Constant>) -> Result<Values> {
        let parts = ty.parts();
        match (&**constant, &parts[..]) {
            (Constant::Zero, _) => Ok(parts.iter().map(|&part| self.constant(part, 0)).collect()),
            (Constant::Undefined, _) => Ok(parts.iter().map(|&part| self.function.undef(part)).collect()),
            (Constant::Bits(bits), &[part]) => Ok(smallvec![self.constant(part, *bits)]),
            (&Constant::Address(global, offset), &[part]) => {
                let own = ir::Type::ptr(self.unit.module.globals[global].space);
                let start = self.emit(ir::Op::GlobalAddr(global), own, Flags::NONE, &[]);
                let pointer = self.build().offset(start, offset);
                Ok(smallvec![match part.space() {
                    Some(space) => self.in_space(pointer, space),
                    None => self.build().cast(Cast::PtrToInt, ir::Type::I64, pointer),
                }])
            }
            (Constant::Composite(_), _) => self.each(parts.len(), |this, at| {
                Ok(this.constant_parts(&ty.member(at as u64)?.0, &constant.member(at as u64)?)?[0])
            }),
            (Constant::Deferred(op, words), _) => {
                let result = self.deferred(ty, *op, words)?;
                require!(result.ty.fits(ty), "a constant cannot hold the address of a built-in variable");
                Ok(result.parts)
            }
            _ => bail!("a constant does not fit the type {ty}"),
        }
    }

    fn deferred(&mut self, ty: &Ty, op: Op, words: &[u32]) -> Result<Operand> {
        self.unit.budget.spend(16 * INSTRUCTION_STEPS)?;
        require!(self.deferrals < DEFERRAL_LIMIT, "a constant nests too many operations on addresses");
        self.deferrals += 1;
        let outcome = Outcome { ty: Ty::clone(ty), decorations: Default::default() };
        let result = self.compute(Instruction { op, rest: words, at: 0 }, &outcome)?;
        self.deferrals -= 1;
        Ok(result)
    }

    fn constant_aggregate(&mut self, id: Id, ty: &Ty, constant: &Rc<Constant>) -> Result<Value> {
        let (copy, layout) = (self.temporary(ty)?, ty.layout()?);
        if layout.size <= MOST_STORED_BYTES || !matches!(**constant, Constant::Composite(_)) {
            self.store_constant(copy, ty, constant)?;
            return Ok(copy.pointer);
        }
        if !self.unit.tables.contains_key(&id) {
            let table = ir::Global {
                name: format!("constant{id}"),
                linkage: Linkage::Internal,
                space: Space::Constant,
                size: layout.size,
                align: layout.align,
                initializer: Some(self.unit.initializer(ty, constant, Space::Constant)?),
                position: Position::NONE,
            };
            self.unit.tables.insert(id, self.unit.module.globals.push(table));
        }
        let pointer =
            self.emit(ir::Op::GlobalAddr(self.unit.tables[&id]), ir::Type::ptr(Space::Constant), Flags::NONE, &[]);
        let access = Access { invariant: true, ..Access::aligned(layout.align) };
        self.copy(copy, Some(Pointee { pointer, access }), layout.size)?;
        Ok(copy.pointer)
    }

    fn store_constant(&mut self, to: Pointee, ty: &Ty, constant: &Rc<Constant>) -> Result<()> {
        self.unit.budget.spend(INSTRUCTION_STEPS)?;
        match &**constant {
            Constant::Undefined => Ok(()),
            Constant::Zero if ty.is_aggregate() => self.copy(to, None, ty.layout()?.size),
            Constant::Composite(members) if ty.is_aggregate() => (0..).zip(members).try_for_each(|(index, member)| {
                let (inner, offset) = ty.member(index)?;
                let place = self.further(to, offset);
                self.store_constant(place, &inner, member)
            }),
            _ => {
                let parts = self.constant_parts(ty, constant)?;
                self.store(to, ty, &parts)
            }
        }
    }
}
