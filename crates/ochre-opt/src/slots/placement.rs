//! Decides which blocks need a parameter for each piece: those on the iterated dominance frontier of its writes.

use cranelift_entity::SecondaryMap;
use ochre_ir::analysis::{Cfg, Dominators};
use ochre_ir::{Block, Function, Op};
use smallvec::SmallVec;

use super::Uses;
use super::pieces::Pieces;

#[derive(Clone, Default)]
struct Life {
    is_accessed: bool,
    writers: SmallVec<[Block; 4]>,
    /// Some block reads it before writing it.
    crosses_blocks: bool,
    /// A block that starts by overwriting it and dominates all accesses: it is dead anywhere else.
    scope: Option<Block>,
}

impl Life {
    fn touch(&mut self, dominators: &Dominators, block: Block, reads: bool, writes: bool) {
        self.scope = match std::mem::replace(&mut self.is_accessed, true) {
            false => (!reads).then_some(block),
            true => self.scope.filter(|&scope| dominators.dominates(scope, block)),
        };
        if self.writers.last() != Some(&block) {
            self.crosses_blocks |= reads;
            self.writers.extend(writes.then_some(block));
        }
    }
}

fn lives(function: &Function, dominators: &Dominators, uses: &Uses, pieces: &Pieces) -> Vec<Life> {
    let mut lives = vec![Life::default(); pieces.all.len()];
    for (slot, of) in uses.slots.iter().filter(|&(slot, _)| pieces.has(slot)) {
        for &(block, access) in &of.accesses {
            let data = &function[access];
            let (bytes, read, written) = match data.op {
                Op::Load(_) => (data.ty.bytes(), Some(data.args[0]), None),
                Op::Copy { bytes, .. } => (bytes.into(), Some(data.args[1]), Some(data.args[0])),
                Op::Zero { bytes, .. } => (bytes.into(), None, Some(data.args[0])),
                _ => (function.ty(data.args[1]).bytes(), None, Some(data.args[0])),
            };
            for (pointer, writes) in [(read, false), (written, true)] {
                let Some(offset) = pointer.and_then(|pointer| uses.offset_in(slot, pointer)) else { continue };
                for index in pieces.overlapping(slot, offset, bytes) {
                    let is_partial =
                        pieces.all[index].offset < offset || pieces.all[index].end() > offset + bytes as i64;
                    lives[index].touch(dominators, block, !writes || is_partial, writes);
                }
            }
        }
    }
    lives
}

fn frontiers(cfg: &Cfg, dominators: &Dominators) -> SecondaryMap<Block, SmallVec<[Block; 4]>> {
    let mut frontiers: SecondaryMap<Block, SmallVec<[Block; 4]>> = SecondaryMap::new();
    for &join in cfg.order() {
        for &(from, _) in cfg.predecessors(join) {
            let mut runner = Some(from);
            while let Some(block) = runner.filter(|_| runner != dominators.idom(join)) {
                if frontiers[block].last() == Some(&join) {
                    break;
                }
                frontiers[block].push(join);
                runner = dominators.idom(block);
            }
        }
    }
    frontiers
}

/// For each block, the pieces that it needs parameters for.
pub(super) fn place_params(
    function: &Function,
    cfg: &Cfg,
    dominators: &Dominators,
    uses: &Uses,
    pieces: &Pieces,
) -> SecondaryMap<Block, Vec<usize>> {
    let mut needs: SecondaryMap<Block, Vec<usize>> = SecondaryMap::new();
    if cfg.order().len() == 1 {
        return needs;
    }
    let frontiers = frontiers(cfg, dominators);
    let lives = lives(function, dominators, uses, pieces).into_iter().enumerate();
    for (piece, Life { mut writers, scope, .. }) in lives.filter(|(_, life)| life.crosses_blocks) {
        while let Some(writer) = writers.pop() {
            for &join in &frontiers[writer] {
                let may_live = scope.is_none_or(|scope| scope != join && dominators.dominates(scope, join));
                if may_live && needs[join].last() != Some(&piece) {
                    needs[join].push(piece);
                    writers.push(join);
                }
            }
        }
    }
    needs
}
