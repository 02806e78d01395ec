//! Decides which variants get code that counts their lanes and bytes, so that compiling it costs the program little.
//!
//! Such code serves one variant, and that may give way to a better one before the code has had a turn. So a kernel's
//! variants are tried until one has been counted, each time that the kernel's samples have doubled.

use ochre_profile::journal::SAMPLE_INTERVAL;
use rustc_hash::FxHashMap;

/// A kernel, or a further variant of it, is worth counting once it has so many samples.
const LEAST_SAMPLES: u64 = 30;
/// Compiling may take one part in so many of the kernels' time. A kernel that has been counted gets less, which leaves
/// room for those that have not.
const SHARE: u64 = 30;
const SHARE_AGAIN: u64 = 100;
/// A kernel with so many samples, and one in so many of all, does not wait for what other kernels have taken.
const MAJOR_SAMPLES: u64 = 100;
const MAJOR_SHARE: u64 = 4;

/// A program's id, and an index into its kernels.
pub type KernelId = (u64, usize);

/// Times are in nanoseconds.
#[derive(Default)]
pub struct Budget {
    sampled_time: u64,
    compile_time: u64,
    is_compiling: bool,
    kernels: FxHashMap<KernelId, Account>,
}

#[derive(Default)]
struct Account {
    samples: u64,
    compilations: u32,
    compile_time: u64,
    is_counted: bool,
}

impl Budget {
    pub fn note_sample(&mut self, kernel: KernelId) {
        self.sampled_time += SAMPLE_INTERVAL;
        self.kernels.entry(kernel).or_default().samples += 1;
    }

    /// For a variant that has so many samples. After a yes, the caller compiles and calls [`Budget::compiled`].
    pub fn grants(&mut self, kernel: KernelId, samples: u64) -> bool {
        let account = self.kernels.entry(kernel).or_default();
        let is_due = if account.is_counted {
            samples >= LEAST_SAMPLES && self.compile_time <= self.sampled_time / SHARE_AGAIN
        } else {
            let for_others = self.compile_time - account.compile_time;
            let is_major = account.samples >= MAJOR_SAMPLES.max(self.sampled_time / SAMPLE_INTERVAL / MAJOR_SHARE);
            let is_worth = account.samples >> account.compilations >= LEAST_SAMPLES;
            is_worth && (is_major || for_others <= self.sampled_time / SHARE)
        };
        is_due && !std::mem::replace(&mut self.is_compiling, true)
    }

    pub fn compiled(&mut self, kernel: KernelId, time: u64) {
        let account = self.kernels.entry(kernel).or_default();
        (account.compilations, account.compile_time) = (account.compilations + 1, account.compile_time + time);
        (self.compile_time, self.is_compiling) = (self.compile_time + time, false);
    }

    pub fn note_count(&mut self, kernel: KernelId) {
        self.kernels.entry(kernel).or_default().is_counted = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Samples a new variant until it is granted code, which takes 20 ms to compile.
    fn samples_until_granted(budget: &mut Budget, kernel: KernelId) -> u64 {
        let is_granted = |&samples: &u64| {
            budget.note_sample(kernel);
            budget.grants(kernel, samples)
        };
        let samples = (1..).find(is_granted).unwrap();
        assert!(!budget.grants(kernel, samples), "one compilation at a time");
        budget.compiled(kernel, 20 * SAMPLE_INTERVAL);
        samples
    }

    #[test]
    fn code_that_never_had_a_turn_does_not_hold_the_next_variant_back() {
        let mut budget = Budget::default();
        assert_eq!([(); 3].map(|()| samples_until_granted(&mut budget, (1, 0))), [30, 30, 60]);
    }

    #[test]
    fn a_counted_kernel_waits_for_its_share_and_so_does_another_unless_it_takes_much_of_the_time() {
        let after_first = |next: KernelId, other_samples: u64| {
            let mut budget = Budget::default();
            samples_until_granted(&mut budget, (1, 0));
            budget.note_count((1, 0));
            (0..other_samples).for_each(|_| budget.note_sample((1, 0)));
            samples_until_granted(&mut budget, next)
        };
        assert_eq!([after_first((1, 0), 0), after_first((1, 1), 0), after_first((1, 1), 500)], [1970, 100, 70]);
    }
}
