//! The option strings of `clBuildProgram`, `clCompileProgram` and `clLinkProgram`.

mod foreign;

use std::path::PathBuf;

use ochre_ir::Settings;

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
    /// `-ffp-contract=off`
    pub contraction_off: bool,
    pub(crate) macros: Vec<MacroOption>,
    pub(crate) include_folders: Vec<PathBuf>,
    pub(crate) no_warnings: bool,
    pub(crate) warnings_are_errors: bool,
    /// `-Wportability`
    pub(crate) warns_of_leniencies: bool,
    pub(crate) single_precision_constants: bool,
    pub(crate) short_enums: bool,
    pub(crate) fast_relaxed_math: bool,
    /// The unit comes from a program binary. The release that made it accepted it, so nothing in it is refused now.
    pub(crate) is_stored: bool,
    /// Other compilers' options that change no result, which the log mentions.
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

/// Options without a value that both compiling and linking take. Those that set nothing only permit what Ochre never does.
const COMMON_SWITCHES: &[Switch] = &[
    ("-cl-denorms-are-zero", |o| o.settings.denorms_are_zero = true),
    ("-cl-no-signed-zeros", |_| ()),
    ("-cl-no-signed-zeroes", |_| ()),
    ("-cl-finite-math-only", |_| ()),
    ("-cl-unsafe-math-optimizations", |o| o.settings.relaxed_math = true),
    ("-cl-fast-relaxed-math", |o| (o.settings.relaxed_math, o.fast_relaxed_math) = (true, true)),
    ("-cl-no-subgroup-ifp", |_| ()),
    ("-cl-ochre-reproducible", |o| o.settings.reproducible = true),
];

const COMPILE_SWITCHES: &[Switch] = &[
    ("-cl-single-precision-constant", |o| o.single_precision_constants = true),
    ("-cl-fp32-correctly-rounded-divide-sqrt", |o| o.correctly_rounded_divide_sqrt = true),
    ("-cl-opt-disable", |o| o.settings.opt_disable = true),
    ("-cl-strict-aliasing", |_| ()),
    ("-cl-uniform-work-group-size", |o| o.uniform_groups = true),
    ("-cl-mad-enable", |_| ()),
    ("-cl-kernel-arg-info", |o| o.kernel_arg_info = true),
    ("-w", |o| o.no_warnings = true),
    ("-Werror", |o| o.warnings_are_errors = true),
    ("-Wportability", |o| o.warns_of_leniencies = true),
    ("-g", |o| o.settings.debug_info = true),
];

const LINK_SWITCHES: &[Switch] = &[("-create-library", |o| o.create_library = true), ("-enable-link-options", |_| ())];

impl Options {
    /// Reads the options of a build or compilation. The error is a sentence that names the option at fault.
    pub fn parse(text: &str) -> Result<Options, String> {
        Options::default().read(text)
    }

    /// Reads the options that a program binary keeps for one of its units. Warnings are off, since one that a later
    /// release adds must not fail a binary that was built with `-Werror`.
    pub fn parse_stored(text: &str) -> Result<Options, String> {
        Options { is_stored: true, no_warnings: true, ..Options::default() }.read(text)
    }

    fn read(self, text: &str) -> Result<Options, String> {
        let mut options = self;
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
        } else if foreign::is_foreign(&word) {
            let verdict = self.apply_foreign(word);
            return if self.is_stored { Ok(()) } else { verdict };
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
