//! Internal to Ochre: the objects and rules of OpenCL.

pub mod callbacks;
mod command_buffer;
mod context;
mod info;
mod kernel;
mod memory;
mod object;
pub mod observe;
mod platform;
mod printf;
mod program;
mod properties;
mod queue;
mod runners;
mod sampler;

pub use command_buffer::{CommandBuffer, MutableCommand, Recorder, Update};
pub use context::{Context, Listener, gl_context_info};
pub use info::Info;
pub use kernel::{Kernel, Range};
pub use memory::{Direction, ImageRequest, Mem, Owner, Reach, Rectangle, supported_formats};
pub use object::{Handle, Head, Object, lookup};
pub use ochre_device::{Cause, Code, Error, Result, bail, cl, ensure, error};
pub use ochre_gl::GlName;
pub use platform::{DeviceId, Platform, features};
pub use program::Program;
pub use queue::{Access, Event, Marker, Order, Queue, Task, Use};
pub use sampler::Sampler;
