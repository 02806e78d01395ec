//! The choices that shape a kernel's code, as plain data.
//!
//! A schedule is a wish. Where a choice is not legal for a kernel, such as vectors for one that takes a lock, the
//! nearest legal one is made instead. So any schedule may be asked of any kernel, and all give the same results.

mod text;
mod tile;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

pub use self::tile::{MOST_VECTORS, Part, Tile};
use crate::SUB_GROUP_SIZE;

/// What is `None` or empty is left to the cost model. The text form is described at [`Schedule::from_str`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Schedule {
    /// The most work-items in a vector: a power of two, up to [`SUB_GROUP_SIZE`].
    pub lanes: Option<u16>,
    /// The dimensions from the innermost loop over work-items outwards. Lanes run along the first. Where only `lanes`
    /// is given, that is the first dimension with several work-items.
    pub order: Option<[usize; 3]>,
    /// Each region's, in order. The last holds for those that are left.
    pub tiles: Vec<Tiling>,
    /// Whether grid-stride loops move outside the loops over work-items.
    pub pause: Option<bool>,
    /// With one lane, whether the trips of loops become lanes wherever they can, or nowhere.
    pub trips: Option<bool>,
    /// Whether atomic additions that nobody looks at wait in a table.
    pub defer: Option<bool>,
    /// The bytes from which on a sweep through memory is taken to be more than the caches keep.
    pub stream: Option<u64>,
    /// Functions of more instructions than this are divided. By default only very long ones are.
    pub piece: Option<usize>,
}

/// The versions of one region.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Tiling {
    /// One version, which runs a vector at a time.
    Plain,
    /// A second one for the interior of the range, with so many vectors along a row and so many rows. Both are powers
    /// of two, and their product is at most 16.
    Interior { along: u16, across: u16 },
}

impl Schedule {
    /// Any schedule, for tests. About half of the choices are left open, and small tiles are the likeliest.
    pub fn random(seed: u64) -> Schedule {
        let rng = &mut Rng::with_seed(seed);
        let tiling = |rng: &mut Rng| {
            let power = rng.u32(..=MOST_VECTORS.ilog2()).min(rng.u32(1..=MOST_VECTORS.ilog2()));
            let rows = rng.u32(..=power).min(rng.u32(..=power));
            if rng.u8(..4) == 0 {
                Tiling::Plain
            } else {
                Tiling::Interior { along: 1 << (power - rows), across: 1 << rows }
            }
        };
        let mut order = [0, 1, 2];
        rng.shuffle(&mut order);
        let takes_trips = rng.u8(..6) == 0;
        Schedule {
            lanes: takes_trips.then_some(1).or(rng.bool().then(|| 1 << rng.u32(..=SUB_GROUP_SIZE.ilog2()))),
            order: (rng.u8(..4) == 0).then_some(order),
            tiles: (0..rng.usize(..4)).map(|_| tiling(rng)).collect(),
            pause: rng.bool().then(|| rng.bool()),
            defer: rng.bool().then_some(true),
            stream: rng.bool().then_some(0),
            piece: (rng.u8(..6) == 0).then(|| rng.usize(10..200)),
            trips: takes_trips.then_some(true),
        }
    }

    pub(crate) fn tiling(&self, region: usize) -> Option<Tiling> {
        self.tiles.get(region).or(self.tiles.last()).copied()
    }

    pub(crate) fn set_tiles(&mut self, tiles: impl Iterator<Item = Tiling>) {
        self.tiles = tiles.collect();
        while matches!(self.tiles[..], [.., before, last] if before == last) {
            self.tiles.pop();
        }
    }
}
