//! Finds what differs between a thread's work-items, and what to do at the branches where they may part.

use cranelift_entity::SecondaryMap;
use ochre_ir::analysis::{Cfg, Dominators, Loops};
use ochre_ir::{Block, Function, Id, Module, Op, Space, Terminator, Value, ValueData};

use super::{Among, Plan, Range};

/// A larger kernel keeps the GPU busy as it is.
const MOST_INSTRUCTIONS: usize = 1000;

/// A bit for each dimension along which a value differs between copies.
pub type Dims = u8;

/// What is true of a kernel whatever the plan.
pub struct Outline<'f> {
    pub function: &'f Function,
    pub cfg: Cfg,
    loops: Loops,
    pub instructions: usize,
    pub local_variables_size: u64,
    dominators: Dominators,
    /// The nearest block that every path from a block meets.
    joins: SecondaryMap<Block, Option<Block>>,
    /// Whether a work-item that reaches the end of a block has had no effect, and so could start again.
    restartable: SecondaryMap<Block, bool>,
    /// The instructions that give the address of local memory.
    pub is_local_object: SecondaryMap<Value, bool>,
}

/// Whether an instruction tells threads apart in a way that merging would change.
fn needs_own_thread(op: Op) -> bool {
    match op {
        Op::Barrier(scope) => scope < ochre_ir::Scope::WorkGroup,
        // Code for GPUs uses volatile local memory to count on warps.
        Op::Load(access) | Op::Store(access) => access.volatile,
        _ => op.is_convergent(),
    }
}

impl<'f> Outline<'f> {
    /// `None` for a kernel that cannot be merged. The last block of `function` is its only exit.
    pub fn new(module: &Module, function: &'f Function) -> Option<Outline<'f>> {
        let is_local_object = |data: &ValueData| {
            matches!(data.op, Op::GlobalAddr(_) | Op::Argument(_)) && data.ty.space() == Some(Space::Local)
        };
        let mut callees = module.functions.iter().filter(|(id, _)| *id != module.kernels[0].entry);
        let knows_its_place = |data: &ValueData| {
            matches!(data.op, Op::Id(..) | Op::Barrier(_)) || is_local_object(data) || needs_own_thread(data.op)
        };
        let cfg = Cfg::new(function);
        let values: Vec<Value> = cfg.order().iter().flat_map(|&block| &function[block].body).copied().collect();
        if values.len() > MOST_INSTRUCTIONS
            || values.iter().any(|&value| needs_own_thread(function[value].op))
            || callees.any(|(_, callee)| callee.values.values().any(knows_its_place))
        {
            return None;
        }
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        let mut local_objects = SecondaryMap::new();
        values.iter().for_each(|&value| local_objects[value] = is_local_object(&function[value]));

        let works_alone = values.iter().all(|&value| !local_objects[value] && !function[value].op.is_convergent());
        let mut restartable = SecondaryMap::new();
        for &block in cfg.order() {
            restartable[block] = works_alone
                && cfg.predecessors(block).iter().all(|&(from, _)| restartable[from])
                && function[block].body.iter().all(|&value| !function[value].op.has_effect());
        }
        let locals = module.globals.values().filter(|global| global.space == Space::Local);
        Some(Outline {
            function,
            joins: joins(function, &cfg)?,
            instructions: values.len(),
            local_variables_size: locals.map(|global| global.size).sum(),
            cfg,
            loops,
            dominators,
            restartable,
            is_local_object: local_objects,
        })
    }

    /// The blocks between a branch and the place where its paths meet, in reverse postorder.
    fn between(&self, branch: Block, join: Block) -> Vec<Block> {
        let (mut inside, mut pending) = (SecondaryMap::<Block, bool>::new(), vec![branch]);
        while let Some(block) = pending.pop() {
            let next = self.function[block].end.edges().iter().map(|edge| edge.block);
            pending.extend(next.filter(|&next| next != join && !std::mem::replace(&mut inside[next], true)));
        }
        self.cfg.order().iter().copied().filter(|&block| inside[block]).collect()
    }

    fn instructions_of<'a>(&'a self, blocks: &'a [Block]) -> impl Iterator<Item = &'a ValueData> {
        blocks.iter().flat_map(|&block| &self.function[block].body).map(|&value| &self.function[value])
    }

    /// Whether an instruction writes memory that another work-group could see, or might.
    fn has_outside_effect(&self, data: &ValueData) -> bool {
        let target = data.args.first().and_then(|&pointer| self.function.ty(pointer).space());
        let is_own = matches!(target, Some(Space::Local | Space::Private)) && !matches!(data.op, Op::Call(_));
        data.op.writes_memory() && !is_own && !matches!(data.op, Op::Barrier(_) | Op::Fence { .. })
    }
}

/// Immediate post-dominators, as the dominators of the reversed graph. `None` if some loop never ends.
fn joins(function: &Function, cfg: &Cfg) -> Option<SecondaryMap<Block, Option<Block>>> {
    let exit = function.blocks.keys().next_back()?;
    let (mut postorder, mut number) = (Vec::new(), SecondaryMap::<Block, usize>::new());
    let (mut seen, mut stack) = (SecondaryMap::<Block, bool>::new(), vec![(exit, 0)]);
    while let Some((block, next)) = stack.pop() {
        if let Some(&(from, _)) = cfg.predecessors(block).get(next) {
            stack.push((block, next + 1));
            stack.extend((!std::mem::replace(&mut seen[from], true)).then_some((from, 0)));
        } else {
            number[block] = postorder.len();
            postorder.push(block);
        }
    }
    if !cfg.is_reachable(exit) || postorder.len() != cfg.order().len() {
        return None;
    }
    let mut joins = SecondaryMap::<Block, Option<Block>>::new();
    joins[exit] = Some(exit);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in postorder.iter().rev().skip(1) {
            let known = function[block].end.edges().iter().map(|edge| edge.block).filter(|&to| joins[to].is_some());
            let join = known.reduce(|mut a, mut b| {
                while a != b {
                    let lower = if number[a] < number[b] { &mut a } else { &mut b };
                    *lower = joins[*lower].unwrap_or(exit);
                }
                a
            });
            changed |= std::mem::replace(&mut joins[block], join) != join;
        }
    }
    Some(joins)
}

