//! Keeps in the disk cache which full variants a family has used or ordered, so that the next process can start on them.
//!
//! A recalled variant is checked against each launch like any other, so a process with other values only ignores it.

use ochre_ir::launch::Facts;
use serde::{Deserialize, Serialize};

use crate::cache::{self, Key};

/// Each costs a first launch the time to load it, and the family one of its places.
const MOST_RECALLED: usize = 3;

#[derive(Serialize, Deserialize)]
struct Used {
    /// The runs of the record that it folds beyond the family's own facts.
    folded: Vec<(u32, Vec<u8>)>,
    open_fields: usize,
}

fn entry_key(family: Key) -> Key {
    Key::of((family, "full variants"))
}

/// Takes each variant's facts and number of open fields, the likeliest to be wanted again first.
pub fn remember<'a>(family: Key, common: &Facts, variants: impl Iterator<Item = (&'a Facts, usize)>) {
    let used = variants.take(MOST_RECALLED).map(|(facts, open_fields)| {
        let own = facts.fixed().filter(|&(offset, _)| common.read(offset, 1).is_none());
        Used { folded: own.map(|(offset, bytes)| (offset, bytes.to_vec())).collect(), open_fields }
    });
    let used = Vec::from_iter(used);
    cache::write(entry_key(family), move || postcard::to_stdvec(&used).unwrap_or_default());
}

pub fn recall(family: Key, common: &Facts) -> impl Iterator<Item = (Facts, usize)> {
    let used: Option<Vec<Used>> = cache::read(entry_key(family)).and_then(|entry| postcard::from_bytes(&entry).ok());
    used.into_iter().flatten().map(|Used { folded, open_fields }| {
        let mut facts = common.clone();
        folded.iter().for_each(|(offset, bytes)| facts.fix(*offset, bytes));
        (facts, open_fields)
    })
}
