//! Ochre's IR to LLVM's, for both targets. What differs between them is behind [`Backend`].
//!
//! The IR's operations are total and LLVM's are not, so nothing here may make poison that a program could observe.
//! `Undef` is zero, and every pointer value is a generic one, cast to its space only where memory is touched.
//!
//! A vector of pointers is held as a vector of integers. LLVM's passes seldom meet the former, and `instcombine` makes
//! invalid code of a comparison of them. They appear only as the operand of a gather or scatter.

mod arithmetic;
mod control;
mod convert;
mod division;
mod frames;
mod lines;
mod memory;
mod objects;

use cranelift_entity::{EntitySet, SecondaryMap};
use ochre_ir::{Block, FuncId, Function, GlobalId, Module, Op, Scalar, Scope, Space, Type, Value, ValueData};
use smallvec::SmallVec;

use crate::bindings::{CallConvention, Emitter, Func, Linkage, Opcode, Ty, Val};
pub use lines::BUILT_IN_FILE;
use lines::Lines;
pub use memory::AliasScopes;
pub use objects::define_constants;

/// What a target decides for itself.
pub trait Backend {
    /// Whether an `F16` value is one of LLVM's halves. If not it is held as an `i16`, and computed with as a float.
    const NATIVE_HALF: bool;
    /// Whether every function has the address of the launch record as a first parameter.
    const PASSES_RECORD: bool;
    /// The attribute that covers the types whose denormals the target can flush.
    const DENORMAL_MODE: &'static str;
    /// Whether `-g` gives the code line tables.
    const HAS_LINE_TABLES: bool = false;

    /// Adds the entry function to LLVM's module.
    fn declare_entry<'c>(&self, emit: &Emitter<'c>, signature: Ty<'c>) -> Func<'c>;

    /// Gives a function the target's attributes.
    fn describe_function(&self, emit: &Emitter, function: Func);

    /// The headers of the loops that LLVM must not vectorize.
    fn scalar_loops(&self, _function: &Function) -> EntitySet<Block> {
        EntitySet::new()
    }

    /// LLVM's number for an address space.
    fn address_space(&self, space: Space) -> u32;

    /// The most alignment that an access to this space may count on, whatever the program promises.
    fn trusted_alignment(&self, _space: Space) -> u64 {
        u64::MAX
    }

    /// LLVM's name for the scope of an atomic operation or fence.
    fn sync_scope(&self, scope: Scope) -> &'static str;

    /// Lowers an instruction that only the target knows, or that it knows better. `None` leaves it to the common code.
    fn instruction<'c>(
        &self,
        at: &Lowering<'c, Self>,
        value: Value,
        args: &[Val<'c>],
    ) -> Result<Option<Val<'c>>, String>;

    /// The instructions of a function that may tell LLVM that they have no signed overflow.
    fn overflow_free(&self, _function: &Function) -> SecondaryMap<Value, bool> {
        SecondaryMap::new()
    }

    /// Emits whatever must come before the entry function returns.
    fn leave_entry(&self, _emit: &Emitter) {}
}

/// The addresses of a module's objects, as generic pointers.
pub type Objects<'c> = SecondaryMap<GlobalId, Option<Val<'c>>>;

/// The state of lowering one function.
pub struct Lowering<'c, B: Backend + ?Sized> {
    pub emit: &'c Emitter<'c>,
    pub module: &'c Module,
    pub function: &'c Function,
    /// The function in LLVM's module.
    pub handle: Func<'c>,
    backend: &'c B,
    pub is_entry: bool,
    objects: &'c Objects<'c>,
    functions: &'c SecondaryMap<FuncId, Option<Func<'c>>>,
    scopes: &'c AliasScopes<'c>,
    overflow_free: SecondaryMap<Value, bool>,
    values: SecondaryMap<Value, Option<Val<'c>>>,
    slots: SecondaryMap<ochre_ir::Slot, Option<Val<'c>>>,
    spare_word: std::cell::OnceCell<Val<'c>>,
}

/// Lowers `entry` and all that it calls.
pub fn module<B: Backend>(
    emit: &Emitter,
    backend: &B,
    module: &Module,
    entry: FuncId,
    objects: &Objects,
) -> Result<(), String> {
    let reached = reachable_functions(module, entry)?;
    let mut functions = SecondaryMap::new();
    for &id in &reached {
        let function = declare(emit, backend, module, id, id == entry);
        if module.settings.denorms_are_zero {
            emit.mark_function(function, emit.text_attribute(B::DENORMAL_MODE, "preserve-sign,preserve-sign"));
        }
        functions[id] = Some(function);
    }
    let scopes = AliasScopes::new(emit, reached.iter().map(|&id| &module.functions[id]));
    let wants_lines = B::HAS_LINE_TABLES && module.settings.debug_info;
    let mut lines = wants_lines.then(|| Lines::new(emit, module, &module.functions[entry]));
    for &id in &reached {
        let (function, handle) = (&module.functions[id], functions[id].expect("declared above"));
        let mut lowering = Lowering {
            emit,
            module,
            function,
            handle,
            backend,
            is_entry: id == entry,
            objects,
            functions: &functions,
            scopes: &scopes,
            overflow_free: backend.overflow_free(function),
            values: SecondaryMap::with_capacity(function.values.len()),
            slots: SecondaryMap::new(),
            spare_word: Default::default(),
        };
        lines.iter_mut().for_each(|lines| lines.begin(function, handle));
        lowering.body(lines.as_mut())?;
    }
    Ok(())
}