/// How the copies pass a branch whose condition differs between them.
#[derive(Clone)]
pub enum Parting {
    /// They stay in lockstep if they agree. If not, each in turn runs the whole kernel from the start.
    Guard,
    /// Each in turn runs these blocks, and they go on together from `join`.
    InTurn { blocks: Vec<Block>, join: Block },
}

pub struct Analysis {
    pub plan: Plan,
    pub varies: SecondaryMap<Value, Dims>,
    /// The blocks that run in lockstep, in reverse postorder.
    pub lockstep: Vec<Block>,
    pub partings: SecondaryMap<Block, Option<Parting>>,
}

impl Analysis {
    /// `None` if the kernel cannot follow the plan.
    pub fn new(outline: &Outline, range: &Range, plan: Plan) -> Option<Analysis> {
        let (varies, partings) = (SecondaryMap::new(), SecondaryMap::new());
        let mut analysis = Analysis { plan, varies, lockstep: Vec::new(), partings };
        while analysis.spread(outline) {}
        analysis.follow_lockstep(outline)?;
        let is_ragged = (0..3).any(|dim| range.is_ragged(plan, dim));
        (!is_ragged || analysis.tolerates_twins(outline)).then_some(analysis)
    }

    pub fn every_dim(&self) -> Dims {
        (0..3).filter(|&dim| self.plan.factors[dim] > 1).map(|dim| 1 << dim).sum()
    }

