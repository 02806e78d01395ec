//! Loads, stores, copies and atomic operations.

use ochre_ir::{Access, AtomicOp, Function, Op, Order, Scope, Slot, Space, ValueData};
use rustc_hash::FxHashMap;

use super::{Backend, Lowering};
use crate::bindings::{Emitter, Meta, Modification::*, Node, Opcode, Ordering, Ordering::*, Val};

/// Alias classes as LLVM's scopes: for each class, the list with its own scope and the list with all others.
///
/// They are put on accesses, never on parameters, so a barrier or fence still orders everything.
pub struct AliasScopes<'c>(FxHashMap<u16, [Node<'c>; 2]>);

impl<'c> AliasScopes<'c> {
    /// Each class lists all the others, so those beyond this many count as unknown.
    const MOST_CLASSES: usize = 128;

    pub fn new<'f>(emit: &Emitter<'c>, functions: impl Iterator<Item = &'f Function>) -> AliasScopes<'c> {
        let accesses = functions.flat_map(|function| function.values.values()).filter_map(|data| match data.op {
            Op::Load(access) | Op::Store(access) | Op::MaskedLoad(access) | Op::MaskedStore(access) => Some(access),
            Op::Gather { access, .. } | Op::Scatter { access, .. } => Some(access),
            _ => None,
        });
        let mut classes: Vec<u16> = accesses.map(|access| access.alias_class).filter(|&class| class != 0).collect();
        classes.sort_unstable();
        classes.dedup();
        classes.truncate(if classes.len() > 1 { Self::MOST_CLASSES } else { 0 });
        let domain = emit.node(&[emit.word("classes")]).into();
        let scopes: Vec<Meta> =
            classes.iter().map(|class| emit.node(&[emit.word(&class.to_string()), domain]).into()).collect();
        let lists = |own| {
            let others: Vec<_> = scopes.iter().copied().filter(|&other| other != own).collect();
            [emit.node(&[own]), emit.node(&others)]
        };
        AliasScopes(classes.into_iter().zip(scopes.iter().map(|&own| lists(own))).collect())
    }
}

fn ordering(order: Order, reads: bool, writes: bool) -> Ordering {
    let acquires = reads && matches!(order, Order::Acquire | Order::AcqRel);
    let releases = writes && matches!(order, Order::Release | Order::AcqRel);
    match (acquires, releases) {
        _ if order == Order::SeqCst => LLVMAtomicOrderingSequentiallyConsistent,
        (true, true) => LLVMAtomicOrderingAcquireRelease,
        (true, false) => LLVMAtomicOrderingAcquire,
        (false, true) => LLVMAtomicOrderingRelease,
        (false, false) => LLVMAtomicOrderingMonotonic,
    }
}

