//! The parts of CUDA's driver interface that Ochre uses, with the types of `cuda.h`.
//!
//! A function is `unsafe` if it follows a handle or an address. Each handle has one owner in this crate, which destroys
//! it when it is dropped; so a call is sound while that owner lives.

use std::ffi::{c_char, c_int, c_uint, c_void};

use libloading::Library;

use super::Status;

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq)]
        #[repr(transparent)]
        pub struct $name(usize);
    )*};
}

// CUDA lets any thread use these. The default is null.
handles! {
    ContextHandle,
    StreamHandle,
    EventHandle,
    LinkerHandle,
    ModuleHandle,
    /// Lives as long as its module.
    FunctionHandle,
    GraphHandle,
    /// A graph that can be launched.
    InstanceHandle,
    /// Lives as long as its graph.
    NodeHandle,
}

/// A `CUdevice`.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct DeviceNumber(c_int);

impl DeviceNumber {
    /// `CU_DEVICE_CPU`
    pub const HOST: DeviceNumber = DeviceNumber(-1);
}

/// Values of `CUdevice_attribute`.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum DeviceAttribute {
    MaxPitch = 11,
    RegistersPerBlock = 12,
    ClockKilohertz = 13,
    TextureAlignment = 14,
    CopiesOverlap = 15,
    Multiprocessors = 16,
    HasWatchdog = 17,
    Integrated = 18,
    ComputeMode = 20,
    ErrorCorrection = 32,
    PciBus = 33,
    PciDevice = 34,
    MemoryKilohertz = 36,
    MemoryBusBits = 37,
    CacheSize = 38,
    ThreadsPerMultiprocessor = 39,
    PciDomain = 50,
    TexturePitchAlignment = 51,
    Major = 75,
    Minor = 76,
    SharedMemoryPerMultiprocessor = 81,
    ConcurrentManagedAccess = 89,
    SharedMemoryPerBlock = 97,
}

/// Values of `CUfunction_attribute`.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum FunctionAttribute {
    StaticSharedBytes = 1,
    FrameBytes = 3,
    Registers = 4,
    MostDynamicSharedBytes = 8,
}

/// One side of a `CUDA_MEMCPY3D`.
#[derive(Default, PartialEq)]
#[repr(C)]
pub struct CopySide {
    x_y_z_level: [usize; 4],
    memory_type: c_uint,
    host: usize,
    device: u64,
    array_and_reserved: [usize; 2],
    pitch: usize,
    height: usize,
}

impl CopySide {
    /// Rows at an address that CUDA knows, `height` of them to a slice.
    pub fn new(address: u64, pitch: usize, height: usize) -> CopySide {
        const UNIFIED: c_uint = 4;
        CopySide { memory_type: UNIFIED, device: address, pitch, height, ..CopySide::default() }
    }
}

/// A `CUDA_MEMCPY3D`.
#[derive(PartialEq)]
#[repr(C)]
pub struct Copy3d {
    pub from: CopySide,
    pub to: CopySide,
    pub extent: [usize; 3],
}

/// A `CUDA_MEMSET_NODE_PARAMS`.
#[derive(PartialEq)]
#[repr(C)]
pub struct FillNode {
    pub address: u64,
    pub pitch: usize,
    pub value: u32,
    /// 1, 2 or 4.
    pub element_size: u32,
    /// In elements.
    pub width: usize,
    pub height: usize,
}

/// A `CUDA_RESOURCE_DESC` of the type `CU_RESOURCE_TYPE_PITCH2D`.
#[repr(C)]
pub struct PitchedResource {
    kind: c_uint,
    address: u64,
    format: c_uint,
    channels: c_uint,
    width_height_pitch: [usize; 3],
    reserved_and_flags: [c_uint; 23],
}

impl PitchedResource {
    /// Rows of pixels whose channels are unsigned bytes.
    pub fn of_bytes(address: u64, channels: u32, [width, height]: [u32; 2], pitch: u64) -> PitchedResource {
        let width_height_pitch = [width as usize, height as usize, pitch as usize];
        PitchedResource { kind: 3, address, format: 1, channels, width_height_pitch, reserved_and_flags: [0; _] }
    }
}

/// Values of `CUaddress_mode`.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum AddressMode {
    Wrap = 0,
    Border = 3,
}

