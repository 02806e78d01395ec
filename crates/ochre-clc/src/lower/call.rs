//! Functions and calls.
//!
//! A vector is passed as its components. A struct or union is passed as a pointer to the caller's copy, and returned
//! through a pointer that comes before the other parameters.

use ochre_ir::{self as ir, Cast, FuncId, Op, Terminator, Value};

use super::memory::Local;
use super::{Body, Components, Lowering};
use crate::tree::{ExprId, FunctionId};
use crate::types::{Signature, Type};

impl Lowering<'_> {
    pub(super) fn ir_signature(&self, signature: &Signature) -> (Vec<ir::Type>, Vec<ir::Type>) {
        let components = |ty: Type| std::iter::repeat_n(self.unit.types.ir(ty), ty.width().into());
        let result = Some(signature.result).filter(|result| !result.is_void());
        let hidden = result.filter(|result| result.is_aggregate());
        let params = hidden.into_iter().chain(signature.params.iter().map(|param| param.ty)).flat_map(components);
        (params.collect(), result.filter(|_| hidden.is_none()).into_iter().flat_map(components).collect())
    }

    /// Starts a function. Its entry block holds only the addresses of its slots.
    pub(super) fn begin(&mut self, function: ir::Function) {
        self.body = Body::new(function);
        let first = self.new_block();
        self.enter(first);
    }

    pub(super) fn finish(&mut self, results: &[Value]) -> ir::Function {
        self.end(Terminator::Return(results.into()), ir::Function::ENTRY);
        std::mem::replace(
            &mut self.body.function,
            ir::Function::declare("", ir::Linkage::Internal, Vec::new(), Vec::new()),
        )
    }

    pub(super) fn define_function(&mut self, id: FunctionId) {
        let (source, target) = (&self.unit.functions[id], self.functions[&id]);
        let Some(body) = &source.body else { return };
        let ir::Function { name, linkage, params, results, position, .. } = self.module.functions[target].clone();
        let mut function = ir::Function::define(name, linkage, params, results);
        (function.position, function.inline) = (position, source.traits.inline);
        let mut incoming = function[ir::Function::ENTRY].params.clone().into_iter();
        self.begin(function);
        self.begin_describing(source);
        let result = source.signature.result;
        self.body.result = if result.is_aggregate() { incoming.next() } else { None };
        for (number, &param) in (1..).zip(&body.params) {
            let variable = &self.unit.variables[param];
            let values: Components = incoming.by_ref().take(variable.ty.width().into()).collect();
            let local = if variable.ty.is_aggregate() {
                Local::Memory(self.at_pointer(values[0], variable.ty))
            } else if variable.needs_memory || self.is_described(param) {
                let slot = self.slot(variable.name, variable.ty);
                self.store(slot.into(), &values);
                Local::Memory(slot)
            } else {
                Local::Value(values)
            };
            self.body.locals.insert(param, local);
            self.describe_variable(param, Some(number));
        }
        self.body.loc = source.loc;
        self.statement(body.statement);
        self.finish_describing();
        let results = if result.is_aggregate() { Components::new() } else { self.undefined(result) };
        self.module.functions[target] = self.finish(&results);
    }

    pub(super) fn emit_call(&mut self, callee: FuncId, args: &[Value]) -> Components {
        let call = self.emit(Op::Call(callee), ir::Type::VOID, args);
        let count = self.module.functions[callee].results.len();
        (0..count)
            .map(|at| self.emit(Op::Result(at as u32), self.module.functions[callee].results[at], &[call]))
            .collect()
    }

    /// Calls a function `width` times, each time for one component. `result` is where an aggregate is returned.
    pub(super) fn call(
        &mut self,
        id: FunctionId,
        args: &[ExprId],
        width: u8,
        ty: Type,
        result: Option<Value>,
    ) -> Components {
        let (unit, function) = (self.unit, &self.unit.functions[id]);
        let argument = |&arg: &ExprId| match unit[arg].ty.is_aggregate() {
            true => smallvec::smallvec![self.spill(arg).pointer],
            false => self.value(arg),
        };
        let args: Vec<Components> = args.iter().map(argument).collect();
        let callee = self.function_id(id);
        self.body.function[self.body.block].cold |= function.traits.cold;
        let mut results = Components::new();
        for at in 0..usize::from(width) {
            let mut flat = Components::from_iter(result);
            for (values, param) in args.iter().zip(&function.signature.params) {
                match unit.types.pointee(param.ty) {
                    Some(target) => flat.push(self.add_bytes(values[0], at as u64 * unit.types.size(target))),
                    None if width > 1 && param.ty.width() == 1 => flat.push(values[at.min(values.len() - 1)]),
                    None => flat.extend_from_slice(values),
                }
            }
            results.extend(self.emit_call(callee, &flat));
        }
        if function.linkage != ir::Linkage::Builtin {
            // A debugger that leaves the callee comes back to this line.
            self.anchor(self.body.loc);
        }
        if function.traits.spread.relational {
            let widen = if width == 1 { Cast::ZExt } else { Cast::SExt };
            results.iter_mut().for_each(|truth| *truth = self.cast(widen, unit.types.ir(ty), *truth));
        }
        results
    }
}
