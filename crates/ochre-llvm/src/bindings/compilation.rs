//! One compilation: an LLVM context and module, a target machine borrowed from a pool, and the errors on the way.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::ptr::null_mut;
use std::rc::Rc;
use std::sync::{Mutex, Once};

use llvm_sys::LLVMDiagnosticSeverity;
use llvm_sys::analysis::LLVMVerifierFailureAction;
use llvm_sys::core::*;
use llvm_sys::error::{LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage};
use llvm_sys::prelude::*;
use llvm_sys::support::LLVMParseCommandLineOptions;
use llvm_sys::target::*;
pub use llvm_sys::target_machine::{LLVMCodeGenFileType as Output, LLVMCodeGenOptLevel as CodeGenLevel};
use llvm_sys::target_machine::{LLVMCodeModel, LLVMRelocMode, LLVMSetTargetMachineGlobalISel, LLVMTargetMachineRef};
use llvm_sys::target_machine::{LLVMCreateTargetDataLayout, LLVMCreateTargetMachine, LLVMGetTargetFromTriple};
use llvm_sys::transforms::pass_builder::{LLVMCreatePassBuilderOptions, LLVMDisposePassBuilderOptions};
use llvm_sys::transforms::pass_builder::{LLVMPassBuilderOptionsRef, LLVMPassBuilderOptionsSetLoopUnrolling};
use ochre_os::lock;
use rustc_hash::FxHashSet;

use super::c_string;

// LLVM ends the process when its handler of fatal errors returns, so ours unwinds instead. These are the calls that
// report such errors, and the only ones that it unwinds through. The other calls only build and read objects.
#[allow(clashing_extern_declarations)]
unsafe extern "C-unwind" {
    fn LLVMInstallFatalErrorHandler(handler: unsafe extern "C-unwind" fn(*const c_char));
    fn LLVMVerifyModule(
        module: LLVMModuleRef,
        action: LLVMVerifierFailureAction,
        message: *mut *mut c_char,
    ) -> LLVMBool;
    fn LLVMRunPasses(
        module: LLVMModuleRef,
        passes: *const c_char,
        machine: LLVMTargetMachineRef,
        options: LLVMPassBuilderOptionsRef,
    ) -> LLVMErrorRef;
    fn LLVMTargetMachineEmitToMemoryBuffer(
        machine: LLVMTargetMachineRef,
        module: LLVMModuleRef,
        output: Output,
        message: *mut *mut c_char,
        buffer: *mut LLVMMemoryBufferRef,
    ) -> LLVMBool;
}

thread_local! {
    static HAS_COMPILATION: Cell<bool> = const { Cell::new(false) };
    /// Whether this thread is inside one of the calls that are declared to unwind.
    static MAY_UNWIND: Cell<bool> = const { Cell::new(false) };
}

/// Settings that LLVM offers only as command-line options. They touch no other copy of LLVM in the process.
const OPTIONS: &[&CStr] = &[
    c"ochre",
    #[cfg(target_arch = "x86_64")]
    c"--x86-asm-syntax=intel",
    c"--nvptx-short-ptr",
    c"--nvptx-fma-level=0",
    // A quarter of the time to compile a small kernel. Pass lists that want it name `loop-reduce` themselves.
    c"--disable-lsr",
    // Cores that run out of order gain nothing from a second round of scheduling.
    c"--disable-post-ra",
    // This can delete a 32-bit `and` after an extension has been left out because that `and` clears the upper half.
    #[cfg(target_arch = "x86_64")]
    c"--x86-and-imm-shrink=false",
    // This splits copies that follow a smaller store, and ends in a fatal error on some stores of unknown size.
    #[cfg(target_arch = "x86_64")]
    c"--x86-disable-avoid-SFB",
    // A hoisted constant is one that instruction selection cannot fold, and it tries for ever on the base of a gather.
    c"--disable-constant-hoisting",
    // The PTX generator's straight-line strength reduction takes minutes over a long unrolled loop.
    c"--opt-disable=slsr",
    // Larger formulas, such as those of a hash's rounds, tell nothing of a loop, and take minutes to simplify.
    c"--scalar-evolution-huge-expr-threshold=64",
];

/// What a target machine is made from.
#[derive(Clone, PartialEq)]
pub struct MachineSpec {
    pub triple: &'static CStr,
    pub processor: String,
    pub features: String,
    pub level: CodeGenLevel,
}

