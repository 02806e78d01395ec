//! The types of OpenCL C and their layout.

mod spelling;

use cranelift_entity::{PrimaryMap, entity_impl};
use ochre_ir::{self as ir, Cast, ImageAccess, ImageKind, Space};
use serde::{Deserialize, Serialize};

use crate::source::Loc;
use crate::stack::descend;
use crate::symbol::{Symbol, sym};

/// Defines an index into an arena.
macro_rules! id {
    ($name:ident) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name(u32);
        entity_impl!($name);
    };
}
pub(crate) use id;

id!(TypeId);
id!(RecordId);
id!(SignatureId);

/// The numbers of components that a vector may have.
pub const WIDTHS: [u8; 5] = [2, 3, 4, 8, 16];

/// No object is larger than this.
pub const SIZE_LIMIT: u64 = 1 << 40;

/// In the order of the specification's conversion ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Scalar {
    Bool,
    Char,
    UChar,
    Short,
    UShort,
    Int,
    UInt,
    Long,
    ULong,
    Half,
    Float,
    Double,
}

const SCALARS: [(Scalar, &str, ir::Type); 12] = [
    (Scalar::Bool, "bool", ir::Type::BOOL),
    (Scalar::Char, "char", ir::Type::I8),
    (Scalar::UChar, "uchar", ir::Type::I8),
    (Scalar::Short, "short", ir::Type::I16),
    (Scalar::UShort, "ushort", ir::Type::I16),
    (Scalar::Int, "int", ir::Type::I32),
    (Scalar::UInt, "uint", ir::Type::I32),
    (Scalar::Long, "long", ir::Type::I64),
    (Scalar::ULong, "ulong", ir::Type::I64),
    (Scalar::Half, "half", ir::Type::F16),
    (Scalar::Float, "float", ir::Type::F32),
    (Scalar::Double, "double", ir::Type::F64),
];

impl Scalar {
    pub fn name(self) -> &'static str {
        SCALARS[self as usize].1
    }

    pub fn ir(self) -> ir::Type {
        SCALARS[self as usize].2
    }

    pub fn size(self) -> u64 {
        self.ir().bytes()
    }

    pub fn is_float(self) -> bool {
        self >= Scalar::Half
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Scalar::Char | Scalar::Short | Scalar::Int | Scalar::Long)
    }

    /// The integer of `size` bytes.
    pub fn integer(size: u64, signed: bool) -> Scalar {
        SCALARS[1 + 2 * size.trailing_zeros() as usize + usize::from(!signed)].0
    }

    pub fn promoted(self) -> Scalar {
        self.max(Scalar::Int)
    }

    /// The number that the bits of an integer stand for.
    pub fn value(self, bits: u64) -> i128 {
        if self.is_signed() { self.ir().signed(bits).into() } else { bits.into() }
    }

    /// The least and the greatest value of an integer.
    pub fn range(self) -> (i128, i128) {
        let mask = i128::from(self.ir().mask());
        if self.is_signed() { (-(mask / 2) - 1, mask / 2) } else { (0, mask) }
    }

    /// The cast that converts to another type than `bool`; `None` if the bits stay.
    pub fn cast_to(self, to: Scalar) -> Option<Cast> {
        Some(match (self.is_float(), to.is_float()) {
            _ if self.ir() == to.ir() => return None,
            (true, true) => Cast::FConvert,
            (true, false) if to.is_signed() => Cast::FToS,
            (true, false) => Cast::FToU,
            (false, true) if self.is_signed() => Cast::SToF,
            (false, true) => Cast::UToF,
            (false, false) if to < self => Cast::Trunc,
            (false, false) if self.is_signed() => Cast::SExt,
            (false, false) => Cast::ZExt,
        })
    }

    pub fn is_true(self, bits: u64) -> bool {
        if self.is_float() { bits & self.ir().mask() >> 1 != 0 } else { bits != 0 }
    }

    /// Converts a constant.
    pub fn convert(self, to: Scalar, bits: u64) -> u64 {
        if to == Scalar::Bool {
            return self.is_true(bits).into();
        }
        let from = if self == Scalar::Bool { Scalar::UChar } else { self };
        from.cast_to(to).map_or(bits, |cast| ir::eval::cast(cast, from.ir(), to.ir(), bits))
    }
}

/// Reads a name such as `uint` or `float4`.
pub fn number_type(name: &str) -> Option<(Scalar, u8)> {
    let (scalar, width) = name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(name.len()));
    let scalar = SCALARS[1..].iter().find(|entry| entry.1 == scalar)?.0;
    Some((scalar, if width.is_empty() { 1 } else { vector_width(width)? }))
}

