//! What the compiler did with a kernel, in the user's terms.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// The best that the device can do.
    Good,
    Note,
    /// It costs time, and the source could avoid that.
    Slow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Place {
    /// An index into the program's files.
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

/// Whose time a note is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Subject {
    /// That of its own line.
    Line,
    /// That of the lanes that a branch, or the exit of a loop, leaves idle.
    Branch,
    Loop,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    /// `None` for a note on the whole kernel.
    pub place: Option<Place>,
    pub level: Level,
    pub subject: Subject,
    /// A word or two, such as "gather".
    pub topic: String,
    pub text: String,
    /// What to do about it, or nothing.
    pub advice: String,
}

impl Note {
    pub fn new(level: Level, topic: &str, text: impl Into<String>) -> Note {
        Note {
            place: None,
            level,
            subject: Subject::Line,
            topic: topic.into(),
            text: text.into(),
            advice: String::new(),
        }
    }

    pub fn advising(self, advice: &str) -> Note {
        Note { advice: advice.into(), ..self }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceFile {
    pub name: String,
    /// Each line's number and text, in rising order. There are none if the source is not known.
    pub lines: Vec<(u32, String)>,
    /// The text is what a program binary keeps: tokens with spaces between, and no comment or macro.
    pub is_preprocessed: bool,
}

/// The notes on one variant of a kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Explanation {
    pub kernel: String,
    /// Where the kernel is defined.
    pub place: Option<Place>,
    pub notes: Vec<Note>,
}
