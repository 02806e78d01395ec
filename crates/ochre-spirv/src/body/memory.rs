//! Variables, access chains, loads, stores and copies.

use ochre_ir::{self as ir, Access, Binary, Cast, Compare, Edge, Flags, SlotData, Space, Terminator, Value, Values};
use smallvec::smallvec;
use spirv::{MemoryAccess, Op};

use super::{Body, Lowered, Operand, Outcome};
use crate::Result;
use crate::types::{Class, Declared, Ty, Type, space_of};
use crate::unit::Item;
use crate::words::{Id, Instruction};

/// The most bytes that one instruction of the IR copies.
const COPY_LIMIT: u64 = 1 << 31;

#[derive(Clone, Copy)]
pub(super) struct Pointee {
    pub pointer: Value,
    pub access: Access,
}

impl Pointee {
    /// Of an object with its type's alignment.
    pub fn natural(pointer: Value, ty: &Type) -> Result<Pointee> {
        Ok(Pointee { pointer, access: Access::aligned(ty.layout()?.align) })
    }

    /// Applies an instruction's optional memory operands.
    fn modified(mut self, operands: &mut Instruction) -> Result<Pointee> {
        let mask = MemoryAccess::from_bits_truncate(operands.optional().unwrap_or(0));
        self.access.volatile |= mask.contains(MemoryAccess::VOLATILE);
        if mask.contains(MemoryAccess::ALIGNED) {
            let align = operands.word()?;
            require!(align == 0 || align.is_power_of_two(), "the alignment {align} is not a power of two");
            self.access.align_log2 = align.clamp(1, 1 << 12).trailing_zeros() as u8;
        }
        for _list_of_scopes in mask & (MemoryAccess::ALIAS_SCOPE_INTEL_MASK | MemoryAccess::NO_ALIAS_INTEL_MASK) {
            operands.word()?;
        }
        Ok(self)
    }
}

impl Body<'_, '_> {
    pub(super) fn memory(&mut self, operands: &mut Instruction, outcome: &Outcome) -> Lowered {
        match operands.op {
            Op::Load => {
                if let Some(&Item::BuiltIn(_, built_in)) = operands.rest.first().and_then(|id| self.unit.items.get(id))
                {
                    return self.built_in(built_in, &outcome.ty).map(Some);
                }
                let (from, ty) = self.address(operands)?;
                require!(ty.fits(&outcome.ty), "the pointer leads to {ty}, not {}", outcome.ty);
                return self.load(from.modified(operands)?, &ty).map(Some);
            }
            Op::Store => {
                let (to, ty) = self.writable_address(operands)?;
                let parts = self.operand_of(operands, &ty)?;
                self.store(to.modified(operands)?, &ty, &parts)?;
            }
            Op::CopyMemory | Op::CopyMemorySized => self.copy_memory(operands)?,
            Op::SizeOf => {
                let size = self.address(operands)?.1.layout()?.size;
                return Ok(Some(smallvec![self.constant(outcome.ty.numbers(Class::Integer)?.0, size)]));
            }
            Op::LifetimeStart | Op::LifetimeStop => {}
            _ => return Ok(None),
        }
        Ok(Some(smallvec![]))
    }

    pub(super) fn variable(&mut self, mut operands: Instruction, pointer: &Ty, id: Id) -> Result<Operand> {
        let is_private = space_of(&mut operands)? == Space::Private && pointer.space()? == Space::Private;
        require!(is_private, "a variable in a function has to have the storage class Function");
        let (ty, outline) = (self.unit.pointee(pointer)?, self.unit.outline);
        let slot = self.slot(outline.name(id), &ty, self.unit.alignment(id)?.unwrap_or(1))?;
        if !operands.is_done() {
            let parts = self.operand_of(&mut operands, &ty)?;
            self.store(slot, &ty, &parts)?;
        }
        Ok(Operand::new(pointer, smallvec![slot.pointer]))
    }

    /// A new private object, aligned to `align` at least. Its address is made in the entry block, for all to see.
    pub(super) fn slot(&mut self, name: &str, ty: &Type, align: u64) -> Result<Pointee> {
        let layout = ty.layout()?;
        Ok(self.bytes(name, layout.size, layout.align.max(align)))
    }

