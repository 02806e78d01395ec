//! Makes sub-groups of 8 or 16 work-items out of the parts of a warp.
//!
//! After this pass a ballot, shuffle or barrier is the whole warp's, as later steps take it to be. Each thread keeps
//! its own sub-group's bits of a ballot, and counts a shuffle's index from that sub-group's first lane.
//!
//! A sub-group's barrier must not wait for the whole warp, since the other sub-groups may never come. It becomes a
//! ballot, which waits for just the threads that do come, with a fence on each side.

use ochre_ir::edit::{Edit, rewrite};
use ochre_ir::launch::{Facts, Header};
use ochre_ir::{Access, Binary, Builder, Cast, Id, Module, Op, Order, Scope, Space, Type, Value};

use crate::Machine;

/// Does nothing to a specialised kernel whose sub-groups are warps.
pub fn narrow_sub_groups(module: &mut Module, facts: &Facts, machine: &Machine) {
    let (kernel, warp) = (&module.kernels[0], u64::from(machine.warp_size));
    let Some(size) = kernel.sub_group_size().map(u64::from).filter(|&size| size < warp) else { return };
    let first_lane = |builder: &mut Builder| {
        let id = linear_id(builder, facts);
        builder.binary_with_constant(Binary::And, id, warp - size)
    };
    rewrite(&mut module.functions[kernel.entry], |builder, value| {
        let args = builder.function[value].args.clone();
        match builder.function[value].op {
            Op::Ballot => {
                let (votes, first) = (builder.emit(Op::Ballot, Type::I32, &args), first_lane(builder));
                let own = builder.binary(Binary::LShr, votes, first);
                Edit::Replace(builder.binary_with_constant(Binary::And, own, (1 << size) - 1))
            }
            Op::SubGroupShuffle => {
                let (index, first) =
                    (builder.binary_with_constant(Binary::And, args[1], size - 1), first_lane(builder));
                builder.function[value].args[1] = builder.binary(Binary::Or, index, first);
                Edit::Keep
            }
            Op::Barrier(Scope::SubGroup) => {
                let fence = Op::Fence { order: Order::AcqRel, scope: Scope::WorkGroup };
                let here = builder.constant(Type::BOOL, 1);
                builder.emit(fence, Type::VOID, &[]);
                builder.emit(Op::Ballot, Type::I32, &[here]);
                builder.emit(fence, Type::VOID, &[]);
                Edit::Remove
            }
            _ => Edit::Keep,
        }
    });
}

/// The work-item's place in its group, as an `I32`. Warps are runs of it.
fn linear_id(builder: &mut Builder, facts: &Facts) -> Value {
    let mut linear = builder.constant(Type::I32, 0);
    for dim in (0..3).rev() {
        let offset = Header::LOCAL_SIZE + 4 * u32::from(dim);
        let size = match facts.read(offset, 4) {
            Some(size) => builder.constant(Type::I32, size),
            None => {
                let record = builder.emit(Op::Launch, Type::ptr(Space::Launch), &[]);
                let field = builder.offset(record, offset.into());
                builder.load(Type::I32, field, Access { invariant: true, ..Access::aligned(4) })
            }
        };
        let id = builder.emit(Op::Id(Id::Local, dim), Type::I64, &[]);
        let (start, id) = (builder.binary(Binary::Mul, linear, size), builder.cast(Cast::Trunc, Type::I32, id));
        linear = builder.binary(Binary::Add, start, id);
    }
    linear
}
