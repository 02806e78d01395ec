//! Finds commands that touch the same memory with no order between them, and those that touch what is mapped.
//!
//! The order is the one that the program asked for, whatever happened in this run. Commands lie on *chains*, and each
//! has a vector clock over them. What the host has seen complete comes before all that it does later.

use std::ops::Range;
use std::sync::atomic::{AtomicI8, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

/// Further commands of an out-of-order queue share chains, which can only hide a fault.
const MOST_CHAINS: usize = 256;
/// How many accesses of unfinished commands are remembered for one memory.
const MOST_REMEMBERED: usize = 64;

/// The last command of a chain that the host knows to be complete.
type Chain = Arc<AtomicU64>;

/// A user event's status: 0 until it is set, then 1, or -1 for an error.
type Gate = Arc<AtomicI8>;

/// A command's or a user event's place in the order.
#[derive(Default)]
pub struct Ticket {
    own: Option<(Chain, u64)>,
    /// The last command of each chain that this one is, or follows.
    clock: Vec<(Chain, u64)>,
    /// The user events that hold it back.
    gates: Vec<Gate>,
}

impl Ticket {
    pub fn of_user_event() -> Ticket {
        Ticket { gates: vec![Gate::default()], ..Ticket::default() }
    }

    pub fn set_user_event(&self, succeeds: bool) {
        self.gates.iter().for_each(|gate| gate.store(if succeeds { 1 } else { -1 }, Ordering::Relaxed));
    }

    /// Whether the command will run. `None` while a user event holds it back.
    pub fn runs(&self) -> Option<bool> {
        let statuses = || self.gates.iter().map(|gate| gate.load(Ordering::Relaxed));
        statuses().all(|status| status != 0).then(|| statuses().all(|status| status > 0))
    }

    /// The host has seen that the command is complete.
    pub fn observe(&self) {
        self.clock.iter().for_each(|(chain, step)| _ = chain.fetch_max(*step, Ordering::Relaxed));
    }

    fn is_observed(&self) -> bool {
        self.own.as_ref().is_none_or(|(chain, step)| chain.load(Ordering::Relaxed) >= *step)
    }

    fn follows(&self, other: &Ticket) -> bool {
        let Some((chain, step)) = other.own.as_ref().filter(|_| !other.is_observed()) else { return true };
        self.clock.iter().any(|(own, last)| Arc::ptr_eq(own, chain) && last >= step)
    }

    fn advance(&mut self, chain: &Chain, step: u64) {
        match self.clock.iter_mut().find(|(own, _)| Arc::ptr_eq(own, chain)) {
            Some((_, last)) => *last = step.max(*last),
            None => self.clock.push((Arc::clone(chain), step)),
        }
    }

    fn join(&mut self, other: &Ticket) {
        for (chain, step) in other.clock.iter().filter(|(chain, step)| chain.load(Ordering::Relaxed) < *step) {
            self.advance(chain, *step);
        }
        for gate in other.gates.iter().filter(|gate| gate.load(Ordering::Relaxed) == 0) {
            if !self.gates.iter().any(|own| Arc::ptr_eq(own, gate)) {
                self.gates.push(Arc::clone(gate));
            }
        }
    }
}

/// The order within one queue.
#[derive(Default)]
pub struct Line {
    /// The last command of each chain.
    tails: Vec<Arc<Ticket>>,
    barrier: Option<Arc<Ticket>>,
}

impl Line {
    /// Adds a command that follows `after`, and with `follows_all` every earlier one. If it `blocks`, every later one
    /// follows it.
    pub fn add(&mut self, after: &[&Ticket], follows_all: bool, blocks: bool) -> Arc<Ticket> {
        let mut ticket = Ticket::default();
        let earlier = self.tails.iter().filter(|_| follows_all).chain(&self.barrier).map(|tail| &**tail);
        after.iter().copied().chain(earlier).for_each(|other| ticket.join(other));
        let free = self.tails.iter().position(|tail| ticket.follows(tail));
        let at = free.unwrap_or(self.tails.len().min(MOST_CHAINS - 1));
        let tail = self.tails.get(at);
        tail.inspect(|tail| ticket.join(tail));
        let (chain, step) = tail.and_then(|tail| tail.own.clone()).unwrap_or_default();
        ticket.advance(&chain, step + 1);
        ticket.own = Some((chain, step + 1));
        let ticket = Arc::new(ticket);
        match self.tails.get_mut(at) {
            Some(tail) => *tail = Arc::clone(&ticket),
            None => self.tails.push(Arc::clone(&ticket)),
        }
        if blocks {
            self.barrier = Some(Arc::clone(&ticket));
        }
        ticket
    }

    /// The host has seen that all commands are complete.
    pub fn observe(&self) {
        self.tails.iter().for_each(|tail| tail.observe());
    }
}

/// Bytes that are read and written. Each list rises.
#[derive(Clone, Debug, Default)]
pub struct Footprint {
    pub reads: Vec<Range<u64>>,
    pub writes: Vec<Range<u64>>,
}

impl Footprint {
    /// The first bytes that both touch and one writes, and whether each writes them.
    fn clash(&self, other: &Footprint) -> Option<(Range<u64>, [bool; 2])> {
        let pairs = [
            (&self.writes, &other.writes, [true, true]),
            (&self.writes, &other.reads, [true, false]),
            (&self.reads, &other.writes, [false, true]),
        ];
        pairs.into_iter().find_map(|(own, theirs, writes)| Some((first_shared(own, theirs)?, writes)))
    }
}

fn first_shared(mut first: &[Range<u64>], mut second: &[Range<u64>]) -> Option<Range<u64>> {
    while let ([a, first_rest @ ..], [b, second_rest @ ..]) = (first, second) {
        let shared = a.start.max(b.start)..a.end.min(b.end);
        if !shared.is_empty() {
            return Some(shared);
        }
        if a.end <= b.end { first = first_rest } else { second = second_rest }
    }
    None
}

/// What one command does to one memory.
pub struct Touch<T> {
    /// What a report would say of it.
    pub about: T,
    /// All that it may touch.
    pub most: Footprint,
    /// What a kernel did touch, once it has run.
    pub exact: Option<Arc<OnceLock<Footprint>>>,
}

impl<T> Touch<T> {
    fn footprint(&self) -> Option<&Footprint> {
        self.exact.as_ref().map_or(Some(&self.most), |exact| exact.get())
    }
}

pub struct Clash<T> {
    /// The earlier command, or the map, and the later one.
    pub touches: [Arc<Touch<T>>; 2],
    pub is_mapped: bool,
    pub bytes: Range<u64>,
    pub writes: [bool; 2],
}

/// The unfinished commands and the mappings of one memory.
pub struct History<T> {
    unfinished: Vec<(Arc<Ticket>, Arc<Touch<T>>)>,
    /// With the pointer that the program got.
    mappings: Vec<(u64, Arc<Touch<T>>)>,
    /// Pairs that clash if their kernels touch what they may, and whether the first is a map.
    suspects: Vec<([Arc<Touch<T>>; 2], bool)>,
}

impl<T> Default for History<T> {
    fn default() -> Self {
        History { unfinished: Vec::new(), mappings: Vec::new(), suspects: Vec::new() }
    }
}

impl<T> History<T> {
    /// Adds a command that nothing holds back any longer.
    pub fn add(&mut self, ticket: &Arc<Ticket>, touch: &Arc<Touch<T>>) {
        self.unfinished.retain(|(other, _)| !other.is_observed());
        let unordered = self.unfinished.iter().filter(|(other, _)| !ticket.follows(other));
        for (_, other) in unordered.filter(|(_, other)| other.most.clash(&touch.most).is_some()) {
            self.suspects.push(([other, touch].map(Arc::clone), false));
        }
        if self.unfinished.len() == MOST_REMEMBERED {
            self.unfinished.remove(0);
        }
        self.unfinished.push((Arc::clone(ticket), Arc::clone(touch)));
    }

    /// Adds a command that must keep off what is mapped.
    pub fn add_beside_mappings(&mut self, touch: &Arc<Touch<T>>) {
        for (_, mapping) in self.mappings.iter().filter(|(_, mapping)| mapping.most.clash(&touch.most).is_some()) {
            self.suspects.push(([mapping, touch].map(Arc::clone), true));
        }
    }

    pub fn map(&mut self, pointer: u64, touch: &Arc<Touch<T>>) {
        self.mappings.push((pointer, Arc::clone(touch)));
    }

    pub fn unmap(&mut self, pointer: u64) {
        if let Some(at) = self.mappings.iter().rposition(|mapping| mapping.0 == pointer) {
            self.mappings.remove(at);
        }
    }

    pub fn is_mapped(&self) -> bool {
        !self.mappings.is_empty()
    }

    /// Forgets the commands that touch bytes which have been freed.
    pub fn free(&mut self, bytes: Range<u64>) {
        let freed = Footprint { reads: Vec::new(), writes: vec![bytes] };
        self.unfinished.retain(|(_, touch)| touch.most.clash(&freed).is_none());
    }

    /// Settles the suspects whose kernels have run.
    pub fn clashes(&mut self) -> Vec<Clash<T>> {
        let settled = self.suspects.extract_if(.., |(pair, _)| pair.iter().all(|touch| touch.footprint().is_some()));
        let clash = |(touches, is_mapped): ([Arc<Touch<T>>; 2], bool)| {
            let (bytes, writes) = touches[0].footprint()?.clash(touches[1].footprint()?)?;
            Some(Clash { touches, is_mapped, bytes, writes })
        };
        settled.filter_map(clash).collect()
    }
}
