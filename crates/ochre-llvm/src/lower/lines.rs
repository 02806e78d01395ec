//! DWARF line tables, for programs built with `-g`. Inlined code keeps its own lines, but is no frame of its own.

use std::ptr::null_mut;

use llvm_sys::LLVMModuleFlagBehavior::LLVMModuleFlagBehaviorWarning;
use llvm_sys::core::{LLVMAddModuleFlag, LLVMSetCurrentDebugLocation2};
use llvm_sys::debuginfo::*;
use llvm_sys::prelude::{LLVMDIBuilderRef, LLVMMetadataRef};
use ochre_ir::{Function, Location, Module, Position};

use crate::emitter::{Emitter, Val};

const DWARF_VERSION: u32 = 4;

pub struct LineTables<'a> {
    emit: &'a Emitter,
    module: &'a Module,
    builder: LLVMDIBuilderRef,
    /// The module's files, and then one for code that has no source.
    files: Vec<LLVMMetadataRef>,
}

/// The lines of one function.
pub struct Lines<'a> {
    tables: &'a LineTables<'a>,
    /// The function as a scope in each of the files.
    scopes: Vec<LLVMMetadataRef>,
    /// Stands for the code that the compiler adds, such as the loops over work-items.
    start: Option<&'a Location>,
}

impl<'a> LineTables<'a> {
    pub fn new(emit: &'a Emitter, module: &'a Module, entry: &Function) -> LineTables<'a> {
        for (key, number) in
            [("Debug Info Version", llvm!(LLVMDebugMetadataVersion())), ("Dwarf Version", DWARF_VERSION)]
        {
            let (behaviour, number) = (LLVMModuleFlagBehaviorWarning, emit.number(number));
            llvm!(LLVMAddModuleFlag(emit.module, behaviour, key.as_ptr().cast(), key.len(), number));
        }
        let (builder, none) = (llvm!(LLVMCreateDIBuilder(emit.module)), c"".as_ptr());
        let file = |name: &str| {
            let name = if name.is_empty() { "?".into() } else { name.replace('\0', "?") };
            llvm!(LLVMDIBuilderCreateFile(builder, name.as_ptr().cast(), name.len(), none, 0))
        };
        let files = module.files.values().map(String::as_str).chain(["<built-in>"]).map(file).collect();
        let tables = LineTables { emit, module, builder, files };
        llvm!(LLVMDIBuilderCreateCompileUnit(
            builder,
            LLVMDWARFSourceLanguage::LLVMDWARFSourceLanguageC99,
            tables.files[tables.file_and_line(module.location(entry.position)).0],
            c"Ochre".as_ptr(),
            c"Ochre".count_bytes(),
            true.into(),
            none,
            0,
            0,
            none,
            0,
            LLVMDWARFEmissionKind::LLVMDWARFEmissionKindFull,
            0,
            false.into(),
            false.into(),
            none,
            0,
            none,
            0,
        ));
        tables
    }

    fn file_and_line(&self, location: Option<&Location>) -> (usize, u32) {
        location.map_or((self.files.len() - 1, 0), |at| (at.file.as_u32() as usize, at.line))
    }

    /// Describes a function, whose instructions are to be written next.
    pub fn begin(&'a self, function: &Function, handle: Val) -> Lines<'a> {
        let start = self.module.location(function.position);
        let ((own, line), name) = (self.file_and_line(start), super::source_name(&function.name));
        let (builder, file) = (self.builder, self.files[own]);
        let signature = llvm!(LLVMDIBuilderCreateSubroutineType(builder, file, null_mut(), 0, LLVMDIFlagZero));
        let scope = llvm!(LLVMDIBuilderCreateFunction(
            builder,
            file,
            name.as_ptr().cast(),
            name.len(),
            c"".as_ptr(),
            0,
            file,
            line,
            signature,
            false.into(),
            true.into(),
            line,
            LLVMDIFlagZero,
            true.into(),
        ));
        llvm!(LLVMSetSubprogram(handle, scope));
        let within = |&other: &LLVMMetadataRef| match other == file {
            true => scope,
            false => llvm!(LLVMDIBuilderCreateLexicalBlockFile(builder, scope, other, 0)),
        };
        let lines = Lines { tables: self, scopes: self.files.iter().map(within).collect(), start };
        lines.move_to(Position::NONE);
        lines
    }
}

impl Drop for LineTables<'_> {
    fn drop(&mut self) {
        llvm!(LLVMSetCurrentDebugLocation2(self.emit.builder, null_mut()));
        llvm!(LLVMDIBuilderFinalize(self.builder));
        llvm!(LLVMDisposeDIBuilder(self.builder));
    }
}

impl Lines<'_> {
    /// Gives the next instructions a position.
    pub fn move_to(&self, position: Position) {
        let LineTables { emit, module, .. } = self.tables;
        let at = module.location(position).or(self.start);
        let ((file, line), column) = (self.tables.file_and_line(at), at.map_or(0, |at| at.column));
        let location =
            llvm!(LLVMDIBuilderCreateDebugLocation(emit.context, line, column, self.scopes[file], null_mut()));
        llvm!(LLVMSetCurrentDebugLocation2(emit.builder, location));
    }
}