    pub(super) fn bytes(&mut self, name: &str, size: u64, align: u64) -> Pointee {
        let slot = self.function.slots.push(SlotData { name: name.into(), size, align });
        let pointer = self.function.add_value(ir::Op::SlotAddr(slot), ir::Type::ptr(Space::Private), &[]);
        self.function[ir::Function::ENTRY].body.push(pointer);
        Pointee { pointer, access: Access::aligned(align) }
    }

    pub(super) fn temporary(&mut self, ty: &Type) -> Result<Pointee> {
        self.slot("", ty, 1)
    }

    /// Takes a pointer, and gives the type that it points to as well.
    pub(super) fn address(&mut self, operands: &mut Instruction) -> Result<(Pointee, Ty)> {
        let Operand { ty, parts, volatile, align } = self.operand(operands)?;
        let pointee = self.unit.pointee(&ty)?;
        let align = align.unwrap_or(pointee.layout().map_or(1, |layout| layout.align));
        let access = Access { volatile, invariant: ty.space()? == Space::Constant, ..Access::aligned(align) };
        Ok((Pointee { pointer: parts[0], access }, pointee))
    }

    pub(super) fn writable_address(&mut self, operands: &mut Instruction) -> Result<(Pointee, Ty)> {
        let found = self.address(operands)?;
        require!(!found.0.access.invariant, "UniformConstant memory cannot be written");
        Ok(found)
    }

    pub(super) fn further(&mut self, address: Pointee, offset: u64) -> Pointee {
        Pointee { pointer: self.build().offset(address.pointer, offset as i64), access: address.access.at(offset) }
    }

    /// Steps a pointer by `count`, an `I64`, elements of `size` bytes.
    pub(super) fn step(&mut self, pointer: Value, count: Value, size: u64) -> Value {
        if let Some(count) = self.function.as_constant(count) {
            return self.build().offset(pointer, count.wrapping_mul(size) as i64);
        }
        let stride = self.constant(ir::Type::I64, size);
        let bytes = match size {
            1 => count,
            _ => self.emit(ir::Op::Binary(Binary::Mul), ir::Type::I64, Flags::NO_SIGNED_WRAP, &[count, stride]),
        };
        self.build().ptr_add(pointer, bytes)
    }

    /// Lowers the instructions whose result inherits what is known of a pointer.
    pub(super) fn derive_pointer(&mut self, operands: &mut Instruction, outcome: &Outcome) -> Result<Option<Operand>> {
        let has_element = match operands.op {
            Op::AccessChain | Op::InBoundsAccessChain => false,
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => true,
            _ => return Ok(None),
        };
        outcome.ty.space()?;
        let (Pointee { mut pointer, mut access }, mut ty) = self.address(operands)?;
        let mut is_element = has_element;
        while is_element || !operands.is_done() {
            let index = self.components(operands, Class::Integer, 1)?[0];
            let index = self.resize(index, ir::Type::I64, true);
            let known = self.function.as_constant(index);
            if let (Declared::Struct(_), false) = (&ty.kind, is_element) {
                let (member, offset) = ty.member(known.ok_or("the index of a struct's member is not a constant")?)?;
                Pointee { pointer, access } = self.further(Pointee { pointer, access }, offset);
                ty = member;
                continue;
            }
            ty = match &ty.kind {
                _ if std::mem::take(&mut is_element) => ty,
                // An array that is declared without a size has the length 0.
                Declared::Array(element, _) => Ty::clone(element),
                _ => ty.member(0)?.0,
            };
            if known != Some(0) {
                let size = ty.layout()?.size;
                (pointer, access) = (self.step(pointer, index, size), access.at(known.unwrap_or(1).wrapping_mul(size)));
            }
        }
        let (volatile, align) = (access.volatile, Some(access.align()));
        Ok(Some(Operand { volatile, align, ..Operand::new(&outcome.ty, smallvec![pointer]) }))
    }

