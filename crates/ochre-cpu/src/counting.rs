//! Counts, for the profiler, how many lanes have work and how many bytes are moved.
//!
//! Counting in the code that is being timed would change its times. So a second variant is compiled, in which each
//! block calls the host, and that runs a few groups from a random place now and then. All variants give the same bits.

use std::any::Any;
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use ochre_device::running::{CountSink, SourceLine, WorkCount};
use ochre_device::{Request, Variant};
use ochre_ir::analysis::neighbours::moved_type;
use ochre_ir::analysis::{Cfg, instructions};
use ochre_ir::{Block, Effort, Function, HostFunction, Module, Op, Space, Type};
use ochre_os::now;
use ochre_simd::{Schedule, Tiling};

use crate::compile::Compiler;
use crate::loaded::Loaded;

// Times are in nanoseconds.

/// Counting may take one part in so many of a variant's time. The first turn comes sooner, since the variant may not last.
const TIME_SHARE: u64 = 100;
const FIRST_TIME_SHARE: u64 = 20;
/// Each turn of counting takes about so long, if its groups are short enough.
const TURN: u64 = 200_000;
/// How many times slower than the variant the counting code is taken to be, until it has run.
const GUESSED_SLOWDOWN: u64 = 20;

thread_local! {
    /// For each block: the lanes that have had work there, and all lanes.
    static COUNTS: RefCell<Vec<[u64; 2]>> = const { RefCell::new(Vec::new()) };
}

pub struct Counter {
    code: Loaded,
    blocks: Vec<CountedBlock>,
    budget: Mutex<Budget>,
    report: CountSink,
}

/// What a work-item does in one block.
#[derive(Default)]
struct CountedBlock {
    /// How many instructions each line has here.
    lines: HashMap<SourceLine, u64>,
    bytes_read: u64,
    bytes_written: u64,
    input_bytes: u64,
}

#[derive(Default)]
struct Budget {
    /// The time that counting has earned, and not yet spent. It is negative after a turn that ran over.
    credit: i64,
    /// What counting one group takes; 0 before anything has run.
    per_group: u64,
    is_measured: bool,
}

/// Compiles the code that counts for a variant.
pub fn attach(
    compiler: &Compiler,
    request: Request<'_>,
    variant: &dyn Variant,
    report: CountSink,
) -> Result<(), String> {
    // Groups that wait for each other spend their time in ways that no count explains.
    let Some(loaded) = (variant as &dyn Any).downcast_ref::<Loaded>().filter(|it| !it.groups_wait()) else {
        return Ok(());
    };
    let schedule = Schedule { tiles: vec![Tiling::Plain], ..loaded.schedule().parse()? }.to_string();
    let (request, mut blocks) = (Request { effort: Effort::Quick, schedule: &schedule, ..request }, Vec::new());
    let code = crate::load(compiler.compile_changed(request, |module| blocks = add_calls(module))?)?;
    let budget = Mutex::new(Budget { credit: TURN as i64, ..Budget::default() });
    loaded.counter.get_or_init(|| Box::new(Counter { code, blocks, budget, report }));
    Ok(())
}

fn add_calls(module: &mut Module) -> Vec<CountedBlock> {
    let (files, mut blocks): (Vec<Arc<str>>, _) =
        (module.files.values().map(|it| it.as_str().into()).collect(), Vec::new());
    let written = written_classes(module);
    for id in module.functions.keys() {
        for &block in Cfg::new(&module.functions[id]).order() {
            let counted = describe(module, &files, &written, &module.functions[id], block);
            let function = &mut module.functions[id];
            let words =
                [count as HostFunction as usize, blocks.len()].map(|word| function.constant(Type::I64, word as u64));
            let call = function.add_value(Op::Notify, Type::I64, &words);
            function[block].body.push(call);
            blocks.push(counted);
        }
    }
    blocks
}

/// The alias classes that stores may touch. Class 0 may be any object.
fn written_classes(module: &Module) -> HashSet<u16> {
    let operations = module
        .functions
        .values()
        .flat_map(|function| instructions(function).into_iter().map(|value| function[value].op));
    let classes = operations.filter_map(|op| if let Op::Store(access) = op { Some(access.alias_class) } else { None });
    classes.chain([0]).collect()
}

