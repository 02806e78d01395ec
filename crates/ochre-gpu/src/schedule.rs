//! How a launch's work-items are spread over threads. Every schedule gives the same bits.

use std::fmt;
use std::str::FromStr;

use ochre_ir::launch::{Header, LOCAL_ALIGN};
use serde::{Deserialize, Serialize};

/// The work-items that a thread may have along one dimension, and in all.
const FACTORS: [u32; 4] = [1, 2, 4, 8];
const MOST_COPIES: u32 = 16;

/// Where a thread's work-items come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Among {
    /// Neighbours in one work-group, which share local memory. A block has fewer threads.
    Items,
    /// The same local id in neighbouring work-groups, each with local memory of its own. A grid has fewer blocks.
    Groups,
}

/// How small work-groups share a warp: each is a row of threads along a block's third dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Packing {
    pub rows: u32,
    /// A launch uses only the rows that bring it down to so many blocks.
    pub enough_blocks: u32,
}

impl Packing {
    /// The groups from which on a launch uses every row.
    pub(crate) fn full_load(self) -> u64 {
        u64::from(self.rows) * u64::from(self.enough_blocks)
    }

    /// The rows in use, in a launch with so many groups along each dimension.
    pub fn rows_for(self, groups: [u64; 3]) -> u64 {
        groups.into_iter().fold(1, u64::wrapping_mul).min(self.full_load()).div_ceil(self.enough_blocks.into())
    }
}

/// As text it is `plain`, `packed`, or such as `items=4x1x1` or `groups=2x2x1`, and then perhaps `+ahead`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schedule {
    pub among: Among,
    /// How many work-items a thread has along each dimension.
    pub factors: [u32; 3],
    /// Whether loops load their next tile while they work on this one.
    pub ahead: bool,
    /// Only with one work-item to a thread.
    pub packing: Option<Packing>,
}

impl Schedule {
    /// One work-item to a thread.
    pub const PLAIN: Schedule = Schedule { among: Among::Groups, factors: [1; 3], ahead: false, packing: None };
    /// Asks for as many rows as fit a warp.
    const PACKED: Schedule = Schedule { packing: Some(Packing { rows: 1, enough_blocks: 1 }), ..Schedule::PLAIN };

    /// Every schedule that gives a thread several work-items, and loads nothing ahead.
    pub fn all() -> impl Iterator<Item = Schedule> {
        let factors =
            FACTORS.into_iter().flat_map(|z| FACTORS.into_iter().flat_map(move |y| FACTORS.map(|x| [x, y, z])));
        let schedules = [Among::Groups, Among::Items]
            .into_iter()
            .flat_map(move |among| factors.clone().map(move |factors| Schedule { among, factors, ..Schedule::PLAIN }));
        schedules.filter(|schedule| (2..=MOST_COPIES).contains(&schedule.copies()))
    }

    /// The work-items of one thread.
    pub fn copies(self) -> u32 {
        self.factors.iter().product()
    }

    pub(crate) fn factors_among(self, among: Among) -> [u32; 3] {
        if self.among == among { self.factors } else { [1; 3] }
    }

    /// A launch as the GPU sees it: blocks for groups, and threads for work-items.
    pub fn on_hardware(self, header: &Header) -> Header {
        if let Some(packing) = self.packing {
            let (mut seen, groups) = (*header, [0, 1, 2].map(|dim| header.end_group[dim] - header.first_group[dim]));
            seen.end_group[0] = header.first_group[0] + groups[0].div_ceil(packing.rows_for(groups).max(1));
            seen.local_size[2] = packing.rows;
            return seen;
        }
        let grid = self.grid([0, 1, 2].map(|dim| (header.end_group[dim] - header.first_group[dim]) as u32));
        let groups: u32 = self.factors_among(Among::Groups).iter().product();
        Header {
            first_group: [0; 3],
            end_group: grid.map(u64::from),
            local_size: self.block(header.local_size),
            local_arguments_size: local_arguments_stride(header.local_arguments_size) * groups,
            ..*header
        }
    }

    pub(crate) fn block(self, local_size: [u32; 3]) -> [u32; 3] {
        std::array::from_fn(|dim| local_size[dim] / self.factors_among(Among::Items)[dim])
    }

    pub(crate) fn grid(self, groups: [u32; 3]) -> [u32; 3] {
        std::array::from_fn(|dim| groups[dim].div_ceil(self.factors_among(Among::Groups)[dim]))
    }

    /// For people, such as "4x1x1 work-items a thread".
    pub fn in_words(self) -> String {
        let [x, y, z] = self.factors;
        let ahead = if self.ahead { ", loading tiles ahead" } else { "" };
        match self.among {
            _ if let Some(Packing { rows, .. }) = self.packing => format!("up to {rows} work-groups a warp"),
            _ if self.copies() == 1 => format!("one work-item a thread{ahead}"),
            Among::Items => format!("{x}x{y}x{z} work-items a thread{ahead}"),
            Among::Groups => format!("{x}x{y}x{z} work-groups a block{ahead}"),
        }
    }
}

/// The distance between the `local` arguments of two groups that share a block.
pub(crate) fn local_arguments_stride(size: u32) -> u32 {
    size.next_multiple_of(LOCAL_ALIGN as u32)
}

impl fmt::Display for Schedule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [x, y, z] = self.factors;
        let ahead = if self.ahead { "+ahead" } else { "" };
        match self.among {
            _ if self.packing.is_some() => write!(out, "packed"),
            _ if self.copies() == 1 => write!(out, "plain{ahead}"),
            Among::Items => write!(out, "items={x}x{y}x{z}{ahead}"),
            Among::Groups => write!(out, "groups={x}x{y}x{z}{ahead}"),
        }
    }
}

/// Where the schedules of a variant come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedules {
    /// The one form that serves any range.
    First,
    /// The cost model proposes some, and the device times them.
    Proposed,
    /// This one, for every kernel that can follow it.
    Forced(Schedule),
    /// Any that a kernel can follow, by this seed and its own code.
    Random(u64),
}

impl FromStr for Schedules {
    type Err = String;

    /// Takes nothing, a schedule, or `random:SEED`.
    fn from_str(text: &str) -> Result<Schedules, String> {
        let both_ways = |schedule| [schedule, Schedule { ahead: true, ..schedule }];
        let forced = Schedule::all()
            .chain([Schedule::PLAIN])
            .flat_map(both_ways)
            .chain([Schedule::PACKED])
            .find(|it| it.to_string() == text);
        let random = text.strip_prefix("random:").and_then(|seed| seed.parse().ok());
        let proposed = text.is_empty().then_some(Schedules::Proposed);
        proposed.or(forced.map(Schedules::Forced)).or(random.map(Schedules::Random)).ok_or_else(|| {
            format!(
                "'{text}' is no schedule; use plain, packed, items=XxYxZ, groups=XxYxZ or random:SEED, \
                 with factors of {FACTORS:?} whose product is from 2 to {MOST_COPIES}, and +ahead after it to load tiles ahead"
            )
        })
    }
}
