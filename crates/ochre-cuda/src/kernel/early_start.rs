//! Lets the GPU set a kernel up while the one before it ends, which halves the gap between them.
//!
//! CUDA calls this a programmatic dependent launch. The kernel's threads start once all of the earlier one's have
//! returned, but perhaps before their writes have arrived. So each thread begins by waiting for that, which costs
//! nothing in an ordinary launch.
//!
//! A launch may start early only if nothing touches memory before the wait. The assembler moves instructions past it,
//! and holds a load of read-only memory to depend on nothing. So that is checked in the machine code.

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};

/// Later ones have the wait too, but their machine code is not known here.
const ARCHITECTURE: u32 = 90;
/// The low nine bits of an instruction name its operation.
const OPERATION_BITS: u16 = 0x1ff;
const WAIT: u16 = 0x02e;
/// Arithmetic lies below this. Of the rest, these read only parameters and special registers: `LDC`, `S2R`, `S2UR`.
const END_OF_ARITHMETIC: u16 = 0x100;
const HARMLESS: [u16; 3] = [0x182, 0x119, 0x1c3];

/// Puts the wait at the start of the module's one entry, where that can pay.
pub fn add_wait(ptx: &mut String, architecture: u32) {
    const BODY: &str = "\n{\n";
    let body = ptx.find("\n.visible .entry ").and_then(|entry| Some(entry + ptx[entry..].find(BODY)? + BODY.len()));
    if let (Some(body), ARCHITECTURE) = (body, architecture) {
        ptx.insert_str(body, "\tgriddepcontrol.wait;\n");
    }
}

/// `image` is the machine code for a GPU of this capability.
pub fn may_start_early(image: &[u8], entry: &str, capability: u32) -> bool {
    let code = || ElfFile64::<LittleEndian>::parse(image).ok()?.section_by_name(&format!(".text.{entry}"))?.data().ok();
    capability == ARCHITECTURE && code().is_some_and(|code| waits_first(code.as_chunks().0))
}

fn waits_first(code: &[[u8; 16]]) -> bool {
    /// The predicate that is always true, in its place above the opcode.
    const ALWAYS: u16 = 7;
    let mut starts = code.iter().map(|&[low, high, ..]| u16::from_le_bytes([low, high]));
    let is_harmless = |operation| operation != WAIT && operation < END_OF_ARITHMETIC || HARMLESS.contains(&operation);
    let first = starts.find(|start| !is_harmless(start & OPERATION_BITS));
    first.is_some_and(|start| start & OPERATION_BITS == WAIT && start >> 12 == ALWAYS)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_arithmetic_and_parameters_may_come_before_the_wait() {
        let (wait, parameter, product, load, exit) = (0x782e, 0x7b82, 0x7824, 0x7981, 0x094d);
        let waits_first = |code: &[u128]| super::waits_first(&Vec::from_iter(code.iter().map(|it| it.to_le_bytes())));
        assert!(waits_first(&[parameter, product, wait, load]));
        for code in [&[parameter, load, wait][..], &[exit, wait], &[parameter, product], &[wait & 0xfff, load]] {
            assert!(!waits_first(code), "{code:x?}");
        }
    }
}
