//! Lowers the instructions of a function.
//!
//! A value is the list of its parts. That of a struct or an array is the address of a private copy, which belongs to
//! the instruction that gives the value and which nothing else writes.

mod arithmetic;
mod atomic;
mod call;
mod composite;
mod control;
mod convert;
mod extended;
mod group;
mod image;
mod intel;
mod library;
mod memory;
mod nested;
mod odd_integers;
mod operands;
mod print;
mod work_item;

use ochre_ir::{self as ir, Block, Builder, Flags, Linkage, Position, Value, Values};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;

use self::odd_integers::Reading;
use crate::Result;
use crate::decorations::Decorations;
use crate::types::{Ty, Type};
use crate::unit::Translator;
use crate::words::{Id, Instruction};

/// What an id stands for in a function.
#[derive(Clone)]
struct Operand {
    ty: Ty,
    parts: Values,
    /// For a pointer: accesses through it are volatile.
    volatile: bool,
    /// For a pointer: its alignment, if that may differ from its type's.
    align: Option<u64>,
}

impl Operand {
    fn new(ty: &Ty, parts: Values) -> Operand {
        Operand { ty: Ty::clone(ty), parts, volatile: false, align: None }
    }
}

/// What an instruction is to give.
struct Outcome<'a> {
    ty: Ty,
    decorations: Decorations<'a>,
}

/// The parts of an instruction's result, or `None` from a function that does not know the instruction.
type Lowered = Result<Option<Values>>;

pub struct Body<'u, 'a> {
    unit: &'u mut Translator<'a>,
    function: ir::Function,
    block: Block,
    position: Position,
    locals: FxHashMap<Id, Operand>,
    /// The floating-point instructions that may be fused.
    contractible: FxHashSet<Value>,
    /// How many deferred constants are being computed, one within the other.
    deferrals: u32,
    /// How the instruction at hand takes integers of odd widths.
    reading: Reading,
}

impl<'u, 'a> Body<'u, 'a> {
    fn new(unit: &'u mut Translator<'a>, function: ir::Function) -> Body<'u, 'a> {
        Body {
            unit,
            function,
            block: ir::Function::ENTRY,
            position: Position::NONE,
            locals: FxHashMap::default(),
            contractible: FxHashSet::default(),
            deferrals: 0,
            reading: Reading::Unsigned,
        }
    }

    /// Lowers one operation on constants into a function of its own, which has passed the verifier.
    pub fn scratch(
        unit: &mut Translator<'a>,
        ty: &Ty,
        id: Id,
        operands: Instruction,
    ) -> Result<(ir::Function, Values)> {
        let outcome = Outcome { ty: Ty::clone(ty), decorations: unit.outline.decorations(id) };
        let mut body = Body::new(unit, ir::Function::define("constant", Linkage::Internal, vec![], vec![]));
        let parts = body.compute(operands, &outcome)?.parts;
        ir::verify_function(&body.unit.module, &body.function)?;
        Ok((body.function, parts))
    }

    /// Lowers an instruction that neither starts nor ends a block.
    fn instruction(&mut self, mut operands: Instruction) -> Result<()> {
        if self.unit.is_remark(operands) {
            return Ok(());
        } else if !gives_result(operands.op) {
            let decorations = Decorations::default();
            return self.compute(operands, &Outcome { ty: Type::void(), decorations }).map(drop);
        }
        let (ty, id) = (self.unit.ty(operands.word()?)?, operands.word()?);
        let result = match operands.op {
            Op::Variable => self.variable(operands, &ty, id)?,
            _ => self.compute(operands, &Outcome { ty, decorations: self.unit.outline.decorations(id) })?,
        };
        self.define(id, result)
    }

    /// Lowers an instruction whose operands start after its result.
    fn compute(&mut self, mut operands: Instruction, outcome: &Outcome) -> Result<Operand> {
        let private;
        let outcome = match self.stays_in_built_in_copy(operands, &outcome.ty)? {
            true => {
                private = Outcome { ty: outcome.ty.in_private_memory(), ..*outcome };
                &private
            }
            false => outcome,
        };
        let outer = std::mem::replace(&mut self.reading, Reading::of(operands, outcome));
        let result = match self.derive_pointer(&mut operands, outcome)? {
            Some(pointer) => pointer,
            None => Operand::new(&outcome.ty, self.dispatch(&mut operands, outcome)?),
        };
        let found = result.parts.iter().map(|&part| self.function.ty(part));
        require!(found.eq(outcome.ty.parts()), "the result cannot have the type {}", outcome.ty);
        let result = self.cut_odd(result)?;
        self.reading = outer;
        Ok(result)
    }

    fn dispatch(&mut self, operands: &mut Instruction, outcome: &Outcome) -> Result<Values> {
        let families = [
            Self::memory,
            Self::arithmetic,
            Self::comparison,
            Self::conversion,
            Self::composite,
            Self::extended,
            Self::call,
            Self::atomic,
            Self::barrier,
            Self::group,
            Self::intel_sub_group,
            Self::image,
            Self::clock,
            Self::nested,
        ];
        for family in families {
            if let Some(parts) = family(self, operands, outcome)? {
                // Only these make a private copy; to any other instruction, such a result would be a plain pointer.
                let may_be_aggregate = composite::gives_aggregates(operands.op);
                require!(
                    may_be_aggregate || !outcome.ty.is_aggregate(),
                    "the result cannot have the type {}",
                    outcome.ty
                );
                return Ok(parts);
            }
        }
        bail!("the device does not have this instruction")
    }

    fn define(&mut self, id: Id, mut operand: Operand) -> Result<()> {
        self.unit.check_new(id)?;
        operand.volatile |= self.unit.outline.decorations(id).volatile;
        operand.align = self.unit.alignment(id)?.or(operand.align);
        require!(self.locals.insert(id, operand).is_none(), "%{id} is defined twice");
        Ok(())
    }

    fn build(&mut self) -> Builder<'_> {
        Builder { function: &mut self.function, block: self.block, position: self.position }
    }

    fn emit(&mut self, op: ir::Op, ty: ir::Type, flags: Flags, args: &[Value]) -> Value {
        self.build().emit_with(op, ty, flags, args)
    }

    fn ty(&self, value: Value) -> ir::Type {
        self.function.ty(value)
    }

    fn constant(&mut self, ty: ir::Type, bits: u64) -> Value {
        self.function.constant(ty, bits)
    }

    /// Makes each of so many components.
    fn each(&mut self, width: usize, mut make: impl FnMut(&mut Self, usize) -> Result<Value>) -> Result<Values> {
        (0..width).map(|at| make(self, at)).collect()
    }
}

fn gives_result(op: Op) -> bool {
    use Op::*;
    !matches!(op, Store | CopyMemory | CopyMemorySized | LifetimeStart | LifetimeStop | AssumeTrueKHR | ImageWrite)
        && !matches!(op, ControlBarrier | MemoryBarrier | AtomicStore | AtomicFlagClear | GroupWaitEvents)
        && !matches!(op, CommitReadPipe | CommitWritePipe | GroupCommitReadPipe | GroupCommitWritePipe)
        && !matches!(op, SubgroupBlockWriteINTEL | SubgroupImageBlockWriteINTEL)
        && !matches!(op, RetainEvent | ReleaseEvent | SetUserEventStatus | CaptureEventProfilingInfo)
}
