//! Blocks and branches. A block's parameters become phi nodes.

use cranelift_entity::SecondaryMap;
use ochre_ir::analysis::Cfg;
use ochre_ir::{Block, Edge, Function, Op, Terminator, Unroll};

use super::{Backend, Lines, Lowering};
use crate::bindings::{Label, Node, Val};

/// How many times likelier a block is than a cold one beside it.
const WARM_WEIGHT: u32 = 2000;

/// What a block has become.
#[derive(Clone, Copy, Default)]
struct Destination<'c> {
    label: Option<Label<'c>>,
    /// What the edges back to this block say about its loop.
    loop_node: Option<Node<'c>>,
    is_lowered: bool,
}

impl<'c> Destination<'c> {
    fn label(self) -> Label<'c> {
        self.label.expect("every block that is reached has a label")
    }
}

type Destinations<'c> = SecondaryMap<Block, Destination<'c>>;

impl<'c, B: Backend + ?Sized> Lowering<'c, B> {
    pub(super) fn body<'l>(&mut self, mut lines: Option<&mut Lines<'l>>) -> Result<(), String>
    where
        'c: 'l,
    {
        let (emit, function) = (self.emit, self.function);
        let (cfg, mut blocks) = (Cfg::new(function), Destinations::new());
        let scalar_loops = self.backend.scalar_loops(function);
        for &block in cfg.order() {
            let label = emit.add_label(self.handle);
            blocks[block] = Destination {
                label: Some(label),
                loop_node: self.loop_node(function[block].unroll, scalar_loops.contains(block)),
                is_lowered: false,
            };
            emit.move_to_end(label);
            for (index, &param) in (u32::from(B::PASSES_RECORD)..).zip(&function[block].params) {
                self.values[param] = Some(if block == Function::ENTRY {
                    self.handle.param(index)
                } else {
                    emit.phi(self.ty(function.ty(param)))
                });
            }
        }
        for &block in cfg.order() {
            blocks[block].is_lowered = true;
            emit.move_to_end(blocks[block].label());
            lines.iter_mut().for_each(|lines| lines.before_block(function, block));
            for &value in &function[block].body {
                if let Some(lines) = &mut lines {
                    let stores = matches!(function[value].op, Op::Store(_));
                    lines.before_instruction(function, value, stores.then(|| self.value(function[value].args[0])));
                }
                self.values[value] = Some(self.instruction(value)?);
            }
            lines.iter_mut().for_each(|lines| lines.before_terminator(function, block));
            self.terminator(&function[block].end, &blocks);
        }
        Ok(())
    }

    fn loop_node(&self, unroll: Unroll, stays_scalar: bool) -> Option<Node<'c>> {
        let emit = self.emit;
        Some(emit.loop_node(match unroll {
            _ if stays_scalar => emit.node(&[emit.word("llvm.loop.isvectorized"), emit.number(1)]),
            Unroll::Auto => return None,
            Unroll::Never | Unroll::By(0 | 1) => emit.node(&[emit.word("llvm.loop.unroll.disable")]),
            Unroll::Fully => emit.node(&[emit.word("llvm.loop.unroll.full")]),
            Unroll::By(count) => emit.node(&[emit.word("llvm.loop.unroll.count"), emit.number(count)]),
        }))
    }

    fn terminator(&mut self, end: &Terminator, blocks: &Destinations<'c>) {
        let (emit, function) = (self.emit, self.function);
        match end {
            Terminator::Jump(edge) => self.jump(edge, blocks),
            Terminator::Branch(condition, [then, otherwise]) if then.block == otherwise.block => {
                // A phi node has one value for each block that leads to it, so each edge gets a block.
                let (first, second) = (emit.add_label(self.handle), emit.add_label(self.handle));
                emit.branch(self.value(*condition), first, second);
                for (label, edge) in [(first, then), (second, otherwise)] {
                    emit.move_to_end(label);
                    self.jump(edge, blocks);
                }
            }
            Terminator::Branch(condition, edges @ [then, otherwise]) => {
                let branch =
                    emit.branch(self.value(*condition), blocks[then.block].label(), blocks[otherwise.block].label());
                edges.iter().for_each(|edge| self.connect(branch, edge, blocks));
                let weights = [then, otherwise].map(|edge| if function[edge.block].cold { 1 } else { WARM_WEIGHT });
                if weights[0] != weights[1] {
                    let parts = [emit.word("branch_weights"), emit.number(weights[0]), emit.number(weights[1])];
                    emit.annotate(branch, "prof", emit.node(&parts));
                }
            }
            Terminator::Return(values) => {
                let values = values.iter().map(|&value| self.value(value)).collect();
                self.leave(values);
            }
            Terminator::Unreachable => self.leave(function.results.iter().map(|&ty| emit.zero(self.ty(ty))).collect()),
        }
    }

    fn jump(&mut self, edge: &Edge, blocks: &Destinations<'c>) {
        let branch = self.emit.jump(blocks[edge.block].label());
        self.connect(branch, edge, blocks);
    }

    /// Hands an edge's arguments to the phi nodes of its destination. `branch` ends the block that is being written.
    fn connect(&mut self, branch: Val<'c>, edge: &Edge, blocks: &Destinations<'c>) {
        let emit = self.emit;
        for (&param, &arg) in self.function[edge.block].params.iter().zip(&edge.args) {
            emit.add_incoming(self.value(param), self.value(arg), emit.label());
        }
        if let Destination { loop_node: Some(node), is_lowered: true, .. } = blocks[edge.block] {
            emit.annotate(branch, "llvm.loop", node);
        }
    }

    fn leave(&self, results: Vec<Val<'c>>) {
        if self.is_entry {
            self.backend.leave_entry(self.emit);
        }
        self.emit.ret(&results);
    }
}
