//! Writes the function that runs a box of groups: the loops over groups, the way from region to region, and in each
//! region the loops over tiles of work-items.

pub mod divide;
pub mod scratch;
pub mod stack;

use cranelift_entity::PrimaryMap;
use ochre_ir::launch::Header;
use ochre_ir::ssa::Variable;
use ochre_ir::{Access, Binary, Block, Cast, Compare, Function, Linkage, Type, Value, Values};
use smallvec::smallvec;

use crate::Scratch;
use crate::components::Parts;
use crate::lower::arrangement::Walk;
use crate::lower::inputs::Input;
use crate::mask::Masked;
use crate::regions::{Handover, Next, RegionId, Regions};
use crate::schedule::{Part, Tile};
use crate::versions::{Interior, Plan, Planner, Tiled};
use crate::widen::output::{Output, POINTER, flat};
use crate::widen::{Callees, Pending, Widener};

/// The work-items that stand in for a group, where the walk is over the range but the kernel has been cut.
pub const STRIP: u64 = 4096;

/// What the three loops over work-items count: from `start` up to `end`.
#[derive(Clone, Copy)]
struct Bounds {
    start: [Value; 3],
    end: [Value; 3],
}

/// What stays the same while one region runs.
struct RegionRun {
    bounds: Bounds,
    group: [Value; 3],
    received: Values,
}

struct Nest<'a> {
    out: Output,
    callees: &'a mut Callees,
    planner: &'a Planner<'a>,
    scratch: &'a Scratch,
    regions: &'a Regions,
    plans: &'a PrimaryMap<RegionId, Plan>,
    handovers: PrimaryMap<Handover, Variable>,
    local_memory: Value,
    /// The start and end of private memory.
    private: [Value; 2],
}

pub fn write(
    name: &str,
    planner: &Planner,
    scratch: &Scratch,
    regions: &Regions,
    plans: &PrimaryMap<RegionId, Plan>,
    callees: &mut Callees,
) -> (Function, Parts) {
    let function = Function::define(name, Linkage::External, vec![POINTER; 3], Vec::new());
    let [record, memory, groups] = function[Function::ENTRY].params[..] else { unreachable!("it has three") };
    let mut out = Output::new(function, planner.config);
    out.record = Some(record);
    let handovers = regions.handovers.values().map(|&ty| out.variables.declare(flat(ty))).collect();
    let mut nest =
        Nest { out, callees, planner, scratch, regions, plans, handovers, local_memory: memory, private: [memory; 2] };
    nest.place_private_memory();
    nest.out.pending = planner.defers.map(|ty| Pending::open(&mut nest.out, ty));
    nest.run_box(groups);
    if let Some(pending) = nest.out.pending {
        pending.close(&mut nest.out);
    }
    nest.out.b().ret(&[]);
    nest.out.finish()
}

