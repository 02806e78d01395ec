//! Operations. Each one's comment lists its arguments in order.

use serde::{Deserialize, Serialize};

use crate::{AsmId, FuncId, GlobalId, LaneList, Slot, Space, Trait, Type};

/// Defines an enum of operations with the name that each has in the text form.
macro_rules! named {
    ($(#[$doc:meta])* $ty:ident { $($(#[$variant_doc:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        pub enum $ty { $($(#[$variant_doc])* $variant,)* }

        impl $ty {
            pub const ALL: &[$ty] = &[$($ty::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $($ty::$variant => $name,)* }
            }

            pub fn from_name(name: &str) -> Option<$ty> {
                Self::ALL.iter().copied().find(|candidate| candidate.name() == name)
            }
        }
    };
}
pub(crate) use named;

named! {
    /// One argument, of the result's type.
    Unary {
        /// Wraps at the least integer.
        Abs = "abs",
        /// Gives the width for zero, as `Ctz` does.
        Clz = "clz",
        Ctz = "ctz",
        Popcount = "popcount",
        BitReverse = "bit_reverse",
        ByteSwap = "byte_swap",
        FNeg = "fneg",
        FAbs = "fabs",
        /// The same `F32` or `F64`, of which no later pass or back end may assume anything.
        Opaque = "opaque",
        /// Correctly rounded.
        Sqrt = "sqrt",
        Floor = "floor",
        Ceil = "ceil",
        Trunc = "ftrunc",
        /// To the nearest integer, ties to even.
        Rint = "rint",
        /// The device's estimate for `F32`, good to 11 bits or more (to about 22 on a GPU).
        EstimateRecip = "estimate_recip",
        /// As good as `EstimateRecip`.
        EstimateRsqrt = "estimate_rsqrt",
        /// This and the next three are the hardware's `F32` functions, and exist only under [`Trait::FloatFunctions`].
        EstimateExp2 = "estimate_exp2",
        EstimateLog2 = "estimate_log2",
        EstimateSin = "estimate_sin",
        EstimateCos = "estimate_cos",
    }
}

named! {
    /// Two arguments of the result's type. `Bool` takes only `And`, `Or` and `Xor`.
    Binary {
        Add = "add",
        Sub = "sub",
        Mul = "mul",
        SMulHi = "smul_hi",
        UMulHi = "umul_hi",
        /// Where a division would trap (by zero, or the least integer by -1), the divisor counts as 1.
        SDiv = "sdiv",
        UDiv = "udiv",
        SRem = "srem",
        URem = "urem",
        And = "and",
        Or = "or",
        Xor = "xor",
        /// Shifts and rotations take their count modulo the width.
        Shl = "shl",
        LShr = "lshr",
        AShr = "ashr",
        RotL = "rotl",
        SMin = "smin",
        SMax = "smax",
        UMin = "umin",
        UMax = "umax",
        SAddSat = "sadd_sat",
        UAddSat = "uadd_sat",
        SSubSat = "ssub_sat",
        USubSat = "usub_sat",
        FAdd = "fadd",
        FSub = "fsub",
        FMul = "fmul",
        /// Correctly rounded, unless the instruction has [`Flags::APPROXIMATE`].
        FDiv = "fdiv",
        /// Gives the other argument when one is a NaN. Which of two zeros it gives depends on the device.
        FMin = "fmin",
        FMax = "fmax",
        CopySign = "copysign",
        /// `a * 2^floor(b)`, rounded once, for a `b` that is not infinite. Exists only under [`Trait::Scale`],
        /// and not for `F16`.
        Scale = "scale",
    }
}

named! {
    /// Two arguments of one type, giving `Bool`. The unsigned comparisons and equality also take pointers.
    /// "Greater" is "less" with the arguments swapped.
    Compare {
        Eq = "eq",
        Ne = "ne",
        SLt = "slt",
        SLe = "sle",
        ULt = "ult",
        ULe = "ule",
        FEq = "feq",
        /// True if either is a NaN; the three others are then false.
        FNe = "fne",
        FLt = "flt",
        FLe = "fle",
    }
}

impl Compare {
    /// The comparison that is true where this one is false, and whether it takes the arguments swapped.
    pub fn inverse(self) -> Option<(Compare, bool)> {
        Some(match self {
            Compare::Eq => (Compare::Ne, false),
            Compare::Ne => (Compare::Eq, false),
            Compare::SLt => (Compare::SLe, true),
            Compare::SLe => (Compare::SLt, true),
            Compare::ULt => (Compare::ULe, true),
            Compare::ULe => (Compare::ULt, true),
            Compare::FEq => (Compare::FNe, false),
            Compare::FNe => (Compare::FEq, false),
            Compare::FLt | Compare::FLe => return None,
        })
    }
}

named! {
    /// One argument, converted to the result's type.
    Cast {
        /// Keeps the low bits.
        Trunc = "trunc",
        ZExt = "zext",
        SExt = "sext",
        /// Between any two floating-point types, rounding once to nearest even.
        FConvert = "fconvert",
        /// Rounds towards zero, saturates, and gives 0 for a NaN; but see [`Flags::UNSATURATED`].
        FToS = "ftos",
        FToU = "ftou",
        /// Rounds to nearest even.
        SToF = "stof",
        UToF = "utof",
        /// Between types of one total size that are not pointers. Lane 0 of a mask is the lowest bit.
        Bits = "bits",
        /// To `I64`.
        PtrToInt = "ptr_to_int",
        /// From `I64`. The result may point into any object whose address has escaped.
        IntToPtr = "int_to_ptr",
        /// To or from the generic space. Null stays null.
        Space = "space",
    }
}

named! {
    /// What an atomic instruction does. All but `Store` give the value that memory held.
    AtomicOp {
        /// (pointer)
        Load = "load",
        /// (pointer, value), as are the rest up to `CompareExchange`.
        Store = "store",
        Exchange = "exchange",
        Add = "add",
        Sub = "sub",
        And = "and",
        Or = "or",
        Xor = "xor",
        SMin = "smin",
        SMax = "smax",
        UMin = "umin",
        UMax = "umax",
        FAdd = "fadd",
        /// (pointer, expected, desired), for integers. Never fails spuriously.
        CompareExchange = "compare_exchange",
    }
}

named! {
    /// The memory orders of C11.
    Order {
        Relaxed = "relaxed",
        Acquire = "acquire",
        Release = "release",
        AcqRel = "acq_rel",
        SeqCst = "seq_cst",
    }
}

named! {
    /// Who takes part in an atomic operation, a fence or a barrier.
    Scope {
        WorkItem = "work_item",
        SubGroup = "sub_group",
        WorkGroup = "work_group",
        Device = "device",
        System = "system",
    }
}

named! {
    /// The ids that tell work-items apart. Sizes and offsets are in the launch record.
    Id {
        Local = "local_id",
        Group = "group_id",
        /// Equals `global_offset + group_id * enqueued_local_size + local_id`.
        Global = "global_id",
    }
}

/// How memory is accessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Access {
    /// The source claims that the address is a multiple of `1 << align_log2`. Programs break the claim on CPUs, so it
    /// may choose an instruction, but nothing may be inferred from it about the address.
    pub align_log2: u8,
    pub volatile: bool,
    /// Nothing writes these bytes while the kernel runs.
    pub invariant: bool,
    /// A store whose bytes will not be read soon, and may pass the caches by.
    pub streaming: bool,
    /// Accesses with different classes, neither of them 0, never touch the same byte.
    pub alias_class: u16,
}

