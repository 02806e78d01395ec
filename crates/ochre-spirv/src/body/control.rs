//! Functions' blocks: their order, their `OpPhi`s and their ends.
//!
//! A block is lowered once an edge reaches it. All that dominate it have been lowered by then, in whatever order the
//! module lists them, and blocks that nothing reaches are left out.

use ochre_ir::{self as ir, Block, Compare, Edge, Position, Terminator, Unroll, Value, Values};
use rustc_hash::FxHashMap;
use smallvec::smallvec;
use spirv::{LoopControl, Op};

use super::memory::Pointee;
use super::{Body, Operand};
use crate::types::{Class, Ty};
use crate::unit::Translator;
use crate::words::{Id, Instruction};
use crate::{Result, contract, outline};

/// More cases than this are searched by halves.
const LINEAR_CASES: usize = 3;

/// A block that has been reached.
struct BranchTarget {
    block: Block,
    phis: Vec<Phi>,
}

struct Phi {
    id: Id,
    ty: Ty,
    /// The value for each predecessor's label.
    sources: FxHashMap<Id, Id>,
    /// Where predecessors leave a struct or an array. The block copies it, since they may run while it is in use.
    inbox: Option<Pointee>,
}

/// The blocks of the function being lowered.
struct BlockWalk<'f> {
    blocks: FxHashMap<Id, &'f [Instruction<'f>]>,
    targets: FxHashMap<Id, BranchTarget>,
    pending: Vec<Id>,
    /// The label of the block being lowered.
    label: Id,
    result: Ty,
    /// Where a struct or an array is returned.
    result_pointer: Option<Value>,
}

