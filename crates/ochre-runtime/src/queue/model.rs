//! Runs random commands through the real queues, graph and streams, under many schedules, with weakly ordered memory.
//!
//! One thread runs at a time, and only the model's own types let another run or order memory. The standard library's are
//! used here for what the test records, and are never held across a switch.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use ochre_device::*;
use ochre_model::{Handover, Written, assert_each_is_needed};
use ochre_opt::Program;
use shuttle::rand::{Rng, thread_rng};
use shuttle::sync::mpsc::{Sender, channel};
use shuttle::thread;

use super::{Event, Order, Queue, Task};
use crate::{Code, Context, DeviceId, Handle, Info, Object, Result, cl};

#[path = "../../tests/mock_devices/description.rs"]
mod description;

/// The commands whose work has been done, in order.
type Log = Arc<Mutex<Vec<Done>>>;

#[derive(Clone, Copy)]
struct Done {
    id: u64,
    results: Written,
    is_lazy: bool,
}

fn record(log: &Log, id: u64, is_lazy: bool) {
    log.lock().unwrap().push(Done { id, results: Written::here(), is_lazy });
}

fn find(log: &Log, id: u64) -> Option<Done> {
    log.lock().unwrap().iter().copied().find(|done| done.id == id)
}

/// A device that works at once, or else as late as it may: when something waits for a fence.
struct Model {
    description: Description,
    is_lazy: bool,
    log: Log,
}

impl Device for Model {
    fn kind(&self) -> DeviceKind {
        DeviceKind::Gpu
    }

    fn description(&self) -> &Description {
        &self.description
    }

    fn stream(&self, _: Range<u32>) -> Result<Box<dyn Stream>> {
        let line = Line { is_lazy: self.is_lazy, log: self.log.clone(), ..Line::default() };
        Ok(Box::new(SharedLine(Arc::new(line))))
    }

    fn compile(&self, _: Request<'_>) -> Result<Vec<u8>> {
        unreachable!()
    }

    fn emit(&self, _: Request<'_>, _: Stage) -> Result<String> {
        unreachable!()
    }

    fn choose_local_size(&self, _: &Program, _: usize, _: [u64; 3]) -> [u32; 3] {
        unreachable!()
    }

    fn load(&self, _: &[u8]) -> Result<Arc<dyn Variant>> {
        unreachable!()
    }

    fn allocate(&self, _: usize, _: Placement) -> Result<Box<dyn Allocation>> {
        unreachable!()
    }
}

#[derive(Default)]
struct Line {
    is_lazy: bool,
    log: Log,
    steps: Mutex<Vec<Step>>,
    done: AtomicUsize,
    /// A thread that finds a fence complete sees the results before it.
    results: Handover,
}

#[derive(Clone)]
enum Step {
    Work(u64),
    Await(Point),
}

/// So many steps into a line.
#[derive(Clone)]
struct Point(Arc<Line>, usize);

impl Point {
    fn reach(&self) {
        let Point(line, steps) = self;
        line.results.acquire();
        while line.done.load(Relaxed) < *steps {
            let step = line.steps.lock().unwrap()[line.done.load(Relaxed)].clone();
            match step {
                Step::Work(id) => record(&line.log, id, true),
                Step::Await(other) => other.reach(),
            }
            line.done.fetch_add(1, Relaxed);
            line.results.release();
        }
    }
}

struct SharedLine(Arc<Line>);

impl Stream for SharedLine {
    fn is_quick(&self, _: &Work<'_>) -> bool {
        unreachable!()
    }

    unsafe fn submit(&self, work: &Work<'_>) -> Result<Progress> {
        let Work::Fill { to: Rows { address: id, .. }, .. } = *work else { unreachable!() };
        thread::yield_now();
        if self.0.is_lazy {
            self.0.steps.lock().unwrap().push(Step::Work(id));
            return Ok(Progress::Running);
        }
        record(&self.0.log, id, false);
        Ok(Progress::Done)
    }

    fn fence(&self, _: bool) -> Result<Option<Arc<dyn Fence>>> {
        Ok(self.0.is_lazy.then(|| Arc::new(Point(self.0.clone(), self.0.steps.lock().unwrap().len())) as _))
    }

    fn wait_for(&self, fence: &dyn Fence) -> Result<()> {
        let point = (fence as &dyn std::any::Any).downcast_ref::<Point>().unwrap();
        self.0.steps.lock().unwrap().push(Step::Await(point.clone()));
        Ok(())
    }
}

impl Fence for Point {
    fn wait(&self) -> Result<()> {
        thread::yield_now();
        self.reach();
        Ok(())
    }

    fn is_complete(&self) -> bool {
        let is_complete = chance(2) || self.0.done.load(Relaxed) >= self.1;
        if is_complete {
            self.reach();
        }
        is_complete
    }

    fn time(&self) -> Result<u64> {
        Ok(0)
    }
}

