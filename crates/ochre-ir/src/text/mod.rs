//! The text form, for people and tests. It is no stored format, and it leaves source positions out.
//!
//! ```text
//! global @steps internal constant size 8 align 4 = "0100000002000000"
//!
//! function @sum(global*, i64) -> (f32) external {
//! b0(v0: global*, v1: i64):
//!     jump b1(0:i64, 0.0:f32)
//! b1(v2: i64, v3: f32):
//!     v4: global* = ptr_add v0, v2
//!     v5: f32 = load(align 4) v4
//!     v6: f32 = fadd v3, v5
//!     v7: i64 = add v2, 4:i64 !nsw
//!     v8: bool = ult v7, v1
//!     branch v8, b1(v7, v6), b2
//! b2:
//!     return v6
//! }
//! ```
//!
//! A line holds one item, and `//` starts a comment. Values, blocks and slots may have any names that start with a
//! letter. A vector's type is written `f32x8`, and a constant vector `[0, 1, 2, 3]:i32x4`.

mod parse;
mod parse_function;
mod print;
mod tokens;

pub use parse::parse;
pub(crate) use print::Printer;

use crate::{Flags, ImageAccess, ImageKind, Inline, Linkage, Op, Scalar, Settings, Space};

type Words<T> = &'static [(T, &'static str)];

fn word_for<T: PartialEq>(words: Words<T>, item: T) -> Option<&'static str> {
    words.iter().find(|(candidate, _)| *candidate == item).map(|&(_, word)| word)
}

fn meaning<T: Copy>(words: Words<T>, word: &str) -> Option<T> {
    words.iter().find(|(_, candidate)| *candidate == word).map(|&(item, _)| item)
}

const SPACES: Words<Space> = &[
    (Space::Private, "private"),
    (Space::Global, "global"),
    (Space::Constant, "constant"),
    (Space::Local, "local"),
    (Space::Generic, "generic"),
    (Space::Launch, "launch"),
];

const SCALARS: Words<Scalar> = &[
    (Scalar::Void, "void"),
    (Scalar::Bool, "bool"),
    (Scalar::I8, "i8"),
    (Scalar::I16, "i16"),
    (Scalar::I32, "i32"),
    (Scalar::I64, "i64"),
    (Scalar::F16, "f16"),
    (Scalar::F32, "f32"),
    (Scalar::F64, "f64"),
];

const FLAGS: Words<Flags> = &[
    (Flags::NO_SIGNED_WRAP, "nsw"),
    (Flags::IN_RANGE, "in_range"),
    (Flags::UNSATURATED, "unsaturated"),
    (Flags::APPROXIMATE, "approximate"),
    (Flags::UNPADDED, "unpadded"),
    (Flags::ALL_PRESENT, "all_present"),
    (Flags::LOCAL_ONLY, "local_only"),
];

const LINKAGES: Words<Linkage> = &[
    (Linkage::Internal, "internal"),
    (Linkage::External, "external"),
    (Linkage::Weak, "weak"),
    (Linkage::Builtin, "builtin"),
];

const INLINING: Words<Inline> = &[(Inline::Always, "always_inline"), (Inline::Never, "noinline")];

const IMAGE_KINDS: Words<ImageKind> = &[
    (ImageKind::D1, "1d"),
    (ImageKind::D1Array, "1d_array"),
    (ImageKind::D1Buffer, "1d_buffer"),
    (ImageKind::D2, "2d"),
    (ImageKind::D2Array, "2d_array"),
    (ImageKind::D2Depth, "2d_depth"),
    (ImageKind::D2ArrayDepth, "2d_array_depth"),
    (ImageKind::D3, "3d"),
];

const IMAGE_ACCESSES: Words<ImageAccess> = &[
    (ImageAccess::ReadOnly, "read_only"),
    (ImageAccess::WriteOnly, "write_only"),
    (ImageAccess::ReadWrite, "read_write"),
];

/// The operations that have nothing in parentheses, besides those whose enums name them.
const PLAIN_OPS: Words<Op> = &[
    (Op::Fma, "fma"),
    (Op::Select, "select"),
    (Op::Launch, "launch"),
    (Op::PtrAdd, "ptr_add"),
    (Op::SubGroupSize, "sub_group_size"),
    (Op::Ballot, "ballot"),
    (Op::SubGroupShuffle, "sub_group_shuffle"),
    (Op::Service, "service"),
    (Op::Splat, "splat"),
    (Op::Extract, "extract"),
    (Op::Insert, "insert"),
    (Op::Permute, "permute"),
    (Op::Prefetch, "prefetch"),
    (Op::Host, "host"),
    (Op::Notify, "notify"),
    (Op::CallAddress, "call_address"),
];

fn switches(settings: &mut Settings) -> [(&mut bool, &'static str); 6] {
    [
        (&mut settings.reproducible, "reproducible"),
        (&mut settings.relaxed_math, "relaxed_math"),
        (&mut settings.denorms_are_zero, "denorms_are_zero"),
        (&mut settings.signed_wrap, "signed_wrap"),
        (&mut settings.opt_disable, "opt_disable"),
        (&mut settings.debug_info, "debug_info"),
    ]
}
