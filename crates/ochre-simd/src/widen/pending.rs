//! A worker's table of additions that it has yet to apply; see `defer`. It is direct-mapped by address.

use ochre_ir::{Access, AtomicOp, Binary, Cast, Compare, Op, Order, Scope, Type, Value};
use smallvec::smallvec;

use crate::widen::output::{Output, POINTER};

/// Sums of 32 bits mostly count into a few bins. Those of 64 are mostly fixed-point numbers on a grid, and get more room.
const ENTRIES: u64 = 1024;
const WIDE_ENTRIES: u64 = 4096;
const PLAIN: Access = Access::aligned(4);

/// Two arrays on the stack: each entry's address, or null, and its sum.
#[derive(Clone, Copy)]
pub struct Pending {
    addresses: Value,
    sums: Value,
    ty: Type,
    entries: u64,
}

impl Pending {
    pub fn open(out: &mut Output, ty: Type) -> Pending {
        let entries = if ty == Type::I64 { WIDE_ENTRIES } else { ENTRIES };
        let (addresses, sums) = (out.reserve("pending", 8 * entries), out.reserve("sums", ty.bytes() * entries));
        out.b().emit(Op::Zero { bytes: 8 * entries as u32, to: PLAIN }, Type::VOID, &[addresses]);
        Pending { addresses, sums, ty, entries }
    }

    pub fn add(self, out: &mut Output, address: Value, amount: Value) {
        let bits = out.b().cast(Cast::PtrToInt, Type::I64, address);
        let place = out.b().binary_with_constant(Binary::And, bits, self.ty.bytes() * (self.entries - 1));
        let (entry, sum) = self.entry(out, place);
        let (held, so_far) = (out.b().load(POINTER, entry, PLAIN), out.b().load(self.ty, sum, PLAIN));
        let is_held = out.b().compare(Compare::Eq, held, address);
        let before = out.either(is_held, |out, is_held| {
            if is_held {
                return smallvec![so_far];
            }
            apply(out, held, so_far);
            out.b().store(entry, address, PLAIN);
            smallvec![out.constant(self.ty, 0)]
        });
        let after = out.b().binary(Binary::Add, before[0], amount);
        out.b().store(sum, after, PLAIN);
    }

    pub fn close(self, out: &mut Output) {
        let (start, end) = (out.constant(Type::I64, 0), out.constant(Type::I64, self.ty.bytes() * self.entries));
        let place = out.open_count(start, end, self.ty.bytes());
        let (entry, sum) = self.entry(out, place.value);
        let (held, sum) = (out.b().load(POINTER, entry, PLAIN), out.b().load(self.ty, sum, PLAIN));
        apply(out, held, sum);
        out.close_count(place);
    }

    /// Where the address and the sum are kept, given the sum's offset.
    fn entry(self, out: &mut Output, place: Value) -> (Value, Value) {
        let scaled = out.b().binary_with_constant(Binary::Mul, place, 8 / self.ty.bytes());
        (out.b().ptr_add(self.addresses, scaled), out.b().ptr_add(self.sums, place))
    }
}

fn apply(out: &mut Output, address: Value, sum: Value) {
    let null = out.constant(POINTER, 0);
    let is_used = out.b().compare(Compare::Ne, address, null);
    out.either(is_used, |out, is_used| {
        if is_used {
            let add = Op::Atomic { op: AtomicOp::Add, order: Order::Relaxed, scope: Scope::Device };
            let ty = out.ty(sum);
            out.b().emit(add, ty, &[address, sum]);
        }
        smallvec![]
    });
}
