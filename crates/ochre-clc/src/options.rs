//! The option strings of `clBuildProgram`, `clCompileProgram` and `clLinkProgram`.

use std::path::PathBuf;

use ochre_ir::{Flags, Settings};

/// Parsed build options.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    /// The options that matter after the front end.
    pub settings: Settings,
    /// `-cl-kernel-arg-info`
    pub kernel_arg_info: bool,
    /// `-create-library`
    pub create_library: bool,
    /// `-cl-fp32-correctly-rounded-divide-sqrt`
    pub correctly_rounded_divide_sqrt: bool,
    /// `-cl-uniform-work-group-size`
    pub uniform_groups: bool,
    /// The version that `-cl-std` names, as `__OPENCL_C_VERSION__` counts: 120 for `CL1.2`.
    pub standard: Option<u32>,
    pub(crate) macros: Vec<MacroOption>,
    pub(crate) include_folders: Vec<PathBuf>,
    pub(crate) no_warnings: bool,
    pub(crate) warnings_are_errors: bool,
    pub(crate) single_precision_constants: bool,
    pub(crate) mad_enable: bool,
    pub(crate) no_signed_zeros: bool,
    pub(crate) finite_math: bool,
    pub(crate) fast_relaxed_math: bool,
    /// Other compilers' options, which the log mentions.
    pub(crate) ignored: Vec<String>,
}

/// A `-D` or `-U`, with the text that follows it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum MacroOption {
    Define(String),
    Undefine(String),
}

const STANDARDS: [(&str, u32); 6] =
    [("CL1.0", 100), ("CL1.1", 110), ("CL1.2", 120), ("CL2.0", 200), ("CL3.0", 300), ("CL3.1", 310)];

