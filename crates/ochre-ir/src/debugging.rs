//! What a debugger is told of a program's variables, if that was built with `-g -cl-opt-disable`.
//!
//! The passes know nothing of this. Each function keeps a private *table* with the address of each of its variables,
//! and each statement starts with an *anchor*: a volatile store to that table, at a [`Location`](crate::Location) that
//! says so. The back end notes the anchor's address where the debugger finds it. So variables can be found wherever
//! inlining, barriers and the layout of private memory have put them.

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use serde::{Deserialize, Serialize};

use crate::FileId;
use crate::function::id;

id!(ScopeId, "scope");
id!(TypeId, "type");

/// Anchors write a table's first word. This one starts as 0, and is the back end's, for the address of the caller's table.
pub const CALLER_ENTRY: u64 = 8;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Debugging {
    /// Each refers only to earlier ones.
    pub types: PrimaryMap<TypeId, SourceType>,
    /// A function's own scope is followed by those inside it, each after its parent.
    pub scopes: PrimaryMap<ScopeId, SourceScope>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SourceScope {
    pub kind: ScopeKind,
    pub file: FileId,
    pub line: u32,
    pub variables: Vec<SourceVariable>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ScopeKind {
    Function { name: String },
    Block { parent: ScopeId },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SourceVariable {
    pub name: String,
    pub ty: TypeId,
    /// Where the function's table holds its address, in bytes.
    pub entry: u64,
    /// For a parameter, its number from 1.
    pub parameter: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum SourceType {
    Number {
        name: String,
        bytes: u64,
        encoding: Encoding,
    },
    /// `None` for `void`.
    Pointer(Option<TypeId>),
    Array {
        element: TypeId,
        count: u32,
        bytes: u64,
        is_vector: bool,
    },
    Record {
        name: String,
        bytes: u64,
        is_union: bool,
        fields: Vec<SourceField>,
    },
    /// A struct that is known by its name alone, as one is inside itself.
    Declared(String),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Encoding {
    Bool,
    Signed,
    Unsigned,
    Float,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SourceField {
    pub name: String,
    pub ty: TypeId,
    pub offset: u64,
}

impl Debugging {
    pub fn is_empty(&self) -> bool {
        self.scopes.is_empty()
    }

    /// The scope of the function that holds a scope.
    pub fn function_of(&self, mut scope: ScopeId) -> ScopeId {
        while let ScopeKind::Block { parent } = self.scopes[scope].kind {
            scope = parent;
        }
        scope
    }

    /// A function's own scope and all inside it.
    pub fn scopes_of(&self, function: ScopeId) -> impl Iterator<Item = ScopeId> {
        let later = self.scopes.iter().skip(function.index() + 1);
        let inner = later.take_while(|(_, scope)| matches!(scope.kind, ScopeKind::Block { .. }));
        std::iter::once(function).chain(inner.map(|(id, _)| id))
    }

    /// Adds another unit's, whose files now start at `first_file`. Its scopes follow those that are here.
    pub fn append(&mut self, other: Debugging, first_file: usize) {
        let (first_type, first_scope) = (self.types.len(), self.scopes.len());
        let shift = |ty: &mut TypeId| *ty = TypeId::new(first_type + ty.index());
        for (_, mut ty) in other.types {
            match &mut ty {
                SourceType::Pointer(Some(inner)) | SourceType::Array { element: inner, .. } => shift(inner),
                SourceType::Record { fields, .. } => fields.iter_mut().for_each(|field| shift(&mut field.ty)),
                SourceType::Number { .. } | SourceType::Pointer(None) | SourceType::Declared(_) => {}
            }
            self.types.push(ty);
        }
        for (_, mut scope) in other.scopes {
            scope.file = FileId::new(first_file + scope.file.index());
            scope.variables.iter_mut().for_each(|variable| shift(&mut variable.ty));
            if let ScopeKind::Block { parent } = &mut scope.kind {
                *parent = ScopeId::new(first_scope + parent.index());
            }
            self.scopes.push(scope);
        }
    }
}
