//! All that the CPU device asks of the processor outside its kernels. Each instruction set has a file that answers.

#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
mod native;

pub use native::{HAS_STREAMING_COPY, KernelMode, copy_streaming, finish_streaming, identity};

/// The processor as its maker names it.
pub struct Identity {
    pub name: String,
    pub vendor: String,
    pub pci_vendor: u32,
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    #[test]
    fn kernels_get_denormals_and_the_host_gets_its_mode_back() {
        let tiny = || black_box(black_box(f32::MIN_POSITIVE) / black_box(4.0)).to_bits();
        let host = KernelMode::enter(true);
        let before = KernelMode::read();
        let kernel = KernelMode::enter(false);
        let inside = tiny();
        drop(kernel);
        let (after, outside) = (KernelMode::read(), tiny());
        drop(host);
        assert_eq!((inside, outside, after), (1 << 21, 0, before));
    }
}
