//! Accesses to the memory of some lanes only: masked loads and stores, gathers and scatters.

use ochre_ir::{Access, Op, Order, Scope, Type, Value, ValueData};

use super::{InstructionSet, Processor};
use crate::bindings::{Opcode::*, Val};
use crate::lower::{Backend, Lowering};

/// How the lanes of a vector move to or from memory.
#[derive(Clone, Copy)]
pub enum Movement {
    Consecutive,
    Gather,
    Scatter,
}

impl<I: InstructionSet> Processor<I> {
    pub(super) fn masked_load<'c>(
        &self,
        at: &Lowering<'c, Self>,
        data: &ValueData,
        args: &[Val<'c>],
        access: Access,
    ) -> Val<'c> {
        let (emit, ty) = (at.emit, at.ty(data.ty));
        if !data.ty.is_vector() {
            return load_lanes(at, data.ty, vec![emit.select(args[1], args[0], at.spare_word())], access);
        }
        if !self.moves_run(at, data.ty, data.args[1]) {
            return load_lanes(at, data.ty, redirect_run(at, data.ty, args[0], args[1]), access);
        }
        masked_call(at, access, 0, || {
            emit.intrinsic("llvm.masked.load", &[ty, emit.pointer(0)], &[args[0], args[1], emit.zero(ty)])
        })
    }

    pub(super) fn masked_store<'c>(
        &self,
        at: &Lowering<'c, Self>,
        data: &ValueData,
        args: &[Val<'c>],
        access: Access,
    ) -> Val<'c> {
        let (emit, pointer, value, mask) = (at.emit, args[0], args[1], args[2]);
        if emit.lanes(value) == 1 {
            return store_lanes(at, vec![emit.select(mask, pointer, at.spare_word())], value, access);
        }
        let ty = at.function.ty(data.args[1]);
        // LLVM makes a plain store of this too, but forgets a truncation that it has folded in, and writes too much.
        if let Some(lane) = only_lane(at, data.args[2]) {
            let lane = emit.i32(lane);
            let (address, access) = (emit.index(pointer, lane, ty.lane().bytes()), lane_access(access, ty));
            return at.describe_store(emit.store(address, emit.extract(value, lane), access.align().min(8)), access);
        }
        if !self.moves_run(at, ty, data.args[2]) {
            return store_lanes(at, redirect_run(at, ty, pointer, mask), value, lane_access(access, ty));
        }
        masked_call(at, access, 1, || {
            emit.intrinsic("llvm.masked.store", &[emit.type_of(value), emit.pointer(0)], &[value, pointer, mask])
        })
    }

    /// Whether LLVM moves consecutive lanes without a branch for each.
    fn moves_run(&self, at: &Lowering<Self>, ty: Type, mask: Value) -> bool {
        at.function[mask].op.is_literal() || self.set.moves(Movement::Consecutive, ty, false)
    }

    pub(super) fn gather<'c>(
        &self,
        at: &Lowering<'c, Self>,
        data: &ValueData,
        args: &[Val<'c>],
        scale: u8,
        access: Access,
    ) -> Val<'c> {
        let (emit, ty, access) = (at.emit, at.ty(data.ty), lane_access(access, data.ty));
        let (base, indices, mask) = (args[0], args[1], args[2]);
        if !self.set.moves(Movement::Gather, data.ty, is_full(at, data.args[2])) {
            let mask = (!is_full(at, data.args[2])).then_some(mask);
            return load_lanes(at, data.ty, lane_addresses(at, base, indices, scale, mask), access);
        }
        let addresses = emit.index(base, indices, scale.into());
        masked_call(at, access, 0, || {
            emit.intrinsic("llvm.masked.gather", &[ty, emit.type_of(addresses)], &[addresses, mask, emit.zero(ty)])
        })
    }

    pub(super) fn scatter<'c>(
        &self,
        at: &Lowering<'c, Self>,
        data: &ValueData,
        args: &[Val<'c>],
        scale: u8,
        access: Access,
    ) -> Val<'c> {
        let (emit, ty) = (at.emit, at.function.ty(data.args[2]));
        let (base, indices, value, mask, access) = (args[0], args[1], args[2], args[3], lane_access(access, ty));
        if !self.set.moves(Movement::Scatter, ty, is_full(at, data.args[3])) {
            let mask = (!is_full(at, data.args[3])).then_some(mask);
            return store_lanes(at, lane_addresses(at, base, indices, scale, mask), value, access);
        }
        let addresses = emit.index(base, indices, scale.into());
        masked_call(at, access, 1, || {
            emit.intrinsic("llvm.masked.scatter", &[at.ty(ty), emit.type_of(addresses)], &[value, addresses, mask])
        })
    }
}