fn describe(
    module: &Module,
    files: &[Arc<str>],
    written_classes: &HashSet<u16>,
    function: &Function,
    block: Block,
) -> CountedBlock {
    let mut counted = CountedBlock::default();
    for &value in &function[block].body {
        let data = &function[value];
        if let Some(at) = module.location(data.position) {
            let file = Arc::clone(&files[at.file.as_u32() as usize]);
            *counted.lines.entry(SourceLine { file, line: at.line }).or_default() += 1;
        }
        let bytes = |argument: usize, size: u64| match function.ty(data.args[argument]).space() {
            Some(Space::Global | Space::Constant | Space::Generic) => size,
            _ => 0,
        };
        let moved = || bytes(0, moved_type(function, value).bytes());
        let (read, written) = match data.op {
            Op::Load(_) => (moved(), 0),
            Op::Store(_) => (0, moved()),
            Op::Atomic { .. } => (moved(), moved()),
            Op::Copy { bytes: size, .. } => (bytes(1, size.into()), bytes(0, size.into())),
            Op::Zero { bytes: size, .. } => (0, bytes(0, size.into())),
            _ => (0, 0),
        };
        (counted.bytes_read, counted.bytes_written) = (counted.bytes_read + read, counted.bytes_written + written);
        if matches!(data.op, Op::Load(access) if !written_classes.contains(&access.alias_class)) {
            counted.input_bytes += read;
        }
    }
    counted
}

/// # Safety
///
/// `words` holds the number of a block for each lane.
unsafe extern "C" fn count(words: *mut u64, lanes: u32, mask: u32) {
    // SAFETY: the caller's promise, and some lane has work.
    let block = unsafe { *words.add(mask.trailing_zeros() as usize) } as usize;
    let _ = COUNTS.try_with(|counts| {
        if let Some([active, all]) = counts.borrow_mut().get_mut(block) {
            (*active, *all) = (*active + u64::from(mask.count_ones()), *all + u64::from(lanes));
        }
    });
}

impl Counter {
    /// Has `run` run all the groups: with the counting code where it is given that. `least` groups fill a vector.
    pub fn divide(
        &self,
        groups: Range<u64>,
        least: u64,
        group_size: u64,
        mut run: impl FnMut(Range<u64>, Option<&Loaded>),
    ) {
        let (start, counted) = (now(), self.choose(&groups, least));
        run(groups.start..counted.start, None);
        let spent = if counted.is_empty() { 0 } else { self.take_turn(&counted, group_size, &mut run) };
        run(counted.end..groups.end, None);
        let time = now() - start - spent;
        let mut budget = ochre_os::lock(&self.budget);
        let earned = time / if budget.is_measured { TIME_SHARE } else { FIRST_TIME_SHARE };
        // Code that has long been cheap must not count for long at one go.
        budget.credit = (budget.credit + earned as i64).min((least * budget.per_group).max(2 * TURN) as i64);
        if !budget.is_measured {
            budget.per_group = (GUESSED_SLOWDOWN * time / (groups.end - groups.start).max(1)).max(1);
        }
    }

    /// The groups that are to be counted: none, unless the time for them has been earned.
    fn choose(&self, groups: &Range<u64>, least: u64) -> Range<u64> {
        let (mut budget, size) = (ochre_os::lock(&self.budget), groups.end - groups.start);
        let wanted = (TURN / budget.per_group.max(1) / least).max(1) * least;
        let (count, cost) = (wanted.min(size), wanted.min(size) * budget.per_group);
        if budget.per_group == 0 || budget.credit < cost.max(TURN) as i64 {
            return groups.end..groups.end;
        }
        budget.credit -= cost as i64;
        let first = groups.start + fastrand::u64(..=size - count) / least * least;
        first..first + count
    }

    /// Returns the time that it took.
    fn take_turn(
        &self,
        groups: &Range<u64>,
        group_size: u64,
        run: &mut impl FnMut(Range<u64>, Option<&Loaded>),
    ) -> u64 {
        let (start, count) = (now(), groups.end - groups.start);
        let _ = COUNTS.try_with(|counts| counts.replace(vec![[0; 2]; self.blocks.len()]));
        run(groups.clone(), Some(&self.code));
        let counts = COUNTS.try_with(RefCell::take).unwrap_or_default();
        let mut work = WorkCount { items: count * group_size, ..WorkCount::default() };
        for (block, &[active, all]) in self.blocks.iter().zip(&counts).filter(|(_, [_, all])| *all > 0) {
            work.bytes_read += active * block.bytes_read;
            work.bytes_written += active * block.bytes_written;
            work.input_bytes += active * block.input_bytes;
            work.lanes.extend(block.lines.iter().map(|(line, weight)| (line.clone(), weight * active, weight * all)));
        }
        (self.report)(&work);
        let (time, mut budget) = (now() - start, ochre_os::lock(&self.budget));
        budget.credit += (count * budget.per_group) as i64 - time as i64;
        (budget.per_group, budget.is_measured) = ((time / count).max(1), true);
        time
    }
}
