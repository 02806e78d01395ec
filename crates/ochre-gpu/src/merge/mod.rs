//! Gives each thread several work-items.
//!
//! The work-items of a thread are copies of the kernel that run in lockstep, instruction by instruction. What does not
//! depend on which copy it is, is computed once. So a load that the copies share is made once, one barrier serves them
//! all, and their own loads are in flight together. With two neighbours to a thread:
//!
//! ```text
//! s = scale[group]              s = scale[group]
//! x = in[id]                    x0 = in[2 * thread];  x1 = in[2 * thread + 1]
//! out[id] = s * x               out[2 * thread] = s * x0;  out[2 * thread + 1] = s * x1
//! ```
//!
//! This is sound because work-items that no barrier orders may run in any order, provided that:
//!
//! - the range is fixed, and fits 31 bits;
//! - nothing tells threads apart: no sub-group function, inline assembly or `volatile`, and no id, barrier or local
//!   memory in a callee ([`outline`]);
//! - no work-item can wait for another of its thread: no callee has an atomic operation, and the copies never part
//!   around a loop or barrier once one of them has had an effect ([`lockstep`]);
//! - a group that is run twice, to fill the last block, does exactly the same both times;
//! - groups share a local object only if they fill it alike ([`tiles`]);
//! - the copies' local and private memory together stay within the machine's bounds.

mod lockstep;
mod outline;
mod rewrite;
mod tiles;

use ochre_ir::analysis::Object;
use ochre_ir::launch::{Facts, Header};
use ochre_ir::{Function, IrStage, Module, debug_verify};

use crate::schedule::local_arguments_stride;
use crate::{Among, Form, Machine, Schedule};
use lockstep::Lockstep;
pub use outline::MOST_INSTRUCTIONS;
use outline::Outline;
pub(crate) use tiles::is_local_object;

/// The part of a launch that a merged kernel is compiled for. All of it fits 31 bits.
#[derive(Clone, Copy)]
pub(crate) struct FixedRange {
    offset: [u32; 3],
    first_group: [u32; 3],
    pub groups: [u32; 3],
    pub local_size: [u32; 3],
    /// The distance between the `local` arguments of two groups that share a block.
    local_arguments_stride: u32,
}

impl FixedRange {
    fn of(facts: &Facts) -> Option<FixedRange> {
        let array = |offset, size| {
            let [x, y, z] = [0, 1, 2].map(|dim| facts.read(offset + dim * size, size).map(|field| field as u32));
            Some([x?, y?, z?])
        };
        let (first_group, end_group) = (array(Header::FIRST_GROUP, 8)?, array(Header::END_GROUP, 8)?);
        let local_size = facts.local_size()?;
        if !facts.small_range || array(Header::ENQUEUED_LOCAL_SIZE, 4)? != local_size {
            return None;
        }
        Some(FixedRange {
            offset: array(Header::GLOBAL_OFFSET, 8)?,
            first_group,
            groups: std::array::from_fn(|dim| end_group[dim] - first_group[dim]),
            local_size,
            local_arguments_stride: local_arguments_stride(facts.read(Header::LOCAL_ARGUMENTS_SIZE, 4)? as u32),
        })
    }

    fn can_be_split_by(&self, schedule: Schedule) -> bool {
        (0..3).all(|dim| match schedule.among {
            Among::Items => self.local_size[dim].is_multiple_of(schedule.factors[dim]),
            Among::Groups => self.groups[dim] >= schedule.factors[dim],
        })
    }

    /// Whether the last block along `dim` has fewer groups than the others.
    fn is_ragged(&self, schedule: Schedule, dim: usize) -> bool {
        !self.groups[dim].is_multiple_of(schedule.factors_among(Among::Groups)[dim])
    }
}

/// Makes the merged forms of one specialised kernel.
pub struct Merger<'a> {
    module: &'a Module,
    facts: &'a Facts,
    pub(crate) machine: &'a Machine,
    pub(crate) range: FixedRange,
    outline: Outline,
}

