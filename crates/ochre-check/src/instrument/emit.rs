//! Writes instructions and branches, and folds what is constant, so that a check that is decided costs nothing.

use ochre_ir::{Binary, Block, Builder, Cast, Compare, Function, Op, Type, Value, Values, eval};
use smallvec::smallvec;

use super::body::Rewriter;
use crate::protocol::{Fault, Hook};

impl Rewriter<'_, '_> {
    pub fn b(&mut self) -> Builder<'_> {
        Builder { function: &mut self.out, block: self.block, position: self.position }
    }

    /// Writes in the entry block, where every later instruction can see the result.
    pub fn at_entry<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let block = std::mem::replace(&mut self.block, Function::ENTRY);
        let result = write(self);
        self.block = block;
        result
    }

    pub fn word(&mut self, bits: u64) -> Value {
        self.out.constant(Type::I64, bits)
    }

    pub fn truth(&mut self, holds: bool) -> Value {
        self.out.constant(Type::BOOL, holds.into())
    }

    fn pure(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let bits: Option<smallvec::SmallVec<[u64; 2]>> = args.iter().map(|&arg| self.out.as_constant(arg)).collect();
        match bits.and_then(|bits| eval::op(op, ty, self.out.ty(args[0]), &bits)) {
            Some(bits) => self.out.constant(ty, bits),
            None => self.b().emit(op, ty, args),
        }
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        let ty = self.out.ty(a);
        let commutes = matches!(op, Binary::Add | Binary::And | Binary::Or | Binary::Xor);
        let (a, b) = if commutes && self.out.as_constant(a).is_some() { (b, a) } else { (a, b) };
        match (op, self.out.as_constant(b)) {
            (Binary::Add | Binary::Sub | Binary::Or | Binary::Xor | Binary::USubSat, Some(0)) => a,
            (Binary::And, Some(0)) => b,
            (Binary::And, Some(bits)) if bits == ty.mask() => a,
            _ => self.pure(Op::Binary(op), ty, &[a, b]),
        }
    }

    pub fn with(&mut self, op: Binary, a: Value, bits: u64) -> Value {
        let b = self.out.constant(self.out.ty(a), bits);
        self.binary(op, a, b)
    }

    pub fn and(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::And, a, b)
    }

    pub fn or(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::Or, a, b)
    }

    pub fn not(&mut self, a: Value) -> Value {
        self.with(Binary::Xor, a, u64::MAX)
    }

    pub fn compare(&mut self, op: Compare, a: Value, b: Value) -> Value {
        self.pure(Op::Compare(op), Type::BOOL, &[a, b])
    }

    pub fn is_zero(&mut self, a: Value) -> Value {
        let zero = self.out.constant(self.out.ty(a), 0);
        self.compare(Compare::Eq, a, zero)
    }

    pub fn is_nonzero(&mut self, a: Value) -> Value {
        let zero = self.out.constant(self.out.ty(a), 0);
        if self.out.ty(a) == Type::BOOL { a } else { self.compare(Compare::Ne, a, zero) }
    }

    pub fn has_flag(&mut self, word: Value, flag: u64) -> Value {
        let bit = self.with(Binary::And, word, flag);
        self.is_nonzero(bit)
    }

    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        match self.out.as_constant(condition) {
            Some(0) => b,
            None if a != b => self.b().select(condition, a, b),
            _ => a,
        }
    }

    pub fn cast(&mut self, cast: Cast, ty: Type, a: Value) -> Value {
        if self.out.ty(a) == ty { a } else { self.pure(Op::Cast(cast), ty, &[a]) }
    }

    /// The integer with the same bits.
    pub fn bits_of(&mut self, a: Value) -> Value {
        let ty = self.out.ty(a);
        self.cast(if ty.is_float() { Cast::Bits } else { Cast::PtrToInt }, Type::int(ty.bits()), a)
    }

    /// The bits, extended to a word.
    pub fn word_of(&mut self, a: Value) -> Value {
        let bits = self.bits_of(a);
        self.cast(Cast::ZExt, Type::I64, bits)
    }

    /// `low | high << 32`
    pub fn pair(&mut self, low: Value, high: Value) -> Value {
        let high = self.with(Binary::Shl, high, 32);
        self.or(low, high)
    }

    pub fn ptr_add(&mut self, pointer: Value, bytes: Value) -> Value {
        if self.out.as_constant(bytes) == Some(0) { pointer } else { self.b().ptr_add(pointer, bytes) }
    }

    pub fn add_block(&mut self, cold: bool) -> Block {
        let block = self.out.add_block();
        self.out[block].cold = cold || self.out[self.block].cold;
        block
    }

    /// Runs one of two arms, and gives its values. The second may be marked as rare.
    pub fn either(
        &mut self,
        condition: Value,
        second_is_cold: bool,
        mut arm: impl FnMut(&mut Self, bool) -> Values,
    ) -> Values {
        if let Some(bits) = self.out.as_constant(condition) {
            return arm(self, bits != 0);
        }
        let [first, second, after] = [false, second_is_cold, false].map(|cold| self.add_block(cold));
        self.b().branch(condition, first, second);
        for block in [first, second] {
            self.block = block;
            let values = arm(self, block == first);
            if block == first {
                values.iter().for_each(|&value| _ = self.out.add_param(after, self.out.ty(value)));
            }
            self.b().jump(after, &values);
        }
        self.block = after;
        self.out[after].params.iter().copied().collect()
    }

    pub fn when(&mut self, condition: Value, mut body: impl FnMut(&mut Self)) {
        self.either(condition, false, |this, holds| {
            if holds {
                body(this);
            }
            smallvec![]
        });
    }

    pub fn rarely(&mut self, condition: Value, mut body: impl FnMut(&mut Self)) {
        let usual = self.not(condition);
        self.either(usual, true, |this, is_usual| {
            if !is_usual {
                body(this);
            }
            smallvec![]
        });
    }

    /// Runs `body` for `start`, `start + step` and so on below `end`.
    pub fn count(&mut self, [start, end, step]: [Value; 3], body: impl FnOnce(&mut Self, Value)) {
        let [header, turn, after] = [(); 3].map(|()| self.add_block(false));
        self.b().jump(header, &[start]);
        self.block = header;
        let at = self.out.add_param(header, Type::I64);
        let more = self.compare(Compare::ULt, at, end);
        self.b().branch(more, turn, after);
        self.block = turn;
        body(self, at);
        let next = self.binary(Binary::Add, at, step);
        self.b().jump(header, &[next]);
        self.block = after;
    }

    pub fn launch_word(&mut self, offset: u32) -> Value {
        if let Some(&known) = self.fields.get(&offset) {
            return known;
        }
        let word = self.at_entry(|this| this.b().launch_field(Type::I64, offset));
        *self.fields.entry(offset).or_insert(word)
    }

    pub fn hook(&mut self, hook: Hook, words: &[Value]) -> Value {
        let mut args: Values = smallvec![self.launch_word(self.unit.layout.hook(hook as u32))];
        args.extend_from_slice(words);
        let op = if matches!(hook, Hook::Resolve | Hook::Stray) { Op::Notify } else { Op::Host };
        self.b().emit(op, Type::I64, &args)
    }

    /// `word` is a [`Fault::word`] with its site.
    pub fn report(&mut self, word: Value, details: [Value; 3]) {
        let (fault, [tag, offset, size]) = (self.unit.fault, details);
        self.b().call(fault, &[word, tag, offset, size], &[]);
    }

    /// Reports a fault that has no size or alignment, if the condition holds.
    pub fn report_if(&mut self, condition: Value, fault: Fault, details: [Value; 3]) {
        self.rarely(condition, |this| {
            let site = this.site(0);
            let word = this.with(Binary::Or, site, fault.word(0, 1));
            this.report(word, details);
        });
    }
}
