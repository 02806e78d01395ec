//! Puts what a kernel has found into words.

use std::hash::{BuildHasher, Hash};

use ochre_ir::Space;
use rustc_hash::FxBuildHasher;

use super::group::{Divergence, Group};
use super::races::{Memory, Race};
use super::{Bound, Launch};
use crate::instrument::{Object, Role};
use crate::protocol::*;
use crate::{CheckKind, Report, ReportedLine};

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `7`, or `(7, 2)`.
fn tuple<T: ToString>(parts: &[T]) -> String {
    let joined = parts.iter().map(T::to_string).collect::<Vec<_>>().join(", ");
    if parts.len() == 1 { joined } else { format!("({joined})") }
}

/// An object, and one of its elements.
struct Element<'a> {
    number: usize,
    object: &'a Object,
    /// The kernel is a block's, whose arguments are what that has captured.
    is_captured: bool,
    index: i64,
    size: u64,
}

impl Element<'_> {
    fn whole(&self) -> String {
        let name = &self.object.name;
        match (self.object.role, self.object.space) {
            (Role::Special, _) if self.number as u64 == SHARED && self.is_captured => "a captured buffer".into(),
            (Role::Special, _) if self.number as u64 == SHARED => "an allocation of shared virtual memory".into(),
            (Role::Special, _) => "memory".into(),
            (Role::Parameter(_), Space::Local) => format!("local argument '{name}'"),
            (Role::Parameter(_), _) if self.is_captured => format!("captured pointer '{name}'"),
            (Role::Parameter(_), _) => format!("argument '{name}'"),
            _ if name.is_empty() => "an unnamed object".into(),
            (_, Space::Private) => format!("private variable '{name}'"),
            (_, Space::Local) => format!("local variable '{name}'"),
            (_, Space::Constant) => format!("constant '{name}'"),
            _ => format!("program-scope variable '{name}'"),
        }
    }

    fn one(&self) -> String {
        let is_single = self.index == 0 && (1..=self.size).contains(&self.object.size);
        if is_single { self.whole() } else { format!("element {} of {}", self.index, self.whole()) }
    }

    /// Fills in the fields that name the element. The object has `bytes`.
    fn name_in(&self, bytes: u64, report: Report) -> Report {
        let object = Some(self.object.name.clone()).filter(|name| !name.is_empty());
        Report { object, index: Some(self.index), size: Some(bytes / self.size), ..report }
    }
}

impl Launch {
    fn tell(&self, key: impl Hash, count: u64, report: impl Fn() -> Report) {
        self.listener.report(FxBuildHasher.hash_one(key), count, &report);
    }

    fn digest(&self, site: usize) -> u64 {
        self.kernel.sites.get(site).digest
    }