impl Access {
    /// A plain access to an address that is a multiple of `align`, a power of two.
    pub const fn aligned(align: u64) -> Access {
        let align_log2 = align.trailing_zeros() as u8;
        Access { align_log2, volatile: false, invariant: false, streaming: false, alias_class: 0 }
    }

    pub const fn align(self) -> u64 {
        1 << self.align_log2
    }

    /// The same kind of access, `offset` bytes further on.
    pub fn at(self, offset: u64) -> Access {
        Access { align_log2: self.align_log2.min(offset.trailing_zeros() as u8), ..self }
    }
}

/// What one instruction promises or permits. No flag lets a pass change a floating-point result: a front end takes the
/// liberties that the build options give it once, so that every variant of a kernel computes the same bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Flags(u8);

bitflags::bitflags! {
    impl Flags: u8 {
        /// The source promises that this `Add`, `Sub`, `Mul` or `Shl` has no signed overflow. The value wraps all the
        /// same: only the computation of addresses and of loops' trip counts may rely on the promise.
        const NO_SIGNED_WRAP = 1;
        /// A pass has proved that the argument of this `FToS` or `FToU` is in range wherever the result is used.
        const IN_RANGE = 1 << 1;
        /// This `FToS` to at most 32 bits, or `FToU` to fewer, is the device's 32-bit conversion, cut to its type. Out
        /// of range that is the least `I32` on x86-64, and saturates on AArch64 and on a GPU.
        const UNSATURATED = 1 << 2;
        /// An `F32` `FDiv` or `Sqrt` may use the device's faster instruction, which is then used in every variant.
        const APPROXIMATE = 1 << 3;
        /// Every byte of this `Copy` belongs to a value: its type has no padding and no union.
        const UNPADDED = 1 << 4;
        /// Every work-item of the sub-group that has not returned comes to this `Ballot` or `SubGroupShuffle`.
        const ALL_PRESENT = 1 << 5;
        /// This `Fence` need order only the accesses to local memory.
        const LOCAL_ONLY = 1 << 6;
    }
}