fn is_full(at: &Lowering<impl Backend>, mask: Value) -> bool {
    at.function.as_constant(mask) == Some(1)
}

/// The lane of a constant mask that has just one.
fn only_lane(at: &Lowering<impl Backend>, mask: Value) -> Option<u32> {
    let Op::Lanes(list) = at.function[mask].op else { return None };
    let mut lanes = (0..).zip(at.function.lane_lists[list].iter()).filter(|&(_, &bit)| bit != 0);
    lanes.next().filter(|_| lanes.next().is_none()).map(|(lane, _)| lane)
}

fn lane_access(access: Access, ty: Type) -> Access {
    access.at(ty.lane().bytes())
}

/// Emits a masked intrinsic. None of them can be volatile, so fences that cost no instruction hold one in place.
fn masked_call<'c>(
    at: &Lowering<'c, impl Backend>,
    access: Access,
    pointer_argument: u32,
    emit_call: impl FnOnce() -> Val<'c>,
) -> Val<'c> {
    let pin = || access.volatile.then(|| at.fence(Order::SeqCst, Scope::WorkItem));
    pin();
    let call = at.classify(emit_call(), access);
    at.emit.align_argument(call, pointer_argument, access.align().min(8));
    pin();
    call
}

fn lane_addresses<'c>(
    at: &Lowering<'c, impl Backend>,
    base: Val<'c>,
    indices: Val<'c>,
    scale: u8,
    mask: Option<Val<'c>>,
) -> Vec<Val<'c>> {
    if let Some(mask) = mask {
        return redirect(at, base, indices, scale, mask);
    }
    // Each is computed apart, so that it folds into its access.
    let emit = at.emit;
    let address = |lane| emit.index(base, emit.extract(indices, lane), scale.into());
    (0..emit.lanes(indices)).map(|lane| address(emit.i32(lane))).collect()
}

/// As [`redirect`], for the consecutive lanes of a vector.
fn redirect_run<'c>(at: &Lowering<'c, impl Backend>, ty: Type, first: Val<'c>, mask: Val<'c>) -> Vec<Val<'c>> {
    let emit = at.emit;
    let address =
        |lane| emit.select(emit.extract(mask, lane), emit.index(first, lane, ty.lane().bytes()), at.spare_word());
    (0..ty.lanes.into()).map(|lane| address(emit.i32(lane))).collect()
}

/// The address of each lane, with idle lanes sent to a spare place on the stack. That needs no branch.
fn redirect<'c>(
    at: &Lowering<'c, impl Backend>,
    base: Val<'c>,
    indices: Val<'c>,
    scale: u8,
    mask: Val<'c>,
) -> Vec<Val<'c>> {
    let (emit, lanes) = (at.emit, at.emit.lanes(indices));
    let [base, spare] =
        [base, at.spare_word()].map(|pointer| emit.splat(emit.cast(LLVMPtrToInt, pointer, emit.int(64)), lanes));
    let offsets = emit.binary_with(LLVMMul, emit.resize(indices, 64, true), scale.into());
    let chosen = emit.select(mask, emit.binary(LLVMAdd, base, offsets), spare);
    (0..lanes).map(|lane| emit.cast(LLVMIntToPtr, emit.extract(chosen, emit.i32(lane)), emit.pointer(0))).collect()
}

fn load_lanes<'c>(at: &Lowering<'c, impl Backend>, ty: Type, addresses: Vec<Val<'c>>, access: Access) -> Val<'c> {
    let (access, lane) = (lane_access(access, ty), at.emit.lane_type(at.ty(ty)));
    let load = |address| at.describe_load(at.emit.load(lane, address, access.align()), access);
    at.emit.join(&addresses.into_iter().map(load).collect::<Vec<_>>())
}

fn store_lanes<'c>(
    at: &Lowering<'c, impl Backend>,
    addresses: Vec<Val<'c>>,
    value: Val<'c>,
    access: Access,
) -> Val<'c> {
    let emit = at.emit;
    for (lane, address) in (0..).zip(addresses) {
        at.describe_store(emit.store(address, emit.extract(value, emit.i32(lane)), access.align().min(8)), access);
    }
    value
}