impl<'a> Merger<'a> {
    /// `None` for a kernel that can follow no schedule but the plain one.
    pub fn new(module: &'a Module, facts: &'a Facts, machine: &'a Machine) -> Option<Merger<'a>> {
        Some(Merger { module, facts, machine, range: FixedRange::of(facts)?, outline: Outline::new(module)? })
    }

    /// The kernel's entry, with one work-item to a thread.
    pub(crate) fn function(&self) -> &Function {
        &self.outline.function
    }

    pub(crate) fn instructions(&self) -> usize {
        self.outline.instructions
    }

    pub(crate) fn plain(&self) -> Form {
        Form { schedule: Schedule::PLAIN, module: self.module.clone(), facts: self.facts.clone() }
    }

    pub fn legal_schedules(&self) -> Vec<Schedule> {
        Schedule::all().filter(|&schedule| self.lockstep(schedule).is_some()).collect()
    }

    fn lockstep(&self, schedule: Schedule) -> Option<Lockstep> {
        let (outline, copies) = (&self.outline, u64::from(schedule.copies()));
        let fits = outline.private_bytes <= self.machine.merged_private_bytes / copies;
        (copies > 1 && fits && self.range.can_be_split_by(schedule)).then_some(())?;
        let lockstep = Lockstep::new(outline, &self.range, schedule)?;
        let Machine { local_bytes, merged_local_bytes, .. } = *self.machine;
        // Tiles in common are worth what leaves room for four blocks.
        let room = merged_local_bytes.max(if lockstep.shares_tiles(outline) { local_bytes / 4 } else { 0 });
        (schedule.among == Among::Items || self.local_bytes(&lockstep) <= room).then_some(lockstep)
    }

    /// The local memory of a block with several groups.
    fn local_bytes(&self, lockstep: &Lockstep) -> u64 {
        let arguments = u64::from(self.range.local_arguments_stride) * u64::from(lockstep.schedule.copies());
        self.outline.tiles.iter().fold(arguments, |sum, (object, tile)| match (object, tile.addresses.first()) {
            (Object::Global(variable), Some(&address)) => {
                let copies = lockstep.instances(lockstep.axes(address));
                sum.saturating_add(self.module.globals[variable].size.saturating_mul(copies.into()))
            }
            _ => sum,
        })
    }

    /// The size of the merged kernel, if its groups have a tile in common.
    pub(crate) fn instructions_with_shared_tiles(&self, schedule: Schedule) -> Option<usize> {
        let lockstep = self.lockstep(schedule)?;
        lockstep.shares_tiles(&self.outline).then(|| lockstep.instructions(&self.outline))
    }

    /// `None` if the kernel cannot follow the schedule.
    pub fn apply(&self, schedule: Schedule) -> Option<Form> {
        let (lockstep, mut module) = (self.lockstep(schedule)?, self.module.clone());
        let mut function = rewrite::rewrite(&mut module.globals, &self.outline, &lockstep, &self.range);
        ochre_opt::compact(&mut function);
        debug_verify(&function, IrStage::WorkItem, "merge");
        ochre_opt::simplify(&mut function);
        ochre_opt::forward_memory(&mut function);
        module.functions[self.module.kernels[0].entry] = function;
        Some(Form { schedule, module, facts: self.facts_on_hardware(schedule) })
    }

    fn facts_on_hardware(&self, schedule: Schedule) -> Facts {
        let mut facts = Facts::default();
        (facts.small_range, facts.buffers) = (true, self.facts.buffers.clone());
        for (offset, bytes) in self.facts.fixed().filter(|&(offset, _)| offset >= Header::SIZE) {
            facts.fix(offset, bytes);
        }
        let grid = schedule.grid(self.range.groups).map(u64::from);
        facts.fix(Header::FIRST_GROUP, &[0; 24]);
        facts.fix(Header::END_GROUP, &grid.map(u64::to_le_bytes).concat());
        facts.fix(Header::LOCAL_SIZE, &schedule.block(self.range.local_size).map(u32::to_le_bytes).concat());
        facts
    }
}
