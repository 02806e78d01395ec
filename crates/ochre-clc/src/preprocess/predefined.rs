//! The predefined macros. Each is defined when its name is first met, so the rest cost nothing.

use std::mem::offset_of;
use std::sync::Arc;

use ochre_ir::launch::{Header, Image, sampler};

use super::Preprocessor;
use super::macros::{Macro, MacroKind};
use crate::lexer::Lexer;
use crate::source::{Loc, Text};
use crate::symbol::Symbol;

const CONSTANTS: &[(&str, &str)] = &[
    ("CL_VERSION_1_0", "100"),
    ("CL_VERSION_1_1", "110"),
    ("CL_VERSION_1_2", "120"),
    ("CL_VERSION_2_0", "200"),
    ("CL_VERSION_3_0", "300"),
    ("CL_VERSION_3_1", "310"),
    ("__OCHRE__", "1"),
    ("__ENDIAN_LITTLE__", "1"),
    ("__STDC__", "1"),
    ("__STDC_VERSION__", "199901L"),
    ("__ROUNDING_MODE__", "rte"),
    ("NULL", "((void *)0)"),
    ("CHAR_BIT", "8"),
    ("CHAR_MAX", "127"),
    ("CHAR_MIN", "(-128)"),
    ("SCHAR_MAX", "127"),
    ("SCHAR_MIN", "(-128)"),
    ("UCHAR_MAX", "255"),
    ("SHRT_MAX", "32767"),
    ("SHRT_MIN", "(-32768)"),
    ("USHRT_MAX", "65535"),
    ("INT_MAX", "2147483647"),
    ("INT_MIN", "(-2147483647 - 1)"),
    ("UINT_MAX", "0xffffffffU"),
    ("LONG_MAX", "0x7fffffffffffffffL"),
    ("LONG_MIN", "(-0x7fffffffffffffffL - 1)"),
    ("ULONG_MAX", "0xffffffffffffffffUL"),
    ("MAXFLOAT", "0x1.fffffep127f"),
    ("HUGE_VALF", "(__builtin_inff())"),
    ("HUGE_VAL", "(__builtin_inf())"),
    ("INFINITY", "(__builtin_inff())"),
    ("NAN", "(__builtin_astype(0x7fffffff, float))"),
    ("FP_ILOGB0", "(-2147483647 - 1)"),
    ("FP_ILOGBNAN", "2147483647"),
    ("FLT_DIG", "6"),
    ("FLT_MANT_DIG", "24"),
    ("FLT_MAX_10_EXP", "+38"),
    ("FLT_MAX_EXP", "+128"),
    ("FLT_MIN_10_EXP", "-37"),
    ("FLT_MIN_EXP", "-125"),
    ("FLT_RADIX", "2"),
    ("FLT_MAX", "0x1.fffffep127f"),
    ("FLT_MIN", "0x1.0p-126f"),
    ("FLT_EPSILON", "0x1.0p-23f"),
    ("DBL_DIG", "15"),
    ("DBL_MANT_DIG", "53"),
    ("DBL_MAX_10_EXP", "+308"),
    ("DBL_MAX_EXP", "+1024"),
    ("DBL_MIN_10_EXP", "-307"),
    ("DBL_MIN_EXP", "-1021"),
    ("DBL_RADIX", "2"),
    ("DBL_MAX", "0x1.fffffffffffffp1023L"),
    ("DBL_MIN", "0x1.0p-1022L"),
    ("DBL_EPSILON", "0x1.0p-52L"),
    ("HALF_DIG", "3"),
    ("HALF_MANT_DIG", "11"),
    ("HALF_MAX_10_EXP", "+4"),
    ("HALF_MAX_EXP", "+16"),
    ("HALF_MIN_10_EXP", "-4"),
    ("HALF_MIN_EXP", "-13"),
    ("HALF_RADIX", "2"),
    ("HALF_MAX", "0x1.ffcp15h"),
    ("HALF_MIN", "0x1.0p-14h"),
    ("HALF_EPSILON", "0x1.0p-10h"),
    ("CLK_LOCAL_MEM_FENCE", "1"),
    ("CLK_GLOBAL_MEM_FENCE", "2"),
    ("CLK_IMAGE_MEM_FENCE", "4"),
    ("ATOMIC_FLAG_INIT", "0"),
];

