//! How a launch's work-items are dealt out to lanes.
//!
//! Work-items of different groups may share a vector only if the kernel cannot tell: it has no barrier, local memory or
//! sub-group, and waits for nobody. Work-items that wait for each other get one lane, unless they are a sub-group.
//!
//! Such a kernel runs over the range in memory order, and its local size does not matter. Any other runs group by group,
//! along rows, or along the linear local id if rows are very short. A sub-group is one vector. A kernel that uses
//! `volatile local` memory gets 32 lanes, as it may count on a warp's running in step.

use ochre_ir::launch::{Facts, Header};

use crate::survey::Survey;

/// What the loops over work-items count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Walk {
    /// The global ids, less their offsets, of all the groups at hand: the kernel cannot tell its groups apart.
    Range,
    /// The local ids of one group.
    Rows,
    /// The linear local id of one group, whose rows do not fill vectors.
    Linear,
}

#[derive(Clone, Copy, Debug)]
pub struct Arrangement {
    pub walk: Walk,
    /// The work-items in a vector: a power of two, and perhaps 1.
    pub lanes: u16,
    /// The dimension that each loop counts, innermost first. Lanes run along the first.
    pub dims: [usize; 3],
    pub local_size: Option<[u32; 3]>,
    /// How far apart groups start along a row. The last may be shorter.
    group_spacing: Option<u32>,
    /// The number of work-items that each loop counts in the whole range, where that is known.
    pub range: [Option<u64>; 3],
}

impl Arrangement {
    /// Vectors have at most `widest` lanes, unless sub-groups decide. Without an order, they run along the first
    /// dimension that has several work-items.
    pub fn new(survey: &Survey, facts: &Facts, widest: u16, order: Option<[usize; 3]>) -> Arrangement {
        let local_size = facts.local_size();
        let one_dimensional = facts.read(Header::WORK_DIM, 4) == Some(1);
        let global = |dim: usize| facts.read(Header::GLOBAL_SIZE + 8 * dim as u32, 8);
        let range = [0, 1, 2].map(|dim| if dim > 0 && one_dimensional { Some(1) } else { global(dim) });
        let arrange = |walk, lanes, dims: [usize; 3]| {
            let group_spacing = facts.read(Header::ENQUEUED_LOCAL_SIZE + 4 * dims[0] as u32, 4).map(|size| size as u32);
            Arrangement { walk, lanes, dims, local_size, group_spacing, range: dims.map(|dim| range[dim]) }
        };
        if let Some(lanes) = survey.in_step() {
            let whole_rows = local_size.is_some_and(|[x, ..]| x % lanes == 0);
            return arrange(if whole_rows { Walk::Rows } else { Walk::Linear }, lanes as u16, [0, 1, 2]);
        }
        // Block accesses are contiguous only within a sub-group.
        let widest = survey.sub_group_size.map_or(widest, |size| widest.min(size as u16));
        // Work-items in step cannot wait for each other.
        let lanes = if survey.waits.between_work_items() { 1 } else { widest };
        if !survey.needs_groups() {
            let dims = order.unwrap_or(leading_first([0, 1, 2].map(|dim| range[dim] != Some(1) && !facts.short[dim])));
            let lanes = range[dims[0]].map_or(lanes, |row| row.next_power_of_two().min(lanes.into()) as u16);
            let divides = |dim: usize| !survey.sees_groups[dim] || local_size.is_some();
            let tidy = |size: u32| size.is_multiple_of(lanes.into()) || size < lanes.into();
            let first_is_tidy = !survey.sees_groups[dims[0]] || local_size.is_some_and(|size| tidy(size[dims[0]]));
            if (0..3).all(divides) && first_is_tidy {
                return arrange(Walk::Range, lanes, dims);
            }
        }
        let Some(size) = local_size else { return arrange(Walk::Rows, lanes, [0, 1, 2]) };
        let dims = order.unwrap_or(leading_first(size.map(|size| size > 1)));
        let (row, group) = (size[dims[0]], size.iter().product::<u32>());
        let fitting = |count: u32| count.next_power_of_two().min(lanes.into()) as u16;
        if row < 4 && group > row && lanes > 1 {
            arrange(Walk::Linear, fitting(group), [0, 1, 2])
        } else {
            arrange(Walk::Rows, fitting(row), dims)
        }
    }

    /// The number of work-items that each loop counts in one group, if that is known.
    pub fn group_extents(&self) -> Option<[u32; 3]> {
        let size = self.local_size?;
        Some(if self.walk == Walk::Linear { [size.iter().product(), 1, 1] } else { self.dims.map(|dim| size[dim]) })
    }

    /// The most work-items that the two inner loops may count, where that is known.
    pub fn longest(&self) -> [Option<u64>; 2] {
        let in_group = |axis: usize| self.group_extents().map(|extents| extents[axis].into());
        [0, 1].map(|axis| if self.walk == Walk::Range { self.range[axis] } else { in_group(axis) })
    }

    pub fn longest_row(&self) -> Option<u64> {
        self.longest()[0]
    }

    /// How many lanes of a vector have work, on average.
    pub fn busy_lanes(&self) -> f32 {
        // A range that is not known is taken to have many groups.
        let lanes = u64::from(self.lanes);
        self.longest_row().map_or(lanes as f32, |row| row as f32 / row.div_ceil(lanes) as f32)
    }

    /// Whether every vector is full.
    pub fn fills_vectors(&self) -> bool {
        self.lanes == 1 || self.group_extents().is_some_and(|[row, ..]| row.is_multiple_of(self.lanes.into()))
    }

    /// How many low bits are zero in the position of a vector's first lane.
    pub fn first_lane_zeros(&self) -> u8 {
        let starts_at = match self.walk {
            Walk::Range => self.group_spacing.unwrap_or(1),
            Walk::Rows | Walk::Linear => 0,
        };
        starts_at.trailing_zeros().min(self.lanes.trailing_zeros()) as u8
    }
}

/// The dimensions in order, starting with the first that has more than one work-item.
fn leading_first(several: [bool; 3]) -> [usize; 3] {
    match several {
        [false, true, _] => [1, 2, 0],
        [false, false, true] => [2, 0, 1],
        _ => [0, 1, 2],
    }
}
