//! Reads the lines of a function's body.

use std::collections::BTreeMap;

use super::parse::{PARENTHESES, Symbols};
use super::tokens::{Parsed, Tokens};
use super::{FLAGS, PLAIN_OPS, SPACES, meaning};
use crate::{Access, AsmId, AtomicOp, Binary, Block, Cast, Compare, Edge, Flags, Function, Id, Op, Order, Position};
use crate::{Scalar, Scope, Slot, SlotData, Terminator, Trait, Type, Unary, Unroll, Value, ValueData, Values, eval};

const BRACKETS: [&str; 2] = ["[", "]"];

/// Names that may be used before they are defined: each one's id, and whether its definition has been seen.
struct Names<'t, T>(BTreeMap<&'t str, (T, bool)>);

impl<'t, T: Copy> Names<'t, T> {
    fn mention(&mut self, name: &'t str, make: impl FnOnce() -> T) -> T {
        self.0.entry(name).or_insert_with(|| (make(), false)).0
    }

    fn define(&mut self, name: &'t str, make: impl FnOnce() -> T) -> Parsed<T> {
        let (id, defined) = self.0.entry(name).or_insert_with(|| (make(), false));
        if std::mem::replace(defined, true) { Err(format!("{name} is defined twice")) } else { Ok(*id) }
    }

    fn undefined(&self) -> Option<&'t str> {
        self.0.iter().find(|(_, (_, defined))| !defined).map(|(name, _)| *name)
    }
}

pub(super) struct Body<'t> {
    function: Function,
    symbols: &'t Symbols,
    values: Names<'t, Value>,
    blocks: Names<'t, Block>,
    slots: BTreeMap<&'t str, Slot>,
    /// The block that still lacks its terminator.
    open: Option<Block>,
}

