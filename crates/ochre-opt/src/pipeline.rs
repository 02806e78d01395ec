//! The passes, in order.

use cranelift_entity::EntityRef;
use ochre_ir::analysis::{Cfg, ControlFlow, Dominators};
use ochre_ir::launch::Facts;
use ochre_ir::{Effort, Flags, FuncId, Function, Inline, Kernel, Module, Op, Optimization, Settings, Target};
use rustc_hash::FxHashMap;

use crate::calls::{Instances, append, extract, import_locations, inline_calls};
use crate::context::PassContext;
use crate::loops::Budget;
use crate::reassociate::reassociate;
use crate::{Program, address, denormals, flow, fold, legalize, loops, memory, slots, walk};

/// Passes that feed each other are repeated no more often than this, so that build time stays linear.
const MAX_REPEATS: usize = 8;

/// How much code may grow, in instructions.
pub(crate) struct Limits {
    pub inline: InlineLimits,
    unroll: Budget,
    /// The longest private array whose indexing becomes selects.
    selected_elements: u64,
}

pub(crate) struct InlineLimits {
    /// A callee of this size is inlined however many calls it has.
    pub small: usize,
    /// What all copies of one callee may add.
    pub growth: usize,
    /// Only what must be is inlined into a caller of this size.
    pub caller: usize,
}

impl Limits {
    pub fn new(target: &Target, effort: Effort) -> Limits {
        let (barriers, selected_elements) =
            (target.independent_threads, if target.slow_private_memory { 16 } else { 4 });
        match effort {
            Effort::Quick => Limits {
                inline: InlineLimits { small: 30, growth: 300, caller: 12_000 },
                // Compiling an instruction costs a CPU's first launch more than unrolling saves it. On a GPU an
                // array in memory is far dearer, and better code cannot take over in the middle of a launch.
                unroll: match target.slow_private_memory {
                    true => Budget { plain: 48, asked: 200, array: 1200, total: 6000, barriers },
                    false => Budget { plain: 32, asked: 160, array: 100, total: 400, barriers },
                },
                selected_elements,
            },
            Effort::Full => Limits {
                inline: InlineLimits { small: 100, growth: 3000, caller: 60_000 },
                unroll: Budget { plain: 800, asked: 4000, array: 12_000, total: 40_000, barriers },
                selected_elements,
            },
        }
    }
}

/// A module with one kernel, optimised for launches that the facts hold for.
///
/// It has no declarations, no `Trait` or `SubGroupSize`, no program-scope variables, no irreducible flow and nothing
/// that the target lacks. Only the entry has barriers, ballots and shuffles. Functions are [`crate::compact`], and
/// callees come before their callers.
pub fn specialize(program: &Program, kernel: usize, facts: &Facts, target: &Target, effort: Effort) -> Module {
    let kernel = &program.kernels()[kernel];
    let mut module = build(program, kernel.entry, Some(kernel), facts, &target.for_kernel(kernel), effort);
    if module.settings.denorms_are_zero {
        for function in module.functions.values_mut() {
            denormals::hide_numbers(function);
            flow::compact(function);
            PassContext::new(facts).verify(function, "hide numbers");
        }
    }
    module.kernels.push(Kernel { entry: FuncId::new(module.functions.len() - 1), ..kernel.clone() });
    module
}

fn build(
    program: &Program,
    root: FuncId,
    kernel: Option<&Kernel>,
    facts: &Facts,
    target: &Target,
    effort: Effort,
) -> Module {
    let source = program.module();
    let context = PassContext {
        globals: Some(&source.globals),
        settings: source.settings,
        record_size: kernel.map(|kernel| kernel.record_size),
        ..PassContext::new(facts)
    };
    let Instances { mut functions, summaries, locations, .. } = Instances::make(program, root, context, target, effort);
    let root = FuncId::new(functions.len() - 1);
    let context = PassContext { summaries: &summaries, ..context };
    for id in walk::callees_first(root, |id| &functions[id]) {
        finish(&mut functions[id], &context, program, kernel.filter(|_| id == root), target, effort);
    }
    let mut module = extract(functions, root, &source.globals, &source.asms);
    if module.functions.values().any(|function| legalize::may_be_illegal(function, target)) {
        module = legalize_module(module, program, facts, target, effort);
    }
    import_locations(&mut module, locations.as_ref().unwrap_or(&source.locations));
    Module { files: source.files.clone(), debugging: source.debugging.clone(), settings: source.settings, ..module }
}

