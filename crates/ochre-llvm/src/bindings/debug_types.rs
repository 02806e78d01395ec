//! The types of variables, in debugging information. Sizes and offsets are in bytes.

use std::ptr::null_mut;

use llvm_sys::debuginfo::*;

use super::{DebugInfo, DebugType, UNNAMED, raw_list};

const BITS: u64 = 8;

impl<'c> DebugInfo<'c> {
    pub fn number_type(&self, name: &str, size: u64, encoding: gimli::DwAte) -> DebugType<'c> {
        let (text, encoding) = (name.as_ptr().cast(), encoding.0.into());
        // SAFETY: the name has so many bytes.
        DebugType::new(unsafe {
            LLVMDIBuilderCreateBasicType(self.builder, text, name.len(), BITS * size, encoding, LLVMDIFlagZero)
        })
    }

    /// `None` is `void`.
    pub fn pointer_type(&self, target: Option<DebugType<'c>>) -> DebugType<'c> {
        let target = target.map_or(null_mut(), |target| target.0);
        // SAFETY: the target is a type or null, and there is no name.
        DebugType::new(unsafe {
            LLVMDIBuilderCreatePointerType(self.builder, target, u64::BITS.into(), 0, 0, UNNAMED, 0)
        })
    }

    pub fn array_type(&self, element: DebugType<'c>, count: u32, size: u64, is_vector: bool) -> DebugType<'c> {
        let create = if is_vector { LLVMDIBuilderCreateVectorType } else { LLVMDIBuilderCreateArrayType };
        // SAFETY: the list has one range.
        DebugType::new(unsafe {
            let mut range = LLVMDIBuilderGetOrCreateSubrange(self.builder, 0, count.into());
            create(self.builder, BITS * size, 0, element.0, &mut range, 1)
        })
    }

    /// A member of a struct or union, for [`DebugInfo::record_type`].
    pub fn member(&self, name: &str, ty: DebugType<'c>, offset: u64) -> DebugType<'c> {
        let (text, file, offset) = (name.as_ptr().cast(), self.files[0].0, BITS * offset);
        // SAFETY: the name has so many bytes, and the file is this builder's.
        DebugType::new(unsafe {
            let size = LLVMDITypeGetSizeInBits(ty.0);
            LLVMDIBuilderCreateMemberType(
                self.builder,
                file,
                text,
                name.len(),
                file,
                0,
                size,
                0,
                offset,
                LLVMDIFlagZero,
                ty.0,
            )
        })
    }

    pub fn record_type(&self, name: &str, size: u64, is_union: bool, members: &[DebugType<'c>]) -> DebugType<'c> {
        let (builder, text, length, file) = (self.builder, name.as_ptr().cast(), name.len(), self.files[0].0);
        let (size, list, count, none) = (BITS * size, raw_list(members), members.len() as u32, null_mut());
        let flags = LLVMDIFlagZero;
        // SAFETY: the name has so many bytes and the list so many members. A struct needs no base and no identifier.
        DebugType::new(unsafe {
            match is_union {
                true => LLVMDIBuilderCreateUnionType(
                    builder, file, text, length, file, 0, size, 0, flags, list, count, 0, UNNAMED, 0,
                ),
                false => LLVMDIBuilderCreateStructType(
                    builder, file, text, length, file, 0, size, 0, flags, none, list, count, 0, none, UNNAMED, 0,
                ),
            }
        })
    }

    /// A struct whose definition a debugger looks up by its name.
    pub fn declared_type(&self, name: &str) -> DebugType<'c> {
        let (tag, text, file) = (gimli::DW_TAG_structure_type.0.into(), name.as_ptr().cast(), self.files[0].0);
        // SAFETY: the name has so many bytes, and the file is this builder's.
        DebugType::new(unsafe {
            LLVMDIBuilderCreateForwardDecl(self.builder, tag, text, name.len(), file, file, 0, 0, 0, 0, UNNAMED, 0)
        })
    }
}
