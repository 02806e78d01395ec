//! Adds long numbers with the carry flag.
//!
//! C has no carry, so programs find it by comparing or by adding in 64 bits. Each of these is one *limb*:
//!
//! ```c
//! s = a + b; r = s + c; c = (s < a) | (r < s);        // in any order of a, b and c; `+` in place of `|`
//! t = (ulong)a + b + c; r = t; c = t >> 32;
//! ```
//!
//! As `c` is 0 or 1, at most one addition overflows, and the limb is one `addc`. Limbs that pass the carry on within a
//! block become one statement of PTX, so nothing can come between them and change the flag. It stands where the last
//! sum stood, and serves the users that come after it. Any others keep the old instructions.

use rustc_hash::FxHashMap;

use crate::bindings::{Emitter, Instruction, IntTest, Opcode::*, Val};

/// The assembler does as well with fewer.
const LEAST_LIMBS: usize = 3;

#[derive(Clone, Copy)]
struct Limb<'c> {
    /// Of one type. In the wide form they are 32 bits, and `sum` has 64.
    terms: [Val<'c>; 2],
    /// A limb's `carry`.
    carry_in: Option<Val<'c>>,
    sum: Instruction<'c>,
    /// 0 or 1, of any type.
    carry: Option<Instruction<'c>>,
}

/// The limbs of a block, in the order of their carries.
#[derive(Default)]
struct Limbs<'c> {
    list: Vec<Limb<'c>>,
    by_carry: FxHashMap<Val<'c>, usize>,
    by_sum: FxHashMap<Val<'c>, usize>,
}

/// A value, with the one that stands for it after an instruction.
type Replacements<'c> = FxHashMap<Val<'c>, (Val<'c>, Instruction<'c>)>;

pub fn chain(emit: &Emitter) {
    let (instructions, mut replacements) = (emit.instructions(), Replacements::default());
    for block in instructions.chunk_by(|a, b| a.label() == b.label()) {
        let chains = Limbs::find(emit, block).chains(emit, block);
        // A store most likely needs the sums before it, which a later statement would compute again.
        let runs = block.split(|it| it.opcode() == LLVMStore).zip(0..).filter(|_| !chains.is_empty());
        let runs: FxHashMap<Val, u32> = runs.flat_map(|(run, at)| run.iter().map(move |&it| (it.into(), at))).collect();
        let parts = chains.iter().flat_map(|chain| chain.chunk_by(|a, b| runs[&a.sum.into()] == runs[&b.sum.into()]));
        parts.filter(|part| part.len() >= LEAST_LIMBS).for_each(|part| write(emit, part, &mut replacements));
    }
    if replacements.is_empty() {
        return;
    }
    let instructions = emit.instructions();
    let places: FxHashMap<Val, usize> = instructions.iter().map(|&it| it.into()).zip(0..).collect();
    for &user in &instructions {
        for (index, operand) in user.operands() {
            if let Some(&(new, after)) = replacements.get(&operand)
                && (user.label() != after.label() || places[&user.into()] >= places[&after.into()])
            {
                user.set_operand(index, new);
            }
        }
    }
}

fn unextended(value: Val) -> Val {
    value.with_opcode(LLVMZExt).map_or(value, |extension| extension.operand(0))
}

fn addends(value: Val) -> Option<[Val; 2]> {
    value.with_opcode(LLVMAdd).map(|sum| [sum.operand(0), sum.operand(1)])
}

