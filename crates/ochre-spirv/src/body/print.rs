//! `printf`, and the report of a failed assertion, which takes the same way to the host.

use ochre_ir::{self as ir, Cast, Flags, Linkage, Position, Space, Value, Values};
use smallvec::smallvec;

use super::memory::Pointee;
use super::{Body, Lowered, Operand};
use crate::Result;
use crate::types::Declared;
use crate::unit::Signature;
use crate::words::Instruction;

/// The kinds of argument that the library's `__printf` and the runtime tell apart.
const INTEGER: u64 = 1;
const FLOAT: u64 = 3;
const POINTER: u64 = 4;
const STRING: u64 = 5;
const ASSERTION: u64 = 6;

/// The function that SYCL's `assert` calls, and that a driver is to provide. A module's own is only a stand-in.
const ASSERT_FAIL: &str = "__devicelib_assert_fail";
/// It takes the expression, the file, the line, the function, and the global and local ids.
const ASSERT_ARGUMENTS: [usize; 10] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 0];
const ASSERT_FORMAT: &str = "%s:%d: %s: global id: [%lu,%lu,%lu], local id: [%lu,%lu,%lu] Assertion `%s` failed.\n\0";

impl Body<'_, '_> {
    pub(super) fn printf(&mut self, operands: &mut Instruction) -> Result<Values> {
        let format = self.address(operands)?.0.pointer;
        require!(self.ty(format).space() == Some(Space::Constant), "the format has to be in UniformConstant memory");
        let args = self.remaining(operands)?;
        let words = self.words_of(args)?;
        self.print(format, &words)
    }

    /// Reports the failure in place of a call, if that is of the function for failed assertions.
    pub(super) fn failed_assertion(&mut self, callee: &Signature, operands: &Instruction) -> Lowered {
        let name = &self.unit.module.functions[callee.function].name;
        if name != ASSERT_FAIL || operands.rest.len() != ASSERT_ARGUMENTS.len() {
            return Ok(None);
        }
        let args = ASSERT_ARGUMENTS.iter().map(|&index| self.value(operands.rest[index])).collect::<Result<_>>()?;
        let mut words = self.words_of(args)?;
        words.push(self.constant(ir::Type::I64, ASSERTION));
        let format = self.unit.module.globals.push(ir::Global {
            name: "assertion".into(),
            linkage: Linkage::Internal,
            space: Space::Constant,
            size: ASSERT_FORMAT.len() as u64,
            align: 1,
            initializer: Some(ir::Initializer { bytes: ASSERT_FORMAT.into(), pointers: Vec::new() }),
            position: Position::NONE,
        });
        let format = self.emit(ir::Op::GlobalAddr(format), ir::Type::ptr(Space::Constant), Flags::NONE, &[]);
        self.print(format, &words).map(|_| Some(smallvec![]))
    }

    /// Each argument becomes a word that describes it, and then a word for each component.
    fn words_of(&mut self, args: Vec<Operand>) -> Result<Values> {
        let mut words = Values::new();
        for Operand { ty, parts, .. } in args {
            let (kind, size) = match ty.kind {
                Declared::Number(scalar, _) if scalar.is_float() => (FLOAT, scalar.bytes()),
                Declared::Number(scalar, _) => (INTEGER, scalar.bytes()),
                // SYCL's string literals are in global memory.
                Declared::Pointer(Space::Constant | Space::Global) => (STRING, 8),
                Declared::Pointer(_) => (POINTER, 8),
                _ => bail!("printf cannot print a value of type {ty}"),
            };
            let shape = size << 8 | (parts.len() as u64) << 16;
            let mut description = self.constant(ir::Type::I64, kind | shape);
            if let Declared::Pointer(Space::Generic) = ty.kind {
                let is_global = self.emit(ir::Op::InSpace(Space::Global), ir::Type::BOOL, Flags::NONE, &parts);
                let string = self.constant(ir::Type::I64, STRING | shape);
                description = self.build().select(is_global, string, description);
            }
            words.push(description);
            for part in parts {
                words.push(match kind {
                    FLOAT => self.round_to_float(part, false, ir::Type::F64, None)?,
                    INTEGER => self.resize(part, ir::Type::I64, false),
                    _ => self.build().cast(Cast::PtrToInt, ir::Type::I64, part),
                });
            }
        }
        Ok(words)
    }

    fn print(&mut self, format: Value, words: &[Value]) -> Result<Values> {
        let array = self.bytes("", 8 * words.len().max(1) as u64, 8);
        for (at, &word) in (0..).zip(words) {
            let Pointee { pointer, access } = self.further(array, 8 * at);
            self.build().store(pointer, word, access);
        }
        let args = [format, array.pointer, self.int(words.len() as u64)];
        self.library("__printf", &["constant_char_p", "private_ulong_p", "uint"], &args)
    }
}
