//! The instruction that adds up the four products of two words' bytes.

use crate::bindings::{Emitter, Val};
use crate::dot_products::DotProduct;

pub fn join(emit: &Emitter) {
    crate::dot_products::join(emit, |lanes, _| lanes == 1, dot_product);
}

fn dot_product<'c>(emit: &Emitter<'c>, DotProduct { sum, words, signed }: DotProduct<'c>) -> Val<'c> {
    let [a, b] = signed.map(|is_signed| if is_signed { "s" } else { "u" });
    emit.intrinsic(&format!("llvm.nvvm.idp4a.{a}.{b}"), &[], &[words[0], words[1], sum])
}
