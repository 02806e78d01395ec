//! What people who know CUDA or the host's C write, and what OpenCL C has in its place.

use crate::types::number_type;

const NAMES: &[(&[&str], &str)] = &[
    (&["threadIdx"], "get_local_id(0)"),
    (&["blockIdx"], "get_group_id(0)"),
    (&["blockDim"], "get_local_size(0)"),
    (&["gridDim"], "get_num_groups(0)"),
    (&["warpSize"], "get_max_sub_group_size()"),
    (&["__global__"], "kernel"),
    (&["__shared__"], "local"),
    (&["__constant__"], "constant"),
    (&["__forceinline__"], "static inline"),
    (&["__syncthreads"], "barrier(CLK_LOCAL_MEM_FENCE)"),
    (&["__syncwarp"], "sub_group_barrier(CLK_LOCAL_MEM_FENCE)"),
    (&["__threadfence", "__threadfence_block"], "mem_fence(CLK_GLOBAL_MEM_FENCE)"),
    (&["__shfl", "__shfl_sync"], "sub_group_shuffle"),
    (&["__shfl_up", "__shfl_up_sync"], "sub_group_shuffle_up"),
    (&["__shfl_down", "__shfl_down_sync"], "sub_group_shuffle_down"),
    (&["__shfl_xor", "__shfl_xor_sync"], "sub_group_shuffle_xor"),
    (&["__ballot", "__ballot_sync"], "sub_group_ballot"),
    (&["__any", "__any_sync"], "sub_group_any"),
    (&["__all", "__all_sync"], "sub_group_all"),
    (&["atomicAdd"], "atomic_add"),
    (&["atomicSub"], "atomic_sub"),
    (&["atomicExch"], "atomic_xchg"),
    (&["atomicCAS"], "atomic_cmpxchg"),
    (&["atomicMin"], "atomic_min"),
    (&["atomicMax"], "atomic_max"),
    (&["atomicAnd"], "atomic_and"),
    (&["atomicOr"], "atomic_or"),
    (&["atomicXor"], "atomic_xor"),
    (&["__expf"], "native_exp"),
    (&["__logf"], "native_log"),
    (&["__sinf"], "native_sin"),
    (&["__cosf"], "native_cos"),
    (&["__powf"], "native_powr"),
    (&["__fdividef"], "native_divide"),
    (&["__popc", "__popcll"], "popcount"),
    (&["__clz", "__clzll"], "clz"),
    (&["__mul24", "__umul24"], "mul24"),
    (&["__mulhi", "__umulhi", "__mul64hi", "__umul64hi"], "mul_hi"),
    (&["__float_as_int"], "as_int"),
    (&["__float_as_uint"], "as_uint"),
    (&["__int_as_float", "__uint_as_float"], "as_float"),
    (&["__half2float"], "convert_float"),
    (&["__float2half"], "convert_half"),
    (&["__half"], "half"),
    (&["tex1D", "tex2D", "tex3D"], "read_imagef"),
    (&["int8_t"], "char"),
    (&["uint8_t"], "uchar"),
    (&["int16_t"], "short"),
    (&["uint16_t"], "ushort"),
    (&["int32_t"], "int"),
    (&["uint32_t"], "uint"),
    (&["int64_t"], "long"),
    (&["uint64_t"], "ulong"),
];

pub fn opencl_form(name: &str) -> Option<String> {
    let type_after = |prefix: &str| name.strip_prefix(prefix).filter(|rest| number_type(rest).is_some());
    let listed = NAMES.iter().find(|(names, _)| names.contains(&name)).map(|(_, form)| *form);
    listed.or(type_after("cl_")).map(String::from).or_else(|| Some(format!("({})(...)", type_after("make_")?)))
}

pub fn is_needless(name: &str) -> bool {
    matches!(name, "__device__" | "__host__")
}
