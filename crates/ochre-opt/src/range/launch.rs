//! The bounds that the facts of a launch put on ids and on the header's fields.

use ochre_ir::launch::{Facts, Header, SMALL_OBJECT};
use ochre_ir::{Id, Type};

use super::Range;

/// No device has larger work-groups.
const MAX_LOCAL_SIZE: u64 = 1 << 20;

/// The least and the greatest value.
type Bounds = (u64, u64);

fn is_unused(facts: &Facts, dim: u32) -> bool {
    facts.read(Header::WORK_DIM, 4).is_some_and(|used| u64::from(dim) >= used)
}

fn known(facts: &Facts, offset: u32, size: u32) -> Option<Bounds> {
    facts.read(offset, size).map(|value| (value, value))
}

fn limit(facts: &Facts) -> u64 {
    if facts.small_range { SMALL_OBJECT - 1 } else { u64::MAX }
}

fn size(facts: &Facts, dim: u32, greatest: u64) -> Bounds {
    (1, if is_unused(facts, dim) { 1 } else { greatest })
}

fn enqueued_local_size(facts: &Facts, dim: u32) -> Bounds {
    known(facts, Header::ENQUEUED_LOCAL_SIZE + 4 * dim, 4).unwrap_or_else(|| {
        let least = facts.read(Header::LOCAL_SIZE + 4 * dim, 4).unwrap_or(1);
        (least, size(facts, dim, MAX_LOCAL_SIZE).1)
    })
}

fn local_size(facts: &Facts, dim: u32) -> Bounds {
    known(facts, Header::LOCAL_SIZE + 4 * dim, 4).unwrap_or_else(|| (1, enqueued_local_size(facts, dim).1))
}

fn global_size(facts: &Facts, dim: u32) -> Bounds {
    known(facts, Header::GLOBAL_SIZE + 8 * dim, 8).unwrap_or_else(|| size(facts, dim, limit(facts)))
}

fn global_offset(facts: &Facts, dim: u32) -> Bounds {
    let greatest = if is_unused(facts, dim) { 0 } else { limit(facts) };
    known(facts, Header::GLOBAL_OFFSET + 8 * dim, 8).unwrap_or((0, greatest))
}

fn num_groups(facts: &Facts, dim: u32) -> Bounds {
    known(facts, Header::NUM_GROUPS + 8 * dim, 8)
        .unwrap_or_else(|| (1, global_size(facts, dim).1.div_ceil(enqueued_local_size(facts, dim).0.max(1))))
}

pub(super) fn id(facts: &Facts, id: Id, dim: u32, ty: Type) -> Range {
    let (least, end) = match id {
        Id::Local => (0, local_size(facts, dim).1),
        Id::Group => (0, num_groups(facts, dim).1),
        Id::Global => {
            let offset = global_offset(facts, dim);
            (offset.0, offset.1.saturating_add(global_size(facts, dim).1).min(limit(facts)))
        }
    };
    Range::unsigned_between(ty, least, end.saturating_sub(1).max(least))
}

/// The range of an integer that is loaded from the launch record.
pub(super) fn field(facts: &Facts, offset: i64, ty: Type) -> Range {
    type Array = (u32, Type, fn(&Facts, u32) -> Bounds);
    const ARRAYS: [Array; 5] = [
        (Header::GLOBAL_OFFSET, Type::I64, global_offset),
        (Header::GLOBAL_SIZE, Type::I64, global_size),
        (Header::NUM_GROUPS, Type::I64, num_groups),
        (Header::LOCAL_SIZE, Type::I32, local_size),
        (Header::ENQUEUED_LOCAL_SIZE, Type::I32, enqueued_local_size),
    ];
    if offset == Header::WORK_DIM.into() && ty == Type::I32 {
        return Range::between(ty, 1, 3);
    }
    for (start, _, bounds) in ARRAYS.into_iter().filter(|array| array.1 == ty) {
        if let Some(dim) = (0..3).find(|&dim| offset == i64::from(start + dim * ty.bytes() as u32)) {
            let (min, max) = bounds(facts, dim);
            return Range::unsigned_between(ty, min, max);
        }
    }
    Range::full(ty)
}
