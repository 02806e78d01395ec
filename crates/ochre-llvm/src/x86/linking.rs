//! Relocations of x86-64.

use object::elf::{R_X86_64_64, R_X86_64_PC32, R_X86_64_PLT32};

use crate::elf::{Linking, Relocation, field};

pub const LINKING: Linking = Linking {
    architecture: object::Architecture::X86_64,
    // `jmp [rip + 2]`, and padding.
    far_jump: [0xff, 0x25, 2, 0, 0, 0, 0xcc, 0xcc],
    relocate,
};

fn relocate(bytes: &mut [u8], relocation: Relocation) -> Result<(), String> {
    match relocation.kind {
        R_X86_64_64 => *field(bytes)? = relocation.target.to_le_bytes(),
        R_X86_64_PC32 | R_X86_64_PLT32 => *field(bytes)? = relocation.distance_as_word()?,
        _ => return Err(relocation.unknown()),
    }
    Ok(())
}
