//! Constants: their specialization, the operations on them, and their bytes in an initializer.

use std::rc::Rc;

use ochre_ir::launch::sampler;
use ochre_ir::{self as ir, Binary, Cast, GlobalId, Initializer, Relocation, Space, Value, eval};
use rustc_hash::FxHashMap;
use spirv::{Op, SamplerAddressingMode, SamplerFilterMode};

use crate::Result;
use crate::body::Body;
use crate::types::{Class, Declared, Ty, Type};
use crate::unit::{Item, Translator};
use crate::words::{Id, Instruction};

/// The most bytes that a module's constant memory and initialised variables may have together.
const BYTE_LIMIT: u64 = 1 << 28;
/// Constants share their parts, so a few words can describe very many. This bounds the work on them.
const STEP_LIMIT: u64 = 1 << 25;

/// A value whose type is known from where it is used.
#[derive(Clone)]
pub enum Constant {
    Zero,
    Undefined,
    Bits(u64),
    /// So many bytes into a variable.
    Address(GlobalId, i64),
    /// The members, elements or components.
    Composite(Vec<Rc<Constant>>),
    /// An operation on addresses, which is done where it is used: its opcode and operands.
    Deferred(Op, Vec<u32>),
}

/// What has been spent on constants.
#[derive(Default)]
pub struct Budget {
    bytes: u64,
    steps: u64,
}

impl Budget {
    pub fn spend(&mut self, steps: u64) -> Result<()> {
        self.steps = self.steps.saturating_add(steps);
        require!(self.steps <= STEP_LIMIT, "the module's constants have too many parts");
        Ok(())
    }
}

impl Constant {
    /// A member, element or component. The index is in range.
    pub fn member(self: &Rc<Self>, index: u64) -> Result<Rc<Constant>> {
        match &**self {
            Constant::Composite(members) if index < members.len() as u64 => Ok(Rc::clone(&members[index as usize])),
            Constant::Zero | Constant::Undefined => Ok(Rc::clone(self)),
            _ => bail!("the parts of a constant that depends on an address are not known"),
        }
    }
}