impl Flags {
    pub const NONE: Flags = Flags::empty();

    pub const fn has(self, flags: Flags) -> bool {
        self.contains(flags)
    }

    /// The flags of an `FToS` or `FToU` to `ty` for which the source leaves the result open if it is out of range.
    pub fn of_open_conversion(op: Cast, ty: Type) -> Flags {
        let fits_signed_word = if op == Cast::FToS { ty.bits() <= 32 } else { ty.bits() < 32 };
        if fits_signed_word { Flags::UNSATURATED } else { Flags::NONE }
    }
}

/// What defines a value. Arithmetic, comparisons, casts, `Select` and `PtrAdd` work lane by lane on vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    // These four are not instructions: no block's body lists them.
    /// These bits, zero-extended, in every lane.
    Const(u64),
    /// A constant vector.
    Lanes(LaneList),
    /// Any value that suits the compiler: what an uninitialised variable holds. The interpreter takes zero.
    Undef,
    /// A parameter of a block. The entry block's are the function's.
    Param,

    Unary(Unary),
    Binary(Binary),
    /// (a, b, c): `a * b + c`, rounded once.
    Fma,
    Compare(Compare),
    Cast(Cast),
    /// (condition, if true, if false). A scalar condition may choose between vectors.
    Select,

    /// The address of a private object.
    SlotAddr(Slot),
    /// The address of a module's object, in that object's space.
    GlobalAddr(GlobalId),
    /// The address of the launch record.
    Launch,
    /// The global, constant or local pointer that the kernel argument at this offset of the launch record stands for.
    Argument(u32),
    /// (pointer, `I64` bytes). The result belongs to the same object as the pointer.
    PtrAdd,
    /// (generic pointer): whether it points into this space. Constant memory counts as global.
    InSpace(Space),

    /// (pointer). A vector is read from consecutive addresses.
    Load(Access),
    /// (pointer, value)
    Store(Access),
    /// (to, from): copies bytes between ranges that are the same or do not overlap.
    Copy {
        bytes: u32,
        to: Access,
        from: Access,
    },
    /// (pointer): sets bytes to zero.
    Zero {
        bytes: u32,
        to: Access,
    },
    Atomic {
        op: AtomicOp,
        order: Order,
        scope: Scope,
    },
    Fence {
        order: Order,
        scope: Scope,
    },

    /// An `I64` id in dimension 0, 1 or 2.
    Id(Id, u8),
    /// A `Bool` that [`crate::Target`] decides.
    Trait(Trait),
    /// The `I32` size of all sub-groups but a work-group's last. Sub-groups are runs of the linear local id.
    SubGroupSize,
    /// Waits for the work-items of a sub-group or work-group that have not returned, and orders their memory accesses.
    Barrier(Scope),
    /// (`Bool`): an `I32` with a bit set for each work-item of the sub-group that is here and passes true.
    Ballot,
    /// (`I32` value, `I32` index): the value that the sub-group's work-item of that index passes; any if it is not here.
    /// The CPU's vectorizer writes it for other numbers too.
    SubGroupShuffle,
    /// (`I64` texture, `F32` x, `F32` y): one channel of an image, as the texture units interpolate it. See
    /// [`crate::launch::Image::textures`].
    Filter(u8),
    /// An `I64` count of ticks, from a clock that the work-items of this scope share.
    Clock(Scope),
    /// The `I32` index of one of the module's kernels. Linking keeps it up to date, and then makes it a constant.
    KernelIndex(u32),

    /// (arguments...). `Void`: see `Result`.
    Call(FuncId),
    /// (inputs...). Inline PTX. `Void`: see `Result`.
    Asm(AsmId),
    /// (call or asm): one of its results. These follow it at once in its block.
    Result(u32),
    /// (`I64` address, the same for all work-items; `I64` words...): the `I64` that a [`HostFunction`] makes of the
    /// words. It exists on the CPU alone. Like a fence, it may read and write all memory but the private.
    Host,
    /// As `Host`, for a function that touches no memory that the kernel sees.
    Notify,
    /// As `Host`, for a function that may also touch private memory, through words that were generic pointers.
    Service,

    // The rest appear only after vectorization.
    /// (scalar): the same in every lane.
    Splat,
    /// (vector, `I32` lane)
    Extract,
    /// (vector, `I32` lane, scalar)
    Insert,
    /// (a, b), of one type: the lanes of both, end to end, that the list names. The result has the list's length.
    Shuffle(LaneList),
    /// (vector, `I32` vector): each lane takes the lane that its index names, modulo the number of lanes.
    Permute,
    /// (vector): combines the lanes with `Add`, `And`, `Or`, `Xor` or an integer minimum or maximum.
    Reduce(Binary),
    /// (pointer, mask): lanes whose mask is false touch no memory and give any value.
    MaskedLoad(Access),
    /// (pointer, value, mask)
    MaskedStore(Access),
    /// (base, indices, mask): lanes read `base + index * scale`. Indices are signed, and `I32` or `I64`.
    Gather {
        scale: u8,
        access: Access,
    },
    /// (base, indices, value, mask): lanes write in rising order.
    Scatter {
        scale: u8,
        access: Access,
    },
    /// (pointer): asks for the cache line; never faults.
    Prefetch,
    /// (`I64` address, pointer, `I32` lanes, `I32` mask): calls a [`HostFunction`].
    CallAddress,
}

