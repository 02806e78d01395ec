//! Types: their layout in memory, which is OpenCL C's, and their form in the IR.

use std::fmt;
use std::rc::Rc;

use ochre_ir::{self as ir, ImageAccess, ImageKind, Scalar, Space};
use smallvec::{SmallVec, smallvec};
use spirv::{AccessQualifier, Capability, Dim, Op, StorageClass};

use crate::Result;
use crate::unit::{Item, Translator};
use crate::words::{Id, Instruction};

/// No object is larger than this.
const SIZE_LIMIT: u64 = 1 << 40;
/// How deep structs and arrays may nest. It is the specification's limit, and bounds every recursion over a type.
const DEPTH_LIMIT: u32 = 255;

pub type Ty = Rc<Type>;

pub struct Type {
    pub id: Id,
    pub kind: Declared,
    /// `None` for a type that memory cannot hold.
    layout: Option<Layout>,
    depth: u32,
    /// The width of an integer, or of a vector's integers, if it is less than that of the IR's type that holds one.
    pub odd_bits: Option<u32>,
}

#[derive(Clone, Copy)]
pub struct Layout {
    pub size: u64,
    pub align: u64,
}

pub enum Declared {
    /// `void`, or an opaque struct.
    Void,
    /// A scalar, with one component, or a vector.
    Number(ir::Type, usize),
    /// What it points to may be declared later, and is in [`Translator::pointee`].
    Pointer(Space),
    Array(Ty, u64),
    /// Each member with its offset.
    Struct(Vec<(Ty, u64)>),
    /// The result, then the parameters.
    Function(Vec<Ty>),
    Image(ImageKind, ImageAccess),
    SampledImage(ImageKind, ImageAccess),
    Sampler,
    Event,
    Pipe(ImageAccess),
    Queue,
    /// An event of a queue on the device, or a reservation in a pipe, by its name in OpenCL C.
    Handle(&'static str),
}

/// What an instruction wants the components of a number to be.
#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Bool,
    Integer,
    Float,
}

impl Class {
    pub fn of(scalar: ir::Type) -> Class {
        match scalar.scalar {
            Scalar::Bool => Class::Bool,
            _ if scalar.is_float() => Class::Float,
            _ => Class::Integer,
        }
    }
}

impl Type {
    pub fn layout(&self) -> Result<Layout> {
        self.layout.ok_or_else(|| format!("memory cannot hold a value of type {self}"))
    }

    /// Whether a value is known in the IR by the address of a private copy.
    pub fn is_aggregate(&self) -> bool {
        matches!(self.kind, Declared::Array(..) | Declared::Struct(_))
    }

    /// The types of the IR's values that make up one of this type.
    pub fn parts(&self) -> SmallVec<[ir::Type; 4]> {
        match self.kind {
            Declared::Void | Declared::Function(_) => smallvec![],
            Declared::Number(scalar, width) => smallvec![scalar; width],
            Declared::Pointer(space) => smallvec![ir::Type::ptr(space)],
            Declared::Array(..) | Declared::Struct(_) => smallvec![ir::Type::ptr(Space::Private)],
            Declared::Image(..) => smallvec![ir::Type::ptr(Space::Launch)],
            Declared::SampledImage(..) => smallvec![ir::Type::ptr(Space::Launch), ir::Type::I32],
            Declared::Sampler => smallvec![ir::Type::I32],
            Declared::Event | Declared::Queue | Declared::Handle(_) => smallvec![ir::Type::I64],
            Declared::Pipe(_) => smallvec![ir::Type::ptr(Space::Global)],
        }
    }

    /// Whether a value of one type can stand for one of the other. Producers repeat and confuse types that can.
    pub fn fits(&self, other: &Type) -> bool {
        match (&self.kind, &other.kind) {
            (Declared::Image(a, _), Declared::Image(b, _)) => a == b,
            _ if self.is_aggregate() != other.is_aggregate() || self.odd_bits != other.odd_bits => false,
            _ => self.parts() == other.parts() && self.layout.map(|it| it.size) == other.layout.map(|it| it.size),
        }
    }

    /// The type and the number of the components of a scalar or vector.
    pub fn numbers(&self, class: Class) -> Result<(ir::Type, usize)> {
        match self.kind {
            Declared::Number(scalar, width) if Class::of(scalar) == class => Ok((scalar, width)),
            _ => {
                bail!("expected {} type, found {self}", ["a Boolean", "an integer", "a floating-point"][class as usize])
            }
        }
    }

