//! Widens calls to the runtime, which active lanes make in turn.

use ochre_ir::{Access, Binary, Op, Type, Value};
use smallvec::smallvec;

use super::Widener;
use super::atomic::for_each_lane;

impl Widener<'_> {
    pub(super) fn service(&mut self, call: Value) {
        let operands = [0, 1].map(|at| self.source[call].args[at]);
        self.define(call, |this, part| {
            if this.tile.lanes == 1 {
                let operands = operands.map(|operand| this.scalar(operand, part));
                let ask = |out: &mut crate::output::Output| smallvec![out.b().emit(Op::Service, Type::I64, &operands)];
                return this.if_anyone(call, part, &[Type::I64], ask)[0];
            }
            let vectors = operands.map(|operand| this.vector(operand, part));
            let mask = this.mask(call, this.tile.spread(), part);
            let (mask, answers, plain) = (this.mask_vector(mask), this.out.buffer("results"), Access::aligned(1));
            for_each_lane(this.out, mask, |out, lane| {
                let index = out.b().cast(ochre_ir::Cast::Trunc, Type::I32, lane);
                let own = vectors.map(|vector| {
                    let ty = out.ty(vector).lane();
                    out.b().emit(Op::Extract, ty, &[vector, index])
                });
                let answer = out.b().emit(Op::Service, Type::I64, &own);
                let bytes = out.b().binary_with_constant(Binary::Mul, lane, Type::I64.bytes());
                let place = out.b().ptr_add(answers, bytes);
                out.b().store(place, answer, plain);
            });
            this.out.b().load(Type::I64.with_lanes(this.tile.lanes), answers, plain)
        });
    }
}
