//! Answers the requests of the library's `enqueue.cl`, on the threads that run the kernel.

use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use std::sync::Mutex;

use ochre_ir::launch::{Header, LOCAL_ALIGN};
use ochre_ir::{HostFunction, Kernel, ParamKind};
use ochre_os::lock;
use smallvec::{SmallVec, smallvec};

use super::graph::EventId;
use super::{Call, Child, Nest};
use crate::features::MAX_DEVICE_EVENTS;
use crate::kernel::Range;
use crate::{Error, Object, Result, ensure, error};

const ENQUEUE: u64 = 0;
const MARKER: u64 = 1;
const QUERY: u64 = 2;
const CREATE_EVENT: u64 = 3;
const RETAIN_EVENT: u64 = 4;
const RELEASE_EVENT: u64 = 5;
const IS_EVENT: u64 = 6;
const SET_STATUS: u64 = 7;
const CAPTURE_TIMES: u64 = 8;

const CLK_OUT_OF_RESOURCES: i32 = -5;
const CLK_INVALID_ARG_SIZE: i32 = -51;
const CLK_INVALID_EVENT_WAIT_LIST: i32 = -57;
const CLK_EVENT_ALLOCATION_FAILURE: i32 = -100;
const CLK_ENQUEUE_FAILURE: i32 = -101;
const CLK_INVALID_QUEUE: i32 = -102;
const CLK_INVALID_NDRANGE: i32 = -160;
const CLK_DEVICE_QUEUE_FULL: i32 = -161;
const CLK_PROFILING_COMMAND_EXEC_TIME: u64 = 1;

/// What a command takes in its queue besides its arguments and its wait list.
const COMMAND_BYTES: u64 = 64;

/// A running launch, which `Header::service` points to.
#[repr(C)]
pub struct Parent<'a> {
    function: HostFunction,
    nest: &'a Nest,
    pub children: Mutex<Vec<Child>>,
}

/// An `ndrange_t`. Local sizes of 0 leave the choice to the device.
#[repr(C)]
struct NdRange {
    dimensions: u32,
    arrays: [[usize; 3]; 3],
}

/// The code that a kernel gets with the option `-g`. The reason is in [`Nest::refusal`], unless an earlier one is.
type Refusal = i32;

/// # Safety
///
/// The words are those of a request of `enqueue.cl`, whose pointers are valid.
unsafe extern "C" fn serve(words: *mut u64, lanes: u32, mask: u32) {
    for lane in (0..lanes).filter(|lane| mask >> lane & 1 != 0) {
        // SAFETY: each request reads only the words that it has. The first is the address of the running `Parent`.
        unsafe {
            let word = |index: u32| words.add((index * lanes + lane) as usize).read();
            let parent = &*with_exposed_provenance::<Parent>(word(0) as usize);
            let answer = ochre_device::catch(|| Ok(parent.answer(word(1), &|index| word(index + 2))));
            let answer = answer.unwrap_or_else(|fault| parent.refuse(CLK_OUT_OF_RESOURCES, || fault).into());
            words.add(lane as usize).write(answer as u64);
        }
    }
}