    pub fn space(&self) -> Result<Space> {
        if let Declared::Pointer(space) = self.kind { Ok(space) } else { bail!("expected a pointer, found {self}") }
    }

    /// How many members, elements or components it has.
    pub fn count(&self) -> Result<u64> {
        match &self.kind {
            Declared::Number(_, width @ 2..) => Ok(*width as u64),
            Declared::Array(_, length) => Ok(*length),
            Declared::Struct(members) => Ok(members.len() as u64),
            _ => bail!("expected a vector, an array or a struct, found {self}"),
        }
    }

    /// The type and the offset of a member, element or component.
    pub fn member(&self, index: u64) -> Result<(Ty, u64)> {
        require!(index < self.count()?, "the index {index} is past the end of {self}");
        Ok(match &self.kind {
            Declared::Struct(members) => members[index as usize].clone(),
            Declared::Array(element, _) => (Rc::clone(element), index * element.layout()?.size),
            _ => {
                let scalar = self.parts()[0];
                (Rc::new(Type { odd_bits: self.odd_bits, ..Type::plain(scalar, 1) }), index * scalar.bytes())
            }
        })
    }

    /// A pointer type, as one to the same type in private memory.
    pub fn in_private_memory(&self) -> Ty {
        Rc::new(Type { kind: Declared::Pointer(Space::Private), ..*self })
    }

    pub fn void() -> Ty {
        Rc::new(Type { id: 0, kind: Declared::Void, layout: None, depth: 0, odd_bits: None })
    }

    pub fn number(scalar: ir::Type, width: usize) -> Ty {
        Rc::new(Type::plain(scalar, width))
    }

    fn plain(scalar: ir::Type, width: usize) -> Type {
        let size = scalar.bytes() * width.next_power_of_two() as u64;
        Type {
            id: 0,
            kind: Declared::Number(scalar, width),
            layout: Some(Layout { size, align: size }),
            depth: 0,
            odd_bits: None,
        }
    }
}

/// OpenCL C's name for a scalar.
pub fn scalar_name(scalar: ir::Type, signed: bool) -> &'static str {
    let names = match scalar.scalar {
        Scalar::Bool => ["bool"; 2],
        Scalar::I8 => ["uchar", "char"],
        Scalar::I16 => ["ushort", "short"],
        Scalar::I32 => ["uint", "int"],
        Scalar::F16 => ["half"; 2],
        Scalar::F32 => ["float"; 2],
        Scalar::F64 => ["double"; 2],
        _ => ["ulong", "long"],
    };
    names[usize::from(signed)]
}

/// OpenCL C's name for a scalar or a vector.
pub fn number_name(scalar: ir::Type, width: usize, signed: bool) -> String {
    let name = scalar_name(scalar, signed);
    if width == 1 { name.into() } else { format!("{name}{width}") }
}

pub fn image_name(kind: ImageKind) -> &'static str {
    match kind {
        ImageKind::D1 => "image1d_t",
        ImageKind::D1Array => "image1d_array_t",
        ImageKind::D1Buffer => "image1d_buffer_t",
        ImageKind::D2 => "image2d_t",
        ImageKind::D2Array => "image2d_array_t",
        ImageKind::D2Depth => "image2d_depth_t",
        ImageKind::D2ArrayDepth => "image2d_array_depth_t",
        ImageKind::D3 => "image3d_t",
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.kind {
            Declared::Void => write!(out, "void"),
            Declared::Number(..) if let Some(bits) = self.odd_bits => write!(out, "{bits}-bit integer %{}", self.id),
            Declared::Number(scalar, width) => write!(out, "{}", number_name(*scalar, *width, true)),
            Declared::Pointer(space) => write!(out, "{space} pointer %{}", self.id),
            Declared::Array(element, length) => write!(out, "{element}[{length}]"),
            Declared::Struct(_) => write!(out, "struct %{}", self.id),
            Declared::Function(_) => write!(out, "function %{}", self.id),
            Declared::Image(kind, _) => write!(out, "{}", image_name(*kind)),
            Declared::SampledImage(kind, _) => write!(out, "sampled {}", image_name(*kind)),
            Declared::Sampler => write!(out, "sampler_t"),
            Declared::Event => write!(out, "event_t"),
            Declared::Pipe(_) => write!(out, "pipe"),
            Declared::Queue => write!(out, "queue_t"),
            Declared::Handle(name) => write!(out, "{name}"),
        }
    }
}

