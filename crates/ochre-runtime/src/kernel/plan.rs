//! Turns a kernel's arguments and a range into launches, and keeps them for as long as neither changes.

use std::mem::offset_of;
use std::sync::Arc;

use ochre_device::{Launch, Record, Svm};
use ochre_ir::launch::{Header, Image, LOCAL_ALIGN};
use ochre_ir::{ImageAccess, ImageKind, KernelParam, ParamKind};
use ochre_jit::{BufferExtent, FirstLaunch, LaunchShape, Usage};
use ochre_os::lock;
use smallvec::SmallVec;

use super::arguments::{Argument, Arguments, Change, Named};
use super::{Kernel, Range};
use crate::observe::{self, CheckedPlan};
use crate::program::DeviceProgram;
use crate::{Cause, DeviceId, Mem, Reach, Result, bail, cl, ensure, error};

/// The memory objects among a kernel's arguments, in their order, and then the buffers that it reaches by addresses.
pub(super) type MemoryArguments = SmallVec<[Arc<Mem>; 6]>;

#[derive(Clone)]
pub(super) struct Plan {
    pub launches: SmallVec<[Launch; 1]>,
    /// Owns the program-scope variables.
    pub executable: Arc<DeviceProgram>,
    /// For each memory object among the arguments: whether the kernel may write to it.
    pub writes: SmallVec<[bool; 16]>,
    pub prints: bool,
    /// For a kernel that uses queues on the device: the device or sub-device whose queues those are.
    pub nests_on: Option<Arc<DeviceId>>,
    /// The memory that it has by addresses.
    pub reach: Option<Reach>,
    /// The kernel may be waiting for the host, through that memory, on a device that cannot tell.
    pub may_wait: bool,
    pub checked: Option<Arc<CheckedPlan>>,
}

/// The latest plan, and what it was made for.
#[derive(Clone)]
pub(super) struct Prepared {
    device: Arc<DeviceId>,
    range: Range,
    local_size: [u32; 3],
    plan: Arc<Plan>,
}

/// What the arguments other than values come to on one device.
#[derive(Default)]
struct Bindings {
    shape: LaunchShape,
    writes: SmallVec<[bool; 16]>,
    local_size: u64,
}

impl Kernel {
    /// Checks everything, and compiles if need be. Allocates nothing unless something has changed since the last call.
    pub(super) fn plan(&self, device: &Arc<DeviceId>, range: &Range) -> Result<(Arc<Plan>, MemoryArguments)> {
        let arguments = &mut *lock(&self.arguments);
        let memories = self.memories(arguments)?;
        let same = arguments.prepared.as_mut().filter(|last| Arc::ptr_eq(&last.device, device) && last.range == *range);
        let plan = match (same, arguments.change) {
            (Some(last), Change::Nothing) => Arc::clone(&last.plan),
            (Some(last), Change::Values) => {
                let values = &arguments.record.bytes()[Header::SIZE as usize..];
                for launch in &mut Arc::make_mut(&mut last.plan).launches {
                    launch.record.put(Header::SIZE, values);
                }
                Arc::clone(&last.plan)
            }
            (same, _) => {
                let local_size = same.map(|last| last.local_size);
                // From here the record no longer matches the last plan.
                arguments.change = Change::Bindings;
                let prepared = self.prepare(arguments, &memories, device, range, local_size)?;
                Arc::clone(&arguments.prepared.insert(prepared).plan)
            }
        };
        arguments.change = Change::Nothing;
        Ok((plan, memories))
    }

