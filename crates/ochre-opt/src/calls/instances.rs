//! Walks a kernel's call graph, and makes an *instance* of each function for each set of known arguments.
//!
//! ```c
//! void put(int *p, int x) { *p = x; }        // called with a global and with a local pointer
//! ```
//!
//! becomes one `put` for each address space, and neither has a generic pointer. What is known of an argument holds at
//! every call of that instance, so putting it into the body changes nothing.
//!
//! A function is cleaned up before its callees are looked at, so that calls in dead branches cost nothing and the
//! others show what their arguments are. The callees are then made, and inlined where that pays.
//!
//! A function that reaches a barrier, ballot or shuffle, or that takes an image, is always inlined.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use ochre_ir::analysis::split_constant;
use ochre_ir::{Block, Builder, Cast, FuncId, Function, Inline, Location, Op, Position, Replacements};
use ochre_ir::{Effort, Optimization, Space, Target, Type, Value};
use rustc_hash::FxHashMap;

use super::inline_calls;
use crate::Program;
use crate::context::{PassContext, Summary};
use crate::flow::compact;
use crate::memory::AliasSet;
use crate::pipeline::{self, Limits};
use crate::walk::{callees, callees_first, instructions};

/// Each level of inlining copies all below it again, so only what has to be inlined goes deeper than this.
const MAX_INLINING_DEPTH: u32 = 24;
/// Copies of a function that makes more calls than this save little, and back ends are slow on thousands of calls.
const MANY_CALLS: usize = 100;
/// A function is made for so many combinations of address spaces. Later callers pass it generic pointers.
const MAX_VERSIONS: usize = 32;

/// What a caller knows of an argument.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum KnownArgument {
    Nothing,
    Bits(u64),
    /// A pointer to this offset of the launch record.
    Launch(i64),
    /// A generic pointer into this space, which is passed as a pointer of that space.
    Space(Space),
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Request {
    source: FuncId,
    args: Vec<KnownArgument>,
}

/// A function that waits for its callees.
struct Frame {
    request: Request,
    function: Function,
    calls: Vec<(Value, Request)>,
    /// How many of `calls` have been made.
    ready: usize,
}

struct Made {
    source: FuncId,
    /// The index of the source's parameter that each parameter stands for.
    kept: Vec<usize>,
    /// How many levels of calls have been inlined into it.
    depth: u32,
}

pub(crate) struct Instances<'a> {
    program: &'a Program,
    /// It has no summaries.
    context: PassContext<'a>,
    target: &'a Target,
    limits: Limits,
    /// The number of calls of each function of the program in all that the root reaches.
    sites: SecondaryMap<FuncId, usize>,
    ids: FxHashMap<Request, FuncId>,
    /// The combinations of address spaces that each function has been asked for.
    spaces: SecondaryMap<FuncId, Vec<Vec<KnownArgument>>>,
    made: PrimaryMap<FuncId, Made>,
    pub functions: PrimaryMap<FuncId, Function>,
    pub summaries: Vec<Summary>,
    /// The program's locations with the inlining trails added, if it asks for debugging information.
    pub locations: Option<Vec<Location>>,
}

impl<'a> Instances<'a> {
    /// Makes `root`, which becomes the last function, and what it calls.
    pub fn make(
        program: &'a Program,
        root: FuncId,
        context: PassContext<'a>,
        target: &'a Target,
        effort: Effort,
    ) -> Self {
        let module = program.module();
        let mut sites = SecondaryMap::new();
        for caller in callees_first(root, |id| &module.functions[id]) {
            callees(&module.functions[caller]).for_each(|callee| sites[callee] += 1);
        }
        let mut instances = Instances {
            program,
            context,
            target,
            limits: Limits::new(target, effort),
            sites,
            ids: FxHashMap::default(),
            spaces: SecondaryMap::new(),
            made: PrimaryMap::new(),
            functions: PrimaryMap::new(),
            summaries: Vec::new(),
            locations: module.settings.debug_info.then(|| module.locations.clone()),
        };
        let request = Request { source: root, args: vec![KnownArgument::Nothing; module.functions[root].params.len()] };
        let mut path = vec![instances.begin(request, true)];
        while let Some(mut frame) = path.pop() {
            frame.ready +=
                frame.calls[frame.ready..].iter().take_while(|call| instances.ids.contains_key(&call.1)).count();
            match frame.calls.get(frame.ready).map(|call| instances.begin(call.1.clone(), false)) {
                Some(callee) => path.extend([frame, callee]),
                None => instances.end(frame, path.is_empty()),
            }
        }
        instances
    }

