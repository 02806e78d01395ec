//! Chooses the versions in which a region is compiled.
//!
//! The *plain* version runs one vector, under a mask if vectors may be partly filled, and serves everywhere. At full
//! effort an *interior* version runs a whole tile of full vectors, and may assume more, which a guard tests beforehand.

mod assume;
mod bound;
mod rows;
mod slice;

use cranelift_entity::EntityRef;
use ochre_explain::{Branch, position_of_test};
use ochre_ir::analysis::instructions;
use ochre_ir::edit::run_only_if;
use ochre_ir::launch::SMALL_OBJECT;
use ochre_ir::{Compare, Effort, Function, IrStage, Optimization, Type, debug_verify};

use crate::Config;
use crate::explain::remark::{self, Remark};
use crate::lower::arrangement::{Arrangement, Walk};
use crate::lower::inputs::{self, Input};
use crate::mask::{Masked, analyse, find_shapes};
use crate::model::tiling;
use crate::regions::{Region, RegionId};
use crate::schedule::{Tile, Tiling};
use crate::survey::small::SmallObjects;

/// No device has larger work-groups.
const LARGEST_GROUP: u64 = 1 << 20;
/// The most instructions in a region that gets two vectors at quick effort.
const LONGEST_QUICK_TILE: usize = 64;

pub struct Planner<'a> {
    pub arrangement: &'a Arrangement,
    pub small: &'a SmallObjects<'a>,
    pub config: Config<'a>,
    /// Work-items have to run one after another.
    pub in_turn: bool,
    /// The type of the atomic additions that are deferred.
    pub defers: Option<Type>,
    pub has_loops: bool,
    /// The kernel has gathers and loops.
    pub may_walk_rows: bool,
    /// One work-item's loops have vectors that wait for each other, so even quick code needs a tile.
    pub waits_for_vectors: bool,
    /// It calls long functions over wide vectors, whose chains of instructions the model does not see.
    pub has_wide_callees: bool,
    /// The loops run one row at a time.
    pub in_strips: bool,
}

pub enum Plan {
    /// One work-item stands for all.
    Once(Box<Masked>),
    Tiled(Box<Tiled>),
}

pub struct Tiled {
    pub interior: Option<Interior>,
    /// Absent if the interior version covers everything.
    pub plain: Option<Masked>,
    /// Each gives a position, in the row or among the rows, from which on work-items do nothing.
    pub bounds: [Option<Masked>; 2],
}

pub struct Interior {
    pub tile: Tile,
    pub body: Masked,
    /// Tells whether any work-item of the tile breaks an assumption.
    pub guard: Option<Masked>,
}