    pub(super) fn memories(&self, arguments: &Arguments) -> Result<MemoryArguments> {
        let (mut memories, mut has_pointers) = (MemoryArguments::new(), !arguments.indirect.buffers.is_empty());
        for (index, argument) in (0..).zip(&arguments.list) {
            let named = Named(self, index);
            match argument {
                Argument::Unset => bail!(InvalidKernelArgs, "{named} has not been set; call clSetKernelArg"),
                Argument::Memory(memory) => memories.push(memory.upgrade().ok_or_else(|| {
                    error!(InvalidKernelArgs, "the memory object for {named} has been released since it was set")
                        .because(Cause::StaleHandle)
                })?),
                Argument::Pointer(_) => has_pointers = true,
                _ => {}
            }
        }
        if has_pointers {
            let addresses = arguments.addresses().chain(arguments.indirect.buffers.iter().copied());
            memories.extend(addresses.filter_map(|address| self.context().allocations.buffer_at(address)));
        }
        Ok(memories)
    }

    /// The size of a range's work-groups. Checks the range.
    pub(super) fn local_size(&self, device: &DeviceId, range: &Range) -> Result<[u32; 3]> {
        let (executable, place) = self.on(device)?;
        match range.check(&executable.kernels()[place], device.description())? {
            Some(size) => Ok(size),
            None if range.is_empty() => Ok([1; 3]),
            None => {
                executable.usage(place)?;
                Ok(device.backend().choose_local_size(executable.program(), place, range.global))
            }
        }
    }

    fn prepare(
        &self,
        arguments: &mut Arguments,
        memories: &[Arc<Mem>],
        device: &Arc<DeviceId>,
        range: &Range,
        local_size: Option<[u32; 3]>,
    ) -> Result<Prepared> {
        let (executable, place) = self.on(device)?;
        if arguments.prepared.is_none() && executable.variants(place).is_empty() && !observe::replaces_kernels() {
            self.context().waiting.compile_ahead(device);
        }
        let (usage, description) = (executable.usage(place)?, device.description());
        let local_size = local_size.map_or_else(|| self.local_size(device, range), Ok)?;
        self.check_built_in(arguments, memories, range)?;
        let mut bindings = self.bind(arguments, memories, device, usage)?;
        let (name, most) = (self.name(), description.local_memory);
        let needed = bindings.local_size.saturating_add(usage.local_bytes);
        ensure!(needed <= most, OutOfResources, "kernel '{name}' needs {needed} bytes of local memory, above {most}");

        let checked = observe::replaces_kernels().then(|| {
            let given = arguments.list.iter().map(Argument::given).collect();
            CheckedPlan::new(executable, place, given, &mut bindings.shape, &mut bindings.local_size)
        });
        let checked = checked.transpose()?;
        let (variants, record_size) = match &checked {
            Some(checked) => checked.code(),
            None => (executable.variants(place), arguments.record.bytes().len()),
        };
        let (variables, local_arguments_size) = (executable.variables()?, bindings.local_size as u32);
        let mut launches = SmallVec::new();
        for header in range.divide(local_size, description.max_groups) {
            let header = Header { variables, local_arguments_size, ..header };
            bindings.shape.set_range(&header);
            bindings.shape.share_range(&header, description.compute_units);
            let mut record = arguments.record.extended(record_size);
            header.write(record.bytes_mut());
            let first = FirstLaunch { header: &header, record: &record };
            let variants = variants.for_launch(&bindings.shape, range.local.is_some(), first)?;
            let launch = Launch { header, record, variants };
            launch.prepare();
            launches.push(launch);
        }
        let (executable, writes, reach) = (Arc::clone(executable), bindings.writes, arguments.reach());
        let may_wait = reach.is_some() && !description.host_memory;
        let nests_on = usage.device_queues.then(|| Arc::clone(device));
        let prints = usage.printf || usage.device_queues && executable.blocks_print()?;
        let plan = Arc::new(Plan { launches, executable, writes, prints, nests_on, reach, may_wait, checked });
        Ok(Prepared { device: Arc::clone(device), range: *range, local_size, plan })
    }

    /// What the arguments alone say of a launch's shape.
    pub(super) fn shape_of_arguments(
        &self,
        arguments: &mut Arguments,
        memories: &[Arc<Mem>],
        device: &DeviceId,
    ) -> Result<LaunchShape> {
        let usage = Usage { writes: vec![false; arguments.list.len()], ..Usage::default() };
        Ok(self.bind(arguments, memories, device, &usage)?.shape)
    }

