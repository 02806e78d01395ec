//! Chooses and compiles the variants of a kernel, for any device.
//!
//! A launch's [`LaunchShape`] picks a [`Family`], whose first variant is compiled quickly while the launch waits.
//! A family gains better variants before a long launch, or in the background once it has used much time, and their
//! schedules then [`race`]. A kernel whose shapes keep changing gets families that assume less.
//!
//! All of this is right because code runs only for launches of which its facts hold:
//!
//! | facts | are checked |
//! | --- | --- |
//! | the shape: local size, overlaps, sizes, alignment, formats | whenever the range or a memory argument changes, by [`LaunchShape::covers`] or equality |
//! | the values that a full variant folds | against the record, each time that a device asks for code |
//! | those of code that one family lends to another | when that is made, by [`LaunchShape::covers`] |
//! | the arguments that a speculative variant was made for | at the first launch, by [`LaunchShape::suits_speculation`] |

mod duel;
mod family;
mod foresight;
mod profile;
mod race;
mod recall;
mod shape;

use std::hash::Hash;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use family::{Family, StandIn};
pub use foresight::FirstLaunch;
use ochre_device::{Device, DeviceKind, Error, Request, Result, Stage, Variant, VariantSource, error};
use ochre_ir::launch::Facts;
use ochre_ir::{Effort, Module};
use ochre_os::{lock, log};
use ochre_profile::journal::Step;
pub use shape::{BufferExtent, LaunchShape};

use crate::build::Listing;
use crate::cache::{self, Key};

/// How many families may differ in what they assume of the arguments.
const ARGUMENT_SHAPES: usize = 4;
/// How many may differ in the local size, if the program chose it or if the device did.
const GIVEN_LOCAL_SIZES: usize = 8;
const CHOSEN_LOCAL_SIZES: usize = 2;
/// After so much waiting for one kernel's variants, the program's local sizes count for no more than the device's.
const COMPILE_BUDGET: Duration = Duration::from_millis(300);
/// The most instructions in a kernel that is compiled on the chance of a launch.
const LARGEST_SPECULATED: usize = 2000;
/// If such code has lain ready for longer, the program is past its start, and would notice a wait for better code.
const START_UP: Duration = Duration::from_millis(250);

/// More than a device's compiler takes in any of the forms of `bench/growth.py`.
const HEAP_PER_INSTRUCTION: usize = 2 << 10;
const HEAP_PER_TABLE_BYTE: usize = 16;

/// A linked program and the device that compiles its kernels.
pub struct LinkedProgram {
    pub device: Arc<dyn Device>,
    pub program: ochre_opt::Program,
    /// Stands for the program's sources and options.
    pub key: Key,
    pub listing: Listing,
    pub(crate) on_variant: fn(NewVariant<'_>),
}

/// A variant that has just been compiled or loaded, and has not run yet.
pub struct NewVariant<'a> {
    pub linked: &'a Arc<LinkedProgram>,
    pub request: Request<'a>,
    pub key: Key,
    pub variant: &'a dyn Variant,
    pub step: Step,
    /// When work on it began, by [`ochre_os::now`].
    pub start: u64,
}

struct Compiled {
    variant: Arc<dyn Variant>,
    /// The processor time that the compiler took, in whichever process it ran.
    time: Duration,
    is_from_cache: bool,
}

impl LinkedProgram {
    /// The variants of a kernel that a tool has made of this program's: the one kernel of `module`, which `inputs`
    /// stand for. Runs in [`crate::compiler::run`].
    pub fn derive(&self, module: Module, inputs: impl Hash) -> Result<Variants, String> {
        let (device, program) = (Arc::clone(&self.device), ochre_opt::link(vec![module], ochre_builtins::library())?);
        let key = Key::of((self.key, inputs));
        let linked = LinkedProgram { device, program, key, listing: Listing::default(), on_variant: self.on_variant };
        Ok(Variants::new(Arc::new(linked), 0))
    }

    /// Holds everything that the code depends on, so that no cached code is ever stale: this build of Ochre, the
    /// program with its options, the kernel, what is assumed of the launch, the effort, and the device's `target_id`.
    fn key(&self, kernel: usize, facts: &Facts, effort: Effort) -> Key {
        let name = &self.program.kernels()[kernel].name;
        Key::of((self.key, name, facts, effort, &self.device.description().target_id))
    }

    fn request_key(&self, request: Request<'_>) -> Key {
        let key = self.key(request.kernel, request.facts, request.effort);
        if request.schedule.is_empty() { key } else { Key::of((key, request.schedule)) }
    }

