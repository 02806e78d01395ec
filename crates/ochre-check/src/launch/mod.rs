//! One run of an instrumented kernel: the objects that it is given, their records, and the faults that it finds.

mod describe;
mod footprint;
mod group;
mod handovers;
mod hooks;
mod pixels;
mod races;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use ochre_ir::launch::Header;
use ochre_ir::{ParamKind, Space};
use rustc_hash::FxHashMap;

use crate::instrument::{Instrumented, Role};
use crate::order::Footprint;
use crate::protocol::*;
use crate::{CheckKind, Pages, Report};
use footprint::Marks;
use handovers::Handovers;
pub use pixels::Picture;
use races::{Cells, Codes, Memory, Stripes, Target};

/// Hears what a launch finds.
pub trait Listener: Send + Sync {
    /// Counts a report by its key, and asks for it if it is the first.
    fn report(&self, key: u64, count: u64, make: &dyn Fn() -> Report);

    /// Is told, as a phrase, of something that a fault could hide in.
    fn unchecked(&self, what: &str);
}

/// What a parameter stands for in one launch.
#[derive(Clone, Default)]
pub enum Bound {
    /// A value, or a pointer into memory that nothing is known of.
    #[default]
    Unknown,
    Null,
    Buffer(Buffer),
    /// The bytes asked for, and where their shadow starts in the arguments' local memory.
    Local {
        size: u64,
        shadow: u64,
    },
    Image(Picture),
}

#[derive(Clone, Default)]
pub struct Buffer {
    /// The device's addresses of the whole object, and of the byte that the kernel is given.
    pub range: Range<u64>,
    pub address: u64,
    pub is_read_only: bool,
    pub is_write_only: bool,
    /// It is shared virtual memory, on which commands may meet through atomic operations.
    pub is_shared: bool,
    /// The address of the shadow of its first byte, unless all of it is known to be initialised.
    pub shadow: Option<u64>,
    pub wants_footprint: bool,
}

/// The records of one object.
#[derive(Default)]
struct Watched {
    target: Option<Target>,
    marks: Option<Marks>,
    /// For an image: a digest of the colour that was last written to each pixel.
    colours: Option<Arc<Pages>>,
}

pub struct Launch {
    /// Tells it from every other launch of the process.
    serial: u64,
    kernel: Arc<Instrumented>,
    header: Header,
    bounds: Vec<Bound>,
    /// The allocations of shared virtual memory, in rising order.
    shared: Vec<Range<u64>>,
    listener: Arc<dyn Listener>,
    /// By the object's number.
    watched: Vec<Watched>,
    cells: Vec<Cells>,
    /// How many cells a work-group's local memory needs.
    local_cells: usize,
    codes: Codes,
    stripes: Stripes,
    handovers: Handovers,
    /// The listener knows that some races may have been missed.
    has_owned_up: AtomicBool,
    /// The offsets of pointers that have left their objects, by their addresses.
    strays: Mutex<FxHashMap<u64, u64>>,
}

impl Launch {
    /// `header` describes the whole range, and `bounds` has an entry for each parameter.
    pub fn new(
        kernel: &Arc<Instrumented>,
        header: Header,
        bounds: Vec<Bound>,
        shared: Vec<Range<u64>>,
        listener: Arc<dyn Listener>,
    ) -> Box<Launch> {
        static SERIALS: AtomicU64 = AtomicU64::new(1);
        let mut launch = Box::new(Launch {
            serial: SERIALS.fetch_add(1, Ordering::Relaxed),
            kernel: Arc::clone(kernel),
            codes: Codes::new(kernel.sites.count(), &header),
            header,
            bounds,
            shared,
            listener,
            watched: Vec::new(),
            cells: Vec::new(),
            local_cells: 0,
            stripes: Stripes::default(),
            handovers: Handovers::default(),
            has_owned_up: AtomicBool::new(false),
            strays: Mutex::default(),
        });
        if kernel.kinds.watches() {
            launch.watched.resize_with(kernel.objects.len(), Watched::default);
            launch.watch_footprints();
        }
        if kernel.kinds.has(CheckKind::Races) {
            launch.watch_variables();
            launch.watch_buffers();
            launch.watch_pictures();
        }
        launch.name_what_is_unchecked();
        launch
    }

