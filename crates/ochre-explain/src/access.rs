//! Loads, stores and atomic instructions, as the notes see them.

use cranelift_entity::SecondaryMap;
use ochre_ir::analysis::neighbours::{self, moved_type};
use ochre_ir::analysis::{OrderedFlow, Shapes};
use ochre_ir::{Function, Op, Position, Space, Value};

use crate::branch::common_blocks;
use crate::pattern::{self, Pattern};

/// Stands in the note on an access for the names of what it touches.
pub const OBJECTS: &str = "\0";

pub const SPLIT_FIELDS: &str = "keep each field in an array of its own, or let neighbouring work-items take neighbours";
const TRANSPOSE: &str = "let neighbouring work-items run along a row: swap the ids, or transpose the data";
const TURN_TILE: &str = "if this runs more often than the array's other accesses, swap the array's dimensions";
const SORT_INDICES: &str = "if the indices follow a rule, compute them; if the table outgrows the caches, sort them";
const USE_IDS: &str = "if the index is made with % or /, use a test or a second dimension instead";
const SAME_INDEX: &str = "index a private array with a value that all work-items share";

#[derive(Clone, Copy)]
pub struct Access {
    pub position: Position,
    pub stores: bool,
    pub alias_class: u16,
    pub space: Space,
    pub pattern: Pattern,
    /// What one work-item moves.
    pub bytes: u64,
}

impl Access {
    /// `None` for a read of the launch record, which is not the user's.
    pub fn of(function: &Function, shapes: &Shapes, instruction: Value) -> Option<Access> {
        let data = &function[instruction];
        let (stores, alias_class) = direction_and_class(data.op);
        let space = function.ty(data.args[0]).space().filter(|&space| space != Space::Launch)?;
        let pattern = pattern::of(function, shapes, data.args[0]);
        let bytes = moved_type(function, instruction).bytes();
        Some(Access { position: data.position, stores, alias_class, space, pattern, bytes })
    }

    /// The start of a sentence on it.
    pub fn does(&self) -> String {
        format!("{} {OBJECTS}", if self.stores { "writes" } else { "reads" })
    }

    /// Why the lanes are not neighbours, and what would help.
    pub fn reason(&self) -> (String, &'static str) {
        let apart = |how: &str| format!("neighbouring work-items are {how} apart");
        let transpose = if self.space == Space::Local { TURN_TILE } else { TRANSPOSE };
        match self.pattern {
            _ if self.space == Space::Private => ("work-items use different elements".into(), SAME_INDEX),
            Pattern::Stride(step @ -63..=63) => (apart(&format!("{} bytes", step.abs())), SPLIT_FIELDS),
            Pattern::Stride(step) => (apart(&format!("{} bytes", step.unsigned_abs())), transpose),
            Pattern::Rows => (apart("a row"), transpose),
            Pattern::Indirect => ("the index comes from memory".into(), SORT_INDICES),
            Pattern::Mostly(_) => ("the index may jump, as one does that wraps round".into(), USE_IDS),
            Pattern::Irregular => ("the index does not rise evenly with the id".into(), USE_IDS),
        }
    }
}

pub(crate) fn direction_and_class(op: Op) -> (bool, u16) {
    match op {
        Op::Load(access) => (false, access.alias_class),
        Op::Store(access) => (true, access.alias_class),
        _ => (true, 0),
    }
}

/// The loads and stores that are not rare, each with the bytes that a work-item uses at its address.
pub fn accesses(function: &Function, flow: &OrderedFlow, shapes: &Shapes) -> Vec<(Access, u64)> {
    let mut found = Vec::new();
    for block in common_blocks(function, flow) {
        let mut used: SecondaryMap<Value, u64> = SecondaryMap::new();
        for group in neighbours::find(function, block, |_, _| true) {
            for run in group.runs() {
                run.iter().for_each(|member| used[member.instruction] = run.len() as u64 * group.size as u64);
            }
        }
        for &value in &function[block].body {
            if let Op::Load(_) | Op::Store(_) = function[value].op {
                // Unrolled accesses at `id + k` are neighbours too, but each vector of them is contiguous.
                let (size, step) = (moved_type(function, value).bytes(), shapes[function[value].args[0]].step());
                let bytes = used[value].min(step.map_or(u64::MAX, i64::unsigned_abs)).max(size);
                found.extend(Access::of(function, shapes, value).map(|access| (access, bytes)));
            }
        }
    }
    found
}
