//! The GPU's approximate instructions, written so that they give the same bits whatever is a constant.
//!
//! NVIDIA's assembler folds `rcp.approx` of 41 to the nearest float, where the hardware may give its neighbour. A kernel
//! would then change its results once it is hot and its arguments are constants. So an operand that some compiler might
//! come to know is first combined with a zero that only the launch knows.

use ochre_ir::launch::Header;
use ochre_ir::{Binary, Cast, Flags, Function, Op, Space, Type, Unary, Value, ValueData};

use super::Nvptx;
use super::ids::read_record;
use crate::bindings::{FloatTest::*, Opcode::*, Val};
use crate::lower::Lowering;

/// How many instructions back an operand is followed to a load.
const SEARCH_DEPTH: u32 = 6;

/// `None` for an instruction that is exact.
pub fn lower<'c>(at: &Lowering<'c, Nvptx>, data: &ValueData, args: &[Val<'c>]) -> Option<Val<'c>> {
    let may_approximate = data.flags.has(Flags::APPROXIMATE) && data.ty == Type::F32;
    let operand = || hidden(at, data.args[0], args[0]);
    let name = match data.op {
        Op::Unary(Unary::EstimateRecip) => "llvm.nvvm.rcp.approx.ftz.f",
        Op::Unary(Unary::EstimateRsqrt) => "llvm.nvvm.rsqrt.approx.ftz.f",
        Op::Unary(Unary::EstimateExp2) => return Some(at.emit.apply("llvm.nvvm.ex2.approx.ftz", &[operand()])),
        Op::Unary(Unary::EstimateLog2) => "llvm.nvvm.lg2.approx.ftz.f",
        Op::Unary(Unary::EstimateSin) => "llvm.nvvm.sin.approx.ftz.f",
        Op::Unary(Unary::EstimateCos) => "llvm.nvvm.cos.approx.ftz.f",
        Op::Unary(Unary::Sqrt) if may_approximate && at.module.settings.denorms_are_zero => {
            "llvm.nvvm.sqrt.approx.ftz.f"
        }
        Op::Unary(Unary::Sqrt) if may_approximate => "llvm.nvvm.sqrt.approx.f",
        Op::Binary(Binary::FDiv) if may_approximate => return Some(divide(at, data, args[0], args[1])),
        _ => return None,
    };
    Some(at.emit.intrinsic(name, &[], &[operand()]))
}

/// `a` times the reciprocal of `b`, with both scaled so that `b` and its reciprocal are normal numbers.
///
/// The assembler does the same for `div.full`. Written out, a constant divisor costs one multiplication.
fn divide<'c>(at: &Lowering<'c, Nvptx>, data: &ValueData, a: Val<'c>, b: Val<'c>) -> Val<'c> {
    let emit = at.emit;
    let real = |number: f32| emit.real(emit.float(32), number.into());
    let size = emit.apply("llvm.fabs", &[b]);
    let mut scale = real(1.0);
    if !at.module.settings.denorms_are_zero {
        let is_tiny = emit.compare_floats(LLVMRealOLT, size, real(f32::MIN_POSITIVE));
        scale = emit.select(is_tiny, real((1 << f32::MANTISSA_DIGITS) as f32), scale);
    }
    // Relaxed math promises nothing for a huge divisor.
    if !at.module.settings.relaxed_math {
        let is_huge = emit.compare_floats(LLVMRealOGT, size, real(f32::MIN_POSITIVE.recip()));
        scale = emit.select(is_huge, real(0.25), scale);
    }
    let [a, b] = [a, b].map(|operand| emit.binary(LLVMFMul, operand, scale));
    let reciprocal = emit.intrinsic("llvm.nvvm.rcp.approx.ftz.f", &[], &[hidden(at, data.args[1], b)]);
    emit.binary(LLVMFMul, a, reciprocal)
}

/// `float`, which depends on `source`, in a form whose value no compiler can find.
pub fn hidden<'c>(at: &Lowering<'c, Nvptx>, source: Value, float: Val<'c>) -> Val<'c> {
    if comes_from_input(at.function, source, SEARCH_DEPTH) {
        return float;
    }
    let (emit, word) = (at.emit, at.emit.int(32));
    // A range has at most three dimensions.
    let zero = emit.binary_with(LLVMAnd, read_record(at, word, Header::WORK_DIM), !3);
    emit.reinterpret(emit.binary(LLVMXor, emit.reinterpret(float, word), zero), emit.float(32))
}

/// Whether a value depends on a buffer that the kernel only reads, through operations that never lose an operand.
fn comes_from_input(function: &Function, value: Value, depth: u32) -> bool {
    let data = &function[value];
    let from_input = |&arg: &Value| depth > 0 && comes_from_input(function, arg, depth - 1);
    match data.op {
        Op::Load(access) => access.invariant && function.ty(data.args[0]).space() == Some(Space::Global),
        Op::Select => data.args[1..].iter().all(from_input),
        Op::Unary(_) if data.ty.is_float() => data.args.iter().any(from_input),
        Op::Binary(Binary::FAdd | Binary::FSub | Binary::FMul | Binary::FDiv)
        | Op::Fma
        | Op::Cast(Cast::FConvert | Cast::SToF | Cast::UToF | Cast::SExt | Cast::ZExt) => {
            data.args.iter().any(from_input)
        }
        _ => false,
    }
}
