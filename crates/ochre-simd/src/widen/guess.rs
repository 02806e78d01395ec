//! Accesses whose lanes are probably in order, as after clamping or wrapping round: a test picks the cheap form.
//!
//! Each form takes time to compile, so quick effort tests only for the commonest: a load of one run of neighbours.

use ochre_ir::analysis::likely;
use ochre_ir::{Access, Binary, Compare, Effort, Op, Optimization, Type, Value, Values};
use smallvec::smallvec;

use super::gather::gather;
use super::memory::{Indexed, element, load_masked};
use super::{Mask, Widener};

/// The active lanes that are not where one lane and a step would put them, and where that puts lane 0.
struct Run {
    astray: Value,
    first: Value,
}

impl Widener<'_> {
    /// The bytes between the lanes of an address that varies, in most vectors.
    pub(super) fn likely_step(&self, address: Value) -> Option<i64> {
        (self.out.allows(Optimization::LikelyStrides) && self.shapes[address].is_varying())
            .then(|| likely::address_step(self.source, self.shapes, address))
            .flatten()
    }

    /// Runs one of two stretches of code, and gives the values of the one that ran.
    pub(super) fn either(&mut self, condition: Value, mut arm: impl FnMut(&mut Self, bool) -> Values) -> Values {
        let mut fork = self.out.open_either(condition);
        while let Some(taken) = self.out.next_arm(&mut fork) {
            let values = arm(self, taken);
            self.out.close_arm(&fork, &values);
        }
        self.out.close_either(fork)
    }

    fn run_through(&mut self, lane: u16, at: Indexed, step: i64, mask: Value) -> Run {
        let (step, known) = (step / i64::from(at.scale), self.out.extract(at.index, lane.into()));
        let first = self.out.b().binary_with_constant(Binary::Sub, known, (step * i64::from(lane)) as u64);
        let expected = self.out.strided(self.out.block, first, step, self.tile.lanes);
        let astray = self.out.b().compare(Compare::Ne, at.index, expected);
        Run { astray: self.out.b().binary(Binary::And, astray, mask), first: element(self.out, at, first) }
    }

    fn is_empty(&mut self, mask: Value) -> Value {
        let any = self.out.reduce(Binary::Or, mask);
        self.out.b().not(any)
    }

    /// Whether the active lanes are `step` bytes apart from lane 0 on, and the address of that lane.
    pub(super) fn test_order(&mut self, at: Indexed, step: i64, mask: Value) -> (Value, Value) {
        let run = self.run_through(0, at, step, mask);
        (self.is_empty(run.astray), run.first)
    }

    /// Loads single elements that are probably neighbours.
    pub(super) fn load_in_runs(&mut self, at: Indexed, ty: Type, mask: Mask, access: Access) -> Value {
        let (lanes, size) = (self.mask_vector(mask), ty.lane().bytes() as i64);
        let head = self.run_through(0, at, size, lanes);
        let is_one_run = self.is_empty(head.astray);
        let loaded = self.either(is_one_run, |this, is_one_run| {
            smallvec![match mask {
                Mask::All if is_one_run => this.out.b().load(ty, head.first, access),
                _ if is_one_run => load_masked(this.out, ty, head.first, lanes, access),
                _ => this.load_two_runs(&head, at, ty, lanes, access),
            }]
        });
        loaded[0]
    }

    /// Where a row ends inside the vector, the last lane's run has the rest.
    fn load_two_runs(&mut self, head: &Run, at: Indexed, ty: Type, lanes: Value, access: Access) -> Value {
        if self.out.effort == Effort::Quick || !self.out.machine.masks_loads(ty) {
            return gather(self.out, ty, at, lanes, access);
        }
        let tail = self.run_through(self.tile.lanes - 1, at, ty.lane().bytes() as i64, head.astray);
        let is_two_runs = self.is_empty(tail.astray);
        let loaded = self.out.either(is_two_runs, |out, is_two_runs| {
            if !is_two_runs {
                return smallvec![gather(out, ty, at, lanes, access)];
            }
            let in_head = out.b().binary(Binary::Xor, lanes, head.astray);
            let [early, late] = [(head.first, in_head), (tail.first, head.astray)]
                .map(|(first, mask)| out.b().emit(Op::MaskedLoad(access), ty, &[first, mask]));
            smallvec![out.b().select(head.astray, late, early)]
        });
        loaded[0]
    }
}