/// A `CUDA_TEXTURE_DESC`.
#[repr(C)]
pub struct TextureDescription {
    modes: [AddressMode; 3],
    filter: c_uint,
    flags: c_uint,
    mipmaps_border_and_reserved: [c_uint; 21],
}

impl TextureDescription {
    /// Interpolates, and gives channels from 0 to 1.
    pub fn linear(mode: AddressMode, is_normalized: bool) -> TextureDescription {
        const LINEAR: c_uint = 1;
        const NORMALIZED_COORDINATES: c_uint = 2;
        let flags = if is_normalized { NORMALIZED_COORDINATES } else { 0 };
        TextureDescription { modes: [mode; 3], filter: LINEAR, flags, mipmaps_border_and_reserved: [0; _] }
    }
}

/// The sizes of a launch.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
}

/// A `CUlaunchConfig`.
#[repr(C)]
pub struct LaunchConfig {
    geometry: Geometry,
    stream: StreamHandle,
    /// A `CUlaunchAttribute`: its name, and its value in a union of 64 bytes.
    attribute: &'static [u64; 9],
    attribute_count: c_uint,
}

impl LaunchConfig {
    /// For a kernel that itself waits for the one before it.
    pub fn early(geometry: Geometry, stream: StreamHandle) -> LaunchConfig {
        const PROGRAMMATIC_STREAM_SERIALIZATION: u64 = 6;
        let attribute = &[PROGRAMMATIC_STREAM_SERIALIZATION, 1, 0, 0, 0, 0, 0, 0, 0];
        LaunchConfig { geometry, stream, attribute, attribute_count: 1 }
    }
}

/// A `CUDA_KERNEL_NODE_PARAMS_v1`.
#[repr(C)]
pub struct KernelNode {
    pub function: FunctionHandle,
    pub geometry: Geometry,
    pub parameters: *const *const u8,
    pub extra: *const c_void,
}

macro_rules! functions {
    (
        safe { $($safe:ident = $safe_symbol:ident($($safe_param:ty),*);)* }
        unsafe { $($field:ident = $symbol:ident($($param:ty),*);)* }
        newer { $($newer:ident = $newer_symbol:ident($($newer_param:ty),*);)* }
    ) => {
        pub struct Api {
            $(pub $safe: extern "C" fn($($safe_param),*) -> Status,)*
            $(pub $field: unsafe extern "C" fn($($param),*) -> Status,)*
            $(pub $newer: Option<unsafe extern "C" fn($($newer_param),*) -> Status>,)*
        }

        impl Api {
            pub fn bind(library: &'static Library) -> Result<Api, libloading::Error> {
                // SAFETY: the types are those of `cuda.h`, and the library stays loaded.
                unsafe {
                    Ok(Api {
                        $($safe: *library.get(stringify!($safe_symbol).as_bytes())?,)*
                        $($field: *library.get(stringify!($symbol).as_bytes())?,)*
                        $($newer: library.get(stringify!($newer_symbol).as_bytes()).ok().map(|it| *it),)*
                    })
                }
            }
        }
    };
}

