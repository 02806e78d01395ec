//! What a program may ask about a kernel.

use ochre_ir::{ImageAccess, ParamKind, Space};
use ochre_os::lock;

use super::arguments::Argument;
use super::{Kernel, Range};
use crate::{DeviceId, Info, Object, Queue, Result, bail, cl, ensure};

impl Kernel {
    pub fn info(&self, name: u32, out: Info) -> Result<()> {
        match name {
            cl::CL_KERNEL_FUNCTION_NAME => out.text(self.name()),
            cl::CL_KERNEL_NUM_ARGS => out.value(self.definition().params.len() as u32),
            cl::CL_KERNEL_REFERENCE_COUNT => out.value(self.reference_count()),
            cl::CL_KERNEL_CONTEXT => out.value(self.context().handle()),
            cl::CL_KERNEL_PROGRAM => out.value(self.attachment.program.handle()),
            cl::CL_KERNEL_ATTRIBUTES if !self.attachment.program.is_from_source() => out.text(""),
            cl::CL_KERNEL_ATTRIBUTES => out.text(&self.definition().attributes),
            _ => out.unknown(name),
        }
    }

    pub fn argument_info(&self, index: u32, name: u32, out: Info) -> Result<()> {
        let param = self.param(index)?;
        let is_kept = self.attachment.program.keeps_argument_info();
        ensure!(is_kept, KernelArgInfoNotAvailable, "the program is SPIR-V, and was built without -cl-kernel-arg-info");
        match name {
            cl::CL_KERNEL_ARG_ADDRESS_QUALIFIER => out.value(match param.kind {
                ParamKind::Buffer(Space::Constant) => cl::CL_KERNEL_ARG_ADDRESS_CONSTANT,
                ParamKind::Buffer(_) | ParamKind::Image(..) | ParamKind::Pipe(..) => cl::CL_KERNEL_ARG_ADDRESS_GLOBAL,
                ParamKind::Local => cl::CL_KERNEL_ARG_ADDRESS_LOCAL,
                ParamKind::Value | ParamKind::Sampler | ParamKind::Queue => cl::CL_KERNEL_ARG_ADDRESS_PRIVATE,
            }),
            cl::CL_KERNEL_ARG_ACCESS_QUALIFIER => out.value(match param.kind {
                ParamKind::Image(_, ImageAccess::ReadOnly) | ParamKind::Pipe(ImageAccess::ReadOnly, _) => {
                    cl::CL_KERNEL_ARG_ACCESS_READ_ONLY
                }
                ParamKind::Image(_, ImageAccess::WriteOnly) | ParamKind::Pipe(..) => {
                    cl::CL_KERNEL_ARG_ACCESS_WRITE_ONLY
                }
                ParamKind::Image(_, ImageAccess::ReadWrite) => cl::CL_KERNEL_ARG_ACCESS_READ_WRITE,
                _ => cl::CL_KERNEL_ARG_ACCESS_NONE,
            }),
            cl::CL_KERNEL_ARG_TYPE_NAME => out.text(&param.type_name),
            cl::CL_KERNEL_ARG_TYPE_QUALIFIER => {
                let qualifiers = [
                    (param.is_const, cl::CL_KERNEL_ARG_TYPE_CONST),
                    (param.is_restrict, cl::CL_KERNEL_ARG_TYPE_RESTRICT),
                    (param.is_volatile, cl::CL_KERNEL_ARG_TYPE_VOLATILE),
                    (matches!(param.kind, ParamKind::Pipe(..)), cl::CL_KERNEL_ARG_TYPE_PIPE),
                ];
                out.value::<u64>(qualifiers.into_iter().filter(|(has, _)| *has).map(|(_, bit)| u64::from(bit)).sum())
            }
            cl::CL_KERNEL_ARG_NAME => out.text(&param.name),
            _ => out.unknown(name),
        }
    }

    /// The device that a query is about. It may go unnamed if the program has only one.
    fn subject<'a>(&'a self, device: Option<&'a DeviceId>) -> Result<&'a DeviceId> {
        match (device, self.attachment.program.devices()) {
            (None, [only]) => Ok(only),
            (None, _) => bail!(InvalidDevice, "device is NULL, but the kernel has several"),
            (Some(device), own) if own.iter().any(|own| std::ptr::eq(own.root(), device.root())) => Ok(device),
            (Some(_), _) => bail!(InvalidDevice, "the device is not one of the kernel's devices"),
        }
    }

