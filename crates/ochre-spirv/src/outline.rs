//! Sorts a module's instructions into their sections, functions and blocks, and gathers what is said about each id.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use spirv::{Capability, ExecutionModel, Op};

use crate::decorations::Decorations;
use crate::words::{self, Id, Instruction};
use crate::{Result, support};

#[derive(Default)]
pub struct Outline<'a> {
    pub bound: Id,
    /// The capabilities, extensions, instruction sets and the memory model.
    pub demands: Vec<Instruction<'a>>,
    /// For each instruction set, whether it is OpenCL.std.
    pub instruction_sets: FxHashMap<Id, bool>,
    pub entry_points: Vec<EntryPoint>,
    /// Each function's execution modes, from the mode on.
    pub modes: FxHashMap<Id, Vec<Instruction<'a>>>,
    pub names: FxHashMap<Id, String>,
    pub strings: FxHashMap<Id, String>,
    decorations: FxHashMap<Id, Decorations<'a>>,
    decoration_groups: Vec<Id>,
    /// Types, constants and variables.
    pub declarations: Vec<Instruction<'a>>,
    pub functions: Vec<Function<'a>>,
}

pub struct EntryPoint {
    pub model: ExecutionModel,
    pub function: Id,
    pub name: String,
}

pub struct Function<'a> {
    pub id: Id,
    /// The `OpFunction`.
    pub head: Instruction<'a>,
    pub params: Vec<Instruction<'a>>,
    /// Each one's label, and the instructions after it. A declaration has none.
    pub blocks: Vec<(Id, Vec<Instruction<'a>>)>,
}

impl<'a> Outline<'a> {
    /// The words have a header.
    pub fn read(words: &'a [u32]) -> Result<Outline<'a>> {
        let mut outline = Outline { bound: words::bound(words), ..Outline::default() };
        let (mut open, mut is_foreign) = (None, false);
        for instruction in words::instructions(words) {
            match instruction.and_then(|instruction| outline.add(open.take(), instruction)) {
                Ok(function) => open = function,
                // An extension that Ochre lacks may allow this. The build will refuse the module by its name.
                Err(_) if is_foreign || support::check_extensions(&outline).is_err() => is_foreign = true,
                Err(cause) => return Err(cause),
            }
        }
        require!(open.is_none(), "the module ends inside a function");
        require!(outline.demands.iter().any(|it| it.op == Op::MemoryModel), "the module has no OpMemoryModel");
        Ok(outline)
    }

    /// `open` is the function that has begun and not yet ended. Gives the one that is open afterwards.
    fn add(&mut self, open: Option<Function<'a>>, instruction: Instruction<'a>) -> Result<Option<Function<'a>>> {
        match open {
            _ if support::is_unused_hint(instruction.op) => Ok(open),
            None => self.at_module_scope(instruction),
            Some(function) => self.within(function, instruction),
        }
        .map_err(|cause| instruction.blame(cause))
    }

