//! Translates a module: keeps what each id at module scope stands for, and declares variables and functions.

use std::rc::Rc;

use ochre_ir::{self as ir, FileId, FuncId, Inline, Library, Linkage, Module, Position, Space};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{BuiltIn, FunctionControl, LinkageType, Op};

use crate::body::Body;
use crate::constants::{Budget, Constant};
use crate::decorations::Number;
use crate::outline::{self, Outline};
use crate::types::{Declared, Ty};
use crate::words::{Id, Instruction};
use crate::{Options, Result, contract, extensions, support};

/// Far more than the 255 that the specification promises.
const PARAMETER_LIMIT: usize = 1 << 12;
pub const ALIGNMENT_LIMIT: u64 = 1 << 20;

/// What an id at module scope stands for.
#[derive(Clone)]
pub enum Item {
    Type(Ty),
    /// A constant, or the address of a variable.
    Constant(Ty, Rc<Constant>),
    /// With its pointer type.
    BuiltIn(Ty, BuiltIn),
    Function(Rc<Signature>),
}

pub struct Signature {
    pub function: FuncId,
    pub is_import: bool,
    pub result: Ty,
    pub params: Vec<(Id, Ty)>,
}

pub struct Translator<'a> {
    pub outline: &'a Outline<'a>,
    pub options: &'a Options<'a>,
    pub library: &'a dyn Library,
    pub module: Module,
    pub items: FxHashMap<Id, Item>,
    pub pointees: FxHashMap<Id, Ty>,
    /// The pointer types whose `OpTypePointer` is still to come.
    pub forward_pointers: FxHashSet<Id>,
    /// The library's functions that the module declares, by their symbols.
    pub built_ins: FxHashMap<String, FuncId>,
    /// The objects that hold large constants, by the constants' ids.
    pub tables: FxHashMap<Id, ir::GlobalId>,
    /// The index of the kernel that runs each enqueued function, with so many bytes of captures.
    pub blocks: FxHashMap<(Id, u64), u32>,
    pub budget: Budget,
    files: FxHashMap<Id, FileId>,
    positions: FxHashMap<[u32; 3], Position>,
}

pub fn translate(outline: &Outline, options: &Options, library: &dyn Library) -> Result<Module> {
    support::check(outline, options.nested)?;
    outline.check_conversions()?;
    let mut unit = Translator {
        outline,
        options,
        library,
        module: Module { settings: options.settings, ..Module::default() },
        items: FxHashMap::default(),
        pointees: FxHashMap::default(),
        forward_pointers: FxHashSet::default(),
        built_ins: FxHashMap::default(),
        tables: FxHashMap::default(),
        blocks: FxHashMap::default(),
        budget: Budget::default(),
        files: FxHashMap::default(),
        positions: FxHashMap::default(),
    };
    for &declaration in &outline.declarations {
        unit.declare(declaration).map_err(|cause| declaration.blame(cause))?;
    }
    for function in &outline.functions {
        unit.declare_function(function).map_err(|cause| function.head.blame(cause))?;
    }
    let contracted = contract::permitted(outline, options);
    for source in outline.functions.iter().filter(|function| !function.blocks.is_empty()) {
        let signature = unit.signature(source.id)?;
        let name = unit.module.functions[signature.function].name.escape_debug().to_string();
        unit.module.functions[signature.function] = Body::lower(&mut unit, source, contracted.contains(&source.id))
            .map_err(|cause| format!("{cause}, in function '{name}'"))?;
    }
    unit.kernels()?;
    ir::verify(&unit.module)
        .map_err(|fault| format!("the module's types or definitions do not fit together {fault}"))?;
    unit.module.functions.values_mut().filter(|function| !function.is_declaration()).for_each(extensions::respell);
    debug_assert_eq!(ir::verify(&unit.module), Ok(()));
    Ok(unit.module)
}

