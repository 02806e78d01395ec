//! The range, the parameters, and the outline of the kernel and its file.

use fastrand::Rng;

use super::aggregate::{CATALOGUE, MIXED_WORDS, STRUCTS};
use super::memory::{COUNTS, Home};
use super::{Bounded, Exits, Feature, Generator, Node, Scope, Ty, Variable};
use crate::element::Element;

pub(super) struct Range {
    dimensions: usize,
    global: [u64; 3],
    local: [u64; 3],
    offset: [u64; 3],
    /// The last dimension has the long rows, and counts fastest in `gid` and `lid`.
    transposed: bool,
    /// How many values `gid` takes: the work-items, or more in a grid-stride loop.
    pub owners: u64,
    /// The values of the arguments `count` and `few`.
    count: u64,
    few: u64,
    /// The type of `gid` and `lid`.
    id_type: &'static str,
}

impl Range {
    pub fn random(rng: &mut Rng, features: &[Feature]) -> Range {
        const ROWS: [u64; 18] = [1, 2, 3, 4, 5, 7, 8, 8, 12, 16, 16, 17, 24, 32, 32, 37, 64, 100];
        const LONG_ROWS: [u64; 12] = [1, 8, 16, 16, 16, 32, 32, 48, 64, 70, 128, 256];
        let large = features.contains(&Feature::LargeRange);
        let (rows, most_in_group, most_items) = if large { (&LONG_ROWS[..], 256, 1600) } else { (&ROWS[..], 128, 320) };
        let dimensions = [1, 1, 1, 2, 2, 2, 3][rng.usize(..7)];
        let (mut global, mut local, mut offset) = ([1; 3], [1; 3], [0; 3]);
        for dim in 0..dimensions {
            let before = global.iter().product::<u64>();
            let room = (most_in_group / local.iter().product::<u64>()).min(most_items / before).max(1);
            let sizes = if dim == 0 { rows } else { &[1, 2, 2, 3, 4, 4, 8, 16] };
            local[dim] = sizes[rng.usize(..sizes.len())].min(room);
            let row = if large { [1300, 140, 70] } else { [70, 35, 20] }[dimensions - 1];
            let most = if dim == 0 { row / local[dim] } else { 0 }.max(if large && dim == 0 { 2 } else { 4 });
            let groups = rng.u64(1..=most).min(most_items / before / local[dim]).max(1);
            global[dim] = groups * local[dim];
            if features.contains(&Feature::RaggedEdges) {
                global[dim] += rng.u64(..local[dim]);
            }
            if features.contains(&Feature::Offsets) {
                offset[dim] = [0, 1, 5, 16, 40, (1 << 31) - 3, (1 << 32) - 7][rng.usize(..7)];
            }
        }
        let owners = global.iter().product();
        let (count, few) = (rng.u64(owners / 2..owners + 3), rng.u64(..8));
        let id_type = ["int", "int", "uint", "size_t"][rng.usize(..4)];
        let is_too_deep_for_a_gpu = features.contains(&Feature::Reproducible) && dimensions == 3 && local[0] > 64;
        let transposed = !features.contains(&Feature::SubGroups) && rng.u32(..3) == 0 && !is_too_deep_for_a_gpu;
        for sizes in [&mut global, &mut local, &mut offset].into_iter().filter(|_| transposed) {
            sizes[..dimensions].reverse();
        }
        Range { dimensions, global, local, offset, transposed, owners, count, few, id_type }
    }

    pub fn items(&self) -> u64 {
        self.global.iter().product()
    }

    pub fn group_size(&self) -> u64 {
        self.local.iter().product()
    }

    pub fn smallest_group(&self) -> u64 {
        (0..3).map(|dim| (self.global[dim] - 1) % self.local[dim] + 1).product()
    }

    fn groups(&self) -> u64 {
        (0..3).map(|dim| self.global[dim].div_ceil(self.local[dim])).product()
    }

    /// The linear form of an id, such as `x + width * y`. Each text has a `#` for the dimension.
    fn linear(&self, id: &str, size: &str) -> String {
        let place = |dim: usize| if self.transposed { self.dimensions - 1 - dim } else { dim };
        let at = |text: &str, dim: usize| text.replace('#', &place(dim).to_string());
        let outer = |inner, dim| format!("{} + {} * ({inner})", at(id, dim), at(size, dim));
        (0..self.dimensions - 1).rev().fold(at(id, self.dimensions - 1), outer)
    }

    fn product(&self, function: &str) -> String {
        (0..self.dimensions).map(|dim| format!("{function}({dim})")).collect::<Vec<_>>().join(" * ")
    }

