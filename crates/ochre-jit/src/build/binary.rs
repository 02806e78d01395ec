//! The format of program binaries, which `docs/internals/front-end.md` defines.
//!
//! Every later release must open what this writes.

use std::sync::{Arc, OnceLock};

use ochre_device::{Result, bail, cl, ensure, error};
use ochre_ir::Module;

use super::BuildTarget;
use super::options::ask_for_argument_info;
use super::unit::{Language, TranslationUnit};
use crate::cache::Key;

const MAGIC: &[u8; 8] = b"OCHREBIN";
const VERSION: u32 = 1;

/// A reader must know a section whose tag starts with a capital, and may skip any other.
const OPTIONS: [u8; 4] = *b"OPTS";
const SOURCE: [u8; 4] = *b"CLSR";
const SPIRV: [u8; 4] = *b"SPRV";
const CONSTANTS: [u8; 4] = *b"SPEC";
const ALONE: [u8; 4] = *b"solo";
const IR: [u8; 4] = *b"ir  ";

/// The values are those of `cl_program_binary_type`, and are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum BinaryType {
    Object = cl::CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
    Library = cl::CL_PROGRAM_BINARY_TYPE_LIBRARY,
    Executable = cl::CL_PROGRAM_BINARY_TYPE_EXECUTABLE,
}

/// What an executable's kernels reach, and the key of the units that this build made it from.
pub(super) type KeyedModule = (Key, Arc<Module>);

/// What a program binary stands for.
pub struct ProgramBinary {
    pub kind: BinaryType,
    pub(super) units: Vec<TranslationUnit>,
    pub(super) module: Option<KeyedModule>,
    bytes: OnceLock<Vec<u8>>,
}

impl ProgramBinary {
    pub(super) fn new(
        kind: BinaryType,
        units: Vec<TranslationUnit>,
        module: Option<KeyedModule>,
    ) -> Arc<ProgramBinary> {
        Arc::new(ProgramBinary { kind, units, module, bytes: OnceLock::new() })
    }

    /// IR in it that this build would not have made for the target is left out.
    pub fn load(bytes: &[u8], target: &BuildTarget) -> Result<Arc<ProgramBinary>> {
        ProgramBinary::read(bytes, |units| super::key(target, units))
    }

    /// OpenCL C always has its arguments' names and types. SPIR-V may lack them, so there the program has to ask,
    /// when it is compiled or in the `options` of its build.
    pub fn has_argument_info(&self, options: &str) -> bool {
        let has = |unit: &TranslationUnit| unit.language == Language::OpenClC || ask_for_argument_info(&unit.options);
        self.units.iter().any(has) || ask_for_argument_info(options)
    }

    pub fn bytes(&self) -> &[u8] {
        self.bytes.get_or_init(|| self.write())
    }

    fn write(&self) -> Vec<u8> {
        let mut out = [&MAGIC[..], &VERSION.to_le_bytes(), &(self.kind as u32).to_le_bytes()].concat();
        let mut section = |tag: [u8; 4], bytes: &[u8]| {
            out.extend(tag);
            out.extend((bytes.len() as u64).to_le_bytes());
            out.extend(bytes);
        };
        for unit in &self.units {
            match &unit.language {
                Language::OpenClC => section(SOURCE, &unit.source),
                Language::Spirv(constants) => {
                    let entry = |(id, bits): &(u32, u64)| [&id.to_le_bytes()[..], &bits.to_le_bytes()].concat();
                    section(SPIRV, &unit.source);
                    section(CONSTANTS, &constants.iter().flat_map(entry).collect::<Vec<_>>());
                }
            }
            section(OPTIONS, unit.options.as_bytes());
            if unit.alone {
                section(ALONE, &[]);
            }
        }
        if let Some(Ok(ir)) = self.module.as_ref().map(|(key, module)| postcard::to_extend(module, key.0.to_vec())) {
            section(IR, &ir);
        }
        let checksum = blake3::hash(&out);
        out.extend(checksum.as_bytes());
        out
    }