impl Translator<'_> {
    pub fn define(&mut self, id: Id, item: Item) -> Result<()> {
        self.check_new(id)?;
        self.items.insert(id, item);
        Ok(())
    }

    pub fn check_new(&self, id: Id) -> Result<()> {
        let bound = self.outline.bound;
        require!((1..bound).contains(&id), "the id %{id} is 0, or is not below the header's bound of {bound}");
        require!(!self.items.contains_key(&id), "%{id} is defined twice");
        Ok(())
    }

    pub fn ty(&self, id: Id) -> Result<Ty> {
        match self.items.get(&id) {
            Some(Item::Type(ty)) => Ok(Rc::clone(ty)),
            _ => bail!("%{id} is not a type that has been declared"),
        }
    }

    pub fn signature(&self, id: Id) -> Result<Rc<Signature>> {
        match self.items.get(&id) {
            Some(Item::Function(signature)) => Ok(Rc::clone(signature)),
            _ => bail!("%{id} is not a function"),
        }
    }

    pub fn number(&self, number: Number) -> Result<u64> {
        match number {
            Number::Literal(value) => Ok(value.into()),
            Number::Constant(id) => self.integer(id),
        }
    }

    /// The alignment of a variable or pointer, if a decoration gives one.
    pub fn alignment(&self, id: Id) -> Result<Option<u64>> {
        let Some(number) = self.outline.decorations(id).alignment else { return Ok(None) };
        let align = self.number(number)?;
        require!(
            align.is_power_of_two() && align <= ALIGNMENT_LIMIT,
            "the alignment {align} of %{id} is not a power of two up to {ALIGNMENT_LIMIT}"
        );
        Ok(Some(align))
    }

    /// The position that an `OpLine` gives.
    pub fn position(&mut self, mut operands: Instruction) -> Result<Position> {
        let place @ [file, line, column] = [operands.word()?, operands.word()?, operands.word()?];
        let name = self.outline.strings.get(&file).ok_or_else(|| format!("%{file} is not an OpString"))?;
        let file = *self.files.entry(file).or_insert_with(|| self.module.files.push(name.clone()));
        let location = ir::Location::new(file, line, column);
        Ok(*self.positions.entry(place).or_insert_with(|| self.module.add_location(location)))
    }

    /// Whether an `OpExtInst` is one of those that only describe the source.
    pub fn is_remark(&self, instruction: Instruction) -> bool {
        let set = instruction.rest.get(2).and_then(|set| self.outline.instruction_sets.get(set));
        instruction.op == Op::ExtInst && set == Some(&false)
    }

    fn declare(&mut self, declaration: Instruction) -> Result<()> {
        match declaration.op {
            Op::Variable => self.declare_variable(declaration),
            Op::ExtInst if self.is_remark(declaration) => Ok(()),
            Op::ExtInst => bail!("this instruction belongs in a function"),
            op if op.is_constant() || op == Op::Undef => self.declare_constant(declaration),
            _ => self.declare_type(declaration),
        }
    }

    /// The symbol and linkage of a variable or function, and whether another module defines it.
    fn symbol(&self, id: Id) -> Result<(String, Linkage, bool)> {
        Ok(match self.outline.decorations(id).linkage()? {
            Some((name, LinkageType::Export)) => (name, Linkage::External, false),
            Some((name, LinkageType::Import)) => (name, Linkage::External, true),
            Some((name, _)) => (name, Linkage::Weak, false),
            None if self.outline.name(id).is_empty() => (format!("id{id}"), Linkage::Internal, false),
            None => (self.outline.name(id).into(), Linkage::Internal, false),
        })
    }

    fn declare_variable(&mut self, mut operands: Instruction) -> Result<()> {
        let (pointer, id) = (self.ty(operands.word()?)?, operands.word()?);
        let (space, ty) = (crate::types::space_of(&mut operands)?, self.pointee(&pointer)?);
        require!(space == pointer.space()?, "the storage class is not that of the type");
        if let Some(built_in) = self.outline.decorations(id).built_in {
            return self.define(id, Item::BuiltIn(pointer, built_in));
        }
        require!(
            matches!(space, Space::Global | Space::Constant | Space::Local),
            "a variable at module scope has to be CrossWorkgroup, UniformConstant, Workgroup or a built-in"
        );
        let (name, linkage, is_import) = self.symbol(id)?;
        let (layout, first) = (ty.layout()?, operands.optional().map(|id| self.constant_of(id, &ty)).transpose()?);
        let first = first.filter(|first| !matches!(**first, Constant::Undefined));
        require!(first.is_none() || !is_import, "an imported variable cannot have an initializer");
        require!(first.is_none() || space != Space::Local, "a Workgroup variable cannot have an initializer");
        let initializer = self.initializer(&ty, first.as_deref().unwrap_or(&Constant::Zero), space)?;
        let global = self.module.globals.push(ir::Global {
            name: self.outline.decorations(id).host_name()?.unwrap_or(name),
            linkage,
            space,
            size: layout.size,
            align: self.alignment(id)?.unwrap_or(1).max(layout.align),
            initializer: Some(initializer).filter(|_| !is_import),
            position: Position::NONE,
        });
        self.define(id, Item::Constant(pointer, Rc::new(Constant::Address(global, 0))))
    }

    fn declare_function(&mut self, source: &outline::Function) -> Result<()> {
        let mut operands = source.head;
        let (result, _) = (self.ty(operands.word()?)?, operands.word()?);
        let (control, ty) = (FunctionControl::from_bits_truncate(operands.word()?), self.ty(operands.word()?)?);
        require!(source.params.len() <= PARAMETER_LIMIT, "the function has more than {PARAMETER_LIMIT} parameters");
        let param = |mut param: Instruction| self.ty(param.word()?).and_then(|ty| Ok((param.word()?, ty)));
        let params = source.params.iter().copied().map(param).collect::<Result<Vec<_>>>()?;
        let own = || [&result].into_iter().chain(params.iter().map(|param| &param.1));
        let fits = |types: &[Ty]| types.len() == own().count() && types.iter().zip(own()).all(|(a, b)| a.fits(b));
        require!(
            matches!(&ty.kind, Declared::Function(types) if fits(types)),
            "the result and the parameters are not those of the function's type"
        );

        let (name, linkage, is_import) = self.symbol(source.id)?;
        require!(is_import || !source.blocks.is_empty(), "the function has no blocks, and is not imported");
        require!(!is_import || source.blocks.is_empty(), "an imported function cannot have blocks");
        // A struct or an array is returned through a pointer that comes before the parameters.
        let ir_params = own().skip(usize::from(!result.is_aggregate())).flat_map(|ty| ty.parts()).collect();
        let ir_results = if result.is_aggregate() { Vec::new() } else { result.parts().to_vec() };
        let mut function = ir::Function::declare(name, linkage, ir_params, ir_results);
        // Unoptimised modules forbid the inlining of every function, so `DontInline` says nothing about any.
        function.inline = if control.contains(FunctionControl::INLINE) { Inline::Always } else { Inline::Auto };
        let function = self.module.functions.push(function);
        self.define(source.id, Item::Function(Rc::new(Signature { function, is_import, result, params })))
    }
}
