//! Starts a [`worker`](super::worker), gives it orders, and notices when it dies or hangs.

use std::io::{BufRead, BufReader, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::time::Duration;

use ochre_opt::Program;

use super::log::Progress;
use super::worker::{self, Order, Reply};
use super::{Device, Settings};
use crate::file::Run;

/// A few threads are enough to divide a launch, and leave the other cores to the other workers.
const VARIABLES: [(&str, &str); 5] =
    [("OCHRE_HOT", "1"), ("OCHRE_LOG", "1"), ("OCHRE_CACHE", "0"), ("OCHRE_THREADS", "3"), ("CUDA_CACHE_DISABLE", "1")];

/// CUDA starts slowly in many processes at once.
const START_PATIENCE: Duration = Duration::from_secs(120);

pub struct Process {
    child: Child,
    orders: UnixStream,
    /// The child's standard error.
    log: BufReader<UnixStream>,
    /// As much as has come of the log's next line.
    line: Vec<u8>,
    progress: Progress,
}

impl Process {
    /// `variables` has lines of the form `NAME=VALUE`.
    pub fn start(settings: &Settings, variables: &str) -> Result<Process, String> {
        let start = || -> std::io::Result<Process> {
            let ((orders, their_orders), (log, their_log)) = (UnixStream::pair()?, UnixStream::pair()?);
            orders.set_read_timeout(Some(START_PATIENCE))?;
            log.set_read_timeout(Some(settings.patience))?;
            let device = if settings.device == Device::Gpu { "gpu" } else { "cpu" };
            let child = Command::new(&settings.worker)
                .args(["serve", "--device", device])
                .arg(&settings.library)
                .env("OCHRE_DEVICES", device)
                .envs(VARIABLES)
                .envs(variables.lines().filter_map(|line| line.split_once('=')))
                .stdin(OwnedFd::from(their_orders))
                .stderr(OwnedFd::from(their_log))
                .spawn()?;
            Ok(Process { child, orders, log: BufReader::new(log), line: Vec::new(), progress: Progress::default() })
        };
        let mut process = start().map_err(|cause| format!("cannot start a worker: {cause}"))?;
        let greeting: Reply = worker::receive(&mut process.orders).map_err(|cause| process.explain(cause.kind()))?;
        // A complaint about some part of the machine is no fault, as long as the device is there.
        let _ = process.read_waiting_lines();
        greeting.map_err(|fault| fault + &process.progress.tail())?;
        process.orders.set_read_timeout(Some(settings.patience)).map_err(|cause| cause.to_string())?;
        Ok(process)
    }

    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    pub fn build(&mut self, source: &str) -> Result<(), String> {
        self.progress = Progress::default();
        self.ask(&Order::Build(source.to_owned())).map(drop)
    }

    /// Makes a kernel of the latest program, and sets its arguments. It has the variants of earlier runs.
    pub fn prepare(&mut self, program: &Program, run: &Run) -> Result<(), String> {
        self.ask(&Order::Prepare(worker::Job::new(&program.kernels()[run.kernel].name, run))).map(drop)
    }

    /// Gives the results, unless they are exactly those of the first launch.
    pub fn launch(&mut self) -> Reply {
        self.ask(&Order::Launch)
    }

    pub fn wait_for_compilers(&mut self) -> Result<(), String> {
        while self.progress.is_compiling() {
            self.read_line().map_err(|cause| self.explain(cause.kind()))??;
        }
        Ok(())
    }

    fn ask(&mut self, order: &Order) -> Reply {
        worker::send(&mut self.orders, order).map_err(|cause| self.explain(cause.kind()))?;
        let reply: Reply = worker::receive(&mut self.orders).map_err(|cause| self.explain(cause.kind()))?;
        // What the driver logged during the call was written before the reply.
        self.read_waiting_lines()?;
        reply.map_err(|fault| fault + &self.progress.tail())
    }

    /// The outer error is the socket's, and the inner one the driver's.
    fn read_line(&mut self) -> std::io::Result<Result<(), String>> {
        if self.log.read_until(b'\n', &mut self.line)? == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        Ok(self.progress.read(&String::from_utf8_lossy(&std::mem::take(&mut self.line))))
    }

    fn read_waiting_lines(&mut self) -> Result<(), String> {
        self.log.get_ref().set_nonblocking(true).map_err(|cause| cause.to_string())?;
        let mut outcome = Ok(());
        while let Ok(line) = self.read_line() {
            outcome = outcome.and(line);
        }
        self.log.get_ref().set_nonblocking(false).map_err(|cause| cause.to_string())?;
        outcome
    }

    /// Says why the worker has not answered.
    fn explain(&mut self, kind: ErrorKind) -> String {
        let fate = match kind {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => "the process hangs".to_owned(),
            _ => {
                self.child.wait().map_or_else(|cause| cause.to_string(), |end| format!("the process ended with {end}"))
            }
        };
        // The fate says more than any complaint in the log, which is quoted anyway.
        let _ = self.read_waiting_lines();
        fate + &self.progress.tail()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // These fail only if it has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