struct Job {
    id: u64,
    is_quick: bool,
    is_lazy: bool,
    /// What it reads: the host's data, and the results of these commands.
    input: Written,
    after: Vec<u64>,
    log: Log,
    _alive: Sender<()>,
}

impl Task for Job {
    fn is_quick(&self, _: &dyn Stream) -> bool {
        self.is_quick
    }

    fn submit(&mut self, stream: &dyn Stream) -> Result<Progress> {
        assert!(self.input.is_seen());
        // A lazy device orders its own commands' memory.
        for earlier in
            self.after.iter().filter_map(|&id| find(&self.log, id)).filter(|it| !(it.is_lazy && self.is_lazy))
        {
            assert!(earlier.results.is_seen(), "command {} may miss the results of {}", self.id, earlier.id);
        }
        let to = Rows { address: self.id, on_host: true, row_pitch: 1, slice_pitch: 1 };
        // SAFETY: a line follows no address.
        unsafe { stream.submit(&Work::Fill { to, extent: [1; 3], pattern: &[0] }) }
    }
}

fn chance(one_in: u32) -> bool {
    thread_rng().gen_ratio(1, one_in)
}

fn any<T: Clone>(items: &[T]) -> Option<T> {
    (!items.is_empty()).then(|| items[thread_rng().gen_range(0..items.len())].clone())
}

/// A command, or the user event, as the test expects it to go.
#[derive(Clone)]
struct Expected {
    id: u64,
    queue: Option<usize>,
    is_barrier: bool,
    is_doomed: bool,
    /// It runs after those of these that run.
    after: Vec<u64>,
    event: Option<Arc<Event>>,
    /// A program tells its other threads of a command in some way that orders memory.
    news: Arc<Handover>,
}

#[derive(Clone)]
struct World {
    queues: Vec<Arc<Queue>>,
    lazy_device: Arc<DeviceId>,
    log: Log,
    next_id: Arc<AtomicUsize>,
    /// Those whose calls have returned.
    commands: Arc<Mutex<Vec<Expected>>>,
    /// Every task, callback and thread holds one of these.
    alive: Sender<()>,
}

impl World {
    fn known(&self) -> Vec<Expected> {
        let known = self.commands.lock().unwrap().clone();
        known.iter().for_each(|command| command.news.acquire());
        known
    }

    fn assert_over(&self, command: &Expected) {
        // In an in-order queue it is the stream that keeps later commands behind those that a doomed one follows.
        let may_end_early = command.is_doomed && command.queue.is_some_and(|queue| self.queues[queue].is_in_order());
        let after = if may_end_early { &[][..] } else { &command.after };
        let known = self.commands.lock().unwrap().clone();
        for over in known.iter().filter(|earlier| after.contains(&earlier.id)).chain([command]) {
            let is_seen = find(&self.log, over.id).map(|done| done.results.is_seen());
            assert_eq!(is_seen, (!over.is_doomed).then_some(true), "command {}, once {} is over", over.id, command.id);
        }
    }

    fn enqueue(&self, may_block: bool) -> Expected {
        let (index, known) = (thread_rng().gen_range(0..self.queues.len()), self.known());
        let (queue, id) = (&self.queues[index], self.next_id.fetch_add(1, Relaxed) as u64);
        let with_events = Vec::from_iter(known.iter().filter(|command| command.event.is_some()));
        let listed = Vec::from_iter((0..2).filter(|_| chance(2)).filter_map(|_| any(&with_events)));
        let (is_barrier, blocking) = (chance(5), may_block && chance(5));
        let follows = |earlier: &&Expected| {
            earlier.queue == Some(index)
                && (queue.is_in_order() || earlier.is_barrier || is_barrier && listed.is_empty())
        };
        let after =
            Vec::from_iter(known.iter().filter(follows).chain(listed.iter().copied()).map(|earlier| earlier.id));
        let is_doomed = listed.iter().any(|earlier| earlier.is_doomed);

        let mut handle: Handle = std::ptr::null_mut();
        let wait_list = listed.iter().filter_map(|earlier| earlier.event.clone()).collect();
        let order = Order { wait_list, event: (!chance(4)).then_some(&mut handle), blocking };
        let kind = if is_barrier { cl::CL_COMMAND_BARRIER } else { cl::CL_COMMAND_FILL_BUFFER };
        let job = Job {
            id,
            is_quick: chance(2),
            is_lazy: Arc::ptr_eq(queue.device(), &self.lazy_device),
            input: Written::here(),
            after: after.clone(),
            log: self.log.clone(),
            _alive: self.alive.clone(),
        };
        let outcome = queue.enqueue(kind, order, job);
        let failure = (blocking && is_doomed).then_some(Code::ExecStatusErrorForEventsInWaitList);
        assert_eq!(outcome.err().map(|error| error.code()), failure);
        // SAFETY: the handle is null, or new and with a reference.
        let event = unsafe { Event::from_handle(handle, "") }.ok().map(|event| event.release().unwrap());
        let command = Expected { id, queue: Some(index), is_barrier, is_doomed, after, event, news: Arc::default() };
        command.news.release();
        self.commands.lock().unwrap().push(command.clone());
        if blocking {
            self.assert_over(&command);
        }
        command
    }

