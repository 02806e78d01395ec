//! `-Wportability`: warnings of what Ochre accepts although the specification does not.

use ochre_ir::{Linkage, Space};

use super::{Checker, Declaration};
use crate::source::Loc;
use crate::tree::{FunctionId, Traits};
use crate::types::{Scalar, Signature, Type, TypeKind};

/// The depth of the scope that holds a function's outermost variables.
const OUTERMOST_BLOCK: u32 = 2;

/// The starts of the names of built-in functions, and the version of OpenCL C that brought them.
const LATER_BUILT_INS: &[(&[&str], u32)] = &[
    (&["popcount"], 120),
    (&["ctz", "work_group_", "get_global_linear_id", "get_local_linear_id", "get_enqueued_local_size"], 200),
    (&["atomic_init", "atomic_load", "atomic_store", "atomic_exchange", "atomic_compare_exchange"], 200),
    (&["atomic_fetch_", "atomic_flag_", "atomic_work_item_fence"], 200),
];

/// The integers whose size differs between devices.
const UNSIZED_INTEGERS: [&[u8]; 4] = [b"size_t", b"ptrdiff_t", b"intptr_t", b"uintptr_t"];

impl Checker<'_> {
    /// `what` is the subject of "other drivers may refuse".
    pub fn leniency(&mut self, loc: Loc, what: &str, advice: &str) {
        if self.options.warns_of_leniencies {
            self.diagnostics.warning(loc, format!("other drivers may refuse {what}")).label(advice);
        }
    }

    pub(super) fn note_lenient_variable(&mut self, declaration: Declaration, space: Space, is_static: bool) {
        let Declaration { ty, loc, .. } = declaration;
        let is_sampler = matches!(ty.kind, TypeKind::Sampler);
        if is_static && ty.qualifiers.space.is_none() && space == Space::Constant && !is_sampler {
            self.leniency(loc, "a variable that outlives a call and names no address space", "write 'constant'");
        } else if !is_static && matches!(space, Space::Local | Space::Constant) {
            if !self.in_kernel() {
                self.leniency(loc, "a constant variable in a function that is no kernel", "move it to program scope");
            } else if self.scopes.depth() > OUTERMOST_BLOCK {
                let advice = "move it to the kernel's outermost block";
                self.leniency(loc, "a local or constant variable in an inner block", advice);
            }
        }
        self.note_lenient_half(ty, loc);
    }

    fn note_lenient_half(&mut self, ty: Type, loc: Loc) {
        if matches!(self.unit.types.innermost(ty).kind, TypeKind::Number(Scalar::Half, _)) && !self.enables_half {
            let advice = "write '#pragma OPENCL EXTENSION cl_khr_fp16 : enable' first";
            self.leniency(loc, "a value of type half without its extension", advice);
        }
    }

    pub(super) fn note_lenient_function(&mut self, declaration: Declaration, signature: &Signature, traits: &Traits) {
        if !self.options.warns_of_leniencies {
            return;
        }
        let Declaration { name, loc, .. } = declaration;
        if !traits.overloadable && !self.builtins.overloads(&self.unit.names.text(name)).is_empty() {
            self.leniency(loc, "a function with the name of a built-in one", "give it another name");
        }
        for param in &signature.params {
            if traits.is_kernel && UNSIZED_INTEGERS.contains(&self.unit.names.bytes(param.ty.name)) {
                let what = format!("a kernel that takes a {}", self.unit.names.text(param.ty.name));
                self.leniency(param.loc, &what, "pass a 'ulong' or a 'long'");
            }
            self.note_lenient_half(param.ty, param.loc);
        }
    }

    pub(super) fn note_lenient_call(&mut self, id: FunctionId, loc: Loc) {
        if !self.options.warns_of_leniencies {
            return;
        }
        let (function, name) = (&self.unit.functions[id], self.unit.name(self.unit.functions[id].name));
        if function.only_inline && function.linkage == Linkage::Weak {
            let advice = "plain 'inline' defines no function that can be called; write 'static inline'";
            return self.leniency(function.loc, &format!("calls of '{name}'"), advice);
        }
        let has_name = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        let later =
            LATER_BUILT_INS.iter().find(|(starts, since)| *since > self.unit.dialect.version && has_name(starts));
        if let Some((_, since)) = later.filter(|_| function.linkage == Linkage::Builtin) {
            let version = format!("{}.{}", since / 100, since / 10 % 10);
            let what = format!("'{name}' before OpenCL C {version}");
            self.leniency(loc, &what, &format!("build with -cl-std=CL{version} or later"));
        }
    }
}
