//! Internal to Ochre: the C boundary, built as `libochre.so`.
//!
//! An entry point converts, calls the runtime, and is done. Its `unsafe` rests on one thing, which the comments call
//! the contract: the program passes the pointers that the specification asks for in that call.

/// Defines the two entry points that count an object's references.
macro_rules! counted {
    ($type:ty, $retain:ident, $release:ident) => {
        #[ochre_entry::entry]
        fn $retain(handle: &Arc<$type>) -> Result<()> {
            ochre_runtime::Object::retain(handle);
            Ok(())
        }

        #[ochre_entry::entry]
        fn $release(handle: &Arc<$type>) -> Result<()> {
            ochre_runtime::Object::release(handle)
                .map(drop)
                .inspect(|()| ochre_runtime::callbacks::catch_up_with_destructors())
        }
    };
}

mod absent;
mod boundary;
mod buffer;
mod command_buffer;
mod context;
mod dispatch;
mod emit;
mod gl;
mod gpus;
mod image;
mod kernel;
mod platform;
mod process;
mod program;
mod queue;
mod svm;
mod usm;
