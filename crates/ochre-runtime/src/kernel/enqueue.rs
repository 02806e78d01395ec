//! The command that runs a kernel.

use std::sync::Arc;

use ochre_ir::launch::Header;

use super::plan::{Memories, Plan};
use super::{Kernel, Range};
use crate::device::{Progress, Stream, Work};
use crate::program::PrintfBuffer;
use crate::{Access, Context, Order, Queue, Result, Task, Use, error};

pub(super) struct Run {
    plan: Arc<Plan>,
    memories: Memories,
    /// For a kernel that prints: who hears of lost output, and the buffer once the kernel has started.
    printing: Option<Box<(Arc<Context>, Option<PrintfBuffer>)>>,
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
    pub fn new(kernel: &Kernel, plan: Arc<Plan>, memories: Memories) -> Run {
        let printing = plan.prints.then(|| Box::new((Arc::clone(kernel.context()), None)));
        Run { plan, memories, printing }
    }
}

impl Plan {
    /// Whether a run is more than its launches, so that a command-buffer has to make a [`Run`] each time.
    pub fn needs_host(&self) -> bool {
        self.prints
    }

    pub fn uses(&self, memories: &Memories, each: &mut dyn FnMut(Use<'_>)) {
        for (memory, &writes) in memories.iter().zip(&self.writes) {
            each(memory.whole(if writes { Access::ReadWrite } else { Access::Read }));
        }
    }
}

impl Task for Run {
    fn uses(&self, each: &mut dyn FnMut(Use<'_>)) {
        self.plan.uses(&self.memories, each);
    }

    fn is_quick(&self, stream: &dyn Stream) -> bool {
        let plan = &*self.plan;
        !plan.may_wait && !plan.prints && plan.launches.iter().all(|launch| stream.is_quick(&Work::Launch(launch)))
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
        let mut progress = Progress::Done;
        for launch in &self.plan.launches {
            // SAFETY: this task owns the launches and all that their records name, until it is complete.
            progress = unsafe { stream.submit(&Work::Launch(launch))? };
        }
        Ok(progress)
    }

    fn finish(&mut self) -> Result<()> {
        if let Some((context, Some(buffer))) = self.printing.take().map(|printing| *printing)
            && !buffer.print()
        {
            let lost =
                error!(OutOfResources, "a kernel printed more than CL_DEVICE_PRINTF_BUFFER_SIZE; the rest is lost");
            context.report("printf", &lost);
        }
        Ok(())
    }
}
