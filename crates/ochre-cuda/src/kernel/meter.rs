//! Times a few of a variant's launches. That finds its fastest form, and tells the runtime what the variant costs.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use ochre_device::{Launch, Result};
use ochre_os::{lock, log};

use super::function::CudaFunction;
use super::trials::Trials;
use crate::IS_HURRIED;
use crate::context::Current;
use crate::event::Interval;

/// A second of the GPU is worth this many of the one host core that compiles a better variant.
const GPU_WORTH: f64 = 8.0;
/// The nanoseconds that an empty kernel takes between two events, which no better code would save.
const OVERHEAD: f64 = 4000.0;
/// Launches are timed ever more rarely, down to one in this many.
const RAREST: usize = 1024;
/// A timed launch costs the host more, so a program that makes only a few has just the first timed.
const SECOND_TIMED: usize = 8;
/// The likeliest form runs so many launches, or so many nanoseconds, before the others get their turns. A short program
/// would not repay those.
const LAUNCHES_BEFORE_TRIALS: usize = 64;
const TIME_BEFORE_TRIALS: f64 = 100e6;

pub struct Meter(Mutex<State>);

struct Sample {
    interval: Interval,
    /// The form, if this is one of its trials.
    trial: Option<usize>,
    groups: f64,
}

struct State {
    /// The variant's own forms, and then perhaps the code that it follows.
    forms: Vec<Arc<CudaFunction>>,
    own_forms: usize,
    launches: usize,
    /// Those that are still running, oldest first.
    samples: VecDeque<Sample>,
    trials: Trials,
    fastest: usize,
    latest: usize,
    nanoseconds_per_group: Option<f64>,
    /// The groups that were launched before there was an estimate.
    uncharged_groups: f64,
}

impl State {
    /// Counts so many groups, and gives the time to charge, once there is an estimate.
    fn cost(&mut self, groups: f64) -> Option<Duration> {
        self.uncharged_groups += groups;
        let nanoseconds = self.nanoseconds_per_group? * std::mem::take(&mut self.uncharged_groups) * GPU_WORTH;
        Some(Duration::from_nanos(nanoseconds as u64))
    }

    fn report(&self, launch: &Launch) {
        for (form, function) in self.forms.iter().enumerate() {
            let (name, time, schedule) = (launch.kernel_name(), self.trials.score(form) / 1e3, function.schedule());
            let words = if form < self.own_forms { schedule.in_words() } else { "its first code".into() };
            let verdict = if form == self.fastest { ", and is kept" } else { "" };
            log(format_args!("kernel '{name}' with {words} ({schedule}) takes {time:.1} us{verdict}"));
        }
    }
}

fn groups(launch: &Launch) -> f64 {
    let header = launch.header();
    (0..3).map(|dim| (header.end_group[dim] - header.first_group[dim]) as f64).product()
}

impl Meter {
    /// The likeliest form comes first.
    pub fn new(forms: Vec<Arc<CudaFunction>>) -> Meter {
        Meter(Mutex::new(State {
            trials: Trials::new(forms.len(), *IS_HURRIED),
            own_forms: forms.len(),
            forms,
            launches: 0,
            samples: VecDeque::new(),
            fastest: 0,
            latest: 0,
            nanoseconds_per_group: None,
            uncharged_groups: 0.0,
        }))
    }

    /// Adds the code that this variant follows to its race, before the first launch.
    pub fn add_earlier(&self, earlier: &Meter) {
        let (function, mut state) = (earlier.latest().1, lock(&self.0));
        state.forms.push(function);
        state.trials = Trials::new(state.forms.len(), *IS_HURRIED);
    }

    /// The form that the latest launch ran in, with its number.
    pub fn latest(&self) -> (usize, Arc<CudaFunction>) {
        let state = lock(&self.0);
        (state.latest, Arc::clone(&state.forms[state.latest]))
    }

    /// Calls `start` with the form that is to run `launch`, and with whether to time it.
    pub fn measure(
        &self,
        cuda: &Current,
        launch: &Launch,
        start: impl FnOnce(&Arc<CudaFunction>, bool) -> Result<Option<Interval>>,
    ) -> Result<Option<Interval>> {
        let (groups, mut state) = (groups(launch), self.collect(cuda, launch)?);
        state.launches += 1;
        if state.launches == 1 && state.forms.len() > 1 {
            log(format_args!("kernel '{}' has several forms to race", launch.kernel_name()));
        }
        let time = state.nanoseconds_per_group.unwrap_or(0.0) * groups * state.launches as f64;
        let has_waited = state.launches > LAUNCHES_BEFORE_TRIALS || time > TIME_BEFORE_TRIALS || *IS_HURRIED;
        let trial = if has_waited { state.trials.start() } else { None };
        state.latest = trial.unwrap_or(state.fastest);
        let is_due = match state.launches {
            2..SECOND_TIMED => false,
            launches => launches.is_power_of_two() || launches.is_multiple_of(RAREST),
        };
        let is_timed = trial.is_some() || is_due && state.samples.is_empty();
        let (function, cost) = (Arc::clone(&state.forms[state.latest]), state.cost(groups));
        drop(state);

        let interval = start(&function, is_timed)?;
        if let Some(interval) = interval.as_ref().filter(|_| is_timed) {
            lock(&self.0).samples.push_back(Sample { interval: interval.clone(), trial, groups });
        }
        cost.into_iter().for_each(|time| launch.charge(time));
        Ok(interval)
    }

    /// The form to keep to, unless [`Meter::measure`] has one to time. If `has_run`, the launch is charged for.
    pub fn settled(&self, cuda: &Current, launch: &Launch, has_run: bool) -> Result<Option<Arc<CudaFunction>>> {
        let mut state = self.collect(cuda, launch)?;
        let is_settled = state.launches > 0 && state.trials.have_all_started();
        let function = is_settled.then(|| Arc::clone(&state.forms[state.fastest]));
        let cost = has_run.then(|| state.cost(groups(launch))).flatten();
        drop(state);
        cost.into_iter().for_each(|time| launch.charge(time));
        Ok(function)
    }

    fn collect(&self, cuda: &Current, launch: &Launch) -> Result<MutexGuard<'_, State>> {
        let mut state = lock(&self.0);
        while let Some(sample) = state.samples.front()
            && sample.interval.after.is_complete(cuda)?
        {
            let (trial, time) = (sample.trial, sample.interval.after.since(cuda, &sample.interval.before)? as f64);
            state.nanoseconds_per_group = Some((time - OVERHEAD).max(0.0) / sample.groups);
            state.samples.pop_front();
            if let Some(fastest) = trial.and_then(|form| state.trials.finish(form, time)) {
                state.fastest = fastest;
                state.report(launch);
            }
        }
        Ok(state)
    }
}
