//! The entry points of features that Ochre does not have. Each returns the error that its specification gives.

use std::ffi::c_void;
use std::sync::Arc;

use ochre_entry::entry;
use ochre_runtime::{Context, DeviceId, Platform, Queue, Result, bail};

/// A parameter that is not read. Each of these takes one register or stack slot, whatever its type.
type Unread = usize;

/// Defines functions that fail. A function that returns an object lists all its parameters, to reach `errcode_ret`.
macro_rules! absent {
    ($sentence:literal: $($name:ident($($parameters:tt)*) -> $result:tt, $code:ident;)*) => {$(
        #[entry]
        fn $name($($parameters)*) -> Result<$result> {
            bail!($code, $sentence)
        }
    )*};
}

type Created = *mut c_void;

absent! {
    "a queue's properties are fixed when it is created":
    clSetCommandQueueProperty(_command_queue: &Arc<Queue>) -> (), InvalidOperation;
}

absent! {
    "Ochre has no cl_ext_device_fission; use clCreateSubDevices":
    clCreateSubDevicesEXT(_in_device: &Arc<DeviceId>) -> (), InvalidOperation;
}

absent! {
    "Ochre has no cl_khr_gl_event, cl_khr_egl_event or cl_khr_egl_image":
    clCreateEventFromGLsyncKHR(_context: &Arc<Context>, _sync: Unread) -> Created, InvalidContext;
    clCreateFromEGLImageKHR(_context: &Arc<Context>, _display: Unread, _image: Unread, _flags: Unread, _list: Unread)
        -> Created, InvalidOperation;
    clCreateEventFromEGLSyncKHR(_context: &Arc<Context>, _sync: Unread, _display: Unread) -> Created, InvalidOperation;
    clEnqueueAcquireEGLObjectsKHR(_command_queue: &Arc<Queue>) -> (), InvalidOperation;
    clEnqueueReleaseEGLObjectsKHR(_command_queue: &Arc<Queue>) -> (), InvalidOperation;
}

absent! {
    "Ochre shares no objects with Direct3D":
    clGetDeviceIDsFromD3D10KHR(_platform: &Arc<Platform>) -> (), DeviceNotFound;
    clGetDeviceIDsFromD3D11KHR(_platform: &Arc<Platform>) -> (), DeviceNotFound;
    clGetDeviceIDsFromDX9MediaAdapterKHR(_platform: &Arc<Platform>) -> (), DeviceNotFound;
    clCreateFromD3D10BufferKHR(_context: &Arc<Context>, _flags: Unread, _resource: Unread) -> Created, InvalidContext;
    clCreateFromD3D11BufferKHR(_context: &Arc<Context>, _flags: Unread, _resource: Unread) -> Created, InvalidContext;
    clCreateFromD3D10Texture2DKHR(_context: &Arc<Context>, _flags: Unread, _resource: Unread, _part: Unread)
        -> Created, InvalidContext;
    clCreateFromD3D10Texture3DKHR(_context: &Arc<Context>, _flags: Unread, _resource: Unread, _part: Unread)
        -> Created, InvalidContext;
    clCreateFromD3D11Texture2DKHR(_context: &Arc<Context>, _flags: Unread, _resource: Unread, _part: Unread)
        -> Created, InvalidContext;
    clCreateFromD3D11Texture3DKHR(_context: &Arc<Context>, _flags: Unread, _resource: Unread, _part: Unread)
        -> Created, InvalidContext;
    clCreateFromDX9MediaSurfaceKHR(_context: &Arc<Context>, _flags: Unread, _api: Unread, _info: Unread, _plane: Unread)
        -> Created, InvalidContext;
    clEnqueueAcquireD3D10ObjectsKHR(_command_queue: &Arc<Queue>) -> (), InvalidContext;
    clEnqueueReleaseD3D10ObjectsKHR(_command_queue: &Arc<Queue>) -> (), InvalidContext;
    clEnqueueAcquireD3D11ObjectsKHR(_command_queue: &Arc<Queue>) -> (), InvalidContext;
    clEnqueueReleaseD3D11ObjectsKHR(_command_queue: &Arc<Queue>) -> (), InvalidContext;
    clEnqueueAcquireDX9MediaSurfacesKHR(_command_queue: &Arc<Queue>) -> (), InvalidContext;
    clEnqueueReleaseDX9MediaSurfacesKHR(_command_queue: &Arc<Queue>) -> (), InvalidContext;
}
