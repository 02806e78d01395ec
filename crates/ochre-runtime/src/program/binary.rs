//! The format of program binaries, which `docs/binaries.md` defines. Every later release must open what this writes.

use std::sync::Arc;

use super::unit::{Recipe, Unit};
use crate::cache::Key;
use crate::{Result, bail, cl, ensure, error};

const MAGIC: &[u8; 8] = b"OCHREBIN";
const VERSION: u32 = 1;

/// A reader must know a section whose tag starts with a capital, and may skip any other.
const OPTIONS: [u8; 4] = *b"OPTS";
const SOURCE: [u8; 4] = *b"CLSR";
const ALONE: [u8; 4] = *b"solo";
const IR: [u8; 4] = *b"ir  ";

/// The values are those of `cl_program_binary_type`, and are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum BinaryType {
    Object = cl::CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
    Library = cl::CL_PROGRAM_BINARY_TYPE_LIBRARY,
    Executable = cl::CL_PROGRAM_BINARY_TYPE_EXECUTABLE,
}

pub(super) fn write(kind: BinaryType, units: &[Arc<Unit>]) -> Vec<u8> {
    let mut out = [&MAGIC[..], &VERSION.to_le_bytes(), &(kind as u32).to_le_bytes()].concat();
    let mut section = |tag: [u8; 4], bytes: &[u8]| {
        out.extend(tag);
        out.extend((bytes.len() as u64).to_le_bytes());
        out.extend(bytes);
    };
    for unit in units {
        section(SOURCE, &unit.recipe.source);
        section(OPTIONS, unit.recipe.options.as_bytes());
        if unit.recipe.alone {
            section(ALONE, &[]);
        }
        if let Some(Ok(ir)) = unit.ir.as_ref().map(|(key, module)| postcard::to_extend(module, key.0.to_vec())) {
            section(IR, &ir);
        }
    }
    let checksum = blake3::hash(&out);
    out.extend(checksum.as_bytes());
    out
}

/// `key` names the IR that this build would make of a recipe; any other IR is left out.
pub(super) fn read(binary: &[u8], key: impl Fn(&Recipe) -> Key) -> Result<(BinaryType, Vec<Arc<Unit>>)> {
    let damaged = || error!(InvalidBinary, "the binary is damaged or cut short; was it saved in full, in binary mode?");
    ensure!(binary.starts_with(MAGIC), InvalidBinary, "the binary is not one of Ochre's: {}", describe(binary));
    let version = u32::from_le_bytes(take(&mut &binary[MAGIC.len()..]).ok_or_else(damaged)?);
    ensure!(version <= VERSION, InvalidBinary, "the binary has format {version}, which needs a later release of Ochre");
    let (body, checksum) = binary.split_last_chunk::<32>().ok_or_else(damaged)?;
    let mut rest = body.get(MAGIC.len() + 4..).filter(|_| blake3::hash(body) == *checksum).ok_or_else(damaged)?;

    let kind = u32::from_le_bytes(take(&mut rest).ok_or_else(damaged)?);
    let kinds = [BinaryType::Object, BinaryType::Library, BinaryType::Executable];
    let kind = kinds.into_iter().find(|known| *known as u32 == kind).ok_or_else(damaged)?;
    let mut units: Vec<(Recipe, &[u8])> = Vec::new();
    while !rest.is_empty() {
        match (section(&mut rest).ok_or_else(damaged)?, units.last_mut()) {
            ((SOURCE, source), _) => {
                units.push((Recipe { source: source.to_vec(), options: String::new(), alone: false }, &[]));
            }
            ((OPTIONS, options), Some((recipe, _))) => recipe.options = String::from_utf8_lossy(options).into_owned(),
            ((ALONE, _), Some((recipe, _))) => recipe.alone = true,
            ((IR, bytes), Some((_, ir))) => *ir = bytes,
            ((tag, _), _) if tag[0].is_ascii_uppercase() => {
                bail!(InvalidBinary, "the binary's section '{}' needs a later release of Ochre", tag.escape_ascii())
            }
            _ => {}
        }
    }
    let unit = |(recipe, ir): (Recipe, &[u8])| {
        let key = key(&recipe);
        let module = ir.strip_prefix(&key.0).and_then(|bytes| postcard::from_bytes(bytes).ok());
        Arc::new(Unit { recipe, ir: module.map(|module| (key, module)) })
    };
    Ok((kind, units.into_iter().map(unit).collect()))
}

fn take<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    rest.split_off(..N)?.try_into().ok()
}

fn section<'a>(rest: &mut &'a [u8]) -> Option<([u8; 4], &'a [u8])> {
    let (tag, size) = (take(rest)?, u64::from_le_bytes(take(rest)?));
    Some((tag, rest.split_off(..usize::try_from(size).ok()?)?))
}

fn describe(foreign: &[u8]) -> &'static str {
    match foreign {
        [0x03, 0x02, 0x23, 0x07, ..] => "it is SPIR-V, which is for clCreateProgramWithIL",
        _ if foreign.is_ascii() && !foreign[..foreign.len().saturating_sub(1)].contains(&0) => {
            "it is text; OpenCL C is for clCreateProgramWithSource"
        }
        _ => "if another driver made it, build the program from its source again",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Vec<u8> {
        let unit = |source: &str, alone| {
            let recipe = Recipe { source: source.into(), options: "-D N=4".into(), alone };
            Arc::new(Unit { ir: Some((Key::of(&recipe), Arc::default())), recipe })
        };
        write(BinaryType::Library, &[unit("int f(void);", false), unit("", true)])
    }

    fn sealed(body: &[u8]) -> Vec<u8> {
        [body, blake3::hash(body).as_bytes()].concat()
    }

    fn refusal(binary: &[u8]) -> String {
        read(binary, |recipe| Key::of(recipe)).err().expect("a refusal").sentence().to_owned()
    }

    #[test]
    fn a_binary_keeps_its_recipes_and_its_ir_only_for_the_same_key() {
        let (kind, units) = read(&sample(), |recipe| Key::of(recipe)).unwrap();
        assert_eq!(write(kind, &units), sample());
        let (_, units) = read(&sample(), |_| Key::of("another build")).unwrap();
        assert_eq!(units[0].recipe, Recipe { source: "int f(void);".into(), options: "-D N=4".into(), alone: false });
        assert!(units.iter().all(|unit| unit.ir.is_none()));
    }

    #[test]
    fn every_cut_and_every_changed_byte_is_refused() {
        let binary = sample();
        for at in 0..binary.len() {
            let mut changed = binary.clone();
            changed[at] ^= 0x10;
            assert!(!refusal(&binary[..at]).is_empty() && !refusal(&changed).is_empty());
        }
    }

    #[test]
    fn a_later_release_may_add_sections() {
        let binary = sample();
        let with = |tag: &[u8]| sealed(&[&binary[..binary.len() - 32], tag, &1u64.to_le_bytes(), b"x"].concat());
        assert_eq!(read(&with(b"note"), |recipe| Key::of(recipe)).unwrap().1.len(), 2);
        assert_eq!(refusal(&with(b"NEXT")), "the binary's section 'NEXT' needs a later release of Ochre");
    }
}
