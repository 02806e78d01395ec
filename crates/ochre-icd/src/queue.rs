//! Entry points for command-queues, events, markers and barriers.

use std::ffi::c_void;
use std::sync::Arc;

use ochre_entry::entry;
use ochre_runtime::{Context, DeviceId, Event, Handle, Info, Marker, Object, Order, Queue, Result, cl, ensure, error};

use crate::boundary::{self, UserData, objects};

#[entry]
fn clCreateCommandQueue(context: &Arc<Context>, device: &Arc<DeviceId>, flags: u64) -> Result<Arc<Queue>> {
    Queue::with_flags(context, device, flags)
}

#[entry]
unsafe fn clCreateCommandQueueWithProperties(
    context: &Arc<Context>,
    device: &Arc<DeviceId>,
    properties: *const u64,
) -> Result<Arc<Queue>> {
    // SAFETY: the contract.
    Queue::with_properties(context, device, unsafe { boundary::properties(properties) })
}

#[entry]
unsafe fn clSetDefaultDeviceCommandQueue(
    context: &Arc<Context>,
    device: &Arc<DeviceId>,
    command_queue: Handle,
) -> Result<()> {
    // SAFETY: the contract.
    let queue = unsafe { Queue::from_handle(command_queue, "command_queue") };
    Queue::set_device_default(context, device, queue.as_deref().map_err(Clone::clone))
}

#[entry]
fn clRetainCommandQueue(command_queue: &Arc<Queue>) -> Result<()> {
    command_queue.retain();
    Ok(())
}

#[entry]
fn clReleaseCommandQueue(command_queue: &Arc<Queue>) -> Result<()> {
    command_queue
        .release()
        .map(|queue| queue.flush_on_release())
        .inspect(|()| ochre_runtime::callbacks::catch_up_with_destructors())
}

#[entry]
fn clGetCommandQueueInfo(command_queue: &Arc<Queue>, name: u32, info: Info) -> Result<()> {
    command_queue.info(name, info)
}

#[entry]
fn clFlush(command_queue: &Arc<Queue>) -> Result<()> {
    command_queue.check_on_host().map(|()| command_queue.flush())
}

#[entry]
fn clFinish(command_queue: &Arc<Queue>) -> Result<()> {
    command_queue.check_on_host()?;
    command_queue.finish()
}

#[entry]
fn clEnqueueMarkerWithWaitList(command_queue: &Arc<Queue>, order: Order) -> Result<()> {
    command_queue.enqueue(cl::CL_COMMAND_MARKER, order, Marker)
}

#[entry]
fn clEnqueueBarrierWithWaitList(command_queue: &Arc<Queue>, order: Order) -> Result<()> {
    command_queue.enqueue(cl::CL_COMMAND_BARRIER, order, Marker)
}

#[entry]
unsafe fn clEnqueueMarker(command_queue: &Arc<Queue>, event: *mut Handle) -> Result<()> {
    ensure!(!event.is_null(), InvalidValue, "event is NULL");
    // SAFETY: the contract.
    command_queue.enqueue(cl::CL_COMMAND_MARKER, Order { event: unsafe { event.as_mut() }, ..Order::default() }, Marker)
}

#[entry]
fn clEnqueueBarrier(command_queue: &Arc<Queue>) -> Result<()> {
    command_queue.enqueue(cl::CL_COMMAND_BARRIER, Order::default(), Marker)
}

#[entry]
unsafe fn clEnqueueWaitForEvents(command_queue: &Arc<Queue>, count: u32, events: *const Handle) -> Result<()> {
    ensure!(count != 0, InvalidValue, "there are no events to wait for");
    // SAFETY: the contract.
    let wait_list = unsafe { objects(events, count, "event_list") }?.into();
    command_queue.enqueue(cl::CL_COMMAND_BARRIER, Order { wait_list, ..Order::default() }, Marker)
}

#[entry]
fn clCreateUserEvent(context: &Arc<Context>) -> Result<Arc<Event>> {
    Ok(Event::user(context))
}

#[entry]
fn clSetUserEventStatus(event: &Arc<Event>, status: i32) -> Result<()> {
    // A callback may release the program's last reference.
    Arc::clone(event).set_user_status(status)
}

counted!(Event, clRetainEvent, clReleaseEvent);

#[entry]
unsafe fn clWaitForEvents(count: u32, events: *const Handle) -> Result<()> {
    // SAFETY: the contract.
    let events: Vec<Arc<Event>> = unsafe { objects(events, count, "event_list") }?;
    let tell = |error: &_| events.iter().take(1).for_each(|event| event.context().tell("clWaitForEvents", error));
    Event::wait_for_all(&events).inspect_err(tell)
}

#[entry]
unsafe fn clSetEventCallback(
    event: &Arc<Event>,
    status: i32,
    callback: Option<unsafe extern "C" fn(Handle, i32, *mut c_void)>,
    user_data: *mut c_void,
) -> Result<()> {
    let callback = callback.ok_or_else(|| error!(InvalidValue, "pfn_notify is NULL"))?;
    let user_data = UserData::new(user_data);
    // SAFETY: the contract.
    let call = move |event: &Arc<Event>, status| unsafe { callback(event.handle(), status, user_data.get()) };
    Arc::clone(event).add_callback(status, Box::new(call))
}

#[entry]
fn clGetEventInfo(event: &Arc<Event>, name: u32, info: Info) -> Result<()> {
    event.info(name, info)
}

#[entry]
fn clGetEventProfilingInfo(event: &Arc<Event>, name: u32, info: Info) -> Result<()> {
    event.profiling_info(name, info)
}