    pub(super) fn load(&mut self, from: Pointee, ty: &Type) -> Result<Values> {
        let size = ty.layout()?.size;
        if ty.is_aggregate() {
            let copy = self.temporary(ty)?;
            self.copy(copy, Some(from), size)?;
            return Ok(smallvec![copy.pointer]);
        }
        let parts = ty.parts();
        if let Some(bits) = ty.odd_bits {
            return Ok(self.load_odd(from, bits, parts[0]));
        }
        self.each(parts.len(), |this, at| {
            let Pointee { pointer, access } = this.further(from, at as u64 * parts[at].bytes());
            if parts[at] != ir::Type::BOOL {
                return Ok(this.build().load(parts[at], pointer, access));
            }
            let byte = this.build().load(ir::Type::I8, pointer, access);
            Ok(this.is_nonzero(byte))
        })
    }

    pub(super) fn store(&mut self, to: Pointee, ty: &Type, parts: &[Value]) -> Result<()> {
        let size = ty.layout()?.size;
        if ty.is_aggregate() {
            return self.copy(to, Some(Pointee::natural(parts[0], ty)?), size);
        } else if let Some(bits) = ty.odd_bits {
            self.store_odd(to, bits, parts[0]);
            return Ok(());
        }
        for (at, &part) in (0..).zip(parts) {
            let is_bool = self.ty(part) == ir::Type::BOOL;
            let value = if is_bool { self.build().cast(Cast::ZExt, ir::Type::I8, part) } else { part };
            let Pointee { pointer, access } = self.further(to, at * self.ty(value).bytes());
            self.build().store(pointer, value, access);
        }
        Ok(())
    }

    /// Copies `size` bytes or, without a source, clears them.
    pub(super) fn copy(&mut self, to: Pointee, from: Option<Pointee>, size: u64) -> Result<()> {
        require!(size <= COPY_LIMIT, "a value or a copy has more than {COPY_LIMIT} bytes");
        let (op, args): (_, &[Value]) = match from {
            _ if size == 0 => return Ok(()),
            Some(from) => {
                (ir::Op::Copy { bytes: size as u32, to: to.access, from: from.access }, &[to.pointer, from.pointer])
            }
            None => (ir::Op::Zero { bytes: size as u32, to: to.access }, &[to.pointer]),
        };
        self.emit(op, ir::Type::VOID, Flags::NONE, args);
        Ok(())
    }

    fn copy_memory(&mut self, operands: &mut Instruction) -> Result<()> {
        let ((to, ty), (from, _)) = (self.writable_address(operands)?, self.address(operands)?);
        let size = match operands.op {
            Op::CopyMemory => self.constant(ir::Type::I64, ty.layout()?.size),
            _ => self.unsigned(operands, ir::Type::I64)?,
        };
        // One mask is for both sides. Of two, the first is the target's.
        let mut first = *operands;
        let to = to.modified(operands)?;
        let from = from.modified(if operands.is_done() { &mut first } else { operands })?;
        match self.function.as_constant(size) {
            Some(size) if self.is_all_zero(from.pointer) => self.copy(to, None, size),
            Some(size) => self.copy(to, Some(from), size),
            None => {
                self.copy_bytes(to, from, size);
                Ok(())
            }
        }
    }

    /// Whether a pointer is the address of a constant that is all zeros, which is how producers write `memset`.
    fn is_all_zero(&self, pointer: Value) -> bool {
        let ir::Op::GlobalAddr(global) = self.function[pointer].op else { return false };
        let global = &self.unit.module.globals[global];
        global.space == Space::Constant
            && global.linkage == ir::Linkage::Internal
            && global.initializer == Some(ir::Initializer::default())
    }

    /// Copies in a loop.
    fn copy_bytes(&mut self, to: Pointee, from: Pointee, size: Value) {
        let [head, round, after] = [(); 3].map(|()| self.function.add_block());
        let (zero, done) = (self.constant(ir::Type::I64, 0), self.function.add_param(head, ir::Type::I64));
        let mut builder = self.build();
        builder.jump(head, &[zero]);
        builder.block = head;
        let goes_on = builder.compare(Compare::ULt, done, size);
        builder.branch(goes_on, round, after);
        builder.block = round;
        let [source, target] = [from, to].map(|address| builder.ptr_add(address.pointer, done));
        let byte = builder.load(ir::Type::I8, source, from.access.at(1));
        builder.store(target, byte, to.access.at(1));
        let next = builder.binary_with_constant(Binary::Add, done, 1);
        builder.end(Terminator::Jump(Edge::new(head, &[next])));
        self.block = after;
    }
}
