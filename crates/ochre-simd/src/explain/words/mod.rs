//! Puts remarks into words, with one note for each thing that happens on a line.

mod access;
mod control;

use ochre_ir::{FuncId, Module, Position, Space};
use ochre_profile::{Level, Note, Place};
use rustc_hash::FxHashSet;

use super::objects::{Objects, PrivateObject};
use super::remark::{Branch, OneLane, Remark};
use crate::arrangement::{Arrangement, Walk};
use crate::regions::RegionId;
use crate::together::WARP;
use crate::widen::Tile;

/// Stands in the note on an access for the names of what it touches.
const OBJECTS: &str = "\0";
/// A work-item's bytes across a barrier, from which on storing and loading them shows.
const MUCH_CARRIED: u64 = 128;

#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    Cpu,
    Gpu,
}

pub struct Writer<'a> {
    module: &'a Module,
    audience: Audience,
    objects: Objects,
}

impl<'a> Writer<'a> {
    pub fn new(module: &'a Module, audience: Audience) -> Writer<'a> {
        Writer { module, audience, objects: Objects::new(module) }
    }

    /// The notes on the whole kernel come first, and the others in the order of the source. A kernel with no
    /// source positions, as from SPIR-V, has only the first kind.
    pub fn write(&self, remarks: &[(Position, Remark)], keeps_arrays: bool) -> Vec<Note> {
        let one_lane = remarks.iter().find_map(|(_, it)| if let Remark::OneLane(why) = it { Some(*why) } else { None });
        let (mut whole, mut placed, mut has_lanes) = (Vec::new(), Vec::new(), true);
        for (_, remark) in remarks {
            if let Remark::Arranged { arrangement, tile, widest } = remark {
                has_lanes = arrangement.lanes > 1;
                whole = match self.audience {
                    Audience::Cpu => vectors(arrangement, *tile, *widest, one_lane),
                    Audience::Gpu => warps(arrangement),
                };
            }
        }
        let bounds = remarks.iter().filter(|(_, remark)| matches!(remark, Remark::Branch(Branch::Bound)));
        let bounds: FxHashSet<Position> = bounds.map(|&(position, _)| position).collect();
        for (position, remark) in remarks {
            let mut touched = String::new();
            let note = match remark {
                Remark::Access(access) => {
                    touched = self.objects.touched(*position, access);
                    access::describe(access, self.audience, has_lanes)
                }
                Remark::Branch(Branch::Uniform | Branch::UniformLoop) if !has_lanes => None,
                Remark::Branch(Branch::Edge | Branch::Assumed) if bounds.contains(position) => None,
                Remark::Branch(branch) => Some(control::branch(*branch, self.audience)),
                Remark::GridStride => Some(control::grid_stride()),
                Remark::Call(callee) => self.call(*callee),
                Remark::Barrier { region, partial } => Some(self.barrier(*region, *partial, remarks)),
                Remark::Turned { from } => {
                    let text = format!("vectors do not run along dimension {from}, where accesses would be scattered");
                    whole.push(
                        Note::new(Level::Note, "order", text).advising("swap the ids, since a GPU cannot do this"),
                    );
                    None
                }
                Remark::Arranged { .. } | Remark::OneLane(_) | Remark::Carried { .. } => None,
            };
            // With no lines to go by, the branches and private accesses that the vectorizer adds look like the user's.
            let is_users = |note: &Note| match remark {
                Remark::Access(access) => access.space != Space::Private,
                _ => note.level == Level::Slow || matches!(remark, Remark::Barrier { .. }),
            };
            let place = self.place(*position);
            let note = note.filter(|note| place.is_some() || self.module.locations.is_empty() && is_users(note));
            placed.extend(note.map(|note| (place, note, touched)));
        }
        for object in self.objects.private.iter().filter(|_| keeps_arrays) {
            let place = self.place(object.position);
            if place.is_some() || self.module.locations.is_empty() {
                placed.push((place, self.private(object), String::new()));
            }
        }
        whole.extend(merge(placed));
        whole
    }

    fn place(&self, position: Position) -> Option<Place> {
        self.module.location(position).map(|at| Place { file: at.file.as_u32(), line: at.line, column: at.column })
    }

    /// A built-in function's calls are not the user's to change.
    fn call(&self, callee: FuncId) -> Option<Note> {
        let function = Some(&self.module.functions[callee]).filter(|function| function.position != Position::NONE)?;
        let effect = match self.audience {
            Audience::Cpu => "for one vector at a time",
            Audience::Gpu => "and its lines are not examined",
        };
        Some(Note::new(Level::Note, "call", format!("'{}' is called rather than inlined, {effect}", function.name)))
    }

    fn barrier(&self, region: RegionId, partial: bool, remarks: &[(Position, Remark)]) -> Note {
        let carried = remarks.iter().filter_map(|(position, remark)| match remark {
            Remark::Carried { region: waiting, bytes } if *waiting == region => Some((*position, *bytes)),
            _ => None,
        });
        let (count, bytes) = (carried.clone().count(), carried.clone().map(|(_, bytes)| bytes).sum::<u64>());
        let mut lines: Vec<u32> = carried.filter_map(|(position, _)| Some(self.place(position)?.line)).collect();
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
            _ => {
                Note::new(Level::Slow, "barrier", text).advising("compute or load values after the barrier, not before")
            }
        }
    }

