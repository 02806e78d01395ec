//! Moves a loop's test from its end back to its start, where the passes that count, unroll and reorder loops expect it.
//!
//! Sound where the test is known to pass before the first round: by constants, or by the guard that rotation leaves.

use cranelift_entity::SecondaryMap;
use ochre_ir::analysis::{Cfg, Dominators, Loop, Loops};
use ochre_ir::ssa::Variables;
use ochre_ir::{Binary, Block, Builder, Compare, Edge, Flags, Function, Op, Terminator, Value, Values};
use rustc_hash::FxHashMap;

use super::homes;
use super::test::{Side, Test};

/// How many blocks before a loop are searched for its guard.
const GUARD_DISTANCE: usize = 8;

/// A loop that is tested at its end.
struct Rotated {
    header: Block,
    latch: Block,
    /// Which of the latch's edges goes round.
    back: usize,
    /// What holds then, of the values that the edge passes and of those from outside the loop.
    test: Test,
}

/// A loop whose header now tests it.
pub(super) struct Restored {
    pub header: Block,
    /// The block through which it is left when the test fails.
    pub exit: Block,
    /// The test as the first round sees it.
    pub first_test: Test,
}

struct Survey<'f> {
    function: &'f Function,
    cfg: Cfg,
    dominators: Dominators,
    loops: Loops,
    homes: SecondaryMap<Value, Block>,
}

pub(super) fn undo(function: &mut Function) -> Vec<Restored> {
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    let (loops, homes) = (Loops::new(&cfg, &dominators), homes(function, &cfg));
    let survey = Survey { function, cfg, dominators, loops, homes };
    let found: Vec<_> = survey.loops.iter().filter_map(|of| survey.rotated(of)).collect();
    let mut lasts = Vec::new();
    let restore = |(rotated, first_test): (Rotated, Test)| Restored {
        header: rotated.header,
        exit: move_test(function, &rotated, &mut lasts),
        first_test,
    };
    let restored: Vec<_> = found.into_iter().map(restore).collect();
    if !restored.is_empty() {
        repair(function, &lasts);
    }
    restored
}

impl Survey<'_> {
    /// Also gives the test as the first round would see it.
    fn rotated(&self, of: Loop) -> Option<(Rotated, Test)> {
        let (function, header) = (self.function, self.loops.header(of));
        let &[one, other] = self.cfg.predecessors(header) else { return None };
        let (entry, (latch, back)) = if self.loops.contains(of, one.0) { (other, one) } else { (one, other) };
        let Terminator::Branch(condition, edges) = &function[latch].end else { return None };
        if self.loops.contains(of, entry.0) || self.loops.contains(of, edges[1 - back].block) {
            return None;
        }
        let (firsts, nexts) = (&function[entry.0].end.edges()[entry.1].args, &edges[back].args);
        let test = Test::of(function, *condition, back == 0)?;
        let counters = function[header].params.iter().zip(firsts).zip(nexts);
        let mut advanced = counters.filter_map(|((&param, &first), &next)| of_next(function, test, param, first, next));
        let test = advanced.next().unwrap_or(test);
        let first_test = test.replaced(function, |value| match nexts.iter().position(|&next| next == value) {
            Some(at) => Some(firsts[at]),
            None => (!self.loops.contains(of, self.homes[value])).then_some(value),
        })?;
        self.is_known(first_test, entry).then_some((Rotated { header, latch, back, test }, first_test))
    }

    /// Whether a test passes whenever an edge is taken.
    fn is_known(&self, test: Test, edge: (Block, usize)) -> bool {
        let before = |&(block, _): &(Block, usize)| {
            let mut above =
                std::iter::successors(Some(block), |&block| self.dominators.idom(block)).take(GUARD_DISTANCE);
            above.find_map(|block| if let [only] = self.cfg.predecessors(block) { Some(*only) } else { None })
        };
        let mut edges = std::iter::successors(Some(edge), before).take(GUARD_DISTANCE);
        test.is_always_true()
            || edges.any(|(block, index)| match self.function[block].end {
                Terminator::Branch(condition, _) => {
                    Test::of(self.function, condition, index == 0).is_some_and(|known| known.implies(test))
                }
                _ => false,
            })
    }
}

