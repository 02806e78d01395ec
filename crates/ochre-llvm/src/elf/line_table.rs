//! Reads back which line of the source each instruction of loaded code came from.

use std::sync::Arc;

use gimli::{Dwarf, EndianSlice, LittleEndian, SectionId};
use object::read::elf::ElfFile64;
use object::{Object, ObjectSection};
use rustc_hash::FxHashMap;

use super::loader::malformed;
use crate::lower::BUILT_IN_FILE;

/// Holds from its address up to the next row's.
pub struct LineRow {
    pub address: usize,
    /// The file's name and the line. `None` for a built-in function, and for what is not code.
    pub line: Option<(Arc<str>, u32)>,
}

/// Takes a [symbol file](crate::LoadedCode::symbol_file), and gives rows in the order of their addresses.
pub fn line_table(symbol_file: &[u8]) -> Result<Vec<LineRow>, String> {
    let file = ElfFile64::<object::LittleEndian>::parse(symbol_file).map_err(malformed)?;
    let section = |id: SectionId| {
        let bytes = file.section_by_name(id.name()).map_or(Ok(&[][..]), |section| section.data());
        bytes.map(|bytes| EndianSlice::new(bytes, LittleEndian))
    };
    let mut rows = read(&Dwarf::load(section).map_err(malformed)?).map_err(malformed)?;
    rows.sort_by_key(|row| row.address);
    Ok(rows)
}

fn read(dwarf: &Dwarf<EndianSlice<'_, LittleEndian>>) -> gimli::Result<Vec<LineRow>> {
    let (mut table, mut names) = (Vec::new(), FxHashMap::<u64, Arc<str>>::default());
    let Some(header) = dwarf.units().next()? else { return Ok(table) };
    let unit = dwarf.unit(header)?;
    let Some(mut rows) = unit.line_program.clone().map(|program| program.rows()) else { return Ok(table) };
    while let Some((header, row)) = rows.next_row()? {
        let address = row.address() as usize;
        let Some(file) = row.file(header).filter(|_| !row.end_sequence()) else {
            table.push(LineRow { address, line: None });
            continue;
        };
        let name = dwarf.attr_string(&unit, file.path_name())?;
        // LLVM cuts a name in two at its last slash.
        let folder = file.directory(header).filter(|_| file.directory_index() != 0);
        let folder = folder.map(|folder| dwarf.attr_string(&unit, folder)).transpose()?;
        let name = names.entry(row.file_index()).or_insert_with(|| {
            let folder = folder.map(|folder| String::from_utf8_lossy(&folder).trim_end_matches('/').to_owned() + "/");
            (folder.unwrap_or_default() + &String::from_utf8_lossy(&name)).into()
        });
        match row.line() {
            _ if &**name == BUILT_IN_FILE => table.push(LineRow { address, line: None }),
            Some(line) => table.push(LineRow { address, line: Some((Arc::clone(name), line.get() as u32)) }),
            // An instruction that stands for several lines counts for the line before it.
            None => {}
        }
    }
    Ok(table)
}
