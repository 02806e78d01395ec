//! Finds the object of a pointer that has lost its companions, by its address.
//!
//! The host first corrects the address of a pointer that was outside its object when it left them.

use ochre_ir::{Binary, Compare, Space, Type, Value};

use super::body::Rewriter;
use super::pointers::{NULL_PAGE, Pointer};
use crate::protocol::*;

impl Rewriter<'_, '_> {
    pub fn look_up(&mut self, value: Value) -> Pointer {
        let ty = self.out.ty(value);
        if self.is_builtin || matches!(ty.space(), Some(Space::Private | Space::Launch)) {
            return self.anywhere(value);
        }
        let known = self.unit.searches.get(&ty).copied();
        let search = known.unwrap_or_else(|| {
            let function = Rewriter::search_function(self.unit, ty);
            *self.unit.searches.entry(ty).or_insert(self.unit.module.functions.push(function))
        });
        Pointer::from_list(&self.b().call(search, &[value], &[Type::I64, Type::I64, Type::I64, ty]))
    }

    /// Companions that allow every access which is aligned.
    fn anywhere(&mut self, value: Value) -> Pointer {
        let (address, unknown) = (self.bits_of(value), self.unknown_pointer(self.out.ty(value)));
        let low = self.with(Binary::And, address, 0xffff);
        self.moved(unknown, low)
    }

    /// Finds the object that holds an address, or that ends there. Where two could be meant, it is unknown.
    pub fn search(&mut self, value: Value) -> Pointer {
        let (ty, survey) = (self.out.ty(value), self.unit.survey);
        let (address, mut found) = (self.bits_of(value), self.anywhere(value));
        let (unknown, null) = (found, self.fixed(ty, [0, 0, NULL]));
        let is_lasting = matches!(ty.space(), Some(Space::Global | Space::Constant | Space::Generic));
        let page = self.word(if is_lasting { NULL_PAGE } else { 1 });
        let is_null = self.compare(Compare::ULt, address, page);
        found = self.choose(is_null, Pointer { offset: address, ..null }, found);
        let mut home = address;
        if self.unit.has_hooks {
            let launch = self.launch_word(self.unit.layout.launch);
            let mut ask = |address: Value, question: u64| {
                let question = self.word(question);
                self.hook(Hook::Resolve, &[launch, address, question])
            };
            let stray = ask(address, RESOLVE_STRAY);
            home = self.binary(Binary::Sub, address, stray);
            if is_lasting {
                let [start, size] = [RESOLVE_START, RESOLVE_SIZE].map(|question| {
                    let question = self.word(question);
                    self.hook(Hook::Resolve, &[launch, home, question])
                });
                let (offset, tag) = (self.binary(Binary::Sub, address, start), self.word(SHARED | GLOBAL));
                let is_shared = self.is_nonzero(size);
                found = self.choose(is_shared, Pointer { offset, size, tag, ..unknown }, found);
            }
        }
        // One buffer may be several arguments, so only the end of one object and the start of another are in doubt.
        let (mut at_end, mut inside) = (self.truth(false), self.truth(false));
        for &number in &survey.escaped {
            let space = survey.objects[number].space;
            let is_candidate = match ty.space() {
                _ if matches!(space, Space::Private | Space::Launch) => false,
                Some(Space::Generic) => true,
                wanted => wanted == Some(space),
            };
            if !is_candidate {
                continue;
            }
            let (first, object) = self.start_of(number);
            let (first, shadow) = (self.in_space(ty, first), self.in_space(ty, object.shadow));
            let first = self.bits_of(first);
            let start = self.binary(Binary::Sub, first, object.offset);
            let [offset, place] = [address, home].map(|address| self.binary(Binary::Sub, address, start));
            let (number, other) = (self.with(Binary::And, object.tag, NUMBER), self.word(UNKNOWN));
            let is_known = self.compare(Compare::Ne, number, other);
            let [within, ends] = [Compare::ULt, Compare::Eq].map(|op| {
                let holds = self.compare(op, place, object.size);
                self.and(holds, is_known)
            });
            // Of arguments that overlap, the largest allows the most.
            let (is_first, is_larger) = (self.not(inside), self.compare(Compare::ULt, found.size, object.size));
            let (fits, is_better) = (self.or(within, ends), self.or(is_first, is_larger));
            let wins = self.and(fits, is_better);
            found = self.choose(wins, Pointer { offset, shadow, ..object }, found);
            (at_end, inside) = (self.or(at_end, ends), self.or(inside, within));
        }
        let is_doubtful = self.and(at_end, inside);
        let found = self.choose(is_doubtful, unknown, found);
        let is_unknown = self.compare(Compare::Eq, found.tag, unknown.tag);
        self.rarely(is_unknown, |this| {
            let [word, nothing] = [Fault::UnknownPointer.word(0, 1), 0].map(|bits| this.word(bits));
            this.report(word, [nothing; 3]);
        });
        found
    }
}