/// The work on a function that needs no facts: reducible flow, and variables as values.
pub(crate) fn prepare(source: &Function, settings: Settings) -> Function {
    let (mut function, facts) = (source.clone(), Facts::default());
    let context = PassContext { settings, ..PassContext::new(&facts) };
    if settings.signed_wrap {
        function.values.values_mut().for_each(|data| data.flags.remove(Flags::NO_SIGNED_WRAP));
    }
    let mut cfg = Cfg::new(&function);
    let mut dominators = Dominators::new(&cfg);
    if flow::make_reducible(&mut function, &cfg, &dominators) {
        cfg = Cfg::new(&function);
        dominators = Dominators::new(&cfg);
        context.verify(&function, "make reducible");
    }
    context.run(Optimization::PromoteSlots, &mut function, |function| slots::promote(function, &cfg, &dominators));
    flow::compact(&mut function);
    function
}

/// Folds, numbers, removes dead code and tidies the flow, until that brings nothing new.
pub(crate) fn simplify(function: &mut Function, context: &PassContext) {
    for repeats in 1.. {
        let lost_edges = fold::sweep(function, context);
        let cfg = Cfg::new(function);
        flow::remove_dead(function, &cfg, context);
        let mut again = flow::remove_trivial_params(function, &cfg) && loops::has_cycle(&cfg);
        if repeats < MAX_REPEATS {
            again |= flow::narrow_truths(function, &cfg) | flow::infer_spaces(function, &cfg);
        }
        again |= flow::tidy(function, &cfg, context);
        if !(again || lost_edges && cfg.order().len() > 1) || repeats == MAX_REPEATS {
            return context.verify(function, "simplify");
        }
    }
}

fn promote(function: &mut Function, context: &PassContext) -> bool {
    if function.slots.is_empty() {
        return false;
    }
    let cfg = Cfg::new(function);
    context.run(Optimization::PromoteSlots, function, |function| slots::promote(function, &cfg, &Dominators::new(&cfg)))
        || context.run(Optimization::ConstantCopies, function, slots::forward_constant_copies)
}

/// Simplifies, and takes out of memory whatever that frees.
pub(crate) fn clean(function: &mut Function, context: &PassContext) {
    simplify(function, context);
    for _ in 0..MAX_REPEATS {
        if !promote(function, context) {
            break;
        }
        simplify(function, context);
    }
}

/// Gives counted loops the one spelling that later passes know.
pub(crate) fn normalize_loops(function: &mut Function, context: &PassContext) {
    if context.run(Optimization::LoopForm, function, |function| loops::normalize_loops(function, context)) {
        clean(function, context);
    }
}

/// Unrolls nests from the inside, and again where that made an inner loop's bounds constant.
pub(crate) fn unroll_loops(function: &mut Function, context: &PassContext, limits: &Limits) {
    let mut budget = limits.unroll;
    for _ in 0..MAX_REPEATS {
        if !context.run(Optimization::Unroll, function, |function| loops::unroll(function, context, &mut budget)) {
            break;
        }
        flow::compact(function);
        clean(function, context);
    }
}