struct TargetMachine {
    spec: MachineSpec,
    handle: LLVMTargetMachineRef,
}

// SAFETY: a target machine may move between threads; the pool lends it to one at a time.
unsafe impl Send for TargetMachine {}

/// Machines that are not in use. Each keeps its tables of instructions, which take about a millisecond to make.
static IDLE: Mutex<Vec<TargetMachine>> = Mutex::new(Vec::new());

impl TargetMachine {
    fn take(spec: MachineSpec) -> Result<TargetMachine, String> {
        let mut idle = lock(&IDLE);
        if let Some(at) = idle.iter().position(|machine| machine.spec == spec) {
            return Ok(idle.swap_remove(at));
        }
        drop(idle);
        let (mut target, mut message) = (null_mut(), null_mut());
        // SAFETY: the triple is a C string, and a failure leaves a message that is ours to free.
        unsafe {
            if LLVMGetTargetFromTriple(spec.triple.as_ptr(), &mut target, &mut message) != 0 {
                return Err(take_message(message));
            }
        }
        let (processor, features) = (c_string(&spec.processor), c_string(&spec.features));
        let (relocation, model) = (LLVMRelocMode::LLVMRelocPIC, LLVMCodeModel::LLVMCodeModelSmall);
        // SAFETY: the target has just been found, and the texts are C strings.
        let handle = unsafe {
            LLVMCreateTargetMachine(
                target,
                spec.triple.as_ptr(),
                processor.as_ptr(),
                features.as_ptr(),
                spec.level,
                relocation,
                model,
            )
        };
        // AArch64 takes that selector for unoptimised code. It moves instructions out of their scopes, so that a debugger
        // which steps through an inlined kernel loses it.
        // SAFETY: the machine has just been made.
        unsafe { LLVMSetTargetMachineGlobalISel(handle, 0) };
        Ok(TargetMachine { spec, handle })
    }
}

pub struct Compilation {
    context: LLVMContextRef,
    module: LLVMModuleRef,
    /// `None` after a fatal error, when LLVM's objects are in no state to be used or freed.
    machine: Option<TargetMachine>,
    /// The context holds their address.
    errors: Rc<RefCell<Vec<String>>>,
    /// Instructions that are to be erased as soon as no handle can be left.
    pub(super) discarded: RefCell<FxHashSet<LLVMValueRef>>,
}

impl Compilation {
    pub fn new(spec: MachineSpec) -> Result<Compilation, String> {
        static START: Once = Once::new();
        START.call_once(start_llvm);
        let (machine, errors) = (TargetMachine::take(spec)?, Rc::new(RefCell::new(Vec::new())));
        assert!(!HAS_COMPILATION.replace(true), "a thread has one compilation at a time");
        // SAFETY: each call gets objects that have just been made, and the errors outlive the context. The module copies
        // the layout, which is then freed once.
        let (context, module) = unsafe {
            let context = LLVMContextCreate();
            LLVMContextSetDiscardValueNames(context, 1);
            LLVMContextSetDiagnosticHandler(context, Some(on_diagnostic), Rc::as_ptr(&errors).cast_mut().cast());
            let module = LLVMModuleCreateWithNameInContext(c"ochre".as_ptr(), context);
            LLVMSetTarget(module, machine.spec.triple.as_ptr());
            let layout = LLVMCreateTargetDataLayout(machine.handle);
            LLVMSetModuleDataLayout(module, layout);
            LLVMDisposeTargetData(layout);
            (context, module)
        };
        Ok(Compilation { context, module, machine: Some(machine), errors, discarded: RefCell::default() })
    }

    pub(super) fn parts(&self) -> (LLVMContextRef, LLVMModuleRef) {
        assert!(self.machine.is_some(), "LLVM has already failed");
        (self.context, self.module)
    }

    /// Runs a list of passes, written as for `opt -passes`.
    pub fn optimize(&mut self, passes: &str) -> Result<(), String> {
        let (module, passes) = (self.verified()?, c_string(passes));
        // SAFETY: it has no preconditions.
        let options = unsafe { LLVMCreatePassBuilderOptions() };
        // SAFETY: the options are alive, the module is valid, and no handle into it is left.
        let error = self.guarded(|machine| unsafe {
            LLVMPassBuilderOptionsSetLoopUnrolling(options, 1);
            LLVMRunPasses(module, passes.as_ptr(), machine, options)
        });
        // SAFETY: nothing uses the options any more.
        unsafe { LLVMDisposePassBuilderOptions(options) };
        match error? {
            none if none.is_null() => self.diagnostics(),
            // SAFETY: asking for an error's message frees the error. The message is copied, and then freed once.
            error => unsafe {
                let message = LLVMGetErrorMessage(error);
                let text = read_message(message);
                LLVMDisposeErrorMessage(message);
                Err(text)
            },
        }
    }

