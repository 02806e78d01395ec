//! The edges of each operation's definition.

use ochre_ir::eval::{binary, cast, fma, from_f64, to_f64, unary};
use ochre_ir::{Binary, Cast, Type, Unary};

#[test]
fn integer_operations_are_total() {
    let least = 1 << 63;
    for (op, ty, a, b, expected) in [
        (Binary::SDiv, Type::I8, 0xf9, 2, 0xfd),
        (Binary::SDiv, Type::I32, 7, 0, 7),
        (Binary::SDiv, Type::I64, least, u64::MAX, least),
        (Binary::SRem, Type::I8, 0x80, 0xff, 0),
        (Binary::SRem, Type::I8, 0xf9, 2, 0xff),
        (Binary::URem, Type::I16, 9, 0, 0),
        (Binary::Shl, Type::I8, 0x81, 9, 2),
        (Binary::AShr, Type::I16, 0x8000, 31, 0xffff),
        (Binary::RotL, Type::I8, 0x81, 1, 3),
        (Binary::RotL, Type::I64, 5, 64, 5),
        (Binary::SMulHi, Type::I8, 0xff, 2, 0xff),
        (Binary::UMulHi, Type::I64, u64::MAX, 4, 3),
        (Binary::SAddSat, Type::I8, 100, 100, 127),
        (Binary::SSubSat, Type::I64, least, 1, least),
        (Binary::UAddSat, Type::I16, 0xfff0, 0x20, 0xffff),
    ] {
        assert_eq!(binary(op, ty, a, b), expected, "{op:?} {ty} {a:#x} {b:#x}");
    }
    assert_eq!(unary(Unary::Abs, Type::I8, 0x80), 0x80);
    assert_eq!([Unary::Clz, Unary::Ctz].map(|op| unary(op, Type::I16, 0)), [16, 16]);
    assert_eq!(unary(Unary::ByteSwap, Type::I16, 0x1234), 0x3412);
}

#[test]
fn conversions_saturate_and_round_once() {
    let double = |number: f64| number.to_bits();
    assert_eq!(cast(Cast::FToS, Type::F64, Type::I8, double(-300.0)), 0x80);
    assert_eq!(cast(Cast::FToS, Type::F64, Type::I32, double(f64::NAN)), 0);
    assert_eq!(cast(Cast::FToU, Type::F64, Type::I16, double(1e9)), 0xffff);
    assert_eq!(cast(Cast::FToU, Type::F64, Type::I64, double(-1.5)), 0);
    // Just above a tie, by less than `f64` can hold.
    let above_tie = (1 << 60) + (1 << 36) + 1;
    assert_eq!(to_f64(Type::F32, cast(Cast::UToF, Type::I64, Type::F32, above_tie)) as u64, (1 << 60) + (1 << 37));
}

#[test]
fn doubles_round_to_the_nearest_half() {
    for low in 0..0x7bff {
        let tie = (to_f64(Type::F16, low) + to_f64(Type::F16, low + 1)) / 2.0;
        let rounded = [tie.next_down(), tie, tie.next_up()].map(|number| from_f64(Type::F16, number));
        assert_eq!(rounded, [low, low + (low & 1), low + 1]);
    }
    assert_eq!([65519.99, 65520.0, -1e300].map(|number| from_f64(Type::F16, number)), [0x7bff, 0x7c00, 0xfc00]);
}

#[test]
fn floating_point_operations_keep_their_promises() {
    let single = |number: f64| from_f64(Type::F32, number);
    let step = f64::from(f32::EPSILON);
    assert_eq!(fma(Type::F32, single(1.0 + step), single(1.0 - step), single(-1.0)), single(-step * step));
    assert_eq!(binary(Binary::FMin, Type::F32, single(f64::NAN), single(2.0)), single(2.0));
    assert_eq!(binary(Binary::FMax, Type::F32, single(2.0), single(f64::NAN)), single(2.0));
    assert_eq!(unary(Unary::Rint, Type::F32, single(-0.5)), single(-0.0));
}
