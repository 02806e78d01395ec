//! Writes the checked form of one function.

use cranelift_entity::SecondaryMap;
use ochre_ir::analysis::Cfg;
use ochre_ir::launch::Header;
use ochre_ir::{Access, Binary, Block, Cast, Edge, Flags, FuncId, Function, Id, Linkage, Op, Position, Scope, Slot};
use ochre_ir::{Space, Terminator, Type, Value, Values};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::numbers::Guards;
use super::pointers::Pointer;
use super::taint::Taint;
use super::variables::Prepared;
use super::{Role, Unit, builtins};
use crate::CheckKind;
use crate::protocol::{ALL_FENCES, Fault, Hook};

/// A value of the new function, with its companions.
#[derive(Clone, Copy)]
pub(super) struct Tracked {
    pub value: Value,
    /// `None` if all its bits are sure to be set.
    pub taint: Option<Taint>,
    pub pointer: Option<Pointer>,
}

impl Tracked {
    pub fn plain(value: Value) -> Tracked {
        Tracked { value, taint: None, pointer: None }
    }
}

pub(super) struct Rewriter<'u, 'a> {
    pub unit: &'u mut Unit<'a>,
    pub id: FuncId,
    prepared: &'a Prepared,
    pub source: &'a Function,
    pub is_builtin: bool,
    pub out: Function,
    pub block: Block,
    pub position: Position,
    values: SecondaryMap<Value, Option<Tracked>>,
    blocks: SecondaryMap<Block, Option<Block>>,
    pub slots: SecondaryMap<Slot, Option<Tracked>>,
    /// The words that have been read from the launch record.
    pub fields: FxHashMap<u32, Value>,
    /// The results of the last call.
    pub results: SmallVec<[Tracked; 4]>,
    /// The last parameter. For a built-in it is the site of its call, and else the start of its [sites](super::sites).
    pub caller: Value,
    item: Option<Value>,
    pub guards: Guards,
}

impl<'u, 'a> Rewriter<'u, 'a> {
    fn new(unit: &'u mut Unit<'a>, id: FuncId, mut out: Function) -> Self {
        let prepared = &unit.survey.functions[&id];
        Rewriter {
            unit,
            id,
            prepared,
            source: &prepared.function,
            is_builtin: builtins::is_builtin(&prepared.function),
            caller: out.constant(Type::I64, 0),
            block: Function::ENTRY,
            position: out.position,
            out,
            values: SecondaryMap::new(),
            blocks: SecondaryMap::new(),
            slots: SecondaryMap::new(),
            fields: FxHashMap::default(),
            results: SmallVec::new(),
            item: None,
            guards: Guards::default(),
        }
    }

    pub fn run(unit: &'u mut Unit<'a>, id: FuncId) -> Function {
        let (source, is_entry) = (&unit.survey.functions[&id].function, id == unit.kernel.entry);
        let mut params = unit.flat_types(&source.params);
        params.extend((!is_entry).then_some(Type::I64));
        let mut out = Function::define(&*source.name, Linkage::Internal, params, unit.flat_types(&source.results));
        (out.inline, out.position) = (source.inline, source.position);
        out[Function::ENTRY].cold = source[Function::ENTRY].cold;
        let incoming = out[Function::ENTRY].params.clone();
        let mut this = Rewriter::new(unit, id, out);
        this.caller = incoming.last().copied().unwrap_or(this.caller);
        this.receive(&source[Function::ENTRY].params, &incoming);
        this.write(is_entry);
        this.out
    }

    /// A function that gives the companions of a pointer of this type.
    pub fn search_function(unit: &'u mut Unit<'a>, ty: Type) -> Function {
        let out = Function::define("__search", Linkage::Internal, vec![ty], vec![Type::I64, Type::I64, Type::I64, ty]);
        let (entry, pointer) = (unit.kernel.entry, out[Function::ENTRY].params[0]);
        let mut this = Rewriter::new(unit, entry, out);
        let found = this.search(pointer);
        this.b().ret(&found.parts());
        this.out
    }

    fn write(&mut self, is_entry: bool) {
        let (source, cfg) = (self.source, Cfg::new(self.source));
        for &block in cfg.order() {
            let new = self.out.add_block();
            (self.out[new].cold, self.out[new].unroll) = (source[block].cold, source[block].unroll);
            self.blocks[block] = Some(new);
            if block != Function::ENTRY {
                let types: Vec<Type> = source[block].params.iter().map(|&param| source.ty(param)).collect();
                let flat = self.unit.flat_types(&types).into_iter().map(|ty| self.out.add_param(new, ty));
                let flat: Vec<Value> = flat.collect();
                self.receive(&source[block].params, &flat);
            }
        }
        let prologue = self.add_block(false);
        self.b().jump(prologue, &[]);
        self.block = prologue;
        if is_entry {
            self.begin_group();
        }
        let first = self.edge(&Edge::new(Function::ENTRY, &[]));
        self.b().end(Terminator::Jump(first));
        for &block in cfg.order() {
            self.block = self.blocks[block].expect("it was made above");
            if self.has(CheckKind::Nan) {
                self.guards = Guards::of(source, block);
            }
            let mut body = &source[block].body[..];
            while let Some(&value) = body.first() {
                self.position = source[value].position;
                body = &body[self.instruction(body)..];
            }
            self.position = source[block].position;
            self.terminator(&source[block].end);
        }
    }

