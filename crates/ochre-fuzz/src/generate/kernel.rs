//! The outline of the kernel and its file.

use super::aggregate::STRUCTS;
use super::memory::Home;
use super::parameters::Parameter;
use super::punning::{PACKET, UNION};
use super::statement::variable;
use super::{Audience, Bounded, Exits, Feature, Generator, Node, RANDOM_SCHEDULES, Scope, Ty, Variable};
use crate::element::Element;

/// The interpreter would take too long over more work-items.
const MOST_INTERPRETED_ITEMS: u64 = 7000;

impl Generator {
    /// Makes the ids, arguments and buffers known to the scope.
    pub(super) fn enter_context(&mut self) {
        let range = &self.range;
        let counters = &mut self.scope.counters;
        counters.extend([Bounded::new("count", range.count, true), Bounded::new("few", range.few, true)]);
        for dim in 0..range.dimensions {
            let (global, local, offset) = (range.global[dim], range.local[dim], range.offset[dim]);
            let id = |name: &str| format!("({})get_{name}({dim})", range.id_type);
            if !self.features.has(Feature::FreeLocalSize) {
                counters.push(Bounded::new(id("group_id"), global.div_ceil(local) - 1, true));
                counters.push(Bounded::new(id("local_size"), local, true));
                counters.push(Bounded::new(id("local_id"), local - 1, false));
            }
            if offset < 100 {
                counters.push(Bounded::new(id("global_id"), offset + global - 1, false));
            }
        }
        counters
            .extend([Bounded::new("lid", range.group_size() - 1, false), Bounded::new("gid", range.owners - 1, false)]);
        let given = |name, ty, length| Variable { uniform: true, writable: false, ..variable(name, ty, length) };
        self.scope.variables.extend([given("word", Ty::UINT, None), given("wide", Ty::of(Element::LONG), None)]);
        self.scope.variables.extend(self.needs(Feature::Floats).map(|()| given("real", Ty::of(Element::FLOAT), None)));
        self.scope.variables.push(given("table", Ty::UINT, Some(7)));
        self.scope.has_memory = true;
    }