impl Translator<'_> {
    pub fn constant(&self, id: Id) -> Result<(Ty, Rc<Constant>)> {
        match self.items.get(&id) {
            Some(Item::Constant(ty, constant)) => Ok((Rc::clone(ty), Rc::clone(constant))),
            _ => bail!("%{id} is not a constant that has been declared"),
        }
    }

    /// A constant that has to be of this type.
    pub fn constant_of(&self, id: Id, wanted: &Type) -> Result<Rc<Constant>> {
        let (ty, constant) = self.constant(id)?;
        require!(is_alike(&ty, wanted), "%{id} has the type {ty}, not {wanted}");
        Ok(constant)
    }

    /// The value of an integer constant.
    pub fn integer(&self, id: Id) -> Result<u64> {
        let (ty, constant) = self.constant(id)?;
        match (ty.numbers(Class::Integer)?.1, &*constant) {
            (1, Constant::Bits(bits)) => Ok(*bits),
            (1, Constant::Zero) => Ok(0),
            _ => bail!("%{id} is not an integer whose value is known"),
        }
    }

    pub fn declare_constant(&mut self, mut operands: Instruction) -> Result<()> {
        let (ty, id) = (self.ty(operands.word()?)?, operands.word()?);
        let spec_id = self.outline.decorations(id).spec_id;
        let given = self.options.constants.iter().find(|constant| Some(constant.0) == spec_id).map(|it| it.1);
        let constant = match (operands.op, &ty.kind) {
            (Op::Undef, _) => Constant::Undefined,
            (Op::ConstantNull, _) => Constant::Zero,
            (op @ (Op::ConstantTrue | Op::ConstantFalse), Declared::Number(ir::Type::BOOL, 1)) => {
                Constant::Bits((op == Op::ConstantTrue).into())
            }
            (op @ (Op::SpecConstantTrue | Op::SpecConstantFalse), Declared::Number(ir::Type::BOOL, 1)) => {
                Constant::Bits(given.map_or(op == Op::SpecConstantTrue, |bits| bits != 0).into())
            }
            (op @ (Op::Constant | Op::SpecConstant), &Declared::Number(scalar, 1)) if scalar != ir::Type::BOOL => {
                let default = operands.literal(scalar)?;
                let mask = ty.odd_bits.map_or(scalar.mask(), |bits| (1 << bits) - 1);
                Constant::Bits(given.filter(|_| op == Op::SpecConstant).unwrap_or(default) & mask)
            }
            (Op::ConstantComposite | Op::SpecConstantComposite, _) => {
                let (given, wanted) = (operands.rest.len() as u64, ty.count()?);
                require!(given == wanted, "{ty} has {wanted} constituents, not {given}");
                let member = |(index, &id)| self.constant_of(id, &ty.member(index)?.0);
                let members: Vec<_> = (0..).zip(operands.rest).map(member).collect::<Result<_>>()?;
                let is_undefined = members.iter().all(|member| matches!(**member, Constant::Undefined));
                if is_undefined { Constant::Undefined } else { Constant::Composite(members) }
            }
            (Op::ConstantSampler, Declared::Sampler) => Constant::Bits(sampler_bits(&mut operands)?.into()),
            (Op::SpecConstantOp, _) => {
                operands.op = operands.named("opcode", Op::from_u32)?;
                let constant = self.operate(&ty, id, operands)?;
                return self.define(id, Item::Constant(ty, constant));
            }
            _ => bail!("this instruction makes no constant of type {ty}"),
        };
        self.define(id, Item::Constant(ty, Rc::new(constant)))
    }

    /// The value of an `OpSpecConstantOp`.
    fn operate(&mut self, ty: &Ty, id: Id, mut operands: Instruction) -> Result<Rc<Constant>> {
        match operands.op {
            Op::CompositeExtract => {
                let (mut inner, mut constant) = self.constant(operands.word()?)?;
                for &index in operands.rest {
                    inner = inner.member(index.into())?.0;
                    constant = constant.member(index.into())?;
                }
                require!(is_alike(&inner, ty), "the member has the type {inner}, not {ty}");
                Ok(constant)
            }
            Op::CompositeInsert => {
                let (object, whole) = (operands.word()?, self.constant_of(operands.word()?, ty)?);
                self.insert(ty, &whole, operands.rest, object)
            }
            Op::Select if ty.is_aggregate() => {
                let condition = self.constant_of(operands.word()?, &Type::number(ir::Type::BOOL, 1))?;
                require!(!matches!(*condition, Constant::Deferred(..)), "the condition depends on an address");
                let (yes, no) = (operands.word()?, operands.word()?);
                self.constant_of(if matches!(*condition, Constant::Bits(1)) { yes } else { no }, ty)
            }
            op => {
                require!(!ty.is_aggregate() && is_foldable(op), "OpSpecConstantOp cannot do Op{op:?}");
                let (function, results) = Body::scratch(self, ty, id, operands)?;
                let deferred = || Constant::Deferred(op, operands.rest.to_vec());
                Ok(Rc::new(self.evaluate(&function, &results).unwrap_or_else(deferred)))
            }
        }
    }

    fn insert(&mut self, ty: &Ty, whole: &Rc<Constant>, path: &[u32], object: Id) -> Result<Rc<Constant>> {
        let Some((&index, path)) = path.split_first() else { return self.constant_of(object, ty) };
        let (member, _) = ty.member(index.into())?;
        self.budget.spend(ty.count()?.saturating_mul(8))?;
        let mut members = (0..ty.count()?).map(|at| whole.member(at)).collect::<Result<Vec<_>>>()?;
        members[index as usize] = self.insert(&member, &members[index as usize], path, object)?;
        Ok(Rc::new(Constant::Composite(members)))
    }

    /// Runs a function of one block. Gives `None` if a result depends on the bits of an address.
    fn evaluate(&self, function: &ir::Function, results: &[Value]) -> Option<Constant> {
        use Constant::{Address, Bits};
        let mut known = FxHashMap::default();
        let get = |known: &FxHashMap<Value, Constant>, value: Value| match function[value].op {
            ir::Op::Const(bits) => Some(Bits(bits)),
            ir::Op::Undef => Some(Bits(0)),
            _ => known.get(&value).cloned(),
        };
        for &value in &function[ir::Function::ENTRY].body {
            let data = &function[value];
            let args = data.args.iter().map(|&arg| get(&known, arg)).collect::<Option<Vec<_>>>()?;
            let result = match (data.op, &args[..]) {
                (ir::Op::GlobalAddr(global), _) => Address(global, 0),
                (ir::Op::PtrAdd | ir::Op::Binary(Binary::Add), &[Address(global, offset), Bits(step)]) => {
                    Address(global, offset.wrapping_add(step as i64))
                }
                (ir::Op::PtrAdd, &[Bits(address), Bits(step)]) => Bits(address.wrapping_add(step)),
                (ir::Op::Cast(Cast::Space), [same @ (Address(..) | Bits(0))]) => same.clone(),
                // A device may give an address in local memory other bits in the generic space.
                (ir::Op::Cast(Cast::PtrToInt | Cast::IntToPtr), [same @ Address(global, _)]) => {
                    (self.module.globals[*global].space != Space::Local).then(|| same.clone())?
                }
                (ir::Op::Cast(Cast::Space), _) => return None,
                (ir::Op::Select, [Bits(condition), yes, no]) => if *condition != 0 { yes } else { no }.clone(),
                _ => {
                    let bits = args.iter().map(|arg| if let Bits(bits) = arg { Some(*bits) } else { None });
                    let bits = bits.collect::<Option<Vec<_>>>()?;
                    Bits(eval::op(data.op, data.ty, function.ty(*data.args.first()?), &bits)?)
                }
            };
            known.insert(value, result);
        }
        match results {
            [scalar] => get(&known, *scalar),
            _ => results.iter().map(|&it| get(&known, it).map(Rc::new)).collect::<Option<_>>().map(Constant::Composite),
        }
    }

    /// The first value of an object in this space.
    pub fn initializer(&mut self, ty: &Type, constant: &Constant, space: Space) -> Result<Initializer> {
        if space == Space::Constant || !matches!(constant, Constant::Zero) {
            self.budget.bytes += ty.layout()?.size;
            require!(self.budget.bytes <= BYTE_LIMIT, "constants and initializers take more than {BYTE_LIMIT} bytes");
        }
        let mut initializer = Initializer::default();
        self.write(&mut initializer, 0, ty, constant)?;
        Ok(initializer)
    }

    fn write(&mut self, out: &mut Initializer, offset: u64, ty: &Type, constant: &Constant) -> Result<()> {
        self.budget.spend(1)?;
        match *constant {
            Constant::Zero | Constant::Undefined | Constant::Bits(0) => {}
            Constant::Bits(bits) => {
                out.bytes.resize(offset as usize, 0);
                out.bytes.extend(bits.to_le_bytes().into_iter().take(ty.layout()?.size as usize));
            }
            Constant::Address(target, addend) => {
                let is_local = self.module.globals[target].space == Space::Local;
                require!(!is_local, "an initializer cannot hold the address of a Workgroup variable");
                self.budget.spend(8)?;
                out.pointers.push(Relocation { offset, target, addend });
            }
            Constant::Composite(ref members) => {
                for (index, member) in (0..).zip(members) {
                    let (inner, further) = ty.member(index)?;
                    self.write(out, offset + further, &inner, member)?;
                }
            }
            Constant::Deferred(op, _) => bail!("an initializer cannot hold the result of Op{op:?} on an address"),
        }
        Ok(())
    }
}

