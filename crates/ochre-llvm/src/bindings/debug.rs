//! Debugging information: scopes, locations and variables. `debug_types` has the types.

use std::ptr::null_mut;

use llvm_sys::LLVMModuleFlagBehavior::LLVMModuleFlagBehaviorWarning;
use llvm_sys::core::{LLVMAddModuleFlag, LLVMSetCurrentDebugLocation2};
use llvm_sys::debuginfo::LLVMDWARFEmissionKind::LLVMDWARFEmissionKindFull;
use llvm_sys::debuginfo::LLVMDWARFSourceLanguage::{LLVMDWARFSourceLanguageC99, LLVMDWARFSourceLanguageOpenCL};
use llvm_sys::debuginfo::*;
use llvm_sys::prelude::LLVMDIBuilderRef;

use super::{DebugFile, DebugLocation, DebugScope, DebugType, DebugVariable, Emitter, Func, UNNAMED, Val};

const DWARF_VERSION: u32 = 4;

/// One compile unit, which is completed on drop. Its files are known by their indices.
///
/// Each text is passed to LLVM with its length, and each handle here is of the kind that its type says.
pub struct DebugInfo<'c> {
    emit: &'c Emitter<'c>,
    pub(super) builder: LLVMDIBuilderRef,
    pub(super) files: Vec<DebugFile<'c>>,
    is_optimized: bool,
}

