//! The instructions of x86-64.

mod features;
mod linking;
mod mask_lanes;

use ochre_ir::{Binary, Flags, Module, Op, Scalar, Type, Unary, ValueData};

use crate::bindings::{Emitter, FloatTest::*, Val};
use crate::lower::Lowering;
use crate::processor::cpu::{Cpu, Level};
use crate::processor::masked::Movement;
use crate::processor::{InstructionSet, Processor, masks, permute};
pub use features::{ARCHITECTURE, is_amd};

/// The operand of an AVX-512 instruction that leaves the rounding to the thread's mode.
const CURRENT_ROUNDING: u64 = 4;

pub struct X86 {
    cpu: Cpu,
    /// Whether any store passes the caches by.
    streams: bool,
}

impl InstructionSet for X86 {
    const NATIVE_HALF: bool = false;
    const ATTRIBUTES: &[(&str, &str)] = &[("prefer-vector-width", "512"), ("min-legal-vector-width", "512")];

    fn instruction<'c>(
        &self,
        at: &Lowering<'c, Processor<Self>>,
        data: &ValueData,
        args: &[Val<'c>],
    ) -> Result<Option<Val<'c>>, String> {
        let emit = at.emit;
        self.check_features(at, data)?;
        let has_avx512 = self.cpu.level() == Level::Avx512;
        Ok(Some(match data.op {
            Op::Unary(Unary::EstimateRecip) if has_avx512 => self.avx512(emit, data.ty, "rcp14", args),
            Op::Unary(Unary::EstimateRsqrt) if has_avx512 => self.avx512(emit, data.ty, "rsqrt14", args),
            Op::Binary(Binary::Scale) if has_avx512 => self.avx512(emit, data.ty, "mask.scalef", args),
            Op::Unary(op @ (Unary::EstimateRecip | Unary::EstimateRsqrt)) if data.ty.scalar == Scalar::F32 => {
                self.estimate(emit, if op == Unary::EstimateRecip { "rcp" } else { "rsqrt" }, args[0])
            }
            Op::Binary(op @ (Binary::FMin | Binary::FMax)) if !at.module.settings.reproducible => {
                // The shape of `minps`, which gives its second operand for a NaN and for two zeros.
                let [a, b] = [args[0], args[1]].map(|operand| at.widen(data.ty, operand));
                let test = if op == Binary::FMin { LLVMRealOLT } else { LLVMRealOGT };
                let chosen = emit.select(emit.compare_floats(test, a, b), a, b);
                at.narrow(data.ty, emit.select(emit.compare_floats(LLVMRealUNO, b, b), a, chosen))
            }
            Op::Cast(_) if data.flags.has(Flags::UNSATURATED) => {
                let from = at.function.ty(data.args[0]);
                let word = self.truncate_to_word(emit, at.widen(from, args[0]), from.scalar == Scalar::F64);
                emit.resize(word, data.ty.bits(), true)
            }
            // Only a vector that is truly aligned can stream as a whole.
            Op::Store(access) if access.streaming && access.align() >= 16 => {
                let store = emit.store(args[0], args[1], access.align());
                emit.annotate(store, "nontemporal", emit.node(&[emit.number(1)]));
                at.describe_store(store, access)
            }
            _ => return Ok(None),
        }))
    }

    fn moves(&self, how: Movement, ty: Type, is_full: bool) -> bool {
        let (level, suits) = (self.cpu.level(), ty.bits() >= 32 && ty.lanes >= 4);
        match how {
            Movement::Consecutive => true,
            // AMD's gathers of AVX2 lose to a load for each lane, unless idle lanes have to be turned aside for those.
            Movement::Gather if level == Level::Avx2 => suits && !(is_full && self.cpu.amd),
            Movement::Gather | Movement::Scatter => suits && level == Level::Avx512,
        }
    }

    fn looks_up_longs(&self) -> bool {
        self.cpu.level() == Level::Avx512
    }

    fn look_up<'c>(&self, emit: &Emitter<'c>, registers: &[Val<'c>], indices: Val<'c>, bits: u32) -> Option<Val<'c>> {
        Some(match (registers, self.cpu.level(), bits * emit.lanes(indices)) {
            (&[table], Level::Sse42, _) => {
                let args = [table, permute::bytes_of_words(emit, indices, 4)];
                let args = args.map(|arg| emit.reinterpret(arg, emit.vector(emit.int(8), 16)));
                emit.reinterpret(emit.intrinsic("llvm.x86.ssse3.pshuf.b.128", &[], &args), emit.type_of(table))
            }
            (&[table], _, 256) if bits == 32 => emit.intrinsic("llvm.x86.avx2.permd", &[], &[table, indices]),
            (&[table], _, size) => {
                let name = format!("llvm.x86.avx512.permvar.{}.{size}", if bits == 32 { "si" } else { "di" });
                emit.intrinsic(&name, &[], &[table, indices])
            }
            (&[low, high], Level::Avx512, size) => {
                let name = format!("llvm.x86.avx512.vpermi2var.{}.{size}", if bits == 32 { "d" } else { "q" });
                emit.intrinsic(&name, &[], &[low, indices, high])
            }
            _ => return None,
        })
    }

    fn leave_entry(&self, emit: &Emitter) {
        // Streaming stores are not ordered before the store that tells other threads that the work is done.
        if self.streams {
            emit.intrinsic("llvm.x86.sse.sfence", &[], &[]);
        }
    }

    fn finish(&self, emit: &Emitter) {
        if self.cpu.level() == Level::Avx512 { mask_lanes::read_as_bits(emit) } else { masks::widen(emit) }
    }
}