    /// Declares the ids and the local memory, and fills the tiles.
    fn prologue(&self) -> String {
        let range = &self.range;
        let offset = if self.has(Feature::Offsets) { " - get_global_offset(#)" } else { "" };
        let gid = range.linear(&format!("get_global_id(#){offset}"), "get_global_size(#)");
        let items = range.product("get_global_size");
        let (lid, group_size) = match self.has(Feature::FreeLocalSize) {
            true => (format!("gid % {}", range.group_size()), range.group_size().to_string()),
            false => (range.linear("get_local_id(#)", "get_local_size(#)"), range.product("get_local_size")),
        };
        let ty = range.id_type;
        let mut text =
            format!("{ty} gid = {gid};\n{ty} lid = {lid};\n{ty} items = {items}, group_size = {group_size};\n");
        text += &self.pointers_from_addresses();
        if self.has_local_locks() {
            text += "local uint near_locks[3], near_guarded[2];\n";
        }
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
            0 | 1 if !self.needs_group() && self.range.items() < 1_000_000 => {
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
        self.statements_left = self.pick(match self.features.focus {
            Some(_) => &[1, 2, 3, 5],
            None if self.has(Feature::LargeRange) || self.has(Feature::HugeRange) => &[1, 2, 4, 8],
            None => &[3, 8, 15, 30],
        });
        let main = self.block(12);
        // With no barrier ahead, any work-item may return.
        (self.scope.together, self.statements_left) = (false, if self.features.focus.is_some() { 1 } else { 4 });
        let tail = if self.needs_group() { self.block(3) } else { Node::block(Vec::new()) };
        Node::fixed("uint h = $;\n$$out[gid] = h;\n", [first, main, tail])
    }

    /// The comments that say how the kernel is built, run and judged.
    fn directives(&mut self, seed: u64, parameters: &[Parameter]) -> String {
        let (features, options) = (&self.features.on, self.features.options.join(" "));
        let mut text = format!("// Seed {seed}: {features:?}\n// options: {options}\n");
        if self.features.are_unpredictable() || self.range.items() > MOST_INTERPRETED_ITEMS {
            text += "// reference: first launch\n";
        }
        if self.has(Feature::Misaligned) {
            text += "// reference: allows misalignment\n";
        }
        if self.features.audience == Audience::CpuDevice {
            if let Some(level) = self.pick(&[None, None, Some("avx2"), Some("avx2"), Some("sse4.2")]) {
                text += &format!("// variable: OCHRE_CPU_FEATURES={level}\n");
            }
            if self.chance(35) {
                text += &format!("// variable: OCHRE_SCHEDULE={RANDOM_SCHEDULES}\n");
            }
        }
        // Left to itself, a GPU merges work-items only in ranges that are too large for the interpreter.
        if self.features.audience == Audience::GpuDevice && !self.has(Feature::HugeRange) && self.chance(50) {
            text += &format!("// variable: OCHRE_GPU_SCHEDULE={RANDOM_SCHEDULES}\n");
        }
        text += &self.run(parameters, self.has(Feature::FreeLocalSize));
        // A hot kernel has to notice that values have changed, and then gets a variant that leaves them open.
        if self.features.audience.is_driver() && !self.has(Feature::HugeRange) && self.chance(10) {
            let (parameters, is_local_free) = (self.parameters(), self.has(Feature::FreeLocalSize) && self.chance(50));
            text += &self.run(&parameters, is_local_free);
        }
        text
    }

    fn run(&self, parameters: &[Parameter], is_local_free: bool) -> String {
        let values: Vec<_> = parameters.iter().filter_map(Parameter::item).collect();
        format!("// run: {}\n//   {}\n", self.range.directive(is_local_free), values.join(" "))
    }

    /// The macros that hand a helper all that the kernel has.
    fn context_macros(&self, parameters: &[Parameter]) -> String {
        let ids = ["gid", "lid", "items", "group_size"].map(|name| (format!("{} {name}", self.range.id_type), name));
        let (declared, names): (Vec<_>, Vec<_>) =
            parameters.iter().map(|one| (one.declaration(), &*one.name)).chain(ids).unzip();
        format!("#define CONTEXT_PARAMETERS {}\n#define CONTEXT {}\n", declared.join(", "), names.join(", "))
    }

    pub(super) fn file(mut self, seed: u64) -> Node {
        let outline = self.outline();
        self.plan_buffers();
        let most_helpers = if self.features.focus.is_some() { 1 } else { 3 };
        let count = if self.has(Feature::Helpers) { self.rng.u32(1..=most_helpers) } else { 0 };
        let helpers = Node::block((0..count).map(|_| self.helper()).collect());
        let publication = Node::block(Vec::from_iter(self.publication()));
        let body = self.body();
        let parameters = self.parameters();

        let mut text = self.directives(seed, &parameters);
        if count > 0 {
            text += &self.context_macros(&parameters);
        }
        let preambles = [
            (Feature::Halves, "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"),
            (Feature::PackedStructs, PACKET),
            (Feature::Punning, UNION),
            (Feature::Structs, STRUCTS),
        ];
        text.extend(preambles.into_iter().filter(|&(feature, _)| self.has(feature)).map(|(_, preamble)| preamble));
        text += "constant uint table[7] = {3, 0, 4294967295, 17, 2147483648, 1, 90210};\n\n$";
        let given: Vec<_> = parameters.iter().filter(|one| one.item().is_some()).map(Parameter::declaration).collect();
        if self.has(Feature::SubGroups) && self.rng.bool() {
            text += &format!("__attribute__((intel_reqd_sub_group_size({})))\n", 8 << self.rng.u32(..3));
        }
        text += &format!("kernel void k({}) {{\n{}${outline}}}\n", given.join(", "), self.prologue());
        Node::fixed(text, [helpers, publication, body])
    }
}
