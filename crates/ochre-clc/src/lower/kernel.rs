//! A kernel's entry function, and what the host is told of its parameters.

use ochre_ir::launch::{Header, Image};
use ochre_ir::{self as ir, Access, Cast, KernelParam, Linkage, Op, ParamKind, Space, Target};

use super::memory::MemoryRef;
use super::{Components, Lowering};
use crate::tree::FunctionId;
use crate::types::{Handle, IMAGES, Parameter, Qualifiers, Type, TypeKind};

/// The alignment of the launch record, which no argument in it can exceed.
pub(super) const RECORD_ALIGN: u64 = 16;
/// Far more than any device takes; the runtime knows each one's own limit.
const RECORD_LIMIT: u64 = 1 << 30;

impl Lowering<'_> {
    /// The offset and size of an argument that follows the record's first `end` bytes.
    pub(super) fn place_argument(&self, ty: Type, end: u64) -> (u64, u64) {
        let (size, align) = match ty.kind {
            TypeKind::Image(..) => (size_of::<Image>() as u64, align_of::<Image>() as u64),
            _ => (self.unit.types.size(ty), self.unit.types.align(ty).min(RECORD_ALIGN)),
        };
        (end.next_multiple_of(align), size)
    }

    pub(super) fn kernel(&mut self, id: FunctionId, is_block: bool) {
        let (unit, function) = (self.unit, &self.unit.functions[id]);
        let name = unit.name(function.name);
        let callee = self.function_id(id);
        let mut entry = ir::Function::define(format!("__entry_{name}"), Linkage::Internal, Vec::new(), Vec::new());
        entry.position = self.position(function.loc);
        self.begin(entry);

        let (mut params, mut args, mut end) = (Vec::new(), Components::new(), u64::from(Header::SIZE));
        for param in &function.signature.params {
            let (offset, size) = self.place_argument(param.ty, end);
            end = offset + size;
            if end > RECORD_LIMIT {
                return self
                    .errors
                    .push((param.loc, format!("a kernel's arguments take more than {RECORD_LIMIT} bytes")));
            }
            self.body.loc = param.loc;
            args.extend(self.argument(param, offset));
            params.push(self.describe(param, offset as u32, size as u32));
        }
        self.body.loc = function.loc;
        self.emit_call(callee, &args);
        let entry = self.finish(&[]);
        let entry = self.module.functions.push(entry);
        let wanted_size = function.traits.required_sub_group_size;
        self.module.kernels.push(ir::Kernel {
            name,
            entry,
            params,
            record_size: end.next_multiple_of(RECORD_ALIGN) as u32,
            required_local_size: function.traits.required_local_size,
            required_sub_groups: None,
            required_sub_group_size: wanted_size.and_then(|(size, _)| Target::check_sub_group_size(size).ok()),
            intel_sub_groups: false,
            attributes: function.traits.kernel_attributes.join(" "),
            uniform_groups: self.rules.uniform_groups,
            is_block,
        });
    }

    /// Notes whether the unit calls Intel's sub-group functions, and refuses the kernels that ask for a size of
    /// sub-groups that does not exist. A program binary was accepted when it was made, and still is if no size could
    /// change its results.
    pub(super) fn settle_sub_groups(&mut self) {
        let calls = |part: &str| self.module.functions.values().any(|function| function.name.contains(part));
        let (uses_sub_groups, uses_intel_sub_groups) = (calls("sub_group"), calls("intel_sub_group_"));
        self.module.kernels.iter_mut().for_each(|kernel| kernel.intel_sub_groups = uses_intel_sub_groups);
        if self.rules.is_stored && !uses_sub_groups {
            return;
        }
        for function in self.unit.definitions.iter().map(|&id| &self.unit.functions[id]) {
            if let Some((wanted, loc)) = function.traits.required_sub_group_size
                && let Err(cause) = Target::check_sub_group_size(wanted)
            {
                self.errors.push((loc, cause));
            }
        }
    }

    fn argument(&mut self, param: &Parameter, offset: u64) -> Components {
        let ty = self.unit.types.ir(param.ty);
        if let Some(Space::Global | Space::Constant | Space::Local) = ty.space() {
            return smallvec::smallvec![self.emit(Op::Argument(offset as u32), ty, &[])];
        }
        let record = self.emit(Op::Launch, ir::Type::ptr(Space::Launch), &[]);
        let access = Access { invariant: true, ..Access::aligned(RECORD_ALIGN).at(offset) };
        let address = MemoryRef { pointer: self.add_bytes(record, offset), access };
        match param.ty.kind {
            TypeKind::Image(..) => smallvec::smallvec![address.pointer],
            // A block's generic pointer may point anywhere, so it must not look like a buffer of its own.
            TypeKind::Pointer(_) => {
                let bits = self.load(address.into(), Type::ULONG)[0];
                smallvec::smallvec![self.cast(Cast::IntToPtr, ty, bits)]
            }
            TypeKind::Record(_) => {
                let copy = self.slot(param.name, param.ty);
                self.fill(copy, Some(address), param.ty);
                smallvec::smallvec![copy.pointer]
            }
            _ => self.load(address.into(), param.ty),
        }
    }

    fn describe(&self, param: &Parameter, offset: u32, size: u32) -> KernelParam {
        let (types, names) = (&self.unit.types, &self.unit.names);
        let pointee = types.pointee(param.ty);
        let kind = match (pointee.map(|target| target.space()), param.ty.kind) {
            (Some(Space::Local), _) => ParamKind::Local,
            (Some(Space::Generic), _) => ParamKind::Value,
            (Some(space), _) => ParamKind::Buffer(space),
            (_, TypeKind::Image(kind, access)) => ParamKind::Image(kind, access),
            (_, TypeKind::Sampler) => ParamKind::Sampler,
            (_, TypeKind::Pipe(_, access)) => {
                let size = types.packet(param.ty).map_or(0, |packet| types.size(packet));
                ParamKind::Pipe(access, size.try_into().unwrap_or(u32::MAX))
            }
            (_, TypeKind::Handle(Handle::Queue)) => ParamKind::Queue,
            _ => ParamKind::Value,
        };
        let type_name = match (pointee, param.ty.kind) {
            (_, TypeKind::Image(kind, _)) => IMAGES[kind as usize].1.into(),
            (Some(target), _) => types.spell(target.unqualified(), names, true).replace(" *", "*") + "*",
            (None, _) => types.spell(types.packet(param.ty).unwrap_or(param.ty).unqualified(), names, true),
        };
        let Qualifiers { is_const, is_volatile, space, .. } =
            pointee.map(|target| target.qualifiers).unwrap_or_default();
        KernelParam {
            name: self.unit.name(param.name),
            type_name,
            kind,
            offset,
            size,
            is_const: is_const || space == Some(Space::Constant),
            is_restrict: pointee.is_some() && param.ty.qualifiers.is_restrict,
            is_volatile,
            max_size: None,
            pointee_size: pointee.filter(|&target| types.is_complete(target)).map_or(0, |target| types.size(target)),
        }
    }
}
