//! Runs a launch: alone if it is short, and else with the pool.

use std::ops::Range;
use std::sync::Mutex;
use std::time::Duration;

use ochre_device::{Launch, Result, compilers};
use ochre_os::{lock, now};

use crate::cores::compute_units;
use crate::division::Division;
use crate::loaded::{Loaded, TIME_PER_THREAD, TRIVIAL_SAMPLE, group_size};
use crate::pool;
use crate::runner::GroupRunner;

/// The most that all work-items of a quick launch may run together: about a millisecond's worth, without vectors.
const QUICK_INSTRUCTIONS: u64 = 1 << 20;

// Times are in nanoseconds.

/// Timing a launch this short would add much to it, so one in [`TRIVIAL_SAMPLE`] stands for the others.
const TRIVIAL_TIME: u64 = 500;
/// About how long a thread waits for a processor that it shares.
const TIME_SLICE: u64 = 3_000_000;

/// Whether earlier launches suggest that this one needs no second thread.
pub fn seems_quick(launch: &Launch) -> bool {
    let code = Loaded::best(launch);
    code.seems_quick(code.items(launch))
}

/// Whether a launch seems quick, and is also proved not to be long whatever its data.
pub fn is_quick(launch: &Launch) -> bool {
    let code = Loaded::best(launch);
    let items = code.items(launch);
    let per_item = || code.artifact.length.as_ref()?.per_item(launch.header(), launch.record());
    code.seems_quick(items) && per_item().is_some_and(|per_item| per_item.saturating_mul(items) <= QUICK_INSTRUCTIONS)
}

/// # Safety
///
/// The memory that the record names is valid.
pub unsafe fn run(launch: &Launch, units: &Range<u32>) -> Result<()> {
    let code = Loaded::best(launch);
    let grid = code.grid(launch);
    let (groups, items) = (grid.groups(), grid.groups() * group_size(launch.header()));
    let most_slots = groups.min(units.len() as u64);
    let mut estimate = code.estimate(items).filter(|_| !code.artifact.groups_wait);
    let mut runner = GroupRunner::new(launch, code)?;
    let (mut done, mut time) = (0, 0);

    let is_trivial = groups == 1 && estimate.is_some_and(|time| time < TRIVIAL_TIME);
    if is_trivial && !code.samples_trivial_launch() {
        // SAFETY: the caller's promise.
        unsafe { runner.run(grid, 0..1) };
        return Ok(());
    }
    if groups == 1 || estimate.is_some_and(|time| time < 2 * TIME_PER_THREAD) {
        // New arguments may have made the kernel slow, so try a part before giving up on help.
        let (start, part) = (now(), if most_slots > 1 { groups.div_ceil(8) } else { groups });
        // SAFETY: the caller's promise.
        unsafe { runner.run(grid, 0..part) };
        (done, time) = (part, now() - start);
        estimate = Some((time / part).saturating_mul(groups - part));
        if done < groups && estimate < Some(4 * TIME_PER_THREAD) {
            // SAFETY: the caller's promise.
            unsafe { runner.run(grid, part..groups) };
            (done, time) = (groups, now() - start);
        }
    }
    let mut uncharged = if is_trivial { time * TRIVIAL_SAMPLE } else { time };
    if done < groups {
        let slots = estimate.map_or(most_slots, |time| useful_slots(time, most_slots)) as usize;
        let division = Division::new(launch, code, done..groups, slots, estimate);
        let runner = Mutex::new(runner);
        let help = |share| {
            // A thread that finds no memory leaves the work to the others.
            if let Ok(mut runner) = GroupRunner::new(launch, code) {
                // SAFETY: the caller's promise.
                unsafe { division.work(share, &mut runner, || ()) };
            }
        };
        pool::share(units, slots, &|slot| {
            if slot.index() > 0 {
                return help(slot.index());
            }
            // A group may wait for as many others as there are compute units, and a worker that is busy with another
            // launch may be waiting for this one. So new threads take the places of such workers.
            if code.artifact.groups_wait
                && let busy @ 1.. = slot.give_up_on_busy_workers()
            {
                ochre_os::in_parallel("ochre-worker", 1 + busy, &|| help(0));
            }
            // SAFETY: the caller's promise.
            unsafe { division.work(0, &mut lock(&runner), || slot.recruit()) };
        });
        time += division.time.into_inner();
        uncharged += division.uncharged.into_inner();
    }
    code.learn(items, time);
    // A longer launch has reported its laps as it went, and may have changed its code between them.
    if !is_trivial && uncharged == time {
        launch.report_lap(code, items, Duration::from_nanos(time));
    }
    launch.charge(Duration::from_nanos(uncharged));
    Ok(())
}

/// The threads for work of this length. One that shared a processor with a compiler would hold a short launch up.
fn useful_slots(time: u64, most: u64) -> u64 {
    let taken = if time / most < TIME_SLICE { compilers::count() } else { 0 };
    let free = compute_units().saturating_sub(taken).max(1);
    (time / TIME_PER_THREAD).clamp(1, most.min(free.into()))
}
