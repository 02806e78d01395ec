//! Writes the text form. The alternate form, `{:#}`, adds each instruction's source line as a comment.

use std::fmt::{self, Display, Formatter, from_fn};

use cranelift_entity::EntityRef;
use rustc_hash::FxHashSet;

use super::tokens::is_word_character;
use super::{FLAGS, IMAGE_ACCESSES, IMAGE_KINDS, INLINING, LINKAGES, PLAIN_OPS, SCALARS, SPACES};
use super::{Words, switches, word_for};
use crate::analysis::Cfg;
use crate::{Access, Asm, Block, Edge, Function, Global, Kernel, KernelParam, LaneList, Module, Op, ParamKind};
use crate::{Position, Scalar, Settings, Space, Terminator, Type, Unroll, Value, eval};

fn word<T: PartialEq>(words: Words<T>, item: T) -> &'static str {
    word_for(words, item).unwrap_or("?")
}

fn commas<T: Display>(items: impl IntoIterator<Item = T> + Clone) -> impl Display {
    from_fn(move |f| {
        let mut items = items.clone().into_iter().enumerate();
        items.try_for_each(|(at, item)| write!(f, "{}{item}", if at == 0 { "" } else { ", " }))
    })
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

fn write_set(f: &mut Formatter, switches: &[(bool, &str)]) -> fmt::Result {
    switches.iter().filter(|(set, _)| *set).try_for_each(|(_, name)| write!(f, " {name}"))
}

fn symbol(name: &str) -> String {
    let plain = !name.is_empty() && name.chars().all(is_word_character);
    format!("@{}", if plain { name.to_owned() } else { quoted(name) })
}

/// Internal symbols of different units may share a name, so later ones get a suffix.
fn distinct_symbols<'m>(names: impl Iterator<Item = &'m String>) -> Vec<String> {
    let mut taken = FxHashSet::default();
    let distinct = |(index, name): (usize, &String)| {
        let mut name = name.clone();
        while !taken.insert(name.clone()) {
            name = format!("{name}.{index}");
        }
        symbol(&name)
    };
    names.enumerate().map(distinct).collect()
}

fn number(ty: Type, bits: u64) -> String {
    match ty.scalar {
        Scalar::Bool if bits <= 1 => (bits == 1).to_string(),
        Scalar::F16 | Scalar::F32 if !eval::to_f64(ty, bits).is_nan() => format!("{:?}", eval::to_f64(ty, bits) as f32),
        Scalar::F64 if !f64::from_bits(bits).is_nan() => format!("{:?}", f64::from_bits(bits)),
        Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64 if ty.signed(bits).unsigned_abs() <= 1 << 20 => {
            ty.signed(bits).to_string()
        }
        _ => format!("{bits:#x}"),
    }
}

impl Display for Space {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(word(SPACES, *self))
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self.space() {
            Some(space) => write!(f, "{space}*")?,
            None => f.write_str(word(SCALARS, self.scalar))?,
        }
        if self.lanes == 1 { Ok(()) } else { write!(f, "x{}", self.lanes) }
    }
}

impl Display for Access {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "align {}", self.align())?;
        write_set(f, &[(self.volatile, "volatile"), (self.invariant, "invariant"), (self.streaming, "streaming")])?;
        if self.alias_class == 0 { Ok(()) } else { write!(f, " class {}", self.alias_class) }
    }
}

/// With no module at hand, callees and objects go by their numbers.
impl Display for Function {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        Printer::new(&Module::default()).function(f, &symbol(&self.name), self)
    }
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let printer = Printer::new(self);
        if self.settings != Settings::default() {
            write!(f, "settings")?;
            write_set(f, &switches(&mut self.settings.clone()).map(|(set, name)| (*set, name)))?;
            writeln!(f)?;
        }
        for (name, global) in printer.globals.iter().zip(self.globals.values()) {
            printer.global(f, name, global)?;
        }
        self.asms.values().try_for_each(|asm| write_asm(f, asm))?;
        self.kernels.iter().try_for_each(|kernel| printer.kernel(f, kernel))?;
        for (name, function) in printer.functions.iter().zip(self.functions.values()) {
            writeln!(f)?;
            printer.function(f, name, function)?;
        }
        Ok(())
    }
}

fn write_asm(f: &mut Formatter, asm: &Asm) -> fmt::Result {
    let outputs = commas(asm.outputs.iter().map(|(constraint, ty)| format!("{} {ty}", quoted(constraint))));
    let inputs = commas(asm.inputs.iter().map(|constraint| quoted(constraint)));
    write!(f, "asm {} ({inputs}) -> ({outputs})", quoted(&asm.template))?;
    write_set(f, &[(asm.volatile, "volatile"), (asm.clobbers_memory, "clobbers_memory")])?;
    writeln!(f)
}

