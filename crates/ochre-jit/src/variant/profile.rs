//! Watches a family's launches to learn when better code would pay, and which values it can take for constants.
//!
//! Code is compiled once it has been missed for about as long as compiling it takes.

use std::mem::offset_of;
use std::ops::Range;
use std::sync::LazyLock;
use std::time::Duration;

use ochre_ir::launch::{Facts, Header, Image};
use ochre_ir::{Function, Kernel, Module, Op, ParamKind, Value};

/// Less time than this is never worth a thread.
const LEAST_PATIENCE: Duration = Duration::from_millis(3);
/// Full effort takes about this many times as long as quick effort.
const FULL_OVER_QUICK: u32 = 3;
/// A kernel that has run so many times is likely to run many more, so it need only have used this share of the time.
const MANY_RUNS: u32 = 10;
const PATIENCE_SHARE: f32 = 0.4;
/// A launch waits for a compilation if it would take this share of that time by itself.
const LONG_LAUNCH_SHARE: f32 = 0.55;
/// A kernel that takes longer to compile has many branches, of which nobody can tell how few a launch will take.
const LONGEST_WAIT: Duration = Duration::from_millis(1000);
/// Values that have changed before must hold for this many times a compilation before they are folded.
const STREAK_OVER_FULL: u32 = 10;
const LEAST_STREAK: Duration = Duration::from_millis(100);
/// Larger arguments are tables rather than parameters.
const LARGEST_FOLDED_ARGUMENT: u32 = 256;

/// `OCHRE_HOT` makes a kernel hot as soon as it has run at all, so that tests reach its full variant cheaply.
static IS_HOT_AT_ONCE: LazyLock<bool> = LazyLock::new(|| ochre_os::switch_is_on("OCHRE_HOT"));

/// How good the best variant for a launch is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Served {
    Quickly,
    /// With full effort, but with values left open.
    Partly,
    Fully,
}

/// Bytes of the record that are folded together or not at all.
struct Field {
    bytes: Range<usize>,
    has_changed: bool,
}

pub(super) struct ValueProfile {
    /// In rising order.
    fields: Vec<Field>,
    /// The record of the latest launch; empty before the first.
    latest: Vec<u8>,
    /// Time in the quick variant, and time in partly folded ones since a value last changed.
    quick_time: Duration,
    streak: Duration,
    runs: u32,
    compile_time: Duration,
    compiling: bool,
    is_remembered: bool,
    /// The last variant came from the disk cache, so the next may cost as little.
    hopes_for_cache: bool,
}

impl ValueProfile {
    pub fn new(
        module: &Module,
        kernel: &Kernel,
        fixed: &Facts,
        quick_compile_time: Duration,
        cached: bool,
    ) -> ValueProfile {
        let mut fields = header_fields();
        fields.retain(|&(offset, _)| fixed.read(offset, 1).is_none());
        fields.extend(argument_fields(&module.functions[kernel.entry], kernel));
        ValueProfile { hopes_for_cache: cached, ..ValueProfile::of(fields, quick_compile_time * FULL_OVER_QUICK) }
    }

    fn of(mut fields: Vec<(u32, u32)>, compile_time: Duration) -> ValueProfile {
        fields.sort_unstable();
        let field = |(offset, size)| Field { bytes: offset as usize..(offset + size) as usize, has_changed: false };
        ValueProfile {
            fields: fields.into_iter().map(field).collect(),
            latest: Vec::new(),
            quick_time: Duration::ZERO,
            streak: Duration::ZERO,
            runs: 0,
            compile_time,
            compiling: false,
            is_remembered: false,
            hopes_for_cache: false,
        }
    }

    pub fn note_values(&mut self, record: &[u8]) {
        if self.latest.is_empty() {
            self.latest = record.to_vec();
        } else if self.latest != record {
            for field in &mut self.fields {
                if self.latest[field.bytes.clone()] != record[field.bytes.clone()] {
                    field.has_changed = true;
                    self.streak = Duration::ZERO;
                }
            }
            self.latest.copy_from_slice(record);
        }
    }

