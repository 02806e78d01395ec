//! Calls between the module's functions, and from a kernel's entry function.

use ochre_ir::{self as ir, Access, Flags, KernelParam, Linkage, ParamKind, Space, Value, Values};
use smallvec::smallvec;
use spirv::Op;

use super::memory::Pointee;
use super::{Body, Lowered, Outcome};
use crate::Result;
use crate::kernel::RECORD_ALIGN;
use crate::types::{Declared, Layout, Ty};
use crate::unit::{Signature, Translator};
use crate::words::{Id, Instruction};

impl<'a> Body<'_, 'a> {
    pub(super) fn call(&mut self, operands: &mut Instruction, outcome: &Outcome) -> Lowered {
        if operands.op != Op::FunctionCall {
            return Ok(None);
        }
        let callee = self.unit.signature(operands.word()?)?;
        let (given, wanted) = (operands.rest.len(), callee.params.len());
        require!(given == wanted, "the function takes {wanted} arguments, not {given}");
        require!(callee.result.fits(&outcome.ty), "the function gives {}, not {}", callee.result, outcome.ty);
        for in_its_place in [Self::imported_built_in, Self::failed_assertion] {
            if let Some(results) = in_its_place(self, &callee, operands)? {
                return Ok(Some(results));
            }
        }
        let result = callee.result.is_aggregate().then(|| self.temporary(&callee.result)).transpose()?;
        let mut args = Values::from_iter(result.map(|result| result.pointer));
        for (id, ty) in &callee.params {
            let parts = self.operand_of(operands, ty)?;
            // The callee may write to what it is given, as one in OpenCL C does.
            match self.copied_type(*id, ty)? {
                Some(copied) => {
                    let align = self.unit.alignment(*id)?.unwrap_or(1);
                    args.push(self.private_copy(Pointee::natural(parts[0], &copied)?, &copied, align)?);
                }
                None => args.extend(parts),
            }
        }
        let results = self.call_function(callee.function, &args);
        Ok(Some(result.map_or(results, |result| smallvec![result.pointer])))
    }

    pub(super) fn call_function(&mut self, callee: ir::FuncId, args: &[Value]) -> Values {
        let results = self.unit.module.functions[callee].results.clone();
        self.build().call(callee, args, &results)
    }

    /// The type of the object, if a parameter is a pointer to a copy that the caller makes.
    fn copied_type(&self, param: Id, ty: &Ty) -> Result<Option<Ty>> {
        Ok(match ty.kind {
            Declared::Pointer(Space::Private) if self.unit.outline.decorations(param).by_value => {
                Some(self.unit.pointee(ty)?)
            }
            _ => ty.is_aggregate().then(|| Ty::clone(ty)),
        })
    }

    fn private_copy(&mut self, from: Pointee, ty: &Ty, align: u64) -> Result<Value> {
        let copy = self.slot("", ty, align)?;
        self.copy(copy, Some(from), ty.layout()?.size)?;
        Ok(copy.pointer)
    }

    /// A function that takes a kernel's arguments from the launch record, and calls it. With `captures`, the first
    /// argument is so many bytes, which the kernel takes by their address.
    pub fn entry(
        unit: &mut Translator<'a>,
        name: &str,
        kernel: &Signature,
        params: &[KernelParam],
        mut captures: Option<Layout>,
    ) -> Result<ir::Function> {
        let mut function = ir::Function::define(format!("__entry_{name}"), Linkage::Internal, vec![], vec![]);
        function.position = unit.module.functions[kernel.function].position;
        let mut body = Body::new(unit, function);
        let mut args = Values::new();
        for ((id, ty), param) in kernel.params.iter().zip(params) {
            let Some(Layout { size, align }) = captures.take() else {
                args.extend(body.argument(*id, ty, param)?);
                continue;
            };
            let (copy, place) = (body.bytes("", size, align), body.in_record(param));
            body.copy(copy, Some(place), size)?;
            args.push(body.in_space(copy.pointer, ty.space()?));
        }
        body.call_function(kernel.function, &args);
        body.build().ret(&[]);
        Ok(body.function)
    }

    fn in_record(&mut self, param: &KernelParam) -> Pointee {
        let pointer = self.emit(ir::Op::Launch, ir::Type::ptr(Space::Launch), Flags::NONE, &[]);
        let record = Pointee { pointer, access: Access { invariant: true, ..Access::aligned(RECORD_ALIGN) } };
        self.further(record, param.offset.into())
    }

    fn argument(&mut self, id: Id, ty: &Ty, param: &KernelParam) -> Result<Values> {
        if matches!(param.kind, ParamKind::Buffer(_) | ParamKind::Local | ParamKind::Pipe(..)) {
            return Ok(smallvec![self.emit(ir::Op::Argument(param.offset), ty.parts()[0], Flags::NONE, &[])]);
        }
        let place = self.in_record(param);
        match self.copied_type(id, ty)? {
            Some(copied) => Ok(smallvec![self.private_copy(place, &copied, self.unit.alignment(id)?.unwrap_or(1))?]),
            None if matches!(param.kind, ParamKind::Image(..)) => Ok(smallvec![place.pointer]),
            None => self.load(place, ty),
        }
    }
}
