//! Checks loads, stores and atomic operations. One that is at fault is reported and left out; a load then gives zero.

use ochre_ir::{Access, AtomicOp, Binary, Compare, Op, Order, Space, Subscript, Type, Value, Values};
use smallvec::{SmallVec, smallvec};

use super::body::{Rewriter, Tracked};
use super::pointers::Pointer;
use super::taint::Taint;
use super::variables::{moved_type, split_offset};
use crate::CheckKind;
use crate::protocol::*;

/// The bytes that are checked at one go.
#[derive(Clone, Copy)]
pub(super) struct Span {
    /// The address, with the companions of the first byte.
    pub place: Pointer,
    pub taint: Option<Taint>,
    pub bytes: u64,
    pub align: u64,
    pub fault: Fault,
    pub site: Value,
}

/// One load or store of several that belong together.
#[derive(Clone, Copy)]
struct Part {
    old: Value,
    access: Access,
    /// From the pointer that all share.
    offset: i64,
    bytes: u64,
}

impl Rewriter<'_, '_> {
    /// The size of the elements that an address steps over, where its computation shows it.
    fn element_size(&self, mut pointer: Value, least: u64) -> u64 {
        while let (Op::PtrAdd, &[base, step]) = (self.source[pointer].op, &self.source[pointer].args[..]) {
            match (self.source[step].op, &self.source[step].args[..]) {
                (Op::Const(_), _) => pointer = base,
                (Op::Binary(Binary::Mul), &[_, size]) => {
                    return self.source.as_constant(size).filter(|&size| size >= least).unwrap_or(least);
                }
                _ => break,
            }
        }
        least
    }

    pub fn span(&mut self, pointer: Value, bytes: u64, align: u64, fault: Fault) -> Span {
        let (tracked, element) = (self.get(pointer), self.element_size(pointer, bytes));
        let place = tracked.pointer.expect("a pointer has companions");
        Span { place, taint: tracked.taint, bytes, align, fault, site: self.site(element) }
    }

    /// Runs `body` if the access is allowed, and else gives zeros of the same types.
    pub fn guard(&mut self, span: Span, mut body: impl FnMut(&mut Self) -> Values) -> Values {
        let Span { place, bytes, align, fault, .. } = span;
        let space = self.out.ty(place.shadow).space();
        if space == Some(Space::Launch) {
            return body(self);
        }
        let mut tests: SmallVec<[Value; 4]> = SmallVec::new();
        if self.has(CheckKind::Bounds) {
            let limit = self.with(Binary::USubSat, place.size, bytes.saturating_sub(1));
            tests.push(self.compare(Compare::ULt, place.offset, limit));
        }
        if self.has(CheckKind::Alignment) {
            let stray = self.with(Binary::And, place.offset, align - 1);
            tests.push(self.is_zero(stray));
        }
        let may_be_forbidden = self.has(CheckKind::ReadOnly)
            && fault != Fault::Read
            && !matches!(space, Some(Space::Private | Space::Local));
        if may_be_forbidden {
            let forbidden = self.with(Binary::And, place.tag, NO_WRITE);
            tests.push(self.is_zero(forbidden));
        }
        let unset = span.taint.map(|taint| (self.is_nonzero(taint.bits), taint.origin));
        tests.extend(unset.map(|(is_unset, _)| self.not(is_unset)));
        let allowed = tests.into_iter().fold(self.truth(true), |all, test| self.and(all, test));
        let refuse = |this: &mut Self| {
            let (mut word, mut offset) = (this.word(fault.word(bytes, align)), place.offset);
            if let Some((is_unset, origin)) = unset {
                let other = this.word(Fault::UninitializedAddress.word(0, 1));
                (word, offset) = (this.select(is_unset, other, word), this.select(is_unset, origin, offset));
            }
            let word = this.or(word, span.site);
            this.report(word, [place.tag, offset, place.size]);
        };
        // The types of the zeros come from the body, which so has to be written even if it cannot run.
        let allowed = match self.out.as_constant(allowed) {
            Some(0) => self.b().binary(Binary::And, allowed, allowed),
            _ => allowed,
        };
        let mut types = SmallVec::<[Type; 8]>::new();
        self.either(allowed, true, |this, is_allowed| {
            if is_allowed {
                this.report_against_flag(span, READ_ONLY, may_be_forbidden, fault);
                let values = body(this);
                types = values.iter().map(|&value| this.out.ty(value)).collect();
                return values;
            }
            refuse(this);
            types.iter().map(|&ty| this.out.constant(ty, 0)).collect()
        })
    }

