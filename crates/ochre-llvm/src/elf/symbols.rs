//! Turns a loaded object into the ELF file that a linker would have made of it, for debuggers and profilers.

use object::elf::{self, FileHeader64, ProgramHeader64, SectionHeader64, Sym64};
use object::read::elf::ElfFile64;
use object::{LittleEndian as Le, Object, ObjectSection, ObjectSymbol, Pod, RelocationTarget, U32, U64};
use ochre_os::page_size;

use super::loader::{Layout, LoadedCode, malformed};

impl LoadedCode {
    /// A file with the symbols and line tables of `object`, which this was loaded from, at their addresses in memory.
    pub fn symbol_file(&self, object: &[u8]) -> Result<Vec<u8>, String> {
        link(object, self.image().as_ptr() as u64, None)
    }

    /// A shared library that holds this code from the given offset on, which is also its address in the library.
    pub fn library(&self, object: &[u8]) -> Result<(Vec<u8>, usize), String> {
        let headers = object.len().next_multiple_of(align_of::<u64>());
        let offset = (headers + size_of::<ProgramHeader64<Le>>()).next_multiple_of(page_size());
        let (mut bytes, size) = (link(object, offset as u64, Some(headers as u64))?, self.image().len());
        let [start, size, align] = [offset, size, page_size()].map(|number| U64::new(Le, number as u64));
        let segment = ProgramHeader64 {
            p_type: U32::new(Le, elf::PT_LOAD),
            p_flags: U32::new(Le, elf::PF_R | elf::PF_X),
            p_offset: start,
            p_vaddr: start,
            p_paddr: start,
            p_filesz: size,
            p_memsz: size,
            p_align: align,
        };
        bytes.resize(headers, 0);
        bytes.extend(object::bytes_of(&segment));
        bytes.resize(offset, 0);
        bytes.extend(self.image());
        Ok((bytes, offset))
    }
}

/// Gives the sections and symbols their addresses for an image at `base`. With the place of a program header, the
/// image is to be added to the file at that offset.
fn link(object: &[u8], base: u64, segment: Option<u64>) -> Result<Vec<u8>, String> {
    let file = ElfFile64::<Le>::parse(object).map_err(malformed)?;
    let layout = Layout::new(&file)?;
    let address = |index| layout.start_of(index).map(|start| base + start as u64);
    let mut bytes = object.to_vec();
    for section in file.sections().filter(|section| address(section.index()).is_none()) {
        for (offset, relocation) in section.relocations() {
            let RelocationTarget::Symbol(symbol) = relocation.target() else { continue };
            let symbol = file.symbol_by_index(symbol).map_err(malformed)?;
            let target = symbol.section_index().and_then(address).unwrap_or(0) + symbol.address();
            let (at, size) = (section.file_range().unwrap_or_default().0 + offset, usize::from(relocation.size() / 8));
            let value = target.wrapping_add_signed(relocation.addend()).to_le_bytes();
            items::<u8>(&mut bytes, at, size)?.copy_from_slice(&value[..size]);
        }
    }
    for section in file.sections().filter(|section| section.elf_section_header().sh_type.get(Le) == elf::SHT_SYMTAB) {
        let (at, size) = section.file_range().unwrap_or_default();
        for symbol in items::<Sym64<Le>>(&mut bytes, at, size as usize / size_of::<Sym64<Le>>())? {
            let start = address(object::SectionIndex(symbol.st_shndx.get(Le).into())).unwrap_or(0);
            symbol.st_value.set(Le, start + symbol.st_value.get(Le));
        }
    }
    let sections =
        items::<SectionHeader64<Le>>(&mut bytes, file.elf_header().e_shoff.get(Le), file.elf_section_table().len())?;
    for (index, section) in sections.iter_mut().enumerate() {
        if let Some(address) = address(object::SectionIndex(index)) {
            section.sh_addr.set(Le, address);
            segment.inspect(|_| section.sh_offset.set(Le, address));
        } else if section.sh_type.get(Le) == elf::SHT_RELA {
            section.sh_size.set(Le, 0);
        }
    }
    let header = &mut items::<FileHeader64<Le>>(&mut bytes, 0, 1)?[0];
    header.e_type.set(Le, if segment.is_some() { elf::ET_DYN } else { elf::ET_EXEC });
    if let Some(offset) = segment {
        header.e_phoff.set(Le, offset);
        header.e_phentsize.set(Le, size_of::<ProgramHeader64<Le>>() as u16);
        header.e_phnum.set(Le, 1);
    }
    Ok(bytes)
}

fn items<T: Pod>(bytes: &mut [u8], offset: u64, count: usize) -> Result<&mut [T], String> {
    let found = bytes.get_mut(offset as usize..).and_then(|rest| object::slice_from_bytes_mut(rest, count).ok());
    found.map(|(items, _)| items).ok_or_else(|| malformed("a table reaches past its end"))
}
