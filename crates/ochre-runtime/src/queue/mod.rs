//! Command-queues.
//!
//! A command that is quick, or that blocks anyway, and has nothing to wait for in an in-order queue is submitted
//! inside the call that enqueues it, with no allocation and no other thread. All others go through the [`graph`].

mod event;
pub(crate) mod graph;
#[cfg(test)]
mod model;
mod on_device;
mod stream;
mod sync;
mod task;

use std::sync::Arc;

pub use event::Event;
pub(crate) use on_device::{Allowance, DeviceQueues};
use stream::{QueueStream, StreamGuard, Submitted};
use sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use sync::{Mutex, lock};
pub use task::{Access, Marker, Order, Task, Use};

use crate::callbacks::Latest;
use crate::memory::MemoryId;
use crate::observe::{self, CommandRecord, QueueRecord};
use crate::{Context, DeviceId, Error, Head, Info, Object, Result, bail, cl, ensure, object, properties};

/// How many commands of an out-of-order queue can run at once.
const OUT_OF_ORDER_STREAMS: usize = 8;

pub(crate) const SUPPORTED_FLAGS: u64 = cl::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | cl::CL_QUEUE_PROFILING_ENABLE;

#[repr(C)]
pub struct Queue {
    head: Head,
    streams: Box<[QueueStream]>,
    context: Arc<Context>,
    device: Arc<DeviceId>,
    /// The memory that the device uses.
    pub(crate) place: MemoryId,
    flags: u64,
    properties: Vec<u64>,
    /// For a queue on the device, which takes no command from the host.
    allowance: Option<Allowance>,
    next_stream: AtomicUsize,
    /// Commands in the graph that are neither in flight nor over.
    unsubmitted: AtomicUsize,
    tail: Mutex<graph::Tail>,
    /// The first error of a command whose call had already returned. The next call that blocks returns it.
    fault: Mutex<Option<Error>>,
    has_fault: AtomicBool,
    latest_callback: Latest,
    pub(crate) record: QueueRecord,
}

object!(Queue, "cl_command_queue", InvalidCommandQueue, |queue| Some(&queue.context));

impl Queue {
    pub fn with_flags(context: &Arc<Context>, device: &Arc<DeviceId>, flags: u64) -> Result<Arc<Queue>> {
        ensure!(flags & !SUPPORTED_FLAGS == 0, InvalidValue, "queue properties {flags:#x} have bits with no meaning");
        Queue::new(context, device, flags, &[], None)
    }

    pub fn with_properties(context: &Arc<Context>, device: &Arc<DeviceId>, list: &[u64]) -> Result<Arc<Queue>> {
        let names = [cl::CL_QUEUE_PROPERTIES, cl::CL_QUEUE_SIZE].map(u64::from);
        let [flags, size] = properties::read(list, names, crate::Code::InvalidValue)?;
        let flags = flags.unwrap_or(0);
        let known = SUPPORTED_FLAGS | cl::CL_QUEUE_ON_DEVICE | cl::CL_QUEUE_ON_DEVICE_DEFAULT;
        ensure!(flags & !known == 0, InvalidValue, "queue properties {flags:#x} have bits with no meaning");
        if flags & cl::CL_QUEUE_ON_DEVICE != 0 {
            return Queue::on_device(context, device, flags, size, list);
        }
        ensure!(
            flags & cl::CL_QUEUE_ON_DEVICE_DEFAULT == 0 && size.is_none(),
            InvalidValue,
            "CL_QUEUE_ON_DEVICE_DEFAULT and CL_QUEUE_SIZE need CL_QUEUE_ON_DEVICE"
        );
        Queue::new(context, device, flags, list, None)
    }

