//! The commands of a context that cannot be submitted where they are enqueued, and what each one waits for.
//!
//! A command is ready once each of its dependencies is over, or in flight on the same device. It is then run by the
//! thread that made it ready or by one that waits for it, if that thread has reason to; else by a runner.
//! Nothing that can call the program or a device happens under the graph's lock.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::event::Callback;
use super::stream::{StreamGuard, Submitted};
use super::sync::thread::{self, Thread};
use super::sync::{ForkSafe, ForkSafeGuard, lock, post, start_runner};
use super::{Event, Queue, Task};
use crate::callbacks::{Due, EVENTS};
use crate::{Code, Context, Result, cl, ensure};

/// The most runners that serve one context at a time.
const MAX_RUNNERS: usize = 32;

/// A thread looks no further than this for a command to claim. Runners get to the others.
const CLAIM_WINDOW: usize = 64;

/// Says which ready commands the current thread wants to run itself.
type Claim<'a> = &'a dyn Fn(&Event) -> bool;

pub(crate) struct Graph(ForkSafe<State>);

#[derive(Default)]
struct State {
    /// By event id. A command from the graph has a node until it is over; other events get one when they need it.
    nodes: FxHashMap<u64, Node>,
    ready: VecDeque<Command>,
    /// Runners that serve this graph, and those among them that have yet to arrive.
    runners: usize,
    starting: usize,
    fork_count: u32,
    /// This is a forked child, and the threads that had this graph's commands are gone.
    orphaned: bool,
}

struct Node {
    event: Arc<Event>,
    /// The command, while `unmet` dependencies hold it back.
    command: Option<Command>,
    unmet: usize,
    /// Counts in its queue's `unsubmitted`.
    counted: bool,
    dependants: SmallVec<[u64; 2]>,
    callbacks: Vec<(i32, Callback)>,
    sleepers: Vec<Thread>,
}

struct Command {
    event: Arc<Event>,
    task: Box<dyn Task>,
    /// The command's wait list, and after it the commands that its queue makes it follow.
    after: SmallVec<[Arc<Event>; 2]>,
    listed: usize,
}

/// The ids of the commands that later ones in a queue may have to follow. Locked only under the graph's lock.
#[derive(Default)]
pub(super) struct Tail {
    /// The last barrier. In an in-order queue every command is one.
    barrier: Option<u64>,
    /// The commands since then, except those that another of them follows.
    open: Vec<u64>,
}

/// What remains to be done, with no lock held, after the graph has changed.
#[must_use]
#[derive(Default)]
pub(super) struct AfterUnlock {
    new_runners: Option<(Arc<Context>, usize)>,
    callbacks: Option<DueCallbacks>,
    /// Dropping it may free much.
    ended: Option<Arc<Event>>,
    sleepers: Vec<Thread>,
    claimed: Option<Command>,
}

impl AfterUnlock {
    pub fn run(self) {
        let claimed = self.run_and_claim();
        debug_assert!(claimed.is_none());
    }

    fn run_and_claim(self) -> Option<Command> {
        if let Some((context, count)) = self.new_runners {
            for context in std::iter::repeat_n(context, count) {
                start_runner(move || context.graph.serve());
            }
        }
        self.callbacks.into_iter().for_each(DueCallbacks::post);
        drop(self.ended);
        self.sleepers.iter().for_each(Thread::unpark);
        self.claimed
    }
}

/// The callbacks of an event that has reached a status, each with the status that it asked for.
struct DueCallbacks {
    due: Due,
    event: Arc<Event>,
    callbacks: Vec<(i32, Callback)>,
    reached: i32,
}

impl DueCallbacks {
    /// Call it before the event shows the status, so that a thread that sees the status also waits for these.
    fn new(event: &Arc<Event>, callbacks: Vec<(i32, Callback)>, reached: i32) -> Option<DueCallbacks> {
        if callbacks.is_empty() {
            return None;
        }
        let due = EVENTS.get().announce();
        event.latest_callback.note(&due);
        event.queue().inspect(|queue| queue.latest_callback.note(&due));
        Some(DueCallbacks { due, event: Arc::clone(event), callbacks, reached })
    }

    fn post(self) {
        let DueCallbacks { due, event, callbacks, reached } = self;
        post(due, move || {
            for (wanted, callback) in callbacks {
                callback(&event, if reached < 0 { reached } else { wanted });
            }
        });
    }
}

