//! Checks the kernels that kernels enqueue.
//!
//! A block captures bare addresses. Each is looked up among the buffers of the host's launch, which are all that its
//! descendants can reach besides shared virtual memory and program-scope variables.

use std::cmp::Reverse;
use std::mem::offset_of;
use std::ops::Range;
use std::sync::Arc;

use ochre_check::{Bound, Buffer, CheckKind};
use ochre_device::{Launch, Record, Stream, Work};
use ochre_ir::launch::{Header, Image};
use ochre_ir::{KernelParam, ParamKind};
use ochre_jit::LaunchShape;

use super::kernels::{CheckedPlan, Given, picture};
use crate::observe::caller::Caller;
use crate::program::DeviceProgram;
use crate::{Context, Result};

/// What the descendants of one of the host's launches share.
pub(crate) struct NestedChecks {
    /// In rising order. Of those that overlap, the one that allows the most stands for all.
    buffers: Vec<Buffer>,
    enqueuer: Arc<Caller>,
}

/// A kernel that has been enqueued on the device.
pub(crate) struct NestedCall<'a> {
    pub kernel: usize,
    /// The launch record after its header.
    pub arguments: &'a [u8],
    /// The bytes that each local argument asks for.
    pub local_sizes: &'a [u32],
    pub has_local_size: bool,
}

impl NestedChecks {
    pub(super) fn new(host: &ochre_check::Launch, context: &Context, enqueuer: &Arc<Caller>) -> NestedChecks {
        let shared = context.allocations.all_bounds().into_iter().map(|range| Buffer { range, ..Buffer::default() });
        let given = host.buffers().map(|(_, it)| Buffer { shadow: None, wants_footprint: false, ..it.clone() });
        let mut buffers = Vec::from_iter(given.chain(shared));
        buffers.sort_by_key(|it| (it.range.start, Reverse(it.range.end)));
        buffers.dedup_by(|later, earlier| {
            let overlaps = later.range.start < earlier.range.end;
            if overlaps {
                earlier.range.end = earlier.range.end.max(later.range.end);
                earlier.is_read_only &= later.is_read_only;
                earlier.is_write_only &= later.is_write_only;
            }
            overlaps
        });
        NestedChecks { buffers, enqueuer: Arc::clone(enqueuer) }
    }

    /// Runs a call's launches, each of which comes with its header and shape.
    ///
    /// # Safety
    ///
    /// The memory that the call names is valid, and the device does its work inside `submit`.
    pub unsafe fn run(
        &self,
        executable: &DeviceProgram,
        call: NestedCall<'_>,
        launches: impl Iterator<Item = (Header, LaunchShape)>,
        stream: &dyn Stream,
    ) -> Result<()> {
        if super::kinds().has(CheckKind::Races) {
            super::unchecked("races between a kernel that is enqueued on the device and other kernels");
        }
        let (params, mut local_sizes) = (&executable.kernels()[call.kernel].params, call.local_sizes.iter());
        let given = Vec::from_iter(params.iter().map(|param| match (param.kind, call.word(param.offset)) {
            (ParamKind::Local, _) => Given::Local(local_sizes.next().map_or(0, |&size| size.into())),
            (ParamKind::Buffer(_), 0) => Given::Null,
            _ => Given::Other,
        }));
        let mut records = None;
        for (header, mut shape) in launches {
            let mut local_size = header.local_arguments_size.into();
            let plan = CheckedPlan::new(executable, call.kernel, given.clone(), &mut shape, &mut local_size)?;
            let (header, (variants, size)) =
                (Header { local_arguments_size: local_size as u32, ..header }, plan.code());
            let mut record = Record::zeroed(size);
            header.write(record.bytes_mut());
            record.put(Header::SIZE, call.arguments);
            let begin = || {
                let bound = |(index, param)| self.bind(&call, param).unwrap_or_else(|| plan.plain_bound(index));
                plan.begin(header, params.iter().enumerate().map(bound).collect(), || self.ranges(), &self.enqueuer)
            };
            records.get_or_insert_with(begin).complete_record(record.bytes_mut(), None);
            let first = ochre_jit::FirstLaunch { header: &header, record: &record };
            let launch = Launch { header, variants: variants.for_launch(&shape, call.has_local_size, first)?, record };
            // SAFETY: the caller's promise, and the records outlive the launch.
            unsafe { stream.submit(&Work::Launch(&launch))? };
        }
        super::flush();
        Ok(())
    }

    fn ranges(&self) -> Vec<Range<u64>> {
        self.buffers.iter().map(|buffer| buffer.range.clone()).collect()
    }

    fn bind(&self, call: &NestedCall<'_>, param: &KernelParam) -> Option<Bound> {
        match param.kind {
            ParamKind::Image(kind, _) => Some(Bound::Image(picture(kind, &call.image(param.offset)))),
            ParamKind::Buffer(_) => {
                let address = call.word(param.offset);
                let holder = self.buffers.iter().rfind(|it| it.range.start <= address && address <= it.range.end)?;
                Some(Bound::Buffer(Buffer { address, ..holder.clone() }))
            }
            _ => None,
        }
    }
}

impl NestedCall<'_> {
    /// The eight bytes at an offset of the launch record, with zeros past its end.
    fn word(&self, offset: u32) -> u64 {
        let byte = |at: usize| self.arguments.get((offset - Header::SIZE) as usize + at).copied().unwrap_or(0);
        u64::from_le_bytes(std::array::from_fn(byte))
    }

    /// As much of an image as says where its pixels are.
    fn image(&self, offset: u32) -> Image {
        let field = |at: usize| self.word(offset + at as u32);
        let sizes = [
            offset_of!(Image, width),
            offset_of!(Image, height),
            offset_of!(Image, depth),
            offset_of!(Image, array_size),
        ];
        let [width, height, depth, array_size] = sizes.map(|at| field(at) as u32);
        Image { data: field(offset_of!(Image, data)), width, height, depth, array_size, ..Image::default() }
    }
}
