//! Reads, writes and queries of images.

use ochre_ir::{self as ir, Binary, Compare, ImageAccess, ImageKind, Value, Values};
use smallvec::smallvec;
use spirv::{ImageChannelDataType, ImageOperands, Op};

use super::{Body, Lowered, Operand, Outcome};
use crate::Result;
use crate::types::{Class, Declared, Type, image_name, number_name};
use crate::words::Instruction;

/// SPIR-V numbers orders and types as OpenCL does, but from 0. These are `CL_R` and `CL_SNORM_INT8`.
const FIRST_CHANNEL_ORDER: u64 = 0x10b0;
const FIRST_CHANNEL_TYPE: u64 = 0x10d0;

pub(super) struct Image {
    kind: ImageKind,
    /// The spelling of its type, and then of the sampler's if it has one.
    pub params: Vec<String>,
    /// The image, and then the sampler.
    pub args: Values,
}

/// The library's functions for an image's sizes, in the order of its coordinates.
fn sizes(kind: ImageKind) -> &'static [&'static str] {
    match kind {
        ImageKind::D1 | ImageKind::D1Buffer => &["get_image_width"],
        ImageKind::D1Array => &["get_image_width", "get_image_array_size"],
        ImageKind::D2 | ImageKind::D2Depth => &["get_image_width", "get_image_height"],
        ImageKind::D2Array | ImageKind::D2ArrayDepth => {
            &["get_image_width", "get_image_height", "get_image_array_size"]
        }
        ImageKind::D3 => &["get_image_width", "get_image_height", "get_image_depth"],
    }
}

/// How many components a color has in the library.
fn channels(kind: ImageKind) -> usize {
    if matches!(kind, ImageKind::D2Depth | ImageKind::D2ArrayDepth) { 1 } else { 4 }
}

