//! Reads the text form of a module.

use rustc_hash::FxHashMap;

use super::parse_function::Body;
use super::tokens::{Parsed, Tokens};
use super::{IMAGE_ACCESSES, IMAGE_KINDS, INLINING, LINKAGES, SPACES, switches};
use crate::{Asm, FuncId, Function, Global, GlobalId, Initializer, Kernel, KernelParam, Module, ParamKind};
use crate::{Position, Relocation};

pub(super) const PARENTHESES: [&str; 2] = ["(", ")"];

/// Reads a module, without verifying it. An error names its line.
pub fn parse(text: &str) -> Result<Module, String> {
    let on_line = |index: usize| move |message: String| format!("line {}: {message}", index + 1);
    let lines = || text.lines().map(Tokens::new).enumerate().filter(|(_, tokens)| !tokens.peek().is_empty());
    let mut symbols = Symbols::default();
    for (index, tokens) in lines() {
        symbols.declare(tokens).map_err(on_line(index))?;
    }
    let mut module = Module::default();
    let mut open: Option<Body> = None;
    for (index, mut tokens) in lines() {
        let outcome = match open.take() {
            Some(body) if tokens.eat("}") => body.finish().map(|function| _ = module.functions.push(function)),
            Some(body) => open.insert(body).line(&mut tokens),
            None => item(&mut tokens, &mut module, &symbols).map(|body| open = body),
        };
        outcome.and_then(|()| tokens.end()).map_err(on_line(index))?;
    }
    if open.is_some() { Err("the last function has no closing `}`".to_owned()) } else { Ok(module) }
}

/// The numbers of functions and objects, found first so that a use may come before its definition.
#[derive(Default)]
pub(super) struct Symbols {
    functions: FxHashMap<String, u32>,
    globals: FxHashMap<String, u32>,
}

impl Symbols {
    fn declare(&mut self, mut tokens: Tokens) -> Parsed<()> {
        let table = match (tokens.take(), tokens.peek()) {
            ("function", "@") => &mut self.functions,
            ("global", "@") => &mut self.globals,
            _ => return Ok(()),
        };
        let name = tokens.symbol()?;
        table.insert(name.clone(), table.len() as u32).map_or(Ok(()), |_| Err(format!("@{name} appears twice")))
    }

    pub(super) fn function(&self, tokens: &mut Tokens) -> Parsed<FuncId> {
        let name = tokens.symbol()?;
        self.functions.get(&name).map(|&id| FuncId::from_u32(id)).ok_or_else(|| format!("no function is @{name}"))
    }

    pub(super) fn global(&self, tokens: &mut Tokens) -> Parsed<GlobalId> {
        let name = tokens.symbol()?;
        self.globals.get(&name).map(|&id| GlobalId::from_u32(id)).ok_or_else(|| format!("no object is @{name}"))
    }
}

/// Reads a line outside any function. Returns the body that it opens, if it does.
fn item<'t>(tokens: &mut Tokens<'t>, module: &mut Module, symbols: &'t Symbols) -> Parsed<Option<Body<'t>>> {
    match tokens.take() {
        "settings" => switches(&mut module.settings).into_iter().for_each(|(set, name)| *set = tokens.eat(name)),
        "global" => _ = module.globals.push(global(tokens, symbols)?),
        "asm" => _ = module.asms.push(asm(tokens)?),
        "kernel" => module.kernels.push(kernel(tokens, symbols)?),
        "param" => module.kernels.last_mut().ok_or("a parameter needs a kernel before it")?.params.push(param(tokens)?),
        "function" => {
            let function = signature(tokens)?;
            if tokens.eat("{") {
                return Ok(Some(Body::new(function, symbols)));
            }
            module.functions.push(function);
        }
        other => return Err(format!("expected settings, global, asm, kernel, param or function, found `{other}`")),
    }
    Ok(None)
}

fn signature(tokens: &mut Tokens) -> Parsed<Function> {
    let name = tokens.symbol()?;
    let params = tokens.list(PARENTHESES, Tokens::ty)?;
    tokens.expect("->")?;
    let results = tokens.list(PARENTHESES, Tokens::ty)?;
    let mut function = Function::declare(name, tokens.one_of("a linkage", LINKAGES)?, params, results);
    function.inline = tokens.one_of("", INLINING).unwrap_or_default();
    Ok(function)
}

