//! What each name means at this point of the source.

use ochre_ir::ImageAccess;

use super::{Checker, Feature, foreign, intrinsic};
use crate::diagnostics::nearest;
use crate::preprocess::macro_names;
use crate::source::Loc;
use crate::symbol::{Symbol, sym};
use crate::tree::{ExprId, ExprKind, FunctionId, VariableId};
use crate::types::{IMAGES, RecordId, Scalar, Type, TypeKind, number_type};

#[derive(Clone, Copy)]
pub enum Meaning {
    /// Nothing, unless it is a built-in function.
    Unknown,
    Variable(VariableId),
    /// A block variable: its value, and the function that it belongs to unless it is static.
    Block(ExprId, Option<FunctionId>),
    Functions,
    Type(Type),
    Enumerator(Scalar, u64),
    /// Its declaration, or an earlier use, was in error.
    Invalid,
}

#[derive(Clone, Copy)]
pub enum Tag {
    Record(RecordId),
    Enum(Type),
}

#[derive(Clone, Copy)]
pub struct Binding<T> {
    pub meaning: T,
    /// 0 for a predefined name, 1 at file scope.
    depth: u32,
    pub loc: Loc,
}

/// One name space.
pub struct Bindings<T> {
    /// By symbol: an index into `stack` plus one, or 0.
    innermost: Vec<u32>,
    /// The bindings of the open scopes, each with its name and the entry of `innermost` that it hides.
    stack: Vec<(Binding<T>, Symbol, u32)>,
    depth: u32,
}

impl<T: Copy> Bindings<T> {
    fn new(symbols: usize) -> Bindings<T> {
        Bindings { innermost: vec![0; symbols], stack: Vec::new(), depth: 1 }
    }

    pub fn get(&self, name: Symbol) -> Option<Binding<T>> {
        Some(self.stack[self.innermost.get(name.index())?.checked_sub(1)? as usize].0)
    }

    /// The binding that the innermost scope itself has.
    pub fn here(&self, name: Symbol) -> Option<Binding<T>> {
        self.get(name).filter(|binding| binding.depth == self.depth)
    }

    pub fn bind(&mut self, name: Symbol, meaning: T, loc: Loc) {
        self.stack.push((Binding { meaning, depth: self.depth, loc }, name, self.innermost[name.index()]));
        self.innermost[name.index()] = self.stack.len() as u32;
    }

    fn close(&mut self) {
        while let Some((_, name, hidden)) = self.stack.pop_if(|entry| entry.0.depth == self.depth) {
            self.innermost[name.index()] = hidden;
        }
        self.depth -= 1;
    }
}

pub struct Scopes {
    pub ordinary: Bindings<Meaning>,
    pub tags: Bindings<Tag>,
    /// By symbol: the meaning outside all scopes, once it has been asked for.
    predefined: Vec<Option<Meaning>>,
}

impl Scopes {
    pub fn new(symbols: usize) -> Scopes {
        Scopes { ordinary: Bindings::new(symbols), tags: Bindings::new(symbols), predefined: vec![None; symbols] }
    }

    pub fn depth(&self) -> u32 {
        self.ordinary.depth
    }

    pub fn open(&mut self) {
        self.ordinary.depth += 1;
        self.tags.depth += 1;
    }

    pub fn close(&mut self) {
        self.ordinary.close();
        self.tags.close();
    }
}

const TYPEDEFS: &[(&str, Scalar)] = &[
    ("size_t", Scalar::ULong),
    ("ptrdiff_t", Scalar::Long),
    ("intptr_t", Scalar::Long),
    ("uintptr_t", Scalar::ULong),
    ("cl_mem_fence_flags", Scalar::UInt),
    ("memory_order", Scalar::Int),
    ("memory_scope", Scalar::Int),
];

const ENUMERATORS: &[(&str, u64)] = &[
    ("memory_order_relaxed", 0),
    ("memory_order_acquire", 2),
    ("memory_order_release", 3),
    ("memory_order_acq_rel", 4),
    ("memory_order_seq_cst", 5),
    ("memory_scope_work_item", 0),
    ("memory_scope_work_group", 1),
    ("memory_scope_device", 2),
    ("memory_scope_all_svm_devices", 3),
    ("memory_scope_all_devices", 3),
    ("memory_scope_sub_group", 4),
];

fn predefined(name: &str, symbol: Symbol) -> Meaning {
    let typedef = |name| TYPEDEFS.iter().find(|entry| entry.0 == name).map(|entry| entry.1);
    let named = |scalar: Scalar| Meaning::Type(Type { name: symbol, ..scalar.into() });
    if let Some((scalar, width)) = number_type(name) {
        Meaning::Type(Type::number(scalar, width))
    } else if let Some(scalar) = typedef(name) {
        named(scalar)
    } else if let Some(plain) = name.strip_prefix("atomic_") {
        let number = number_type(plain).filter(|&(scalar, width)| width == 1 && scalar >= Scalar::Int);
        let flag = (plain == "flag").then_some(Scalar::Int);
        number.map(|number| number.0).or(typedef(plain)).or(flag).map_or(Meaning::Unknown, named)
    } else if let Some(&(kind, _)) = IMAGES.iter().find(|entry| entry.1 == name) {
        Meaning::Type(Type::of(TypeKind::Image(kind, ImageAccess::ReadOnly)))
    } else if let Some(&(_, value)) = ENUMERATORS.iter().find(|entry| entry.0 == name) {
        Meaning::Enumerator(Scalar::Int, value)
    } else {
        match name {
            "sampler_t" => Meaning::Type(Type::of(TypeKind::Sampler)),
            "event_t" => Meaning::Type(Type::of(TypeKind::Event)),
            _ => Meaning::Unknown,
        }
    }
}

