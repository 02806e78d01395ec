//! Adds a record up, into the tables that the terminal and the page both show.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use ochre_profile::journal::{Span, Step, Tally};
use serde::Serialize;

use super::idle::{self, Idle};
use super::memory::{self, Limits, Traffic};
use super::record::{Record, is_transfer};
use crate::measured::Measured;
use crate::words::{bytes, duration, fraction, percent, rate};

pub struct Summary<'a> {
    /// The busiest first, as are the kernels.
    pub devices: Vec<Device>,
    pub kernels: Vec<Kernel>,
    pub compiler: Table,
    /// The index in `kernels` for each device and subject.
    kernel_of: HashMap<(u32, u64), usize>,
    record: &'a Record,
}

pub struct Device {
    pub name: String,
    pub kernels: Table,
    pub transfers: Table,
    pub idle: Idle,
}

/// A kernel of one program on one device.
pub struct Kernel {
    /// With a number, if other programs have one of that name.
    pub name: String,
    pub device: u32,
    pub total: Span,
    /// The total of each form that ran, the longest first.
    pub forms: Vec<Span>,
    pub measured: Measured,
    /// What is known of the data that it moves.
    memory: Option<String>,
}

impl Kernel {
    /// What has been counted of the whole kernel.
    pub fn findings(&self) -> Vec<String> {
        let lanes = self.measured.lanes().map(|share| format!("{:.0}% of its lanes do work", 100.0 * share));
        lanes.into_iter().chain(self.memory.clone()).collect()
    }
}

#[derive(Serialize)]
pub struct Table {
    pub heads: &'static [&'static str],
    pub rows: Vec<Row>,
}

#[derive(Serialize)]
pub struct Row {
    pub cells: Vec<String>,
    pub share: f64,
    /// An index into the summary's kernels.
    pub kernel: Option<usize>,
}

/// One span for each key, with the longest total first.
pub fn totals<K: Ord>(spans: impl Iterator<Item = (K, Span)>) -> Vec<(K, Span)> {
    let mut totals = BTreeMap::<K, Span>::new();
    spans.for_each(|(key, span)| _ = totals.entry(key).and_modify(|total| total.absorb(&span)).or_insert(span));
    let mut totals = Vec::from_iter(totals);
    totals.sort_by_key(|(_, total)| Reverse(total.busy));
    totals
}