impl<'c> DebugInfo<'c> {
    /// Code that is not optimised has variables, which a debugger then treats by the rules of OpenCL C.
    pub fn new(emit: &'c Emitter<'c>, files: &[String], main_file: usize, is_optimized: bool) -> DebugInfo<'c> {
        // SAFETY: it has no preconditions.
        let metadata_version = unsafe { LLVMDebugMetadataVersion() };
        for (key, number) in [("Debug Info Version", metadata_version), ("Dwarf Version", DWARF_VERSION)] {
            let number = emit.number(number);
            // SAFETY: the key has so many bytes.
            unsafe {
                LLVMAddModuleFlag(emit.module, LLVMModuleFlagBehaviorWarning, key.as_ptr().cast(), key.len(), number.0)
            };
        }
        // SAFETY: the module outlives the builder, which is freed on drop.
        let builder = unsafe { LLVMCreateDIBuilder(emit.module) };
        let file = |name: &String| {
            // SAFETY: the name has so many bytes, and the folder's has none.
            DebugFile::new(unsafe { LLVMDIBuilderCreateFile(builder, name.as_ptr().cast(), name.len(), UNNAMED, 0) })
        };
        let info = DebugInfo { emit, builder, files: files.iter().map(file).collect(), is_optimized };
        let (file, producer) = (info.files[main_file], "Ochre");
        // SAFETY: the file is this builder's. The producer has so many bytes, and the other texts none.
        unsafe {
            LLVMDIBuilderCreateCompileUnit(
                builder,
                if is_optimized { LLVMDWARFSourceLanguageC99 } else { LLVMDWARFSourceLanguageOpenCL },
                file.0,
                producer.as_ptr().cast(),
                producer.len(),
                is_optimized.into(),
                UNNAMED,
                0,
                0,
                UNNAMED,
                0,
                LLVMDWARFEmissionKindFull,
                0,
                false.into(),
                false.into(),
                UNNAMED,
                0,
                UNNAMED,
                0,
            )
        };
        info
    }

    /// The scope of a function. One that is inlined has no `code` of its own.
    pub fn function(&self, name: &str, file: usize, line: u32, code: Option<Func<'c>>) -> DebugScope<'c> {
        let (builder, file) = (self.builder, self.files[file].0);
        // SAFETY: the file is this builder's, the list of parameters is empty, and the name has so many bytes.
        let scope = DebugScope::new(unsafe {
            let signature = LLVMDIBuilderCreateSubroutineType(builder, file, null_mut(), 0, LLVMDIFlagZero);
            LLVMDIBuilderCreateFunction(
                builder,
                file,
                name.as_ptr().cast(),
                name.len(),
                UNNAMED,
                0,
                file,
                line,
                signature,
                false.into(),
                true.into(),
                line,
                LLVMDIFlagZero,
                self.is_optimized.into(),
            )
        });
        if let Some(function) = code {
            // SAFETY: the one is a function, and the other a subprogram.
            unsafe { LLVMSetSubprogram(function.0, scope.0) };
        }
        scope
    }

    pub fn block(&self, parent: DebugScope<'c>, file: usize, line: u32) -> DebugScope<'c> {
        // SAFETY: the scope and the file are this builder's.
        DebugScope::new(unsafe { LLVMDIBuilderCreateLexicalBlock(self.builder, parent.0, self.files[file].0, line, 0) })
    }

    /// A location that is `inlined_at` a call has a scope of the callee's.
    pub fn location(
        &self,
        scope: DebugScope<'c>,
        (file, line, column): (usize, u32, u32),
        inlined_at: Option<DebugLocation<'c>>,
    ) -> DebugLocation<'c> {
        let (file, call) = (self.files[file].0, inlined_at.map_or(null_mut(), |call| call.0));
        // SAFETY: the scope is a local one, the file is this builder's, and the call is a location or null.
        DebugLocation::new(unsafe {
            let is_elsewhere = LLVMDIScopeGetFile(scope.0) != file;
            let scope = if is_elsewhere {
                LLVMDIBuilderCreateLexicalBlockFile(self.builder, scope.0, file, 0)
            } else {
                scope.0
            };
            LLVMDIBuilderCreateDebugLocation(self.emit.context, line, column, scope, call)
        })
    }

    /// Gives the next instructions a location, or none.
    pub fn move_to(&self, location: Option<DebugLocation<'c>>) {
        // SAFETY: null stands for no location.
        unsafe { LLVMSetCurrentDebugLocation2(self.emit.builder, location.map_or(null_mut(), |location| location.0)) }
    }

    /// A parameter has a number, from 1.
    pub fn variable(
        &self,
        scope: DebugScope<'c>,
        name: &str,
        ty: DebugType<'c>,
        parameter: Option<u32>,
    ) -> DebugVariable<'c> {
        let (builder, text, length, kept) = (self.builder, name.as_ptr().cast(), name.len(), false.into());
        let (file, line, flags) = (null_mut(), 0, LLVMDIFlagZero);
        // SAFETY: the scope is a local one, the name has so many bytes, and a variable needs no file.
        DebugVariable::new(unsafe {
            match parameter {
                Some(number) => LLVMDIBuilderCreateParameterVariable(
                    builder, scope.0, text, length, number, file, line, ty.0, kept, flags,
                ),
                None => {
                    LLVMDIBuilderCreateAutoVariable(builder, scope.0, text, length, file, line, ty.0, kept, flags, 0)
                }
            }
        })
    }

    /// Says that `holder`, an object of the frame, points to a table that has the variable's address at `entry`.
    pub fn declare(&self, variable: DebugVariable<'c>, holder: Val<'c>, entry: u64, location: DebugLocation<'c>) {
        let (follow, add) = (gimli::DW_OP_deref.0.into(), gimli::DW_OP_plus_uconst.0.into());
        let mut steps = [follow, add, entry, follow];
        // SAFETY: there are so many steps. The verifier refuses a location that is not in the variable's function.
        unsafe {
            let path = LLVMDIBuilderCreateExpression(self.builder, steps.as_mut_ptr(), steps.len());
            LLVMDIBuilderInsertDeclareRecordAtEnd(
                self.builder,
                holder.0,
                variable.0,
                path,
                location.0,
                self.emit.label().0,
            );
        }
    }
}

impl Drop for DebugInfo<'_> {
    fn drop(&mut self) {
        self.move_to(None);
        // SAFETY: the builder of debugging information is this one's own.
        unsafe {
            LLVMDIBuilderFinalize(self.builder);
            LLVMDisposeDIBuilder(self.builder);
        }
    }
}
