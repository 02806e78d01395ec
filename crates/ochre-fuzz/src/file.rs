//! Reads a kernel file's directives, such as `// options:` and `// run:`.
//!
//! A file may have several `run` lines, and a comment that is indented by two spaces or more continues the line before.
//! A buffer with no value after `->` is compared with the interpreter's result on unoptimised IR. A line such as
//! `// vectors: has shuffle, lacks gather` names words of the vectorized IR for the first `run`, at full effort.
//!
//! | item | means |
//! | --- | --- |
//! | `global=8,2` `local=4,1` `offset=5,0` | the range. Without `local`, it is one work-group; `local=any` lets a driver choose |
//! | `kernel=NAME` | the kernel, if it is not the first |
//! | `n=3`, `x=0.5`, `x=0x7f800000` | a scalar. Hexadecimal digits give the bits |
//! | `a=[1, 2, 0; 5, 10..14]` | a buffer, vector or struct: single values, a value repeated, a run of integers |
//! | `a=random(100)` | so many elements, the same on every run |
//! | `a:uint=[...]` | the elements' type, where the parameter's is a struct or a `typedef` |
//! | `b=same(a)` | the buffer that an earlier argument has |
//! | `at:uint=[...]@4096` | for a `ulong`: the address of shared virtual memory in which the buffer starts so many bytes in |
//! | `tile=local(256)` | so many bytes of local memory |
//!
//! | other directive | means |
//! | --- | --- |
//! | `// reference: allows misalignment` | the interpreter accepts misaligned accesses |
//! | `// reference: first launch` | for `ochre-fuzz`: the interpreter is left out, and later launches have to match the first |
//! | `// variable: OCHRE_CPU_FEATURES=avx2` | for `ochre-fuzz`: the driver runs with this in its environment |

use fastrand::Rng;
use ochre_ir::{Kernel, KernelParam, ParamKind};

use crate::element::Element;

/// The bytes of each of [`Run::buffers`].
pub type Contents = Vec<Vec<u8>>;

/// The text of each directive of one kind. Comment lines that are indented go on with the one before.
pub fn directives(text: &str, kind: &str) -> Vec<String> {
    let mut found = Vec::new();
    let mut lines = text.lines().peekable();
    while let Some(line) = lines.next() {
        if let Some(first) = line.strip_prefix(&format!("// {kind}:")) {
            let rest = std::iter::from_fn(|| lines.next_if(|line| line.starts_with("//  ")).map(|line| &line[2..]));
            found.push(std::iter::once(first).chain(rest).collect::<String>().trim().to_owned());
        }
    }
    found
}

pub fn has_directive(text: &str, kind: &str, wanted: &str) -> bool {
    directives(text, kind).iter().any(|found| found == wanted)
}

#[derive(Clone, Debug)]
pub enum Argument {
    Value(Vec<u8>),
    Buffer(Buffer),
    /// The buffer that an earlier argument has.
    Same(usize),
    /// This many bytes of local memory.
    Local(u64),
}

#[derive(Clone, Debug)]
pub struct Buffer {
    pub name: String,
    pub element: Element,
    pub bytes: Vec<u8>,
    /// The kernel is given an integer, the address of shared virtual memory in which these bytes start so far in.
    pub lead: Option<u64>,
    /// What it has to hold afterwards, if the file says.
    pub expected: Option<Vec<u8>>,
}

/// One launch.
#[derive(Clone, Debug)]
pub struct Run {
    pub kernel: usize,
    pub dimensions: usize,
    pub global: [u64; 3],
    pub local: [u64; 3],
    /// A driver is to choose the local size itself.
    pub is_local_free: bool,
    /// The interpreter lets accesses pass that claim more alignment than they have.
    pub allows_misalignment: bool,
    pub offset: [u64; 3],
    pub arguments: Vec<Argument>,
}

/// `name=value` or `name:type=value`.
struct Item<'t> {
    name: &'t str,
    type_name: Option<&'t str>,
    value: &'t str,
}

