//! Moves neighbouring elements as blocks, and shuffles them between the order of memory and that of lanes.
//!
//! Where lanes are a few elements apart, rising or falling, the whole stretch moves as vectors (*dense*); an access that
//! is only likely to be so tests it first. Where they are far apart or anywhere, each lane moves its own short row,
//! and the rows are transposed.

use ochre_ir::analysis::Spread;
use ochre_ir::analysis::neighbours::{self, Member, moved_type};
use ochre_ir::{Access, Binary, Block, Cast, Effort, Op, Optimization, Type, Value, Values};
use rustc_hash::FxHashMap;

use super::gather::{gather, gather_bytes};
use super::memory::cached;
use super::{Mask, Widener};
use crate::explain::remark::Form;
use crate::lower::bits::{from_bits, to_bits};
use crate::schedule::Part;
use crate::widen::output::flat;

enum Transfer {
    /// With the bytes from lane to lane.
    Dense(Vec<Member>, i64),
    Rows(Vec<Member>),
}

/// What happens at the place of one access.
#[derive(Default)]
struct Site {
    /// A transfer here or elsewhere makes the access.
    taken: bool,
    /// The transfers of the group that this is the anchor of, with their base.
    transfers: Vec<(Value, Transfer)>,
}

/// The accesses of a block that move together.
#[derive(Default)]
pub(super) struct Grouped {
    sites: FxHashMap<Value, Site>,
}

