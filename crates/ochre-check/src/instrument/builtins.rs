//! What the checks know of the built-in functions.
//!
//! One that follows a pointer is instrumented like the program's own code, and reports at the place of its call. The
//! others stay as they are, and their results are uninitialised if an argument is.

use ochre_ir::{FuncId, Function, Linkage, Module, Op, Scope, Space, Type};
use rustc_hash::FxHashMap;

/// Functions whose results may not depend on every argument.
const SELECTIVE: [&str; 7] = ["select", "shuffle", "shuffle2", "any", "all", "cross", "__shuffle_"];

/// What a function does, by itself or through those that it calls.
#[derive(Clone, Copy, Default)]
pub(super) struct Reach {
    pub work_group_barrier: bool,
    fence: bool,
    /// The runtime is given pointers, and what it does with them cannot be seen.
    service: bool,
}

#[derive(Default)]
pub(super) struct Reaches(FxHashMap<FuncId, Reach>);

impl Reaches {
    pub fn of(&mut self, module: &Module, builtin: FuncId) -> Reach {
        if let Some(&known) = self.0.get(&builtin) {
            return known;
        }
        let mut reach = Reach::default();
        for data in module.functions[builtin].values.values() {
            let more = if let Op::Call(callee) = data.op { self.of(module, callee) } else { Reach::default() };
            reach.work_group_barrier |= more.work_group_barrier || data.op == Op::Barrier(Scope::WorkGroup);
            reach.fence |= more.fence || matches!(data.op, Op::Fence { .. });
            reach.service |= more.service || data.op == Op::Service;
        }
        self.0.insert(builtin, reach);
        reach
    }

    /// Only for a function that [`Reaches::of`] has seen.
    pub fn known(&self, builtin: FuncId) -> Reach {
        self.0[&builtin]
    }
}

pub(super) fn is_builtin(function: &Function) -> bool {
    function.linkage == Linkage::Builtin
}

/// The name that programs use, without the parameters that its symbol lists.
pub(super) fn stem(function: &Function) -> &str {
    let end = function.name.match_indices("__").map(|(at, _)| at).find(|&at| at > 0);
    &function.name[..end.unwrap_or(function.name.len())]
}

pub(super) fn is_instrumented(function: &Function, reach: Reach) -> bool {
    let name = stem(function);
    let types = || function.params.iter().chain(&function.results);
    if name == "__printf" || reach.service || types().any(|&ty| ty == Type::ptr(Space::Launch)) {
        return false;
    }
    let is_selective =
        SELECTIVE.iter().any(|&listed| name == listed || listed.ends_with('_') && name.starts_with(listed));
    is_selective || reach.fence || types().any(|ty| ty.space().is_some())
}

/// Whether the result is another work-item's first argument.
pub(super) fn moves_between_work_items(function: &Function) -> bool {
    let name = stem(function);
    name.contains("_group_") && ["broadcast", "shuffle", "rotate"].iter().any(|verb| name.contains(verb))
}

/// Whether a NaN among its results is one that it has made of its arguments, and not one that it has fetched.
pub(super) fn computes_numbers(function: &Function) -> bool {
    let name = stem(function);
    !(name.contains("_group_") || ["read_image", "atom", "bitselect"].iter().any(|start| name.starts_with(start)))
}

/// Whether the first argument holds fence flags, for a barrier of this scope.
pub(super) fn flagged_barrier(function: &Function) -> Option<Scope> {
    match stem(function) {
        "barrier" | "work_group_barrier" => Some(Scope::WorkGroup),
        "sub_group_barrier" => Some(Scope::SubGroup),
        _ => None,
    }
}

/// Whether it may copy bytes that belong to no value: the fourth of three components, or those of any type.
pub(super) fn copies_padding(function: &Function) -> bool {
    stem(function).starts_with("async_work_group") && ["3_p", "void_p"].iter().any(|ty| function.name.contains(ty))
}

/// A function that reads or writes a pixel. Its arguments are the image, perhaps a sampler, and the coordinates.
pub(super) struct PixelAccess {
    pub writes: bool,
    pub has_sampler: bool,
    pub dimensions: usize,
    /// One more coordinate picks a layer.
    pub is_array: bool,
}

pub(super) fn pixel_access(function: &Function) -> Option<PixelAccess> {
    let (name, writes) = (&function.name, function.name.starts_with("write_image"));
    let dimensions = ["image1d", "image2d", "image3d"].iter().position(|kind| name.contains(kind))? + 1;
    let (has_sampler, is_array) = (name.contains("sampler_t"), name.contains("_array_"));
    (writes || name.starts_with("read_image")).then_some(PixelAccess { writes, has_sampler, dimensions, is_array })
}
