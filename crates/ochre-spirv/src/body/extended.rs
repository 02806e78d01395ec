//! The instruction set OpenCL.std. Most of its instructions have the names of the library's functions.

use ochre_ir::{self as ir, Access, Compare, Values};
use smallvec::smallvec;
use spirv::{FPRoundingMode, Op, OpenclStd100Op as Std};

use super::memory::Pointee;
use super::{Body, Lowered, Operand, Outcome};
use crate::Result;
use crate::types::{Class, Declared, Type, number_name, scalar_name};
use crate::words::Instruction;

impl Body<'_, '_> {
    pub(super) fn extended(&mut self, operands: &mut Instruction, outcome: &Outcome) -> Lowered {
        if operands.op != Op::ExtInst {
            return Ok(None);
        }
        let (set, ty) = (operands.word()?, &outcome.ty);
        require!(self.unit.outline.instruction_sets.contains_key(&set), "%{set} is not an instruction set");
        Ok(Some(match operands.named("instruction of OpenCL.std", Std::from_u32)? {
            op @ (Std::vloadn | Std::vload_half | Std::vload_halfn | Std::vloada_halfn) => {
                self.vload(op, operands, ty)?
            }
            op @ (Std::vstoren | Std::vstore_half | Std::vstore_halfn | Std::vstorea_halfn) => {
                self.vstore(op, operands)?
            }
            op @ (Std::vstore_half_r | Std::vstore_halfn_r | Std::vstorea_halfn_r) => self.vstore(op, operands)?,
            op @ (Std::cross | Std::distance | Std::length | Std::normalize) => self.on_vectors(op, operands)?,
            op @ (Std::fast_distance | Std::fast_length | Std::fast_normalize) => self.on_vectors(op, operands)?,
            op @ (Std::shuffle | Std::shuffle2) => self.on_vectors(op, operands)?,
            Std::select => self.select(operands, ty)?,
            Std::printf => self.printf(operands)?,
            // The hardware's own prefetching serves better.
            Std::prefetch => smallvec![],
            op => self.on_components(op, operands, ty)?,
        }))
    }

    pub(super) fn remaining(&mut self, operands: &Instruction) -> Result<Vec<Operand>> {
        operands.rest.iter().map(|&id| self.value(id)).collect()
    }

    /// Calls the library's scalar function for each component.
    fn on_components(&mut self, op: Std, operands: &Instruction, ty: &Type) -> Result<Values> {
        let spelled = format!("{op:?}");
        let name = match op {
            Std::fclamp => "clamp",
            Std::fmax_common => "max",
            Std::fmin_common => "min",
            Std::sqrt if self.unit.options.correctly_rounded => "__sqrt_rounded",
            _ => spelled.strip_prefix("s_").or(spelled.strip_prefix("u_")).unwrap_or(&spelled),
        };
        // Integers are signed unless the name says otherwise, or they are only bits.
        let is_signed =
            |index: usize| !(spelled.starts_with("u_") || op == Std::nan || op == Std::s_upsample && index == 1);
        let (args, width) = (self.remaining(operands)?, ty.parts().len());
        let (mut params, mut strides) = (Vec::new(), Vec::new());
        for (index, arg) in args.iter().enumerate() {
            let pointee = self.unit.pointee(&arg.ty).ok();
            let &Declared::Number(scalar, count) = &pointee.as_ref().unwrap_or(&arg.ty).kind else {
                bail!("{spelled} cannot take a value of type {}", arg.ty)
            };
            require!(
                count == width || count == 1 && pointee.is_none(),
                "an operand has {count} components, not {width}"
            );
            params.push(format!(
                "{}{}",
                scalar_name(scalar, is_signed(index)),
                if pointee.is_some() { "_p" } else { "" }
            ));
            strides.push(pointee.map(|_| scalar.bytes() as i64));
        }
        self.each(width, |this, at| {
            let component = |(arg, stride): (&Operand, &Option<i64>)| match stride {
                Some(stride) => this.build().offset(arg.parts[0], at as i64 * stride),
                None => arg.parts[at % arg.parts.len()],
            };
            let scalars: Values = args.iter().zip(&strides).map(component).collect();
            this.library_value(name, &params, &scalars)
        })
    }

