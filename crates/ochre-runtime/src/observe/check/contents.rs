//! What `OCHRE_CHECK` remembers of a memory object's bytes: which are initialised, and which commands touch them.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use ochre_check::{CheckKind, Pages};
use ochre_os::lock;

use super::commands::Memory;
use crate::Mem;
use crate::memory::Ranges;

/// Belongs to a storage.
#[derive(Default)]
pub(crate) struct MemoryRecord {
    history: Memory,
    /// `None` once the host has written every byte. From then on all count as initialised.
    contents: Mutex<Option<Contents>>,
}

struct Contents {
    size: usize,
    written: Ranges,
    /// Has a bit set for each initialised bit. It is made when a kernel first needs it.
    shadow: Option<Arc<Pages>>,
}

impl MemoryRecord {
    pub fn if_wanted() -> Option<Box<MemoryRecord>> {
        super::is_on().then(Box::default)
    }
}

fn mark(shadow: &Pages, range: &Range<usize>) {
    assert!(range.end <= shadow.size());
    // SAFETY: the range lies in the pages, to which no reference exists.
    unsafe { shadow.start().add(range.start).write_bytes(0xff, range.len()) };
}

impl Mem {
    fn contents(&self) -> Option<std::sync::MutexGuard<'_, Option<Contents>>> {
        self.record().map(|records| lock(&records.contents))
    }

    /// For a new buffer that has been given no data.
    pub(in crate::observe) fn start_uninitialized(&self) {
        if let Some(mut contents) = self.contents().filter(|_| super::kinds().has(CheckKind::Uninitialized)) {
            *contents = Some(Contents { size: self.size(), written: Ranges::default(), shadow: None });
        }
    }

    pub(super) fn may_be_uninitialized(&self) -> bool {
        self.contents().is_some_and(|contents| contents.is_some())
    }

    pub(super) fn history(&self) -> Option<&Memory> {
        self.record().map(|records| &records.history)
    }

    /// Where ranges of the object lie in its history.
    pub(super) fn places(&self, ranges: impl IntoIterator<Item = Range<usize>>) -> Vec<Range<u64>> {
        ranges.into_iter().map(|range| self.in_storage(&range)).map(|it| it.start as u64..it.end as u64).collect()
    }

    /// Notes that bytes have been initialised.
    pub(in crate::observe) fn define(&self, ranges: impl IntoIterator<Item = Range<usize>>) {
        let Some(mut state) = self.contents() else { return };
        for range in ranges {
            let (Some(contents), range) = (&mut *state, self.in_storage(&range)) else { return };
            contents.written.insert(range.clone());
            if contents.written.covers(&(0..contents.size)) {
                *state = None;
            } else if let Some(shadow) = &contents.shadow {
                mark(shadow, &range);
            }
        }
    }

    /// The shadow, and the address in it of the object's first byte. `None` if all bytes are initialised.
    pub(super) fn shadow(&self) -> Option<(Arc<Pages>, u64)> {
        let mut state = self.contents()?;
        let contents = state.as_mut()?;
        if contents.shadow.is_none() {
            let Some(shadow) = Pages::zeroed(contents.size) else {
                *state = None;
                super::unchecked("uninitialized values in a buffer whose records did not fit in memory");
                return None;
            };
            contents.written.iter().for_each(|range| mark(&shadow, range));
            contents.shadow = Some(Arc::new(shadow));
        }
        let shadow = contents.shadow.clone()?;
        let address = (shadow.start().addr() + self.in_storage(&(0..0)).start) as u64;
        Some((shadow, address))
    }

    /// Notes a copy. Each pair is a range of `source`, and one as long of this object that shares no byte with it.
    pub(in crate::observe) fn copy_shadow(
        &self,
        source: &Mem,
        pairs: impl Iterator<Item = (Range<usize>, Range<usize>)>,
    ) {
        let Some((from, _)) = source.shadow() else { return self.define(pairs.map(|(_, to)| to)) };
        let Some((to, _)) = self.shadow() else { return };
        for (old, new) in pairs.map(|(old, new)| (source.in_storage(&old), self.in_storage(&new))) {
            assert!(old.end <= from.size() && new.end <= to.size() && old.len() == new.len());
            // SAFETY: both ranges lie in their pages, to which no reference exists.
            unsafe { to.start().add(new.start).copy_from(from.start().add(old.start), new.len()) };
        }
    }
}
