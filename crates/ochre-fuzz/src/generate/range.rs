//! The range that a kernel is launched over, and the two arguments that go with it.

use fastrand::Rng;

use super::{Audience, Feature, Features};

pub(super) struct Range {
    pub dimensions: usize,
    pub global: [u64; 3],
    pub local: [u64; 3],
    pub offset: [u64; 3],
    /// The last dimension has the long rows, and counts fastest in `gid` and `lid`.
    transposed: bool,
    /// How many values `gid` takes: the work-items, or more in a grid-stride loop.
    pub owners: u64,
    /// The values of the arguments `count` and `few`.
    pub count: u64,
    pub few: u64,
    /// The type of `gid` and `lid`.
    pub id_type: &'static str,
}

/// No GPU has deeper groups.
const DEEPEST_GROUP: u64 = 64;

/// The global and local sizes of a range that the interpreter gets through quickly.
fn modest_sizes(rng: &mut Rng, dimensions: usize, large: bool) -> [[u64; 3]; 2] {
    const ROWS: [u64; 18] = [1, 2, 3, 4, 5, 7, 8, 8, 12, 16, 16, 17, 24, 32, 32, 37, 64, 100];
    const LONG_ROWS: [u64; 12] = [1, 8, 16, 16, 16, 32, 32, 48, 64, 70, 128, 256];
    let (rows, most_in_group, most_items) = if large { (&LONG_ROWS[..], 256, 1600) } else { (&ROWS[..], 128, 320) };
    let (mut global, mut local) = ([1; 3], [1; 3]);
    for dim in 0..dimensions {
        let before = global.iter().product::<u64>();
        let room = (most_in_group / local.iter().product::<u64>()).min(most_items / before).max(1);
        let sizes = if dim == 0 { rows } else { &[1, 2, 2, 3, 4, 4, 8, 16] };
        local[dim] = sizes[rng.usize(..sizes.len())].min(room);
        let row = if large { [1300, 140, 70] } else { [70, 35, 20] }[dimensions - 1];
        let most = if dim == 0 { row / local[dim] } else { 0 }.max(if large && dim == 0 { 2 } else { 4 });
        let groups = rng.u64(1..=most).min(most_items / before / local[dim]).max(1);
        global[dim] = groups * local[dim];
    }
    [global, local]
}

/// The same, for a range that is about as wide as it is high.
fn huge_sizes(rng: &mut Rng, dimensions: usize, audience: Audience) -> [[u64; 3]; 2] {
    const GROUPS: [[[u64; 3]; 5]; 3] = [
        [[8, 1, 1], [32, 1, 1], [64, 1, 1], [128, 1, 1], [256, 1, 1]],
        [[3, 2, 1], [8, 8, 1], [16, 16, 1], [32, 4, 1], [64, 2, 1]],
        [[2, 2, 1], [8, 4, 4], [16, 4, 2], [32, 2, 2], [4, 4, 4]],
    ];
    let items = match (audience, rng.u32(..100)) {
        // Several work-items go to a thread only if enough threads remain for all multiprocessors.
        (Audience::GpuDevice, 0..80) => rng.u64(70_000..160_000),
        (Audience::GpuDevice, _) => rng.u64(270_000..560_000),
        // Stores pass the caches if a buffer is far larger than they are.
        (_, 0) => 3_300_000,
        (_, 1..30) => rng.u64(8000..70_000),
        _ => rng.u64(4400..5500),
    };
    let (mut global, local) = ([1; 3], GROUPS[dimensions - 1][rng.usize(..5)]);
    for dim in 0..dimensions {
        let left = items.div_ceil(global.iter().product());
        let side = (left as f64).powf(1.0 / (dimensions - dim) as f64) as u64;
        global[dim] = side.next_multiple_of(local[dim]);
    }
    [global, local]
}

impl Range {
    pub fn random(rng: &mut Rng, features: &Features) -> Range {
        let dimensions = [1, 1, 1, 2, 2, 2, 3][rng.usize(..7)];
        let [mut global, mut local] = match features.has(Feature::HugeRange) {
            true => huge_sizes(rng, dimensions, features.audience),
            false => modest_sizes(rng, dimensions, features.has(Feature::LargeRange)),
        };
        let mut offset = [0; 3];
        for dim in 0..dimensions {
            if features.has(Feature::RaggedEdges) {
                global[dim] += rng.u64(..local[dim]);
            }
            if features.has(Feature::Offsets) {
                offset[dim] = [0, 1, 5, 16, 40, (1 << 31) - 3, (1 << 32) - 7][rng.usize(..7)];
            }
        }
        let owners = global.iter().product();
        let (count, few) = (rng.u64(owners / 2..owners + 3), rng.u64(..8));
        let id_type = ["int", "int", "uint", "size_t"][rng.usize(..4)];
        let is_too_deep = !features.audience.is_cpu() && dimensions == 3 && local[0] > DEEPEST_GROUP;
        let transposed = !features.has(Feature::SubGroups) && rng.u32(..3) == 0 && !is_too_deep;
        for sizes in [&mut global, &mut local, &mut offset].into_iter().filter(|_| transposed) {
            sizes[..dimensions].reverse();
        }
        Range { dimensions, global, local, offset, transposed, owners, count, few, id_type }
    }

    pub fn items(&self) -> u64 {
        self.global.iter().product()
    }

    pub fn group_size(&self) -> u64 {
        self.local.iter().product()
    }

    pub fn smallest_group(&self) -> u64 {
        (0..3).map(|dim| (self.global[dim] - 1) % self.local[dim] + 1).product()
    }

    pub fn groups(&self) -> u64 {
        (0..3).map(|dim| self.global[dim].div_ceil(self.local[dim])).product()
    }

    /// The linear form of an id, such as `x + width * y`. Each text has a `#` for the dimension.
    pub fn linear(&self, id: &str, size: &str) -> String {
        let place = |dim: usize| if self.transposed { self.dimensions - 1 - dim } else { dim };
        let at = |text: &str, dim: usize| text.replace('#', &place(dim).to_string());
        let outer = |inner, dim| format!("{} + {} * ({inner})", at(id, dim), at(size, dim));
        (0..self.dimensions - 1).rev().fold(at(id, self.dimensions - 1), outer)
    }

    pub fn product(&self, function: &str) -> String {
        (0..self.dimensions).map(|dim| format!("{function}({dim})")).collect::<Vec<_>>().join(" * ")
    }

    pub fn directive(&self, is_local_free: bool) -> String {
        let list = |sizes: [u64; 3]| sizes[..self.dimensions].iter().map(u64::to_string).collect::<Vec<_>>().join(",");
        let local = if is_local_free { "any".to_owned() } else { list(self.local) };
        format!("global={} local={local} offset={}", list(self.global), list(self.offset))
    }
}
