//! Building, compiling and linking. Each is over when its call returns.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use ochre_jit::build::{self, BinaryType, BuildOptions, BuildTarget, Built, EmbeddedHeader, ProgramBinary};
use ochre_os::lock;

use super::{Build, DeviceProgram, Origin, Program, Status, check_devices};
use crate::{Code, Context, DeviceId, Error, Result, bail, ensure, error, observe};

impl Program {
    /// An empty list of devices stands for all. `finished` is called if the build begins, however it ends.
    pub fn build(&self, devices: &[Arc<DeviceId>], options: &str, finished: impl FnOnce()) -> Result<()> {
        let chosen = self.choose(devices)?;
        let parsed = self.parse(&chosen, options, Code::InvalidBuildOptions)?;
        ensure!(!matches!(self.origin, Origin::Link), InvalidOperation, "a program from clLinkProgram cannot be built");
        ensure!(
            !matches!(self.origin, Origin::BuiltIn),
            InvalidOperation,
            "built-in kernels are ready without a build"
        );
        let loaded = self.begin(&chosen, options)?;
        let outcome = self.run(&chosen, Code::BuildProgramFailure, |target, index, log| match &self.origin {
            Origin::Source(source) => build::from_source(target, source, options, log),
            Origin::Il(module) => build::from_il(target, module, options, log),
            _ => build::from_binary(target, loaded[index].as_ref()?, &parsed, log),
        });
        finished();
        outcome
    }

    /// As [`Program::build`]. `headers` are the embedded headers with their names.
    pub fn compile(
        &self,
        devices: &[Arc<DeviceId>],
        options: &str,
        headers: &[(String, Arc<Program>)],
        finished: impl FnOnce(),
    ) -> Result<()> {
        let chosen = self.choose(devices)?;
        let headers = headers.iter().map(|(name, header)| self.header(name, header)).collect::<Result<Vec<_>>>()?;
        self.parse(&chosen, options, Code::InvalidCompilerOptions)?;
        ensure!(
            matches!(self.origin, Origin::Source(_) | Origin::Il(_)),
            InvalidOperation,
            "only a program from clCreateProgramWithSource or clCreateProgramWithIL can be compiled"
        );
        self.begin(&chosen, options)?;
        let outcome = self.run(&chosen, Code::CompileProgramFailure, |target, _, log| match &self.origin {
            Origin::Source(source) => build::object_from_source(target, source, options, &headers, log),
            Origin::Il(module) => build::object_from_il(target, module, options, log),
            _ => None,
        });
        finished();
        outcome
    }

    /// Gives a program even if the link fails, for the sake of its log.
    pub fn link(
        context: &Arc<Context>,
        devices: Vec<Arc<DeviceId>>,
        options: &str,
        inputs: &[Arc<Program>],
    ) -> Result<(Arc<Program>, Result<()>)> {
        ensure!(!inputs.is_empty(), InvalidValue, "there are no input programs");
        let devices = if devices.is_empty() { context.devices().to_vec() } else { devices };
        check_devices(context, &devices)?;
        let is_ours = |input: &Arc<Program>| Arc::ptr_eq(&input.context, context);
        ensure!(inputs.iter().all(is_ours), InvalidContext, "an input program belongs to another context");
        let parsed = BuildOptions::for_link(options).map_err(|cause| error!(InvalidLinkerOptions, "{cause}"))?;
        let binaries = devices.iter().map(|device| link_inputs(inputs, device)).collect::<Result<Vec<_>>>()?;
        let chosen: Vec<_> = (0..devices.len()).filter(|&index| !binaries[index].is_empty()).collect();
        ensure!(
            !chosen.is_empty(),
            InvalidOperation,
            "no input is a compiled object or a library; use clCompileProgram"
        );

        let builds = vec![Build::default(); devices.len()];
        let program = Program::new(context, devices, Origin::Link, builds);
        program.begin(&chosen, options)?;
        let outcome = program.run(&chosen, Code::LinkProgramFailure, |target, index, log| {
            build::link(target, &binaries[index], &parsed, log)
        });
        Ok((program, outcome))
    }

    fn choose(&self, devices: &[Arc<DeviceId>]) -> Result<Vec<usize>> {
        let listed = devices.iter().map(|device| self.device_index(device)).collect::<Result<Vec<_>>>()?;
        Ok((0..self.devices.len()).filter(|index| listed.is_empty() || listed.contains(index)).collect())
    }