    /// For a read that is allowed otherwise.
    pub fn check_readable(&mut self, span: Span) {
        let is_buffer = !matches!(self.out.ty(span.place.shadow).space(), Some(Space::Private | Space::Local));
        self.report_against_flag(span, WRITE_ONLY, is_buffer && self.has(CheckKind::WriteOnly), Fault::ForbiddenRead);
    }

    /// An access that a buffer's flags forbid works on every device, and programs count on that. So it is not left out.
    fn report_against_flag(
        &mut self,
        Span { place, bytes, site, .. }: Span,
        flag: u64,
        is_checked: bool,
        fault: Fault,
    ) {
        let is_forbidden = self.flag_in(place, flag, is_checked);
        self.rarely(is_forbidden, |this| {
            let word = this.with(Binary::Or, site, fault.word(bytes, 1));
            this.report(word, [place.tag, place.offset, place.size]);
        });
    }

    /// `element` lies `step` bytes into an inner array. If it is outside the whole object too, its access says so.
    pub fn check_subscript(
        &mut self,
        Subscript { length, element_size, .. }: Subscript,
        step: Tracked,
        element: Tracked,
    ) {
        let Some(place) = element.pointer.filter(|_| self.has(CheckKind::Bounds) && element_size > 0) else { return };
        let end = self.word(u64::from(length) * element_size);
        let (is_past, is_in_object) =
            (self.compare(Compare::ULe, end, step.value), self.compare(Compare::ULt, place.offset, place.size));
        let mut is_fault = self.and(is_past, is_in_object);
        if let Some(taint) = step.taint {
            let is_set = self.is_zero(taint.bits);
            is_fault = self.and(is_fault, is_set);
        }
        let (index, length) = (self.with(Binary::SDiv, step.value, element_size), self.word(length.into()));
        self.report_if(is_fault, Fault::Subscript, [place.tag, index, length]);
    }

    /// The components of one vector's load or store, and how many instructions they take up.
    fn parts(&self, body: &[Value]) -> (SmallVec<[Part; 4]>, usize) {
        let (source, first) = (self.source, &self.source[body[0]]);
        let (mut parts, mut length) = (SmallVec::<[Part; 4]>::new(), 0);
        let base = split_offset(source, first.args[0]).0;
        for (at, &old) in body.iter().enumerate() {
            let data = &source[old];
            let (access, (root, offset)) = match (data.op, first.op) {
                (Op::Load(access), Op::Load(_)) | (Op::Store(access), Op::Store(_)) => {
                    (access, split_offset(source, data.args[0]))
                }
                (Op::PtrAdd, _) if split_offset(source, old).0 == base => continue,
                _ => break,
            };
            let is_near = parts.first().is_none_or(|first| first.offset.abs_diff(offset) < 128);
            let is_new = parts.iter().all(|part| part.offset != offset);
            let is_alike = data.position == first.position && moved_type(source, old) == moved_type(source, body[0]);
            if root != base || !is_near || !is_new || !is_alike {
                break;
            }
            parts.push(Part { old, access, offset, bytes: moved_type(source, old).bytes() });
            length = at + 1;
        }
        (parts, length)
    }

    /// Rewrites the load or store that `body` starts with. Returns how many instructions that took up.
    pub fn accesses(&mut self, body: &[Value]) -> usize {
        let (source, (parts, length)) = (self.source, self.parts(body));
        body[..length].iter().filter(|&&old| source[old].op == Op::PtrAdd).for_each(|&old| self.compute(old));
        let lowest = *parts.iter().min_by_key(|part| part.offset).expect("there is a first");
        let bytes = parts.iter().map(|part| part.offset.abs_diff(lowest.offset) + part.bytes).max().unwrap_or(0);
        let writes = matches!(source[body[0]].op, Op::Store(_));
        let fault = if writes { Fault::Write } else { Fault::Read };
        let span = self.span(source[lowest.old].args[0], bytes, lowest.access.align(), fault);
        if writes {
            self.guard(span, |this| {
                this.stores(span, &parts);
                smallvec![]
            });
        } else {
            let flat = self.guard(span, |this| this.loads(span, &parts));
            self.receive(&parts.iter().map(|part| part.old).collect::<Values>(), &flat);
        }
        length
    }

    fn address(&mut self, part: &Part) -> (Value, Pointer) {
        let tracked = self.get(self.source[part.old].args[0]);
        (tracked.value, tracked.pointer.expect("a pointer has companions"))
    }

    /// Whether an object has a flag that only some spaces' objects can have.
    fn flag_in(&mut self, place: Pointer, flag: u64, is_possible: bool) -> Value {
        let is_launch = self.out.ty(place.shadow).space() == Some(Space::Launch);
        self.has_flag(place.tag, if is_possible && !is_launch { flag } else { 0 })
    }

