//! The block of vectors that runs at once.

use ochre_ir::analysis::Spread;

/// The most vectors in a tile.
pub const MOST_VECTORS: u16 = 16;

/// The work-items that run in step: `along * across` vectors of `lanes` lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tile {
    pub lanes: u16,
    pub along: u16,
    pub across: u16,
}

/// One vector of a tile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Part {
    pub along: u16,
    pub across: u16,
}

impl Tile {
    pub fn single(lanes: u16) -> Tile {
        Tile { lanes, along: 1, across: 1 }
    }

    pub fn vectors(self) -> u16 {
        self.along * self.across
    }

    pub fn spread(self) -> Spread {
        Spread::LANES.when(self.lanes > 1) | Spread::ALONG.when(self.along > 1) | Spread::ACROSS.when(self.across > 1)
    }

    /// The tile as something that differs only on `axes` sees it.
    pub fn on(self, axes: Spread) -> Tile {
        let count = |count: u16, axis: Spread| if axes.has(axis) { count } else { 1 };
        Tile { along: count(self.along, Spread::ALONG), across: count(self.across, Spread::ACROSS), ..self }
    }

    pub fn parts(self) -> impl Iterator<Item = Part> + Clone {
        (0..self.across).flat_map(move |across| (0..self.along).map(move |along| Part { along, across }))
    }

    /// A part's place among those that differ on `axes`.
    pub fn index(self, axes: Spread, part: Part) -> usize {
        let seen = self.on(axes);
        usize::from(part.across % seen.across * seen.along + part.along % seen.along)
    }
}
