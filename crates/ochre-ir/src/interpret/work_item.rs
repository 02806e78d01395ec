//! Runs one work-item until it returns or has to meet others.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::code::{Action, Code, Instruction, Register, Transfer};
use super::memory::{ByteRange, Memory, Stack};
use crate::eval::Fpu;
use crate::launch::Header;
use crate::{AtomicOp, Binary, Flags, FuncId, Id, Module, Op, Scope, Space, Target, Type, eval};

const DEEPEST_CALL: usize = 1000;

/// What the work-items of a group share.
pub(super) struct WorkGroup<'i> {
    pub module: &'i Module,
    pub target: Target,
    pub fpu: Fpu,
    pub code: &'i [Code],
    pub memory: &'i mut Memory,
    pub header: Header,
    pub group: [u64; 3],
    pub steps_left: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Running,
    Waiting(Scope),
    Returned,
}

#[derive(Clone, Copy)]
struct Frame {
    function: FuncId,
    /// The step after the one that is running or waiting.
    next: usize,
    first_register: usize,
    first_slot: usize,
}

pub(super) struct WorkItem {
    pub state: State,
    /// What the latest call returned.
    pub results: Vec<u64>,
    local_id: [u64; 3],
    frames: Vec<Frame>,
    registers: Vec<u64>,
    stack: Stack,
}

type Bits = SmallVec<[u64; 16]>;

