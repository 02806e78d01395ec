//! The answers of `clGetDeviceInfo`.

// One query has a lower-case letter in its name.
#![allow(non_upper_case_globals)]

use ochre_device::{ALIGNMENT, Svm};
use ochre_ir::Target;

use super::features::{self, name_version, version};
use super::{DRIVER_VERSION, DeviceId, NUMERIC_VERSION, PROFILE, Platform, VERSION, il_info, type_bit};
use crate::cl::*;
use crate::memory::usm_capabilities;
use crate::program::BUILT_IN_KERNELS;
use crate::{Info, Object, Result, command_buffer, queue};

// From `cl_ext_float_atomics`.
const CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT: u32 = 0x4231;
const CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT: u32 = 0x4232;
const CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT: u32 = 0x4233;
/// Load and store, add, and minimum and maximum: in global memory, and in local memory.
const FLOAT_ATOMICS: u64 = 0b111 | 0b111 << 16;

const ATOMICS: u64 = CL_DEVICE_ATOMIC_ORDER_RELAXED
    | CL_DEVICE_ATOMIC_ORDER_ACQ_REL
    | CL_DEVICE_ATOMIC_ORDER_SEQ_CST
    | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP
    | CL_DEVICE_ATOMIC_SCOPE_DEVICE
    | CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES;

const FLOATING_POINT: u64 = CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST | CL_FP_FMA;

impl DeviceId {
    pub fn info(&self, name: u32, info: Info) -> Result<()> {
        // These need no started device, and loaders ask them of every device.
        match name {
            CL_DEVICE_TYPE => info.value(type_bit(self.shown_kind)),
            CL_DEVICE_PLATFORM => info.value(Platform::get().handle()),
            CL_DEVICE_PROFILE => info.text(PROFILE),
            CL_DEVICE_VERSION => info.text(VERSION),
            CL_DEVICE_NUMERIC_VERSION => info.value(NUMERIC_VERSION),
            CL_DRIVER_VERSION => info.text(DRIVER_VERSION),
            CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED => info.text("v0000-01-01-00"),
            CL_DEVICE_REFERENCE_COUNT => info.value(if self.is_root() { 1 } else { self.reference_count() }),
            _ => self.hardware_info(name, info),
        }
    }

