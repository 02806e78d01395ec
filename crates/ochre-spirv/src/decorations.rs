//! The decorations that change what an instruction means. All others are hints, or permit a liberty that Ochre does
//! not take, as `FPFastMathMode` does, and are skipped.

use spirv::{BuiltIn, Decoration, FPRoundingMode, FunctionParameterAttribute, LinkageType};

use crate::Result;
use crate::support::variable_decorations;
use crate::words::{Id, Instruction};

/// An operand that one form of an instruction gives as a literal, and another as a constant.
#[derive(Clone, Copy)]
pub enum Number {
    Literal(u32),
    Constant(Id),
}

#[derive(Clone, Copy, Default)]
pub struct Decorations<'a> {
    pub spec_id: Option<u32>,
    pub built_in: Option<BuiltIn>,
    /// The decoration's operands, from the name on.
    linkage: Option<Instruction<'a>>,
    /// The operands of `HostAccessINTEL`.
    host_access: Option<Instruction<'a>>,
    pub alignment: Option<Number>,
    pub max_byte_offset: Option<Number>,
    pub rounding: Option<FPRoundingMode>,
    pub packed: bool,
    pub saturated: bool,
    pub no_signed_wrap: bool,
    pub no_contraction: bool,
    pub volatile: bool,
    pub restrict: bool,
    pub read_only: bool,
    /// A pointer parameter that stands for a copy of what it points to.
    pub by_value: bool,
}

impl<'a> Decorations<'a> {
    /// Adds the decoration that the instruction's next operands give.
    pub fn add(&mut self, operands: &mut Instruction<'a>) -> Result<()> {
        let from_word = |word| match word {
            variable_decorations::HOST_ACCESS => Some(Decoration::HostAccessINTEL),
            _ if variable_decorations::HINTS.contains(&word) => Some(Decoration::InitModeALTERA),
            _ => Decoration::from_u32(word),
        };
        match operands.named("decoration", from_word)? {
            Decoration::HostAccessINTEL => self.host_access = Some(*operands),
            Decoration::SpecId => self.spec_id = Some(operands.word()?),
            Decoration::BuiltIn => self.built_in = Some(operands.named("built-in variable", BuiltIn::from_u32)?),
            Decoration::LinkageAttributes => self.linkage = Some(*operands),
            Decoration::Alignment => self.alignment = Some(Number::Literal(operands.word()?)),
            Decoration::AlignmentId => self.alignment = Some(Number::Constant(operands.word()?)),
            Decoration::MaxByteOffset => self.max_byte_offset = Some(Number::Literal(operands.word()?)),
            Decoration::MaxByteOffsetId => self.max_byte_offset = Some(Number::Constant(operands.word()?)),
            Decoration::FPRoundingMode => {
                self.rounding = Some(operands.named("rounding mode", FPRoundingMode::from_u32)?)
            }
            Decoration::CPacked => self.packed = true,
            Decoration::SaturatedConversion => self.saturated = true,
            Decoration::NoSignedWrap => self.no_signed_wrap = true,
            Decoration::NoContraction => self.no_contraction = true,
            Decoration::Volatile => self.volatile = true,
            Decoration::Restrict => self.restrict = true,
            Decoration::NonWritable => self.read_only = true,
            Decoration::FuncParamAttr => {
                match operands.named("parameter attribute", FunctionParameterAttribute::from_u32)? {
                    FunctionParameterAttribute::ByVal => self.by_value = true,
                    FunctionParameterAttribute::NoAlias => self.restrict = true,
                    FunctionParameterAttribute::NoWrite => self.read_only = true,
                    _ => {}
                }
            }
            Decoration::ArrayStride => {
                bail!("the decoration ArrayStride is for shaders; a kernel's arrays have no gaps")
            }
            _ => {}
        }
        Ok(())
    }

    /// Refuses the decoration that the next operands give to a struct's member, if it would change results.
    pub fn check_member(operands: &mut Instruction) -> Result<()> {
        match operands.named("decoration", Decoration::from_u32)? {
            decoration @ (Decoration::Offset | Decoration::Volatile) => {
                bail!("the device does not have the decoration {decoration:?} on a struct's member")
            }
            _ => Ok(()),
        }
    }

    /// These decorations together with those of a group.
    pub fn with(self, group: Decorations<'a>) -> Decorations<'a> {
        Decorations {
            spec_id: self.spec_id.or(group.spec_id),
            built_in: self.built_in.or(group.built_in),
            linkage: self.linkage.or(group.linkage),
            host_access: self.host_access.or(group.host_access),
            alignment: self.alignment.or(group.alignment),
            max_byte_offset: self.max_byte_offset.or(group.max_byte_offset),
            rounding: self.rounding.or(group.rounding),
            packed: self.packed || group.packed,
            saturated: self.saturated || group.saturated,
            no_signed_wrap: self.no_signed_wrap || group.no_signed_wrap,
            no_contraction: self.no_contraction || group.no_contraction,
            volatile: self.volatile || group.volatile,
            restrict: self.restrict || group.restrict,
            read_only: self.read_only || group.read_only,
            by_value: self.by_value || group.by_value,
        }
    }

    /// The name by which the host reads and writes a variable.
    pub fn host_name(&self) -> Result<Option<String>> {
        self.host_access.map(|mut operands| operands.word().and_then(|_access| operands.string())).transpose()
    }

    /// The name that other modules know this by, and which way it goes.
    pub fn linkage(&self) -> Result<Option<(String, LinkageType)>> {
        let Some(mut operands) = self.linkage else { return Ok(None) };
        Ok(Some((operands.string()?, operands.named("linkage type", LinkageType::from_u32)?)))
    }
}
