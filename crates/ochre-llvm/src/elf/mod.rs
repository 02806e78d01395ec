//! Objects of machine code: loading them, and showing them to debuggers and profilers.

pub mod line_table;
#[allow(unsafe_code)]
pub mod loader;
mod symbols;

/// What the loader needs to know of an architecture.
pub struct Linking {
    pub architecture: object::Architecture,
    /// Code that jumps to the address in the eight bytes behind it, however far that is.
    pub far_jump: [u8; 8],
    /// Writes a relocation's value to the start of the bytes.
    pub relocate: fn(&mut [u8], Relocation) -> Result<(), String>,
}

#[derive(Clone, Copy)]
pub struct Relocation {
    /// ELF's number for its type.
    pub kind: u32,
    /// The address of the bytes that change.
    pub place: u64,
    /// The address that they are to refer to.
    pub target: u64,
}

impl Relocation {
    pub fn distance(self) -> i64 {
        self.target.wrapping_sub(self.place) as i64
    }

    pub fn distance_as_word(self) -> Result<[u8; 4], String> {
        i32::try_from(self.distance()).map(i32::to_le_bytes).map_err(|_| self.out_of_reach())
    }

    pub fn out_of_reach(self) -> String {
        format!("a relocation of type {} cannot reach over {} bytes", self.kind, self.distance())
    }

    pub fn unknown(self) -> String {
        format!("it has a relocation of type {}", self.kind)
    }
}

/// The first `N` of the bytes.
pub fn field<const N: usize>(bytes: &mut [u8]) -> Result<&mut [u8; N], String> {
    bytes.first_chunk_mut().ok_or_else(|| "it reaches past its end".into())
}