    fn name_what_is_unchecked(&self) {
        let name = self.name();
        for (param, bound) in self.kernel.kernel.params.iter().zip(&self.bounds) {
            if matches!((param.kind, bound), (ParamKind::Buffer(_), Bound::Unknown)) {
                let what =
                    format!("argument '{}' of kernel '{name}', which points into memory of unknown size", param.name);
                self.listener.unchecked(&what);
            }
        }
        if self.kernel.has_assembly {
            self.listener.unchecked(&format!("the inline PTX of kernel '{name}'"));
        }
    }

    /// For a launch that has outgrown the records of races.
    #[cold]
    fn own_up_to_missed_races(&self) {
        if !self.has_owned_up.swap(true, Ordering::Relaxed) {
            self.listener.unchecked(&format!("some races in kernel '{}', which outgrew their records", self.name()));
        }
    }

    /// Each with its object's number.
    pub fn buffers(&self) -> impl Iterator<Item = (usize, &Buffer)> {
        let numbered = (FIRST_PARAMETER as usize..).zip(&self.bounds);
        numbered
            .filter_map(|(number, bound)| if let Bound::Buffer(buffer) = bound { Some((number, buffer)) } else { None })
    }

    fn watch_footprints(&mut self) {
        let wanted = self.buffers().filter(|(_, buffer)| buffer.wants_footprint);
        let marks = wanted
            .map(|(number, buffer)| (number, Marks::new(buffer.range.end - buffer.range.start, buffer.is_shared)));
        for (number, marks) in marks.collect::<Vec<_>>() {
            self.watched[number].marks = marks;
        }
    }

    fn watch_variables(&mut self) {
        let kernel = Arc::clone(&self.kernel);
        for (number, object) in kernel.objects.iter().enumerate().filter(|(_, object)| object.is_written) {
            let size = match object.role {
                Role::Parameter(index) if let Bound::Local { size, .. } = self.bounds[index] => size,
                Role::Variable(_) => object.size,
                _ => continue,
            };
            let shift = object.granule.ilog2();
            if object.space == Space::Local {
                self.watched[number].target = Some(Target {
                    memory: Memory::Local,
                    cells: None,
                    start: (self.local_cells as u64) << shift,
                    shift,
                });
                self.local_cells += size.div_ceil(object.granule) as usize;
            } else if object.space == Space::Global {
                let cells = self.add_cells(size, shift);
                self.watched[number].target = cells.map(|_| Target { memory: Memory::Global, cells, start: 0, shift });
            }
        }
    }

    /// Buffers that overlap share their cells. Those that are only read need none.
    fn watch_buffers(&mut self) {
        let mut buffers: Vec<(usize, Range<u64>)> =
            self.buffers().map(|(number, it)| (number, it.range.clone())).collect();
        buffers.sort_by_key(|(_, range)| range.start);
        let mut rest = &buffers[..];
        while let Some((_, first)) = rest.first() {
            let mut end = first.end;
            let overlaps = |(_, range): &&(usize, Range<u64>)| {
                let overlaps = range.start < end;
                end = if overlaps { end.max(range.end) } else { end };
                overlaps
            };
            let members;
            (members, rest) = rest.split_at(rest.iter().take_while(overlaps).count().max(1));
            let written = members.iter().filter(|(number, _)| self.kernel.objects[*number].is_written);
            let granules =
                written.map(|(number, range)| self.kernel.objects[*number].granule | (range.start - first.start));
            let Some(shift) = granules.map(u64::trailing_zeros).min() else { continue };
            let cells = self.add_cells(end - first.start, shift);
            for (number, range) in members {
                self.watched[*number].target =
                    cells.map(|_| Target { memory: Memory::Global, cells, start: range.start - first.start, shift });
            }
        }
    }

    fn add_cells(&mut self, size: u64, shift: u32) -> Option<usize> {
        let Some(cells) = Cells::new(size, shift, &self.codes) else {
            self.own_up_to_missed_races();
            return None;
        };
        self.stripes.prepare();
        self.cells.push(cells);
        Some(self.cells.len() - 1)
    }