fn write_param(f: &mut Formatter, param: &KernelParam) -> fmt::Result {
    write!(f, "    param {} {} ", quoted(&param.name), quoted(&param.type_name))?;
    match param.kind {
        ParamKind::Value => write!(f, "value")?,
        ParamKind::Buffer(space) => write!(f, "buffer {space}")?,
        ParamKind::Local => write!(f, "local")?,
        ParamKind::Image(kind, access) => {
            write!(f, "image {} {}", word(IMAGE_KINDS, kind), word(IMAGE_ACCESSES, access))?
        }
        ParamKind::Sampler => write!(f, "sampler")?,
        ParamKind::Pipe(access, packet) => write!(f, "pipe {} {packet}", word(IMAGE_ACCESSES, access))?,
        ParamKind::Queue => write!(f, "queue")?,
    }
    write!(f, " offset {} size {}", param.offset, param.size)?;
    write_set(f, &[(param.is_const, "const"), (param.is_restrict, "restrict"), (param.is_volatile, "volatile")])?;
    if let Some(size) = param.max_size {
        write!(f, " max_size {size}")?;
    }
    writeln!(f)
}

/// Writes parts of a module. It copes with faulty instructions, since the verifier quotes them.
pub(crate) struct Printer<'m> {
    module: &'m Module,
    functions: Vec<String>,
    globals: Vec<String>,
}

fn name_in(names: &[String], id: impl EntityRef + Display) -> String {
    names.get(id.index()).cloned().unwrap_or_else(|| format!("@{id}"))
}

fn lanes(function: &Function, list: LaneList) -> &[u64] {
    function.lane_lists.get(list).map_or(&[], |lanes| lanes)
}

fn operand(function: &Function, value: Value) -> String {
    match function.values.get(value).map(|data| (data.op, data.ty)) {
        Some((Op::Const(bits), ty)) => format!("{}:{ty}", number(ty, bits)),
        Some((Op::Lanes(list), ty)) => {
            format!("[{}]:{ty}", commas(lanes(function, list).iter().map(|&bits| number(ty, bits))))
        }
        Some((Op::Undef, ty)) => format!("undef:{ty}"),
        _ => value.to_string(),
    }
}

/// A space and the values, or nothing if there are none.
fn operands(function: &Function, values: &[Value]) -> String {
    let space = if values.is_empty() { "" } else { " " };
    format!("{space}{}", commas(values.iter().map(|&value| operand(function, value))))
}

fn edge(function: &Function, edge: &Edge) -> String {
    if edge.args.is_empty() {
        return edge.block.to_string();
    }
    format!("{}({})", edge.block, operands(function, &edge.args).trim_start())
}

impl<'m> Printer<'m> {
    pub(crate) fn new(module: &'m Module) -> Printer<'m> {
        let functions = distinct_symbols(module.functions.values().map(|function| &function.name));
        Printer { module, functions, globals: distinct_symbols(module.globals.values().map(|global| &global.name)) }
    }

    fn global(&self, f: &mut Formatter, name: &str, global: &Global) -> fmt::Result {
        let Global { space, size, align, .. } = global;
        write!(f, "global {name} {} {space} size {size} align {align}", word(LINKAGES, global.linkage))?;
        if let Some(initializer) = &global.initializer {
            write!(f, " = \"")?;
            initializer.bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}"))?;
            write!(f, "\"")?;
            for pointer in &initializer.pointers {
                let target = name_in(&self.globals, pointer.target);
                write!(f, " at {} {target} plus {}", pointer.offset, pointer.addend)?;
            }
        }
        writeln!(f)
    }

    fn kernel(&self, f: &mut Formatter, kernel: &Kernel) -> fmt::Result {
        let entry = name_in(&self.functions, kernel.entry);
        write!(f, "kernel {} entry {entry} record {}", quoted(&kernel.name), kernel.record_size)?;
        write_set(f, &[(kernel.uniform_groups, "uniform_groups"), (kernel.is_block, "block")])?;
        write_set(f, &[(kernel.intel_sub_groups, "intel_sub_groups")])?;
        if let Some([x, y, z]) = kernel.required_local_size {
            write!(f, " local_size {x} {y} {z}")?;
        }
        if let Some(count) = kernel.required_sub_groups {
            write!(f, " sub_groups {count}")?;
        }
        if let Some(size) = kernel.required_sub_group_size {
            write!(f, " sub_group_size {size}")?;
        }
        if !kernel.attributes.is_empty() {
            write!(f, " attributes {}", quoted(&kernel.attributes))?;
        }
        writeln!(f)?;
        kernel.params.iter().try_for_each(|param| write_param(f, param))
    }

    fn function(&self, f: &mut Formatter, name: &str, function: &Function) -> fmt::Result {
        let (params, results) = (commas(&function.params), commas(&function.results));
        write!(f, "function {name}({params}) -> ({results}) {}", word(LINKAGES, function.linkage))?;
        if let Some(inline) = word_for(INLINING, function.inline) {
            write!(f, " {inline}")?;
        }
        if function.is_declaration() {
            return writeln!(f);
        }
        writeln!(f, " {{")?;
        for (slot, data) in &function.slots {
            writeln!(f, "    slot {slot} size {} align {} {}", data.size, data.align, quoted(&data.name))?;
        }
        Cfg::new(function).order().iter().try_for_each(|&block| self.block(f, function, block))?;
        writeln!(f, "}}")
    }

