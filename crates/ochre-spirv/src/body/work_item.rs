//! What a work-item finds around it: the built-in variables, and the clocks.

use ochre_ir::{self as ir, Flags, Space, Values};
use smallvec::smallvec;
use spirv::{BuiltIn, Op};

use super::{Body, Lowered, Operand, Outcome};
use crate::Result;
use crate::types::{Class, Declared, Ty, Type};
use crate::words::{Id, Instruction};

/// Where a variable's value comes from.
enum Source {
    Id(ir::Id),
    /// A function of the library that takes a dimension.
    Dimensions(&'static str),
    /// One that takes nothing.
    Whole(&'static str),
}

fn source(built_in: BuiltIn) -> Result<Source> {
    use Source::*;
    Ok(match built_in {
        BuiltIn::GlobalInvocationId => Id(ir::Id::Global),
        BuiltIn::LocalInvocationId => Id(ir::Id::Local),
        BuiltIn::WorkgroupId => Id(ir::Id::Group),
        BuiltIn::GlobalSize => Dimensions("get_global_size"),
        BuiltIn::GlobalOffset => Dimensions("get_global_offset"),
        BuiltIn::WorkgroupSize => Dimensions("get_local_size"),
        BuiltIn::EnqueuedWorkgroupSize => Dimensions("get_enqueued_local_size"),
        BuiltIn::NumWorkgroups => Dimensions("get_num_groups"),
        BuiltIn::WorkDim => Whole("get_work_dim"),
        BuiltIn::GlobalLinearId => Whole("get_global_linear_id"),
        BuiltIn::LocalInvocationIndex => Whole("get_local_linear_id"),
        BuiltIn::SubgroupSize => Whole("get_sub_group_size"),
        BuiltIn::SubgroupMaxSize => Whole("get_max_sub_group_size"),
        BuiltIn::NumSubgroups => Whole("get_num_sub_groups"),
        BuiltIn::NumEnqueuedSubgroups => Whole("get_enqueued_num_sub_groups"),
        BuiltIn::SubgroupId => Whole("get_sub_group_id"),
        BuiltIn::SubgroupLocalInvocationId => Whole("get_sub_group_local_id"),
        BuiltIn::SubgroupEqMask => Whole("get_sub_group_eq_mask"),
        BuiltIn::SubgroupGeMask => Whole("get_sub_group_ge_mask"),
        BuiltIn::SubgroupGtMask => Whole("get_sub_group_gt_mask"),
        BuiltIn::SubgroupLeMask => Whole("get_sub_group_le_mask"),
        BuiltIn::SubgroupLtMask => Whole("get_sub_group_lt_mask"),
        _ => bail!("OpenCL has no built-in variable {built_in:?}"),
    })
}

impl Body<'_, '_> {
    pub(super) fn built_in(&mut self, built_in: BuiltIn, ty: &Type) -> Result<Values> {
        let (scalar, width) = ty.numbers(Class::Integer)?;
        let parts = match source(built_in)? {
            Source::Id(id) => (0..3).map(|at| self.emit(ir::Op::Id(id, at), ir::Type::I64, Flags::NONE, &[])).collect(),
            Source::Dimensions(name) => self.each(3, |this, at| {
                let dimension = this.int(at as u64);
                this.scalar_function(name, &[dimension], false)
            })?,
            Source::Whole(name) => self.library(name, &[""; 0], &[])?,
        };
        require!(parts.len() == width, "the built-in variable {built_in:?} cannot have the type {ty}");
        Ok(parts.into_iter().map(|part| self.resize(part, scalar, false)).collect())
    }

    /// The address of a variable, for a use other than a plain load: that of a copy made when the function starts.
    /// The copy is private, though DPC++ may declare the variable in `CrossWorkgroup`.
    pub(super) fn built_in_copy(&mut self, id: Id, pointer: &Ty, built_in: BuiltIn) -> Result<Operand> {
        let pointer = &pointer.in_private_memory();
        let (ty, here) = (self.unit.pointee(pointer)?, std::mem::replace(&mut self.block, ir::Function::ENTRY));
        let (copy, parts) = (self.temporary(&ty)?, self.built_in(built_in, &ty)?);
        self.store(copy, &ty, &parts)?;
        self.block = here;
        Ok(self.locals.entry(id).or_insert(Operand::new(pointer, smallvec![copy.pointer])).clone())
    }

    /// Whether an instruction that says it gives a global pointer derives it from the private copy of such a variable.
    pub(super) fn stays_in_built_in_copy(&mut self, mut operands: Instruction, result: &Type) -> Result<bool> {
        use Op::*;
        let keeps_space = matches!(operands.op, Bitcast | CopyObject | AccessChain | InBoundsAccessChain)
            || matches!(operands.op, PtrAccessChain | InBoundsPtrAccessChain);
        if !keeps_space || !matches!(result.kind, Declared::Pointer(Space::Global)) {
            return Ok(false);
        }
        Ok(matches!(self.operand(&mut operands)?.ty.kind, Declared::Pointer(Space::Private)))
    }

    pub(super) fn clock(&mut self, operands: &mut Instruction, outcome: &Outcome) -> Lowered {
        if operands.op != Op::ReadClockKHR {
            return Ok(None);
        }
        let (scope, (scalar, width)) = (self.memory_scope(operands)?, outcome.ty.numbers(Class::Integer)?);
        let ticks = self.emit(ir::Op::Clock(scope), ir::Type::I64, Flags::NONE, &[]);
        self.reinterpret(&[ticks], scalar, width).map(Some)
    }
}
