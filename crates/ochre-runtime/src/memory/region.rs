//! Boxes of bytes inside an object.

use std::ops::Range;

use crate::{Result, ensure, error};

/// One side of a `clEnqueue*Rect` call, in bytes. A pitch of 0 means that there is no padding.
#[derive(Clone, Copy)]
pub struct Rectangle {
    pub origin: [usize; 3],
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

/// Rows that rise and do not overlap, and whose end fits a `usize`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Region {
    pub offset: usize,
    /// The bytes in a row, the rows in a slice, and the slices. Only the first may be 0.
    pub extent: [usize; 3],
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

impl Region {
    pub fn linear(offset: usize, size: usize) -> Region {
        Region { offset, extent: [size, 1, 1], row_pitch: size, slice_pitch: size }
    }

    /// `side` is what the names of the pitches start with.
    pub fn new(rectangle: Rectangle, extent: [usize; 3], side: &str) -> Result<Region> {
        let Rectangle { origin, row_pitch, slice_pitch } = rectangle;
        let [width, height, _] = extent;
        ensure!(!extent.contains(&0), InvalidValue, "region {extent:?} has a 0; a dimension that is not used is 1");
        let row_pitch = if row_pitch == 0 { width } else { row_pitch };
        ensure!(row_pitch >= width, InvalidValue, "{side}row_pitch {row_pitch} is less than a row's {width} bytes");
        let slice = row_pitch.saturating_mul(height);
        let slice_pitch = if slice_pitch == 0 { slice } else { slice_pitch };
        ensure!(
            slice_pitch >= slice,
            InvalidValue,
            "{side}slice_pitch {slice_pitch} is less than {height} rows of {row_pitch} bytes"
        );
        let place =
            |[x, y, z]: [usize; 3]| x.checked_add(y.checked_mul(row_pitch)?)?.checked_add(z.checked_mul(slice_pitch)?);
        let offset = place(origin)
            .filter(|offset| {
                place([width, height - 1, extent[2] - 1]).and_then(|span| offset.checked_add(span)).is_some()
            })
            .ok_or_else(|| error!(InvalidValue, "region {extent:?} at {origin:?} lies beyond any memory"))?;
        Ok(Region { offset, extent, row_pitch, slice_pitch })
    }

    /// From the first byte to the last, with the padding between.
    pub fn span(&self) -> Range<usize> {
        let [width, height, depth] = self.extent;
        self.offset..self.offset + (depth - 1) * self.slice_pitch + (height - 1) * self.row_pitch + width
    }

    pub fn bytes(&self) -> usize {
        self.extent.iter().product()
    }

    pub fn is_contiguous(&self) -> bool {
        self.span().len() == self.bytes()
    }

    pub fn shifted(self, by: usize) -> Region {
        Region { offset: self.offset + by, ..self }
    }

    /// The rows, as one if they touch.
    pub fn runs(self) -> impl Iterator<Item = Range<usize>> {
        if self.is_contiguous() { Region::linear(self.offset, self.bytes()) } else { self }.rows()
    }

    pub fn rows(self) -> impl Iterator<Item = Range<usize>> {
        let [width, height, depth] = self.extent;
        let start = move |y, z| self.offset + z * self.slice_pitch + y * self.row_pitch;
        (0..depth).flat_map(move |z| (0..height).map(move |y| start(y, z)..start(y, z) + width))
    }

    /// Whether two regions of one object share a byte.
    pub fn overlaps(&self, other: &Region) -> bool {
        let meet =
            |first: &Range<usize>, second: &Range<usize>| first.start.max(second.start) < first.end.min(second.end);
        let mut others = other.rows().peekable();
        meet(&self.span(), &other.span())
            && self.rows().any(|row| {
                while others.next_if(|other| other.end <= row.start).is_some() {}
                others.peek().is_some_and(|other| meet(&row, other))
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn region(origin: [usize; 3], extent: [usize; 3]) -> Region {
        Region::new(Rectangle { origin, row_pitch: 4, slice_pitch: 12 }, extent, "").unwrap()
    }

    #[test]
    fn regions_overlap_exactly_when_they_share_a_byte() {
        let triples = |from: usize| (0..27).map(move |index| [index % 3, index / 3 % 3, index / 9].map(|it| it + from));
        for extent in triples(1) {
            let fixed = region([1, 1, 1], extent);
            let bytes: Vec<usize> = fixed.rows().flatten().collect();
            for moved in triples(0).map(|origin| region(origin, extent)) {
                let shared = moved.rows().flatten().any(|byte| bytes.contains(&byte));
                assert_eq!((fixed.overlaps(&moved), moved.overlaps(&fixed)), (shared, shared), "{fixed:?} {moved:?}");
            }
        }
    }

    #[test]
    fn a_region_whose_end_wraps_is_refused() {
        let rectangle = Rectangle { origin: [0, usize::MAX / 4, 0], row_pitch: 4, slice_pitch: 0 };
        assert!(Region::new(rectangle, [4, 1, 1], "").is_err());
    }
}