/// The instructions of the blocks that the entry reaches.
pub fn instructions(function: &Function) -> impl Iterator<Item = &ValueData> {
    let blocks = ochre_ir::analysis::Cfg::new(function).order().to_vec();
    blocks.into_iter().flat_map(|block| &function[block].body).map(|&value| &function[value])
}

/// `entry` comes first.
pub fn reachable_functions(module: &Module, entry: FuncId) -> Result<Vec<FuncId>, String> {
    let mut reached = vec![entry];
    let mut seen = SecondaryMap::<FuncId, bool>::new();
    seen[entry] = true;
    let mut next = 0;
    while let Some(&id) = reached.get(next) {
        let function = &module.functions[id];
        if function.is_declaration() {
            return Err(format!("function '{}' has no definition", function.name));
        }
        for data in instructions(function) {
            if let Op::Call(callee) = data.op
                && !std::mem::replace(&mut seen[callee], true)
            {
                reached.push(callee);
            }
        }
        next += 1;
    }
    Ok(reached)
}

/// A name that every assembler accepts, whatever the source called the thing.
pub fn symbol(prefix: impl std::fmt::Display, name: &str) -> String {
    let name: String = name.chars().take(200).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    format!("{prefix}_{name}")
}

/// A function's name as the source has it. Its copies have a full stop and a number behind that.
fn source_name(name: &str) -> &str {
    name.split('.').next().filter(|name| !name.is_empty()).unwrap_or(name)
}

fn declare<'c, B: Backend>(emit: &Emitter<'c>, backend: &B, module: &Module, id: FuncId, is_entry: bool) -> Func<'c> {
    let function = &module.functions[id];
    let record = B::PASSES_RECORD.then(|| emit.pointer(0));
    let params: Vec<Ty> = record.into_iter().chain(function.params.iter().map(|&ty| ty_of::<B>(emit, ty))).collect();
    let results: Vec<Ty> = function.results.iter().map(|&ty| ty_of::<B>(emit, ty)).collect();
    let signature = emit.signature(emit.results(&results), &params);
    let handle = if is_entry {
        backend.declare_entry(emit, signature)
    } else {
        let handle = emit.add_function(&symbol(id, &function.name), signature, CallConvention::LLVMFastCallConv);
        handle.set_linkage(Linkage::LLVMInternalLinkage);
        handle
    };
    emit.mark_function(handle, emit.attribute("nounwind", 0));
    emit.mark_function(handle, emit.text_attribute("no-builtins", ""));
    // Programs add absolute addresses to a null pointer.
    emit.mark_function(handle, emit.attribute("null_pointer_is_valid", 0));
    backend.describe_function(emit, handle);
    handle
}

fn ty_of<'c, B: Backend + ?Sized>(emit: &Emitter<'c>, ty: Type) -> Ty<'c> {
    let lane = match ty.scalar {
        Scalar::Void => emit.void(),
        Scalar::Ptr(_) if ty.is_vector() => emit.int(64),
        Scalar::Ptr(_) => emit.pointer(0),
        Scalar::F16 if !B::NATIVE_HALF => emit.int(16),
        Scalar::F16 | Scalar::F32 | Scalar::F64 => emit.float(ty.bits()),
        Scalar::Bool | Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64 => emit.int(ty.bits()),
    };
    emit.vector(lane, ty.lanes.into())
}

