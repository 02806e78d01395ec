//! Writes the report as one page. All that a user wrote is in one block of JSON, which the scripts show as text.

use std::io::{self, Write};

use ochre_profile::journal::Span;
use serde_json::{Value, json};

use super::record::{Record, is_transfer};
use super::summary::{Kernel, Summary};
use super::timeline::{Lane, Timeline};
use crate::explain::{excerpts, line_text};
use crate::words::{bytes, counted, duration, percent};

const PAGE: &str = include_str!("page/page.html");
const STYLE: &str = include_str!("page/page.css");
const SCRIPTS: [&str; 5] = [
    include_str!("page/elements.js"),
    include_str!("page/timeline.js"),
    include_str!("page/source.js"),
    include_str!("page/hottest.js"),
    include_str!("page/page.js"),
];
/// The page opens on so many lines, each with at least this share of all kernels' time.
const HOTTEST_LINES: usize = 8;
const LEAST_SHARE: f64 = 0.01;

pub fn write(record: &Record, summary: &Summary<'_>, out: &mut dyn Write) -> io::Result<()> {
    let page = PAGE.replace("/* style */", STYLE).replace("/* scripts */", &SCRIPTS.join("\n"));
    let (before, after) = page.split_once("/* data */").expect("the page has a place for its data");
    let Timeline { topics, lanes } = Timeline::new(record, summary);
    let devices = summary.devices.iter().map(|device| {
        json!({"name": device.name, "tables": [device.kernels, device.transfers], "idle": device.idle_sentence()})
    });
    let data = json!({
        "command": record.command,
        "duration": record.duration,
        "losses": record.losses,
        "figures": figures(record, summary),
        "devices": Vec::from_iter(devices),
        "compiler": summary.compiler,
        "kernels": Vec::from_iter(summary.kernels.iter().map(|it| kernel(record, it))),
        "hottest": hottest(record, summary),
        "topics": topics,
        "lanes": Vec::from_iter(lanes.iter().map(|it| lane(record, it))),
    });
    // With no `<`, nothing in the block can end it or start a comment.
    write!(out, "{before}{}{after}", data.to_string().replace('<', "\\u003c"))
}

/// The figures at the head of the page: each one's label, value and remark.
fn figures(record: &Record, summary: &Summary<'_>) -> Vec<[String; 3]> {
    let sum = |transfers: bool, field: fn(&Span) -> u64| {
        let spans = record.spans.iter().filter(|(_, span)| is_transfer(span.subject) == transfers);
        spans.map(|(_, span)| field(span)).fold(0, u64::saturating_add)
    };
    let compiling = record.compilations.iter().map(|(_, it)| it.end - it.start).sum();
    let processes =
        if record.processes.len() > 1 { format!("{} processes", record.processes.len()) } else { "".into() };
    let mut figures = vec![
        ["Run".into(), duration(record.duration), processes],
        ["Kernels".into(), duration(sum(false, |it| it.busy)), counted(sum(false, |it| it.count), "call")],
        ["Transfers".into(), duration(sum(true, |it| it.busy)), bytes(sum(true, |it| it.amount))],
        ["Compiler".into(), duration(compiling), "on all threads".into()],
    ];
    figures.extend(
        summary.devices.first().map(|device| {
            ["Idle".into(), percent(device.idle.time, device.idle.window), "of the busiest device".into()]
        }),
    );
    figures
}

/// The lines that took the most time, whichever kernel they belong to.
fn hottest(record: &Record, summary: &Summary<'_>) -> Vec<Value> {
    let all = summary.kernels.iter().map(|kernel| kernel.total.busy).sum::<u64>().max(1) as f64;
    let mut lines = Vec::new();
    for (index, kernel) in summary.kernels.iter().enumerate() {
        let time = |share: f64| share * kernel.total.busy as f64;
        lines.extend(
            kernel.measured.hottest(0.0).into_iter().map(|(line, cost)| (time(cost.share), index, line, cost.lanes)),
        );
    }
    lines.sort_by(|a, b| b.0.total_cmp(&a.0));
    let entry = |(time, index, (file, line), lanes): (f64, usize, (u32, u32), _)| {
        let program = record.variant_of(summary.kernels[index].total.subject)?.program;
        let file = record.sources.get(&program)?.get(file as usize)?;
        Some(json!({
            "kernel": index,
            "file": file.name,
            "line": line,
            "text": line_text(file, line).unwrap_or_default().trim(),
            "time": duration(time as u64),
            "share": time / all,
            "lanes": lanes,
        }))
    };
    lines.into_iter().take(HOTTEST_LINES).filter(|line| line.0 / all >= LEAST_SHARE).filter_map(entry).collect()
}

fn kernel(record: &Record, kernel: &Kernel) -> Value {
    let usage = |total: &Span| format!("{} in {}", duration(total.busy), counted(total.count, "call"));
    let form = |total: &Span| {
        let (variant, own) = (record.variant_of(total.subject)?, &record.forms.get(&total.subject)?.1);
        let explanation = record.explanations.get(&variant.id);
        let whole = explanation.iter().flat_map(|it| &it.notes).filter(|note| note.place.is_none());
        let excerpts = explanation
            .zip(record.sources.get(&variant.program))
            .map(|(it, files)| excerpts(it, files, Some(&kernel.measured)));
        Some(json!({
            "label": variant.label,
            "usage": format!("{}, {} each", usage(total), duration(total.busy / total.count.max(1))),
            "notes": Vec::from_iter(own.iter().chain(whole).map(|note| kernel.measured.weigh(note))),
            "excerpts": excerpts.unwrap_or_default(),
        }))
    };
    let defined = record.variant_of(kernel.total.subject).and_then(|variant| variant.defined.as_ref());
    let mut whereabouts = Vec::from_iter(defined.map(|(file, place)| format!("{file}:{}", place.line)));
    whereabouts.extend((record.devices.len() > 1).then(|| record.device_name(kernel.device)));
    json!({
        "name": kernel.name,
        "whereabouts": whereabouts.join(", "),
        "usage": usage(&kernel.total),
        "findings": kernel.findings(),
        "variants": Vec::from_iter(kernel.forms.iter().filter_map(form)),
    })
}

/// The slices are in columns, which takes a fraction of the room.
fn lane(record: &Record, lane: &Lane) -> Value {
    let column = |field: fn(&Span) -> u64| Vec::from_iter(lane.slices.iter().map(|(_, span)| field(span)));
    let process = &record.processes[lane.process];
    json!({
        "name": lane.name,
        "device": lane.device,
        "process": format!("{} {}", process.name, process.pid),
        "topic": Vec::from_iter(lane.slices.iter().map(|(topic, _)| topic)),
        "start": column(|span| span.start),
        "length": column(|span| span.end - span.start),
        "count": column(|span| span.count),
        "busy": column(|span| span.busy),
        "amount": column(|span| span.amount),
    })
}
