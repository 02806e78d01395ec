//! Builds a kernel file and runs it in the interpreter, which gives the results that all machine code has to match.

use ochre_clc::{Environment, Options};
use ochre_ir::interpret::Interpreter;
use ochre_ir::launch::Header;
use ochre_ir::{FuncId, Module, Target};
use ochre_opt::Program;

use crate::file::{Contents, Run, directives};
use crate::launch;

/// Enough for any test, and soon used up by a loop that has lost its end.
const STEP_LIMIT: u64 = 1_000_000_000;

pub fn front_end(source: &str, environment: Environment) -> Result<Module, String> {
    let options = Options::parse(&directives(source, "options").join(" "))?;
    let outcome = ochre_clc::compile(source.as_bytes(), &options, &environment);
    outcome.module.ok_or(outcome.log)
}

/// Links a kernel file's module, and reads its runs.
pub fn link(text: &str, module: Module) -> Result<(Program, Vec<Run>), String> {
    let program = ochre_opt::link(vec![module], ochre_builtins::library())?;
    ochre_ir::verify(program.module())?;
    let runs = Run::all(text, program.kernels())?;
    Ok((program, runs))
}

/// One way to interpret a run.
#[derive(Clone, Copy)]
pub struct Interpretation<'i> {
    pub program: &'i Program,
    pub run: &'i Run,
    pub module: &'i Module,
    pub entry: FuncId,
    pub target: Target,
    /// Work-items run from last to first.
    pub backwards: bool,
}

impl<'i> Interpretation<'i> {
    /// Of the program as it was linked.
    pub fn unoptimised(program: &'i Program, run: &'i Run, target: Target) -> Interpretation<'i> {
        let (module, entry) = (program.module(), program.kernels()[run.kernel].entry);
        Interpretation { program, run, module, entry, target, backwards: false }
    }

    pub fn results(&self) -> Result<Contents, String> {
        let mut contents = self.run.initial();
        for header in launch::headers(self.run) {
            self.run_box(header, |header| header, &mut contents)?;
        }
        Ok(contents)
    }

    /// Runs the groups of one header. `as_seen` gives the groups and sizes that the code takes them for.
    pub fn run_box(
        &self,
        header: Header,
        as_seen: impl FnOnce(Header) -> Header,
        contents: &mut Contents,
    ) -> Result<(), String> {
        let Interpretation { program, run, .. } = *self;
        let mut interpreter = Interpreter::new(self.module, self.target);
        (interpreter.backwards, interpreter.step_limit) = (self.backwards, STEP_LIMIT);
        interpreter.allows_misalignment = run.allows_misalignment;
        let mut addresses = Vec::new();
        for ((_, buffer), bytes) in run.buffers().zip(contents.drain(..)) {
            addresses.push(interpreter.add_buffer(&buffer.name, bytes));
        }
        let variables = interpreter.add_buffer("the program's variables", program.variables().image(0));
        interpreter.buffer(variables).copy_from_slice(&program.variables().image(variables));
        let record = launch::record(run, &program.kernels()[run.kernel], Header { variables, ..header }, &addresses);
        interpreter.launch_as(self.entry, &record, as_seen(Header::read(&record)))?;
        contents.extend(addresses.iter().map(|&address| interpreter.buffer(address).to_vec()));
        Ok(())
    }
}
