//! Damaged SPIR-V. Most changes keep the instructions whole, and give one of them another operand or opcode.

use fastrand::Rng;
use ochre_runtime::Program;

use super::change::{self, EDGE_NUMBERS, few, pick, rearrange};
use super::stored::{Binaries, Host};
use super::{Subject, corpus};
use crate::campaign::Verdict;

const HEADER_WORDS: usize = 5;

type Instruction = Vec<u32>;

pub struct Modules {
    host: Host,
    /// The header comes first, as if it were an instruction.
    modules: Vec<Vec<Instruction>>,
}

/// `None` unless the module is little-endian and its instructions are whole.
fn instructions(module: &[u8]) -> Option<Vec<Instruction>> {
    let words: Vec<u32> = module.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    let mut rest = &words[..];
    let mut all = vec![rest.split_off(..HEADER_WORDS)?.to_vec()];
    while let Some(&first) = rest.first() {
        all.push(rest.split_off(..(first as usize >> 16).max(1))?.to_vec());
    }
    Some(all)
}

impl Modules {
    /// Those in the stored program binaries, and those that the tests have left in `OCHRE_SPIRV_MODULES`.
    pub fn new() -> Modules {
        let binaries = corpus::files("tests/binaries", "bin");
        let sections = binaries.iter().flat_map(|binary| Binaries::sections(binary));
        let stored = sections.filter(|(tag, _)| *tag == b"SPRV").map(|(_, module)| module);
        let folder = std::env::var_os("OCHRE_SPIRV_MODULES").and_then(|folder| std::path::absolute(folder).ok());
        let kept = folder.iter().flat_map(|folder| corpus::files(&folder.to_string_lossy(), "spv"));
        // A long module takes long, and holds little that the short ones lack.
        let modules = stored.chain(kept).filter(|module| module.len() < 32 << 10);
        Modules { host: Host::new(), modules: modules.filter_map(|module| instructions(&module)).collect() }
    }
}

fn change_instruction(rng: &mut Rng, module: &mut [Instruction], donor: &[Instruction]) {
    let at = rng.usize(1..module.len());
    let (own, place) = (&module[at], rng.usize(..module[at].len()));
    // What is in the same place in an instruction nearby is likely to be of the right kind.
    let neighbour = &module[rng.usize(at.saturating_sub(20).max(1)..module.len().min(at + 5))];
    let new = match rng.u8(..8) {
        _ if place == 0 => {
            let others = (0..8).map(|_| pick(rng, &donor[1..]));
            others.min_by_key(|other| other.len().abs_diff(own.len())).map_or(0, |other| other[0])
        }
        0..3 => *neighbour.get(place).unwrap_or(&neighbour[neighbour.len() - 1]),
        3..5 => rng.u32(..=module[0][3]),
        5 => own[place].wrapping_add_signed(rng.i32(-2..=2)),
        6 => own[place] ^ 1 << rng.u8(..12),
        _ => *pick(rng, EDGE_NUMBERS),
    };
    match rng.u8(..16) {
        0 => module[at].insert(place + 1, new),
        1 => module[at].truncate(place + 1),
        _ => module[at][place] = new,
    }
    module[at][0] = module[at][0] & 0xffff | (module[at].len() as u32) << 16;
}

impl Subject for Modules {
    fn input(&self, rng: &mut Rng) -> Vec<u8> {
        let (mut module, donor) = (pick(rng, &self.modules).clone(), pick(rng, &self.modules));
        let is_raw = rng.u8(..10) == 0;
        for _ in 0..if is_raw { 0 } else { few(rng) } {
            if rng.u8(..5) > 0 && module.len() > 1 {
                change_instruction(rng, &mut module, donor);
            } else {
                let body = rearrange(rng, module[1..].iter().collect(), &Vec::from_iter(&donor[1..]));
                module = module.iter().take(1).chain(body).cloned().collect();
            }
        }
        let bytes: Vec<u8> = module.iter().flatten().flat_map(|word| word.to_le_bytes()).collect();
        if is_raw { change::bytes(rng, &bytes) } else { bytes }
    }

    fn check(&self, module: &[u8], rng: &mut Rng) -> Verdict {
        self.host.build(Program::with_il(&self.host.context, module), rng)
    }
}
