//! One form of a kernel, as machine code.

use std::sync::OnceLock;

use ochre_ir::launch::Header;
use ochre_runtime::Result;

use super::assemble::Module;
use crate::compile::Form;
use crate::context::Current;
use crate::driver::{Handle, cuda};
use crate::fence::RawStream;
use crate::merge::Plan;

/// Values of `CUfunction_attribute`.
const STATIC_SHARED_BYTES: u32 = 1;
const MOST_DYNAMIC_SHARED_BYTES: u32 = 8;

pub struct Function {
    _module: Module,
    handle: Handle,
    plan: Plan,
    dynamic_local_bytes: u32,
    /// Set once it may use all the shared memory that there is, which it has to ask for.
    unlimited: OnceLock<Result<()>>,
}

impl Function {
    /// `image` is the machine code for `form`.
    pub fn load(cuda: &Current, form: &Form, image: &[u8]) -> Result<Function> {
        let (module, handle) = cuda.when_idle(|| Module::load(cuda, image, &form.entry))?;
        let Form { plan, dynamic_local_bytes, .. } = *form;
        Ok(Function { _module: module, handle, plan, dynamic_local_bytes, unlimited: OnceLock::new() })
    }

    pub fn start(&self, cuda: &Current, stream: &RawStream, header: &Header, parameter: *const u8) -> Result<()> {
        let header = self.plan.on_hardware(header);
        let ([x, y, z], [width, height, depth]) = (header.end_group.map(|blocks| blocks as u32), header.local_size);
        let shared = self.dynamic_local_bytes + header.local_arguments_size;
        if shared > 0 {
            self.unlimited.get_or_init(|| self.lift_shared_limit(cuda)).clone()?;
        }
        let _launching = cuda.launching();
        let (function, none) = (self.handle, std::ptr::null());
        let status =
            cuda!(cuda, launch(function, x, y, z, width, height, depth, shared, stream.handle, &parameter, none));
        cuda.check(status, "launch the kernel")
    }

    fn lift_shared_limit(&self, cuda: &Current) -> Result<()> {
        let (mut fixed, action) = (0, "give the kernel its local memory");
        cuda.check(cuda!(cuda, function_attribute(&mut fixed, STATIC_SHARED_BYTES, self.handle)), action)?;
        let rest = cuda.context.hardware.shared_memory as i32 - fixed;
        cuda.check(cuda!(cuda, set_function_attribute(self.handle, MOST_DYNAMIC_SHARED_BYTES, rest)), action)
    }
}
