//! Stores an array of structs, or of vectors, as one array for each field. Lanes with consecutive indices then move
//! consecutive bytes.
//!
//! ```c
//! local struct { float x, y; } p[32];        becomes        local float p[2][32];
//! p[i].y                                                    p[1][i]
//! ```
//!
//! Nobody can tell if all of these hold, since the new place of each field is then a one-to-one function of the old:
//!
//! - The object is local or private. Only the kernel's function knows its address, and only to load and store.
//! - All those accesses have one size, and their constant offsets are multiples of it.
//! - Their other offsets are multiples of the size of a record.

use ochre_ir::analysis::neighbours::moved_type;
use ochre_ir::analysis::{Address, Cfg, Object, instructions, split_offsets};
use ochre_ir::edit::{Edit, rewrite};
use ochre_ir::{Access, Binary, Builder, Cast, FuncId, Function, Module, Op, Space, Type, Value};
use rustc_hash::FxHashMap;

/// With more, the streams through all columns would be too many for the cache's ways.
const MOST_COLUMNS: i64 = 32;

/// In bytes.
#[derive(Clone, Copy)]
struct Layout {
    field: i64,
    record: i64,
    whole: i64,
}

/// A copy of the module, if it has such objects. Private ones are wanted only where they are not interleaved.
pub fn split(module: &Module, functions: &[FuncId], private_too: bool) -> Option<Module> {
    let (&kernel, callees) = functions.split_last()?;
    let mut layouts = layouts(module, &module.functions[kernel]);
    layouts.retain(|object, _| private_too || matches!(object, Object::Global(_)));
    for callee in callees.iter().map(|&id| &module.functions[id]) {
        for value in instructions(callee) {
            if let Op::GlobalAddr(global) = callee[value].op {
                layouts.remove(&Object::Global(global));
            }
        }
    }
    let mut module = (!layouts.is_empty()).then(|| module.clone())?;
    rewrite(&mut module.functions[kernel], |builder, value| {
        let data = builder.function[value].clone();
        if matches!(data.op, Op::Load(_) | Op::Store(_))
            && let Some(&layout) = object_of(builder.function, data.args[0]).and_then(|object| layouts.get(&object))
            && let Op::Load(access) | Op::Store(access) = &mut builder.function[value].op
        {
            *access = Access::at(*access, layout.field as u64);
            builder.function[value].args[0] = layout.place(builder, data.args[0]);
        }
        Edit::Keep
    });
    Some(module)
}

fn object_of(function: &Function, pointer: Value) -> Option<Object> {
    match (function.ty(pointer).space()?, function[split_offsets(function, pointer).0].op) {
        (Space::Local, Op::GlobalAddr(global)) => Some(Object::Global(global)),
        (Space::Private, Op::SlotAddr(slot)) => Some(Object::Slot(slot)),
        _ => None,
    }
}

fn layouts(module: &Module, function: &Function) -> FxHashMap<Object, Layout> {
    let (mut found, mut unfit) = (FxHashMap::<Object, Layout>::default(), Vec::new());
    for &block in Cfg::new(function).order() {
        unfit.extend(function[block].end.uses().filter_map(|used| object_of(function, used)));
        for &value in function[block].body.iter().filter(|&&value| function[value].op != Op::PtrAdd) {
            let data = &function[value];
            let is_access = matches!(data.op, Op::Load(_) | Op::Store(_));
            unfit.extend(data.args[usize::from(is_access)..].iter().filter_map(|&arg| object_of(function, arg)));
            let Some(object) = is_access.then(|| object_of(function, data.args[0])).flatten() else { continue };
            let whole = match object {
                Object::Global(global) => module.globals[global].size,
                Object::Slot(slot) => function.slots[slot].size,
                _ => continue,
            };
            let (field, offset) =
                (moved_type(function, value).bytes() as i64, Address::of(function, data.args[0]).offset);
            let layout = found.entry(object).or_insert(Layout { field, record: 0, whole: whole as i64 });
            layout.record = offset.terms.iter().fold(layout.record, |all, term| common_divisor(all, term.scale));
            unfit.extend((field != layout.field || offset.constant % field != 0).then_some(object));
        }
    }
    unfit.iter().for_each(|object| _ = found.remove(object));
    found.retain(|_, Layout { field, record, whole }| {
        *record % *field == 0 && (2..=MOST_COLUMNS).contains(&(*record / *field)) && *whole % *record == 0
    });
    found
}

fn common_divisor(a: i64, b: i64) -> i64 {
    if b == 0 { a.wrapping_abs() } else { common_divisor(b, a.wrapping_rem(b)) }
}

impl Layout {
    fn place(self, builder: &mut Builder, pointer: Value) -> Value {
        let Address { root, offset } = Address::of(builder.function, pointer);
        let row = offset.terms.iter().fold(root, |address, term| {
            let cast = if term.zero_extends { Cast::ZExt } else { Cast::SExt };
            let is_wide = builder.ty(term.value) == Type::I64;
            let index = if is_wide { term.value } else { builder.cast(cast, Type::I64, term.value) };
            let bytes =
                builder.binary_with_constant(Binary::Mul, index, (term.scale / self.record * self.field) as u64);
            builder.ptr_add(address, bytes)
        });
        let (rows, column) = (offset.constant.div_euclid(self.record), offset.constant.rem_euclid(self.record));
        builder.offset(row, (rows * self.field).wrapping_add(column * (self.whole / self.record)))
    }
}