    /// `key` names the IR that this build would make of some units; any other IR is left out.
    fn read(binary: &[u8], key: impl FnOnce(&[TranslationUnit]) -> Key) -> Result<Arc<ProgramBinary>> {
        let damaged = || error!(InvalidBinary, "the binary is damaged or cut short; was all of it saved, as bytes?");
        ensure!(binary.starts_with(MAGIC), InvalidBinary, "the binary is not one of Ochre's: {}", describe(binary));
        let version = u32::from_le_bytes(take(&mut &binary[MAGIC.len()..]).ok_or_else(damaged)?);
        ensure!(version <= VERSION, InvalidBinary, "the binary has format {version}, which needs a later Ochre");
        let (body, checksum) = binary.split_last_chunk::<32>().ok_or_else(damaged)?;
        let mut rest = body.get(MAGIC.len() + 4..).filter(|_| blake3::hash(body) == *checksum).ok_or_else(damaged)?;

        let kind = u32::from_le_bytes(take(&mut rest).ok_or_else(damaged)?);
        let kinds = [BinaryType::Object, BinaryType::Library, BinaryType::Executable];
        let kind = kinds.into_iter().find(|known| *known as u32 == kind).ok_or_else(damaged)?;
        let (mut units, mut ir) = (Vec::new(), None);
        while !rest.is_empty() {
            match (section(&mut rest).ok_or_else(damaged)?, units.last_mut()) {
                ((SOURCE, source), _) => {
                    units.push(TranslationUnit { source: source.into(), ..TranslationUnit::default() })
                }
                ((SPIRV, module), _) => units.push(TranslationUnit {
                    source: module.into(),
                    language: Language::Spirv(Vec::new()),
                    ..TranslationUnit::default()
                }),
                ((CONSTANTS, mut entries), Some(TranslationUnit { language: Language::Spirv(constants), .. })) => {
                    while !entries.is_empty() {
                        let (id, bits) = take(&mut entries).zip(take(&mut entries)).ok_or_else(damaged)?;
                        constants.push((u32::from_le_bytes(id), u64::from_le_bytes(bits)));
                    }
                }
                ((OPTIONS, options), Some(unit)) => unit.options = String::from_utf8_lossy(options).into_owned(),
                ((ALONE, _), Some(unit)) => unit.alone = true,
                ((IR, bytes), _) => ir = Some(bytes),
                ((tag, _), _) if tag[0].is_ascii_uppercase() => {
                    bail!(InvalidBinary, "the binary's section '{}' needs a later Ochre", tag.escape_ascii())
                }
                _ => {}
            }
        }
        let module = ir.and_then(|ir| {
            let key = key(&units);
            Some((key, super::stored::decode(ir.strip_prefix(&key.0)?)?))
        });
        Ok(Arc::new(ProgramBinary { kind, units, module, bytes: OnceLock::from(super::joined(&[binary])?) }))
    }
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
        let unit = |source: &[u8], alone| TranslationUnit {
            source: source.into(),
            options: "-D N=4".into(),
            alone,
            ..TranslationUnit::default()
        };
        let units = vec![unit(b"int f(void);", false), unit(b"", true)];
        ProgramBinary::new(BinaryType::Executable, units, Some((Key::of("this build"), Arc::default()))).write()
    }

    fn read(binary: &[u8]) -> Result<Arc<ProgramBinary>> {
        ProgramBinary::read(binary, |_| Key::of("this build"))
    }

    fn sealed(body: &[u8]) -> Vec<u8> {
        [body, blake3::hash(body).as_bytes()].concat()
    }

    fn refusal(binary: &[u8]) -> String {
        read(binary).err().expect("a refusal").sentence().to_owned()
    }

    #[test]
    fn a_binary_keeps_its_units_and_its_ir_only_for_the_same_key() {
        assert_eq!(read(&sample()).unwrap().write(), sample());
        let binary = ProgramBinary::read(&sample(), |_| Key::of("another build")).unwrap();
        let units: Vec<_> = binary.units.iter().map(|unit| (&*unit.source, &*unit.options, unit.alone)).collect();
        assert_eq!(units, [(&b"int f(void);"[..], "-D N=4", false), (b"", "-D N=4", true)]);
        assert!(binary.module.is_none());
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
        assert_eq!(read(&with(b"note")).unwrap().units.len(), 2);
        assert_eq!(refusal(&with(b"NEXT")), "the binary's section 'NEXT' needs a later Ochre");
    }
}