    /// Enqueues a command, and perhaps waits for something, asks after it, or has it call back.
    fn step(&self) {
        let own = self.enqueue(true);
        let (queue, known) = (&self.queues[own.queue.unwrap()], self.known());
        let other = any(&known).unwrap();
        match (thread_rng().gen_range(0..6), other.event.clone()) {
            (0, _) => {
                queue.finish().unwrap();
                known.iter().filter(|command| command.queue == own.queue).for_each(|it| self.assert_over(it));
            }
            (1, Some(event)) => {
                assert_eq!(Event::wait_for_all(&[event]).is_err(), other.is_doomed);
                self.assert_over(&other);
            }
            (2, Some(event)) => {
                let mut status = 1;
                // SAFETY: `status` has that size.
                let info = unsafe { Info::new(4, (&raw mut status).cast(), std::ptr::null_mut()) };
                event.info(cl::CL_EVENT_COMMAND_EXECUTION_STATUS, info).unwrap();
                if status <= cl::CL_COMPLETE {
                    self.assert_over(&other);
                }
            }
            (3, Some(event)) => {
                let world = self.clone();
                let callback = move |_: &Arc<Event>, status: i32| {
                    assert_eq!(status < 0, other.is_doomed);
                    world.assert_over(&other);
                    world.queues[world.enqueue(false).queue.unwrap()].flush();
                };
                event.add_callback(cl::CL_COMPLETE, Box::new(callback)).unwrap();
            }
            _ => {}
        }
    }
}

fn scenario() {
    let log = Log::default();
    let model = |is_lazy| Model { description: description::describe(true), is_lazy, log: log.clone() };
    let devices = [false, true].map(|is_lazy| DeviceId::new(Arc::new(model(is_lazy)), DeviceKind::Gpu));
    let context = Context::new(&[], &devices, None).unwrap();
    let queue = |_| {
        let flags = if chance(2) { cl::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE } else { 0 };
        Queue::with_flags(&context, &any(&devices).unwrap(), flags).unwrap()
    };
    let (gate, is_doomed, (alive, all_gone)) = (Event::user(&context), chance(4), channel());
    let user = Expected {
        id: 0,
        queue: None,
        is_barrier: false,
        is_doomed,
        after: vec![],
        event: Some(gate.clone()),
        news: Arc::default(),
    };
    let (queues, commands) = ((0..thread_rng().gen_range(1..4)).map(queue).collect(), Arc::new(Mutex::new(vec![user])));
    let world = World {
        queues,
        lazy_device: devices[1].clone(),
        log: log.clone(),
        next_id: Arc::new(1.into()),
        commands: commands.clone(),
        alive,
    };
    for world in std::iter::repeat_n(world, 3) {
        ochre_model::spawn(move || {
            (0..3).for_each(|_| world.step());
            world.queues.iter().for_each(|queue| queue.flush());
        });
    }
    (0..thread_rng().gen_range(0..20)).for_each(|_| thread::yield_now());
    if !is_doomed {
        record(&log, 0, false);
    }
    gate.set_user_status(-i32::from(is_doomed)).unwrap();

    // Nobody waits for the last commands. If one were forgotten, shuttle would report a deadlock here.
    assert!(all_gone.recv().is_err());
    let log = Vec::from_iter(log.lock().unwrap().iter().map(|done| done.id));
    let commands = commands.lock().unwrap().clone();
    let place = |id| log.iter().position(|&done| done == id);
    assert_eq!(log.len(), commands.iter().filter(|command| !command.is_doomed).count(), "{log:?}");
    for Expected { id, after, .. } in commands.iter().filter(|command| !command.is_doomed) {
        assert!(after.iter().all(|&earlier| place(earlier) < place(*id)), "{id} before one of {after:?} in {log:?}");
    }
}

#[test]
fn commands_run_once_and_in_order_and_their_results_are_seen() {
    ochre_model::check(2000, scenario);
}

#[test]
fn a_weaker_ordering_is_noticed() {
    let statuses = ["status.load(Ordering::Acquire)", "status.store(status, Ordering::Release)"];
    assert_each_is_needed("event.rs", include_str!("event.rs"), &statuses);
    assert_each_is_needed("graph.rs", include_str!("graph.rs"), &["unsubmitted.fetch_sub(1, Ordering::Release)"]);
    assert_each_is_needed("mod.rs", include_str!("mod.rs"), &["unsubmitted.load(Ordering::Acquire) != 0"]);
    let retired = ["retired.load(Ordering::Acquire)", "retired.fetch_max(submission"];
    assert_each_is_needed("stream/mod.rs", include_str!("stream/mod.rs"), &retired);
}
