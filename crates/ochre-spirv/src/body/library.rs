//! Calls into the built-in library, whose symbols list their parameters: `frexp__float_int_p`.

use std::borrow::Borrow;

use ochre_ir::{self as ir, FuncId, Linkage, Space, Value, Values};

use super::Body;
use crate::Result;
use crate::types::scalar_name;
use crate::unit::Unit;

/// `params` spells each type as the symbols do.
pub fn symbol(name: &str, params: &[impl Borrow<str>]) -> String {
    if params.is_empty() { format!("{name}_") } else { format!("{name}__{}", params.join("_")) }
}

impl Unit<'_> {
    /// Declares a function of the library, if it has one.
    pub fn built_in(&mut self, symbol: String) -> Option<FuncId> {
        if let Some(&known) = self.built_ins.get(&symbol) {
            return Some(known);
        }
        let definitions = self.library.definition(&symbol)?.functions;
        let (_, function) = definitions.into_iter().find(|(_, function)| function.name == symbol)?;
        let id = self.module.functions.push(ir::Function::declare(&symbol, Linkage::Builtin, function.params, function.results));
        self.built_ins.insert(symbol, id);
        Some(id)
    }
}

impl Body<'_, '_> {
    pub(super) fn library(&mut self, name: &str, params: &[impl Borrow<str>], args: &[Value]) -> Result<Values> {
        let missing = || format!("OpenCL has no built-in function {name}({})", params.join(", "));
        let callee = self.unit.built_in(symbol(name, params)).ok_or_else(missing)?;
        self.call_built_in(name, callee, args)
    }

    /// Calls a function that has no overloads, and whose symbol is its name.
    pub(super) fn plain_library(&mut self, name: &str, args: &[Value]) -> Result<Values> {
        let callee = self.unit.built_in(name.into()).ok_or_else(|| format!("OpenCL has no built-in function {name}"))?;
        self.call_built_in(name, callee, args)
    }

    /// Pointers are brought into the space that the function wants, if theirs or that one is generic.
    fn call_built_in(&mut self, name: &str, callee: FuncId, args: &[Value]) -> Result<Values> {
        let wanted = self.unit.module.functions[callee].params.clone();
        let adapt = |(&arg, ty): (&Value, &ir::Type)| match (self.ty(arg).space(), ty.space()) {
            (Some(from), Some(Space::Generic)) if from != Space::Launch => self.in_space(arg, Space::Generic),
            (Some(Space::Generic), Some(to)) if to != Space::Launch => self.in_space(arg, to),
            _ => arg,
        };
        let adapted: Values = args.iter().zip(&wanted).map(adapt).collect();
        let fits = args.len() == wanted.len() && adapted.iter().map(|&arg| self.ty(arg)).eq(wanted);
        require!(fits, "the operands do not fit the built-in function {name}");
        Ok(self.call_function(callee, &adapted))
    }

    /// Calls a function that gives one scalar.
    pub(super) fn library_value(&mut self, name: &str, params: &[impl Borrow<str>], args: &[Value]) -> Result<Value> {
        match self.library(name, params, args)?[..] {
            [value] => Ok(value),
            _ => bail!("the built-in function {name} gives no scalar"),
        }
    }

    /// Calls the overload for these scalars. `signed` says how to take the integers among them.
    pub(super) fn scalar_function(&mut self, name: &str, args: &[Value], signed: bool) -> Result<Value> {
        let params: Vec<_> = args.iter().map(|&arg| scalar_name(self.ty(arg), signed)).collect();
        self.library_value(name, &params, args)
    }

    /// An `int` or `uint` argument.
    pub(super) fn int(&mut self, value: u64) -> Value {
        self.constant(ir::Type::I32, value)
    }
}
