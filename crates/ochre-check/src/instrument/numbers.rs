//! Finds the operation that makes a NaN or an infinity of finite numbers. Those that only pass one on say nothing.

use ochre_ir::{Binary, Block, Cast, Compare, Function, Op, Type, Value, eval};
use rustc_hash::FxHashMap;

use super::body::{Rewriter, Tracked};
use crate::CheckKind;
use crate::protocol::Fault;

/// The front end computes both arms of a short `?:`. This has, for each instruction of such an arm in one block, the
/// conditions under which the source asks for it.
#[derive(Default)]
pub(super) struct Guards(FxHashMap<Value, Vec<(Value, bool)>>);

impl Guards {
    pub fn of(function: &Function, block: Block) -> Guards {
        let mut guards: FxHashMap<_, Vec<_>> = function[block].body.iter().map(|&value| (value, Vec::new())).collect();
        for &select in function[block].body.iter().filter(|&&value| function[value].op == Op::Select) {
            let [condition, then, otherwise] = function[select].args[..] else { continue };
            for (arm, guard) in [(then, (condition, true)), (otherwise, (condition, false))] {
                let mut pending = vec![arm];
                // Values are numbered as they are written, and the arms follow their condition.
                while let Some(value) = pending.pop() {
                    let is_in_arm = value > condition && function[value].op.is_pure();
                    if let Some(known) = guards.get_mut(&value).filter(|known| is_in_arm && !known.contains(&guard)) {
                        known.push(guard);
                        pending.extend(&function[value].args);
                    }
                }
            }
        }
        Guards(guards)
    }
}

impl Rewriter<'_, '_> {
    /// `old` is an instruction or a call, which has made `results` of `args`.
    pub fn check_finite(&mut self, old: Value, args: &[Tracked], results: &[Tracked]) {
        if !self.has(CheckKind::Nan) || self.is_builtin {
            return;
        }
        let floats =
            |all: &[Tracked]| Vec::from_iter(all.iter().copied().filter(|it| self.out.ty(it.value).is_float()));
        let (args, results) = (floats(args), floats(results));
        if args.is_empty() {
            return;
        }
        let mut counts = self.truth(true);
        for (condition, holds) in self.guards.0.get(&old).cloned().unwrap_or_default() {
            let condition = self.get(condition).value;
            let is_asked = if holds { condition } else { self.not(condition) };
            counts = self.and(counts, is_asked);
        }
        // An unused component of a vector may hold anything.
        if let Some(any) = self.any_taint(&args) {
            let are_set = self.not(any.bits);
            counts = self.and(counts, are_set);
        }
        for arg in &args {
            let is_finite = self.compare_with_infinity(Compare::ULt, arg.value, true);
            counts = self.and(counts, is_finite);
        }
        for result in results {
            let is_special = self.compare_with_infinity(Compare::ULe, result.value, false);
            let is_fault = self.and(counts, is_special);
            self.rarely(is_fault, |this| this.report_special(result.value, &args));
        }
    }

    /// Compares the bits of a number's magnitude with those of infinity, on the left or on the right.
    fn compare_with_infinity(&mut self, op: Compare, number: Value, number_is_left: bool) -> Value {
        let (ty, bits) = (self.out.ty(number), self.bits_of(number));
        let magnitude = self.with(Binary::And, bits, ty.mask() >> 1);
        let infinity = self.out.constant(Type::int(ty.bits()), eval::from_f64(ty, f64::INFINITY));
        if number_is_left { self.compare(op, magnitude, infinity) } else { self.compare(op, infinity, magnitude) }
    }

    fn report_special(&mut self, result: Value, args: &[Tracked]) {
        let [first, second] = [args[0], args[args.len().min(2) - 1]].map(|arg| {
            let wide = self.cast(Cast::FConvert, Type::F64, arg.value);
            self.bits_of(wide)
        });
        let is_nan = self.compare_with_infinity(Compare::ULt, result, false);
        let [nan, infinity] = [Fault::Nan, Fault::Infinity].map(|fault| self.word(fault.word(0, 1)));
        let (fault, site, count) = (self.select(is_nan, nan, infinity), self.site(0), self.word(args.len() as u64));
        let word = self.or(fault, site);
        self.report(word, [count, first, second]);
    }
}