/// Each is also defined for `float`, with `_F` after its name, and for `half`, with `_H`.
const MATH_CONSTANTS: &[(&str, &str)] = &[
    ("M_E", "2.7182818284590452353602875"),
    ("M_LOG2E", "1.4426950408889634073599247"),
    ("M_LOG10E", "0.4342944819032518276511289"),
    ("M_LN2", "0.6931471805599453094172321"),
    ("M_LN10", "2.3025850929940456840179915"),
    ("M_PI", "3.1415926535897932384626434"),
    ("M_PI_2", "1.5707963267948966192313217"),
    ("M_PI_4", "0.7853981633974483096156608"),
    ("M_1_PI", "0.3183098861837906715377675"),
    ("M_2_PI", "0.6366197723675813430755351"),
    ("M_2_SQRTPI", "1.1283791670955125738961589"),
    ("M_SQRT2", "1.4142135623730950488016887"),
    ("M_SQRT1_2", "0.7071067811865475244008444"),
];

const IMAGE_CONSTANTS: &[(&str, u32)] = &[
    ("CLK_R", 0x10B0),
    ("CLK_A", 0x10B1),
    ("CLK_RG", 0x10B2),
    ("CLK_RA", 0x10B3),
    ("CLK_RGB", 0x10B4),
    ("CLK_RGBA", 0x10B5),
    ("CLK_BGRA", 0x10B6),
    ("CLK_ARGB", 0x10B7),
    ("CLK_INTENSITY", 0x10B8),
    ("CLK_LUMINANCE", 0x10B9),
    ("CLK_Rx", 0x10BA),
    ("CLK_RGx", 0x10BB),
    ("CLK_RGBx", 0x10BC),
    ("CLK_DEPTH", 0x10BD),
    ("CLK_DEPTH_STENCIL", 0x10BE),
    ("CLK_sRGB", 0x10BF),
    ("CLK_sRGBx", 0x10C0),
    ("CLK_sRGBA", 0x10C1),
    ("CLK_sBGRA", 0x10C2),
    ("CLK_ABGR", 0x10C3),
    ("CLK_SNORM_INT8", 0x10D0),
    ("CLK_SNORM_INT16", 0x10D1),
    ("CLK_UNORM_INT8", 0x10D2),
    ("CLK_UNORM_INT16", 0x10D3),
    ("CLK_UNORM_SHORT_565", 0x10D4),
    ("CLK_UNORM_SHORT_555", 0x10D5),
    ("CLK_UNORM_INT_101010", 0x10D6),
    ("CLK_SIGNED_INT8", 0x10D7),
    ("CLK_SIGNED_INT16", 0x10D8),
    ("CLK_SIGNED_INT32", 0x10D9),
    ("CLK_UNSIGNED_INT8", 0x10DA),
    ("CLK_UNSIGNED_INT16", 0x10DB),
    ("CLK_UNSIGNED_INT32", 0x10DC),
    ("CLK_HALF_FLOAT", 0x10DD),
    ("CLK_FLOAT", 0x10DE),
    ("CLK_UNORM_INT24", 0x10DF),
    ("CLK_UNORM_INT_101010_2", 0x10E0),
    ("CLK_NORMALIZED_COORDS_FALSE", 0),
    ("CLK_NORMALIZED_COORDS_TRUE", sampler::NORMALIZED_COORDS),
    ("CLK_ADDRESS_NONE", sampler::ADDRESS_NONE),
    ("CLK_ADDRESS_CLAMP_TO_EDGE", sampler::ADDRESS_CLAMP_TO_EDGE),
    ("CLK_ADDRESS_CLAMP", sampler::ADDRESS_CLAMP),
    ("CLK_ADDRESS_REPEAT", sampler::ADDRESS_REPEAT),
    ("CLK_ADDRESS_MIRRORED_REPEAT", sampler::ADDRESS_MIRRORED_REPEAT),
    ("CLK_FILTER_NEAREST", sampler::FILTER_NEAREST),
    ("CLK_FILTER_LINEAR", sampler::FILTER_LINEAR),
];

