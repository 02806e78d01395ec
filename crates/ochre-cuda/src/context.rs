//! A GPU's CUDA context, and what all its users share.
//!
//! It is the primary context, which a host that uses CUDA itself has too. It is current only inside Ochre's calls.

use std::ops::Deref;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock, RwLockReadGuard, Weak};

use ochre_device::{Code, Error, Result};

use crate::clock::Clock;
use crate::describe::Hardware;
use crate::driver::{ContextHandle, Driver, EventHandle, Status};
use crate::memory::Spares;
use crate::submit::{Backlog, CudaStream};
use crate::suspects;

pub struct CudaContext {
    pub handle: ContextHandle,
    pub hardware: Hardware,
    pub spare_memory: Mutex<Spares>,
    /// Events that are not in use: those without times, and those with.
    pub spare_events: [Mutex<Vec<EventHandle>>; 2],
    pub clock: Clock,
    pub backlog: Backlog,
    /// The queues' streams.
    streams: Mutex<Vec<Weak<CudaStream>>>,
    /// Read while a kernel is launched, and written while the GPU is kept idle.
    launching: RwLock<()>,
    /// Who was running when a fault was first seen, in words.
    culprit: OnceLock<String>,
}

/// The driver, while a context is current on this thread.
pub struct Current {
    pub context: &'static CudaContext,
    _stays_on_its_thread: std::marker::PhantomData<*const ()>,
}

impl CudaContext {
    pub fn new(hardware: &Hardware) -> Result<CudaContext> {
        let (driver, mut handle) = (hardware.driver, ContextHandle::default());
        driver.check_process()?;
        // CUDA starts threads of its own here.
        let status = ochre_os::without_signals(|| (driver.retain_context)(&mut handle, hardware.device));
        driver.check(status, "open the GPU")?;
        Ok(CudaContext {
            handle,
            hardware: *hardware,
            spare_memory: Mutex::default(),
            spare_events: Default::default(),
            clock: Clock::default(),
            backlog: Backlog::new(),
            streams: Mutex::default(),
            launching: RwLock::default(),
            culprit: OnceLock::new(),
        })
    }

    #[inline]
    pub fn enter(&'static self) -> Result<Current> {
        let driver = self.hardware.driver;
        driver.check_process()?;
        // SAFETY: the context is never released.
        driver.check(unsafe { (driver.push_context)(self.handle) }, "use the GPU")?;
        Ok(Current { context: self, _stays_on_its_thread: std::marker::PhantomData })
    }
}

impl Current {
    /// As [`Driver::check`], but a fault names its kernel.
    #[inline]
    pub fn check(&self, status: Status, action: &str) -> Result<()> {
        status.ok().map_err(|status| self.error(status, Code::OutOfResources, action))
    }

    #[cold]
    pub fn error(&self, status: Status, code: Code, action: &str) -> Error {
        // The last owner of a stream waits for it, which may find the fault again: so these outlive the blaming.
        let streams = self.streams();
        let blame = || suspects::in_words(streams.iter().flat_map(|stream| stream.suspects()).collect());
        self.blaming(status.fault().map_or("", |_| self.context.culprit.get_or_init(blame)), status, code, action)
    }

    fn streams(&self) -> Vec<Arc<CudaStream>> {
        ochre_os::lock(&self.context.streams).iter().filter_map(Weak::upgrade).collect()
    }

    pub fn add_stream(&self) -> Result<Arc<CudaStream>> {
        let stream = Arc::new(CudaStream::new(self)?);
        let mut streams = ochre_os::lock(&self.context.streams);
        streams.retain(|old| old.strong_count() > 0);
        streams.push(Arc::downgrade(&stream));
        Ok(stream)
    }

    /// To be held while a kernel is launched.
    #[inline]
    pub fn launching(&self) -> RwLockReadGuard<'static, ()> {
        self.context.launching.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// For the calls in which CUDA would wait for every running kernel, and spin. This sleeps first instead.
    pub fn when_idle<T>(&self, call: impl FnOnce() -> T) -> T {
        let _no_launch = self.context.launching.write().unwrap_or_else(PoisonError::into_inner);
        // After a fault nothing runs, and the call finds the error for itself.
        self.streams().iter().for_each(|stream| _ = stream.wait(self));
        call()
    }

    /// As [`Current::when_idle`], but makes no call if it would have to wait.
    pub fn if_idle(&self, call: impl FnOnce()) {
        if let Ok(_no_launch) = self.context.launching.try_write()
            && self.streams().iter().all(|stream| stream.is_idle(self) != Ok(false))
        {
            call();
        }
    }
}

impl Deref for Current {
    type Target = Driver;

    fn deref(&self) -> &Driver {
        self.context.hardware.driver
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        let _ = (self.pop_context)(&mut ContextHandle::default());
    }
}