fn on_one_device(first: &Event, second: &Event) -> bool {
    first.queue().zip(second.queue()).is_some_and(|(first, second)| first.device().is_same_hardware(second.device()))
}

impl State {
    fn node(&mut self, event: &Arc<Event>) -> &mut Node {
        self.nodes.entry(event.id).or_insert_with(|| Node {
            event: Arc::clone(event),
            command: None,
            unmet: 0,
            counted: false,
            dependants: SmallVec::new(),
            callbacks: Vec::new(),
            sleepers: Vec::new(),
        })
    }

    fn events(&self, ids: impl IntoIterator<Item = u64>) -> impl Iterator<Item = Arc<Event>> {
        ids.into_iter().filter_map(|id| self.nodes.get(&id)).map(|node| Arc::clone(&node.event))
    }

    fn meet_dependency_of(&mut self, id: u64) {
        let node = self.nodes.get_mut(&id).expect("a command that waits has a node");
        node.unmet -= 1;
        if node.unmet == 0 {
            self.ready.extend(node.command.take());
        }
    }

    fn claim(&mut self, claim: Claim) -> Option<Command> {
        let at = self.ready.iter().take(CLAIM_WINDOW).position(|command| claim(&command.event))?;
        self.ready.remove(at)
    }

    /// Calls for a runner for each ready command that has none on its way.
    fn request_runners(&mut self) -> Option<(Arc<Context>, usize)> {
        let count = self.ready.len().saturating_sub(self.starting).min(MAX_RUNNERS - self.runners);
        let context = self.ready.front().filter(|_| count > 0)?.event.context();
        self.starting += count;
        self.runners += count;
        Some((Arc::clone(context), count))
    }

    fn check_not_orphaned(&self) -> Result<()> {
        ensure!(
            !self.orphaned,
            OutOfResources,
            "this context had unfinished commands when the process forked; the child needs a context of its own"
        );
        Ok(())
    }
}

impl Command {
    /// Failure passes along wait lists, but not from one command of a queue to the next.
    fn is_doomed(&self) -> bool {
        self.after[..self.listed].iter().any(|dependency| dependency.status() < 0)
    }
}

impl Node {
    fn uncount(&mut self) {
        if let (true, Some(queue)) = (std::mem::take(&mut self.counted), self.event.queue()) {
            queue.unsubmitted.fetch_sub(1, Ordering::Release);
        }
    }
}

impl Graph {
    pub fn new() -> Graph {
        Graph(ForkSafe::new(State { fork_count: ochre_os::fork_count(), ..State::default() }))
    }

