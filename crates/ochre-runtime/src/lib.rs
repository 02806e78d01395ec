//! Internal to Ochre: the objects and rules of OpenCL.

mod background;
mod cache;
pub mod check;
mod command_buffer;
mod context;
pub mod device;
mod error;
mod gl;
pub mod guest;
mod info;
mod kernel;
mod memory;
mod object;
mod platform;
mod printf;
mod profile;
mod program;
mod properties;
mod queue;
mod rank;
mod sampler;
mod variant;

pub use command_buffer::{CommandBuffer, MutableCommand, Recorder, Update};
pub use context::{Context, Listener};
pub use error::{Code, Error, Result, log, switch_is_on};
pub use gl::{GlName, gl_context_info};
pub use info::Info;
pub use kernel::{Kernel, Range};
pub use memory::{Direction, ImageRequest, Mem, Rectangle, supported_formats};
pub use object::{Handle, Head, Object, lookup};
/// The API's types and constants.
pub use opencl_sys as cl;
pub use platform::{DeviceId, Platform, features};
pub use program::{Emit, Program, emit, explain};
pub use queue::{Access, Event, Marker, Order, Queue, Task, Use};
pub use rank::LocalRank;
pub use sampler::Sampler;