impl<'c, B: Backend + ?Sized> Lowering<'c, B> {
    pub fn ty(&self, ty: Type) -> Ty<'c> {
        ty_of::<B>(self.emit, ty)
    }

    /// The address of the launch record, on a target that passes it.
    pub fn record(&self) -> Val<'c> {
        self.handle.param(0)
    }

    fn value(&mut self, value: Value) -> Val<'c> {
        if let Some(lowered) = self.values[value] {
            return lowered;
        }
        let (emit, ty) = (self.emit, self.function.ty(value));
        let integer = emit.int(ty.bits());
        let bits = match self.function[value].op {
            Op::Const(bits) => emit.integer(emit.vector(integer, ty.lanes.into()), bits),
            Op::Undef => emit.zero(emit.vector(integer, ty.lanes.into())),
            Op::Lanes(list) => {
                let lanes: Vec<_> =
                    self.function.lane_lists[list].iter().map(|&bits| emit.integer(integer, bits)).collect();
                emit.constant_vector(&lanes)
            }
            _ => panic!("{value} of '{}' is used where its definition does not reach", self.function.name),
        };
        let constant = self.with_type(ty, bits);
        self.values[value] = Some(constant);
        constant
    }

    fn instruction(&mut self, value: Value) -> Result<Val<'c>, String> {
        let (emit, function) = (self.emit, self.function);
        let data = &function[value];
        let args: SmallVec<[Val; 4]> = data.args.iter().map(|&arg| self.value(arg)).collect();
        if let Some(lowered) = self.backend.instruction(self, value, &args)? {
            return Ok(lowered);
        }
        Ok(match data.op {
            Op::Unary(op) => self.unary(op, data, args[0])?,
            Op::Binary(op) => self.binary(op, value, args[0], args[1])?,
            Op::Fma => self.fma(data, &args),
            Op::Compare(op) => self.compare(op, function.ty(data.args[0]), args[0], args[1]),
            Op::Cast(op) => self.convert(op, data, args[0]),
            Op::Select => emit.select(args[0], args[1], args[2]),

            Op::SlotAddr(slot) => self.slot(slot),
            Op::GlobalAddr(global) => self.objects[global]
                .ok_or_else(|| format!("'{}' has no place in this target's code", self.module.globals[global].name))?,
            Op::PtrAdd if data.ty.is_vector() => emit.binary(Opcode::LLVMAdd, args[0], args[1]),
            Op::PtrAdd => emit.index(args[0], args[1], 1),
            Op::Load(access) => self.load(data, args[0], access),
            Op::Store(access) => self.store(data, args[0], args[1], access),
            Op::Copy { bytes, to, from } => self.copy(data, &args, bytes, to, from),
            Op::Zero { bytes, to } => self.zero(data, args[0], bytes, to),
            Op::Atomic { op, order, scope } => self.atomic(data, &args, op, order, scope),
            Op::Fence { order, scope } => self.fence(order, scope),

            Op::Call(callee) => {
                let callee = self.functions[callee].expect("every callee is declared");
                let args: Vec<Val> = B::PASSES_RECORD.then(|| self.record()).into_iter().chain(args).collect();
                emit.call(callee, &args)
            }
            Op::Result(index) => self.result(args[0], index),

            Op::Splat => emit.splat(self.as_lanes(data, &args, 0), data.ty.lanes.into()),
            Op::Extract => self.with_type(data.ty, emit.extract(args[0], self.lane_of(args[0], args[1]))),
            Op::Insert => self.with_type(
                data.ty,
                emit.insert(args[0], self.lane_of(args[0], args[1]), self.as_lanes(data, &args, 2)),
            ),
            Op::Shuffle(list) => {
                let [a, b] = [0, 1].map(|index| self.as_lanes(data, &args, index));
                self.with_type(data.ty, emit.shuffle(a, b, function.lane_lists[list].iter().map(|&lane| lane as u32)))
            }
            Op::Reduce(op) => self.reduce(op, args[0])?,
            op => return Err(format!("this target cannot run {op:?}, which '{}' holds", function.name)),
        })
    }

    /// Argument `index` of an instruction in the form that a vector's lanes have: an integer in place of a pointer.
    pub fn as_lanes(&self, data: &ValueData, args: &[Val<'c>], index: usize) -> Val<'c> {
        match self.function.ty(data.args[index]).space() {
            Some(_) => self.emit.cast_lanes(Opcode::LLVMPtrToInt, args[index], self.emit.int(64)),
            None => args[index],
        }
    }

    /// The value of type `ty` that has these bits.
    pub fn with_type(&self, ty: Type, bits: Val<'c>) -> Val<'c> {
        let op = if ty.space().is_some() { Opcode::LLVMIntToPtr } else { Opcode::LLVMBitCast };
        self.emit.cast(op, bits, self.ty(ty))
    }

    /// One of the results of a call.
    pub fn result(&self, call: Val<'c>, index: u32) -> Val<'c> {
        if self.emit.type_of(call).is_struct() { self.emit.member(call, index) } else { call }
    }

    /// A lane number, taken modulo the vector's lanes.
    pub fn lane_of(&self, vector: Val<'c>, lane: Val<'c>) -> Val<'c> {
        match u64::from(self.emit.lanes(vector)) {
            lanes if lanes.is_power_of_two() => self.emit.binary_with(Opcode::LLVMAnd, lane, lanes - 1),
            lanes => self.emit.binary_with(Opcode::LLVMURem, lane, lanes),
        }
    }
}
