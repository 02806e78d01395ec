//! Internal to Ochre: OpenCL C to IR.
//!
//! [`preprocess`] turns files into tokens. The parser hands each construct to the checker, which builds a typed tree
//! of the whole unit, and then the functions that are needed are lowered.

#![forbid(unsafe_code)]

mod check;
mod diagnostics;
mod environment;
mod lexer;
mod library;
mod literal;
mod lower;
mod operator;
mod options;
mod overload;
mod parse;
mod preprocess;
mod source;
mod stack;
mod symbol;
mod tree;
mod types;

use ochre_ir::Module;

use environment::Dialect;
pub use environment::Environment;
pub use library::LibraryFile;
use lower::{Lowering, Rules};
pub use options::Options;
pub use overload::{Builtins, Overload};

/// The end of a compilation.
pub struct Outcome {
    /// `None` if there were errors.
    pub module: Option<Module>,
    /// Errors, warnings and notes; empty after a clean build.
    pub log: String,
}

/// A source whose directives have been obeyed and whose macros have been expanded.
pub struct Preprocessed<'a> {
    tokens: preprocess::Tokens,
    options: &'a Options,
    environment: Environment<'a>,
}

impl Preprocessed<'_> {
    /// Source that [`compile`] turns into the same code with the same options, whatever has become of the
    /// included files.
    pub fn text(&self) -> Vec<u8> {
        preprocess::print(&self.tokens)
    }

    /// Each line that was read, with its file's name and its number as messages give them.
    pub fn lines(&self) -> impl Iterator<Item = (&str, u32, &[u8])> {
        self.tokens.sources.lines().map(|place| (&**place.name, place.line, place.text))
    }

    pub fn compile(self) -> Outcome {
        let Preprocessed { tokens, options, environment } = self;
        let dialect = Dialect::new(options, &environment);
        let (unit, mut diagnostics) = parse::run(tokens, dialect, options, environment.builtins, parse::Bodies::Check);
        let mut module = None;
        if diagnostics.error_count() == 0 {
            let mut lowering = Lowering::new(&unit, Rules::new(&unit, options, &environment), None);
            module = Some(Module { settings: options.settings, ..lowering.program(environment.whole_program) });
            lowering.errors.into_iter().for_each(|(loc, message)| _ = diagnostics.error(loc, message));
        }
        Outcome {
            module: module.filter(|_| diagnostics.error_count() == 0),
            log: diagnostics.render(&unit.sources, &unit.names),
        }
    }
}

/// Runs the preprocessor alone. The error is the log.
pub fn preprocess<'a>(
    source: &[u8],
    options: &'a Options,
    environment: &Environment<'a>,
) -> Result<Preprocessed<'a>, String> {
    let tokens = preprocess::run(source, None, options, environment, Dialect::new(options, environment));
    match tokens.diagnostics.error_count() {
        0 => Ok(Preprocessed { tokens, options, environment: *environment }),
        _ => Err(tokens.diagnostics.render(&tokens.sources, &tokens.names)),
    }
}

/// Compiles one unit.
pub fn compile(source: &[u8], options: &Options, environment: &Environment) -> Outcome {
    preprocess(source, options, environment).map_or_else(|log| Outcome { module: None, log }, Preprocessed::compile)
}
