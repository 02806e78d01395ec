//! Structs, unions and enums.

use rustc_hash::FxHashMap;

use super::Parser;
use super::attribute::Attributes;
use super::declarator::Declarator;
use crate::check::{Meaning, Tag};
use crate::diagnostics::Result;
use crate::lexer::Token;
use crate::source::Loc;
use crate::symbol::{Symbol, sym};
use crate::types::{Field, Record, RecordId, SIZE_LIMIT, Scalar, Type, TypeKind, space_name};

/// A field before it is laid out.
struct Member {
    field: Field,
    packed: bool,
    align: Option<u64>,
}

impl Parser<'_> {
    /// Reads the keyword, attributes and tag of a struct, union or enum.
    fn tag_head(&mut self, attributes: &mut Attributes) -> Result<(Symbol, Loc)> {
        let keyword = self.next();
        self.attributes(attributes)?;
        if self.is(sym::L_BRACE) {
            Ok((sym::EMPTY, keyword.loc))
        } else {
            self.name().map(|name| (name.symbol, name.loc))
        }
    }

    fn wrong_tag(&mut self, tag: Symbol, loc: Loc, earlier: Loc, is_same_kind: bool) {
        let problem = if is_same_kind { "is defined twice" } else { "is already the tag of another kind of type" };
        let message = format!("'{}' {problem}", self.check.unit.names.text(tag));
        self.check.error(loc, message).note_at(earlier, "its first declaration");
    }

    pub(super) fn record(&mut self) -> Result<Type> {
        let is_union = self.is(sym::UNION);
        let mut attributes = Attributes::default();
        let (tag, loc) = self.tag_head(&mut attributes)?;
        let defines = self.is(sym::L_BRACE);
        let tags = &self.check.scopes.tags;
        let known = if defines || self.is(sym::SEMICOLON) { tags.here(tag) } else { tags.get(tag) };
        let reused = known.and_then(|binding| {
            let record = match binding.meaning {
                Tag::Record(record) => {
                    Some(record).filter(|&id| self.check.unit.types.records[id].is_union == is_union)
                }
                Tag::Enum(_) => None,
            };
            let usable = record.filter(|&id| !(defines && self.check.unit.types.records[id].is_defined));
            if usable.is_none() {
                self.wrong_tag(tag, loc, binding.loc, record.is_some());
            }
            usable
        });
        let id = reused.unwrap_or_else(|| {
            let id = self.check.unit.types.records.push(Record { tag, is_union, align: 1, ..Record::default() });
            if tag != sym::EMPTY {
                self.check.scopes.tags.bind(tag, Tag::Record(id), loc);
            }
            id
        });
        if defines {
            self.check.unit.types.records[id].is_defined = true;
            self.obey_pragmas();
            let open = self.next();
            let members = self.members(open)?;
            self.attributes(&mut attributes)?;
            self.lay_out(id, members, &attributes, loc);
        }
        Ok(Type::of(TypeKind::Record(id)))
    }

    fn members(&mut self, open: Token) -> Result<Vec<Member>> {
        let mut members = Vec::new();
        while !self.is(sym::R_BRACE) && !self.is_done() {
            let start = self.at;
            if self.member_declaration(&mut members).is_err() {
                self.recover(start);
            }
        }
        self.close(sym::R_BRACE, open)?;
        let mut seen = FxHashMap::default();
        for Member { field, .. } in members.iter().filter(|member| member.field.name != sym::EMPTY) {
            if let Some(earlier) = seen.insert(field.name, field.loc) {
                let message = format!("there are two members named '{}'", self.check.unit.names.text(field.name));
                self.check.error(field.loc, message).note_at(earlier, "the first");
            }
        }
        Ok(members)
    }

    fn member_declaration(&mut self, members: &mut Vec<Member>) -> Result<()> {
        if self.eat(sym::SEMICOLON) {
            return Ok(());
        } else if self.is(sym::STATIC_ASSERT) {
            return self.static_assertion();
        }
        let specifiers = self.specifiers()?;
        loop {
            let mut attributes = specifiers.attributes.clone();
            let Declarator { name, mut ty, loc } = self.declarator(specifiers.ty, &mut attributes)?;
            if self.is(sym::COLON) {
                let colon = self.next();
                self.check.error(colon.loc, "OpenCL C has no bit-fields").label("use masks and shifts");
                self.conditional()?;
            }
            let types = &self.check.unit.types;
            let is_anonymous = types.record(ty).is_some_and(|record| record.tag == sym::EMPTY) && ty.name == sym::EMPTY;
            let is_last = self.is(sym::SEMICOLON) && self.ahead(1).symbol == sym::R_BRACE;
            let problem = match (types.innermost(ty).kind, ty.qualifiers.space) {
                (TypeKind::Image(..) | TypeKind::Sampler | TypeKind::Event, _) if !self.check.unit.dialect.library => {
                    Some(format!("a member cannot have the type {}", self.check.show(ty)))
                }
                (TypeKind::Pipe(..) | TypeKind::Block(_), _) => {
                    Some(format!("a member cannot have the type {}", self.check.show(ty)))
                }
                (_, Some(space)) => {
                    Some(format!("a member cannot be {}: it is where its struct is", space_name(space)))
                }
                _ if !(types.is_complete(ty) || ty.is_array() && is_last) && name != sym::EMPTY => {
                    Some(format!("a member has the type {}, whose size is not known", self.check.show(ty)))
                }
                _ => None,
            };
            if let Some(problem) = problem {
                self.check.error(loc, problem);
                ty = Type::ERROR;
            }
            if name != sym::EMPTY || is_anonymous {
                members.push(Member {
                    field: Field { name, ty, offset: 0, loc },
                    packed: attributes.packed,
                    align: attributes.align,
                });
            }
            if !self.eat(sym::COMMA) {
                return self.semicolon();
            }
        }
    }

    fn lay_out(&mut self, id: RecordId, members: Vec<Member>, attributes: &Attributes, loc: Loc) {
        let types = &mut self.check.unit.types;
        let is_union = types.records[id].is_union;
        let (mut size, mut align, mut has_const) = (0u64, attributes.align.unwrap_or(1), false);
        let mut fields = Vec::with_capacity(members.len());
        for Member { field, packed, align: asked } in members {
            let natural = if packed || attributes.packed { 1 } else { types.align(field.ty) };
            let member_align = natural.max(asked.unwrap_or(1)).min(self.packing.limit.unwrap_or(u64::MAX));
            let offset = if is_union { 0 } else { size.next_multiple_of(member_align) };
            size = size.max(offset + types.size(field.ty)).min(2 * SIZE_LIMIT);
            align = align.max(member_align);
            has_const |=
                field.ty.qualifiers.is_const || types.record(types.innermost(field.ty)).is_some_and(|r| r.has_const);
            fields.push(Field { offset, ..field });
        }
        let padded = size.next_multiple_of(align);
        let filled = fields.iter().fold(0u64, |sum, field| sum.saturating_add(types.size(field.ty)));
        let is_unpadded = !is_union && filled == padded && fields.iter().all(|field| types.is_unpadded(field.ty));
        let record = &mut types.records[id];
        *record = Record { fields, size: padded, align, has_const, is_unpadded, is_complete: true, ..*record };
        if size > SIZE_LIMIT {
            self.check.error(loc, format!("this type is larger than {SIZE_LIMIT} bytes"));
        }
    }

    /// An enum's type is the integer type that holds its values.
    pub(super) fn enumeration(&mut self) -> Result<Type> {
        let mut attributes = Attributes::default();
        let (tag, loc) = self.tag_head(&mut attributes)?;
        let spelling = format!("enum {}", self.check.unit.names.text(tag));
        let name = if tag == sym::EMPTY { tag } else { self.check.unit.names.intern(spelling.as_bytes()) };
        if !self.is(sym::L_BRACE) {
            return Ok(match self.check.scopes.tags.get(tag).map(|binding| (binding.meaning, binding.loc)) {
                Some((Tag::Enum(ty), _)) => ty,
                Some((Tag::Record(_), earlier)) => {
                    self.wrong_tag(tag, loc, earlier, false);
                    Type::ERROR
                }
                None => Type { name, ..Type::UINT },
            });
        }
        if let Some(earlier) = self.check.scopes.tags.here(tag) {
            self.wrong_tag(tag, loc, earlier.loc, matches!(earlier.meaning, Tag::Enum(_)));
        }
        let open = self.next();
        let (mut next, mut least, mut most) = (0i128, 0, 0);
        while !self.is(sym::R_BRACE) {
            let enumerator = self.name()?;
            self.attributes(&mut Attributes::default())?;
            if self.eat(sym::ASSIGN) {
                let value = self.constant_expression()?;
                next = self.check.integer(value, "an enumerator's value").unwrap_or(next);
            }
            let scalar = holding(next, next, &[Scalar::Int, Scalar::UInt, Scalar::Long]);
            self.check.bind_new(enumerator.symbol, Meaning::Enumerator(scalar, next as u64), enumerator.loc);
            (least, most, next) = (least.min(next), most.max(next), next + 1);
            if !self.eat(sym::COMMA) {
                break;
            }
        }
        self.close(sym::R_BRACE, open)?;
        self.attributes(&mut attributes)?;
        use Scalar::*;
        let candidates = [UChar, Char, UShort, Short, UInt, Int, ULong, Long];
        let is_short = attributes.packed || self.check.options.short_enums;
        let mut ty = Type { name, ..holding(least, most, &candidates[if is_short { 0 } else { 4 }..]).into() };
        if let Some(align) = attributes.align {
            ty = ty.aligned(align);
        }
        if tag != sym::EMPTY {
            self.check.scopes.tags.bind(tag, Tag::Enum(ty), loc);
        }
        Ok(ty)
    }
}

/// The first of the candidates that holds both values, or else `ulong`.
fn holding(least: i128, most: i128, candidates: &[Scalar]) -> Scalar {
    let holds = |scalar: &Scalar| scalar.range().0 <= least && most <= scalar.range().1;
    candidates.iter().copied().find(holds).unwrap_or(Scalar::ULong)
}
