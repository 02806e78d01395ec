//! Replaces many values in one sweep, since values keep no lists of their uses.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use crate::{Function, Value};

/// Values and what stands for each. What stands for one may be replaced in turn.
#[derive(Clone, Debug, Default)]
pub struct Replacements {
    map: SecondaryMap<Value, PackedOption<Value>>,
}

impl Replacements {
    pub fn new() -> Replacements {
        Replacements::default()
    }

    pub fn is_empty(&self) -> bool {
        self.map.is_empty()
    }

    pub fn contains(&self, value: Value) -> bool {
        self.map[value].is_some()
    }

    /// Lets `new` stand for `old`, unless `old` is what already stands for `new`.
    pub fn insert(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        if new != old {
            self.map[old] = new.into();
        }
    }

    /// What stands for a value in the end: the value itself if nothing does.
    pub fn get(&self, mut value: Value) -> Value {
        while let Some(next) = self.map[value].expand() {
            value = next;
        }
        value
    }

    /// As [`Replacements::get`], and shortens the chain for next time.
    pub fn resolve(&mut self, mut value: Value) -> Value {
        let end = self.get(value);
        while value != end {
            value = std::mem::replace(&mut self.map[value], end.into()).unwrap();
        }
        end
    }

    /// Rewrites every use. The replaced values' own definitions stay where they are.
    pub fn apply(&mut self, function: &mut Function) {
        if self.is_empty() {
            return;
        }
        let arguments = function.values.values_mut().flat_map(|data| &mut data.args);
        let ends = function.blocks.values_mut().flat_map(|block| block.end.uses_mut());
        arguments.chain(ends).for_each(|value| *value = self.resolve(*value));
    }
}
