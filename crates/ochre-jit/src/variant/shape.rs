//! The facts that are fixed from a kernel's first launch on, in a form that is cheap to build and to compare.

use std::mem::offset_of;

use ochre_ir::launch::{BufferFacts, Facts, Header, Image, SMALL_OBJECT};
use smallvec::SmallVec;

/// Wider alignment is of no use to any device, and telling narrower ones apart would only multiply the variants.
const USEFUL_ALIGN_LOG2: u8 = 6;

/// So few work-items leave most of any vector empty.
const FEW_ITEMS: u64 = 4;
/// So many fill any.
const LONG_ROW: u64 = 16;

/// The memory that a buffer or image argument gives a kernel.
#[derive(Clone, Copy)]
pub struct BufferExtent {
    /// The argument's offset in the record.
    pub offset: u32,
    pub address: u64,
    /// `None` for shared virtual memory or a null pointer, which may reach anything.
    pub size: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LaunchShape {
    /// The size of the work-groups, which is also the enqueued size.
    pub local_size: Option<[u32; 3]>,
    pub zero_offset: bool,
    pub few_items: bool,
    pub short: [bool; 3],
    dimensions: u32,
    small_range: bool,
    buffers: SmallVec<[BufferFacts; 8]>,
    /// Samplers and image formats, which no variant leaves open: each word's offset in the record, and its value.
    pub words: SmallVec<[(u32, u32); 6]>,
}

impl LaunchShape {
    pub fn set_range(&mut self, header: &Header) {
        // The few groups at the edge of a range share one variant.
        self.local_size = (header.local_size == header.enqueued_local_size).then_some(header.local_size);
        self.zero_offset = header.global_offset == [0; 3];
        self.dimensions = header.work_dim;
        self.small_range = (0..3).all(|dim| header.global_offset[dim] + header.global_size[dim] < SMALL_OBJECT);
    }

    /// Notes whether so many compute units get only a few work-items each, in whole groups, and which dimensions have few.
    pub fn share_range(&mut self, header: &Header, units: u32) {
        let items = header.global_size.into_iter().fold(1, u64::saturating_mul);
        let group: u64 = header.enqueued_local_size.into_iter().map(u64::from).product();
        self.few_items = group.max(items / u64::from(units)) <= FEW_ITEMS;
        let is_short = |dim: usize| dim < header.work_dim as usize && header.global_size[dim] <= FEW_ITEMS;
        self.short = [0, 1, 2].map(|dim| is_short(dim) && header.global_size.iter().any(|&size| size >= LONG_ROW));
    }

    pub fn add_image(&mut self, offset: u32, image: &Image) {
        self.words.push((offset + offset_of!(Image, channel_order) as u32, image.channel_order));
        self.words.push((offset + offset_of!(Image, channel_type) as u32, image.channel_type));
        self.words.push((offset + offset_of!(Image, has_textures) as u32, image.has_textures));
    }

    /// Two arguments get different overlap classes only if their addresses are known to share no byte, however they
    /// came about: as sub-buffers, as images of a buffer, or over the same memory of the program's.
    pub fn set_buffers(&mut self, extents: &[BufferExtent]) {
        self.buffers.clear();
        for (index, extent) in extents.iter().enumerate() {
            let aligned = extent.address.trailing_zeros() >= USEFUL_ALIGN_LOG2.into();
            self.buffers.push(BufferFacts {
                offset: extent.offset,
                overlap_class: extent.size.map_or(0, |_| index as u16 + 1),
                small: extent.size.is_some_and(|size| size < SMALL_OBJECT),
                align_log2: if aligned { USEFUL_ALIGN_LOG2 } else { 0 },
            });
            for (earlier, other) in extents[..index].iter().enumerate() {
                let (Some(size), Some(other_size)) = (extent.size, other.size) else { continue };
                if extent.address < other.address + other_size && other.address < extent.address + size {
                    self.join(earlier, index);
                }
            }
        }
    }

    /// Adds the shadows of a checked kernel's buffers, which overlap as those do. `field` finds one in the record.
    pub fn add_shadows(&mut self, field: impl Fn(u32) -> Option<u32>) {
        let count = self.buffers.len() as u16;
        for buffer in self.buffers.clone() {
            let overlap_class = if buffer.overlap_class == 0 { 0 } else { buffer.overlap_class + count };
            let offset = field(buffer.offset).unwrap_or(u32::MAX);
            self.buffers.push(BufferFacts { offset, overlap_class, align_log2: 0, ..buffer });
        }
    }

    /// Puts two arguments in one class. Each class is named after its first member, so equal shapes compare equal.
    fn join(&mut self, first: usize, second: usize) {
        let (first, second) = (self.buffers[first].overlap_class, self.buffers[second].overlap_class);
        if first != 0 && second != 0 {
            let members = self.buffers.iter_mut().filter(|buffer| buffer.overlap_class == first.max(second));
            members.for_each(|buffer| buffer.overlap_class = first.min(second));
        }
    }

    pub fn same_arguments(&self, other: &LaunchShape) -> bool {
        self.buffers == other.buffers && self.words == other.words
    }