    fn begin(&mut self, request: Request, is_root: bool) -> Frame {
        let program = self.program;
        let mut function = program.prepared(request.source).clone();
        if is_root {
            // An entry only reads the arguments. The kernel's function is first worth a look once it has them.
            inline_calls(&mut function, self.locations.as_mut(), |function, _, call| match function[call].op {
                Op::Call(callee) if self.sites[callee] == 1 => Some(program.prepared(callee)),
                _ => None,
            });
        }
        bind(&mut function, &request.args);
        self.fold_traits(&mut function);
        self.context.verify(&function, "bind arguments");
        pipeline::clean(&mut function, &self.context);
        let calls = Vec::from_iter(instructions(&function).filter_map(|value| match function[value].op {
            Op::Call(callee) => Some((value, self.request(&function, value, callee))),
            _ => None,
        }));
        Frame { request, function, calls, ready: 0 }
    }

    fn fold_traits(&self, function: &mut Function) {
        let mut replacements = Replacements::new();
        for value in function.values.keys() {
            let bits = match function[value].op {
                Op::Trait(fact) => self.target.has(fact, self.program.module().settings).into(),
                Op::SubGroupSize => self.target.sub_group_size.into(),
                _ => continue,
            };
            replacements.insert(value, function.constant(function.ty(value), bits));
        }
        replacements.apply(function);
    }

    fn request(&mut self, function: &Function, call: Value, source: FuncId) -> Request {
        // Built-ins are steered by constants. A program's function is not copied for them: it may stay a call.
        let callee = &self.program.module().functions[source];
        let is_steered = callee.position == Position::NONE && callee.inline != Inline::Never && callee.blocks.len() > 1;
        let takes_constants = is_steered || self.sites[source] == 1;
        let known = |&arg: &Value| match (function[arg].op, function.ty(arg).space()) {
            (Op::Const(bits), None) if takes_constants && function.ty(arg).is_int() => KnownArgument::Bits(bits),
            (Op::Cast(Cast::Space), Some(Space::Generic)) => {
                function.ty(function[arg].args[0]).space().map_or(KnownArgument::Nothing, KnownArgument::Space)
            }
            (_, Some(Space::Launch)) => match split_constant(function, arg) {
                (base, offset) if function[base].op == Op::Launch => KnownArgument::Launch(offset),
                _ => KnownArgument::Nothing,
            },
            _ => KnownArgument::Nothing,
        };
        let mut args: Vec<KnownArgument> = function[call].args.iter().map(known).collect();
        let only_space = |&known: &KnownArgument| {
            if matches!(known, KnownArgument::Space(_)) { known } else { KnownArgument::Nothing }
        };
        let (spaces, asked) = (Vec::from_iter(args.iter().map(only_space)), &mut self.spaces[source]);
        if !asked.contains(&spaces) {
            if asked.len() < MAX_VERSIONS {
                asked.push(spaces);
            } else {
                args.iter_mut()
                    .filter(|known| matches!(known, KnownArgument::Space(_)))
                    .for_each(|it| *it = KnownArgument::Nothing);
            }
        }
        Request { source, args }
    }

    fn end(&mut self, Frame { request, mut function, calls, .. }: Frame, is_root: bool) {
        for (call, request) in &calls {
            let (callee, args) = (self.ids[request], &function[*call].args);
            let passed = |&index: &usize| match request.args[index] {
                KnownArgument::Space(_) => function[args[index]].args[0],
                _ => args[index],
            };
            (function[*call].args, function[*call].op) =
                (self.made[callee].kept.iter().map(passed).collect(), Op::Call(callee));
        }
        let mut locations = self.locations.take();
        let (mut size, mut depth) = (function.values.len(), 0);
        let inlined = inline_calls(&mut function, locations.as_mut(), |function, block, call| {
            let Op::Call(callee) = function[call].op else { return None };
            self.should_inline(function, block, call, callee, size).then(|| {
                size += self.summaries[callee.index()].size;
                depth = depth.max(self.made[callee].depth + 1);
                &self.functions[callee]
            })
        });
        self.locations = locations;
        let context = PassContext { summaries: &self.summaries, ..self.context };
        if inlined {
            context.verify(&function, "inline");
            pipeline::clean(&mut function, &context);
        }
        pipeline::normalize_loops(&mut function, &context);
        pipeline::unroll_loops(&mut function, &context, &self.limits);
        let kept = if is_root { (0..function.params.len()).collect() } else { drop_unused_params(&mut function) };
        compact(&mut function);
        let summary = summarize(&function, &context);
        self.summaries.push(summary);
        self.made.push(Made { source: request.source, kept, depth });
        self.ids.insert(request, self.functions.push(function));
    }

