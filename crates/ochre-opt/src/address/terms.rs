//! Takes an address apart through its 32-bit arithmetic too, as far as that is sound and pays.

use ochre_ir::analysis::{Sum, Term};
use ochre_ir::{Binary, Cast, Flags, Function, Op, Type, Value};
use smallvec::SmallVec;

use super::small::SmallIndices;
use crate::dependence::{Dependences, Regularity};

/// How deep an index is searched, and how many terms it may have.
const MAX_DEPTH: u32 = 10;
const MAX_TERMS: usize = 8;

pub(super) struct Splitter<'a> {
    pub function: &'a Function,
    pub dependences: &'a Dependences,
    pub small: &'a SmallIndices<'a>,
    /// The depth of the loop that the access is in.
    pub depth: u32,
    /// Whether 64-bit arithmetic is dear, so that sums stay whole unless there is something to gain.
    pub narrow: bool,
}

impl Splitter<'_> {
    /// Gives `None` for an address with nothing but constants in it.
    pub fn split(&self, mut pointer: Value) -> Option<(Value, Sum)> {
        const MAX_STEPS: usize = 6;
        let (accessed, mut steps, mut count) = (pointer, SmallVec::<[Sum; 2]>::new(), 0);
        for _ in 0..MAX_STEPS {
            let (Op::PtrAdd, &[base, offset]) = (self.function[pointer].op, &self.function[pointer].args[..]) else {
                break;
            };
            let mut step = Sum::default();
            self.expand(offset, 1, &mut 32, 0, &mut step);
            count += step.terms.len();
            if count > MAX_TERMS {
                break;
            }
            steps.push(step);
            pointer = base;
        }
        self.small.peel_constants(self.function, accessed, pointer, &mut steps);
        let mut sum = Sum::default();
        steps.into_iter().for_each(|step| sum.add_sum(&step, 1));
        (count > 0).then_some((pointer, sum))
    }

    /// Adds `scale` times the value, with its sign extended, to the sum. `fuel` bounds the search.
    fn expand(&self, value: Value, scale: i64, fuel: &mut u32, depth: u32, sum: &mut Sum) {
        let data = &self.function[value];
        if let Op::Const(bits) = data.op {
            sum.constant = sum.constant.wrapping_add(data.ty.signed(bits).wrapping_mul(scale));
            return;
        }
        let whole = Term { value, zero_extends: false, scale };
        let is_wide = data.ty == Type::I64;
        if *fuel == 0 || depth == MAX_DEPTH {
            return sum.add_term(whole);
        }
        *fuel -= 1;
        let mut parts = Sum::default();
        let mut part = |index: usize, factor: i64| {
            self.expand(data.args[index], scale.wrapping_mul(factor), fuel, depth + 1, &mut parts)
        };
        let constant = data.args.get(1).and_then(|&arg| self.function.as_constant(arg));
        match (data.op, constant) {
            (Op::Cast(Cast::SExt), _) if self.function.ty(data.args[0]) == Type::I32 => part(0, 1),
            (Op::Cast(Cast::ZExt), _) if self.function.ty(data.args[0]) == Type::I32 => {
                return sum.add_term(Term { value: data.args[0], zero_extends: true, scale });
            }
            _ if !is_wide && !data.flags.has(Flags::NO_SIGNED_WRAP) => return sum.add_term(whole),
            (Op::Binary(Binary::Add), Some(_)) => (0..2).for_each(|index| part(index, 1)),
            (Op::Binary(Binary::Mul), Some(bits)) => part(0, data.ty.signed(bits)),
            (Op::Binary(Binary::Shl), Some(count)) if count < data.ty.bits().into() => part(0, 1 << count),
            (Op::Binary(op @ (Binary::Add | Binary::Sub)), None) if is_wide || !self.suits_gather(value) => {
                part(0, 1);
                part(1, if op == Binary::Add { 1 } else { -1 });
            }
            _ => return sum.add_term(whole),
        }
        let may_count = |term: &Term| {
            self.dependences.of(term.value).regularity <= Regularity::Strided
                || self.function[term.value].op == Op::Param
        };
        let changes_here =
            |term: &Term| self.depth > 0 && self.dependences.of(term.value).depth == self.depth && may_count(term);
        // Neighbours that differ by a constant share a base. Scattered terms are cheaper to add up in 32 bits.
        let shares_a_base = parts.constant != 0 && parts.terms.iter().all(may_count);
        let gains = is_wide || !self.narrow || shares_a_base || parts.terms.iter().any(changes_here);
        if parts.terms.len() <= 1 || gains && parts.terms.len() <= MAX_TERMS / 2 + 2 {
            sum.add_sum(&parts, 1)
        } else {
            sum.add_term(whole)
        }
    }

    /// Whether a 32-bit sum should stay whole, as the index of a gather.
    fn suits_gather(&self, sum: Value) -> bool {
        let [a, b] = [0, 1].map(|index| self.dependences.of(self.function[sum].args[index]).regularity);
        !self.narrow
            && (a.max(b) == Regularity::Loaded || a.max(b) == Regularity::Irregular && a.min(b) >= Regularity::Strided)
    }
}
