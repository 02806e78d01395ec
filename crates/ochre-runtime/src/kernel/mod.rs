//! Kernels: a function of a program, and the arguments for its next launch.

mod arguments;
mod built_in;
mod enqueue;
mod indirect;
mod nested;
mod plan;
mod query;
mod range;
mod recorded;
mod waiting;

use std::sync::{Arc, Mutex};

use arguments::Arguments;
use ochre_ir::KernelParam;
use ochre_os::lock;
pub use range::Range;
pub(crate) use waiting::Waiting;

use crate::program::{Attachment, DeviceProgram};
use crate::{Context, DeviceId, Head, Program, Queue, Result, ensure, error, object};

#[repr(C)]
pub struct Kernel {
    head: Head,
    attachment: Attachment,
    /// The kernel's place among the kernels of each of the attachment's executables.
    places: Vec<usize>,
    arguments: Mutex<Arguments>,
}

object!(Kernel, "cl_kernel", InvalidKernel, |kernel| Some(kernel.context()));

impl Kernel {
    pub fn new(program: &Arc<Program>, name: &str) -> Result<Arc<Kernel>> {
        let attachment = program.attach()?;
        let found: Vec<_> =
            attachment.executables.iter().map(|linked| ochre_jit::find_kernel(linked.kernels(), name)).collect();
        if found.iter().all(Result::is_err) {
            found[0].clone()?;
        }
        let differs = || error!(InvalidKernelDefinition, "kernel '{name}' is not the same for all devices");
        let places = found.into_iter().collect::<Result<Vec<_>>>().map_err(|_| differs())?;
        let mut definitions = attachment.executables.iter().zip(&places).map(|(linked, &at)| &linked.kernels()[at]);
        let first = definitions.next().ok_or_else(differs)?;
        let layout = |param: &KernelParam| (param.kind, param.offset, param.size);
        if !definitions.all(|other| other.params.iter().map(layout).eq(first.params.iter().map(layout))) {
            return Err(differs());
        }
        let arguments = Mutex::new(Arguments::new(first));
        let kernel = Arc::new(Kernel { head: Head::new::<Kernel>(), attachment, places, arguments });
        kernel.context().waiting.add(&kernel);
        Ok(kernel)
    }

    /// Every kernel that has one definition for all devices.
    pub fn all(program: &Arc<Program>) -> Result<Vec<Arc<Kernel>>> {
        let attachment = program.attach()?;
        let kernels = attachment.executables[0].host_kernels();
        Ok(kernels.filter_map(|kernel| Kernel::new(program, &kernel.name).ok()).collect())
    }

    pub fn duplicate(&self) -> Result<Arc<Kernel>> {
        let copy = Kernel::new(&self.attachment.program, self.name())?;
        *lock(&copy.arguments) = lock(&self.arguments).clone();
        Ok(copy)
    }

    pub fn context(&self) -> &Arc<Context> {
        self.attachment.program.context()
    }

    #[inline]
    fn check_context(&self, queue: &Queue) -> Result<()> {
        let same_context = Arc::ptr_eq(queue.context(), self.context());
        ensure!(same_context, InvalidContext, "kernel '{}' and the queue belong to different contexts", self.name());
        Ok(())
    }

    fn definition(&self) -> &ochre_ir::Kernel {
        &self.attachment.executables[0].kernels()[self.places[0]]
    }

    fn name(&self) -> &str {
        &self.definition().name
    }

    fn param(&self, index: u32) -> Result<&KernelParam> {
        let (name, params) = (self.name(), &self.definition().params);
        let count = params.len();
        params.get(index as usize).ok_or_else(|| {
            error!(
                InvalidArgIndex,
                "kernel '{name}' has {count} arguments, counted from 0, so there is no argument {index}"
            )
        })
    }

    /// The executable for a device, or else one for a device that it is a part of, and the kernel's place in it.
    fn on(&self, device: &DeviceId) -> Result<(&Arc<DeviceProgram>, usize)> {
        let all = || self.attachment.executables.iter().zip(self.places.iter().copied());
        let own = all().find(|(linked, _)| std::ptr::eq(&*linked.device, device));
        let found = own.or_else(|| all().find(|(linked, _)| std::ptr::eq(linked.device.root(), device.root())));
        found.ok_or_else(|| {
            let (name, device) = (self.name(), &device.description().name);
            error!(InvalidProgramExecutable, "the program of kernel '{name}' has not been built for {device}")
        })
    }
}