pub fn space_of(operands: &mut Instruction) -> Result<Space> {
    Ok(match operands.named("storage class", StorageClass::from_u32)? {
        // A function that takes the address of a built-in variable gets a private copy.
        StorageClass::Function | StorageClass::Input => Space::Private,
        StorageClass::CrossWorkgroup => Space::Global,
        StorageClass::UniformConstant => Space::Constant,
        StorageClass::Workgroup => Space::Local,
        StorageClass::Generic => Space::Generic,
        other => bail!("OpenCL has no storage class {other:?}"),
    })
}

impl Translator<'_> {
    pub fn declare_type(&mut self, mut operands: Instruction) -> Result<()> {
        let id = operands.word()?;
        let odd_bits = match (operands.op, operands.rest) {
            (Op::TypeInt, &[bits, ..]) => Some(bits).filter(|bits| ![8, 16, 32, 64].contains(bits)),
            (Op::TypeVector, &[component, ..]) => self.ty(component)?.odd_bits,
            _ => None,
        };
        let kind = self.kind(id, &mut operands)?;
        let plain = |size| Some(Layout { size, align: size });
        let (layout, depth) = match &kind {
            Declared::Void | Declared::SampledImage(..) => (None, 0),
            // LLVM packs their bits.
            Declared::Number(_, 2..) if odd_bits.is_some() => (None, 0),
            Declared::Number(scalar, width) => (Type::number(*scalar, *width).layout, 0),
            Declared::Pointer(_)
            | Declared::Image(..)
            | Declared::Event
            | Declared::Pipe(_)
            | Declared::Queue
            | Declared::Handle(_) => (plain(8), 0),
            Declared::Sampler => (plain(4), 0),
            Declared::Function(types) => (None, 1 + types.iter().map(|ty| ty.depth).max().unwrap_or(0)),
            Declared::Array(element, length) => {
                let Layout { size, align } = element.layout()?;
                (Some(Layout { size: size.saturating_mul(*length), align }), element.depth + 1)
            }
            Declared::Struct(members) => {
                let (mut end, mut align, mut depth) = (0, 1, 0);
                for (member, offset) in members {
                    let layout = member.layout()?;
                    (end, align, depth) = (offset + layout.size, align.max(layout.align), depth.max(member.depth));
                }
                let align = if self.outline.decorations(id).packed { 1 } else { align };
                (Some(Layout { size: end.next_multiple_of(align), align }), depth + 1)
            }
        };
        require!(layout.is_none_or(|layout| layout.size <= SIZE_LIMIT), "the type has more than {SIZE_LIMIT} bytes");
        require!(depth <= DEPTH_LIMIT, "types nest more than {DEPTH_LIMIT} deep");
        if operands.op == Op::TypePointer && self.forward_pointers.remove(&id) {
            let is_same = matches!(kind, Declared::Pointer(space) if self.ty(id)?.space()? == space);
            require!(is_same, "the storage class is not that of the OpTypeForwardPointer");
            return Ok(());
        }
        self.define(id, Item::Type(Rc::new(Type { id, kind, layout, depth, odd_bits })))
    }

    fn kind(&mut self, id: Id, operands: &mut Instruction) -> Result<Declared> {
        Ok(match operands.op {
            Op::TypeVoid | Op::TypeOpaque => Declared::Void,
            Op::TypeBool => Declared::Number(ir::Type::BOOL, 1),
            Op::TypeInt => match operands.word()? {
                bits @ (8 | 16 | 32 | 64) => Declared::Number(ir::Type::int(bits), 1),
                bits @ 2..64 if self.outline.declares(Capability::ArbitraryPrecisionIntegersALTERA) => {
                    Declared::Number(ir::Type::int(bits.next_power_of_two().max(8)), 1)
                }
                bits => bail!("the device has no integer of {bits} bits"),
            },
            Op::TypeFloat => match (operands.word()?, operands.optional()) {
                (16, None) => Declared::Number(ir::Type::F16, 1),
                (32, None) => Declared::Number(ir::Type::F32, 1),
                (64, None) => Declared::Number(ir::Type::F64, 1),
                (bits, None) => bail!("OpenCL has no floating-point type of {bits} bits"),
                _ => bail!("the device has only the encodings of IEEE 754"),
            },
            Op::TypeVector => match (&*self.ty(operands.word()?)?, operands.word()?) {
                (Type { kind: Declared::Number(scalar, 1), .. }, width @ (2 | 3 | 4 | 8 | 16)) => {
                    Declared::Number(*scalar, width as usize)
                }
                (component, width) => bail!("OpenCL has no vector of {width} components of type {component}"),
            },
            Op::TypeForwardPointer => {
                self.forward_pointers.insert(id);
                Declared::Pointer(space_of(operands)?)
            }
            Op::TypePointer => {
                let space = space_of(operands)?;
                self.pointees.insert(id, self.ty(operands.word()?)?);
                Declared::Pointer(space)
            }
            Op::TypeArray => Declared::Array(self.ty(operands.word()?)?, self.integer(operands.word()?)?),
            Op::TypeStruct => {
                let (packed, mut end, mut members) = (self.outline.decorations(id).packed, 0u64, Vec::new());
                for &member in operands.rest {
                    let member = self.ty(member)?;
                    // An image is the address of a part of its kernel's launch record, which a block outlives.
                    let may_be_captured =
                        matches!(member.kind, Declared::Image(..)) && self.outline.declares(Capability::DeviceEnqueue);
                    require!(!may_be_captured, "a struct cannot hold an image in a module that enqueues kernels");
                    let Layout { size, align } = member.layout()?;
                    let offset = if packed { end } else { end.next_multiple_of(align) };
                    end = offset + size;
                    members.push((member, offset));
                }
                Declared::Struct(members)
            }
            Op::TypeFunction => Declared::Function(operands.rest.iter().map(|&ty| self.ty(ty)).collect::<Result<_>>()?),
            Op::TypeImage => image(operands)?,
            Op::TypeSampledImage => match &*self.ty(operands.word()?)? {
                Type { kind: Declared::Image(kind, access), .. } => Declared::SampledImage(*kind, *access),
                other => bail!("expected an image type, found {other}"),
            },
            Op::TypeSampler => Declared::Sampler,
            Op::TypeEvent => Declared::Event,
            Op::TypePipe if self.options.nested => Declared::Pipe(access(operands)?),
            Op::TypeQueue if self.options.nested => Declared::Queue,
            Op::TypeDeviceEvent if self.options.nested => Declared::Handle("clk_event_t"),
            Op::TypeReserveId if self.options.nested => Declared::Handle("reserve_id_t"),
            _ => bail!("the device does not have this type"),
        })
    }

    /// What a pointer type points to.
    pub fn pointee(&self, pointer: &Type) -> Result<Ty> {
        pointer.space()?;
        self.pointees.get(&pointer.id).cloned().ok_or_else(|| format!("no OpTypePointer completes {pointer}"))
    }
}

