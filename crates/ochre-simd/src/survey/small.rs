//! Which pointers are known to stay inside an object of under 2 GiB, the precondition of [`crate::mask::address`].
//!
//! Local and private objects are that small, and the facts of a launch tell which buffers are. A pointer that was an
//! integer or a constant, or that came out of memory, may reach anything. So may one that is moved by the distance
//! between two addresses, as in `a + (b - a)`, or back by an argument, as when a chunk stands for a larger array.

use cranelift_entity::EntitySet;
use ochre_ir::analysis::{Cfg, instructions, split_constant, split_factor};
use ochre_ir::launch::{Facts, SMALL_OBJECT};
use ochre_ir::{Binary, Cast, FuncId, Function, Module, Op, Optimization, Space, Type, Value};

use crate::{Config, WARP_SIZE};

pub struct SmallObjects<'a> {
    facts: &'a Facts,
    /// Otherwise no pointer counts as small.
    is_wanted: bool,
    /// Every pointer in the kernel points into a small object.
    all: bool,
    /// No pointer is moved from one object into another.
    offsets_stay_inside: bool,
    /// The private memory of a whole vector is a small object.
    frame_is_small: bool,
    /// Pointers serve only for accesses: none is compared with another, stored, or made a number.
    pub pointers_are_opaque: bool,
}

impl<'a> SmallObjects<'a> {
    /// Looks at the functions before their inputs are lowered.
    pub fn new(module: &Module, functions: &[FuncId], config: Config<'a>) -> SmallObjects<'a> {
        let functions = || functions.iter().map(|&id| &module.functions[id]);
        let private_bytes: u64 = functions().flat_map(|it| it.slots.values()).map(|slot| slot.size + slot.align).sum();
        let mut small = SmallObjects {
            facts: config.facts,
            is_wanted: config.allows(Optimization::NarrowAddresses),
            all: true,
            offsets_stay_inside: module.globals.values().all(|global| global.size < SMALL_OBJECT),
            frame_is_small: private_bytes < SMALL_OBJECT / u64::from(WARP_SIZE),
            pointers_are_opaque: true,
        };
        functions().for_each(|function| small.note(function));
        small
    }

    fn note(&mut self, function: &Function) {
        let is_pointer = |value: Value| function.ty(value).space().is_some();
        let is_constant = |value: Value| is_pointer(value) && function.as_constant(value).is_some();
        let (cfg, mut takes_addresses) = (Cfg::new(function), false);
        for &block in cfg.order() {
            self.all &= !function[block].end.uses().any(is_constant);
            for &value in &function[block].body {
                let data = &function[value];
                let is_null_test = matches!(data.op, Op::Compare(_)) && function.as_constant(data.args[1]) == Some(0);
                self.all &= is_null_test || !data.args.iter().any(|&arg| is_constant(arg));
                self.all &= !self.is_source_of_large_pointer(function, value);
                let observed = match data.op {
                    Op::Compare(_) if !is_null_test => &data.args[..],
                    Op::Cast(Cast::PtrToInt) => &data.args[..],
                    Op::Store(_) | Op::Atomic { .. } => &data.args[1..],
                    _ => &[],
                };
                self.pointers_are_opaque &= !observed.iter().any(|&arg| is_pointer(arg));
                takes_addresses |= data.op == Op::Cast(Cast::PtrToInt);
            }
        }
        self.offsets_stay_inside &= !(takes_addresses && adds_address_to_pointer(function, &cfg));
    }

    fn is_source_of_large_pointer(&self, function: &Function, value: Value) -> bool {
        let data = &function[value];
        match (data.op, data.ty.space()) {
            (_, None | Some(Space::Local | Space::Private | Space::Launch)) => false,
            (Op::Argument(offset), _) => !self.is_small_argument(offset),
            (Op::Load(_), _) => {
                let (record, offset) = split_constant(function, data.args[0]);
                let is_record = function.ty(record) == Type::ptr(Space::Launch)
                    && (function[record].op == Op::Launch || function[Function::ENTRY].params.first() == Some(&record));
                !(is_record && self.is_small_argument(offset as u32))
            }
            (Op::PtrAdd, _) => may_move_far_back(function, data.args[1]),
            (op, _) => matches!(op, Op::Cast(Cast::IntToPtr) | Op::Atomic { .. }),
        }
    }

    fn is_small_argument(&self, offset: u32) -> bool {
        self.facts.buffer(offset).is_some_and(|buffer| buffer.small)
    }

    /// A test of whether one of a lowered function's pointers points into a small object.
    pub fn in_function(&self, function: &Function, cfg: &Cfg) -> impl Fn(&Function, Value) -> bool + use<'_> {
        let mut large = EntitySet::new();
        if !self.all {
            let literals = function.values.iter().filter(|(_, data)| matches!(data.op, Op::Const(_)));
            large.extend(literals.map(|(value, _)| value));
            large.extend(function[Function::ENTRY].params.iter().copied());
            spread(function, cfg, &mut large, |value, large| match function[value].op {
                Op::PtrAdd | Op::Cast(Cast::Space) if large.contains(function[value].args[0]) => true,
                Op::Select => function[value].args[1..].iter().any(|&arg| large.contains(arg)),
                Op::Result(_) => true,
                _ => self.is_source_of_large_pointer(function, value),
            });
        }
        move |function, pointer| {
            let is_small = match function.ty(pointer).space() {
                Some(Space::Local) => true,
                Some(Space::Private) => self.frame_is_small,
                _ => self.offsets_stay_inside && !large.contains(pointer),
            };
            self.is_wanted && is_small && function.as_constant(pointer).is_none()
        }
    }
}