    /// Takes a launch that is about to be enqueued on quick code. If the answer is yes, the caller compiles at once.
    pub fn foresee(&mut self, record: &[u8], expected: Duration) -> bool {
        self.note_values(record);
        self.compile_time <= LONGEST_WAIT
            && expected >= self.compile_time.mul_f32(LONG_LAUNCH_SHARE).max(LEAST_PATIENCE)
            && self.begin_compiling()
    }

    /// Whether no other compilation is under way.
    pub fn begin_compiling(&mut self) -> bool {
        !std::mem::replace(&mut self.compiling, true)
    }

    /// Counts time that a launch has used. If the answer is yes, the caller compiles what [`ValueProfile::fold`] gives.
    pub fn observe(&mut self, record: &[u8], time: Duration, served: Served) -> bool {
        self.note_values(record);
        let cost = if self.hopes_for_cache { Duration::ZERO } else { self.compile_time };
        self.runs = self.runs.saturating_add(1);
        let share = if self.runs < MANY_RUNS { 1.0 } else { PATIENCE_SHARE };
        let (spent, patience) = match served {
            Served::Quickly if *IS_HOT_AT_ONCE => (&mut self.quick_time, Duration::ZERO),
            Served::Quickly => (&mut self.quick_time, cost.mul_f32(share).max(LEAST_PATIENCE)),
            Served::Partly => (&mut self.streak, (cost * STREAK_OVER_FULL).max(LEAST_STREAK)),
            Served::Fully => return false,
        };
        *spent += time;
        *spent >= patience && self.begin_compiling()
    }

    /// Says yes once, when as much time on quick code in one more process would repay full effort.
    pub fn is_due_next_time(&mut self) -> bool {
        self.quick_time >= self.compile_time.mul_f32(PATIENCE_SHARE).max(LEAST_PATIENCE)
            && !std::mem::replace(&mut self.is_remembered, true)
    }

    /// Fixes the latest launch's values that look constant, if `any` may be. Returns how many fields stay open.
    pub fn fold(&self, facts: &mut Facts, served: Served, any: bool) -> usize {
        let folded = || self.fields.iter().filter(|field| any && (served == Served::Partly || !field.has_changed));
        // Neighbours make one run, which is checked at one go.
        let mut runs: Vec<Range<usize>> = Vec::new();
        for field in folded() {
            match runs.last_mut() {
                Some(run) if run.end == field.bytes.start => run.end = field.bytes.end,
                _ => runs.push(field.bytes.clone()),
            }
        }
        runs.into_iter().for_each(|run| facts.fix(run.start as u32, &self.latest[run]));
        self.fields.len() - folded().count()
    }

    pub fn hopes_for_cache(&self) -> bool {
        self.hopes_for_cache
    }

    /// Takes back the last yes of [`ValueProfile::observe`], which counted on the cache.
    pub fn missed_cache(&mut self) {
        (self.hopes_for_cache, self.compiling) = (false, false);
    }

    pub fn compiled(&mut self, time: Duration, cached: bool) {
        (self.quick_time, self.streak) = (Duration::ZERO, Duration::ZERO);
        (self.compile_time, self.compiling, self.hopes_for_cache) = (time, false, cached);
    }
}

/// Each field's offset and size.
fn header_fields() -> Vec<(u32, u32)> {
    let arrays =
        [Header::GLOBAL_OFFSET, Header::GLOBAL_SIZE, Header::NUM_GROUPS, Header::FIRST_GROUP, Header::END_GROUP];
    let mut fields: Vec<_> = arrays.into_iter().flat_map(|array| [0, 8, 16].map(|at| (array + at, 8))).collect();
    fields.extend([(Header::LOCAL_SIZE, Header::WORK_DIM - Header::LOCAL_SIZE), (Header::LOCAL_ARGUMENTS_SIZE, 4)]);
    fields
}