impl X86 {
    pub fn new(cpu: Cpu, module: &Module) -> X86 {
        let mut values = module.functions.values().flat_map(|function| function.values.values());
        X86 { cpu, streams: values.any(|data| matches!(data.op, Op::Store(access) if access.streaming)) }
    }

    /// Refuses what LLVM would quietly turn into a call to a C library.
    fn check_features(&self, at: &Lowering<Processor<Self>>, data: &ValueData) -> Result<(), String> {
        use ochre_ir::{AtomicOp, Cast};
        if data.op == Op::Fma && data.ty.scalar != Scalar::F16 && !self.cpu.has_fma() {
            return Err("this processor has no fused multiply-add".into());
        }
        if self.cpu.has_half_conversion() {
            return Ok(());
        }
        let computes = match data.op {
            Op::Unary(Unary::FNeg | Unary::FAbs) | Op::Binary(Binary::CopySign) | Op::Cast(Cast::Bits) => false,
            Op::Unary(_) | Op::Binary(_) | Op::Fma | Op::Compare(_) | Op::Cast(_) => true,
            op => matches!(op, Op::Atomic { op: AtomicOp::FAdd, .. }),
        };
        let mut types = data.args.iter().map(|&arg| at.function.ty(arg)).chain([data.ty]);
        if computes && types.any(|ty| ty.scalar == Scalar::F16) {
            return Err("this processor cannot convert halves".into());
        }
        Ok(())
    }

    /// Every width uses one family of instructions, so that all variants of a kernel agree.
    fn estimate<'c>(&self, emit: &Emitter<'c>, function: &str, x: Val<'c>) -> Val<'c> {
        let width = emit.lanes(x).next_power_of_two().clamp(4, self.cpu.vector_bytes() / 4);
        let name =
            if width == 8 { format!("llvm.x86.avx.{function}.ps.256") } else { format!("llvm.x86.sse.{function}.ps") };
        emit.in_pieces(x, width, |piece| emit.intrinsic(&name, &[], &[piece]))
    }

    /// The instruction itself, which gives the least integer out of range. LLVM's own conversion would give poison, and so
    /// another number wherever the operand is known.
    fn truncate_to_word<'c>(&self, emit: &Emitter<'c>, x: Val<'c>, is_double: bool) -> Val<'c> {
        let (letter, bits) = if is_double { ('d', 64) } else { ('s', 32) };
        if emit.lanes(x) == 1 {
            let name = if is_double { "llvm.x86.sse2.cvttsd2si" } else { "llvm.x86.sse.cvttss2si" };
            return emit.intrinsic(name, &[], &[emit.slice(x, 0, 128 / bits)]);
        }
        let width = emit.lanes(x).next_power_of_two().clamp(128 / bits, self.cpu.vector_bytes() * 8 / bits);
        emit.in_pieces(x, width, |piece| match width * bits {
            128 => emit.slice(emit.intrinsic(&format!("llvm.x86.sse2.cvttp{letter}2dq"), &[], &[piece]), 0, width),
            256 => emit.intrinsic(&format!("llvm.x86.avx.cvtt.p{letter}2dq.256"), &[], &[piece]),
            _ => {
                let (unused, all) =
                    (emit.zero(emit.shaped(emit.int(32), piece)), emit.integer(emit.int(width), u64::MAX));
                let operands = [piece, unused, all, emit.integer(emit.int(32), CURRENT_ROUNDING)];
                emit.intrinsic(&format!("llvm.x86.avx512.mask.cvttp{letter}2dq.512"), &[], &operands)
            }
        })
    }

    /// An AVX-512 instruction on one or two floating-point operands, with no lane masked.
    fn avx512<'c>(&self, emit: &Emitter<'c>, ty: Type, function: &str, args: &[Val<'c>]) -> Val<'c> {
        let (letter, bits) = if ty.scalar == Scalar::F32 { ('s', 32) } else { ('d', 64) };
        let width = emit.lanes(args[0]).next_power_of_two().clamp(128 / bits, self.cpu.vector_bytes() * 8 / bits);
        let name = format!("llvm.x86.avx512.{function}.p{letter}.{}", width * bits);
        let mut first = 0;
        emit.in_pieces(args[0], width, |piece| {
            let mut operands = vec![piece];
            operands.extend(args.get(1).map(|&second| emit.slice(second, first, width)));
            operands.extend([emit.zero(emit.type_of(piece)), emit.integer(emit.int(width.max(8)), u64::MAX)]);
            if args.len() == 2 && width * bits == 512 {
                operands.push(emit.integer(emit.int(32), CURRENT_ROUNDING));
            }
            first += width;
            emit.intrinsic(&name, &[], &operands)
        })
    }
}