    fn private(&self, object: &PrivateObject) -> Note {
        let name = if object.name.is_empty() { "a temporary".into() } else { format!("'{}'", object.name) };
        let (why, advice) = match object.is_indexed {
            true => ("this index is not a constant", "give its loops constant bounds, so that they unroll"),
            false => ("its address is used here, or it is copied whole", "pass small objects by value"),
        };
        let text = format!("{name} is in memory rather than registers, {} bytes a work-item: {why}", object.size);
        let level = if self.audience == Audience::Gpu { Level::Slow } else { Level::Note };
        Note::new(level, "private array", text).advising(advice)
    }
}

/// Makes one note of the equal ones on a line, which names all that they touch.
fn merge(mut placed: Vec<(Option<Place>, Note, String)>) -> Vec<Note> {
    placed.sort_by_key(|&(place, ..)| place);
    let line_of = |place: Option<Place>| place.map(|place| (place.file, place.line));
    let mut notes = Vec::new();
    for line in placed.chunk_by(|a, b| line_of(a.0) == line_of(b.0)) {
        let mut distinct: Vec<(Option<Place>, &Note, Vec<String>)> = Vec::new();
        for (place, note, touched) in line {
            match distinct.iter_mut().find(|(_, known, _)| *known == note) {
                Some((.., names)) if names.contains(touched) => {}
                Some((.., names)) => names.push(touched.clone()),
                None => distinct.push((*place, note, vec![touched.clone()])),
            }
        }
        for (at, (place, note, names)) in distinct.iter().enumerate() {
            // Advice that holds for several notes is given with the last.
            let comes_again = distinct[at + 1..].iter().any(|(_, later, _)| later.advice == note.advice);
            let (text, advice) =
                (note.text.replacen(OBJECTS, &listed(names), 1), if comes_again { "" } else { &note.advice });
            notes.push(Note { place: *place, ..Note::new(note.level, &note.topic, text).advising(advice) });
        }
    }
    notes
}

fn listed(items: &[String]) -> String {
    match items {
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
        _ => items.concat(),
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
    let width = match one_lane {
        Some(OneLane::Componentwise) => Note::new(
            Level::Good,
            "width",
            "work-items run one at a time, since their own vectors fill the registers".to_owned(),
        ),
        Some(OneLane::Waits) => {
            alone("a loop waits on an atomic or volatile read, and lanes cannot wait for each other")
        }
        Some(OneLane::FewItems) => {
            let text = "work-items run one at a time, since the range gives each core only a few";
            Note::new(Level::Note, "width", text).advising("launch many more work-items, each with less to do")
        }
        Some(OneLane::Gathers) => alone("nearly all that vectors would do is gather and scatter")
            .advising("make the accesses that are marked slow contiguous"),
        Some(OneLane::Frame(bytes)) => {
            alone(&format!("each has {bytes} bytes of private memory")).advising("make the private arrays smaller")
        }
        None if lanes < widest => {
            let text = format!("{} a vector, {along}, where {widest} would fit", counted(lanes.into(), "work-item"));
            let longer = format!("give dimension {} at least {widest} work-items", arrangement.dims[0]);
            Note::new(Level::Slow, "width", text).advising(if arrangement.walk == Walk::Range {
                &longer
            } else {
                &wider
            })
        }
        None => Note::new(Level::Good, "width", format!("{lanes} work-items a vector, {along}")),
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

fn warps(arrangement: &Arrangement) -> Vec<Note> {
    let items = arrangement.local_size.map(|size| size.iter().product::<u32>());
    let partly_empty = items.filter(|items| !items.is_multiple_of(WARP.into())).map(|items| {
        let lanes = items.next_multiple_of(WARP.into());
        Note::new(Level::Slow, "local size", format!("a work-group uses {items} of its warps' {lanes} threads"))
            .advising("make the local size a multiple of 32")
    });
    Vec::from_iter(partly_empty)
}
