//! Appends instructions to the blocks of a function. It folds nothing.

use crate::{Access, Binary, Block, Cast, Compare, Edge, Flags, FuncId, Function, Op, Position, Space};
use crate::{Terminator, Type, Unary, Value, ValueData, Values};

pub struct Builder<'f> {
    pub function: &'f mut Function,
    /// Where instructions go.
    pub block: Block,
    /// The position that they get.
    pub position: Position,
}

impl<'f> Builder<'f> {
    pub fn new(function: &'f mut Function, block: Block) -> Builder<'f> {
        Builder { function, block, position: Position::NONE }
    }

    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.emit_with(op, ty, Flags::NONE, args)
    }

    pub fn emit_with(&mut self, op: Op, ty: Type, flags: Flags, args: &[Value]) -> Value {
        let value = self.function.values.push(ValueData { op, ty, flags, args: args.into(), position: self.position });
        self.function[self.block].body.push(value);
        value
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.function.constant(ty, bits)
    }

    pub fn unary(&mut self, op: Unary, a: Value) -> Value {
        self.emit(Op::Unary(op), self.ty(a), &[a])
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.emit(Op::Binary(op), self.ty(a), &[a, b])
    }

    /// `a op bits`, with the constant in the type of `a`.
    pub fn binary_with_constant(&mut self, op: Binary, a: Value, bits: u64) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.binary(op, a, b)
    }

    /// Flips every bit.
    pub fn not(&mut self, a: Value) -> Value {
        self.binary_with_constant(Binary::Xor, a, u64::MAX)
    }

    pub fn compare(&mut self, op: Compare, a: Value, b: Value) -> Value {
        self.emit(Op::Compare(op), Type::BOOL.with_lanes(self.ty(a).lanes), &[a, b])
    }

    pub fn cast(&mut self, op: Cast, ty: Type, a: Value) -> Value {
        self.emit(Op::Cast(op), ty, &[a])
    }

    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.emit(Op::Select, self.ty(a), &[condition, a, b])
    }

    pub fn ptr_add(&mut self, pointer: Value, bytes: Value) -> Value {
        self.emit(Op::PtrAdd, self.ty(pointer), &[pointer, bytes])
    }

    pub fn offset(&mut self, pointer: Value, bytes: i64) -> Value {
        if bytes == 0 {
            return pointer;
        }
        let bytes = self.constant(Type::I64.with_lanes(self.ty(pointer).lanes), bytes as u64);
        self.ptr_add(pointer, bytes)
    }

    pub fn load(&mut self, ty: Type, pointer: Value, access: Access) -> Value {
        self.emit(Op::Load(access), ty, &[pointer])
    }

    pub fn store(&mut self, pointer: Value, value: Value, access: Access) {
        self.emit(Op::Store(access), Type::VOID, &[pointer, value]);
    }

    /// Reads a field of the launch record.
    pub fn launch_field(&mut self, ty: Type, offset: u32) -> Value {
        let record = self.emit(Op::Launch, Type::ptr(Space::Launch), &[]);
        let field = self.offset(record, offset.into());
        self.load(ty, field, Access { invariant: true, ..Access::aligned(ty.bytes()) })
    }

    pub fn call(&mut self, callee: FuncId, args: &[Value], results: &[Type]) -> Values {
        let call = self.emit(Op::Call(callee), Type::VOID, args);
        (0..).zip(results).map(|(index, &ty)| self.emit(Op::Result(index), ty, &[call])).collect()
    }

    pub fn end(&mut self, end: Terminator) {
        let block = &mut self.function[self.block];
        (block.end, block.position) = (end, self.position);
    }

    pub fn jump(&mut self, to: Block, args: &[Value]) {
        self.end(Terminator::Jump(Edge::new(to, args)));
    }

    /// Branches to blocks that have no parameters.
    pub fn branch(&mut self, condition: Value, then: Block, otherwise: Block) {
        self.end(Terminator::Branch(condition, [Edge::new(then, &[]), Edge::new(otherwise, &[])]));
    }

    pub fn ret(&mut self, values: &[Value]) {
        self.end(Terminator::Return(values.into()));
    }
}