impl Nest<'_> {
    /// A size of 32 bits from the launch record.
    fn size(&mut self, offset: u32) -> Value {
        if let Some(size) = self.planner.config.facts.read(offset, 4) {
            return self.number(size);
        }
        let size = self.out.field(Type::I32, offset.into());
        self.out.b().cast(Cast::ZExt, Type::I64, size)
    }

    fn number(&mut self, number: u64) -> Value {
        self.out.constant(Type::I64, number)
    }

    /// 64-bit arithmetic that folds constants, so that loops of one trip can be seen.
    fn compute(&mut self, op: Binary, a: Value, b: Value) -> Value {
        match [a, b].map(|value| self.out.function.as_constant(value)) {
            [Some(a), Some(b)] => self.number(ochre_ir::eval::binary(op, Type::I64, a, b)),
            [_, Some(0)] if op == Binary::Add => a,
            _ => self.out.b().binary(op, a, b),
        }
    }

    fn compute_with(&mut self, op: Binary, a: Value, b: u64) -> Value {
        let b = self.number(b);
        self.compute(op, a, b)
    }

    fn round_up(&mut self, value: Value, power_of_two: u64) -> Value {
        let above = self.compute_with(Binary::Add, value, power_of_two - 1);
        self.compute_with(Binary::And, above, !(power_of_two - 1))
    }

    fn group_extents(&mut self) -> [Value; 3] {
        let arrangement = self.planner.arrangement;
        let [a, b, c] = arrangement.dims.map(|dim| self.size(Header::LOCAL_SIZE + 4 * dim as u32));
        if arrangement.walk != Walk::Linear {
            return [a, b, c];
        }
        let plane = self.compute(Binary::Mul, a, b);
        [self.compute(Binary::Mul, plane, c), self.number(1), self.number(1)]
    }

    /// As [`Scratch::size`] lays it out.
    fn place_private_memory(&mut self) {
        let arguments = self.size(Header::LOCAL_ARGUMENTS_SIZE);
        let local = self.compute_with(Binary::Add, arguments, self.scratch.local_bytes);
        let start = self.round_up(local, self.scratch.frame_align);
        let mut frames = self.number(self.scratch.fixed_frames);
        if self.scratch.per_group {
            let [row, rows, planes] = self.group_extents();
            let row = self.round_up(row, self.scratch.lanes);
            let plane = self.compute(Binary::Mul, row, rows);
            frames = self.compute(Binary::Mul, plane, planes);
        }
        let size = self.compute_with(Binary::Mul, frames, self.scratch.frame_bytes);
        let start = self.out.b().ptr_add(self.local_memory, start);
        self.private = [start, self.out.b().ptr_add(start, size)];
    }

    fn run_box(&mut self, groups: Value) {
        let mut corner = |first: i64| {
            [0, 1, 2].map(|dim| {
                let address = self.out.b().offset(groups, 8 * (first + dim));
                self.out.b().load(Type::I64, address, Access { invariant: true, ..Access::aligned(8) })
            })
        };
        let (first, end, zero) = (corner(0), corner(3), self.number(0));
        let (arrangement, extents) = (self.planner.arrangement, self.group_extents());
        if arrangement.walk != Walk::Range {
            let bounds = Bounds { start: [zero; 3], end: extents };
            return self.count(first[2], end[2], 1, |this, z| {
                this.count(first[1], end[1], 1, |this, y| {
                    this.count(first[0], end[0], 1, |this, x| this.run_regions(bounds, [x, y, z]));
                });
            });
        }
        let mut bounds = Bounds { start: [zero; 3], end: extents };
        for (axis, dim) in arrangement.dims.into_iter().enumerate() {
            if arrangement.range[axis] == Some(1) {
                bounds.end[axis] = self.number(1);
                continue;
            }
            let size = self.size(Header::ENQUEUED_LOCAL_SIZE + 4 * dim as u32);
            let last = self.compute_with(Binary::Sub, end[dim], 1);
            let last = self.compute(Binary::Mul, last, size);
            bounds.start[axis] = self.compute(Binary::Mul, first[dim], size);
            bounds.end[axis] = self.compute(Binary::Add, last, extents[axis]);
        }
        if !self.is_cut() {
            return self.run_regions(bounds, [zero; 3]);
        }
        let Bounds { start, end } = bounds;
        self.count(start[2], end[2], 1, |this, z| {
            this.count(start[1], end[1], 1, |this, y| {
                this.count(start[0], end[0], STRIP, |this, x| {
                    let [reach, y_end, z_end] =
                        [(x, STRIP), (y, 1), (z, 1)].map(|(at, by)| this.compute_with(Binary::Add, at, by));
                    let x_end = this.compute(Binary::UMin, reach, end[0]);
                    this.run_regions(Bounds { start: [x, y, z], end: [x_end, y_end, z_end] }, [zero; 3]);
                });
            });
        });
    }

    fn is_cut(&self) -> bool {
        self.regions.regions.len() > 1
    }

    /// Runs `body` for `start`, `start + step` and so on below `end`, and at least once.
    fn count(&mut self, start: Value, end: Value, step: u64, body: impl FnOnce(&mut Self, Value)) {
        let counter = self.out.open_count(start, end, step);
        body(self, counter.value);
        self.out.close_count(counter);
    }

    fn run_regions(&mut self, bounds: Bounds, group: [Value; 3]) {
        let regions = &self.regions.regions;
        let blocks: PrimaryMap<RegionId, Block> = regions.keys().map(|_| self.out.add_block()).collect();
        let (search, done, no) = (self.out.add_block(), self.out.add_block(), self.out.constant(Type::I8, 0));
        for (handover, &ty) in &self.regions.handovers {
            let nothing = self.out.constant(flat(ty), 0);
            self.out.define(self.handovers[handover], nothing);
        }
        self.out.b().jump(*blocks.values().next().expect("there is a first region"), &[]);
        for (id, region) in regions {
            self.out.block = blocks[id];
            let received = region.received.iter().map(|&handover| self.out.read(self.handovers[handover])).collect();
            self.out.define(self.handovers[region.pending], no);
            let run = RegionRun { bounds, group, received };
            match &self.plans[id] {
                Plan::Once(body) => _ = self.run(body, &run, bounds.start),
                Plan::Tiled(plan) => self.run_tiles(plan, &run),
            }
            match &region.next {
                Next::Always(next) => self.out.b().jump(next.map_or(done, |next| blocks[next]), &[]),
                Next::OneOf(candidates) => self.go_to_pending(candidates, &blocks, done),
                Next::Search => self.out.b().jump(search, &[]),
            }
        }
        self.out.block = search;
        let mut candidates: Vec<RegionId> = regions.keys().skip(1).collect();
        candidates.sort_by_key(|&id| !regions[id].partial);
        self.go_to_pending(&candidates, &blocks, done);
        self.out.block = done;
    }

    fn go_to_pending(&mut self, candidates: &[RegionId], blocks: &PrimaryMap<RegionId, Block>, done: Block) {
        let no = self.out.constant(Type::I8, 0);
        for &candidate in candidates {
            let (flag, further) = (self.handovers[self.regions.regions[candidate].pending], self.out.add_block());
            let (pending, taken) = (self.out.read(flag), self.out.add_block());
            let pending = self.out.b().compare(Compare::Ne, pending, no);
            self.out.b().branch(pending, taken, further);
            self.out.at(taken).jump(blocks[candidate], &[]);
            self.out.block = further;
            // Known to be clear, so that no flag needs to live on round these loops.
            self.out.define(flag, no);
        }
        self.out.b().jump(done, &[]);
    }

    fn run_tiles(&mut self, plan: &Tiled, run: &RegionRun) {
        let (Bounds { start, mut end }, lanes) = (run.bounds, self.planner.arrangement.lanes);
        // The loops run at least once, and all that they call still sees the whole box.
        for (axis, bound) in plan.bounds.iter().enumerate() {
            let Some(bound) = bound else { continue };
            let bound = self.run(bound, run, start)[0];
            end[axis] = self.compute(Binary::UMin, end[axis], bound);
        }
        let tile = plan.interior.as_ref().map_or(Tile::single(lanes), |interior| interior.tile);
        self.count(start[2], end[2], 1, |this, z| {
            this.count(start[1], end[1], tile.across.into(), |this, y| {
                this.count(start[0], end[0], (lanes * tile.along).into(), |this, x| {
                    match (&plan.interior, &plan.plain) {
                        (Some(interior), Some(plain)) => this.run_either(interior, plain, run, [x, y, z]),
                        (Some(Interior { body, .. }), None) | (None, Some(body)) => _ = this.run(body, run, [x, y, z]),
                        (None, None) => unreachable!("a plan has a version"),
                    }
                });
            });
        });
    }

    fn run_either(&mut self, interior: &Interior, plain: &Masked, run: &RegionRun, at: [Value; 3]) {
        let (Tile { lanes, along, across }, end) = (interior.tile, run.bounds.end);
        let reach =
            [(0, lanes * along), (1, across)].map(|(axis, size)| self.compute_with(Binary::Add, at[axis], size.into()));
        let (slowly, after) = (self.out.add_block(), self.out.add_block());
        let leave_if = |this: &mut Self, condition: Value| {
            let onwards = this.out.add_block();
            this.out.b().branch(condition, slowly, onwards);
            this.out.block = onwards;
        };
        if !self.planner.is_divided_by(interior.tile) {
            let [beyond_row, beyond_rows] =
                [0, 1].map(|axis| self.out.b().compare(Compare::ULt, end[axis], reach[axis]));
            let beyond = self.out.b().binary(Binary::Or, beyond_row, beyond_rows);
            leave_if(self, beyond);
        }
        if let Some(guard) = &interior.guard {
            let broken = self.run(guard, run, at)[0];
            leave_if(self, broken);
        }
        self.run(&interior.body, run, at);
        self.out.b().jump(after, &[]);
        self.out.block = slowly;
        let vectors = |this: &mut Self, axis: usize, count: u16, step: u16, body: &mut dyn FnMut(&mut Self, Value)| {
            if count == 1 {
                return body(this, at[axis]);
            }
            let end = this.compute(Binary::UMin, end[axis], reach[axis]);
            this.count(at[axis], end, step.into(), body);
        };
        vectors(self, 1, across, 1, &mut |this, y| {
            vectors(this, 0, along, lanes, &mut |this, x| _ = this.run(plain, run, [x, y, at[2]]))
        });
        self.out.b().jump(after, &[]);
        self.out.block = after;
    }

    /// Runs a version for the tile whose first work-item is at this position.
    fn run(&mut self, body: &Masked, run: &RegionRun, at: [Value; 3]) -> Values {
        let mut arguments: Vec<Values> = Vec::new();
        for (index, part) in body.tile.parts().enumerate() {
            let mut all: Values = smallvec![];
            for (place, input) in Input::ALL.into_iter().enumerate() {
                all.push(if body.uses_parameter(place) { self.input(input, run, at, part, index) } else { at[0] });
            }
            all.extend(run.received.iter().copied());
            arguments.push(all);
        }
        let along = body.tile.along;
        let argument =
            |_: &mut Output, index: usize, part: Part| arguments[usize::from(part.across * along + part.along)][index];
        Widener::new(&mut self.out, self.callees, body, &self.handovers).run(argument, false)
    }

    fn input(&mut self, input: Input, run: &RegionRun, at: [Value; 3], part: Part, index: usize) -> Value {
        let lanes = self.scratch.lanes;
        let position = |this: &mut Self, axis: usize| {
            this.compute_with(Binary::Add, at[axis], [lanes * u64::from(part.along), part.across.into(), 0][axis])
        };
        match input {
            Input::Record => self.out.record.expect("this is the kernel's function"),
            Input::LocalMemory => self.local_memory,
            Input::PrivateStart => self.private[0],
            Input::PrivateEnd => self.private[1],
            Input::Lane => self.out.constant(Type::I32, 0),
            Input::Position(axis) => position(self, axis),
            Input::Group(dim) => run.group[dim],
            Input::Filled => {
                let x = position(self, 0);
                let left = self.compute(Binary::Sub, run.bounds.end[0], x);
                let filled = self.compute_with(Binary::UMin, left, lanes);
                self.out.b().cast(Cast::Trunc, Type::I32, filled)
            }
            Input::Frame if self.is_cut() && !self.scratch.per_group => {
                let x = position(self, 0);
                let items = self.compute(Binary::Sub, x, run.bounds.start[0]);
                let bytes = self.compute_with(Binary::Mul, items, self.scratch.frame_bytes);
                self.out.b().ptr_add(self.private[0], bytes)
            }
            Input::Frame if self.is_cut() => {
                let [row, rows, _] = run.bounds.end;
                let row = self.round_up(row, lanes);
                let planes = self.compute(Binary::Mul, at[2], rows);
                let y = self.compute(Binary::Add, planes, at[1]);
                let before = self.compute(Binary::Mul, y, row);
                let first = self.compute(Binary::Add, before, at[0]);
                let down = self.compute_with(Binary::Mul, row, part.across.into());
                let within = self.compute_with(Binary::Add, down, lanes * u64::from(part.along));
                [first, within].into_iter().fold(self.private[0], |frame, items| {
                    let bytes = self.compute_with(Binary::Mul, items, self.scratch.frame_bytes);
                    self.out.b().ptr_add(frame, bytes)
                })
            }
            Input::Frame => {
                self.out.b().offset(self.private[0], (index as u64 * lanes * self.scratch.frame_bytes) as i64)
            }
        }
    }
}
