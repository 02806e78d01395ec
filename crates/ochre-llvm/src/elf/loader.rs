//! Puts an object from [`crate::object`] into executable memory.
//!
//! An object holds code and constants and calls nothing but `memcpy` and its kin, so one mapping and a few kinds of
//! relocation are all that it takes. There is no table of loaded code, and so nothing that `fork` could leave locked.

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget};
use object::{SectionFlags, SectionIndex, SymbolIndex, SymbolKind, elf};
use ochre_os::{Mapping, page_size};

use super::{Relocation, field};
use crate::processor::cpu::HOST;

/// Each import is a far jump, and the address that it reads.
const IMPORT_SIZE: usize = 16;
const IMPORTS: [(&str, *const ()); 3] =
    [("memcpy", memmove as *const ()), ("memmove", memmove as *const ()), ("memset", memset as *const ())];

unsafe extern "C" {
    fn memmove(to: *mut u8, from: *const u8, size: usize) -> *mut u8;
    fn memset(to: *mut u8, byte: i32, size: usize) -> *mut u8;
}

/// Machine code in memory, which is freed on drop.
pub struct LoadedCode {
    mapping: Mapping,
    /// The offsets of the bytes that the object has filled, and of its entry.
    image: std::ops::Range<usize>,
    entry: usize,
    name: String,
}

impl LoadedCode {
    /// The address of the entry function, good for as long as `self` lives.
    pub fn entry(&self) -> *const () {
        self.mapping.start().wrapping_add(self.entry).cast()
    }

    /// The entry's symbol.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The code and its constants, which start at a page.
    pub fn image(&self) -> &[u8] {
        // SAFETY: the image lies in the mapping, which is readable and no longer changes.
        unsafe { std::slice::from_raw_parts(self.mapping.start().add(self.image.start), self.image.len()) }
    }
}

pub fn load(object: &[u8]) -> Result<LoadedCode, String> {
    let file = ElfFile64::<LittleEndian>::parse(object).map_err(malformed)?;
    if file.architecture() != HOST.linking.architecture {
        return Err(malformed("it is for another processor"));
    }
    let layout = Layout::new(&file)?;
    let size = layout.size.next_multiple_of(page_size()) + layout.align - page_size();
    let mut mapping = Mapping::new(size).map_err(|cause| format!("no memory for {size} bytes of code: {cause}"))?;
    let padding = mapping.start().align_offset(layout.align);
    // SAFETY: the mapping is writable and has room for the padding and the image, and nothing else refers to it.
    let image = unsafe { std::slice::from_raw_parts_mut(mapping.start().add(padding), layout.size) };
    layout.fill(image)?;
    let entry = file.symbols().find(|symbol| symbol.is_global() && symbol.kind() == SymbolKind::Text);
    let entry = entry.ok_or_else(|| malformed("it has no entry"))?;
    let (name, entry) = (entry.name().map_err(malformed)?.into(), padding + layout.symbol(entry.index())?);
    mapping.make_executable().map_err(|cause| format!("this process may not run generated code: {cause}"))?;
    Ok(LoadedCode { mapping, image: padding..padding + layout.size, entry, name })
}

pub fn is_import(name: &str) -> bool {
    IMPORTS.iter().any(|(import, _)| *import == name)
}

pub(super) fn malformed(reason: impl std::fmt::Display) -> String {
    format!("the compiled object cannot be loaded: {reason}")
}

/// Where each section goes. The imports come first.
pub(super) struct Layout<'a> {
    file: &'a ElfFile64<'a, LittleEndian>,
    sections: Vec<(SectionIndex, usize)>,
    size: usize,
    align: usize,
}

impl<'a> Layout<'a> {
    pub fn new(file: &'a ElfFile64<'a, LittleEndian>) -> Result<Layout<'a>, String> {
        let mut layout = Layout { file, sections: Vec::new(), size: IMPORTS.len() * IMPORT_SIZE, align: page_size() };
        for section in file.sections() {
            if matches!(section.flags(), SectionFlags::Elf { sh_flags } if sh_flags & u64::from(elf::SHF_ALLOC) != 0) {
                if section.size().max(section.align()) > i32::MAX as u64 {
                    return Err(malformed("it is larger than 2 GiB"));
                }
                let align = (section.align() as usize).next_power_of_two();
                let start = layout.size.next_multiple_of(align);
                layout.sections.push((section.index(), start));
                (layout.size, layout.align) = (start + section.size() as usize, layout.align.max(align));
            }
        }
        Ok(layout)
    }

    /// A section's offset in the image, if it is loaded.
    pub fn start_of(&self, section: SectionIndex) -> Option<usize> {
        self.sections.iter().find(|(index, _)| *index == section).map(|&(_, start)| start)
    }

    /// A symbol's offset in the image.
    fn symbol(&self, index: SymbolIndex) -> Result<usize, String> {
        let symbol = self.file.symbol_by_index(index).map_err(malformed)?;
        if let Some(start) = symbol.section_index().and_then(|section| self.start_of(section)) {
            return Ok(start.wrapping_add(symbol.address() as usize));
        }
        let name = symbol.name().map_err(malformed)?;
        let import = IMPORTS.iter().position(|(import, _)| *import == name);
        Ok(import.ok_or_else(|| malformed(format!("it needs '{name}'")))? * IMPORT_SIZE)
    }

    fn fill(&self, image: &mut [u8]) -> Result<(), String> {
        let base = image.as_ptr() as u64;
        for (import, (_, address)) in image.chunks_mut(IMPORT_SIZE).zip(IMPORTS) {
            let (jump, operand) = import.split_at_mut(IMPORT_SIZE / 2);
            (*field(jump)?, *field(operand)?) = (HOST.linking.far_jump, (address as u64).to_le_bytes());
        }
        for &(index, start) in &self.sections {
            let section = self.file.section_by_index(index).map_err(malformed)?;
            let (data, room) = (section.data().map_err(malformed)?, &mut image[start..][..section.size() as usize]);
            room[..data.len()].copy_from_slice(data);
            for (offset, relocation) in section.relocations() {
                let (RelocationTarget::Symbol(symbol), RelocationFlags::Elf { r_type: kind }) =
                    (relocation.target(), relocation.flags())
                else {
                    return Err(malformed("a relocation has no symbol"));
                };
                let place = (base + start as u64).wrapping_add(offset);
                let target = base.wrapping_add(self.symbol(symbol)? as u64).wrapping_add_signed(relocation.addend());
                let bytes = room.get_mut(offset as usize..).unwrap_or_default();
                (HOST.linking.relocate)(bytes, Relocation { kind, place, target }).map_err(malformed)?;
            }
        }
        Ok(())
    }
}
