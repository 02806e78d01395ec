//! Tells the failing calls that are mistakes from those that only ask a question.

use crate::{Cause, Code, Error};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Failure {
    /// Asking is the only way to learn whether there is a type of device, or a vendor's query.
    Probe,
    /// The program may have wanted to know, or may have counted on it.
    Answer,
    Mistake,
}

impl Failure {
    pub fn of(function: &str, error: &Error) -> Failure {
        let is_query = matches!(function, "clGetDeviceInfo" | "clGetPlatformInfo");
        match error.code() {
            Code::DeviceNotFound => Failure::Probe,
            _ if is_query && error.cause() == Cause::UnknownQuery => Failure::Probe,
            Code::ProfilingInfoNotAvailable | Code::KernelArgInfoNotAvailable => Failure::Answer,
            Code::ImageFormatNotSupported | Code::DevicePartitionFailed => Failure::Answer,
            // Bindings that show kernels as attributes ask for a kernel by each name that they cannot find.
            Code::InvalidKernelName => Failure::Answer,
            _ => Failure::Mistake,
        }
    }
}
