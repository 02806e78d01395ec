//! Computes 32-bit indices in 64 bits: sums and products that do not wrap, and loops' counters.
//!
//! A counter that indexes gets a 64-bit twin, which takes the same steps. The two agree as long as the narrow one does not
//! overflow, so only a counter that promises that gets a twin.

use ochre_ir::analysis::{ControlFlow, Counter, Loop};
use ochre_ir::{Binary, Builder, Cast, Compare, Flags, Function, Op, Target, Type, Value};
use rustc_hash::FxHashMap;

use crate::dependence::{Dependence, Dependences, Regularity};

const MAX_DEPTH: u32 = 5;

pub(super) struct IndexWidener<'a> {
    flow: &'a ControlFlow,
    dependences: &'a Dependences,
    prefers_narrow: bool,
    /// The counters that can be widened, each with its wide twin once that is used.
    counters: FxHashMap<Value, (Loop, Counter, Option<Value>)>,
    /// The counters that have a twin, which has no arguments yet.
    unfinished: Vec<Value>,
}

impl<'a> IndexWidener<'a> {
    pub fn new(
        function: &Function,
        flow: &'a ControlFlow,
        dependences: &'a Dependences,
        target: &Target,
    ) -> IndexWidener<'a> {
        let mut counters = FxHashMap::default();
        let found = flow.counters(function);
        let is_regular =
            |value: Value| target.narrow_integers || dependences.of(value).regularity <= Regularity::Strided;
        for of in flow.loops.iter() {
            let suitable = found.of(of).iter().filter(|counter| {
                counter.no_signed_wrap
                    && function.ty(counter.param) == Type::I32
                    && is_regular(counter.first)
                    && is_regular(counter.step.operation().1)
            });
            counters.extend(suitable.map(|&counter| (counter.param, (of, counter, None))));
        }
        IndexWidener { flow, dependences, prefers_narrow: target.narrow_integers, counters, unfinished: Vec::new() }
    }

    /// The value extended to 64 bits, for use in an address.
    pub fn wide(&mut self, builder: &mut Builder, value: Value, zero_extends: bool) -> Value {
        if zero_extends { builder.cast(Cast::ZExt, Type::I64, value) } else { self.signed(builder, value, MAX_DEPTH) }
    }

    fn signed(&mut self, builder: &mut Builder, value: Value, depth: u32) -> Value {
        if let Some((_, _, twin)) = self.counters.get_mut(&value) {
            return *twin.get_or_insert_with(|| {
                self.unfinished.push(value);
                builder.function.add_value(Op::Param, Type::I64, &[])
            });
        }
        let data = &builder.function[value];
        let Dependence { depth: loops, regularity } = self.dependences.of(value);
        let gains = depth > 0
            && if self.prefers_narrow {
                loops > 0 && regularity <= Regularity::Strided
            } else {
                regularity <= Regularity::Strided && (loops > 0 || regularity > Regularity::Uniform)
            };
        let is_exact = data.ty == Type::I64 || data.flags.has(Flags::NO_SIGNED_WRAP);
        let is_by_constant = |count: Value| builder.function.as_constant(count).is_some_and(|count| count < 32);
        match (data.op, &data.args[..]) {
            (Op::Binary(op @ (Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl)), &[a, b])
                if gains && is_exact && (op != Binary::Shl || is_by_constant(b)) =>
            {
                let (a, b) = (self.signed(builder, a, depth - 1), self.signed(builder, b, depth - 1));
                builder.binary(op, a, b)
            }
            (Op::Cast(Cast::SExt), &[narrow]) if gains => self.signed(builder, narrow, depth - 1),
            _ if data.ty == Type::I64 => value,
            _ => builder.cast(Cast::SExt, Type::I64, value),
        }
    }

    /// Starts and steps the twins. On the CPU a twin also takes over its counter's other uses.
    pub fn finish(mut self, function: &mut Function) {
        let mut finished = Vec::new();
        while let Some(counter) = self.unfinished.pop() {
            let (of, Counter { first, step, .. }, Some(twin)) = self.counters[&counter] else { continue };
            let (preheader, (latch, back)) = (self.flow.preheader(of), self.flow.back_edge(of));
            let mut builder = Builder::new(function, preheader);
            let (op, step) = step.operation();
            let [first, step] = [first, step].map(|value| self.signed(&mut builder, value, MAX_DEPTH));
            builder.block = latch;
            let next = builder.emit_with(Op::Binary(op), Type::I64, Flags::NO_SIGNED_WRAP, &[twin, step]);
            function[self.flow.loops.header(of)].params.push(twin);
            function[preheader].end.edges_mut()[0].args.push(first);
            function[latch].end.edges_mut()[back].args.push(next);
            finished.push((of, counter, twin));
        }
        for (of, counter, twin) in finished.into_iter().filter(|_| !self.prefers_narrow) {
            self.retire(function, of, counter, twin);
        }
    }

    /// Makes a counter the low half of its twin, and tests the twin in the header.
    fn retire(&self, function: &mut Function, of: Loop, counter: Value, twin: Value) {
        let header = self.flow.loops.header(of);
        let unused = function.add_value(Op::Param, Type::I32, &[]);
        function[header].params.iter_mut().filter(|param| **param == counter).for_each(|param| *param = unused);
        (function[counter].op, function[counter].args) = (Op::Cast(Cast::Trunc), [twin][..].into());
        let test = function[header].end.operands().first().copied();
        for value in std::mem::replace(&mut function[header].body, vec![counter]) {
            let data = &function[value];
            let is_signed = matches!(data.op, Op::Compare(Compare::SLt | Compare::SLe | Compare::Ne | Compare::Eq));
            if Some(value) == test && is_signed && data.args.contains(&counter) {
                let args = data.args.clone().into_iter();
                let mut builder = Builder::new(function, header);
                let wide = args.map(|arg| if arg == counter { twin } else { builder.cast(Cast::SExt, Type::I64, arg) });
                function[value].args = wide.collect();
            }
            function[header].body.push(value);
        }
    }
}
