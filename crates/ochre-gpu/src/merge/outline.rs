//! What is true of a kernel whatever its schedule, and whether it can be merged at all.

use cranelift_entity::SecondaryMap;
use ochre_ir::analysis::{Cfg, Dominators, Loops};
use ochre_ir::{Block, Edge, Function, Module, Op, Scope, Space, Terminator, Value, ValueData};

use super::tiles::{Tiles, is_local_object};

/// A larger kernel keeps the GPU busy as it is.
pub const MOST_INSTRUCTIONS: usize = 1000;
/// Unless it waits for its tiles.
const MOST_INSTRUCTIONS_WITH_TILES: usize = 2500;

pub struct Outline {
    /// The kernel's entry. Its last block is its only exit.
    pub function: Function,
    pub cfg: Cfg,
    pub loops: Loops,
    pub dominators: Dominators,
    pub post_dominators: SecondaryMap<Block, Option<Block>>,
    pub instructions: usize,
    pub tiles: Tiles,
    /// The size of the private objects in the entry.
    pub private_bytes: u64,
    /// Whether a work-item that reaches the end of a block has had no effect, and so could start again.
    pub restartable: SecondaryMap<Block, bool>,
}

/// Whether an instruction tells threads apart in a way that merging would change.
fn needs_own_thread(op: Op) -> bool {
    match op {
        Op::Barrier(scope) => scope < Scope::WorkGroup,
        // Code for GPUs uses volatile local memory to count on warps.
        Op::Load(access) | Op::Store(access) => access.volatile,
        _ => op.is_convergent(),
    }
}

/// Callees are not rewritten, and the copies call them one after another. So a callee must not ask who runs it, and must
/// not be able to wait for a copy whose turn comes later, as one that takes a lock would.
fn is_unfit_for_a_callee(data: &ValueData) -> bool {
    matches!(data.op, Op::Id(..) | Op::Barrier(_) | Op::Atomic { .. })
        || is_local_object(data)
        || needs_own_thread(data.op)
}

impl Outline {
    /// `None` for a kernel that cannot be merged.
    pub fn new(module: &Module) -> Option<Outline> {
        let entry = module.kernels[0].entry;
        let function = with_one_exit(&module.functions[entry]);
        let cfg = Cfg::new(&function);
        let values: Vec<Value> = cfg.order().iter().flat_map(|&block| &function[block].body).copied().collect();
        let mut callees = module.functions.iter().filter(|(id, _)| *id != entry);
        let has_tiles = values.iter().any(|&value| is_local_object(&function[value]));
        if values.len() > if has_tiles { MOST_INSTRUCTIONS_WITH_TILES } else { MOST_INSTRUCTIONS }
            || values.iter().any(|&value| needs_own_thread(function[value].op))
            || callees.any(|(_, callee)| callee.values.values().any(is_unfit_for_a_callee))
        {
            return None;
        }

        let cooperates = |&value: &Value| is_local_object(&function[value]) || function[value].op.is_convergent();
        let (works_alone, mut restartable) = (!values.iter().any(cooperates), SecondaryMap::new());
        for &block in cfg.order() {
            restartable[block] = works_alone
                && cfg.predecessors(block).iter().all(|&(from, _)| restartable[from])
                && function[block].body.iter().all(|&value| !function[value].op.has_effect());
        }
        let dominators = Dominators::new(&cfg);
        Some(Outline {
            loops: Loops::new(&cfg, &dominators),
            post_dominators: post_dominators(&function, &cfg)?,
            instructions: values.len(),
            tiles: Tiles::new(&function, &cfg),
            private_bytes: function.slots.values().map(|slot| slot.size).fold(0, u64::saturating_add),
            function,
            cfg,
            dominators,
            restartable,
        })
    }

    /// The blocks between a branch and the place where its paths meet, in reverse postorder.
    pub fn between(&self, branch: Block, join: Block) -> Vec<Block> {
        let (mut inside, mut pending) = (SecondaryMap::<Block, bool>::new(), vec![branch]);
        while let Some(block) = pending.pop() {
            let next = self.function[block].end.edges().iter().map(|edge| edge.block);
            pending.extend(next.filter(|&next| next != join && !std::mem::replace(&mut inside[next], true)));
        }
        self.cfg.order().iter().copied().filter(|&block| inside[block]).collect()
    }

    pub fn instructions_of<'a>(&'a self, blocks: &'a [Block]) -> impl Iterator<Item = &'a ValueData> {
        blocks.iter().flat_map(|&block| &self.function[block].body).map(|&value| &self.function[value])
    }

    /// Whether an instruction writes memory that another work-group could see, or might.
    pub fn has_outside_effect(&self, data: &ValueData) -> bool {
        let target = data.args.first().and_then(|&pointer| self.function.ty(pointer).space());
        let is_own = matches!(target, Some(Space::Local | Space::Private)) && !matches!(data.op, Op::Call(_));
        data.op.writes_memory() && !is_own && !matches!(data.op, Op::Barrier(_) | Op::Fence { .. })
    }
}

/// Immediate post-dominators, as the dominators of the reversed graph. `None` if some loop never ends.
fn post_dominators(function: &Function, cfg: &Cfg) -> Option<SecondaryMap<Block, Option<Block>>> {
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
    let mut found = SecondaryMap::<Block, Option<Block>>::new();
    found[exit] = Some(exit);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in postorder.iter().rev().skip(1) {
            let known = function[block].end.edges().iter().map(|edge| edge.block).filter(|&to| found[to].is_some());
            let join = known.reduce(|mut a, mut b| {
                while a != b {
                    let lower = if number[a] < number[b] { &mut a } else { &mut b };
                    *lower = found[*lower].unwrap_or(exit);
                }
                a
            });
            changed |= std::mem::replace(&mut found[block], join) != join;
        }
    }
    Some(found)
}

/// Makes the last block the only one that returns, so that all paths meet again.
fn with_one_exit(function: &Function) -> Function {
    let mut function = function.clone();
    let exit = function.add_block();
    for block in function.blocks.values_mut().filter(|block| block.end.edges().is_empty()) {
        block.end = Terminator::Jump(Edge::new(exit, &[]));
    }
    function[exit].end = Terminator::Return(Default::default());
    function
}
