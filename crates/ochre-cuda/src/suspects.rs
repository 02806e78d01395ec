//! The kernels that may be running on a stream. CUDA reports a fault without a name, to whichever call comes next.

use std::collections::VecDeque;
use std::sync::Arc;

/// Bounds the list of a stream that is never waited for.
const MOST_KEPT: usize = 64;

#[derive(Default)]
pub struct Suspects {
    launches: u64,
    /// Each kernel's name with the number of its latest launch, oldest first.
    kernels: VecDeque<(Arc<str>, u64)>,
}

impl Suspects {
    pub fn launches(&self) -> u64 {
        self.launches
    }

    pub fn add(&mut self, name: &Arc<str>) {
        let known = self.kernels.iter().rposition(|(known, _)| Arc::ptr_eq(known, name));
        let name = known.and_then(|at| self.kernels.remove(at)).map_or_else(|| Arc::clone(name), |(name, _)| name);
        if self.kernels.len() == MOST_KEPT {
            self.kernels.pop_front();
        }
        self.launches += 1;
        self.kernels.push_back((name, self.launches));
    }

    /// Notes that the first so many launches have ended well.
    pub fn clear_through(&mut self, launches: u64) {
        while self.kernels.pop_front_if(|(_, latest)| *latest <= launches).is_some() {}
    }

    pub fn names(&self) -> Vec<String> {
        self.kernels.iter().map(|(name, _)| format!("'{name}'")).collect()
    }
}

/// The subject of a sentence on what one of them did.
pub fn in_words(mut names: Vec<String>) -> String {
    names.sort_unstable();
    names.dedup();
    match &names[..] {
        [] => "a kernel".into(),
        [name] => format!("kernel {name}"),
        _ => format!("one of the kernels {}", names.join(", ")),
    }
}
