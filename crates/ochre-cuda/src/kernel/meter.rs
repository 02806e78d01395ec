//! Estimates the time that a variant's launches take, from a few that are timed, and tells the runtime.

use std::sync::Mutex;
use std::time::Duration;

use ochre_runtime::Result;
use ochre_runtime::device::Launch;

use crate::context::Current;
use crate::fence::{Event, RawStream};

/// A second of the GPU is worth this many of the one host core that compiles a better variant.
const GPU_WORTH: f64 = 8.0;
/// The nanoseconds that an empty kernel takes between two events, which no better code would save.
const OVERHEAD: i64 = 8_000;
/// Launches are timed ever more rarely, down to one in this many.
const RAREST: u64 = 1024;

#[derive(Default)]
pub struct Meter(Mutex<State>);

#[derive(Default)]
struct State {
    launches: u64,
    /// A launch between two events, and its number of groups.
    sample: Option<(Event, Event, f64)>,
    nanoseconds_per_group: Option<f64>,
    /// The groups that were launched before there was an estimate.
    uncharged_groups: f64,
}

impl Meter {
    /// Calls `start`, which puts `launch` on the stream.
    pub fn measure(
        &self,
        cuda: &Current,
        stream: &RawStream,
        launch: &Launch,
        start: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let Ok(mut state) = self.0.try_lock() else { return start() };
        if let Some((before, after, groups)) = &state.sample
            && after.is_complete(cuda)?
        {
            state.nanoseconds_per_group = Some((after.since(cuda, before)? - OVERHEAD).max(0) as f64 / groups);
            state.sample = None;
        }
        let header = launch.header();
        let groups: f64 = (0..3).map(|dim| (header.end_group[dim] - header.first_group[dim]) as f64).product();
        state.launches += 1;
        if state.sample.is_none() && (state.launches.is_power_of_two() || state.launches.is_multiple_of(RAREST)) {
            let before = Event::record(cuda, stream, true)?;
            start()?;
            state.sample = Some((before, Event::record(cuda, stream, true)?, groups));
        } else {
            start()?;
        }
        state.uncharged_groups += groups;
        if let Some(each) = state.nanoseconds_per_group {
            let nanoseconds = std::mem::take(&mut state.uncharged_groups) * each * GPU_WORTH;
            drop(state);
            if nanoseconds > 0.0 {
                launch.charge(Duration::from_nanos(nanoseconds as u64));
            }
        }
        Ok(())
    }
}