    pub fn is_watched(&mut self, place: Pointer) -> Value {
        let is_private = self.out.ty(place.shadow).space() == Some(Space::Private);
        self.flag_in(place, WATCHED, self.unit.kinds.watches() && !is_private)
    }

    pub fn is_shadowed(&mut self, place: Pointer) -> Value {
        self.flag_in(place, SHADOWED, self.has(CheckKind::Uninitialized))
    }

    pub fn is_global(&mut self, place: Pointer) -> Value {
        let may_be = matches!(self.out.ty(place.shadow).space(), Some(Space::Global | Space::Generic));
        self.flag_in(place, GLOBAL, may_be)
    }

    /// The first three words of the hooks for accesses.
    pub fn touch(&mut self, site: Value, place: Pointer, bytes: u64, how: u64) -> [Value; 3] {
        let site = self.with(Binary::And, site, SITE);
        let site = self.with(Binary::Shl, site, 2);
        let (low, item) = (self.with(Binary::Or, site, how), self.item());
        [self.pair(low, place.tag), place.offset, self.with(Binary::Or, item, bytes << 32)]
    }

    pub fn watch_read(&mut self, site: Value, place: Pointer, bytes: u64, access: Access) {
        // OpenCL C 1.x has no atomic load, so programs use a volatile one.
        let words = self.touch(site, place, bytes, if access.volatile { ATOMIC } else { 0 });
        self.hook(Hook::Read, &words);
    }

    pub fn watch_write(&mut self, site: Value, (address, place): (Value, Pointer), value: Value, unset: Value) {
        let mut words = self.touch(site, place, self.out.ty(value).bytes(), WRITES).to_vec();
        words.extend([address, value, unset].map(|part| self.word_of(part)));
        self.hook(Hook::Write, &words);
    }

    /// The uninitialised bits at some places of one object.
    pub fn load_shadows(&mut self, places: &[(Pointer, Type, Access)]) -> Values {
        let is_shadowed = self.is_shadowed(places[0].0);
        self.either(is_shadowed, false, |this, is_shadowed| {
            let load = |&(place, ty, access): &(Pointer, Type, Access)| {
                if !is_shadowed {
                    return this.clean(ty).bits;
                }
                let address = this.plane(place, 0);
                let set = this.b().load(Type::int(ty.bits()), address, shadow_access(access));
                this.not(set)
            };
            places.iter().map(load).collect()
        })
    }

    fn store_shadow(&mut self, place: Pointer, unset: Value, access: Access) {
        let (address, set) = (self.plane(place, 0), self.not(unset));
        self.b().store(address, set, shadow_access(access));
    }

    fn loads(&mut self, span: Span, parts: &[Part]) -> Values {
        self.check_readable(span);
        let is_watched = self.is_watched(span.place);
        self.when(is_watched, |this| {
            if parts.iter().map(|part| part.bytes).sum::<u64>() == span.bytes {
                return this.watch_read(span.site, span.place, span.bytes, parts[0].access);
            }
            for part in parts {
                let place = this.address(part).1;
                this.watch_read(span.site, place, part.bytes, part.access);
            }
        });
        let (mut values, mut places) = (Values::new(), Vec::new());
        for part in parts {
            let ((address, place), ty) = (self.address(part), self.source.ty(part.old));
            values.push(self.b().load(ty, address, part.access));
            places.push((place, ty, part.access));
            if part.access.volatile && self.has(CheckKind::Races) {
                self.when(is_watched, |this| {
                    let words = [this.item(), this.word_of(address), place.tag];
                    this.hook(Hook::Acquire, &words);
                });
            }
        }
        let (shadows, mut flat) = (self.load_shadows(&places), Values::new());
        for ((value, bits), (place, ty, access)) in values.into_iter().zip(shadows).zip(places) {
            let is_clean = self.out.as_constant(bits) == Some(0);
            let taint = (!is_clean).then(|| Taint { bits, origin: self.origin(span.site, place.tag, place.offset) });
            let pointer = ty.space().map(|_| self.load_companions(place, value, access));
            self.flatten(Tracked { value, taint, pointer }, &mut flat);
        }
        flat
    }

    /// Reports an uninitialised value that goes to global memory. Returns whether the target is such memory.
    pub fn check_stored(&mut self, span: Span, any: Taint) -> Value {
        let (is_global, pads) = (self.is_global(span.place), self.has_flag(span.site, COPIES_PADDING));
        let counts = self.not(pads);
        let must_be_set = self.and(is_global, counts);
        let is_fault = self.and(must_be_set, any.bits);
        self.rarely(is_fault, |this| {
            let word = this.with(Binary::Or, span.site, Fault::UninitializedStore.word(span.bytes, 1));
            this.report(word, [span.place.tag, any.origin, span.place.offset]);
        });
        must_be_set
    }