    /// Puts the addresses, images and samplers into the record.
    fn bind(
        &self,
        arguments: &mut Arguments,
        memories: &[Arc<Mem>],
        device: &DeviceId,
        usage: &Usage,
    ) -> Result<Bindings> {
        let (mut bindings, mut extents) = (Bindings::default(), SmallVec::<[BufferExtent; 8]>::new());
        let (record, mut memories) = (&mut arguments.record, memories.iter());
        for (index, (param, argument)) in self.definition().params.iter().zip(&arguments.list).enumerate() {
            let (offset, named) = (param.offset, Named(self, index as u32));
            let (address, size) = match *argument {
                Argument::Unset | Argument::Value => continue,
                Argument::Local(size) => {
                    let start = bindings.local_size.checked_next_multiple_of(LOCAL_ALIGN).unwrap_or(u64::MAX);
                    record.put(offset, &start.to_le_bytes());
                    bindings.local_size = start.saturating_add(size);
                    continue;
                }
                Argument::Sampler(bits) => {
                    record.put(offset, &bits.to_le_bytes());
                    bindings.shape.words.push((offset, bits));
                    continue;
                }
                // Programs add whole addresses to it.
                Argument::Null => (0, None),
                Argument::Pointer(address) => (address, None),
                Argument::Shared(address) => {
                    let svm = device.description().svm;
                    let reaches =
                        svm == Svm::System || svm > Svm::None && self.context().allocations.bounds(address).is_some();
                    ensure!(
                        reaches,
                        InvalidOperation,
                        "{named} is not from clSVMAlloc, and the device reaches no other memory"
                    );
                    (address, None)
                }
                Argument::Memory(_) => {
                    let Some(memory) = memories.next() else { continue };
                    bindings.writes.push(usage.writes[index]);
                    if memory.is_image() {
                        let image = match param.kind {
                            ParamKind::Image(ImageKind::D2, ImageAccess::ReadOnly) if usage.filters => {
                                memory.filtered_image_argument(device)?
                            }
                            _ => memory.image_argument(device)?,
                        };
                        put_image(record, param, named, &image)?;
                        bindings.shape.add_image(offset, &image);
                        (image.data, Some(image_span(&image, memory.size())))
                    } else {
                        (memory.address(device)?, Some(memory.size() as u64))
                    }
                }
            };
            record.put(offset, &address.to_le_bytes());
            extents.push(BufferExtent { offset, address, size });
        }
        bindings.shape.set_buffers(&extents);
        Ok(bindings)
    }
}

fn put_image(record: &mut Record, param: &KernelParam, named: Named<'_>, image: &Image) -> Result<()> {
    let wants_depth = matches!(param.kind, ParamKind::Image(ImageKind::D2Depth | ImageKind::D2ArrayDepth, _));
    ensure!(!wants_depth || image.channel_order == cl::CL_DEPTH, InvalidKernelArgs, "{named} needs a CL_DEPTH image");
    let Image { width, height, depth, array_size, channel_order, channel_type, .. } = *image;
    let longs = [image.data, image.row_pitch, image.slice_pitch].map(u64::to_le_bytes);
    let words = [width, height, depth, array_size, channel_order, channel_type].map(u32::to_le_bytes);
    let mut put = |field: usize, bytes: &[u8]| record.put(param.offset + field as u32, bytes);
    put(offset_of!(Image, data), longs.as_flattened());
    put(offset_of!(Image, width), words.as_flattened());
    put(offset_of!(Image, textures), image.textures.map(u64::to_le_bytes).as_flattened());
    put(offset_of!(Image, has_textures), &image.has_textures.to_le_bytes());
    Ok(())
}

/// No fewer than the bytes from an image's first pixel to the end of its last.
fn image_span(image: &Image, size: usize) -> u64 {
    let slices = u64::from(image.depth.max(image.array_size));
    (image.slice_pitch * slices).max(image.row_pitch * u64::from(image.height)).max(size as u64)
}
