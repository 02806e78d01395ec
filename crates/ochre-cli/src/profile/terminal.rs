//! The report that ends a run.

use super::record::Record;
use super::summary::{Kernel, Summary, Table};
use crate::explain;
use crate::words::{counted, duration, percent, printable};

/// A table shows so many rows, a name so many characters, and a heading so many of the command.
const MOST_ROWS: usize = 25;
const LONGEST_NAME: usize = 48;
const LONGEST_COMMAND: usize = 70;
const CELL_WIDTH: usize = 11;
/// The lines of so many kernels are shown: so many of each, with at least this share of its time, and so much text.
const MOST_KERNELS: usize = 5;
const MOST_LINES: usize = 4;
const LEAST_SHARE: f64 = 0.05;
const LONGEST_LINE: usize = 80;

pub fn tables(record: &Record, summary: &Summary<'_>) -> String {
    let command = shortened(&record.command, LONGEST_COMMAND);
    let mut text = format!("\nochre profile: {command} ran for {}", duration(record.duration));
    match record.processes.len() {
        0 => text += ", and made no queue and no build on Ochre\n",
        1 => text += "\n",
        count => text += &format!(", with {count} processes on Ochre\n"),
    }
    let all = summary.devices.iter().flat_map(|device| [&device.kernels, &device.transfers]).chain([&summary.compiler]);
    let names =
        all.flat_map(|table| table.rows.iter().take(MOST_ROWS)).map(|row| shortened(&row.cells[0], LONGEST_NAME));
    let width = names.map(|name| name.chars().count()).fold("transfer".len(), usize::max);
    for device in &summary.devices {
        text += &format!("\n{}\n", printable(&device.name));
        let tables = [&device.kernels, &device.transfers].into_iter().filter(|table| !table.rows.is_empty());
        text.extend(tables.map(|it| table(it, width) + "\n"));
        text += &format!("  {}\n", device.idle_sentence());
    }
    if !summary.compiler.rows.is_empty() {
        text += &format!("\n{}", table(&summary.compiler, width));
    }
    text.extend(summary.kernels.iter().filter_map(|kernel| hottest_lines(record, kernel)).take(MOST_KERNELS));
    text.extend(record.losses.iter().map(|loss| format!("\nThe profile is not complete: {}\n", printable(loss))));
    text
}

fn hottest_lines(record: &Record, kernel: &Kernel) -> Option<String> {
    let files = record.sources.get(&record.variant_of(kernel.total.subject)?.program)?;
    let lines = Vec::from_iter(kernel.measured.hottest(LEAST_SHARE).into_iter().take(MOST_LINES));
    let findings = kernel.findings();
    if lines.is_empty() && findings.is_empty() {
        return None;
    }
    let mut text = format!("\nkernel {}\n", shortened(&kernel.name, LONGEST_NAME));
    text.extend(findings.iter().map(|finding| format!("  {finding}\n")));
    text += if lines.is_empty() { "" } else { "    time  lanes\n" };
    for ((file, line), cost) in lines {
        let file = files.get(file as usize)?;
        let place = format!("{}:{line}", shortened(&file.name, LONGEST_NAME));
        let source = shortened(explain::line_text(file, line).unwrap_or_default().trim(), LONGEST_LINE);
        let lanes = cost.lanes.map_or("-".into(), |share| format!("{:.0}%", 100.0 * share));
        text += format!("  {:5.1}%  {lanes:>5}  {place}  {source}", 100.0 * cost.share).trim_end();
        text += "\n";
    }
    Some(text)
}

fn table(table: &Table, width: usize) -> String {
    let line = |name: &str, cells: String| format!("  {:width$}{cells}\n", shortened(name, LONGEST_NAME));
    let cell = |text: &str| format!(" {text:>0$}", CELL_WIDTH - 1);
    let mut text = line(table.heads[0], table.heads[1..].iter().map(|head| cell(head)).collect());
    for row in table.rows.iter().take(MOST_ROWS) {
        text += &line(&row.cells[0], row.cells[1..].iter().map(|text| cell(text)).collect());
    }
    if let Some(rest) = table.rows.get(MOST_ROWS..).filter(|rest| !rest.is_empty()) {
        let share = 100.0 * rest.iter().map(|row| row.share).sum::<f64>();
        text += &format!("  and {} more, with a share of {share:.1}%; --html shows all\n", rest.len());
    }
    text
}

fn shortened(text: &str, most: usize) -> String {
    let text = printable(text);
    let count = text.chars().count();
    if count <= most {
        return text;
    }
    // Generated names often differ only at their ends.
    let (head, tail) = (text.chars().take(most - 15), text.chars().skip(count - 12));
    head.chain("...".chars()).chain(tail).collect()
}

/// For each kernel, the notes on the variant that it spent the most time in.
pub fn explanations(record: &Record, summary: &Summary<'_>) -> String {
    let explanations = summary.kernels.iter().filter_map(|kernel| {
        let form = kernel.forms.first()?;
        let (variant, notes) = (record.variant_of(form.subject)?, &record.forms.get(&form.subject)?.1);
        let (explanation, files) = (record.explanations.get(&variant.id)?, record.sources.get(&variant.program)?);
        let (calls, share) = (counted(form.count, "call"), percent(form.busy, kernel.total.busy));
        let label = format!("{} ({calls}, {share} of its time)", variant.label);
        Some(format!("\n{}", explain::text(explanation, files, &label, notes, Some(&kernel.measured))))
    });
    explanations.collect()
}
