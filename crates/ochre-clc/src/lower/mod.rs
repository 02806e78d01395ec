//! From the typed tree to the IR.
//!
//! A value is the list of its components; that of a struct or union is its address. Only what the roots reach is
//! lowered. Instructions on constants are folded as they are made, which is also how constant expressions are
//! evaluated.

mod block;
mod call;
mod condition;
mod constant;
mod convert;
mod debugging;
mod emit;
mod expression;
mod kernel;
mod memory;
mod statement;

use ochre_ir::debugging::ScopeId;
use ochre_ir::{self as ir, Block, FileId, Flags, FuncId, GlobalId, Linkage, Module, Position, Space, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::source::Loc;
use crate::symbol::sym;
use crate::tree::{ClosureId, Data, FunctionId, Label, Storage, TranslationUnit, VariableId};
use crate::{Environment, Options, overload};

pub use constant::{constant_bits, constant_data};

type Components = SmallVec<[Value; 4]>;

/// What the options and the device decide about the instructions.
#[derive(Clone, Copy, Default)]
pub struct Rules {
    /// Of the division of floats.
    division: Flags,
    /// A division by a constant becomes a product with its reciprocal.
    reciprocals: bool,
    /// A cast from floating point to an integer has to saturate.
    saturate: bool,
    contract: bool,
    flushes_denormals: bool,
    is_stored: bool,
    inline_ptx: bool,
    uniform_groups: bool,
    /// Variables and statements are described for a debugger.
    debugs: bool,
}

impl Rules {
    pub fn new(unit: &TranslationUnit, options: &Options, environment: &Environment) -> Rules {
        let reproducible = options.settings.reproducible;
        let exact_division = reproducible || options.correctly_rounded_divide_sqrt || unit.dialect.library;
        Rules {
            division: if exact_division { Flags::NONE } else { Flags::APPROXIMATE },
            reciprocals: options.settings.relaxed_math && !exact_division,
            saturate: reproducible,
            flushes_denormals: options.settings.denorms_are_zero,
            is_stored: options.is_stored,
            contract: environment.fma && !reproducible,
            inline_ptx: environment.inline_ptx,
            debugs: environment.has_debugger && options.settings.debug_info && options.settings.opt_disable,
            uniform_groups: options.uniform_groups || unit.dialect.version < 200,
        }
    }
}

/// Something that a module defines.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Item {
    Function(FunctionId),
    Variable(VariableId),
}

pub struct Lowering<'u> {
    unit: &'u TranslationUnit,
    rules: Rules,
    module: Module,
    functions: FxHashMap<FunctionId, FuncId>,
    globals: FxHashMap<VariableId, GlobalId>,
    /// The index of the kernel of each block that is enqueued or asked about.
    block_kernels: FxHashMap<ClosureId, u32>,
    /// What has been declared in the module, and is still to be defined.
    pending: Vec<Item>,
    /// Set for a module of the library, which defines one item and names the file's other statics with this prefix.
    library_prefix: Option<&'u str>,
    files: FxHashMap<&'u str, FileId>,
    positions: FxHashMap<(u32, Option<ScopeId>), Position>,
    described_types: debugging::DescribedTypes,
    pub errors: Vec<(Loc, String)>,
    body: Body,
}

/// The function being written.
struct Body {
    function: ir::Function,
    block: Block,
    loc: Loc,
    locals: FxHashMap<VariableId, memory::Local>,
    labels: FxHashMap<Label, Block>,
    /// The targets of the updates being lowered, each with the value that has been read from it.
    updates: Vec<(memory::Lvalue, Components)>,
    /// Where a struct or union is returned.
    result: Option<Value>,
    height: u32,
    /// Only a constant's value is wanted, so the code will be thrown away.
    is_scratch: bool,
    /// In scratch code, const private variables stand for their initializers.
    follows_variables: bool,
    /// Set if the function is described for a debugger.
    table: Option<debugging::VariableTable>,
}

impl Body {
    fn new(function: ir::Function) -> Body {
        Body {
            function,
            block: ir::Function::ENTRY,
            loc: Loc::NONE,
            locals: FxHashMap::default(),
            labels: FxHashMap::default(),
            updates: Vec::new(),
            result: None,
            height: 0,
            is_scratch: false,
            follows_variables: false,
            table: None,
        }
    }
}

