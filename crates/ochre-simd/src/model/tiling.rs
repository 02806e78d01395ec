//! The cost model that chooses how many vectors run at once, and whether vectors pay at all.
//!
//! Several vectors hide the latency of a chain of operations, and share the loads and arithmetic that do not differ
//! between them. They cost registers and code, and make it less likely that a divergent branch is skipped.

use cranelift_entity::SecondaryMap;
use ochre_ir::analysis::{Address, Counters, OrderedFlow, Shapes, Spread, neighbours};
use ochre_ir::{Block, Compare, Function, Op, Space, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::lower::arrangement::{Arrangement, Walk};
use crate::machine::Cost;
use crate::model::body::{LoopBody, axes_in_order, pressures};
use crate::model::calls::CallCosts;
use crate::model::inner::Gain;
use crate::model::{cost, inner};
use crate::schedule::{MOST_VECTORS, Tile};
use crate::{Machine, components};

// These weigh what no table can tell. They are estimates, and `bench/schedules.py` shows how far the choices that they
// lead to are from the best.

/// The share of a range of unknown size that lies at its edge.
const EDGE_SHARE: f32 = 0.05;
/// A tile of twice the vectors takes twice as long to compile, so it has to bring the time under this share.
const LARGER_TILE_GAIN: f32 = 0.92;
/// Two vectors that take less than so many times as long as one are worth compiling even at quick effort.
const NEARLY_FREE: f32 = 1.5;
/// The most instructions in a region's interior version, to bound the time to compile it.
const LARGEST: f32 = 4000.0;
/// The most work-items in a tile if their vectors fill the registers. Until those are packed, the code is very long.
const MOST_WIDE_ITEMS: u16 = 4;
/// Stepping from tile to tile, in cycles.
const TILE_STEP: f32 = 1.0;
/// How much more a vector runs of a divergent branch, and of a divergent loop, than its work-items do on average.
const BRANCH_WASTE: f32 = 1.1;
const LOOP_WASTE: f32 = 1.7;
/// What each doubling of the vectors in step adds to that.
const WASTE_PER_DOUBLING: f32 = 0.07;
/// What a value in memory adds to an instruction, as a share of its time.
const SPILL_PENALTY: f32 = 1.5;
/// What a tile leaves of the time of single work-items whose loops work on vectors.
const OVERLAPPED_SHARE: f32 = 0.4;
/// What a vector waits for each buffer that it passes through once, in cycles. No tile shortens that.
const BUFFER_WAIT: f32 = 4.0;

pub fn choose(
    function: &Function,
    flow: &OrderedFlow,
    shapes: &Shapes,
    arrangement: &Arrangement,
    machine: &'static Machine,
    one_row: bool,
) -> Tile {
    let mut model = Model::new(function, flow, shapes, arrangement.lanes, machine, None);
    let single = Tile::single(arrangement.lanes);
    if arrangement.lanes == 1 && !model.suits_tiles_of_one_lane(function, flow) {
        return single;
    }
    model.wait = BUFFER_WAIT * f32::from(arrangement.lanes) / 16.0 * buffers_passed(function, flow, shapes) as f32;
    let [row, rows] = arrangement.longest();
    let rows = if one_row { Some(1) } else { rows };
    // The share of the work that is left to the plain version, at the edge of the range.
    let left_over = |extent: Option<u64>, step: u16| match extent {
        _ if step == 1 => 0.0,
        Some(extent) if arrangement.walk != Walk::Range && extent % u64::from(step) != 0 => 1.0,
        Some(extent) => (extent % u64::from(step)) as f32 / extent as f32,
        None if arrangement.walk == Walk::Range => EDGE_SHARE,
        None => 1.0,
    };
    let plain = model.cost(single).unwrap_or(0.0);
    let (mut best, is_crowded) = ((single, plain), cost::crowds_cache(function, flow, shapes, machine));
    for vectors in (1..=MOST_VECTORS.ilog2()).map(|power| 1 << power) {
        let tiles =
            (0..=u16::ilog2(vectors)).map(|power| Tile { along: vectors >> power, across: 1 << power, ..single });
        let costs = tiles.filter(|tile| tile.along == 1 || !is_crowded).filter_map(|tile| {
            let along = if tile.along > 1 { left_over(row, tile.lanes * tile.along) } else { 0.0 };
            let edge = (along + left_over(rows, tile.across)).min(1.0);
            Some((tile, model.cost(tile)? * (1.0 - edge) + plain * edge))
        });
        best = costs
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .filter(|&(_, cost)| cost < LARGER_TILE_GAIN * best.1)
            .unwrap_or(best);
    }
    best.0
}

/// Whether a vector spends most of its time waiting for its own results, so that a second would be nearly free.
pub fn waits_for_itself(
    function: &Function,
    flow: &OrderedFlow,
    shapes: &Shapes,
    lanes: u16,
    machine: &'static Machine,
) -> bool {
    let (model, single) = (Model::new(function, flow, shapes, lanes, machine, None), Tile::single(lanes));
    model.cycles(Tile { along: 2, ..single }) < NEARLY_FREE * model.cycles(single)
}

fn is_global_access(function: &Function, value: Value) -> bool {
    matches!(function[value].op, Op::Load(_) | Op::Store(_))
        && function.ty(function[value].args[0]).space() == Some(Space::Global)
}

pub fn is_global_store(function: &Function, value: Value) -> bool {
    is_global_access(function, value) && function[value].op.writes_memory()
}

fn stores_in_loop(function: &Function, flow: &OrderedFlow) -> bool {
    let in_loops = flow.order.iter().filter(|&&block| flow.loops.innermost(block).is_some());
    let mut values = in_loops.flat_map(|&block| &function[block].body);
    values.any(|&value| is_global_store(function, value))
}

/// How many buffers are read outside all loops at addresses that differ between lanes, and how many are written.
fn buffers_passed(function: &Function, flow: &OrderedFlow, shapes: &Shapes) -> usize {
    let outside = flow.order.iter().filter(|&&block| flow.loops.innermost(block).is_none());
    let accesses = outside.flat_map(|&block| &function[block].body).filter(|&&it| is_global_access(function, it));
    let moving = accesses.map(|&it| &function[it]).filter(|data| !shapes[data.args[0]].is_uniform());
    FxHashSet::from_iter(moving.map(|data| (Address::of(function, data.args[0]).root, data.op.writes_memory()))).len()
}

/// What one vector of so many work-items takes.
pub struct Estimate {
    pub cycles: f32,
    /// Those that one work-item runs in that time, callees aside.
    pub instructions: f32,
    /// With one lane: LLVM should make vectors of some loop.
    pub has_vector_loops: bool,
    /// With one lane: the cycles are those in a tile of several work-items.
    pub overlaps: bool,
}

pub fn estimate(
    (function, flow, shapes): &(Function, OrderedFlow, Shapes),
    lanes: u16,
    machine: &'static Machine,
    calls: &CallCosts,
) -> Estimate {
    let model = Model::new(function, flow, shapes, lanes, machine, Some(calls));
    let instructions = model.bodies.iter().map(|body| body.weight * body.work.len() as f32).sum();
    // One work-item's own vectors wait for each other, until a tile overlaps those of several.
    let overlaps =
        lanes == 1 && model.has_vector_loops() && !model.is_wide && model.suits_tiles_of_one_lane(function, flow);
    let cycles = model.cycles(Tile::single(lanes)) * if overlaps { OVERLAPPED_SHARE } else { 1.0 };
    Estimate { instructions, cycles, has_vector_loops: model.has_vector_loops(), overlaps }
}

pub struct LoopCost {
    /// How often the function is expected to run the loop's body, and what that takes each time.
    pub trips: f32,
    pub cycles: f32,
}

/// By their headers. The loops inside one do not count towards it.
pub fn loop_costs(
    (function, flow, shapes): &(Function, OrderedFlow, Shapes),
    lanes: u16,
    machine: &'static Machine,
    calls: &CallCosts,
) -> FxHashMap<Block, LoopCost> {
    let model = Model::new(function, flow, shapes, lanes, machine, Some(calls));
    let cost = |body: &LoopBody| LoopCost { trips: body.weight, cycles: model.trip_cycles(body, Tile::single(lanes)) };
    model.bodies.iter().filter_map(|body| Some((body.header?, cost(body)))).collect()
}

struct Model {
    bodies: Vec<LoopBody>,
    /// The cycles that each vector waits for memory.
    wait: f32,
    /// One lane, in a long function that works on vectors which fill the machine's.
    is_wide: bool,
    machine: &'static Machine,
}

impl Model {
    /// Without `calls`, each costs the same.
    fn new(
        function: &Function,
        flow: &OrderedFlow,
        shapes: &Shapes,
        lanes: u16,
        machine: &'static Machine,
        calls: Option<&CallCosts>,
    ) -> Model {
        let mut sharers: SecondaryMap<Value, f32> = SecondaryMap::with_default(1.0);
        let is_irregular = |base: Value, size: i64| {
            shapes[base].step().is_none_or(|step| step.unsigned_abs() > cost::DENSE_ELEMENTS * size as u64)
        };
        for group in flow.order.iter().flat_map(|&block| neighbours::find(function, block, is_irregular)) {
            let row = (machine.shuffle_bytes as usize / group.size as usize).min(4);
            for run in group.runs() {
                run.iter().for_each(|member| sharers[member.instruction] = run.len().min(row) as f32);
            }
        }
        let cost = |value| {
            let Cost { throughput, latency } = cost::of_vector(function, shapes, value, lanes, machine);
            if let (Op::Call(callee), Some(calls)) = (function[value].op, calls) {
                Cost { throughput: if lanes == 1 { calls[callee].scalar } else { calls[callee].vector }, latency }
            } else if lanes == 1 {
                cost::of_scalar(function, value, machine)
            } else {
                Cost { throughput: throughput / sharers[value], latency }
            }
        };
        let mut blocks = vec![Vec::new(); flow.loops.len() + 1];
        let mut cold: SecondaryMap<Block, bool> = SecondaryMap::new();
        for &block in &flow.order {
            cold[block] = function[block].cold
                || is_coincidence(function, flow, shapes, block)
                || flow.parent(block).is_some_and(|parent| cold[parent]);
            if !cold[block] {
                blocks[flow.loops.innermost(block).map_or(flow.loops.len(), |each| each.as_u32() as usize)].push(block);
            }
        }
        let counters = Counters::new(function, &flow.cfg, &flow.loops);
        let gains = if lanes == 1 { inner::gains(function, flow, &counters, machine) } else { FxHashMap::default() };
        let is_wide = lanes == 1 && components::is_long_and_wide([function], machine);
        let usual_gain = if is_wide { Gain::of_wide_vectors(machine) } else { Gain::NONE };
        let is_alone = lanes == 1 && (calls.is_some() || is_wide || gains.values().any(|gain| gain.throughput > 1.0));
        let bodies = blocks.iter().filter(|blocks| !blocks.is_empty()).map(|blocks| {
            let gain = flow.loops.innermost(blocks[0]).and_then(|each| gains.get(&each)).copied();
            let gain = gain.filter(|_| !is_wide).unwrap_or(usual_gain);
            let body = LoopBody::new(function, flow, shapes, &counters, blocks, &cost, is_alone);
            // A hash's words serve as operands from memory at little cost, unless its loop carries them through the latch.
            let latch = Vec::from_iter(flow.loops.innermost(blocks[0]).map(|each| flow.latch(each)));
            let counted = if is_wide { &latch } else { blocks };
            let packed = (gain.throughput > 1.0).then(|| pressures(function, shapes, counted, Some(machine)));
            LoopBody { gain, pressures: packed.unwrap_or_else(|| body.pressures.clone()), ..body }
        });
        Model { bodies: bodies.collect(), wait: 0.0, is_wide, machine }
    }

    fn has_vector_loops(&self) -> bool {
        self.bodies.iter().any(|body| body.gain.throughput > 1.0)
    }

    /// Several work-items at once would keep trips from becoming lanes, and multiply the streams through memory.
    fn suits_tiles_of_one_lane(&self, function: &Function, flow: &OrderedFlow) -> bool {
        self.is_wide || !(self.bodies.iter().any(|body| body.gain.latency > 1.0) || stores_in_loop(function, flow))
    }

    /// The cycles for each vector, unless the tile is out of the question.
    fn cost(&self, tile: Tile) -> Option<f32> {
        let work = || self.bodies.iter().flat_map(|body| &body.work);
        let size_of = |body: &LoopBody| {
            let copies: f32 = body.work.iter().map(|&(axes, ..)| f32::from(tile.on(axes).vectors())).sum();
            copies / body.gain.throughput
        };
        let size: f32 = self.bodies.iter().map(size_of).sum();
        // One lane has no masks to speak of.
        let needs_masks = tile.lanes == 1 && !self.is_wide && work().any(|&(_, _, control)| control.has(tile.spread()));
        let is_long_to_compile = self.is_wide && tile.vectors() > MOST_WIDE_ITEMS;
        let allowed = tile.vectors() == 1 || (size <= LARGEST && !needs_masks && !is_long_to_compile);
        allowed.then(|| self.cycles(tile) / f32::from(tile.vectors()) + self.wait)
    }

    fn cycles(&self, tile: Tile) -> f32 {
        TILE_STEP + self.bodies.iter().map(|body| body.weight * self.trip_cycles(body, tile)).sum::<f32>()
    }

    fn trip_cycles(&self, body: &LoopBody, tile: Tile) -> f32 {
        let (registers, costs) = (self.machine.vector_registers as f32, self.machine.costs);
        let copies = |axes: Spread| f32::from(tile.on(axes).vectors());
        // How much more is run, by work-items that would rather not, than if each went its own way.
        let waste = |spread: Spread, for_lanes: f32| {
            let lanes = if spread.has(Spread::LANES) && tile.lanes > 1 { for_lanes } else { 1.0 };
            lanes * (1.0 + WASTE_PER_DOUBLING * copies(spread).log2())
        };
        let each = body
            .work
            .iter()
            .map(|&(axes, throughput, control)| throughput * copies(axes) * waste(control, BRANCH_WASTE));
        let pressure =
            |counts: &[f32; 4]| counts.iter().zip(axes_in_order()).map(|(count, axes)| count * copies(axes)).sum();
        let busiest = body.pressures.iter().map(pressure).fold(0.0, f32::max);
        let spills = 1.0 + SPILL_PENALTY * (1.0 - registers / busiest.max(registers));
        let throughput = each.sum::<f32>() * spills / body.gain.throughput;
        // Where work-items leave a loop at different times, the next trip also waits for the mask.
        let carried = body.carried + if body.exits.has(tile.spread()) { costs.vector.mask_test_latency } else { 0.0 };
        let latency = carried.max(
            body.chain * (body.work.len() as f32 * body.gain.latency / body.gain.throughput / costs.lookahead).min(1.0),
        ) / body.gain.latency;
        // The two limits blend, since the core does not schedule perfectly.
        throughput.hypot(latency) * waste(body.exits, LOOP_WASTE)
    }
}

/// Whether a block is reached only when two computed numbers are equal, as when a search finds something.
fn is_coincidence(function: &Function, flow: &OrderedFlow, shapes: &Shapes, block: Block) -> bool {
    let &[(from, edge)] = flow.cfg.predecessors(block) else { return false };
    function[from].end.operands().first().is_some_and(|&condition| {
        let data = &function[condition];
        data.op == Op::Compare(if edge == 0 { Compare::Eq } else { Compare::Ne })
            && data.args.iter().all(|&arg| shapes[arg].is_varying() && function.ty(arg).bits() >= 32)
            && flow.loops_left(from, block).next().is_none()
    })
}
