//! Natural loops: for each block that dominates a predecessor of its own, the blocks on the ways back to it.

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};

use super::{Cfg, Dominators, NONE};
use crate::Block;

/// A loop. Inner loops have lower numbers than the loops round them.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

#[derive(Clone, Debug)]
struct LoopData {
    header: Block,
    latches: Vec<Block>,
    /// The blocks outside it that lead past its header, which a natural loop has none of.
    side_sources: Vec<Block>,
    parent: Option<Loop>,
    children: Vec<Loop>,
    depth: u32,
    /// Its run of [`Loops::order`].
    start: u32,
    size: u32,
}

/// A cycle with several entries is no loop; [`Loops::is_irreducible`] tells whether there is one.
#[derive(Clone, Debug)]
pub struct Loops {
    loops: PrimaryMap<Loop, LoopData>,
    innermost: Vec<Option<Loop>>,
    order: Vec<Block>,
    place: Vec<u32>,
    irreducible: bool,
}

impl Loops {
    pub fn new(cfg: &Cfg, dominators: &Dominators) -> Loops {
        Loops::find(cfg, |header, from| dominators.dominates(header, from))
    }

    /// Takes a cycle with several entries for a loop too, whose header is the entry that comes first.
    pub(crate) fn with_all_cycles(cfg: &Cfg) -> Loops {
        Loops::find(cfg, |header, from| cfg.rank(from) >= cfg.rank(header))
    }

    fn find(cfg: &Cfg, is_latch: impl Fn(Block, Block) -> bool) -> Loops {
        let mut loops = Loops {
            loops: PrimaryMap::new(),
            innermost: vec![None; cfg.capacity()],
            order: cfg.order().to_vec(),
            place: vec![NONE; cfg.capacity()],
            irreducible: false,
        };
        let mut outermost = PrimaryMap::new();
        for &header in cfg.order().iter().rev() {
            let mut latches = Vec::new();
            for &(from, _) in cfg.predecessors(header) {
                if !is_latch(header, from) {
                    loops.irreducible |= cfg.rank(from) > cfg.rank(header);
                } else if latches.last() != Some(&from) {
                    latches.push(from);
                }
            }
            if !latches.is_empty() {
                loops.gather(cfg, header, latches, &mut outermost);
            }
        }
        loops.lay_out(cfg);
        loops
    }

    /// Walks back from the latches, and adopts the loops found so far on the way.
    fn gather(&mut self, cfg: &Cfg, header: Block, latches: Vec<Block>, outermost: &mut PrimaryMap<Loop, Loop>) {
        let mut work = latches.clone();
        let (side_sources, children) = Default::default();
        let data = LoopData { header, latches, side_sources, parent: None, children, depth: 1, start: 0, size: 1 };
        let new = self.loops.push(data);
        outermost.push(new);
        self.innermost[header.index()] = Some(new);
        while let Some(mut block) = work.pop() {
            if cfg.rank(block) < cfg.rank(header) {
                self.loops[new].side_sources.push(block);
                continue;
            }
            if let Some(mut inner) = self.innermost[block.index()] {
                while outermost[inner] != inner {
                    outermost[inner] = outermost[outermost[inner]];
                    inner = outermost[inner];
                }
                if inner == new {
                    continue;
                }
                outermost[inner] = new;
                self.loops[inner].parent = Some(new);
                self.loops[new].size += self.loops[inner].size;
                work.append(&mut self.loops[inner].side_sources);
                block = self.loops[inner].header;
            } else {
                self.innermost[block.index()] = Some(new);
                self.loops[new].size += 1;
            }
            work.extend(cfg.predecessors(block).iter().map(|&(from, _)| from));
        }
    }

    /// Gives each loop a run of the order, inside its parent's run.
    fn lay_out(&mut self, cfg: &Cfg) {
        // The next free place in each loop's run, and last that outside all loops.
        let outside = self.loops.len();
        let mut next = vec![0; outside + 1];
        let mut take = |owner: Option<Loop>, count: u32, opens: Option<Loop>| {
            let cursor = &mut next[owner.map_or(outside, Loop::index)];
            let start = std::mem::replace(cursor, *cursor + count);
            opens.inspect(|opened| next[opened.index()] = start);
            start
        };
        for &block in cfg.order() {
            if let Some(headed) = self.headed_by(block) {
                let parent = self.loops[headed].parent;
                self.loops[headed].start = take(parent, self.loops[headed].size, Some(headed));
                if let Some(parent) = parent {
                    self.loops[headed].depth = self.loops[parent].depth + 1;
                    self.loops[parent].children.push(headed);
                }
            }
            let place = take(self.innermost(block), 1, None);
            self.place[block.index()] = place;
            self.order[place as usize] = block;
        }
    }

    /// All loops, each before the loops round it.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Loop> + ExactSizeIterator + use<> {
        self.loops.keys()
    }

    pub fn len(&self) -> usize {
        self.loops.len()
    }

    pub fn is_empty(&self) -> bool {
        self.loops.is_empty()
    }

    pub fn is_irreducible(&self) -> bool {
        self.irreducible
    }

    /// The reachable blocks, with each loop's together. In a reducible graph only latches' edges lead backwards.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// The place of a reachable block in [`Loops::order`].
    pub fn rank(&self, block: Block) -> usize {
        self.place[block.index()] as usize
    }

    pub fn innermost(&self, block: Block) -> Option<Loop> {
        *self.innermost.get(block.index())?
    }

    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.innermost(block).filter(|&found| self.header(found) == block)
    }

    pub fn header(&self, of: Loop) -> Block {
        self.loops[of].header
    }

    /// The blocks of the loop that have an edge to its header.
    pub fn latches(&self, of: Loop) -> &[Block] {
        &self.loops[of].latches
    }

    pub fn parent(&self, of: Loop) -> Option<Loop> {
        self.loops[of].parent
    }

    pub fn children(&self, of: Loop) -> &[Loop] {
        &self.loops[of].children
    }

    /// 1 for an outermost loop.
    pub fn depth(&self, of: Loop) -> u32 {
        self.loops[of].depth
    }

    /// The loop's run of [`Loops::order`], which starts with the header and includes inner loops.
    pub fn blocks(&self, of: Loop) -> &[Block] {
        let LoopData { start, size, .. } = self.loops[of];
        &self.order[start as usize..][..size as usize]
    }

    pub fn contains(&self, of: Loop, block: Block) -> bool {
        let LoopData { start, size, .. } = self.loops[of];
        self.place.get(block.index()).is_some_and(|place| place.wrapping_sub(start) < size)
    }
}
