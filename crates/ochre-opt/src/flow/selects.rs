//! If-conversion: replaces branches round a little work by selects, and chains of conditions by `and` and `or`.
//!
//! ```c
//! if (x < 0) y = -x; else y = x + 1;        becomes        y = x < 0 ? -x : x + 1;
//! ```
//!
//! The work is then also done where it is not needed. That is sound for pure instructions, which are total, and for
//! loads from within the launch record. Any other load stays behind its condition.

use ochre_ir::{Binary, Block, Builder, Cast, Edge, Op, Space, Terminator, Type, Unary, Value, Values};

use super::tidy::Graph;

/// The most work that is done needlessly for a branch, in simple instructions, and the most selects it may take.
const MAX_COST: u32 = 10;
const MAX_SELECTS: usize = 16;

impl Graph<'_> {
    /// Takes one step on the branch that ends this block. The blocks after it have been flattened already.
    pub(super) fn flatten(&mut self, block: Block) -> bool {
        let Terminator::Branch(condition, edges) = &self.function[block].end else { return false };
        let arms = [0, 1].map(|side| self.is_cheap_arm(block, &edges[side]));
        if arms == [false; 2] && edges[0].block != edges[1].block {
            return false;
        }
        let (condition, edges) = (*condition, edges.clone());
        self.flatten_diamond(block, condition, &edges, arms)
            || (0..2).any(|side| arms[side] && self.flatten_chain(block, condition, &edges, side))
    }

    fn is_cheap_arm(&self, from: Block, edge: &Edge) -> bool {
        let data = &self.function[edge.block];
        let mut left = if data.cold && !self.function[from].cold { 1 } else { MAX_COST };
        let mut spend =
            |&value: &Value| self.cost(value).and_then(|cost| left.checked_sub(cost)).map(|rest| left = rest);
        self.arrivals[edge.block] == 1
            && edge.block != from
            && data.body.len() <= 4 * MAX_COST as usize
            && data.body.iter().all(|value| spend(value).is_some())
    }

    /// The cost of running an instruction needlessly, if that is safe.
    fn cost(&self, value: Value) -> Option<u32> {
        let data = &self.function[value];
        Some(match data.op {
            Op::Load(access) if !access.volatile && self.function.ty(data.args[0]) == Type::ptr(Space::Launch) => {
                self.context.is_readable(self.function, data.args[0], data.ty.bytes()).then_some(1)?
            }
            op if !op.is_pure() => return None,
            Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem) => {
                self.function.as_constant(data.args[1]).map(|_| 5)?
            }
            Op::Binary(Binary::FDiv) | Op::Unary(Unary::Sqrt) => MAX_COST - 1,
            Op::Cast(Cast::Bits | Cast::Trunc | Cast::Space) => 0,
            _ => u32::from(!data.args.is_empty()),
        })
    }

    /// Moves an arm's instructions up into the block that branches to it, and gives its terminator.
    fn speculate(&mut self, block: Block, edge: &Edge) -> Terminator {
        let arm = std::mem::take(&mut self.function[edge.block]);
        arm.params.iter().zip(&edge.args).for_each(|(&param, &arg)| self.replacements.insert(param, arg));
        self.function[block].body.extend(arm.body);
        self.arrivals[edge.block] = 0;
        arm.end
    }

    fn builder(&mut self, block: Block) -> Builder<'_> {
        let position = self.function[block].position;
        Builder { function: self.function, block, position }
    }

    /// Whether two edges can become one.
    fn can_merge(&self, a: &Edge, b: &Edge) -> bool {
        a.block == b.block && a.args.iter().zip(&b.args).filter(|(a, b)| a != b).count() <= MAX_SELECTS
    }

    fn merge(&mut self, block: Block, condition: Value, yes: &Edge, no: &Edge) -> Edge {
        self.arrivals[yes.block] -= 1;
        let mut builder = self.builder(block);
        let choose = |(&a, &b): (&Value, &Value)| if a == b { a } else { builder.select(condition, a, b) };
        Edge { block: yes.block, args: yes.args.iter().zip(&no.args).map(choose).collect::<Values>() }
    }

    /// Both ways meet again, each at once or after one cheap arm.
    fn flatten_diamond(&mut self, block: Block, condition: Value, edges: &[Edge; 2], arms: [bool; 2]) -> bool {
        let jumps = [0, 1].map(|side| match &self.function[edges[side].block].end {
            Terminator::Jump(onward) if arms[side] => Some(onward.clone()),
            _ => None,
        });
        let [yes, no] = [0, 1].map(|side| jumps[side].as_ref().unwrap_or(&edges[side]));
        if !self.can_merge(yes, no) {
            return false;
        }
        (0..2).filter(|&side| jumps[side].is_some()).for_each(|side| _ = self.speculate(block, &edges[side]));
        self.function[block].end = Terminator::Jump(self.merge(block, condition, yes, no));
        // A longer block would make this one too costly to be an arm in its turn, so it can wait.
        while self.absorb_successor(block, MAX_COST as usize) && self.function[block].body.len() < 4 * MAX_COST as usize
        {
        }
        true
    }

    /// The arm on one side branches again, and one of its ways is where the other side leads.
    fn flatten_chain(&mut self, block: Block, condition: Value, edges: &[Edge; 2], side: usize) -> bool {
        let (arm, skip) = (&edges[side], &edges[1 - side]);
        let Terminator::Branch(second, onward) = &self.function[arm.block].end else { return false };
        let Some(shared) = onward.iter().position(|edge| self.can_merge(edge, skip)) else { return false };
        if self.context.keeps_loop_tests() && onward.iter().any(|edge| self.leads_back(block, edge)) {
            return false;
        }
        let (second, onward) = (*second, onward.clone());
        self.speculate(block, arm);
        let merged = match side {
            0 => self.merge(block, condition, &onward[shared], skip),
            _ => self.merge(block, condition, skip, &onward[shared]),
        };
        // The shared block is on the side that it has in the second branch.
        let mut builder = self.builder(block);
        let first = if side == shared { builder.not(condition) } else { condition };
        let both = builder.binary(if shared == 0 { Binary::Or } else { Binary::And }, first, second);
        let mut edges = onward;
        edges[shared] = merged;
        builder.end(Terminator::Branch(both, edges));
        true
    }
}
