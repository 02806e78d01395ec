//! Compiles many small cases into one function, runs it on edge values and random ones, and checks every lane.

use ochre_ir::{Access, Builder, Cast, Effort, FuncId, Function, Linkage, Module, Space, Type, Value, eval};
use ochre_llvm::{Cpu, LoadedCode};

pub const INTEGERS: [Type; 4] = [Type::I8, Type::I16, Type::I32, Type::I64];

/// Every level of instructions that this machine can run.
pub fn processors() -> Vec<Cpu> {
    Cpu::detect().at_each_level()
}

pub fn floats(cpu: &Cpu) -> Vec<Type> {
    [Type::F32, Type::F64].into_iter().chain(cpu.has_half_conversion().then_some(Type::F16)).collect()
}

pub fn compile(module: &Module, entry: FuncId, cpu: &Cpu, effort: Effort) -> LoadedCode {
    ochre_ir::verify(module).unwrap();
    ochre_llvm::load(&ochre_llvm::object(module, entry, cpu, effort).unwrap()).unwrap()
}

/// Calls an entry that takes two pointers.
pub fn call<A, B>(code: &LoadedCode, input: *const A, output: *mut B) {
    // SAFETY: each test compiles an entry of this type, and passes the memory that it touches.
    unsafe { std::mem::transmute::<*const (), extern "C" fn(*const A, *mut B)>(code.entry())(input, output) }
}

pub struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 31).wrapping_mul(0xd6e8_feb8_6659_fd93);
        mixed ^ mixed >> 32
    }

    /// Bits of one lane, often at or beside an edge of some type's range.
    fn lane(&mut self, ty: Type) -> u64 {
        let (choice, bits) = (self.next() % 8, self.next());
        let nudge = (self.next() % 3).wrapping_sub(1);
        let power = [0, 7, 8, 11, 15, 16, 24, 31, 32, 53, 63, 64][(bits % 12) as usize];
        let sign = if bits >> 63 == 0 { 1.0 } else { -1.0 };
        let float = |number: f64| eval::from_f64(ty, sign * number);
        let lane = match (ty.is_float(), choice) {
            (true, 0) => float([0.0, f64::INFINITY, f64::NAN, 0.5][(bits % 4) as usize]),
            (true, 1 | 2) => float(2f64.powi(power)).wrapping_add(nudge),
            (true, 3 | 4) => float((bits % 1200) as f64 / 4.0),
            // Beside a tie between two halves.
            (true, 5) => float(1.0 + (bits % 2048) as f64 / 2048.0).wrapping_add(nudge),
            (false, 0 | 1) => nudge,
            (false, 2) => 1 << (ty.bits() - 1),
            (false, 3) => 1u64.unbounded_shl(power as u32).wrapping_add(nudge),
            (false, 4 | 5) => bits >> (self.next() % 64),
            _ => bits,
        };
        lane & ty.mask()
    }
}

type Build = Box<dyn Fn(&mut Builder, &[Value]) -> Value>;
/// From each argument's lanes, whether the result's lanes are right.
type Check = Box<dyn Fn(&[Vec<u64>], &[u64]) -> bool>;

pub struct Case {
    pub name: String,
    pub args: Vec<Type>,
    pub result: Type,
    pub build: Build,
    pub check: Check,
}

/// Equal bits, or two NaNs.
pub fn same(ty: Type, a: u64, b: u64) -> bool {
    a == b || ty.is_float() && eval::to_f64(ty.lane(), a).is_nan() && eval::to_f64(ty.lane(), b).is_nan()
}

/// The room for each argument and result.
const STRIDE: usize = 512;

fn in_memory(ty: Type) -> Type {
    if ty.bits() == 1 { Type::I8.with_lanes(ty.lanes) } else { ty }
}

pub fn run(cases: &[Case], cpu: &Cpu, effort: Effort) {
    let mut function = Function::define("cases", Linkage::External, vec![Type::ptr(Space::Global); 2], vec![]);
    let [input, output] = function[Function::ENTRY].params[..] else { unreachable!() };
    let mut builder = Builder::new(&mut function, Function::ENTRY);
    for (index, case) in cases.iter().enumerate() {
        let mut args = Vec::new();
        for (at, &ty) in case.args.iter().enumerate() {
            let address = builder.offset(input, ((3 * index + at) * STRIDE) as i64);
            let loaded = builder.load(in_memory(ty), address, Access::aligned(1));
            args.push(if ty.bits() == 1 { builder.cast(Cast::Trunc, ty, loaded) } else { loaded });
        }
        let mut result = (case.build)(&mut builder, &args);
        if case.result.bits() == 1 {
            result = builder.cast(Cast::ZExt, in_memory(case.result), result);
        }
        let address = builder.offset(output, (index * STRIDE) as i64);
        builder.store(address, result, Access { volatile: true, ..Access::aligned(1) });
    }
    builder.ret(&[]);
    let mut module = Module::default();
    let entry = module.functions.push(function);
    let code = compile(&module, entry, cpu, effort);

    let mut random = Random(1);
    let (mut input, mut output) = (vec![0u8; 3 * STRIDE * cases.len()], vec![0u8; STRIDE * cases.len()]);
    for _ in 0..200 {
        let mut arguments = Vec::new();
        for (case, room) in cases.iter().zip(input.chunks_mut(3 * STRIDE)) {
            let lanes: Vec<Vec<u64>> =
                case.args.iter().map(|ty| (0..ty.lanes).map(|_| random.lane(ty.lane())).collect()).collect();
            for ((ty, lanes), room) in case.args.iter().zip(&lanes).zip(room.chunks_mut(STRIDE)) {
                for (lane, room) in lanes.iter().zip(room.chunks_mut(ty.lane().bytes() as usize)) {
                    room.copy_from_slice(&lane.to_le_bytes()[..room.len()]);
                }
            }
            arguments.push(lanes);
        }
        call(&code, input.as_ptr(), output.as_mut_ptr());
        for ((case, args), room) in cases.iter().zip(&arguments).zip(output.chunks(STRIDE)) {
            let lanes = room[..case.result.bytes() as usize].chunks(case.result.lane().bytes() as usize);
            let got: Vec<u64> = lanes.map(|bytes| bytes.iter().rfold(0, |all, &byte| all << 8 | byte as u64)).collect();
            let (name, types, result, level) = (&case.name, &case.args, case.result, cpu.level());
            assert!((case.check)(args, &got), "{name} {types:?} -> {result} on {level:?}: {args:x?} gave {got:x?}");
        }
    }
}
