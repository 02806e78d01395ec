//! Copies and clears large objects in pieces. LLVM's code generator moves 128 bytes or more one byte at a time.

use ochre_ir::{Op, ValueData};

use super::Nvptx;
use crate::bindings::Val;
use crate::lower::Lowering;

const PIECE: u32 = 64;
/// The code grows with the object, so a larger one keeps its loop.
const LARGEST: u32 = 2048;

/// `None` for a copy or a clearing that needs no pieces, or would need too many.
pub fn in_pieces<'c>(at: &Lowering<'c, Nvptx>, data: &ValueData, args: &[Val<'c>]) -> Option<Val<'c>> {
    let (Op::Copy { bytes, .. } | Op::Zero { bytes, .. }) = data.op else { return None };
    (2 * PIECE..=LARGEST).contains(&bytes).then_some(())?;
    let mut last = None;
    for start in (0..bytes).step_by(PIECE as usize) {
        let pointers = Vec::from_iter(args.iter().map(|&arg| at.emit.index(arg, at.emit.i64(start.into()), 1)));
        let (size, offset) = (PIECE.min(bytes - start), start.into());
        last = Some(match data.op {
            Op::Copy { to, from, .. } => at.copy(data, &pointers, size, to.at(offset), from.at(offset)),
            Op::Zero { to, .. } => at.zero(data, pointers[0], size, to.at(offset)),
            _ => return None,
        });
    }
    last
}
