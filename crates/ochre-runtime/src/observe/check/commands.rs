//! Tells `ochre_check::order` what each command touches, and reports the clashes that it finds.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, OnceLock};

use ochre_check::order::{Clash, Footprint, History, Ticket, Touch};
use ochre_check::{CheckKind, Report};
use ochre_os::{PerProcess, lock};
use rustc_hash::FxBuildHasher;

use super::{calls, kinds};
use crate::observe::caller::Caller;
use crate::{Access, Event, Mem, Queue, Task, Use, cl};

/// The history of one memory: a buffer with its sub-buffers, or all of the host's.
pub(crate) type Memory = Arc<Mutex<History<About>>>;

/// The program's own memory and shared virtual memory, by address.
static HOST: PerProcess<Memory> = PerProcess::new(Memory::default);
/// Commands that a user event holds back, in the order of their calls.
static HELD_BACK: PerProcess<Mutex<Vec<HeldBack>>> = PerProcess::new(Mutex::default);

type HeldBack = (Arc<Ticket>, Vec<Entry>);

/// What a report says of a touch.
pub(crate) struct About {
    function: &'static str,
    /// With the name of the argument.
    kernel: Option<(String, String)>,
    caller: Option<Arc<Caller>>,
    is_host: bool,
}

/// The start or the end of a mapping, with the pointer that the program has.
#[derive(Clone, Copy)]
pub(crate) enum MapEdge {
    Map(u64),
    Unmap(u64),
}

struct Entry {
    memory: Memory,
    touch: Arc<Touch<About>>,
    edge: Option<MapEdge>,
}

/// Collects what one command touches.
pub struct Touches {
    entries: Vec<Entry>,
    /// The context has more than one queue, or one that is out of order.
    may_be_unordered: bool,
    caller: Option<Arc<Caller>>,
}

pub(crate) fn host_memory() -> &'static Memory {
    HOST.get()
}

pub(super) fn footprint(ranges: Vec<Range<u64>>, reads: bool, writes: bool) -> Footprint {
    Footprint {
        reads: if reads { ranges.clone() } else { Vec::new() },
        writes: if writes { ranges } else { Vec::new() },
    }
}

impl Touches {
    /// Whether what a command does to this memory could clash with anything.
    pub(super) fn matters(&self, memory: &Memory) -> bool {
        self.may_be_unordered && kinds().has(CheckKind::Order) || lock(memory).is_mapped()
    }

    /// For a command that reads or writes these runs of an object's bytes.
    pub(crate) fn add_object(&mut self, mem: &Mem, runs: impl Iterator<Item = Range<usize>>, writes: bool) {
        if let Some(memory) = mem.history() {
            self.push(memory, footprint(mem.places(runs), !writes, writes), None, None, None);
        }
    }

    /// As [`Touches::add_object`], for addresses of the program's own or of shared virtual memory.
    pub(crate) fn add_host(&mut self, runs: impl Iterator<Item = Range<u64>>, writes: bool) {
        self.push(host_memory(), footprint(runs.collect(), !writes, writes), None, None, None);
    }

    pub(crate) fn add_mapping(
        &mut self,
        mem: &Mem,
        runs: impl Iterator<Item = Range<usize>>,
        edge: MapEdge,
        writes: bool,
    ) {
        if let Some(memory) = mem.history() {
            let reads = matches!(edge, MapEdge::Map(_));
            self.push(memory, footprint(mem.places(runs), reads, writes), Some(edge), None, None);
        }
    }

    pub(super) fn push(
        &mut self,
        memory: &Memory,
        most: Footprint,
        edge: Option<MapEdge>,
        kernel: Option<(String, String)>,
        exact: Option<Arc<OnceLock<Footprint>>>,
    ) {
        if self.caller.is_none() && (matches!(edge, Some(MapEdge::Map(_))) || self.matters(memory)) {
            self.caller = Some(Arc::new(Caller::new()));
        }
        let is_host = Arc::ptr_eq(memory, host_memory());
        let about = About { function: calls::function(), kernel, caller: self.caller.clone(), is_host };
        self.entries.push(Entry { memory: Arc::clone(memory), touch: Arc::new(Touch { about, most, exact }), edge });
    }

    /// For a command whose writes cannot be followed. What it may write counts as initialised.
    pub(crate) fn add_use(&mut self, Use { mem, range, access }: Use<'_>) {
        if access != Access::Read {
            mem.define([range.clone()]);
        }
        if let Some(memory) = mem.history() {
            let most = footprint(mem.places([range]), access != Access::Overwrite, access != Access::Read);
            self.push(memory, most, None, None, None);
        }
    }
}

