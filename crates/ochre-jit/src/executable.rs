//! A linked program on one device: its kernels' variants and its program-scope variables.

use std::sync::{Arc, Mutex, OnceLock};

use ochre_device::{Allocation, Device, Placement, Result, Rows, Work, ensure, error, timed};
use ochre_ir::{Function, Kernel, KernelParam, Linkage, Module, Op, Optimizations, ParamKind};
use ochre_opt::Usage;
use ochre_os::lock;

use crate::build::{BuildTarget, Listing};
use crate::cache::Key;
use crate::variant::{LinkedProgram, Variants};

/// How many of a program's kernels an error lists.
const LISTED_NAMES: usize = 20;

pub struct Executable {
    linked: Arc<LinkedProgram>,
    /// For each kernel: its variants, whether its usage has been worked out, and its largest good group.
    kernels: Vec<(Variants, OnceLock<()>, OnceLock<usize>)>,
    /// The block of variables and its aligned address, from the first launch on.
    variables: Mutex<Option<(Box<dyn Allocation>, u64)>>,
}

impl Executable {
    /// Adds the built-ins, or says in the log why not. Runs in [`crate::compiler::run`].
    pub(crate) fn link(
        target: &BuildTarget,
        key: Key,
        module: &Module,
        log: &mut String,
        listing: impl FnOnce(&Module) -> Listing,
    ) -> Option<Executable> {
        let disabled = Optimizations::from_environment().map_err(|cause| *log += &format!("error: {cause}\n")).ok()?;
        let (mut module, key) = (Module::clone(module), Key::of((key, disabled)));
        module.settings.disabled = disabled;
        if !module.debugging.is_empty() {
            module.settings.disabled = Optimizations::that_hinder_debugging();
        }
        let link = || ochre_opt::link(vec![module], ochre_builtins::library());
        let program = timed("link", link).map_err(|errors| *log += &errors).ok()?;
        check(&*target.device, &program).map_err(|cause| *log += &format!("error: {cause}\n")).ok()?;

        let (device, listing) = (Arc::clone(&target.device), listing(program.module()));
        let linked = Arc::new(LinkedProgram { device, program, key, listing, on_variant: target.on_variant });
        let kernel = |index| (Variants::new(Arc::clone(&linked), index), OnceLock::new(), OnceLock::new());
        let kernels = (0..linked.program.kernels().len()).map(kernel).collect();
        let executable = Executable { linked, kernels, variables: Mutex::default() };
        if executable.kernels.len() == 1 {
            // It is sure to be asked for, and here it needs no thread of its own.
            executable.usage(0).ok();
        }
        Some(executable)
    }

    pub fn program(&self) -> &ochre_opt::Program {
        &self.linked.program
    }

    pub fn linked(&self) -> &LinkedProgram {
        &self.linked
    }

    pub fn kernels(&self) -> &[Kernel] {
        self.program().kernels()
    }

    /// The kernels that are not those of blocks.
    pub fn host_kernels(&self) -> impl Iterator<Item = &Kernel> {
        self.kernels().iter().filter(|kernel| !kernel.is_block)
    }

    /// Whether a kernel that another enqueues may print.
    pub fn blocks_print(&self) -> Result<bool> {
        let mut blocks = (0..self.kernels.len()).filter(|&kernel| self.kernels()[kernel].is_block);
        blocks.try_fold(false, |prints, kernel| Ok(prints | self.usage(kernel)?.printf))
    }

    #[inline]
    pub fn variants(&self, kernel: usize) -> &Variants {
        &self.kernels[kernel].0
    }

    pub fn usage(&self, kernel: usize) -> Result<&Usage> {
        let known = &self.kernels[kernel].1;
        if known.get().is_none() {
            crate::compiler::run(|| Ok(timed("prepare", || self.program().usage(kernel))))?;
            known.get_or_init(|| ());
        }
        Ok(self.program().usage(kernel))
    }

    /// The address and the size of the program-scope variable with this name, if there is one.
    pub fn variable(&self, name: &str) -> Result<Option<(u64, u64)>> {
        let mut globals = self.program().module().globals.iter();
        let found = globals.find(|(_, global)| global.space == ochre_ir::Space::Global && global.name == name);
        let place = found.and_then(|(id, global)| Some((self.program().variables().offset(id)?, global.size)));
        place.map(|(offset, size)| Ok((self.variables()? + offset, size))).transpose()
    }

