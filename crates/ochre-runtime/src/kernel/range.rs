//! An ND-range: its checks, and its division into launches whose work-groups have one size.

use ochre_device::Description;
use ochre_ir::Kernel;
use ochre_ir::launch::Header;

use crate::{Result, bail, ensure};

/// Dimensions beyond the range's own have offset 0 and size 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    dimensions: u32,
    pub(super) offset: [u64; 3],
    pub(super) global: [u64; 3],
    pub(super) local: Option<[u64; 3]>,
}

impl Range {
    /// One work-item.
    pub const TASK: Range = Range { dimensions: 1, offset: [0; 3], global: [1; 3], local: Some([1; 3]) };

    /// Reads a range. `element` gives an element of one of the program's arrays, or `None` if that is null.
    #[inline]
    pub fn new<A: Copy>(
        dimensions: u32,
        [offset, global, local]: [A; 3],
        element: impl Fn(A, usize) -> Option<usize>,
    ) -> Result<Range> {
        ensure!((1..=3).contains(&dimensions), InvalidWorkDimension, "work_dim is {dimensions}, not 1, 2 or 3");
        let read = |array, unused| {
            let at = |dim| if dim < dimensions as usize { element(array, dim).map(|n| n as u64) } else { Some(unused) };
            Some([at(0)?, at(1)?, at(2)?])
        };
        // Without a global size there is nothing to run.
        let (offset, global) = (read(offset, 0).unwrap_or([0; 3]), read(global, 1).unwrap_or([0; 3]));
        Ok(Range { dimensions, offset, global, local: read(local, 1) })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.global.contains(&0)
    }

    pub(super) fn dimensions(&self) -> usize {
        self.dimensions as usize
    }

    /// Checks the range, and returns the local size that it or the kernel names.
    pub(super) fn check(&self, kernel: &Kernel, device: &Description) -> Result<Option<[u32; 3]>> {
        let (name, shown) = (&kernel.name, |sizes: [u64; 3]| sizes[..self.dimensions()].to_vec());
        for dim in 0..3 {
            let fits = self.offset[dim].checked_add(self.global[dim]).is_some();
            ensure!(fits, InvalidGlobalOffset, "offset plus global size overflows size_t in dimension {dim}");
        }
        let items = self.global.into_iter().try_fold(1, u64::checked_mul);
        let fits = items.is_some() || self.is_empty();
        ensure!(
            fits,
            InvalidGlobalWorkSize,
            "global size {:?} has more work-items than size_t counts",
            shown(self.global)
        );
        if let (Some(given), Some(required)) = (self.local, kernel.required_local_size) {
            ensure!(
                given == required,
                InvalidWorkGroupSize,
                "kernel '{name}' requires local size {required:?}, not {given:?}"
            );
        }
        let sub_group_size = u64::from(device.target.for_kernel(kernel).sub_group_size);
        let whole_sub_groups = kernel.required_sub_groups.map(|count| [u64::from(count) * sub_group_size, 1, 1]);
        let Some(local) = self.local.or(kernel.required_local_size).or(whole_sub_groups).filter(|_| !self.is_empty())
        else {
            return Ok(None);
        };

        ensure!(!local.contains(&0), InvalidWorkGroupSize, "local size {:?} has a 0; pass NULL for none", shown(local));
        let (items, most) = (local.into_iter().fold(1, u64::saturating_mul), device.max_work_group_size as u64);
        if let Some(dim) = (0..3).find(|&dim| local[dim] > device.max_work_item_sizes[dim] as u64) {
            let (size, longest) = (local[dim], device.max_work_item_sizes[dim]);
            bail!(InvalidWorkItemSize, "local size {size} in dimension {dim} is above the device's limit of {longest}");
        }
        ensure!(
            items <= most,
            InvalidWorkGroupSize,
            "local size {:?} has {items} work-items, above {most}",
            shown(local)
        );
        if let Some(required) = kernel.required_sub_groups {
            let count = items.div_ceil(sub_group_size);
            ensure!(
                count == u64::from(required),
                InvalidWorkGroupSize,
                "kernel '{name}' requires {required} sub-groups of {sub_group_size}, but local size {:?} has {count}",
                shown(local)
            );
        }
        if let Some(dim) =
            (0..3).find(|&dim| !self.global[dim].is_multiple_of(local[dim])).filter(|_| kernel.uniform_groups)
        {
            let (global, local) = (self.global[dim], local[dim]);
            bail!(
                InvalidWorkGroupSize,
                "global size {global} is not a multiple of local size {local} in dimension {dim}; round it up and \
                 check the id in the kernel, pass NULL as the local size, or build with -cl-std=CL3.0"
            );
        }
        Ok(Some(local.map(|size| size as u32)))
    }

    /// The headers of the launches that make up the range, in the order of their first groups.
    pub(super) fn divide(&self, local: [u32; 3], max_groups: [u64; 3]) -> impl Iterator<Item = Header> {
        let pieces = move |dim: usize| {
            let (global, local, most) = (self.global[dim], u64::from(local[dim]), max_groups[dim]);
            let (whole, rest) = (global / local, global % local);
            let body =
                (0..whole.div_ceil(most)).map(move |at| (at * most, at * most + most.min(whole - at * most), local));
            body.chain((rest > 0).then(|| (whole, whole + 1, rest)))
        };
        let boxes = pieces(2).flat_map(move |z| pieces(1).flat_map(move |y| pieces(0).map(move |x| [x, y, z])));
        boxes.map(move |pieces| Header {
            global_offset: self.offset,
            global_size: self.global,
            num_groups: [0, 1, 2].map(|dim| self.global[dim].div_ceil(local[dim].into())),
            first_group: pieces.map(|(first, _, _)| first),
            end_group: pieces.map(|(_, end, _)| end),
            local_size: pieces.map(|(_, _, size)| size as u32),
            enqueued_local_size: local,
            work_dim: self.dimensions,
            ..Header::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edges_and_long_rows_become_launches_of_their_own() {
        let range = Range { dimensions: 2, offset: [0; 3], global: [22, 3, 1], local: None };
        let piece = |header: Header| (header.first_group, header.end_group, header.local_size);
        assert_eq!(
            range.divide([4, 2, 1], [3, u64::MAX, 1]).map(piece).collect::<Vec<_>>(),
            [
                ([0, 0, 0], [3, 1, 1], [4, 2, 1]),
                ([3, 0, 0], [5, 1, 1], [4, 2, 1]),
                ([5, 0, 0], [6, 1, 1], [2, 2, 1]),
                ([0, 1, 0], [3, 2, 1], [4, 1, 1]),
                ([3, 1, 0], [5, 2, 1], [4, 1, 1]),
                ([5, 1, 0], [6, 2, 1], [2, 1, 1]),
            ]
        );
        assert!(range.divide([4, 2, 1], [u64::MAX; 3]).all(|header| header.num_groups == [6, 2, 1]));
    }
}
