//! Puts the vectorizer's remarks into words.

use ochre_explain::{Branch, Notes, listed};
use ochre_ir::{Module, Position};
use ochre_profile::{Level, Note};
use rustc_hash::FxHashSet;

use super::access;
use super::remark::{OneLane, Remark};
use crate::lower::arrangement::{Arrangement, Walk};
use crate::regions::RegionId;
use crate::schedule::Tile;

/// A work-item's bytes across a barrier, from which on storing and loading them shows.
const MUCH_CARRIED: u64 = 128;

pub fn write(module: &Module, remarks: &[(Position, Remark)]) -> Vec<Note> {
    let (mut notes, mut has_lanes, mut bounds) = (Notes::new(module), true, FxHashSet::default());
    let one_lane =
        remarks.iter().find_map(|(_, remark)| if let Remark::OneLane(why) = remark { Some(*why) } else { None });
    for (position, remark) in remarks {
        match *remark {
            Remark::Branch(Branch::Bound) => _ = bounds.insert(*position),
            Remark::Arranged { arrangement, tile, widest } => {
                has_lanes = arrangement.lanes > 1;
                vectors(&arrangement, tile, widest, one_lane).into_iter().for_each(|note| notes.on_kernel(note));
            }
            _ => {}
        }
    }
    for &(position, ref remark) in remarks {
        match *remark {
            Remark::Access(access, form) => {
                if let Some(note) = access::describe(&access, form, has_lanes) {
                    notes.on_access(&access, note);
                }
            }
            Remark::Branch(Branch::Uniform | Branch::UniformLoop) if !has_lanes => {}
            Remark::Branch(Branch::Edge | Branch::Assumed) if bounds.contains(&position) => {}
            Remark::Branch(branch) => notes.on_branch(position, branch, "vector"),
            Remark::GridStride => notes.on_detail(position, grid_stride()),
            Remark::Retry => {
                let text = "work-items run this loop one after another, so that they do not undo each other's attempts";
                notes.on_detail(position, Note::new(Level::Note, "retry loop", text));
            }
            Remark::Call(callee) => notes.on_call(position, callee, "for one vector at a time"),
            Remark::Barrier { region, partial } => notes.on_line(position, barrier(&notes, region, partial, remarks)),
            Remark::Turned { from } => {
                let text = format!("vectors do not run along dimension {from}, where accesses would be scattered");
                notes.on_kernel(
                    Note::new(Level::Note, "order", text).advising("swap the ids, since a GPU cannot do this"),
                );
            }
            Remark::Arranged { .. } | Remark::OneLane(_) | Remark::Carried { .. } => {}
        }
    }
    notes.on_private_objects(Level::Note);
    notes.finish()
}

fn grid_stride() -> Note {
    let text = "many work-items make each trip before any makes the next, so memory is read in order";
    Note::new(Level::Good, "grid-stride loop", text)
}

fn barrier(notes: &Notes, region: RegionId, partial: bool, remarks: &[(Position, Remark)]) -> Note {
    let carried = remarks.iter().filter_map(|(position, remark)| match remark {
        Remark::Carried { region: waiting, bytes } if *waiting == region => Some((*position, *bytes)),
        _ => None,
    });
    let (count, bytes) = (carried.clone().count(), carried.clone().map(|(_, bytes)| bytes).sum::<u64>());
    let mut lines: Vec<u32> = carried.filter_map(|(position, _)| Some(notes.place(position)?.line)).collect();
    lines.sort_unstable();
    lines.dedup();
    let lines: Vec<String> = lines.iter().map(u32::to_string).collect();
    let mut text = match count {
        0 => "no work-item has to keep a value across it".to_owned(),
        _ => format!("each work-item keeps {} across it in memory, {bytes} bytes", counted(count, "value")),
    };
    match lines.len() {
        0 => {}
        1 => text += &format!(", from line {}", lines[0]),
        _ => text += &format!(", from lines {}", listed(&lines)),
    }
    if partial {
        text += "; not all work-items are sure to reach it, so what follows runs under a mask";
        let advice = "put the barrier where no test on a work-item's own values leads round it";
        return Note::new(Level::Slow, "barrier", text).advising(advice);
    }
    match bytes {
        0 => Note::new(Level::Good, "barrier", text),
        1..MUCH_CARRIED => Note::new(Level::Note, "barrier", text),
        _ => Note::new(Level::Slow, "barrier", text).advising("compute or load values after the barrier, not before"),
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn vectors(arrangement: &Arrangement, tile: Tile, widest: u16, one_lane: Option<OneLane>) -> Vec<Note> {
    let lanes = arrangement.lanes;
    let along = match arrangement.walk {
        Walk::Linear => "in the order of the linear local id".to_owned(),
        _ => format!("neighbours in dimension {}", arrangement.dims[0]),
    };
    let alone = |why: &str| Note::new(Level::Slow, "width", format!("work-items run one at a time: {why}"));
    let wider = format!("make the local size a multiple of {widest} in dimension {}", arrangement.dims[0]);
    // Where there are enough work-items, fewer lanes are the choice of the cost model or of a race.
    let is_short = arrangement.longest_row().is_some_and(|row| row < widest.into());
    let width = match one_lane {
        Some(OneLane::Componentwise) => Note::new(
            Level::Good,
            "width",
            "work-items run one at a time, since their own vectors fill the registers".to_owned(),
        ),
        Some(OneLane::VectorLoops) => {
            Note::new(Level::Good, "width", "work-items run one at a time, since their own loops fill the vectors")
        }
        Some(OneLane::Branches) => alone("vectors of so long a kernel are compiled only once it is hot"),
        Some(OneLane::Waits) => {
            alone("a loop waits on an atomic or volatile read, and lanes cannot wait for each other")
        }
        Some(OneLane::FewItems) => {
            let text = "work-items run one at a time, since the range gives each core only a few";
            Note::new(Level::Note, "width", text).advising("launch many more work-items, each with less to do")
        }
        Some(OneLane::Gathers) => {
            Note { level: Level::Note, ..alone("nearly all that vectors would do is gather and scatter") }
        }
        Some(OneLane::Frame(bytes)) => {
            alone(&format!("each has {bytes} bytes of private memory")).advising("make the private arrays smaller")
        }
        None if lanes < widest && is_short => {
            let text = format!("{} a vector, {along}, where {widest} would fit", counted(lanes.into(), "work-item"));
            let longer = format!("give dimension {} at least {widest} work-items", arrangement.dims[0]);
            Note::new(Level::Slow, "width", text).advising(if arrangement.walk == Walk::Range {
                &longer
            } else {
                &wider
            })
        }
        None => Note::new(Level::Good, "width", format!("{} a vector, {along}", counted(lanes.into(), "work-item"))),
    };
    let mut notes = vec![width];
    if let Some([row, ..]) = arrangement.group_extents()
        && arrangement.walk != Walk::Range
        && !arrangement.fills_vectors()
    {
        let text = format!("rows of {row} work-items leave vectors partly empty, so all code runs under a mask");
        notes.push(Note::new(Level::Slow, "local size", text).advising(&wider));
    }
    if tile.vectors() > 1 {
        let rows = if tile.across > 1 { format!(", from {} rows", tile.across) } else { "".into() };
        let unit = if lanes > 1 { "vectors" } else { "work-items" };
        notes.push(Note::new(
            Level::Good,
            "tile",
            format!("up to {} {unit} run at once{rows}, and share common work", tile.vectors()),
        ));
    }
    notes
}
