//! Merges units into one module, so that each symbol has one id.

use cranelift_entity::{EntityRef, PrimaryMap};
use ochre_ir::debugging::ScopeId;
use ochre_ir::{AsmId, FileId, FuncId, Function, Global, GlobalId, Linkage, Module, Op, Position, Settings};
use rustc_hash::{FxHashMap, FxHashSet};

/// Built-ins have a name space of their own, so that a program's symbols never replace them.
type Symbol = (bool, String);

#[derive(Default)]
pub(super) struct Merger {
    pub module: Module,
    errors: Vec<String>,
    functions: FxHashMap<Symbol, FuncId>,
    globals: FxHashMap<Symbol, GlobalId>,
    kernels: FxHashSet<String>,
}

/// What two declarations or definitions of a symbol come to.
enum Choice {
    Old,
    New,
    Duplicate,
}

/// Each side is a linkage, and whether it is a definition.
fn choose(old: (Linkage, bool), new: (Linkage, bool)) -> Choice {
    match (old, new) {
        (_, (_, false)) => Choice::Old,
        ((_, false), _) | ((Linkage::Weak, _), (Linkage::External, _)) => Choice::New,
        ((Linkage::External, _), (Linkage::External, _)) => Choice::Duplicate,
        _ => Choice::Old,
    }
}

impl Merger {
    pub fn of(units: Vec<Module>) -> Merger {
        let mut merger = Merger::default();
        merger.module.settings = units.iter().map(|unit| unit.settings).reduce(combine).unwrap_or_default();
        units.into_iter().for_each(|unit| merger.add(unit));
        merger
    }

    /// Adds a module of the library, all of whose shared symbols are built-ins.
    pub fn add_builtin(&mut self, mut unit: Module) {
        let functions = unit.functions.values_mut().map(|function| &mut function.linkage);
        for linkage in functions.chain(unit.globals.values_mut().map(|global| &mut global.linkage)) {
            if *linkage != Linkage::Internal {
                *linkage = Linkage::Builtin;
            }
        }
        self.add(unit);
    }

    pub fn builtin(&self, symbol: &str) -> Option<FuncId> {
        self.functions.get(&(true, symbol.to_owned())).copied()
    }

    fn add(&mut self, unit: Module) {
        let Module { functions, globals, asms, kernels, files, locations, debugging, settings: _ } = unit;
        let first_position = self.module.locations.len() as u32;
        let moved = |at: Position| if at == Position::NONE { at } else { Position(at.0 + first_position) };
        let (first_file, first_asm) = (self.module.files.len(), self.module.asms.len());
        let first_kernel = self.module.kernels.len() as u32;
        let first_scope = self.module.debugging.scopes.len();
        self.module.debugging.append(debugging, first_file);
        files.into_iter().for_each(|(_, file)| _ = self.module.files.push(file));
        asms.into_iter().for_each(|(_, asm)| _ = self.module.asms.push(asm));
        self.module.locations.extend(locations.into_iter().map(|mut location| {
            location.file = FileId::new(location.file.index() + first_file);
            location.inlined_at = moved(location.inlined_at);
            location.scope = location.scope.map(|scope| ScopeId::new(scope.index() + first_scope));
            location
        }));

        let global_ids: PrimaryMap<GlobalId, GlobalId> = globals.values().map(|g| self.global_id(g, moved)).collect();
        let function_ids: PrimaryMap<FuncId, FuncId> = functions.values().map(|f| self.function_id(f, moved)).collect();
        for (id, mut global) in globals {
            global.position = moved(global.position);
            for pointer in global.initializer.iter_mut().flat_map(|initializer| &mut initializer.pointers) {
                pointer.target = global_ids[pointer.target];
            }
            self.merge_global(global_ids[id], global);
        }
        for (id, mut function) in functions {
            function.position = moved(function.position);
            function.blocks.values_mut().for_each(|block| block.position = moved(block.position));
            for value in function.values.values_mut() {
                value.position = moved(value.position);
                match &mut value.op {
                    Op::Call(callee) => *callee = function_ids[*callee],
                    Op::GlobalAddr(global) => *global = global_ids[*global],
                    Op::Asm(asm) => *asm = AsmId::new(asm.index() + first_asm),
                    Op::KernelIndex(index) => *index += first_kernel,
                    _ => {}
                }
            }
            self.merge_function(function_ids[id], function);
        }
        for mut kernel in kernels {
            kernel.entry = function_ids[kernel.entry];
            if kernel.is_block || self.kernels.insert(kernel.name.clone()) {
                self.module.kernels.push(kernel);
            } else if self.errors.is_empty() {
                let position = self.module.functions[kernel.entry].position;
                self.error(position, format!("kernel '{}' is defined more than once", kernel.name));
            }
        }
    }

