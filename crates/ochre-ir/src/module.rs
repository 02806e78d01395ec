//! Modules: functions, objects, and what the host knows of each kernel.

use cranelift_entity::{PrimaryMap, entity_impl};
use serde::{Deserialize, Serialize};

use crate::debugging::{Debugging, ScopeId};
use crate::function::id;
use crate::{Function, Optimizations, Space, Type};

id!(FuncId, "f");
id!(GlobalId, "g");
id!(AsmId, "asm");
id!(FileId, "file");

/// An entry of [`Module::locations`], counted from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Position(pub u32);

impl Position {
    /// Code that has no source. Built-ins have none: inlined, they take the position of the call.
    pub const NONE: Position = Position(0);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    pub file: FileId,
    pub line: u32,
    pub column: u32,
    /// The call that this code was inlined into.
    pub inlined_at: Position,
    /// One of [`Module::debugging`]'s, if that has any.
    pub scope: Option<ScopeId>,
    /// The store at this location is an [anchor](crate::debugging).
    pub is_anchor: bool,
}

impl Location {
    pub fn new(file: FileId, line: u32, column: u32) -> Location {
        Location { file, line, column, inlined_at: Position::NONE, scope: None, is_anchor: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Linkage {
    /// Seen by its own unit alone.
    Internal,
    /// Seen by all units, of which one defines it.
    External,
    /// Seen by all units, of which several may define it; an `External` definition wins. Plain `inline` gives this.
    Weak,
    /// Declared here and defined by the built-in library.
    Builtin,
}

/// An object outside any call: a constant, a program-scope variable, or a kernel's `local` variable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Global {
    pub name: String,
    pub linkage: Linkage,
    /// `Constant`, `Global` or `Local`.
    pub space: Space,
    pub size: u64,
    pub align: u64,
    /// `None` for a declaration. Local objects have an empty one, which is ignored.
    pub initializer: Option<Initializer>,
    pub position: Position,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Initializer {
    /// The first bytes of the object; the rest are zero.
    pub bytes: Vec<u8>,
    pub pointers: Vec<Relocation>,
}

/// The eight bytes at `offset` hold the address of `target` plus `addend`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Relocation {
    pub offset: u64,
    pub target: GlobalId,
    pub addend: i64,
}

/// Inline PTX. The template names operands as GCC does: `%0` is the first output, and inputs follow the outputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Asm {
    pub template: String,
    /// Each output's constraint letter, such as `r`, and type.
    pub outputs: Vec<(String, Type)>,
    /// Each input's constraint: a letter, or the number of the output that it shares a register with.
    pub inputs: Vec<String>,
    pub volatile: bool,
    pub clobbers_memory: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ImageKind {
    D1,
    D1Array,
    D1Buffer,
    D2,
    D2Array,
    D2Depth,
    D2ArrayDepth,
    D3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ImageAccess {
    ReadOnly,
    WriteOnly,
    ReadWrite,
}

/// What a kernel takes, and so what the launch record holds for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ParamKind {
    /// A scalar, vector, struct or union: its bytes.
    Value,
    /// A global or constant pointer: its device address.
    Buffer(Space),
    /// A local pointer: a `u64` offset into the local memory that the launch's arguments ask for, a multiple of
    /// [`crate::launch::LOCAL_ALIGN`].
    Local,
    /// A [`crate::launch::Image`]. In the IR an image is a `Launch` pointer to it.
    Image(ImageKind, ImageAccess),
    /// The `u32` of [`crate::launch::sampler`], which is also what a sampler is in the IR.
    Sampler,
    /// A pipe: its device address, which is read as a global buffer's is. With it go the end that the kernel has, and
    /// the bytes of its packets, or 0 if their type is not known.
    Pipe(ImageAccess, u32),
    /// A `queue_t`: a `u64`, which is also what a queue is in the IR.
    Queue,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelParam {
    pub name: String,
    /// As `CL_KERNEL_ARG_TYPE_NAME` spells it.
    pub type_name: String,
    pub kind: ParamKind,
    /// Where it lies, from the start of the launch record.
    pub offset: u32,
    pub size: u32,
    /// The qualifiers that `CL_KERNEL_ARG_TYPE_QUALIFIER` reports.
    pub is_const: bool,
    pub is_restrict: bool,
    pub is_volatile: bool,
    /// The most bytes that the memory behind a pointer may have.
    pub max_size: Option<u32>,
    /// The size of what a pointer points to, or 0 if that is not known. Messages count in it.
    pub pointee_size: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    pub name: String,
    /// A function with no parameters or results, which reads its arguments from the launch record.
    pub entry: FuncId,
    pub params: Vec<KernelParam>,
    /// The size of the launch record with all the arguments.
    pub record_size: u32,
    pub required_local_size: Option<[u64; 3]>,
    /// How many sub-groups a work-group has to have.
    pub required_sub_groups: Option<u32>,
    /// How many work-items a sub-group has to have: one of [`crate::Target::SUB_GROUP_SIZES`].
    pub required_sub_group_size: Option<u32>,
    /// Its program calls the functions of `cl_intel_subgroups`.
    pub intel_sub_groups: bool,
    /// As `CL_KERNEL_ATTRIBUTES` spells them.
    pub attributes: String,
    /// Whether the local size has to divide the global size.
    pub uniform_groups: bool,
    /// It runs a block for `enqueue_kernel`, and the host does not see it. Its parameters are what the block has
    /// captured, and after those the `Local` ones.
    pub is_block: bool,
}

impl Kernel {
    /// The size of its sub-groups, unless the device's usual size will do.
    ///
    /// Kernels that were written for Intel's devices often fix the rows of their work-groups at 8 or 16 work-items, and
    /// take each row for a sub-group without saying so.
    pub fn sub_group_size(&self) -> Option<u32> {
        let row = self.required_local_size.filter(|_| self.intel_sub_groups).map(|[row, ..]| row);
        self.required_sub_group_size.or(row.filter(|row| [8, 16].contains(row)).map(|row| row as u32))
    }
}

/// The build options that still matter after the front end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Settings {
    pub reproducible: bool,
    pub relaxed_math: bool,
    /// Arithmetic takes denormal operands as zeros and gives zeros for denormal results; see [`crate::eval::Fpu`].
    pub denorms_are_zero: bool,
    /// Signed arithmetic may overflow, whatever an instruction promises.
    pub signed_wrap: bool,
    pub opt_disable: bool,
    pub debug_info: bool,
    /// The optimisations that are switched off.
    pub disabled: Optimizations,
}

/// A compiled unit, a linked program, or one kernel of it on its way to machine code.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Module {
    pub functions: PrimaryMap<FuncId, Function>,
    pub globals: PrimaryMap<GlobalId, Global>,
    pub asms: PrimaryMap<AsmId, Asm>,
    pub kernels: Vec<Kernel>,
    pub files: PrimaryMap<FileId, String>,
    pub locations: Vec<Location>,
    pub debugging: Debugging,
    pub settings: Settings,
}

impl Module {
    pub fn add_location(&mut self, location: Location) -> Position {
        self.locations.push(location);
        Position(self.locations.len() as u32)
    }

    pub fn location(&self, position: Position) -> Option<&Location> {
        self.locations.get((position.0 as usize).checked_sub(1)?)
    }
}

/// The built-in library, as the linker sees it.
pub trait Library: Sync {
    /// Decodes a module that defines `symbol`, a name with `Builtin` linkage. It declares, with the same linkage,
    /// the functions and constants that the definition needs in turn.
    fn definition(&self, symbol: &str) -> Option<Module>;
}
