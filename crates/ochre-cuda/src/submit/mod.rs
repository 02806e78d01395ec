//! CUDA's streams, and how work gets onto them.

mod backlog;
mod call;

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex};

pub use backlog::Backlog;
pub use call::Call;
use call::Channel;
use ochre_device::{Code, Result};
use ochre_os::lock;

use crate::context::{CudaContext, Current};
use crate::driver::StreamHandle;
use crate::event::CudaEvent;
use crate::fence::{completion, wait_until};
use crate::suspects::Suspects;

/// CUDA blocks a caller whose stream holds about a thousand pieces of work. The submitter serves all streams and must
/// not be held up by one, so it gets no call of a stream that may hold more than this. Such a GPU has enough to do.
const MOST_UNFINISHED: u64 = 256;

/// A CUDA stream that is not ordered with the host's default one.
pub struct CudaStream {
    pub context: &'static CudaContext,
    channel: Arc<Channel>,
    /// The ticket of its latest call that was put off.
    ticket: AtomicU64,
    /// How many calls it has been given, and how many of those are known to be complete.
    position: AtomicU64,
    finished: AtomicU64,
    /// Host memory that the work before each event may still read, oldest first.
    lent: Mutex<VecDeque<(CudaEvent, Vec<u8>)>>,
    suspects: Mutex<Suspects>,
}

impl CudaStream {
    pub fn new(cuda: &Current) -> Result<CudaStream> {
        const NON_BLOCKING: u32 = 1;
        let mut handle = StreamHandle::default();
        cuda.check((cuda.create_stream)(&mut handle, NON_BLOCKING), "make a stream")?;
        Ok(CudaStream {
            context: cuda.context,
            channel: Arc::new(Channel::new(handle)),
            ticket: 0.into(),
            position: 0.into(),
            finished: 0.into(),
            lent: Mutex::default(),
            suspects: Mutex::default(),
        })
    }

    /// For one call that is no [`Call`], which then comes after all of those.
    pub fn handle(&self) -> StreamHandle {
        self.context.backlog.flush();
        self.position.fetch_add(1, AcqRel);
        self.channel.handle
    }

    /// Gives the call's ticket.
    ///
    /// # Safety
    ///
    /// The code and memory that the call names stay valid until its work is complete.
    #[inline]
    pub unsafe fn put(&self, cuda: &Current, call: Call) -> Result<u64> {
        let may_defer = self.position().saturating_sub(self.finished.load(Relaxed)) < MOST_UNFINISHED;
        // SAFETY: the caller's promise.
        unsafe { self.put_or_make(cuda, call, may_defer) }
    }

    /// As [`CudaStream::put`], for a call that CUDA may well refuse, or take long over.
    ///
    /// # Safety
    ///
    /// The same.
    pub unsafe fn put_now(&self, cuda: &Current, call: Call) -> Result<u64> {
        // SAFETY: the caller's promise.
        unsafe { self.put_or_make(cuda, call, false) }
    }

    /// # Safety
    ///
    /// As for [`CudaStream::put`].
    #[inline]
    unsafe fn put_or_make(&self, cuda: &Current, call: Call, may_defer: bool) -> Result<u64> {
        let action = call.action();
        // SAFETY: the caller's promise, and the stream flushes the backlog before it is destroyed.
        let ticket = unsafe { self.context.backlog.put(cuda, &self.channel, call, may_defer) }
            .map_err(|status| cuda.error(status, Code::OutOfResources, action))?;
        self.ticket.fetch_max(ticket, Release);
        self.position.fetch_add(1, AcqRel);
        Ok(ticket)
    }

    /// Stands for the work that is now on the stream.
    pub fn position(&self) -> u64 {
        self.position.load(Acquire)
    }

    /// Notes that the work up to a position is over, and says whether CUDA took all of the stream's calls.
    pub fn reach(&self, cuda: &Current, position: u64) -> Result<()> {
        self.channel.failure.get().map_or(Ok(()), |&(status, action)| cuda.check(status, action))?;
        self.finished.fetch_max(position, Relaxed);
        Ok(())
    }

    /// Notes that the latest call launched a kernel.
    pub fn suspect(&self, name: &Arc<str>) {
        lock(&self.suspects).add(name, self.position());
    }

    /// The kernels that may be running.
    pub fn suspects(&self) -> Vec<String> {
        lock(&self.suspects).names_after(self.finished.load(Relaxed))
    }

    pub fn is_idle(&self, cuda: &Current) -> Result<bool> {
        let position = self.position();
        let is_idle = self.context.backlog.has_made(self.ticket.load(Acquire))
            // SAFETY: the stream is this one's own.
            && completion(cuda, unsafe { (cuda.query_stream)(self.channel.handle) })?;
        if is_idle {
            self.reach(cuda, position)?;
        }
        Ok(is_idle)
    }

    pub fn wait(&self, cuda: &Current) -> Result<()> {
        wait_until(|| self.is_idle(cuda))
    }

    /// Holds later work back until an event of any stream.
    pub fn wait_for(&self, cuda: &Current, event: &CudaEvent) -> Result<()> {
        // SAFETY: events are never destroyed.
        unsafe { self.put(cuda, Call::WaitFor(event.handle())) }.map(drop)
    }

    /// Frees memory only after the work that is now on the stream. CUDA does not promise that an asynchronous copy has
    /// read its source when the call returns.
    pub fn free_later(&self, cuda: &Current, bytes: Vec<u8>) -> Result<()> {
        let event = CudaEvent::record(cuda, self, false).inspect_err(|_| _ = self.wait(cuda))?;
        let mut lent = lock(&self.lent);
        while lent.pop_front_if(|(earlier, _)| earlier.is_complete(cuda) == Ok(true)).is_some() {}
        lent.push_back((event, bytes));
        Ok(())
    }
}

impl Drop for CudaStream {
    fn drop(&mut self) {
        if let Ok(cuda) = self.context.enter() {
            lock(&self.lent).iter().for_each(|(event, _)| _ = event.wait(&cuda));
            // SAFETY: the stream is this one's own, and CUDA lets its work finish.
            let _ = unsafe { (cuda.destroy_stream)(self.handle()) };
        }
    }
}