/// Whether the constants of two types have the same tree. Only arrays are declared twice by producers.
fn is_alike(a: &Type, b: &Type) -> bool {
    match (&a.kind, &b.kind) {
        (Declared::Array(a, m), Declared::Array(b, n)) => m == n && is_alike(a, b),
        _ if a.is_aggregate() || b.is_aggregate() => a.id == b.id,
        _ => a.fits(b),
    }
}

/// Whether an opcode is one of the access chains, conversions, arithmetic, comparisons or bit operations.
fn is_foldable(op: Op) -> bool {
    let ranges = [(Op::ConvertFToU, Op::FMod), (Op::LogicalEqual, Op::Not)];
    ranges.iter().any(|&(first, last)| (first as u32..=last as u32).contains(&(op as u32)))
        || matches!(op, Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain | Op::InBoundsPtrAccessChain)
        || matches!(op, Op::VectorShuffle | Op::PtrEqual | Op::PtrNotEqual)
}

fn sampler_bits(operands: &mut Instruction) -> Result<u32> {
    let addressing = match operands.named("addressing mode", SamplerAddressingMode::from_u32)? {
        SamplerAddressingMode::None => sampler::ADDRESS_NONE,
        SamplerAddressingMode::ClampToEdge => sampler::ADDRESS_CLAMP_TO_EDGE,
        SamplerAddressingMode::Clamp => sampler::ADDRESS_CLAMP,
        SamplerAddressingMode::Repeat => sampler::ADDRESS_REPEAT,
        SamplerAddressingMode::RepeatMirrored => sampler::ADDRESS_MIRRORED_REPEAT,
    };
    let coordinates = if operands.word()? != 0 { sampler::NORMALIZED_COORDS } else { 0 };
    let filter = match operands.named("filter mode", SamplerFilterMode::from_u32)? {
        SamplerFilterMode::Nearest => sampler::FILTER_NEAREST,
        SamplerFilterMode::Linear => sampler::FILTER_LINEAR,
    };
    Ok(addressing | coordinates | filter)
}
