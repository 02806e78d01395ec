//! All that the vectorizer knows of a processor: a table of what it can do, and of what that costs.

mod aarch64;
mod x86;

use ochre_ir::Type;

#[derive(Debug)]
pub struct Machine {
    pub vector_bytes: u32,
    /// Those that hold values, without the one or two that the code generator needs for itself.
    pub vector_registers: u32,
    /// Masks have registers of their own, and a masked store of any type is as fast as a plain one.
    pub mask_registers: bool,
    /// One instruction loads some lanes of a vector whose elements have at least so many bits.
    pub masked_load_bits: Option<u32>,
    /// One instruction gathers elements of 32 or 64 bits.
    pub gathers: bool,
    /// A store can pass the caches by, which saves reading its line.
    pub streaming_stores: bool,
    /// Other cores may see one core's accesses in another order than it made them.
    pub orders_weakly: bool,
    /// The bytes of a vector within which shuffles are cheapest.
    pub shuffle_bytes: u32,
    /// The least that the system maps. One byte that can be read shows that its whole page can.
    pub page_bytes: u64,
    /// The first cache keeps so many lines whose addresses are multiples of so many bytes apart.
    pub cache_ways: u16,
    pub cache_way_bytes: u64,
    /// What a launch has to read, or write to one buffer, to be taken as more than the caches keep.
    pub cached_bytes: u64,
    /// How many bytes ahead of a sweep its lines are asked for.
    pub prefetch_bytes: i64,
    pub costs: &'static Costs,
}

impl Machine {
    /// The lanes of 32-bit values in a register.
    pub fn lanes(&self) -> u16 {
        (self.vector_bytes / 4) as u16
    }

    /// Whether one instruction loads some lanes of such a vector.
    pub fn masks_loads(&self, ty: Type) -> bool {
        self.masked_load_bits.is_some_and(|bits| ty.bits() >= bits)
    }
}

/// What an instruction takes of the core's throughput, and how long its result takes, in cycles.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    pub throughput: f32,
    pub latency: f32,
}

pub const fn cycles(throughput: f32, latency: f32) -> Cost {
    Cost { throughput, latency }
}

#[derive(Debug)]
pub struct Costs {
    pub scalar: ScalarCosts,
    pub vector: VectorCosts,
    /// The instructions that the core looks ahead over.
    pub lookahead: f32,
    /// One core's share of the memory's speed.
    pub memory_bytes_per_cycle: f32,
}

#[derive(Debug)]
pub struct ScalarCosts {
    /// Address arithmetic and casts, which mostly vanish into other instructions.
    pub folded: Cost,
    pub integer: Cost,
    pub select: Cost,
    pub multiply: Cost,
    pub divide: Cost,
    pub float: Cost,
    /// Square roots too.
    pub float_divide: Cost,
    pub load: Cost,
    pub store: Cost,
    pub atomic: Cost,
    /// With a short callee's own work.
    pub call: Cost,
}

/// For one register of lanes, unless the name says that it is for each lane.
#[derive(Debug)]
pub struct VectorCosts {
    /// The throughput of any instruction that is not listed, as a multiple of the scalar one's.
    pub other_over_scalar: f32,
    /// An extension, which mostly vanishes into a load or an address.
    pub folded: Cost,
    /// A comparison, or logic on masks. This is for a whole vector, whatever its elements.
    pub mask: Cost,
    pub multiply: Cost,
    pub multiply_high: Cost,
    pub multiply_high_64: Cost,
    /// Of 32-bit integers, by way of doubles.
    pub divide: Cost,
    /// The same with one divisor, whose reciprocal serves all lanes.
    pub divide_by_shared: Cost,
    /// The throughput is for each lane.
    pub divide_64: Cost,
    pub atomic_per_lane: Cost,
    pub load_latency: f32,
    /// An access whose lanes are a few elements apart: the whole stretch, and shuffles.
    pub dense: Cost,
    /// The same behind a test that the lanes are in order.
    pub tested: Cost,
    pub gather_per_lane: f32,
    pub scatter_per_lane: f32,
    /// Before the first lane of a gather or scatter.
    pub gather_latency: f32,
    /// Added to an access that no lane makes, which can still miss the cache or take a slow path.
    pub idle_access: f32,
    /// From a mask to the branch on whether any lane is left.
    pub mask_test_latency: f32,
}
