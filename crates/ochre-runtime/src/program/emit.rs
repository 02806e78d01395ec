//! Shows a program's kernels at one stage of compilation, for `ochre compile`.

use std::sync::Arc;

use ochre_ir::launch::{Header, Image, sampler};
use ochre_ir::{Effort, Kernel, ParamKind};

use super::executable::{Executable, essence};
use super::unit::Unit;
use crate::device::{Request, Stage};
use crate::variant::{Extent, Shape};
use crate::{DeviceId, Result, bail, cl, ensure, guest};

pub struct Emit<'a> {
    pub source: &'a [u8],
    pub options: &'a str,
    /// `None` only builds the program.
    pub stage: Option<Stage>,
    /// `None` shows them all.
    pub kernel: Option<&'a str>,
    /// `None` takes the size that the kernel requires, or else 64 work-items in a row.
    pub local_size: Option<[u32; 3]>,
}

/// Compiles with full effort for a typical launch: buffers that do not overlap, and no value known. Adds to the log.
pub fn emit(device: &Arc<DeviceId>, job: &Emit<'_>, log: &mut String) -> Result<String> {
    guest::compile(|| {
        let unit = Unit::compile(device, job.source, job.options, &[], true, log);
        let units = Vec::from_iter(unit);
        let essence = units.first().and_then(|_| essence(device, &units, log));
        let Some(executable) = essence.and_then(|essence| Executable::link(device, &essence, &units, log)) else {
            bail!(BuildProgramFailure, "the program has errors")
        };
        let chosen = match job.kernel {
            Some(name) => crate::kernel::find(executable.kernels(), name).map(|index| index..index + 1)?,
            None => 0..executable.kernels().len(),
        };
        let Some(stage) = job.stage else { return Ok(String::new()) };
        let text = |index| {
            let kernel: &Kernel = &executable.kernels()[index];
            let required = kernel.required_local_size.map(|size| size.map(|side| side.min(u32::MAX.into()) as u32));
            let local_size = job.local_size.or(required).unwrap_or([64, 1, 1]);
            let items = local_size.iter().map(|&side| u128::from(side)).product::<u128>();
            let most = device.description().max_work_group_size as u128;
            ensure!((1..=most).contains(&items), InvalidWorkGroupSize, "a work-group has from 1 to {most} work-items");
            let facts = typical_shape(kernel, local_size).facts();
            let request = Request { program: executable.program(), kernel: index, facts: &facts, effort: Effort::Full };
            device.backend().emit(request, stage)
        };
        Ok(chosen.map(text).collect::<Result<Vec<_>>>()?.join("\n"))
    })
}

fn typical_shape(kernel: &Kernel, local_size: [u32; 3]) -> Shape {
    let mut shape = Shape::default();
    shape.set_range(&Header { local_size, enqueued_local_size: local_size, work_dim: 3, ..Header::default() });
    let mut extents = Vec::new();
    for param in &kernel.params {
        match param.kind {
            ParamKind::Image(..) => {
                let (channel_order, channel_type) = (cl::CL_RGBA, cl::CL_UNORM_INT8);
                shape.add_image(param.offset, &Image { channel_order, channel_type, ..Image::default() });
            }
            ParamKind::Sampler => {
                shape.words.push((param.offset, sampler::ADDRESS_CLAMP_TO_EDGE | sampler::FILTER_NEAREST))
            }
            _ => {}
        }
        if matches!(param.kind, ParamKind::Buffer(_) | ParamKind::Image(..)) {
            extents.push(Extent { offset: param.offset, address: u64::from(param.offset) << 12, size: Some(1) });
        }
    }
    shape.set_buffers(&extents);
    shape
}
