//! The x86-64 target: vectorized IR to a relocatable object.

pub mod cpu;
pub mod line_table;
#[allow(unsafe_code)]
pub mod loader;
mod mask_lanes;
mod masked;
mod masks;
mod permute;
mod symbols;

use ochre_ir::{Binary, Effort, Flags, FuncId, Module, Op, Scalar, Scope, Space, Type, Unary, Value, ValueData};

use crate::bindings::{
    CallConvention, CodeGenLevel, Compilation, Emitter, FloatTest::*, Func, MachineSpec, Opcode, Output, Ty, Val,
};
use crate::lower::{self, Backend, Lowering};
use cpu::{Cpu, Level};

const FULL_PASSES: &str = "function(early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,\
    loop-mssa(loop-rotate,licm),gvn,dse,instcombine<no-verify-fixpoint>,simplifycfg)";
/// Where work-items run one at a time, the trips of their loops, or the components of their vectors, can be the lanes.
const SCALAR_PASSES: &str = "function(slp-vectorizer,loop(indvars),loop-vectorize,instcombine<no-verify-fixpoint>)";
/// LLVM carries what a loop has stored round to its next trip in registers, however few there are.
const MOST_CARRIED_STORES: usize = 64;
/// The operand of an AVX-512 instruction that leaves the rounding to the thread's mode.
const CURRENT_ROUNDING: u64 = 4;
const LAST_PASSES: &str = "function(loop(canon-freeze,loop-reduce))";

/// Compiles `entry`, which gets the C calling convention, and all that it calls. [`loader::load`] takes the result.
pub fn object(module: &Module, entry: FuncId, cpu: &Cpu, effort: Effort) -> Result<Vec<u8>, String> {
    optimized(module, entry, cpu, effort)?.emit(Output::LLVMObjectFile)
}

/// The code of [`object`] as assembly text.
pub fn assembly(module: &Module, entry: FuncId, cpu: &Cpu, effort: Effort) -> Result<String, String> {
    optimized(module, entry, cpu, effort)?.emit_text()
}

/// What LLVM's code generator is given for [`object`].
pub fn llvm_text(module: &Module, entry: FuncId, cpu: &Cpu, effort: Effort) -> Result<String, String> {
    optimized(module, entry, cpu, effort)?.text()
}

fn optimized(module: &Module, entry: FuncId, cpu: &Cpu, effort: Effort) -> Result<Compilation, String> {
    let is_debugged = !module.debugging.is_empty();
    let mut compilation = Compilation::new(MachineSpec {
        triple: c"x86_64-unknown-linux-gnu",
        processor: "x86-64".into(),
        features: cpu.llvm_features(),
        level: if is_debugged { CodeGenLevel::LLVMCodeGenLevelNone } else { CodeGenLevel::LLVMCodeGenLevelDefault },
    })?;
    let emit = Emitter::new(&compilation);
    let values = || module.functions.values().flat_map(|function| function.values.values());
    let streams = values().any(|data| matches!(data.op, Op::Store(access) if access.streaming));
    let target = X86 { cpu, streams, name: entry_symbol(&module.functions[entry].name) };
    lower::module(&emit, &target, module, entry, &lower::define_constants(&emit, module, 0)?)?;
    drop(emit);
    let stores = values().filter(|data| matches!(data.op, Op::Store(_))).count();
    let full_passes =
        if stores > MOST_CARRIED_STORES { &FULL_PASSES.replace("gvn", "gvn<no-load-pre>") } else { FULL_PASSES };
    match effort {
        _ if is_debugged => {}
        Effort::Quick => {}
        Effort::Full if values().any(|data| data.ty.is_vector()) => {
            compilation.optimize(&[full_passes, LAST_PASSES].join(","))?
        }
        Effort::Full => {
            // LLVM's own vectorizers may make vectors of pointers, so what comes of them is verified at once.
            compilation.optimize(&[full_passes, SCALAR_PASSES].join(","))?;
            compilation.optimize(&["function(simplifycfg)", LAST_PASSES].join(","))?;
        }
    }
    if cpu.level() < Level::Avx512 {
        masks::widen(&Emitter::new(&compilation));
    } else {
        mask_lanes::read_as_bits(&Emitter::new(&compilation));
    }
    Ok(compilation)
}

