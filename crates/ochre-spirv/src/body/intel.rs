//! The shuffles and block accesses of `SPV_INTEL_subgroups`.

use ochre_ir::{self as ir, Values};
use smallvec::smallvec;
use spirv::Op;

use super::{Body, Lowered, Outcome};
use crate::Result;
use crate::types::{Class, Type, number_name, scalar_name};
use crate::words::Instruction;

/// The library's function for a shuffle, and whether it takes a second value.
fn shuffle(op: Op) -> Option<(&'static str, bool)> {
    Some(match op {
        Op::SubgroupShuffleINTEL => ("intel_sub_group_shuffle", false),
        Op::SubgroupShuffleXorINTEL => ("intel_sub_group_shuffle_xor", false),
        Op::SubgroupShuffleDownINTEL => ("intel_sub_group_shuffle_down", true),
        Op::SubgroupShuffleUpINTEL => ("intel_sub_group_shuffle_up", true),
        _ => return None,
    })
}

/// The library's function that reads or writes a block, in which each work-item has a value of this type.
fn block_function(verb: &str, ty: &Type) -> Result<String> {
    let (scalar, width) = ty.numbers(Class::Integer)?;
    let suffix = ["uc", "us", "ui", "ul"][scalar.bytes().ilog2() as usize];
    Ok(format!("intel_sub_group_block_{verb}_{suffix}{}", if width == 1 { String::new() } else { width.to_string() }))
}

impl Body<'_, '_> {
    pub(super) fn intel_sub_group(&mut self, operands: &mut Instruction, outcome: &Outcome) -> Lowered {
        if let Some(function) = shuffle(operands.op) {
            return self.intel_shuffle(operands, &outcome.ty, function).map(Some);
        }
        Ok(Some(match operands.op {
            Op::SubgroupBlockReadINTEL => {
                let (block, (scalar, _)) = (self.address(operands)?.0.pointer, outcome.ty.numbers(Class::Integer)?);
                let pointer = format!("const_{}_p", scalar_name(scalar, false));
                self.library(&block_function("read", &outcome.ty)?, &[pointer], &[block])?
            }
            Op::SubgroupBlockWriteINTEL => {
                let block = self.writable_address(operands)?.0.pointer;
                let scalar = self.operand(&mut operands.clone())?.ty.numbers(Class::Integer)?.0;
                self.write_block(operands, vec![format!("{}_p", scalar_name(scalar, false))], smallvec![block])?
            }
            Op::SubgroupImageBlockReadINTEL | Op::SubgroupImageBlockWriteINTEL => {
                let mut image = self.image_operand(operands, false)?;
                self.add_coordinate(operands, &mut image)?;
                match operands.op {
                    Op::SubgroupImageBlockWriteINTEL => self.write_block(operands, image.params, image.args)?,
                    _ => self.library(&block_function("read", &outcome.ty)?, &image.params, &image.args)?,
                }
            }
            _ => return Ok(None),
        }))
    }

    fn intel_shuffle(
        &mut self,
        operands: &mut Instruction,
        ty: &Type,
        (name, is_pair): (&str, bool),
    ) -> Result<Values> {
        let first = self.numbers_of(operands, ty)?;
        let second = is_pair.then(|| self.numbers_of(operands, ty)).transpose()?;
        let index = self.unsigned(operands, ir::Type::I32)?;
        self.each(first.len(), |this, at| match &second {
            Some(second) => {
                let second = this.widen(second[at]);
                this.across(name, first[at], false, &[scalar_name(this.ty(second), false), "uint"], &[second, index])
            }
            None => this.across(name, first[at], false, &["uint"], &[index]),
        })
    }

    /// Takes the data. `params` and `args` say where the block is.
    fn write_block(&mut self, operands: &mut Instruction, mut params: Vec<String>, mut args: Values) -> Result<Values> {
        let data = self.operand(operands)?;
        let (scalar, width) = data.ty.numbers(Class::Integer)?;
        params.push(number_name(scalar, width, false));
        args.extend(data.parts);
        self.library(&block_function("write", &data.ty)?, &params, &args)
    }
}