    fn block(&self, f: &mut Formatter, function: &Function, block: Block) -> fmt::Result {
        let data = &function[block];
        write!(f, "{block}")?;
        if !data.params.is_empty() {
            write!(f, "({})", commas(data.params.iter().map(|&param| format!("{param}: {}", function.ty(param)))))?;
        }
        write!(f, ":{}", if data.cold { " cold" } else { "" })?;
        match data.unroll {
            Unroll::Auto => writeln!(f)?,
            Unroll::Never => writeln!(f, " unroll never")?,
            Unroll::Fully => writeln!(f, " unroll fully")?,
            Unroll::By(count) => writeln!(f, " unroll {count}")?,
        }
        for &value in &data.body {
            self.line(f, &self.instruction(function, value), function[value].position)?;
        }
        self.line(f, &Printer::terminator(function, &data.end), data.position)
    }

    fn line(&self, f: &mut Formatter, text: &str, position: Position) -> fmt::Result {
        match self.module.location(position).filter(|_| f.alternate()) {
            Some(location) => writeln!(f, "    {text:<72} // line {}", location.line),
            None => writeln!(f, "    {text}"),
        }
    }

    pub(crate) fn terminator(function: &Function, end: &Terminator) -> String {
        match end {
            Terminator::Jump(to) => format!("jump {}", edge(function, to)),
            Terminator::Branch(condition, [then, otherwise]) => {
                let condition = operand(function, *condition);
                format!("branch {condition}, {}, {}", edge(function, then), edge(function, otherwise))
            }
            Terminator::Return(values) => format!("return{}", operands(function, values)),
            Terminator::Unreachable => "unreachable".to_owned(),
        }
    }

    pub(crate) fn instruction(&self, function: &Function, value: Value) -> String {
        let data = &function[value];
        let named = data.ty != Type::VOID || matches!(data.op, Op::Call(_) | Op::Asm(_));
        let target = if named { format!("{value}: {} = ", data.ty) } else { String::new() };
        let flags = FLAGS.iter().filter(|(flag, _)| data.flags.has(*flag)).flat_map(|(_, name)| [" !", name]);
        let flags: String = flags.collect();
        format!("{target}{}{}{flags}", self.operation(function, data.op), operands(function, &data.args))
    }

    fn operation(&self, function: &Function, op: Op) -> String {
        match op {
            Op::Unary(op) => op.name().to_owned(),
            Op::Binary(op) => op.name().to_owned(),
            Op::Compare(op) => op.name().to_owned(),
            Op::Cast(op) => op.name().to_owned(),
            Op::SlotAddr(slot) => format!("slot_addr({slot})"),
            Op::GlobalAddr(global) => format!("global_addr({})", name_in(&self.globals, global)),
            Op::Argument(offset) => format!("argument({offset})"),
            Op::KernelIndex(index) => format!("kernel_index({index})"),
            Op::InSpace(space) => format!("in_space({space})"),
            Op::Load(access) => format!("load({access})"),
            Op::Store(access) => format!("store({access})"),
            Op::Copy { bytes, to, from } => format!("copy({bytes} to {to} from {from})"),
            Op::Zero { bytes, to } => format!("zero({bytes} to {to})"),
            Op::Atomic { op, order, scope } => format!("atomic({} {} {})", op.name(), order.name(), scope.name()),
            Op::Fence { order, scope } => format!("fence({} {})", order.name(), scope.name()),
            Op::Id(id, dimension) => format!("{}({dimension})", id.name()),
            Op::Trait(fact) => format!("trait({})", fact.name()),
            Op::Filter(channel) => format!("filter({channel})"),
            Op::Clock(scope) => format!("clock({})", scope.name()),
            Op::Barrier(scope) => format!("barrier({})", scope.name()),
            Op::Call(callee) => format!("call({})", name_in(&self.functions, callee)),
            Op::Asm(asm) => format!("asm({})", asm.index()),
            Op::Result(index) => format!("result({index})"),
            Op::Shuffle(list) => format!("shuffle([{}])", commas(lanes(function, list))),
            Op::Reduce(op) => format!("reduce({})", op.name()),
            Op::MaskedLoad(access) => format!("masked_load({access})"),
            Op::MaskedStore(access) => format!("masked_store({access})"),
            Op::Gather { scale, access } => format!("gather(scale {scale} {access})"),
            Op::Scatter { scale, access } => format!("scatter(scale {scale} {access})"),
            _ => word_for(PLAIN_OPS, op).map_or_else(|| format!("{op:?}"), str::to_owned),
        }
    }
}
