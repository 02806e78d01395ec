//! Lists a kernel's objects, and finds what may be done to each by following pointers, whatever the flow.
//!
//! No check depends on this for its verdict. It only decides which records an object needs, and how fine they are.

use std::collections::{BTreeMap, BTreeSet};

use ochre_ir::analysis::Cfg;
use ochre_ir::{AtomicOp, Binary, Cast, FuncId, Function, GlobalId, Kernel, Module, Op, ParamKind, Slot, Space};
use ochre_ir::{Terminator, Value};
use rustc_hash::FxHashMap;

use super::builtins::{self, Reaches};
use super::variables::{Prepared, moved_type, promote};
use crate::protocol::FIRST_PARAMETER;

/// How far an integer is followed back to the pointer that it was made from.
const DEEPEST: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Special,
    Parameter(usize),
    Variable(GlobalId),
    Private(FuncId, Slot),
}

pub(crate) struct Object {
    pub name: String,
    pub role: Role,
    pub space: Space,
    /// 0 for a parameter.
    pub size: u64,
    pub is_read: bool,
    pub is_written: bool,
    /// Every write starts and ends at a multiple of this.
    pub granule: u64,
    /// The most that an access asks for.
    pub align: u64,
    /// Every write to it is seen.
    pub is_tracked: bool,
    pub holds_pointers: bool,
}

/// Something that holds pointers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Value(FuncId, Value),
    Result(FuncId, usize),
    /// All memory, and all integers.
    Memory,
}

enum Use {
    Access { reads: bool, writes: bool, bytes: u64, align: u64 },
    HoldsPointers,
    Untracked,
}

#[derive(Default)]
pub(super) struct Survey {
    /// The functions that are instrumented.
    pub functions: BTreeMap<FuncId, Prepared>,
    pub reaches: Reaches,
    pub objects: Vec<Object>,
    numbers: FxHashMap<Role, usize>,
    /// The objects that a pointer may point into if it comes from memory or from an integer.
    pub escaped: BTreeSet<usize>,
    /// Some pointer's object has to be found from its address.
    pub looks_up: bool,
    pub has_barriers: bool,
    pub has_assembly: bool,
}

/// The flows and uses of pointers.
#[derive(Default)]
struct Graph {
    holds: FxHashMap<Node, BTreeSet<usize>>,
    flows: FxHashMap<Node, Vec<Node>>,
    uses: Vec<(Node, Use)>,
    /// Each copy's target and source.
    copies: Vec<(Node, Node)>,
    loses_private_pointers: bool,
    loads_pointers: bool,
    /// A copy comes from memory whose pointers have no companions beside them.
    imports: bool,
}

/// The cast of the one pointer that an integer was computed from.
pub(super) fn pointer_behind(function: &Function, integer: Value) -> Option<Value> {
    fn roots(function: &Function, value: Value, depth: u32) -> (u32, Option<Value>) {
        let (data, Some(depth)) = (&function[value], depth.checked_sub(1)) else { return (2, None) };
        let is_low_mask = |&arg: &Value| function.as_constant(arg).is_some_and(|bits| bits < 1 << 32);
        match data.op {
            Op::Cast(Cast::PtrToInt) => (1, Some(value)),
            Op::Binary(Binary::And) if data.args.iter().any(is_low_mask) => (0, None),
            Op::Binary(op @ (Binary::Add | Binary::Sub | Binary::And | Binary::Or)) => {
                let [a, b] = [0, 1].map(|at| roots(function, data.args[at], depth));
                (a.0 + b.0, if op == Binary::Sub { a.1 } else { a.1.or(b.1) })
            }
            _ => (0, None),
        }
    }
    let (count, root) = roots(function, integer, DEEPEST);
    root.filter(|_| count == 1)
}

/// The pointer that an `IntToPtr` stays in the object of.
pub(super) fn same_object(function: &Function, cast: Value) -> Option<(Value, Value)> {
    let root = pointer_behind(function, function[cast].args[0])?;
    let pointer = function[root].args[0];
    (function.ty(pointer) == function.ty(cast)).then_some((pointer, root))
}