impl<'u> Lowering<'u> {
    pub fn new(unit: &'u TranslationUnit, rules: Rules, library_prefix: Option<&'u str>) -> Lowering<'u> {
        Lowering {
            unit,
            rules,
            module: Module::default(),
            functions: FxHashMap::default(),
            globals: FxHashMap::default(),
            block_kernels: FxHashMap::default(),
            pending: Vec::new(),
            library_prefix,
            files: FxHashMap::default(),
            positions: FxHashMap::default(),
            described_types: debugging::DescribedTypes::default(),
            errors: Vec::new(),
            body: Body::new(ir::Function::define("", Linkage::Internal, Vec::new(), Vec::new())),
        }
    }

    /// Lowers the kernels, what other units can name unless this is the whole program, and all that these reach.
    pub fn program(&mut self, whole_program: bool) -> Module {
        let unit = self.unit;
        for &id in &unit.definitions {
            let function = &unit.functions[id];
            if function.traits.is_kernel {
                self.kernel(id, false);
            } else if !whole_program && function.linkage != Linkage::Internal && !function.only_inline {
                self.function_id(id);
            }
        }
        for (id, variable) in &unit.variables {
            // The host can ask how much global memory the program's variables take, so all of those stay.
            if let Storage::Static(linkage, Some(_)) = variable.storage
                && variable.at_file_scope
                && (!whole_program && linkage != Linkage::Internal || variable.ty.space() == Space::Global)
            {
                self.global_id(id);
            }
        }
        while let Some(item) = self.pending.pop() {
            self.define(item);
        }
        self.settle_sub_groups();
        std::mem::take(&mut self.module)
    }

    /// Lowers one item of the library. Gives its symbol, its module, and the file's items that the module declares.
    pub fn library_item(&mut self, item: Item) -> (String, Module, Vec<Item>) {
        let symbol = match item {
            Item::Function(id) => {
                let id = self.function_id(id);
                self.module.functions[id].name.clone()
            }
            Item::Variable(id) => {
                let id = self.global_id(id);
                self.module.globals[id].name.clone()
            }
        };
        let mut others = Vec::new();
        while let Some(next) = self.pending.pop() {
            let is_own = matches!(next, Item::Variable(id) if !self.unit.variables[id].at_file_scope);
            if next == item || is_own { self.define(next) } else { others.push(next) }
        }
        (symbol, std::mem::take(&mut self.module), others)
    }

    fn define(&mut self, item: Item) {
        match item {
            Item::Function(id) => self.define_function(id),
            Item::Variable(id) => {
                if let Storage::Static(_, Some(data)) = &self.unit.variables[id].storage {
                    let (global, initializer) = (self.globals[&id], self.initializer(data));
                    self.module.globals[global].initializer = Some(initializer);
                }
            }
        }
    }

    /// The symbol and linkage of something at file scope.
    fn exported(&self, name: String, linkage: Linkage) -> (String, Linkage) {
        match self.library_prefix {
            Some(prefix) if linkage == Linkage::Internal => (format!("{prefix}{name}"), Linkage::Builtin),
            _ => (name, linkage),
        }
    }

    fn function_id(&mut self, id: FunctionId) -> FuncId {
        if let Some(&known) = self.functions.get(&id) {
            return known;
        }
        let function = &self.unit.functions[id];
        let (name, mut linkage) = self.exported(overload::symbol(self.unit, function), function.linkage);
        if function.body.is_some() {
            self.pending.push(Item::Function(id));
        } else if function.linkage == Linkage::Internal {
            self.errors.push((
                self.body.loc,
                format!("the static function '{}' is never defined", self.unit.name(function.name)),
            ));
        } else if linkage == Linkage::Weak {
            linkage = Linkage::External;
        }
        let (params, results) = self.ir_signature(&function.signature);
        let mut declaration = ir::Function::declare(name, linkage, params, results);
        declaration.position = self.position(function.loc);
        let declared = self.module.functions.push(declaration);
        self.functions.insert(id, declared);
        declared
    }

    fn global_id(&mut self, id: VariableId) -> GlobalId {
        if let Some(&known) = self.globals.get(&id) {
            return known;
        }
        let variable = &self.unit.variables[id];
        let name = if variable.name == sym::EMPTY { "literal".into() } else { self.unit.name(variable.name) };
        let (name, linkage) = match variable.storage {
            Storage::Static(linkage, _) if variable.at_file_scope => self.exported(name, linkage),
            _ => (name, Linkage::Internal),
        };
        let (size, align) = (self.unit.types.size(variable.ty), self.unit.types.align(variable.ty));
        // A private variable becomes a global only as a table that never changes.
        let space = Some(variable.ty.space()).filter(|&space| space != Space::Private).unwrap_or(Space::Constant);
        let position = self.position(variable.loc);
        let global =
            self.module.globals.push(ir::Global { name, linkage, space, size, align, initializer: None, position });
        self.globals.insert(id, global);
        self.pending.push(Item::Variable(id));
        global
    }

    fn initializer(&mut self, data: &Data) -> ir::Initializer {
        let used = data.bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        let relocation = |&(offset, target, addend)| ir::Relocation { offset, target: self.global_id(target), addend };
        ir::Initializer { bytes: data.bytes[..used].to_vec(), pointers: data.pointers.iter().map(relocation).collect() }
    }

    fn position(&mut self, loc: Loc) -> Position {
        if self.unit.dialect.library || self.body.is_scratch {
            return Position::NONE;
        }
        let offset = self.unit.sources.origin(loc);
        let scope = self.body.table.as_ref().map(|table| table.scope);
        *self.positions.entry((offset, scope)).or_insert_with(|| {
            let Some(place) = self.unit.sources.place(offset) else { return Position::NONE };
            let file = *self.files.entry(place.name).or_insert_with(|| self.module.files.push(place.name.to_string()));
            let (line, column) = (place.line, place.column as u32 + 1);
            self.module.add_location(ir::Location { scope, ..ir::Location::new(file, line, column) })
        })
    }
}
