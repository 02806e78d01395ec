//! Finds the instructions that were one operation on a vector: they follow each other, with one position in the source.

use ochre_ir::analysis::neighbours::moved_type;
use ochre_ir::{Binary, Block, Function, Op, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::{Members, Parts};

const LENGTHS: [usize; 4] = [16, 8, 4, 2];

/// Those of vectors of at least so many bytes.
pub fn find(function: &Function, block: Block, parts: &Parts, least_bytes: u64) -> Vec<Members> {
    let operations = function[block].body.iter().copied().filter(|&value| function[value].op != Op::PtrAdd);
    let operations: Vec<Value> = operations.collect();
    let mut seeds = Vec::new();
    for run in operations
        .chunk_by(|&a, &b| parts[a] == parts[b] && is_same_operation(function, a, b))
        .filter(|run| run.len() > 1)
    {
        let data = &function[run[0]];
        let widths = data.args.iter().filter(|_| !data.op.reads_memory()).map(|&arg| function.ty(arg));
        let widths = widths.chain([moved_type(function, run[0])]).filter(|ty| ty.is_int() || ty.is_float());
        let bytes = widths.map(|ty| ty.bytes()).max().unwrap_or(0);
        let length = LENGTHS.into_iter().find(|&length| run.len().is_multiple_of(length));
        // A load is worth packing only for the sake of what uses it.
        let length = length.filter(|&length| length as u64 * bytes >= least_bytes && !data.op.reads_memory());
        seeds.extend(length.into_iter().flat_map(|length| run.chunks(length)).map(Members::from));
    }
    seeds
}

/// The instructions that ask whether any or all of some like comparisons hold, each with those. Longer chains come first.
pub fn tests(function: &Function, block: Block, least_bytes: u64) -> Vec<(Value, Members)> {
    let (mut leaves, mut found) = (FxHashMap::<Value, Members>::default(), Vec::new());
    for &value in function[block].body.iter().filter(|&&value| function.ty(value) == Type::BOOL) {
        let data = &function[value];
        let of_operand = |operand: Value| match function[operand].op {
            Op::Compare(_) => Some(smallvec![operand]),
            op => leaves.get(&operand).filter(|_| op == data.op).cloned(),
        };
        if matches!(data.op, Op::Binary(Binary::And | Binary::Or))
            && let [Some(mut all), Some(more)] = [0, 1].map(|at| of_operand(data.args[at]))
            && all.len() + more.len() <= LENGTHS[0]
            && is_alike(function, all[0], more[0])
        {
            all.extend(more);
            all.sort_unstable();
            let bytes = all.len() as u64 * function.ty(function[all[0]].args[0]).bytes();
            found.extend((LENGTHS.contains(&all.len()) && bytes >= least_bytes).then(|| (value, all.clone())));
            leaves.insert(value, all);
        }
    }
    found.reverse();
    found
}

pub fn is_same_operation(function: &Function, first: Value, second: Value) -> bool {
    function[first].position == function[second].position && is_alike(function, first, second)
}

/// Whether one vector instruction can stand for both, given the right operands.
pub fn is_alike(function: &Function, first: Value, second: Value) -> bool {
    use Binary::{SDiv, SRem, UDiv, URem};
    let (a, b) = (&function[first], &function[second]);
    let is_number = |value: Value| {
        let ty = function.ty(value);
        !ty.is_vector() && (ty.is_int() || ty.is_float())
    };
    match (a.op, b.op) {
        (Op::Load(x), Op::Load(y)) | (Op::Store(x), Op::Store(y)) => {
            let ty = moved_type(function, first);
            !x.volatile
                && !y.volatile
                && (x.alias_class, x.invariant) == (y.alias_class, y.invariant)
                && ty == moved_type(function, second)
                && ty.bits() >= 8
                && is_number(a.args.get(1).copied().unwrap_or(first))
        }
        (Op::Binary(SDiv | UDiv | SRem | URem), _) => false,
        (Op::Unary(_) | Op::Binary(_) | Op::Fma | Op::Compare(_) | Op::Cast(_) | Op::Select, _) => {
            (a.op, a.ty, a.flags) == (b.op, b.ty, b.flags)
                && is_number(first)
                && a.args.iter().zip(&b.args).all(|(&x, &y)| is_number(x) && function.ty(x) == function.ty(y))
        }
        _ => false,
    }
}