    /// `step` tells a profile whether a launch waits for it.
    fn compile(self: &Arc<Self>, kernel: usize, facts: &Facts, effort: Effort, step: Step) -> Result<Compiled> {
        self.compile_request(Request { program: &self.program, kernel, facts, effort, schedule: "" }, step)
    }

    fn compile_request(self: &Arc<Self>, request: Request<'_>, step: Step) -> Result<Compiled> {
        let (start, Request { kernel, facts, effort, .. }) = (ochre_os::now(), request);
        let (name, key) = (&self.program.kernels()[kernel].name, self.request_key(request));
        let compile = || {
            ochre_device::compilers::IS_IN_BACKGROUND.set(step == Step::BackgroundVariant);
            dump(&*self.device, request, key);
            let (entry, _claim) = cache::read_or_claim(key);
            entry.and_then(|entry| self.load_cached(&entry)).map_or_else(|| self.compile_anew(request, key), Ok)
        };
        let compiled = crate::compiler::run(compile)
            .map_err(|cause| error!(OutOfResources, "kernel '{name}' cannot be compiled: {}", cause.sentence()))?;
        let how = if compiled.is_from_cache { "loaded from the cache" } else { "compiled" };
        let (local_size, time) = (facts.local_size(), (ochre_os::now() - start) as f64 / 1e6);
        log(format_args!("kernel '{name}' {how} in {time:.2} ms (effort {effort:?}, local size {local_size:?})"));
        let step = if compiled.is_from_cache { Step::CachedVariant } else { step };
        (self.on_variant)(NewVariant { linked: self, request, key, variant: &*compiled.variant, step, start });
        Ok(compiled)
    }

    fn load_cached(&self, entry: &[u8]) -> Option<Compiled> {
        let (time, code) = postcard::take_from_bytes(entry).ok()?;
        Some(Compiled { variant: self.device.load(code).ok()?, time, is_from_cache: true })
    }

    fn compile_anew(&self, request: Request<'_>, key: Key) -> Result<Compiled> {
        let start = ochre_os::thread_time();
        let initializers = self.program.module().globals.values().flat_map(|global| &global.initializer);
        let tables: usize = initializers.map(|initializer| initializer.bytes.len()).sum();
        let instructions = self.program.usage(request.kernel).instructions;
        crate::compiler::need_heap(instructions * HEAP_PER_INSTRUCTION + tables * HEAP_PER_TABLE_BYTE);
        let code = self.device.compile(request)?;
        let variant = ochre_device::timed("load", || self.device.load(&code))?;
        let time = ochre_os::thread_time() - start;
        cache::write(key, move || [postcard::to_stdvec(&time).unwrap_or_default(), code].concat());
        Ok(Compiled { variant, time, is_from_cache: false })
    }
}

/// Writes a variant's stages into the folder that `OCHRE_DUMP` names.
fn dump(device: &dyn Device, request: Request<'_>, key: Key) {
    static FOLDER: OnceLock<Option<std::ffi::OsString>> = OnceLock::new();
    let Some(folder) = FOLDER.get_or_init(|| std::env::var_os("OCHRE_DUMP").filter(|name| !name.is_empty())) else {
        return;
    };
    let name = &request.program.kernels()[request.kernel].name;
    let name: String = name.chars().take(100).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    let stem = format!("{name}-{:?}-{}", request.effort, &key.hex()[..8]);
    for (stage, extension) in [(Stage::Ir, "ir"), (Stage::Simd, "simd"), (Stage::Llvm, "ll"), (Stage::Assembly, "s")] {
        let Ok(text) = ochre_device::catch(|| device.emit(request, stage)) else { continue };
        let path = Path::new(folder).join(format!("{stem}.{extension}"));
        if let Err(cause) = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&path, text)) {
            log(format_args!("cannot write {path:?}: {cause}"));
        }
    }
}

/// Code that is compiled before a kernel's first launch.
#[derive(Default)]
enum Speculation {
    #[default]
    Absent,
    Wanted,
    /// With the arguments that it is for, and since when.
    Ready(Box<(LaunchShape, Compiled, Instant)>),
    /// The first launch has come.
    Late,
}

/// The families of one kernel on one device.
pub struct Variants {
    linked: Arc<LinkedProgram>,
    kernel: usize,
    /// Each with a shape that it serves: its own, or one whose code could not be made.
    families: Mutex<Vec<(LaunchShape, Arc<Family>)>>,
    speculative: Arc<Mutex<Speculation>>,
}

