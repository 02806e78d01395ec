//! Widens single loads and stores, by the pattern of their addresses. An inactive lane writes nothing and never faults.
//!
//! | addresses of the lanes | access |
//! | --- | --- |
//! | all equal | one scalar |
//! | consecutive, rising or falling | one vector |
//! | a few elements apart, rising or falling | the whole stretch, and shuffles |
//! | far apart, with neighbours used too | a short row for each lane, transposed; loops along rows are unrolled for this |
//! | `id ^ uniform` | one vector and a permutation |
//! | probably consecutive or a few elements apart (clamped, wrapped round) | a test, then that form or a gather |
//! | probably two runs, as where `id / w` and `id % w` fill a tile | a test, then two masked loads or a gather |
//! | anything else | a gather or scatter |
//!
//! An inactive lane reads only from a page that an active one does. Without mask registers, a masked store to local or
//! private memory is a load, a blend and a store.

use ochre_ir::analysis::neighbours::Member;
use ochre_ir::analysis::{Spread, split_constant, split_factor, split_offsets};
use ochre_ir::{Access, Binary, Cast, Compare, Effort, Op, Type, Unary, Value};
use smallvec::smallvec;

use super::gather::gather;
use super::{Mask, Widener};
use crate::explain::remark::Form;
use crate::schedule::Part;
use crate::widen::output::{Output, POINTER, flat};

/// The addresses of a vector's lanes, as `base + index * scale`.
#[derive(Clone, Copy)]
pub(super) struct Indexed {
    pub base: Value,
    pub index: Value,
    pub scale: u8,
    /// `index * scale` is far from overflowing the index's type.
    pub roomy: bool,
}

impl Indexed {
    pub fn with_base(self, base: Value) -> Indexed {
        Indexed { base, ..self }
    }
}

