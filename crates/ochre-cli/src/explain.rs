//! Shows the compiler's notes beside the lines that they are about.

use std::collections::BTreeSet;

use ochre_profile::{Explanation, Level, Note, SourceFile};
use serde::Serialize;

use crate::measured::{LineCost, Measured};
use crate::words::printable;

/// A terminal shows so many characters of a line, from so many before the place of a note.
const LINE_WIDTH: usize = 110;
const LEAD: usize = 30;
/// A page shows so many lines round a note outside the kernel's own function, and at most so many of that function.
const CONTEXT: u32 = 3;
const LONGEST_BODY: usize = 2000;
/// A line with so large a share of its kernel's time is shown even if it has no note.
const NOTABLE_SHARE: f64 = 0.03;

/// The lines of one file that matter to a kernel.
#[derive(Serialize)]
pub struct Excerpt<'a> {
    pub file: &'a str,
    pub is_preprocessed: bool,
    pub lines: Vec<Line>,
}

#[derive(Serialize)]
pub struct Line {
    pub number: u32,
    /// `None` if the source is not known.
    pub text: Option<String>,
    pub notes: Vec<Note>,
    pub cost: Option<LineCost>,
}

/// The kernel's function and every line that has a note or takes time, the kernel's file first.
pub fn excerpts<'a>(
    explanation: &Explanation,
    files: &'a [SourceFile],
    measured: Option<&Measured>,
) -> Vec<Excerpt<'a>> {
    let own = explanation.place.map(|place| place.file);
    let excerpt = |(index, file): (u32, &'a SourceFile)| {
        let placed = explanation.notes.iter().filter_map(|note| Some((note.place?, note)));
        let notes: Vec<_> = placed.filter(|(place, _)| place.file == index).collect();
        let hot = measured.iter().flat_map(|it| it.hottest(NOTABLE_SHARE)).filter(|((file, _), _)| *file == index);
        let noted: BTreeSet<u32> =
            notes.iter().map(|(place, _)| place.line).chain(hot.map(|((_, line), _)| line)).collect();
        let body = explanation.place.filter(|_| own == Some(index)).map_or(0..0, |place| body(file, place.line));
        let around = |&line: &u32| line.saturating_sub(CONTEXT)..=line.saturating_add(CONTEXT);
        let context = noted.iter().filter(|line| !body.contains(line)).flat_map(around).chain(body.clone());
        let known = context.filter(|&line| text_of(file, line).is_some());
        let mut depth = 0;
        let line = |number: u32| Line {
            number,
            text: text_of(file, number)
                .map(|text| if file.is_preprocessed { tidy(text, &mut depth) } else { text.into() }),
            notes: notes
                .iter()
                .filter(|(place, _)| place.line == number)
                .map(|(_, note)| weighed(note, measured))
                .collect(),
            cost: measured.and_then(|measured| measured.cost((index, number))),
        };
        let lines = known.chain(noted.iter().copied()).collect::<BTreeSet<_>>().into_iter().map(line).collect();
        (own != Some(index), Excerpt { file: &file.name, is_preprocessed: file.is_preprocessed, lines })
    };
    let mut excerpts: Vec<_> = (0..).zip(files).map(excerpt).filter(|(_, it)| !it.lines.is_empty()).collect();
    excerpts.sort_by_key(|&(is_other, _)| is_other);
    excerpts.into_iter().map(|(_, excerpt)| excerpt).collect()
}

pub fn weighed(note: &Note, measured: Option<&Measured>) -> Note {
    measured.map_or_else(|| note.clone(), |measured| measured.weigh(note))
}

/// A line as it is shown on its own.
pub fn line_text(file: &SourceFile, line: u32) -> Option<String> {
    text_of(file, line).map(|text| if file.is_preprocessed { tidy(text, &mut 0) } else { text.into() })
}

fn text_of(file: &SourceFile, line: u32) -> Option<&str> {
    file.lines.binary_search_by_key(&line, |(number, _)| *number).ok().map(|at| file.lines[at].1.as_str())
}

/// The lines from a function's name to its closing brace.
fn body(file: &SourceFile, first: u32) -> std::ops::Range<u32> {
    let (mut depth, mut end) = (0, first);
    for (number, text) in file.lines.iter().skip_while(|(number, _)| *number < first).take(LONGEST_BODY) {
        let code = text.split("//").next().unwrap_or_default();
        // `#line` may leave a wide gap.
        if number - end > LONGEST_BODY as u32 {
            break;
        }
        (depth, end) = (depth + braces(code), number.saturating_add(1));
        if depth <= 0 && code.contains('}') {
            break;
        }
    }
    first..end
}