fn node(id: FuncId, function: &Function, mut pointer: Value) -> Node {
    while matches!(function[pointer].op, Op::PtrAdd | Op::Cast(Cast::Space)) {
        pointer = function[pointer].args[0];
    }
    Node::Value(id, pointer)
}

impl Survey {
    pub fn new(module: &Module, kernel: &Kernel) -> Survey {
        let (mut survey, mut graph) = (Survey::default(), Graph::default());
        (0..FIRST_PARAMETER).for_each(|_| survey.push(Role::Special, "", Space::Generic, 0));
        for (index, param) in kernel.params.iter().enumerate() {
            let space = match param.kind {
                ParamKind::Buffer(space) => space,
                ParamKind::Local => Space::Local,
                _ => Space::Launch,
            };
            survey.push(Role::Parameter(index), &param.name, space, 0);
        }
        let functions = survey.collect(module, kernel.entry);
        for (&id, prepared) in &functions {
            for &slot in prepared.unset.values() {
                survey.add_private(id, &prepared.function, slot);
            }
            Scan { survey: &mut survey, graph: &mut graph, module, kernel, functions: &functions, id }.run();
        }
        survey.functions = functions;
        survey.seed_memory(module, &mut graph);
        graph.propagate();
        survey.conclude(&graph);
        survey
    }

    pub fn number(&self, role: Role) -> Option<usize> {
        self.numbers.get(&role).copied()
    }

    /// The functions that the program has written.
    pub fn own_functions_callees_first(&self, entry: FuncId) -> Vec<FuncId> {
        let (mut order, mut seen, mut pending) = (Vec::new(), BTreeSet::new(), vec![(entry, false)]);
        while let Some((id, has_callees_listed)) = pending.pop() {
            let own = self.functions.get(&id).filter(|prepared| !builtins::is_builtin(&prepared.function));
            if has_callees_listed {
                order.push(id);
            } else if let Some(Prepared { function, .. }) = own
                && seen.insert(id)
            {
                pending.push((id, true));
                for &value in Cfg::new(function).order().iter().flat_map(|&block| &function[block].body) {
                    if let Op::Call(callee) = function[value].op {
                        pending.push((callee, false));
                    }
                }
            }
        }
        order
    }

    fn push(&mut self, role: Role, name: &str, space: Space, size: u64) {
        let (name, is_read, is_written, is_tracked, holds_pointers) = (name.into(), false, false, true, false);
        self.numbers.insert(role, self.objects.len());
        let (granule, align) = (16, 1);
        let object =
            Object { name, role, space, size, is_read, is_written, granule, align, is_tracked, holds_pointers };
        self.objects.push(object);
    }

    fn add(&mut self, role: Role, name: &str, space: Space, size: u64) -> usize {
        self.number(role).unwrap_or_else(|| {
            self.push(role, name, space, size);
            self.objects.len() - 1
        })
    }

    fn add_private(&mut self, id: FuncId, function: &Function, slot: Slot) -> usize {
        self.add(Role::Private(id, slot), &function.slots[slot].name, Space::Private, function.slots[slot].size)
    }

    fn add_variable(&mut self, module: &Module, id: GlobalId) -> usize {
        let global = &module.globals[id];
        self.add(Role::Variable(id), &global.name, global.space, global.size)
    }

    fn collect(&mut self, module: &Module, entry: FuncId) -> BTreeMap<FuncId, Prepared> {
        let (mut functions, mut pending) = (BTreeMap::new(), vec![entry]);
        while let Some(id) = pending.pop() {
            let function = &module.functions[id];
            let is_left = builtins::is_builtin(function) && {
                let reach = self.reaches.of(module, id);
                self.has_barriers |= reach.work_group_barrier || builtins::flagged_barrier(function).is_some();
                !builtins::is_instrumented(function, reach)
            };
            if is_left || functions.contains_key(&id) {
                continue;
            }
            for &value in Cfg::new(function).order().iter().flat_map(|&block| &function[block].body) {
                match function[value].op {
                    Op::Call(callee) => pending.push(callee),
                    Op::Asm(_) => self.has_assembly = true,
                    op => self.has_barriers |= matches!(op, Op::Barrier(_)),
                }
            }
            functions.insert(id, promote(function));
        }
        functions
    }