    pub fn work_group_info(&self, device: Option<&DeviceId>, name: u32, out: Info) -> Result<()> {
        let device = self.subject(device)?;
        let (executable, place) = self.on(device).unwrap_or((&self.attachment.executables[0], self.places[0]));
        let required = executable.kernels()[place].required_local_size.unwrap_or([0; 3]);
        match name {
            cl::CL_KERNEL_GLOBAL_WORK_SIZE => out.value(self.largest_range(device)?),
            cl::CL_KERNEL_WORK_GROUP_SIZE => out.value(self.most_work_items(device)?),
            cl::CL_KERNEL_COMPILE_WORK_GROUP_SIZE => out.value(required.map(|size| size as usize)),
            cl::CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => {
                out.value(device.description().preferred_work_group_multiple)
            }
            cl::CL_KERNEL_PRIVATE_MEM_SIZE | cl::CL_KERNEL_SPILL_MEM_SIZE_INTEL => {
                out.value(executable.usage(place)?.private_bytes)
            }
            cl::CL_KERNEL_LOCAL_MEM_SIZE => {
                let local = |argument: &Argument| if let Argument::Local(size) = argument { *size } else { 0 };
                let variables = executable.usage(place)?.local_bytes;
                out.value(lock(&self.arguments).list.iter().map(local).fold(variables, u64::saturating_add))
            }
            _ => out.unknown(name),
        }
    }

    fn most_work_items(&self, device: &DeviceId) -> Result<usize> {
        let (definition, most) = (self.definition(), device.description().max_work_group_size);
        match (definition.required_local_size, self.on(device)) {
            (Some(size), _) => Ok(most.min(size.into_iter().fold(1, u64::saturating_mul) as usize)),
            (None, Ok((executable, place))) if definition.required_sub_groups.is_none() => {
                executable.largest_good_group(place)
            }
            (None, _) => Ok(most),
        }
    }

    /// `input` is the query's input value, which some queries ignore.
    pub fn sub_group_info(&self, device: Option<&DeviceId>, name: u32, input: &[u8], out: Info) -> Result<()> {
        let device = self.subject(device)?;
        let (executable, place) = self.on(device).unwrap_or((&self.attachment.executables[0], self.places[0]));
        let (kernel, most_items) = (&executable.kernels()[place], self.most_work_items(device)?);
        let size = device.description().target.for_kernel(kernel).sub_group_size as usize;
        let required_size = kernel.required_sub_group_size.unwrap_or(0) as usize;
        // The product of the input's numbers, of which there may be up to `most`.
        let product = |most: usize| {
            let (numbers, rest) = input.as_chunks();
            let is_right = rest.is_empty() && (1..=most).contains(&numbers.len());
            ensure!(is_right, InvalidValue, "input_value is NULL, or is not a list of up to {most} size_t");
            Ok(numbers.iter().map(|bytes| usize::from_ne_bytes(*bytes)).fold(1, usize::saturating_mul))
        };
        match name {
            cl::CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => out.value(product(3)?.clamp(required_size, size)),
            cl::CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL => out.value(required_size),
            cl::CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE => out.value(product(3)?.div_ceil(size)),
            cl::CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT => {
                let items = product(1)?.saturating_mul(size);
                let local = if (1..=most_items).contains(&items) { [items, 1, 1] } else { [0; 3] };
                let dimensions = match out.capacity() / size_of::<usize>() {
                    0 => 3,
                    room => room.min(3),
                };
                out.list(&local[..dimensions])
            }
            cl::CL_KERNEL_MAX_NUM_SUB_GROUPS => out.value(most_items.div_ceil(size)),
            cl::CL_KERNEL_COMPILE_NUM_SUB_GROUPS => {
                out.value(self.definition().required_sub_groups.unwrap_or(0) as usize)
            }
            _ => out.unknown(name),
        }
    }

    /// The local size that a launch of this range would get.
    pub fn suggested_local_size(&self, queue: &Queue, range: &Range) -> Result<Vec<usize>> {
        self.check_context(queue)?;
        self.memories(&lock(&self.arguments))?;
        ensure!(!range.is_empty(), InvalidGlobalWorkSize, "global_work_size is NULL or has a 0");
        let local = self.local_size(queue.device(), range)?;
        Ok(local[..range.dimensions()].iter().map(|&size| size as usize).collect())
    }
}