/// The constants of pipes and device queues, from OpenCL C 2.0 on. The numbers are those that SPIR-V has too.
const QUEUE_CONSTANTS: &[(&str, &str)] = &[
    ("CL_COMPLETE", "0"),
    ("CL_RUNNING", "1"),
    ("CL_SUBMITTED", "2"),
    ("CL_QUEUED", "3"),
    ("CLK_SUCCESS", "0"),
    ("CLK_OUT_OF_RESOURCES", "(-5)"),
    ("CLK_INVALID_ARG_SIZE", "(-51)"),
    ("CLK_INVALID_EVENT_WAIT_LIST", "(-57)"),
    ("CLK_EVENT_ALLOCATION_FAILURE", "(-100)"),
    ("CLK_ENQUEUE_FAILURE", "(-101)"),
    ("CLK_INVALID_QUEUE", "(-102)"),
    ("CLK_INVALID_NDRANGE", "(-160)"),
    ("CLK_DEVICE_QUEUE_FULL", "(-161)"),
    ("CLK_ENQUEUE_FLAGS_NO_WAIT", "0"),
    ("CLK_ENQUEUE_FLAGS_WAIT_KERNEL", "1"),
    ("CLK_ENQUEUE_FLAGS_WAIT_WORK_GROUP", "2"),
    ("CLK_PROFILING_COMMAND_EXEC_TIME", "1"),
    ("CLK_NULL_QUEUE", "((queue_t)0)"),
    ("CLK_NULL_EVENT", "((clk_event_t)0)"),
    ("CLK_NULL_RESERVE_ID", "((reserve_id_t)0)"),
];

/// The offsets of fields, for the built-in library alone.
const LIBRARY_CONSTANTS: &[(&str, u32)] = &[
    ("__LAUNCH_GLOBAL_OFFSET", Header::GLOBAL_OFFSET),
    ("__LAUNCH_GLOBAL_SIZE", Header::GLOBAL_SIZE),
    ("__LAUNCH_NUM_GROUPS", Header::NUM_GROUPS),
    ("__LAUNCH_FIRST_GROUP", Header::FIRST_GROUP),
    ("__LAUNCH_END_GROUP", Header::END_GROUP),
    ("__LAUNCH_LOCAL_SIZE", Header::LOCAL_SIZE),
    ("__LAUNCH_ENQUEUED_LOCAL_SIZE", Header::ENQUEUED_LOCAL_SIZE),
    ("__LAUNCH_WORK_DIM", Header::WORK_DIM),
    ("__LAUNCH_LOCAL_ARGUMENTS_SIZE", Header::LOCAL_ARGUMENTS_SIZE),
    ("__LAUNCH_VARIABLES", Header::VARIABLES),
    ("__LAUNCH_PRINTF_BUFFER", Header::PRINTF_BUFFER),
    ("__LAUNCH_SERVICE", Header::SERVICE),
    ("__LAUNCH_DEFAULT_QUEUE", Header::DEFAULT_QUEUE),
    ("__IMAGE_DATA", offset_of!(Image, data) as u32),
    ("__IMAGE_ROW_PITCH", offset_of!(Image, row_pitch) as u32),
    ("__IMAGE_SLICE_PITCH", offset_of!(Image, slice_pitch) as u32),
    ("__IMAGE_WIDTH", offset_of!(Image, width) as u32),
    ("__IMAGE_HEIGHT", offset_of!(Image, height) as u32),
    ("__IMAGE_DEPTH", offset_of!(Image, depth) as u32),
    ("__IMAGE_ARRAY_SIZE", offset_of!(Image, array_size) as u32),
    ("__IMAGE_CHANNEL_ORDER", offset_of!(Image, channel_order) as u32),
    ("__IMAGE_CHANNEL_TYPE", offset_of!(Image, channel_type) as u32),
    ("__IMAGE_TEXTURES", offset_of!(Image, textures) as u32),
    ("__IMAGE_HAS_TEXTURES", offset_of!(Image, has_textures) as u32),
];

