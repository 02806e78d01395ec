//! Reads a vector of three with one instruction.
//!
//! Its components are three loads, which LLVM joins only to two. Here each becomes a lane of a load of four, and those
//! loads are then equal. The fourth word lies in the same aligned 16 bytes, so reading it cannot fault, and it is not used.

use cranelift_entity::SecondaryMap;
use ochre_ir::analysis::split_constant;
use ochre_ir::{Function, Op, Space, Value};
use rustc_hash::FxHashMap;

use super::Nvptx;
use crate::bindings::Val;
use crate::lower::Lowering;

const WORD: i64 = 4;
const VECTOR: i64 = 16;

/// For each load of the entry that is one of three, its lane.
pub type Lanes = SecondaryMap<Value, Option<u8>>;

pub fn find(function: &Function) -> Lanes {
    let mut lanes = Lanes::new();
    for block in function.blocks.values() {
        // After a write, the same address may hold something else.
        for run in block.body.split(|&value| function[value].op.writes_memory()) {
            let is_word = |&value: &Value| {
                let data = &function[value];
                matches!(data.op, Op::Load(access) if !access.volatile && data.ty.bytes() == WORD as u64)
                    && data.ty.space().is_none()
                    && matches!(function.ty(data.args[0]).space(), Some(Space::Global | Space::Local))
            };
            let loads = run.iter().copied().filter(is_word);
            let at: FxHashMap<_, _> =
                loads.map(|load| (split_constant(function, function[load].args[0]), load)).collect();
            for (&(base, offset), &first) in &at {
                let next = |lane: i64| at.get(&(base, offset.wrapping_add(lane * WORD))).copied();
                let is_aligned = matches!(function[first].op, Op::Load(access) if access.align() >= VECTOR as u64);
                if let (true, Some(second), Some(third), None) = (is_aligned, next(1), next(2), next(3)) {
                    (0..).zip([first, second, third]).for_each(|(lane, load)| lanes[load] = Some(lane));
                }
            }
        }
    }
    lanes
}

/// `None` for a load that is not one of three.
pub fn load<'c>(at: &Lowering<'c, Nvptx>, value: Value, lanes: &Lanes, pointer: Val<'c>) -> Option<Val<'c>> {
    let (emit, data, lane) = (at.emit, &at.function[value], lanes[value].filter(|_| at.is_entry)?);
    let Op::Load(access) = data.op else { return None };
    let start = emit.index(at.address(data, 0, pointer), emit.i64((-WORD * i64::from(lane)) as u64), 1);
    let vector = at.describe_load(emit.load(emit.vector(emit.int(32), 4), start, VECTOR as u64), access);
    Some(emit.reinterpret(emit.extract(vector, emit.i32(lane.into())), at.ty(data.ty)))
}