impl<'a> Summary<'a> {
    /// `threads` is how many the CPU device has.
    pub fn new(record: &'a Record, threads: usize) -> Summary<'a> {
        let subjects = totals(record.spans.iter().map(|&(_, span)| ((span.device, span.subject), span)));
        let (transfers, forms): (Vec<Span>, Vec<Span>) =
            subjects.into_iter().map(|(_, total)| total).partition(|total| is_transfer(total.subject));
        let devices = totals(transfers.iter().chain(&forms).map(|&total| (total.device, total)));
        let kernels = kernels(record, &forms, &devices, &mut Limits::new(threads));
        let keys = kernels
            .iter()
            .enumerate()
            .flat_map(|(index, kernel)| kernel.forms.iter().map(move |form| ((form.device, form.subject), index)));
        let kernel_of = keys.collect();
        let mut summary = Summary { devices: Vec::new(), kernels, compiler: compiler(record), kernel_of, record };
        summary.devices = devices.iter().map(|(_, total)| summary.device(total, &transfers)).collect();
        summary
    }

    pub fn kernel_of(&self, span: &Span) -> Option<usize> {
        self.kernel_of.get(&(span.device, span.subject)).copied()
    }

    fn device(&self, all: &Span, transfers: &[Span]) -> Device {
        let row = |name: String, total: &Span, kernel, more: &[String]| {
            let first = [name, total.count.to_string(), duration(total.busy), percent(total.busy, all.busy)];
            Row { cells: [&first, more].concat(), share: fraction(total.busy, all.busy), kernel }
        };
        let kernels = self.kernels.iter().enumerate().filter(|(_, kernel)| kernel.device == all.device);
        let kernels = kernels.map(|(index, Kernel { name, total, .. })| {
            let times = [total.busy / total.count.max(1), total.shortest, total.longest];
            row(name.clone(), total, Some(index), &times.map(duration))
        });
        let transfers = transfers.iter().filter(|total| total.device == all.device).map(|total| {
            let more = [bytes(total.amount), rate(total.amount, total.busy)];
            row(self.record.subject_name(total.subject), total, None, &more)
        });
        Device {
            name: self.record.device_name(all.device),
            kernels: Table {
                heads: &["kernel", "calls", "time", "share", "mean", "shortest", "longest"],
                rows: kernels.collect(),
            },
            transfers: Table {
                heads: &["transfer", "calls", "time", "share", "bytes", "rate"],
                rows: transfers.collect(),
            },
            idle: idle::of(self.record, all.device),
        }
    }
}

impl Device {
    pub fn idle_sentence(&self) -> String {
        let Idle { window, time, compiling } = self.idle;
        let share = percent(time, window);
        let idle =
            format!("idle for {} ({share}) of the {} from first to last command", duration(time), duration(window));
        if compiling == 0 { idle } else { format!("{idle}, {} of it for the compiler", duration(compiling)) }
    }
}

fn kernels(record: &Record, forms: &[Span], devices: &[(u32, Span)], limits: &mut Limits) -> Vec<Kernel> {
    let mut by_kernel = BTreeMap::<_, Vec<Span>>::new();
    for form in forms {
        let program = record.variant_of(form.subject).map(|variant| variant.program);
        by_kernel.entry((form.device, record.subject_name(form.subject), program)).or_default().push(*form);
    }
    let kernel = |((device, name, _), forms): (_, Vec<Span>)| {
        let mut total = forms[0];
        forms[1..].iter().for_each(|form| total.absorb(form));
        let tallies = tallies(record, &forms);
        let traffic = tallies.get(&0).and_then(|whole| Traffic::of(whole, &total, limits));
        let is_sampled = record.variant_of(total.subject).is_some_and(|variant| variant.is_sampled);
        let measured = Measured {
            lines: is_sampled.then(|| Measured::lines_of(&tallies)),
            share: devices.iter().find(|(id, _)| *id == device).map_or(0.0, |(_, all)| fraction(total.busy, all.busy)),
            waits_for_memory: traffic.as_ref().is_some_and(Traffic::is_near_the_limit),
        };
        let one_pass = || memory::one_pass(tallies.get(&0)?, record.variant_of(total.subject)?.memory_rate);
        let memory = traffic.as_ref().map(Traffic::sentence).or_else(one_pass);
        Kernel { name, device, total, forms, measured, memory }
    };
    let mut kernels: Vec<Kernel> = by_kernel.into_iter().map(kernel).collect();
    for alike in kernels.chunk_by_mut(|a, b| (a.device, &a.name) == (b.device, &b.name)).filter(|it| it.len() > 1) {
        alike.sort_by_key(|kernel| kernel.total.start);
        (1..).zip(alike).for_each(|(number, kernel)| kernel.name += &format!(" #{number}"));
    }
    kernels.sort_by_key(|kernel| Reverse(kernel.total.busy));
    kernels
}

/// Those of all the variants that these forms belong to, added up.
fn tallies(record: &Record, forms: &[Span]) -> BTreeMap<u64, Tally> {
    let variants = BTreeSet::from_iter(forms.iter().filter_map(|form| Some(record.variant_of(form.subject)?.id)));
    let mut all = BTreeMap::<u64, Tally>::new();
    for (&line, tally) in variants.iter().filter_map(|variant| record.tallies.get(variant)).flatten() {
        all.entry(line).or_default().absorb(tally);
    }
    all
}

pub fn step_name(step: Step) -> &'static str {
    match step {
        Step::Build => "build",
        Step::FailedBuild => "build that failed",
        Step::Variant => "variant, at a launch",
        Step::BackgroundVariant => "variant, in the background",
        Step::CachedVariant => "variant, from the cache",
        Step::Explain => "for this report",
    }
}

fn compiler(record: &Record) -> Table {
    let mut steps = BTreeMap::<Step, (u64, u64)>::new();
    for (_, it) in &record.compilations {
        let (count, time) = steps.entry(it.step).or_default();
        (*count, *time) = (*count + 1, *time + (it.end - it.start));
    }
    let all = steps.values().map(|(_, time)| time).sum();
    let row = |(step, (count, time)): (Step, (u64, u64))| Row {
        cells: vec![step_name(step).into(), count.to_string(), duration(time)],
        share: fraction(time, all),
        kernel: None,
    };
    Table { heads: &["compiler", "calls", "time"], rows: steps.into_iter().map(row).collect() }
}
