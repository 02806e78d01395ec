//! The dominator tree, by the Semi-NCA algorithm of Georgiadis and Tarjan.

use cranelift_entity::EntityRef;

use super::{Cfg, Lists, NONE};
use crate::Block;

/// An unreachable block dominates nothing, and nothing dominates it.
#[derive(Clone, Debug)]
pub struct Dominators {
    idom: Vec<Option<Block>>,
    children: Lists<Block>,
    preorder: Vec<Block>,
    /// Where each block's subtree starts in the preorder, and its size.
    subtree: Vec<(u32, u32)>,
}

impl Dominators {
    pub fn new(cfg: &Cfg) -> Dominators {
        let idom = immediate_dominators(cfg);
        let pairs: Vec<_> = cfg.order().iter().filter_map(|&b| Some((idom[b.index()]?.index(), b))).collect();
        let mut subtree = vec![(0, 0); cfg.capacity()];
        cfg.order().iter().for_each(|block| subtree[block.index()].1 = 1);
        for &(parent, block) in pairs.iter().rev() {
            subtree[parent].1 += subtree[block.index()].1;
        }
        let mut preorder = cfg.order().to_vec();
        let mut used = vec![1; cfg.capacity()];
        for &(parent, block) in &pairs {
            let start = subtree[parent].0 + used[parent];
            used[parent] += subtree[block.index()].1;
            subtree[block.index()].0 = start;
            preorder[start as usize] = block;
        }
        Dominators { idom, children: Lists::new(cfg.capacity(), &pairs), preorder, subtree }
    }

    /// The immediate dominator, which the entry lacks.
    pub fn idom(&self, block: Block) -> Option<Block> {
        *self.idom.get(block.index())?
    }

    /// The blocks that this one immediately dominates, in reverse postorder.
    pub fn children(&self, block: Block) -> &[Block] {
        self.children.get(block.index())
    }

    /// The reachable blocks, each followed at once by all that it dominates.
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }

    /// Whether every path from the entry to `b` meets `a`. A block dominates itself.
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        match (self.subtree.get(a.index()), self.subtree.get(b.index())) {
            (Some(&(start, size)), Some(&(place, 1..))) => place.wrapping_sub(start) < size,
            _ => false,
        }
    }

    /// The nearest block that dominates two reachable blocks.
    pub fn common(&self, mut a: Block, b: Block) -> Block {
        while !self.dominates(a, b) {
            a = self.idom(a).expect("both blocks are reachable");
        }
        a
    }
}

/// Works on places in the preorder of the search that [`Cfg`] made.
fn immediate_dominators(cfg: &Cfg) -> Vec<Option<Block>> {
    let tree = &cfg.search_tree;
    let mut place = vec![NONE; cfg.capacity()];
    (0..).zip(tree).for_each(|(index, (block, _))| place[block.index()] = index);
    let mut idom: Vec<usize> = tree.iter().map(|&(_, parent)| parent as usize).collect();
    let mut ancestor = idom.clone();
    let mut semi: Vec<usize> = (0..tree.len()).collect();
    // The least semidominator on the path from a block up to, but without, its ancestor.
    let mut least = semi.clone();
    let mut path = Vec::new();
    for current in (1..tree.len()).rev() {
        for &(predecessor, _) in cfg.predecessors(tree[current].0) {
            let from = place[predecessor.index()] as usize;
            if from > current {
                let mut top = from;
                while ancestor[top] > current {
                    path.push(top);
                    top = ancestor[top];
                }
                while let Some(below) = path.pop() {
                    least[below] = least[below].min(least[top]);
                    ancestor[below] = ancestor[top];
                    top = below;
                }
            }
            semi[current] = semi[current].min(least[from]);
        }
        least[current] = semi[current];
    }
    let mut result = vec![None; cfg.capacity()];
    for current in 1..tree.len() {
        while idom[current] > semi[current] {
            idom[current] = idom[idom[current]];
        }
        result[tree[current].0.index()] = Some(tree[idom[current]].0);
    }
    result
}