    fn should_inline(&self, caller: &Function, block: Block, call: Value, id: FuncId, caller_size: usize) -> bool {
        let (callee, summary, source) = (&self.functions[id], &self.summaries[id.index()], self.made[id].source);
        if summary.synchronizes || self.program.module().functions[source].params.contains(&Type::ptr(Space::Launch)) {
            return true;
        }
        if !self.context.allows(Optimization::Inline) {
            return false;
        }
        let limits = &self.limits.inline;
        // A function of vectors does the same to each component, and its call passes each.
        let is_tiny = summary.size <= 8 * callee.results.len().max(1) + callee.params.len();
        if callee.inline == Inline::Never || is_tiny {
            return callee.inline != Inline::Never;
        }
        let is_large = caller_size + summary.size > limits.caller || self.made[id].depth >= MAX_INLINING_DEPTH;
        if caller[block].cold || callee[Function::ENTRY].cold || is_large {
            return false;
        }
        // A private object that is passed to a call has to stay in memory.
        let frees_slot = caller[call].args.iter().any(|&arg| caller.ty(arg) == Type::ptr(Space::Private));
        let weight = if frees_slot || callee.inline == Inline::Always { 4 } else { 1 };
        let growth = summary.size * (self.sites[source] - 1);
        (summary.size <= weight * limits.small || growth <= weight * limits.growth)
            && (growth == 0 || frees_slot || callees(callee).count() <= MANY_CALLS)
    }
}

/// Puts what is known of the arguments into the function.
fn bind(function: &mut Function, args: &[KnownArgument]) {
    if args.iter().all(|&known| known == KnownArgument::Nothing) {
        return;
    }
    let mut replacements = Replacements::new();
    let body = std::mem::take(&mut function[Function::ENTRY].body);
    let mut builder = Builder::new(function, Function::ENTRY);
    for (index, &known) in args.iter().enumerate() {
        let param = builder.function[Function::ENTRY].params[index];
        let ty = builder.ty(param);
        let value = match known {
            KnownArgument::Nothing => continue,
            KnownArgument::Bits(bits) => builder.constant(ty, bits),
            KnownArgument::Launch(offset) => {
                let record = builder.emit(Op::Launch, ty, &[]);
                builder.offset(record, offset)
            }
            KnownArgument::Space(space) => {
                let named = builder.function.add_value(Op::Param, Type::ptr(space), &[]);
                (builder.function[Function::ENTRY].params[index], builder.function.params[index]) =
                    (named, Type::ptr(space));
                builder.cast(Cast::Space, ty, named)
            }
        };
        replacements.insert(param, value);
    }
    function[Function::ENTRY].body.extend(body);
    replacements.apply(function);
}

/// Gives the indices of the parameters that remain.
fn drop_unused_params(function: &mut Function) -> Vec<usize> {
    let mut is_used = vec![false; function.values.len()];
    for block in crate::walk::reachable(function) {
        let args = function[block].body.iter().flat_map(|&value| function[value].args.iter().copied());
        args.chain(function[block].end.uses()).for_each(|value| is_used[value.index()] = true);
    }
    let params = std::mem::take(&mut function[Function::ENTRY].params);
    let kept: Vec<usize> = (0..params.len()).filter(|&index| is_used[params[index].index()]).collect();
    function.params = kept.iter().map(|&index| function.params[index]).collect();
    function[Function::ENTRY].params = kept.iter().map(|&index| params[index]).collect();
    kept
}

fn summarize(function: &Function, context: &PassContext) -> Summary {
    let mut summary = Summary {
        size: function.blocks.len() - 1,
        synchronizes: false,
        convergent: false,
        has_effect: false,
        reads: AliasSet::NONE,
        writes: AliasSet::NONE,
    };
    let mut is_own = vec![false; function.values.len()];
    for (value, data) in function.values.iter().filter(|(_, data)| !data.op.is_literal() && data.op != Op::Param) {
        summary.size += 1;
        let points_to_own = || is_own[data.args[0].index()];
        match data.op {
            Op::SlotAddr(_) => is_own[value.index()] = true,
            Op::PtrAdd => is_own[value.index()] = points_to_own(),
            // No caller sees the function's own slots.
            Op::Load(_) | Op::Store(_) | Op::Zero { .. } if points_to_own() => {}
            op if !op.is_pure() => {
                summary.synchronizes |= match op {
                    Op::Call(callee) => context.summary(callee).synchronizes,
                    _ => matches!(op, Op::Barrier(_) | Op::Ballot | Op::SubGroupShuffle),
                };
                summary.convergent |= context.is_convergent(op);
                summary.has_effect |= context.has_effect(op);
                summary.reads = summary.reads | AliasSet::read_by(function, context, value);
                summary.writes = summary.writes | AliasSet::written_by(function, context, value);
            }
            _ => {}
        }
    }
    summary
}