type Switch = (&'static str, fn(&mut Options));

/// Options without a value that both compiling and linking take.
const COMMON_SWITCHES: &[Switch] = &[
    ("-cl-denorms-are-zero", |o| o.settings.denorms_are_zero = true),
    ("-cl-no-signed-zeros", |o| o.no_signed_zeros = true),
    ("-cl-no-signed-zeroes", |o| o.no_signed_zeros = true),
    ("-cl-finite-math-only", |o| o.finite_math = true),
    ("-cl-unsafe-math-optimizations", Options::allow_unsafe_math),
    ("-cl-fast-relaxed-math", |o| {
        o.allow_unsafe_math();
        (o.finite_math, o.fast_relaxed_math) = (true, true);
    }),
    ("-cl-no-subgroup-ifp", |_| ()),
    ("-cl-ochre-reproducible", |o| o.settings.reproducible = true),
];

const COMPILE_SWITCHES: &[Switch] = &[
    ("-cl-single-precision-constant", |o| o.single_precision_constants = true),
    ("-cl-fp32-correctly-rounded-divide-sqrt", |o| o.correctly_rounded_divide_sqrt = true),
    ("-cl-opt-disable", |o| o.settings.opt_disable = true),
    ("-cl-strict-aliasing", |_| ()),
    ("-cl-uniform-work-group-size", |o| o.uniform_groups = true),
    ("-cl-mad-enable", |o| o.mad_enable = true),
    ("-cl-kernel-arg-info", |o| o.kernel_arg_info = true),
    ("-w", |o| o.no_warnings = true),
    ("-Werror", |o| o.warnings_are_errors = true),
    ("-g", |o| o.settings.debug_info = true),
];

const LINK_SWITCHES: &[Switch] = &[("-create-library", |o| o.create_library = true), ("-enable-link-options", |_| ())];

/// How the options of other vendors' compilers and of clang start.
const FOREIGN_PREFIXES: &[&str] = &[
    "-cl-nv-",
    "-nv-",
    "-cl-intel-",
    "-cl-amd-",
    "-cl-arm-",
    "-cl-qcom-",
    "-qcom-",
    "-cl-ext=",
    "-ze-",
    "-O",
    "-W",
    "-f",
    "-save-temps",
    "-legacy",
    "-pedantic",
    "-gline-tables-only",
];

impl Options {
    /// Reads the options of a build or compilation. The error is a sentence that names the option at fault.
    pub fn parse(text: &str) -> Result<Options, String> {
        let mut options = Options::default();
        let mut words = split(text)?.into_iter();
        while let Some(word) = words.next() {
            if let Some(flag @ ("-D" | "-U" | "-I")) = word.get(..2) {
                let value = if word.len() > 2 { Some(word[2..].to_owned()) } else { words.next() };
                let value = value.ok_or_else(|| format!("the option {flag} needs a value after it"))?;
                match flag {
                    "-D" => options.macros.push(MacroOption::Define(value)),
                    "-U" => options.macros.push(MacroOption::Undefine(value)),
                    _ => options.include_folders.push(value.into()),
                }
            } else if let Some(name) = word.strip_prefix("-cl-std=") {
                options.standard = Some(standard(name)?);
            } else {
                options.apply(word, COMPILE_SWITCHES)?;
            }
        }
        Ok(options)
    }

    /// Reads the options of `clLinkProgram`.
    pub fn parse_link(text: &str) -> Result<Options, String> {
        let mut options = Options::default();
        let words = split(text)?;
        let enables_link_options = words.iter().any(|word| word == "-enable-link-options");
        for word in words {
            options.apply(word, LINK_SWITCHES)?;
        }
        if enables_link_options && !options.create_library {
            return Err("the option -enable-link-options needs -create-library".into());
        }
        Ok(options)
    }

    fn apply(&mut self, word: String, own: &[Switch]) -> Result<(), String> {
        let switches = || own.iter().chain(COMMON_SWITCHES);
        if let Some((_, set)) = switches().find(|(name, _)| *name == word) {
            set(self);
        } else if FOREIGN_PREFIXES.iter().any(|prefix| word.starts_with(prefix)) {
            self.ignored.push(word);
        } else {
            let nearest = switches().map(|(name, _)| (strsim::damerau_levenshtein(name, &word), name)).min();
            return Err(match nearest {
                Some((distance, name)) if distance <= word.len() / 4 => {
                    format!("unknown option '{word}'; did you mean '{name}'?")
                }
                _ => format!("unknown option '{word}'"),
            });
        }
        Ok(())
    }

    fn allow_unsafe_math(&mut self) {
        (self.settings.relaxed_math, self.no_signed_zeros, self.mad_enable) = (true, true, true);
    }

    /// The permissions that the program's floating-point instructions get.
    pub fn math_flags(&self) -> Flags {
        let permissions = [
            (self.finite_math, Flags::FINITE),
            (self.no_signed_zeros, Flags::NO_SIGNED_ZEROS),
            (self.settings.relaxed_math, Flags::REASSOCIATE),
        ];
        let granted = permissions.into_iter().filter(|(given, _)| *given && !self.settings.reproducible);
        granted.fold(Flags::NONE, |flags, (_, flag)| flags | flag)
    }
}

fn standard(name: &str) -> Result<u32, String> {
    let known = STANDARDS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    known.map(|&(_, version)| version).ok_or_else(|| {
        let names = STANDARDS.map(|(name, _)| name).join(", ");
        format!("-cl-std={name} names no version of OpenCL C; the versions are {names}")
    })
}

/// Splits at white space. Double quotes group and are dropped; a backslash makes a quote or a space ordinary.
fn split(text: &str) -> Result<Vec<String>, String> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quoted = false;
    let mut chars = text.trim_end_matches('\0').chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' => word.get_or_insert_default().push(chars.next_if(|next| matches!(next, '"' | ' ')).unwrap_or('\\')),
            '"' => {
                quoted = !quoted;
                word.get_or_insert_default();
            }
            _ if c.is_whitespace() && !quoted => words.extend(word.take()),
            _ => word.get_or_insert_default().push(c),
        }
    }
    if quoted {
        return Err("the options have a double quote that is never closed".into());
    }
    words.extend(word);
    Ok(words)
}
