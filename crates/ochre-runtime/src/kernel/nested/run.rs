//! Runs the commands that are ready, until none is left.
//!
//! There are two ways to use several threads. A launch with many work-groups has them all to itself, as one from the
//! host has. Many small launches, or long ones with few work-groups, are shared out among a crew. While all
//! of the crew are busy, each thread runs the descendants of its own commands without going through the graph.

use std::mem::offset_of;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{MutexGuard, PoisonError};

use ochre_device::{Launch, Record, Stream, Work};
use ochre_ir::ParamKind;
use ochre_ir::launch::{Header, Image};
use ochre_jit::LaunchShape;
use ochre_os::lock;

use super::graph::{Graph, Outcome};
use super::service::Parent;
use super::{Call, Child, Nest};
use crate::observe::NestedCall;
use crate::{Result, error};

/// So many quick launches repay the start of a crew, or the waking of a thread.
const QUICK_LAUNCHES: usize = 128;
/// With so many work-groups or so many launches for each thread, none of them idles for long.
const PARTS_PER_THREAD: usize = 4;
/// The most commands that a member of the crew takes at once.
const LARGEST_BATCH: usize = 64;
/// How many launches a thread keeps, to fill them in again.
const KEPT_LAUNCHES: usize = 16;

#[derive(Default)]
pub struct Crew {
    /// How many threads are running commands, and how many are waiting for some.
    busy: usize,
    idle: usize,
    /// What comes next is better left to the first thread.
    is_dismissed: bool,
}

/// # Safety
///
/// The memory that the graph's commands name is valid.
pub unsafe fn run_all(nest: &Nest, stream: &dyn Stream, inherited: Header) {
    let runner = || Runner { nest, stream, inherited, parent: Parent::new(nest), launches: Vec::new() };
    let (mut first, units) = (runner(), nest.device.units());
    while first.work_alone(units.len()) {
        lock(&nest.graph).crew = Crew::default();
        nest.wants_work.store(true, Relaxed);
        nest.device.backend().in_parallel(&units, &|| runner().work_in_crew(units.len()));
    }
}

/// One thread's means to run commands. It exists only within [`run_all`].
struct Runner<'a> {
    nest: &'a Nest,
    stream: &'a dyn Stream,
    /// The header of the host's launch, for what all launches share.
    inherited: Header,
    parent: Parent<'a>,
    /// Each with its kernel's index and its shape.
    launches: Vec<(usize, LaunchShape, Launch)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Size {
    Quick,
    /// It may take long, and cannot keep all threads busy.
    Narrow,
    Wide,
}

impl<'a> Runner<'a> {
    /// Returns true if a crew should take over, and false if nothing is ready.
    fn work_alone(&mut self, threads: usize) -> bool {
        let (mut graph, mut done) = (lock(&self.nest.graph), 0);
        while let Some(child) = graph.ready.pop() {
            let backlog = graph.ready.len();
            done += 1;
            drop(graph);
            let needs_crew = threads > 1
                && backlog > 0
                && match self.size(&child, threads) {
                    Size::Quick => done + backlog >= QUICK_LAUNCHES,
                    Size::Narrow => true,
                    Size::Wide => backlog >= threads * PARTS_PER_THREAD,
                };
            if needs_crew {
                lock(&self.nest.graph).ready.push(child);
                return true;
            }
            let outcome = self.run(&child);
            graph = lock(&self.nest.graph);
            graph.admit(lock(&self.parent.children).drain(..), outcome.owner);
            graph.end(outcome);
        }
        false
    }

    fn work_in_crew(&mut self, threads: usize) {
        let (mut batch, mut outcomes) = (Vec::new(), Vec::new());
        let mut graph = lock(&self.nest.graph);
        while let Some(backlog) = self.wait_for_work(graph, &mut batch, threads) {
            let leaves_others_idle = backlog < threads && self.size(&batch[0], threads) == Size::Wide;
            if !leaves_others_idle {
                for child in batch.drain(..).rev() {
                    outcomes.push((self.run_with_descendants(&child, threads), lock(&self.parent.children).len()));
                }
            }
            graph = lock(&self.nest.graph);
            let mut children = lock(&self.parent.children);
            // Each outcome is with the number of children that there were after it.
            while let Some((outcome, _)) = outcomes.pop() {
                let start = outcomes.last().map_or(0, |earlier| earlier.1);
                graph.admit(children.drain(start..), outcome.owner);
                graph.end(outcome);
            }
            graph.ready.append(&mut batch);
            graph.crew.busy -= 1;
            graph.crew.is_dismissed |= leaves_others_idle || graph.crew.busy == 0 && graph.ready.len() <= 1;
            if graph.crew.idle > 0 && (graph.crew.is_dismissed || graph.ready.len() > 1) {
                self.nest.changed.notify_all();
            }
        }
    }

    /// Goes on with the descendants that have no events, until other threads want them. The rest stay with the parent.
    fn run_with_descendants(&mut self, child: &Child, threads: usize) -> Outcome {
        let others = lock(&self.parent.children).len();
        let mut outcome = self.run(child);
        for done in 0.. {
            let mut children = lock(&self.parent.children);
            let is_own = children.len() > others;
            let Some(next) = children.pop_if(|next| is_own && next.event.is_none() && next.waits.is_empty()) else {
                break;
            };
            drop(children);
            if self.nest.wants_work.load(Relaxed)
                && (done >= QUICK_LAUNCHES || self.size(&next, threads) != Size::Quick)
            {
                lock(&self.parent.children).push(next);
                break;
            }
            let error = self.run(&next).error;
            outcome.error = outcome.error.or(error);
        }
        outcome
    }

