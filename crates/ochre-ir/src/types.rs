//! The types of values.

use serde::{Deserialize, Serialize};

/// Where a pointer points. Pointers of every space are 64 bits wide, and null is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Space {
    Private,
    Global,
    /// Never written while a kernel runs.
    Constant,
    Local,
    /// Any of the four above.
    Generic,
    /// The read-only launch record. Such a pointer is never cast to another space; an image is one.
    Launch,
}

/// Integers have no sign: operations do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Scalar {
    /// The type of instructions that give no value, and of those whose values [`crate::Op::Result`] picks out.
    Void,
    /// One bit. Never loaded or stored: memory holds an `I8`.
    Bool,
    I8,
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
    Ptr(Space),
}

/// A scalar or, after vectorization, several lanes of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Type {
    pub scalar: Scalar,
    /// 1 for a scalar.
    pub lanes: u16,
}

impl Type {
    pub const VOID: Type = Type::of(Scalar::Void);
    pub const BOOL: Type = Type::of(Scalar::Bool);
    pub const I8: Type = Type::of(Scalar::I8);
    pub const I16: Type = Type::of(Scalar::I16);
    pub const I32: Type = Type::of(Scalar::I32);
    pub const I64: Type = Type::of(Scalar::I64);
    pub const F16: Type = Type::of(Scalar::F16);
    pub const F32: Type = Type::of(Scalar::F32);
    pub const F64: Type = Type::of(Scalar::F64);

    pub const fn of(scalar: Scalar) -> Type {
        Type { scalar, lanes: 1 }
    }

    pub const fn ptr(space: Space) -> Type {
        Type::of(Scalar::Ptr(space))
    }

    /// The integer type of 1, 8, 16, 32 or 64 bits.
    pub const fn int(bits: u32) -> Type {
        match bits {
            1 => Type::BOOL,
            8 => Type::I8,
            16 => Type::I16,
            32 => Type::I32,
            64 => Type::I64,
            _ => panic!("no integer type has that width"),
        }
    }

    pub const fn with_lanes(self, lanes: u16) -> Type {
        Type { scalar: self.scalar, lanes }
    }

    /// The type of one lane.
    pub const fn lane(self) -> Type {
        Type::of(self.scalar)
    }

    /// The width of one lane.
    pub const fn bits(self) -> u32 {
        match self.scalar {
            Scalar::Void => 0,
            Scalar::Bool => 1,
            Scalar::I8 => 8,
            Scalar::I16 | Scalar::F16 => 16,
            Scalar::I32 | Scalar::F32 => 32,
            Scalar::I64 | Scalar::F64 | Scalar::Ptr(_) => 64,
        }
    }

    /// The size in memory, all lanes together.
    pub const fn bytes(self) -> u64 {
        self.bits().div_ceil(8) as u64 * self.lanes as u64
    }

    /// The bits that a constant of this type may have set.
    pub const fn mask(self) -> u64 {
        if self.bits() == 64 { u64::MAX } else { (1 << self.bits()) - 1 }
    }

    /// Reads a constant of this type as a signed number.
    pub const fn signed(self, bits: u64) -> i64 {
        let unused = 64 - self.bits();
        (bits << unused) as i64 >> unused
    }

    /// Whether lanes are integers, `Bool` included.
    pub const fn is_int(self) -> bool {
        matches!(self.scalar, Scalar::Bool | Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64)
    }

    pub const fn is_float(self) -> bool {
        matches!(self.scalar, Scalar::F16 | Scalar::F32 | Scalar::F64)
    }

    pub const fn is_vector(self) -> bool {
        self.lanes > 1
    }

    /// The space, if lanes are pointers.
    pub const fn space(self) -> Option<Space> {
        match self.scalar {
            Scalar::Ptr(space) => Some(space),
            _ => None,
        }
    }
}
