//! Image formats. The built-in library reads and writes each one, in every type of image but where noted.

// The orders of sRGB have lower-case letters in their names.
#![allow(non_upper_case_globals)]

use half::f16;
use smallvec::SmallVec;

use super::flags;
use crate::cl::*;
use crate::{Result, bail, ensure};

/// A channel type, by its bytes where it has a choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Channel {
    Unorm(u8),
    Snorm(u8),
    Unsigned(u8),
    Signed(u8),
    Half,
    Float,
}

const TYPES: [(u32, Channel); 12] = [
    (CL_UNORM_INT8, Channel::Unorm(1)),
    (CL_UNORM_INT16, Channel::Unorm(2)),
    (CL_SNORM_INT8, Channel::Snorm(1)),
    (CL_SNORM_INT16, Channel::Snorm(2)),
    (CL_UNSIGNED_INT8, Channel::Unsigned(1)),
    (CL_UNSIGNED_INT16, Channel::Unsigned(2)),
    (CL_UNSIGNED_INT32, Channel::Unsigned(4)),
    (CL_SIGNED_INT8, Channel::Signed(1)),
    (CL_SIGNED_INT16, Channel::Signed(2)),
    (CL_SIGNED_INT32, Channel::Signed(4)),
    (CL_HALF_FLOAT, Channel::Half),
    (CL_FLOAT, Channel::Float),
];

