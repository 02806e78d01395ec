//! One translation unit: its durable source, and the IR that this build makes of it.

use std::sync::{Arc, OnceLock};

use ochre_clc::{Environment, Options};
use ochre_ir::Module;

use crate::DeviceId;
use crate::cache::{self, Key};
use crate::device::{Kind, timed};

const REPRODUCIBLE: &str = "-cl-ochre-reproducible";
/// A shorter source is compiled in less time than its entry in the disk cache is worth.
const CACHED_SIZE: usize = 16 << 10;

/// An embedded header's name and text.
pub type Header<'a> = (&'a str, &'a [u8]);

/// All that it takes to compile a unit again, in any release.
#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) struct Recipe {
    /// Preprocessed, so that it needs no other file.
    pub source: Vec<u8>,
    pub options: String,
    /// No other unit will be linked with this one.
    pub alone: bool,
}

pub(crate) struct Unit {
    pub recipe: Recipe,
    /// The IR, and the [`Recipe::key`] that it was made for. A binary of another build has none.
    pub ir: Option<(Key, Arc<Module>)>,
}

impl Recipe {
    pub fn key(&self, device: &DeviceId) -> Key {
        Key::of((self, device.description().target, device.extensions(), device.features()))
    }
}

/// Whether `OCHRE_REPRODUCIBLE` applies its option to every program.
fn always_reproducible() -> bool {
    static SET: OnceLock<bool> = OnceLock::new();
    *SET.get_or_init(|| crate::switch_is_on("OCHRE_REPRODUCIBLE"))
}

impl Unit {
    /// Compiles a source and adds to the log. Runs in [`crate::guest::compile`].
    pub fn compile(
        device: &DeviceId,
        source: &[u8],
        options: &str,
        headers: &[Header<'_>],
        alone: bool,
        log: &mut String,
    ) -> Option<Arc<Unit>> {
        let options = if always_reproducible() { format!("{options} {REPRODUCIBLE}") } else { options.to_owned() };
        let parsed = Options::parse(&options).map_err(|cause| *log += &format!("error: {cause}\n")).ok()?;
        let (extensions, features) = (device.extensions(), device.features());
        let environment = Environment {
            extensions: &extensions,
            features: &features,
            fma: device.description().target.fma,
            inline_ptx: device.backend().kind() == Kind::Gpu,
            whole_program: alone,
            headers,
            ..Environment::new(ochre_builtins::library())
        };
        let preprocess = || ochre_clc::preprocess(source, &parsed, &environment);
        let preprocessed = timed("preprocess", preprocess).map_err(|errors| *log += &errors).ok()?;
        let recipe = Recipe { source: preprocessed.text(), options, alone };
        let key = recipe.key(device);

        // The log quotes the source as it was written.
        let entry = (recipe.source.len() >= CACHED_SIZE).then(|| Key::of((key, source, headers)));
        let cached = entry.and_then(cache::read).and_then(|bytes| postcard::from_bytes(&bytes).ok());
        let module = if let Some((module, warnings)) = cached as Option<(Arc<Module>, String)> {
            *log += &warnings;
            module
        } else {
            let outcome = timed("front end", || preprocessed.compile());
            *log += &outcome.log;
            let module = Arc::new(outcome.module?);
            if let Some(entry) = entry {
                let value = (Arc::clone(&module), outcome.log);
                cache::write(entry, move || postcard::to_stdvec(&value).unwrap_or_default());
            }
            module
        };
        Some(Arc::new(Unit { recipe, ir: Some((key, module)) }))
    }

    /// Copies of the IR, for the linker to consume.
    pub fn modules(units: &[Arc<Unit>]) -> Vec<Module> {
        units.iter().filter_map(|unit| unit.ir.as_ref()).map(|(_, module)| Module::clone(module)).collect()
    }

    /// The unit with IR for this device: itself, unless it came from another build or device, or must become
    /// `reproducible`. Runs in [`crate::guest::compile`].
    pub fn revive(self: &Arc<Unit>, device: &DeviceId, reproducible: bool, log: &mut String) -> Option<Arc<Unit>> {
        let Recipe { source, options, alone } = &self.recipe;
        let reproducible = reproducible || always_reproducible();
        if let Some((key, module)) = &self.ir
            && *key == self.recipe.key(device)
            && (module.settings.reproducible || !reproducible)
        {
            return Some(Arc::clone(self));
        }
        let options = if reproducible { format!("{options} {REPRODUCIBLE}") } else { options.clone() };
        // A warning that a later release adds must not fail a binary that was built with `-Werror`.
        Unit::compile(device, source, &format!("{options} -w"), &[], *alone, log)
    }
}
