//! The launch record, which tells a kernel its range and arguments, and the facts that a variant is compiled for.
//!
//! The record is a [`Header`] followed by the arguments, each where [`crate::KernelParam::offset`] says.

use std::mem::offset_of;

/// The alignment of every `local` argument, and of local memory as a whole.
pub const LOCAL_ALIGN: u64 = 128;

/// An object below this size is "small": no valid 32-bit index into it comes near wrapping.
pub const SMALL_OBJECT: u64 = (1 << 31) - (1 << 20);

/// The start of every launch record. Unused dimensions have size 1 and offset 0.
///
/// All groups of one launch have one size: the runtime splits a range with smaller groups at its edges into several.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Header {
    pub global_offset: [u64; 3],
    pub global_size: [u64; 3],
    pub num_groups: [u64; 3],
    /// This launch runs the groups from `first_group` up to, but without, `end_group`.
    pub first_group: [u64; 3],
    pub end_group: [u64; 3],
    pub local_size: [u32; 3],
    pub enqueued_local_size: [u32; 3],
    pub work_dim: u32,
    /// The bytes of local memory that the arguments ask for.
    pub local_arguments_size: u32,
    /// The address of the block that holds the program-scope variables.
    pub variables: u64,
    /// The address of the `printf` buffer, if the kernel prints.
    pub printf_buffer: u64,
    /// For a kernel that uses queues on the device: the runtime's state, which starts with a [`crate::HostFunction`].
    pub service: u64,
    /// The `queue_t` that `get_default_queue` gives such a kernel.
    pub default_queue: u64,
}

/// Offsets in the record. Those of arrays are of dimension 0.
impl Header {
    pub const GLOBAL_OFFSET: u32 = offset_of!(Header, global_offset) as u32;
    pub const GLOBAL_SIZE: u32 = offset_of!(Header, global_size) as u32;
    pub const NUM_GROUPS: u32 = offset_of!(Header, num_groups) as u32;
    pub const FIRST_GROUP: u32 = offset_of!(Header, first_group) as u32;
    pub const END_GROUP: u32 = offset_of!(Header, end_group) as u32;
    pub const LOCAL_SIZE: u32 = offset_of!(Header, local_size) as u32;
    pub const ENQUEUED_LOCAL_SIZE: u32 = offset_of!(Header, enqueued_local_size) as u32;
    pub const WORK_DIM: u32 = offset_of!(Header, work_dim) as u32;
    pub const LOCAL_ARGUMENTS_SIZE: u32 = offset_of!(Header, local_arguments_size) as u32;
    pub const VARIABLES: u32 = offset_of!(Header, variables) as u32;
    pub const PRINTF_BUFFER: u32 = offset_of!(Header, printf_buffer) as u32;
    pub const SERVICE: u32 = offset_of!(Header, service) as u32;
    pub const DEFAULT_QUEUE: u32 = offset_of!(Header, default_queue) as u32;
    /// Where the arguments may start. The record itself is aligned to 16 bytes, so no argument can count on more.
    pub const SIZE: u32 = (size_of::<Header>() as u32).next_multiple_of(16);

    /// Reads the header at the start of a record.
    pub fn read(record: &[u8]) -> Header {
        let long = |at: u32| u64::from_le_bytes(std::array::from_fn(|byte| record[at as usize + byte]));
        let word = |at: u32| u32::from_le_bytes(std::array::from_fn(|byte| record[at as usize + byte]));
        let longs = |at: u32| [0, 8, 16].map(|step| long(at + step));
        let words = |at: u32| [0, 4, 8].map(|step| word(at + step));
        Header {
            global_offset: longs(Header::GLOBAL_OFFSET),
            global_size: longs(Header::GLOBAL_SIZE),
            num_groups: longs(Header::NUM_GROUPS),
            first_group: longs(Header::FIRST_GROUP),
            end_group: longs(Header::END_GROUP),
            local_size: words(Header::LOCAL_SIZE),
            enqueued_local_size: words(Header::ENQUEUED_LOCAL_SIZE),
            work_dim: word(Header::WORK_DIM),
            local_arguments_size: word(Header::LOCAL_ARGUMENTS_SIZE),
            variables: long(Header::VARIABLES),
            printf_buffer: long(Header::PRINTF_BUFFER),
            service: long(Header::SERVICE),
            default_queue: long(Header::DEFAULT_QUEUE),
        }
    }