/// Serves the work-items of one vector: those whose bits are set in `mask`, of which there is at least one.
/// `words[index * lanes + lane]` is one of a work-item's words, and its result takes the place of the first.
pub type HostFunction = unsafe extern "C" fn(words: *mut u64, lanes: u32, mask: u32);

impl Op {
    /// Whether this is a constant or undefined value, which needs no definition in a block.
    pub fn is_literal(self) -> bool {
        matches!(self, Op::Const(_) | Op::Lanes(_) | Op::Undef)
    }

    /// Whether the result depends on the arguments and the work-item alone, so that it may be computed anywhere.
    pub fn is_pure(self) -> bool {
        !(self.has_effect() || self.reads_memory() || self.is_convergent() || matches!(self, Op::Param | Op::Result(_)))
    }

    /// Whether the instruction must stay even if nothing uses its result.
    pub fn has_effect(self) -> bool {
        match self {
            Op::Load(access) | Op::MaskedLoad(access) | Op::Gather { access, .. } => access.volatile,
            Op::Prefetch | Op::Notify | Op::Clock(_) => true,
            _ => self.writes_memory(),
        }
    }

    pub fn reads_memory(self) -> bool {
        matches!(self, Op::Load(_) | Op::MaskedLoad(_) | Op::Gather { .. } | Op::Copy { .. }) || self.is_opaque()
    }

    /// Whether memory may change here, by this work-item's hand or by another's becoming visible.
    pub fn writes_memory(self) -> bool {
        matches!(self, Op::Store(_) | Op::MaskedStore(_) | Op::Scatter { .. } | Op::Copy { .. } | Op::Zero { .. })
            || self.is_opaque()
    }

    /// Whether the set of work-items that execute this together matters. A call may be: look at its callee.
    pub fn is_convergent(self) -> bool {
        matches!(self, Op::Barrier(_) | Op::Ballot | Op::SubGroupShuffle | Op::Asm(_))
    }

    /// Whether this takes its floating-point arguments as numbers, and does not merely move or change their bits.
    pub fn computes_on_floats(self) -> bool {
        match self {
            Op::Unary(op) => op >= Unary::Sqrt,
            Op::Binary(op) => op >= Binary::FAdd && op != Binary::CopySign,
            Op::Compare(op) => op >= Compare::FEq,
            Op::Cast(op) => matches!(op, Cast::FConvert | Cast::FToS | Cast::FToU),
            op => op == Op::Fma,
        }
    }

    fn is_opaque(self) -> bool {
        matches!(self, Op::Atomic { .. } | Op::Fence { .. } | Op::Barrier(_) | Op::Call(_) | Op::Asm(_))
            || matches!(self, Op::Service | Op::Host | Op::CallAddress)
    }
}