/// A channel order, which component of a colour each channel holds, and the types that go with it.
type Order = (u32, &'static [usize], fn(Channel) -> bool);

const ORDERS: [Order; 13] = [
    (CL_RGBA, &[0, 1, 2, 3], |_| true),
    (CL_R, &[0], |_| true),
    (CL_A, &[3], |_| true),
    (CL_RG, &[0, 1], |_| true),
    (CL_RA, &[0, 3], |_| true),
    (CL_BGRA, &[2, 1, 0, 3], |channel| channel.size() == 1),
    (CL_ARGB, &[3, 0, 1, 2], |channel| channel.size() == 1),
    (CL_ABGR, &[3, 2, 1, 0], |channel| channel.size() == 1),
    (CL_INTENSITY, &[0], |channel| !matches!(channel, Channel::Unsigned(_) | Channel::Signed(_))),
    (CL_LUMINANCE, &[0], |channel| !matches!(channel, Channel::Unsigned(_) | Channel::Signed(_))),
    (CL_DEPTH, &[0], |channel| matches!(channel, Channel::Unorm(2) | Channel::Float)),
    (CL_sRGBA, &[0, 1, 2, 3], |channel| channel == Channel::Unorm(1)),
    (CL_sBGRA, &[2, 1, 0, 3], |channel| channel == Channel::Unorm(1)),
];

/// Only 2D images and their arrays have depth.
fn suits(order: u32, object_type: u32) -> bool {
    order != CL_DEPTH || matches!(object_type, CL_MEM_OBJECT_IMAGE2D | CL_MEM_OBJECT_IMAGE2D_ARRAY)
}

impl Channel {
    fn size(self) -> usize {
        match self {
            Channel::Unorm(size) | Channel::Snorm(size) | Channel::Unsigned(size) | Channel::Signed(size) => {
                size.into()
            }
            Channel::Half => 2,
            Channel::Float => 4,
        }
    }

    /// Converts the bits of a float or of an integer as `write_image*` does. The result's low bytes count.
    fn encode(self, bits: u32) -> u32 {
        let (number, most) = (f32::from_bits(bits), u32::MAX >> (32 - 8 * self.size()));
        let most_signed = (most >> 1) as i32;
        match self {
            Channel::Unorm(_) => (number.clamp(0.0, 1.0) * most as f32).round_ties_even() as u32,
            Channel::Snorm(_) => {
                ((number * most_signed as f32).round_ties_even() as i32).clamp(!most_signed, most_signed) as u32
            }
            Channel::Unsigned(_) => bits.min(most),
            Channel::Signed(_) => (bits as i32).clamp(!most_signed, most_signed) as u32,
            Channel::Half => f16::from_f32(number).to_bits().into(),
            Channel::Float => bits,
        }
    }
}

fn linear_to_srgb(bits: u32) -> u32 {
    let linear = f64::from(f32::from_bits(bits));
    let encoded = if linear > 0.003_130_8 { 1.055 * linear.powf(1.0 / 2.4) - 0.055 } else { 12.92 * linear };
    (encoded as f32).to_bits()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Format {
    pub order: u32,
    pub channel_type: u32,
    components: &'static [usize],
    channel: Channel,
}

impl Format {
    pub fn new(format: cl_image_format, object_type: u32) -> Result<Format> {
        let cl_image_format { image_channel_order: order, image_channel_data_type: channel_type } = format;
        let listed = ORDERS.iter().find(|it| it.0 == order).zip(TYPES.iter().find(|it| it.0 == channel_type));
        let exists = listed.map_or(exists_elsewhere(order, channel_type), |(order, channel)| order.2(channel.1));
        ensure!(
            exists,
            InvalidImageFormatDescriptor,
            "channel order {order:#x} with channel type {channel_type:#x} is not an image format"
        );
        let Some((&(_, components, _), &(_, channel))) = listed.filter(|_| suits(order, object_type)) else {
            bail!(
                ImageFormatNotSupported,
                "order {order:#x} with type {channel_type:#x} is not among those that clGetSupportedImageFormats lists"
            )
        };
        Ok(Format { order, channel_type, components, channel })
    }

    pub fn pixel_size(&self) -> usize {
        self.components.len() * self.channel.size()
    }

    /// Whether an image of this format may show the pixels of one of format `other`.
    pub fn can_view(&self, other: &Format) -> bool {
        let pairs =
            [(CL_sRGBA, CL_RGBA), (CL_RGBA, CL_sRGBA), (CL_sBGRA, CL_BGRA), (CL_BGRA, CL_sBGRA), (CL_DEPTH, CL_R)];
        self.channel == other.channel && (self.order == other.order || pairs.contains(&(self.order, other.order)))
    }

    /// How many components a fill colour has.
    pub fn color_length(&self) -> usize {
        if self.order == CL_DEPTH { 1 } else { 4 }
    }

    /// The pixel for a fill colour.
    pub fn pixel(&self, color: &[u32]) -> SmallVec<[u8; 16]> {
        let is_srgb = matches!(self.order, CL_sRGBA | CL_sBGRA);
        let bytes = |&component: &usize| {
            let bits = if is_srgb && component < 3 { linear_to_srgb(color[component]) } else { color[component] };
            self.channel.encode(bits).to_le_bytes().into_iter().take(self.channel.size())
        };
        self.components.iter().flat_map(bytes).collect()
    }
}

/// Whether the specification has a format whose order or type is not in the tables.
fn exists_elsewhere(order: u32, channel_type: u32) -> bool {
    match channel_type {
        CL_UNORM_SHORT_565 | CL_UNORM_SHORT_555 | CL_UNORM_INT_101010 => matches!(order, CL_RGB | CL_RGBx),
        CL_UNORM_INT_101010_2 => order == CL_RGBA,
        CL_UNORM_INT8 if matches!(order, CL_sRGB | CL_sRGBx) => true,
        _ => matches!(order, CL_Rx | CL_RGx) && TYPES.iter().any(|it| it.0 == channel_type),
    }
}

pub fn supported_formats(mem_flags: u64, object_type: u32) -> Result<Vec<cl_image_format>> {
    flags::check(mem_flags & !CL_MEM_KERNEL_READ_AND_WRITE)?;
    ensure!(super::image::is_image_type(object_type), InvalidValue, "image_type {object_type:#x} is not an image's");
    let formats = ORDERS.iter().filter(|order| suits(order.0, object_type)).flat_map(|&(order, _, allows)| {
        let types = TYPES.iter().filter(move |(_, channel)| allows(*channel));
        types.map(move |it| cl_image_format { image_channel_order: order, image_channel_data_type: it.0 })
    });
    Ok(formats.collect())
}