pub fn vector_width(digits: &str) -> Option<u8> {
    ["2", "3", "4", "8", "16"].iter().position(|width| *width == digits).map(|at| WIDTHS[at])
}

pub const IMAGES: [(ImageKind, &str); 8] = [
    (ImageKind::D1, "image1d_t"),
    (ImageKind::D1Array, "image1d_array_t"),
    (ImageKind::D1Buffer, "image1d_buffer_t"),
    (ImageKind::D2, "image2d_t"),
    (ImageKind::D2Array, "image2d_array_t"),
    (ImageKind::D2Depth, "image2d_depth_t"),
    (ImageKind::D2ArrayDepth, "image2d_array_depth_t"),
    (ImageKind::D3, "image3d_t"),
];

pub fn space_name(space: Space) -> &'static str {
    match space {
        Space::Private => "private",
        Space::Global => "global",
        Space::Constant => "constant",
        Space::Local => "local",
        Space::Generic => "generic",
        Space::Launch => "launch",
    }
}

/// The opaque types of pipes and device queues that are numbers in the IR, with 0 for none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Handle {
    Queue,
    Event,
    Reservation,
}

pub const HANDLES: [(Handle, &str); 3] =
    [(Handle::Queue, "queue_t"), (Handle::Event, "clk_event_t"), (Handle::Reservation, "reserve_id_t")];

/// Has no `==`, since equal pointers and arrays may have different ids: see [`Types::same`].
#[derive(Clone, Copy, Debug)]
pub enum TypeKind {
    /// The type of an expression whose fault has been reported.
    Error,
    Void,
    /// A scalar, with one component, or a vector.
    Number(Scalar, u8),
    /// What it points to always has an address space.
    Pointer(TypeId),
    /// The array's own qualifiers are those of its elements.
    Array(TypeId, Option<u32>),
    Record(RecordId),
    Function(SignatureId),
    Image(ImageKind, ImageAccess),
    Sampler,
    Event,
    Handle(Handle),
    /// The type of its packets, and the end that it is used from.
    Pipe(TypeId, ImageAccess),
    /// A block has no value when the kernel runs: which literal it stands for is always known.
    Block(SignatureId),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Qualifiers {
    pub is_const: bool,
    pub is_volatile: bool,
    pub is_restrict: bool,
    pub space: Option<Space>,
}

impl Qualifiers {
    pub fn within(space: Space) -> Qualifiers {
        Qualifiers { space: Some(space), ..Qualifiers::default() }
    }