    fn header<'a>(&self, name: &'a str, header: &'a Program) -> Result<EmbeddedHeader<'a>> {
        ensure!(Arc::ptr_eq(&header.context, &self.context), InvalidContext, "header {name:?} is of another context");
        match &header.origin {
            Origin::Source(text) => Ok((name, text)),
            _ => bail!(InvalidOperation, "header {name:?} is not a program from clCreateProgramWithSource"),
        }
    }

    /// Most programs print the log after any failure, so a fault in the options goes there too.
    fn parse(&self, chosen: &[usize], options: &str, code: Code) -> Result<BuildOptions> {
        let parse =
            if matches!(self.origin, Origin::Binary) { BuildOptions::for_binary } else { BuildOptions::for_source };
        parse(options).map_err(|cause| {
            let mut builds = lock(&self.builds);
            for &index in chosen {
                builds[index].log = format!("error: {cause}\n");
                if builds[index].status == Status::None {
                    builds[index].status = Status::Error;
                }
            }
            Error::new(code, cause)
        })
    }

    /// Claims the chosen devices' builds. Returns each device's loaded binary.
    fn begin(&self, chosen: &[usize], options: &str) -> Result<Vec<Option<Arc<ProgramBinary>>>> {
        let mut builds = lock(&self.builds);
        let kernels = self.attached.load(Ordering::Relaxed);
        ensure!(kernels == 0, InvalidOperation, "the program still has {kernels} kernel objects; release them first");
        let is_idle = |&index: &usize| builds[index].status != Status::InProgress;
        ensure!(chosen.iter().all(is_idle), InvalidOperation, "an earlier build of the program has not finished");
        for &index in chosen {
            let binary = builds[index].binary.take().filter(|_| matches!(self.origin, Origin::Binary));
            builds[index] = Build { status: Status::InProgress, options: options.into(), binary, ..Build::default() };
        }
        Ok(builds.iter().map(|build| build.binary.clone()).collect())
    }

    /// `make` is given each chosen device as a target and by its index, and its log.
    pub(super) fn run(
        &self,
        chosen: &[usize],
        failure: Code,
        make: impl Fn(&BuildTarget, usize, &mut String) -> Option<Built> + Sync,
    ) -> Result<()> {
        let mut outcome = Ok(());
        for &index in chosen {
            let (device, mut log, mut code) = (&self.devices[index], String::new(), failure);
            let compile = || ochre_jit::compiler::run(|| Ok(make(&device.build_target(), index, &mut log)));
            let built = observe::building(compile).unwrap_or_else(|error| {
                log += &format!("error: {}\n", error.sentence());
                code = if error.code() == Code::OutOfHostMemory { error.code() } else { code };
                None
            });
            if built.is_some() {
                observe::built(&log);
            }
            let build = &mut lock(&self.builds)[index];
            build.status = if built.is_some() { Status::Success } else { Status::Error };
            match built {
                Some(Built { binary, executable }) => {
                    build.binary = Some(binary);
                    build.executable = executable.map(|executable| DeviceProgram::new(device, executable));
                }
                None => outcome = Err(Error::new(code, format_args!("the program has errors:\n{}", log.trim_end()))),
            }
            build.log = log;
        }
        outcome
    }
}

/// What each input has for a device. All have something, or none has.
fn link_inputs(inputs: &[Arc<Program>], device: &DeviceId) -> Result<Vec<Arc<ProgramBinary>>> {
    let (mut binaries, mut lacking) = (Vec::new(), None);
    for (at, input) in inputs.iter().enumerate() {
        let builds = lock(&input.builds);
        let build = input.device_index(device).ok().map(|index| &builds[index]);
        let is_busy = build.is_some_and(|build| build.status == Status::InProgress);
        ensure!(!is_busy, InvalidOperation, "input_programs[{at}] is still being compiled");
        match build.and_then(|build| build.binary.clone()).filter(|binary| binary.kind != BinaryType::Executable) {
            Some(binary) => binaries.push(binary),
            None => lacking = Some(at),
        }
    }
    match lacking {
        Some(at) if !binaries.is_empty() => {
            bail!(InvalidOperation, "input_programs[{at}] has no compiled object or library for one of the devices")
        }
        _ => Ok(binaries),
    }
}
