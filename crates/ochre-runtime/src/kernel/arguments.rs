//! Setting a kernel's arguments.

use std::fmt;
use std::sync::{Arc, Weak};

use ochre_device::{Record, Svm};
use ochre_ir::{ImageAccess, ImageKind, KernelParam, ParamKind, Space};
use ochre_os::lock;

use super::Kernel;
use super::indirect::Indirect;
use super::plan::Prepared;
use crate::observe::{self, Given};
use crate::{Cause, Handle, Mem, Result, Sampler, bail, cl, ensure, error, lookup};

#[derive(Clone)]
pub(super) enum Argument {
    Unset,
    /// Its bytes are in the record.
    Value,
    Null,
    /// The specification forbids a kernel to keep its arguments alive.
    Memory(Weak<Mem>),
    /// Shared virtual memory, which the device has to reach.
    Shared(u64),
    /// Unified shared memory, a buffer's device address, or anything that the kernel does not follow.
    Pointer(u64),
    /// So many bytes of local memory.
    Local(u64),
    Sampler(u32),
}

impl Argument {
    pub fn given(&self) -> Given {
        match *self {
            Argument::Null => Given::Null,
            Argument::Memory(_) => Given::Memory,
            Argument::Shared(address) | Argument::Pointer(address) => Given::Shared(address),
            Argument::Local(size) => Given::Local(size),
            _ => Given::Other,
        }
    }
}

impl PartialEq for Argument {
    fn eq(&self, other: &Argument) -> bool {
        match (self, other) {
            (Argument::Value, Argument::Value) | (Argument::Null, Argument::Null) => true,
            (Argument::Memory(one), Argument::Memory(other)) => one.ptr_eq(other),
            (Argument::Shared(one), Argument::Shared(other)) => one == other,
            (Argument::Pointer(one), Argument::Pointer(other)) => one == other,
            (Argument::Local(one), Argument::Local(other)) => one == other,
            (Argument::Sampler(one), Argument::Sampler(other)) => one == other,
            _ => false,
        }
    }
}

/// What has been set since the last launch was prepared.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Change {
    Nothing,
    /// Bytes that no shape depends on.
    Values,
    Bindings,
}

#[derive(Clone)]
pub(super) struct Arguments {
    pub list: Vec<Argument>,
    /// A launch record with the values in place, and the rest as the last launch had it.
    pub record: Record,
    pub indirect: Indirect,
    pub change: Change,
    pub prepared: Option<Prepared>,
}

impl Arguments {
    pub fn new(kernel: &ochre_ir::Kernel) -> Arguments {
        Arguments {
            list: vec![Argument::Unset; kernel.params.len()],
            record: Record::zeroed(kernel.record_size as usize),
            indirect: Indirect::default(),
            change: Change::Bindings,
            prepared: None,
        }
    }

    /// The addresses that are arguments.
    pub fn addresses(&self) -> impl Iterator<Item = u64> {
        self.list.iter().filter_map(|argument| match *argument {
            Argument::Shared(address) | Argument::Pointer(address) => Some(address),
            _ => None,
        })
    }

    fn bind(&mut self, index: u32, argument: Argument) {
        if self.list[index as usize] != argument {
            (self.list[index as usize], self.change) = (argument, Change::Bindings);
        }
    }
}

/// An argument as errors name it.
#[derive(Clone, Copy)]
pub(super) struct Named<'a>(pub &'a Kernel, pub u32);

impl fmt::Display for Named<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Named(kernel, index) = *self;
        let KernelParam { name, type_name, .. } = &kernel.definition().params[index as usize];
        write!(out, "argument {index} ({type_name} {name}) of kernel '{}'", kernel.name())
    }
}

impl Named<'_> {
    /// Checks the size of the memory that a pointer argument is given.
    fn check_size(self, size: usize) -> Result<()> {
        let most = self.0.definition().params[self.1 as usize].max_size.map_or(usize::MAX, |most| most as usize);
        ensure!(size <= most, MaxSizeRestrictionExceeded, "{self} may have {most} bytes (MaxByteOffset), not {size}");
        Ok(())
    }
}