/// Whether an offset is a large negative constant, or takes away a multiple of a field of the launch record.
fn may_move_far_back(function: &Function, offset: Value) -> bool {
    let (mut number, mut is_negated) = (offset, false);
    loop {
        let (data, (inner, factor)) = (&function[number], split_factor(function, number));
        (number, is_negated) = match data.op {
            Op::Const(bits) => return (bits as i64) < -(SMALL_OBJECT as i64),
            Op::Load(_) => return is_negated && function.ty(data.args[0]) == Type::ptr(Space::Launch),
            Op::Cast(Cast::ZExt) => (data.args[0], is_negated),
            Op::Binary(Binary::Sub) if data.ty == Type::I64 => (data.args[1], !is_negated),
            _ if inner != number => (inner, is_negated != (factor < 0)),
            _ => return false,
        };
    }
}

/// Whether an offset of a pointer is computed from addresses, and may be as large as they are.
fn adds_address_to_pointer(function: &Function, cfg: &Cfg) -> bool {
    let mut addresses = EntitySet::new();
    spread(function, cfg, &mut addresses, |value, addresses| {
        let data = &function[value];
        let is_small_constant = |&arg: &Value| function.as_constant(arg).is_some_and(|bits| bits < SMALL_OBJECT);
        match data.op {
            Op::Cast(Cast::PtrToInt) => true,
            Op::Binary(Binary::And | Binary::URem | Binary::SRem) if is_small_constant(&data.args[1]) => false,
            op => op.is_pure() && data.ty == Type::I64 && data.args.iter().any(|&arg| addresses.contains(arg)),
        }
    });
    let moves_far = |value: Value| function[value].op == Op::PtrAdd && addresses.contains(function[value].args[1]);
    instructions(function).into_iter().any(moves_far)
}

/// Adds to a set the instructions that `joins` accepts and the parameters that are given a member, until none is left.
fn spread(
    function: &Function,
    cfg: &Cfg,
    set: &mut EntitySet<Value>,
    joins: impl Fn(Value, &EntitySet<Value>) -> bool,
) {
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in cfg.order() {
            for &value in &function[block].body {
                if joins(value, set) {
                    set.insert(value);
                }
            }
            for edge in function[block].end.edges() {
                for (&param, &arg) in function[edge.block].params.iter().zip(&edge.args) {
                    changed |= set.contains(arg) && set.insert(param);
                }
            }
        }
    }
}