impl Widener<'_> {
    pub(super) fn load(&mut self, load: Value, access: Access) {
        let (address, ty) = (self.source[load].args[0], flat(self.source.ty(load)));
        let (shape, size) = (self.shapes[address], ty.bytes() as i64);
        if let Some(step) = self.dense_step(address, size, 1) {
            let (base, offset) = split_constant(self.source, address);
            return self.load_dense(base, step, &[Member { instruction: load, offset, access }]);
        }
        let axes = self.shapes[load].axes;
        self.define(load, |this, part| {
            if shape.is_uniform() {
                this.remark(load, Form::Uniform);
                let loaded = this.load_uniform(load, access, part);
                return if this.shapes[load].is_varying() { this.out.splat(loaded, this.tile.lanes) } else { loaded };
            }
            let (mask, ty) = (this.mask(load, axes, part), ty.with_lanes(this.tile.lanes));
            match shape.step() {
                Some(step) if step == size => {
                    this.remark(load, Form::Contiguous);
                    let first = this.scalar(address, part);
                    this.load_run(ty, first, mask, access)
                }
                Some(step) if step == -size => {
                    this.remark(load, Form::Reversed);
                    let highest = this.scalar(address, part);
                    let (first, mask) = this.reversed(highest, mask, size);
                    let loaded = this.load_run(ty, first, mask, cached(access));
                    this.reverse(loaded)
                }
                _ if let Some(flips) = this.swizzle_of(address, size as u64) => {
                    this.remark(load, Form::Permuted);
                    this.load_swizzled(load, flips, part, mask, access)
                }
                _ => this.load_scattered(load, part, ty, mask, access),
            }
        });
    }

    pub(super) fn store(&mut self, store: Value, access: Access) {
        let (address, value) = (self.source[store].args[0], self.source[store].args[1]);
        let (shape, size) = (self.shapes[address], self.source.ty(value).bytes() as i64);
        if let Some(step) = self.dense_step(address, size, 1).filter(|_| self.out.machine.mask_registers) {
            let (base, offset) = split_constant(self.source, address);
            return self.store_dense(base, step, &[Member { instruction: store, offset, access }]);
        }
        let same_everywhere = shape.is_uniform() && self.shapes[value].is_uniform();
        let axes = if same_everywhere { shape.axes | self.shapes[value].axes } else { self.axes_of_arguments(store) };
        for part in self.tile.on(axes).parts() {
            if shape.is_uniform() {
                self.remark(store, Form::Uniform);
                self.store_uniform(store, cached(access), axes, part);
                self.end_part(part);
                continue;
            }
            let (mask, vector) = (self.mask(store, axes, part), self.vector(value, part));
            match shape.step() {
                Some(step) if step == size => {
                    self.remark(
                        store,
                        if access.streaming && mask == Mask::All { Form::Streamed } else { Form::Contiguous },
                    );
                    let first = self.scalar(address, part);
                    self.store_run(first, vector, mask, access);
                }
                Some(step) if step == -size => {
                    self.remark(store, Form::Reversed);
                    let highest = self.scalar(address, part);
                    let ((first, mask), vector) = (self.reversed(highest, mask, size), self.reverse(vector));
                    self.store_run(first, vector, mask, access);
                }
                _ if let Some(flips) = self.swizzle_of(address, size as u64) => {
                    self.remark(store, Form::Permuted);
                    self.store_swizzled(store, flips, part, mask, access)
                }
                _ => self.scatter(store, part, vector, mask, cached(access)),
            }
        }
    }

    fn load_uniform(&mut self, load: Value, access: Access, part: Part) -> Value {
        let (address, ty) = (self.source[load].args[0], flat(self.source.ty(load)));
        let (base, offset) = split_constant(self.source, address);
        if self.shapes[base].is_uniform() && Some(self.scalar(base, part)) == self.out.record {
            return self.out.field(ty, offset);
        }
        let address = self.guarded(load, self.shapes[load].axes, part);
        self.out.b().load(ty, address, access)
    }

    /// The uniform address of an access, turned aside if no work-item makes it.
    fn guarded(&mut self, access: Value, axes: Spread, part: Part) -> Value {
        let address = self.scalar(self.source[access].args[0], part);
        let mask = self.anyone(access, axes, part).map_or(Mask::All, Mask::Whole);
        self.unless_idle(address, mask)
    }

    fn store_uniform(&mut self, store: Value, access: Access, axes: Spread, part: Part) {
        let (stored, address) = (self.last_stored(store, axes, part), self.guarded(store, axes, part));
        self.out.b().store(address, stored, access);
    }

    /// The value of a store's last active lane, which is the one that stays.
    pub(super) fn last_stored(&mut self, store: Value, axes: Spread, part: Part) -> Value {
        let value = self.source[store].args[1];
        if self.shapes[value].is_uniform() {
            return self.scalar(value, part);
        }
        let last = match self.mask(store, axes, part) {
            Mask::Lanes(mask) => {
                let bits = self.out.mask_bits(mask);
                let bits = self.out.b().binary_with_constant(Binary::Or, bits, 1);
                let above = self.out.b().unary(Unary::Clz, bits);
                self.out.b().binary_with_constant(Binary::Xor, above, 31)
            }
            _ => self.out.constant(Type::I32, u64::from(self.tile.lanes) - 1),
        };
        let vector = self.vector(value, part);
        self.out.b().emit(Op::Extract, flat(self.source.ty(value)), &[vector, last])
    }

    /// Loads a vector from consecutive addresses.
    pub(super) fn load_run(&mut self, ty: Type, first: Value, mask: Mask, access: Access) -> Value {
        if access.streaming {
            let distance = self.out.machine.prefetch_bytes;
            let ahead = self.out.b().offset(first, distance);
            self.out.b().emit(Op::Prefetch, Type::VOID, &[ahead]);
        }
        match mask {
            Mask::Lanes(mask) if self.may_overreach(access) => {
                let first = self.unless_empty(first, mask);
                self.out.b().load(ty, first, access)
            }
            Mask::Lanes(mask) => load_masked(self.out, ty, first, mask, access),
            _ => {
                let first = self.unless_idle(first, mask);
                self.out.b().load(ty, first, access)
            }
        }
    }

    pub(super) fn store_run(&mut self, first: Value, vector: Value, mask: Mask, access: Access) {
        let (bytes, may_stream, access) = (self.out.ty(vector).bytes(), access.streaming, cached(access));
        if may_stream && mask == Mask::All && bytes >= 32 {
            return stream(self.out, first, vector, access);
        }
        let Mask::Lanes(mask) = mask else {
            let first = self.unless_idle(first, mask);
            return self.out.b().store(first, vector, access);
        };
        if self.may_overreach(access) {
            // The other lanes' bytes may belong to another object.
            let (first, access, ty) =
                (self.unless_empty(first, mask), Access { alias_class: 0, ..access }, self.out.ty(vector));
            let old = self.out.b().load(ty, first, access);
            let blended = self.out.b().select(mask, vector, old);
            return self.out.b().store(first, blended, access);
        }
        let masked = |out: &mut Output| _ = out.b().emit(Op::MaskedStore(access), Type::VOID, &[first, vector, mask]);
        if self.out.machine.mask_registers || self.out.function[mask].op.is_literal() {
            return masked(self.out);
        }
        // Without mask registers a masked store is slow, and most vectors are full.
        let full = self.out.reduce(Binary::And, mask);
        self.out.either(full, |out, is_full| {
            if is_full {
                out.b().store(first, vector, access)
            } else {
                masked(out)
            }
            smallvec![]
        });
    }

    /// Where masked accesses are slow, the worker's own memory is read and written back in whole vectors: no other
    /// thread can tell, and it has a margin at both ends.
    fn may_overreach(&self, access: Access) -> bool {
        self.in_scratch && !self.out.machine.mask_registers && !access.volatile
    }

    fn unless_empty(&mut self, address: Value, mask: Value) -> Value {
        let any = self.out.reduce(Binary::Or, mask);
        self.unless_idle(address, Mask::Whole(any))
    }

    fn unless_idle(&mut self, address: Value, mask: Mask) -> Value {
        let Mask::Whole(active) = mask else { return address };
        let nowhere = self.out.nowhere();
        self.out.b().select(active, address, nowhere)
    }

    /// For lanes whose addresses fall: the lowest address, and the mask in the order of memory.
    pub(super) fn reversed(&mut self, highest: Value, mask: Mask, size: i64) -> (Value, Mask) {
        let lowest = self.out.b().offset(highest, -size * (i64::from(self.tile.lanes) - 1));
        (lowest, if let Mask::Lanes(mask) = mask { Mask::Lanes(self.reverse(mask)) } else { mask })
    }

    pub(super) fn reverse(&mut self, vector: Value) -> Value {
        let lanes = self.tile.lanes;
        self.out.shuffle(vector, vector, lanes, |lane| u64::from(lanes) - 1 - lane)
    }

    pub(super) fn indexed(&mut self, address: Value, part: Part) -> Indexed {
        let lanes = self.tile.lanes;
        if let Some(step) = self.shapes[address].step() {
            let roomy = step.unsigned_abs() < 1 << 24;
            let ty = if roomy { Type::I32 } else { Type::I64 }.with_lanes(lanes);
            let index = self.out.vector_constant(ty, |lane| lane.wrapping_mul(step as u64));
            return Indexed { base: self.scalar(address, part), index, scale: 1, roomy };
        }
        let (root, offsets, constant) = split_offsets(self.source, address);
        let (same, differing): (Vec<Value>, Vec<Value>) = offsets.iter().partition(|&&at| self.shapes[at].is_uniform());
        let (true, &[offset]) = (self.shapes[root].is_uniform(), &differing[..]) else {
            let (pointers, base) = (self.vector(address, part), self.out.constant(POINTER, 0));
            let index = self.out.b().cast(Cast::PtrToInt, Type::I64.with_lanes(lanes), pointers);
            return Indexed { base, index, scale: 1, roomy: true };
        };
        let mut base = self.scalar(root, part);
        for offset in same {
            let offset = self.scalar(offset, part);
            base = self.out.b().ptr_add(base, offset);
        }
        let base = self.out.b().offset(base, constant);
        let (wide, scale) =
            Some(split_factor(self.source, offset)).filter(|(_, by)| [1, 2, 4, 8].contains(by)).unwrap_or((offset, 1));
        let narrow = self.source[wide].args.first().copied().filter(|&narrow| self.source.ty(narrow) == Type::I32);
        let (index, roomy) = match narrow {
            Some(narrow) if self.source[wide].op == Op::Cast(Cast::SExt) => {
                (narrow, self.masked.indices.contains(wide))
            }
            _ => (wide, true),
        };
        Indexed { base, index: self.vector(index, part), scale: scale as u8, roomy }
    }

    /// Gathers, unless the lanes turn out to be neighbours where that is likely.
    fn load_scattered(&mut self, load: Value, part: Part, ty: Type, mask: Mask, access: Access) -> Value {
        let address = self.source[load].args[0];
        let at = self.indexed(address, part);
        if self.likely_step(address) == Some(ty.lane().bytes() as i64) {
            self.remark(load, Form::Tested);
            return self.load_in_runs(at, ty, mask, access);
        }
        self.remark(load, Form::Scattered);
        let lanes = self.mask_vector(mask);
        gather(self.out, ty, at, lanes, access)
    }

    fn scatter(&mut self, store: Value, part: Part, vector: Value, mask: Mask, access: Access) {
        let address = self.source[store].args[0];
        let (at, lanes) = (self.indexed(address, part), self.mask_vector(mask));
        let op = Op::Scatter { scale: at.scale, access };
        let size = self.out.ty(vector).lane().bytes() as i64;
        let is_tested = self.out.effort == Effort::Full && self.likely_step(address) == Some(size);
        self.remark(store, if is_tested { Form::Tested } else { Form::Scattered });
        if is_tested {
            let (in_order, first) = self.test_order(at, size, lanes);
            self.out.either(in_order, |out, in_order| {
                match in_order {
                    true => out.b().emit(Op::MaskedStore(access), Type::VOID, &[first, vector, lanes]),
                    false => out.b().emit(op, Type::VOID, &[at.base, at.index, vector, lanes]),
                };
                smallvec![]
            });
        } else if mask == Mask::All && !self.shapes[address].is_varying() && self.out.effort == Effort::Full {
            // With no addresses to take apart, plain stores beat the instruction.
            for (lane, address) in (0..).zip(self.lane_addresses(address, 0, part, mask)) {
                let value = self.out.extract(vector, lane);
                self.out.b().store(address, value, access);
            }
        } else {
            self.out.b().emit(op, Type::VOID, &[at.base, at.index, vector, lanes]);
        }
    }

    /// Each lane's address plus `offset`, as a scalar. Those of inactive lanes lead somewhere harmless.
    pub(super) fn lane_addresses(&mut self, address: Value, offset: i64, part: Part, mask: Mask) -> Vec<Value> {
        let lanes = 0..u64::from(self.tile.lanes);
        if mask != Mask::All {
            let (pointers, mask, nowhere) = (self.vector(address, part), self.mask_vector(mask), self.out.nowhere());
            let (pointers, nowhere) = (self.out.b().offset(pointers, offset), self.out.splat(nowhere, self.tile.lanes));
            let pointers = self.out.b().select(mask, pointers, nowhere);
            return lanes.map(|lane| self.out.extract(pointers, lane)).collect();
        }
        if let Some(step) = self.shapes[address].step() {
            let first = self.scalar(address, part);
            let bytes = |lane: u64| step.wrapping_mul(lane as i64).wrapping_add(offset);
            return lanes.map(|lane| self.out.b().offset(first, bytes(lane))).collect();
        }
        let at = self.indexed(address, part);
        let each = self.out.take_apart(at.index).into_iter().map(|index| {
            let address = element(self.out, at, index);
            self.out.b().offset(address, offset)
        });
        each.collect()
    }
}