impl Variants {
    pub(crate) fn new(linked: Arc<LinkedProgram>, kernel: usize) -> Variants {
        Variants { linked, kernel, families: Mutex::default(), speculative: Arc::default() }
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.families).is_empty()
    }

    /// Has code for these arguments and any small range compiled in the background, if that takes little time.
    /// The first launch uses it in place of its quick variant, if it is there by then.
    pub fn speculate(&self, arguments: LaunchShape) {
        if family::forced_effort(&self.linked).is_some() {
            return;
        }
        match &mut *lock(&self.speculative) {
            state @ Speculation::Absent => *state = Speculation::Wanted,
            _ => return,
        }
        let (kernel, linked, state) = (self.kernel, Arc::downgrade(&self.linked), Arc::clone(&self.speculative));
        crate::background::compile(move || {
            let is_wanted = || matches!(*lock(&state), Speculation::Wanted);
            let Some(linked) = linked.upgrade() else { return Ok(()) };
            // Inside the compiler's gate, no `fork` finds the state locked.
            crate::compiler::run(|| {
                if is_wanted() && linked.program.usage(kernel).instructions <= LARGEST_SPECULATED {
                    let compiled = linked.compile(
                        kernel,
                        &arguments.facts_for_small_ranges(),
                        Effort::Quick,
                        Step::BackgroundVariant,
                    )?;
                    if let state @ Speculation::Wanted = &mut *lock(&state) {
                        *state = Speculation::Ready(Box::new((arguments, compiled, Instant::now())));
                    }
                }
                Ok(())
            })
        });
    }

    fn take_speculative(&self, shape: &LaunchShape) -> Option<StandIn> {
        match std::mem::replace(&mut *lock(&self.speculative), Speculation::Late) {
            Speculation::Ready(ready) if ready.0.suits_speculation(shape) => {
                Some(StandIn { is_from_trial: false, is_under_way: ready.2.elapsed() > START_UP, compiled: ready.1 })
            }
            _ => None,
        }
    }

    /// The variants for a launch, the first of which is compiled now if need be. `given` says that the program chose the local size.
    pub fn for_launch(&self, launch: &LaunchShape, given: bool, first: FirstLaunch) -> Result<Arc<dyn VariantSource>> {
        Ok(self.find_or_compile(launch, given, first)?)
    }

    fn find_or_compile(&self, launch: &LaunchShape, given: bool, first: FirstLaunch) -> Result<Arc<Family>> {
        // Only a device that can tell how long a launch will take knows when such code will not do.
        let lends = self.linked.device.kind() == DeviceKind::Cpu && family::forced_effort(&self.linked).is_none();
        let (shape, borrowed) = {
            let families = lock(&self.families);
            if let Some(family) = find(&families, launch) {
                return Ok(family);
            }
            let waited: Duration = families.iter().map(|(_, family)| family.compile_time).sum();
            let local_sizes = match self.linked.device.gains_from_local_size(first.header) {
                true if given && waited < COMPILE_BUDGET => GIVEN_LOCAL_SIZES,
                true => CHOSEN_LOCAL_SIZES,
                // A launch of a few work-items is a program's test, and others will follow.
                false => usize::from(!launch.few_items),
            };
            let mut shape = affordable_shape(launch, local_sizes, families.iter().map(|(shape, _)| shape));
            shape.short = shape.short.map(|is_short| is_short && self.linked.device.kind() == DeviceKind::Cpu);
            // A few work-items gain nothing from their local size, and such a launch is often a trial before large ones.
            shape.local_size = shape.local_size.filter(|_| !(lends && shape.few_items));
            if let Some(family) = find(&families, &shape) {
                return Ok(family);
            }
            let lender = families.iter().find(|(_, family)| lends && family.shape().covers(&shape));
            (shape, lender.map(|(_, family)| family.lend()))
        };
        let stand_in = self.take_speculative(&shape).or(borrowed);
        // Launches of other shapes go on meanwhile. Two threads that race for one shape both compile, and one wins.
        let family = Family::new(Arc::clone(&self.linked), self.kernel, shape.clone(), stand_in, first)
            .or_else(|error| self.substitute(&shape, first, error))?;
        let mut families = lock(&self.families);
        if let Some(first) = find(&families, &shape) {
            return Ok(first);
        }
        families.push((shape, Arc::clone(&family)));
        Ok(family)
    }

    /// A kernel that has run goes on running when code for a new shape cannot be made, on code that assumes less.
    fn substitute(&self, shape: &LaunchShape, first: FirstLaunch, error: Error) -> Result<Arc<Family>> {
        let families = lock(&self.families).clone();
        let general = shape.for_any_range();
        let substitute = match families.iter().find(|(_, family)| family.shape().covers(shape)) {
            Some((_, family)) => Some(Arc::clone(family)),
            None if families.is_empty() || general == *shape => None,
            None => Family::new(Arc::clone(&self.linked), self.kernel, general, None, first).ok(),
        };
        substitute.inspect(|_| log(format_args!("{}; other code stands in", error.sentence()))).ok_or(error)
    }
}