    /// One pass over the function. Returns whether it learnt anything.
    fn spread(&mut self, outline: &Outline) -> bool {
        let (function, every, mut changed) = (outline.function, self.every_dim(), false);
        let mut widen = |varies: &mut Dims, dims: Dims| changed |= std::mem::replace(varies, *varies | dims) != *varies;
        for &block in outline.cfg.order() {
            for &value in &function[block].body {
                let own = match (function[value].op, self.plan.among) {
                    (Op::Id(Id::Global, dim), _)
                    | (Op::Id(Id::Local, dim), Among::Items)
                    | (Op::Id(Id::Group, dim), Among::Groups) => every & 1 << dim,
                    (Op::SlotAddr(_) | Op::Atomic { .. } | Op::Call(_), _) => every,
                    (_, Among::Groups) if outline.is_local_object[value] => every,
                    _ => 0,
                };
                let dims = function[value].args.iter().fold(own, |dims, &arg| dims | self.varies[arg]);
                widen(&mut self.varies[value], dims);
            }
            for edge in function[block].end.edges() {
                for (&param, &arg) in function[edge.block].params.iter().zip(&edge.args) {
                    let dims = self.varies[arg];
                    widen(&mut self.varies[param], dims);
                }
            }
            if let (Terminator::Branch(condition, _), Some(join)) = (&function[block].end, outline.joins[block])
                && self.varies[*condition] != 0
                && let Parting::InTurn { .. } =
                    self.partings[block].get_or_insert_with(|| parting(outline, block, join))
            {
                function[join].params.iter().for_each(|&param| widen(&mut self.varies[param], every));
            }
        }
        changed
    }

    fn follow_lockstep(&mut self, outline: &Outline) -> Option<()> {
        let (mut reached, mut pending) = (SecondaryMap::<Block, bool>::new(), vec![Function::ENTRY]);
        while let Some(block) = pending.pop() {
            if std::mem::replace(&mut reached[block], true) {
                continue;
            }
            let Some(Parting::InTurn { blocks, join }) = &self.partings[block] else {
                pending.extend(outline.function[block].end.edges().iter().map(|edge| edge.block));
                continue;
            };
            // A work-item that loops, or waits at a barrier, may be waiting for one whose turn comes later.
            let loops = blocks.iter().any(|&inner| {
                outline.dominators.dominates(inner, block)
                    || outline.function[inner]
                        .end
                        .edges()
                        .iter()
                        .any(|edge| edge.block != *join && outline.cfg.rank(edge.block) <= outline.cfg.rank(inner))
            });
            if loops || outline.instructions_of(blocks).any(|data| data.op.is_convergent()) {
                return None;
            }
            pending.push(*join);
        }
        self.lockstep = outline.cfg.order().iter().copied().filter(|&block| reached[block]).collect();
        Some(())
    }

    /// A block at a ragged edge runs its last group more than once. In lockstep such twins load the same values and
    /// then store the same values, which is harmless; any other effect would happen twice.
    fn tolerates_twins(&self, outline: &Outline) -> bool {
        let in_turn = self.lockstep.iter().filter_map(|&block| match &self.partings[block] {
            Some(Parting::InTurn { blocks, .. }) => Some(blocks),
            _ => None,
        });
        let is_harmless = |data: &ValueData| !outline.has_outside_effect(data);
        outline.instructions_of(&self.lockstep).all(|data| is_harmless(data) || matches!(data.op, Op::Store(_)))
            && in_turn.flat_map(|blocks| outline.instructions_of(blocks)).all(is_harmless)
    }
}

fn parting(outline: &Outline, branch: Block, join: Block) -> Parting {
    let blocks = outline.between(branch, join);
    let is_load = |data: &ValueData| matches!(data.op, Op::Load(_));
    let repays_lockstep = outline.instructions_of(&blocks).any(is_load)
        || blocks.iter().any(|&block| outline.loops.innermost(block).is_some());
    if outline.restartable[branch] && repays_lockstep { Parting::Guard } else { Parting::InTurn { blocks, join } }
}