pub(super) fn cached(access: Access) -> Access {
    Access { streaming: false, ..access }
}

/// Stores past the caches if the vector is aligned, so that it fills its share of a line.
fn stream(out: &mut Output, first: Value, vector: Value, access: Access) {
    let align = out.ty(vector).bytes().min(64);
    let (address, zero) = (out.b().cast(Cast::PtrToInt, Type::I64, first), out.constant(Type::I64, 0));
    let skew = out.b().binary_with_constant(Binary::And, address, align - 1);
    let is_aligned = out.b().compare(Compare::Eq, skew, zero);
    out.either(is_aligned, |out, is_aligned| {
        let streaming = Access { streaming: true, align_log2: align.ilog2() as u8, ..access };
        out.b().store(first, vector, if is_aligned { streaming } else { access });
        smallvec![]
    });
}

pub(super) fn element(out: &mut Output, at: Indexed, index: Value) -> Value {
    let wide = if out.ty(index) == Type::I64 { index } else { out.b().cast(Cast::SExt, Type::I64, index) };
    let bytes = out.b().binary_with_constant(Binary::Mul, wide, at.scale.into());
    out.b().ptr_add(at.base, bytes)
}

pub(super) fn load_masked(out: &mut Output, ty: Type, first: Value, mask: Value, access: Access) -> Value {
    let masked = |out: &mut Output| out.b().emit(Op::MaskedLoad(access), ty, &[first, mask]);
    if out.machine.masks_loads(ty) || out.function[mask].op.is_literal() {
        return masked(out);
    }
    let mut is_safe = out.reduce(Binary::And, mask);
    if !access.volatile {
        // One active lane shows that its whole page can be read.
        let (page, any, mut b) = (out.machine.page_bytes, out.reduce(Binary::Or, mask), out.b());
        let address = b.cast(Cast::PtrToInt, Type::I64, first);
        let (place, last) =
            (b.binary_with_constant(Binary::And, address, page - 1), b.constant(Type::I64, page - ty.bytes()));
        let in_one_page = b.compare(Compare::ULe, place, last);
        is_safe = b.binary(Binary::And, any, in_one_page);
    }
    out.either(is_safe, |out, is_safe| smallvec![if is_safe { out.b().load(ty, first, access) } else { masked(out) }])
        [0]
}
