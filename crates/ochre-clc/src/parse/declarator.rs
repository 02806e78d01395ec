//! Declarators: the pointers, arrays and parameter lists around a name.

use smallvec::SmallVec;

use super::Parser;
use super::attribute::Attributes;
use crate::check::Meaning;
use crate::diagnostics::Result;
use crate::source::Loc;
use crate::symbol::{Symbol, sym};
use crate::tree::Storage;
use crate::types::{Parameter, Qualifiers, SIZE_LIMIT, Signature, SignatureId, Type, TypeKind};

/// How many pointers and dimensions one declarator may have.
const DERIVATION_LIMIT: usize = 256;

#[derive(Clone, Copy)]
pub struct Declarator {
    /// `sym::EMPTY` if it has none.
    pub name: Symbol,
    pub ty: Type,
    pub loc: Loc,
}

#[derive(Clone, Copy)]
enum Derivation {
    Pointer(Qualifiers),
    Block(Qualifiers),
    Array(Option<u32>),
    /// Its result is still to be filled in.
    Function(SignatureId),
}

/// From the name outwards.
type Derivations = SmallVec<[(Derivation, Loc); 4]>;

impl Parser<'_> {
    pub(super) fn type_name(&mut self) -> Result<Type> {
        let mut specifiers = self.specifiers()?;
        let declarator = self.declarator(specifiers.ty, &mut specifiers.attributes)?;
        if declarator.name != sym::EMPTY {
            self.check.error(declarator.loc, "expected a type alone, without a name");
        }
        Ok(declarator.ty)
    }

    /// Reads a declarator, whose name may be missing, and the attributes within and after it.
    pub(super) fn declarator(&mut self, base: Type, attributes: &mut Attributes) -> Result<Declarator> {
        let mut declarator = Declarator { name: sym::EMPTY, ty: base, loc: self.peek().loc };
        let mut derivations = Derivations::new();
        self.derivations(&mut declarator, &mut derivations, attributes)?;
        self.attributes(attributes)?;
        declarator.ty = self.apply_vector_size(base, attributes);
        if derivations.len() > DERIVATION_LIMIT {
            self.check
                .error(declarator.loc, format!("a type has more than {DERIVATION_LIMIT} pointers and dimensions"));
            return Ok(Declarator { ty: Type::ERROR, ..declarator });
        }
        for &(derivation, loc) in derivations.iter().rev() {
            declarator.ty = self.derive(declarator.ty, derivation, loc);
        }
        Ok(declarator)
    }

    fn derivations(
        &mut self,
        declarator: &mut Declarator,
        out: &mut Derivations,
        attributes: &mut Attributes,
    ) -> Result<()> {
        let mut pointers = Derivations::new();
        self.attributes(attributes)?;
        while self.is(sym::STAR) || self.is(sym::CARET) {
            let (star, mut qualifiers) = (self.next(), Qualifiers::default());
            while self.qualifier(&mut qualifiers) || self.is(sym::ATTRIBUTE) {
                self.attributes(attributes)?;
            }
            let derivation = if star.symbol == sym::STAR { Derivation::Pointer } else { Derivation::Block };
            pointers.push((derivation(qualifiers), star.loc));
        }
        if self.is(sym::AMP) {
            self.check.error(self.peek().loc, "OpenCL C has no references").label("use a pointer");
            self.next();
            declarator.ty = Type::ERROR;
        }
        if Self::is_name(self.peek()) {
            let name = self.next();
            (declarator.name, declarator.loc) = (name.symbol, name.loc);
        } else if self.is(sym::L_PAREN) && self.ahead(1).symbol != sym::R_PAREN && !self.starts_type(1) {
            let open = self.next();
            self.nested(|this| this.derivations(declarator, out, attributes))?;
            self.close(sym::R_PAREN, open)?;
        }
        loop {
            let loc = self.peek().loc;
            let derivation = match self.peek().symbol {
                sym::L_BRACKET => Derivation::Array(self.array_length()?),
                sym::L_PAREN => Derivation::Function(self.nested(|this| this.scoped(Self::parameters))?),
                _ => break,
            };
            out.push((derivation, loc));
        }
        out.extend(pointers.into_iter().rev());
        Ok(())
    }

    fn derive(&mut self, ty: Type, derivation: Derivation, loc: Loc) -> Type {
        let types = &mut self.check.unit.types;
        let problem = match (derivation, ty.kind) {
            (Derivation::Function(signature), _) => {
                types.signatures[signature].result = ty;
                return Type::of(TypeKind::Function(signature));
            }
            (_, TypeKind::Error) => return ty,
            (Derivation::Block(qualifiers), TypeKind::Function(signature)) => {
                return self.check.block_type(signature, loc).qualified(qualifiers);
            }
            (Derivation::Block(_), _) => "a block is declared with its parameters, as in 'int (^name)(void)'".into(),
            (Derivation::Pointer(_), TypeKind::Function(_)) => "OpenCL C has no pointers to functions".into(),
            (_, TypeKind::Image(..) | TypeKind::Sampler | TypeKind::Pipe(..) | TypeKind::Block(_)) => {
                format!("there are no arrays of, or pointers to, {}", self.check.show(ty))
            }
            (Derivation::Pointer(qualifiers), _) => return self.check.pointer_to(ty).qualified(qualifiers),
            (Derivation::Array(_), _) if !types.is_complete(ty) => {
                format!("an array's elements have the type {}, whose size is not known", self.check.show(ty))
            }
            (Derivation::Array(length), _) => {
                let array = types.array_of(ty, length);
                if types.size(array) <= SIZE_LIMIT {
                    return array;
                }
                format!("this array is larger than {SIZE_LIMIT} bytes")
            }
        };
        self.check.error(loc, problem);
        Type::ERROR
    }

    fn array_length(&mut self) -> Result<Option<u32>> {
        let open = self.next();
        while self.eat(sym::STATIC) || self.qualifier(&mut Qualifiers::default()) {}
        if self.eat(sym::R_BRACKET) {
            return Ok(None);
        }
        let length = self.constant_expression()?;
        self.close(sym::R_BRACKET, open)?;
        let loc = self.check.loc(length);
        let value = match self.check.try_integer(length) {
            None if self.check.ty(length).as_integer().is_some() => {
                let advice = "set it with the option -D, or pass a local buffer as an argument of the kernel";
                self.check.error(loc, "an array's length must be a constant").label(advice);
                None
            }
            None => self.check.integer(length, "an array's length"),
            value => value,
        };
        let checked = value.map(|value| u32::try_from(value).map_err(|_| value)).unwrap_or(Ok(1));
        Ok(Some(checked.unwrap_or_else(|value| {
            self.check.error(loc, format!("an array cannot have the length {value}"));
            1
        })))
    }

    pub(super) fn parameters(&mut self) -> Result<SignatureId> {
        let open = self.next();
        let mut signature = Signature { result: Type::VOID, params: Vec::new(), variadic: false };
        let mut more = !self.is(sym::R_PAREN);
        while more {
            if self.eat(sym::ELLIPSIS) {
                signature.variadic = true;
                break;
            }
            let mut specifiers = self.specifiers()?;
            let Declarator { name, ty, loc } = self.declarator(specifiers.ty, &mut specifiers.attributes)?;
            more = self.eat(sym::COMMA);
            if ty.is_void() && name == sym::EMPTY && signature.params.is_empty() && !more {
                break;
            }
            let ty = self.check.parameter_type(ty, loc);
            if name != sym::EMPTY {
                // Later parameters may ask for its type or size.
                let variable = self.check.add_variable(name, ty, loc, Storage::Automatic(None));
                self.check.bind_new(name, Meaning::Variable(variable), loc);
            }
            signature.params.push(Parameter { name, ty, loc, or_scalar: specifiers.attributes.or_scalar });
        }
        self.close(sym::R_PAREN, open)?;
        Ok(self.check.unit.types.signatures.push(signature))
    }
}
