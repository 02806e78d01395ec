//! The framing of a module: its header, and the words of each instruction.

use spirv::Op;

use crate::{Result, support};

pub type Id = u32;

const HEADER_WORDS: usize = 5;

/// Checks the header, and gives the words in the host's byte order.
pub fn decode(bytes: &[u8]) -> Result<Vec<u32>> {
    require!(crate::is_spirv(bytes), "it does not start with SPIR-V's magic number: {}", describe(bytes));
    let (chunks, rest) = bytes.as_chunks();
    require!(rest.is_empty(), "its length of {} bytes is not a multiple of 4", bytes.len());
    require!(chunks.len() >= HEADER_WORDS, "it ends inside its header");
    let is_little = u32::from_le_bytes(chunks[0]) == spirv::MAGIC_NUMBER;
    let words: Vec<u32> = chunks
        .iter()
        .map(|&word| if is_little { u32::from_le_bytes(word) } else { u32::from_be_bytes(word) })
        .collect();
    let [_, minor, major, _] = words[1].to_le_bytes();
    let (last_major, last_minor) = support::VERSIONS[support::VERSIONS.len() - 1];
    require!(
        support::VERSIONS.contains(&(major.into(), minor.into())),
        "it is SPIR-V {major}.{minor}, and Ochre takes 1.0 to {last_major}.{last_minor}"
    );
    Ok(words)
}

fn describe(foreign: &[u8]) -> &'static str {
    match foreign {
        [b'B', b'C', 0xc0, 0xde, ..] => "it is LLVM bitcode, which llvm-spirv turns into SPIR-V",
        _ if foreign.starts_with(b"OCHREBIN") => "it is a program binary, which is for clCreateProgramWithBinary",
        _ if foreign.is_ascii() && !foreign[..foreign.len().saturating_sub(1)].contains(&0) => {
            "it is text; spirv-as assembles SPIR-V, and OpenCL C is for clCreateProgramWithSource"
        }
        _ => "it is some other kind of file",
    }
}

/// All ids are below this.
pub fn bound(words: &[u32]) -> Id {
    words[3]
}

/// The instructions after the header.
pub fn instructions(words: &[u32]) -> impl Iterator<Item = Result<Instruction<'_>>> {
    let mut next = HEADER_WORDS;
    std::iter::from_fn(move || {
        let at = next;
        let (count, opcode) = words.get(at).map(|first| ((first >> 16) as usize, first & 0xffff))?;
        next = if count == 0 { words.len() } else { at + count };
        Some(match (Op::from_u32(opcode), words.get(at + 1..at + count)) {
            _ if count == 0 => Err(format!("the instruction at word {at} has a word count of 0")),
            (None, _) => Err(format!("the instruction at word {at} has the unknown opcode {opcode}")),
            (Some(op), None) => Err(format!("the module ends inside the Op{op:?} at word {at}")),
            (Some(op), Some(rest)) => Ok(Instruction { op, rest, at }),
        })
    })
}

/// An instruction, whose operands are taken one after another.
#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    pub op: Op,
    /// The words that have not been taken yet.
    pub rest: &'a [u32],
    /// Its place in the module, in words.
    pub at: usize,
}

impl Instruction<'_> {
    pub fn word(&mut self) -> Result<u32> {
        self.optional().ok_or_else(|| "an operand is missing".into())
    }

    pub fn optional(&mut self) -> Option<u32> {
        self.rest.split_off_first().copied()
    }

    pub fn is_done(&self) -> bool {
        self.rest.is_empty()
    }

    /// A number of this many bits, which takes two words if they are more than 32.
    pub fn literal(&mut self, ty: ochre_ir::Type) -> Result<u64> {
        let low = u64::from(self.word()?);
        Ok(if ty.bits() > 32 { u64::from(self.word()?) << 32 | low } else { low & ty.mask() })
    }

    /// A value of one of the specification's enumerations.
    pub fn named<T>(&mut self, what: &str, from_word: fn(u32) -> Option<T>) -> Result<T> {
        let word = self.word()?;
        from_word(word).ok_or_else(|| format!("there is no {what} with the number {word}"))
    }

    pub fn string(&mut self) -> Result<String> {
        let bytes = || self.rest.iter().flat_map(|word| word.to_le_bytes());
        let length = bytes().position(|byte| byte == 0).ok_or("a string has no terminating 0")?;
        let text = String::from_utf8_lossy(&bytes().take(length).collect::<Vec<_>>()).into_owned();
        self.rest = &self.rest[length / 4 + 1..];
        Ok(text)
    }

    /// Adds this instruction's place to an error.
    pub fn blame(&self, cause: String) -> String {
        format!("{cause}, in the Op{:?} at word {}", self.op, self.at)
    }
}
