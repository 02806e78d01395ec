//! Follows what the kernels reach: pulls in built-ins, and reports undefined symbols, recursion and what is too large.

use cranelift_entity::{EntitySet, SecondaryMap};
use ochre_ir::analysis::{Cfg, Dominators, Loops};
use ochre_ir::{FuncId, Function, GlobalId, Library, Linkage, Op, Position, Space, Type};

use super::symbols::Merger;
use crate::walk::instructions;

/// Calls that must be inlined can double a kernel at each level, until no memory holds it.
const MAX_INLINED_SIZE: u64 = 1 << 22;
/// Each level of such calls copies all below it again.
const MAX_INLINED_DEPTH: u32 = 256;
/// Passes walk a block once for each loop round it.
const MAX_LOOP_DEPTH: u32 = 256;

#[derive(Clone, Copy, Default, PartialEq)]
enum Visit {
    #[default]
    NotYet,
    Open,
    Done,
}

pub(super) struct Resolver<'a> {
    merger: &'a mut Merger,
    library: &'a dyn Library,
    functions: SecondaryMap<FuncId, Visit>,
    globals: EntitySet<GlobalId>,
    inlined: SecondaryMap<FuncId, Inlined>,
}

/// What a function adds to its caller if it has to be inlined, and else zeros.
#[derive(Clone, Copy, Default)]
struct Inlined {
    size: u64,
    depth: u32,
}

/// A function on the current call path, with the calls that are left to follow.
type Frame = (FuncId, std::vec::IntoIter<(FuncId, Position)>);

impl<'a> Resolver<'a> {
    pub fn new(merger: &'a mut Merger, library: &'a dyn Library) -> Resolver<'a> {
        Resolver {
            merger,
            library,
            functions: SecondaryMap::new(),
            globals: EntitySet::new(),
            inlined: SecondaryMap::new(),
        }
    }

    /// Resolves every kernel, and what the program-scope variables point to.
    pub fn program(&mut self) {
        for index in 0..self.merger.module.kernels.len() {
            self.function(self.merger.module.kernels[index].entry);
        }
        for id in self.merger.module.globals.keys() {
            let global = &self.merger.module.globals[id];
            if global.space == Space::Global && global.initializer.is_some() {
                self.global(id, global.position);
            }
        }
    }

    pub fn function(&mut self, root: FuncId) {
        let mut path: Vec<Frame> = Vec::new();
        self.enter(root, Position::NONE, &mut path);
        while let Some((function, calls)) = path.last_mut() {
            match calls.next() {
                Some((callee, position)) => self.enter(callee, position, &mut path),
                None => {
                    let function = *function;
                    self.leave(function);
                    path.pop();
                }
            }
        }
    }

    fn enter(&mut self, id: FuncId, call: Position, path: &mut Vec<Frame>) {
        match self.functions[id] {
            Visit::Done => return,
            Visit::Open => return self.report_recursion(id, call, path),
            Visit::NotYet => {}
        }
        let function = &self.merger.module.functions[id];
        if function.is_declaration()
            && function.linkage == Linkage::Builtin
            && let Some(unit) = self.library.definition(&function.name)
        {
            self.merger.add_builtin(unit);
        }
        let function = &self.merger.module.functions[id];
        if function.is_declaration() {
            self.functions[id] = Visit::Done;
            return self.merger.error(call, format!("function '{}' is called but never defined", function.name));
        }
        let (mut calls, mut globals) = (Vec::new(), Vec::new());
        for value in instructions(function) {
            match function[value].op {
                Op::Call(callee) => calls.push((callee, function[value].position)),
                Op::GlobalAddr(global) => globals.push((global, function[value].position)),
                _ => {}
            }
        }
        globals.into_iter().for_each(|(global, position)| self.global(global, position));
        self.functions[id] = Visit::Open;
        path.push((id, calls.into_iter()));
    }

    fn leave(&mut self, id: FuncId) {
        self.functions[id] = Visit::Done;
        let function = &self.merger.module.functions[id];
        let (mut size, mut depth, mut synchronizes) = (function.values.len() as u64, 1, false);
        for data in function.values.values() {
            match data.op {
                Op::Call(callee) => {
                    size += self.inlined[callee].size;
                    depth = depth.max(self.inlined[callee].depth + 1);
                }
                op => synchronizes |= matches!(op, Op::Barrier(_) | Op::Ballot | Op::SubGroupShuffle),
            }
        }
        // The library's image functions shrink to a little once the format is known, and lead to no others.
        let takes_image = function.position != Position::NONE && function.params.contains(&Type::ptr(Space::Launch));
        let too_large = |outcome| {
            format!(
                "function '{}' is too large: each call that passes an image, or that leads to a barrier or a \
                 sub-group function, is inlined, which gives {outcome}",
                function.name
            )
        };
        let message = if depth > MAX_INLINED_DEPTH {
            too_large(format!("more than {MAX_INLINED_DEPTH} levels"))
        } else if depth > 1 && size > MAX_INLINED_SIZE {
            too_large(format!("{size} instructions, and {MAX_INLINED_SIZE} are allowed"))
        } else if has_deep_loops(function) {
            format!("in function '{}', loops are nested more than {MAX_LOOP_DEPTH} deep", function.name)
        } else {
            if depth > 1 || synchronizes || takes_image {
                self.inlined[id] = Inlined { size, depth };
            }
            return;
        };
        self.merger.error(function.position, message);
    }

    fn report_recursion(&mut self, id: FuncId, call: Position, path: &[Frame]) {
        let cycle = path.iter().map(|frame| frame.0).skip_while(|&caller| caller != id).chain([id]);
        let names: Vec<&str> = cycle.map(|function| self.merger.module.functions[function].name.as_str()).collect();
        let message = format!("OpenCL C does not allow recursion: {}", names.join(" calls "));
        self.merger.error(call, message);
    }

    fn global(&mut self, root: GlobalId, position: Position) {
        let mut pending = vec![(root, position)];
        while let Some((id, position)) = pending.pop() {
            if !self.globals.insert(id) {
                continue;
            }
            let global = &self.merger.module.globals[id];
            if global.initializer.is_none()
                && global.linkage == Linkage::Builtin
                && let Some(unit) = self.library.definition(&global.name)
            {
                self.merger.add_builtin(unit);
            }
            let global = &self.merger.module.globals[id];
            match &global.initializer {
                Some(initializer) => pending.extend(initializer.pointers.iter().map(|to| (to.target, global.position))),
                None => self.merger.error(position, format!("variable '{}' is used but never defined", global.name)),
            }
        }
    }
}

fn has_deep_loops(function: &Function) -> bool {
    function.blocks.len() > MAX_LOOP_DEPTH as usize && {
        let cfg = Cfg::new(function);
        let loops = Loops::new(&cfg, &Dominators::new(&cfg));
        loops.iter().any(|each| loops.depth(each) > MAX_LOOP_DEPTH)
    }
}
