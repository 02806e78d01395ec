//! The words before a declarator: storage class, type and qualifiers.

use ochre_ir::{ImageAccess, Space};

use super::Parser;
use super::attribute::Attributes;
use crate::check::{Meaning, StorageClass};
use crate::diagnostics::Result;
use crate::lexer::{Class, Token};
use crate::source::Loc;
use crate::symbol::{Symbol, sym};
use crate::types::{Qualifiers, Scalar, Type, TypeKind, space_name};

pub struct Specifiers {
    pub ty: Type,
    pub storage: StorageClass,
    pub is_inline: bool,
    /// `__auto_type`: the initializer decides.
    pub is_inferred: bool,
    pub attributes: Attributes,
}

/// The keywords of an arithmetic type that have been seen.
#[derive(Default)]
struct Words {
    signed: Option<bool>,
    size: Option<Scalar>,
    base: Option<Type>,
}

fn space_of(symbol: Symbol) -> Option<Space> {
    match symbol {
        sym::GLOBAL => Some(Space::Global),
        sym::LOCAL => Some(Space::Local),
        sym::CONSTANT => Some(Space::Constant),
        sym::PRIVATE => Some(Space::Private),
        sym::GENERIC => Some(Space::Generic),
        _ => None,
    }
}

fn plain_type(symbol: Symbol) -> Option<Type> {
    Some(match symbol {
        sym::VOID => Type::VOID,
        sym::BOOL => Type::BOOL,
        sym::CHAR => Scalar::Char.into(),
        sym::INT => Type::INT,
        sym::HALF => Scalar::Half.into(),
        sym::FLOAT => Scalar::Float.into(),
        sym::DOUBLE => Scalar::Double.into(),
        _ => return None,
    })
}