fn braces(code: &str) -> isize {
    code.matches('{').count() as isize - code.matches('}').count() as isize
}

/// Indents a line of tokens that have spaces between them, and closes up the punctuation.
fn tidy(text: &str, depth: &mut isize) -> String {
    let indent = "    ".repeat((*depth - isize::from(text.starts_with('}'))).clamp(0, 16) as usize);
    *depth = (*depth + braces(text)).max(0);
    let marks = [" ;", " ,", " )", "( ", " [", "[ ", " ]", " . ", " -> "].into_iter().filter(|_| !text.contains('"'));
    indent + &marks.fold(text.trim_end().to_owned(), |text, mark| text.replace(mark, mark.trim()))
}

/// The explanation for a terminal. `variant` says which code it is about, and `more` are notes on all of that. Lines
/// come in the order of their measured time, and else in that of the source.
pub fn text(
    explanation: &Explanation,
    files: &[SourceFile],
    variant: &str,
    more: &[Note],
    measured: Option<&Measured>,
) -> String {
    let mut text = format!("kernel {}: {}\n", printable(&explanation.kernel), printable(variant));
    for note in more.iter().chain(&explanation.notes).filter(|note| note.place.is_none()) {
        text += &lines_of(&weighed(note, measured), "  ");
    }
    let (excerpts, share) =
        (excerpts(explanation, files, measured), |line: &Line| line.cost.map_or(0.0, |cost| cost.share));
    let mut lines = Vec::from_iter(excerpts.iter().flat_map(|it| it.lines.iter().map(|line| (it.file, line))));
    lines.retain(|(_, line)| !line.notes.is_empty() || share(line) >= NOTABLE_SHARE);
    lines.sort_by(|(_, a), (_, b)| share(b).total_cmp(&share(a)));
    for of_file in lines.chunk_by(|(a, _), (b, _)| std::ptr::eq(*a, *b)) {
        let width = of_file.iter().map(|(_, line)| line.number.to_string().len() + 2).max().unwrap_or(0);
        text += &format!("\n{:width$}--> {}\n", "", printable(of_file[0].0));
        text.extend(of_file.iter().map(|(_, line)| line_with_notes(line, width)));
    }
    text
}

/// `width` is that of the line's number.
fn line_with_notes(Line { number, text: source, notes, cost }: &Line, width: usize) -> String {
    let (margin, source) = (format!("{:width$} |   ", ""), source.as_deref().unwrap_or_default());
    let quoted = |part: &str| format!("{number:width$} | {}", printable(part)).trim_end().to_owned() + "\n";
    let part_for =
        |note: Option<&Note>| part_of(source, note.and_then(|note| note.place).map_or(0, |place| place.column));
    let mut shown = part_for(notes.first());
    let mut text = quoted(&shown);
    if let Some(LineCost { share, lanes }) = cost {
        let lanes = lanes.map(|lanes| format!(", with {:.0}% of the lanes at work", 100.0 * lanes));
        text += &format!("{margin}{:.1}% of the time{}\n", 100.0 * share, lanes.unwrap_or_default());
    }
    for note in notes {
        if shown != part_for(Some(note)) {
            shown = part_for(Some(note));
            text += &quoted(&shown);
        }
        text += &lines_of(note, &margin);
    }
    text
}

/// A line without its indentation, or the stretch of a long one that holds a column.
fn part_of(line: &str, column: u32) -> String {
    if line.trim().chars().count() <= LINE_WIDTH {
        return line.trim().into();
    }
    let start = line.floor_char_boundary((column as usize).saturating_sub(LEAD) / LEAD * LEAD);
    let part: String = line[start..].chars().take(LINE_WIDTH).collect();
    let [before, after] = [start > 0, start + part.len() < line.len()].map(|is_cut| if is_cut { "..." } else { "" });
    format!("{before}{}{after}", part.trim())
}

fn lines_of(note: &Note, margin: &str) -> String {
    let level = match note.level {
        Level::Good => "good",
        Level::Note => "note",
        Level::Slow => "SLOW",
    };
    let advice = if note.advice.is_empty() { String::new() } else { format!("{margin}      help: {}\n", note.advice) };
    format!("{margin}{level}  {}: {}\n{advice}", note.topic, printable(&note.text))
}
