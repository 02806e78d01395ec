//! The variants for one shape: a quick one, and the better ones that its use has paid for.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use ochre_device::{Pattern, Record, Request, Result, Variant, VariantSource};
use ochre_ir::Effort;
use ochre_ir::launch::{Facts, Header};
use ochre_os::{lock, log};
use ochre_profile::journal::Step;

use super::duel::Lap;
use super::foresight::{FirstLaunch, Foreseen};
use super::profile::{Served, ValueProfile};
use super::race::{self, Outcome, Race, Standing};
use super::{Compiled, LaunchShape, LinkedProgram, recall};
use crate::background;
use crate::cache::{self, Key};

/// The most variants of full effort in a family. The last folds no value, so it serves all that remains.
const MOST_FULL_VARIANTS: usize = 8;
/// A launch that would take this share of a compilation on a stand-in gets the quick variant after all.
const SPECIALISING_SHARE: f32 = 0.05;
/// The same on a trial's code. Many kernels run only once more, and those that go on are being tuned or timed.
const SHARE_AFTER_TRIAL: f32 = 1.0;
const SHARE_WHEN_TUNING: f32 = 0.002;
/// If a trial's code took longer than this to compile, no launch waits for full effort.
const LONGEST_TRIAL_COMPILATION: Duration = Duration::from_secs(1);

/// Code that takes the place of a family's quick variant for short launches.
pub(super) struct StandIn {
    pub compiled: Compiled,
    /// It was made for a few work-items, as when a program tests a kernel before it tunes and times it.
    pub is_from_trial: bool,
    /// The program has been running other kernels for a while.
    pub is_under_way: bool,
}

pub(crate) struct Family {
    this: Weak<Family>,
    linked: Arc<LinkedProgram>,
    kernel: usize,
    shape: LaunchShape,
    first: Arc<dyn Variant>,
    /// Whether `first` was not compiled for this shape, and the quick variant that may then follow it.
    is_stand_in: bool,
    specialised: OnceLock<Arc<dyn Variant>>,
    follows_trial: bool,
    /// The full variants that an earlier process ordered and did not live to see, with their open fields.
    overdue: Vec<(Pattern, Facts, usize)>,
    has_launched: AtomicBool,
    /// The bits of the pace of its latest lap, or 0.
    first_pace: AtomicU64,
    pub(super) compile_time: Duration,
    /// Filled from the start, and never emptied.
    full: [OnceLock<FullVariant>; MOST_FULL_VARIANTS],
    /// `None` if nothing more will be compiled. Held only while there is nothing to wait for.
    profile: Mutex<Option<ValueProfile>>,
}

struct FullVariant {
    pattern: Pattern,
    /// How many of the watched fields the pattern leaves open.
    open_fields: usize,
    facts: Facts,
    race: Race,
    has_run: AtomicBool,
}

/// The one effort that `OCHRE_EFFORT` allows.
fn effort_from_environment() -> Option<Effort> {
    static FORCED: OnceLock<Option<Effort>> = OnceLock::new();
    *FORCED.get_or_init(|| match std::env::var("OCHRE_EFFORT").unwrap_or_default().as_str() {
        "" => None,
        "quick" => Some(Effort::Quick),
        "full" => Some(Effort::Full),
        other => {
            ochre_os::log(format_args!("OCHRE_EFFORT is {other:?}, which is neither quick nor full; it is ignored"));
            None
        }
    })
}

/// The effort of a program whose variants are compiled once, and never in the background.
pub(super) fn forced_effort(linked: &LinkedProgram) -> Option<Effort> {
    effort_from_environment().or(linked.program.module().settings.opt_disable.then_some(Effort::Quick))
}