/// Rewrites the test of a counter against a constant as a test of its next value, and an inequality as a bound.
fn of_next(function: &Function, test: Test, param: Value, first: Value, next: Value) -> Option<Test> {
    let data = &function[next];
    let (Op::Binary(op), &[previous, step]) = (data.op, &data.args[..]) else { return None };
    let step = function.as_constant(step).filter(|_| previous == param && data.ty == test.ty)?;
    let (ty, old, new) = (test.ty, Side::Value(param, None), Side::Value(next, None));
    let signed = |bits| i128::from(ty.signed(bits));
    let fitting = |number: i128| {
        (signed(number as u64 & ty.mask()) == number).then_some(Side::Constant(number as u64 & ty.mask()))
    };
    let start = function.as_constant(first).map(signed);
    // Whether the counter rises to this bound from a constant, and so is never negative.
    let rises_to = |bound| signed(step) > 0 && start.is_some_and(|start| (0..=signed(bound)).contains(&start));
    let is_exact = data.flags.has(Flags::NO_SIGNED_WRAP);
    let (op, a, b) = match (op, test.op, test.a, test.b) {
        (Binary::Add, Compare::SLt | Compare::ULt, counter, Side::Constant(bound))
            if counter == old && (rises_to(bound) || is_exact && test.op == Compare::SLt) =>
        {
            fitting(signed(bound) + 2 * signed(step))?;
            (Compare::SLt, new, fitting(signed(bound) + signed(step))?)
        }
        (Binary::Add, Compare::SLt, Side::Constant(bound), counter) if counter == old && is_exact => {
            (Compare::SLt, fitting(signed(bound) + signed(step))?, new)
        }
        (Binary::Add, Compare::Ne, counter, Side::Constant(end))
            if counter == new
                && rises_to(end)
                && start != Some(signed(end))
                && (signed(end) - start?) % signed(step) == 0 =>
        {
            (Compare::SLt, new, test.b)
        }
        (Binary::Add, Compare::ULt, Side::Constant(0), counter) if counter == old => {
            (Compare::Ne, new, Side::Constant(step))
        }
        (Binary::LShr, Compare::ULt, Side::Constant(bound), counter)
            if counter == old && step < ty.bits().into() && u64::from(bound.trailing_ones()) >= step =>
        {
            (Compare::ULt, Side::Constant(bound >> step), new)
        }
        _ => return None,
    };
    Some(Test { op, ty, a, b })
}

/// Makes the header a block that only tests, and gives the block that it leaves through. Adds to `lasts` that block,
/// with each value that the back edge passes and the header's parameter that holds it there.
fn move_test(function: &mut Function, rotated: &Rotated, lasts: &mut Vec<(Block, Value, Value)>) -> Block {
    let Rotated { header, latch, back, test } = *rotated;
    let (edges, position) = (function[latch].end.edges().to_vec(), function[latch].position);
    let (round, nexts) = (edges[back].clone(), &edges[back].args);
    function[latch].end = Terminator::Jump(round);
    let (body, exit) = (function.add_block(), function.add_block());
    function[body] = std::mem::take(&mut function[header]);
    function[header].unroll = std::mem::take(&mut function[body].unroll);
    function[exit].end = Terminator::Jump(edges[1 - back].clone());
    let params: Values = nexts.iter().map(|&next| function.add_param(header, function.ty(next))).collect();
    lasts.extend(nexts.iter().zip(&params).map(|(&next, &param)| (exit, next, param)));

    let at_start = |value| Some(nexts.iter().position(|&next| next == value).map_or(value, |at| params[at]));
    let test = test.replaced(function, at_start).unwrap_or(test);
    let mut builder = Builder { function, block: header, position };
    let condition = test.emit(&mut builder);
    builder.end(Terminator::Branch(condition, [Edge { block: body, args: params }, Edge::new(exit, &[])]));
    exit
}

/// A loop's body no longer dominates what follows the loop. This carries its values there through the header.
fn repair(function: &mut Function, lasts: &[(Block, Value, Value)]) {
    let cfg = Cfg::new(function);
    let (dominators, homes) = (Dominators::new(&cfg), homes(function, &cfg));
    let is_cut_off = |value: Value, block: Block| !dominators.dominates(homes[value], block);
    let (mut variables, mut carried) = (Variables::new(), FxHashMap::default());
    for &block in cfg.order() {
        let arguments = function[block].body.iter().flat_map(|&user| function[user].args.iter().copied());
        for value in arguments.chain(function[block].end.uses()).filter(|&value| is_cut_off(value, block)) {
            carried.entry(value).or_insert_with(|| {
                let variable = variables.declare(function.ty(value));
                variables.define(homes[value], variable, value);
                variable
            });
        }
    }
    for &(exit, value, param) in lasts {
        if let Some(&variable) = carried.get(&value) {
            variables.define(exit, variable, param);
        }
    }
    for &block in cfg.order() {
        let mut reach = |function: &mut Function, value: &mut Value| {
            if is_cut_off(*value, block) {
                *value = variables.read(function, block, carried[value]);
            }
        };
        for user in function[block].body.clone() {
            let mut args = std::mem::take(&mut function[user].args);
            args.iter_mut().for_each(|arg| reach(function, arg));
            function[user].args = args;
        }
        let mut end = std::mem::take(&mut function[block].end);
        end.uses_mut().for_each(|value| reach(function, value));
        function[block].end = end;
    }
    variables.finish(function).apply(function);
}
