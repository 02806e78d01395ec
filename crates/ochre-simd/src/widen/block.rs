//! Moves neighbouring elements as blocks, and shuffles them between the order of memory and that of lanes.
//!
//! Where lanes are a few elements apart, the whole stretch moves as vectors (*dense*). Where they are far apart or
//! anywhere, each lane moves its own short row, and the rows are transposed.

use ochre_ir::{Binary, Block, Cast, Type, Value};
use rustc_hash::FxHashMap;

use super::{Mask, Part, Widener};
use crate::neighbours::{self, Member, moved_type};
use crate::output::flat;
use crate::private::{from_bits, to_bits};
use crate::shape::Spread;

/// The bytes within which x86 shuffles are cheapest.
const ROW_BYTES: i64 = 16;

enum Transfer {
    Dense(Vec<Member>),
    Rows(Vec<Member>),
}

/// What happens at the place of one access.
#[derive(Default)]
struct Place {
    /// A transfer here or elsewhere makes the access.
    taken: bool,
    /// The transfers of the group that this is the anchor of, with their base.
    transfers: Vec<(Value, Transfer)>,
}

/// The accesses of a block that move together.
#[derive(Default)]
pub(super) struct Grouped {
    places: FxHashMap<Value, Place>,
}

impl Widener<'_> {
    /// Whether `members` neighbours at this address are best moved with the whole stretch between the lanes.
    pub(super) fn is_dense(&self, address: Value, size: i64, members: usize) -> bool {
        let most = if members == 1 { 4 } else { 3 * members as i64 }.min(self.tile.lanes.into());
        self.shapes[address].step().is_some_and(|step| step % size == 0 && (2..=most).contains(&(step / size)))
    }

    pub(super) fn plan_blocks(&self, block: Block) -> Grouped {
        let mut grouped = Grouped::default();
        if self.tile.lanes == 1 {
            return grouped;
        }
        let wanted =
            |base: Value, size: i64| self.shapes[base].step().is_none_or(|step| step.unsigned_abs() > size as u64);
        for group in neighbours::find(self.source, block, wanted) {
            let mut transfers = Vec::new();
            let aligned =
                group.members.iter().all(|member| (member.offset - group.members[0].offset) % group.size == 0);
            let covers = |members: usize| self.shapes[group.base].step() == Some(members as i64 * group.size);
            if aligned
                && self.is_dense(group.base, group.size, group.members.len())
                && (!group.stores || self.out.machine.mask_registers || covers(group.members.len()))
            {
                let (step, mut rest) = (self.shapes[group.base].step().expect("it is dense"), &group.members[..]);
                while let Some(first) = rest.first() {
                    let (window, after) =
                        rest.split_at(rest.partition_point(|member| member.offset < first.offset + step));
                    transfers.push(Transfer::Dense(window.to_vec()));
                    rest = after;
                }
            } else if group.size >= 4 {
                let longest = (ROW_BYTES / group.size).min(self.tile.lanes.into()) as usize;
                for mut run in group.runs() {
                    while run.len() > 1 {
                        // Three elements of an aligned four are read with the fourth.
                        let padded = !group.stores && run.len() == 3 && longest == 4 && run[0].access.align() >= 16;
                        let (row, after) = run.split_at(if padded { 3 } else { 1 << run.len().min(longest).ilog2() });
                        transfers.push(Transfer::Rows(row.to_vec()));
                        run = after;
                    }
                }
            }
            for Transfer::Dense(members) | Transfer::Rows(members) in &transfers {
                members.iter().for_each(|member| grouped.places.entry(member.instruction).or_default().taken = true);
            }
            let transfers = transfers.into_iter().map(|transfer| (group.base, transfer));
            grouped.places.entry(group.anchor).or_default().transfers.extend(transfers);
        }
        grouped
    }

    /// Returns whether the instruction has been dealt with.
    pub(super) fn widen_with_neighbours(&mut self, grouped: &Grouped, instruction: Value) -> bool {
        let Some(Place { taken, transfers }) = grouped.places.get(&instruction) else { return false };
        let stores = self.source[instruction].op.writes_memory();
        for (base, transfer) in transfers {
            match transfer {
                Transfer::Rows(members) if stores => self.store_rows(*base, members),
                Transfer::Rows(members) => self.load_rows(*base, members),
                Transfer::Dense(members) if stores => self.store_dense(*base, members),
                Transfer::Dense(members) => self.load_dense(*base, members),
            }
        }
        *taken
    }

    pub(super) fn load_dense(&mut self, base: Value, members: &[Member]) {
        let dense = self.dense(base, members);
        self.load_members(base, members, |this, part, mask| {
            let first = this.scalar(base, part);
            let vectors = (0..dense.factor).map(|index| {
                // Unmasked, the last vector ends at the last element wanted, since memory may end there too.
                let is_last = index + 1 == dense.factor && !matches!(mask, Mask::Lanes(_));
                let early = if is_last { dense.factor - 1 - dense.columns[members.len() - 1] } else { 0 };
                let (address, mask) = this.dense_vector(&dense, first, index, early, mask, false);
                let loaded = this.load_run(dense.ty, address, mask, members[0].access);
                let last = dense.lanes - 1;
                if early == 0 {
                    loaded
                } else {
                    this.out.shuffle(loaded, loaded, dense.ty.lanes, |lane| last.min(lane + early))
                }
            });
            let vectors: Vec<Value> = vectors.collect();
            let mut halves = FxHashMap::default();
            dense.columns.iter().map(|&column| this.column(&vectors, column, &mut halves)).collect()
        });
    }

    pub(super) fn store_dense(&mut self, base: Value, members: &[Member]) {
        let dense = self.dense(base, members);
        self.store_members(base, members, |this, part, mask, values| {
            let held = |column: u64| values[dense.columns.iter().position(|&own| own == column).unwrap_or(0)];
            let (first, columns) = (this.scalar(base, part), (0..dense.factor).map(held).collect());
            let gaps = members.len() as u64 != dense.factor;
            for (index, vector) in (0..).zip(this.interleave(columns)) {
                let (address, mask) = this.dense_vector(&dense, first, index, 0, mask, gaps);
                this.store_run(address, vector, mask, members[0].access);
            }
        });
    }

    fn dense(&self, base: Value, members: &[Member]) -> Dense {
        let ty = self.block_type(members);
        let (size, offset) = (ty.lane().bytes() as i64, members[0].offset);
        let factor = (self.shapes[base].step().expect("it is dense") / size) as u64;
        let columns = members.iter().map(|member| ((member.offset - offset) / size) as u64).collect();
        Dense { ty, lanes: ty.lanes.into(), factor, offset, columns }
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

    /// Every `vectors.len()`-th element from `column` on. Even factors are halved, which columns share.
    fn column(&mut self, vectors: &[Value], column: u64, halves: &mut FxHashMap<(Value, Value, u64), Value>) -> Value {
        let (factor, lanes) = (vectors.len() as u64, self.tile.lanes);
        if factor.is_multiple_of(2) {
            let parity = column % 2;
            let half = vectors.chunks(2).map(|pair| {
                let pick = || self.out.shuffle(pair[0], pair[1], lanes, |lane| 2 * lane + parity);
                *halves.entry((pair[0], pair[1], parity)).or_insert_with(pick)
            });
            let half: Vec<Value> = half.collect();
            return self.column(&half, column / 2, halves);
        }
        let width = u64::from(lanes);
        self.assemble(vectors, |lane| ((lane * factor + column) / width, (lane * factor + column) % width))
    }

    /// The vectors that hold the columns' elements in turn.
    fn interleave(&mut self, columns: Vec<Value>) -> Vec<Value> {
        let (factor, lanes) = (columns.len() as u64, self.tile.lanes);
        let width = u64::from(lanes);
        if factor % 2 == 1 {
            let source = |index: u64, lane: u64| ((index * width + lane) % factor, (index * width + lane) / factor);
            return (0..factor).map(|index| self.assemble(&columns, |lane| source(index, lane))).collect();
        }
        let [even, odd] =
            [0, 1].map(|parity| self.interleave(columns.iter().copied().skip(parity).step_by(2).collect()));
        let zipped = even.into_iter().zip(odd).flat_map(|(even, odd)| {
            [0, width / 2].map(|start| self.out.shuffle(even, odd, lanes, |lane| start + lane / 2 + lane % 2 * width))
        });
        zipped.collect()
    }

    /// The vector whose lane `i` is, with `(j, k) = source(i)`, lane `k` of `vectors[j]`.
    fn assemble(&mut self, vectors: &[Value], source: impl Fn(u64) -> (u64, u64)) -> Value {
        let (lanes, width) = (self.tile.lanes, u64::from(self.tile.lanes));
        let mut needed: Vec<u64> = (0..width).map(|lane| source(lane).0).collect();
        needed.sort_unstable();
        needed.dedup();
        let mut all = vectors[needed[0] as usize];
        if vectors.len() > 1 {
            all = self.out.shuffle(all, all, lanes, |lane| source(lane).1);
        }
        for &next in &needed[1..] {
            let pick = |lane: u64| if source(lane).0 == next { width + source(lane).1 } else { lane };
            all = self.out.shuffle(all, vectors[next as usize], lanes, pick);
        }
        all
    }

    fn load_rows(&mut self, base: Value, members: &[Member]) {
        let (ty, length) = (self.block_type(members), members.len().next_power_of_two());
        self.load_members(base, members, |this, part, mask| {
            let addresses = this.lane_addresses(base, members[0].offset, part, mask);
            let row_type = ty.with_lanes(length as u16);
            let rows: Vec<Value> =
                addresses.iter().map(|&at| this.out.b().load(row_type, at, members[0].access)).collect();
            let stacked =
                (0..length).map(|first| this.concatenate(rows.iter().copied().skip(first).step_by(length).collect()));
            let stacked = stacked.collect();
            this.transpose(stacked)
        });
    }

    fn store_rows(&mut self, base: Value, members: &[Member]) {
        let length = members.len();
        self.store_members(base, members, |this, part, mask, values| {
            let (addresses, stacked) =
                (this.lane_addresses(base, members[0].offset, part, mask), this.transpose(values));
            for (lane, address) in addresses.into_iter().enumerate() {
                let (vector, start) = (stacked[lane % length], (lane / length * length) as u64);
                let row = this.out.shuffle(vector, vector, length as u16, |at| start + at);
                this.out.b().store(address, row, super::memory::cached(members[0].access));
            }
        });
    }

    fn concatenate(&mut self, mut pieces: Vec<Value>) -> Value {
        while pieces.len() > 1 {
            let lanes = 2 * self.out.ty(pieces[0]).lanes;
            pieces = pieces.chunks(2).map(|pair| self.out.shuffle(pair[0], pair[1], lanes, |lane| lane)).collect();
        }
        pieces[0]
    }

    /// Transposes each square that the same `vectors.len()` lanes of the vectors make.
    fn transpose(&mut self, mut vectors: Vec<Value>) -> Vec<Value> {
        let (side, lanes) = (vectors.len() as u64, self.tile.lanes);
        for _ in 0..side.ilog2() {
            let (low, high) = vectors.split_at(vectors.len() / 2);
            let zipped = low.iter().zip(high).flat_map(|(&a, &b)| {
                let pick =
                    |start: u64, lane: u64| lane / side * side + start + lane % side / 2 + lane % 2 * u64::from(lanes);
                [0, side / 2].map(|start| self.out.shuffle(a, b, lanes, |lane| pick(start, lane)))
            });
            vectors = zipped.collect();
        }
        vectors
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
    /// The bytes from the base to the stretch.
    offset: i64,
    /// Which of a lane's elements each member is, in rising order.
    columns: Vec<u64>,
}