impl<'c, B: Backend + ?Sized> Lowering<'c, B> {
    pub(super) fn slot(&mut self, slot: Slot) -> Val<'c> {
        let data = &self.function.slots[slot];
        let address = self.slots[slot].unwrap_or_else(|| self.stack_object(data.size, data.align));
        self.slots[slot] = Some(address);
        address
    }

    /// Eight bytes of the frame whose contents mean nothing.
    pub fn spare_word(&self) -> Val<'c> {
        *self.spare_word.get_or_init(|| self.stack_object(8, 8))
    }

    /// Adds an object to the function's frame.
    fn stack_object(&self, size: u64, align: u64) -> Val<'c> {
        let (emit, here) = (self.emit, self.emit.label());
        emit.move_to_start(self.handle.entry());
        let object = emit.stack_object(size.max(1), align.max(1));
        emit.move_to_end(here);
        object
    }

    /// Argument `index` of an instruction, a pointer, in LLVM's address space for it.
    pub fn address(&self, data: &ValueData, index: usize, pointer: Val<'c>) -> Val<'c> {
        let ty = self.emit.pointer(self.backend.address_space(self.space(data, index)));
        self.emit.cast_lanes(Opcode::LLVMAddrSpaceCast, pointer, ty)
    }

    fn space(&self, data: &ValueData, index: usize) -> Space {
        self.function.ty(data.args[index]).space().expect("memory is reached through a pointer")
    }

    /// The alignment of an access through argument `index` of an instruction.
    fn alignment(&self, data: &ValueData, index: usize, access: Access) -> u64 {
        access.align().min(self.backend.trusted_alignment(self.space(data, index)))
    }

    /// Tells LLVM what an access cannot overlap.
    pub fn classify(&self, instruction: Val<'c>, access: Access) -> Val<'c> {
        if let Some(&[own, others]) = self.scopes.0.get(&access.alias_class) {
            self.emit.annotate(instruction, "alias.scope", own);
            self.emit.annotate(instruction, "noalias", others);
        }
        instruction
    }

    /// Puts all that `access` says on a load.
    pub fn describe_load(&self, load: Val<'c>, access: Access) -> Val<'c> {
        if access.volatile {
            self.emit.make_volatile(load);
        } else if access.invariant {
            self.emit.annotate(load, "invariant.load", self.emit.node(&[]));
        }
        self.classify(load, access)
    }

    pub fn describe_store(&self, store: Val<'c>, access: Access) -> Val<'c> {
        if access.volatile {
            self.emit.make_volatile(store);
        }
        self.classify(store, access)
    }

    pub(super) fn load(&self, data: &ValueData, pointer: Val<'c>, access: Access) -> Val<'c> {
        let align = self.alignment(data, 0, access);
        self.describe_load(self.emit.load(self.ty(data.ty), self.address(data, 0, pointer), align), access)
    }

    pub(super) fn store(&self, data: &ValueData, pointer: Val<'c>, value: Val<'c>, access: Access) -> Val<'c> {
        let align = self.alignment(data, 0, access);
        self.describe_store(self.emit.store(self.address(data, 0, pointer), value, align), access)
    }

    pub fn copy(&self, data: &ValueData, args: &[Val<'c>], bytes: u32, to: Access, from: Access) -> Val<'c> {
        let emit = self.emit;
        let (destination, source) = (self.address(data, 0, args[0]), self.address(data, 1, args[1]));
        let overloads = [emit.type_of(destination), emit.type_of(source), emit.int(32)];
        let args = [destination, source, emit.i32(bytes), emit.bool(to.volatile || from.volatile)];
        let call = emit.intrinsic("llvm.memcpy", &overloads, &args);
        emit.align_argument(call, 0, self.alignment(data, 0, to));
        emit.align_argument(call, 1, self.alignment(data, 1, from));
        call
    }

    pub fn zero(&self, data: &ValueData, pointer: Val<'c>, bytes: u32, to: Access) -> Val<'c> {
        let (emit, destination) = (self.emit, self.address(data, 0, pointer));
        let args = [destination, emit.zero(emit.int(8)), emit.i32(bytes), emit.bool(to.volatile)];
        let call = emit.intrinsic("llvm.memset", &[emit.type_of(destination), emit.int(32)], &args);
        emit.align_argument(call, 0, self.alignment(data, 0, to));
        call
    }

    pub fn atomic(&self, data: &ValueData, args: &[Val<'c>], op: AtomicOp, order: Order, scope: Scope) -> Val<'c> {
        let (emit, pointer, scope) = (self.emit, self.address(data, 0, args[0]), self.backend.sync_scope(scope));
        let make_atomic = |access, order| emit.make_atomic(access, order, scope);
        let both = ordering(order, true, true);
        let modify = |op, operand| emit.modify(op, pointer, operand, both, scope);
        match op {
            AtomicOp::Load => {
                make_atomic(emit.load(self.ty(data.ty), pointer, data.ty.bytes()), ordering(order, true, false))
            }
            AtomicOp::Store => {
                let store = emit.store(pointer, args[1], self.function.ty(data.args[1]).bytes());
                make_atomic(store, ordering(order, false, true))
            }
            AtomicOp::CompareExchange => {
                emit.compare_exchange([pointer, args[1], args[2]], [both, ordering(order, true, false)], scope)
            }
            AtomicOp::FAdd => {
                let addend = emit.reinterpret(args[1], emit.float(data.ty.bits()));
                emit.reinterpret(modify(LLVMAtomicRMWBinOpFAdd, addend), self.ty(data.ty))
            }
            AtomicOp::Exchange => modify(LLVMAtomicRMWBinOpXchg, args[1]),
            AtomicOp::Add => modify(LLVMAtomicRMWBinOpAdd, args[1]),
            AtomicOp::Sub => modify(LLVMAtomicRMWBinOpSub, args[1]),
            AtomicOp::And => modify(LLVMAtomicRMWBinOpAnd, args[1]),
            AtomicOp::Or => modify(LLVMAtomicRMWBinOpOr, args[1]),
            AtomicOp::Xor => modify(LLVMAtomicRMWBinOpXor, args[1]),
            AtomicOp::SMin => modify(LLVMAtomicRMWBinOpMin, args[1]),
            AtomicOp::SMax => modify(LLVMAtomicRMWBinOpMax, args[1]),
            AtomicOp::UMin => modify(LLVMAtomicRMWBinOpUMin, args[1]),
            AtomicOp::UMax => modify(LLVMAtomicRMWBinOpUMax, args[1]),
        }
    }

    pub fn fence(&self, order: Order, scope: Scope) -> Val<'c> {
        if order == Order::Relaxed {
            return self.emit.bool(false);
        }
        self.emit.fence(ordering(order, true, true), self.backend.sync_scope(scope))
    }
}
