//! What an instrumented kernel and its launch agree on.
//!
//! Each pointer travels with its offset in its object, that object's size, and a *tag*: the object's number and the
//! flags below. The launch record gains those of the arguments, and the addresses of the host's hooks.

/// The numbers of objects. After these come the kernel's parameters, in order, and then its variables.
pub const NULL: u64 = 0;
/// Memory that nothing is known of, or that belongs to the library. It is so large that every access fits.
pub const UNKNOWN: u64 = 1;
/// Shared virtual memory that no argument points into.
pub const SHARED: u64 = 2;
pub const FIRST_PARAMETER: u64 = 3;
pub const NUMBER: u64 = (1 << 24) - 1;

pub const UNKNOWN_SIZE: u64 = 1 << 63;
/// Where pointers into unknown memory start.
pub const UNKNOWN_OFFSET: u64 = 1 << 62;

/// It is constant memory, which may not be writable at all.
pub const NO_WRITE: u64 = 1 << 24;
/// The object has a *shadow* of its own size, whose bits are set where its own have been given a value.
pub const SHADOWED: u64 = 1 << 25;
/// After the shadow come the companions of the pointers that are stored in the object.
pub const HOLDS_POINTERS: u64 = 1 << 26;
/// The host is told of every access.
pub const WATCHED: u64 = 1 << 27;
/// It is a fault to store an uninitialised value here.
pub const GLOBAL: u64 = 1 << 28;
/// The flags of a buffer.
pub const WRITE_ONLY: u64 = 1 << 29;
pub const READ_ONLY: u64 = 1 << 30;

/// The host's functions, each with the words that it takes. A `site` is an index into the kernel's sites, an `item` a
/// linear local id, and a `touch` is `site << 2 | WRITES | ATOMIC | tag << 32`.
#[derive(Clone, Copy)]
pub enum Hook {
    /// (launch, [`Fault::word`], tag, offset, size, three global ids)
    Fault,
    /// (launch, address, question): answers one of the `RESOLVE_*`.
    Resolve,
    /// (launch, address, offset): a pointer that is outside its object goes where its companions cannot follow.
    Stray,
    /// (launch, three group ids): the hooks below serve this work-group from now on, on this thread.
    Begin,
    /// (touch, offset, item | bytes << 32)
    Read,
    /// (touch, offset, item | bytes << 32, address, value, the value's uninitialised bits). Also does the store.
    Write,
    /// (touch, offset, item | bytes << 32, address, `RELEASES | COMPARES`): before an atomic operation.
    Atomic,
    /// (item, address, tag): after a volatile load, or an atomic operation that reads.
    Acquire,
    /// (item)
    Fence,
    /// (item, site): before a work-group's barrier.
    Arrive,
    /// (item, fence flags): after it.
    Pass,
    /// (`site << 2 | WRITES`, the image's offset in the record, `x | y << 32`, z, item, a digest of what is written)
    Pixel,
    /// (item, fence flags, site)
    SubGroupBarrier,
}

pub const HOOKS: u32 = Hook::SubGroupBarrier as u32 + 1;

pub const WRITES: u64 = 2;
pub const ATOMIC: u64 = 1;
pub const RELEASES: u64 = 1;
pub const COMPARES: u64 = 2;
pub const LOCAL_FENCE: u64 = 1;
pub const GLOBAL_FENCE: u64 = 2;
pub const IMAGE_FENCE: u64 = 4;
pub const ALL_FENCES: u64 = LOCAL_FENCE | GLOBAL_FENCE | IMAGE_FENCE;

/// The offset that a stray pointer with this address had; else 0.
pub const RESOLVE_STRAY: u64 = 0;
/// The start and the size of the shared allocation that holds the address; else 0.
pub const RESOLVE_START: u64 = 1;
pub const RESOLVE_SIZE: u64 = 2;

/// What a kernel was doing when it found a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    Read,
    Write,
    Atomic,
    Division,
    /// These three pass an [`Origin`] as their offset.
    UninitializedBranch,
    UninitializedAddress,
    UninitializedStore,
    /// These two pass the image's offset in the record as their tag, `x | y << 32` as their offset, and z as the size.
    PixelRead,
    PixelWrite,
    /// Of a buffer that is only for writing. The read is done.
    ForbiddenRead,
    /// An index outside an inner array. Passes the index as its offset, and the array's length as the size.
    Subscript,
    /// These two pass the number of operands as their tag, and the first two, as doubles, as their offset and size.
    Nan,
    Infinity,
    /// No fault: a pointer that has been looked up leads to no known object.
    UnknownPointer,
}

pub const SITE: u64 = (1 << 23) - 1;
/// Set in the site that a built-in function is given, if it copies padding.
pub const COPIES_PADDING: u64 = 1 << 23;

impl Fault {
    const ALL: [Fault; 14] = {
        use Fault::*;
        #[rustfmt::skip]
        let all = [
            Read, Write, Atomic, Division, UninitializedBranch, UninitializedAddress, UninitializedStore,
            PixelRead, PixelWrite, ForbiddenRead, Subscript, Nan, Infinity, UnknownPointer,
        ];
        all
    };

    /// All of the word but the site, which fills its low bits.
    pub fn word(self, bytes: u64, align: u64) -> u64 {
        (self as u64) << 24 | u64::from(align.trailing_zeros().min(15)) << 28 | bytes << 32
    }

    /// The fault, the site, the bytes and the alignment.
    pub fn of(word: u64) -> (Fault, usize, u64, u64) {
        let fault = Fault::ALL[(word >> 24 & 15) as usize % Fault::ALL.len()];
        (fault, (word & SITE) as usize, word >> 32, 1 << (word >> 28 & 15))
    }
}

/// Where an uninitialised value was read: `site | object << SITE_BITS | offset << 32`. A part that does not fit is 0.
pub struct Origin;

impl Origin {
    pub const SITE_BITS: u64 = 18;
    pub const OBJECT_BITS: u64 = 14;
}

/// A device that cannot call the host counts its faults in a table, which `library/check.cl` fills. The first word
/// counts the entries in use. An entry is a key, a count, and the words of [`Hook::Fault`] after the launch.
pub const FAULT_ENTRY_WORDS: usize = 9;
pub const FAULT_TABLE_WORDS: usize = 1 + 512 * FAULT_ENTRY_WORDS;

/// The fields that follow the arguments in the launch record.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The address of the launch, or of the table of faults. The hooks follow.
    pub launch: u32,
    /// For each parameter that is a pointer.
    pub pointers: Vec<Option<Companions>>,
}

/// The offsets of four words.
#[derive(Clone, Copy, Debug)]
pub struct Companions {
    pub offset: u32,
    pub size: u32,
    pub tag: u32,
    pub shadow: u32,
}

impl Layout {
    pub fn hook(&self, index: u32) -> u32 {
        self.launch + 8 + 8 * index
    }
}