impl Parser<'_> {
    /// The token `count` places ahead, with `typeof`, `asm` and `generic` as keywords unless the program declares them.
    pub(super) fn keyword_ahead(&mut self, count: usize) -> Symbol {
        let symbol = self.ahead(count).symbol;
        let next = self.ahead(count + 1);
        let keyword = match symbol {
            sym::PLAIN_TYPEOF if next.symbol == sym::L_PAREN => sym::TYPEOF,
            sym::PLAIN_ASM if matches!(next.symbol, sym::L_PAREN | sym::VOLATILE | sym::INLINE) => sym::ASM,
            sym::PLAIN_GENERIC if next.class == Class::Identifier || next.symbol == sym::STAR => sym::GENERIC,
            _ => return symbol,
        };
        if matches!(self.check.meaning(symbol), Meaning::Unknown) { keyword } else { symbol }
    }

    /// Whether the token `count` places ahead starts a declaration or a type.
    pub(super) fn starts_type(&mut self, count: usize) -> bool {
        let token = self.ahead(count);
        token.class == Class::Identifier
            && match self.keyword_ahead(count) {
                sym::SHORT | sym::LONG | sym::SIGNED | sym::UNSIGNED | sym::STRUCT | sym::UNION | sym::ENUM => true,
                sym::TYPEDEF | sym::EXTERN | sym::STATIC | sym::AUTO | sym::REGISTER | sym::INLINE | sym::KERNEL => {
                    true
                }
                sym::CONST | sym::VOLATILE | sym::RESTRICT | sym::READ_ONLY | sym::WRITE_ONLY | sym::READ_WRITE => true,
                sym::ATTRIBUTE | sym::TYPEOF | sym::AUTO_TYPE | sym::ALIGNAS | sym::NORETURN => true,
                symbol if symbol.is_keyword() => space_of(symbol).is_some() || plain_type(symbol).is_some(),
                symbol => matches!(self.check.meaning(symbol), Meaning::Type(_)) || self.at_pipe(count),
            }
    }

    /// Whether the token `count` places ahead is the keyword `pipe`, which a program may also declare as a name.
    fn at_pipe(&mut self, count: usize) -> bool {
        self.ahead(count).symbol == sym::PLAIN_PIPE
            && self.ahead(count + 1).class == Class::Identifier
            && matches!(self.check.meaning(sym::PLAIN_PIPE), Meaning::Unknown)
    }

    /// Whether an unknown name comes next, and what follows shows that it was meant as a type.
    pub(super) fn at_unknown_type(&mut self) -> bool {
        let token = self.peek();
        if !Self::is_name(token) || !matches!(self.check.meaning(token.symbol), Meaning::Unknown | Meaning::Invalid) {
            return false;
        }
        let stars = (1..).take_while(|&count| self.ahead(count).symbol == sym::STAR).count();
        self.ahead(1 + stars).class == Class::Identifier && self.keyword_ahead(0) == token.symbol
    }

    /// Reads one qualifier, if one comes next.
    pub(super) fn qualifier(&mut self, into: &mut Qualifiers) -> bool {
        match self.keyword_ahead(0) {
            sym::CONST => into.is_const = true,
            sym::VOLATILE => into.is_volatile = true,
            sym::RESTRICT => into.is_restrict = true,
            symbol => {
                let Some(space) = space_of(symbol) else { return false };
                let loc = self.peek().loc;
                if let Some(other) = into.space.replace(space).filter(|&other| other != space) {
                    self.check
                        .error(loc, format!("a type cannot be both {} and {}", space_name(other), space_name(space)));
                } else if space == Space::Generic && !self.check.unit.dialect.generic_space {
                    self.check.error(loc, "the generic address space needs the option -cl-std=CL3.0");
                }
            }
        }
        self.next();
        true
    }

    pub(super) fn specifiers(&mut self) -> Result<Specifiers> {
        let loc = self.peek().loc;
        self.specifiers_or_inferred().inspect(|specifiers| self.refuse_inferred(specifiers, loc))
    }

    pub(super) fn specifiers_or_inferred(&mut self) -> Result<Specifiers> {
        self.nested(Self::read_specifiers)
    }

    pub(super) fn refuse_inferred(&mut self, specifiers: &Specifiers, loc: Loc) {
        if specifiers.is_inferred {
            self.check.error(loc, "only a variable with an initializer can take its type by __auto_type");
        }
    }

    fn read_specifiers(&mut self) -> Result<Specifiers> {
        let first = self.peek();
        let mut out = Specifiers {
            ty: Type::ERROR,
            storage: StorageClass::None,
            is_inline: false,
            is_inferred: false,
            attributes: Attributes::default(),
        };
        let (mut words, mut qualifiers, mut access) = (Words::default(), Qualifiers::default(), None);
        let mut pipe = None;
        while self.peek().class == Class::Identifier {
            let token = self.peek();
            if self.qualifier(&mut qualifiers) {
                continue;
            }
            let has_type = words.base.is_some() || words.size.is_some() || words.signed.is_some();
            if has_type && self.lacks_semicolon() {
                break;
            }
            let symbol = self.keyword_ahead(0);
            let base = match symbol {
                sym::STRUCT | sym::UNION => self.record()?,
                sym::ENUM => self.enumeration()?,
                sym::TYPEOF => {
                    self.next();
                    self.type_or_expression()?
                }
                sym::ATTRIBUTE => {
                    self.attributes(&mut out.attributes)?;
                    continue;
                }
                sym::ALIGNAS => {
                    self.alignas(&mut out.attributes)?;
                    continue;
                }
                _ if symbol.is_keyword() => {
                    let base = plain_type(symbol).or((symbol == sym::AUTO_TYPE).then_some(Type::ERROR));
                    out.is_inferred |= symbol == sym::AUTO_TYPE;
                    if base.is_none() && !self.modifier(token, &mut out, &mut words, &mut access) {
                        break;
                    }
                    self.next();
                    let Some(base) = base else { continue };
                    base
                }
                _ if has_type => break,
                _ if self.at_pipe(0) => {
                    pipe = Some(self.next().loc);
                    continue;
                }
                _ => match self.check.meaning(symbol) {
                    Meaning::Type(ty) => {
                        self.next();
                        ty
                    }
                    meaning if self.at_unknown_type() || self.ahead(1).symbol == sym::STAR => {
                        if !matches!(meaning, Meaning::Invalid) {
                            self.check.unknown_name(symbol, "type", token.loc);
                        }
                        self.next();
                        if self.starts_type(0) && !matches!(self.peek().symbol, sym::CONST | sym::GLOBAL) {
                            continue;
                        }
                        Type::ERROR
                    }
                    _ => break,
                },
            };
            if words.base.replace(base).is_some_and(|earlier| !earlier.is_error()) {
                self.check.error(token.loc, "a declaration names two types");
            }
        }
        let mut ty = self.base_type(words, first, self.peek().loc != first.loc)?;
        if let (Some(a), Some(b)) = (ty.qualifiers.space, qualifiers.space)
            && a != b
            && a != Space::Private
        {
            self.check.error(first.loc, format!("a type cannot be both {} and {}", space_name(a), space_name(b)));
        }
        if let Some(loc) = pipe {
            ty = self.check.pipe_type(ty, loc);
        }
        match (&mut ty.kind, access) {
            (TypeKind::Pipe(..), Some(ImageAccess::ReadWrite)) => {
                self.check.error(first.loc, "a pipe is read_only or write_only, and cannot be read_write");
            }
            (TypeKind::Image(_, slot) | TypeKind::Pipe(_, slot), Some(access)) => *slot = access,
            (TypeKind::Error, _) | (_, None) => {}
            _ => {
                let label = "a buffer that is only read is 'global const'";
                self.check.error(first.loc, "only an image can be read_only, write_only or read_write").label(label);
            }
        }
        out.ty = self.apply_vector_size(ty.qualified(qualifiers), &mut out.attributes);
        Ok(out)
    }

    /// After a struct, union or enum: whether its definition has just ended, and another declaration starts.
    pub(super) fn lacks_semicolon(&self) -> bool {
        let symbol = self.peek().symbol;
        let starts_another = matches!(symbol, sym::KERNEL | sym::STRUCT | sym::UNION | sym::ENUM | sym::INLINE);
        (starts_another || plain_type(symbol).is_some())
            && self.tokens[self.at.saturating_sub(1)].symbol == sym::R_BRACE
    }

    /// Takes note of a keyword that is neither a whole type nor a qualifier; gives false if it is no specifier.
    fn modifier(
        &mut self,
        token: Token,
        out: &mut Specifiers,
        words: &mut Words,
        access: &mut Option<ImageAccess>,
    ) -> bool {
        let mut set_storage =
            |class| ![StorageClass::None, class].contains(&std::mem::replace(&mut out.storage, class));
        let mut set_access = |new| access.replace(new).is_some_and(|old| old != new);
        if matches!(token.symbol, sym::AUTO | sym::REGISTER) {
            self.check.leniency(token.loc, "'auto' and 'register'", "leave it out");
        } else if token.symbol == sym::LONG && words.size == Some(Scalar::Long) {
            self.check.leniency(token.loc, "'long long', or give it 128 bits", "write 'long'");
        }
        let conflicts = match token.symbol {
            sym::TYPEDEF => set_storage(StorageClass::Typedef),
            sym::EXTERN => set_storage(StorageClass::Extern),
            sym::STATIC => set_storage(StorageClass::Static),
            sym::READ_ONLY => set_access(ImageAccess::ReadOnly),
            sym::WRITE_ONLY => set_access(ImageAccess::WriteOnly),
            sym::READ_WRITE => set_access(ImageAccess::ReadWrite),
            sym::SIGNED => words.signed.replace(true) == Some(false),
            sym::UNSIGNED => words.signed.replace(false) == Some(true),
            sym::SHORT => words.size.replace(Scalar::Short).is_some(),
            sym::LONG => words.size.replace(Scalar::Long) == Some(Scalar::Short),
            sym::INLINE | sym::KERNEL | sym::AUTO | sym::REGISTER | sym::NORETURN | sym::EXTENSION => {
                out.is_inline |= token.symbol == sym::INLINE;
                out.attributes.traits.is_kernel |= token.symbol == sym::KERNEL;
                false
            }
            _ => return false,
        };
        if conflicts {
            let message = format!("'{}' contradicts an earlier word", self.check.unit.names.text(token.symbol));
            self.check.error(token.loc, message);
        }
        true
    }

    fn base_type(&mut self, words: Words, first: Token, has_words: bool) -> Result<Type> {
        let ty = match words {
            Words { signed: None, size: None, base: Some(base) } => base,
            Words { signed: None, size: None, base: None } if has_words && Self::is_name(self.peek()) => {
                let message =
                    format!("'{}' is declared without a type", self.check.unit.names.text(self.peek().symbol));
                self.check.diagnostics.warning(self.peek().loc, message).label("it is taken as 'int'");
                Type::INT
            }
            Words { signed: None, size: None, base: None } => return self.expected("a type"),
            Words { signed, size, base } => match (base.unwrap_or(Type::INT).as_scalar(), size) {
                (Some(Scalar::Int), Some(scalar)) | (Some(scalar @ (Scalar::Int | Scalar::Char)), None) => {
                    Scalar::integer(scalar.size(), signed != Some(false)).into()
                }
                (Some(Scalar::Double), Some(Scalar::Long)) if signed.is_none() => {
                    self.check.leniency(first.loc, "'long double'", "write 'double'");
                    Scalar::Double.into()
                }
                _ => {
                    self.check.error(first.loc, "these words make no type of OpenCL C");
                    Type::ERROR
                }
            },
        };
        if matches!(ty.kind, TypeKind::Number(Scalar::Double, _)) && !self.check.unit.dialect.double {
            self.check.error(first.loc, "this device has no double precision (cl_khr_fp64)");
        }
        Ok(ty)
    }

    fn alignas(&mut self, into: &mut Attributes) -> Result<()> {
        let (keyword, open) = (self.next(), self.expect(sym::L_PAREN)?);
        let align = if self.starts_type(0) {
            let ty = self.type_name()?;
            Some(self.check.unit.types.align(ty).into())
        } else {
            let value = self.conditional()?;
            self.check.integer(value, "an alignment")
        };
        if let Some(align) = align.filter(|&align| align != 0) {
            self.request_alignment(align, keyword, into);
        }
        self.close(sym::R_PAREN, open)
    }

    /// The operand of `typeof`: a type or an expression in parentheses.
    fn type_or_expression(&mut self) -> Result<Type> {
        let open = self.expect(sym::L_PAREN)?;
        let mut ty = if self.starts_type(0) {
            self.type_name()?
        } else {
            let operand = self.unless_run(true, Self::expression)?;
            // A copy of an object is not in the object's memory.
            let ty = self.check.ty(operand);
            Type { qualifiers: Qualifiers { space: None, ..ty.qualifiers }, ..ty }
        };
        if let (Some(element), TypeKind::Array(_, length)) = (self.check.unit.types.element(ty), ty.kind) {
            ty = self.check.unit.types.array_of(Type { qualifiers: ty.qualifiers, ..element }, length);
        }
        self.close(sym::R_PAREN, open)?;
        Ok(ty)
    }
}