impl Family {
    /// A `stand_in` is speculative or another family's.
    pub(super) fn new(
        linked: Arc<LinkedProgram>,
        kernel: usize,
        shape: LaunchShape,
        stand_in: Option<StandIn>,
        launch: FirstLaunch,
    ) -> Result<Arc<Family>> {
        let forced = forced_effort(&linked);
        let facts = shape.facts();
        // After the compilation, this would wait for the folder that its entry is being written to.
        let recalled = forced.is_none().then(|| recall::recall(linked.key(kernel, &facts, Effort::Full), &facts));
        let (finished, overdue): (Vec<_>, Vec<_>) = (recalled.into_iter().flatten())
            .partition(|(facts, _)| cache::has(linked.key(kernel, facts, Effort::Full)));
        let is_recalled = finished.iter().chain(&overdue).any(|(facts, _)| Pattern::of(facts).matches(launch.record));
        let overdue = overdue.into_iter().map(|(facts, open_fields)| (Pattern::of(&facts), facts, open_fields));
        let (is_stand_in, follows_trial) = (stand_in.is_some(), stand_in.as_ref().is_some_and(|it| it.is_from_trial));
        let may_wait = stand_in.as_ref().is_none_or(|it| !it.is_under_way);
        let compile = || linked.compile(kernel, &facts, forced.unwrap_or(Effort::Quick), Step::Variant);
        let first = || stand_in.map_or_else(compile, |it| Ok(it.compiled));
        let (first, foreseen) = match forced.is_none() && !is_recalled && may_wait {
            true => launch.beside(first, (&linked, kernel), &facts),
            false => (first(), None),
        };
        let Compiled { variant: first, time: compile_time, is_from_cache } = first?;
        let module = linked.program.module();
        let profile = || ValueProfile::new(module, &module.kernels[kernel], &facts, compile_time, is_from_cache);
        let profile = Mutex::new(forced.is_none().then(profile));
        let full = Default::default();
        let family = Arc::new_cyclic(|this| Family {
            this: this.clone(),
            linked,
            kernel,
            shape,
            first,
            is_stand_in,
            follows_trial,
            specialised: OnceLock::new(),
            overdue: overdue.collect(),
            has_launched: false.into(),
            first_pace: AtomicU64::new(0),
            compile_time,
            full,
            profile,
        });
        foreseen.into_iter().for_each(|foreseen| family.add_foreseen(foreseen, launch.record));
        family.load_recalled(finished);
        Ok(family)
    }

    fn add_foreseen(&self, Foreseen { facts, compiled }: Foreseen, record: &Record) {
        lock(&self.profile).iter_mut().for_each(|profile| profile.note_values(record.bytes()));
        self.remember(&facts, 0);
        match compiled.inspect_err(|_| *lock(&self.profile) = None) {
            Ok(compiled) => self.add_full(facts, 0, Standing::default(), compiled),
            Err(error) => log(error.sentence()),
        }
    }

    /// Takes the full variants that an earlier process has left in the cache.
    fn load_recalled(&self, recalled: Vec<(Facts, usize)>) {
        for (facts, open_fields) in recalled {
            let standing = self.standing(&facts);
            let request = self.request(&facts, &standing.leader);
            if !standing.quick_leads
                && cache::has(self.linked.request_key(request))
                && let Ok(compiled) = self.linked.compile_request(request, Step::Variant)
            {
                self.add_full(facts, open_fields, standing, compiled);
            }
        }
    }

    pub fn shape(&self) -> &LaunchShape {
        &self.shape
    }

    pub(super) fn lend(&self) -> StandIn {
        let compiled = Compiled { variant: Arc::clone(self.quick()), time: self.compile_time, is_from_cache: false };
        StandIn { compiled, is_from_trial: self.shape.few_items, is_under_way: false }
    }

    fn quick(&self) -> &Arc<dyn Variant> {
        self.specialised.get().unwrap_or(&self.first)
    }

    fn all_full(&self) -> impl Iterator<Item = &FullVariant> {
        self.full.iter().map_while(OnceLock::get)
    }

    fn best_full(&self, record: &Record) -> Option<&FullVariant> {
        self.all_full().filter(|full| full.pattern.matches(record)).min_by_key(|full| full.open_fields)
    }

    /// The full variant that a launch on quick code should wait for, which the caller then compiles.
    fn due_before(&self, record: &Record, expected: Duration) -> Option<(Facts, usize)> {
        let mut profile = self.profile.try_lock().ok()?;
        let (profile, room) = (profile.as_mut()?, MOST_FULL_VARIANTS - self.all_full().count());
        let is_long = profile.foresee(record.bytes(), expected);
        let overdue = self.overdue.iter().find(|(pattern, ..)| room > 1 && pattern.matches(record));
        if let Some((_, facts, open_fields)) = overdue.filter(|_| is_long || profile.begin_compiling()) {
            return Some((facts.clone(), *open_fields));
        }
        let mut facts = is_long.then(|| self.shape.facts())?;
        let open_fields = profile.fold(&mut facts, Served::Quickly, room > 1);
        Some((facts, open_fields))
    }