/// Integers, small structs, and the sizes of images and local arguments. A known float rarely saves an instruction.
fn argument_fields(entry: &Function, kernel: &Kernel) -> Vec<(u32, u32)> {
    let float_loads = entry.values.values().filter(|value| matches!(value.op, Op::Load(_)) && value.ty.is_float());
    let floats: Vec<_> = float_loads.filter_map(|load| record_offset(entry, load.args[0])).collect();
    let (pitch, order) = (offset_of!(Image, row_pitch) as u32, offset_of!(Image, channel_order) as u32);
    let fields = kernel.params.iter().filter_map(|param| match param.kind {
        ParamKind::Value if floats.contains(&param.offset.into()) || param.size > LARGEST_FOLDED_ARGUMENT => None,
        ParamKind::Value | ParamKind::Local => Some((param.offset, param.size)),
        ParamKind::Image(..) => Some((param.offset + pitch, order - pitch)),
        ParamKind::Buffer(_) | ParamKind::Sampler | ParamKind::Pipe(..) | ParamKind::Queue => None,
    });
    fields.filter(|&(_, size)| size > 0).collect()
}

fn record_offset(entry: &Function, pointer: Value) -> Option<u64> {
    let pointer = &entry.values[pointer];
    match pointer.op {
        Op::Launch => Some(0),
        Op::PtrAdd => record_offset(entry, pointer.args[0])?.checked_add(entry.as_constant(pointer.args[1])?),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    fn folded(profile: &ValueProfile, served: Served, any: bool) -> (Vec<(u32, Vec<u8>)>, usize) {
        let mut facts = Facts::default();
        let open = profile.fold(&mut facts, served, any);
        (facts.fixed().map(|(offset, bytes)| (offset, bytes.to_vec())).collect(), open)
    }

    #[test]
    fn the_cache_is_tried_early_and_the_compiler_is_not() {
        let mut profile = ValueProfile { hopes_for_cache: true, ..ValueProfile::of(Vec::new(), 100 * MS) };
        assert!(profile.observe(&[0], 4 * MS, Served::Quickly));
        profile.missed_cache();
        assert!(!profile.observe(&[0], 90 * MS, Served::Quickly));
        assert!(profile.observe(&[0], 7 * MS, Served::Quickly));
    }

    #[test]
    fn many_short_launches_are_hot_sooner_than_a_few_long_ones() {
        let until_hot = |launch: Duration| {
            let mut profile = ValueProfile::of(Vec::new(), 100 * MS);
            launch * (1..).find(|_| profile.observe(&[0], launch, Served::Quickly)).unwrap()
        };
        assert_eq!([30 * MS, 3 * MS].map(until_hot), [120 * MS, 42 * MS]);
    }

    #[test]
    fn only_a_long_launch_waits_for_full_effort_and_values_seen_to_change_stay_open() {
        let mut profile = ValueProfile::of(vec![(0, 1), (1, 1)], 100 * MS);
        assert!(!profile.foresee(&[7, 1], 50 * MS));
        assert!(profile.foresee(&[7, 2], 60 * MS));
        assert!(!profile.foresee(&[7, 3], 60 * MS), "one compilation at a time");
        assert_eq!(folded(&profile, Served::Quickly, true), (vec![(0, vec![7])], 1));
        assert!(!ValueProfile::of(Vec::new(), 2 * LONGEST_WAIT).foresee(&[0], 100 * LONGEST_WAIT));
    }

    #[test]
    fn a_value_that_changes_stays_open_until_it_has_held_for_long() {
        let mut profile = ValueProfile::of(vec![(0, 1), (1, 1), (2, 1)], 10 * MS);
        let due: Vec<_> = (0..4).map(|step| profile.observe(&[7, 8, step, step], 4 * MS, Served::Quickly)).collect();
        assert_eq!(due, [false, false, true, false]);
        assert_eq!(folded(&profile, Served::Quickly, true), (vec![(0, vec![7, 8])], 1));
        assert_eq!(folded(&profile, Served::Quickly, false), (vec![], 3));
        profile.compiled(20 * MS, false);

        assert!((0..100).all(|step| !profile.observe(&[7, 8, step, 0], 150 * MS, Served::Partly)));
        // The last byte is no field, so it does not end the streak.
        assert!(profile.observe(&[7, 8, 99, 1], 150 * MS, Served::Partly));
        assert_eq!(folded(&profile, Served::Partly, true), (vec![(0, vec![7, 8, 99])], 0));
    }
}
