//! The frames, scopes and variables that a debugger shows, from what [`ochre_ir::debugging`] says of the source.
//!
//! Each call of a source's function, inlined or not, gets a word of the machine's frame, its *holder*. Every anchor
//! writes the address of the call's table of variables there, just before its statement starts. The code that the
//! vectorizer adds, and a function's first stores to its table, have line 0, where a debugger does not stop.

use cranelift_entity::SecondaryMap;
use gimli::{DW_ATE_boolean, DW_ATE_float, DW_ATE_signed, DW_ATE_unsigned};
use ochre_ir::debugging::{CALLER_ENTRY, Encoding, ScopeId, ScopeKind, SourceType, TypeId};
use ochre_ir::{Block, BlockData, Function, Location, Module, Op, Position, Terminator, ValueData};
use rustc_hash::FxHashMap;

use super::lines::point;
use crate::bindings::IntTest::LLVMIntEQ;
use crate::bindings::{DebugInfo, DebugLocation, DebugScope, DebugType, DebugVariable, Emitter, Func, Val};

const POINTER_BYTES: u64 = 8;

/// One call: the function's scope, and the location of the call if it is inlined.
type Call<'c> = (ScopeId, Option<DebugLocation<'c>>);

pub struct Frames<'c> {
    emit: &'c Emitter<'c>,
    module: &'c Module,
    types: SecondaryMap<TypeId, Option<DebugType<'c>>>,
    /// `None` for a built-in function, which a debugger steps over.
    function: Option<Described<'c>>,
}

/// The machine's function that is being written.
struct Described<'c> {
    handle: Func<'c>,
    /// The source's function that it is. The loops over work-items are none.
    source: Option<ScopeId>,
    /// Line 0 of it.
    nowhere: DebugLocation<'c>,
    scopes: FxHashMap<ScopeId, DebugScope<'c>>,
    /// Each scope's, with their entries in the table.
    variables: FxHashMap<ScopeId, Vec<(DebugVariable<'c>, u64)>>,
    holders: FxHashMap<Call<'c>, Val<'c>>,
}

