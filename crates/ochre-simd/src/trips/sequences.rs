//! Finds the values that a loop makes from their own last values alone, as in `bits >>= 1`, `t += dt` or a random seed.
//!
//! Such a *sequence* can run a vector's trips ahead of the rest, one trip at a time.

use ochre_ir::analysis::{ControlFlow, Counter, Loop};
use ochre_ir::{Function, Op, Value};
use rustc_hash::FxHashSet;

pub struct Sequences {
    /// Their indices among the header's parameters.
    pub indices: Vec<usize>,
    /// The pure instructions that make their next values, in order.
    pub instructions: Vec<Value>,
}

impl Sequences {
    pub fn find(function: &Function, flow: &ControlFlow, which: Loop, counters: &[Counter]) -> Sequences {
        let blocks = || flow.loops.blocks(which).iter().map(|&block| &function[block]);
        let body = Vec::from_iter(blocks().flat_map(|block| &block.body).copied());
        let inside = FxHashSet::from_iter(blocks().flat_map(|block| &block.params).chain(&body).copied());
        let (params, (latch, back)) = (&function[flow.loops.header(which)].params, flow.back_edge(which));
        let next = &function[latch].end.edges()[back].args;
        let mut indices = Vec::from_iter((0..params.len()).filter(|&at| counters.iter().all(|it| it.index != at)));
        loop {
            let mut known = FxHashSet::from_iter(indices.iter().map(|&index| params[index]));
            let is_known = |known: &FxHashSet<Value>, value: &Value| known.contains(value) || !inside.contains(value);
            for &value in &body {
                let data = &function[value];
                if data.op.is_pure()
                    && !matches!(data.op, Op::Call(_))
                    && data.args.iter().all(|it| is_known(&known, it))
                {
                    known.insert(value);
                }
            }
            let before = indices.len();
            indices.retain(|&index| is_known(&known, &next[index]));
            if indices.len() == before {
                break;
            }
        }
        let mut needed = FxHashSet::from_iter(indices.iter().map(|&index| next[index]));
        for value in body.iter().rev() {
            if needed.contains(value) {
                needed.extend(function[*value].args.iter().copied());
            }
        }
        Sequences { indices, instructions: body.into_iter().filter(|value| needed.contains(value)).collect() }
    }
}
