//! `__attribute__((...))`

use ochre_ir::{Inline, Unroll};

use super::Parser;
use super::pragma::unroll_by;
use crate::diagnostics::{Result, nearest};
use crate::lexer::{Class, Token};
use crate::symbol::sym;
use crate::tree::Traits;
use crate::types::{Type, WIDTHS};

/// The alignment of `aligned` without a number: that of the largest type, `long16`.
const LARGEST_ALIGN: u64 = 128;
const ALIGN_LIMIT: u64 = 1 << 16;

/// What all the attributes of one declaration, type or loop say.
#[derive(Clone, Default)]
pub struct Attributes {
    pub align: Option<u64>,
    pub packed: bool,
    pub weak: bool,
    pub or_scalar: bool,
    pub unroll: Unroll,
    pub vector: Option<(VectorSize, Token)>,
    pub traits: Traits,
}

#[derive(Clone, Copy)]
pub enum VectorSize {
    Components(i128),
    Bytes(i128),
}

const OBEYED: &[&str] = &[
    "aligned",
    "packed",
    "weak",
    "overloadable",
    "always_inline",
    "noinline",
    "cold",
    "ext_vector_type",
    "vector_size",
    "reqd_work_group_size",
    "work_group_size_hint",
    "vec_type_hint",
    "opencl_unroll_hint",
    "endian",
    "intel_reqd_sub_group_size",
];

/// These would change results, and so cannot be ignored. With them goes what to do instead.
const REFUSED: &[(&[&str], &str)] = &[
    (&["mode"], "write the type of that size"),
    (&["cleanup", "constructor", "destructor", "autorun"], "call the function where it is needed"),
    (&["alias", "weakref", "ifunc"], "write a macro or a function for the other name"),
    (
        &["address_space", "opencl_global", "opencl_local", "opencl_constant", "opencl_private", "opencl_generic"],
        "write the address space's keyword",
    ),
    (&["ms_struct", "scalar_storage_order", "randomize_layout", "transparent_union"], "structs have one layout"),
    (&["matrix_type", "neon_vector_type", "neon_polyvector_type"], "write one of OpenCL C's vector types"),
    (&["enable_if", "pass_object_size"], "overloads differ in their parameters' types alone"),
    (&["qcom_reqd_sub_group_size"], "intel_reqd_sub_group_size asks for a size"),
];

/// These promise or hint at something, and a program means the same without them.
const IGNORED: &[&str] = &[
    "nosvm",
    "unused",
    "used",
    "maybe_unused",
    "const",
    "pure",
    "nothrow",
    "noreturn",
    "convergent",
    "hot",
    "noduplicate",
    "flatten",
    "fallthrough",
    "deprecated",
    "warn_unused_result",
    "nonnull",
    "may_alias",
    "visibility",
    "malloc",
    "leaf",
    "optnone",
    "nodebug",
    "artificial",
    "gnu_inline",
    "annotate",
    "format",
    "align_value",
    "noescape",
    "internal_linkage",
    "amdgpu_waves_per_eu",
    "amdgpu_flat_work_group_size",
    "amdgpu_num_vgpr",
    "amdgpu_num_sgpr",
];

/// An attribute's name without the underscores that may surround it.
fn bare(name: &str) -> &str {
    name.strip_prefix("__").and_then(|name| name.strip_suffix("__")).unwrap_or(name)
}

/// The answer of `__has_attribute`.
pub fn has_attribute(name: &str) -> bool {
    OBEYED.contains(&bare(name)) || IGNORED.contains(&bare(name))
}

fn refusal(name: &str) -> Option<&'static str> {
    REFUSED.iter().find(|(names, _)| names.contains(&name)).map(|row| row.1)
}

/// Whether a program could compute something else if it lost this attribute.
pub fn changes_results(name: &str) -> bool {
    let name = bare(name);
    let has_meaning =
        matches!(name, "aligned" | "packed" | "ext_vector_type" | "vector_size") || name.contains("reqd_");
    has_meaning || refusal(name).is_some()
}

