//! Checks copies and clearings of whole objects. A copy takes the shadow along, since padding is never initialised.

use ochre_ir::{Access, Binary, Flags, Op, Type, Value};
use smallvec::smallvec;

use super::access::{Span, shadow_access};
use super::body::Rewriter;
use super::pointers::PLANES;
use super::taint::Taint;
use crate::CheckKind;
use crate::protocol::Fault;

/// Up to so many pieces are written out, which lets the optimiser take both objects out of memory.
const MOST_UNROLLED: u64 = 16;

/// One side of a copy.
#[derive(Clone, Copy)]
struct Side {
    address: Value,
    access: Access,
    span: Span,
}

impl Rewriter<'_, '_> {
    pub fn copy(&mut self, old: Value) {
        let data = &self.source[old];
        let (bytes, to, from) = match data.op {
            Op::Copy { bytes, to, from } => (bytes, to, Some(from)),
            Op::Zero { bytes, to } => (bytes, to, None),
            _ => unreachable!("only copies and clearings come here"),
        };
        if bytes == 0 {
            return;
        }
        let mut side = |at: usize, access: Access, fault| {
            let span = self.span(data.args[at], bytes.into(), access.align(), fault);
            Side { address: self.get(data.args[at]).value, access, span }
        };
        let (to, from) = (side(0, to, Fault::Write), from.map(|from| side(1, from, Fault::Read)));
        self.guard(to.span, |this| {
            let is_done = match from {
                Some(from) => this.guard(from.span, |this| {
                    this.check_readable(from.span);
                    this.transfer(to, Some(from), data.flags.has(Flags::UNPADDED));
                    smallvec![this.truth(true)]
                })[0],
                None => this.truth(false),
            };
            // What cannot be read counts as zeros.
            let is_left = this.not(is_done);
            match from {
                Some(_) => this.rarely(is_left, |this| this.transfer(to, None, false)),
                None => this.transfer(to, None, false),
            }
            smallvec![]
        });
    }

    /// Runs `body` with the offset of each piece.
    fn each_piece(&mut self, bytes: u64, piece: Type, mut body: impl FnMut(&mut Self, Value)) {
        if bytes / piece.bytes() > MOST_UNROLLED {
            let bounds = [0, bytes, piece.bytes()].map(|bits| self.word(bits));
            return self.count(bounds, body);
        }
        for offset in (0..bytes).step_by(piece.bytes() as usize) {
            let offset = self.word(offset);
            body(self, offset);
        }
    }

    fn unset_bits(&mut self, from: Side, offset: Value, piece: Type) -> Value {
        let place = self.moved(from.span.place, offset);
        self.load_shadows(&[(place, piece, Access::aligned(piece.bytes()))])[0]
    }

    fn transfer(&mut self, to: Side, from: Option<Side>, is_unpadded: bool) {
        let (bytes, align) = (to.span.bytes, from.map_or(8, |from| from.access.align()));
        let piece = Type::int(8 << (bytes | align | to.access.align() | 8).trailing_zeros());
        if let Some(from) = from {
            let is_watched = self.is_watched(from.span.place);
            self.when(is_watched, |this| this.watch_read(from.span.site, from.span.place, bytes, from.access));
            self.check_copied(to, from, if is_unpadded { (bytes, piece) } else { (1, Type::I8) });
        }
        let is_watched = self.is_watched(to.span.place);
        self.when(is_watched, |this| {
            let bounds = [0, bytes, piece.bytes()].map(|bits| this.word(bits));
            this.count(bounds, |this, offset| {
                let (mut value, mut unset) = (this.clean(piece).bits, this.clean(piece).bits);
                if let Some(from) = from {
                    let address = this.ptr_add(from.address, offset);
                    value = this.b().load(piece, address, Access::aligned(piece.bytes()));
                    unset = this.unset_bits(from, offset, piece);
                }
                let target = (this.ptr_add(to.address, offset), this.moved(to.span.place, offset));
                this.watch_write(to.span.site, target, value, unset);
            });
        });
        self.transfer_records(to, from, piece);
        let bytes = bytes as u32;
        match from {
            Some(from) => {
                let op = Op::Copy { bytes, to: to.access, from: from.access };
                self.b().emit(op, Type::VOID, &[to.address, from.address])
            }
            None => self.b().emit(Op::Zero { bytes, to: to.access }, Type::VOID, &[to.address]),
        };
    }

    /// Reports if any of the first bytes, which cannot be padding, goes uninitialised to global memory.
    fn check_copied(&mut self, to: Side, from: Side, (bytes, piece): (u64, Type)) {
        if !self.has(CheckKind::Uninitialized) {
            return;
        }
        let (is_global, is_shadowed) = (self.is_global(to.span.place), self.is_shadowed(from.span.place));
        let matters = self.and(is_global, is_shadowed);
        self.when(matters, |this| {
            this.each_piece(bytes, piece, |this, offset| {
                let (unset, place) = (this.unset_bits(from, offset, piece), from.span.place);
                let offset = this.binary(Binary::Add, place.offset, offset);
                let origin = this.origin(from.span.site, place.tag, offset);
                let bits = this.is_nonzero(unset);
                this.check_stored(to.span, Taint { bits, origin });
            });
        });
    }

    fn transfer_records(&mut self, to: Side, from: Option<Side>, piece: Type) {
        let copy_plane = |this: &mut Self, from: Side, plane: u64| {
            let addresses = [to, from].map(|side| this.plane(side.span.place, plane));
            let most = if plane == 0 { u64::MAX } else { 8 };
            let [into, out_of] = [to, from].map(|side| shadow_access(Access::aligned(side.access.align().min(most))));
            this.b().emit(Op::Copy { bytes: to.span.bytes as u32, to: into, from: out_of }, Type::VOID, &addresses);
        };
        let is_shadowed = self.is_shadowed(to.span.place);
        self.when(is_shadowed, |this| {
            let has_source = if let Some(from) = from { this.is_shadowed(from.span.place) } else { this.truth(false) };
            this.either(has_source, false, |this, has_source| {
                match from.filter(|_| has_source) {
                    Some(from) => copy_plane(this, from, 0),
                    None => this.each_piece(to.span.bytes, piece, |this, offset| {
                        let place = this.moved(to.span.place, offset);
                        let (address, set) = (this.plane(place, 0), this.out.constant(piece, u64::MAX));
                        this.b().store(address, set, Access::aligned(piece.bytes()));
                    }),
                }
                smallvec![]
            });
        });
        if let Some(from) = from.filter(|_| to.span.bytes >= 8) {
            let [first, second] = [to, from].map(|side| self.holds_pointers(side.span.place));
            let both = self.and(first, second);
            self.when(both, |this| (1..=PLANES).for_each(|plane| copy_plane(this, from, plane)));
        }
    }
}
