//! Proves that no trip of a vector writes a byte that another one reads or writes.
//!
//! There is one exception, as in `x[i] = x[i + 1]`: a trip may overwrite what an earlier one has read, if that load comes
//! before the store on every path. All lanes then load before any stores.

use ochre_ir::analysis::neighbours::moved_type;
use ochre_ir::analysis::{Address, ControlFlow, Shapes};
use ochre_ir::{Function, Op, Space, Value};

/// Each store is compared with each access.
const MOST_PAIRS: usize = 20_000;

/// The function has one loop, in which each access runs once. `shapes` are those of `probe`, a copy of it.
pub fn trips_are_apart(function: &Function, probe: &Function, shapes: &Shapes, lanes: u16) -> bool {
    let flow = ControlFlow::new(function);
    let (in_order, blocks) =
        (flow.cfg.order().iter().flat_map(|&it| &function[it].body), flow.defining_blocks(function));
    let touches = Vec::from_iter(in_order.filter_map(|&access| Touch::new(function, shapes, probe, access)));
    let stores = || touches.iter().enumerate().filter(|(_, touch)| touch.writes);
    let is_apart = |(place, store): (usize, &Touch)| {
        touches.iter().enumerate().all(|(other_place, other)| {
            let dominates = flow.dominators.dominates(blocks[other.instruction], blocks[store.instruction]);
            !store.may_meet(other, lanes, !other.writes && other_place < place && dominates)
        })
    };
    stores().count() * touches.len() <= MOST_PAIRS && stores().all(is_apart)
}

/// An access to memory that may change.
struct Touch {
    instruction: Value,
    writes: bool,
    space: Option<Space>,
    alias_class: u16,
    address: Address,
    /// The bytes from lane to lane.
    step: Option<i64>,
    size: i64,
}

impl Touch {
    fn new(function: &Function, shapes: &Shapes, probe: &Function, instruction: Value) -> Option<Touch> {
        let data = &function[instruction];
        let (Op::Load(access) | Op::Store(access)) = data.op else { return None };
        (!access.invariant).then(|| Touch {
            instruction,
            writes: data.op.writes_memory(),
            space: function.ty(data.args[0]).space().filter(|&space| space != Space::Generic),
            alias_class: access.alias_class,
            address: Address::of(function, data.args[0]),
            step: shapes[probe[instruction].args[0]].step(),
            size: moved_type(function, instruction).bytes() as i64,
        })
    }

    /// Whether the two may share a byte when different lanes make them. With `later_only`, the other's lane is higher.
    fn may_meet(&self, other: &Touch, lanes: u16, later_only: bool) -> bool {
        let spaces_differ = self.space.zip(other.space).is_some_and(|(own, theirs)| own != theirs);
        let classes_differ = self.alias_class != other.alias_class && self.alias_class != 0 && other.alias_class != 0;
        if spaces_differ || classes_differ {
            return false;
        }
        let step = self.step.filter(|_| self.step == other.step);
        let distance = self.address.distance_to(&other.address).filter(|distance| distance.terms.is_empty());
        let Some((step, distance)) = step.zip(distance) else { return true };
        (1..i64::from(lanes)).flat_map(|apart| [apart, -apart]).filter(|&apart| apart > 0 || !later_only).any(|apart| {
            let start = distance.constant.wrapping_add(apart.wrapping_mul(step));
            -other.size < start && start < self.size
        })
    }
}