    /// Memory may hold pointers from before the launch: to variables, and into any buffer.
    fn seed_memory(&mut self, module: &Module, graph: &mut Graph) {
        self.looks_up |= graph.loads_pointers && graph.imports;
        let initializers = module.globals.values().filter_map(|global| global.initializer.as_ref());
        let targets = initializers.flat_map(|initializer| &initializer.pointers).map(|pointer| pointer.target);
        let mut seeds: Vec<usize> = targets.map(|id| self.add_variable(module, id)).collect();
        let is_lasting = |object: &Object| matches!(object.space, Space::Global | Space::Constant);
        seeds.extend((0..self.objects.len()).filter(|&number| self.looks_up && is_lasting(&self.objects[number])));
        graph.holds.entry(Node::Memory).or_default().extend(seeds);
    }

    fn conclude(&mut self, graph: &Graph) {
        let held = |node: &Node| graph.holds.get(node).into_iter().flatten().copied();
        for (node, used) in &graph.uses {
            for number in held(node) {
                let object = &mut self.objects[number];
                match *used {
                    Use::Access { reads, writes, bytes, align } => {
                        (object.is_read, object.is_written) = (object.is_read | reads, object.is_written | writes);
                        if writes {
                            object.granule = 1 << (object.granule | bytes | align).trailing_zeros();
                        }
                        object.align = object.align.max(align);
                    }
                    Use::HoldsPointers => object.holds_pointers = true,
                    Use::Untracked => object.is_tracked = false,
                }
            }
        }
        let mut copies: Vec<_> = graph.copies.iter().collect();
        while let Some(at) = copies.iter().position(|(_, from)| held(from).any(|it| self.objects[it].holds_pointers)) {
            held(&copies.swap_remove(at).0).for_each(|number| self.objects[number].holds_pointers = true);
        }
        self.escaped = held(&Node::Memory).collect();
        for &number in self.escaped.iter().filter(|_| graph.loses_private_pointers) {
            let object = &mut self.objects[number];
            object.is_tracked &= object.space != Space::Private;
        }
    }
}

impl Graph {
    fn propagate(&mut self) {
        let mut pending: Vec<(Node, usize)> =
            self.holds.iter().flat_map(|(&node, held)| held.iter().map(move |&object| (node, object))).collect();
        while let Some((node, object)) = pending.pop() {
            for &next in self.flows.get(&node).into_iter().flatten() {
                if self.holds.entry(next).or_default().insert(object) {
                    pending.push((next, object));
                }
            }
        }
    }
}

/// The walk over one function.
struct Scan<'a> {
    survey: &'a mut Survey,
    graph: &'a mut Graph,
    module: &'a Module,
    kernel: &'a Kernel,
    functions: &'a BTreeMap<FuncId, Prepared>,
    id: FuncId,
}

