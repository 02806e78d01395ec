//! What the cost model knows of the body of one loop: its work, its chains of instructions, and its live vectors.

use ochre_ir::analysis::{Counters, Loop, Loops, OrderedFlow, Shapes, Spread};
use ochre_ir::{Block, Function, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::cost;
use super::inner::Gain;
use crate::Machine;
use crate::machine::Cost;

/// The trips that a loop is taken to make unless that is known, and the depth after which loops count for no more.
const TRIPS: f32 = 16.0;
const DEEPEST_LOOP: usize = 4;
/// A divergent loop keeps the masks of those that are left and of those that have left.
const LOOP_MASKS: f32 = 2.0;

/// The blocks of one loop that are in no loop inside it, or those outside all loops.
pub struct LoopBody {
    pub header: Option<Block>,
    pub weight: f32,
    /// What its own vectors gain.
    pub gain: Gain,
    /// Each instruction's axes and throughput, and how work-items may differ in whether they run it.
    pub work: Vec<(Spread, f32, Spread)>,
    /// The longest chain of dependent instructions, and the longest from one trip round the loop to the next.
    pub chain: f32,
    pub carried: f32,
    /// The vector registers in use at the busiest points, by the axes on which their values differ.
    pub pressures: Vec<[f32; 4]>,
    pub exits: Spread,
}

/// The axes that [`LoopBody::pressures`] counts by.
pub fn axes_in_order() -> [Spread; 4] {
    [Spread::NONE, Spread::ALONG, Spread::ACROSS, Spread::ALONG | Spread::ACROSS]
}

impl LoopBody {
    /// `is_alone` says that the shapes are those of a single work-item, in which nothing varies.
    pub fn new(
        function: &Function,
        flow: &OrderedFlow,
        shapes: &Shapes,
        counters: &Counters,
        blocks: &[Block],
        cost: &impl Fn(Value) -> Cost,
        is_alone: bool,
    ) -> LoopBody {
        let around = flow.loops.innermost(blocks[0]);
        let exits = around.map_or(Spread::NONE, |each| shapes.of_loop(each));
        let weight = weight(function, &flow.loops, counters, around);
        let header = around.map(|each| flow.loops.header(each));
        let mut body = LoopBody {
            header,
            weight,
            gain: Gain::NONE,
            work: Vec::new(),
            chain: 0.0,
            carried: 0.0,
            pressures: Vec::new(),
            exits,
        };
        // When each value is ready: from the body's start, and from the values that the loop carries.
        let mut ready: FxHashMap<Value, (f32, Option<f32>)> = Default::default();
        // A counter runs ahead of the rest, so what hangs on it alone holds no later trip up.
        let counted = around.map_or(&[][..], |each| counters.of(each));
        let is_counter =
            |param: Value| counted.iter().any(|it| it.param == param && !shapes[it.step.operation().1].is_varying());
        let carried = function[blocks[0]].params.iter().filter(|&&param| around.is_some() && !is_counter(param));
        ready.extend(
            carried.filter(|&&param| is_alone || shapes[param].is_varying()).map(|&param| (param, (0.0, Some(0.0)))),
        );
        for &block in blocks {
            for &value in &function[block].body {
                let (Cost { throughput, latency }, args) = (cost(value), &function[value].args);
                let inputs = args.iter().filter_map(|arg| ready.get(arg));
                let start = inputs.clone().map(|input| input.0).fold(0.0, f32::max);
                let carried = inputs.filter_map(|input| input.1).reduce(f32::max).map(|start| start + latency);
                ready.insert(value, (start + latency, carried));
                body.chain = body.chain.max(start + latency);
                let axes = args.iter().fold(shapes[value].axes, |all, &arg| all | shapes[arg].axes);
                body.work.push((axes, throughput, shapes.control(block).without(exits)));
            }
            for edge in function[block].end.edges().iter().filter(|edge| flow.rank(edge.block) > flow.rank(block)) {
                for (arg, &param) in edge.args.iter().zip(&function[edge.block].params) {
                    let Some(&times) = ready.get(arg) else { continue };
                    if around.is_some_and(|each| flow.latch(each) == edge.block) {
                        body.carried = body.carried.max(times.1.unwrap_or(0.0));
                    }
                    ready
                        .entry(param)
                        .and_modify(|old| *old = if times.0 > old.0 { times } else { *old })
                        .or_insert(times);
                }
            }
        }
        body.pressures = pressures(function, shapes, blocks, None);
        if let Some(each) = around.filter(|_| exits.has(Spread::LANES)) {
            // What has left the loop waits in registers, as do the masks.
            let waiting: usize = flow.exits(function, each).map(|(_, to)| function[to].params.len()).sum();
            body.pressures.iter_mut().for_each(|counts| counts[3] += waiting as f32 + LOOP_MASKS);
        }
        body
    }
}

/// Walks backwards, counting the vectors that are live, and keeps the counts where each kind is most numerous.
/// With a machine, single values count, as they will be packed into its registers.
pub fn pressures(
    function: &Function,
    shapes: &Shapes,
    blocks: &[Block],
    packed_for: Option<&Machine>,
) -> Vec<[f32; 4]> {
    let mut live = FxHashSet::default();
    let (mut counts, mut peaks) = ([0.0f32; 4], vec![[0.0f32; 4]; 4]);
    let mut set = |value: Value, is_live: bool, counts: &mut [f32; 4]| {
        let (ty, shape) = (function.ty(value), shapes[value]);
        let changed = if is_live { live.insert(value) } else { live.remove(&value) };
        if changed && (shape.is_varying() || packed_for.is_some()) && ty != Type::BOOL {
            let kind = axes_in_order().iter().position(|&axes| axes == shape.axes).expect("all are listed");
            let share = packed_for.map_or(1.0, |machine| 1.0 / f32::from(machine.lanes()));
            counts[kind] += share * cost::registers(ty.bits() > 32) * if is_live { 1.0 } else { -1.0 };
        }
    };
    let mut note_peaks = |counts: [f32; 4]| {
        let passed = peaks.iter_mut().enumerate().filter(|(kind, peak)| counts[*kind] >= peak[*kind]);
        passed.for_each(|(_, peak)| *peak = counts);
    };
    for &block in blocks.iter().rev() {
        function[block].end.uses().for_each(|value| set(value, true, &mut counts));
        note_peaks(counts);
        for &value in function[block].body.iter().rev() {
            set(value, false, &mut counts);
            function[value].args.iter().for_each(|&arg| set(arg, true, &mut counts));
            note_peaks(counts);
        }
        function[block].params.iter().for_each(|&param| set(param, false, &mut counts));
    }
    peaks
}

/// How often a work-item is expected to run the body of a loop, or what lies outside all of them.
pub fn weight(function: &Function, loops: &Loops, counters: &Counters, around: Option<Loop>) -> f32 {
    let nest = std::iter::successors(around, |&inner| loops.parent(inner)).take(DEEPEST_LOOP);
    nest.map(|each| trips(function, counters, each)).product()
}

/// The trips that a loop is expected to make. One that may be left early makes no more than it can.
fn trips(function: &Function, counters: &Counters, each: Loop) -> f32 {
    /// Keeps the product of a nest's trips finite.
    const MOST: u64 = 1 << 24;
    match counters.max_trip_count(function, each).map(|most| most.clamp(1, MOST) as f32) {
        Some(exact) if counters.only_exit(each).is_some() => exact,
        most => most.map_or(TRIPS, |most| most.min(TRIPS)),
    }
}