fn global(tokens: &mut Tokens, symbols: &Symbols) -> Parsed<Global> {
    Ok(Global {
        name: tokens.symbol()?,
        linkage: tokens.one_of("a linkage", LINKAGES)?,
        space: tokens.one_of("a space", SPACES)?,
        size: tokens.labelled("size")?,
        align: tokens.alignment()?,
        initializer: tokens.eat("=").then(|| initializer(tokens, symbols)).transpose()?,
        position: Position::NONE,
    })
}

fn initializer(tokens: &mut Tokens, symbols: &Symbols) -> Parsed<Initializer> {
    let digits = tokens.string()?;
    let bytes = (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok());
    let bytes = bytes.collect::<Option<_>>().ok_or("an initializer has two hexadecimal digits for each byte")?;
    let mut pointers = Vec::new();
    while tokens.eat("at") {
        let (offset, target) = (tokens.number()?, symbols.global(tokens)?);
        pointers.push(Relocation { offset, target, addend: tokens.labelled("plus")? });
    }
    Ok(Initializer { bytes, pointers })
}

fn asm(tokens: &mut Tokens) -> Parsed<Asm> {
    let template = tokens.string()?;
    let inputs = tokens.list(PARENTHESES, Tokens::string)?;
    tokens.expect("->")?;
    let outputs = tokens.list(PARENTHESES, |tokens| Ok((tokens.string()?, tokens.ty()?)))?;
    Ok(Asm {
        template,
        outputs,
        inputs,
        volatile: tokens.eat("volatile"),
        clobbers_memory: tokens.eat("clobbers_memory"),
    })
}

fn kernel(tokens: &mut Tokens, symbols: &Symbols) -> Parsed<Kernel> {
    let name = tokens.string()?;
    tokens.expect("entry")?;
    let entry = symbols.function(tokens)?;
    let record_size = tokens.labelled("record")?;
    let uniform_groups = tokens.eat("uniform_groups");
    let is_block = tokens.eat("block");
    let intel_sub_groups = tokens.eat("intel_sub_groups");
    let required_local_size =
        if tokens.eat("local_size") { Some([tokens.number()?, tokens.number()?, tokens.number()?]) } else { None };
    let required_sub_groups = if tokens.eat("sub_groups") { Some(tokens.number()?) } else { None };
    let required_sub_group_size = if tokens.eat("sub_group_size") { Some(tokens.number()?) } else { None };
    let attributes = if tokens.eat("attributes") { tokens.string()? } else { String::new() };
    Ok(Kernel {
        name,
        entry,
        params: Vec::new(),
        record_size,
        required_local_size,
        required_sub_groups,
        required_sub_group_size,
        intel_sub_groups,
        attributes,
        uniform_groups,
        is_block,
    })
}

fn param(tokens: &mut Tokens) -> Parsed<KernelParam> {
    Ok(KernelParam {
        name: tokens.string()?,
        type_name: tokens.string()?,
        pointee_size: 0,
        kind: match tokens.take() {
            "value" => ParamKind::Value,
            "buffer" => ParamKind::Buffer(tokens.one_of("a space", SPACES)?),
            "local" => ParamKind::Local,
            "image" => ParamKind::Image(
                tokens.one_of("a kind of image", IMAGE_KINDS)?,
                tokens.one_of("an access qualifier", IMAGE_ACCESSES)?,
            ),
            "sampler" => ParamKind::Sampler,
            "pipe" => ParamKind::Pipe(tokens.one_of("an access qualifier", IMAGE_ACCESSES)?, tokens.number()?),
            "queue" => ParamKind::Queue,
            other => {
                return Err(format!("expected value, buffer, local, image, sampler, pipe or queue, found `{other}`"));
            }
        },
        offset: tokens.labelled("offset")?,
        size: tokens.labelled("size")?,
        is_const: tokens.eat("const"),
        is_restrict: tokens.eat("restrict"),
        is_volatile: tokens.eat("volatile"),
        max_size: if tokens.eat("max_size") { Some(tokens.number()?) } else { None },
    })
}