impl Planner<'_> {
    pub fn plan(&self, id: RegionId, region: &Region) -> Plan {
        let single = Tile::single(self.arrangement.lanes);
        if self.config.allows(Optimization::UniformRegions) && region.is_uniform() {
            return Plan::Once(Box::new(self.mask(region.function.clone(), Tile::single(1))));
        }
        let bounds = [0, 1].map(|axis| self.bound(&region.function, axis));
        if bounds[0].is_some() && self.arrangement.walk != Walk::Range {
            remark::note(position_of_test(&region.function, Function::ENTRY), Remark::Branch(Branch::Bound));
        }
        let wanted = self.config.schedule.tiling(id.index()).or_else(|| self.quick_tiling(&region.function));
        let has_interior = wanted
            .map_or(self.config.effort == Effort::Full || self.waits_for_vectors, |tiling| tiling != Tiling::Plain);
        let interior = (has_interior && !self.in_turn).then(|| self.interior(&region.function, wanted)).flatten();
        let covers = |interior: &Interior| interior.guard.is_none() && self.is_divided_by(interior.tile);
        let plain = (!interior.as_ref().is_some_and(covers)).then(|| {
            let mut function = region.function.clone();
            if !self.arrangement.fills_vectors() {
                let [lane, filled] = [Input::Lane, Input::Filled].map(|input| input.of(&function));
                run_only_if(&mut function, |builder| builder.compare(Compare::SLt, lane, filled));
            }
            remark::unless(interior.is_some(), || self.mask(function, single))
        });
        Plan::Tiled(Box::new(Tiled { interior, plain, bounds }))
    }

    /// Quick code has no interior version, unless it would gather rows that one could load whole, or is short and would
    /// wait for itself round a loop.
    fn quick_tiling(&self, region: &Function) -> Option<Tiling> {
        let (lanes, length) = (self.arrangement.lanes, instructions(region).len());
        let may_overlap = self.has_loops && self.arrangement.walk == Walk::Range && length <= LONGEST_QUICK_TILE;
        let may_gain = self.config.effort == Effort::Quick && (self.may_walk_rows || may_overlap) && lanes > 1;
        let (mut probe, tile) = (may_gain.then(|| region.clone())?, Tile { lanes, along: 2, across: 1 });
        let (flow, shapes, _) = find_shapes(&mut probe, inputs::shapes(self.arrangement, tile), tile);
        let mut unrolled = probe.clone();
        if self.may_walk_rows
            && self.config.allows(Optimization::UnrollRows)
            && rows::unroll(&mut unrolled, &flow, &shapes)
        {
            return Some(Tiling::Interior { along: 1, across: 1 });
        }
        let overlaps = may_overlap && tiling::waits_for_itself(&probe, &flow, &shapes, lanes, self.config.machine);
        overlaps.then_some(Tiling::Interior { along: 2, across: 1 })
    }

    fn bound(&self, region: &Function, axis: usize) -> Option<Masked> {
        let extent = match self.arrangement.walk {
            _ if !self.config.allows(Optimization::RowBounds) => return None,
            // Most ranges only just pass such a test, so quick code does not look.
            Walk::Range if self.config.effort == Effort::Quick || !self.config.facts.small_range => return None,
            Walk::Range => SMALL_OBJECT,
            Walk::Rows | Walk::Linear => LARGEST_GROUP,
        };
        bound::find(region, axis, extent).map(|function| self.mask(function, Tile::single(1)))
    }

    fn interior(&self, region: &Function, wanted: Option<Tiling>) -> Option<Interior> {
        let lanes = self.arrangement.lanes;
        if self.arrangement.longest_row().is_some_and(|row| row < lanes.into()) {
            return None;
        }
        let (mut function, widest) = (region.clone(), Tile { lanes, along: 2, across: 2 });
        let params = inputs::shapes(self.arrangement, widest);
        let assume =
            || assume::simplify_for_interior(&mut function, params.clone(), self.arrangement, self.config.machine);
        let guard = self.config.allows(Optimization::EdgeTests).then(assume).flatten();
        let (flow, shapes, _) = find_shapes(&mut function, params.clone(), widest);
        if lanes > 1 && self.config.allows(Optimization::UnrollRows) && rows::unroll(&mut function, &flow, &shapes) {
            debug_verify(&function, IrStage::WorkItem, "unroll-rows");
            ochre_opt::simplify(&mut function);
        }
        let tile = if let Some(Tiling::Interior { along, across }) = wanted {
            Tile { lanes, along, across: if self.in_strips { 1 } else { across } }
        } else if self.has_wide_callees && self.arrangement.longest_row() != Some(1) && !self.config.facts.few_items {
            Tile { lanes, along: 2, across: 1 }
        } else {
            let mut probe = function.clone();
            let (flow, shapes, _) = analyse(&mut probe, params, widest, self.small);
            tiling::choose(&probe, &flow, &shapes, self.arrangement, self.config.machine, self.in_strips)
        };
        let guard = guard.map(|guard| self.mask(guard, tile));
        Some(Interior { tile, body: self.mask(function, tile), guard })
    }

    /// Whether whole tiles cover all that the kernel may be asked to run.
    pub fn is_divided_by(&self, tile: Tile) -> bool {
        let divides = |[row, rows, _]: [u32; 3]| {
            row.is_multiple_of((tile.lanes * tile.along).into()) && rows.is_multiple_of(tile.across.into())
        };
        tile == Tile::single(1) || self.arrangement.group_extents().is_some_and(divides)
    }

    fn mask(&self, function: Function, tile: Tile) -> Masked {
        Masked::new(function, inputs::shapes(self.arrangement, tile), tile, self.small, self.config)
    }
}

impl Plan {
    pub fn tiling(&self) -> Tiling {
        self.tile().map_or(Tiling::Plain, |Tile { along, across, .. }| Tiling::Interior { along, across })
    }

    /// The tile of the interior version.
    pub fn tile(&self) -> Option<Tile> {
        let Plan::Tiled(tiled) = self else { return None };
        tiled.interior.as_ref().map(|interior| interior.tile)
    }
}
