//! Rewrites a kernel so that it checks itself. The result is ordinary IR, which has yet to be optimised.
//!
//! Each value gains companions: a pointer those that say what it points into, and any value the bits that are
//! uninitialised. They are values like any other, so they follow through selects, loops and calls, and the optimiser
//! removes those that no check needs and the checks that it can decide.

mod access;
mod body;
mod builtins;
mod calls;
mod copies;
mod emit;
mod look_up;
mod numbers;
mod pixels;
mod pointers;
mod sites;
mod survey;
mod taint;
mod variables;

use cranelift_entity::SecondaryMap;
use ochre_ir::{Builder, FileId, FuncId, Function, Global, GlobalId, Id, Initializer, Inline, Kernel, KernelParam};
use ochre_ir::{Linkage, Module, Op, ParamKind, Space, Type};
use rustc_hash::FxHashMap;

use crate::protocol::{Companions, FIRST_PARAMETER, HOOKS, Hook, Layout};
use crate::{CheckKind, CheckKinds};
use body::Rewriter;
use sites::Numbering;
pub(crate) use sites::Sites;
use survey::Survey;
pub(crate) use survey::{Object, Role};

/// The library's function that fills the table of faults.
const FAULT_SYMBOL: &str = "__check_fault";

/// What the host has to know of an instrumented kernel.
pub struct Instrumented {
    pub(crate) kinds: CheckKinds,
    /// As the program wrote it.
    pub(crate) kernel: Kernel,
    pub(crate) layout: Layout,
    pub(crate) objects: Vec<Object>,
    pub(crate) sites: Sites,
    pub(crate) sub_group_size: u32,
    /// It holds inline PTX, which may do anything.
    pub(crate) has_assembly: bool,
    looks_up_pointers: bool,
}

impl Instrumented {
    /// Whether the kernel may read, and may write, what a parameter points to.
    pub fn may_access(&self, param: usize) -> (bool, bool) {
        let object = &self.objects[FIRST_PARAMETER as usize + param];
        (object.is_read, object.is_written)
    }

    /// Whether every write to what a parameter points to keeps its shadow up to date.
    pub fn follows_writes(&self, param: usize) -> bool {
        self.layout.pointers[param].is_some() && self.objects[FIRST_PARAMETER as usize + param].is_tracked
    }

    /// Whether the kernel may ask which shared allocation an address is in.
    pub fn looks_up_pointers(&self) -> bool {
        self.looks_up_pointers
    }

    /// Where the launch record holds the shadow of a pointer parameter, if shadows are in use.
    pub fn shadow_field(&self, param: usize) -> Option<u32> {
        self.layout.pointers[param].filter(|_| self.kinds.has(CheckKind::Uninitialized)).map(|fields| fields.shadow)
    }
}

/// Makes a module whose one kernel is the linked `module`'s kernel with checks. It has the same program-scope
/// variables, and its record starts as the original's does. `line` gives the text of a line, and whether
/// only its preprocessed form is known.
pub fn instrument<'a>(
    module: &'a Module,
    kernel: usize,
    kinds: CheckKinds,
    target: &ochre_ir::Target,
    line: &'a dyn Fn(FileId, u32) -> Option<(&'a str, bool)>,
) -> (Module, Instrumented) {
    let original = &module.kernels[kernel];
    let (mut checked, layout) = extend_record(original);
    let survey = Survey::new(module, original);
    let mut unit = Unit::new(module, original, &survey, &layout, kinds, target.host_calls);
    checked.entry = unit.function(original.entry, true);
    // A function's sites are numbered before those of its callers.
    for source in survey.own_functions_callees_first(original.entry) {
        let id = unit.function(source, true);
        unit.module.functions[id] = Rewriter::run(&mut unit, source);
    }
    while let Some((source, id, is_checked)) = unit.pending.pop() {
        if !is_checked {
            unit.module.functions[id] = unit.copy(source);
        } else if builtins::is_builtin(&module.functions[source]) {
            unit.module.functions[id] = Rewriter::run(&mut unit, source);
        }
    }
    let Unit { module: mut made, numbering, searches, .. } = unit;
    made.kernels.push(checked);
    let instrumented = Instrumented {
        kinds,
        kernel: original.clone(),
        sites: numbering.finish(module, line),
        sub_group_size: target.for_kernel(original).sub_group_size,
        has_assembly: survey.has_assembly,
        looks_up_pointers: !searches.is_empty(),
        objects: survey.objects,
        layout,
    };
    (made, instrumented)
}