/// Gives a command its place in the order. Call it before the command can start.
#[inline(never)]
pub(crate) fn announce(queue: &Queue, command_type: u32, wait_list: &[Arc<Event>], task: &mut dyn Task) -> Arc<Ticket> {
    if command_type == cl::CL_COMMAND_NATIVE_KERNEL {
        super::unchecked("native kernels");
    }
    let may_be_unordered = queue.context().record.streams.load(Ordering::Relaxed) > 1;
    let mut touches = Touches { entries: Vec::new(), may_be_unordered, caller: None };
    task.touches(&mut touches);
    let after: Vec<&Ticket> =
        wait_list.iter().filter_map(|event| event.record.get().map(|record| &*record.0)).collect();
    let follows_all = wait_list.is_empty() && matches!(command_type, cl::CL_COMMAND_MARKER | cl::CL_COMMAND_BARRIER);
    let blocks = queue.is_in_order() || command_type == cl::CL_COMMAND_BARRIER;
    let ticket = lock(&queue.record.0).add(&after, follows_all, blocks);
    let mut held_back = lock(HELD_BACK.get());
    match ticket.runs() {
        Some(_) => settle(&ticket, &touches.entries),
        None => held_back.push((Arc::clone(&ticket), touches.entries)),
    }
    ticket
}

/// Call it before the commands that wait for the event can start.
pub(crate) fn set_user_event(event: &Ticket, succeeds: bool) {
    let mut held_back = lock(HELD_BACK.get());
    event.set_user_event(succeeds);
    for (ticket, entries) in held_back.extract_if(.., |(ticket, _)| ticket.runs().is_some()) {
        if ticket.runs() == Some(true) {
            settle(&ticket, &entries);
        }
    }
}

fn settle(ticket: &Arc<Ticket>, entries: &[Entry]) {
    for Entry { memory, touch, edge } in entries {
        let mut history = lock(memory);
        match *edge {
            _ if !kinds().has(CheckKind::Mapped) => {}
            None => history.add_beside_mappings(touch),
            Some(MapEdge::Map(pointer)) => history.map(pointer, touch),
            Some(MapEdge::Unmap(pointer)) => history.unmap(pointer),
        }
        if kinds().has(CheckKind::Order) {
            history.add(ticket, touch);
        }
        drop(history);
        review(memory);
    }
}

/// Reports the clashes that are certain by now.
pub(super) fn review(memory: &Memory) {
    let clashes = lock(memory).clashes();
    for clash in &clashes {
        let key = clash.touches.each_ref().map(|touch| {
            let About { function, kernel, caller, .. } = &touch.about;
            FxBuildHasher.hash_one((function, kernel, caller.as_ref().map(|caller| &caller.site)))
        });
        super::report(FxBuildHasher.hash_one((key.iter().min(), key.iter().max(), clash.is_mapped)), 1, &|| {
            describe(clash)
        });
        super::flush();
    }
}

fn describe(Clash { touches, is_mapped, bytes, writes }: &Clash<About>) -> Report {
    let [earlier, later] = touches.each_ref().map(|touch| &touch.about);
    let [first, second] = [earlier, later].map(|about| match &about.kernel {
        Some((kernel, argument)) => format!("kernel '{kernel}' (argument '{argument}')"),
        None => about.function.to_owned(),
    });
    let [first_verb, verb] = writes.map(|writes| if writes { "writes" } else { "reads" });
    let what = match later.is_host {
        true => format!("{} bytes of the program's memory at {:#x}", bytes.end - bytes.start, bytes.start),
        false => format!("bytes {} to {} of a memory object", bytes.start, bytes.end - 1),
    };
    let mut report = if *is_mapped {
        let purpose = if writes[0] { "writing" } else { "reading" };
        let mut report =
            Report::new(CheckKind::Mapped, format!("{second} {verb} {what} while they are mapped for {purpose}"));
        report.notes.push("enqueue clEnqueueUnmapMemObject before this command".into());
        report
    } else {
        let mut report = Report::new(
            CheckKind::Order,
            format!("{second} {verb} {what}, with no order after {first}, which {first_verb} them"),
        );
        report
            .notes
            .push("put the earlier command's event in the later one's wait list, or wait for it on the host".into());
        report
    };
    let labels = ["enqueued here", if *is_mapped { "mapped here" } else { "the earlier command was enqueued here" }];
    let places = [later, earlier].into_iter().zip(labels);
    report.places.extend(places.map_while(|(about, label)| about.caller.as_ref()?.place(label)));
    (report.kernel, report.object) = later.kernel.clone().or_else(|| earlier.kernel.clone()).unzip();
    Report { function: Some(later.function.into()), ..report }
}
