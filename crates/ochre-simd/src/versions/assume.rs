//! Simplifies a region for the tiles in the interior of the range, where tests on the ids all go one way.
//!
//! `if (x < width)`, `if (x == 0)` and `clamp(x + dx, 0, last)` change their outcome at one place in a row, so most
//! tiles can run without them: with no masks, and with contiguous accesses. A guard evaluates them all beforehand.
//!
//! So only what can be computed before the region runs is assumed, and a wrong guess costs nothing but time.

use cranelift_entity::EntitySet;
use ochre_explain::Branch;
use ochre_ir::analysis::{OrderedFlow, Shape, Shapes, Spread, likely};
use ochre_ir::{Binary, Block, Compare, Function, Op, Replacements, Terminator, Type, Value};

use crate::Machine;
use crate::explain::remark::{self, Remark};
use crate::lower::arrangement::{Arrangement, Walk};
use crate::lower::inputs::Input;
use crate::mask::find_shapes;
use crate::model::cost;
use crate::schedule::Tile;
use crate::versions::slice::{Precomputable, Slice};

/// Keeps the guard cheap.
const MOST_ASSUMPTIONS: usize = 48;

enum Assumption {
    /// A condition has this value.
    Is(Value, bool),
    /// A minimum or maximum gives this argument.
    Gives(Value, Value),
}

/// Simplifies the function, and returns the guard: whether any work-item breaks an assumption.
pub fn simplify_for_interior(
    function: &mut Function,
    params: Vec<Shape>,
    arrangement: &Arrangement,
    machine: &Machine,
) -> Option<Function> {
    let (flow, shapes, _) = find_shapes(function, params, Tile { lanes: arrangement.lanes, along: 2, across: 2 });
    let guesser = Guesser {
        function,
        flow: &flow,
        shapes: &shapes,
        precomputable: Precomputable::new(function),
        arrangement,
        machine,
    };
    let mut seen = EntitySet::new();
    let all = flow.order.iter().flat_map(|&block| guesser.assumptions(block));
    let new = all.filter(|(Assumption::Is(value, _) | Assumption::Gives(value, _))| seen.insert(*value));
    let assumptions: Vec<Assumption> = new.take(MOST_ASSUMPTIONS).collect();
    let guard = guard(function, &assumptions);
    let mut replacements = Replacements::new();
    for assumption in assumptions {
        let (Assumption::Is(tested, _) | Assumption::Gives(tested, _)) = assumption;
        remark::note(function[tested].position, Remark::Branch(Branch::Assumed));
        match assumption {
            Assumption::Is(condition, holds) => {
                replacements.insert(condition, function.constant(Type::BOOL, holds.into()))
            }
            Assumption::Gives(value, argument) => replacements.insert(value, argument),
        }
    }
    replacements.apply(function);
    ochre_opt::simplify(function);
    guard
}

fn guard(function: &Function, assumptions: &[Assumption]) -> Option<Function> {
    let mut slice = Slice::new(function, Type::BOOL);
    let broken = assumptions.iter().map(|assumption| match *assumption {
        Assumption::Is(condition, holds) => {
            let condition = slice.copy(condition);
            if holds { slice.builder().not(condition) } else { condition }
        }
        Assumption::Gives(value, argument) => {
            let (value, argument) = (slice.copy(value), slice.copy(argument));
            slice.builder().compare(Compare::Ne, value, argument)
        }
    });
    let broken: Vec<Value> = broken.collect();
    let mut builder = slice.builder();
    let any = broken.into_iter().reduce(|any, one| builder.binary(Binary::Or, any, one))?;
    let anywhere = builder.emit(Op::Reduce(Binary::Or), Type::BOOL, &[any]);
    Some(slice.returning(anywhere))
}

struct Guesser<'a> {
    function: &'a Function,
    flow: &'a OrderedFlow,
    shapes: &'a Shapes,
    precomputable: Precomputable,
    arrangement: &'a Arrangement,
    machine: &'a Machine,
}