/// The passes for a function that stays: those that need all of its accesses in view, and those that hide meaning.
fn finish(
    function: &mut Function,
    context: &PassContext,
    program: &Program,
    kernel: Option<&Kernel>,
    target: &Target,
    effort: Effort,
) {
    let limits = Limits::new(target, effort);
    let selected = context.run(Optimization::SelectElements, function, |function| {
        slots::select_elements(function, context, limits.selected_elements)
    });
    let unrolled = !target.unrolls_by_factors
        && effort == Effort::Full
        && context.run(Optimization::PartialUnroll, function, |function| {
            loops::unroll_as_asked(function, context, limits.unroll.plain)
        });
    if selected || unrolled {
        clean(function, context);
    }
    let flow = loops::shape_loops(function);
    context
        .run(Optimization::AliasClasses, function, |function| memory::classify(function, &flow.cfg, context, kernel));
    context.run(Optimization::Addresses, function, |function| address::canonicalize(function, &flow, context, target));
    legalize::locate_variables(function, program.variables());
    let context = &PassContext { lower: true, ..*context };
    simplify(function, context);
    let flow = loops::shape_loops(function);
    let forwarded = remove_accesses(function, &flow, context);
    let regrouped = effort == Effort::Full
        && context.run(Optimization::Reassociate, function, |function| reassociate(function, &flow));
    let has_loops = !flow.loops.is_empty();
    if has_loops {
        empty_loops(function, flow, context);
    }
    if forwarded || regrouped || has_loops {
        clean(function, context);
    }
    flow::compact(function);
}

/// Returns whether a load or a store went in a way that gives folding new chances.
fn remove_accesses(function: &mut Function, flow: &ControlFlow, context: &PassContext) -> bool {
    let ControlFlow { cfg, dominators, loops } = flow;
    let forwarded = context.run(Optimization::ForwardLoads, function, |function| {
        memory::forward_loads(function, cfg, dominators, loops, context)
    });
    context.run(Optimization::DeadStores, function, |function| memory::remove_dead_stores(function, cfg, context));
    context.run(Optimization::IdleBarriers, function, |function| memory::remove_idle_barriers(function, cfg, context));
    forwarded
}

/// Moves out of loops what need not be done in every iteration.
fn empty_loops(function: &mut Function, mut flow: ControlFlow, context: &PassContext) {
    if context.run(Optimization::IdleLoops, function, |function| loops::remove_idle_loops(function, &flow, context)) {
        flow = loops::shape_loops(function);
    }
    let mut entered = loops::entered_loops(function, &flow, context);
    context.run(Optimization::Hoist, function, |function| loops::hoist(function, &flow, context, &entered));
    let guard = |function: &mut Function| loops::guard_loops(function, &flow, context, &mut entered);
    if context.run(Optimization::GuardLoops, function, guard) {
        flow = loops::shape_loops(function);
        context.run(Optimization::Hoist, function, |function| loops::hoist(function, &flow, context, &entered));
    }
    context.run(Optimization::Accumulators, function, |function| {
        loops::localize_accumulators(function, &flow, context, &entered)
    });
}

/// Brings in the library's code for what the target lacks.
fn legalize_module(mut module: Module, program: &Program, facts: &Facts, target: &Target, effort: Effort) -> Module {
    let mut own = std::mem::take(&mut module.functions);
    let (root, limits) = (FuncId::new(own.len() - 1), Limits::new(target, effort).inline);
    module.functions = own.values().map(|f| Function::declare("", f.linkage, Vec::new(), Vec::new())).collect();
    let mut helpers = FxHashMap::default();
    for function in own.values_mut().filter(|function| legalize::may_be_illegal(function, target)) {
        legalize::legalize(function, target, &mut |symbol| {
            *helpers.entry(symbol).or_insert_with(|| {
                let (helper, root) = program.helper(symbol).unwrap_or_else(|| panic!("the library lacks {symbol}"));
                append(&mut module, build(&helper, root, None, &Facts::default(), target, effort))
            })
        });
        let mut room = limits.growth * 4;
        inline_calls(function, None, |function, _, call| {
            let Op::Call(callee) = function[call].op else { return None };
            let helper = Some(&module.functions[callee]).filter(|_| callee > root)?;
            room = room.checked_sub(helper.values.len())?;
            (helper.inline != Inline::Never).then_some(helper)
        });
        simplify(
            function,
            &PassContext { lower: true, settings: program.module().settings, ..PassContext::new(facts) },
        );
        flow::compact(function);
    }
    own.into_iter().for_each(|(id, function)| module.functions[id] = function);
    extract(module.functions, root, &module.globals, &module.asms)
}