impl Body<'_, '_> {
    pub(super) fn image(&mut self, operands: &mut Instruction, outcome: &Outcome) -> Lowered {
        let ty = &outcome.ty;
        Ok(Some(match operands.op {
            Op::SampledImage => {
                let (image, sampler) = (self.image_operand(operands, false)?, self.operand(operands)?);
                require!(matches!(sampler.ty.kind, Declared::Sampler), "expected a sampler, found {}", sampler.ty);
                smallvec![image.args[0], sampler.parts[0]]
            }
            Op::Image => smallvec![self.image_operand(operands, true)?.args[0]],
            Op::ImageRead | Op::ImageSampleExplicitLod => self.read_image(operands, ty)?,
            Op::ImageWrite => self.write_image(operands).map(|()| smallvec![])?,
            Op::ImageQuerySize | Op::ImageQuerySizeLod => {
                let (image, (scalar, _)) = (self.image_operand(operands, false)?, ty.numbers(Class::Integer)?);
                let size = |name: &&str| self.query(name, &image, 0).map(|size| self.resize(size, scalar, false));
                sizes(image.kind).iter().map(size).collect::<Result<_>>()?
            }
            op @ (Op::ImageQueryOrder | Op::ImageQueryFormat) => {
                let image = self.image_operand(operands, false)?;
                let answer = match op {
                    Op::ImageQueryOrder => self.query("get_image_channel_order", &image, FIRST_CHANNEL_ORDER)?,
                    _ => self.query("get_image_channel_data_type", &image, FIRST_CHANNEL_TYPE)?,
                };
                smallvec![self.resize(answer, ty.numbers(Class::Integer)?.0, false)]
            }
            Op::ImageQueryLevels | Op::ImageQuerySamples => {
                self.image_operand(operands, false)?;
                smallvec![self.constant(ty.numbers(Class::Integer)?.0, 1)]
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn image_operand(&mut self, operands: &mut Instruction, sampled: bool) -> Result<Image> {
        let Operand { ty, parts, .. } = self.operand(operands)?;
        let (kind, access) = match (&ty.kind, sampled) {
            (&Declared::Image(kind, access), false) | (&Declared::SampledImage(kind, access), true) => (kind, access),
            _ => bail!("expected {} image, found {ty}", if sampled { "a sampled" } else { "an" }),
        };
        let access = match access {
            ImageAccess::ReadOnly => "read_only",
            ImageAccess::WriteOnly => "write_only",
            ImageAccess::ReadWrite => "read_write",
        };
        let params = [format!("{access}_{}", image_name(kind)), "sampler_t".into()][..parts.len()].to_vec();
        Ok(Image { kind, params, args: parts })
    }

    /// The answer, counted from `first`.
    fn query(&mut self, name: &str, image: &Image, first: u64) -> Result<Value> {
        let answer = self.library_value(name, &image.params[..1], &image.args[..1])?;
        Ok(if first == 0 { answer } else { self.build().binary_with_constant(Binary::Sub, answer, first) })
    }

    /// Takes a coordinate, and adds it to the image's arguments.
    pub(super) fn add_coordinate(&mut self, operands: &mut Instruction, image: &mut Image) -> Result<()> {
        let (Operand { ty, parts, .. }, needed) = (self.operand(operands)?, sizes(image.kind).len());
        let is_float = ty.numbers(Class::Float).is_ok();
        let scalar = if is_float { ir::Type::F32 } else { ty.numbers(Class::Integer).map(|_| ir::Type::I32)? };
        require!(parts.len() >= needed, "the coordinate has {} components, and the image needs {needed}", parts.len());
        let width = needed.next_power_of_two();
        let coordinate = self.each(width, |this, at| match is_float {
            _ if at >= needed => Ok(this.constant(scalar, 0)),
            true => this.round_to_float(parts[at], false, scalar, None),
            false => Ok(this.resize(parts[at], scalar, true)),
        })?;
        image.params.push(number_name(scalar, width, true));
        image.args.extend(coordinate);
        Ok(())
    }

    /// Takes the image operands, and gives whether integer channels are signed. The format decides if they do not.
    fn is_signed(&mut self, operands: &mut Instruction, image: &Image) -> Result<Value> {
        let mask = ImageOperands::from_bits_truncate(operands.optional().unwrap_or(0));
        let extension = ImageOperands::SIGN_EXTEND | ImageOperands::ZERO_EXTEND;
        let foreign = mask - extension - ImageOperands::LOD - ImageOperands::NONTEMPORAL;
        require!(foreign.is_empty(), "the device does not have the image operands {foreign:?}");
        if mask.intersects(extension) {
            return Ok(self.constant(ir::Type::BOOL, mask.contains(ImageOperands::SIGN_EXTEND).into()));
        }
        let (first, last) = (ImageChannelDataType::SignedInt8 as u64, ImageChannelDataType::SignedInt32 as u64);
        let (place, most) =
            (self.query("get_image_channel_data_type", image, FIRST_CHANNEL_TYPE + first)?, self.int(last - first));
        Ok(self.build().compare(Compare::ULe, place, most))
    }

    /// Lowers a signed and an unsigned access. A kernel's variant knows its formats, so only one stays.
    fn by_sign(&mut self, is_signed: Value, access: impl Fn(&mut Self, bool) -> Result<Values>) -> Result<Values> {
        if let Some(known) = self.function.as_constant(is_signed) {
            return access(self, known != 0);
        }
        let [signed, unsigned, after] = [(); 3].map(|()| self.function.add_block());
        self.build().branch(is_signed, signed, unsigned);
        let mut results = Values::new();
        for block in [signed, unsigned] {
            self.block = block;
            results = access(self, block == signed)?;
            self.build().jump(after, &results);
        }
        self.block = after;
        Ok(results.into_iter().map(|result| self.function.add_param(after, self.function.ty(result))).collect())
    }

    fn read_image(&mut self, operands: &mut Instruction, ty: &Type) -> Result<Values> {
        let mut image = self.image_operand(operands, operands.op == Op::ImageSampleExplicitLod)?;
        self.add_coordinate(operands, &mut image)?;
        let is_signed = self.is_signed(operands, &image)?;
        let Declared::Number(scalar, width) = ty.kind else { bail!("a color cannot have the type {ty}") };
        let read = |this: &mut Self, name| this.library(name, &image.params, &image.args);
        let mut color = match scalar {
            ir::Type::F16 => read(self, "read_imageh")?,
            ir::Type::F32 => read(self, "read_imagef")?,
            _ => {
                self.by_sign(is_signed, |this, signed| read(this, if signed { "read_imagei" } else { "read_imageui" }))?
            }
        };
        let (zero, one) = (self.constant(scalar, 0), self.constant(ir::Type::F32, 1f32.to_bits().into()));
        // A depth is the red of a color.
        color.extend([zero, zero, one]);
        color.truncate(width.min(4));
        Ok(color)
    }

    fn write_image(&mut self, operands: &mut Instruction) -> Result<()> {
        let mut image = self.image_operand(operands, false)?;
        self.add_coordinate(operands, &mut image)?;
        let Operand { ty, parts: mut color, .. } = self.operand(operands)?;
        let Declared::Number(scalar, _) = ty.kind else { bail!("a color cannot have the type {ty}") };
        let (is_signed, width) = (self.is_signed(operands, &image)?, channels(image.kind));
        color.resize(width, self.constant(scalar, 0));
        let write = |this: &mut Self, name: &str, signed: bool| {
            let params = [&image.params[..], &[number_name(scalar, width, signed)]].concat();
            this.library(name, &params, &[&image.args[..], &color].concat())
        };
        match scalar {
            ir::Type::F16 => write(self, "write_imageh", false),
            ir::Type::F32 => write(self, "write_imagef", false),
            _ => self.by_sign(is_signed, |this, signed| {
                write(this, if signed { "write_imagei" } else { "write_imageui" }, signed)
            }),
        }
        .map(drop)
    }
}