    /// Finds the function's id, or declares it.
    fn function_id(&mut self, function: &Function, moved: impl Fn(Position) -> Position) -> FuncId {
        let Function { name, linkage, params, results, .. } = function;
        let mut declare = || {
            let mut declaration = Function::declare(name, *linkage, params.clone(), results.clone());
            declaration.position = moved(function.position);
            self.module.functions.push(declaration)
        };
        match linkage {
            Linkage::Internal => declare(),
            _ => *self.functions.entry((*linkage == Linkage::Builtin, name.clone())).or_insert_with(declare),
        }
    }

    fn global_id(&mut self, global: &Global, moved: impl Fn(Position) -> Position) -> GlobalId {
        let Global { name, linkage, .. } = global;
        let mut declare = || {
            let position = moved(global.position);
            self.module.globals.push(Global { name: name.clone(), initializer: None, position, ..*global })
        };
        match linkage {
            Linkage::Internal => declare(),
            _ => *self.globals.entry((*linkage == Linkage::Builtin, name.clone())).or_insert_with(declare),
        }
    }

    fn merge_function(&mut self, id: FuncId, new: Function) {
        let old = &self.module.functions[id];
        let (name, earlier) = (&new.name, old.position);
        if old.params != new.params || old.results != new.results {
            let message = format!("function '{name}' has different parameter or result types in two units");
            return self.conflict(new.position, message, earlier);
        }
        match choose((old.linkage, !old.is_declaration()), (new.linkage, !new.is_declaration())) {
            Choice::Old => {}
            Choice::New => self.module.functions[id] = new,
            Choice::Duplicate => {
                self.conflict(new.position, format!("function '{name}' is defined more than once"), earlier)
            }
        }
    }

    fn merge_global(&mut self, id: GlobalId, new: Global) {
        let old = &self.module.globals[id];
        let (name, earlier) = (&new.name, old.position);
        // The declaration of an array may leave its size out.
        let sizes_differ = old.size != new.size && old.size != 0 && new.size != 0;
        match choose((old.linkage, old.initializer.is_some()), (new.linkage, new.initializer.is_some())) {
            Choice::Duplicate => {
                self.conflict(new.position, format!("variable '{name}' is defined more than once"), earlier)
            }
            _ if old.space != new.space || sizes_differ => {
                let message = format!("variable '{name}' has different sizes or address spaces in two units");
                self.conflict(new.position, message, earlier);
            }
            Choice::Old => {}
            Choice::New => self.module.globals[id] = new,
        }
    }

    fn conflict(&mut self, position: Position, message: String, earlier: Position) {
        self.error(position, message);
        if let Some(place) = self.place(earlier) {
            self.errors.push(format!("note: the other one is here\n --> {place}"));
        }
    }

    pub fn error(&mut self, position: Position, message: String) {
        let place = self.place(position).map(|place| format!("\n --> {place}")).unwrap_or_default();
        self.errors.push(format!("error: {message}{place}"));
    }

    fn place(&self, position: Position) -> Option<String> {
        let location = self.module.location(position)?;
        Some(format!("{}:{}:{}", self.module.files[location.file], location.line, location.column))
    }

    /// The module, or the log of all errors.
    pub fn finish(self) -> Result<Module, String> {
        if self.errors.is_empty() { Ok(self.module) } else { Err(self.errors.join("\n") + "\n") }
    }
}

/// A permission holds if every unit gives it, and a demand if any makes it.
fn combine(a: Settings, b: Settings) -> Settings {
    Settings {
        reproducible: a.reproducible || b.reproducible,
        relaxed_math: a.relaxed_math && b.relaxed_math,
        denorms_are_zero: a.denorms_are_zero && b.denorms_are_zero,
        signed_wrap: a.signed_wrap || b.signed_wrap,
        disabled: a.disabled,
        opt_disable: a.opt_disable || b.opt_disable,
        debug_info: a.debug_info || b.debug_info,
    }
}
