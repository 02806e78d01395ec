//! Reads from machine code how much memory a thread needs.

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};

/// The section `.nv.info` is a list of records: a format, an attribute, and two bytes. In this format those are the
/// size of a value that follows.
const SIZED: u8 = 4;
/// Its value is a function's symbol and the bytes of its frame.
const FRAME_SIZE: u8 = 0x11;

/// The frames of all functions together. `None` if the image does not tell.
pub fn frame_bytes(image: &[u8]) -> Option<u32> {
    let file = ElfFile64::<LittleEndian>::parse(image).ok()?;
    let (mut records, mut total) = (file.section_by_name(".nv.info")?.data().ok()?, None);
    while let Some((&[format, attribute, low, high], rest)) = records.split_first_chunk() {
        let value;
        (value, records) =
            rest.split_at_checked(if format == SIZED { u16::from_le_bytes([low, high]).into() } else { 0 })?;
        if attribute == FRAME_SIZE {
            *total.get_or_insert(0) += u32::from_le_bytes(*value.last_chunk()?);
        }
    }
    total
}