    fn directive(&self) -> String {
        let list = |sizes: [u64; 3]| sizes[..self.dimensions].iter().map(u64::to_string).collect::<Vec<_>>().join(",");
        format!("global={} local={} offset={}", list(self.global), list(self.local), list(self.offset))
    }
}

/// A parameter of the kernel, or a local variable that helpers are handed as if it were one.
struct Parameter {
    /// What comes before the name.
    ty: String,
    name: String,
    /// As a `run` directive gives it. A local variable has none.
    value: Option<String>,
}

impl Generator {
    /// Makes the ids, arguments and buffers known to the scope.
    pub(super) fn enter_context(&mut self) {
        let range = &self.range;
        let counters = &mut self.scope.counters;
        counters.extend([Bounded::new("count", range.count, true), Bounded::new("few", range.few, true)]);
        for dim in 0..range.dimensions {
            let (global, local, offset) = (range.global[dim], range.local[dim], range.offset[dim]);
            let id = |name: &str| format!("({})get_{name}({dim})", range.id_type);
            counters.push(Bounded::new(id("group_id"), global.div_ceil(local) - 1, true));
            counters.push(Bounded::new(id("local_size"), local, true));
            counters.push(Bounded::new(id("local_id"), local - 1, false));
            if offset < 100 {
                counters.push(Bounded::new(id("global_id"), offset + global - 1, false));
            }
        }
        counters
            .extend([Bounded::new("lid", range.group_size() - 1, false), Bounded::new("gid", range.owners - 1, false)]);
        for (name, element) in [("word", Element::UINT), ("wide", Element::LONG), ("real", Element::FLOAT)] {
            if element != Element::FLOAT || self.has(Feature::Floats) {
                let (text, ty) = (name.to_owned(), Ty::of(element));
                self.scope.variables.push(Variable { text, ty, length: None, uniform: true, writable: false });
            }
        }
        let (text, length) = ("table".to_owned(), Some(7));
        self.scope.variables.push(Variable { text, ty: Ty::UINT, length, uniform: true, writable: false });
        self.scope.has_memory = true;
    }

    fn parameters(&mut self) -> Vec<Parameter> {
        let mut list = Vec::new();
        let mut add = |ty: String, name: &str, value| list.push(Parameter { ty, name: name.to_owned(), value });
        let random = |ty: Ty, length: u64| Some(format!("random({})", ty.stride() * length));
        add("global uint *".to_owned(), "out", random(Ty::UINT, self.range.owners));
        for input in &self.buffers.inputs {
            add(format!("{} {} *", input.space, input.ty), &input.name, random(input.ty, input.length));
        }
        for owned in &self.buffers.owned {
            add(format!("global {} *", owned.ty), &owned.name, random(owned.ty, owned.cells * self.range.owners));
            if let Some(alias) = &owned.alias {
                add(format!("global {} *", owned.ty), alias, Some(format!("same({})", owned.name)));
            }
        }
        for tile in &self.buffers.tiles {
            let bytes = tile.length * tile.ty.stride() * tile.ty.element.size() as u64;
            let (space, value) = match tile.home {
                Home::LocalVariable => ("local", None),
                Home::LocalArgument => ("local", Some(format!("local({bytes})"))),
                Home::Global => ("global", random(tile.ty, tile.length * self.range.groups())),
            };
            add(format!("{space} {} *", tile.ty), &tile.name, value);
        }
        if self.has(Feature::Structs) {
            add("global Mixed *".to_owned(), "records", random(Ty::UINT, MIXED_WORDS * self.range.owners));
            add("global const Mixed *".to_owned(), "catalogue", random(Ty::UINT, MIXED_WORDS * CATALOGUE));
        }
        if self.has(Feature::Atomics) {
            add("global uint *".to_owned(), "counts", random(Ty::UINT, COUNTS as u64));
        }
        add("int ".to_owned(), "count", Some(self.range.count.to_string()));
        add("int ".to_owned(), "few", Some(self.range.few.to_string()));
        for (name, element) in [("word", Element::UINT), ("wide", Element::LONG), ("real", Element::FLOAT)] {
            add(format!("{} ", element.name), name, Some(element.show(element.random(&mut self.rng))));
        }
        list
    }