/// The companions are parameters, so that a variant of full effort takes the sizes for constants.
fn extend_record(original: &Kernel) -> (Kernel, Layout) {
    let (mut kernel, mut layout) = (original.clone(), Layout { launch: original.record_size, pointers: Vec::new() });
    let mut end = layout.hook(HOOKS);
    for param in &original.params {
        let mut field = |kind| {
            kernel.params.push(KernelParam { kind, offset: end, size: 8, is_restrict: false, ..param.clone() });
            end += 8;
            end - 8
        };
        layout.pointers.push(matches!(param.kind, ParamKind::Buffer(_) | ParamKind::Local).then(|| {
            let [offset, size, tag, shadow] = [ParamKind::Value, ParamKind::Value, ParamKind::Value, param.kind];
            Companions { offset: field(offset), size: field(size), tag: field(tag), shadow: field(shadow) }
        }));
    }
    (kernel.record_size, kernel.is_block) = (end.next_multiple_of(16), false);
    (kernel, layout)
}

/// The module being made.
struct Unit<'a> {
    source: &'a Module,
    kernel: &'a Kernel,
    survey: &'a Survey,
    layout: &'a Layout,
    kinds: CheckKinds,
    /// Whether the device can call the host.
    has_hooks: bool,
    module: Module,
    /// Each function of the source that is in use, with checks or without.
    ids: FxHashMap<(FuncId, bool), FuncId>,
    pending: Vec<(FuncId, FuncId, bool)>,
    numbering: Numbering,
    /// Of `local` variables.
    shadows: SecondaryMap<GlobalId, Option<GlobalId>>,
    /// For each type of pointer, the function that looks one up.
    searches: FxHashMap<Type, FuncId>,
    /// Takes the words of [`Hook::Fault`] that lie between the launch and the ids.
    fault: FuncId,
}

impl<'a> Unit<'a> {
    fn new(
        source: &'a Module,
        kernel: &'a Kernel,
        survey: &'a Survey,
        layout: &'a Layout,
        kinds: CheckKinds,
        has_hooks: bool,
    ) -> Unit<'a> {
        let mut module = Module {
            globals: source.globals.clone(),
            asms: source.asms.clone(),
            files: source.files.clone(),
            locations: source.locations.clone(),
            settings: source.settings,
            ..Module::default()
        };
        let mut shadows = SecondaryMap::new();
        for object in survey.objects.iter().filter(|object| object.space == Space::Local) {
            let Role::Variable(id) = object.role else { continue };
            let global = &mut module.globals[id];
            global.align = global.align.max(object.align);
            if kinds.has(CheckKind::Uninitialized) && object.is_tracked {
                let (size, align) = (global.size.next_multiple_of(8), global.align.max(8));
                let (linkage, initializer) = (Linkage::Internal, Some(Initializer::default()));
                let shadow = Global { name: "shadow".into(), linkage, size, align, initializer, ..*global };
                shadows[id] = Some(module.globals.push(shadow));
            }
        }
        Unit {
            source,
            kernel,
            survey,
            layout,
            kinds,
            has_hooks,
            fault: fault_function(&mut module, layout, has_hooks),
            module,
            ids: FxHashMap::default(),
            pending: Vec::new(),
            numbering: Numbering::new(kernel.entry),
            shadows,
            searches: FxHashMap::default(),
        }
    }

    /// The id that a function has in the new module.
    fn function(&mut self, source: FuncId, is_checked: bool) -> FuncId {
        *self.ids.entry((source, is_checked)).or_insert_with(|| {
            let id = self.module.functions.push(Function::declare("", Linkage::Internal, Vec::new(), Vec::new()));
            self.pending.push((source, id, is_checked));
            id
        })
    }

    fn copy(&mut self, source: FuncId) -> Function {
        let mut function = self.source.functions[source].clone();
        for data in function.values.values_mut() {
            if let Op::Call(callee) = &mut data.op {
                *callee = self.function(*callee, false);
            }
        }
        function
    }
}

fn fault_function(module: &mut Module, layout: &Layout, has_hooks: bool) -> FuncId {
    let mut function = Function::define("__fault", Linkage::Internal, vec![Type::I64; 4], Vec::new());
    (function.inline, function[Function::ENTRY].cold) = (Inline::Never, true);
    let mut words = function[Function::ENTRY].params.clone();
    let mut builder = Builder::new(&mut function, Function::ENTRY);
    words.insert(0, builder.launch_field(Type::I64, layout.launch));
    words.extend([0, 1, 2].map(|dim| builder.emit(Op::Id(Id::Global, dim), Type::I64, &[])));
    if has_hooks {
        words.insert(0, builder.launch_field(Type::I64, layout.hook(Hook::Fault as u32)));
        builder.emit(Op::Notify, Type::I64, &words);
    } else {
        let declaration = Function::declare(FAULT_SYMBOL, Linkage::Builtin, vec![Type::I64; words.len()], Vec::new());
        builder.call(module.functions.push(declaration), &words, &[]);
    }
    builder.ret(&[]);
    module.functions.push(function)
}