    fn stores(&mut self, span: Span, parts: &[Part]) {
        let source = self.source;
        let stored: SmallVec<[Tracked; 4]> = parts.iter().map(|part| self.get(source[part.old].args[1])).collect();
        let is_reported = self.any_taint(&stored).map(|any| self.check_stored(span, any));
        let (is_watched, is_shadowed) = (self.is_watched(span.place), self.is_shadowed(span.place));
        self.when(is_watched, |this| {
            for (part, &stored) in parts.iter().zip(&stored) {
                let (address, unset) = (this.address(part), this.taint_bits(stored));
                this.watch_write(span.site, address, stored.value, unset);
            }
        });
        // The shadow comes first, for a work-item that waits for a volatile value.
        self.when(is_shadowed, |this| {
            for (part, &stored) in parts.iter().zip(&stored) {
                let (mut unset, none) = (this.taint_bits(stored), this.clean(this.out.ty(stored.value)).bits);
                if let Some(is_reported) = is_reported {
                    unset = this.select(is_reported, none, unset);
                }
                let place = this.address(part).1;
                this.store_shadow(place, unset, part.access);
            }
        });
        for (part, &stored) in parts.iter().zip(&stored) {
            let (address, place) = self.address(part);
            self.b().store(address, stored.value, part.access);
            self.store_companions(place, stored, part.access);
        }
    }

    pub fn atomic(&mut self, old: Value) {
        let (data, ty) = (&self.source[old], moved_type(self.source, old));
        let Op::Atomic { op, order, .. } = data.op else { unreachable!("only atomics come here") };
        let (reads, writes) = (op != AtomicOp::Store, op != AtomicOp::Load);
        let span = self.span(data.args[0], ty.bytes(), ty.bytes(), if writes { Fault::Atomic } else { Fault::Read });
        let args: SmallVec<[Tracked; 3]> = data.args.iter().map(|&arg| self.get(arg)).collect();
        let flat = self.guard(span, |this| {
            let (place, access) = (span.place, Access::aligned(ty.bytes()));
            if reads {
                this.check_readable(span);
            }
            let address = this.unit.kinds.watches().then(|| this.word_of(args[0].value));
            if let Some(address) = address {
                let releases = writes && !matches!(order, Order::Relaxed | Order::Acquire);
                let manner =
                    if releases { RELEASES } else { 0 } | if op == AtomicOp::CompareExchange { COMPARES } else { 0 };
                let mut words =
                    this.touch(span.site, place, span.bytes, ATOMIC | if writes { WRITES } else { 0 }).to_vec();
                words.extend([address, this.word(manner)]);
                this.hook(Hook::Atomic, &words);
            }
            let taint =
                this.has(CheckKind::Uninitialized).then(|| this.atomic_shadow(span, op, &args[1..], ty, access));
            let values: Values = args.iter().map(|arg| arg.value).collect();
            let (value, mut flat) = (this.b().emit(data.op, data.ty, &values), Values::new());
            if let Some(address) = address.filter(|_| reads && this.has(CheckKind::Races)) {
                let item = this.item();
                this.hook(Hook::Acquire, &[item, address, place.tag]);
            }
            if reads {
                let pointer = ty.space().map(|_| this.unknown_pointer(ty));
                this.flatten(Tracked { value, taint, pointer }, &mut flat);
            }
            flat
        });
        if reads {
            self.receive(&[old], &flat);
        }
    }

    /// Updates the shadow of an atomic object, and gives the taint of what it held.
    fn atomic_shadow(&mut self, span: Span, op: AtomicOp, operands: &[Tracked], ty: Type, access: Access) -> Taint {
        let bits = self.load_shadows(&[(span.place, ty, access)])[0];
        let held = Taint { bits, origin: self.origin(span.site, span.place.tag, span.place.offset) };
        if op == AtomicOp::Load {
            return held;
        }
        let mut inputs = operands.to_vec();
        if !matches!(op, AtomicOp::Store | AtomicOp::Exchange) {
            inputs.push(Tracked { taint: Some(held), ..operands[0] });
        }
        let any = self.any_taint(&inputs).unwrap_or_else(|| self.clean(Type::BOOL));
        let (is_reported, none) = (self.check_stored(span, any), self.clean(ty).bits);
        let (all, is_shadowed) = (self.spread(any, ty).bits, self.is_shadowed(span.place));
        let unset = self.select(is_reported, none, all);
        self.when(is_shadowed, |this| this.store_shadow(span.place, unset, access));
        let is_settled = self.and(is_reported, any.bits);
        Taint { bits: self.select(is_settled, none, bits), ..held }
    }
}

pub(super) fn shadow_access(access: Access) -> Access {
    Access { volatile: access.volatile, ..Access::aligned(access.align()) }
}