    fn element(&self, number: usize, site: usize, offset: u64, bytes: u64) -> Element<'_> {
        let object = self.kernel.objects.get(number).unwrap_or(&self.kernel.objects[UNKNOWN as usize]);
        let declared = match object.role {
            Role::Parameter(index) => self.kernel.kernel.params[index].pointee_size,
            _ => 0,
        };
        let size =
            [declared, self.kernel.sites.get(site).element, bytes].into_iter().find(|&size| size > 0).unwrap_or(1);
        Element {
            number,
            object,
            is_captured: self.kernel.kernel.is_block,
            index: (offset as i64).div_euclid(size as i64),
            size,
        }
    }

    fn size_of(&self, object: &Object) -> u64 {
        match if let Role::Parameter(index) = object.role { self.bounds.get(index) } else { None } {
            Some(Bound::Buffer(buffer)) => buffer.range.end - buffer.range.start,
            Some(Bound::Local { size, .. }) => *size,
            _ => object.size,
        }
    }

    /// The size of a work-group, which is smaller at the edge of a range.
    pub(super) fn local_size(&self, group: [u64; 3]) -> [u64; 3] {
        let full = self.header.enqueued_local_size.map(u64::from);
        [0, 1, 2].map(|dim| full[dim].min(self.header.global_size[dim].saturating_sub(group[dim] * full[dim])).max(1))
    }

    /// Takes linear ids.
    fn global_id(&self, group: u64, item: u64) -> [u64; 3] {
        let split = |id: u64, [x, y, _]: [u64; 3]| [id % x, id / x % y, id / x / y];
        let (header, group) = (&self.header, split(group, self.header.num_groups));
        let local = split(item, self.local_size(group));
        [0, 1, 2]
            .map(|dim| header.global_offset[dim] + group[dim] * u64::from(header.enqueued_local_size[dim]) + local[dim])
    }

    fn used<'a>(&self, id: &'a [u64; 3]) -> &'a [u64] {
        &id[..self.header.work_dim.clamp(1, 3) as usize]
    }

    fn work_item(&self, id: [u64; 3]) -> String {
        format!("work-item {}", tuple(self.used(&id)))
    }

    fn in_group(&self, id: [u64; 3]) -> String {
        let within = [0, 1, 2].map(|dim| id[dim].wrapping_sub(self.header.global_offset[dim]));
        let sizes = self.header.enqueued_local_size.map(|size| u64::from(size.max(1)));
        let (local, group) =
            ([0, 1, 2].map(|dim| within[dim] % sizes[dim]), [0, 1, 2].map(|dim| within[dim] / sizes[dim]));
        format!(
            "{} has local id {} in work-group {}",
            self.work_item(id),
            tuple(self.used(&local)),
            tuple(self.used(&group))
        )
    }

    /// Adds a place, or a note where the program has no positions.
    fn point(&self, report: &mut Report, site: usize, label: String) {
        match self.kernel.sites.place(site) {
            Some(place) => report.places.push(ReportedLine { label, ..place }),
            None => report.notes.push(label),
        }
    }

    /// `deed` is what the work-item does at the site.
    fn report(&self, kind: CheckKind, message: String, (site, id): (usize, [u64; 3]), deed: &str) -> Report {
        let (kernel, work_item) = (Some(self.name().to_owned()), Some(self.used(&id).to_vec()));
        let mut report = Report { kernel, work_item, ..Report::new(kind, message) };
        self.point(&mut report, site, format!("{} {deed}", self.work_item(id)));
        report.notes.push(format!("in kernel '{}'; {}", self.name(), self.in_group(id)));
        report
    }

    /// Takes the words of [`Hook::Fault`] after the launch.
    pub(super) fn fault(&self, [word, tag, offset, size, x, y, z]: [u64; 7], count: u64) {
        let (fault, site, bytes, align) = Fault::of(word);
        let (number, at) = ((tag & NUMBER) as usize, (site, [x, y, z]));
        let is_inside = offset < size && bytes <= size - offset;
        let kind = match fault {
            Fault::Read | Fault::Write | Fault::Atomic => match () {
                () if !is_inside && self.kernel.kinds.has(CheckKind::Bounds) => CheckKind::Bounds,
                () if offset % align != 0 && self.kernel.kinds.has(CheckKind::Alignment) => CheckKind::Alignment,
                () => CheckKind::ReadOnly,
            },
            Fault::PixelRead | Fault::PixelWrite | Fault::Subscript => CheckKind::Bounds,
            Fault::ForbiddenRead => CheckKind::WriteOnly,
            Fault::Nan | Fault::Infinity => CheckKind::Nan,
            Fault::UnknownPointer => {
                let what = format!("pointers in kernel '{}' that lead to no known object", self.name());
                return self.listener.unchecked(&what);
            }
            Fault::Division => CheckKind::Division,
            _ => CheckKind::Uninitialized,
        };
        self.tell((self.digest(site), kind, fault, number), count, || match fault {
            Fault::Read | Fault::ForbiddenRead | Fault::Write | Fault::Atomic => {
                self.access(kind, word, number, [offset, size], at.1)
            }
            Fault::Subscript => self.subscript(number, offset as i64, size, at),
            Fault::Nan | Fault::Infinity => self.special_number(fault, tag, [offset, size], at),
            Fault::Division => self.report(kind, "integer division by zero".into(), at, "divides by zero"),
            Fault::PixelRead | Fault::PixelWrite => self.pixel(fault, tag, [offset, offset >> 32, size], at),
            _ => self.uninitialized(fault, offset, self.element(number, site, size, bytes), at),
        });
    }

    fn access(&self, kind: CheckKind, word: u64, number: usize, [offset, size]: [u64; 2], id: [u64; 3]) -> Report {
        let (fault, site, bytes, align) = Fault::of(word);
        let (noun, verb) = match fault {
            Fault::Read | Fault::ForbiddenRead => ("read of", "reads"),
            Fault::Write => ("write to", "writes"),
            _ => ("atomic operation on", "updates"),
        };
        let mut element = self.element(number, site, offset, bytes);
        let (whole, bytes) = (element.whole(), counted(bytes, "byte"));
        let is_null =
            matches!(element.object.role, Role::Parameter(index) if matches!(self.bounds[index], Bound::Null));
        let is_known = number as u64 != UNKNOWN;
        let within = if is_known { format!(" at offset {} of {size}", offset as i64) } else { String::new() };
        let mut deed = format!("{verb} {bytes}{within}");
        let message = match kind {
            CheckKind::Bounds if number as u64 == NULL => format!("{noun} address {offset:#x}, through a null pointer"),
            CheckKind::Bounds if is_null => format!("{noun} {}, which is NULL", element.one()),
            CheckKind::Bounds => {
                // Of a wide access, the first element that lies outside.
                element.index = if offset < size { (size / element.size) as i64 } else { element.index };
                let (index, elements) = (element.index, counted(size / element.size, "element"));
                format!("out-of-bounds {noun} element {index} of {whole}, which has {elements}")
            }
            CheckKind::Alignment => format!("misaligned {noun} {whole}: the address is not a multiple of {align}"),
            CheckKind::WriteOnly => format!("{noun} {}, which is CL_MEM_WRITE_ONLY", element.one()),
            _ if element.object.space == Space::Constant => format!("{noun} {}, in constant memory", element.one()),
            _ => format!("{noun} {}, which is CL_MEM_READ_ONLY", element.one()),
        };
        if number as u64 == NULL {
            deed = format!("{verb} {bytes}");
        }
        let report = self.report(kind, message, (site, id), &deed);
        if is_known { element.name_in(size, report) } else { report }
    }

    fn subscript(&self, number: usize, index: i64, length: u64, at: (usize, [u64; 3])) -> Report {
        let element = Element { index, size: 1, ..self.element(number, at.0, 0, 0) };
        let message =
            format!("out-of-bounds index {index} of an array of {length} elements inside {}", element.whole());
        element.name_in(length, self.report(CheckKind::Bounds, message, at, &format!("uses the index {index}")))
    }

    /// Takes the bits of the first two operands.
    fn special_number(&self, fault: Fault, operands: u64, bits: [u64; 2], at: (usize, [u64; 3])) -> Report {
        let [first, second] = bits.map(f64::from_bits).map(|number| match number as f32 {
            narrow if f64::from(narrow) == number => format!("{narrow:?}"),
            _ => format!("{number:?}"),
        });
        let deed = match operands {
            1 => format!("makes it of {first}"),
            2 => format!("makes it of {first} and {second}"),
            _ => format!("makes it of {first}, {second} and {} more", operands - 2),
        };
        let what = if fault == Fault::Nan { "a NaN" } else { "an infinity" };
        self.report(CheckKind::Nan, format!("{what} is made of finite values"), at, &deed)
    }

    fn pixel(&self, fault: Fault, offset: u64, coordinates: [u64; 3], at: (usize, [u64; 3])) -> Report {
        let (name, sizes) = match self.picture_at(offset) {
            Some((index, picture)) => (&*self.kernel.kernel.params[index].name, &picture.sizes[..]),
            None => ("", &[0][..]),
        };
        let pixel = tuple(&coordinates.map(|word| word as i32)[..sizes.len()]);
        let sizes = sizes.iter().map(u32::to_string).collect::<Vec<_>>().join(" x ");
        let (noun, verb) = if fault == Fault::PixelRead { ("read of", "reads") } else { ("write to", "writes") };
        let message = format!("out-of-bounds {noun} pixel {pixel} of image '{name}', which has {sizes} pixels");
        Report {
            object: Some(name.into()),
            ..self.report(CheckKind::Bounds, message, at, &format!("{verb} outside the image"))
        }
    }

    fn uninitialized(&self, fault: Fault, origin: u64, target: Element, at: (usize, [u64; 3])) -> Report {
        let (message, deed) = match fault {
            Fault::UninitializedBranch => ("decides a branch".into(), "branches on it"),
            Fault::UninitializedAddress => ("decides an address".into(), "computes an address from it"),
            _ => (format!("is stored to {}", target.one()), "stores it"),
        };
        let mut report = self.report(CheckKind::Uninitialized, format!("an uninitialized value {message}"), at, deed);
        let (site, number) = (origin & ((1 << Origin::SITE_BITS) - 1), (origin & 0xffff_ffff) >> Origin::SITE_BITS);
        let source = self.element(number as usize, site as usize, origin >> 32, 0);
        if number < FIRST_PARAMETER {
            return report;
        }
        if site == 0 {
            report.notes.push(format!("the value comes from {}, which has not been set", source.whole()));
            return Report { object: Some(source.object.name.clone()), ..report };
        }
        self.point(&mut report, site as usize, format!("the value was read from {}", source.one()));
        source.name_in(self.size_of(source.object), report)
    }

    pub(super) fn race(&self, number: usize, race: &Race, group: &Group, count: u64) {
        let [earlier, later] = race.stamps.map(|stamp| race.code.unpack(stamp));
        let mut digests = [earlier.0, later.0].map(|site| self.digest(site));
        digests.sort_unstable();
        self.tell((digests, CheckKind::Races), count, || {
            let [first, second] = race.stamps.map(|stamp| match stamp & (WRITES | ATOMIC) {
                0 | ATOMIC => "reads it",
                WRITES => "writes it",
                _ => "updates it atomically",
            });
            let is_within = earlier.2 == later.2;
            let other = self.global_id(if is_within { group.id } else { earlier.2 }, earlier.1);
            let element = self.element(number, later.0, race.offset, race.bytes);
            let scope = if is_within { "within a work-group" } else { "between work-groups" };
            let picture = self.kernel.kernel.params.get(number.wrapping_sub(FIRST_PARAMETER as usize));
            let picture = picture.and_then(|param| self.picture_at(param.offset.into()));
            let name = &element.object.name;
            let pixel =
                picture.map(|(_, it)| format!("pixel {} of image '{name}'", tuple(&it.coordinates(race.offset))));
            let message = format!("data race {scope} on {}", pixel.unwrap_or_else(|| element.one()));
            let mut report =
                self.report(CheckKind::Races, message, (later.0, self.global_id(group.id, later.1)), second);
            let lacking = if is_within { "with no barrier between" } else { "and nothing orders the two" };
            self.point(&mut report, earlier.0, format!("{} {first}, {lacking}", self.work_item(other)));
            report.notes.push(self.in_group(other));
            if is_within && race.code.clock(race.stamps[0]) < group.barriers.any {
                let flag = match race.memory {
                    Memory::Local => "CLK_LOCAL_MEM_FENCE",
                    Memory::Global => "CLK_GLOBAL_MEM_FENCE",
                    Memory::Image => "CLK_IMAGE_MEM_FENCE",
                };
                report.notes.push(format!("a barrier orders this memory only if it has the flag {flag}"));
            }
            report.other_work_item = Some(self.used(&other).to_vec());
            match picture {
                Some(_) => Report { object: Some(name.clone()), ..report },
                None => element.name_in(self.size_of(element.object), report),
            }
        });
    }

    pub(super) fn divergence(&self, found: &Divergence, group: &Group) {
        if !self.kernel.kinds.has(CheckKind::Barriers) {
            return;
        }
        self.tell((self.digest(found.site), CheckKind::Barriers), 1, || {
            let Divergence { site, arrived, expected, .. } = *found;
            let (whole, id) =
                (if found.is_sub_group { "sub-group" } else { "work-group" }, self.global_id(group.id, found.absent));
            let message = format!("only {arrived} of a {whole}'s {expected} work-items reach this barrier");
            let mut report = self.report(CheckKind::Barriers, message, (site, id), "does not reach it");
            if let Some(other) = found.elsewhere {
                self.point(&mut report, other, format!("{} waits here instead", self.work_item(id)));
            }
            report
        });
    }
}