impl Guesser<'_> {
    fn assumptions(&self, block: Block) -> impl Iterator<Item = Assumption> {
        let in_body = self.function[block].body.iter().filter_map(|&value| self.about_instruction(value));
        in_body.chain(self.about_branch(block))
    }

    fn about_instruction(&self, value: Value) -> Option<Assumption> {
        let data = &self.function[value];
        let is_fixed = |value: Value| !self.shapes[value].spread().any();
        let is_index = |value: Value| likely::step(self.function, self.shapes, value).is_some_and(|step| step != 0);
        match (data.op, &data.args[..]) {
            (Op::Binary(Binary::SMin | Binary::SMax | Binary::UMin | Binary::UMax), &[a, b]) => {
                let (index, bound) = if is_fixed(a) { (b, a) } else { (a, b) };
                (is_fixed(bound) && is_index(index) && self.is_worth_testing(value))
                    .then_some(Assumption::Gives(value, index))
            }
            (Op::Select, &[condition, a, b]) if self.is_edge_test(condition) && self.is_worth_testing(condition) => {
                let by_arms = match (is_index(a), is_index(b)) {
                    (true, true) => self.is_unwrapped(a, b),
                    (first, second) => (first != second).then_some(first),
                };
                self.usual_value(condition).or(by_arms).map(|holds| Assumption::Is(condition, holds))
            }
            _ => None,
        }
    }

    /// Of `x + 1` and `x + 1 - width`, whether `a` is the former: the index that has not been wrapped round.
    fn is_unwrapped(&self, a: Value, b: Value) -> Option<bool> {
        let moved_from = |value: Value| {
            let data = &self.function[value];
            let is_sum = matches!(data.op, Op::Binary(Binary::Add | Binary::Sub));
            (is_sum && !self.shapes[data.args[1]].spread().any()).then(|| (data.args[0], data.args[1]))
        };
        let size = |by: Value| Some(self.function.ty(by).signed(self.function.as_constant(by)?).unsigned_abs());
        match (moved_from(a), moved_from(b)) {
            (_, Some((base, _))) if base == a => Some(true),
            (Some((base, _)), _) if base == b => Some(false),
            (Some((base, by)), Some((same, other))) if base == same => Some(size(by)? < size(other)?),
            _ => None,
        }
    }

    fn about_branch(&self, block: Block) -> Option<Assumption> {
        let Terminator::Branch(condition, edges) = &self.function[block].end else { return None };
        if !self.is_edge_test(*condition) || !self.is_worth_testing(*condition) {
            return None;
        }
        let [then, otherwise] = edges.each_ref().map(|edge| self.work_behind(edge.block));
        Some(Assumption::Is(*condition, self.usual_value(*condition).unwrap_or(then >= otherwise)))
    }

    /// The cost of what runs only if an edge to this block is taken.
    fn work_behind(&self, block: Block) -> f32 {
        if self.flow.cfg.predecessors(block).len() > 1 {
            return 0.0;
        }
        let blocks = self.flow.order[self.flow.subtree(block)].iter().take(64);
        blocks.map(|&block| cost::of_skipping(self.function, self.shapes, block, self.machine)).sum()
    }

    /// Whether a condition is made of comparisons of numbers that rise or fall steadily with the ids.
    fn is_edge_test(&self, condition: Value) -> bool {
        let data = &self.function[condition];
        let is_steady = |&arg: &Value| self.function.ty(arg).is_int() && !self.shapes[arg].is_varying();
        self.precomputable.contains(self.function, condition)
            && match data.op {
                Op::Compare(_) => data.args.iter().all(|arg| is_steady(arg) && self.is_affine(*arg)),
                Op::Binary(_) | Op::Select => data.args.iter().all(|&arg| self.is_edge_test(arg)),
                _ => !self.shapes[condition].spread().any(),
            }
    }

    /// Rules out numbers that repeat along the range, such as `y % 2`.
    fn is_affine(&self, value: Value) -> bool {
        let data = &self.function[value];
        let is_linear = matches!(
            data.op,
            Op::Param | Op::Cast(_) | Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl)
        );
        !self.shapes[value].spread().any() || (is_linear && data.args.iter().all(|&arg| self.is_affine(arg)))
    }

    fn is_worth_testing(&self, value: Value) -> bool {
        let (spread, lanes) = (self.shapes[value].spread(), u64::from(self.arrangement.lanes));
        // A test of the local id alone, in a group of short rows, splits too many of its tiles.
        let has_interior = self.arrangement.walk == Walk::Range
            || self.uses_group(value)
            || (!spread.has(Spread::ACROSS) && self.arrangement.longest_row().is_some_and(|row| row >= 4 * lanes));
        self.precomputable.contains(self.function, value) && spread.any() && has_interior
    }

    fn uses_group(&self, value: Value) -> bool {
        self.precomputable.contains(self.function, value)
            && ((0..3).any(|dim| Input::Group(dim).of(self.function) == value)
                || self.function[value].args.iter().any(|&arg| self.uses_group(arg)))
    }

    /// What a condition is for nearly all work-items, if its form tells: an id seldom equals something.
    fn usual_value(&self, condition: Value) -> Option<bool> {
        let data = &self.function[condition];
        let both = || [0, 1].map(|at| self.usual_value(data.args[at]));
        match data.op {
            Op::Const(bits) => Some(bits == 1),
            _ if !self.shapes[condition].spread().any() => None,
            Op::Compare(Compare::Eq) => Some(false),
            Op::Compare(Compare::Ne) => Some(true),
            Op::Binary(op @ (Binary::And | Binary::Or)) => {
                let (decisive, sides) = (op == Binary::Or, both());
                sides.contains(&Some(decisive)).then_some(decisive).or(sides[0].and(sides[1]))
            }
            Op::Binary(Binary::Xor) => both().into_iter().try_fold(false, |all, side| Some(all ^ side?)),
            _ => None,
        }
    }
}