    fn hardware_info(&self, name: u32, info: Info) -> Result<()> {
        let own = self.description();
        let queues = own.device_queues;
        let native_width = |element_bytes: u32| self.backend().vector_bytes().map_or(1, |bytes| bytes / element_bytes);
        match name {
            CL_DEVICE_NAME => info.text(&own.name),
            CL_DEVICE_VENDOR => info.text(&own.vendor),
            CL_DEVICE_VENDOR_ID => info.value(own.vendor_id),
            CL_DEVICE_AVAILABLE => info.bool(own.available),
            CL_DEVICE_MAX_COMPUTE_UNITS => info.value(self.compute_units()),
            CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR => info.value(native_width(1)),
            CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT | CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF => info.value(native_width(2)),
            CL_DEVICE_NATIVE_VECTOR_WIDTH_INT | CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT => info.value(native_width(4)),
            CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG | CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE => info.value(native_width(8)),
            CL_DEVICE_MAX_CLOCK_FREQUENCY => info.value(own.clock_mhz),
            CL_DEVICE_PROFILING_TIMER_RESOLUTION => info.value(own.timer_resolution),
            CL_DEVICE_EXTENSIONS => info.text(self.extensions().join(" ")),
            CL_DEVICE_EXTENSIONS_WITH_VERSION => info.list(&features::with_versions(&self.extensions())),

            CL_DEVICE_IL_VERSION | CL_DEVICE_ILS_WITH_VERSION | il_info::INSTRUCTION_SETS..=il_info::CAPABILITIES => {
                self.il_info(name, info)
            }

            CL_DEVICE_MAX_WORK_GROUP_SIZE => info.value(own.max_work_group_size),
            CL_DEVICE_MAX_WORK_ITEM_SIZES => info.value(own.max_work_item_sizes),
            CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => info.value(own.preferred_work_group_multiple),
            CL_DEVICE_MAX_NUM_SUB_GROUPS => {
                info.value((own.max_work_group_size as u32).div_ceil(Target::SUB_GROUP_SIZES[0]))
            }
            CL_DEVICE_MAX_PARAMETER_SIZE => info.value(own.max_parameter_size),
            CL_DEVICE_EXECUTION_CAPABILITIES => {
                info.value(CL_EXEC_KERNEL | if own.host_memory { CL_EXEC_NATIVE_KERNEL } else { 0 })
            }

            CL_DEVICE_GLOBAL_MEM_SIZE => info.value(own.global_memory),
            CL_DEVICE_MAX_MEM_ALLOC_SIZE => info.value(own.max_allocation),
            CL_DEVICE_GLOBAL_MEM_CACHE_SIZE => info.value(own.cache_size),
            CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE => info.value(own.cache_line),
            CL_DEVICE_LOCAL_MEM_SIZE => info.value(self.backend().good_local_memory()),
            CL_DEVICE_LOCAL_MEM_TYPE => info.value(if own.dedicated_local_memory { CL_LOCAL } else { CL_GLOBAL }),
            CL_DEVICE_ERROR_CORRECTION_SUPPORT => info.bool(own.error_correction),
            CL_DEVICE_HOST_UNIFIED_MEMORY => info.bool(own.host_memory),
            CL_DEVICE_SVM_CAPABILITIES => info.value(match own.svm {
                Svm::None => 0,
                Svm::Coarse => CL_DEVICE_SVM_COARSE_GRAIN_BUFFER,
                Svm::System => {
                    CL_DEVICE_SVM_COARSE_GRAIN_BUFFER
                        | CL_DEVICE_SVM_FINE_GRAIN_BUFFER
                        | CL_DEVICE_SVM_FINE_GRAIN_SYSTEM
                        | CL_DEVICE_SVM_ATOMICS
                }
            }),

            CL_DEVICE_OPENCL_C_VERSION if self.has_c_2_0() => info.text("OpenCL C 2.0 Ochre"),
            CL_DEVICE_OPENCL_C_VERSION => info.text("OpenCL C 1.2 Ochre"),
            CL_DEVICE_OPENCL_C_NUMERIC_VERSION_KHR => {
                info.value(if self.has_c_2_0() { version(2, 0) } else { version(1, 2) })
            }
            CL_DEVICE_OPENCL_C_ALL_VERSIONS => {
                let mut versions = features::C_VERSIONS.to_vec();
                versions.extend(self.has_c_2_0().then_some(version(2, 0)));
                versions.sort_unstable();
                info.list(&versions.into_iter().map(|it| name_version("OpenCL C", it)).collect::<Vec<_>>())
            }
            CL_DEVICE_OPENCL_C_FEATURES => {
                info.list(&self.features().iter().map(|it| name_version(it, version(3, 0))).collect::<Vec<_>>())
            }

            CL_DEVICE_PIPE_SUPPORT => info.bool(own.pipes),
            CL_DEVICE_MAX_PIPE_ARGS => info.value(only_if(own.pipes, features::MAX_PIPE_ARGS)),
            CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS => info.value(only_if(own.pipes, features::MAX_PIPE_RESERVATIONS)),
            CL_DEVICE_PIPE_MAX_PACKET_SIZE => info.value(only_if(own.pipes, features::MAX_PIPE_PACKET_SIZE)),
            CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES => {
                info.value::<u64>(only_if(queues, CL_DEVICE_QUEUE_SUPPORTED | CL_DEVICE_QUEUE_REPLACEABLE_DEFAULT))
            }
            CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES => info.value(only_if(queues, queue::SUPPORTED_FLAGS)),
            CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE => {
                info.value(only_if(queues, features::PREFERRED_DEVICE_QUEUE_SIZE))
            }
            CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE => info.value(only_if(queues, features::MAX_DEVICE_QUEUE_SIZE)),
            CL_DEVICE_MAX_ON_DEVICE_QUEUES => info.value(only_if(queues, features::MAX_DEVICE_QUEUES)),
            CL_DEVICE_MAX_ON_DEVICE_EVENTS => info.value(only_if(queues, features::MAX_DEVICE_EVENTS)),

            CL_DEVICE_PARENT_DEVICE => {
                info.value(self.part.as_ref().map_or(std::ptr::null_mut(), |it| it.parent.handle()))
            }
            CL_DEVICE_PARTITION_TYPE => info.list(self.part.as_ref().map_or(&[0][..], |part| &part.properties)),
            CL_DEVICE_PARTITION_MAX_SUB_DEVICES => info.value(self.max_sub_devices()),
            CL_DEVICE_PARTITION_PROPERTIES if self.max_sub_devices() == 0 => info.value(0isize),
            CL_DEVICE_PARTITION_PROPERTIES => info.list(&[CL_DEVICE_PARTITION_EQUALLY, CL_DEVICE_PARTITION_BY_COUNTS]),

            _ if let Some(bits) = usm_capabilities(self, name) => info.value(bits),
            _ if let Some(bits) = command_buffer::device_query(self, name) => info.value(bits),
            _ => match own.queries.iter().find(|(query, _)| *query == name) {
                Some((_, bytes)) => info.list(bytes),
                None if name == CL_DEVICE_UUID_KHR => info.value(uuid(&format!("{} {}", own.vendor, own.name))),
                None => common_info(name, info),
            },
        }
    }
}

/// A limit of a feature, which is 0 on a device without that feature.
fn only_if<T: Default>(has_feature: bool, limit: T) -> T {
    if has_feature { limit } else { T::default() }
}

/// A UUID of version 8 that stands for a text.
fn uuid(text: &str) -> [u8; CL_UUID_SIZE_KHR] {
    let mut bytes = [0; CL_UUID_SIZE_KHR];
    blake3::Hasher::new().update(text.as_bytes()).finalize_xof().fill(&mut bytes);
    (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x80, bytes[8] & 0x3f | 0x80);
    bytes
}

