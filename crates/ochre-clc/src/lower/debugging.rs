//! Describes scopes, variables and types for a debugger, in the way that [`ochre_ir::debugging`] lays down.

use ochre_ir::debugging::{
    CALLER_ENTRY, Encoding, ScopeId, ScopeKind, SourceField, SourceScope, SourceType, SourceVariable, TypeId,
};
use ochre_ir::{self as ir, Access, Id, Inline, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Lowering;
use crate::source::Loc;
use crate::stack::descend;
use crate::symbol::sym;
use crate::tree::{Function, Statement, StatementId, Storage, VariableId};
use crate::types::{RecordId, Scalar, Type, TypeKind};

/// Every function has these, each with an element for each dimension.
const IDS: [(&str, Id); 3] = [("__global_id", Id::Global), ("__local_id", Id::Local), ("__group_id", Id::Group)];
const WORD: u64 = 8;

/// The table of the function being written. The variables' addresses follow [`CALLER_ENTRY`].
pub struct VariableTable {
    address: Value,
    size: u64,
    function: ScopeId,
    /// The innermost scope that is open.
    pub scope: ScopeId,
    statics: FxHashSet<VariableId>,
}

#[derive(Default)]
pub struct DescribedTypes {
    numbers: FxHashMap<&'static str, TypeId>,
    records: FxHashMap<RecordId, TypeId>,
}

impl Lowering<'_> {
    /// Opens a function's scope. Until its first statement the code has no position, so that no debugger stops there.
    pub(super) fn begin_describing(&mut self, source: &Function) {
        self.body.loc = source.loc;
        let kind = || ScopeKind::Function { name: self.unit.name(source.name) };
        let Some(scope) = self.rules.debugs.then(kind).and_then(|kind| self.add_scope(kind, source.loc)) else {
            return;
        };
        let address = self.private_bytes(sym::EMPTY, WORD, WORD);
        let statics = FxHashSet::default();
        self.body.table = Some(VariableTable { address, size: CALLER_ENTRY + WORD, function: scope, scope, statics });
        (self.body.function.position, self.body.function.inline) = (self.position(source.loc), Inline::Never);
        self.body.loc = Loc::NONE;
        let no_caller = self.constant(ir::Type::I64, 0);
        self.store_word(address, CALLER_ENTRY, no_caller);
        let element = self.describe_type(Type::ULONG);
        let ty = self.module.debugging.types.push(SourceType::Array {
            element,
            count: 3,
            bytes: 3 * WORD,
            is_vector: false,
        });
        for (name, id) in IDS {
            let array = self.private_bytes(sym::EMPTY, 3 * WORD, WORD);
            for dim in 0..3 {
                let value = self.emit(Op::Id(id, dim), ir::Type::I64, &[]);
                self.store_word(array, u64::from(dim) * WORD, value);
            }
            self.add_to_table(scope, name.into(), ty, None, array);
        }
    }

    pub(super) fn finish_describing(&mut self) {
        if let Some(table) = &self.body.table
            && let Op::SlotAddr(slot) = self.body.function[table.address].op
        {
            self.body.function.slots[slot].size = table.size;
        }
    }

    fn add_scope(&mut self, kind: ScopeKind, loc: Loc) -> Option<ScopeId> {
        let position = self.position(loc);
        let &ir::Location { file, line, .. } = self.module.location(position)?;
        Some(self.module.debugging.scopes.push(SourceScope { kind, file, line, variables: Vec::new() }))
    }

    /// Opens a scope for statements that declare something, and gives the one to go back to.
    pub(super) fn open_scope(&mut self, statements: &[StatementId]) -> Option<ScopeId> {
        let parent = self.body.table.as_ref()?.scope;
        let first = statements.iter().find_map(|&statement| match self.unit.statements[statement] {
            Statement::Declare(variable) => Some(self.unit.variables[variable].loc),
            _ => None,
        });
        let scope = self.add_scope(ScopeKind::Block { parent }, first?)?;
        self.body.table.as_mut()?.scope = scope;
        Some(parent)
    }

    pub(super) fn close_scope(&mut self, outer: Option<ScopeId>) {
        if let Some((table, outer)) = self.body.table.as_mut().zip(outer) {
            table.scope = outer;
        }
    }

    /// Starts a statement.
    pub(super) fn anchor(&mut self, loc: Loc) {
        let Some(table) = self.body.table.as_ref().map(|table| table.address) else { return };
        let position = self.position(loc);
        let Some(&location) = self.module.location(position) else { return };
        let (nothing, access) = (self.constant(ir::Type::I64, 0), Access { volatile: true, ..Access::aligned(WORD) });
        let store = self.emit(Op::Store(access), ir::Type::VOID, &[table, nothing]);
        self.body.function[store].position = self.module.add_location(ir::Location { is_anchor: true, ..location });
        self.body.loc = loc;
    }

    /// Whether a debugger is told of a variable, which then has to be in memory. Images and their kin cannot be.
    pub(super) fn is_described(&self, id: VariableId) -> bool {
        let variable = &self.unit.variables[id];
        self.body.table.is_some()
            && variable.name != sym::EMPTY
            && (variable.ty.is_aggregate() || matches!(variable.ty.kind, TypeKind::Number(..) | TypeKind::Pointer(_)))
    }

    pub(super) fn declare_and_describe(&mut self, id: VariableId) {
        let variable = &self.unit.variables[id];
        if self.is_described(id) && matches!(variable.storage, Storage::Automatic(Some(_))) {
            self.anchor(variable.loc);
        }
        self.declare(id);
        self.describe_variable(id, None);
    }

    /// For a private variable that has just been declared.
    pub(super) fn describe_variable(&mut self, id: VariableId, parameter: Option<u32>) {
        let Some(scope) = self.body.table.as_ref().map(|table| table.scope).filter(|_| self.is_described(id)) else {
            return;
        };
        if let Some(address) = self.variable_address(id) {
            let variable = &self.unit.variables[id];
            let ty = self.describe_type(variable.ty);
            self.add_to_table(scope, self.unit.name(variable.name), ty, parameter, address.pointer);
        }
    }

    /// Makes a local, constant or program-scope variable known throughout the function that uses it.
    pub(super) fn describe_static(&mut self, id: VariableId) {
        let is_described = self.is_described(id);
        let Some(table) = self.body.table.as_mut().filter(|_| is_described) else { return };
        if !table.statics.insert(id) {
            return;
        }
        let (scope, variable) = (table.function, &self.unit.variables[id]);
        let resumed = (self.body.block, self.body.loc);
        (self.body.block, self.body.loc) = (ir::Function::ENTRY, Loc::NONE);
        let (global, ty) = (self.global_id(id), self.describe_type(variable.ty));
        let space = self.module.globals[global].space;
        let address = self.emit(Op::GlobalAddr(global), ir::Type::ptr(space), &[]);
        self.add_to_table(scope, self.unit.name(variable.name), ty, None, address);
        (self.body.block, self.body.loc) = resumed;
    }

    fn add_to_table(&mut self, scope: ScopeId, name: String, ty: TypeId, parameter: Option<u32>, address: Value) {
        let Some(table) = &mut self.body.table else { return };
        let (start, entry) = (table.address, table.size);
        table.size += WORD;
        self.module.debugging.scopes[scope].variables.push(SourceVariable { name, ty, entry, parameter });
        self.store_word(start, entry, address);
    }

    fn store_word(&mut self, object: Value, offset: u64, word: Value) {
        let place = self.add_bytes(object, offset);
        self.emit(Op::Store(Access::aligned(WORD)), ir::Type::VOID, &[place, word]);
    }

    fn describe_type(&mut self, ty: Type) -> TypeId {
        let (unit, types) = (self.unit, &self.unit.types);
        let described = match ty.kind {
            TypeKind::Number(scalar, 1) => return self.describe_number(scalar),
            TypeKind::Record(id) => return descend(|| self.describe_record(id, ty)),
            TypeKind::Number(scalar, width) => {
                let element = self.describe_number(scalar);
                SourceType::Array { element, count: width.into(), bytes: types.size(ty), is_vector: true }
            }
            TypeKind::Array(_, length) if let Some(element) = types.element(ty) => {
                let (count, bytes) = length.map_or((0, 0), |length| (length, types.size(ty)));
                SourceType::Array { element: descend(|| self.describe_type(element)), count, bytes, is_vector: false }
            }
            TypeKind::Pointer(_) => {
                let target = types.pointee(ty).filter(|target| !target.is_void());
                SourceType::Pointer(target.map(|target| descend(|| self.describe_type(target))))
            }
            _ => SourceType::Declared(types.spell(ty.unqualified(), &unit.names, true)),
        };
        self.module.debugging.types.push(described)
    }

    fn describe_number(&mut self, scalar: Scalar) -> TypeId {
        let encoding = match scalar {
            Scalar::Bool => Encoding::Bool,
            _ if scalar.is_float() => Encoding::Float,
            _ if scalar.is_signed() => Encoding::Signed,
            _ => Encoding::Unsigned,
        };
        let number = || SourceType::Number { name: scalar.name().into(), bytes: scalar.size(), encoding };
        let known = self.described_types.numbers.entry(scalar.name());
        *known.or_insert_with(|| self.module.debugging.types.push(number()))
    }

    fn describe_record(&mut self, id: RecordId, ty: Type) -> TypeId {
        if let Some(&known) = self.described_types.records.get(&id) {
            return known;
        }
        let (unit, record) = (self.unit, &self.unit.types.records[id]);
        let name = unit.name(if record.tag == sym::EMPTY { ty.name } else { record.tag });
        let declared = self.module.debugging.types.push(SourceType::Declared(name.clone()));
        self.described_types.records.insert(id, declared);
        if !record.is_complete {
            return declared;
        }
        let mut fields = Vec::new();
        for field in &record.fields {
            let ty = self.describe_type(field.ty);
            fields.push(SourceField { name: unit.name(field.name), ty, offset: field.offset });
        }
        let defined = SourceType::Record { name, bytes: record.size, is_union: record.is_union, fields };
        let defined = self.module.debugging.types.push(defined);
        self.described_types.records.insert(id, defined);
        defined
    }
}
