//! The kernels that may be running on a stream. CUDA reports a fault without a name, to whichever call comes next.

use std::collections::VecDeque;
use std::sync::Arc;

const MOST_KEPT: usize = 64;

/// Each kernel's name with the stream's position after its latest launch, oldest first.
#[derive(Default)]
pub struct Suspects(VecDeque<(Arc<str>, u64)>);

impl Suspects {
    pub fn add(&mut self, name: &Arc<str>, position: u64) {
        let known = self.0.iter().rposition(|(known, _)| Arc::ptr_eq(known, name));
        let name = known.and_then(|at| self.0.remove(at)).map_or_else(|| Arc::clone(name), |(name, _)| name);
        if self.0.len() == MOST_KEPT {
            self.0.pop_front();
        }
        self.0.push_back((name, position));
    }

    /// Leaves out those whose launches, up to a position, have ended well.
    pub fn names_after(&self, position: u64) -> Vec<String> {
        self.0.iter().filter(|(_, latest)| *latest > position).map(|(name, _)| format!("'{name}'")).collect()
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