/// What is the same on every device.
fn common_info(name: u32, info: Info) -> Result<()> {
    match name {
        CL_DEVICE_ENDIAN_LITTLE
        | CL_DEVICE_COMPILER_AVAILABLE
        | CL_DEVICE_LINKER_AVAILABLE
        | CL_DEVICE_IMAGE_SUPPORT
        | CL_DEVICE_PREFERRED_INTEROP_USER_SYNC
        | CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT
        | CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT
        | CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT => info.bool(true),
        CL_DRIVER_UUID_KHR => info.value(uuid(VERSION)),
        // Only Windows has these.
        CL_DEVICE_LUID_VALID_KHR => info.bool(false),
        CL_DEVICE_LUID_KHR => info.value([0u8; CL_LUID_SIZE_KHR]),
        CL_DEVICE_NODE_MASK_KHR => info.value(0u32),
        CL_DEVICE_ADDRESS_BITS => info.value(64u32),
        CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => info.value(3u32),
        CL_DEVICE_QUEUE_ON_HOST_PROPERTIES => info.value(queue::SUPPORTED_FLAGS),
        CL_DEVICE_PRINTF_BUFFER_SIZE => info.value(features::PRINTF_BUFFER_SIZE),
        CL_DEVICE_SUB_GROUP_SIZES_INTEL => info.value(Target::SUB_GROUP_SIZES.map(|size| size as usize)),
        CL_DEVICE_KERNEL_CLOCK_CAPABILITIES_KHR => info.value(
            CL_DEVICE_KERNEL_CLOCK_SCOPE_DEVICE_KHR
                | CL_DEVICE_KERNEL_CLOCK_SCOPE_WORK_GROUP_KHR
                | CL_DEVICE_KERNEL_CLOCK_SCOPE_SUB_GROUP_KHR,
        ),
        CL_DEVICE_BUILT_IN_KERNELS => {
            info.text(BUILT_IN_KERNELS.iter().map(|it| it.name).collect::<Vec<_>>().join(";"))
        }
        CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION => {
            info.list(&BUILT_IN_KERNELS.iter().map(|it| name_version(it.name, version(1, 0))).collect::<Vec<_>>())
        }

        // Work-items become lanes or threads, so a kernel gains nothing from being written in vectors.
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE => info.value(1u32),

        CL_DEVICE_HALF_FP_CONFIG => info.value(FLOATING_POINT),
        CL_DEVICE_SINGLE_FP_CONFIG => info.value(FLOATING_POINT | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT),
        CL_DEVICE_DOUBLE_FP_CONFIG => info.value(FLOATING_POINT | CL_FP_ROUND_TO_ZERO | CL_FP_ROUND_TO_INF),
        CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES => {
            info.value(CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT | CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_PACKED)
        }
        CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT
        | CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED => info.value([CL_FALSE; 6]),

        CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES => info.value(ATOMICS),
        CL_DEVICE_ATOMIC_FENCE_CAPABILITIES => info.value(ATOMICS | CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM),
        CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT
        | CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT
        | CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT => info.value(FLOAT_ATOMICS),
        // 0 stands for the type's own alignment.
        CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT => info.value(0u32),

        CL_DEVICE_MEM_BASE_ADDR_ALIGN => info.value(ALIGNMENT as u32 * 8),
        CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE => info.value(ALIGNMENT as u32),
        CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => info.value(CL_READ_WRITE_CACHE),
        CL_DEVICE_MAX_CONSTANT_ARGS => info.value(features::MAX_CONSTANT_ARGS),
        CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE => info.value(features::MAX_CONSTANT_BUFFER_SIZE),
        CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE | CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE => {
            info.value(features::MAX_GLOBAL_VARIABLE_SIZE)
        }

        CL_DEVICE_IMAGE2D_MAX_WIDTH | CL_DEVICE_IMAGE2D_MAX_HEIGHT => info.value(features::MAX_IMAGE_2D_SIZE),
        CL_DEVICE_IMAGE3D_MAX_WIDTH | CL_DEVICE_IMAGE3D_MAX_HEIGHT | CL_DEVICE_IMAGE3D_MAX_DEPTH => {
            info.value(features::MAX_IMAGE_3D_SIZE)
        }
        CL_DEVICE_IMAGE_MAX_ARRAY_SIZE => info.value(features::MAX_IMAGE_ARRAY_SIZE),
        CL_DEVICE_IMAGE_MAX_BUFFER_SIZE => info.value(features::MAX_IMAGE_BUFFER_SIZE),
        CL_DEVICE_IMAGE_PITCH_ALIGNMENT | CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT => info.value(1u32),
        CL_DEVICE_MAX_READ_IMAGE_ARGS => info.value(features::MAX_READ_IMAGE_ARGS),
        CL_DEVICE_MAX_WRITE_IMAGE_ARGS => info.value(features::MAX_WRITE_IMAGE_ARGS),
        CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS => info.value(features::MAX_READ_WRITE_IMAGE_ARGS),
        CL_DEVICE_MAX_SAMPLERS => info.value(features::MAX_SAMPLERS),

        // What no device has.
        CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS => info.bool(false),
        CL_DEVICE_PARTITION_AFFINITY_DOMAIN => info.value(0u64),

        _ => info.unknown(name),
    }
}