    /// Writes the header at the start of a record.
    pub fn write(&self, record: &mut [u8]) {
        let mut at = 0;
        let mut put = |bytes: &[u8]| {
            record[at..at + bytes.len()].copy_from_slice(bytes);
            at += bytes.len();
        };
        for array in [self.global_offset, self.global_size, self.num_groups, self.first_group, self.end_group] {
            array.iter().for_each(|field| put(&field.to_le_bytes()));
        }
        for array in [self.local_size, self.enqueued_local_size] {
            array.iter().for_each(|field| put(&field.to_le_bytes()));
        }
        put(&self.work_dim.to_le_bytes());
        put(&self.local_arguments_size.to_le_bytes());
        put(&self.variables.to_le_bytes());
        put(&self.printf_buffer.to_le_bytes());
        put(&self.service.to_le_bytes());
        put(&self.default_queue.to_le_bytes());
    }
}

/// An image argument. Pixels lie in rows in plain memory on every device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Image {
    /// The device address of the first pixel.
    pub data: u64,
    pub row_pitch: u64,
    /// The bytes between the slices of a 3D image, or between the layers of a 1D or 2D array.
    pub slice_pitch: u64,
    /// Sizes that the image's type does not have are 1.
    pub width: u32,
    pub height: u32,
    pub depth: u32,
    pub array_size: u32,
    /// A `cl_channel_order`. Every variant is compiled for one order and one type.
    pub channel_order: u32,
    /// A `cl_channel_type`.
    pub channel_type: u32,
    /// The same pixels for the texture units, with channels in the order of memory. The first takes coordinates in
    /// pixels and has a border of zeros; the second takes normalized ones and repeats.
    pub textures: [u64; 2],
    /// 1 if there are `textures`, and else 0. Every variant is compiled for one of the two.
    pub has_textures: u32,
}

/// The bits of a sampler, which are the values of OpenCL C's `CLK_*` constants.
pub mod sampler {
    pub const NORMALIZED_COORDS: u32 = 1;
    pub const ADDRESS_NONE: u32 = 0;
    pub const ADDRESS_CLAMP_TO_EDGE: u32 = 2;
    pub const ADDRESS_CLAMP: u32 = 4;
    pub const ADDRESS_REPEAT: u32 = 6;
    pub const ADDRESS_MIRRORED_REPEAT: u32 = 8;
    pub const FILTER_NEAREST: u32 = 0x10;
    pub const FILTER_LINEAR: u32 = 0x20;
}

/// What is known of a buffer argument or of an image's pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BufferFacts {
    /// The argument's offset in the record.
    pub offset: u32,
    /// Arguments with different classes share no byte. 0 is for one that may overlap anything.
    pub overlap_class: u16,
    /// The object that it points into is smaller than [`SMALL_OBJECT`].
    pub small: bool,
    /// The address is a multiple of `1 << align_log2`.
    pub align_log2: u8,
}

/// What holds for every launch of one variant of a kernel. The default knows nothing, and gives the general variant.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Facts {
    /// Runs of the record that are fixed: each one's offset and bytes, in rising order of offset.
    known: Vec<(u32, Vec<u8>)>,
    /// Every global size, with its offset added, is below [`SMALL_OBJECT`].
    pub small_range: bool,
    /// A compute unit gets only a few work-items. This is a hint: the code has to be right for any launch.
    pub few_items: bool,
    /// The dimensions that have too few work-items for a vector, where another has enough. This is a hint too.
    pub short: [bool; 3],
    pub buffers: Vec<BufferFacts>,
}

impl Facts {
    /// Fixes bytes of the record that are not fixed yet.
    pub fn fix(&mut self, offset: u32, bytes: &[u8]) {
        let at = self.known.partition_point(|(start, _)| *start < offset);
        self.known.insert(at, (offset, bytes.to_vec()));
    }

    /// The fixed runs: each one's offset and bytes.
    pub fn fixed(&self) -> impl Iterator<Item = (u32, &[u8])> {
        self.known.iter().map(|(offset, bytes)| (*offset, bytes.as_slice()))
    }

    /// The number of up to eight bytes at `offset`, if one fixed run holds them.
    pub fn read(&self, offset: u32, size: u32) -> Option<u64> {
        let at = self.known.partition_point(|(start, _)| *start <= offset).checked_sub(1)?;
        let (start, bytes) = &self.known[at];
        let bytes = bytes.get((offset - start) as usize..)?.get(..size as usize)?;
        Some(bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    pub fn local_size(&self) -> Option<[u32; 3]> {
        let size = |dim: u32| self.read(Header::LOCAL_SIZE + 4 * dim, 4).map(|size| size as u32);
        Some([size(0)?, size(1)?, size(2)?])
    }

    pub fn buffer(&self, offset: u32) -> Option<&BufferFacts> {
        self.buffers.iter().find(|buffer| buffer.offset == offset)
    }
}