const KERNEL_EXEC: &str =
    "(X, T) __kernel __attribute__((work_group_size_hint(X, 1, 1))) __attribute__((vec_type_hint(T)))";

/// Names to suggest for a misspelling.
pub fn macro_names() -> impl Iterator<Item = &'static str> {
    let constants = CONSTANTS.iter().chain(MATH_CONSTANTS).chain(QUEUE_CONSTANTS).map(|entry| entry.0);
    constants.chain(IMAGE_CONSTANTS.iter().map(|entry| entry.0))
}

fn find<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
}

impl Preprocessor<'_> {
    pub(super) fn predefined(&mut self, symbol: Symbol) -> Option<Macro> {
        let name = str::from_utf8(self.names.bytes(symbol)).ok()?;
        let kind = match name {
            "__FILE__" => MacroKind::File,
            "__LINE__" => MacroKind::Line,
            "__COUNTER__" => MacroKind::Counter,
            "__has_builtin" | "__has_attribute" | "__has_include" | "__has_feature" | "__has_extension" => {
                MacroKind::Query
            }
            _ => {
                let line = match name {
                    "kernel_exec" | "__kernel_exec" => format!("{name}{KERNEL_EXEC}"),
                    "ATOMIC_VAR_INIT" => format!("{name}(value) (value)"),
                    _ => format!("{name} {}", self.replacement(name)?),
                };
                let line = self.line_of(&mut Lexer::new(Arc::new(Text::new(line.as_bytes())), 1));
                return Some(Macro { loc: Loc::NONE, ..self.read_definition(&line)? });
            }
        };
        Some(Macro { kind, body: Vec::new(), loc: Loc::NONE })
    }

    fn replacement(&self, name: &str) -> Option<String> {
        let environment = self.environment;
        if let Some(text) = find(environment.macros, name) {
            return Some(text.into());
        }
        let is_set = match name {
            "__OPENCL_VERSION__" => return Some(environment.version.to_string()),
            "__OPENCL_C_VERSION__" => return Some(self.dialect.version.to_string()),
            "__IMAGE_SUPPORT__" => environment.features.contains(&"__opencl_c_images"),
            "__FAST_RELAXED_MATH__" => self.options.fast_relaxed_math,
            "FP_FAST_FMA" | "FP_FAST_FMAF" => environment.fma && !self.options.settings.reproducible,
            _ if name.starts_with("cl") => environment.extensions.contains(&name),
            _ if name.starts_with("__opencl_c_") => self.dialect.version >= 200 && environment.features.contains(&name),
            _ if name.starts_with("CL")
                && self.dialect.version >= 200
                && let Some(text) = find(QUEUE_CONSTANTS, name) =>
            {
                return Some(text.into());
            }
            _ if name.starts_with("CLK_") && !name.ends_with("FENCE") => {
                return find(IMAGE_CONSTANTS, name).map(|number| number.to_string());
            }
            _ if name.starts_with("M_") => {
                return [("_F", "f"), ("_H", "h"), ("", "")].into_iter().find_map(|(ending, suffix)| {
                    find(MATH_CONSTANTS, name.strip_suffix(ending)?).map(|digits| format!("{digits}{suffix}"))
                });
            }
            _ if name.starts_with(|first: char| first.is_ascii_lowercase()) => false,
            _ => {
                let offset = find(LIBRARY_CONSTANTS, name).filter(|_| self.dialect.library);
                return offset.map(|offset| offset.to_string()).or_else(|| find(CONSTANTS, name).map(String::from));
            }
        };
        is_set.then(|| "1".into())
    }
}
