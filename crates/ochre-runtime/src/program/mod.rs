//! Programs: where they come from, and what has been built of them for each device.

mod build;
mod built_in;
mod device_program;
mod printf_buffer;
mod query;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

pub(crate) use built_in::{BUILT_IN_KERNELS, BuiltIn};
pub(crate) use device_program::DeviceProgram;
use ochre_jit::build::{IlModule, ProgramBinary, joined};
use ochre_os::lock;
pub(crate) use printf_buffer::{MOST_PRINTING, PrintfBuffer, print_unfinished};

use crate::{Context, DeviceId, Head, Result, bail, cl, ensure, error, object};

#[repr(C)]
pub struct Program {
    head: Head,
    context: Arc<Context>,
    devices: Vec<Arc<DeviceId>>,
    origin: Origin,
    /// One for each device.
    builds: Mutex<Vec<Build>>,
    /// How many [`Attachment`]s there are. It rises only under the lock of `builds`.
    attached: AtomicUsize,
}

object!(Program, "cl_program", InvalidProgram, |program| Some(&program.context));

enum Origin {
    Source(Vec<u8>),
    Il(IlModule),
    Binary,
    Link,
    BuiltIn,
}

/// The outcome of the last build, compilation or link for one device.
#[derive(Clone, Default)]
struct Build {
    status: Status,
    options: String,
    log: String,
    binary: Option<Arc<ProgramBinary>>,
    executable: Option<Arc<DeviceProgram>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
#[repr(i32)]
enum Status {
    #[default]
    None = cl::CL_BUILD_NONE,
    InProgress = cl::CL_BUILD_IN_PROGRESS,
    Error = cl::CL_BUILD_ERROR,
    Success = cl::CL_BUILD_SUCCESS,
}

/// A program's executables, which cannot be replaced while this lives.
pub(crate) struct Attachment {
    pub program: Arc<Program>,
    /// Never empty.
    pub executables: Vec<Arc<DeviceProgram>>,
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.program.attached.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Program {
    fn new(context: &Arc<Context>, devices: Vec<Arc<DeviceId>>, origin: Origin, builds: Vec<Build>) -> Arc<Program> {
        let (head, builds) = (Head::new::<Program>(), Mutex::new(builds));
        Arc::new(Program { head, context: Arc::clone(context), devices, origin, builds, attached: AtomicUsize::new(0) })
    }

    pub fn with_source(context: &Arc<Context>, strings: &[&[u8]]) -> Result<Arc<Program>> {
        ensure!(!strings.is_empty(), InvalidValue, "count is 0, so there is no source");
        let devices = context.devices().to_vec();
        let builds = vec![Build::default(); devices.len()];
        // Programs often count a string's terminator in its length.
        let source = strings.iter().map(|string| string.strip_suffix(b"\0").unwrap_or(string)).collect::<Vec<_>>();
        Ok(Program::new(context, devices, Origin::Source(joined(&source)?), builds))
    }

    /// Takes one binary for each device, and tells `report` how each fared. An empty one stands for a missing one.
    pub fn with_binaries(
        context: &Arc<Context>,
        devices: Vec<Arc<DeviceId>>,
        binaries: &[&[u8]],
        mut report: impl FnMut(usize, i32),
    ) -> Result<Arc<Program>> {
        check_devices(context, &devices)?;
        let mut load = |(index, (device, bytes)): (usize, (&Arc<DeviceId>, &&[u8]))| {
            let contents = match bytes {
                [] => Err(error!(InvalidValue, "binaries[{index}] is NULL or has length 0")),
                _ => ProgramBinary::load(bytes, &device.build_target()),
            };
            report(index, contents.as_ref().map_or_else(|error| error.code() as i32, |_| cl::CL_SUCCESS));
            Ok(Build { binary: Some(contents?), ..Build::default() })
        };
        let builds: Vec<Result<Build>> = devices.iter().zip(binaries).enumerate().map(&mut load).collect();
        let builds = builds.into_iter().collect::<Result<_>>()?;
        Ok(Program::new(context, devices, Origin::Binary, builds))
    }

    pub fn with_il(context: &Arc<Context>, bytes: &[u8]) -> Result<Arc<Program>> {
        let devices = context.devices().to_vec();
        let builds = vec![Build::default(); devices.len()];
        Ok(Program::new(context, devices, Origin::Il(IlModule::read(bytes)?), builds))
    }

    /// `value` has `size` bytes, which are read only if that is the right number.
    pub fn set_specialization_constant(&self, id: u32, size: usize, value: Option<&[u8]>) -> Result<()> {
        let Origin::Il(module) = &self.origin else {
            bail!(InvalidProgram, "only a program from clCreateProgramWithIL has specialization constants")
        };
        module.set_constant(id, size, value)
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    pub(crate) fn devices(&self) -> &[Arc<DeviceId>] {
        &self.devices
    }

    pub(crate) fn is_from_source(&self) -> bool {
        matches!(self.origin, Origin::Source(_))
    }

    fn device_index(&self, device: &DeviceId) -> Result<usize> {
        let index = self.devices.iter().position(|own| std::ptr::eq(&**own, device));
        index.ok_or_else(|| error!(InvalidDevice, "the device is not one of the program's devices"))
    }

    pub(crate) fn attach(self: &Arc<Self>) -> Result<Attachment> {
        let builds = lock(&self.builds);
        let executables = executables(&builds)?;
        self.attached.fetch_add(1, Ordering::Relaxed);
        Ok(Attachment { program: Arc::clone(self), executables })
    }
}

/// The executables that exist, of which there is at least one.
fn executables(builds: &[Build]) -> Result<Vec<Arc<DeviceProgram>>> {
    let executables: Vec<_> = builds.iter().filter_map(|build| build.executable.clone()).collect();
    let any = |status| builds.iter().any(|build| build.status == status);
    let why = match () {
        () if !executables.is_empty() => return Ok(executables),
        () if any(Status::InProgress) => "its build has not finished",
        () if any(Status::Error) => "its build failed; clGetProgramBuildInfo with CL_PROGRAM_BUILD_LOG says why",
        () if any(Status::Success) => "it is a compiled object or a library, for clLinkProgram",
        () => "call clBuildProgram first",
    };
    Err(error!(InvalidProgramExecutable, "the program has no executable: {why}"))
}

fn check_devices(context: &Context, devices: &[Arc<DeviceId>]) -> Result<()> {
    ensure!(!devices.is_empty(), InvalidValue, "device_list is NULL or empty");
    let stranger = devices.iter().position(|device| !context.has_device(device));
    stranger.map_or(Ok(()), |at| Err(error!(InvalidDevice, "device_list[{at}] is not one of the context's devices")))
}
