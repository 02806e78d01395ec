//! Entry points: each one's entry function, and what the host is told of it.

use ochre_ir::launch::{Header, Image};
use ochre_ir::{self as ir, KernelParam, ParamKind, Space, Target};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Capability, ExecutionMode, ExecutionModel, Op};

use crate::Result;
use crate::body::Body;
use crate::decorations::Number;
use crate::outline::EntryPoint;
use crate::types::{Class, Declared, Layout, Ty, Type};
use crate::unit::{ALIGNMENT_LIMIT, Translator};
use crate::words::{Id, Instruction};

/// The alignment of the launch record, which no argument in it can exceed.
pub const RECORD_ALIGN: u64 = 16;
/// Far more than any device takes; the runtime knows each one's own limit.
const RECORD_LIMIT: u64 = 1 << 30;

/// How llvm-spirv starts the strings that keep a kernel's parameter types as the source wrote them.
const TYPE_NAMES: &str = "kernel_arg_type.";
const TYPE_QUALIFIERS: &str = "kernel_arg_type_qual.";

impl Translator<'_> {
    pub fn kernels(&mut self) -> Result<()> {
        let notes = self.outline.strings.values().filter(|text| text.starts_with("kernel_arg_type"));
        let notes: FxHashMap<&str, &str> = notes.filter_map(|text| text.rsplit_once('.')).collect();
        let mut names = FxHashSet::default();
        for entry in &self.outline.entry_points {
            let blame = |cause| format!("{cause}, in the entry point '{}'", entry.name.escape_debug());
            require!(names.insert(&entry.name), "two entry points have the name '{}'", entry.name.escape_debug());
            if self.is_block(entry.function).map_err(blame)? {
                continue;
            }
            let mut kernel = self.kernel(entry).map_err(blame)?;
            let list =
                |start| notes.get(format!("{start}{}", entry.name).as_str()).into_iter().flat_map(|it| split(it));
            kernel.params.iter_mut().zip(list(TYPE_NAMES)).for_each(|(param, name)| param.type_name = name.into());
            for (param, qualifiers) in kernel.params.iter_mut().zip(list(TYPE_QUALIFIERS)) {
                param.is_const = qualifiers.contains("const");
            }
            self.module.kernels.push(kernel);
        }
        Ok(())
    }

    fn kernel(&mut self, entry: &EntryPoint) -> Result<ir::Kernel> {
        require!(entry.model == ExecutionModel::Kernel, "the execution model is {:?}, not Kernel", entry.model);
        let signature = self.signature(entry.function)?;
        require!(
            matches!(signature.result.kind, Declared::Void),
            "the result's type is {}, not void",
            signature.result
        );
        self.budget.spend(64 * signature.params.len() as u64)?;
        let (mut params, mut end) = (Vec::new(), u64::from(Header::SIZE));
        for (index, (id, ty)) in signature.params.iter().enumerate() {
            let param = self.param(*id, ty, &mut end).map_err(|cause| format!("{cause}, as parameter {index}"))?;
            params.push(param);
        }
        let function = Body::entry(self, &entry.name, &signature, &params, None)?;
        let mut kernel = self.describe(entry.name.clone(), function, params, end);
        for &mode in self.outline.modes.get(&entry.function).into_iter().flatten() {
            self.apply(mode, &mut kernel).map_err(|cause| mode.blame(cause))?;
        }
        Ok(kernel)
    }

    /// Whether an entry point is for `OpEnqueueKernel` alone, since the host cannot give it its first argument.
    fn is_block(&self, function: Id) -> Result<bool> {
        let signature = self.signature(function)?;
        let takes_captures =
            signature.params.first().is_some_and(|it| matches!(it.1.kind, Declared::Pointer(Space::Generic)));
        Ok(takes_captures && self.outline.declares(Capability::DeviceEnqueue))
    }

    /// The index of a kernel that runs an enqueued function, with captures of this size and alignment.
    pub fn block_kernel(&mut self, function: Id, size: u64, align: u64) -> Result<u32> {
        if let Some(&known) = self.blocks.get(&(function, size)) {
            return Ok(known);
        }
        let signature = self.signature(function)?;
        let space = |param: &(Id, Ty)| param.1.space().ok();
        let is_block = matches!(signature.params.first().and_then(space), Some(Space::Generic | Space::Private))
            && signature.params[1..].iter().all(|param| space(param) == Some(Space::Local));
        require!(
            is_block,
            "an enqueued function takes a pointer to its captures, and then pointers to Workgroup memory"
        );
        let fits = size <= RECORD_LIMIT && align.is_power_of_two() && align <= ALIGNMENT_LIMIT;
        require!(fits, "the parameter cannot have the size {size} and the alignment {align}");
        self.budget.spend(64 * signature.params.len() as u64)?;
        let captures = KernelParam {
            name: "captures".into(),
            type_name: "struct".into(),
            kind: ParamKind::Value,
            offset: Header::SIZE,
            size: size as u32,
            is_const: false,
            is_restrict: false,
            is_volatile: false,
            max_size: None,
            pointee_size: 0,
        };
        let (mut params, mut end) = (vec![captures], u64::from(Header::SIZE) + size);
        for (id, ty) in &signature.params[1..] {
            params.push(self.param(*id, ty, &mut end)?);
        }
        let index = self.module.kernels.len() as u32;
        let name = format!("{}.block{index}", self.module.functions[signature.function].name);
        let entry = Body::entry(self, &name, &signature, &params, Some(Layout { size, align }))?;
        let kernel = ir::Kernel { is_block: true, ..self.describe(name, entry, params, end) };
        self.module.kernels.push(kernel);
        self.blocks.insert((function, size), index);
        Ok(index)
    }

    /// A kernel with no requirements, whose arguments end at `end`.
    fn describe(&mut self, name: String, entry: ir::Function, params: Vec<KernelParam>, end: u64) -> ir::Kernel {
        ir::Kernel {
            name,
            entry: self.module.functions.push(entry),
            params,
            record_size: end.next_multiple_of(RECORD_ALIGN) as u32,
            required_local_size: None,
            required_sub_groups: None,
            required_sub_group_size: None,
            intel_sub_groups: false,
            attributes: String::new(),
            uniform_groups: self.options.uniform_groups,
            is_block: false,
        }
    }

    fn apply(&self, mut operands: Instruction, kernel: &mut ir::Kernel) -> Result<()> {
        use ExecutionMode::*;
        let mode = operands.named("execution mode", ExecutionMode::from_u32)?;
        let mut number = || {
            let form = if operands.op == Op::ExecutionModeId { Number::Constant } else { Number::Literal };
            let number = self.number(form(operands.word()?))?;
            require!((1..=u32::MAX.into()).contains(&number), "{mode:?} cannot be {number}");
            Ok(number)
        };
        match mode {
            LocalSize | LocalSizeId => kernel.required_local_size = Some([number()?, number()?, number()?]),
            SubgroupsPerWorkgroup | SubgroupsPerWorkgroupId => kernel.required_sub_groups = Some(number()? as u32),
            SubgroupSize => kernel.required_sub_group_size = Some(Target::check_sub_group_size(number()?.into())?),
            LocalSizeHint | LocalSizeHintId | VecTypeHint | ContractionOff => {}
            _ => bail!("the device does not have the execution mode {mode:?}"),
        }
        Ok(())
    }

    /// Places a parameter in the launch record, of which `end` bytes are taken.
    fn param(&self, id: Id, ty: &Ty, end: &mut u64) -> Result<KernelParam> {
        let decorations = self.outline.decorations(id);
        let is_copy = decorations.by_value && matches!(ty.kind, Declared::Pointer(Space::Private));
        let ty = if is_copy { self.pointee(ty)? } else { Ty::clone(ty) };
        let kind = match ty.kind {
            Declared::Pointer(space @ (Space::Global | Space::Constant)) if !is_copy => ParamKind::Buffer(space),
            Declared::Pointer(Space::Local) if !is_copy => ParamKind::Local,
            Declared::Image(kind, access) if !is_copy => ParamKind::Image(kind, access),
            Declared::Pipe(access) if !is_copy => ParamKind::Pipe(access, 0),
            Declared::Queue if !is_copy => ParamKind::Queue,
            Declared::Sampler if !is_copy => ParamKind::Sampler,
            Declared::Number(scalar, _) if Class::of(scalar) != Class::Bool => ParamKind::Value,
            Declared::Struct(_) | Declared::Array(..) => ParamKind::Value,
            _ => bail!("a kernel cannot take a value of type {ty}"),
        };
        let Layout { size, align } = match kind {
            ParamKind::Image(..) => Layout { size: size_of::<Image>() as u64, align: align_of::<Image>() as u64 },
            _ => ty.layout()?,
        };
        let offset = end.next_multiple_of(align.min(RECORD_ALIGN));
        *end = offset + size;
        require!(*end <= RECORD_LIMIT, "the kernel's arguments take more than {RECORD_LIMIT} bytes");
        let is_pointer = matches!(kind, ParamKind::Buffer(_) | ParamKind::Local);
        let max_size = decorations.max_byte_offset.map(|number| self.number(number)).transpose()?;
        let pointee = is_pointer.then(|| self.pointee(&ty).ok()?.layout().ok()).flatten();
        Ok(KernelParam {
            pointee_size: pointee.map_or(0, |layout| layout.size),
            name: self.outline.name(id).into(),
            type_name: self.type_name(&ty, 0),
            kind,
            offset: offset as u32,
            size: size as u32,
            is_const: is_pointer && (decorations.read_only || kind == ParamKind::Buffer(Space::Constant)),
            is_restrict: is_pointer && decorations.restrict,
            is_volatile: is_pointer && decorations.volatile,
            max_size: max_size.filter(|_| is_pointer).and_then(|size| size.try_into().ok()),
        })
    }

    /// A type as OpenCL C would spell it. SPIR-V's integers have no sign, so they are all spelled as signed.
    fn type_name(&self, ty: &Type, stars: usize) -> String {
        match (&ty.kind, self.outline.name(ty.id).split_once('.')) {
            (Declared::Pointer(_), _) => match self.pointee(ty) {
                Ok(pointee) if stars < 8 => self.type_name(&pointee, stars + 1) + "*",
                _ => "void*".into(),
            },
            (Declared::Struct(_), Some((keyword @ ("struct" | "union"), tag))) => format!("{keyword} {tag}"),
            _ => ty.to_string(),
        }
    }
}

/// The entries of a list in which a comma follows each. Commas between angle brackets belong to a C++ type.
fn split(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    list.split_inclusive(move |character| {
        depth += i32::from(character == '<') - i32::from(character == '>');
        character == ',' && depth == 0
    })
    .map(|entry| entry.trim_end_matches(','))
}
