//! What the work-items of a group do together: barriers, writes to shared memory, and group functions.

use super::memory::{Home, Tile};
use super::{Exits, Feature, Generator, Node, Ty};
use crate::element::Element;

fn barrier_for(tile: &Tile) -> &'static str {
    if tile.home == Home::Global { "barrier(CLK_GLOBAL_MEM_FENCE);" } else { "barrier(CLK_LOCAL_MEM_FENCE);" }
}

impl Generator {
    fn tile(&mut self) -> Option<Tile> {
        self.rng.choice(&self.buffers.tiles).filter(|_| self.scope.together).cloned()
    }

    /// Gives every cell of a tile a value.
    pub(super) fn fill(tile: &Tile) -> String {
        let Tile { name, ty, length, .. } = tile;
        let (lane, barrier) = (ty.lane(), barrier_for(tile));
        format!("for (int k = lid; k < {length}; k += group_size) {name}[k] = ({ty})(({lane})(k * 3));\n{barrier}\n")
    }

    pub(super) fn barrier(&mut self) -> Option<Node> {
        let tile = self.tile()?;
        if self.has(Feature::Orders) && self.chance(50) {
            let scope = self.pick(&["work_group", "device"]);
            return Some(Node::statement(
                format!("work_group_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_{scope});"),
                [],
            ));
        }
        Some(Node::statement(barrier_for(&tile), []))
    }

    /// Between two barriers, the work-items write one tile, each cell by one of them or by atomics, and read none.
    pub(super) fn phase(&mut self) -> Option<Node> {
        let tile = self.tile()?;
        let (name, ty, size) = (&tile.name, tile.ty, self.range.group_size());
        let assign = self.pick(&["=", "=", if ty.is_float() { "+=" } else { "^=" }]);
        let write = match self.rng.u32(..11) {
            0 => format!("{name}[{} - lid] {assign} $;", tile.length - 1),
            1 => format!("{name}[(lid + {}) % {size}] {assign} $;", self.rng.u64(1..9)),
            2 if tile.length >= 2 * size => format!("{name}[2 * lid + 1] {assign} $;"),
            3 => {
                format!("if (lid == {}) {name}[{}] {assign} $;", self.pick(&[0, size - 1]), self.rng.u64(..tile.length))
            }
            4 => format!("for (int k = lid; k < {}; k += group_size) {name}[k] {assign} $;", tile.length),
            8 if tile.length.is_power_of_two() => format!("{name}[lid ^ (few * 3 % {})] {assign} $;", tile.length),
            9 if tile.length >= 2 * size && self.has(Feature::PointerLoops) => {
                let pointer = format!("{} {ty} *", if tile.home == Home::Global { "global" } else { "local" });
                let rounds =
                    self.pick(&["w != row + lid % 2;) *--w", "w > row + (lid & 1);) *--w", "row < w;) *row++"]);
                format!("for ({pointer}row = {name} + 2 * lid, *w = row + 2; {rounds} {assign} $;")
            }
            5..8 if ty == Ty::UINT && self.has(Feature::Atomics) => {
                let (function, cell) = (self.pick(&["add", "add", "xor", "max"]), self.pick(&["0", "h", "lid / 3"]));
                format!("atomic_{function}(&{name}[{cell} % {}], $);", tile.length)
            }
            _ => format!("{name}[lid] {assign} $;"),
        };
        let write = if self.chance(30) { format!("if (lid < {}) {write}", self.bounded(true).text) } else { write };
        let band = self.chance(25).then(|| self.banded(&write, ty));
        let body = self.nested(|g| {
            if band.is_some() {
                return Node::block(Vec::from_iter(band));
            }
            (g.scope.together, g.scope.reads_shared, g.scope.exits) = (false, false, Exits::default());
            g.scope.shared_write = Some((write, ty));
            let first = if g.chance(70) { g.write_shared() } else { None };
            let rest = (first.is_none() || g.chance(30)).then(|| g.block(2));
            Node::block(first.into_iter().chain(rest).collect())
        });
        let barrier = barrier_for(&tile);
        let read = self.index(tile.length, false, 1);
        let read = self.adapt(Ty::UINT, ty, Node::fixed(format!("{name}[$]"), [read]));
        let phase = Node::indivisible(format!("{barrier}\n${barrier}"), [body]);
        Some(Node::block(vec![phase, Node::statement("h = h * 31 + $;", [read])]))
    }

    /// A write that is the same in all groups of a row or column, as a tiled product's are.
    fn banded(&mut self, write: &str, ty: Ty) -> Node {
        let [by_value, by_guard] =
            [(); 2].map(|()| format!("get_group_id({})", self.rng.usize(..self.range.dimensions)));
        let value = format!("({ty})(({})((lid + 5 * {by_value}) % 64))", ty.lane());
        let guard = if self.chance(40) { format!("if ((lid + {by_guard}) % 3) ") } else { String::new() };
        Node::statement(guard + &write.replace('$', &value), [])
    }

