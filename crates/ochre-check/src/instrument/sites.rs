//! Numbers the *sites* at which a kernel is checked, so that a number also tells through which calls it was reached.
//!
//! OpenCL C has no recursion. So each function gets a run of numbers: one for each of its own sites, and for each call
//! a run as long as the callee's. The caller passes the start of that run, and a site is that plus a constant.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use cranelift_entity::EntityRef;
use ochre_ir::{FileId, FuncId, Module, Position};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::ReportedLine;

/// The numbers that second and later calls may take. The calls after that share one run, which tells no trail.
const MOST_REPEATED: u64 = 1 << 13;
/// The most calls that a report shows.
const LONGEST_TRAIL: usize = 8;

#[derive(Clone, Copy)]
enum Item {
    /// With the size of the elements that an access steps over, or 0.
    Site(Position, u64),
    Call(Position, FuncId),
}

/// One function's numbers, from 0.
#[derive(Default)]
struct Run {
    items: Vec<Item>,
    length: u64,
    sites: FxHashMap<(Position, u64), u64>,
    is_called: bool,
    /// Where the run that its surplus calls share starts, in the entry's.
    shared: Option<u64>,
}

/// Where a callee's run starts.
pub(super) enum Start {
    /// In its caller's.
    Relative(u64),
    Absolute(u64),
}

pub(super) struct Numbering {
    entry: FuncId,
    runs: FxHashMap<FuncId, Run>,
    repeated: u64,
}

impl Numbering {
    pub fn new(entry: FuncId) -> Numbering {
        let mut numbering = Numbering { entry, runs: FxHashMap::default(), repeated: 0 };
        // Site 0 stands for none.
        numbering.site(entry, Position::NONE, 0);
        numbering
    }

    /// The number of a site in its function's run.
    pub fn site(&mut self, function: FuncId, position: Position, element: u64) -> u64 {
        let run = self.runs.entry(function).or_default();
        *run.sites.entry((position, element)).or_insert_with(|| {
            run.items.push(Item::Site(position, element));
            run.length += 1;
            run.length - 1
        })
    }

    /// For a callee that has been numbered in full.
    pub fn call(&mut self, caller: FuncId, position: Position, callee: FuncId) -> Start {
        let run = self.runs.entry(callee).or_default();
        let (length, shared) = (run.length, run.shared);
        let surplus = if std::mem::replace(&mut run.is_called, true) { length } else { 0 };
        if self.repeated + surplus <= MOST_REPEATED {
            self.repeated += surplus;
            return Start::Relative(self.append(caller, Item::Call(position, callee), length));
        }
        let start = shared.unwrap_or_else(|| self.append(self.entry, Item::Call(Position::NONE, callee), length));
        self.runs.entry(callee).or_default().shared = Some(start);
        Start::Absolute(start)
    }

    fn append(&mut self, function: FuncId, call: Item, length: u64) -> u64 {
        let run = self.runs.entry(function).or_default();
        run.items.extend((length > 0).then_some(call));
        run.length += length;
        run.length - length
    }

    /// `line` gives the text of a line, and whether only its preprocessed form is known.
    pub fn finish<'a>(&self, module: &Module, line: &dyn Fn(FileId, u32) -> Option<(&'a str, bool)>) -> Sites {
        // A program that is built again reports its faults again.
        static BUILDS: AtomicU64 = AtomicU64::new(0);
        let build = BUILDS.fetch_add(1, Ordering::Relaxed);
        let files: Vec<Arc<str>> = module.files.values().map(|name| name.as_str().into()).collect();
        let mut texts = FxHashMap::default();
        let mut place = |position: Position| {
            let at = module.location(position)?;
            let text = texts
                .entry((at.file, at.line))
                .or_insert_with(|| line(at.file, at.line).map(|it| (Arc::from(it.0), it.1)));
            let (source, is_preprocessed) = text.clone().unzip();
            let (file, is_preprocessed) = (Arc::clone(&files[at.file.index()]), is_preprocessed == Some(true));
            Some(ReportedLine {
                file,
                line: at.line,
                column: at.column,
                source,
                is_preprocessed,
                ..ReportedLine::default()
            })
        };
        let mut all = Sites::default();
        // Each function that is being listed, with the call that led to it.
        let mut path = vec![(self.entry, self.runs[&self.entry].items.iter(), None)];
        while let Some((function, items, call)) = path.last_mut() {
            let (is_entry, call) = (*function == self.entry, *call);
            match items.next() {
                None => drop(path.pop()),
                Some(&Item::Site(position, element)) => {
                    let digest = FxBuildHasher.hash_one((build, position, call));
                    all.sites.push(Site { place: place(position), call, element, digest });
                }
                Some(&Item::Call(position, callee)) => {
                    // The entry's call of the kernel's function is none of the source's.
                    let own = place(position).filter(|_| !is_entry).map(|place| {
                        let label =
                            format!("in '{}', which is called here", super::builtins::stem(&module.functions[callee]));
                        all.calls.push((ReportedLine { label, ..place }, call));
                        all.calls.len() - 1
                    });
                    path.push((callee, self.runs[&callee].items.iter(), own.or(call)));
                }
            }
        }
        all
    }
}

#[derive(Default)]
pub(crate) struct Sites {
    sites: Vec<Site>,
    /// Each with the call that led to it.
    calls: Vec<(ReportedLine, Option<usize>)>,
}

pub(crate) struct Site {
    place: Option<ReportedLine>,
    call: Option<usize>,
    /// The size of the elements that an access steps over, or 0.
    pub element: u64,
    /// Equal for the sites at one place that one trail leads to, in one build.
    pub digest: u64,
}

impl Sites {
    pub fn count(&self) -> usize {
        self.sites.len()
    }

    pub fn get(&self, site: usize) -> &Site {
        self.sites.get(site).unwrap_or(&self.sites[0])
    }

    /// With its trail of calls.
    pub fn place(&self, site: usize) -> Option<ReportedLine> {
        let Site { place, call, .. } = self.get(site);
        let trail = std::iter::successors(*call, |&call| self.calls[call].1).take(LONGEST_TRAIL);
        Some(ReportedLine { calls: trail.map(|call| self.calls[call].0.clone()).collect(), ..place.clone()? })
    }
}