    pub fn emit(mut self, output: Output) -> Result<Vec<u8>, String> {
        let (module, mut message, mut buffer) = (self.verified()?, null_mut(), null_mut());
        // SAFETY: the module is valid, and no handle into it is left.
        let emit = |machine| unsafe {
            LLVMTargetMachineEmitToMemoryBuffer(machine, module, output, &mut message, &mut buffer)
        };
        if self.guarded(emit)? != 0 {
            // SAFETY: a failure leaves a message that is ours to free.
            return Err(unsafe { take_message(message) });
        }
        // SAFETY: a success leaves a buffer, which is copied and then freed once.
        let bytes = unsafe {
            let bytes =
                std::slice::from_raw_parts(LLVMGetBufferStart(buffer).cast(), LLVMGetBufferSize(buffer)).to_vec();
            LLVMDisposeMemoryBuffer(buffer);
            bytes
        };
        self.diagnostics().map(|()| bytes)
    }

    pub fn emit_text(self) -> Result<String, String> {
        Ok(String::from_utf8_lossy(&self.emit(Output::LLVMAssemblyFile)?).into_owned())
    }

    /// The module in LLVM's own text form.
    pub fn text(mut self) -> Result<String, String> {
        let module = self.verified()?;
        // SAFETY: the module is valid, and its text is ours to free.
        Ok(unsafe { take_message(LLVMPrintModuleToString(module)) })
    }

    /// The module, if it is valid. LLVM's passes and code generator trust their input, and crash on one that is not.
    fn verified(&mut self) -> Result<LLVMModuleRef, String> {
        let (module, mut message) = (self.parts().1, null_mut());
        for instruction in self.discarded.take() {
            // SAFETY: each is an instruction that is listed once. It loses its uses first, and no handle to it is left.
            unsafe {
                LLVMReplaceAllUsesWith(instruction, LLVMGetPoison(LLVMTypeOf(instruction)));
                LLVMInstructionEraseFromParent(instruction);
            }
        }
        let action = LLVMVerifierFailureAction::LLVMReturnStatusAction;
        // SAFETY: the verifier takes any module.
        let is_broken = self.guarded(|_| unsafe { LLVMVerifyModule(module, action, &mut message) })? != 0;
        // SAFETY: it always leaves a message that is ours to free.
        let message = unsafe { take_message(message) };
        if is_broken { Err(format!("LLVM rejects the lowered code: {message}")) } else { Ok(module) }
    }

    /// Makes a call that is declared to unwind.
    fn guarded<T>(&mut self, call: impl FnOnce(LLVMTargetMachineRef) -> T) -> Result<T, String> {
        let machine = self.machine.take().ok_or("LLVM has already failed")?;
        MAY_UNWIND.set(true);
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| call(machine.handle)));
        MAY_UNWIND.set(false);
        let result = outcome.map_err(|payload| {
            let FatalError(reason) = *payload.downcast().unwrap_or_else(|other| panic::resume_unwind(other));
            format!("LLVM cannot compile this code: {reason}")
        })?;
        self.machine = Some(machine);
        Ok(result)
    }

    fn diagnostics(&self) -> Result<(), String> {
        let errors = self.errors.take();
        if errors.is_empty() { Ok(()) } else { Err(errors.join("\n")) }
    }
}

impl Drop for Compilation {
    fn drop(&mut self) {
        HAS_COMPILATION.set(false);
        if let Some(machine) = self.machine.take() {
            // SAFETY: the context is this compilation's own, and is intact. It frees the module too.
            unsafe { LLVMContextDispose(self.context) };
            lock(&IDLE).push(machine);
        }
    }
}

