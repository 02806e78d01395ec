//! Builds SSA form from variables that are assigned many times.
//!
//! A read that its own block cannot answer gives a placeholder. Once the graph is whole, merges go on the iterated
//! dominance frontiers of the definitions (after Cytron and others), one walk of the dominator tree tells what reaches
//! each placeholder and edge, and the merges that are needed and not trivial become block parameters.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;

use crate::analysis::{Cfg, Dominators, Lists};
use crate::{Block, Function, Op, Replacements, Type, Value, Values};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Variable(u32);
entity_impl!(Variable, "var");

/// Blocks may be visited in any order, but one block's reads and definitions come in the order that they run.
#[derive(Debug, Default)]
pub struct Variables {
    types: PrimaryMap<Variable, Type>,
    touches: Vec<Touch>,
    index: FxHashMap<(Block, Variable), usize>,
}

/// What one block does with one variable.
#[derive(Clone, Copy, Debug)]
struct Touch {
    block: Block,
    variable: Variable,
    /// The placeholder for the value on entry, if that is read.
    on_entry: Option<Value>,
    /// The latest value.
    current: Value,
}

impl Touch {
    fn defines(&self) -> bool {
        self.on_entry != Some(self.current)
    }
}

/// A candidate for a block parameter.
struct Merge {
    block: Block,
    variable: Variable,
    value: Value,
    /// One for each predecessor.
    incoming: Values,
}

impl Variables {
    pub fn new() -> Variables {
        Variables::default()
    }

    pub fn declare(&mut self, ty: Type) -> Variable {
        self.types.push(ty)
    }

    pub fn ty(&self, variable: Variable) -> Type {
        self.types[variable]
    }

    pub fn define(&mut self, block: Block, variable: Variable, value: Value) {
        let at = *self.index.entry((block, variable)).or_insert(self.touches.len());
        match self.touches.get_mut(at) {
            Some(touch) => touch.current = value,
            None => self.touches.push(Touch { block, variable, on_entry: None, current: value }),
        }
    }

    /// The block's latest definition, or else a placeholder: a `Param` that no block lists.
    pub fn read(&mut self, function: &mut Function, block: Block, variable: Variable) -> Value {
        let at = *self.index.entry((block, variable)).or_insert(self.touches.len());
        if at == self.touches.len() {
            let current = function.add_value(Op::Param, self.types[variable], &[]);
            self.touches.push(Touch { block, variable, on_entry: Some(current), current });
        }
        self.touches[at].current
    }

    /// Appends the block parameters and edge arguments that the reads need, and rewrites the placeholders' uses.
    /// Returns what stands for each placeholder, for a caller that keeps some outside the function.
    pub fn finish(self, function: &mut Function) -> Replacements {
        let mut replacements = Replacements::new();
        if self.touches.iter().all(|touch| touch.on_entry.is_none()) {
            return replacements;
        }
        let cfg = Cfg::new(function);
        let dominators = Dominators::new(&cfg);
        let mut merges = self.place_merges(function, &cfg, &dominators);
        self.rename(function, &cfg, &dominators, &mut merges, &mut replacements);
        drop_trivial(&mut merges, &mut replacements);
        let reads = self.touches.iter().filter_map(|touch| touch.on_entry);
        drop_unused(&mut merges, reads, &mut replacements);
        add_parameters(function, &cfg, &merges);
        replacements.apply(function);
        replacements
    }

    /// Returns the merges in reverse postorder of their blocks.
    fn place_merges(&self, function: &mut Function, cfg: &Cfg, dominators: &Dominators) -> Vec<Merge> {
        let frontiers = frontiers(function, cfg, dominators);
        let by_variable: Vec<_> = self.touches.iter().map(|touch| (touch.variable.index(), touch)).collect();
        let by_variable = Lists::new(self.types.len(), &by_variable);
        let mut merged: SecondaryMap<Block, Option<Variable>> = SecondaryMap::new();
        let mut merges = Vec::new();
        let mut work = Vec::new();
        for (variable, &ty) in &self.types {
            let touches = by_variable.get(variable.index());
            if touches.iter().any(|touch| touch.on_entry.is_some()) {
                work.extend(touches.iter().filter(|touch| touch.defines()).map(|touch| touch.block));
            }
            while let Some(from) = work.pop() {
                for &block in frontiers.get(from.index()) {
                    if merged[block].replace(variable) != Some(variable) {
                        let value = function.add_value(Op::Param, ty, &[]);
                        let incoming = Values::from_elem(value, cfg.predecessors(block).len());
                        merges.push(Merge { block, variable, value, incoming });
                        work.push(block);
                    }
                }
            }
        }
        merges.sort_by_key(|merge| cfg.rank(merge.block));
        merges
    }

