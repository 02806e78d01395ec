//! Functions: arenas of values and blocks. An instruction and the value that it gives share one id.

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{Flags, Linkage, Op, Position, Type};

/// Defines an index into an arena, printed with a prefix.
macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub struct $name(u32);
        entity_impl!($name, $prefix);
    };
}
pub(crate) use id;

id!(Value, "v");
id!(Block, "b");
id!(
    /// A private object, which lives as long as one call of its function.
    Slot,
    "s"
);
id!(
    /// A list of numbers, one for each lane: a constant vector's bits, or a shuffle's pattern.
    LaneList,
    "lanes"
);

pub type Values = SmallVec<[Value; 4]>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ValueData {
    pub op: Op,
    pub ty: Type,
    pub flags: Flags,
    pub args: Values,
    pub position: Position,
}

/// A branch's destination, with a value for each of that block's parameters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edge {
    pub block: Block,
    pub args: Values,
}

impl Edge {
    pub fn new(block: Block, args: &[Value]) -> Edge {
        Edge { block, args: args.into() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Terminator {
    Jump(Edge),
    /// Takes the first edge if the `Bool` is true. Both edges may lead to one block.
    Branch(Value, [Edge; 2]),
    Return(Values),
    /// Not reached by a correct program. If it is, the function returns any values.
    #[default]
    Unreachable,
}

impl Terminator {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Terminator::Jump(edge) => std::slice::from_ref(edge),
            Terminator::Branch(_, edges) => edges,
            Terminator::Return(_) | Terminator::Unreachable => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        self.parts_mut().1
    }

    /// The condition or the returned values.
    pub fn operands(&self) -> &[Value] {
        match self {
            Terminator::Branch(condition, _) => std::slice::from_ref(condition),
            Terminator::Return(values) => values,
            Terminator::Jump(_) | Terminator::Unreachable => &[],
        }
    }

    /// The operands, then every edge's arguments.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.operands().iter().chain(self.edges().iter().flat_map(|edge| &edge.args)).copied()
    }

    pub fn uses_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let (operands, edges) = self.parts_mut();
        operands.iter_mut().chain(edges.iter_mut().flat_map(|edge| &mut edge.args))
    }

    fn parts_mut(&mut self) -> (&mut [Value], &mut [Edge]) {
        match self {
            Terminator::Jump(edge) => (&mut [], std::slice::from_mut(edge)),
            Terminator::Branch(condition, edges) => (std::slice::from_mut(condition), edges),
            Terminator::Return(values) => (values, &mut []),
            Terminator::Unreachable => (&mut [], &mut []),
        }
    }
}

/// What is asked of the loop that a block heads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unroll {
    #[default]
    Auto,
    Never,
    Fully,
    By(u32),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BlockData {
    pub params: Vec<Value>,
    pub body: Vec<Value>,
    pub end: Terminator,
    /// The position of the terminator.
    pub position: Position,
    pub unroll: Unroll,
    /// Rarely reached: worth a branch round it, and not worth unrolling or inlining into.
    pub cold: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SlotData {
    /// The variable's name, for messages; may be empty.
    pub name: Box<str>,
    pub size: u64,
    pub align: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Inline {
    #[default]
    Auto,
    Always,
    /// Honoured where the function's contents allow it.
    Never,
}

/// An index into an array that is part of a larger object, as the source wrote it for a load or a store.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Subscript {
    /// The `PtrAdd` that steps from the array's start to the element.
    pub step: Value,
    pub length: u32,
    pub element_size: u64,
}

/// A function with no blocks is a declaration. Arenas may hold blocks that cannot be reached from the entry, and
/// values that no block lists; neither is part of the function.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub linkage: Linkage,
    pub inline: Inline,
    pub params: Vec<Type>,
    pub results: Vec<Type>,
    pub position: Position,
    pub values: PrimaryMap<Value, ValueData>,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub slots: PrimaryMap<Slot, SlotData>,
    pub lane_lists: PrimaryMap<LaneList, Box<[u64]>>,
    /// For checks, which see a function before any pass does. Passes do not keep these up to date.
    pub subscripts: Vec<Subscript>,
    /// Equal constants are one value. Rebuilt from `values` on first use after decoding.
    #[serde(skip)]
    literals: FxHashMap<(Op, Type), Value>,
}

impl Function {
    /// Where a function starts. No edge leads to it.
    pub const ENTRY: Block = Block(0);

    pub fn declare(name: impl Into<String>, linkage: Linkage, params: Vec<Type>, results: Vec<Type>) -> Function {
        Function {
            name: name.into(),
            linkage,
            inline: Inline::Auto,
            params,
            results,
            position: Position::NONE,
            values: PrimaryMap::new(),
            blocks: PrimaryMap::new(),
            slots: PrimaryMap::new(),
            lane_lists: PrimaryMap::new(),
            subscripts: Vec::new(),
            literals: FxHashMap::default(),
        }
    }

    /// A function with an empty entry block that has its parameters.
    pub fn define(name: impl Into<String>, linkage: Linkage, params: Vec<Type>, results: Vec<Type>) -> Function {
        let mut function = Function::declare(name, linkage, params.clone(), results);
        let entry = function.add_block();
        for ty in params {
            function.add_param(entry, ty);
        }
        function
    }

    pub fn is_declaration(&self) -> bool {
        self.blocks.is_empty()
    }

    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let param = self.add_value(Op::Param, ty, &[]);
        self.blocks[block].params.push(param);
        param
    }

    /// Makes a value that no block lists yet.
    pub fn add_value(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.values.push(ValueData { op, ty, flags: Flags::NONE, args: args.into(), position: Position::NONE })
    }

    /// The constant with the low bits of `bits` in every lane.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.literal(Op::Const(bits & ty.mask()), ty)
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        self.literal(Op::Undef, ty)
    }

    /// The one value for a `Const`, `Lanes` or `Undef` of this type.
    pub fn literal(&mut self, op: Op, ty: Type) -> Value {
        if self.literals.is_empty() {
            let literals = self.values.iter().filter(|(_, data)| data.op.is_literal());
            self.literals = literals.map(|(value, data)| ((data.op, data.ty), value)).collect();
        }
        if let Some(&value) = self.literals.get(&(op, ty)) {
            return value;
        }
        let value = self.add_value(op, ty, &[]);
        self.literals.insert((op, ty), value);
        value
    }

    /// The bits of a constant that is the same in every lane.
    pub fn as_constant(&self, value: Value) -> Option<u64> {
        match self[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    pub fn ty(&self, value: Value) -> Type {
        self[value].ty
    }
}

impl std::ops::Index<Value> for Function {
    type Output = ValueData;

    fn index(&self, value: Value) -> &ValueData {
        &self.values[value]
    }
}

impl std::ops::IndexMut<Value> for Function {
    fn index_mut(&mut self, value: Value) -> &mut ValueData {
        &mut self.values[value]
    }
}

impl std::ops::Index<Block> for Function {
    type Output = BlockData;

    fn index(&self, block: Block) -> &BlockData {
        &self.blocks[block]
    }
}

impl std::ops::IndexMut<Block> for Function {
    fn index_mut(&mut self, block: Block) -> &mut BlockData {
        &mut self.blocks[block]
    }
}
