//! What the passes know of a GPU. Each make's crate fills the table in, and says where its numbers come from.

#[derive(Clone, Copy, Debug)]
pub struct Machine {
    /// The threads that run together: a power of two, 32 at most.
    pub warp_size: u32,
    pub multiprocessors: u32,
    /// The most blocks that one of them holds at once.
    pub blocks_per_multiprocessor: u32,
    /// The threads that a multiprocessor needs to hide the latency of memory.
    pub threads_to_hide_latency: u32,
    /// The work-items of a group that Ochre aims for, when a launch leaves that open.
    pub best_group_size: u32,
    /// The most work-items that a group may have along its third dimension.
    pub deepest_group: u32,
    /// The registers of four bytes that a group may have, and one thread. Both are powers of two.
    pub registers_per_group: u32,
    pub registers_per_thread: u32,

    /// The widest access that a thread can make at once.
    pub widest_access_bytes: u64,
    /// What global memory moves at a time.
    pub sector_bytes: u64,
    /// One bank of local memory. There are as many banks as a warp has threads.
    pub bank_bytes: u64,

    /// The most local memory that a block may have.
    pub local_bytes: u64,
    /// The most local memory that a block may need for several work-groups.
    pub merged_local_bytes: u64,
    /// The most private memory that a thread may need for several work-items.
    pub merged_private_bytes: u64,

    pub costs: Costs,
}

impl Machine {
    pub(crate) fn resident_blocks(&self) -> u32 {
        self.multiprocessors * self.blocks_per_multiprocessor
    }
}

/// Prices in issue slots, of which a plain arithmetic instruction takes one.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    /// Starting a thread, and the wait for its first load.
    pub thread: f64,
    /// A load or store that does not join a neighbour.
    pub access: f64,
    /// A division, square root, barrier, atomic operation, call or copy.
    pub slow_instruction: f64,
    pub conversion_to_float: f64,
    /// What mostly folds into another instruction, such as an address's offset.
    pub folded_instruction: f64,
    /// The share that each further work-item of a thread adds, since its registers take threads from the multiprocessor.
    pub pressure_of_a_copy: f64,
    /// The factor for threads that have neighbours in a row, so that a warp's addresses are no longer neighbours.
    pub strided_accesses: f64,
}