fn image(operands: &mut Instruction) -> Result<Declared> {
    let (_, dimensions) = (operands.word()?, operands.named("dimensionality", Dim::from_u32)?);
    let (is_depth, is_array, is_multisampled) = (operands.word()? == 1, operands.word()? == 1, operands.word()? == 1);
    require!(!is_multisampled, "the device has no multisampled images");
    let kind = match (dimensions, is_depth, is_array) {
        (Dim::Dim1D, false, false) => ImageKind::D1,
        (Dim::Dim1D, false, true) => ImageKind::D1Array,
        (Dim::DimBuffer, false, false) => ImageKind::D1Buffer,
        (Dim::Dim2D, false, false) => ImageKind::D2,
        (Dim::Dim2D, false, true) => ImageKind::D2Array,
        (Dim::Dim2D, true, false) => ImageKind::D2Depth,
        (Dim::Dim2D, true, true) => ImageKind::D2ArrayDepth,
        (Dim::Dim3D, false, false) => ImageKind::D3,
        _ => bail!("OpenCL has no image with this dimensionality, depth and arraying"),
    };
    let (_sampled, _format) = (operands.word()?, operands.word()?);
    require!(!operands.is_done(), "an image needs an access qualifier in OpenCL");
    Ok(Declared::Image(kind, access(operands)?))
}

fn access(operands: &mut Instruction) -> Result<ImageAccess> {
    Ok(match operands.named("access qualifier", AccessQualifier::from_u32)? {
        AccessQualifier::ReadOnly => ImageAccess::ReadOnly,
        AccessQualifier::WriteOnly => ImageAccess::WriteOnly,
        AccessQualifier::ReadWrite => ImageAccess::ReadWrite,
    })
}