    /// The full variant that takes over from a trial's code. It folds no value, since tuning will change them.
    fn due_after_trial(&self) -> Option<(Facts, usize)> {
        let mut profile = self.profile.try_lock().ok()?;
        let (profile, mut facts) = (profile.as_mut()?, self.shape.facts());
        let open_fields = profile.fold(&mut facts, Served::Quickly, false);
        (self.compile_time <= LONGEST_TRIAL_COMPILATION && profile.begin_compiling()).then_some((facts, open_fields))
    }

    /// Notes a full variant for the next process as soon as it is wanted, since this one may end before it is made.
    fn remember(&self, facts: &Facts, open_fields: usize) {
        let (common, used) = (self.shape.facts(), self.all_full().filter(|full| full.has_run.load(Relaxed)));
        let used = used.map(|full| (&full.facts, full.open_fields)).chain([(facts, open_fields)]);
        recall::remember(self.linked.key(self.kernel, &common, Effort::Full), &common, used);
    }

    fn compile_full(&self, facts: Facts, open_fields: usize, step: Step) -> Result<()> {
        let standing = self.standing(&facts);
        let compiled = self.linked.compile_request(self.request(&facts, &standing.leader), step);
        let compiled = compiled.inspect_err(|_| *lock(&self.profile) = None)?;
        self.add_full(facts, open_fields, standing, compiled);
        Ok(())
    }

    fn add_full(&self, facts: Facts, open_fields: usize, standing: Standing, compiled: Compiled) {
        let (Compiled { variant, time, is_from_cache }, mut profile) = (compiled, lock(&self.profile));
        if let Some(slot) = self.full.iter().find(|slot| slot.get().is_none()) {
            let (pattern, pace) = (Pattern::of(&facts), f64::from_bits(self.first_pace.load(Relaxed)));
            // Only a device that names rivals reports laps, and it names none where their times would mean nothing.
            let quick = (pace > 0.0 && !variant.rivals().is_empty()).then(|| (Arc::clone(self.quick()), pace));
            if *race::IS_HURRIED && !variant.rivals().is_empty() {
                log(format_args!("kernel '{}' has several forms to race", self.kernel_name()));
            }
            variant.follow(&**self.quick());
            let race = Race::new(variant, time, standing, quick);
            slot.get_or_init(|| FullVariant { pattern, open_fields, facts, race, has_run: false.into() });
        }
        if let Some(profile) = profile.as_mut() {
            profile.compiled(time, is_from_cache);
        }
    }

    fn request<'a>(&'a self, facts: &'a Facts, schedule: &'a str) -> Request<'a> {
        Request { program: &self.linked.program, kernel: self.kernel, facts, effort: Effort::Full, schedule }
    }

    /// How the race of a full variant stood when a process last told the cache.
    fn standing(&self, facts: &Facts) -> Standing {
        cache::read(self.standing_key(facts)).and_then(|entry| postcard::from_bytes(&entry).ok()).unwrap_or_default()
    }

    fn standing_key(&self, facts: &Facts) -> Key {
        Key::of((self.linked.key(self.kernel, facts, Effort::Full), "standing"))
    }

    /// Compiles a rival for the full variant of this number.
    fn enter_rival(&self, index: usize, schedule: String) -> Result<()> {
        let full = self.full[index].get().expect("it has asked for a rival");
        let compiled = self.linked.compile_request(self.request(&full.facts, &schedule), Step::BackgroundVariant);
        full.race.enter(schedule, compiled.as_ref().ok().map(|it| (Arc::clone(&it.variant), it.time)));
        compiled.map(|_| log(format_args!("kernel '{}' has a new rival", self.kernel_name())))
    }
}

impl VariantSource for Family {
    fn kernel_name(&self) -> &str {
        &self.linked.program.kernels()[self.kernel].name
    }