    /// Calls a function of the library that takes whole vectors.
    fn on_vectors(&mut self, op: Std, operands: &Instruction) -> Result<Values> {
        let args = self.remaining(operands)?;
        let spell = |arg: &Operand| match arg.ty.kind {
            Declared::Number(scalar, width) => Ok(number_name(scalar, width, false)),
            _ => bail!("{op:?} cannot take a value of type {}", arg.ty),
        };
        let params = args.iter().map(spell).collect::<Result<Vec<_>>>()?;
        self.library(&format!("{op:?}"), &params, &args.into_iter().flat_map(|arg| arg.parts).collect::<Values>())
    }

    /// A scalar condition holds if it is not 0, and a vector's component if its highest bit is set.
    fn select(&mut self, operands: &mut Instruction, ty: &Type) -> Result<Values> {
        let (no, yes) = (self.operand_of(operands, ty)?, self.operand_of(operands, ty)?);
        let conditions = self.components(operands, Class::Integer, yes.len())?;
        let compare = if yes.len() == 1 { Compare::Ne } else { Compare::SLt };
        self.each(yes.len(), |this, at| {
            let zero = this.constant(this.ty(conditions[at]), 0);
            let holds = this.build().compare(compare, conditions[at], zero);
            Ok(this.build().select(holds, yes[at], no[at]))
        })
    }

    /// Takes an offset and a pointer, and gives the address of the vector and the type that it has in memory.
    fn vector_address(&mut self, op: Std, operands: &mut Instruction, width: usize) -> Result<(Pointee, ir::Type)> {
        let offset = self.unsigned(operands, ir::Type::I64)?;
        let (Pointee { pointer, access }, element) = self.address(operands)?;
        let scalar = match element.kind {
            _ if !matches!(op, Std::vloadn | Std::vstoren) => ir::Type::F16,
            Declared::Number(scalar, 1) if scalar != ir::Type::BOOL => scalar,
            _ => bail!("{op:?} cannot take a pointer to {element}"),
        };
        let is_aligned = matches!(op, Std::vloada_halfn | Std::vstorea_halfn | Std::vstorea_halfn_r);
        let stride = scalar.bytes() * if is_aligned { width.next_power_of_two() } else { width } as u64;
        let align_log2 = if is_aligned { stride } else { scalar.bytes() }.trailing_zeros() as u8;
        Ok((Pointee { pointer: self.step(pointer, offset, stride), access: Access { align_log2, ..access } }, scalar))
    }

    fn vload(&mut self, op: Std, operands: &mut Instruction, ty: &Type) -> Result<Values> {
        let Declared::Number(scalar, width) = ty.kind else { bail!("{op:?} cannot give a value of type {ty}") };
        let (from, stored) = self.vector_address(op, operands, width)?;
        let parts = self.load(from, &Type::number(stored, width))?;
        if op == Std::vloadn {
            return Ok(parts);
        }
        ty.numbers(Class::Float)?;
        self.each(width, |this, at| this.round_to_float(parts[at], false, scalar, None))
    }

    fn vstore(&mut self, op: Std, operands: &mut Instruction) -> Result<Values> {
        let Operand { ty, mut parts, .. } = self.operand(operands)?;
        let (to, stored) = self.vector_address(op, operands, parts.len())?;
        require!(!to.access.invariant, "UniformConstant memory cannot be written");
        let in_memory = Type::number(stored, parts.len());
        if op == Std::vstoren {
            require!(ty.fits(&in_memory), "a pointer to {} cannot take {ty}", Type::number(stored, 1));
        } else {
            let rounding = (!operands.is_done()).then(|| operands.named("rounding mode", FPRoundingMode::from_u32));
            let (rounding, (_, width)) = (rounding.transpose()?, ty.numbers(Class::Float)?);
            parts = self.each(width, |this, at| this.round_to_float(parts[at], false, stored, rounding))?;
        }
        self.store(to, &in_memory, &parts).map(|()| smallvec![])
    }
}
