//! Vectorized IR to a relocatable object for a CPU. What differs between architectures is behind [`InstructionSet`].

pub mod cpu;
pub mod masked;
pub mod masks;
pub mod permute;
mod wrapping;

use cranelift_entity::EntitySet;
use ochre_ir::{Block, Effort, FuncId, Function, Module, Op, Scope, Space, Type, Value, ValueData};

use crate::aarch64::Aarch64;
use crate::bindings::{CallConvention, CodeGenLevel, Compilation, Emitter, Func, MachineSpec, Opcode, Output, Ty, Val};
use crate::elf::loader;
use crate::lower::{self, Backend, Lowering};
use crate::x86::X86;
use cpu::{Cpu, Level};
use masked::Movement;

const FULL_PASSES: &str = "function(early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,\
    loop-mssa(loop-rotate,licm),gvn,dse,instcombine<no-verify-fixpoint>,simplifycfg)";
/// Where work-items run one at a time, the trips of their loops, or the components of their vectors, can be the lanes.
const SCALAR_PASSES: &str = "function(slp-vectorizer,loop(indvars),loop-vectorize,instcombine<no-verify-fixpoint>)";
/// LLVM carries what a loop has stored round to its next trip in registers, however few there are.
const MOST_CARRIED_STORES: usize = 64;
const LAST_PASSES: &str = "function(loop(canon-freeze,loop-reduce))";

/// Compiles `entry`, which gets the C calling convention, and all that it calls. [`crate::load`] takes the result.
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
    match cpu.level() {
        Level::Sse42 | Level::Avx2 | Level::Avx512 => optimized_for(X86::new(*cpu, module), module, entry, cpu, effort),
        Level::Armv8 | Level::Armv82 => optimized_for(Aarch64(*cpu), module, entry, cpu, effort),
    }
}

fn optimized_for(
    set: impl InstructionSet,
    module: &Module,
    entry: FuncId,
    cpu: &Cpu,
    effort: Effort,
) -> Result<Compilation, String> {
    let (architecture, is_debugged) = (cpu.level().architecture(), !module.debugging.is_empty());
    let mut compilation = Compilation::new(MachineSpec {
        triple: architecture.triple,
        processor: architecture.baseline.into(),
        features: cpu.llvm_features(),
        level: if is_debugged { CodeGenLevel::LLVMCodeGenLevelNone } else { CodeGenLevel::LLVMCodeGenLevelDefault },
    })?;
    let emit = Emitter::new(&compilation);
    let values = || module.functions.values().flat_map(|function| function.values.values());
    let is_scalar = !values().any(|data| data.ty.is_vector());
    let target = Processor { set, cpu: *cpu, is_scalar, name: entry_symbol(&module.functions[entry].name) };
    lower::module(&emit, &target, module, entry, &lower::define_constants(&emit, module, 0)?)?;
    drop(emit);
    let stores = values().filter(|data| matches!(data.op, Op::Store(_))).count();
    let full_passes =
        if stores > MOST_CARRIED_STORES { &FULL_PASSES.replace("gvn", "gvn<no-load-pre>") } else { FULL_PASSES };
    match effort {
        _ if is_debugged => {}
        Effort::Quick => {}
        Effort::Full if !is_scalar => compilation.optimize(&[full_passes, LAST_PASSES].join(","))?,
        Effort::Full => {
            // LLVM's own vectorizers may make vectors of pointers, so what comes of them is verified at once.
            compilation.optimize(&[full_passes, SCALAR_PASSES].join(","))?;
            compilation.optimize(&["function(simplifycfg)", LAST_PASSES].join(","))?;
        }
    }
    target.set.finish(&Emitter::new(&compilation));
    Ok(compilation)
}

/// The kernel's own name, which is what debuggers and profilers show, unless that means something else to the linker.
fn entry_symbol(name: &str) -> String {
    let symbol: String = name.chars().map(|c| if c.is_alphanumeric() || c == '$' { c } else { '_' }).collect();
    if symbol.is_empty() || loader::is_import(&symbol) { symbol + ".kernel" } else { symbol }
}

pub trait InstructionSet: Sized {
    /// See [`Backend::NATIVE_HALF`].
    const NATIVE_HALF: bool;
    /// What LLVM is told of every function.
    const ATTRIBUTES: &[(&str, &str)] = &[];

    /// Lowers an instruction that only this architecture knows, or that it knows better.
    fn instruction<'c>(
        &self,
        at: &Lowering<'c, Processor<Self>>,
        data: &ValueData,
        args: &[Val<'c>],
    ) -> Result<Option<Val<'c>>, String>;

    /// Whether an instruction moves a vector so, and beats an access for each lane. `is_full` says that no lane is idle.
    fn moves(&self, _how: Movement, _ty: Type, _is_full: bool) -> bool {
        false
    }

    /// Whether [`InstructionSet::look_up`] takes lanes of 64 bits as well as of 32.
    fn looks_up_longs(&self) -> bool {
        false
    }

    /// The lanes of a table that `indices` name, modulo its size, if one instruction reaches so many registers.
    fn look_up<'c>(&self, emit: &Emitter<'c>, registers: &[Val<'c>], indices: Val<'c>, bits: u32) -> Option<Val<'c>>;

    /// See [`Backend::leave_entry`].
    fn leave_entry(&self, _emit: &Emitter) {}

    /// Makes the rewrites that LLVM's passes would undo.
    fn finish(&self, emit: &Emitter);
}

pub struct Processor<I> {
    set: I,
    cpu: Cpu,
    /// The code has no vectors, so LLVM's vectorizers may work on it.
    is_scalar: bool,
    /// The one symbol that an object offers.
    name: String,
}

impl<I: InstructionSet> Backend for Processor<I> {
    const NATIVE_HALF: bool = I::NATIVE_HALF;
    const PASSES_RECORD: bool = false;
    const DENORMAL_MODE: &'static str = "denormal-fp-math";
    const HAS_LINE_TABLES: bool = true;

    fn declare_entry<'c>(&self, emit: &Emitter<'c>, signature: Ty<'c>) -> Func<'c> {
        emit.add_function(&self.name, signature, CallConvention::LLVMCCallConv)
    }

    fn describe_function(&self, emit: &Emitter, function: Func) {
        let tuning = (self.cpu.level().architecture().tuning)(&self.cpu);
        for (name, value) in [("tune-cpu", tuning), ("probe-stack", "inline-asm")].iter().chain(I::ATTRIBUTES) {
            emit.mark_function(function, emit.text_attribute(name, value));
        }
    }

    fn scalar_loops(&self, function: &Function) -> EntitySet<Block> {
        if self.is_scalar { wrapping::loops_with_wrapping_counters(function) } else { EntitySet::new() }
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
        if let Some(lowered) = self.set.instruction(at, data, args)? {
            return Ok(Some(lowered));
        }
        Ok(Some(match data.op {
            Op::Permute => self.permute(at, data.ty, at.as_lanes(data, args, 0), args[1]),
            Op::MaskedLoad(access) => self.masked_load(at, data, args, access),
            Op::MaskedStore(access) => self.masked_store(at, data, args, access),
            Op::Gather { scale, access } => self.gather(at, data, args, scale, access),
            Op::Scatter { scale, access } => self.scatter(at, data, args, scale, access),
            // Into the second cache: streams that are a power of two apart would evict each other from the first.
            Op::Prefetch => emit.apply("llvm.prefetch", &[args[0], emit.i32(0), emit.i32(2), emit.i32(1)]),
            // A counter of time that all cores share.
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
        self.set.leave_entry(emit);
    }
}