    fn prepare(&self, header: &Header, record: &Record) {
        if self.best_full(record).is_some() {
            return;
        }
        let is_first = !self.has_launched.swap(true, Relaxed);
        let expected = self.quick().expected_time(header, record.bytes()).unwrap_or_default();
        let share = match (self.follows_trial, is_first) {
            (false, _) => SPECIALISING_SHARE,
            (true, true) => SHARE_AFTER_TRIAL,
            (true, false) => SHARE_WHEN_TUNING,
        };
        let is_outgrown =
            self.is_stand_in && self.specialised.get().is_none() && expected >= self.compile_time.mul_f32(share);
        let after_trial = || (is_outgrown && self.follows_trial).then(|| self.due_after_trial()).flatten();
        let outcome = if let Some((facts, open_fields)) = after_trial().or_else(|| self.due_before(record, expected)) {
            log(format_args!("kernel '{}' has much work ahead, so a full variant is ordered", self.kernel_name()));
            self.remember(&facts, open_fields);
            self.compile_full(facts, open_fields, Step::Variant)
        } else if is_outgrown {
            let compiled = self.linked.compile(self.kernel, &self.shape.facts(), Effort::Quick, Step::Variant);
            let variant = compiled.as_ref().map_or(&self.first, |compiled| &compiled.variant);
            self.specialised.get_or_init(|| Arc::clone(variant));
            compiled.map(drop)
        } else {
            Ok(())
        };
        if let Err(error) = outcome {
            log(error.sentence());
        }
    }

    fn best(&self, record: &Record) -> &dyn Variant {
        let Some(full) = self.best_full(record) else { return &**self.quick() };
        if !full.has_run.load(Relaxed) && !full.has_run.swap(true, Relaxed) {
            log(format_args!("kernel '{}' moves to a full variant", self.kernel_name()));
        }
        full.race.variant()
    }

    fn lap(&self, record: &Record, variant: &dyn Variant, items: u64, time: Duration) {
        let lap = Lap { items, time };
        let Some(full) = self.best_full(record) else { return self.first_pace.store(lap.pace().to_bits(), Relaxed) };
        match full.race.lap(variant, lap) {
            Some(Outcome::Wanted(schedule)) => {
                log(format_args!("kernel '{}' is still running, so a rival is ordered", self.kernel_name()));
                let (family, index) =
                    (self.this.clone(), self.all_full().take_while(|it| !std::ptr::eq(*it, full)).count());
                background::compile_last(move || family.upgrade().map_or(Ok(()), |it| it.enter_rival(index, schedule)));
            }
            Some(Outcome::Decided { challenger, has_won, standing }) => {
                let challenger = match challenger.as_deref() {
                    None => "the quick variant".into(),
                    Some("") => "the cost model's schedule".into(),
                    Some(schedule) => format!("the schedule '{schedule}'"),
                };
                let verdict = if has_won { "wins" } else { "loses" };
                log(format_args!("kernel '{}': {challenger} {verdict} its race", self.kernel_name()));
                cache::write(self.standing_key(&full.facts), move || {
                    postcard::to_stdvec(&standing).unwrap_or_default()
                });
            }
            None => {}
        }
    }

    fn charge(&self, record: &Record, time: Duration) {
        // A lost sample does no harm, and no launch may wait for a thread that a `fork` left behind.
        let Ok(mut profile) = self.profile.try_lock() else { return };
        let Some(profile) = profile.as_mut() else { return };
        let room = MOST_FULL_VARIANTS - self.all_full().count();
        let served = match self.best_full(record) {
            None => Served::Quickly,
            Some(full) if full.open_fields > 0 && room > 1 => Served::Partly,
            Some(_) => Served::Fully,
        };
        let is_hot = profile.observe(record.bytes(), time, served);
        if !is_hot && !profile.is_due_next_time() {
            return;
        }
        let mut facts = self.shape.facts();
        let open_fields = profile.fold(&mut facts, served, room > 1);
        if !is_hot {
            return self.remember(&facts, open_fields);
        }
        if profile.hopes_for_cache() && !cache::has(self.linked.key(self.kernel, &facts, Effort::Full)) {
            return profile.missed_cache();
        }
        log(format_args!("kernel '{}' is hot, so a full variant is ordered", self.kernel_name()));
        self.remember(&facts, open_fields);
        let (family, step) = (self.this.clone(), Step::BackgroundVariant);
        background::compile(move || family.upgrade().map_or(Ok(()), |it| it.compile_full(facts, open_fields, step)));
    }
}