    /// Gives the function that the instruction starts, if it does.
    fn at_module_scope(&mut self, whole: Instruction<'a>) -> Result<Option<Function<'a>>> {
        let mut operands = whole;
        match whole.op {
            Op::Capability | Op::Extension | Op::MemoryModel => self.demands.push(whole),
            Op::ExtInstImport => {
                self.instruction_sets.insert(operands.word()?, operands.string()? == support::OPENCL_STD);
                self.demands.push(whole);
            }
            Op::EntryPoint => {
                let model = operands.named("execution model", ExecutionModel::from_u32)?;
                self.entry_points.push(EntryPoint { model, function: operands.word()?, name: operands.string()? });
            }
            Op::ExecutionMode | Op::ExecutionModeId => self.modes.entry(operands.word()?).or_default().push(operands),
            Op::Name => _ = self.names.insert(operands.word()?, operands.string()?),
            Op::String => _ = self.strings.insert(operands.word()?, operands.string()?),
            Op::Decorate | Op::DecorateId => {
                self.decorations.entry(operands.word()?).or_default().add(&mut operands)?
            }
            Op::MemberDecorate => {
                let (_struct, _member) = (operands.word()?, operands.word()?);
                Decorations::check_member(&mut operands)?
            }
            Op::DecorationGroup => self.decoration_groups.push(operands.word()?),
            Op::GroupDecorate => {
                let group = self.decorations(operands.word()?);
                for &target in operands.rest {
                    self.decorations.insert(target, self.decorations(target).with(group));
                }
            }
            Op::Function => {
                let (_, id) = (operands.word()?, operands.word()?);
                return Ok(Some(Function { id, head: whole, params: Vec::new(), blocks: Vec::new() }));
            }
            Op::Variable | Op::Undef | Op::ExtInst | Op::TypeForwardPointer => self.declarations.push(whole),
            op if op.is_type() || op.is_constant() => self.declarations.push(whole),
            op if op.is_debug() || op.is_annotation() => {}
            _ => bail!("this instruction belongs in a function"),
        }
        Ok(None)
    }

    /// Gives the function back unless the instruction ends it.
    fn within(&mut self, mut function: Function<'a>, mut instruction: Instruction<'a>) -> Result<Option<Function<'a>>> {
        match (instruction.op, function.blocks.last_mut()) {
            (Op::FunctionEnd, _) => {
                self.functions.push(function);
                return Ok(None);
            }
            (Op::Function, _) => bail!("the function before this one has no OpFunctionEnd"),
            (Op::Label, _) => function.blocks.push((instruction.word()?, Vec::new())),
            (_, Some((_, block))) => block.push(instruction),
            (Op::FunctionParameter, None) => function.params.push(instruction),
            (Op::Line | Op::NoLine, None) => {}
            (_, None) => bail!("this instruction belongs in a block, after an OpLabel"),
        }
        Ok(Some(function))
    }

    pub fn decorations(&self, id: Id) -> Decorations<'a> {
        self.decorations.get(&id).copied().unwrap_or_default()
    }

    /// llvm-spirv 15 can leave the decoration of a conversion on an id that it has replaced. The conversion would then
    /// give other results than its source asks for.
    pub fn check_conversions(&self) -> Result<()> {
        let modified = self.decorations.iter().filter(|(_, it)| it.saturated || it.rounding.is_some());
        let mut lost: BTreeSet<Id> = modified.map(|(&id, _)| id).collect();
        let in_functions = self.functions.iter().flat_map(|function| &function.blocks).flat_map(|block| &block.1);
        let results = in_functions.chain(&self.declarations).filter_map(|instruction| instruction.rest.get(1));
        results.chain(&self.decoration_groups).for_each(|id| _ = lost.remove(id));
        match lost.first() {
            Some(id) => bail!("%{id} has a SaturatedConversion or FPRoundingMode decoration, but nothing defines it"),
            None => Ok(()),
        }
    }

    pub fn declares(&self, capability: Capability) -> bool {
        self.demands.iter().any(|it| it.op == Op::Capability && it.rest == [capability as u32])
    }

    /// The id's name, which may be empty.
    pub fn name(&self, id: Id) -> &str {
        self.names.get(&id).map_or("", String::as_str)
    }

    /// Each one's `SpecId` and size in bytes.
    pub fn specialization_constants(&self) -> Vec<(u32, usize)> {
        let (mut sizes, mut constants) = (FxHashMap::default(), Vec::new());
        for declaration in &self.declarations {
            match (declaration.op, declaration.rest) {
                (Op::TypeBool, &[id]) => _ = sizes.insert(id, 1),
                (Op::TypeInt | Op::TypeFloat, &[id, bits @ (8 | 16 | 32 | 64), ..]) => {
                    sizes.insert(id, bits as usize / 8);
                }
                (Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse, &[ty, id, ..]) => {
                    constants.extend(self.decorations(id).spec_id.zip(sizes.get(&ty).copied()));
                }
                _ => {}
            }
        }
        constants
    }
}