/// The addition whose overflow a comparison tests: `x + y < x`, or `x > ~y`. `sums` has the block's by their operands.
fn overflowing<'c>(test: Val<'c>, sums: &FxHashMap<[Val<'c>; 2], Instruction<'c>>) -> Option<Instruction<'c>> {
    let test = unextended(test).with_opcode(LLVMICmp)?;
    let [less, more] = match test.test() {
        IntTest::LLVMIntULT => [test.operand(0), test.operand(1)],
        IntTest::LLVMIntUGT => [test.operand(1), test.operand(0)],
        _ => return None,
    };
    if let Some(terms) = addends(less) {
        return sums.get(&terms).copied().filter(|&sum| terms.contains(&more) && less == sum.into());
    }
    let complement = less.with_opcode(LLVMXor).filter(|xor| xor.operand(1).is_all_ones())?.operand(0);
    sums.get(&[more, complement]).or(sums.get(&[complement, more])).copied()
}

impl<'c> Limbs<'c> {
    fn find(emit: &Emitter<'c>, block: &[Instruction<'c>]) -> Limbs<'c> {
        let is_limb = |sum: &&Instruction<'c>| matches!(emit.type_of((**sum).into()).bits(), Some(32 | 64));
        let is_scalar = |sum: &&Instruction<'c>| emit.lanes((**sum).into()) == 1;
        let sums = block.iter().filter(|it| it.opcode() == LLVMAdd).filter(is_scalar).filter(is_limb);
        let sums: FxHashMap<_, _> = sums.map(|&sum| ([sum.operand(0), sum.operand(1)], sum)).collect();
        let mut limbs = Limbs::default();
        for &carry in block {
            let limb = match carry.opcode() {
                LLVMICmp => overflowing(carry.into(), &sums).map(|sum| (sum, [sum.operand(0), sum.operand(1)], None)),
                LLVMOr | LLVMAdd => limbs.of_two_overflows(carry, &sums),
                LLVMLShr if carry.operand(1).as_integer() == Some(32) => carry
                    .operand(0)
                    .as_instruction()
                    .filter(|sum| sum.label() == carry.label())
                    .and_then(|sum| limbs.wide(emit, sum)),
                _ => None,
            };
            if let Some((sum, terms, carry_in)) = limb {
                limbs.by_carry.insert(carry.into(), limbs.list.len());
                limbs.by_sum.insert(sum.into(), limbs.list.len());
                limbs.list.push(Limb { terms, carry_in, sum, carry: Some(carry) });
            }
        }
        limbs
    }

    /// Splits a sum of three into a known carry and the two others.
    fn with_carry(&self, sum: Instruction<'c>, inner: Val<'c>) -> Option<([Val<'c>; 2], Val<'c>)> {
        let ([first, second], [x, y]) = (addends(sum.into())?, addends(inner)?);
        let z = if first == inner { second } else { Some(first).filter(|_| second == inner)? };
        let orders = [([x, y], z), ([x, z], y), ([y, z], x)].map(|(terms, carry)| (terms, unextended(carry)));
        orders.into_iter().find(|(_, carry)| self.by_carry.contains_key(carry))
    }

    fn with_any_carry(&self, sum: Instruction<'c>) -> Option<([Val<'c>; 2], Val<'c>)> {
        let mut inners = addends(sum.into())?.into_iter().filter(|inner| !self.by_carry.contains_key(inner));
        inners.find_map(|inner| self.with_carry(sum, inner))
    }

    fn of_two_overflows(
        &self,
        carry: Instruction<'c>,
        sums: &FxHashMap<[Val<'c>; 2], Instruction<'c>>,
    ) -> Option<(Instruction<'c>, [Val<'c>; 2], Option<Val<'c>>)> {
        let [a, b] = [overflowing(carry.operand(0), sums)?, overflowing(carry.operand(1), sums)?];
        let limb = |(outer, inner): (Instruction<'c>, Instruction<'c>)| {
            self.with_carry(outer, inner.into()).map(|(terms, carry)| (outer, terms, Some(carry)))
        };
        [(a, b), (b, a)].into_iter().find_map(limb)
    }

    fn wide(
        &self,
        emit: &Emitter<'c>,
        sum: Instruction<'c>,
    ) -> Option<(Instruction<'c>, [Val<'c>; 2], Option<Val<'c>>)> {
        let with_carry = self.with_any_carry(sum).map(|(terms, carry)| (terms, Some(carry)));
        let (terms, carry_in) = with_carry.or_else(|| Some((addends(sum.into())?, None)))?;
        let is_word = |term: Val<'c>| emit.type_of(term) == emit.int(32);
        let is_wide = emit.type_of(sum.into()) == emit.int(64) && terms.map(unextended).into_iter().all(is_word);
        is_wide.then_some((sum, terms.map(unextended), carry_in))
    }

    /// Each starts with a limb that takes no carry. Its last may be a sum whose own carry nobody asks for.
    fn chains(&self, emit: &Emitter<'c>, block: &[Instruction<'c>]) -> Vec<Vec<Limb<'c>>> {
        let top = |&sum: &Instruction<'c>| {
            let (terms, carry) = self.with_any_carry(sum).filter(|_| !self.by_sum.contains_key(&sum.into()))?;
            let (terms, carry_in) =
                self.wide(emit, sum).map_or((terms, Some(carry)), |(_, terms, carry)| (terms, carry));
            Some(Limb { terms, carry_in, sum, carry: None })
        };
        let mut next = FxHashMap::default();
        for limb in self.list.iter().copied().chain(block.iter().filter_map(top)) {
            limb.carry_in.map(|carry| next.entry(carry).or_insert(limb));
        }
        let follow = |limb: &Limb<'c>| {
            let later = next.get(&limb.carry?.into())?;
            (emit.type_of(later.terms[0]) == emit.type_of(limb.terms[0])).then_some(*later)
        };
        let firsts = self.list.iter().filter(|limb| limb.carry_in.is_none());
        firsts.map(|&first| std::iter::successors(Some(first), follow).collect()).collect()
    }
}

