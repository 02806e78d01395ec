//! Checks the built-ins that read or write a pixel: for its bounds, and for races.

use std::mem::offset_of;

use ochre_ir::launch::{Image, sampler};
use ochre_ir::{Access, Binary, Cast, Compare, ImageAccess, ParamKind, Type, Unary, Value};

use super::body::{Rewriter, Tracked};
use super::builtins::PixelAccess;
use crate::CheckKind;
use crate::protocol::{Fault, Hook, WRITES};

/// Stirs a channel into the digest of a colour.
const STIR: u64 = 0x9e37_79b9_7f4a_7c15;

/// The arguments of one call.
struct Pixel {
    image: Tracked,
    sampler: Option<Value>,
    /// With the layer of an array last.
    coordinates: Vec<Tracked>,
    /// Those as `I32`s.
    whole: Vec<Value>,
    colour: Vec<Tracked>,
}

impl Rewriter<'_, '_> {
    pub fn check_pixel(&mut self, access: PixelAccess, args: &[Value]) {
        // Races bring bounds with them.
        if !self.has(CheckKind::Bounds) {
            return;
        }
        let args = Vec::from_iter(args.iter().map(|&arg| self.get(arg)));
        let (first, count) = (1 + usize::from(access.has_sampler), access.dimensions + usize::from(access.is_array));
        let coordinates = args[first..][..count].to_vec();
        let pixel = Pixel {
            image: args[0],
            sampler: access.has_sampler.then(|| args[1].value),
            whole: coordinates.iter().map(|coordinate| self.whole_coordinate(coordinate.value)).collect(),
            coordinates,
            colour: args[first + count.next_power_of_two()..].to_vec(),
        };
        self.check_pixel_bounds(&access, &pixel);
        let is_writable = |kind| matches!(kind, ParamKind::Image(_, ImageAccess::WriteOnly | ImageAccess::ReadWrite));
        // A layer that is given as a float is rounded, not cut.
        let is_known = !(access.is_array && self.out.ty(pixel.coordinates[0].value).is_float());
        if self.has(CheckKind::Races) && is_known && self.unit.kernel.params.iter().any(|it| is_writable(it.kind)) {
            self.watch_pixel(&access, &pixel);
        }
    }

    fn whole_coordinate(&mut self, coordinate: Value) -> Value {
        if !self.out.ty(coordinate).is_float() {
            return coordinate;
        }
        let floor = self.b().unary(Unary::Floor, coordinate);
        self.cast(Cast::FToS, Type::I32, floor)
    }

    /// The image's offset in the record, `x | y << 32`, and z.
    fn pixel_words(&mut self, pixel: &Pixel) -> [Value; 3] {
        let [x, y, z] = [0, 1, 2].map(|at| match pixel.whole.get(at) {
            Some(&coordinate) => self.word_of(coordinate),
            None => self.word(0),
        });
        [pixel.image.pointer.expect("an image is a pointer").offset, self.pair(x, y), z]
    }

    /// Whether there is no sampler with any of these bits.
    fn sampler_lacks(&mut self, pixel: &Pixel, bits: u32) -> Value {
        let Some(sampler) = pixel.sampler else { return self.truth(true) };
        let chosen = self.with(Binary::And, sampler, bits.into());
        self.is_zero(chosen)
    }

    /// The specification leaves a pixel outside the image undefined, unless a sampler says what to do.
    fn check_pixel_bounds(&mut self, access: &PixelAccess, pixel: &Pixel) {
        let mut limits = [offset_of!(Image, width), offset_of!(Image, height), offset_of!(Image, depth)].to_vec();
        limits.truncate(access.dimensions);
        // A read's layer is clamped.
        limits.extend((access.is_array && access.writes).then_some(offset_of!(Image, array_size)));
        let mut is_outside = self.truth(false);
        for (&coordinate, &limit) in pixel.whole.iter().zip(&limits) {
            let field = self.b().offset(pixel.image.value, limit as i64);
            let limit = self.b().load(Type::I32, field, Access { invariant: true, ..Access::aligned(4) });
            let is_past = self.compare(Compare::ULe, limit, coordinate);
            is_outside = self.or(is_outside, is_past);
        }
        let modes = sampler::ADDRESS_REPEAT | sampler::ADDRESS_MIRRORED_REPEAT | sampler::NORMALIZED_COORDS;
        let is_undefined = self.sampler_lacks(pixel, modes);
        let is_fault = self.and(is_outside, is_undefined);
        if let Some(any) = self.any_taint(&pixel.coordinates[..limits.len()]) {
            let nothing = self.word(0);
            self.report_if(any.bits, Fault::UninitializedAddress, [nothing, any.origin, nothing]);
        }
        let words = self.pixel_words(pixel);
        self.report_if(is_fault, if access.writes { Fault::PixelWrite } else { Fault::PixelRead }, words);
    }

    fn watch_pixel(&mut self, access: &PixelAccess, pixel: &Pixel) {
        let mut digest = self.word(0);
        for &channel in &pixel.colour {
            let (bits, unset) = (self.bits_of(channel.value), self.taint_bits(channel));
            let set = self.not(unset);
            let known = self.and(bits, set);
            let word = self.word_of(known);
            let mixed = self.binary(Binary::Xor, digest, word);
            digest = self.with(Binary::Mul, mixed, STIR);
        }
        let (site, [image, position, z], item) = (self.site(0), self.pixel_words(pixel), self.item());
        let site = self.with(Binary::Shl, site, 2);
        let touch = self.with(Binary::Or, site, if access.writes { WRITES } else { 0 });
        let counts_pixels = self.sampler_lacks(pixel, sampler::NORMALIZED_COORDS);
        self.when(counts_pixels, |this| _ = this.hook(Hook::Pixel, &[touch, image, position, z, item, digest]));
    }
}