fn items(text: &str) -> Result<Vec<Item<'_>>, String> {
    let mut in_list = false;
    let words = text.split(move |character| {
        in_list = (in_list || character == '[') && character != ']';
        character == ' ' && !in_list
    });
    let item = |word| {
        let (label, value) = str::split_once(word, '=').ok_or_else(|| format!("`{word}` has no `=`"))?;
        let (name, type_name) = label.split_once(':').map_or((label, None), |(name, ty)| (name, Some(ty)));
        Ok(Item { name, type_name, value })
    };
    words.filter(|word| !word.is_empty()).map(item).collect()
}

fn take<'t>(items: &mut Vec<Item<'t>>, name: &str) -> Option<Item<'t>> {
    items.iter().position(|item| item.name == name).map(|at| items.remove(at))
}

fn count(word: &str) -> Result<u64, String> {
    word.trim().parse().map_err(|_| format!("`{word}` is no count"))
}

/// What stands in the parentheses of `function(...)`.
fn inside<'t>(value: &'t str, function: &str) -> Option<&'t str> {
    value.strip_prefix(function)?.strip_prefix('(')?.strip_suffix(')')
}

/// A number, `random(count)`, or a list in brackets of numbers, `number; count` and `first..end`.
fn contents(element: Element, item: &Item) -> Result<Vec<u8>, String> {
    if let Some(length) = inside(item.value, "random") {
        let mut rng =
            Rng::with_seed(item.name.bytes().fold(0, |seed: u64, byte| seed.rotate_left(7) ^ u64::from(byte)));
        return Ok(element.pack((0..count(length)?).map(|_| element.random(&mut rng))));
    }
    let mut values = Vec::new();
    for part in item.value.trim_matches(['[', ']']).split(',').map(str::trim) {
        if let Some((value, times)) = part.split_once(';') {
            values.extend(std::iter::repeat_n(element.parse(value)?, count(times)? as usize));
        } else if let Some((first, end)) = part.split_once("..") {
            for number in count(first)?..count(end)? {
                values.push(element.parse(&number.to_string())?);
            }
        } else {
            values.push(element.parse(part)?);
        }
    }
    Ok(element.pack(values))
}

fn argument(param: &KernelParam, item: &Item, earlier: &[KernelParam]) -> Result<Argument, String> {
    if param.kind == ParamKind::Local {
        return count(inside(item.value, "local").ok_or("write local(BYTES)")?).map(Argument::Local);
    }
    if let Some(name) = inside(item.value, "same") {
        let index = earlier.iter().position(|other| other.name == name);
        return index.map(Argument::Same).ok_or_else(|| format!("no earlier argument is {name}"));
    }
    let element = Element::of(item.type_name.unwrap_or(&param.type_name));
    let element = element.ok_or_else(|| format!("name a scalar type, as in `{}:uint=`", param.name))?;
    let (value, lead) = item.value.split_once('@').map_or((item.value, None), |(value, lead)| (value, Some(lead)));
    let (bytes, lead) = (contents(element, &Item { value, ..*item })?, lead.map(count).transpose()?);
    let buffer =
        |bytes| Argument::Buffer(Buffer { name: param.name.to_string(), element, bytes, lead, expected: None });
    match param.kind {
        ParamKind::Value if lead.is_some() && param.size == 8 => Ok(buffer(bytes)),
        _ if lead.is_some() => Err("only an integer of 64 bits takes an address".to_owned()),
        ParamKind::Buffer(_) => Ok(buffer(bytes)),
        ParamKind::Value if bytes.len() == param.size as usize => Ok(Argument::Value(bytes)),
        ParamKind::Value => Err(format!("it has {} bytes, not {}", param.size, bytes.len())),
        _ => Err("images and samplers are tested through the API".to_owned()),
    }
}

impl Run {
    pub fn all(file: &str, kernels: &[Kernel]) -> Result<Vec<Run>, String> {
        let allows_misalignment = has_directive(file, "reference", "allows misalignment");
        let parse = |text: String| Ok(Run { allows_misalignment, ..Run::parse(&text, kernels)? });
        let runs: Vec<Run> = directives(file, "run").into_iter().map(parse).collect::<Result<_, String>>()?;
        if runs.is_empty() { Err("the file has no `// run:` line".to_owned()) } else { Ok(runs) }
    }

