//! The NVIDIA target: a kernel's scalar IR to PTX. A work-item is a thread, a sub-group a warp, a work-group a block.

mod approximate;
mod asm;
mod atomics;
mod bare_addresses;
mod butterflies;
mod byte_indices;
mod bytes;
mod carries;
mod conversions;
mod copies;
mod counters;
mod dot_products;
mod funnels;
mod ids;
mod instructions;
mod integer_units;
mod local_memory;
mod locks;
mod logic;
mod lookalikes;
mod overflow;
mod reconvergence;
mod triples;
mod workarounds;
mod zeros;

use cranelift_entity::SecondaryMap;
use ochre_ir::launch::Facts;
use ochre_ir::{Binary, Function, Kernel, Module, Op, Scope, Space, Type, Value};

use crate::bindings::{CallConvention, CodeGenLevel, Compilation, Emitter, Func, Linkage, MachineSpec, Ty, Val};
use crate::lower::{self, Backend, Lowering};
use local_memory::LocalMemory;

const GLOBAL_SPACE: u32 = 1;
const SHARED_SPACE: u32 = 3;
const MANY_CALLS: usize = 500;

/// Each architecture that LLVM knows, with the first version of PTX that has it.
const ARCHITECTURES: [(u32, u32); 14] = [
    (70, 60),
    (72, 61),
    (75, 63),
    (80, 70),
    (86, 71),
    (87, 74),
    (89, 78),
    (90, 78),
    (100, 86),
    (101, 86),
    (103, 88),
    (110, 90),
    (120, 87),
    (121, 88),
];

/// Each version of CUDA's driver interface that brought a version of PTX.
const PTX_VERSIONS: [(u32, u32); 11] = [
    (11070, 77),
    (11080, 78),
    (12000, 80),
    (12010, 81),
    (12020, 82),
    (12030, 83),
    (12040, 84),
    (12050, 85),
    (12080, 87),
    (12090, 88),
    (13000, 90),
];

/// A vector's components are joined before any pass can move one of them away from the others.
const FIRST_PASSES: &str = "function(infer-address-spaces,early-cse<memssa>,load-store-vectorizer)";
/// Without `indvars`, which would make counters 64 bits wide. Ochre has widened those for which that pays.
const PASSES: &str = "function(instcombine<no-verify-fixpoint>,simplifycfg,\
    correlated-propagation,loop-mssa(loop-rotate,licm),loop(loop-deletion,loop-unroll-full),gvn,\
    loop-unroll<O3;no-partial>,sroa,instcombine<no-verify-fixpoint>,early-cse<memssa>,loop-mssa(licm),dse,\
    infer-alignment,simplifycfg,loop(canon-freeze,loop-reduce)),deadargelim,globaldce";

/// A GPU and its driver, as far as PTX tells them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Gpu {
    /// The number in `sm_90`.
    pub architecture: u32,
    /// Ten times the version of the language.
    pub ptx_version: u32,
}

impl Gpu {
    /// The most work-items in a work-group.
    pub const MAX_GROUP_SIZE: u32 = 1024;
    /// The most work-groups that one grid has in each dimension.
    pub const MAX_GRID: [u64; 3] = [(1 << 31) - 1, 65535, 65535];
    /// The largest launch record that is a kernel's parameter. A larger one lies in global memory, and the
    /// parameter is its address.
    pub const MAX_DIRECT_RECORD: u32 = 4096;

    /// The best choice for a device of `capability` (90 for 9.0) under a driver of `driver_version` (12040 for 12.4).
    pub fn choose(capability: u32, driver_version: u32) -> Result<Gpu, String> {
        let Some(&(_, ptx_version)) = PTX_VERSIONS.iter().rfind(|(driver, _)| *driver <= driver_version) else {
            let (major, minor) = (driver_version / 1000, driver_version % 1000 / 10);
            return Err(format!("NVIDIA's driver offers CUDA {major}.{minor}, and Ochre needs 11.7 or later"));
        };
        // Version 9.0 renamed architecture 101 to 110.
        let exists = |architecture| architecture != 101 || ptx_version < 90;
        let fits = |&&(architecture, first): &&(u32, u32)| {
            architecture <= capability && first <= ptx_version && exists(architecture)
        };
        let Some(&(architecture, _)) = ARCHITECTURES.iter().rfind(fits) else {
            let (major, minor) = (capability / 10, capability % 10);
            return Err(format!("the GPU has compute capability {major}.{minor}, and Ochre needs 7.0 or later"));
        };
        Ok(Gpu { architecture, ptx_version })
    }
}

