//! A rough account of what makes each value change. It decides only the form of sums, never their value.

use cranelift_entity::SecondaryMap;
use ochre_ir::{Binary, Cast, Function, Id, Op, Space, Value};

use crate::loops::Flow;

/// How a value differs between work-items.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Spread {
    #[default]
    Uniform,
    /// Only between rows, which a vector seldom crosses.
    ByRow,
    /// By a stride along the first dimension.
    Strided,
    Irregular,
    /// It comes from memory, at an address that differs.
    Loaded,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Dependence {
    /// The depth of the innermost loop in which it changes.
    pub depth: u32,
    pub spread: Spread,
}

pub(crate) struct Dependences(SecondaryMap<Value, Dependence>);

impl Dependences {
    pub fn new(function: &Function, flow: &Flow) -> Dependences {
        let mut all: SecondaryMap<Value, Dependence> = SecondaryMap::new();
        function[Function::ENTRY].params.iter().for_each(|&param| all[param].spread = Spread::Irregular);
        for &block in flow.cfg.order() {
            let here = flow.loops.innermost(block).map_or(0, |around| flow.loops.depth(around));
            function[block].params.iter().for_each(|&param| all[param].depth = here);
            for &value in &function[block].body {
                let data = &function[value];
                let depth = data.args.iter().map(|&arg| all[arg].depth).max().unwrap_or(0).min(here);
                let spread = data.args.iter().map(|&arg| all[arg].spread).max().unwrap_or_default();
                let is_private = || function.ty(data.args[0]).space() == Some(Space::Private);
                let spread = match data.op {
                    Op::Id(Id::Group, _) => Spread::Uniform,
                    Op::Id(_, dim) => [Spread::Strided, Spread::ByRow][usize::from(dim > 0)],
                    Op::Load(_) if spread <= Spread::ByRow && !is_private() => spread,
                    op if !op.is_pure() => Spread::Loaded,
                    Op::PtrAdd | Op::Cast(Cast::Trunc | Cast::SExt | Cast::ZExt) => spread,
                    Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl) => spread,
                    _ if spread == Spread::Strided => Spread::Irregular,
                    _ => spread,
                };
                let is_fixed = data.op.is_pure() || matches!(data.op, Op::Load(access) if access.invariant);
                all[value] = Dependence { depth: if is_fixed { depth } else { here }, spread };
            }
            for edge in function[block].end.edges().iter().filter(|e| flow.cfg.rank(e.block) > flow.cfg.rank(block)) {
                for (&param, &arg) in function[edge.block].params.iter().zip(&edge.args) {
                    all[param].spread = all[param].spread.max(all[arg].spread);
                }
            }
        }
        Dependences(all)
    }

    pub fn of(&self, value: Value) -> Dependence {
        self.0[value]
    }
}