    /// Fills the batch, and returns how many commands are left for others. Gives `None` if the crew is dismissed.
    fn wait_for_work(&self, mut graph: MutexGuard<'a, Graph>, batch: &mut Vec<Child>, threads: usize) -> Option<usize> {
        while graph.ready.is_empty() && graph.crew.busy > 0 && !graph.crew.is_dismissed {
            graph.crew.idle += 1;
            self.nest.wants_work.store(true, Relaxed);
            graph = self.nest.changed.wait(graph).unwrap_or_else(PoisonError::into_inner);
            graph.crew.idle -= 1;
        }
        if graph.crew.is_dismissed || graph.ready.is_empty() {
            self.nest.wants_work.store(true, Relaxed);
            return None;
        }
        let left = graph.ready.len() - (graph.ready.len() / (threads * PARTS_PER_THREAD)).clamp(1, LARGEST_BATCH);
        batch.extend(graph.ready.drain(left..));
        graph.crew.busy += 1;
        self.nest.wants_work.store(graph.crew.busy < threads, Relaxed);
        Some(left)
    }

    fn headers<'c>(&self, call: &'c Call) -> impl Iterator<Item = Header> + use<'c> {
        let Header { variables, printf_buffer, default_queue, .. } = self.inherited;
        let (service, local_arguments_size) = (self.parent.address(), call.local_bytes);
        let headers = call.range.divide(call.local_size, self.nest.device.description().max_groups);
        headers.map(move |range| Header {
            variables,
            printf_buffer,
            default_queue,
            service,
            local_arguments_size,
            ..range
        })
    }

    fn size(&mut self, child: &Child, threads: usize) -> Size {
        let Some(call) = child.kernel.as_ref().filter(|_| child.doom == 0 && self.nest.checks.is_none()) else {
            return Size::Quick;
        };
        let (stream, Some(header)) = (self.stream, self.headers(call).next()) else { return Size::Quick };
        let is_quick = ochre_device::catch(|| Ok(stream.seems_quick(&Work::Launch(self.launch(call, header)?))));
        match header.num_groups.into_iter().product::<u64>() {
            _ if is_quick.unwrap_or(true) => Size::Quick,
            groups if groups < (threads * PARTS_PER_THREAD) as u64 => Size::Narrow,
            _ => Size::Wide,
        }
    }

    /// Adds the command's children to those that the parent has, the first of them last.
    fn run(&mut self, child: &Child) -> Outcome {
        self.nest.allowance(child.queue).give_back(child.bytes);
        let (earlier, started) = (lock(&self.parent.children).len(), child.event.map(|_| ochre_os::now()));
        let result = match (&child.kernel, child.doom) {
            (None, 0) => Ok(()),
            (Some(call), 0) if let Some(checks) = &self.nest.checks => ochre_device::catch(|| {
                let Call { index, ref arguments, ref local_sizes, .. } = *call;
                let nested =
                    NestedCall { kernel: index, arguments, local_sizes, has_local_size: call.range.local.is_some() };
                let launches = self.headers(call).map(|header| (header, self.shape(call, &header)));
                // SAFETY: the promise of `run_all`.
                unsafe { checks.run(&self.nest.executable, nested, launches, self.stream) }
            }),
            (Some(call), 0) => ochre_device::catch(|| {
                let (stream, mut headers) = (self.stream, self.headers(call));
                // SAFETY: the promise of `run_all`. The runner stays where it is, and so does its parent.
                let submit = |header| unsafe { stream.submit(&Work::Launch(self.launch(call, header)?)) }.map(drop);
                headers.try_for_each(submit)
            }),
            (_, status) => Err(error!(
                ExecStatusErrorForEventsInWaitList,
                "a command that a kernel enqueued did not run: an event in its wait list ended with status {status}"
            )),
        };
        lock(&self.parent.children)[earlier..].reverse();
        Outcome { owner: child.owner, times: started.map(|started| (started, ochre_os::now())), error: result.err() }
    }

    /// Nothing is known of where captured pointers lead, so a child's variants assume nothing of them.
    fn shape(&self, call: &Call, header: &Header) -> LaunchShape {
        let mut shape = LaunchShape::default();
        shape.set_range(header);
        for param in &self.nest.executable.kernels()[call.index].params {
            let fixed: &[usize] = match param.kind {
                ParamKind::Image(..) => &[offset_of!(Image, channel_order), offset_of!(Image, channel_type)],
                ParamKind::Sampler => &[0],
                _ => &[],
            };
            for offset in fixed.iter().map(|&field| param.offset + field as u32) {
                let bytes = std::array::from_fn(|byte| call.arguments[(offset - Header::SIZE) as usize + byte]);
                shape.words.push((offset, u32::from_le_bytes(bytes)));
            }
        }
        shape
    }

    fn launch(&mut self, call: &Call, header: Header) -> Result<&Launch> {
        let (executable, shape) = (&self.nest.executable, self.shape(call, &header));
        let kernel = &executable.kernels()[call.index];
        let at = match self.launches.iter().position(|kept| kept.0 == call.index && kept.1 == shape) {
            Some(at) => at,
            None => {
                let record = Record::zeroed(kernel.record_size as usize);
                let first = ochre_jit::FirstLaunch { header: &header, record: &record };
                let variants = executable.variants(call.index).for_launch(&shape, call.range.local.is_some(), first)?;
                let launch = Launch { header, record, variants };
                self.launches.truncate(KEPT_LAUNCHES - 1);
                self.launches.insert(0, (call.index, shape, launch));
                0
            }
        };
        let launch = &mut self.launches[at].2;
        launch.header = header;
        header.write(launch.record.bytes_mut());
        launch.record.put(Header::SIZE, &call.arguments);
        Ok(launch)
    }
}
