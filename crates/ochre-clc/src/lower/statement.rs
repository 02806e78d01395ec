//! Control flow and `asm`.

use ochre_ir::{self as ir, Binary, Block, Compare, Op, Terminator, Value};

use super::{Components, Lowering};
use crate::operator::Operator;
use crate::stack::descend;
use crate::tree::{Asm, Case, ExprId, ExprKind, Label, Loop, Statement, StatementId, Switch};
use crate::types::Scalar;

/// Up to this many cases are tested one after another; more are halved.
const LINEAR_CASES: usize = 3;

impl Lowering<'_> {
    fn label(&mut self, label: Label) -> Block {
        *self.body.labels.entry(label).or_insert_with(|| self.body.function.add_block())
    }

    /// Ends the block. What follows cannot be reached, unless it has a label.
    fn leave(&mut self, end: Terminator) {
        let dead = self.new_block();
        self.end(end, dead);
    }

    pub(super) fn statement(&mut self, id: StatementId) {
        descend(|| match &self.unit.statements[id] {
            Statement::Block(statements) => {
                let outer = self.open_scope(statements);
                statements.iter().for_each(|&statement| self.statement(statement));
                self.close_scope(outer);
            }
            &Statement::Expr(value) => {
                self.anchor(self.unit[value].loc);
                self.discard(value);
            }
            &Statement::Declare(variable) => self.declare_and_describe(variable),
            &Statement::If { condition, then, otherwise, has_labels } => {
                self.if_statement(condition, then, otherwise, has_labels)
            }
            Statement::Loop(repeated) => self.loop_statement(repeated),
            Statement::Switch(switch) => self.switch(switch),
            &Statement::Label(label) => {
                let block = self.label(label);
                self.enter(block);
            }
            &Statement::Goto(label) => {
                let block = self.label(label);
                self.leave(Terminator::Jump(ir::Edge::new(block, &[])));
            }
            &Statement::Return(value, loc) => {
                self.body.loc = loc;
                self.anchor(loc);
                let values = match (value, self.body.result) {
                    (Some(value), Some(result)) => {
                        self.store_expression(self.at_pointer(result, self.unit[value].ty.unqualified()).into(), value);
                        Components::new()
                    }
                    (Some(value), None) if !self.unit[value].ty.is_aggregate() => self.value(value),
                    _ => Components::new(),
                };
                self.leave(Terminator::Return(values));
            }
            Statement::Asm(asm) => self.asm(asm),
        });
    }

    fn if_statement(&mut self, condition: ExprId, then: StatementId, otherwise: Option<StatementId>, has_labels: bool) {
        if let (ExprKind::Const(bits), false) = (self.unit[condition].kind, has_labels) {
            let truth = self.unit[condition].ty.as_scalar().unwrap_or(Scalar::ULong).is_true(bits);
            return if truth { Some(then) } else { otherwise }.into_iter().for_each(|taken| self.statement(taken));
        }
        self.anchor(self.unit[condition].loc);
        let join = self.new_block();
        let [first, second] = self.arms(condition);
        let second = if otherwise.is_some() { second } else { join };
        self.branch_on(condition, [first, second], first);
        self.statement(then);
        self.jump(join, &[], second);
        if let Some(otherwise) = otherwise {
            self.statement(otherwise);
            self.enter(join);
        }
    }

    fn loop_statement(&mut self, repeated: &Loop) {
        let (header, next, exit) = (self.new_block(), self.label(repeated.next), self.label(repeated.exit));
        self.body.function[header].unroll = repeated.unroll;
        self.body.loc = repeated.loc;
        self.enter(header);
        self.anchor(repeated.loc);
        if let (Some(condition), true) = (repeated.condition, repeated.tests_first) {
            let body = self.new_block();
            self.branch_on(condition, [body, exit], body);
        }
        self.statement(repeated.body);
        self.body.loc = repeated.loc;
        self.enter(next);
        if let Some(step) = repeated.step {
            self.discard(step);
        }
        match repeated.condition.filter(|_| !repeated.tests_first) {
            Some(condition) => self.branch_on(condition, [header, exit], exit),
            None => self.jump(header, &[], exit),
        }
    }

    fn switch(&mut self, switch: &Switch) {
        let Some(scalar) = self.unit[switch.value].ty.as_integer() else { return };
        self.anchor(self.unit[switch.value].loc);
        let (value, exit) = (self.scalar(switch.value), self.label(switch.exit));
        self.body.loc = self.unit[switch.value].loc;
        let default = switch.default.map_or(exit, |label| self.label(label));
        self.dispatch(value, scalar, &switch.cases, default);
        self.statement(switch.body);
        self.enter(exit);
    }

    /// A binary search over sorted cases. It leaves off in a block that cannot be reached.
    fn dispatch(&mut self, value: Value, scalar: Scalar, cases: &[Case], default: Block) {
        let ty = scalar.ir();
        if cases.len() > LINEAR_CASES {
            let (low, high) = cases.split_at(cases.len() / 2);
            let (bound, blocks) = (self.constant(ty, high[0].first as u64), [self.new_block(), self.new_block()]);
            let is_low = self.emit(Operator::Lt.instruction(scalar), ir::Type::BOOL, &[value, bound]);
            self.branch(is_low, blocks, blocks[0]);
            self.dispatch(value, scalar, low, default);
            self.body.block = blocks[1];
            return self.dispatch(value, scalar, high, default);
        }
        for case in cases {
            let (op, args) = match (case.last - case.first) as u64 {
                0 => (Compare::Eq, [value, self.constant(ty, case.first as u64)]),
                span => {
                    (Compare::ULe, [self.with_constant(Binary::Sub, value, case.first as u64), self.constant(ty, span)])
                }
            };
            let matches = self.emit(Op::Compare(op), ir::Type::BOOL, &args);
            let (target, rest) = (self.label(case.label), self.new_block());
            self.branch(matches, [target, rest], rest);
        }
        self.leave(Terminator::Jump(ir::Edge::new(default, &[])));
    }

    fn asm(&mut self, asm: &Asm) {
        let places: Vec<_> = asm.outputs.iter().map(|&(_, target)| self.place(target)).collect();
        let mut inputs = Components::new();
        for &(_, input) in &asm.inputs {
            // The input of a `+` operand is its output, whose address must be worked out only once.
            let value = match asm.outputs.iter().position(|&(_, target)| target == input) {
                Some(output) => self.load(places[output], self.unit[input].ty),
                None => self.value(input),
            };
            inputs.extend(value);
        }
        self.body.loc = asm.loc;
        // An empty statement is a request to an optimiser, which changes no value.
        if asm.template.trim().is_empty() {
            let tied = asm
                .inputs
                .iter()
                .zip(inputs)
                .filter_map(|((name, _), value)| Some((name.parse::<usize>().ok()?, value)));
            return tied.for_each(|(output, value)| self.store(places[output], &[value]));
        } else if !self.rules.inline_ptx {
            return self.errors.push((asm.loc, "an asm statement holds PTX, which only an NVIDIA GPU runs".into()));
        }
        let outputs: Vec<_> = asm
            .outputs
            .iter()
            .map(|(name, target)| (name.clone(), self.unit.types.ir(self.unit[*target].ty)))
            .collect();
        let types: Vec<_> = outputs.iter().map(|output| output.1).collect();
        let id = self.module.asms.push(ir::Asm {
            template: asm.template.clone(),
            outputs,
            inputs: asm.inputs.iter().map(|input| input.0.clone()).collect(),
            volatile: asm.volatile,
            clobbers_memory: asm.clobbers_memory,
        });
        let instruction = self.emit(Op::Asm(id), ir::Type::VOID, &inputs);
        let results: Components =
            (0..).zip(types).map(|(at, ty)| self.emit(Op::Result(at), ty, &[instruction])).collect();
        places.into_iter().zip(results).for_each(|(place, value)| self.store(place, &[value]));
    }
}
