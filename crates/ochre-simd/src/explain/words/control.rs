//! The words for branches and loops.

use ochre_profile::{Level, Note};

use super::Audience;
use crate::explain::remark::Branch;

pub fn branch(branch: Branch, audience: Audience) -> Note {
    let unit = if audience == Audience::Gpu { "warp" } else { "vector" };
    let note = |level, topic, text: &str| Note::new(level, topic, text.replace("{unit}", unit));
    match branch {
        Branch::Uniform => note(Level::Good, "uniform branch", "all work-items of a {unit} go the same way"),
        Branch::UniformLoop => note(Level::Good, "uniform loop", "all work-items of a {unit} make the same trips"),
        Branch::Assumed => note(
            Level::Good,
            "edge test",
            "tested once for many work-items; away from the edge the code runs without it",
        ),
        Branch::Bound => note(Level::Good, "edge test", "the work-items that fail this test are not run at all"),
        Branch::Edge => note(Level::Note, "edge test", "a test of the ids, which splits only the {unit} at the edge"),
        Branch::EdgeLoop => note(Level::Note, "edge test", "the ids decide the trips, so a {unit} splits near the end"),
        Branch::OneSide => {
            note(Level::Note, "divergent branch", "work-items may disagree, and then some idle while the others run it")
        }
        Branch::BothSides => {
            note(Level::Slow, "divergent branch", "where work-items disagree, a {unit} runs both sides")
                .advising("move shared work out of the two sides, or order the data so that neighbours agree")
        }
        Branch::Loop => note(Level::Slow, "divergent loop", "a {unit} repeats until the last of its work-items leaves")
            .advising("give neighbouring work-items similar numbers of trips"),
    }
}

pub fn grid_stride() -> Note {
    let text = "many work-items make each trip before any makes the next, so memory is read in order";
    Note::new(Level::Good, "grid-stride loop", text)
}