    fn parse(text: &str, kernels: &[Kernel]) -> Result<Run, String> {
        let (before, after) = text.split_once("->").unwrap_or((text, ""));
        let mut given = items(before)?;
        let name = take(&mut given, "kernel").map(|item| item.value);
        let kernel = kernels.iter().position(|kernel| name.is_none_or(|name| kernel.name == name));
        let kernel = kernel.ok_or_else(|| format!("there is no kernel {}", name.unwrap_or("at all")))?;
        let is_local_free = given.iter().any(|item| (item.name, item.value) == ("local", "any"));
        given.retain(|item| !is_local_free || item.name != "local");
        let mut sizes = |name| {
            let sizes = take(&mut given, name).map(|item| item.value.split(',').map(count).collect());
            sizes.unwrap_or(Ok(Vec::new()))
        };
        let (global, local, offset) = (sizes("global")?, sizes("local")?, sizes("offset")?);
        if !(1..=3).contains(&global.len()) || global.contains(&0) || local.contains(&0) {
            return Err("global= needs one to three sizes, and no size may be 0".to_owned());
        }
        let padded = |sizes: &[u64], rest| std::array::from_fn(|at| sizes.get(at).copied().unwrap_or(rest));
        let mut run = Run {
            kernel,
            dimensions: global.len(),
            global: padded(&global, 1),
            local: padded(if local.is_empty() && !is_local_free { &global } else { &local }, 1),
            is_local_free,
            allows_misalignment: false,
            offset: padded(&offset, 0),
            arguments: Vec::new(),
        };
        let mut expected = items(after)?;
        let params = &kernels[kernel].params;
        for (index, param) in params.iter().enumerate() {
            let about = |fault| format!("the argument {}: {fault}", param.name);
            let item = take(&mut given, &param.name).ok_or_else(|| about("it has no value".to_owned()))?;
            let mut argument = argument(param, &item, &params[..index]).map_err(about)?;
            if let Argument::Buffer(buffer) = &mut argument {
                let item = take(&mut expected, &param.name);
                buffer.expected = item.map(|item| contents(buffer.element, &item)).transpose().map_err(about)?;
            }
            run.arguments.push(argument);
        }
        match given.iter().chain(&expected).next() {
            Some(item) => Err(format!("the kernel has no use for {}", item.name)),
            None => Ok(run),
        }
    }

    /// The arguments that have a buffer of their own, with their indices.
    pub fn buffers(&self) -> impl Iterator<Item = (usize, &Buffer)> {
        self.arguments.iter().enumerate().filter_map(|(index, argument)| match argument {
            Argument::Buffer(buffer) => Some((index, buffer)),
            _ => None,
        })
    }

    /// Whether an argument's memory is given by its address as an integer.
    pub fn is_shared(&self, index: usize) -> bool {
        matches!(&self.arguments[index], Argument::Buffer(buffer) if buffer.lead.is_some())
    }

    pub fn initial(&self) -> Contents {
        self.buffers().map(|(_, buffer)| buffer.bytes.clone()).collect()
    }

    /// Checks the results that the file states.
    pub fn check_expected(&self, found: &Contents) -> Result<(), String> {
        let mut pairs = self.buffers().zip(found);
        pairs.try_for_each(|((_, buffer), found)| buffer.compare(found, buffer.expected.as_ref().unwrap_or(found)))
    }

    pub fn compare(&self, found: &Contents, wanted: &Contents) -> Result<(), String> {
        let mut pairs = self.buffers().zip(found.iter().zip(wanted));
        pairs.try_for_each(|((_, buffer), (found, wanted))| buffer.compare(found, wanted))
    }
}

impl Buffer {
    fn compare(&self, found: &[u8], wanted: &[u8]) -> Result<(), String> {
        if found == wanted {
            return Ok(());
        }
        let Buffer { name, element, .. } = self;
        let length = found.len() / element.size();
        if found.len() != wanted.len() {
            return Err(format!("{name} has {length} elements, not {}", wanted.len() / element.size()));
        }
        let pairs = element.unpack(found).zip(element.unpack(wanted)).enumerate();
        let mut wrong = pairs.filter(|&(_, (found, wanted))| !element.same(found, wanted));
        let Some((at, (found, wanted))) = wrong.next() else { return Ok(()) };
        let (found, wanted, count) = (element.show(found), element.show(wanted), wrong.count() + 1);
        Err(format!("wrong result: {name}[{at}] is {found}, not {wanted} ({count} of {length} differ)"))
    }
}
