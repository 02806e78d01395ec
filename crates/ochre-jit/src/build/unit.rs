//! One translation unit: its durable source, and the IR that this build makes of it.

use std::sync::{Arc, OnceLock};

use ochre_clc::{Environment, Options};
use ochre_device::{DeviceKind, timed};
use ochre_ir::Module;

use super::{BuildTarget, il, listing};
use crate::cache::{self, Key};

const REPRODUCIBLE: &str = "-cl-ochre-reproducible";
/// A shorter source is compiled in less time than its entry in the disk cache is worth.
pub(super) const CACHED_SIZE: usize = 16 << 10;

/// An embedded header's name and text.
pub type EmbeddedHeader<'a> = (&'a str, &'a [u8]);

#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub(super) enum Language {
    #[default]
    OpenClC,
    /// With the id and the bits of each specialization constant that has been set.
    Spirv(Vec<(u32, u64)>),
}

/// A source that is known to compile, or a module of SPIR-V.
#[derive(Clone, Default)]
pub(super) struct TranslationUnit {
    /// OpenCL C is preprocessed, so that it needs no other file.
    pub source: Arc<[u8]>,
    pub language: Language,
    pub options: String,
    /// No other unit will be linked with this one.
    pub alone: bool,
    /// Missing if the unit came from a binary or the disk cache knew it. Its executable may be stored too.
    pub module: Option<Arc<Module>>,
    /// The text as it was written, if a tool will quote it.
    pub files: Option<listing::Files>,
}

fn with_environment<T>(target: &BuildTarget, alone: bool, work: impl FnOnce(Environment<'_>) -> T) -> T {
    work(Environment {
        version: 310,
        extensions: &target.extensions,
        features: &target.features,
        fma: target.device.description().target.fma,
        inline_ptx: target.device.kind() == DeviceKind::Gpu,
        has_debugger: target.device.kind() == DeviceKind::Cpu,
        whole_program: alone,
        need_heap: crate::compiler::need_heap,
        ..Environment::new(ochre_builtins::library())
    })
}

fn logged(options: Result<Options, String>, log: &mut String) -> Option<Options> {
    options.map_err(|cause| *log += &format!("error: {cause}\n")).ok()
}

impl TranslationUnit {
    /// Compiles a source and adds to the log. Runs in [`crate::compiler::run`].
    pub fn compile(
        target: &BuildTarget,
        source: &[u8],
        options: &str,
        headers: &[EmbeddedHeader<'_>],
        alone: bool,
        log: &mut String,
    ) -> Option<TranslationUnit> {
        let mut unit =
            TranslationUnit { options: options.into(), alone, ..TranslationUnit::default() }.made_reproducible(false);
        let parsed = logged(Options::parse(&unit.options), log)?;
        with_environment(target, alone, |environment| {
            let environment = Environment { headers, ..environment };
            let preprocess = || ochre_clc::preprocess(source, &parsed, &environment).map(|done| (done.text(), done));
            let (text, preprocessed) = timed("preprocess", preprocess).map_err(|errors| *log += &errors).ok()?;
            unit.source = text.into();
            unit.files = target.keeps_source.then(|| listing::files(&preprocessed, false));

            // The entry holds only the log, which quotes the source as it was written.
            let entry = (unit.source.len() >= CACHED_SIZE).then(|| Key::of((unit.key(target), source, headers)));
            let (stored, _claim) = entry.map(cache::read_or_claim).unwrap_or_default();
            if let Some(warnings) = stored {
                *log += &String::from_utf8_lossy(&warnings);
                return Some(unit);
            }
            let outcome = timed("front end", || preprocessed.compile());
            *log += &outcome.log;
            unit.module = Some(Arc::new(outcome.module?));
            if let Some(entry) = entry {
                cache::write(entry, move || outcome.log.into_bytes());
            }
            Some(unit)
        })
    }

    /// Stands for the unit's IR.
    pub fn key(&self, target: &BuildTarget) -> Key {
        let device = (target.device.description().target, &target.extensions, &target.features);
        Key::of((&self.source, &self.language, &self.options, self.alone, device))
    }

    /// The unit with the option for reproducible results, if it is `wanted` here or by `OCHRE_REPRODUCIBLE`.
    pub fn made_reproducible(&self, wanted: bool) -> TranslationUnit {
        static ALWAYS: OnceLock<bool> = OnceLock::new();
        let wanted = wanted || *ALWAYS.get_or_init(|| ochre_os::switch_is_on("OCHRE_REPRODUCIBLE"));
        if !wanted || Options::parse_stored(&self.options).is_ok_and(|options| options.settings.reproducible) {
            return self.clone();
        }
        TranslationUnit { options: format!("{} {REPRODUCIBLE}", self.options), module: None, ..self.clone() }
    }

    /// The unit with `-cl-denorms-are-zero`.
    pub fn made_to_flush(self) -> TranslationUnit {
        if Options::parse_stored(&self.options).is_ok_and(|options| options.settings.denorms_are_zero) {
            return self;
        }
        TranslationUnit { options: format!("{} -cl-denorms-are-zero", self.options), module: None, ..self }
    }

    /// The IR, compiled now if it is missing. Runs in [`crate::compiler::run`].
    pub fn module(&self, target: &BuildTarget, log: &mut String) -> Option<Arc<Module>> {
        self.module.clone().or_else(|| {
            let options = logged(Options::parse_stored(&self.options), log)?;
            if let Language::Spirv(constants) = &self.language {
                let module = il::translate(self, constants, &options, target);
                return module.map(Arc::new).map_err(|cause| *log += &format!("error: {cause}\n")).ok();
            }
            let compile = |environment: Environment<'_>| ochre_clc::compile(&self.source, &options, &environment);
            let outcome = timed("front end", || with_environment(target, self.alone, compile));
            outcome.module.map(Arc::new).or_else(|| {
                *log += &outcome.log;
                None
            })
        })
    }
}

/// Links units into a library. Runs in [`crate::compiler::run`].
pub(super) fn merge(target: &BuildTarget, units: &[TranslationUnit], log: &mut String) -> Option<Module> {
    let modules = units.iter().map(|unit| unit.module(target, log).map(Arc::unwrap_or_clone)).collect::<Option<_>>()?;
    ochre_opt::link_library(modules).map_err(|errors| *log += &errors).ok()
}