    /// Starts a work-group's records, which is done once the barrier is passed.
    fn begin_group(&mut self) {
        let calls_hooks = self.unit.kinds.watches() || self.has(CheckKind::Barriers) && self.unit.survey.has_barriers;
        if calls_hooks {
            let mut words = vec![self.launch_word(self.unit.layout.launch)];
            words.extend([0, 1, 2].map(|dim| self.b().emit(Op::Id(Id::Group, dim), Type::I64, &[])));
            self.hook(Hook::Begin, &words);
        }
        let objects = self.unit.survey.objects.iter().enumerate();
        let locals = objects.filter(|(_, object)| object.space == Space::Local && object.is_tracked);
        let locals: Vec<usize> =
            locals.filter(|_| self.has(CheckKind::Uninitialized)).map(|(number, _)| number).collect();
        for &number in &locals {
            let (pointer, item, sizes) = (self.start_of(number).1, self.item(), self.local_size());
            let step = sizes.into_iter().fold(self.word(8), |step, size| self.binary(Binary::Mul, step, size));
            let start = self.with(Binary::Mul, item, 8);
            self.count([start, pointer.size, step], |this, at| {
                let (place, unset) = (this.ptr_add(pointer.shadow, at), this.word(0));
                this.b().store(place, unset, Access::aligned(8));
            });
        }
        if calls_hooks || !locals.is_empty() {
            self.b().emit(Op::Barrier(Scope::WorkGroup), Type::VOID, &[]);
        }
    }

    pub fn has(&self, kind: CheckKind) -> bool {
        self.unit.kinds.has(kind)
    }

    fn local_size(&mut self) -> [Value; 3] {
        [0, 4, 8].map(|at| {
            let size = self.b().launch_field(Type::I32, Header::LOCAL_SIZE + at);
            self.cast(Cast::ZExt, Type::I64, size)
        })
    }

    /// The linear local id.
    pub fn item(&mut self) -> Value {
        if let Some(item) = self.item {
            return item;
        }
        let item = self.at_entry(|this| {
            let sizes = this.local_size();
            (0..3u8).rev().fold(this.word(0), |outer, dim| {
                let id = this.b().emit(Op::Id(Id::Local, dim), Type::I64, &[]);
                let start = this.binary(Binary::Mul, outer, sizes[usize::from(dim)]);
                this.binary(Binary::Add, start, id)
            })
        });
        *self.item.insert(item)
    }

    /// The site of the instruction being written.
    pub fn site(&mut self, element: u64) -> Value {
        if self.is_builtin {
            return self.caller;
        }
        let site = self.unit.numbering.site(self.id, self.position, element);
        self.with(Binary::Add, self.caller, site)
    }

    pub fn get(&mut self, old: Value) -> Tracked {
        if let Some(known) = self.values[old] {
            return known;
        }
        let (ty, bits) = (self.source.ty(old), self.source.as_constant(old));
        let value = self.out.constant(ty, bits.unwrap_or(0));
        let taint = (bits.is_none() && self.has(CheckKind::Uninitialized) && !self.is_builtin).then(|| {
            let role = self.prepared.unset.get(&old).map(|&slot| Role::Private(self.id, slot));
            let object = role.and_then(|role| self.unit.survey.number(role));
            let [site, object, offset] = [0, object.unwrap_or(0) as u64, 0].map(|bits| self.word(bits));
            let origin = self.origin(site, object, offset);
            Taint { bits: self.out.constant(Type::int(ty.bits()), u64::MAX), origin }
        });
        let pointer = ty.space().map(|_| self.literal_pointer(ty, bits.unwrap_or(0)));
        *self.values[old].insert(Tracked { value, taint, pointer })
    }

    pub fn set(&mut self, old: Value, new: Tracked) {
        self.values[old] = Some(new);
    }

    /// Appends a value and all its companions, as [`Unit::flat_types`] lists them.
    pub fn flatten(&mut self, tracked: Tracked, flat: &mut Values) {
        flat.push(tracked.value);
        if self.has(CheckKind::Uninitialized) {
            let Taint { bits, origin } = tracked.taint.unwrap_or_else(|| self.clean(self.out.ty(tracked.value)));
            flat.extend([bits, origin]);
        }
        flat.extend(tracked.pointer.into_iter().flat_map(Pointer::parts));
    }

    /// Takes a value and its companions from the front of a list.
    pub fn unflatten(&self, flat: &mut &[Value]) -> Tracked {
        let mut next = || *flat.split_off_first().expect("the list has all companions");
        let value = next();
        let taint = self.has(CheckKind::Uninitialized).then(|| Taint { bits: next(), origin: next() });
        let pointer = self.out.ty(value).space().map(|_| Pointer::of([(); 4].map(|()| next())));
        Tracked { value, taint: taint.filter(|taint| self.out.as_constant(taint.bits) != Some(0)), pointer }
    }