impl<'a> Parent<'a> {
    pub fn new(nest: &'a Nest) -> Parent<'a> {
        Parent { function: serve, nest, children: Mutex::default() }
    }

    pub fn address(&self) -> u64 {
        std::ptr::from_ref(self).expose_provenance() as u64
    }

    /// # Safety
    ///
    /// As for [`serve`]. `word` gives the request's arguments.
    unsafe fn answer(&self, request: u64, word: &dyn Fn(u32) -> u64) -> i64 {
        let graph = || lock(&self.nest.graph);
        match request {
            // SAFETY: the caller's promise.
            ENQUEUE | MARKER => return unsafe { self.enqueue(request, word) }.err().unwrap_or(0).into(),
            // SAFETY: the caller's promise.
            QUERY => return unsafe { self.query(word(0), word(1) as usize, word(2)) }.unwrap_or(0) as i64,
            CREATE_EVENT => return graph().add_event(true).unwrap_or(0) as i64,
            IS_EVENT => return graph().contains(word(0)).into(),
            RETAIN_EVENT => graph().retain(word(0)),
            RELEASE_EVENT => graph().release(word(0)),
            SET_STATUS => graph().set_user_status(word(0), word(1) as i32),
            // SAFETY: the kernel names global memory, which outlives the host's command.
            CAPTURE_TIMES if word(1) == CLK_PROFILING_COMMAND_EXEC_TIME => unsafe {
                graph().capture_times(word(0), word(2) as usize)
            },
            _ => {}
        }
        0
    }

    fn refuse(&self, code: i32, reason: impl FnOnce() -> Error) -> Refusal {
        self.nest.refusal.get_or_init(reason);
        if self.nest.executable.program().module().settings.debug_info { code } else { CLK_ENQUEUE_FAILURE }
    }

    /// # Safety
    ///
    /// As for [`Parent::answer`].
    unsafe fn enqueue(&self, request: u64, word: &dyn Fn(u32) -> u64) -> Result<(), Refusal> {
        let (nest, [handle, count, list, place]) = (self.nest, [0, 1, 2, 3].map(word));
        let Some(queue) = nest.queues.iter().position(|queue| queue.identity() as u64 == handle) else {
            let advice = if handle == 0 { "; make a default one with CL_QUEUE_ON_DEVICE_DEFAULT first" } else { "" };
            let reason = || error!(InvalidDeviceQueue, "the queue is not a queue on this device{advice}");
            return Err(self.refuse(CLK_INVALID_QUEUE, reason));
        };
        if (count == 0) != (list == 0) || request == MARKER && count == 0 {
            let is = if list == 0 { "is" } else { "is not" };
            let reason = || error!(InvalidEventWaitList, "the wait list has {count} events, and {is} NULL");
            return Err(self.refuse(CLK_INVALID_EVENT_WAIT_LIST, reason));
        }
        // SAFETY: the caller's promise.
        let kernel = if request == ENQUEUE { unsafe { self.call([4, 5, 6, 7].map(word)) }? } else { None };
        let bytes = COMMAND_BYTES + kernel.as_ref().map_or(0, |call| call.arguments.len() as u64) + 8 * count;
        let allowance = nest.allowance(queue);
        if !allowance.take(bytes) {
            let reason = || error!(OutOfResources, "the queue's CL_QUEUE_SIZE of {} bytes is used up", allowance.size);
            return Err(self.refuse(CLK_DEVICE_QUEUE_FULL, reason));
        }

        let list = with_exposed_provenance::<EventId>(list as usize);
        // SAFETY: the kernel's list has so many events.
        let waits = (0..count as usize).map(|at| unsafe { list.add(at).read_unaligned() }).collect();
        let mut child = Child { kernel, queue, bytes, waits, event: None, owner: None, doom: 0 };
        if count > 0 || place != 0 {
            child.event = self.events(&child.waits, place != 0).inspect_err(|_| allowance.give_back(bytes))?;
        }
        if let Some(event) = child.event {
            // SAFETY: the kernel has given this place for an event.
            unsafe { with_exposed_provenance_mut::<EventId>(place as usize).write_unaligned(event) };
        }
        lock(&self.children).push(child);
        Ok(())
    }

    /// Takes note of a command's wait list, and makes its event if that is wanted.
    fn events(&self, waits: &[EventId], is_wanted: bool) -> Result<Option<EventId>, Refusal> {
        let mut graph = lock(&self.nest.graph);
        if let Some(at) = waits.iter().position(|&event| !graph.contains(event)) {
            let reason =
                || error!(InvalidEventWaitList, "event {at} of the wait list is no event, or has been released");
            return Err(self.refuse(CLK_INVALID_EVENT_WAIT_LIST, reason));
        }
        let event = is_wanted.then(|| graph.add_event(false)).map(|event| {
            let reason = || error!(OutOfResources, "{MAX_DEVICE_EVENTS} events are in use; is release_event missing?");
            event.ok_or_else(|| self.refuse(CLK_EVENT_ALLOCATION_FAILURE, reason))
        });
        let event = event.transpose()?;
        waits.iter().for_each(|&event| graph.list(event));
        Ok(event)
    }

    fn block(&self, index: usize) -> Result<&Kernel> {
        let kernel = self.nest.executable.kernels().get(index).filter(|kernel| kernel.is_block);
        kernel.ok_or_else(|| error!(InvalidKernel, "the program has no block {index}"))
    }

    /// Reads and checks a range, and gives it with its local size.
    ///
    /// # Safety
    ///
    /// `address` is that of an `ndrange_t`.
    unsafe fn range(&self, index: usize, address: u64) -> Result<(Range, [u32; 3])> {
        ensure!(address != 0, InvalidValue, "there is no range");
        // SAFETY: the caller's promise.
        let NdRange { dimensions, arrays } =
            unsafe { with_exposed_provenance::<NdRange>(address as usize).read_unaligned() };
        let has_local_size = arrays[2].iter().take(dimensions as usize).any(|&size| size != 0);
        let element = |array: usize, dim: usize| (array < 2 || has_local_size).then(|| arrays[array][dim]);
        let range = Range::new(dimensions, [0, 1, 2], element)?;
        let Nest { executable, device, .. } = self.nest;
        let local_size = match range.check(self.block(index)?, device.description())? {
            Some(size) => size,
            None if range.is_empty() || range.global == [1; 3] => [1; 3],
            None => device.backend().choose_local_size(executable.program(), index, range.global),
        };
        Ok((range, local_size))
    }

    /// Checks a launch, and copies its arguments. Gives `None` if it has no work-items.
    ///
    /// # Safety
    ///
    /// The words are the last four arguments of `__enqueue_kernel`'s request.
    unsafe fn call(&self, [index, range, captures, sizes]: [u64; 4]) -> Result<Option<Call>, Refusal> {
        let (index, refuse) = (index as usize, |code| move |reason| self.refuse(code, || reason));
        let kernel = self.block(index).map_err(refuse(CLK_OUT_OF_RESOURCES))?;
        // SAFETY: the caller's promise.
        let (range, local_size) = unsafe { self.range(index, range) }.map_err(refuse(CLK_INVALID_NDRANGE))?;

        let (captured, locals) =
            kernel.params.split_at(kernel.params.partition_point(|it| it.kind != ParamKind::Local));
        let mut arguments: SmallVec<[u8; 64]> = smallvec![0; (kernel.record_size - Header::SIZE) as usize];
        if let Some(last) = captured.last() {
            let bytes = &mut arguments[..(last.offset + last.size - Header::SIZE) as usize];
            // SAFETY: the kernel has laid out what the block captured as these parameters are.
            unsafe { bytes.as_mut_ptr().copy_from(with_exposed_provenance(captures as usize), bytes.len()) };
        }
        let (name, mut local_bytes, mut local_sizes) = (&kernel.name, 0u64, Vec::new());
        for (at, param) in locals.iter().enumerate() {
            // SAFETY: there is a size for each such parameter.
            let size = unsafe { with_exposed_provenance::<u32>(sizes as usize).add(at).read_unaligned() };
            if size == 0 {
                let reason = || error!(InvalidArgSize, "local argument {at} of '{name}' has size 0");
                return Err(self.refuse(CLK_INVALID_ARG_SIZE, reason));
            }
            let start = local_bytes.next_multiple_of(LOCAL_ALIGN);
            arguments[(param.offset - Header::SIZE) as usize..][..8].copy_from_slice(&start.to_le_bytes());
            local_bytes = start + u64::from(size);
            local_sizes.push(size);
        }
        let usage = self.nest.executable.usage(index).map_err(refuse(CLK_OUT_OF_RESOURCES))?;
        let (needed, most) =
            (local_bytes.saturating_add(usage.local_bytes), self.nest.device.description().local_memory);
        if needed > most {
            let reason = || error!(OutOfResources, "'{name}' needs {needed} bytes of local memory, above {most}");
            return Err(self.refuse(CLK_OUT_OF_RESOURCES, reason));
        }
        Ok((!range.is_empty()).then_some(Call {
            index,
            range,
            local_size,
            local_bytes: local_bytes as u32,
            local_sizes,
            arguments,
        }))
    }

    /// Answers `__kernel_query`.
    ///
    /// # Safety
    ///
    /// If the query is about a range, `range` is the address of one.
    unsafe fn query(&self, query: u64, index: usize, range: u64) -> Option<u64> {
        let device = self.nest.device.description();
        let sub_group = u64::from(device.target.sub_group_size);
        // SAFETY: the caller's promise.
        let items = || Some(unsafe { self.range(index, range) }.ok()?.1.into_iter().map(u64::from).product::<u64>());
        Some(match query {
            0 => device.max_work_group_size as u64,
            1 => device.preferred_work_group_multiple as u64,
            2 => items()?.div_ceil(sub_group),
            _ => items()?.min(sub_group),
        })
    }
}
