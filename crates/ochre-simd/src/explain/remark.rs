//! The vectorizer's decisions, as the passes report them. They are gathered on the compiling thread.

use std::cell::{Cell, RefCell};

use ochre_explain::{Access, Branch, sources};
use ochre_ir::analysis::{Cfg, OrderedFlow, Shapes};
use ochre_ir::{FuncId, Function, Op, Position, Value};

use crate::Machine;
use crate::lower::arrangement::Arrangement;
use crate::model::cost;
use crate::regions::RegionId;
use crate::schedule::Tile;

thread_local! {
    static IS_ON: Cell<bool> = const { Cell::new(false) };
    static REMARKS: RefCell<Vec<(Position, Remark)>> = const { RefCell::new(Vec::new()) };
}

pub enum Remark {
    Arranged {
        arrangement: Arrangement,
        tile: Tile,
        widest: u16,
    },
    OneLane(OneLane),
    /// Lanes run along another dimension than this, the usual one.
    Turned {
        from: usize,
    },
    Access(Access, Form),
    Branch(Branch),
    GridStride,
    /// A retry loop, which lanes run in turn.
    Retry,
    Call(FuncId),
    /// A region starts at a barrier, which only a part of the group may reach.
    Barrier {
        region: RegionId,
        partial: bool,
    },
    /// A value waits for a region in so many bytes of each work-item's frame.
    Carried {
        region: RegionId,
        bytes: u64,
    },
}

/// Why work-items run one at a time.
#[derive(Clone, Copy)]
pub enum OneLane {
    Componentwise,
    Waits,
    Frame(u64),
    Branches,
    FewItems,
    VectorLoops,
    Gathers,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Uniform,
    Contiguous,
    Streamed,
    Reversed,
    Permuted,
    /// The whole stretch moves, and each work-item uses so many bytes of it.
    Dense(u64),
    Rows,
    /// Contiguous if a test finds it so, and else scattered.
    Tested,
    Scattered,
    /// No vector code was written for it. A work-item uses so many bytes at its address.
    Observed(u64),
    /// It would be scattered in vectors, and single work-items run instead.
    Obstacle,
    AtomicCombined,
    AtomicInTurns,
    AtomicDeferred,
}

#[inline]
pub fn is_on() -> bool {
    IS_ON.get()
}

/// Runs `work`, and gives the remarks that it made.
pub(super) fn collect(work: impl FnOnce()) -> Vec<(Position, Remark)> {
    IS_ON.set(true);
    work();
    IS_ON.set(false);
    REMARKS.take()
}

/// Runs `work` with no remarks if `is_minor`. That is for code which runs only at the edges of the range.
pub fn unless<T>(is_minor: bool, work: impl FnOnce() -> T) -> T {
    let was_on = IS_ON.replace(is_on() && !is_minor);
    let result = work();
    IS_ON.set(was_on);
    result
}

#[inline]
pub fn note(position: Position, remark: Remark) {
    if is_on() {
        REMARKS.with_borrow_mut(|remarks| remarks.push((position, remark)));
    }
}

/// Reports the form that a load, a store or an atomic instruction gets.
pub fn access(function: &Function, shapes: &Shapes, instruction: Value, form: Form) {
    if let Some(access) = Access::of(function, shapes, instruction) {
        note(access.position, Remark::Access(access, form));
    }
}

/// Reports how the addresses of a vector's lanes would differ.
pub fn observed(function: &Function, flow: &OrderedFlow, shapes: &Shapes) {
    for (access, bytes) in ochre_explain::accesses(function, flow, shapes) {
        note(access.position, Remark::Access(access, Form::Observed(bytes)));
    }
}

/// Reports the branches of a function that is about to be linearized.
pub fn branches(function: &Function, flow: &OrderedFlow, shapes: &Shapes, machine: &Machine) {
    if is_on() {
        let cycles = |block| cost::of_skipping(function, shapes, block, machine);
        for (position, branch) in ochre_explain::branches(function, flow, shapes, cycles) {
            note(position, Remark::Branch(branch));
        }
    }
}

/// Reports a value that waits for a region, at the place where it is computed.
pub fn carried(function: &Function, cfg: &Cfg, region: RegionId, value: Value, bytes: u64) {
    let (mut work, mut seen) = (vec![value], Vec::new());
    while let Some(next) = work.pop() {
        // A parameter of an inlined function's block has only the position of the call.
        if function[next].op != Op::Param && function[next].position != Position::NONE {
            return note(function[next].position, Remark::Carried { region, bytes });
        }
        if !seen.contains(&next) {
            seen.push(next);
            work.extend(sources(function, cfg, next));
        }
    }
    note(Position::NONE, Remark::Carried { region, bytes });
}