    /// Finds the definition that reaches each placeholder and each edge into a merge.
    fn rename(
        &self,
        function: &mut Function,
        cfg: &Cfg,
        dominators: &Dominators,
        merges: &mut [Merge],
        replacements: &mut Replacements,
    ) {
        let count = function.blocks.len();
        let touches: Vec<_> = self.touches.iter().map(|touch| (touch.block.index(), touch)).collect();
        let touches = Lists::new(count, &touches);
        let merges_at: Vec<_> = merges.iter().enumerate().map(|(at, merge)| (merge.block.index(), at)).collect();
        let merges_at = Lists::new(count, &merges_at);
        let mut edges = Vec::new();
        for &to in cfg.order() {
            let sources = cfg.predecessors(to).iter().enumerate();
            edges.extend(sources.map(|(nth, (from, _))| (from.index(), (to, nth))));
        }
        let edges = Lists::new(count, &edges);

        let mut reaching: SecondaryMap<Variable, Option<Value>> = SecondaryMap::new();
        let mut undo: Vec<(Block, Variable, Option<Value>)> = Vec::new();
        let mut or_undef = |value: Option<Value>, variable| value.unwrap_or_else(|| function.undef(self.ty(variable)));
        for &block in dominators.preorder() {
            while let Some((_, variable, old)) = undo.pop_if(|(from, ..)| !dominators.dominates(*from, block)) {
                reaching[variable] = old;
            }
            for &at in merges_at.get(block.index()) {
                let Merge { variable, value, .. } = merges[at];
                undo.push((block, variable, reaching[variable].replace(value)));
            }
            for &&Touch { variable, on_entry, current, .. } in touches.get(block.index()) {
                if let Some(placeholder) = on_entry {
                    replacements.insert(placeholder, or_undef(reaching[variable], variable));
                }
                undo.push((block, variable, reaching[variable].replace(current)));
            }
            for &(to, nth) in edges.get(block.index()) {
                for &at in merges_at.get(to.index()) {
                    let merge = &mut merges[at];
                    merge.incoming[nth] = or_undef(reaching[merge.variable], merge.variable);
                }
            }
        }
        for touch in self.touches.iter().filter(|touch| !cfg.is_reachable(touch.block)) {
            if let Some(placeholder) = touch.on_entry {
                replacements.insert(placeholder, or_undef(None, touch.variable));
            }
        }
    }
}

/// For each block, the blocks where its dominance ends.
fn frontiers(function: &Function, cfg: &Cfg, dominators: &Dominators) -> Lists<Block> {
    let mut pairs = Vec::new();
    let mut latest: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
    for &join in cfg.order() {
        for &(from, _) in cfg.predecessors(join) {
            let above = std::iter::successors(Some(from), |&block| dominators.idom(block));
            let above = above.take_while(|&block| Some(block) != dominators.idom(join));
            let new = above.take_while(|&block| latest[block].replace(join) != Some(join));
            pairs.extend(new.map(|block| (block.index(), join)));
        }
    }
    Lists::new(function.blocks.len(), &pairs)
}

/// Replaces each merge of one value, and perhaps itself, by that value.
fn drop_trivial(merges: &mut Vec<Merge>, replacements: &mut Replacements) {
    loop {
        let before = merges.len();
        merges.retain(|merge| {
            let resolved = merge.incoming.iter().map(|&value| replacements.resolve(value));
            let mut others = resolved.filter(|&value| value != merge.value);
            let only = others.next().filter(|&first| others.all(|value| value == first));
            only.inspect(|&only| replacements.insert(merge.value, only)).is_none()
        });
        if merges.len() == before {
            return;
        }
    }
}

fn drop_unused(merges: &mut Vec<Merge>, reads: impl Iterator<Item = Value>, replacements: &mut Replacements) {
    let mut unused: FxHashMap<Value, usize> = merges.iter().enumerate().map(|(at, merge)| (merge.value, at)).collect();
    let mut work: Vec<Value> = reads.collect();
    while let Some(value) = work.pop() {
        if let Some(at) = unused.remove(&replacements.resolve(value)) {
            work.extend(&merges[at].incoming);
        }
    }
    merges.retain(|merge| !unused.contains_key(&merge.value));
}

fn add_parameters(function: &mut Function, cfg: &Cfg, merges: &[Merge]) {
    for merge in merges {
        function[merge.block].params.push(merge.value);
        for (&(from, edge), &value) in cfg.predecessors(merge.block).iter().zip(&merge.incoming) {
            function[from].end.edges_mut()[edge].args.push(value);
        }
    }
    // Unreachable blocks keep well-formed edges too, so that a sweep over the arena meets no surprise.
    for block in function.blocks.keys().filter(|&block| !cfg.is_reachable(block)) {
        let mut end = std::mem::take(&mut function[block].end);
        for edge in end.edges_mut() {
            while let Some(&param) = function[edge.block].params.get(edge.args.len()) {
                edge.args.push(function.undef(function.ty(param)));
            }
        }
        function[block].end = end;
    }
}