    /// Whether a pointer to this may stand for a pointer to `other`, address spaces aside.
    pub fn covers(self, other: Qualifiers) -> bool {
        self.is_const >= other.is_const && self.is_volatile >= other.is_volatile
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Type {
    pub kind: TypeKind,
    pub qualifiers: Qualifiers,
    /// An alignment that replaces the natural one.
    pub align_log2: Option<u8>,
    /// The typedef name that it was written with, or `sym::EMPTY`.
    pub name: Symbol,
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Type {
        Type::number(scalar, 1)
    }
}

impl Type {
    pub const ERROR: Type = Type::of(TypeKind::Error);
    pub const VOID: Type = Type::of(TypeKind::Void);
    pub const BOOL: Type = Type::number(Scalar::Bool, 1);
    pub const INT: Type = Type::number(Scalar::Int, 1);
    pub const UINT: Type = Type::number(Scalar::UInt, 1);
    pub const LONG: Type = Type::number(Scalar::Long, 1);
    pub const ULONG: Type = Type::number(Scalar::ULong, 1);
    pub const FLOAT: Type = Type::number(Scalar::Float, 1);

    pub const fn of(kind: TypeKind) -> Type {
        let qualifiers = Qualifiers { is_const: false, is_volatile: false, is_restrict: false, space: None };
        Type { kind, qualifiers, align_log2: None, name: sym::EMPTY }
    }

    pub const fn number(scalar: Scalar, width: u8) -> Type {
        Type::of(TypeKind::Number(scalar, width))
    }

    pub fn unqualified(self) -> Type {
        Type { qualifiers: Qualifiers::default(), ..self }
    }

    /// Adds qualifiers. Their address space, if they have one, wins.
    pub fn qualified(mut self, more: Qualifiers) -> Type {
        self.qualifiers.is_const |= more.is_const;
        self.qualifiers.is_volatile |= more.is_volatile;
        self.qualifiers.is_restrict |= more.is_restrict;
        self.qualifiers.space = more.space.or(self.qualifiers.space);
        self
    }

    pub fn within(self, space: Space) -> Type {
        self.qualified(Qualifiers::within(space))
    }

    pub fn aligned(self, align: u64) -> Type {
        Type { align_log2: Some(align.trailing_zeros() as u8), ..self }
    }

    /// Where an object of this type is.
    pub fn space(self) -> Space {
        self.qualifiers.space.unwrap_or(Space::Private)
    }

    pub fn as_number(self) -> Option<(Scalar, u8)> {
        if let TypeKind::Number(scalar, width) = self.kind { Some((scalar, width)) } else { None }
    }

    /// For a number that is not a vector.
    pub fn as_scalar(self) -> Option<Scalar> {
        if let TypeKind::Number(scalar, 1) = self.kind { Some(scalar) } else { None }
    }

    pub fn as_integer(self) -> Option<Scalar> {
        self.as_scalar().filter(|scalar| !scalar.is_float())
    }

    /// The number of components; 1 for what is not a vector.
    pub fn width(self) -> u8 {
        self.as_number().map_or(1, |(_, width)| width)
    }

    pub fn is_error(self) -> bool {
        matches!(self.kind, TypeKind::Error)
    }

    pub fn is_void(self) -> bool {
        matches!(self.kind, TypeKind::Void)
    }

    pub fn is_pointer(self) -> bool {
        matches!(self.kind, TypeKind::Pointer(_))
    }

    pub fn is_array(self) -> bool {
        matches!(self.kind, TypeKind::Array(..))
    }

    pub fn can_be_returned(self) -> bool {
        !matches!(
            self.kind,
            TypeKind::Image(..) | TypeKind::Array(..) | TypeKind::Function(_) | TypeKind::Pipe(..) | TypeKind::Block(_)
        )
    }

    pub fn is_aggregate(self) -> bool {
        matches!(self.kind, TypeKind::Array(..) | TypeKind::Record(_))
    }
}

#[derive(Clone, Copy)]
pub struct Field {
    /// `sym::EMPTY` for a struct or union whose members count as its parent's.
    pub name: Symbol,
    pub ty: Type,
    pub offset: u64,
    pub loc: Loc,
}

#[derive(Default)]
pub struct Record {
    pub tag: Symbol,
    pub is_union: bool,
    /// Its list of members has begun, and has ended.
    pub is_defined: bool,
    pub is_complete: bool,
    /// A member is const, so it cannot be assigned as a whole.
    pub has_const: bool,
    /// Every byte belongs to a value: there is no padding and no union.
    pub is_unpadded: bool,
    pub fields: Vec<Field>,
    pub size: u64,
    pub align: u64,
}

#[derive(Clone, Copy)]
pub struct Parameter {
    pub name: Symbol,
    pub ty: Type,
    pub loc: Loc,
    /// In a componentwise function, takes a scalar even where the others are vectors.
    pub or_scalar: bool,
}

#[derive(Clone)]
pub struct Signature {
    pub result: Type,
    pub params: Vec<Parameter>,
    pub variadic: bool,
}

#[derive(Default)]
pub struct Types {
    inner: PrimaryMap<TypeId, Type>,
    pub records: PrimaryMap<RecordId, Record>,
    pub signatures: PrimaryMap<SignatureId, Signature>,
}

impl Types {
    /// A pointer to `target`, which is private if it has no address space.
    pub fn pointer_to(&mut self, target: Type) -> Type {
        Type::of(TypeKind::Pointer(self.inner.push(target.within(target.space()))))
    }

    pub fn array_of(&mut self, element: Type, length: Option<u32>) -> Type {
        Type::of(TypeKind::Array(self.inner.push(element), length)).qualified(element.qualifiers)
    }

    pub fn pipe_of(&mut self, packet: Type) -> Type {
        Type::of(TypeKind::Pipe(self.inner.push(packet), ImageAccess::ReadOnly))
    }

    pub fn packet(&self, ty: Type) -> Option<Type> {
        if let TypeKind::Pipe(packet, _) = ty.kind { Some(self.inner[packet]) } else { None }
    }

    pub fn pointee(&self, ty: Type) -> Option<Type> {
        if let TypeKind::Pointer(target) = ty.kind { Some(self.inner[target]) } else { None }
    }

    pub fn element(&self, ty: Type) -> Option<Type> {
        if let TypeKind::Array(element, _) = ty.kind {
            Some(self.inner[element].qualified(ty.qualifiers))
        } else {
            None
        }
    }

    /// What an array, perhaps of arrays, is made of; any other type itself.
    pub fn innermost(&self, mut ty: Type) -> Type {
        while let Some(element) = self.element(ty) {
            ty = element;
        }
        ty
    }

    pub fn record(&self, ty: Type) -> Option<&Record> {
        if let TypeKind::Record(record) = ty.kind { Some(&self.records[record]) } else { None }
    }

    /// Whether every byte of an object belongs to a value.
    pub fn is_unpadded(&self, ty: Type) -> bool {
        let ty = self.innermost(ty);
        self.record(ty).map_or(ty.width() != 3, |record| record.is_unpadded)
    }

    pub fn is_complete(&self, ty: Type) -> bool {
        match ty.kind {
            TypeKind::Void | TypeKind::Function(_) | TypeKind::Block(_) | TypeKind::Array(_, None) => false,
            TypeKind::Record(record) => self.records[record].is_complete,
            _ => true,
        }
    }

    /// `void` has size 1, for the arithmetic of pointers to it.
    pub fn size(&self, mut ty: Type) -> u64 {
        let mut count = 1u64;
        while let TypeKind::Array(element, length) = ty.kind {
            (ty, count) = (self.inner[element], count.saturating_mul(length.unwrap_or(0).into()));
        }
        count.saturating_mul(match ty.kind {
            TypeKind::Number(scalar, width) => scalar.size() * u64::from(width.next_power_of_two()),
            TypeKind::Pointer(_) | TypeKind::Image(..) | TypeKind::Event | TypeKind::Handle(_) | TypeKind::Pipe(..) => {
                8
            }
            TypeKind::Sampler => 4,
            TypeKind::Record(record) => self.records[record].size,
            TypeKind::Error | TypeKind::Void | TypeKind::Function(_) | TypeKind::Block(_) | TypeKind::Array(..) => 1,
        })
    }

    pub fn align(&self, mut ty: Type) -> u64 {
        loop {
            match (ty.align_log2, ty.kind) {
                (Some(log2), _) => return 1 << log2,
                (_, TypeKind::Array(element, _)) => ty = self.inner[element],
                (_, TypeKind::Record(record)) => return self.records[record].align,
                _ => return self.size(ty),
            }
        }
    }

    /// Whether two types are compatible, their own qualifiers aside.
    pub fn same(&self, mut a: Type, mut b: Type) -> bool {
        loop {
            (a, b) = match (a.kind, b.kind) {
                (TypeKind::Pointer(a), TypeKind::Pointer(b)) => {
                    let key = |id| Qualifiers { is_restrict: false, ..self.inner[id].qualifiers };
                    if key(a) != key(b) {
                        return false;
                    }
                    (self.inner[a], self.inner[b])
                }
                (TypeKind::Array(a, m), TypeKind::Array(b, n)) if m == n || m.is_none() || n.is_none() => {
                    (self.inner[a], self.inner[b])
                }
                (TypeKind::Pipe(a, m), TypeKind::Pipe(b, n)) if m == n => (self.inner[a], self.inner[b]),
                (TypeKind::Block(a), TypeKind::Block(b)) => {
                    let (a, b) = (&self.signatures[a], &self.signatures[b]);
                    let same = |(a, b): (&Parameter, &Parameter)| descend(|| self.same(a.ty, b.ty));
                    if a.params.len() != b.params.len() || !a.params.iter().zip(&b.params).all(same) {
                        return false;
                    }
                    (a.result, b.result)
                }
                (TypeKind::Handle(a), TypeKind::Handle(b)) => return a == b,
                (TypeKind::Number(a, m), TypeKind::Number(b, n)) => return (a, m) == (b, n),
                (TypeKind::Record(a), TypeKind::Record(b)) => return a == b,
                (TypeKind::Function(a), TypeKind::Function(b)) => return a == b,
                (TypeKind::Image(a, m), TypeKind::Image(b, n)) => return (a, m) == (b, n),
                (TypeKind::Void, TypeKind::Void)
                | (TypeKind::Sampler, TypeKind::Sampler)
                | (TypeKind::Event, TypeKind::Event) => return true,
                _ => return a.is_error() || b.is_error(),
            };
        }
    }

    /// The type in the IR of each component. An aggregate is known there by its address.
    pub fn ir(&self, ty: Type) -> ir::Type {
        match ty.kind {
            TypeKind::Number(scalar, _) => scalar.ir(),
            TypeKind::Pointer(target) => ir::Type::ptr(self.inner[target].space()),
            TypeKind::Array(..) | TypeKind::Record(_) => ir::Type::ptr(Space::Private),
            TypeKind::Image(..) => ir::Type::ptr(Space::Launch),
            TypeKind::Sampler => ir::Type::I32,
            TypeKind::Event | TypeKind::Handle(_) => ir::Type::I64,
            TypeKind::Pipe(..) => ir::Type::ptr(Space::Global),
            TypeKind::Error | TypeKind::Void | TypeKind::Function(_) | TypeKind::Block(_) => ir::Type::VOID,
        }
    }
}