/// A kernel in PTX. It runs the groups from the record's `first_group` on, one for each block of the grid.
#[derive(Clone, Debug)]
pub struct Ptx {
    pub text: String,
    /// The name of the entry.
    pub entry: String,
    /// The dynamic shared memory that a launch needs besides that of the `local` arguments.
    pub dynamic_local_bytes: u32,
}

impl Ptx {
    /// The text for blocks of at most so many `threads`, if the kernel was compiled for any local size. If it is known
    /// that only so many `blocks` will share a multiprocessor, the assembler saves no registers for more.
    pub fn bounded(&self, threads: u32, blocks: Option<u32>) -> String {
        let blocks = blocks.map_or(String::new(), |blocks| format!("\n.minnctapersm {blocks}"));
        let any_size = format!("\n.maxntid {}", Gpu::MAX_GROUP_SIZE);
        let text = self.text.replacen(&any_size, &format!("{blocks}\n.maxntid {threads}"), 1);
        text.replacen("\n.reqntid", &format!("{blocks}\n.reqntid"), 1)
    }
}

/// Compiles the first kernel of a specialised module.
pub fn ptx(module: &Module, gpu: &Gpu, facts: &Facts) -> Result<Ptx, String> {
    let (compilation, entry, dynamic_local_bytes) = optimized(module, gpu, facts)?;
    let text = keep_denormal_halves(unexport_functions(&compilation.emit_text()?), module);
    Ok(Ptx { text: workarounds::apply(&text), entry, dynamic_local_bytes })
}

/// LLVM flushes halves along with floats, which `-cl-denorms-are-zero` does not allow.
fn keep_denormal_halves(ptx: String, module: &Module) -> String {
    if module.settings.denorms_are_zero {
        ptx.replace(".ftz.f16 ", ".f16 ").replace(".ftz.f16x2 ", ".f16x2 ")
    } else {
        ptx
    }
}

/// What LLVM's code generator is given for [`ptx`].
pub fn gpu_llvm_text(module: &Module, gpu: &Gpu, facts: &Facts) -> Result<String, String> {
    optimized(module, gpu, facts)?.0.text()
}

fn optimized(module: &Module, gpu: &Gpu, facts: &Facts) -> Result<(Compilation, String, u32), String> {
    let kernel = module.kernels.first().ok_or("the module has no kernel")?;
    let mut compilation = Compilation::new(MachineSpec {
        triple: c"nvptx64-nvidia-cuda",
        processor: format!("sm_{}", gpu.architecture),
        features: format!("+ptx{}", gpu.ptx_version),
        level: CodeGenLevel::LLVMCodeGenLevelAggressive,
    })?;
    let emit = Emitter::new(&compilation);
    let mut objects = lower::define_constants(&emit, module, GLOBAL_SPACE)?;
    let local_memory = LocalMemory::new(&emit, module, kernel.entry, &mut objects)?;
    let revealed = lookalikes::reveal(module, kernel.entry);
    let module = revealed.as_ref().unwrap_or(module);
    let with_votes = reconvergence::add_votes(&module.functions[kernel.entry]).map(|entry| {
        let mut module = module.clone();
        module.functions[kernel.entry] = entry;
        module
    });
    let voting = with_votes.as_ref().unwrap_or(module);
    let backend = Nvptx {
        kernel,
        name: lower::symbol("ochre", &kernel.name),
        facts,
        local_memory,
        may_spin: locks::may_spin(module, kernel.entry),
        triples: triples::find(&voting.functions[kernel.entry]),
        butterflies: match gpu.architecture {
            butterflies::FIRST_ARCHITECTURE.. => butterflies::find(&voting.functions[kernel.entry], facts),
            _ => butterflies::Steps::new(),
        },
    };
    lower::module(&emit, &backend, voting, kernel.entry, &objects)?;
    drop(emit);
    if with_votes.is_some() {
        // The masks that the votes give are private variables.
        compilation.optimize("function(sroa)")?;
    }
    bare_addresses::hide(&Emitter::new(&compilation));
    compilation.optimize(FIRST_PASSES)?;
    bytes::convert_by_adding(&Emitter::new(&compilation));
    compilation.optimize(PASSES)?;
    if computes_with_halves(module) {
        // One instruction does two halves, each rounded as it would be alone.
        compilation.optimize("function(slp-vectorizer,instcombine<no-verify-fixpoint>)")?;
    }
    dot_products::join(&Emitter::new(&compilation));
    carries::chain(&Emitter::new(&compilation));
    funnels::join(&Emitter::new(&compilation));
    counters::test_after_the_step(&Emitter::new(&compilation));
    compilation.optimize("function(early-cse)")?;
    zeros::select_as_integers(&Emitter::new(&compilation));
    byte_indices::pick_with_permutes(&Emitter::new(&compilation));
    logic::cover(&Emitter::new(&compilation));
    compilation.optimize("function(dce)")?;
    if gpu.architecture <= integer_units::LAST_ARCHITECTURE {
        integer_units::balance(&Emitter::new(&compilation));
    }
    export_much_called(&Emitter::new(&compilation));
    // The code generator infers address spaces again.
    bare_addresses::hide(&Emitter::new(&compilation));
    Ok((compilation, backend.name, backend.local_memory.dynamic_bytes))
}

