//! Blocks and branches. A block's parameters become phi nodes.

use cranelift_entity::SecondaryMap;
use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMMetadataRef};
use ochre_ir::analysis::Cfg;
use ochre_ir::{Block, Edge, Function, Terminator, Unroll};

use super::{Backend, Lowering};
use crate::emitter::{UNNAMED, Val};

/// How many times likelier a block is than a cold one beside it.
const WARM_WEIGHT: u32 = 2000;

#[derive(Clone, Copy)]
struct Label {
    handle: LLVMBasicBlockRef,
    /// What the edges back to this block say about its loop.
    loop_node: Option<LLVMMetadataRef>,
    is_lowered: bool,
}

type Labels = SecondaryMap<Block, Label>;

impl<B: Backend + ?Sized> Lowering<'_, B> {
    pub(super) fn body(&mut self) -> Result<(), String> {
        let (emit, function) = (self.emit, self.function);
        let cfg = Cfg::new(function);
        let mut labels =
            Labels::with_default(Label { handle: std::ptr::null_mut(), loop_node: None, is_lowered: false });
        for &block in cfg.order() {
            labels[block].handle = self.new_block();
            labels[block].loop_node = self.loop_node(function[block].unroll);
            self.move_to(labels[block].handle);
            for (index, &param) in (u32::from(B::PASSES_RECORD)..).zip(&function[block].params) {
                self.values[param] = Some(if block == Function::ENTRY {
                    llvm!(LLVMGetParam(self.handle, index))
                } else {
                    llvm!(LLVMBuildPhi(emit.builder, self.ty(function.ty(param)), UNNAMED))
                });
            }
        }
        for &block in cfg.order() {
            labels[block].is_lowered = true;
            self.move_to(labels[block].handle);
            for &value in &function[block].body {
                self.lines.iter().for_each(|lines| lines.move_to(function[value].position));
                self.values[value] = Some(self.instruction(value)?);
            }
            self.lines.iter().for_each(|lines| lines.move_to(function[block].position));
            self.terminator(&function[block].end, &labels);
        }
        Ok(())
    }

    fn new_block(&self) -> LLVMBasicBlockRef {
        llvm!(LLVMAppendBasicBlockInContext(self.emit.context, self.handle, UNNAMED))
    }

    fn move_to(&self, block: LLVMBasicBlockRef) {
        llvm!(LLVMPositionBuilderAtEnd(self.emit.builder, block));
    }

    fn loop_node(&self, unroll: Unroll) -> Option<LLVMMetadataRef> {
        let emit = self.emit;
        Some(emit.loop_node(match unroll {
            Unroll::Auto => return None,
            Unroll::Never | Unroll::By(0 | 1) => emit.node(&[emit.word("llvm.loop.unroll.disable")]),
            Unroll::Fully => emit.node(&[emit.word("llvm.loop.unroll.full")]),
            Unroll::By(count) => emit.node(&[emit.word("llvm.loop.unroll.count"), emit.number(count)]),
        }))
    }

    fn terminator(&mut self, end: &Terminator, labels: &Labels) {
        let (emit, function) = (self.emit, self.function);
        match end {
            Terminator::Jump(edge) => self.jump(edge, labels),
            Terminator::Branch(condition, [then, otherwise]) if then.block == otherwise.block => {
                // A phi node has one value for each block that leads to it, so each edge gets a block.
                let (first, second) = (self.new_block(), self.new_block());
                let condition = self.value(*condition);
                llvm!(LLVMBuildCondBr(emit.builder, condition, first, second));
                for (block, edge) in [(first, then), (second, otherwise)] {
                    self.move_to(block);
                    self.jump(edge, labels);
                }
            }
            Terminator::Branch(condition, edges @ [then, otherwise]) => {
                let (condition, targets) =
                    (self.value(*condition), [then, otherwise].map(|edge| labels[edge.block].handle));
                let branch = llvm!(LLVMBuildCondBr(emit.builder, condition, targets[0], targets[1]));
                edges.iter().for_each(|edge| self.connect(branch, edge, labels));
                let weights = [then, otherwise].map(|edge| if function[edge.block].cold { 1 } else { WARM_WEIGHT });
                if weights[0] != weights[1] {
                    let parts = [emit.word("branch_weights"), emit.number(weights[0]), emit.number(weights[1])];
                    emit.annotate(branch, c"prof", emit.node(&parts));
                }
            }
            Terminator::Return(values) => {
                let values = values.iter().map(|&value| self.value(value)).collect();
                self.leave(values);
            }
            Terminator::Unreachable => self.leave(function.results.iter().map(|&ty| emit.zero(self.ty(ty))).collect()),
        }
    }

    fn jump(&mut self, edge: &Edge, labels: &Labels) {
        let branch = llvm!(LLVMBuildBr(self.emit.builder, labels[edge.block].handle));
        self.connect(branch, edge, labels);
    }

    /// Hands an edge's arguments to the phi nodes of its destination.
    fn connect(&mut self, branch: Val, edge: &Edge, labels: &Labels) {
        let mut from = llvm!(LLVMGetInstructionParent(branch));
        for (&param, &arg) in self.function[edge.block].params.iter().zip(&edge.args) {
            let (phi, mut arg) = (self.value(param), self.value(arg));
            llvm!(LLVMAddIncoming(phi, &mut arg, &mut from, 1));
        }
        if let Label { loop_node: Some(node), is_lowered: true, .. } = labels[edge.block] {
            self.emit.annotate(branch, c"llvm.loop", node);
        }
    }

    fn leave(&self, mut results: Vec<Val>) {
        let builder = self.emit.builder;
        if self.is_entry {
            self.backend.leave_entry(self.emit);
        }
        match results[..] {
            [] => llvm!(LLVMBuildRetVoid(builder)),
            [only] => llvm!(LLVMBuildRet(builder, only)),
            _ => llvm!(LLVMBuildAggregateRet(builder, results.as_mut_ptr(), results.len() as u32)),
        };
    }
}