    fn new(
        context: &Arc<Context>,
        device: &Arc<DeviceId>,
        flags: u64,
        properties: &[u64],
        allowance: Option<Allowance>,
    ) -> Result<Arc<Queue>> {
        ensure!(
            device.lineage().any(|device| context.has_device(device)),
            InvalidDevice,
            "the device is neither one of the context's devices nor a part of one"
        );
        let count = if flags & cl::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0 { 1 } else { OUT_OF_ORDER_STREAMS };
        let observed = observe::observe_streams(&**device.backend());
        let streams = (0..count).map(|_| device.backend().stream(device.units()).map(&observed).map(QueueStream::new));
        let queue = Arc::new(Queue {
            head: Head::new::<Queue>(),
            streams: streams.collect::<Result<_>>()?,
            context: Arc::clone(context),
            device: Arc::clone(device),
            place: context.memories.place_of(device),
            flags,
            properties: properties.to_vec(),
            allowance,
            next_stream: AtomicUsize::new(0),
            unsubmitted: AtomicUsize::new(0),
            tail: Mutex::default(),
            fault: Mutex::new(None),
            has_fault: AtomicBool::new(false),
            latest_callback: Latest::default(),
            record: QueueRecord::new(context, count),
        });
        context.memories.add_queue(&queue);
        Ok(queue)
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    pub fn device(&self) -> &Arc<DeviceId> {
        &self.device
    }

    pub(crate) fn is_in_order(&self) -> bool {
        self.flags & cl::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0
    }

    fn profiles(&self) -> bool {
        self.flags & cl::CL_QUEUE_PROFILING_ENABLE != 0
    }

    /// `command_type` is what the command's event reports.
    #[inline]
    pub fn enqueue(self: &Arc<Self>, command_type: u32, order: Order<'_>, mut task: impl Task) -> Result<()> {
        self.check_on_host()?;
        let Order { wait_list, event: handle, blocking } = order;
        let mut at_once = self.is_in_order();
        for event in &wait_list {
            ensure!(
                Arc::ptr_eq(event.context(), &self.context),
                InvalidContext,
                "an event in event_wait_list belongs to another context than the queue"
            );
            let ahead = !event.is_over() && event.submitted().is_some_and(|(queue, _)| Arc::ptr_eq(queue, self));
            at_once &= ahead || event.status() == cl::CL_COMPLETE;
        }
        let record = CommandRecord::enqueued(self, command_type, &wait_list, &mut task);
        let reach = self.context.allocations.reach_of(&task);
        let stream = if at_once { self.try_hold(&[]) } else { None };
        let stream = stream
            .filter(|stream| self.unsubmitted.load(Ordering::Acquire) == 0 && (blocking || stream.is_quick(&task)));
        let event = match stream {
            Some(stream) => self.submit_at_once(stream, command_type, task, handle.is_some() || reach.is_some())?,
            None => Some(self.context.graph.add(self, command_type, wait_list, Box::new(task), blocking)?),
        };
        if let Some((event, reach)) = event.as_ref().filter(|event| !event.is_over()).zip(reach) {
            self.context.allocations.add_user(event, reach);
        }
        if blocking {
            self.wait_for_command(event.as_ref())?;
        }
        if let Some(record) = record {
            if blocking {
                record.seen_over();
            }
            event.as_ref().map(|event| event.record.set(record));
        }
        if let (Some(handle), Some(event)) = (handle, event) {
            *handle = event.into_handle();
        }
        Ok(())
    }

    #[inline]
    fn submit_at_once(
        self: &Arc<Self>,
        stream: StreamGuard<'_>,
        command_type: u32,
        mut task: impl Task,
        wants_event: bool,
    ) -> Result<Option<Arc<Event>>> {
        let queued_at = self.clock();
        let event = |status| wants_event.then(|| Event::of_command(self, command_type, status, queued_at));
        match stream.submit(command_type, &mut task, &[], wants_event)? {
            Submitted::Done(times) => {
                drop(stream);
                ochre_device::catch(|| task.finish())?;
                Ok(event(cl::CL_COMPLETE).inspect(|event| event.set_times(times)))
            }
            Submitted::Running(start) => {
                let event = event(cl::CL_RUNNING);
                stream.launch(Box::new(task), event.clone(), start, Vec::new());
                Ok(event)
            }
        }
    }

    fn wait_for_command(&self, event: Option<&Arc<Event>>) -> Result<()> {
        match event {
            Some(event) => self.context.graph.wait(event)?,
            None => self.drain(),
        }
        self.latest_callback.catch_up();
        self.take_fault()?;
        ensure!(
            event.is_none_or(|event| event.status() == cl::CL_COMPLETE),
            ExecStatusErrorForEventsInWaitList,
            "the command did not run, because an event in its wait list ended with an error"
        );
        Ok(())
    }

    fn record_fault(&self, error: Error) {
        self.context.report_later("a command", &error);
        let mut fault = lock(&self.fault);
        fault.get_or_insert(error);
        self.has_fault.store(true, Ordering::Release);
    }

    #[inline]
    fn take_fault(&self) -> Result<()> {
        if self.has_fault.load(Ordering::Acquire) {
            let mut fault = lock(&self.fault);
            self.has_fault.store(false, Ordering::Relaxed);
            if let Some(error) = fault.take() {
                bail!(OutOfResources, "a command of this queue failed: {error}");
            }
        }
        Ok(())
    }

    /// Commands start as soon as they can, so this only sees to it that those in flight end before long.
    pub fn flush(self: &Arc<Self>) {
        self.busy_streams().for_each(|(index, launched)| self.watch_later(index, launched));
    }

    /// After the last release nobody can wait for the queue, so its commands end as soon as they can.
    pub fn flush_on_release(self: &Arc<Self>) {
        match self.reference_count() {
            0 => self.busy_streams().for_each(|(index, launched)| self.watch(index, launched)),
            _ => self.flush(),
        }
    }

    #[inline]
    pub fn finish(&self) -> Result<()> {
        if self.unsubmitted.load(Ordering::Acquire) != 0 {
            self.context.graph.wait_for_queue(self)?;
        }
        self.drain();
        self.latest_callback.catch_up();
        self.record.finished();
        self.take_fault()
    }

    pub fn info(&self, name: u32, info: Info) -> Result<()> {
        match name {
            cl::CL_QUEUE_CONTEXT => info.value(self.context.handle()),
            cl::CL_QUEUE_DEVICE => info.value(self.device.handle()),
            cl::CL_QUEUE_REFERENCE_COUNT => info.value(self.reference_count()),
            cl::CL_QUEUE_PROPERTIES => info.value(self.flags),
            cl::CL_QUEUE_PROPERTIES_ARRAY => info.list(&self.properties),
            cl::CL_QUEUE_DEVICE_DEFAULT => {
                let default = self.context.device_queues.default_on(&self.device);
                info.value(default.map_or(std::ptr::null_mut(), |queue| queue.handle()))
            }
            cl::CL_QUEUE_SIZE => match &self.allowance {
                Some(allowance) => info.value(allowance.size),
                None => bail!(InvalidCommandQueue, "only an on-device queue has a CL_QUEUE_SIZE"),
            },
            _ => info.unknown(name),
        }
    }
}