fn computes_with_halves(module: &Module) -> bool {
    let mut values = module.functions.values().flat_map(|function| function.values.values());
    values.any(|data| data.ty == Type::F16 && matches!(data.op, Op::Fma | Op::Binary(Binary::FAdd | Binary::FMul)))
}

/// For each call of a function that is not exported, LLVM's code generator looks at all of its other calls.
fn export_much_called(emit: &Emitter) {
    for function in emit.functions().into_iter().filter(|function| function.count_uses() > MANY_CALLS) {
        function.set_linkage(Linkage::LLVMExternalLinkage);
    }
}

/// Undoes [`export_much_called`] in the PTX. The assembler lets an exported function have 255 registers, whatever the
/// kernel's bounds, and a large block could then not be launched.
fn unexport_functions(ptx: &str) -> String {
    ptx.replace("\n.visible .func", "\n.func")
}

struct Nvptx<'a> {
    kernel: &'a Kernel,
    name: String,
    facts: &'a Facts,
    local_memory: LocalMemory,
    may_spin: bool,
    triples: triples::Lanes,
    butterflies: butterflies::Steps,
}

impl Backend for Nvptx<'_> {
    const NATIVE_HALF: bool = true;
    const PASSES_RECORD: bool = true;
    const DENORMAL_MODE: &'static str = "denormal-fp-math-f32";

    fn declare_entry<'c>(&self, emit: &Emitter<'c>, signature: Ty<'c>) -> Func<'c> {
        let entry = emit.add_function(&self.name, signature, CallConvention::LLVMPTXKernelCallConv);
        if self.kernel.record_size <= Gpu::MAX_DIRECT_RECORD {
            let record = emit.bytes(self.kernel.record_size.into());
            let by_value = emit.by_value(record);
            // As a grid constant the record is read in place, even through a pointer that is passed on.
            for attribute in [by_value, emit.attribute("align", 16), emit.text_attribute("nvvm.grid_constant", "")] {
                emit.mark_param(entry, 0, attribute);
            }
        }
        // With bounds, the assembler uses no more registers than a block of this size may have.
        let bounds = match self.facts.local_size() {
            Some([x, y, z]) => emit.text_attribute("nvvm.reqntid", &format!("{x},{y},{z}")),
            None => emit.text_attribute("nvvm.maxntid", &Gpu::MAX_GROUP_SIZE.to_string()),
        };
        emit.mark_function(entry, bounds);
        entry
    }

    fn describe_function(&self, emit: &Emitter, function: Func) {
        emit.mark_function(function, emit.attribute("convergent", 0));
    }

    /// A `constant` pointer may come from a buffer, so constants lie in global memory too. LLVM finds private and
    /// parameter accesses for itself.
    fn address_space(&self, space: Space) -> u32 {
        match space {
            Space::Global | Space::Constant => GLOBAL_SPACE,
            Space::Local => SHARED_SPACE,
            Space::Private | Space::Generic | Space::Launch => 0,
        }
    }

    fn sync_scope(&self, scope: Scope) -> &'static str {
        match scope {
            Scope::WorkItem | Scope::SubGroup | Scope::WorkGroup => "block",
            Scope::Device => "device",
            Scope::System => "",
        }
    }

    fn instruction<'c>(
        &self,
        at: &Lowering<'c, Self>,
        value: Value,
        args: &[Val<'c>],
    ) -> Result<Option<Val<'c>>, String> {
        self.lower(at, value, args)
    }

    fn overflow_free(&self, function: &Function) -> SecondaryMap<Value, bool> {
        overflow::usable_promises(function)
    }
}
