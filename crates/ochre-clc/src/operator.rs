//! The binary operators: their tokens, their precedence and their instructions.

use ochre_ir::{self as ir, Binary, Compare, Op};

use crate::symbol::{Symbol, sym};
use crate::types::Scalar;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Mul,
    Div,
    Rem,
    Add,
    Sub,
    Shl,
    Shr,
    Lt,
    Gt,
    Le,
    Ge,
    Eq,
    Ne,
    And,
    Xor,
    Or,
    LogicalAnd,
    LogicalOr,
}

use Operator::*;

impl Operator {
    pub fn of(symbol: Symbol) -> Option<Operator> {
        Some(match symbol {
            sym::STAR => Mul,
            sym::SLASH => Div,
            sym::PERCENT => Rem,
            sym::PLUS => Add,
            sym::MINUS => Sub,
            sym::SHL => Shl,
            sym::SHR => Shr,
            sym::LT => Lt,
            sym::GT => Gt,
            sym::LE => Le,
            sym::GE => Ge,
            sym::EQ => Eq,
            sym::NE => Ne,
            sym::AMP => And,
            sym::CARET => Xor,
            sym::PIPE => Or,
            sym::AMP_AMP => LogicalAnd,
            sym::PIPE_PIPE => LogicalOr,
            _ => return None,
        })
    }

    /// The operator of a compound assignment such as `+=`.
    pub fn of_assignment(symbol: Symbol) -> Option<Operator> {
        Some(match symbol {
            sym::STAR_ASSIGN => Mul,
            sym::SLASH_ASSIGN => Div,
            sym::PERCENT_ASSIGN => Rem,
            sym::PLUS_ASSIGN => Add,
            sym::MINUS_ASSIGN => Sub,
            sym::SHL_ASSIGN => Shl,
            sym::SHR_ASSIGN => Shr,
            sym::AMP_ASSIGN => And,
            sym::CARET_ASSIGN => Xor,
            sym::PIPE_ASSIGN => Or,
            _ => return None,
        })
    }

    pub fn text(self) -> &'static str {
        ["*", "/", "%", "+", "-", "<<", ">>", "<", ">", "<=", ">=", "==", "!=", "&", "^", "|", "&&", "||"]
            [self as usize]
    }

    /// Higher binds more tightly; all are above 0.
    pub fn precedence(self) -> u8 {
        match self {
            Mul | Div | Rem => 10,
            Add | Sub => 9,
            Shl | Shr => 8,
            Lt | Gt | Le | Ge => 7,
            Eq | Ne => 6,
            And => 5,
            Xor => 4,
            Or => 3,
            LogicalAnd => 2,
            LogicalOr => 1,
        }
    }

    pub fn is_shift(self) -> bool {
        matches!(self, Shl | Shr)
    }

    pub fn is_comparison(self) -> bool {
        matches!(self, Lt | Gt | Le | Ge | Eq | Ne)
    }

    pub fn is_logical(self) -> bool {
        matches!(self, LogicalAnd | LogicalOr)
    }

    pub fn needs_integers(self) -> bool {
        matches!(self, Rem | Shl | Shr | And | Xor | Or)
    }

    /// Whether the instruction takes the operands in the other order.
    pub fn swaps(self) -> bool {
        matches!(self, Gt | Ge)
    }

    /// The instruction for operands of this type. Those of the logical operators are truths.
    pub fn instruction(self, operands: Scalar) -> Op {
        let which = if operands.is_float() { 0 } else { 1 + usize::from(!operands.is_signed()) };
        let binary = |float_signed_unsigned: [Binary; 3]| Op::Binary(float_signed_unsigned[which]);
        let compare = |float_signed_unsigned: [Compare; 3]| Op::Compare(float_signed_unsigned[which]);
        match self {
            Mul => binary([Binary::FMul, Binary::Mul, Binary::Mul]),
            Div => binary([Binary::FDiv, Binary::SDiv, Binary::UDiv]),
            Add => binary([Binary::FAdd, Binary::Add, Binary::Add]),
            Sub => binary([Binary::FSub, Binary::Sub, Binary::Sub]),
            Rem => Op::Binary(if operands.is_signed() { Binary::SRem } else { Binary::URem }),
            Shl => Op::Binary(Binary::Shl),
            Shr => Op::Binary(if operands.is_signed() { Binary::AShr } else { Binary::LShr }),
            Lt | Gt => compare([Compare::FLt, Compare::SLt, Compare::ULt]),
            Le | Ge => compare([Compare::FLe, Compare::SLe, Compare::ULe]),
            Eq => compare([Compare::FEq, Compare::Eq, Compare::Eq]),
            Ne => compare([Compare::FNe, Compare::Ne, Compare::Ne]),
            And | LogicalAnd => Op::Binary(Binary::And),
            Xor => Op::Binary(Binary::Xor),
            Or | LogicalOr => Op::Binary(Binary::Or),
        }
    }

    /// Applies the operator to constants, with the bits that a device would give.
    pub fn evaluate(self, operands: Scalar, a: u64, b: u64) -> u64 {
        let (a, b) = if self.swaps() { (b, a) } else { (a, b) };
        match (self, self.instruction(operands)) {
            (LogicalAnd, _) => (operands.is_true(a) && operands.is_true(b)).into(),
            (LogicalOr, _) => (operands.is_true(a) || operands.is_true(b)).into(),
            (_, Op::Compare(op)) => ir::eval::compare(op, operands.ir(), a, b).into(),
            (_, Op::Binary(op)) => ir::eval::binary(op, operands.ir(), a, b),
            _ => unreachable!("an operator is a comparison or arithmetic"),
        }
    }
}