fn write<'c>(emit: &Emitter<'c>, chain: &[Limb<'c>], replacements: &mut Replacements<'c>) {
    let (ty, count) = (emit.type_of(chain[0].terms[0]), chain.len());
    let (bits, register) = if ty == emit.int(32) { (32, "r") } else { (64, "l") };
    let last = chain[count - 1].sum;
    emit.move_before(last);
    let carry_in = chain[0].carry_in.map(|carry| emit.resize(carry, bits, false));
    let terms = Vec::from_iter(chain.iter().flat_map(|limb| limb.terms).chain(carry_in));
    // Each limb gives a sum and a carry. The assembler drops those that are not used.
    let line = |index: usize| {
        let add = if index == 0 && carry_in.is_none() { "add" } else { "addc" };
        let (result, term) = (2 * index, 2 * (count + index));
        format!("{add}.cc.u{bits} ${result}, ${term}, ${}; addc.u{bits} ${}, 0, 0;", term + 1, result + 1)
    };
    let set_flag = carry_in.map(|_| format!("add.cc.u{bits} $0, ${}, -1;", 4 * count));
    let text = Vec::from_iter(set_flag.into_iter().chain((0..count).map(line))).join("\n\t");
    let constraints = [vec![format!("=&{register}"); 2 * count], vec![register.into(); terms.len()]].concat().join(",");
    let results = emit.inline_asm(&text, &constraints, false, emit.results(&vec![ty; 2 * count]), &terms);
    for (limb, index) in chain.iter().zip((0..).step_by(2)) {
        let [mut sum, carry] = [index, index + 1].map(|at| emit.member(results, at));
        if emit.type_of(limb.sum.into()) != ty {
            let high = emit.binary_with(LLVMShl, emit.resize(carry, 64, false), 32);
            sum = emit.binary(LLVMOr, emit.resize(sum, 64, false), high);
        }
        replacements.insert(limb.sum.into(), (sum, last));
        if let Some((old, width)) = limb.carry.and_then(|old| Some((old, emit.type_of(old.into()).bits()?))) {
            replacements.insert(old.into(), (emit.resize(carry, width, false), last));
        }
    }
}
