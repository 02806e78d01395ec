//! The instructions that a GPU has and the common lowering does not know.

use ochre_ir::{Access, AtomicOp, Binary, Cast, Flags, Op, Scope, Space, Type, Value};

use super::butterflies::Step;
use super::{Nvptx, approximate, asm, atomics, conversions, copies, triples};
use crate::bindings::{Opcode::*, Val};
use crate::lower::Lowering;

const WARP_SIZE: u32 = 32;

impl Nvptx<'_> {
    pub(super) fn lower<'c>(
        &self,
        at: &Lowering<'c, Self>,
        value: Value,
        args: &[Val<'c>],
    ) -> Result<Option<Val<'c>>, String> {
        let (emit, data) = (at.emit, &at.function[value]);
        let call = |name: &str, args: &[Val<'c>]| emit.intrinsic(name, &[], args);
        if let Some(approximation) = approximate::lower(at, data, args) {
            return Ok(Some(approximation));
        }
        // An exchange that not all threads reach has been given one more argument: see `reconvergence`.
        let members = |index: usize| args.get(index).copied().unwrap_or_else(|| emit.i32(u32::MAX));
        // See `locks`.
        if self.may_spin
            && matches!(
                data.op,
                Op::Barrier(Scope::WorkGroup | Scope::Device | Scope::System) | Op::Ballot | Op::SubGroupShuffle
            )
        {
            let mask = if data.op == Op::SubGroupShuffle { members(2) } else { members(1) };
            call("llvm.nvvm.bar.warp.sync", &[mask]);
        }
        if let Some(step) = self.butterflies[value].filter(|_| at.is_entry) {
            return Ok(Some(match step {
                Step::Reduce(name) => call(&format!("llvm.nvvm.redux.sync.{name}"), &[args[0], emit.i32(u32::MAX)]),
                Step::Pass(index) => args[index],
            }));
        }
        Ok(Some(match data.op {
            Op::Launch => at.record(),
            Op::Argument(offset) => self.argument(at, offset, data.ty.space()),
            Op::GlobalAddr(id) => return Ok(self.local_memory.dynamic_variable(emit, id)),
            Op::Id(id, dim) => self.id(at, id, dim.into()),
            Op::SubGroupSize => emit.i32(WARP_SIZE),
            // Each multiprocessor counts its own cycles, and the device nanoseconds.
            Op::Clock(scope) if scope <= Scope::WorkGroup => call("llvm.nvvm.read.ptx.sreg.clock64", &[]),
            Op::Clock(_) => call("llvm.nvvm.read.ptx.sreg.globaltimer", &[]),
            Op::InSpace(Space::Local) => call("llvm.nvvm.isspacep.shared", args),
            Op::InSpace(Space::Private) => call("llvm.nvvm.isspacep.local", args),
            Op::InSpace(_) => call("llvm.nvvm.isspacep.global", args),

            // Threads that have exited count as arrived at all of these.
            Op::Barrier(Scope::WorkItem | Scope::SubGroup) => call("llvm.nvvm.bar.warp.sync", &[emit.i32(u32::MAX)]),
            Op::Barrier(_) => call("llvm.nvvm.barrier.cta.sync.aligned.all", &[emit.i32(0)]),
            Op::Ballot => call("llvm.nvvm.vote.ballot.sync", &[members(1), args[0]]),
            Op::SubGroupShuffle => {
                call("llvm.nvvm.shfl.sync.idx.i32", &[members(2), args[0], args[1], emit.i32(WARP_SIZE - 1)])
            }
            Op::Atomic { op, order, scope } if !matches!(op, AtomicOp::Load | AtomicOp::Store) => {
                atomics::modify(at, data, args, op, order, scope)
            }
            Op::Load(access) if at.function.ty(data.args[0]).space() == Some(Space::Constant) => {
                let load = emit.load(at.ty(data.ty), at.address(data, 0, args[0]), access.align());
                at.describe_load(load, Access { invariant: true, ..access })
            }
            Op::Copy { .. } | Op::Zero { .. } => return Ok(copies::in_pieces(at, data, args)),
            Op::Load(_) => return Ok(triples::load(at, value, &self.triples, args[0])),
            // One queue takes a multiprocessor's accesses to shared memory in order, so only the assembler has to be
            // kept from moving them. A real fence would also wait for every global access that is in flight.
            Op::Fence { .. } if data.flags.has(Flags::LOCAL_ONLY) => {
                call("llvm.nvvm.bar.warp.sync", &[call("llvm.nvvm.activemask", &[])])
            }
            Op::Prefetch => args[0],
            // The channels of one place are then equal calls, of which one remains.
            Op::Filter(channel) => {
                let text = "tex.2d.v4.f32.f32 {$0, $1, $2, $3}, [$4, {$5, $6}];";
                let color = emit.inline_asm(text, "=f,=f,=f,=f,l,f,f", false, emit.results(&[emit.float(32); 4]), args);
                ["memory", "nounwind", "willreturn"]
                    .into_iter()
                    .for_each(|it| emit.mark_call(color, emit.attribute(it, 0)));
                emit.member(color, channel.into())
            }

            Op::Binary(Binary::FDiv) if data.ty == Type::F16 => {
                let [a, b] = [args[0], args[1]].map(|operand| emit.cast(LLVMFPExt, operand, emit.float(32)));
                emit.cast(LLVMFPTrunc, call("llvm.nvvm.div.rn.f", &[a, b]), emit.float(16))
            }
            Op::Cast(Cast::FToS | Cast::FToU) => return Ok(conversions::to_integer(at, data, args[0])),

            Op::Asm(id) => asm::lower(at, &at.module.asms[id], data, args)?,
            Op::Result(index) if matches!(at.function[data.args[0]].op, Op::Asm(_)) => {
                asm::from_register(at, at.result(args[0], index), data.ty)
            }
            _ => return Ok(None),
        }))
    }
}