    pub(super) fn write_shared(&mut self) -> Option<Node> {
        let (text, ty) = self.scope.shared_write.clone()?;
        Some(Node::statement(text, [self.expression(ty, false, 2)]))
    }

    /// Copies a stretch of the first input into a tile.
    pub(super) fn group_copy(&mut self) -> Option<Node> {
        let (tile, start) = (self.tile().filter(|_| !self.has(Feature::EarlyReturns))?, self.bounded(true));
        let (count, input) = (self.rng.u64(1..=tile.length), &mut self.buffers.inputs[0]);
        let fits = tile.home != Home::Global && input.ty == tile.ty && input.space != "constant";
        fits.then(|| input.length = input.length.max(start.most + count))?;
        let copy = format!("async_work_group_copy({}, {} + {}, {count}, 0)", tile.name, input.name, start.text);
        let barrier = barrier_for(&tile);
        Some(Node::statement(
            format!("{{\n{barrier}\nevent_t done = {copy};\nwait_group_events(1, &done);\n{barrier}\n}}"),
            [],
        ))
    }

    pub(super) fn tree_reduction(&mut self) -> Option<Node> {
        let tile = self.tile()?;
        let (name, barrier, assign) = (&tile.name, barrier_for(&tile), if tile.ty.is_float() { "+=" } else { "^=" });
        let half = self.range.group_size().next_power_of_two() / 2;
        let (rounds, guard) = match self.rng.u32(..3) {
            0 => (format!("uint gap = {half}; gap > 0; gap >>= 1"), "lid < gap && lid + gap < group_size"),
            1 => ("int gap = group_size / 2; gap > 0; gap /= 2".to_owned(), "lid < gap"),
            _ => {
                ("int gap = 1; gap < group_size; gap *= 2".to_owned(), "lid % (2 * gap) == 0 && lid + gap < group_size")
            }
        };
        let step = match self.rng.u32(..4) {
            // A step of a sorting network.
            0 => format!(
                "uint other = lid ^ gap;\nif (other > lid && other < group_size && (lid & 5) != 1) {{\n\
                 {} mine = {name}[lid];\n{name}[lid] = {name}[other];\n{name}[other] {assign} mine;\n}}",
                tile.ty
            ),
            // A step of a scan.
            1 => format!(
                "{0} left = lid >= gap ? {name}[lid - gap] : ({0})0;\n{barrier}\n{name}[lid] {assign} left;",
                tile.ty
            ),
            _ => format!("if ({guard}) {name}[lid] {assign} {name}[lid + gap];"),
        };
        Some(Node::statement(format!("{barrier}\nfor ({rounds}) {{\n{step}\n{barrier}\n}}"), []))
    }

    /// Adds what follows the `@` to the hash.
    fn combine(&mut self, call: &str) -> Node {
        let long = self.has(Feature::LongIntegers) && self.chance(30);
        let ty = Ty::of(if long { Element::ULONG } else { Element::UINT });
        let (ty, call) = match call.contains("_any") || call.contains("_all") {
            true => (Ty::INT, format!("{call} != 0")),
            false => (ty, call.to_owned()),
        };
        let value = if ty == Ty::INT { self.condition(false, 1) } else { self.expression(ty, false, 1) };
        Node::statement(call.replacen('@', "h = h * 31 + (uint)(", 1) + ");", [value])
    }

    pub(super) fn group_function(&mut self) -> Option<Node> {
        self.needs(Feature::GroupFunctions).filter(|()| self.scope.together)?;
        let call = self.pick(&[
            "reduce_add($)",
            "reduce_max($)",
            "scan_inclusive_add($)",
            "scan_exclusive_min($)",
            "broadcast($, get_local_size(0) - 1, 0, 0)",
            "any($)",
            "all($)",
        ]);
        Some(self.combine(&format!("@work_group_{call}")))
    }

    pub(super) fn sub_group_function(&mut self) -> Option<Node> {
        self.needs(Feature::SubGroups).filter(|()| self.scope.together)?;
        let calls = [
            "@sub_group_reduce_add($)",
            "@sub_group_reduce_min($)",
            "@sub_group_scan_inclusive_max($)",
            "@sub_group_scan_exclusive_add($)",
            "@sub_group_broadcast($, get_sub_group_size() - 1)",
            "@sub_group_shuffle($, h % get_sub_group_size())",
            "@sub_group_any($)",
            "@sub_group_all($)",
            "@$ + get_sub_group_id() * 64 + get_sub_group_local_id() + get_num_sub_groups()",
            "if (h & 4) @sub_group_non_uniform_reduce_add($)",
            "if (lid % 3) @sub_group_ballot($ & 1).x",
            "if (h & 2) @sub_group_broadcast_first($)",
        ];
        // On a GPU, the last three involve those work-items that happen to be in step.
        let call = self.pick(&calls[..calls.len() - if self.features.audience.is_cpu() { 0 } else { 3 }]);
        Some(self.combine(call))
    }
}
