//! Copies blocks within a function.

use ochre_ir::{Block, Function, Value};
use rustc_hash::FxHashMap;

/// What [`clone_blocks`] made.
#[derive(Default)]
pub struct Copies {
    blocks: FxHashMap<Block, Block>,
    values: FxHashMap<Value, Value>,
}

impl Copies {
    /// A block's copy, or the block if it was not copied.
    pub fn block(&self, block: Block) -> Block {
        self.blocks.get(&block).copied().unwrap_or(block)
    }

    /// A value's copy, or the value if it is defined elsewhere.
    pub fn value(&self, value: Value) -> Value {
        self.values.get(&value).copied().unwrap_or(value)
    }
}

/// Copies blocks, given in any order. Uses and edges among them refer to the copies; nothing leads to them yet.
pub fn clone_blocks(function: &mut Function, blocks: &[Block]) -> Copies {
    let mut copies = Copies::default();
    copies.values.reserve(blocks.iter().map(|&block| function[block].params.len() + function[block].body.len()).sum());
    let first = function.values.len();
    for &block in blocks {
        let mut data = function[block].clone();
        for value in data.params.iter_mut().chain(&mut data.body) {
            let copy = function.values.push(function[*value].clone());
            copies.values.insert(std::mem::replace(value, copy), copy);
        }
        copies.blocks.insert(block, function.blocks.push(data));
    }
    for arg in function.values.values_mut().skip(first).flat_map(|data| &mut data.args) {
        *arg = copies.value(*arg);
    }
    for &block in blocks {
        let end = &mut function[copies.block(block)].end;
        end.uses_mut().for_each(|value| *value = copies.value(*value));
        end.edges_mut().iter_mut().for_each(|edge| edge.block = copies.block(edge.block));
    }
    copies
}