impl Parser<'_> {
    pub(super) fn attributes(&mut self, into: &mut Attributes) -> Result<()> {
        while self.eat(sym::ATTRIBUTE) {
            let outer = self.expect(sym::L_PAREN)?;
            let inner = self.expect(sym::L_PAREN)?;
            loop {
                if self.peek().class == Class::Identifier {
                    self.attribute(into)?;
                }
                if !self.eat(sym::COMMA) {
                    break;
                }
            }
            self.close(sym::R_PAREN, inner)?;
            self.close(sym::R_PAREN, outer)?;
        }
        Ok(())
    }

    fn attribute(&mut self, into: &mut Attributes) -> Result<()> {
        let token = self.next();
        let text = self.check.unit.name(token.symbol);
        let (name, library) = (bare(&text), self.check.unit.dialect.library);
        match name {
            "aligned" => match self.integer_arguments(token, 0..=1)?[..] {
                [align] => self.request_alignment(align, token, into),
                _ => into.align = into.align.max(Some(LARGEST_ALIGN)),
            },
            "packed" => into.packed = true,
            "weak" => into.weak = true,
            "overloadable" => into.traits.overloadable = true,
            "always_inline" => into.traits.inline = Inline::Always,
            "noinline" => into.traits.inline = Inline::Never,
            "cold" => into.traits.cold = true,
            "ext_vector_type" | "vector_size" => {
                let size = if name == "vector_size" { VectorSize::Bytes } else { VectorSize::Components };
                into.vector = self.integer_arguments(token, 1..=1)?.first().map(|&count| (size(count), token));
            }
            "reqd_work_group_size" | "work_group_size_hint" => {
                let [x, y, z] = self.integer_arguments(token, 3..=3)?[..] else { return Ok(()) };
                if [x, y, z].iter().any(|size| !(1..=u32::MAX.into()).contains(size)) {
                    self.check.error(token.loc, format!("the sizes of {name} must be positive 32-bit numbers"));
                } else if name == "reqd_work_group_size" {
                    into.traits.required_local_size = Some([x, y, z].map(|size| size as u64));
                }
                into.traits.kernel_attributes.push(format!("{name}({x},{y},{z})"));
            }
            "intel_reqd_sub_group_size" | "reqd_sub_group_size" => {
                let [size] = self.integer_arguments(token, 1..=1)?[..] else { return Ok(()) };
                into.traits.required_sub_group_size = Some((size, token.loc));
                into.traits.kernel_attributes.push(format!("{name}({size})"));
            }
            "intel_reqd_workgroup_walk_order" => {
                if self.integer_arguments(token, 3..=3)? != [0, 1, 2] {
                    self.check.diagnostics.refuse(
                        token.loc,
                        "this order",
                        "sub-groups are runs of the linear local id",
                    );
                }
            }
            // The host and every device are little-endian.
            "endian" => {
                let open = self.expect(sym::L_PAREN)?;
                let order = self.name()?;
                if !matches!(self.check.unit.name(order.symbol).as_str(), "host" | "device") {
                    self.check.diagnostics.refuse(order.loc, "this byte order", "expected host or device");
                }
                self.close(sym::R_PAREN, open)?;
            }
            "vec_type_hint" => {
                let open = self.expect(sym::L_PAREN)?;
                let ty = self.type_name()?;
                self.close(sym::R_PAREN, open)?;
                let unit = &self.check.unit;
                into.traits.kernel_attributes.push(format!("{name}({})", unit.types.spell(ty, &unit.names, false)));
            }
            "opencl_unroll_hint" => {
                let count = self.integer_arguments(token, 0..=1)?.pop();
                if count.is_some_and(|count| count < 1) {
                    self.check.error(token.loc, "a loop is unrolled a positive number of times");
                }
                into.unroll = count.map_or(Unroll::Fully, unroll_by);
            }
            "componentwise" if library => into.traits.spread.componentwise = true,
            "relational" if library => into.traits.spread.relational = true,
            "vector_only" if library => into.traits.spread.vector_only = true,
            "plain_name" if library => into.traits.plain_name = true,
            "or_scalar" if library => into.or_scalar = true,
            _ => {
                if let Some(advice) = refusal(name) {
                    self.check.diagnostics.refuse(token.loc, &format!("the attribute '{name}'"), advice);
                } else if !IGNORED.contains(&name) {
                    let message = format!("the attribute '{name}' is not known, and has no effect");
                    self.check.diagnostics.warning(token.loc, message).suggest(nearest(name, OBEYED));
                }
                if self.is(sym::L_PAREN) {
                    self.skip_brackets()?;
                }
            }
        }
        Ok(())
    }

    /// The attribute's arguments; none if they are in error.
    fn integer_arguments(&mut self, name: Token, counts: std::ops::RangeInclusive<usize>) -> Result<Vec<i128>> {
        let args = if self.is(sym::L_PAREN) { self.arguments()? } else { Default::default() };
        if !counts.contains(&args.len()) {
            let (text, count) = (self.check.unit.name(name.symbol), counts.end());
            self.check
                .error(name.loc, format!("'{text}' takes {count} argument{}", if *count == 1 { "" } else { "s" }));
            return Ok(Vec::new());
        }
        let values = args.into_iter().map(|arg| self.check.integer(arg, "an attribute's argument"));
        Ok(values.collect::<Option<_>>().unwrap_or_default())
    }

    pub(super) fn request_alignment(&mut self, align: i128, at: Token, into: &mut Attributes) {
        match u64::try_from(align).ok().filter(|align| align.is_power_of_two() && *align <= ALIGN_LIMIT) {
            Some(align) => into.align = into.align.max(Some(align)),
            None => {
                _ = self
                    .check
                    .error(at.loc, format!("an alignment must be a power of two up to {ALIGN_LIMIT}, not {align}"))
            }
        }
    }

    /// Makes a vector of a scalar, if the attributes say so.
    pub(super) fn apply_vector_size(&mut self, ty: Type, attributes: &mut Attributes) -> Type {
        let Some((size, token)) = attributes.vector.take() else { return ty };
        let vector = ty.as_scalar().and_then(|scalar| {
            let fits = |&width: &u8| match size {
                VectorSize::Components(count) => count == width.into(),
                VectorSize::Bytes(bytes) => width != 3 && bytes == (u64::from(width) * scalar.size()).into(),
            };
            WIDTHS.into_iter().find(fits).map(|width| Type::number(scalar, width).qualified(ty.qualifiers))
        });
        vector.unwrap_or_else(|| {
            self.check.error(token.loc, "a vector has 2, 3, 4, 8 or 16 components of a scalar type");
            Type::ERROR
        })
    }
}