    /// Forgets whatever does not also hold for the arguments of `other`, which has the same `words`.
    pub fn widen_arguments(&mut self, other: &LaunchShape) {
        for (index, theirs) in other.buffers.iter().enumerate() {
            let ours = &mut self.buffers[index];
            ours.small &= theirs.small;
            ours.align_log2 = ours.align_log2.min(theirs.align_log2);
            if theirs.overlap_class == 0 {
                ours.overlap_class = 0;
            }
        }
        for (index, theirs) in other.buffers.iter().enumerate() {
            for earlier in (0..index).filter(|&earlier| other.buffers[earlier].overlap_class == theirs.overlap_class) {
                self.join(earlier, index);
            }
        }
    }

    /// Whether code for this shape is right for the arguments of the other, which has the same `words`.
    pub fn covers_arguments(&self, launch: &LaunchShape) -> bool {
        let mut both = self.clone();
        both.widen_arguments(launch);
        both == *self
    }

    /// Whether code for this shape is right for every launch of the other.
    pub fn covers(&self, other: &LaunchShape) -> bool {
        self.dimensions == other.dimensions
            && (self.local_size.is_none() || self.local_size == other.local_size)
            && (!self.zero_offset || other.zero_offset)
            && (!self.small_range || other.small_range)
            && self.words == other.words
            && self.covers_arguments(other)
    }

    /// The shape that assumes no local size and no offset.
    pub fn for_any_range(&self) -> LaunchShape {
        LaunchShape { local_size: None, zero_offset: false, few_items: false, short: [false; 3], ..self.clone() }
    }

    /// Whether code for [`LaunchShape::facts_for_small_ranges`] is right for a launch.
    pub fn suits_speculation(&self, launch: &LaunchShape) -> bool {
        launch.small_range && !launch.few_items && self.words == launch.words && self.covers_arguments(launch)
    }

    /// The facts of the arguments, for any range that is small.
    pub fn facts_for_small_ranges(&self) -> Facts {
        let mut facts = Facts::default();
        facts.small_range = true;
        facts.buffers = self.buffers.to_vec();
        for (offset, word) in &self.words {
            facts.fix(*offset, &word.to_le_bytes());
        }
        facts
    }

    pub fn facts(&self) -> Facts {
        let mut facts = self.facts_for_small_ranges();
        (facts.small_range, facts.few_items, facts.short) = (self.small_range, self.few_items, self.short);
        facts.fix(Header::WORK_DIM, &self.dimensions.to_le_bytes());
        let unused = [
            (Header::GLOBAL_OFFSET, 0u64),
            (Header::GLOBAL_SIZE, 1),
            (Header::NUM_GROUPS, 1),
            (Header::FIRST_GROUP, 0),
            (Header::END_GROUP, 1),
        ];
        for (array, value) in unused {
            (self.dimensions..3).for_each(|dim| facts.fix(array + 8 * dim, &value.to_le_bytes()));
        }
        if self.zero_offset {
            (0..self.dimensions).for_each(|dim| facts.fix(Header::GLOBAL_OFFSET + 8 * dim, &[0; 8]));
        }
        if let Some(size) = self.local_size {
            let bytes = size.map(u32::to_le_bytes).concat();
            facts.fix(Header::LOCAL_SIZE, &bytes);
            facts.fix(Header::ENQUEUED_LOCAL_SIZE, &bytes);
        }
        facts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes each argument's address and size; a size of 0 stands for shared virtual memory.
    fn shape(arguments: &[(u64, u64)]) -> LaunchShape {
        let extent = |(offset, &(address, size))| BufferExtent { offset, address, size: (size > 0).then_some(size) };
        let mut shape = LaunchShape::default();
        shape.set_buffers(&(0..).zip(arguments).map(extent).collect::<Vec<_>>());
        shape
    }

    fn classes(shape: &LaunchShape) -> Vec<u16> {
        shape.buffers.iter().map(|buffer| buffer.overlap_class).collect()
    }

    #[test]
    fn overlap_is_transitive_and_neighbours_do_not_overlap() {
        assert_eq!(classes(&shape(&[(0, 128), (128, 128), (256, 128)])), [1, 2, 3]);
        assert_eq!(classes(&shape(&[(0, 128), (512, 64), (256, 128), (64, 256), (0, 0)])), [1, 2, 1, 1, 0]);
    }

    #[test]
    fn code_that_assumes_less_covers_more() {
        let apart = shape(&[(0, 64), (64, 64), (128, 64)]);
        let first_two = shape(&[(0, 64), (0, 64), (128, 64)]);
        let last_two = shape(&[(0, 64), (128, 64), (128, 64)]);
        let shared = shape(&[(0, 0), (64, 64), (128, 64)]);
        let unaligned = shape(&[(0, 64), (64, 64), (132, 64)]);
        for weaker in [&first_two, &last_two, &shared, &unaligned] {
            assert!(
                weaker.covers_arguments(&apart) && weaker.covers_arguments(weaker) && !apart.covers_arguments(weaker)
            );
        }
        assert!(
            shared.covers_arguments(&first_two)
                && !shared.covers_arguments(&last_two)
                && !first_two.covers_arguments(&last_two)
        );

        let mut both = first_two.clone();
        both.widen_arguments(&last_two);
        assert_eq!(classes(&both), [1, 1, 1]);
    }
}
