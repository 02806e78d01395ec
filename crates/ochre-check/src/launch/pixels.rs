//! The records for races on pixels. An image is watched as if it were a buffer with one word for each pixel.

use std::sync::Arc;

use ochre_ir::{ImageAccess, ParamKind};

use super::races::{Access, Memory, Target};
use super::{Bound, Launch};
use crate::Pages;
use crate::protocol::FIRST_PARAMETER;

const PIXEL_SHIFT: u32 = 2;

#[derive(Clone, PartialEq)]
pub struct Picture {
    /// Of the first pixel.
    pub address: u64,
    /// In each dimension that coordinates have.
    pub sizes: Vec<u32>,
}

impl Picture {
    /// Where a pixel's word is, unless it lies outside.
    fn offset(&self, coordinates: [u32; 3]) -> Option<u64> {
        let mut dimensions = self.sizes.iter().zip(coordinates).rev();
        let step = |outer: u64, (&size, at): (&u32, u32)| (at < size).then(|| outer * u64::from(size) + u64::from(at));
        dimensions.try_fold(0, step).map(|index| index << PIXEL_SHIFT)
    }

    pub(super) fn coordinates(&self, offset: u64) -> Vec<u64> {
        let split =
            |rest: &mut u64, &size: &u32| Some(std::mem::replace(rest, *rest / u64::from(size)) % u64::from(size));
        self.sizes.iter().scan(offset >> PIXEL_SHIFT, split).collect()
    }
}

impl Launch {
    /// An image that is passed twice has one set of records. Those that are only read need none.
    pub(super) fn watch_pictures(&mut self) {
        let (kernel, bounds) = (Arc::clone(&self.kernel), self.bounds.clone());
        for (written, (param, bound)) in kernel.kernel.params.iter().zip(&bounds).enumerate() {
            let (ParamKind::Image(_, access), Bound::Image(picture)) = (param.kind, bound) else { continue };
            if access == ImageAccess::ReadOnly || self.watched[FIRST_PARAMETER as usize + written].target.is_some() {
                continue;
            }
            let size = picture.sizes.iter().map(|&size| u64::from(size)).product::<u64>() << PIXEL_SHIFT;
            let (cells @ Some(_), Some(colours)) = (self.add_cells(size, PIXEL_SHIFT), Pages::zeroed(size as usize))
            else {
                self.own_up_to_missed_races();
                continue;
            };
            let (target, colours) =
                (Target { memory: Memory::Image, cells, start: 0, shift: PIXEL_SHIFT }, Arc::new(colours));
            for (watched, other) in self.watched[FIRST_PARAMETER as usize..].iter_mut().zip(&bounds) {
                if matches!(other, Bound::Image(other) if other == picture) {
                    (watched.target, watched.colours) = (Some(target), Some(Arc::clone(&colours)));
                }
            }
        }
    }

    /// The index of the parameter that lies at an offset of the record, and its image.
    pub(super) fn picture_at(&self, offset: u64) -> Option<(usize, &Picture)> {
        let index = self.kernel.kernel.params.iter().position(|param| u64::from(param.offset) == offset)?;
        if let Bound::Image(picture) = &self.bounds[index] { Some((index, picture)) } else { None }
    }

    /// Takes the words of [`Hook::Pixel`](crate::protocol::Hook::Pixel) after the first. Gives the number of the image.
    pub(super) fn pixel_access(
        &self,
        [image, position, z, item, colour]: [u64; 5],
        writes: bool,
    ) -> Option<(usize, Access)> {
        let (index, picture) = self.picture_at(image)?;
        let number = FIRST_PARAMETER as usize + index;
        let colours = self.watched[number].colours.as_ref()?;
        let offset = picture.offset([position, position >> 32, z].map(|word| word as u32))?;
        let store = writes.then(|| [colours.start().expose_provenance() as u64 + offset, colour >> 32, 0]);
        Some((number, Access { item, offset, bytes: 1 << PIXEL_SHIFT, store }))
    }
}
