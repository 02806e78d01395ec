//! The operations that move values between lanes.

use cranelift_entity::PrimaryMap;
use ochre_ir::{Binary, Flags, Function, LaneList, Op, Replacements, Type, Value, eval};
use rustc_hash::FxHashMap;

use super::Folder;

/// Makes instructions and constants with equal lists name one list, so that they are seen to be equal.
pub(super) fn share_lane_lists(function: &mut Function) {
    let mut firsts = FxHashMap::default();
    let shared: PrimaryMap<LaneList, LaneList> =
        function.lane_lists.iter().map(|(id, list)| *firsts.entry(list).or_insert(id)).collect();
    if firsts.len() == shared.len() {
        return;
    }
    let mut replacements = Replacements::new();
    for value in function.values.keys() {
        match function[value].op {
            Op::Shuffle(list) => function[value].op = Op::Shuffle(shared[list]),
            Op::Lanes(list) if shared[list] != list => {
                replacements.insert(value, function.literal(Op::Lanes(shared[list]), function.ty(value)))
            }
            _ => {}
        }
    }
    replacements.apply(function);
}

impl Folder<'_> {
    /// The constant with these lanes.
    pub(super) fn lanes(&mut self, ty: Type, lanes: Vec<u64>) -> Value {
        const RECENT: usize = 256;
        if lanes.iter().all(|&lane| lane == lanes[0]) {
            return self.constant(ty, lanes[0]);
        }
        let equal = self.function.lane_lists.iter().rev().take(RECENT).find(|(_, list)| list[..] == lanes[..]);
        let list = equal.map(|(id, _)| id).unwrap_or_else(|| self.function.lane_lists.push(lanes.into()));
        self.function.literal(Op::Lanes(list), ty)
    }

    /// The scalar that every lane holds.
    fn repeated(&mut self, vector: Value) -> Option<Value> {
        match self.op(vector) {
            Op::Splat => Some(self.arg(vector, 0)),
            op @ (Op::Const(_) | Op::Undef) => Some(self.function.literal(op, self.ty(vector).lane())),
            _ => None,
        }
    }

    pub(super) fn fold_vector(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        match (op, args) {
            (Op::Splat, &[a]) => self.is_literal(a).then(|| self.function.literal(self.op(a), ty)),
            (Op::Extract, &[vector, lane]) => self.repeated(vector).or_else(|| {
                let index = self.bits_of(lane).filter(|&index| index < self.ty(vector).lanes.into())?;
                match self.op(vector) {
                    Op::Lanes(_) => Some(self.constant(ty, self.lane_bits(vector, index as usize))),
                    Op::Insert if self.arg(vector, 1) == lane => Some(self.arg(vector, 2)),
                    _ => None,
                }
            }),
            (Op::Permute, &[vector, _]) => self.repeated(vector).map(|x| self.build(Op::Splat, ty, Flags::NONE, &[x])),
            (Op::Shuffle(list), &[a, b]) => self.fold_shuffle(list, ty, a, b),
            (Op::Reduce(join), &[vector]) if matches!(self.op(vector), Op::Lanes(_) | Op::Const(_)) => {
                let lanes = (0..self.ty(vector).lanes.into()).map(|lane| self.lane_bits(vector, lane));
                let bits = lanes.reduce(|a, b| eval::binary(join, ty, a, b))?;
                Some(self.constant(ty, bits))
            }
            (Op::Reduce(join), &[vector]) if !matches!(join, Binary::Add | Binary::Xor) => self.repeated(vector),
            _ => None,
        }
    }

    fn fold_shuffle(&mut self, list: LaneList, ty: Type, a: Value, b: Value) -> Option<Value> {
        let (pattern, width) = (&self.function.lane_lists[list], u64::from(self.ty(a).lanes));
        if self.is_literal(a) && self.is_literal(b) {
            let bits = |&lane: &u64| self.lane_bits(if lane < width { a } else { b }, (lane % width) as usize);
            let lanes = pattern.iter().map(bits).collect();
            return Some(self.lanes(ty, lanes));
        }
        let source = match (pattern.iter().all(|&lane| lane < width), pattern.iter().all(|&lane| lane >= width)) {
            (false, true) => b,
            (false, false) if a != b => return None,
            _ => a,
        };
        if ty == self.ty(a) && (0..).zip(pattern).all(|(index, lane)| lane % width == index) {
            return Some(source);
        }
        let repeated = self.repeated(source).filter(|_| ty.is_vector())?;
        Some(self.build(Op::Splat, ty, Flags::NONE, &[repeated]))
    }
}
