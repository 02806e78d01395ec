//! Names for results of compilation, which hold within one build of Ochre.

use std::ffi::{c_int, c_void};
use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

/// A digest of everything that a result depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key(pub [u8; 32]);

impl Key {
    /// The key of `inputs` in this build. Another build gives another key.
    pub fn of(inputs: impl Hash) -> Key {
        let mut digest = Digest(blake3::Hasher::new());
        (build_id(), inputs).hash(&mut digest);
        Key(digest.0.finalize().into())
    }

    pub fn hex(&self) -> String {
        blake3::Hash::from_bytes(self.0).to_hex().to_string()
    }
}

struct Digest(blake3::Hasher);

impl Hasher for Digest {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.finalize().as_bytes()[..8].iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
    }
}

/// The linker's digest of the file that holds this code. A file without one is taken to be unlike all others.
fn build_id() -> &'static [u8] {
    static ID: OnceLock<Vec<u8>> = OnceLock::new();
    ID.get_or_init(|| {
        let mut id: Option<Vec<u8>> = None;
        // SAFETY: `visit` takes its argument for this `id`.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut id).cast()) };
        id.unwrap_or_else(|| format!("{} {:?}", std::process::id(), std::time::SystemTime::now()).into_bytes())
    })
}

unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _: usize, id: *mut c_void) -> c_int {
    // SAFETY: the loader describes a mapped object and its program headers.
    let (base, headers) =
        unsafe { ((*object).dlpi_addr, std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into())) };
    let here = (visit as *const ()).addr() as u64;
    let segments = |kind| headers.iter().filter(move |header| header.p_type == kind);
    if !segments(libc::PT_LOAD).any(|header| here.wrapping_sub(base + header.p_vaddr) < header.p_memsz) {
        return 0;
    }
    let found = segments(libc::PT_NOTE).find_map(|header| {
        // SAFETY: notes lie inside a loaded segment.
        let notes =
            unsafe { std::slice::from_raw_parts((base + header.p_vaddr) as *const u8, header.p_memsz as usize) };
        find_build_id(notes, header.p_align.max(4) as usize)
    });
    // SAFETY: `build_id` passed this type.
    unsafe { *id.cast::<Option<Vec<u8>>>() = found.map(<[u8]>::to_vec) };
    1
}

fn find_build_id(mut notes: &[u8], align: usize) -> Option<&[u8]> {
    const NT_GNU_BUILD_ID: usize = 3;
    loop {
        let word = |at: usize| Some(u32::from_ne_bytes(*notes.get(at..)?.first_chunk()?) as usize);
        let (name_size, size, kind) = (word(0)?, word(4)?, word(8)?);
        let start = (12 + name_size).next_multiple_of(align);
        if kind == NT_GNU_BUILD_ID && notes.get(12..12 + name_size)? == b"GNU\0" {
            return notes.get(start..start + size);
        }
        notes = notes.get((start + size).next_multiple_of(align)..)?;
    }
}
