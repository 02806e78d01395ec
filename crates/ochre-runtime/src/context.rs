//! Contexts.

use std::cell::Cell;
use std::ffi::{CStr, CString};
use std::sync::{Arc, Mutex};

use ochre_os::lock;

use crate::callbacks::NOTICES;
use crate::kernel::Waiting;
use crate::memory::{Allocations, Memories};
use crate::observe::ContextRecord;
use crate::queue::DeviceQueues;
use crate::queue::graph::Graph;
use crate::{Code, DeviceId, Error, Handle, Head, Info, Object, Platform, Result, cl, ensure, object, properties};

/// Hears the sentence of each error.
pub type Listener = Box<dyn Fn(&CStr) + Send + Sync>;

type Destructor = Box<dyn FnOnce() + Send>;

thread_local! {
    static IS_TELLING: Cell<bool> = const { Cell::new(false) };
}

/// What the program wants called when an object is destroyed.
#[derive(Default)]
pub struct Destructors(Mutex<Vec<Destructor>>);

impl Destructors {
    /// `owner` is the object that has these destructors.
    pub fn add(&self, owner: &Arc<impl Object>, destructor: impl FnOnce(Handle) + Send + 'static) {
        // No other object gets the handle until the program has heard that this one is gone.
        let owner = Arc::downgrade(owner);
        lock(&self.0).push(Box::new(move || destructor(owner.as_ptr().cast_mut().cast())));
    }

    /// Has them called, the last one first.
    pub(crate) fn post(&mut self) {
        let destructors = std::mem::take(&mut *lock(&self.0));
        if !destructors.is_empty() {
            NOTICES.get().announce().post(|| destructors.into_iter().rev().for_each(|destructor| destructor()));
        }
    }
}

#[repr(C)]
pub struct Context {
    head: Head,
    devices: Vec<Arc<DeviceId>>,
    properties: Vec<isize>,
    listener: Option<Listener>,
    pub destructors: Destructors,
    pub(crate) graph: Graph,
    pub(crate) device_queues: DeviceQueues,
    pub(crate) allocations: Allocations,
    pub(crate) memories: Memories,
    pub(crate) gl: Option<ochre_gl::Sharing>,
    pub(crate) waiting: Waiting,
    pub(crate) record: ContextRecord,
}

object!(Context, "cl_context", InvalidContext, |context| Some(context));

impl Context {
    pub fn new(properties: &[isize], listed: &[Arc<DeviceId>], listener: Option<Listener>) -> Result<Arc<Context>> {
        let gl = read_properties(properties, Code::InvalidProperty)?;
        ensure!(!listed.is_empty(), InvalidValue, "a context needs at least one device");
        let mut devices: Vec<Arc<DeviceId>> = Vec::new();
        for device in listed {
            let description = device.description();
            ensure!(description.available, DeviceNotAvailable, "device '{}' could not be started", description.name);
            if !devices.iter().any(|known| Arc::ptr_eq(known, device)) {
                devices.push(Arc::clone(device));
            }
        }
        Ok(Arc::new(Context {
            gl: gl.map(ochre_gl::Sharing::new).transpose()?,
            head: Head::new::<Context>(),
            memories: Memories::new(&devices),
            devices,
            properties: properties.to_vec(),
            listener,
            destructors: Destructors::default(),
            graph: Graph::new(),
            device_queues: DeviceQueues::default(),
            waiting: Waiting::default(),
            record: ContextRecord::default(),
            allocations: Allocations::default(),
        }))
    }

    pub fn from_type(properties: &[isize], device_type: u64, listener: Option<Listener>) -> Result<Arc<Context>> {
        read_properties(properties, Code::InvalidProperty)?;
        let mut devices = Platform::get().devices_of_type(device_type)?;
        devices.retain(|device| device.description().available);
        ensure!(!devices.is_empty(), DeviceNotAvailable, "no device of type {device_type:#x} could be started");
        Context::new(properties, &devices, listener)
    }

    pub fn devices(&self) -> &[Arc<DeviceId>] {
        &self.devices
    }

