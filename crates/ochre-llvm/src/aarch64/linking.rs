//! Relocations of AArch64. Most of them fill a field of an instruction.
//!
//! Code reaches a constant in two steps: `adrp` gives the address of its block of 4 KiB, whatever size the system's
//! pages have, and an addition or a load supplies the low 12 bits.

use object::elf::*;

use crate::elf::{Linking, Relocation, field};

pub const LINKING: Linking = Linking {
    architecture: object::Architecture::Aarch64,
    // `ldr x16, .+8` and `br x16`. Every call may clobber that register.
    far_jump: [0x50, 0, 0, 0x58, 0, 2, 0x1f, 0xd6],
    relocate,
};

const BLOCK_BITS: u32 = 12;
const BLOCK: u64 = 1 << BLOCK_BITS;
/// The bit that tells `adrp` from `adr`.
const COUNTS_BLOCKS: u32 = 1 << 31;

fn relocate(bytes: &mut [u8], relocation: Relocation) -> Result<(), String> {
    match relocation.kind {
        R_AARCH64_ABS64 => *field(bytes)? = relocation.target.to_le_bytes(),
        R_AARCH64_PREL64 => *field(bytes)? = relocation.distance().to_le_bytes(),
        R_AARCH64_PREL32 => *field(bytes)? = relocation.distance_as_word()?,
        _ => {
            let instruction = field(bytes)?;
            *instruction = completed(u32::from_le_bytes(*instruction), relocation)?.to_le_bytes();
        }
    }
    Ok(())
}

/// The instruction, whose field is zero, with that field filled in.
fn completed(instruction: u32, relocation: Relocation) -> Result<u32, String> {
    let with_low_bits = |scale: u32| Some(instruction | ((relocation.target % BLOCK) as u32 >> scale) << 10);
    let completed = match relocation.kind {
        R_AARCH64_CALL26 | R_AARCH64_JUMP26 => signed(relocation.distance() >> 2, 26).map(|words| instruction | words),
        R_AARCH64_ADR_PREL_PG_HI21 => block_address(instruction, relocation),
        R_AARCH64_ADD_ABS_LO12_NC | R_AARCH64_LDST8_ABS_LO12_NC => with_low_bits(0),
        R_AARCH64_LDST16_ABS_LO12_NC => with_low_bits(1),
        R_AARCH64_LDST32_ABS_LO12_NC => with_low_bits(2),
        R_AARCH64_LDST64_ABS_LO12_NC => with_low_bits(3),
        R_AARCH64_LDST128_ABS_LO12_NC => with_low_bits(4),
        _ => return Err(relocation.unknown()),
    };
    completed.ok_or_else(|| relocation.out_of_reach())
}

/// Within 1 MiB, `adr` gives the same address as `adrp`. It is preferred, since a Cortex-A53 can compute a wrong address
/// behind an `adrp` at the end of a block (its erratum 843419).
fn block_address(adrp: u32, Relocation { place, target, .. }: Relocation) -> Option<u32> {
    let block = (target - target % BLOCK) as i64;
    let with_offset = |opcode: u32, offset| signed(offset, 21).map(|bits| opcode | (bits & 3) << 29 | (bits >> 2) << 5);
    with_offset(adrp & !COUNTS_BLOCKS, block - place as i64)
        .or_else(|| with_offset(adrp, (block >> BLOCK_BITS) - (place >> BLOCK_BITS) as i64))
}

/// The number in two's complement of so many bits, if it fits.
fn signed(number: i64, bits: u32) -> Option<u32> {
    matches!(number >> (bits - 1), 0 | -1).then_some(number as u32 & ((1 << bits) - 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instructions_get_the_fields_that_an_assembler_gives_them() {
        const PLACE: u64 = 0x7f00_1000_0ffc;
        let complete = |instruction, kind, distance| {
            completed(instruction, Relocation { kind, place: PLACE, target: PLACE.wrapping_add_signed(distance) })
        };
        // bl .-8; adr x3, .+0x1004; adrp x3, 0x201 blocks on; ldr q0, [x3, #0x30]
        assert_eq!(complete(0x9400_0000, R_AARCH64_CALL26, -8), Ok(0x97ff_fffe));
        assert_eq!(complete(0x9000_0003, R_AARCH64_ADR_PREL_PG_HI21, 0x1034), Ok(0x1000_8023));
        assert_eq!(complete(0x9000_0003, R_AARCH64_ADR_PREL_PG_HI21, 0x20_0034), Ok(0xb000_1003));
        assert_eq!(complete(0x3dc0_0060, R_AARCH64_LDST128_ABS_LO12_NC, 0x1034), Ok(0x3dc0_0c60));
        assert!(complete(0x9400_0000, R_AARCH64_CALL26, 128 << 20).unwrap_err().contains("cannot reach"));
    }
}