impl Widener<'_> {
    /// The bytes between the lanes, if `members` neighbours at this address are best moved with the whole stretch.
    pub(super) fn dense_step(&self, address: Value, size: i64, members: usize) -> Option<i64> {
        let most = if members == 1 { 4 } else { 3 * members as u64 }.min(self.tile.lanes.into());
        let guess = || self.likely_step(address).filter(|_| self.out.effort == Effort::Full);
        let step = self.shapes[address].step().or_else(guess)?;
        let is_dense = step % size == 0 && (2..=most).contains(&(step / size).unsigned_abs());
        (is_dense && self.out.allows(Optimization::BlockAccesses)).then_some(step)
    }

    pub(super) fn plan_blocks(&self, block: Block) -> Grouped {
        let mut grouped = Grouped::default();
        if self.tile.lanes == 1 || !self.out.allows(Optimization::BlockAccesses) {
            return grouped;
        }
        let wanted =
            |base: Value, size: i64| self.shapes[base].step().is_none_or(|step| step.unsigned_abs() > size as u64);
        for group in neighbours::find(self.source, block, wanted) {
            let mut transfers = Vec::new();
            let aligned =
                group.members.iter().all(|member| (member.offset - group.members[0].offset) % group.size == 0);
            let covers = |step: i64| step.abs() == group.members.len() as i64 * group.size;
            if aligned
                && let Some(step) = self.dense_step(group.base, group.size, group.members.len())
                && (!group.stores || self.out.machine.mask_registers || covers(step))
            {
                let mut rest = &group.members[..];
                while let Some(first) = rest.first() {
                    let (window, after) =
                        rest.split_at(rest.partition_point(|member| member.offset < first.offset + step.abs()));
                    transfers.push(Transfer::Dense(window.to_vec(), step));
                    rest = after;
                }
            } else {
                let rows = self.rows(&group.members, group.size, group.stores);
                transfers.extend(rows.into_iter().map(|row| Transfer::Rows(row.to_vec())));
            }
            for Transfer::Dense(members, _) | Transfer::Rows(members) in &transfers {
                members.iter().for_each(|member| grouped.sites.entry(member.instruction).or_default().taken = true);
            }
            let transfers = transfers.into_iter().map(|transfer| (group.base, transfer));
            grouped.sites.entry(group.anchor).or_default().transfers.extend(transfers);
        }
        grouped
    }

    /// The short runs of members that each lane can move at one go.
    fn rows<'m>(&self, members: &'m [Member], size: i64, stores: bool) -> Vec<&'m [Member]> {
        if size == 1 && !stores && self.out.machine.gathers {
            let runs = members.chunk_by(|a, b| b.offset - a.offset == 1);
            return runs.flat_map(|run| run.chunks(4)).filter(|row| row.len() > 1).collect();
        }
        let (longest, mut rows) =
            ((i64::from(self.out.machine.shuffle_bytes) / size).min(self.tile.lanes.into()) as usize, Vec::new());
        for mut run in members.chunk_by(|a, b| size >= 4 && b.offset - a.offset == size) {
            while run.len() > 1 {
                // Three elements of an aligned four are read with the fourth.
                let padded = !stores && run.len() == 3 && longest == 4 && run[0].access.align() >= 16;
                let (row, after) = run.split_at(if padded { 3 } else { 1 << run.len().min(longest).ilog2() });
                rows.push(row);
                run = after;
            }
        }
        rows
    }

    /// Returns whether the instruction has been dealt with.
    pub(super) fn widen_with_neighbours(&mut self, grouped: &Grouped, instruction: Value) -> bool {
        let Some(Site { taken, transfers }) = grouped.sites.get(&instruction) else { return false };
        let stores = self.source[instruction].op.writes_memory();
        for (base, transfer) in transfers {
            if let Transfer::Rows(members) = transfer {
                self.remark_all(members, Form::Rows);
            }
            match transfer {
                Transfer::Rows(members) if stores => self.store_rows(*base, members),
                Transfer::Rows(members) => self.load_rows(*base, members),
                Transfer::Dense(members, step) if stores => self.store_dense(*base, *step, members),
                Transfer::Dense(members, step) => self.load_dense(*base, *step, members),
            }
        }
        *taken
    }

    pub(super) fn load_dense(&mut self, base: Value, step: i64, members: &[Member]) {
        let (dense, access) = (self.dense(step, members), members[0].access);
        self.remark_all(members, if self.shapes[base].is_varying() { Form::Tested } else { dense.form() });
        self.load_members(base, members, |this, part, mask| {
            if !this.shapes[base].is_varying() {
                let first = this.scalar(base, part);
                return this.load_columns(&dense, first, mask, access);
            }
            let (at, lanes) = (this.indexed(base, part), this.mask_vector(mask));
            let (in_order, first) = this.test_order(at, step, lanes);
            let columns = this.either(in_order, |this, in_order| match in_order {
                true => this.load_columns(&dense, first, mask, access).into(),
                false => this.load_apart(base, members, part, mask),
            });
            columns.to_vec()
        });
    }

    /// Each member's vector, wherever the lanes are.
    fn load_apart(&mut self, base: Value, members: &[Member], part: Part, mask: Mask) -> Values {
        let (ty, mut from_rows) = (self.block_type(members), FxHashMap::default());
        for row in self.rows(members, ty.lane().bytes() as i64, false) {
            from_rows.extend(row.iter().map(|member| member.offset).zip(self.load_row(base, row, ty, part, mask)));
        }
        let (at, lanes) = (self.indexed(base, part), self.mask_vector(mask));
        let mut gathered = |member: &Member| {
            let base = self.out.b().offset(at.base, member.offset);
            gather(self.out, ty, at.with_base(base), lanes, member.access)
        };
        members.iter().map(|member| from_rows.remove(&member.offset).unwrap_or_else(|| gathered(member))).collect()
    }

    /// Each member's vector, given the address of lane 0.
    fn load_columns(&mut self, dense: &Dense, first: Value, mask: Mask, access: Access) -> Vec<Value> {
        let (lowest, mask) = self.in_memory_order(dense, first, mask);
        let access = if dense.falls { cached(access) } else { access };
        let vectors = (0..dense.factor).map(|index| {
            // Unmasked, the last vector ends at the last element wanted, since memory may end there too.
            let is_last = index + 1 == dense.factor && !matches!(mask, Mask::Lanes(_));
            let early = if is_last { dense.factor - 1 - dense.columns[dense.columns.len() - 1] } else { 0 };
            let (address, mask) = self.dense_vector(dense, lowest, index, early, mask, false);
            let loaded = self.load_run(dense.ty, address, mask, access);
            let last = dense.lanes - 1;
            if early == 0 {
                loaded
            } else {
                self.out.shuffle(loaded, loaded, dense.ty.lanes, |lane| last.min(lane + early))
            }
        });
        let (vectors, mut halves): (Vec<Value>, _) = (vectors.collect(), FxHashMap::default());
        let column = |&column: &u64| {
            let column = self.column(&vectors, column, &mut halves);
            if dense.falls { self.reverse(column) } else { column }
        };
        dense.columns.iter().map(column).collect()
    }

    pub(super) fn store_dense(&mut self, base: Value, step: i64, members: &[Member]) {
        let (dense, access) = (self.dense(step, members), members[0].access);
        self.remark_all(members, if self.shapes[base].is_varying() { Form::Tested } else { dense.form() });
        self.store_members(base, members, |this, part, mask, values| {
            if !this.shapes[base].is_varying() {
                let first = this.scalar(base, part);
                return this.store_columns(&dense, first, mask, access, values);
            }
            let (at, lanes) = (this.indexed(base, part), this.mask_vector(mask));
            let (in_order, first) = this.test_order(at, step, lanes);
            this.either(in_order, |this, in_order| {
                match in_order {
                    true => this.store_columns(&dense, first, mask, access, values.clone()),
                    false => this.store_apart(base, members, part, mask, &values),
                }
                Values::new()
            });
        });
    }

    /// Stores each member's vector, wherever the lanes are.
    fn store_apart(&mut self, base: Value, members: &[Member], part: Part, mask: Mask, values: &[Value]) {
        let size = self.block_type(members).lane().bytes() as i64;
        let mut left: FxHashMap<_, _> = members.iter().map(|member| member.offset).zip(values).collect();
        for row in self.rows(members, size, true) {
            let values = row.iter().filter_map(|member| left.remove(&member.offset)).copied().collect();
            self.store_row(base, row, part, mask, values);
        }
        let (at, lanes) = (self.indexed(base, part), self.mask_vector(mask));
        for member in members {
            if let Some(&&vector) = left.get(&member.offset) {
                let base = self.out.b().offset(at.base, member.offset);
                let op = Op::Scatter { scale: at.scale, access: cached(member.access) };
                self.out.b().emit(op, Type::VOID, &[base, at.index, vector, lanes]);
            }
        }
    }

    /// Stores each member's vector, given the address of lane 0.
    fn store_columns(&mut self, dense: &Dense, first: Value, mask: Mask, access: Access, mut values: Vec<Value>) {
        let (lowest, mask) = self.in_memory_order(dense, first, mask);
        values.iter_mut().filter(|_| dense.falls).for_each(|value| *value = self.reverse(*value));
        let held = |column: u64| values[dense.columns.iter().position(|&own| own == column).unwrap_or(0)];
        let (columns, gaps) = ((0..dense.factor).map(held).collect(), values.len() as u64 != dense.factor);
        for (index, vector) in (0..).zip(self.interleave(columns)) {
            let (address, mask) = self.dense_vector(dense, lowest, index, 0, mask, gaps);
            self.store_run(address, vector, mask, access);
        }
    }

    fn remark_all(&self, members: &[Member], form: Form) {
        members.iter().for_each(|member| self.remark(member.instruction, form));
    }

    fn dense(&self, step: i64, members: &[Member]) -> Dense {
        let ty = self.block_type(members);
        let (size, offset) = (ty.lane().bytes() as i64, members[0].offset);
        let columns = members.iter().map(|member| ((member.offset - offset) / size) as u64).collect();
        Dense { ty, lanes: ty.lanes.into(), factor: (step / size).unsigned_abs(), falls: step < 0, offset, columns }
    }

    /// The lowest of the lanes' addresses, and the mask from there up.
    fn in_memory_order(&mut self, dense: &Dense, first: Value, mask: Mask) -> (Value, Mask) {
        let step = dense.factor * dense.ty.lane().bytes();
        if dense.falls { self.reversed(first, mask, step as i64) } else { (first, mask) }
    }

    /// The address and mask of one of a stretch's vectors, taken `early` elements before its place.
    fn dense_vector(
        &mut self,
        dense: &Dense,
        first: Value,
        index: u64,
        early: u64,
        mask: Mask,
        gaps: bool,
    ) -> (Value, Mask) {
        let element = |lane: u64| index * dense.lanes + lane;
        let bytes = (element(0) - early) * dense.ty.lane().bytes();
        let address = self.out.b().offset(first, dense.offset + bytes as i64);
        if !gaps && !matches!(mask, Mask::Lanes(_)) {
            return (address, mask);
        }
        let wanted = |lane: u64| dense.columns.contains(&(element(lane) % dense.factor)).into();
        let wanted = self.out.vector_constant(Type::BOOL.with_lanes(dense.ty.lanes), wanted);
        if mask == Mask::All {
            return (address, Mask::Lanes(wanted));
        }
        let lanes = self.mask_vector(mask);
        let spread = self.out.shuffle(lanes, lanes, dense.ty.lanes, |lane| element(lane) / dense.factor);
        (address, Mask::Lanes(self.out.b().binary(Binary::And, spread, wanted)))
    }

    fn load_rows(&mut self, base: Value, members: &[Member]) {
        let ty = self.block_type(members);
        self.load_members(base, members, |this, part, mask| this.load_row(base, members, ty, part, mask));
    }

    fn load_row(&mut self, base: Value, members: &[Member], ty: Type, part: Part, mask: Mask) -> Vec<Value> {
        if ty.lane() == Type::I8 {
            let (at, lanes) = (self.indexed(base, part), self.mask_vector(mask));
            let at = at.with_base(self.out.b().offset(at.base, members[0].offset));
            return gather_bytes(self.out, members.len() as u64, at, lanes, members[0].access);
        }
        let (addresses, length) =
            (self.lane_addresses(base, members[0].offset, part, mask), members.len().next_power_of_two());
        let row_type = ty.with_lanes(length as u16);
        let rows: Vec<Value> = addresses.iter().map(|&at| self.out.b().load(row_type, at, members[0].access)).collect();
        let stacked =
            (0..length).map(|first| self.concatenate(rows.iter().copied().skip(first).step_by(length).collect()));
        let stacked = stacked.collect();
        self.transpose(stacked)
    }

    fn store_rows(&mut self, base: Value, members: &[Member]) {
        self.store_members(base, members, |this, part, mask, values| this.store_row(base, members, part, mask, values));
    }

    fn store_row(&mut self, base: Value, members: &[Member], part: Part, mask: Mask, values: Vec<Value>) {
        let length = members.len();
        let (addresses, stacked) = (self.lane_addresses(base, members[0].offset, part, mask), self.transpose(values));
        for (lane, address) in addresses.into_iter().enumerate() {
            let (vector, start) = (stacked[lane % length], (lane / length * length) as u64);
            let row = self.out.shuffle(vector, vector, length as u16, |at| start + at);
            self.out.b().store(address, row, cached(members[0].access));
        }
    }

    /// Members may mix integers, floats and pointers of one size. All move as the first one's type, or as its bits.
    fn block_type(&self, members: &[Member]) -> Type {
        let ty = moved_type(self.source, members[0].instruction);
        if ty.is_float() { ty } else { Type::int(ty.bits()) }.with_lanes(self.tile.lanes)
    }

    fn retype(&mut self, vector: Value, ty: Type) -> Value {
        let from = self.out.ty(vector);
        if from == ty {
            vector
        } else if from.space().is_none() && ty.space().is_none() {
            self.out.b().cast(Cast::Bits, ty, vector)
        } else {
            let bits = to_bits(&mut self.out.b(), vector);
            from_bits(&mut self.out.b(), bits, ty)
        }
    }

    fn load_members(
        &mut self,
        base: Value,
        members: &[Member],
        mut load: impl FnMut(&mut Self, Part, Mask) -> Vec<Value>,
    ) {
        let axes = self.shapes[base].axes;
        let parts = self.tile.on(axes).parts().map(|part| {
            let mask = self.mask(members[0].instruction, axes, part);
            load(self, part, mask)
        });
        let parts: Vec<Vec<Value>> = parts.collect();
        for (index, member) in members.iter().enumerate() {
            let ty = flat(self.source.ty(member.instruction)).with_lanes(self.tile.lanes);
            self.define(member.instruction, |this, part| this.retype(parts[this.tile.index(axes, part)][index], ty));
        }
    }

    fn store_members(
        &mut self,
        base: Value,
        members: &[Member],
        mut store: impl FnMut(&mut Self, Part, Mask, Vec<Value>),
    ) {
        let ty = self.block_type(members);
        let axes = members.iter().fold(Spread::NONE, |all, member| all | self.axes_of_arguments(member.instruction));
        for part in self.tile.on(axes | self.shapes[base].axes).parts() {
            let mask = self.mask(members[0].instruction, axes, part);
            let values = members.iter().map(|member| {
                let vector = self.vector(self.source[member.instruction].args[1], part);
                self.retype(vector, ty)
            });
            let values = values.collect();
            store(self, part, mask, values);
        }
    }
}

/// A stretch of `factor` vectors, in which each lane has `factor` elements in turn.
struct Dense {
    ty: Type,
    lanes: u64,
    factor: u64,
    /// The last lane comes first.
    falls: bool,
    /// The bytes from the base to the stretch.
    offset: i64,
    /// Which of a lane's elements each member is, in rising order.
    columns: Vec<u64>,
}

impl Dense {
    fn form(&self) -> Form {
        Form::Dense(self.columns.len() as u64 * self.ty.lane().bytes())
    }
}