    pub fn has_device(&self, device: &DeviceId) -> bool {
        self.devices.iter().any(|own| std::ptr::eq(&**own, device))
    }

    /// Whether some device has a memory of its own, so that data has to be moved.
    #[inline]
    pub(crate) fn has_separate_memories(&self) -> bool {
        self.memories.are_separate()
    }

    /// Tells the context's callback, and the log, that this thread's call of `function` is failing.
    #[cold]
    pub fn report(&self, function: &str, error: &Error) {
        ochre_os::log(format_args!("{function}: {error}"));
        self.tell(function, error);
    }

    /// As [`Context::report`], for an error of a command, which any thread may meet and under any lock.
    #[cold]
    pub(crate) fn report_later(self: &Arc<Self>, source: &'static str, error: &Error) {
        ochre_os::log(format_args!("{source}: {error}"));
        crate::observe::command_failed(source, error);
        if self.listener.is_some() {
            let (context, error) = (Arc::clone(self), error.clone());
            NOTICES.get().announce().post(move || context.tell(source, &error));
        }
    }

    /// Tells the context's callback alone. It does not hear of the calls that it makes itself, which might never end.
    #[cold]
    pub fn tell(&self, function: &str, error: &Error) {
        if let Some(listener) = &self.listener
            && !IS_TELLING.replace(true)
        {
            listener(&CString::new(format!("{function}: {error}").replace('\0', "\\0")).unwrap_or_default());
            IS_TELLING.set(false);
        }
    }

    pub fn info(&self, name: u32, info: Info) -> Result<()> {
        match name {
            cl::CL_CONTEXT_REFERENCE_COUNT => info.value(self.reference_count()),
            cl::CL_CONTEXT_NUM_DEVICES => info.value(self.devices.len() as u32),
            cl::CL_CONTEXT_DEVICES => info.list(&self.devices.iter().map(|it| it.handle()).collect::<Vec<_>>()),
            cl::CL_CONTEXT_PROPERTIES => info.list(&self.properties),
            _ => info.unknown(name),
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.destructors.post();
    }
}

/// Checks a context's properties, and finds the OpenGL context that they name. `unknown` is the error for other names.
pub(crate) fn read_properties(list: &[isize], unknown: Code) -> Result<Option<ochre_gl::Request>> {
    let [context, egl, glx, wgl, cgl] = ochre_gl::PROPERTIES;
    let names = [cl::CL_CONTEXT_PLATFORM, cl::CL_CONTEXT_INTEROP_USER_SYNC, context, egl, glx, wgl, cgl];
    let [platform, user_sync, of_gl @ ..] = properties::read(list, names, unknown)?;
    ensure!(
        platform.is_none_or(|platform| platform as usize == Platform::get().handle().addr()),
        InvalidPlatform,
        "CL_CONTEXT_PLATFORM is not Ochre's platform"
    );
    ensure!(
        matches!(user_sync, None | Some(0 | 1)),
        InvalidProperty,
        "CL_CONTEXT_INTEROP_USER_SYNC is neither CL_TRUE nor CL_FALSE"
    );
    ensure!(
        user_sync.is_none() || of_gl.iter().all(Option::is_none),
        InvalidProperty,
        "the specification forbids CL_CONTEXT_INTEROP_USER_SYNC beside the properties for OpenGL; leave it out"
    );
    ochre_gl::Request::new(of_gl)
}

/// `clGetGLContextInfoKHR`. Every device can share with every context, and the default one is the best choice.
pub fn gl_context_info(properties: &[isize], name: u32, info: Info) -> Result<()> {
    let request = read_properties(properties, Code::InvalidValue)?;
    ensure!(request.is_some(), InvalidGlSharegroupReference, "the properties name no OpenGL context");
    let devices = Platform::get().devices().iter().filter(|device| device.description().available);
    let handles = devices.map(|device| device.handle());
    match name {
        cl::CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR => info.list(&handles.take(1).collect::<Vec<_>>()),
        cl::CL_DEVICES_FOR_GL_CONTEXT_KHR => info.list(&handles.collect::<Vec<_>>()),
        _ => info.unknown(name),
    }
}
