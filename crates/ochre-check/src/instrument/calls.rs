//! Rewrites calls, and tells the host of those that wait for other work-items.

use ochre_ir::{Binary, Cast, FuncId, Function, Scope, Type, Value, Values};
use smallvec::SmallVec;

use super::body::{Rewriter, Tracked};
use super::builtins;
use super::sites::Start;
use super::taint::Taint;
use crate::CheckKind;
use crate::protocol::{ALL_FENCES, COPIES_PADDING, Hook};

impl Rewriter<'_, '_> {
    pub fn call(&mut self, old: Value, callee: FuncId) {
        let (source, function) = (self.source, &self.unit.source.functions[callee]);
        let args = &source[old].args;
        if self.is_builtin || !builtins::is_builtin(function) {
            return self.plain_call(callee, args);
        }
        if let Some(access) = builtins::pixel_access(function) {
            self.check_pixel(access, args);
        }
        let (scope, flags) = match builtins::flagged_barrier(function) {
            Some(scope) => {
                let flags = self.get(args[0]).value;
                (scope, self.word_of(flags))
            }
            None if self.unit.survey.reaches.known(callee).work_group_barrier => {
                (Scope::WorkGroup, self.word(ALL_FENCES))
            }
            None => {
                self.plain_call(callee, args);
                if builtins::computes_numbers(function) {
                    let (args, results) = (Vec::from_iter(args.iter().map(|&arg| self.get(arg))), self.results.clone());
                    self.check_finite(old, &args, &results);
                }
                return;
            }
        };
        self.barrier(scope, flags, |this| this.plain_call(callee, args));
    }

    /// Tells the host of the barrier that `wait` writes.
    pub fn barrier(&mut self, scope: Scope, flags: Value, wait: impl FnOnce(&mut Self)) {
        if !self.has(CheckKind::Barriers) && !self.has(CheckKind::Races) {
            return wait(self);
        }
        let (item, site) = (self.item(), self.site(0));
        if scope == Scope::SubGroup {
            wait(self);
            self.hook(Hook::SubGroupBarrier, &[item, flags, site]);
        } else {
            self.hook(Hook::Arrive, &[item, site]);
            wait(self);
            self.hook(Hook::Pass, &[item, flags]);
        }
    }

    fn plain_call(&mut self, callee: FuncId, args: &[Value]) {
        let function = &self.unit.source.functions[callee];
        if !self.unit.survey.functions.contains_key(&callee) {
            return self.unchecked_call(callee, function, args);
        }
        let mut flat = self.flat_values(args);
        flat.push(if builtins::is_builtin(function) {
            let site = self.site(0);
            self.with(Binary::Or, site, if builtins::copies_padding(function) { COPIES_PADDING } else { 0 })
        } else {
            match self.unit.numbering.call(self.id, self.position, callee) {
                Start::Relative(start) => self.with(Binary::Add, self.caller, start),
                Start::Absolute(start) => self.word(start),
            }
        });
        let (id, types) = (self.unit.function(callee, true), self.unit.flat_types(&function.results));
        let results = self.b().call(id, &flat, &types);
        let mut rest = &results[..];
        self.results = function.results.iter().map(|_| self.unflatten(&mut rest)).collect();
    }

    fn unchecked_call(&mut self, callee: FuncId, function: &Function, args: &[Value]) {
        let args: SmallVec<[Tracked; 4]> = args.iter().map(|&arg| self.get(arg)).collect();
        let (id, mut values) = (self.unit.function(callee, false), Values::from_iter(args.iter().map(|arg| arg.value)));
        let results = self.b().call(id, &values, &function.results);
        let mut exact = None;
        if builtins::stem(function) == "bitselect" {
            exact = self.taint_of_bit_choice(&args);
        } else if builtins::moves_between_work_items(function) && self.has(CheckKind::Uninitialized) {
            // Whether any bit is unset goes the same way as the value. Bits would not survive as a NaN.
            let (ty, own) = (function.results[0], self.any_taint(&args[..1]));
            let own = own.unwrap_or_else(|| self.clean(Type::BOOL));
            values[0] = self.cast(if ty.is_float() { Cast::UToF } else { Cast::ZExt }, ty, own.bits);
            let moved = self.b().call(id, &values, &[ty])[0];
            let moved = self.bits_of(moved);
            let bits = self.is_nonzero(moved);
            exact = Some(self.spread(Taint { bits, ..own }, ty));
        }
        // An image function ignores some components, and what is passed by pointer has a shadow of its own.
        let takes_pointer = function.params.iter().any(|ty| ty.space().is_some());
        let any = if takes_pointer || exact.is_some() { None } else { self.any_taint(&args) };
        let track = |value: Value| {
            let ty = self.out.ty(value);
            let taint = exact.or_else(|| any.map(|any| self.spread(any, ty)));
            Tracked { taint, pointer: ty.space().map(|_| self.unknown_pointer(ty)), ..Tracked::plain(value) }
        };
        let results = results.into_iter().map(track).collect();
        self.results = results;
    }
}
