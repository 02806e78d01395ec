//! Internal to Ochre: OpenCL C to IR.

#![forbid(unsafe_code)]
#![allow(dead_code)]

mod options;

use ochre_ir::Module;

pub use options::Options;

/// The signatures of the built-in functions.
pub trait Builtins: Sync {}

/// What a compilation depends on besides its source and options.
#[derive(Clone, Copy)]
pub struct Environment<'a> {
    /// The device's OpenCL version, as `__OPENCL_VERSION__` counts: 300 for 3.0.
    pub version: u32,
    /// The device's extensions. Each becomes a macro.
    pub extensions: &'a [&'a str],
    /// The device's `__opencl_c_*` features. Each becomes a macro in the versions of the language that have them.
    pub features: &'a [&'a str],
    /// Further macros, each with its replacement.
    pub macros: &'a [(&'a str, &'a str)],
    /// Whether fused multiply-add is an instruction, so that expressions are contracted.
    pub fma: bool,
    /// Whether `asm` statements hold PTX for this device.
    pub inline_ptx: bool,
    /// The embedded headers of `clCompileProgram`: each one's name and text.
    pub headers: &'a [(&'a str, &'a [u8])],
    pub builtins: &'a dyn Builtins,
}

impl<'a> Environment<'a> {
    /// A device with FMA and every type and feature that the front end knows.
    pub fn new(builtins: &'a dyn Builtins) -> Environment<'a> {
        Environment {
            version: 300,
            extensions: &[],
            features: &[],
            macros: &[],
            fma: true,
            inline_ptx: false,
            headers: &[],
            builtins,
        }
    }
}

/// The end of a compilation.
pub struct Outcome {
    /// `None` if there were errors.
    pub module: Option<Module>,
    /// Errors, warnings and notes; empty after a clean build.
    pub log: String,
}

/// A source whose directives have been obeyed and whose macros have been expanded.
pub struct Preprocessed<'a>(std::marker::PhantomData<&'a ()>);

impl Preprocessed<'_> {
    /// Source that [`compile`] turns into the same module with the same options, whatever has become of the
    /// included files.
    pub fn text(&self) -> Vec<u8> {
        Vec::new()
    }

    pub fn compile(self) -> Outcome {
        Outcome { module: None, log: "error: the front end is not written yet\n".into() }
    }
}

/// Runs the preprocessor alone. The error is the log.
pub fn preprocess<'a>(_: &'a [u8], _: &'a Options, _: &Environment<'a>) -> Result<Preprocessed<'a>, String> {
    Ok(Preprocessed(std::marker::PhantomData))
}

/// Compiles one unit.
pub fn compile(source: &[u8], options: &Options, environment: &Environment) -> Outcome {
    preprocess(source, options, environment).map_or_else(|log| Outcome { module: None, log }, Preprocessed::compile)
}
