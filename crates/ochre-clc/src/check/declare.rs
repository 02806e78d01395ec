//! Declarations of typedefs, variables and functions.

use ochre_ir::{Inline, Linkage, Space};

use super::{Checker, Meaning};
use crate::lower;
use crate::source::Loc;
use crate::symbol::{Symbol, sym};
use crate::tree::*;
use crate::types::{Handle, Parameter, Qualifiers, Scalar, Signature, Type, TypeKind, space_name};

/// The largest private object. A work-item has far less memory than that on any device.
const PRIVATE_LIMIT: u64 = 1 << 30;
/// What all initializers of a unit may give, apart from the zeros at the end of each.
const INITIAL_LIMIT: u64 = 1 << 27;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum StorageClass {
    #[default]
    None,
    Typedef,
    Extern,
    Static,
}

/// One declarator, with what the specifiers say of it.
#[derive(Clone, Copy)]
pub struct Declaration {
    pub name: Symbol,
    pub ty: Type,
    pub loc: Loc,
    pub storage: StorageClass,
    pub is_inline: bool,
    pub is_weak: bool,
}

impl Checker<'_> {
    pub fn declare_typedef(&mut self, Declaration { name, ty, loc, .. }: Declaration) {
        let meaning = Meaning::Type(Type { name, ..ty });
        match self.scopes.ordinary.here(name).map(|binding| binding.meaning) {
            Some(Meaning::Type(earlier)) if self.unit.types.same(earlier, ty) => {
                self.scopes.ordinary.bind(name, meaning, loc)
            }
            _ => self.bind_new(name, meaning, loc),
        }
    }

    pub(super) fn in_kernel(&self) -> bool {
        self.function.is_some_and(|function| self.unit.functions[function].traits.is_kernel)
    }

    /// Declares a variable, which is then in scope for its own initializer.
    pub fn declare_variable(&mut self, declaration: Declaration, has_initializer: bool) -> VariableId {
        let Declaration { name, loc, storage: class, .. } = declaration;
        let at_file_scope = self.function.is_none();
        let is_static = at_file_scope || class != StorageClass::None;
        let space = self.variable_space(declaration, is_static);
        self.note_lenient_variable(declaration, space, is_static);
        let mut ty = declaration.ty.within(space);
        let is_reference = class == StorageClass::Extern && !has_initializer;
        if let Some(problem) = self.unfit_for_variable(ty, is_static, has_initializer || is_reference) {
            self.error(loc, format!("the variable '{}' {problem}", self.unit.names.text(name)));
            ty = Type::ERROR.within(space);
        }
        let has_linkage = at_file_scope || class == StorageClass::Extern;
        let linkage = match class {
            _ if !has_linkage || class == StorageClass::Static || matches!(ty.kind, TypeKind::Sampler) => {
                Linkage::Internal
            }
            _ if self.unit.dialect.library => Linkage::Builtin,
            _ if declaration.is_weak => Linkage::Weak,
            _ => Linkage::External,
        };
        if has_linkage && let Some(&earlier) = self.linked.get(&name) {
            self.redeclare_variable(earlier, Declaration { ty, ..declaration }, has_initializer);
            return earlier;
        }
        let storage = match space {
            Space::Private => Storage::Automatic(None),
            _ => Storage::Static(linkage, (!is_reference && !has_initializer).then(Data::default)),
        };
        if space == Space::Constant && !has_initializer && !is_reference && !ty.is_error() {
            self.error(loc, format!("the constant '{}' needs an initializer", self.unit.names.text(name)));
        }
        let id = self.add_variable(name, ty, loc, storage);
        self.unit.variables[id].at_file_scope = has_linkage;
        self.bind_new(name, Meaning::Variable(id), loc);
        if has_linkage {
            self.linked.insert(name, id);
        }
        id
    }

    fn redeclare_variable(&mut self, id: VariableId, declaration: Declaration, has_initializer: bool) {
        let Declaration { name, ty, loc, storage, .. } = declaration;
        let variable = &mut self.unit.variables[id];
        let earlier = variable.loc;
        let Storage::Static(_, data) = &mut variable.storage else { return };
        let problem = if !self.unit.types.same(variable.ty, ty) || variable.ty.space() != ty.space() {
            Some("is declared again with another type")
        } else if has_initializer && data.as_ref().is_some_and(|data| !data.bytes.is_empty()) {
            Some("is defined twice")
        } else {
            None
        };
        if storage != StorageClass::Extern && !has_initializer {
            data.get_or_insert_default();
        }
        if problem.is_none() && !self.unit.types.is_complete(variable.ty) {
            variable.ty = ty;
        }
        if let Some(problem) = problem {
            self.error(loc, format!("'{}' {problem}", self.unit.names.text(name)))
                .note_at(earlier, "its first declaration");
        }
        self.scopes.ordinary.bind(name, Meaning::Variable(id), loc);
    }

    /// Where a variable lives. An address space that it cannot have is reported.
    fn variable_space(&mut self, Declaration { name, ty, loc, .. }: Declaration, is_static: bool) -> Space {
        let dialect = self.unit.dialect;
        let is_sampler = matches!(ty.kind, TypeKind::Sampler);
        let (problem, advice, space) = match (ty.qualifiers.space, is_static) {
            (Some(Space::Constant), false) if is_sampler => return Space::Private,
            (Some(Space::Constant), _) => return Space::Constant,
            (None | Some(Space::Private), false) => return Space::Private,
            (None, true) if is_sampler => return Space::Constant,
            (None | Some(Space::Global), true) if dialect.global_variables && !is_sampler => return Space::Global,
            (None, true) if ty.qualifiers.is_const || ty.is_error() => return Space::Constant,
            (Some(Space::Local), false) if dialect.library || self.in_kernel() => return Space::Local,
            (Some(Space::Local), false) => {
                ("can be local only in a kernel", "declare it in the kernel, and pass a pointer to it", Space::Local)
            }
            (None | Some(Space::Global), true) if !is_sampler => (
                "outlives a call, so it must be in constant memory",
                "write 'constant', or build with -cl-std=CL3.0 for variables in global memory",
                Space::Global,
            ),
            (Some(Space::Global), false) => {
                ("cannot be in global memory", "a pointer to global memory is written 'global T *name'", Space::Private)
            }
            (_, true) => ("outlives a call, so it must be in constant or global memory", "", Space::Global),
            (Some(_), false) => ("cannot be in the generic address space", "", Space::Private),
        };
        self.error(loc, format!("the variable '{}' {problem}", self.unit.names.text(name))).label(advice);
        space
    }

    fn unfit_for_variable(&self, ty: Type, is_static: bool, may_be_open: bool) -> Option<String> {
        let types = &self.unit.types;
        match types.innermost(ty).kind {
            TypeKind::Image(..) => Some("cannot be an image: only a parameter can".into()),
            TypeKind::Pipe(..) => Some("cannot be a pipe: only a parameter can".into()),
            TypeKind::Handle(Handle::Event | Handle::Reservation) if is_static => {
                Some(format!("has the type {}, so it cannot outlive a kernel", self.show(ty)))
            }
            TypeKind::Event if is_static || ty.space() != Space::Private => {
                Some("is an event, so it must be private".into())
            }
            TypeKind::Sampler if ty.space() == Space::Local => Some("is a sampler, so it cannot be local".into()),
            _ if !types.is_complete(ty) && !(may_be_open && (ty.is_array() || is_static && !ty.is_void())) => {
                Some(format!("has the type {}, whose size is not known", self.show(ty)))
            }
            _ if types.size(ty) > PRIVATE_LIMIT && ty.space() != Space::Global => {
                Some(format!("has {} bytes, too many for {} memory", types.size(ty), space_name(ty.space())))
            }
            _ => None,
        }
    }

    /// Counts memory that initial values take, and says whether there is that much.
    pub fn afford_initial_values(&mut self, bytes: u64, loc: Loc) -> bool {
        self.initial_bytes = self.initial_bytes.saturating_add(bytes);
        if self.initial_bytes > INITIAL_LIMIT {
            let message = format!("the program's initial values take more than {INITIAL_LIMIT} bytes");
            self.diagnostics.fatal(loc, message).label("pass a table of this size in a buffer");
        }
        self.initial_bytes <= INITIAL_LIMIT
    }

    /// Gives a variable its first value. `ty` is its type with the length that the initializer decides.
    pub fn initialize(&mut self, id: VariableId, ty: Type, initializer: Initializer) {
        let variable = &mut self.unit.variables[id];
        variable.ty = ty;
        let (name, loc) = (variable.name, variable.loc);
        let is_fixed = ty.qualifiers.is_const || ty.space() == Space::Constant || matches!(ty.kind, TypeKind::Sampler);
        if let [(_, value)] = initializer.parts[..]
            && is_fixed
            && !ty.qualifiers.is_volatile
            && !ty.is_aggregate()
        {
            self.unit.variables[id].constant = self.bits(value);
        }
        let ends = initializer.parts.iter().map(|&(offset, value)| (offset, self.unit.types.size(self.ty(value))));
        // A private object that is set from another is copied when the kernel runs.
        let ends = ends.map(|(offset, size)| if ty.space() == Space::Private { offset } else { offset + size });
        if !self.afford_initial_values(ends.max().unwrap_or(0), loc) {
            return;
        } else if ty.space() == Space::Private {
            self.unit.variables[id].storage = Storage::Automatic(Some(initializer));
            return;
        } else if ty.space() == Space::Local {
            let message = format!("the local variable '{}' cannot have an initializer", self.unit.names.text(name));
            self.error(loc, message).label("assign to it in one work-item, and then call barrier()");
            return;
        } else if self.unit.types.size(ty) > PRIVATE_LIMIT {
            self.error(loc, format!("an object with an initializer can have at most {PRIVATE_LIMIT} bytes"));
            return;
        }
        let data = lower::constant_data(&self.unit, &initializer).unwrap_or_else(|culprit| {
            if self.diagnostics.error_count() == 0 || !self.ty(culprit).is_error() {
                let message =
                    format!("the initializer of an object in {} memory must be a constant", space_name(ty.space()));
                self.error(self.loc(culprit), message).label("this is not known until the kernel runs");
            }
            Data::default()
        });
        if let Storage::Static(_, slot) = &mut self.unit.variables[id].storage {
            *slot = Some(data);
        }
    }

    /// `(T){...}`
    pub fn compound_literal(&mut self, ty: Type, initializer: Initializer, loc: Loc) -> ExprId {
        if let [(_, value)] = initializer.parts[..]
            && ty.width() > 1
        {
            return value;
        }
        let space = match ty.qualifiers.space {
            Some(Space::Constant) => Space::Constant,
            _ if self.function.is_some() => Space::Private,
            _ if self.unit.dialect.global_variables => Space::Global,
            _ => Space::Constant,
        };
        let storage =
            if space == Space::Private { Storage::Automatic(None) } else { Storage::Static(Linkage::Internal, None) };
        let id = self.add_variable(sym::EMPTY, ty, loc, storage);
        self.initialize(id, ty.within(space), initializer);
        self.add(ExprKind::Literal(id), ty.within(space), loc)
    }

    /// GNU's cast of a value to a union that has a member of its type.
    pub(super) fn union_of(&mut self, value: ExprId, ty: Type, loc: Loc) -> ExprId {
        let literal = self.compound_literal(ty, Initializer { parts: vec![(0, value)], has_gaps: true }, loc);
        self.rvalue(literal, ty, loc)
    }

    /// The type that a parameter has in its function: an array is a pointer.
    pub fn parameter_type(&mut self, ty: Type, loc: Loc) -> Type {
        if let Some(element) = self.unit.types.element(ty) {
            return self.pointer_to(element);
        }
        let is_opaque = matches!(ty.kind, TypeKind::Image(..) | TypeKind::Sampler | TypeKind::Pipe(..));
        match ty.kind {
            TypeKind::Void => self.error(loc, "a parameter cannot be void"),
            TypeKind::Function(_) => {
                self.error(loc, "a parameter cannot be a function: OpenCL C has no pointers to functions")
            }
            TypeKind::Block(_) => self.error(loc, "a parameter cannot be a block"),
            _ if ty.space() != Space::Private && !is_opaque && !ty.is_error() => self
                .error(loc, format!("a parameter cannot itself be in {} memory", space_name(ty.space())))
                .label("did you mean a pointer, with '*' before the name?"),
            _ => return Type { qualifiers: Qualifiers { space: None, ..ty.qualifiers }, ..ty },
        };
        Type::ERROR
    }

    pub fn declare_function(
        &mut self,
        declaration: Declaration,
        signature: Signature,
        mut traits: Traits,
    ) -> FunctionId {
        let Declaration { name, loc, storage, is_inline, .. } = declaration;
        let library = self.unit.dialect.library;
        traits.overloadable |= library;
        self.check_signature(declaration, &signature, &traits);
        self.note_lenient_function(declaration, &signature, &traits);
        match self.scopes.ordinary.here(name).map(|binding| binding.meaning) {
            Some(Meaning::Functions) => {}
            _ => self.bind_new(name, Meaning::Functions, loc),
        }
        let only_inline = is_inline && storage != StorageClass::Extern && !traits.is_kernel;
        let linkage = match storage {
            StorageClass::Static if !traits.is_kernel => Linkage::Internal,
            _ if library => Linkage::Builtin,
            _ if is_inline && !traits.is_kernel || declaration.is_weak => Linkage::Weak,
            _ => Linkage::External,
        };
        for id in self.functions_named(name).clone() {
            let (earlier, types) = (&self.unit.functions[id], &self.unit.types);
            let (old, new) = (&earlier.signature.params, &signature.params);
            let same_params = old.len() == new.len()
                && old.iter().zip(new).all(|(a, b)| types.same(a.ty, b.ty))
                && earlier.traits.spread.vector_only == traits.spread.vector_only;
            let is_builtin = earlier.linkage == Linkage::Builtin;
            if is_builtin && linkage != Linkage::Builtin
                || !same_params && (traits.overloadable || earlier.traits.overloadable)
            {
                continue;
            }
            if !same_params || !types.same(earlier.signature.result, signature.result) {
                let (earlier, text) = (earlier.loc, self.unit.name(name));
                let diagnostic = self.error(loc, format!("'{text}' is declared again with other types"));
                diagnostic.note_at(earlier, "its first declaration");
                if !same_params {
                    diagnostic.note("functions share a name only with __attribute__((overloadable))");
                }
                break;
            }
            let earlier = &mut self.unit.functions[id];
            earlier.only_inline &= only_inline;
            if earlier.linkage == Linkage::External || linkage == Linkage::Internal {
                earlier.linkage = linkage;
            }
            merge(&mut earlier.traits, traits);
            if earlier.body.is_none() {
                let marked = |(new, old): (&Parameter, &Parameter)| Parameter {
                    or_scalar: new.or_scalar || old.or_scalar,
                    ..*new
                };
                earlier.signature.params = signature.params.iter().zip(&earlier.signature.params).map(marked).collect();
                earlier.loc = loc;
            }
            return id;
        }
        let id = self.unit.functions.push(Function { name, loc, signature, linkage, only_inline, traits, body: None });
        self.functions_named(name).push(id);
        id
    }

    fn check_signature(
        &mut self,
        Declaration { name, loc, storage, .. }: Declaration,
        signature: &Signature,
        traits: &Traits,
    ) {
        let result = signature.result;
        if signature.variadic && self.unit.names.bytes(name) != b"printf" {
            self.error(loc, "OpenCL C has no functions with a variable number of arguments");
        }
        if !result.can_be_returned() && !self.unit.dialect.library {
            self.error(loc, format!("a function cannot return {}", self.show(result)));
        }
        if self.unit.names.bytes(name) == b"main" {
            self.error(loc, "a function cannot be named 'main' in OpenCL C");
        }
        if !traits.is_kernel {
            return;
        }
        if !result.is_void() && !result.is_error() {
            let message = format!("a kernel must return void, not {}", self.show(result));
            self.error(loc, message).label("write results through a pointer to global memory");
        }
        if storage == StorageClass::Static {
            self.error(loc, "a kernel cannot be static");
        }
        for &Parameter { ty, loc, .. } in &signature.params {
            match (self.unit.types.pointee(ty).map(Type::space), ty.kind) {
                (Some(Space::Private | Space::Generic), _) => {
                    let message = "a kernel's pointer must point into global, constant or local memory";
                    self.error(loc, message).label("for a buffer, write 'global' before the type");
                }
                (_, TypeKind::Number(Scalar::Bool, _)) => {
                    self.error(loc, "a kernel cannot take a bool").label("pass an int or a char");
                }
                (_, TypeKind::Event) => _ = self.error(loc, "a kernel cannot take an event_t"),
                (_, TypeKind::Handle(Handle::Event | Handle::Reservation) | TypeKind::Record(_))
                    if self.is_device_only(ty) =>
                {
                    self.error(loc, format!("a kernel cannot take {}, which the host cannot make", self.show(ty)));
                }
                _ => {}
            }
        }
    }

    /// Opens the scope of a function's body, with its parameters.
    pub fn enter_function(&mut self, id: FunctionId, signature: &Signature, loc: Loc) -> Vec<VariableId> {
        let function = &self.unit.functions[id];
        if function.body.is_some() {
            let (earlier, message) =
                (function.loc, format!("'{}' is defined twice", self.unit.names.text(function.name)));
            self.error(loc, message).note_at(earlier, "the first definition");
        }
        if !signature.result.is_void() && !self.unit.types.is_complete(signature.result) {
            self.error(loc, format!("the result's type {} has no definition here", self.show(signature.result)));
        }
        self.function = Some(id);
        self.scopes.open();
        let declare = |&Parameter { name, mut ty, loc, .. }: &Parameter| {
            if !self.unit.types.is_complete(ty) {
                self.error(loc, format!("the parameter's type {} has no definition here", self.show(ty)));
                ty = Type::ERROR;
            }
            let id = self.add_variable(name, ty.within(Space::Private), loc, Storage::Automatic(None));
            if name != sym::EMPTY {
                self.bind_new(name, Meaning::Variable(id), loc);
            }
            id
        };
        signature.params.iter().map(declare).collect()
    }
}

fn merge(traits: &mut Traits, more: Traits) {
    traits.is_kernel |= more.is_kernel;
    traits.overloadable |= more.overloadable;
    traits.plain_name |= more.plain_name;
    traits.cold |= more.cold;
    if more.inline != Inline::Auto {
        traits.inline = more.inline;
    }
    if more.spread.componentwise {
        traits.spread = more.spread;
    }
    traits.required_sub_group_size = more.required_sub_group_size.or(traits.required_sub_group_size);
    traits.required_local_size = more.required_local_size.or(traits.required_local_size);
    for attribute in more.kernel_attributes {
        if !traits.kernel_attributes.contains(&attribute) {
            traits.kernel_attributes.push(attribute);
        }
    }
}