fn find(families: &[(LaunchShape, Arc<Family>)], wanted: &LaunchShape) -> Option<Arc<Family>> {
    families.iter().find(|(shape, _)| shape == wanted).map(|(_, family)| Arc::clone(family))
}

/// The shape to run a launch with, given those that have been compiled: its own, until there are too many.
fn affordable_shape<'a>(
    launch: &LaunchShape,
    most_local_sizes: usize,
    compiled: impl Iterator<Item = &'a LaunchShape> + Clone,
) -> LaunchShape {
    let compiled = compiled.filter(|shape| shape.words == launch.words);
    let mut shape = launch.clone();
    let has_these = |shape: &LaunchShape| compiled.clone().any(|old| old.same_arguments(shape));
    if !has_these(&shape) && distinct(compiled.clone(), LaunchShape::same_arguments) >= ARGUMENT_SHAPES {
        match compiled.clone().find(|old| old.covers_arguments(launch)) {
            Some(old) => shape.widen_arguments(old),
            None => compiled.clone().for_each(|old| shape.widen_arguments(old)),
        }
    }
    // Full effort folds an offset that stays zero, so a kernel that has had others needs no second quick variant.
    shape.zero_offset &= compiled.clone().all(|old| old.zero_offset);
    // A kernel that has had large ranges is not one that gives each work-item a long run.
    shape.few_items &= compiled.clone().all(|old| old.few_items);
    // Nor is a dimension short that has been long.
    shape.short = [0, 1, 2].map(|dim| shape.short[dim] && compiled.clone().all(|old| old.short[dim]));
    // The groups at a range's edge have a general family, which counts only where no second size is worth compiling.
    let counts = |old: &LaunchShape| old.local_size.is_some() || most_local_sizes == 1;
    let sized = compiled.filter(|old| counts(old) && old.same_arguments(&shape));
    if sized.clone().all(|old| *old != shape) && sized.count() >= most_local_sizes {
        // Ranges that keep changing will not stay small.
        (shape.local_size, shape.few_items) = (None, false);
    }
    shape
}

fn distinct<'a>(
    shapes: impl Iterator<Item = &'a LaunchShape> + Clone,
    same: fn(&LaunchShape, &LaunchShape) -> bool,
) -> usize {
    let is_first = |&(at, shape): &(usize, &LaunchShape)| !shapes.clone().take(at).any(|earlier| same(earlier, shape));
    shapes.clone().enumerate().filter(is_first).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays launches through the policy, and returns the shapes that it compiled.
    fn play(launches: impl Iterator<Item = LaunchShape>, given: bool) -> Vec<LaunchShape> {
        let mut compiled = Vec::new();
        for launch in launches {
            let shape =
                affordable_shape(&launch, if given { GIVEN_LOCAL_SIZES } else { CHOSEN_LOCAL_SIZES }, compiled.iter());
            assert!(shape.covers_arguments(&launch));
            assert!(shape.local_size.is_none() || shape.local_size == launch.local_size);
            if !compiled.contains(&shape) {
                compiled.push(shape);
            }
        }
        compiled
    }

    #[test]
    fn changing_local_sizes_end_in_one_general_family() {
        let sized = |size| {
            let mut shape = LaunchShape::default();
            shape.local_size = Some([size, 1, 1]);
            shape
        };
        let sizes = |given| play((1..200).map(sized), given).iter().map(|shape| shape.local_size).collect::<Vec<_>>();
        assert_eq!(sizes(false), [Some([1, 1, 1]), Some([2, 1, 1]), None]);
        assert_eq!(sizes(true).len(), GIVEN_LOCAL_SIZES + 1);
    }

    #[test]
    fn every_way_for_five_arguments_to_overlap_needs_few_families() {
        let overlapping = |way: u64| {
            let extent = |at: u32| BufferExtent { offset: at, address: way / 5u64.pow(at) % 5 * 64, size: Some(64) };
            let mut shape = LaunchShape::default();
            shape.set_buffers(&[0, 1, 2, 3, 4].map(extent));
            shape
        };
        let families = play((0..5u64.pow(5)).rev().step_by(7).skip(40).map(overlapping), true).len();
        assert!(families <= ARGUMENT_SHAPES + 4, "{families}");
    }
}
