//! What every device offers: extensions, features of OpenCL C, and limits. `docs/features.md` describes them.

use crate::cl;

pub const EXTENSIONS: &[&str] = &[
    // The API
    "cl_khr_icd",
    "cl_khr_command_buffer",
    "cl_khr_command_buffer_mutable_dispatch",
    "cl_khr_create_command_queue",
    "cl_khr_extended_versioning",
    "cl_khr_gl_sharing",
    "cl_khr_suggested_local_work_size",
    "cl_khr_device_uuid",
    // Memory
    "cl_ext_buffer_device_address",
    "cl_ext_immutable_memory_objects",
    "cl_intel_unified_shared_memory",
    // SPIR-V
    "cl_khr_il_program",
    "cl_khr_spirv_queries",
    "cl_khr_spirv_linkonce_odr",
    "cl_khr_spirv_no_integer_wrap_decoration",
    "cl_khr_expect_assume",
    // Types and arithmetic
    "cl_khr_byte_addressable_store",
    "cl_khr_fp16",
    "cl_khr_fp64",
    "cl_khr_extended_bit_ops",
    "cl_khr_integer_dot_product",
    // Atomics
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cl_khr_int64_base_atomics",
    "cl_khr_int64_extended_atomics",
    "cl_ext_float_atomics",
    // Images
    "cl_khr_3d_image_writes",
    "cl_khr_depth_images",
    "cl_khr_image2d_from_buffer",
    "cl_khr_srgb_image_writes",
    // Work-groups
    "cl_khr_extended_async_copies",
    "cl_khr_kernel_clock",
    // Sub-groups. `cl_khr_subgroups` itself would promise that they make independent forward progress.
    "cl_khr_subgroup_ballot",
    "cl_khr_subgroup_clustered_reduce",
    "cl_khr_subgroup_extended_types",
    "cl_khr_subgroup_non_uniform_arithmetic",
    "cl_khr_subgroup_non_uniform_vote",
    "cl_khr_subgroup_rotate",
    "cl_khr_subgroup_shuffle",
    "cl_khr_subgroup_shuffle_relative",
    "cl_intel_required_subgroup_size",
    "cl_intel_spirv_subgroups",
    "cl_intel_subgroups",
    "cl_intel_subgroups_char",
    "cl_intel_subgroups_long",
    "cl_intel_subgroups_short",
];

/// The extensions whose version is not 1.0.
const EXTENSION_VERSIONS: &[(&str, u32)] = &[
    ("cl_ext_buffer_device_address", version(1, 0) | 2),
    ("cl_intel_unified_shared_memory", version(1, 2)),
    ("cl_khr_command_buffer", version(0, 9) | 8),
    ("cl_khr_command_buffer_mutable_dispatch", version(0, 9) | 5),
    ("cl_khr_integer_dot_product", version(2, 0)),
];

pub const C_FEATURES: &[&str] = &[
    "__opencl_c_int64",
    "__opencl_c_fp16",
    "__opencl_c_fp64",
    "__opencl_c_images",
    "__opencl_c_3d_image_writes",
    "__opencl_c_read_write_images",
    "__opencl_c_generic_address_space",
    "__opencl_c_program_scope_global_variables",
    "__opencl_c_subgroups",
    "__opencl_c_work_group_collective_functions",
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_atomic_scope_all_devices",
    "__opencl_c_kernel_clock_scope_device",
    "__opencl_c_kernel_clock_scope_work_group",
    "__opencl_c_kernel_clock_scope_sub_group",
    "__opencl_c_integer_dot_product_input_4x8bit",
    "__opencl_c_integer_dot_product_input_4x8bit_packed",
    "__opencl_c_ext_fp16_global_atomic_load_store",
    "__opencl_c_ext_fp16_local_atomic_load_store",
    "__opencl_c_ext_fp16_global_atomic_add",
    "__opencl_c_ext_fp16_local_atomic_add",
    "__opencl_c_ext_fp16_global_atomic_min_max",
    "__opencl_c_ext_fp16_local_atomic_min_max",
    "__opencl_c_ext_fp32_global_atomic_add",
    "__opencl_c_ext_fp32_local_atomic_add",
    "__opencl_c_ext_fp32_global_atomic_min_max",
    "__opencl_c_ext_fp32_local_atomic_min_max",
    "__opencl_c_ext_fp64_global_atomic_add",
    "__opencl_c_ext_fp64_local_atomic_add",
    "__opencl_c_ext_fp64_global_atomic_min_max",
    "__opencl_c_ext_fp64_local_atomic_min_max",
];

/// The versions of OpenCL C that every device has in full. One with pipes and device queues has 2.0 too.
pub const C_VERSIONS: &[u32] = &[version(1, 0), version(1, 1), version(1, 2), version(3, 0), version(3, 1)];

/// The most pixels along a side of an image that is neither 3D nor a buffer.
pub const MAX_IMAGE_2D_SIZE: usize = 16384;
pub const MAX_IMAGE_3D_SIZE: usize = 2048;
pub const MAX_IMAGE_ARRAY_SIZE: usize = 2048;
pub const MAX_IMAGE_BUFFER_SIZE: usize = 1 << 27;
pub const MAX_READ_IMAGE_ARGS: u32 = 128;
pub const MAX_WRITE_IMAGE_ARGS: u32 = 64;
pub const MAX_READ_WRITE_IMAGE_ARGS: u32 = 64;
pub const MAX_SAMPLERS: u32 = 32;
pub const MAX_CONSTANT_ARGS: u32 = 64;
/// Constant memory and program-scope variables are plain global memory, so larger ones work too.
pub const MAX_CONSTANT_BUFFER_SIZE: u64 = 64 << 20;
pub const MAX_GLOBAL_VARIABLE_SIZE: usize = 64 << 20;
pub const MAX_PIPE_ARGS: u32 = 256;
pub const MAX_PIPE_PACKET_SIZE: u32 = 64 << 10;
/// A reservation takes no memory, so more work too.
pub const MAX_PIPE_RESERVATIONS: u32 = 1024;
/// A queue on the device takes only the memory that its commands use, and any number of them work.
pub const PREFERRED_DEVICE_QUEUE_SIZE: u32 = 128 << 20;
pub const MAX_DEVICE_QUEUE_SIZE: u32 = 1 << 30;
pub const MAX_DEVICE_QUEUES: u32 = 64;
/// For each command of the host's.
pub const MAX_DEVICE_EVENTS: u32 = 1 << 22;
/// What one launch can always print.
pub const PRINTF_BUFFER_SIZE: usize = 1 << 20;

/// A `cl_version`.
pub const fn version(major: u32, minor: u32) -> u32 {
    major << 22 | minor << 12
}

pub(super) fn name_version(name: &str, version: u32) -> cl::cl_name_version {
    let mut entry = cl::cl_name_version { version, name: [0; cl::CL_NAME_VERSION_MAX_NAME_SIZE] };
    entry.name[..name.len()].copy_from_slice(name.as_bytes());
    entry
}

pub(super) fn with_versions(extensions: &[&str]) -> Vec<cl::cl_name_version> {
    let version_of = |name| EXTENSION_VERSIONS.iter().find(|(own, _)| *own == name).map_or(version(1, 0), |it| it.1);
    extensions.iter().map(|&name| name_version(name, version_of(name))).collect()
}