impl Checker<'_> {
    pub fn meaning(&mut self, name: Symbol) -> Meaning {
        if let Some(binding) = self.scopes.ordinary.get(name) {
            return binding.meaning;
        }
        if let Some(known) = self.scopes.predefined[name.index()] {
            return known;
        }
        let meaning = match predefined(&self.unit.names.text(name), name) {
            Meaning::Unknown => self.optional_type(name).map_or(Meaning::Unknown, Meaning::Type),
            meaning => meaning,
        };
        *self.scopes.predefined[name.index()].insert(meaning)
    }

    /// Binds a name that the innermost scope must not have yet.
    pub fn bind_new(&mut self, name: Symbol, meaning: Meaning, loc: Loc) {
        if let Some(earlier) = self.scopes.ordinary.here(name).filter(|b| !matches!(b.meaning, Meaning::Invalid)) {
            let message = format!("'{}' is declared twice in one scope", self.unit.names.text(name));
            self.error(loc, message).note_at(earlier.loc, "the first declaration");
        }
        self.scopes.ordinary.bind(name, meaning, loc);
    }

    /// Notes a label, to which a jump may pass the declarations of scopes at `depth` and deeper.
    pub fn allow_jump_into(&mut self, depth: u32) {
        let in_scope = self.scopes.ordinary.stack.iter().rev().take_while(|entry| entry.0.depth >= depth);
        for (binding, ..) in in_scope {
            if let Meaning::Variable(id) = binding.meaning {
                self.unit.variables[id].needs_memory = true;
            }
        }
    }

    pub fn identifier(&mut self, name: Symbol, called: bool, loc: Loc) -> ExprId {
        match self.meaning(name) {
            Meaning::Variable(id) => self.use_variable(id, loc),
            Meaning::Block(value, owner) => self.use_block(name, value, owner, loc),
            Meaning::Enumerator(scalar, bits) => self.constant(scalar, bits, loc),
            Meaning::Functions => self.add(ExprKind::Callee(name), Type::VOID, loc),
            Meaning::Invalid => self.invalid(loc),
            Meaning::Type(ty) => {
                let text = self.unit.name(name);
                let message = format!("expected an expression, but '{text}' is a type");
                if called && ty.width() > 1 {
                    return self.fail_with(loc, message, format!("a vector is written ({text})(...)"));
                }
                self.fail(loc, message)
            }
            Meaning::Unknown if called || !self.functions_named(name).is_empty() => {
                self.add(ExprKind::Callee(name), Type::VOID, loc)
            }
            Meaning::Unknown => {
                self.unknown_name(name, "name", loc);
                self.invalid(loc)
            }
        }
    }

    /// Reports a name that means nothing. `what` is "name", "function" or "type".
    pub fn unknown_name(&mut self, name: Symbol, what: &str, loc: Loc) {
        let text = self.unit.name(name);
        if let Some(feature) = Feature::of(&text).filter(|&feature| !self.has(feature)) {
            self.require(feature, &format!("'{text}'"), loc);
        } else {
            let meant = foreign::opencl_form(&text).or_else(|| self.likely_meant(&text, what));
            let diagnostic = self.error(loc, format!("unknown {what} '{text}'"));
            match foreign::is_needless(&text) {
                true => diagnostic.label("OpenCL C needs nothing in its place"),
                false => diagnostic.suggest(meant),
            };
        }
        if self.function.is_some() && name != sym::EMPTY {
            self.scopes.ordinary.bind(name, Meaning::Invalid, loc);
        }
    }

    fn likely_meant(&self, text: &str, what: &str) -> Option<String> {
        let names = &self.unit.names;
        let bound = self.scopes.ordinary.stack.iter().rev().filter(|(binding, ..)| match binding.meaning {
            Meaning::Type(_) => what == "type",
            Meaning::Functions | Meaning::Block(..) => what == "function",
            Meaning::Variable(_) | Meaning::Enumerator(..) => what == "name",
            Meaning::Unknown | Meaning::Invalid => false,
        });
        let mut candidates: Vec<String> = bound.map(|entry| names.text(entry.1).into_owned()).collect();
        match what {
            "function" => {
                let builtins = self.builtins.names();
                // C's `sqrtf` is `sqrt` here.
                if let Some(name) = text.strip_suffix('f').filter(|name| builtins.contains(name)) {
                    return Some(name.into());
                }
                candidates.extend(builtins.into_iter().filter(|name| !name.starts_with("__")).map(String::from));
                candidates.extend(intrinsic::likely_names(text));
            }
            "type" => {
                let keywords = names.all().filter(|symbol| symbol.canonical().is_keyword());
                candidates.extend(keywords.map(|symbol| names.text(symbol).into_owned()));
                candidates.extend(intrinsic::number_names());
                candidates.extend(TYPEDEFS.iter().map(|row| row.0).chain(IMAGES.map(|row| row.1)).map(String::from));
                candidates.extend(["sampler_t", "event_t"].map(String::from));
            }
            _ => candidates.extend(macro_names().chain(ENUMERATORS.iter().map(|row| row.0)).map(String::from)),
        }
        nearest(text, candidates)
    }
}
