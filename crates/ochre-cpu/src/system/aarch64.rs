//! The processor outside kernels, on AArch64.

use std::arch::asm;
pub use std::ptr::copy_nonoverlapping as copy_streaming;

use ochre_os::machine;

use super::Identity;

/// Arm's cores see for themselves that whole lines are being written, so the C library's copy is the best there is.
pub const HAS_STREAMING_COPY: bool = false;

/// A maker's number in the main ID register, its name, and its number as a vendor on the PCI bus.
const MAKERS: [(u64, &str, u32); 10] = [
    (0x41, "Arm", 0x13b5),
    (0x42, "Broadcom", 0x14e4),
    (0x43, "Cavium", 0x177d),
    (0x46, "Fujitsu", 0x10cf),
    (0x48, "HiSilicon", 0x19e5),
    (0x4e, "NVIDIA", 0x10de),
    (0x51, "Qualcomm", 0x17cb),
    (0x61, "Apple", 0x106b),
    (0x6d, "Microsoft", 0x1414),
    (0xc0, "Ampere", 0x1def),
];

/// The part numbers of Arm's own cores.
const ARM_CORES: [(u64, &str); 24] = [
    (0xd03, "Cortex-A53"),
    (0xd04, "Cortex-A35"),
    (0xd05, "Cortex-A55"),
    (0xd07, "Cortex-A57"),
    (0xd08, "Cortex-A72"),
    (0xd09, "Cortex-A73"),
    (0xd0a, "Cortex-A75"),
    (0xd0b, "Cortex-A76"),
    (0xd0c, "Neoverse-N1"),
    (0xd0d, "Cortex-A77"),
    (0xd40, "Neoverse-V1"),
    (0xd41, "Cortex-A78"),
    (0xd42, "Cortex-A78AE"),
    (0xd44, "Cortex-X1"),
    (0xd46, "Cortex-A510"),
    (0xd47, "Cortex-A710"),
    (0xd49, "Neoverse-N2"),
    (0xd4f, "Neoverse-V2"),
    (0xd80, "Cortex-A520"),
    (0xd81, "Cortex-A720"),
    (0xd84, "Neoverse-V3"),
    (0xd85, "Cortex-X925"),
    (0xd87, "Cortex-A725"),
    (0xd8e, "Neoverse-N3"),
];

pub fn identity() -> Identity {
    identify(&machine::main_id_registers())
}

/// An Arm processor has no name of its own, so it gets those of its kinds of core.
fn identify(registers: &[u64]) -> Identity {
    let maker = |register: u64| MAKERS.iter().find(|maker| maker.0 == register >> 24 & 0xff);
    let mut cores = Vec::new();
    for &register in registers {
        let part = register >> 4 & 0xfff;
        let core = match (maker(register), ARM_CORES.iter().find(|core| core.0 == part)) {
            (Some((_, "Arm", _)), Some((_, core))) => format!("Arm {core}"),
            (Some((_, maker, _)), _) => format!("{maker} AArch64 core {part:#05x}"),
            (None, _) => continue,
        };
        if !cores.contains(&core) {
            cores.push(core);
        }
    }
    let &(_, vendor, pci_vendor) = registers.iter().find_map(|&register| maker(register)).unwrap_or(&MAKERS[0]);
    let name = if cores.is_empty() { "AArch64 processor".to_owned() } else { cores.join(" + ") };
    Identity { name, vendor: vendor.to_owned(), pci_vendor }
}

/// The floating-point mode that kernels are compiled for, until this is dropped: rounding to nearest, no traps, and
/// denormals unless they are to be flushed. The thread then has its own mode back, and its own flags.
pub struct KernelMode {
    saved: Registers,
}

/// FPCR and FPSR.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Registers {
    control: u64,
    flags: u64,
}

impl KernelMode {
    const DEFAULT: u64 = 0;
    /// Denormal results and operands are zeros, but for those of `half`.
    const FLUSH_TO_ZERO: u64 = 1 << 24;

    /// Every call of a kernel passes here, so this is also where a core drops the instructions that it has fetched
    /// ahead. Another core may have just written the kernel, and its flush of the caches does not reach those.
    pub fn enter(flushes_denormals: bool) -> KernelMode {
        let wanted = if flushes_denormals { Self::FLUSH_TO_ZERO } else { Self::DEFAULT };
        let saved = Self::read();
        if saved.control != wanted {
            Self::write_control(wanted);
        }
        // SAFETY: the barrier changes no state.
        unsafe { asm!("isb", options(nostack, preserves_flags)) };
        KernelMode { saved }
    }

    pub(super) fn read() -> Registers {
        let (control, flags);
        // SAFETY: every program may read the two.
        unsafe { asm!("mrs {}, fpcr", "mrs {}, fpsr", out(reg) control, out(reg) flags, options(nostack)) };
        Registers { control, flags }
    }

    fn write_control(control: u64) {
        // SAFETY: the mode is one that kernels are compiled for, or the one that the thread came with.
        unsafe { asm!("msr fpcr, {}", in(reg) control, options(nostack, preserves_flags)) };
    }
}

impl Drop for KernelMode {
    fn drop(&mut self) {
        let present = Self::read();
        if present.control != self.saved.control {
            Self::write_control(self.saved.control);
        }
        if present.flags != self.saved.flags {
            // SAFETY: the flags are those that the thread came with.
            unsafe { asm!("msr fpsr, {}", in(reg) self.saved.flags, options(nostack)) };
        }
    }
}

pub fn finish_streaming() {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_processor_is_named_for_its_kinds_of_core() {
        for (registers, name, vendor) in [
            (&[0x410f_d083, 0x410f_d083][..], "Arm Cortex-A72", "Arm"),
            (&[0x412f_d050, 0x412f_d050, 0x414f_d0b0], "Arm Cortex-A55 + Arm Cortex-A76", "Arm"),
            (&[0x610f_0000], "Apple AArch64 core 0x000", "Apple"),
            (&[0x000f_0510], "AArch64 processor", "Arm"),
            (&[], "AArch64 processor", "Arm"),
        ] {
            let identity = identify(registers);
            assert_eq!((identity.name.as_str(), identity.vendor.as_str()), (name, vendor));
        }
    }
}