functions! {
    safe {
        init = cuInit(c_uint);
        version = cuDriverGetVersion(&mut c_int);
        error_name = cuGetErrorName(Status, &mut *const c_char);
        error_text = cuGetErrorString(Status, &mut *const c_char);

        device = cuDeviceGet(&mut DeviceNumber, c_int);
        device_uuid = cuDeviceGetUuid_v2(&mut [u8; 16], DeviceNumber);
        device_memory = cuDeviceTotalMem_v2(&mut usize, DeviceNumber);
        device_attribute = cuDeviceGetAttribute(&mut c_int, DeviceAttribute, DeviceNumber);

        retain_context = cuDevicePrimaryCtxRetain(&mut ContextHandle, DeviceNumber);
        pop_context = cuCtxPopCurrent_v2(&mut ContextHandle);
        allocate = cuMemAlloc_v2(&mut u64, usize);
        allocate_host = cuMemHostAlloc(&mut u64, usize, c_uint);
        allocate_managed = cuMemAllocManaged(&mut u64, usize, c_uint);
        memory_info = cuMemGetInfo_v2(&mut usize, &mut usize);
        create_stream = cuStreamCreate(&mut StreamHandle, c_uint);
        create_event = cuEventCreate(&mut EventHandle, c_uint);
        create_graph = cuGraphCreate(&mut GraphHandle, c_uint);
    }
    unsafe {
        device_name = cuDeviceGetName(*mut c_char, c_int, DeviceNumber);
        push_context = cuCtxPushCurrent_v2(ContextHandle);

        free = cuMemFree_v2(u64);
        free_host = cuMemFreeHost(u64);
        pointer_attributes = cuPointerGetAttributes(c_uint, *const c_uint, *const *mut c_void, u64);
        prefetch = cuMemPrefetchAsync(u64, usize, DeviceNumber, StreamHandle);
        copy = cuMemcpyAsync(u64, u64, usize, StreamHandle);
        copy_to_device = cuMemcpyHtoDAsync_v2(u64, *const u8, usize, StreamHandle);
        copy_3d = cuMemcpy3DAsync_v2(&Copy3d, StreamHandle);
        fill_8 = cuMemsetD8Async(u64, u8, usize, StreamHandle);
        fill_32 = cuMemsetD32Async(u64, u32, usize, StreamHandle);

        create_texture = cuTexObjectCreate(&mut u64, &PitchedResource, &TextureDescription, *const c_void);
        destroy_texture = cuTexObjectDestroy(u64);

        destroy_stream = cuStreamDestroy_v2(StreamHandle);
        query_stream = cuStreamQuery(StreamHandle);
        stream_wait = cuStreamWaitEvent(StreamHandle, EventHandle, c_uint);
        record_event = cuEventRecord(EventHandle, StreamHandle);
        query_event = cuEventQuery(EventHandle);
        elapsed = cuEventElapsedTime(&mut f32, EventHandle, EventHandle);

        create_linker = cuLinkCreate_v2(c_uint, *const c_uint, *mut usize, &mut LinkerHandle);
        add_input = cuLinkAddData_v2(
            LinkerHandle, c_uint, *const c_char, usize, *const c_char, c_uint, *const c_uint, *mut usize
        );
        link = cuLinkComplete(LinkerHandle, &mut *const u8, &mut usize);
        destroy_linker = cuLinkDestroy(LinkerHandle);
        load_module = cuModuleLoadData(&mut ModuleHandle, *const u8);
        unload_module = cuModuleUnload(ModuleHandle);
        function = cuModuleGetFunction(&mut FunctionHandle, ModuleHandle, *const c_char);
        set_function_attribute = cuFuncSetAttribute(FunctionHandle, FunctionAttribute, c_int);
        function_attribute = cuFuncGetAttribute(&mut c_int, FunctionAttribute, FunctionHandle);
        active_blocks = cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut c_int, FunctionHandle, c_int, usize);
        launch = cuLaunchKernel(
            FunctionHandle, u32, u32, u32, u32, u32, u32, u32, StreamHandle, *const *const u8, *const c_void
        );

        destroy_graph = cuGraphDestroy(GraphHandle);
        add_launch = cuGraphAddKernelNode(&mut NodeHandle, GraphHandle, Option<&NodeHandle>, usize, &KernelNode);
        add_copy = cuGraphAddMemcpyNode(
            &mut NodeHandle, GraphHandle, Option<&NodeHandle>, usize, &Copy3d, ContextHandle
        );
        add_fill = cuGraphAddMemsetNode(
            &mut NodeHandle, GraphHandle, Option<&NodeHandle>, usize, &FillNode, ContextHandle
        );
        add_record = cuGraphAddEventRecordNode(&mut NodeHandle, GraphHandle, Option<&NodeHandle>, usize, EventHandle);
        instantiate_graph = cuGraphInstantiateWithFlags(&mut InstanceHandle, GraphHandle, u64);
        destroy_instance = cuGraphExecDestroy(InstanceHandle);
        change_launch = cuGraphExecKernelNodeSetParams(InstanceHandle, NodeHandle, &KernelNode);
        change_record = cuGraphExecEventRecordNodeSetEvent(InstanceHandle, NodeHandle, EventHandle);
        launch_graph = cuGraphLaunch(InstanceHandle, StreamHandle);
    }
    // CUDA 11.7 lacks these.
    newer {
        launch_with = cuLaunchKernelEx(&LaunchConfig, FunctionHandle, *const *const u8, *const c_void);
    }
}