impl<'a> Scan<'a> {
    fn function(&self) -> &'a Function {
        &self.functions[&self.id].function
    }

    fn node(&self, pointer: Value) -> Node {
        node(self.id, self.function(), pointer)
    }

    fn is_pointer(&self, value: Value) -> bool {
        self.function().ty(value).space().is_some()
    }

    fn flow(&mut self, from: Node, to: Node) {
        self.graph.flows.entry(from).or_default().push(to);
    }

    fn pass(&mut self, value: Value, to: Node) {
        if self.is_pointer(value) {
            self.flow(self.node(value), to);
        }
    }

    fn note(&mut self, pointer: Value, used: Use) {
        self.graph.uses.push((self.node(pointer), used));
    }

    fn access(&mut self, pointer: Value, (reads, writes): (bool, bool), bytes: u64, align: u64) {
        self.note(pointer, Use::Access { reads, writes, bytes, align });
    }

    fn run(&mut self) {
        let function = self.function();
        for block in Cfg::new(function).order().iter().map(|&block| &function[block]) {
            block.body.iter().for_each(|&value| self.instruction(value));
            for edge in block.end.edges() {
                let params = edge.args.iter().zip(&function[edge.block].params);
                params.for_each(|(&arg, &param)| self.pass(arg, self.node(param)));
            }
            if let Terminator::Return(values) = &block.end {
                values.iter().enumerate().for_each(|(at, &value)| self.pass(value, Node::Result(self.id, at)));
            }
        }
    }

    fn instruction(&mut self, value: Value) {
        let function = self.function();
        let (data, own, is_builtin) = (&function[value], Node::Value(self.id, value), builtins::is_builtin(function));
        let args = &data.args;
        let object = match data.op {
            Op::SlotAddr(slot) => {
                let number = self.survey.add_private(self.id, function, slot);
                self.survey.objects[number].is_tracked &= !is_builtin;
                Some(number)
            }
            Op::GlobalAddr(id) if !is_builtin => Some(self.survey.add_variable(self.module, id)),
            Op::Argument(offset) => {
                let index = self.kernel.params.iter().position(|param| param.offset == offset);
                index.and_then(|index| self.survey.number(Role::Parameter(index)))
            }
            _ => None,
        };
        self.graph.holds.extend(object.map(|object| (own, BTreeSet::from([object]))));
        match data.op {
            Op::Select => args[1..].iter().for_each(|&arm| self.pass(arm, own)),
            Op::Cast(Cast::PtrToInt) => self.pass(args[0], Node::Memory),
            Op::Cast(Cast::IntToPtr) => match same_object(function, value) {
                Some((pointer, _)) => self.pass(pointer, own),
                None if is_builtin => {}
                None => {
                    self.flow(Node::Memory, own);
                    self.survey.looks_up = true;
                    self.graph.loses_private_pointers |=
                        matches!(data.ty.space(), Some(Space::Private | Space::Generic));
                }
            },
            Op::Load(access) => {
                self.access(args[0], (true, false), data.ty.bytes(), access.align());
                if self.is_pointer(value) {
                    self.flow(Node::Memory, own);
                    self.graph.loads_pointers |= !is_builtin;
                    self.survey.looks_up |= function.ty(args[0]).space() != Some(Space::Private) && !is_builtin;
                }
            }
            Op::Store(access) => {
                self.access(args[0], (false, true), moved_type(function, value).bytes(), access.align());
                if self.is_pointer(args[1]) {
                    self.pass(args[1], Node::Memory);
                    self.note(args[0], Use::HoldsPointers);
                }
            }
            Op::Copy { bytes, to, from } => {
                self.access(args[0], (false, true), bytes.into(), to.align().min(from.align()).min(8));
                self.access(args[0], (false, true), 0, to.align());
                self.access(args[1], (true, false), bytes.into(), from.align());
                self.graph.imports |= !matches!(function.ty(args[1]).space(), Some(Space::Private | Space::Launch));
                self.graph.copies.push((self.node(args[0]), self.node(args[1])));
            }
            Op::Zero { bytes, to } => self.access(args[0], (false, true), bytes.into(), to.align()),
            Op::Atomic { op, .. } => {
                let bytes = moved_type(function, value).bytes();
                self.access(args[0], (op != AtomicOp::Store, op != AtomicOp::Load), bytes, bytes);
            }
            Op::Call(callee) if let Some(prepared) = self.functions.get(&callee) => {
                let params = args.iter().zip(&prepared.function[Function::ENTRY].params);
                params.for_each(|(&arg, &param)| self.pass(arg, Node::Value(callee, param)));
            }
            Op::Result(at) if let Op::Call(callee) = function[args[0]].op => {
                self.flow(Node::Result(callee, at as usize), own)
            }
            Op::Call(_) | Op::Asm(_) | Op::Service => {
                for &pointer in args.iter().filter(|&&arg| function.ty(arg).space().is_some()) {
                    self.note(pointer, Use::Untracked);
                    self.access(pointer, (true, true), 0, 1);
                }
            }
            _ => {}
        }
    }
}
