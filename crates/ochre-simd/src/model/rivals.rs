//! Names the schedules that may beat the one that a kernel got, for the runtime to race against it.
//!
//! The model cannot know how often lanes part, what a gather finds in the caches, or what LLVM makes of one lane's
//! loops. So the rivals differ where the kernel has such things, and a kernel with none of them has few.

use ochre_ir::analysis::{OrderedFlow, Shapes};
use ochre_ir::{Function, Op};

use super::cost;
use crate::schedule::{MOST_VECTORS, Schedule, Tile, Tiling};

/// Vectors of half as many lanes as this gain too little over one.
const LEAST_HALVED_LANES: u16 = 4;

/// What a kernel has, as vectors, that the model judges poorly.
#[derive(Clone, Copy, Default)]
pub struct Doubts {
    /// Gathers, scatters, divergent loops, atomic instructions or calls.
    pub is_irregular: bool,
    pub has_loops: bool,
    /// Work-items run one at a time, and LLVM should make vectors of their loops.
    pub has_vector_loops: bool,
    /// Work-items run one at a time, and the model has counted on a tile that overlaps their vectors.
    pub overlaps: bool,
    /// The trips of some loop can be lanes.
    pub may_have_trip_lanes: bool,
    /// Vectors of work-items would take several times as long as single ones.
    pub is_surely_scalar: bool,
    /// The cycles for one work-item's share of an average instruction, if the model has looked.
    pub pace: Option<f32>,
    /// The most lanes that vectors could have.
    pub possible_lanes: u16,
}

impl Doubts {
    pub fn of(function: &Function, flow: &OrderedFlow, shapes: &Shapes) -> Doubts {
        let common = flow.order.iter().map(|&block| &function[block]).filter(|block| !block.cold);
        let mut values = common.flat_map(|block| &block.body);
        let is_irregular = flow.loops.iter().any(|each| shapes.of_loop(each).any())
            || values.any(|&value| {
                cost::is_gather(function, shapes, value)
                    || matches!(function[value].op, Op::Atomic { .. } | Op::Call(_))
            });
        Doubts { is_irregular, has_loops: !flow.loops.is_empty(), ..Doubts::default() }
    }
}

/// The most promising first. `largest` is the largest tile that the schedule has led to.
pub fn rivals(chosen: &Schedule, largest: Tile, doubts: Doubts) -> Vec<Schedule> {
    let lanes = largest.lanes;
    let tiled = |along, across| Schedule { tiles: vec![Tiling::Interior { along, across }], ..chosen.clone() };
    let with_lanes = |lanes| Schedule { lanes: Some(lanes), pause: None, trips: None, ..tiled(1, 1) };
    let mut rivals = Vec::new();
    let undeferred = (chosen.defer == Some(true)).then(|| Schedule { defer: Some(false), ..chosen.clone() });
    if lanes == 1 {
        rivals.extend(undeferred);
        let trips = Some(chosen.trips == Some(false));
        rivals.extend(doubts.may_have_trip_lanes.then(|| Schedule { trips, ..chosen.clone() }));
        rivals
            .extend((doubts.possible_lanes > 1 && !doubts.is_surely_scalar).then(|| with_lanes(doubts.possible_lanes)));
        rivals.extend(
            (doubts.has_loops || largest.vectors() > 1).then(|| tiled(if largest.vectors() > 1 { 1 } else { 2 }, 1)),
        );
        return rivals;
    }
    rivals.extend((chosen.pause == Some(true)).then(|| Schedule {
        pause: Some(false),
        tiles: Vec::new(),
        ..chosen.clone()
    }));
    rivals.extend(undeferred);
    if doubts.is_irregular {
        rivals.push(Schedule { order: None, ..with_lanes(1) });
        rivals.extend((largest.vectors() > 1).then(|| tiled(1, 1)));
        rivals.extend((lanes < doubts.possible_lanes).then(|| with_lanes(2 * lanes)));
        rivals.extend((lanes > LEAST_HALVED_LANES).then(|| with_lanes(lanes / 2)));
    }
    rivals.extend(
        chosen.stream.filter(|&bytes| bytes != u64::MAX).map(|_| Schedule { stream: Some(u64::MAX), ..chosen.clone() }),
    );
    if doubts.has_loops || largest.vectors() > 1 {
        rivals.extend([doubled, halved].map(|change| {
            let mut rival = chosen.clone();
            rival.set_tiles(chosen.tiles.iter().map(|&tiling| change(tiling)));
            rival
        }));
    }
    let mut distinct: Vec<Schedule> = Vec::new();
    for rival in rivals {
        distinct.extend((rival != *chosen && !distinct.contains(&rival)).then_some(rival));
    }
    distinct
}

fn doubled(tiling: Tiling) -> Tiling {
    match tiling {
        Tiling::Interior { along, across } if along * across < MOST_VECTORS => {
            Tiling::Interior { along: 2 * along, across }
        }
        _ => tiling,
    }
}

fn halved(tiling: Tiling) -> Tiling {
    match tiling {
        Tiling::Interior { along: 1, across } => Tiling::Interior { along: 1, across: across.div_ceil(2) },
        Tiling::Interior { along, across } => Tiling::Interior { along: along / 2, across },
        Tiling::Plain => tiling,
    }
}