impl<'a> Body<'_, 'a> {
    /// `contracts` says whether multiplications and additions may be fused.
    pub fn lower(unit: &mut Translator<'a>, source: &outline::Function, contracts: bool) -> Result<ir::Function> {
        let signature = unit.signature(source.id)?;
        let ir::Function { name, linkage, params, results, inline, .. } =
            unit.module.functions[signature.function].clone();
        let mut function = ir::Function::define(name, linkage, params, results);
        function.inline = inline;
        let mut incoming = function[ir::Function::ENTRY].params.clone().into_iter();
        let mut body = Body::new(unit, function);
        let mut flow = BlockWalk {
            blocks: source.blocks.iter().map(|(label, instructions)| (*label, &instructions[..])).collect(),
            targets: FxHashMap::default(),
            pending: Vec::new(),
            label: 0,
            result: Ty::clone(&signature.result),
            result_pointer: if signature.result.is_aggregate() { incoming.next() } else { None },
        };
        require!(flow.blocks.len() == source.blocks.len(), "two blocks have the same label");
        for (id, ty) in &signature.params {
            body.define(*id, Operand::new(ty, incoming.by_ref().take(ty.parts().len()).collect()))?;
        }
        let first = body.edge(&mut flow, source.blocks[0].0)?;
        body.build().end(Terminator::Jump(first));
        while let Some(label) = flow.pending.pop() {
            body.lower_block(&mut flow, label)?;
        }
        if contracts {
            contract::fuse(&mut body.function, &body.contractible);
        }
        Ok(body.function)
    }

    fn lower_block(&mut self, flow: &mut BlockWalk, label: Id) -> Result<()> {
        let target = &flow.targets[&label];
        let start = target.block;
        (flow.label, self.block, self.position) = (label, start, Position::NONE);
        let mut params = self.function[start].params.clone().into_iter();
        for Phi { id, ty, inbox, .. } in &target.phis {
            let parts = match inbox {
                Some(inbox) => self.load(*inbox, ty)?,
                None => params.by_ref().take(ty.parts().len()).collect(),
            };
            self.define(*id, Operand::new(ty, parts))?;
        }
        let mut has_ended = false;
        for &instruction in flow.blocks[&label] {
            let done = match instruction.op {
                Op::NoLine => Ok(()),
                Op::Line => self.unit.position(instruction).map(|position| self.move_to(position)),
                _ if has_ended && !self.unit.is_remark(instruction) => Err("the block has ended already".into()),
                Op::Phi | Op::SelectionMerge => Ok(()),
                Op::LoopMerge => unrolling(instruction).map(|unroll| self.function[start].unroll = unroll),
                Op::Branch | Op::BranchConditional | Op::Switch | Op::Return | Op::ReturnValue | Op::Unreachable => {
                    has_ended = true;
                    self.terminator(flow, instruction)
                }
                _ => self.instruction(instruction),
            };
            done.map_err(|cause| instruction.blame(cause))?;
        }
        require!(has_ended, "the block %{label} does not end in a branch or a return");
        Ok(())
    }

    fn move_to(&mut self, position: Position) {
        self.position = position;
        if self.function.position == Position::NONE {
            self.function.position = position;
        }
    }

    /// The edge from the current block to a label.
    fn edge(&mut self, flow: &mut BlockWalk, label: Id) -> Result<Edge> {
        if !flow.targets.contains_key(&label) {
            let instructions =
                *flow.blocks.get(&label).ok_or_else(|| format!("%{label} is no block of the function"))?;
            let block = self.function.add_block();
            let phis = instructions.iter().filter(|instruction| instruction.op == Op::Phi);
            let phis =
                phis.map(|&phi| self.phi(block, phi).map_err(|cause| phi.blame(cause))).collect::<Result<_>>()?;
            flow.targets.insert(label, BranchTarget { block, phis });
            flow.pending.push(label);
        }
        let (target, mut args) = (&flow.targets[&label], Values::new());
        for Phi { id, ty, sources, inbox } in &target.phis {
            let missing = || format!("the OpPhi %{id} has no value for the block %{}", flow.label);
            let parts = self.value_of(*sources.get(&flow.label).ok_or_else(missing)?, ty)?;
            match inbox {
                Some(inbox) => self.store(*inbox, ty, &parts)?,
                None => args.extend(parts),
            }
        }
        Ok(Edge { block: target.block, args })
    }

    fn phi(&mut self, block: Block, mut operands: Instruction) -> Result<Phi> {
        let (ty, id) = (self.unit.ty(operands.word()?)?, operands.word()?);
        let inbox = ty.is_aggregate().then(|| self.temporary(&ty)).transpose()?;
        for part in ty.parts().into_iter().filter(|_| inbox.is_none()) {
            self.function.add_param(block, part);
        }
        let sources = operands.rest.as_chunks().0.iter().map(|&[value, parent]| (parent, value)).collect();
        Ok(Phi { id, ty, sources, inbox })
    }

    fn terminator(&mut self, flow: &mut BlockWalk, mut operands: Instruction) -> Result<()> {
        let end = match operands.op {
            Op::Branch => Terminator::Jump(self.edge(flow, operands.word()?)?),
            Op::BranchConditional => {
                let condition = self.condition(&mut operands)?;
                Terminator::Branch(condition, [self.edge(flow, operands.word()?)?, self.edge(flow, operands.word()?)?])
            }
            Op::Switch => return self.switch(flow, operands),
            Op::Return => {
                require!(flow.result.parts().is_empty(), "the function has to return a value of type {}", flow.result);
                Terminator::Return(smallvec![])
            }
            Op::ReturnValue => match (self.operand_of(&mut operands, &flow.result)?, flow.result_pointer) {
                (parts, None) => Terminator::Return(parts),
                (parts, Some(pointer)) => {
                    self.store(Pointee::natural(pointer, &flow.result)?, &flow.result, &parts)?;
                    Terminator::Return(smallvec![])
                }
            },
            _ => Terminator::Unreachable,
        };
        self.build().end(end);
        Ok(())
    }

    fn switch(&mut self, flow: &mut BlockWalk, mut operands: Instruction) -> Result<()> {
        let selector = self.components(&mut operands, Class::Integer, 1)?[0];
        // Each label gets one block that passes the arguments, however many cases lead to it.
        let mut passages = FxHashMap::default();
        let mut passage = |this: &mut Self, label: Id| -> Result<Block> {
            if let Some(&known) = passages.get(&label) {
                return Ok(known);
            }
            let (edge, block) = (this.edge(flow, label)?, this.function.add_block());
            this.function[block].end = Terminator::Jump(edge);
            passages.insert(label, block);
            Ok(block)
        };
        let (default, mut cases) = (passage(self, operands.word()?)?, Vec::new());
        while !operands.is_done() {
            cases.push((operands.literal(self.ty(selector))?, passage(self, operands.word()?)?));
        }
        cases.sort_unstable();
        require!(cases.windows(2).all(|pair| pair[0].0 != pair[1].0), "two cases have the same value");
        self.search(selector, &cases, default);
        Ok(())
    }

    fn search(&mut self, selector: Value, cases: &[(u64, Block)], default: Block) {
        let test = |this: &mut Self, compare, bits, then| {
            let (bound, otherwise) = (this.constant(this.ty(selector), bits), this.function.add_block());
            let condition = this.build().compare(compare, selector, bound);
            this.build().branch(condition, then, otherwise);
            this.block = otherwise;
        };
        if cases.len() <= LINEAR_CASES {
            cases.iter().for_each(|&(bits, block)| test(self, Compare::Eq, bits, block));
            return self.build().jump(default, &[]);
        }
        let ((low, high), below) = (cases.split_at(cases.len() / 2), self.function.add_block());
        test(self, Compare::ULt, high[0].0, below);
        self.search(selector, high, default);
        self.block = below;
        self.search(selector, low, default);
    }
}

/// What an `OpLoopMerge` asks for.
fn unrolling(mut operands: Instruction) -> Result<Unroll> {
    let (_merge, _continue) = (operands.word()?, operands.word()?);
    let control = LoopControl::from_bits_truncate(operands.word()?);
    Ok(if control.contains(LoopControl::DONT_UNROLL) {
        Unroll::Never
    } else if control.contains(LoopControl::PARTIAL_COUNT) {
        // Each of the bits from `DependencyLength` on has one literal, in the order of the bits.
        let earlier = LoopControl::PARTIAL_COUNT.bits() - LoopControl::DEPENDENCY_LENGTH.bits();
        (0..(control.bits() & earlier).count_ones()).try_for_each(|_| operands.word().map(drop))?;
        match operands.word()? {
            0 | 1 => Unroll::Never,
            count => Unroll::By(count),
        }
    } else if control.contains(LoopControl::UNROLL) {
        Unroll::Fully
    } else {
        Unroll::Auto
    })
}