/// The kernel's own name, which is what debuggers and profilers show, unless that means something else to the linker.
fn entry_symbol(name: &str) -> String {
    let symbol: String = name.chars().map(|c| if c.is_alphanumeric() || c == '$' { c } else { '_' }).collect();
    if symbol.is_empty() || loader::is_import(&symbol) { symbol + ".kernel" } else { symbol }
}

struct X86<'a> {
    cpu: &'a Cpu,
    /// The one symbol that an object offers.
    name: String,
    /// Whether any store passes the caches by.
    streams: bool,
}

impl Backend for X86<'_> {
    const NATIVE_HALF: bool = false;
    const PASSES_RECORD: bool = false;
    const DENORMAL_MODE: &'static str = "denormal-fp-math";
    const HAS_LINE_TABLES: bool = true;

    fn declare_entry<'c>(&self, emit: &Emitter<'c>, signature: Ty<'c>) -> Func<'c> {
        emit.add_function(&self.name, signature, CallConvention::LLVMCCallConv)
    }

    fn describe_function(&self, emit: &Emitter, function: Func) {
        for (name, value) in [
            ("tune-cpu", self.cpu.llvm_tuning()),
            ("prefer-vector-width", "512"),
            ("min-legal-vector-width", "512"),
            ("probe-stack", "inline-asm"),
        ] {
            emit.mark_function(function, emit.text_attribute(name, value));
        }
    }

    fn address_space(&self, _: Space) -> u32 {
        0
    }

    /// Programs lend memory at any alignment and cast pointers freely, and an aligned move would then fault.
    fn trusted_alignment(&self, _: Space) -> u64 {
        8
    }

    /// One thread runs a whole work-group.
    fn sync_scope(&self, scope: Scope) -> &'static str {
        if scope <= Scope::WorkGroup { "singlethread" } else { "" }
    }

    fn instruction<'c>(
        &self,
        at: &Lowering<'c, Self>,
        value: Value,
        args: &[Val<'c>],
    ) -> Result<Option<Val<'c>>, String> {
        let (emit, data) = (at.emit, &at.function[value]);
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
            Op::Permute => self.permute(at, data.ty, at.as_lanes(data, args, 0), args[1]),
            Op::MaskedLoad(access) => self.masked_load(at, data, args, access),
            Op::MaskedStore(access) => self.masked_store(at, data, args, access),
            Op::Gather { scale, access } => self.gather(at, data, args, scale, access),
            Op::Scatter { scale, access } => self.scatter(at, data, args, scale, access),
            // Into the second cache: streams that are a power of two apart would evict each other from the first.
            Op::Prefetch => emit.apply("llvm.prefetch", &[args[0], emit.i32(0), emit.i32(2), emit.i32(1)]),
            // The time-stamp counter, which all cores share.
            Op::Clock(_) => emit.intrinsic("llvm.readcyclecounter", &[], &[]),
            Op::CallAddress => {
                let (pointer, word) = (emit.pointer(0), emit.int(32));
                let callee = emit.cast(Opcode::LLVMIntToPtr, args[0], pointer);
                emit.call_address(emit.signature(emit.void(), &[pointer, word, word]), callee, &args[1..])
            }
            _ => return Ok(None),
        }))
    }

    fn leave_entry(&self, emit: &Emitter) {
        // Streaming stores are not ordered before the store that tells other threads that the work is done.
        if self.streams {
            emit.intrinsic("llvm.x86.sse.sfence", &[], &[]);
        }
    }
}

impl X86<'_> {
    /// Refuses what LLVM would quietly turn into a call to a C library.
    fn check_features(&self, at: &Lowering<Self>, data: &ValueData) -> Result<(), String> {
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
