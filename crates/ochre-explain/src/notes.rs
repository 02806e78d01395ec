//! Places notes on the source, with one for each thing that happens on a line.

use ochre_ir::{FuncId, Module, Position, Space};
use ochre_profile::{Level, Note, Place};

use crate::access::{Access, OBJECTS};
use crate::branch::{self, Branch};
use crate::objects::Names;

/// The notes on the one kernel of a specialised module.
///
/// A kernel with no source positions, as from SPIR-V, gets those that matter as notes on the whole of it. There the
/// branches and private accesses that a back end adds look like the user's, so they are left out.
pub struct Notes<'a> {
    module: &'a Module,
    names: Names,
    whole: Vec<Note>,
    /// Each with what it touches.
    placed: Vec<(Option<Place>, Note, String)>,
}

impl<'a> Notes<'a> {
    pub fn new(module: &'a Module) -> Notes<'a> {
        Notes { module, names: Names::new(module), whole: Vec::new(), placed: Vec::new() }
    }

    pub fn on_kernel(&mut self, note: Note) {
        self.whole.push(note);
    }

    /// For something that is sure to be the user's.
    pub fn on_line(&mut self, position: Position, note: Note) {
        self.add(position, note, String::new(), true);
    }

    /// For a detail, which is worth telling without a line only if it is slow.
    pub fn on_detail(&mut self, position: Position, note: Note) {
        let is_slow = note.level == Level::Slow;
        self.add(position, note, String::new(), is_slow);
    }

    pub fn on_access(&mut self, access: &Access, note: Note) {
        self.add(access.position, note, self.names.touched(access), access.space != Space::Private);
    }

    /// `unit` is the word for the work-items that run in step.
    pub fn on_branch(&mut self, position: Position, branch: Branch, unit: &str) {
        self.on_detail(position, branch::describe(branch, unit));
    }

    pub fn on_call(&mut self, position: Position, callee: FuncId, effect: &str) {
        let function = &self.module.functions[callee];
        // A built-in function's calls are not the user's to change.
        if function.position != Position::NONE {
            let text = format!("'{}' is called rather than inlined, {effect}", function.name);
            self.on_detail(position, Note::new(Level::Note, "call", text));
        }
    }

    /// Notes each private object that has stayed in memory.
    pub fn on_private_objects(&mut self, level: Level) {
        for object in std::mem::take(&mut self.names.private) {
            let name = if object.name.is_empty() { "a temporary".into() } else { format!("'{}'", object.name) };
            let (why, advice) = match object.is_indexed {
                true => ("this index is not a constant", "give its loops constant bounds, so that they unroll"),
                false => ("its address is used here, or it is copied whole", "pass small objects by value"),
            };
            let text = format!("{name} is in memory rather than registers, {} bytes a work-item: {why}", object.size);
            self.on_line(object.position, Note::new(level, "private array", text).advising(advice));
        }
    }

    pub fn place(&self, position: Position) -> Option<Place> {
        self.module.location(position).map(|at| Place { file: at.file.as_u32(), line: at.line, column: at.column })
    }

    fn add(&mut self, position: Position, note: Note, touched: String, needs_no_line: bool) {
        let place = self.place(position);
        if place.is_some() || (needs_no_line && self.module.locations.is_empty()) {
            self.placed.push((place, note, touched));
        }
    }

    /// The notes on the whole kernel come first, and the others in the order of the source.
    pub fn finish(mut self) -> Vec<Note> {
        self.whole.extend(merge(self.placed));
        self.whole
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
            notes.push(Note {
                place: *place,
                subject: note.subject,
                ..Note::new(note.level, &note.topic, text).advising(advice)
            });
        }
    }
    notes
}

pub fn listed(items: &[String]) -> String {
    match items {
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
        _ => items.concat(),
    }
}