    fn name(&self) -> &str {
        &self.kernel.kernel.name
    }

    /// Writes the fields that follow the arguments. The record is good for as long as this launch lives.
    /// `table` is the address of the table of faults, for a device that cannot call the host.
    pub fn complete_record(&self, record: &mut [u8], table: Option<u64>) {
        let layout = &self.kernel.layout;
        let mut put = |offset: u32, word: u64| record[offset as usize..][..8].copy_from_slice(&word.to_le_bytes());
        put(layout.launch, table.unwrap_or(std::ptr::from_ref(self).expose_provenance() as u64));
        (0..).zip(hooks::ALL).for_each(|(index, hook)| put(layout.hook(index), hook as usize as u64));
        for (number, (fields, bound)) in (FIRST_PARAMETER..).zip(layout.pointers.iter().zip(&self.bounds)) {
            let Some(fields) = fields else { continue };
            let watched = self.watched.get(number as usize).filter(|it| it.target.is_some() || it.marks.is_some());
            let flag = |is_set: bool, flag: u64| if is_set { flag } else { 0 };
            let (tag, object) = (number | flag(watched.is_some(), WATCHED), &self.kernel.objects[number as usize]);
            let is_tracked = self.kernel.kinds.has(CheckKind::Uninitialized) && object.is_tracked;
            let words = match *bound {
                Bound::Null => [0, 0, number, 0],
                Bound::Local { size, shadow } => [0, size, tag | flag(is_tracked, SHADOWED), shadow],
                Bound::Buffer(Buffer { ref range, address, is_read_only, is_write_only, shadow, .. }) => {
                    let forbidden = flag(object.space == Space::Constant, NO_WRITE)
                        | flag(is_read_only, READ_ONLY)
                        | flag(is_write_only, WRITE_ONLY);
                    let tag = tag | GLOBAL | forbidden | flag(shadow.is_some(), SHADOWED);
                    [address - range.start, range.end - range.start, tag, shadow.unwrap_or(0)]
                }
                Bound::Unknown | Bound::Image(_) => [UNKNOWN_OFFSET, UNKNOWN_SIZE, UNKNOWN, 0],
            };
            [fields.offset, fields.size, fields.tag, fields.shadow]
                .into_iter()
                .zip(words)
                .for_each(|(at, it)| put(at, it));
        }
    }

    /// Reports what a device has written in the table of faults, and clears it.
    pub fn read_table(&self, table: &mut [u64]) {
        if table[0] != 0 {
            let mut entries = table[1..].as_chunks::<FAULT_ENTRY_WORDS>().0.to_vec();
            entries.sort_by_key(|entry| entry[2] & SITE);
            for [_, count, words @ ..] in entries.into_iter().filter(|entry| entry[1] != 0) {
                self.fault(words, count);
            }
            table.fill(0);
        }
    }

    /// What the kernel has touched of a parameter's object, if that was wanted. Offsets count from `start`.
    pub fn footprint(&self, param: usize, start: u64) -> Option<Footprint> {
        Some(self.watched.get(FIRST_PARAMETER as usize + param)?.marks.as_ref()?.footprint(start))
    }

    fn resolve(&self, address: u64, question: u64) -> u64 {
        if question == RESOLVE_STRAY {
            return lock(&self.strays).get(&address).copied().unwrap_or(0);
        }
        let before = self.shared.partition_point(|range| range.start <= address);
        let holder = self.shared[..before].last().filter(|range| range.end >= address);
        // The end of one allocation and the start of the next cannot be told apart.
        let holder = holder.filter(|_| before < 2 || self.shared[before - 2].end != address);
        holder.map_or(0, |range| if question == RESOLVE_START { range.start } else { range.end - range.start })
    }

    fn note_stray(&self, address: u64, offset: u64) {
        const MOST_STRAYS: usize = 1 << 16;
        let mut strays = lock(&self.strays);
        if strays.len() < MOST_STRAYS && address != offset {
            strays.insert(address, offset);
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