    fn lock(&self) -> ForkSafeGuard<'_, State> {
        let mut state = self.0.lock();
        if state.fork_count != ochre_os::fork_count() {
            state.fork_count = ochre_os::fork_count();
            state.orphaned |= !state.nodes.is_empty();
            (state.runners, state.starting) = (0, 0);
        }
        state
    }

    /// Adds a command, and runs it here if it is ready and either quick or about to be waited for.
    pub(super) fn add(
        &self,
        queue: &Arc<Queue>,
        command_type: u32,
        wait_list: SmallVec<[Arc<Event>; 2]>,
        task: Box<dyn Task>,
        blocking: bool,
    ) -> Result<Arc<Event>> {
        let mut state = self.lock();
        state.check_not_orphaned()?;
        let event = Event::of_command(queue, command_type, cl::CL_QUEUED, queue.clock());
        let mut command = Command { event: Arc::clone(&event), task, listed: wait_list.len(), after: wait_list };
        join_queue(&state, queue, command_type, &mut command);
        queue.unsubmitted.fetch_add(1, Ordering::Relaxed);

        let (mut unmet, mut to_watch) = (0, Vec::new());
        for dependency in command.after.iter().filter(|dependency| !dependency.is_over()) {
            let in_flight = dependency.submission.get().is_some();
            if !(in_flight && on_one_device(dependency, &event)) {
                state.node(dependency).dependants.push(event.id);
                unmet += 1;
                to_watch.extend(in_flight.then(|| Arc::clone(dependency)));
            }
        }
        let node = state.node(&event);
        (node.unmet, node.counted) = (unmet, true);
        if unmet > 0 {
            node.command = Some(command);
            drop(state);
            to_watch.iter().for_each(|dependency| dependency.watch());
            return Ok(event);
        }
        drop(state);

        if command.is_doomed() {
            self.run(command, &|_| false);
            return Ok(event);
        }
        match queue.try_hold(&command.after).filter(|stream| blocking || stream.is_quick(&*command.task)) {
            Some(stream) => {
                event.set_status(cl::CL_RUNNING);
                self.submit(command, stream, &|_| false).run();
            }
            None => {
                let mut state = self.lock();
                state.ready.push_back(command);
                let after_unlock = AfterUnlock { new_runners: state.request_runners(), ..AfterUnlock::default() };
                drop(state);
                after_unlock.run();
            }
        }
        Ok(event)
    }

    /// What a runner does.
    fn serve(&self) {
        let mut state = self.lock();
        state.starting -= 1;
        while let Some(command) = state.ready.pop_front() {
            drop(state);
            self.run(command, &|_| true);
            state = self.lock();
        }
        state.runners -= 1;
    }

    /// Runs a command, and then each claimed command that this makes ready.
    fn run(&self, first: Command, claim: Claim) {
        let mut next = Some(first);
        while let Some(command) = next {
            let event = Arc::clone(&command.event);
            next = if command.is_doomed() {
                self.abandon(command, claim).run_and_claim()
            } else {
                self.begin(&event);
                let stream = event.queue().expect("a command has a queue").hold(&command.after);
                let claimed = self.submit(command, stream, claim).run_and_claim();
                // The program may have flushed the queue already, or released it.
                event.watch();
                claimed
            };
        }
    }

    /// Ends a doomed command, but not before all of its dependencies are over: later commands rely on it for that.
    fn abandon(&self, command: Command, claim: Claim) -> AfterUnlock {
        let (mut state, event) = (self.lock(), Arc::clone(&command.event));
        let in_flight: Vec<_> = command.after.iter().filter(|dependency| !dependency.is_over()).cloned().collect();
        if in_flight.is_empty() {
            drop((state, command));
            return self.end(&event, Code::ExecStatusErrorForEventsInWaitList as i32, claim);
        }
        in_flight.iter().for_each(|dependency| state.node(dependency).dependants.push(event.id));
        let node = state.node(&event);
        (node.unmet, node.command) = (in_flight.len(), Some(command));
        drop(state);
        in_flight.iter().for_each(|dependency| dependency.watch());
        AfterUnlock::default()
    }

    fn begin(&self, event: &Arc<Event>) {
        let mut state = self.lock();
        let reached = state.node(event).callbacks.extract_if(.., |(status, _)| *status >= cl::CL_RUNNING).collect();
        let due = DueCallbacks::new(event, reached, cl::CL_RUNNING);
        event.set_status(cl::CL_RUNNING);
        drop(state);
        due.into_iter().for_each(DueCallbacks::post);
    }

    fn submit(&self, command: Command, stream: StreamGuard<'_>, claim: Claim) -> AfterUnlock {
        let Command { event, mut task, after, .. } = command;
        let outcome = match stream.submit(event.command_type, &mut *task, &after, true) {
            Ok(Submitted::Running(start)) => {
                let elsewhere = |other: &Arc<Event>| other.queue().map(Arc::as_ptr) != event.queue().map(Arc::as_ptr);
                let followed = after.iter().filter(|other| !other.is_over() && elsewhere(other)).cloned().collect();
                stream.launch(task, Some(Arc::clone(&event)), start, followed);
                return self.note_in_flight(&event, claim);
            }
            Ok(Submitted::Done(times)) => {
                drop(stream);
                event.set_times(times);
                ochre_device::catch(|| task.finish())
            }
            Err(error) => {
                drop(stream);
                Err(error)
            }
        };
        drop((task, after));
        let status = outcome.as_ref().map_or_else(|error| error.code() as i32, |()| cl::CL_COMPLETE);
        if let (Err(error), Some(queue)) = (outcome, event.queue()) {
            queue.record_fault(error);
        }
        self.end(&event, status, claim)
    }

    /// Frees the dependants that can follow a command into its device.
    fn note_in_flight(&self, event: &Event, claim: Claim) -> AfterUnlock {
        let mut state = self.lock();
        let Some(node) = state.nodes.get_mut(&event.id) else { return AfterUnlock::default() };
        node.uncount();
        let (mut dependants, sleepers) = (std::mem::take(&mut node.dependants), std::mem::take(&mut node.sleepers));
        dependants.retain(|id| {
            let follows = on_one_device(event, &state.nodes[id].event);
            if follows {
                state.meet_dependency_of(*id);
            }
            !follows
        });
        state.nodes.entry(event.id).and_modify(|node| node.dependants = dependants);
        let claimed = state.claim(claim);
        AfterUnlock { new_runners: state.request_runners(), sleepers, claimed, ..AfterUnlock::default() }
    }

    /// Gives an event its last status.
    pub(super) fn end(&self, event: &Event, status: i32, claim: Claim) -> AfterUnlock {
        let mut state = self.lock();
        let mut node = state.nodes.remove(&event.id);
        let callbacks =
            node.as_mut().and_then(|node| DueCallbacks::new(&node.event, std::mem::take(&mut node.callbacks), status));
        event.set_status(status);
        let Some(mut node) = node else { return AfterUnlock::default() };
        node.uncount();
        node.dependants.iter().for_each(|&id| state.meet_dependency_of(id));
        let claimed = state.claim(claim);
        AfterUnlock {
            new_runners: state.request_runners(),
            callbacks,
            ended: Some(node.event),
            sleepers: node.sleepers,
            claimed,
        }
    }

    pub(super) fn add_callback(&self, event: &Arc<Event>, status: i32, callback: Callback) {
        let mut state = self.lock();
        if event.status() <= status {
            drop(state);
            DueCallbacks::new(event, vec![(status, callback)], event.status()).into_iter().for_each(DueCallbacks::post);
            return event.latest_callback.catch_up();
        }
        state.node(event).callbacks.push((status, callback));
        drop(state);
        event.watch();
    }

    /// Returns when an event is over. Meanwhile this thread runs the commands that are sure to come before it.
    pub(crate) fn wait(&self, event: &Arc<Event>) -> Result<()> {
        let in_order_queue = event.queue().filter(|queue| queue.is_in_order()).map(Arc::as_ptr);
        let needed = |other: &Event| {
            let comes_first = other.id < event.id && other.queue().map(Arc::as_ptr) == in_order_queue;
            (other.id == event.id || comes_first) && !other.calls_program()
        };
        while !event.is_over() {
            if let Some((queue, submission)) = event.submitted() {
                queue.retire_through(submission);
                continue;
            }
            let mut state = self.lock();
            state.check_not_orphaned()?;
            if event.is_over() || event.submission.get().is_some() {
                continue;
            }
            if let Some(command) = state.claim(&needed) {
                drop(state);
                self.run(command, &needed);
            } else {
                state.node(event).sleepers.push(thread::current());
                drop(state);
                thread::park();
            }
        }
        Ok(())
    }

    /// Whether some command waits for a user event.
    pub fn awaits_user_event(&self) -> bool {
        self.lock().nodes.values().any(|node| node.event.queue().is_none() && !node.dependants.is_empty())
    }

    /// Waits for the commands that a queue has in the graph.
    pub(super) fn wait_for_queue(&self, queue: &Queue) -> Result<()> {
        let state = self.lock();
        let tail = lock(&queue.tail);
        let events: SmallVec<[_; 2]> = state.events(tail.barrier.iter().chain(&tail.open).copied()).collect();
        drop(tail);
        drop(state);
        events.iter().try_for_each(|event| self.wait(event))
    }
}

/// Adds the dependencies that a command's place in its queue gives it.
fn join_queue(state: &State, queue: &Queue, command_type: u32, command: &mut Command) {
    let mut tail = lock(&queue.tail);
    command.after.extend(state.events(tail.barrier));
    if command.listed == 0 && matches!(command_type, cl::CL_COMMAND_MARKER | cl::CL_COMMAND_BARRIER) {
        command.after.extend(state.events(tail.open.drain(..)));
    }
    if queue.is_in_order() || command_type == cl::CL_COMMAND_BARRIER {
        tail.barrier = Some(command.event.id);
        return;
    }
    if tail.open.len() == tail.open.capacity() {
        tail.open.retain(|id| state.nodes.contains_key(id));
        let kept = tail.open.len();
        tail.open.reserve(kept);
    }
    tail.open.push(command.event.id);
}