    /// See [`Device::largest_good_group`].
    pub fn largest_good_group(&self, kernel: usize) -> Result<usize> {
        let (known, device) = (&self.kernels[kernel].2, &self.linked.device);
        if let Some(&size) = known.get() {
            return Ok(size);
        }
        let size = crate::compiler::run(|| device.largest_good_group(self.program(), kernel))?;
        Ok(*known.get_or_init(|| size))
    }

    /// The address of the program-scope variables, which the first call gives their first values. 0 if there are none.
    pub fn variables(&self) -> Result<u64> {
        let layout = self.program().variables();
        if layout.size == 0 {
            return Ok(0);
        }
        let mut block = lock(&self.variables);
        if let Some((_, address)) = *block {
            return Ok(address);
        }
        let (device, size) = (&self.linked.device, layout.size as usize);
        let allocation = device.allocate(size + layout.align as usize, Placement::Device)?;
        let address = allocation.address().next_multiple_of(layout.align);
        let first = layout.first_bytes(address);
        let rows = |address, on_host| Rows { address, on_host, row_pitch: size, slice_pitch: size };
        let (from, to) = (rows(first.as_ptr().expose_provenance() as u64, true), rows(address, false));
        let stream = device.stream(0..device.description().compute_units)?;
        // SAFETY: the block holds `size` bytes, which `first` does not exceed, and both outlive the wait.
        unsafe {
            if first.len() < size {
                stream.submit(&Work::Fill { to, extent: [size, 1, 1], pattern: &[0] })?;
            }
            if !first.is_empty() {
                stream.submit(&Work::Copy { from, to, extent: [first.len(), 1, 1] })?;
            }
        }
        stream.fence(false)?.map_or(Ok(()), |fence| fence.wait())?;
        *block = Some((allocation, address));
        Ok(address)
    }
}

/// Finds what the device cannot run, so that the build reports it and no launch has to.
fn check(device: &dyn Device, program: &ochre_opt::Program) -> Result<(), String> {
    let description = device.description();
    let (size, most) = (program.variables().size, description.max_allocation);
    if size > most {
        return Err(format!("the program-scope variables take {size} bytes, and the device allows {most}"));
    }
    for kernel in program.kernels() {
        let counted = |param: &KernelParam| if param.kind == ParamKind::Value { param.size } else { param.size.min(8) };
        let size: usize = kernel.params.iter().map(|param| counted(param) as usize).sum();
        let (name, most) = (&kernel.name, description.max_parameter_size);
        if size > most {
            return Err(format!("the arguments of kernel '{name}' take {size} bytes, and the device allows {most}"));
        }
    }
    let takes =
        |wanted: fn(ParamKind) -> bool| program.kernels().iter().flat_map(|it| &it.params).any(|it| wanted(it.kind));
    if !description.pipes && takes(|kind| matches!(kind, ParamKind::Pipe(..))) {
        return Err(format!("the program uses pipes, which {} does not have", description.name));
    }
    let asks = |function: &Function| {
        function.linkage == Linkage::Builtin
            && (function.name == "get_default_queue" || function.values.values().any(|value| value.op == Op::Service))
    };
    if !description.device_queues
        && (takes(|kind| kind == ParamKind::Queue) || program.module().functions.values().any(asks))
    {
        return Err(format!("the program uses queues on the device, which {} does not have", description.name));
    }
    device.check(program).map_err(|error| error.sentence().to_owned())
}

/// A kernel's index among a program's kernels.
pub fn find_kernel(kernels: &[Kernel], name: &str) -> Result<usize> {
    if let Some(index) = kernels.iter().position(|kernel| kernel.name == name && !kernel.is_block) {
        return Ok(index);
    }
    ensure!(
        !kernels.is_empty(),
        InvalidKernelName,
        "there is no kernel {name:?}: no function has the qualifier 'kernel'"
    );
    let mut names: Vec<_> =
        kernels.iter().filter(|kernel| !kernel.is_block).map(|kernel| kernel.name.as_str()).collect();
    names.sort_by_cached_key(|other| strsim::damerau_levenshtein(name, other));
    let more = names.len().checked_sub(LISTED_NAMES).filter(|&more| more > 0);
    let more = more.map_or(String::new(), |more| format!(" and {more} more"));
    names.truncate(LISTED_NAMES);
    Err(error!(InvalidKernelName, "there is no kernel {name:?}; the program has {}{more}", names.join(", ")))
}
