//! The work-groups of a launch: their size if the program names none, and their division into boxes.

use std::ops::Range;

use ochre_ir::launch::Header;

pub const MAX_GROUP_SIZE: u64 = 1024;
/// The lanes of the widest vector of floats.
pub const LANES: u64 = 16;
/// A chosen group grows to this size, as long as the range has [`ENOUGH_GROUPS`].
const AMPLE_GROUP_SIZE: u64 = 256;
const ENOUGH_GROUPS: u64 = 64;

/// Fills vectors along x, and leaves rows of groups thin whichever way lanes run. The machine plays no part, so a
/// kernel that reads its local size gives one result everywhere.
pub fn choose_local_size(global: [u64; 3]) -> [u32; 3] {
    let items = global.into_iter().fold(1, u64::saturating_mul);
    let target = 1 << (items / ENOUGH_GROUPS).clamp(LANES, AMPLE_GROUP_SIZE).ilog2();
    let divides = |dim: usize| move |size: &u64| global[dim].is_multiple_of(*size);
    // A box is at least a group wide, and code whose lanes run along y is best with boxes of whole columns.
    let rows = (0..=LANES.min(target / LANES).ilog2()).rev().map(|power| 1 << power).find(divides(1)).unwrap_or(1);
    let whole_vectors = (1..=target / rows / LANES).rev().map(|vectors| vectors * LANES).find(divides(0));
    let x = whole_vectors.unwrap_or_else(|| {
        // The share of lanes that do work, counting the start of a row as one more vector.
        let used = |size: &u64| size * 1024 / (size.next_multiple_of(LANES) + LANES);
        (1..=global[0].min(4 * target)).filter(divides(0)).max_by_key(used).unwrap_or(1)
    });
    let largest = |dim: usize, room: u64| (1..=room.min(global[dim])).rev().find(divides(dim)).unwrap_or(1);
    let y = largest(1, target / x);
    [x, y, largest(2, target / (x * y))].map(|size| size as u32)
}

/// Groups are numbered from 0, with the first dimension of `order` running fastest. Corners are in that order too.
#[derive(Clone, Copy)]
pub struct Grid {
    order: [usize; 3],
    first: [u64; 3],
    size: [u64; 3],
}

/// The first group and the end, as a kernel takes them.
pub type GroupBox = [u64; 6];

impl Grid {
    pub fn of(header: &Header, order: [usize; 3]) -> Grid {
        let size = order.map(|dim| header.end_group[dim] - header.first_group[dim]);
        Grid { order, first: order.map(|dim| header.first_group[dim]), size }
    }

    pub fn groups(&self) -> u64 {
        self.size.iter().product()
    }

    pub fn row(&self) -> u64 {
        self.size[0]
    }

    /// Covers a run of groups, in order, with at most five boxes.
    pub fn boxes(self, mut groups: Range<u64>) -> impl Iterator<Item = GroupBox> {
        let [row, rows, _] = self.size;
        std::iter::from_fn(move || {
            let left = groups.end.checked_sub(groups.start).filter(|&left| left > 0)?;
            let (start, size) = if left == self.groups() {
                ([0; 3], self.size)
            } else {
                let start @ [x, y, _] = [groups.start % row, groups.start / row % rows, groups.start / row / rows];
                match () {
                    () if x > 0 || left < row => (start, [left.min(row - x), 1, 1]),
                    () if y > 0 || left < row * rows => (start, [row, (left / row).min(rows - y), 1]),
                    () => (start, [row, rows, left / (row * rows)]),
                }
            };
            groups.start += size.iter().product::<u64>();
            let mut corners = [0; 6];
            for (axis, dim) in self.order.into_iter().enumerate() {
                corners[dim] = self.first[axis] + start[axis];
                corners[3 + dim] = corners[dim] + size[axis];
            }
            Some(corners)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn boxes_hold_exactly_their_run_in_order() {
        let grid = Grid { order: [0, 1, 2], first: [10, 20, 30], size: [3, 4, 3] };
        let groups_of = |[x0, y0, z0, x1, y1, z1]: GroupBox| {
            (z0..z1).flat_map(move |z| (y0..y1).flat_map(move |y| (x0..x1).map(move |x| [x, y, z])))
        };
        for (start, end) in (0..=36).flat_map(|start| (start..=36).map(move |end| (start, end))) {
            let expected = (start..end).map(|group| [10 + group % 3, 20 + group / 3 % 4, 30 + group / 12]);
            assert!(grid.boxes(start..end).flat_map(groups_of).eq(expected), "{start}..{end}");
            assert!(grid.boxes(start..end).count() <= 5);
        }
    }

    #[test]
    fn boxes_are_longest_along_the_first_dimension_of_the_order() {
        let header = Header { first_group: [1, 0, 5], end_group: [4, 10, 7], ..Header::default() };
        let boxes: Vec<_> = Grid::of(&header, [1, 0, 2]).boxes(7..34).collect();
        assert_eq!(boxes, [[1, 7, 5, 2, 10, 6], [2, 0, 5, 4, 10, 6], [1, 0, 6, 2, 4, 7]]);
    }

    #[test]
    fn a_chosen_size_divides_the_range_and_fills_vectors() {
        assert_eq!(choose_local_size([1 << 20, 1, 1]), [256, 1, 1]);
        assert_eq!(choose_local_size([1920, 1080, 1]), [32, 8, 1]);
        assert_eq!(choose_local_size([1920, 1081, 1]), [240, 1, 1]);
        assert_eq!(choose_local_size([1024, 1, 1]), [16, 1, 1]);
        assert_eq!(choose_local_size([5, 1, 1]), [5, 1, 1]);
        assert_eq!(choose_local_size([4, 4096, 64]), [4, 64, 1]);
        for global in (1..3000).map(|size| [size, size % 7 + 1, size % 100 + 1]) {
            let local = choose_local_size(global).map(u64::from);
            assert!((0..3).all(|dim| global[dim] % local[dim] == 0) && local.iter().product::<u64>() <= MAX_GROUP_SIZE);
        }
    }
}
