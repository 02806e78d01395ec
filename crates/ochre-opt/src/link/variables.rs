//! Lays out the program-scope variables in one block, which all kernels and variants of a program share.
//!
//! A constant joins them if a chain of pointers ties it to a variable, in either direction: compiled code can neither
//! hold the block's address nor lend its own.

use cranelift_entity::SecondaryMap;
use ochre_ir::{GlobalId, Module, Space};

/// The block that `Header::variables` points to.
#[derive(Clone, Debug, Default)]
pub struct Variables {
    /// Zero if the program needs no block.
    pub size: u64,
    pub align: u64,
    /// The first bytes of the block; the rest are zero.
    pub bytes: Vec<u8>,
    /// Where `bytes` holds a `u64` to which the block's address must be added.
    pub pointers: Vec<u64>,
    offsets: SecondaryMap<GlobalId, Option<u64>>,
}

impl Variables {
    pub(super) fn lay_out(module: &Module) -> Variables {
        let mut variables = Variables { align: 1, ..Variables::default() };
        let mut members = members(module);
        // Objects that are all zero go last, where they need no bytes.
        members.sort_by_key(|&id| {
            let initializer = module.globals[id].initializer.as_ref();
            (initializer.is_none_or(|first| first.bytes.is_empty() && first.pointers.is_empty()), id)
        });
        for &id in &members {
            let global = &module.globals[id];
            let offset = variables.size.checked_next_multiple_of(global.align.max(1)).unwrap_or(u64::MAX);
            variables.offsets[id] = Some(offset);
            variables.size = offset.saturating_add(global.size.max(1));
            variables.align = variables.align.max(global.align);
        }
        for &id in &members {
            let (Some(initializer), Some(start)) = (&module.globals[id].initializer, variables.offsets[id]) else {
                continue;
            };
            variables.write(start, &initializer.bytes);
            for pointer in &initializer.pointers {
                let target = variables.offsets[pointer.target].unwrap_or_default().wrapping_add_signed(pointer.addend);
                variables.write(start + pointer.offset, &target.to_le_bytes());
                variables.pointers.push(start + pointer.offset);
            }
        }
        variables
    }

    fn write(&mut self, offset: u64, bytes: &[u8]) {
        if !bytes.is_empty() {
            let range = offset as usize..offset as usize + bytes.len();
            self.bytes.resize(self.bytes.len().max(range.end), 0);
            self.bytes[range].copy_from_slice(bytes);
        }
    }

    /// All the bytes that a block at this address starts with.
    pub fn image(&self, address: u64) -> Vec<u8> {
        let mut image = self.first_bytes(address);
        image.resize(self.size as usize, 0);
        image
    }

    /// As [`Variables::image`], without the zeros at the end.
    pub fn first_bytes(&self, address: u64) -> Vec<u8> {
        let mut image = self.bytes.clone();
        for &at in &self.pointers {
            let word = image[at as usize..].first_chunk_mut().expect("pointers lie inside the block");
            *word = u64::from_le_bytes(*word).wrapping_add(address).to_le_bytes();
        }
        image
    }

    pub fn offset(&self, global: GlobalId) -> Option<u64> {
        self.offsets[global]
    }
}

fn members(module: &Module) -> Vec<GlobalId> {
    let mut ties: SecondaryMap<GlobalId, Vec<GlobalId>> = SecondaryMap::new();
    let mut members = Vec::new();
    let mut is_member: SecondaryMap<GlobalId, bool> = SecondaryMap::new();
    for (id, global) in &module.globals {
        let Some(initializer) = &global.initializer else { continue };
        if global.space == Space::Global {
            members.push(id);
            is_member[id] = true;
        }
        for pointer in &initializer.pointers {
            ties[id].push(pointer.target);
            ties[pointer.target].push(id);
        }
    }
    let mut next = 0;
    while let Some(&id) = members.get(next) {
        members.extend(ties[id].iter().filter(|&&other| !std::mem::replace(&mut is_member[other], true)));
        next += 1;
    }
    members
}
