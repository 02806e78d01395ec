//! What a compilation knows of its device, and the form of the language that follows from it.

use crate::{Builtins, Options};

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
    /// Whether a debugger can stop this device's kernels, so that `-g -cl-opt-disable` describes their variables.
    pub has_debugger: bool,
    /// The unit will be linked with no other, so the functions that no kernel reaches are checked but left out.
    pub whole_program: bool,
    /// The embedded headers of `clCompileProgram`: each one's name and text.
    pub headers: &'a [(&'a str, &'a [u8])],
    pub builtins: &'a dyn Builtins,
    /// Is told, as a large unit grows, how many bytes compiling it may take. It may unwind to end the compilation.
    pub need_heap: fn(usize),
}

const GENERIC_SPACE: &str = "__opencl_c_generic_address_space";
const GLOBAL_VARIABLES: &str = "__opencl_c_program_scope_global_variables";
pub const PIPES: &str = "__opencl_c_pipes";
pub const DEVICE_ENQUEUE: &str = "__opencl_c_device_enqueue";

impl<'a> Environment<'a> {
    /// A device with FMA and every type and feature that the front end knows.
    pub fn new(builtins: &'a dyn Builtins) -> Environment<'a> {
        Environment {
            version: 300,
            extensions: &["cl_khr_fp16", "cl_khr_fp64"],
            features: &[
                "__opencl_c_fp64",
                "__opencl_c_int64",
                "__opencl_c_images",
                GENERIC_SPACE,
                GLOBAL_VARIABLES,
                PIPES,
                DEVICE_ENQUEUE,
            ],
            macros: &[],
            fma: true,
            inline_ptx: false,
            has_debugger: true,
            whole_program: false,
            headers: &[],
            builtins,
            need_heap: |_| (),
        }
    }
}

/// The form of the language that one unit is written in.
#[derive(Clone, Copy)]
pub struct Dialect {
    /// As `__OPENCL_C_VERSION__` counts.
    pub version: u32,
    pub generic_space: bool,
    pub global_variables: bool,
    pub double: bool,
    /// The device has these, whether or not this version of the language does.
    pub pipes: bool,
    pub device_enqueue: bool,
    /// The unit is a file of the built-in library.
    pub library: bool,
}

impl Dialect {
    pub fn new(options: &Options, environment: &Environment) -> Dialect {
        let version = options.standard.unwrap_or(120);
        let has = |feature| version >= 200 && environment.features.contains(&feature);
        Dialect {
            version,
            generic_space: has(GENERIC_SPACE),
            global_variables: has(GLOBAL_VARIABLES),
            double: environment.extensions.contains(&"cl_khr_fp64"),
            pipes: environment.features.contains(&PIPES),
            device_enqueue: environment.features.contains(&DEVICE_ENQUEUE),
            library: false,
        }
    }
}