    /// Declares the ids, and fills the tiles.
    fn prologue(&self) -> String {
        let range = &self.range;
        let offset = if self.has(Feature::Offsets) { " - get_global_offset(#)" } else { "" };
        let gid = range.linear(&format!("get_global_id(#){offset}"), "get_global_size(#)");
        let lid = range.linear("get_local_id(#)", "get_local_size(#)");
        let (items, group_size) = (range.product("get_global_size"), range.product("get_local_size"));
        let ty = range.id_type;
        let mut text =
            format!("{ty} gid = {gid};\n{ty} lid = {lid};\n{ty} items = {items}, group_size = {group_size};\n");
        for tile in &self.buffers.tiles {
            let (name, length, group) = (&tile.name, tile.length, range.linear("get_group_id(#)", "get_num_groups(#)"));
            match tile.home {
                Home::LocalVariable => text += &format!("local {} {name}[{length}];\n", tile.ty),
                Home::LocalArgument => {}
                Home::Global => text += &format!("{name} += ({group}) * {length};\n"),
            }
        }
        text + &self.buffers.tiles.iter().map(Generator::fill).collect::<String>()
    }

    /// Returns the text round the body, with a `$` for it: a guard on the id, a grid-stride loop, or nothing.
    fn outline(&mut self) -> &'static str {
        match self.rng.u32(..10) {
            0 | 1 if !self.needs_group() => {
                self.range.count = self.rng.u64(1..3 * self.range.items() + 2);
                self.range.owners = self.range.count;
                "for (; gid < count; gid += items) {\n$}\n"
            }
            2 | 3 if !self.needs_group() => "if (gid < count) {\n$}\n",
            4 | 5 if !self.needs_group() || self.has(Feature::EarlyReturns) => "if (gid >= count) return;\n$",
            _ => "$",
        }
    }

    fn body(&mut self) -> Node {
        let exits = Exits { returns: Some("out[gid] = h;\nreturn;".to_owned()), ..Exits::default() };
        self.scope = Scope { exits, together: self.needs_group(), reads_shared: true, repeats: 1, ..Scope::default() };
        self.enter_context();
        let first = self.expression(Ty::UINT, false, 0);
        self.declare_hash();
        self.statements_left = self.pick(if self.has(Feature::LargeRange) { &[1, 2, 4, 8] } else { &[3, 8, 15, 30] });
        let main = self.block(12);
        // With no barrier ahead, any work-item may return.
        (self.scope.together, self.statements_left) = (false, 4);
        let tail = if self.needs_group() { self.block(3) } else { Node::block(Vec::new()) };
        Node::fixed("uint h = $;\n$$out[gid] = h;\n", [first, main, tail])
    }

    pub(super) fn file(mut self, seed: u64) -> Node {
        let outline = self.outline();
        self.plan_buffers();
        let count = if self.has(Feature::Helpers) { self.rng.u32(1..4) } else { 0 };
        let helpers = Node::block((0..count).map(|_| self.helper()).collect());
        let body = self.body();
        let parameters = self.parameters();

        let declare = |parameter: &Parameter| format!("{}{}", parameter.ty, parameter.name);
        let given: Vec<_> = parameters.iter().filter(|parameter| parameter.value.is_some()).collect();
        let values = given.iter().map(|Parameter { ty, name, value }| {
            format!(
                "{name}{}={}",
                if ty.contains("Mixed") { ":uint" } else { "" },
                value.as_deref().unwrap_or_default()
            )
        });
        let mut text = format!("// Seed {seed}: {:?}\n// options: -cl-std=CL3.0", self.features);
        text += if self.has(Feature::Reproducible) { " -cl-ochre-reproducible\n" } else { "\n" };
        text += &format!("// run: {}\n//   {}\n", self.range.directive(), values.collect::<Vec<_>>().join(" "));
        text += if self.has(Feature::Halves) { "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n" } else { "" };
        if count > 0 {
            let ids =
                ["gid", "lid", "items", "group_size"].map(|name| (format!("{} {name}", self.range.id_type), name));
            let (declared, names): (Vec<_>, Vec<_>) =
                parameters.iter().map(|one| (declare(one), &*one.name)).chain(ids).unzip();
            text +=
                &format!("#define CONTEXT_PARAMETERS {}\n#define CONTEXT {}\n", declared.join(", "), names.join(", "));
        }
        text += if self.has(Feature::Structs) { STRUCTS } else { "" };
        text += "constant uint table[7] = {3, 0, 4294967295, 17, 2147483648, 1, 90210};\n\n$";
        text += &format!("kernel void k({}) {{\n", given.into_iter().map(declare).collect::<Vec<_>>().join(", "));
        Node::fixed(format!("{text}{}{outline}}}\n", self.prologue()), [helpers, body])
    }
}