fn read(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

fn write(bytes: &mut [u8], bits: u64) {
    bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
}

impl WorkItem {
    pub(super) fn new(local_id: [u64; 3]) -> WorkItem {
        let (results, frames, registers) = Default::default();
        WorkItem { state: State::Returned, results, local_id, frames, registers, stack: Stack::default() }
    }

    /// Opens a call, which is the work-item's first unless it is running.
    pub(super) fn start(&mut self, context: &WorkGroup, id: FuncId, args: &[u64]) -> Result<(), String> {
        let function = &context.module.functions[id];
        if function.is_declaration() {
            return Err(format!("calls @{}, which has no definition", function.name));
        }
        if self.frames.len() == DEEPEST_CALL {
            return Err(format!("calls nest more than {DEEPEST_CALL} deep"));
        }
        let first_register = self.registers.len();
        self.frames.push(Frame { function: id, next: 0, first_register, first_slot: self.stack.len() });
        self.registers.extend_from_slice(&context.code[id.index()].registers);
        self.registers[first_register + 1..][..args.len()].copy_from_slice(args);
        function.slots.values().for_each(|slot| self.stack.push(slot));
        self.state = State::Running;
        Ok(())
    }

    /// How far each open call has come, the outermost first.
    pub(super) fn place(&self) -> impl Iterator<Item = usize> {
        self.frames.iter().map(|frame| frame.next)
    }

    /// Names the work-item, and the innermost line of source that it is on.
    pub(super) fn describe(&self, context: &WorkGroup) -> String {
        let position = |frame: &Frame| context.code[frame.function.index()].positions[frame.next.saturating_sub(1)];
        let location = self.frames.iter().rev().find_map(|frame| context.module.location(position(frame)));
        let line = location.map(|location| format!(", line {}", location.line)).unwrap_or_default();
        let function = self.frames.last().map_or("", |frame| &context.module.functions[frame.function].name);
        format!("work-item {:?} of group {:?} in @{function}{line}", self.local_id, context.group)
    }

    /// The instruction that the work-item waits at, with its frame's first register.
    fn waits_at<'c>(&self, context: &WorkGroup<'c>) -> Option<(&'c Instruction, usize)> {
        let frame = self.frames.last()?;
        match &context.code[frame.function.index()].steps[frame.next - 1] {
            Action::Run(instruction) => Some((instruction, frame.first_register)),
            _ => None,
        }
    }

    /// The arguments of the sub-group operation that the work-item waits at.
    pub(super) fn offer(&self, context: &WorkGroup) -> [u64; 2] {
        let Some((instruction, base)) = self.waits_at(context) else { return [0; 2] };
        [0, 1].map(|at| self.registers[base + instruction.args[at] as usize])
    }

    pub(super) fn resume(&mut self, context: &WorkGroup, ballot: u64, shuffled: u64) {
        if let Some((instruction, base)) = self.waits_at(context) {
            let result = if instruction.op == Op::Ballot { ballot } else { shuffled };
            self.registers[base + instruction.result as usize] = result;
        }
        self.state = State::Running;
    }

    pub(super) fn run(&mut self, context: &mut WorkGroup) -> Result<(), String> {
        while self.state == State::Running {
            let depth = self.frames.len() - 1;
            let mut frame = self.frames[depth];
            let outcome = self.run_frame(context, &mut frame);
            if let Some(open) = self.frames.get_mut(depth) {
                open.next = frame.next;
            }
            outcome?;
        }
        Ok(())
    }

    /// Runs up to a call, a return or a wait.
    fn run_frame(&mut self, context: &mut WorkGroup, frame: &mut Frame) -> Result<(), String> {
        let steps = &context.code[frame.function.index()].steps;
        let base = frame.first_register;
        while self.state == State::Running {
            let step = &steps[frame.next];
            frame.next += 1;
            context.steps_left = context.steps_left.checked_sub(1).ok_or("the limit of steps is used up")?;
            match step {
                Action::Run(instruction) => {
                    self.registers[base + instruction.result as usize] = self.execute(context, frame, instruction)?;
                }
                Action::Jump(transfer) => self.transfer(frame, transfer),
                Action::Branch(condition, transfers) => {
                    let taken = &transfers[usize::from(self.registers[base + *condition as usize] == 0)];
                    self.transfer(frame, taken);
                }
                Action::Call(callee, args) => return self.start(context, *callee, &self.gather(base, args)),
                Action::Return(values) => {
                    self.results.clear();
                    self.results.extend(values.iter().map(|&value| self.registers[base + value as usize]));
                    self.registers.truncate(base);
                    self.stack.truncate(frame.first_slot);
                    self.frames.pop();
                    self.state = if self.frames.is_empty() { State::Returned } else { State::Running };
                    break;
                }
                Action::Meet => self.state = State::Waiting(Scope::SubGroup),
                Action::Fail(reason) => return Err((*reason).to_owned()),
            }
        }
        Ok(())
    }

    fn gather(&self, base: usize, registers: &[Register]) -> Bits {
        registers.iter().map(|&register| self.registers[base + register as usize]).collect()
    }

    fn transfer(&mut self, frame: &mut Frame, transfer: &Transfer) {
        frame.next = transfer.to;
        if transfer.moves.is_empty() {
            return;
        }
        let registers = &mut self.registers[frame.first_register..];
        let args: Bits = transfer.moves.iter().map(|&(_, arg)| registers[arg as usize]).collect();
        transfer.moves.iter().zip(args).for_each(|(&(param, _), bits)| registers[param as usize] = bits);
    }

    #[inline]
    fn execute(&mut self, context: &mut WorkGroup, frame: &Frame, instruction: &Instruction) -> Result<u64, String> {
        let Instruction { op, ty, flags, arg_types: [a_type, b_type], ref args, .. } = *instruction;
        let argument = |at: usize| self.registers[frame.first_register + args[at] as usize];
        let (a, b, c) = (argument(0), argument(1), argument(2));
        if context.fpu.has_say(op, flags)
            && let Some(result) = context.fpu.compute(op, flags, ty, a_type, [a, b, c])
        {
            return Ok(result);
        }
        let span = |address, pointer: Type, size, align, written| ByteRange {
            address,
            size,
            align,
            space: pointer.space().unwrap_or(Space::Generic),
            written,
        };
        let (memory, stack) = (&mut *context.memory, &mut self.stack);
        Ok(match op {
            Op::Unary(op) => eval::unary(op, ty, a),
            Op::Binary(op) => eval::binary(op, ty, a, b),
            Op::Fma => eval::fma(ty, a, b, c),
            Op::Compare(op) => eval::compare(op, a_type, a, b).into(),
            Op::Cast(op) => eval::cast(op, a_type, ty, a),
            Op::Select => [c, b][usize::from(a != 0)],
            Op::SlotAddr(slot) => Stack::address(frame.first_slot + slot.index()),
            Op::GlobalAddr(global) => Memory::global(global),
            Op::Launch => Memory::RECORD,
            Op::Argument(offset) => {
                let field = span(Memory::RECORD + u64::from(offset), Type::ptr(Space::Launch), 8, 8, false);
                let base = if ty.space() == Some(Space::Local) { Memory::LOCAL_ARGUMENTS } else { 0 };
                read(memory.access(stack, field)?).wrapping_add(base)
            }
            Op::PtrAdd => a.wrapping_add(b),
            Op::InSpace(space) => memory.is_in(a, space).into(),
            Op::Load(access) => read(memory.access(stack, span(a, a_type, ty.bytes(), access.align(), false))?),
            Op::Store(access) => {
                write(memory.access(stack, span(a, a_type, b_type.bytes(), access.align(), true))?, b);
                0
            }
            Op::Copy { bytes, to, from } => {
                let copied = memory.access(stack, span(b, b_type, bytes.into(), from.align(), false))?.to_vec();
                memory.access(stack, span(a, a_type, bytes.into(), to.align(), true))?.copy_from_slice(&copied);
                0
            }
            Op::Zero { bytes, to } => {
                memory.access(stack, span(a, a_type, bytes.into(), to.align(), true))?.fill(0);
                0
            }
            Op::Atomic { op, .. } => {
                let ty = if op == AtomicOp::Store { b_type } else { ty };
                let bytes = memory.access(stack, span(a, a_type, ty.bytes(), ty.bytes(), op != AtomicOp::Load))?;
                let old = read(bytes);
                write(bytes, atomic(context.fpu, op, ty, old, b, c));
                old
            }
            Op::Fence { .. } | Op::Prefetch => 0,
            Op::Id(id, dimension) => self.id(context, id, dimension.into()),
            Op::Trait(fact) => context.target.has(fact, context.module.settings).into(),
            Op::SubGroupSize => context.target.sub_group_size.into(),
            Op::Barrier(scope) => self.wait(scope),
            Op::Ballot | Op::SubGroupShuffle => self.wait(Scope::SubGroup),
            Op::Result(index) => self.results[index as usize],
            Op::KernelIndex(index) => index.into(),
            Op::Service => return Err("the interpreter has no queues on the device".to_owned()),
            Op::Clock(_) => return Err("the interpreter has no clock".to_owned()),
            Op::Asm(_) => return Err("the interpreter runs no inline PTX".to_owned()),
            _ => return Err(format!("{op:?} is no instruction of a work-item")),
        })
    }

    /// The result that this gives stands in until [`WorkItem::resume`] sets the true one.
    fn wait(&mut self, scope: Scope) -> u64 {
        self.state = State::Waiting(scope);
        0
    }

    fn id(&self, context: &WorkGroup, id: Id, dimension: usize) -> u64 {
        let (local, group) = (self.local_id[dimension], context.group[dimension]);
        let group_start = group * u64::from(context.header.enqueued_local_size[dimension]);
        match id {
            Id::Local => local,
            Id::Group => group,
            Id::Global => context.header.global_offset[dimension].wrapping_add(group_start + local),
        }
    }
}

/// What memory holds after an atomic operation.
fn atomic(fpu: Fpu, op: AtomicOp, ty: Type, old: u64, value: u64, desired: u64) -> u64 {
    let op = match op {
        AtomicOp::Load => return old,
        AtomicOp::Store | AtomicOp::Exchange => return value,
        AtomicOp::CompareExchange => return if old == value { desired } else { old },
        AtomicOp::Add => Binary::Add,
        AtomicOp::Sub => Binary::Sub,
        AtomicOp::And => Binary::And,
        AtomicOp::Or => Binary::Or,
        AtomicOp::Xor => Binary::Xor,
        AtomicOp::SMin => Binary::SMin,
        AtomicOp::SMax => Binary::SMax,
        AtomicOp::UMin => Binary::UMin,
        AtomicOp::UMax => Binary::UMax,
        AtomicOp::FAdd => {
            let sum = fpu.compute(Op::Binary(Binary::FAdd), Flags::NONE, ty, ty, [old, value, 0]);
            return sum.expect("a sum has a value");
        }
    };
    eval::binary(op, ty, old, value)
}