impl<'c> Frames<'c> {
    pub fn new(emit: &'c Emitter<'c>, module: &'c Module, info: &DebugInfo<'c>) -> Frames<'c> {
        let mut types: SecondaryMap<TypeId, Option<DebugType>> = SecondaryMap::new();
        for (id, ty) in &module.debugging.types {
            let earlier = |id: TypeId| types[id].expect("types refer to earlier ones");
            let described = match ty {
                SourceType::Number { name, bytes, encoding } => {
                    let encoding = match encoding {
                        Encoding::Bool => DW_ATE_boolean,
                        Encoding::Signed => DW_ATE_signed,
                        Encoding::Unsigned => DW_ATE_unsigned,
                        Encoding::Float => DW_ATE_float,
                    };
                    info.number_type(name, *bytes, encoding)
                }
                SourceType::Pointer(target) => info.pointer_type(target.map(earlier)),
                &SourceType::Array { element, count, bytes, is_vector } => {
                    info.array_type(earlier(element), count, bytes, is_vector)
                }
                SourceType::Record { name, bytes, is_union, fields } => {
                    let members = fields.iter().map(|field| info.member(&field.name, earlier(field.ty), field.offset));
                    info.record_type(name, *bytes, *is_union, &Vec::from_iter(members))
                }
                SourceType::Declared(name) => info.declared_type(name),
            };
            types[id] = Some(described);
        }
        Frames { emit, module, types, function: None }
    }

    pub fn begin(&mut self, info: &DebugInfo<'c>, function: &Function, handle: Func<'c>) {
        self.function = self.module.location(function.position).map(|start| {
            let (file, line, _) = point(self.module, Some(start));
            let name = match start.scope.map(|scope| &self.module.debugging.scopes[scope].kind) {
                Some(ScopeKind::Function { name }) => name,
                _ => super::source_name(&function.name),
            };
            let scope = info.function(name, file, line, Some(handle));
            Described {
                handle,
                source: start.scope,
                nowhere: info.location(scope, (file, 0, 0), None),
                scopes: start.scope.map(|source| (source, scope)).into_iter().collect(),
                variables: FxHashMap::default(),
                holders: FxHashMap::default(),
            }
        });
        info.move_to(self.function.as_ref().map(|function| function.nowhere));
    }

    /// Pure instructions may have been moved or copied, so they count for the instruction with an effect before
    /// them. At the start of a block they count for the one after them.
    pub fn before_block(&mut self, info: &DebugInfo<'c>, function: &Function, block: Block) {
        let first = function[block].body.iter().map(|&value| &function[value]).find(|data| !data.op.is_pure());
        let position = first.map_or(function[block].position, |data| data.position);
        match self.module.location(position) {
            Some(at) if at.is_anchor => self.move_before_anchor(info, at),
            _ if first.is_some() => self.move_to(info, position),
            _ => self.move_to_no_line(info, position),
        }
    }

    pub fn before_instruction(&mut self, info: &DebugInfo<'c>, data: &ValueData, address: Option<Val<'c>>) {
        if let (Some(at), Some(table)) = (self.module.location(data.position).filter(|at| at.is_anchor), address) {
            self.anchor(info, at, table);
        }
        if !data.op.is_pure() && !matches!(data.op, Op::Result(_)) {
            self.move_to(info, data.position);
        }
    }

    /// A plain jump belongs to no statement.
    pub fn before_terminator(&mut self, info: &DebugInfo<'c>, block: &BlockData) {
        if matches!(block.end, Terminator::Branch(..)) {
            self.move_to(info, block.position);
        }
    }

    fn move_to(&mut self, info: &DebugInfo<'c>, position: Position) {
        let at = self.module.location(position).filter(|at| at.scope.is_some());
        let location = at.and_then(|at| self.location(info, at, at.line));
        info.move_to(location.or(self.function.as_ref().map(|function| function.nowhere)));
    }

    fn move_to_no_line(&mut self, info: &DebugInfo<'c>, position: Position) {
        let location = self.module.location(position).and_then(|at| self.location(info, at, 0));
        info.move_to(location.or(self.function.as_ref().map(|function| function.nowhere)));
    }

    /// A breakpoint on an inlined function is put on its first instruction, so that has to follow the first anchor.
    fn move_before_anchor(&mut self, info: &DebugInfo<'c>, at: &Location) {
        let Some(call @ (_, caller)) = self.call(info, at) else { return };
        let has_begun = self.function.as_ref().is_some_and(|function| function.holders.contains_key(&call));
        let own = self.location(info, at, 0);
        info.move_to(caller.filter(|_| !has_begun).or(own));
    }

    /// Points the holders of a call and of its inlined callers at this work-item's tables.
    fn anchor(&mut self, info: &DebugInfo<'c>, at: &Location, mut table: Val<'c>) {
        let (emit, module) = (self.emit, self.module);
        let calls = std::iter::successors(Some(at), |at| module.location(at.inlined_at));
        let holders = Vec::from_iter(calls.map_while(|at| self.holder(info, at)));
        for (depth, &holder) in holders.iter().enumerate() {
            if depth > 0 {
                // At a call's first anchor its caller's holder is right. After a barrier it is another work-item's.
                let link = emit.index(table, emit.integer(emit.int(64), CALLER_ENTRY), 1);
                let [saved, current] = [link, holder].map(|word| emit.load(emit.pointer(0), word, POINTER_BYTES));
                table = emit.select(emit.compare(LLVMIntEQ, saved, emit.zero(emit.pointer(0))), current, saved);
                emit.store(link, table, POINTER_BYTES);
            }
            emit.make_volatile(emit.store(holder, table, POINTER_BYTES));
        }
    }

    fn holder(&mut self, info: &DebugInfo<'c>, at: &Location) -> Option<Val<'c>> {
        let (call, function) = (self.call(info, at)?, self.function.as_ref()?);
        if let Some(&known) = function.holders.get(&call) {
            return Some(known);
        }
        let (emit, here) = (self.emit, self.emit.label());
        emit.move_to_start(function.handle.entry());
        info.move_to(Some(function.nowhere));
        // Until an anchor writes it, a holder is its own table, whose caller it is too.
        let holder = emit.stack_object(CALLER_ENTRY + POINTER_BYTES, POINTER_BYTES);
        for offset in [0, CALLER_ENTRY] {
            emit.store(emit.index(holder, emit.integer(emit.int(64), offset), 1), holder, POINTER_BYTES);
        }
        emit.move_to_end(here);
        self.move_before_anchor(info, at);
        self.declare_variables(info, call, holder);
        Some(holder)
    }

    fn declare_variables(&mut self, info: &DebugInfo<'c>, call @ (source, caller): Call<'c>, holder: Val<'c>) {
        for id in self.module.debugging.scopes_of(source) {
            let (Some(scope), Some(function)) = (self.scope(info, id), &mut self.function) else { return };
            let declared = &self.module.debugging.scopes[id];
            let variables = function.variables.entry(id).or_insert_with(|| {
                let typed = declared.variables.iter().filter_map(|it| Some((it, self.types[it.ty]?)));
                typed.map(|(it, ty)| (info.variable(scope, &it.name, ty, it.parameter), it.entry)).collect()
            });
            let location = info.location(scope, (declared.file.as_u32() as usize, declared.line, 0), caller);
            variables.iter().for_each(|&(variable, entry)| info.declare(variable, holder, entry, location));
            function.holders.insert(call, holder);
        }
    }

    /// The call that code at a location runs in.
    fn call(&mut self, info: &DebugInfo<'c>, at: &Location) -> Option<Call<'c>> {
        let (source, function) = (self.module.debugging.function_of(at.scope?), self.function.as_ref()?);
        let caller = match self.module.location(at.inlined_at) {
            Some(call) => self.location(info, call, call.line),
            // A very long function is divided, and its pieces are no function of the source's.
            None => (function.source != Some(source)).then_some(function.nowhere),
        };
        Some((source, caller))
    }

    fn location(&mut self, info: &DebugInfo<'c>, at: &Location, line: u32) -> Option<DebugLocation<'c>> {
        let (file, _, column) = point(self.module, Some(at));
        let Some(scope) = at.scope else {
            return self.function.as_ref().map(|function| function.nowhere);
        };
        let (_, caller) = self.call(info, at)?;
        Some(info.location(self.scope(info, scope)?, (file, line, if line == 0 { 0 } else { column }), caller))
    }

    fn scope(&mut self, info: &DebugInfo<'c>, id: ScopeId) -> Option<DebugScope<'c>> {
        if let Some(&known) = self.function.as_ref()?.scopes.get(&id) {
            return Some(known);
        }
        let source = &self.module.debugging.scopes[id];
        let file = source.file.as_u32() as usize;
        let scope = match &source.kind {
            ScopeKind::Function { name } => info.function(name, file, source.line, None),
            &ScopeKind::Block { parent } => info.block(self.scope(info, parent)?, file, source.line),
        };
        self.function.as_mut()?.scopes.insert(id, scope);
        Some(scope)
    }
}
