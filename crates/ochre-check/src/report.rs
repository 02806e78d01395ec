//! A report, as JSON and as text.

use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde::{Deserialize, Serialize};

use crate::CheckKind;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// A fault, which makes the exit status non-zero.
    #[default]
    Error,
    Note,
}

/// A point in a source file.
#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct ReportedLine {
    pub file: Arc<str>,
    pub line: u32,
    /// In bytes, from 1.
    pub column: u32,
    /// The text of the line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Arc<str>>,
    /// The program came from a binary, which keeps no other text. The column counts in the original.
    #[serde(skip)]
    pub is_preprocessed: bool,
    /// What happened here.
    pub label: String,
    /// The calls that led here, from the innermost outwards.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ReportedLine>,
}

/// One fault, as it was first seen. The fields that do not apply are left out of the JSON form.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub severity: Severity,
    pub kind: CheckKind,
    pub message: String,
    /// The function of the API that was called.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel: Option<String>,
    /// A global id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub work_item: Option<Vec<u64>>,
    /// The one that made the earlier access of a race.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_work_item: Option<Vec<u64>>,
    /// The name of the argument, array or variable.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<i64>,
    /// How many elements the object has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    pub places: Vec<ReportedLine>,
    /// The line of the host's program that enqueued the kernel.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launched_at: Option<ReportedLine>,
    pub notes: Vec<String>,
    pub count: u64,
}

impl Report {
    pub fn new(kind: CheckKind, message: impl Into<String>) -> Report {
        Report { kind, message: message.into(), ..Report::default() }
    }

    pub fn is_fault(&self) -> bool {
        self.severity == Severity::Error
    }

    /// The text for stderr, which ends with an empty line.
    pub(crate) fn render(&self) -> String {
        let level = if self.is_fault() { Level::ERROR } else { Level::NOTE };
        let mut lines = self.message.lines();
        let mut group = Group::with_title(level.primary_title(lines.next().unwrap_or_default()).id(self.kind.name()));
        let rest = lines.collect::<Vec<_>>().join("\n");
        let mut groups = Vec::new();
        let with_calls = self.places.iter().flat_map(|place| std::iter::once(place).chain(&place.calls));
        for (at, place) in with_calls.chain(&self.launched_at).enumerate() {
            let is_main = at == 0 && !self.places.is_empty();
            if !is_main {
                groups.push(group);
                group = Group::with_title(Level::NOTE.secondary_title(printable(&place.label)));
            }
            let label = if is_main { &*place.label } else { "" };
            group = match snippet(place, label) {
                Some(snippet) => group.element(snippet),
                None => {
                    let origin = Origin::path(printable(&place.file)).line(place.line as usize);
                    let line = place.source.iter().map(|line| format!("the line: {}", line.trim()));
                    let texts = line.chain((!label.is_empty()).then(|| label.to_owned()));
                    let notes = texts.map(|text| Level::NOTE.message(printable(&text)));
                    group.element(origin.char_column(place.column as usize)).elements(notes)
                }
            };
        }
        for note in [&rest].into_iter().filter(|rest| !rest.is_empty()).chain(&self.notes) {
            group = group.element(Level::NOTE.message(printable(note)));
        }
        groups.push(group);
        Renderer::plain().render(&groups) + "\n\n"
    }
}

/// Text with nothing that a terminal would obey.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

fn snippet<'a>(place: &'a ReportedLine, label: &'a str) -> Option<Snippet<'a, annotate_snippets::Annotation<'a>>> {
    let source = place.source.as_deref().filter(|_| !place.is_preprocessed)?.trim_end_matches(['\r', '\n']);
    let start = (place.column as usize).saturating_sub(1);
    let rest = source.get(start..)?;
    let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
    let end = start + word.max(rest.chars().next()?.len_utf8());
    let annotation = AnnotationKind::Primary.span(start..end).label((!label.is_empty()).then_some(label));
    Some(Snippet::source(source).line_start(place.line as usize).path(printable(&place.file)).annotation(annotation))
}
