//! The command that runs a kernel.

use std::sync::{Arc, Mutex};

use ochre_device::{Progress, Stream, Work};
use ochre_ir::launch::Header;
use ochre_os::lock;

use super::nested::Nest;
use super::plan::{MemoryArguments, Plan};
use super::{Kernel, Range};
use crate::observe::{self, CheckedRun, InFlight, Touches};
use crate::program::PrintfBuffer;
use crate::{Access, Context, Order, Queue, Reach, Result, Task, Use, error};

pub(super) struct Run {
    plan: Arc<Plan>,
    memories: MemoryArguments,
    /// For a kernel that prints: who hears of lost output, and the buffer once the kernel has started.
    printing: Option<Box<(Arc<Context>, Option<PrintfBuffer>)>>,
    nest: Option<Box<Nest>>,
    checked: Option<Box<CheckedRun>>,
    in_flight: Option<InFlight>,
}

impl Kernel {
    /// `command` is the command's type. A variant that is missing is compiled now, so its time is no part of the run.
    pub fn enqueue(&self, queue: &Arc<Queue>, command: u32, range: &Range, order: Order<'_>) -> Result<()> {
        self.check_context(queue)?;
        let (plan, memories) = self.plan(queue.device(), range)?;
        queue.enqueue(command, order, Run::new(self, plan, memories))
    }
}

impl Run {
    #[inline]
    pub fn new(kernel: &Kernel, plan: Arc<Plan>, memories: MemoryArguments) -> Run {
        let printing = plan.prints.then(|| Box::new((Arc::clone(kernel.context()), None)));
        let nest = plan.nests_on.as_ref().map(|device| Box::new(Nest::new(&plan.executable, kernel.context(), device)));
        let checked = plan.checked.as_ref().map(|checked| CheckedRun::new(checked, kernel.context()));
        Run { plan, memories, printing, nest, checked, in_flight: None }
    }
}

impl Plan {
    /// Whether a run is more than its launches, so that a command-buffer has to make a [`Run`] each time.
    pub fn needs_host(&self) -> bool {
        self.prints || self.nests_on.is_some() || self.checked.is_some() || self.launches_wait_for_each_other()
    }

    /// A range with smaller groups at its edges is several launches, whose groups the kernel cannot tell apart.
    #[inline]
    fn launches_wait_for_each_other(&self) -> bool {
        self.launches.len() > 1 && self.launches.iter().any(|launch| launch.variant().groups_wait())
    }

    /// # Safety
    ///
    /// As for [`Stream::submit`].
    #[cold]
    unsafe fn submit_side_by_side(&self, stream: &dyn Stream) -> Result<Progress> {
        let (launches, outcome) = (Mutex::new(self.launches.iter()), Mutex::new(Ok(Progress::Done)));
        let next = || lock(&launches).next();
        ochre_os::in_parallel("ochre-worker", self.launches.len(), &|| {
            while let Some(launch) = next() {
                // SAFETY: the caller's promise.
                if let Err(error) = unsafe { stream.submit(&Work::Launch(launch)) } {
                    *lock(&outcome) = Err(error);
                }
            }
        });
        lock(&outcome).clone()
    }

    pub fn uses(&self, memories: &MemoryArguments, each: &mut dyn FnMut(Use<'_>)) {
        for (memory, &writes) in memories.iter().zip(self.writes.iter().chain(std::iter::repeat(&true))) {
            each(memory.whole(if writes { Access::ReadWrite } else { Access::Read }));
        }
    }
}

impl Task for Run {
    fn uses(&self, each: &mut dyn FnMut(Use<'_>)) {
        self.plan.uses(&self.memories, each);
    }

    fn reach(&self) -> Option<Reach> {
        self.plan.reach.clone()
    }

    fn touches(&mut self, touches: &mut Touches) {
        match &mut self.checked {
            Some(checked) => checked.touches(&self.plan.executable, &self.memories, touches),
            None => self.uses(&mut |used| touches.add_use(used)),
        }
    }

    fn is_quick(&self, stream: &dyn Stream) -> bool {
        let plan = &*self.plan;
        !(plan.may_wait || plan.prints || plan.nests_on.is_some())
            && plan.launches.iter().all(|launch| stream.is_quick(&Work::Launch(launch)))
    }

    fn submit(&mut self, stream: &dyn Stream) -> Result<Progress> {
        if let Some((_, buffer)) = self.printing.as_deref_mut() {
            let plan = Arc::make_mut(&mut self.plan);
            let address = buffer
                .insert(plan.executable.printf_buffers.take(&**plan.executable.device.backend(), stream)?)
                .address();
            for launch in &mut plan.launches {
                launch.header.printf_buffer = address;
                launch.record.put(Header::PRINTF_BUFFER, &address.to_le_bytes());
            }
        }
        if let Some(checked) = &mut self.checked {
            let plan = Arc::make_mut(&mut self.plan);
            checked.start(&plan.executable, &self.memories, &mut plan.launches)?;
        }
        observe::launching(&self.plan.launches, &self.memories, &self.plan.writes);
        if let Some(nest) = &mut self.nest {
            nest.checks = self.checked.as_mut().and_then(|checked| checked.for_descendants());
            // SAFETY: as below, and only a device that works inside `submit` has queues of its own.
            unsafe { nest.run(&mut Arc::make_mut(&mut self.plan).launches, stream) };
            return Ok(Progress::Done);
        }
        if self.plan.launches_wait_for_each_other() {
            // SAFETY: as below.
            return unsafe { self.plan.submit_side_by_side(stream) };
        }
        let mut progress = Progress::Done;
        for launch in &self.plan.launches {
            // SAFETY: this task owns the launches and all that their records name, until it is complete.
            progress = unsafe { stream.submit(&Work::Launch(launch))? };
        }
        if progress == Progress::Running {
            self.in_flight = InFlight::begin(self.plan.launches.first());
        }
        Ok(progress)
    }

    fn ended_before_children(&self) -> Option<u64> {
        self.nest.as_ref().map(|nest| nest.ended)
    }

    fn finish(&mut self) -> Result<()> {
        self.in_flight = None;
        if let Some(checked) = &mut self.checked {
            checked.finish();
        }
        if let Some((context, Some(buffer))) = self.printing.take().map(|printing| *printing)
            && !buffer.print()
        {
            let lost =
                error!(OutOfResources, "a kernel printed more than CL_DEVICE_PRINTF_BUFFER_SIZE; the rest is lost");
            context.report_later("printf", &lost);
        }
        self.nest.as_mut().map_or(Ok(()), |nest| nest.finish())
    }
}
