//! A variant of a kernel on the GPU, and its launches.

mod assemble;
mod meter;

use std::any::Any;
use std::ffi::CString;
use std::sync::OnceLock;

use ochre_runtime::device::{Allocation, Launch, Progress, Variant};
use ochre_runtime::{Result, error};

use crate::compile::{Compiled, Shape};
use crate::context::{Context, Current};
use crate::driver::{Handle, cuda};
use crate::fence::RawStream;
use crate::memory::{Block, Side};
use assemble::Module;
use meter::Meter;

/// Values of `CUfunction_attribute`.
const STATIC_SHARED_BYTES: u32 = 1;
const MOST_DYNAMIC_SHARED_BYTES: u32 = 8;

pub struct Kernel {
    _module: Module,
    function: Handle,
    shape: Shape,
    /// Set once the function may use all the shared memory that there is, which it has to ask for.
    unlimited: OnceLock<Result<()>>,
    meter: Meter,
}

impl Variant for Kernel {}

impl Kernel {
    pub fn load(context: &'static Context, compiled: Compiled) -> Result<Kernel> {
        let text = |text: String| CString::new(text).map_err(|_| error!(OutOfResources, "the PTX holds a NUL"));
        let (cuda, ptx, entry) = (context.enter()?, text(compiled.ptx)?, text(compiled.entry)?);
        let (module, function) = Module::load(&cuda, &ptx, &entry)?;
        Ok(Kernel {
            _module: module,
            function,
            shape: compiled.shape,
            unlimited: OnceLock::new(),
            meter: Meter::default(),
        })
    }

    #[inline]
    pub fn of(launch: &Launch) -> &Kernel {
        (launch.variant() as &dyn Any).downcast_ref().expect("a GPU is given only the variants that it loaded")
    }

    pub fn is_quick(&self) -> bool {
        !self.shape.indirect_record
    }

    pub fn launch(&self, cuda: &Current, stream: &RawStream, launch: &Launch) -> Result<Progress> {
        let record = launch.record();
        if !self.shape.indirect_record {
            self.meter.measure(cuda, stream, launch, || self.start(cuda, stream, launch, record.as_ptr()))?;
            return Ok(Progress::Running);
        }
        // So large a record is rare enough to wait for, and that tells when its copy may be freed.
        let copy = Block::new(cuda.context, record.len(), Side::Device)?;
        let address = copy.address();
        let status = cuda!(cuda, copy_to_device(address, record.as_ptr(), record.len(), stream.handle));
        let started = cuda.check(status, "pass the kernel's arguments").and_then(|()| {
            self.meter.measure(cuda, stream, launch, || self.start(cuda, stream, launch, (&raw const address).cast()))
        });
        stream.wait(cuda).and(started).map(|()| Progress::Done)
    }

    fn start(&self, cuda: &Current, stream: &RawStream, launch: &Launch, parameter: *const u8) -> Result<()> {
        let header = launch.header();
        let [x, y, z] = [0, 1, 2].map(|dim| (header.end_group[dim] - header.first_group[dim]) as u32);
        let [width, height, depth] = header.local_size;
        let shared = self.shape.dynamic_local_bytes + header.local_arguments_size;
        if shared > 0 {
            self.unlimited.get_or_init(|| self.lift_shared_limit(cuda)).clone()?;
        }
        let (function, none) = (self.function, std::ptr::null());
        let status =
            cuda!(cuda, launch(function, x, y, z, width, height, depth, shared, stream.handle, &parameter, none));
        cuda.check(status, "launch the kernel")
    }

    fn lift_shared_limit(&self, cuda: &Current) -> Result<()> {
        let (mut fixed, action) = (0, "give the kernel its local memory");
        cuda.check(cuda!(cuda, function_attribute(&mut fixed, STATIC_SHARED_BYTES, self.function)), action)?;
        let rest = cuda.context.hardware.shared_memory as i32 - fixed;
        cuda.check(cuda!(cuda, set_function_attribute(self.function, MOST_DYNAMIC_SHARED_BYTES, rest)), action)
    }
}