    pub fn flat_values(&mut self, old: &[Value]) -> Values {
        let mut flat = Values::new();
        for &value in old {
            let tracked = self.get(value);
            self.flatten(tracked, &mut flat);
        }
        flat
    }

    pub fn receive(&mut self, old: &[Value], mut flat: &[Value]) {
        for &value in old {
            self.values[value] = Some(self.unflatten(&mut flat));
        }
    }

    fn edge(&mut self, edge: &Edge) -> Edge {
        Edge { block: self.blocks[edge.block].expect("it can be reached"), args: self.flat_values(&edge.args) }
    }

    fn terminator(&mut self, end: &Terminator) {
        let end = match end {
            Terminator::Jump(edge) => Terminator::Jump(self.edge(edge)),
            Terminator::Branch(condition, edges) => {
                let condition = self.get(*condition);
                if let Some(taint) = condition.taint.filter(|_| !self.is_builtin) {
                    let nothing = self.word(0);
                    self.report_if(taint.bits, Fault::UninitializedBranch, [nothing, taint.origin, nothing]);
                }
                Terminator::Branch(condition.value, edges.each_ref().map(|edge| self.edge(edge)))
            }
            Terminator::Return(values) => Terminator::Return(self.flat_values(values)),
            // A faulty program does get here, and the checks on its way must stay.
            Terminator::Unreachable => {
                let results = self.out.results.clone();
                Terminator::Return(results.into_iter().map(|ty| self.out.constant(ty, 0)).collect())
            }
        };
        self.b().end(end);
    }

    /// Rewrites the first instruction of `body`, and perhaps some that belong with it. Returns how many.
    fn instruction(&mut self, body: &[Value]) -> usize {
        let (old, data) = (body[0], &self.source[body[0]]);
        match data.op {
            Op::Load(_) | Op::Store(_) => return self.accesses(body),
            Op::Atomic { .. } => self.atomic(old),
            Op::Copy { .. } | Op::Zero { .. } => self.copy(old),
            Op::Call(callee) => self.call(old, callee),
            Op::Result(at) if matches!(self.source[data.args[0]].op, Op::Call(_)) => {
                self.set(old, self.results[at as usize])
            }
            Op::SlotAddr(slot) => {
                let tracked = self.private_object(slot);
                self.set(old, tracked);
            }
            // A built-in's barriers are seen to where the program calls it.
            Op::Barrier(scope) if !self.is_builtin => {
                let flags = self.word(ALL_FENCES);
                self.barrier(scope, flags, |this| this.compute(old));
            }
            Op::Fence { .. } if self.has(CheckKind::Races) => {
                let item = self.item();
                self.hook(Hook::Fence, &[item]);
                self.compute(old);
            }
            _ => self.compute(old),
        }
        1
    }

    /// Copies an instruction that accesses no memory.
    pub fn compute(&mut self, old: Value) {
        let data = &self.source[old];
        let args: SmallVec<[Tracked; 4]> = data.args.iter().map(|&arg| self.get(arg)).collect();
        let divides = matches!(data.op, Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem));
        if divides && self.has(CheckKind::Division) && !self.is_builtin {
            let (mut is_zero, nothing) = (self.is_zero(args[1].value), self.word(0));
            // An unused component of a vector may hold anything.
            if let Some(taint) = args[1].taint {
                let is_set = self.is_zero(taint.bits);
                is_zero = self.and(is_zero, is_set);
            }
            self.report_if(is_zero, Fault::Division, [nothing; 3]);
        }
        // An index that overflows has to reach its access with the value that was checked.
        let flags = data.flags - Flags::NO_SIGNED_WRAP;
        let values: Values = args.iter().map(|arg| arg.value).collect();
        let value = self.b().emit_with(data.op, data.ty, flags, &values);
        let taint = self.taint_of(data.op, data.ty, &args);
        let pointer = data.ty.space().map(|_| self.pointer_of(old, value, &args));
        if data.op == Op::Cast(Cast::PtrToInt) {
            self.note_stray(args[0]);
        }
        let result = Tracked { value, taint, pointer };
        self.set(old, result);
        if let Some(&subscript) = self.prepared.subscripts.get(&old) {
            self.check_subscript(subscript, args[1], result);
        } else if data.op.computes_on_floats() {
            self.check_finite(old, &args, &[result]);
        }
    }
}

impl Unit<'_> {
    /// The types of values, each followed by those of its companions.
    pub(super) fn flat_types(&self, types: &[Type]) -> Vec<Type> {
        let mut flat = Vec::new();
        for &ty in types {
            flat.push(ty);
            if self.kinds.has(CheckKind::Uninitialized) {
                flat.extend([Type::int(ty.bits()), Type::I64]);
            }
            if ty.space().is_some() {
                flat.extend([Type::I64, Type::I64, Type::I64, ty]);
            }
        }
        flat
    }
}
