//! A GPU's CUDA context, and what all its users share.
//!
//! It is the primary context, which a host that uses CUDA itself has too. It is current only inside Ochre's calls.

use std::ops::Deref;
use std::sync::Mutex;

use ochre_runtime::{Result, guest};

use crate::clock::Clock;
use crate::describe::Hardware;
use crate::driver::{Driver, Handle, cuda};
use crate::memory::Spares;

pub struct Context {
    handle: Handle,
    pub hardware: Hardware,
    pub spare_memory: Mutex<Spares>,
    /// Events that are not in use: those without times, and those with.
    pub spare_events: [Mutex<Vec<Handle>>; 2],
    pub clock: Clock,
}

/// The driver, while a context is current on this thread.
pub struct Current {
    pub context: &'static Context,
    _stays_on_its_thread: std::marker::PhantomData<*const ()>,
}

impl Context {
    pub fn new(hardware: &Hardware) -> Result<Context> {
        let (driver, mut handle) = (hardware.driver, Handle::default());
        driver.check_process()?;
        // CUDA starts threads of its own here.
        let status = guest::without_signals(|| cuda!(driver, retain_context(&mut handle, hardware.device)));
        driver.check(status, "open the GPU")?;
        Ok(Context {
            handle,
            hardware: *hardware,
            spare_memory: Mutex::default(),
            spare_events: Default::default(),
            clock: Clock::default(),
        })
    }

    #[inline]
    pub fn enter(&'static self) -> Result<Current> {
        let driver = self.hardware.driver;
        driver.check_process()?;
        driver.check(cuda!(driver, push_context(self.handle)), "use the GPU")?;
        Ok(Current { context: self, _stays_on_its_thread: std::marker::PhantomData })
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
        let _ = cuda!(self, pop_context(&mut Handle::default()));
    }
}