impl Kernel {
    /// `value` has `size` bytes, which are read only if that is the right number.
    pub fn set_argument(&self, index: u32, size: usize, value: Option<&[u8]>) -> Result<()> {
        let (param, named) = (self.param(index)?, Named(self, index));
        let mut arguments = lock(&self.arguments);
        let handle = |what: &str| {
            let is_right = size == size_of::<Handle>() || size == 0 && value.is_none();
            ensure!(is_right, InvalidArgSize, "{named} takes a {what}, so arg_size must be sizeof({what}), not {size}");
            Ok(value.and_then(<[u8]>::first_chunk).map_or(0, |bytes| usize::from_ne_bytes(*bytes)) as Handle)
        };
        let argument = match param.kind {
            ParamKind::Value => {
                let wanted = param.size as usize;
                ensure!(size == wanted, InvalidArgSize, "{named} has {wanted} bytes, but arg_size is {size}");
                let value = value.ok_or_else(|| error!(InvalidArgValue, "arg_value is NULL for {named}"))?;
                if !arguments.record.bytes()[param.offset as usize..].starts_with(value) {
                    arguments.record.put(param.offset, value);
                    arguments.change = arguments.change.max(Change::Values);
                }
                Argument::Value
            }
            ParamKind::Local => {
                ensure!(
                    value.is_none(),
                    InvalidArgValue,
                    "{named} is local memory: pass its size, and NULL as arg_value"
                );
                named.check_size(size)?;
                Argument::Local(size as u64)
            }
            ParamKind::Queue => {
                let queue = handle("cl_command_queue")?.addr();
                ensure!(
                    self.context().device_queues.contains(queue),
                    InvalidDeviceQueue,
                    "{named} needs the address of a queue of its context that was made with CL_QUEUE_ON_DEVICE"
                );
                arguments.record.put(param.offset, &queue.to_le_bytes());
                arguments.change = arguments.change.max(Change::Values);
                Argument::Value
            }
            ParamKind::Sampler => {
                let sampler = lookup::<Sampler>(handle("cl_sampler")?);
                let sampler =
                    sampler.ok_or_else(|| error!(InvalidSampler, "{named} needs the address of a cl_sampler"))?;
                let is_ours = Arc::ptr_eq(sampler.context(), self.context());
                ensure!(is_ours, InvalidContext, "the sampler for {named} belongs to another context");
                Argument::Sampler(sampler.bits())
            }
            ParamKind::Buffer(_) | ParamKind::Image(..) | ParamKind::Pipe(..) => {
                match (handle("cl_mem")?, &arguments.list[index as usize]) {
                    (handle, _) if handle.is_null() && matches!(param.kind, ParamKind::Buffer(_)) => Argument::Null,
                    // The weak reference keeps the address from being used again.
                    (handle, Argument::Memory(old))
                        if old.as_ptr().addr() == handle.addr() && old.strong_count() > 0 =>
                    {
                        return Ok(());
                    }
                    (handle, _) => Argument::Memory(Arc::downgrade(&self.memory(named, param.kind, handle, value)?)),
                }
            }
        };
        arguments.bind(index, argument);
        Ok(())
    }