fn start_llvm() {
    let options: Vec<_> = OPTIONS.iter().map(|option| option.as_ptr()).collect();
    // SAFETY: this runs once, before any other use of LLVM, and the list has so many C strings.
    unsafe {
        LLVMInstallFatalErrorHandler(on_fatal_error);
        #[cfg(target_arch = "x86_64")]
        {
            LLVMInitializeX86TargetInfo();
            LLVMInitializeX86Target();
            LLVMInitializeX86TargetMC();
            LLVMInitializeX86AsmPrinter();
        }
        #[cfg(target_arch = "aarch64")]
        link_aarch64();
        LLVMInitializeNVPTXTargetInfo();
        LLVMInitializeNVPTXTarget();
        LLVMInitializeNVPTXTargetMC();
        LLVMInitializeNVPTXAsmPrinter();
        LLVMParseCommandLineOptions(options.len() as i32, options.as_ptr(), c"".as_ptr());
    }
}

/// Lets a process on another architecture make code for AArch64, as tests do. It must come before the first compilation.
///
/// Being inlined, it adds LLVM's code generator for AArch64 only to a program that calls it.
#[inline]
pub fn link_aarch64() {
    static LINKED: Once = Once::new();
    LINKED.call_once(|| {
        // SAFETY: each registers parts of the target with LLVM, and this runs once.
        unsafe {
            LLVMInitializeAArch64TargetInfo();
            LLVMInitializeAArch64Target();
            LLVMInitializeAArch64TargetMC();
            LLVMInitializeAArch64AsmPrinter();
        }
    });
}

struct FatalError(String);

/// # Safety
///
/// The reason is a C string.
unsafe extern "C-unwind" fn on_fatal_error(reason: *const c_char) {
    // SAFETY: the caller's promise.
    let reason = unsafe { read_message(reason) };
    if MAY_UNWIND.get() {
        // Unlike a panic, this runs no hook and so prints nothing.
        panic::resume_unwind(Box::new(FatalError(reason)));
    }
    ochre_os::log(format_args!("LLVM ends the process: {reason}"));
}

extern "C" fn on_diagnostic(diagnostic: LLVMDiagnosticInfoRef, errors: *mut c_void) {
    // SAFETY: LLVM passes a diagnostic, whose description is ours to free, and the address that `Compilation::new` gave.
    unsafe {
        if matches!(LLVMGetDiagInfoSeverity(diagnostic), LLVMDiagnosticSeverity::LLVMDSError) {
            let description = take_message(LLVMGetDiagInfoDescription(diagnostic));
            (*errors.cast::<RefCell<Vec<String>>>()).borrow_mut().push(description);
        }
    }
}

/// # Safety
///
/// The message is null or a C string.
unsafe fn read_message(message: *const c_char) -> String {
    // SAFETY: the caller's promise.
    if message.is_null() { String::new() } else { unsafe { CStr::from_ptr(message) }.to_string_lossy().into_owned() }
}

/// # Safety
///
/// The message is null, or one that LLVM has left for the caller to free.
unsafe fn take_message(message: *mut c_char) -> String {
    // SAFETY: the caller's promise. It is copied, and then freed once.
    unsafe {
        let text = read_message(message);
        LLVMDisposeMessage(message);
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bindings::{CallConvention, Emitter, Opcode};
    use crate::processor::cpu::HOST;

    /// Compiles a function that is to return an `i32`.
    fn compile(body: impl Fn(&Emitter)) -> Result<String, String> {
        let compilation = Compilation::new(MachineSpec {
            triple: HOST.triple,
            processor: HOST.baseline.into(),
            features: String::new(),
            level: CodeGenLevel::LLVMCodeGenLevelDefault,
        })?;
        let emit = Emitter::new(&compilation);
        let function = emit.add_function("f", emit.signature(emit.int(32), &[]), CallConvention::LLVMCCallConv);
        emit.move_to_end(emit.add_label(function));
        body(&emit);
        drop(emit);
        compilation.emit_text()
    }

    #[test]
    fn what_llvm_cannot_take_is_an_error_and_the_next_compilation_works() {
        let foreign = compile(|emit| emit.ret(&[emit.intrinsic("llvm.nvvm.activemask", &[], &[])]));
        assert!(foreign.unwrap_err().contains("Cannot select"));
        assert!(compile(|emit| emit.ret(&[emit.i64(1)])).unwrap_err().contains("LLVM rejects"));
        let mixed = || compile(|emit| emit.ret(&[emit.binary(Opcode::LLVMAdd, emit.i32(1), emit.i64(1))]));
        assert!(panic::catch_unwind(mixed).is_err());
        assert!(compile(|emit| emit.ret(&[emit.i32(1)])).is_ok());
    }
}