impl<'t> Body<'t> {
    pub(super) fn new(function: Function, symbols: &'t Symbols) -> Body<'t> {
        let (values, blocks) = (Names(BTreeMap::new()), Names(BTreeMap::new()));
        Body { function, symbols, values, blocks, slots: BTreeMap::new(), open: None }
    }

    pub(super) fn finish(self) -> Parsed<Function> {
        if self.open.is_some() {
            return Err("the last block has no terminator".to_owned());
        }
        match self.values.undefined().or(self.blocks.undefined()) {
            Some(name) => Err(format!("@{} uses {name} and never defines it", self.function.name)),
            None => Ok(self.function),
        }
    }

    pub(super) fn line(&mut self, tokens: &mut Tokens<'t>) -> Parsed<()> {
        let Some(block) = self.open else {
            return if tokens.eat("slot") { self.slot(tokens) } else { self.label(tokens) };
        };
        match self.terminator(tokens)? {
            Some(end) => (self.function[block].end, self.open) = (end, None),
            None => {
                let value = self.instruction(tokens)?;
                self.function[block].body.push(value);
            }
        }
        Ok(())
    }

    fn slot(&mut self, tokens: &mut Tokens<'t>) -> Parsed<()> {
        let (name, size, align) = (tokens.name()?, tokens.labelled("size")?, tokens.alignment()?);
        let variable = if tokens.peek().is_empty() { name.to_owned() } else { tokens.string()? };
        let slot = self.function.slots.push(SlotData { name: variable.into(), size, align });
        self.slots.insert(name, slot).map_or(Ok(()), |_| Err(format!("{name} is defined twice")))
    }

    fn label(&mut self, tokens: &mut Tokens<'t>) -> Parsed<()> {
        let block = self.blocks.define(tokens.name()?, || self.function.add_block())?;
        if tokens.peek() == "(" {
            self.function[block].params = tokens.list(PARENTHESES, |tokens| self.definition(tokens))?;
        }
        tokens.expect(":")?;
        self.function[block].cold = tokens.eat("cold");
        if tokens.eat("unroll") {
            self.function[block].unroll = tokens.read("never, fully or a count", |word| match word {
                "never" => Some(Unroll::Never),
                "fully" => Some(Unroll::Fully),
                count => count.parse().ok().map(Unroll::By),
            })?;
        }
        self.open = Some(block);
        Ok(())
    }

    /// `name: type`
    fn definition(&mut self, tokens: &mut Tokens<'t>) -> Parsed<Value> {
        let value = self.values.define(tokens.name()?, || self.function.add_value(Op::Param, Type::VOID, &[]))?;
        tokens.expect(":")?;
        self.function[value].ty = tokens.ty()?;
        Ok(value)
    }

    fn terminator(&mut self, tokens: &mut Tokens<'t>) -> Parsed<Option<Terminator>> {
        Ok(if tokens.eat("jump") {
            Some(Terminator::Jump(self.edge(tokens)?))
        } else if tokens.eat("branch") {
            let condition = self.operand(tokens)?;
            let mut edge = || tokens.expect(",").and_then(|()| self.edge(tokens));
            Some(Terminator::Branch(condition, [edge()?, edge()?]))
        } else if tokens.eat("return") {
            Some(Terminator::Return(self.operands(tokens)?))
        } else {
            tokens.eat("unreachable").then_some(Terminator::Unreachable)
        })
    }

    fn edge(&mut self, tokens: &mut Tokens<'t>) -> Parsed<Edge> {
        let block = self.blocks.mention(tokens.name()?, || self.function.add_block());
        let args = if tokens.peek() == "(" { tokens.list(PARENTHESES, |tokens| self.operand(tokens))? } else { vec![] };
        Ok(Edge::new(block, &args))
    }

    fn instruction(&mut self, tokens: &mut Tokens<'t>) -> Parsed<Value> {
        let value = if colon_follows(*tokens) {
            let value = self.definition(tokens)?;
            tokens.expect("=")?;
            value
        } else {
            self.function.add_value(Op::Param, Type::VOID, &[])
        };
        let (op, args) = (self.operation(tokens)?, self.operands(tokens)?);
        let mut flags = Flags::NONE;
        while tokens.eat("!") {
            flags |= tokens.one_of("a flag", FLAGS)?;
        }
        self.function[value] = ValueData { op, ty: self.function.ty(value), flags, args, position: Position::NONE };
        Ok(value)
    }

    fn operands(&mut self, tokens: &mut Tokens<'t>) -> Parsed<Values> {
        let mut values = Values::new();
        while if values.is_empty() { !matches!(tokens.peek(), "" | "!") } else { tokens.eat(",") } {
            values.push(self.operand(tokens)?);
        }
        Ok(values)
    }

    fn operand(&mut self, tokens: &mut Tokens<'t>) -> Parsed<Value> {
        let is_list = tokens.peek() == "[";
        if !is_list && !colon_follows(*tokens) {
            let name = tokens.read("a value, or a constant with its type", |word| Tokens::new(word).name().ok())?;
            return Ok(self.values.mention(name, || self.function.add_value(Op::Param, Type::VOID, &[])));
        }
        let words = if is_list { tokens.list(BRACKETS, |tokens| Ok(tokens.take()))? } else { vec![tokens.take()] };
        tokens.expect(":")?;
        let ty = tokens.ty()?;
        let bits = |word: &&str| constant(ty, word).ok_or_else(|| format!("`{word}` is no value of {}", ty.lane()));
        let op = match words[..] {
            ["undef"] if !is_list => Op::Undef,
            [word] if !is_list => Op::Const(bits(&word)?),
            _ => Op::Lanes(self.function.lane_lists.push(words.iter().map(bits).collect::<Parsed<_>>()?)),
        };
        Ok(self.function.literal(op, ty))
    }

    fn operation(&mut self, tokens: &mut Tokens<'t>) -> Parsed<Op> {
        let name = tokens.name()?;
        if !tokens.eat("(") {
            let op = meaning(PLAIN_OPS, name)
                .or(Unary::from_name(name).map(Op::Unary))
                .or(Binary::from_name(name).map(Op::Binary))
                .or(Compare::from_name(name).map(Op::Compare))
                .or(Cast::from_name(name).map(Op::Cast));
            return op.ok_or_else(|| format!("no operation is `{name}` with nothing in parentheses"));
        }
        let order = |tokens: &mut Tokens| tokens.read("a memory order", Order::from_name);
        let scope = |tokens: &mut Tokens| tokens.read("a scope", Scope::from_name);
        let side = |tokens: &mut Tokens, label| tokens.expect(label).and_then(|()| access(tokens));
        let op = match name {
            "slot_addr" => Op::SlotAddr(tokens.read("a slot", |name| self.slots.get(name).copied())?),
            "global_addr" => Op::GlobalAddr(self.symbols.global(tokens)?),
            "argument" => Op::Argument(tokens.number()?),
            "kernel_index" => Op::KernelIndex(tokens.number()?),
            "in_space" => Op::InSpace(tokens.one_of("a space", SPACES)?),
            "load" => Op::Load(access(tokens)?),
            "store" => Op::Store(access(tokens)?),
            "copy" => Op::Copy { bytes: tokens.number()?, to: side(tokens, "to")?, from: side(tokens, "from")? },
            "zero" => Op::Zero { bytes: tokens.number()?, to: side(tokens, "to")? },
            "atomic" => {
                let op = tokens.read("an atomic operation", AtomicOp::from_name)?;
                Op::Atomic { op, order: order(tokens)?, scope: scope(tokens)? }
            }
            "fence" => Op::Fence { order: order(tokens)?, scope: scope(tokens)? },
            "trait" => Op::Trait(tokens.read("a trait", Trait::from_name)?),
            "filter" => Op::Filter(tokens.number()?),
            "clock" => Op::Clock(scope(tokens)?),
            "barrier" => Op::Barrier(scope(tokens)?),
            "call" => Op::Call(self.symbols.function(tokens)?),
            "asm" => Op::Asm(AsmId::from_u32(tokens.number::<u16>()?.into())),
            "result" => Op::Result(tokens.number()?),
            "shuffle" => Op::Shuffle(self.function.lane_lists.push(tokens.list(BRACKETS, Tokens::number)?.into())),
            "reduce" => Op::Reduce(tokens.read("a binary operation", Binary::from_name)?),
            "masked_load" => Op::MaskedLoad(access(tokens)?),
            "masked_store" => Op::MaskedStore(access(tokens)?),
            "gather" => Op::Gather { scale: tokens.labelled("scale")?, access: access(tokens)? },
            "scatter" => Op::Scatter { scale: tokens.labelled("scale")?, access: access(tokens)? },
            _ => Op::Id(Id::from_name(name).ok_or_else(|| format!("no operation is `{name}(...)`"))?, tokens.number()?),
        };
        tokens.expect(")")?;
        Ok(op)
    }
}

fn colon_follows(mut tokens: Tokens) -> bool {
    tokens.take();
    tokens.peek() == ":"
}

fn access(tokens: &mut Tokens) -> Parsed<Access> {
    Ok(Access {
        align_log2: tokens.alignment()?.trailing_zeros() as u8,
        volatile: tokens.eat("volatile"),
        invariant: tokens.eat("invariant"),
        streaming: tokens.eat("streaming"),
        alias_class: if tokens.eat("class") { tokens.number()? } else { 0 },
    })
}

/// Hexadecimal digits give the bits, whatever the type.
fn constant(ty: Type, word: &str) -> Option<u64> {
    if let Some(digits) = word.strip_prefix("0x") {
        return u64::from_str_radix(digits, 16).ok().filter(|&bits| bits <= ty.mask());
    }
    match ty.scalar {
        Scalar::Void => None,
        Scalar::Bool => word.parse::<bool>().ok().map(u64::from),
        Scalar::F16 | Scalar::F32 => word.parse::<f32>().ok().map(|number| eval::from_f64(ty, number.into())),
        Scalar::F64 => word.parse().ok().map(f64::to_bits),
        _ => {
            let range = -(1 << (ty.bits() - 1))..=i128::from(ty.mask());
            word.parse().ok().filter(|number| range.contains(number)).map(|number: i128| number as u64 & ty.mask())
        }
    }
}