    fn memory(&self, named: Named<'_>, kind: ParamKind, handle: Handle, value: Option<&[u8]>) -> Result<Arc<Mem>> {
        let Some(memory) = lookup::<Mem>(handle) else {
            let is_handle = value.is_some_and(|value| lookup::<Mem>(value.as_ptr() as Handle).is_some());
            ensure!(!is_handle, InvalidMemObject, "{named} was given a cl_mem itself; pass its address, as in &buffer");
            let error = error!(InvalidMemObject, "{named} needs the address of a cl_mem that has not been released");
            return Err(error.because(Cause::StaleHandle));
        };
        let is_ours = Arc::ptr_eq(memory.context(), self.context());
        ensure!(is_ours, InvalidContext, "the memory object for {named} belongs to another context");
        let may_write = match kind {
            ParamKind::Buffer(space) => space == Space::Global && !self.param(named.1)?.is_const,
            ParamKind::Image(_, access) => access != ImageAccess::ReadOnly,
            _ => false,
        };
        ensure!(
            !(may_write && memory.is_immutable()),
            InvalidArgValue,
            "{named} is neither const nor read_only, but the object is CL_MEM_IMMUTABLE_EXT"
        );
        if let ParamKind::Pipe(_, wanted) = kind {
            let Some(size) = memory.packet_size() else {
                bail!(InvalidMemObject, "{named} takes a pipe, but was given {}", memory.kind_name())
            };
            ensure!(
                wanted <= size,
                InvalidArgValue,
                "{named} has packets of {wanted} bytes, and the pipe's have {size}"
            );
            return Ok(memory);
        }
        let ParamKind::Image(kind, access) = kind else {
            ensure!(
                memory.is_buffer(),
                InvalidMemObject,
                "{named} takes a buffer, but was given {}",
                memory.kind_name()
            );
            named.check_size(memory.size())?;
            return Ok(memory);
        };
        let (wanted, wanted_name) = match kind {
            ImageKind::D1 => (cl::CL_MEM_OBJECT_IMAGE1D, "IMAGE1D"),
            ImageKind::D1Array => (cl::CL_MEM_OBJECT_IMAGE1D_ARRAY, "IMAGE1D_ARRAY"),
            ImageKind::D1Buffer => (cl::CL_MEM_OBJECT_IMAGE1D_BUFFER, "IMAGE1D_BUFFER"),
            ImageKind::D2 | ImageKind::D2Depth => (cl::CL_MEM_OBJECT_IMAGE2D, "IMAGE2D"),
            ImageKind::D2Array | ImageKind::D2ArrayDepth => (cl::CL_MEM_OBJECT_IMAGE2D_ARRAY, "IMAGE2D_ARRAY"),
            ImageKind::D3 => (cl::CL_MEM_OBJECT_IMAGE3D, "IMAGE3D"),
        };
        ensure!(memory.object_type() == wanted, InvalidMemObject, "{named} takes a CL_MEM_OBJECT_{wanted_name}");
        let (forbidden, verb, flag) = match access {
            ImageAccess::ReadOnly => (cl::CL_MEM_WRITE_ONLY, "read", "CL_MEM_WRITE_ONLY"),
            ImageAccess::WriteOnly => (cl::CL_MEM_READ_ONLY, "written", "CL_MEM_READ_ONLY"),
            ImageAccess::ReadWrite => return Ok(memory),
        };
        ensure!(memory.flags() & forbidden == 0, InvalidArgValue, "{named} is {verb}, but the image is {flag}");
        Ok(memory)
    }

    pub(super) fn finest_svm(&self) -> Svm {
        self.context().devices().iter().map(|device| device.description().svm).max().unwrap_or(Svm::None)
    }

    pub fn set_shared_argument(&self, index: u32, address: u64) -> Result<()> {
        ensure!(self.finest_svm() != Svm::None, InvalidOperation, "no device of the context has shared virtual memory");
        self.set_address(index, address, Argument::Shared)
    }

    pub fn set_unified_argument(&self, index: u32, address: u64) -> Result<()> {
        self.set_address(index, address, Argument::Pointer)
    }

    pub fn set_device_address_argument(&self, index: u32, address: u64) -> Result<()> {
        let is_global = self.param(index)?.kind == ParamKind::Buffer(Space::Global);
        ensure!(is_global, InvalidArgIndex, "{} is not a global pointer", Named(self, index));
        self.set_address(index, address, Argument::Pointer)
    }

    fn set_address(&self, index: u32, address: u64, kind: fn(u64) -> Argument) -> Result<()> {
        let is_pointer = matches!(self.param(index)?.kind, ParamKind::Buffer(_));
        ensure!(is_pointer, InvalidArgValue, "{} is not a global or constant pointer", Named(self, index));
        observe::host_pointer_passed(address as Handle, "arg_value")?;
        lock(&self.arguments).bind(index, if address == 0 { Argument::Null } else { kind(address) });
        Ok(())
    }
}
