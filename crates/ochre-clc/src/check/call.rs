//! Calls, and the choice among overloaded functions.

use ochre_ir::{Linkage, Space};
use smallvec::SmallVec;

use super::operators::truth_type;
use super::{Checker, Feature};
use crate::source::Loc;
use crate::symbol::Symbol;
use crate::tree::{ExprId, ExprKind, FunctionId};
use crate::types::{Parameter, Scalar, Type, TypeKind};

/// How many candidates an error lists.
const CANDIDATES_SHOWN: usize = 8;

/// How well an argument suits a parameter, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Exact,
    Qualified,
    Promoted,
    Converted,
    Repeated,
    ConvertedAndRepeated,
    /// A conversion of pointers that earns a warning.
    DropsQualifier,
    ChangesSign,
    Incompatible,
}

struct Candidate {
    function: FunctionId,
    /// How many components a componentwise function is applied to.
    width: u8,
    ranks: SmallVec<[Rank; 8]>,
}

impl Candidate {
    /// Whether it would take a pointer as one to another type, which is a last resort.
    fn mistypes(&self) -> bool {
        self.ranks.iter().any(|&rank| rank >= Rank::ChangesSign)
    }

    fn beats(&self, other: &Candidate) -> bool {
        if self.mistypes() != other.mistypes() {
            return other.mistypes();
        }
        self.ranks != other.ranks && self.ranks.iter().zip(&other.ranks).all(|(a, b)| a <= b)
    }
}

impl Checker<'_> {
    /// The built-ins of a name and the functions declared with it so far.
    pub(super) fn functions_named(&mut self, name: Symbol) -> &mut Vec<FunctionId> {
        self.overloads.entry(name).or_insert_with(|| {
            let text = self.unit.names.text(name);
            let is_missing = Feature::of(&text).is_some_and(|feature| !feature.is_in(self.unit.dialect));
            let overloads = if is_missing { Vec::new() } else { self.builtins.overloads(&text) };
            overloads
                .iter()
                .map(|overload| self.unit.functions.push(overload.declare(name, &mut self.unit.types)))
                .collect()
        })
    }

    pub fn call(&mut self, callee: ExprId, args: &mut [ExprId]) -> ExprId {
        let (ty, loc) = (self.ty(callee), self.loc(callee));
        args.iter_mut().for_each(|arg| *arg = self.value(*arg));
        if let TypeKind::Block(signature) = ty.kind {
            return self.call_block(callee, signature, args, loc);
        }
        let ExprKind::Callee(name) = self.unit[callee].kind else {
            return if ty.is_error() { callee } else { self.fail(loc, format!("{} is not a function", self.show(ty))) };
        };
        let exact_root = self.options.correctly_rounded_divide_sqrt && self.unit.names.bytes(name) == b"sqrt";
        let replaced = exact_root && self.scopes.ordinary.get(name).is_none();
        let key = if replaced { self.unit.names.intern(b"__sqrt_rounded") } else { name };
        let functions = SmallVec::<[_; 16]>::from_slice(self.functions_named(key));
        let defined = |&id: &FunctionId| self.unit.functions[id].body.is_some() || self.unit.dialect.library;
        // A program's own declaration of `printf` and the like changes nothing, unless it has a body too.
        let is_own = functions.iter().any(defined) || !functions.is_empty() && self.unit.names.bytes(name) != b"printf";
        if !is_own && let Some(result) = self.intrinsic(name, args, loc) {
            return result;
        }
        if functions.is_empty() {
            self.unknown_name(name, "function", loc);
            return self.invalid(loc);
        } else if args.iter().any(|&arg| self.ty(arg).is_error()) {
            return self.invalid(loc);
        }
        if let [only] = functions[..]
            && self.unit.functions[only].linkage != Linkage::Builtin
            && !self.unit.functions[only].traits.spread.componentwise
        {
            return self.call_function(only, args, 1, loc);
        }
        match self.choose(name, &functions, args, loc) {
            Some((function, width)) => self.call_function(function, args, width, loc),
            None => self.intrinsic(name, args, loc).unwrap_or_else(|| self.no_match(name, &functions, args, loc)),
        }
    }

    /// Calls a function of the library that only the compiler names.
    pub(super) fn call_hidden(&mut self, name: &str, args: &mut [ExprId], loc: Loc) -> ExprId {
        let callee = ExprKind::Callee(self.unit.names.intern(name.as_bytes()));
        let callee = self.add(callee, Type::VOID, loc);
        self.call(callee, args)
    }

    /// Calls the library's function whose parameters are exactly those of `args`, or of their components.
    pub(super) fn call_library(&mut self, name: &str, args: &[ExprId], width: u8, loc: Loc) -> Option<ExprId> {
        let name = self.unit.names.intern(name.as_bytes());
        let functions = self.functions_named(name).clone();
        let function = functions.into_iter().find(|&function| {
            let params = &self.unit.functions[function].signature.params;
            let exact = |(param, &arg): (&Parameter, _)| self.rank(param, width, arg, true) == Some(Rank::Exact);
            params.len() == args.len() && params.iter().zip(args).all(exact)
        })?;
        Some(self.call_function(function, args, width, loc))
    }

    fn call_function(&mut self, id: FunctionId, args: &[ExprId], width: u8, loc: Loc) -> ExprId {
        self.note_lenient_call(id, loc);
        let function = &self.unit.functions[id];
        let (count, is_builtin) = (function.signature.params.len(), function.linkage == Linkage::Builtin);
        let (name, declared, mut result) = (function.name, function.loc, function.signature.result.unqualified());
        let relational = function.traits.spread.relational;
        if args.len() != count {
            let plural = if count == 1 { "" } else { "s" };
            let message =
                format!("'{}' takes {count} argument{plural}, not {}", self.unit.names.text(name), args.len());
            self.error(loc, message).note_at(declared, "its declaration");
            return self.invalid(loc);
        } else if !result.is_void() && !self.unit.types.is_complete(result) {
            return self.fail(loc, format!("the result's type {} has no definition here", self.show(result)));
        }
        let mut converted = SmallVec::<[ExprId; 8]>::new();
        for (index, &arg) in args.iter().enumerate() {
            let param = self.unit.functions[id].signature.params[index];
            let mut ty = match self.unit.types.pointee(param.ty) {
                Some(target) if width > 1 => self.unit.types.pointer_to(widened(target, width)),
                _ if param.or_scalar && self.ty(arg).width() == 1 => param.ty,
                _ => widened(param.ty, width),
            };
            // The library's generic pointers take constant memory too.
            if is_builtin
                && let [Some(from), Some(to)] = [self.ty(arg), ty].map(|ty| self.unit.types.pointee(ty))
                && (from.space(), to.space()) == (Space::Constant, Space::Generic)
            {
                let constant = self.unit.types.pointer_to(to.within(Space::Constant));
                let arg = self.convert(arg, constant);
                converted.push(self.coerce(arg, ty));
                continue;
            }
            ty = ty.unqualified();
            converted.push(self.convert(arg, ty));
        }
        if relational {
            result = converted.first().map_or(Type::INT, |&first| truth_type(widened(self.ty(first), width)));
        }
        let args = self.unit.add_list(&converted);
        self.add(ExprKind::Call(id, args, width), widened(result, width), loc)
    }

    fn choose(
        &mut self,
        name: Symbol,
        functions: &[FunctionId],
        args: &[ExprId],
        loc: Loc,
    ) -> Option<(FunctionId, u8)> {
        let width_of = |&arg: &ExprId| self.unit.types.pointee(self.ty(arg)).unwrap_or(self.ty(arg)).width();
        let vector_width = args.iter().map(width_of).find(|&width| width > 1).unwrap_or(1);
        let mut best = SmallVec::<[Candidate; 4]>::new();
        // The program's own functions come last, and win ties.
        for &id in functions.iter().rev() {
            let function = &self.unit.functions[id];
            let width = if function.traits.spread.componentwise { vector_width } else { 1 };
            if function.signature.params.len() != args.len() || width == 1 && function.traits.spread.vector_only {
                continue;
            }
            let is_builtin = function.linkage == Linkage::Builtin;
            let pairs = function.signature.params.iter().zip(args);
            let Some(ranks) = pairs.map(|(param, &arg)| self.rank(param, width, arg, is_builtin)).collect() else {
                continue;
            };
            let candidate = Candidate { function: id, width, ranks };
            if !best.iter().any(|other| other.beats(&candidate)) {
                best.retain(|other| !candidate.beats(other));
                best.push(candidate);
            }
        }
        let first = best.first()?;
        let is_own = |candidate: &Candidate| self.unit.functions[candidate.function].linkage != Linkage::Builtin;
        let is_clear =
            best.len() == 1 || is_own(first) && !is_own(&best[1]) || first.ranks.iter().all(|&r| r <= Rank::Qualified);
        if is_clear {
            return Some((first.function, first.width));
        }
        let function = self.break_tie(name, functions, &best, args, loc);
        Some((function.unwrap_or(first.function), first.width))
    }

    /// Settles an ambiguous call to a built-in by the usual arithmetic conversions, as in `fmax(x, 0.0)`.
    fn break_tie(
        &mut self,
        name: Symbol,
        functions: &[FunctionId],
        tied: &[Candidate],
        args: &[ExprId],
        loc: Loc,
    ) -> Option<FunctionId> {
        let param = |function: FunctionId, at: usize| self.unit.functions[function].signature.params[at].ty;
        let differs = |&at: &usize| {
            tied.iter().any(|c| !self.unit.types.same(param(c.function, at), param(tied[0].function, at)))
        };
        let open: Vec<usize> = (0..args.len()).filter(differs).collect();
        let common = open.iter().try_fold(Scalar::Int, |common, &at| Some(common.max(self.ty(args[at]).as_scalar()?)));
        let takes = |function: FunctionId, scalar: Scalar| {
            let found = &self.unit.functions[function];
            let wanted = |at| if open.contains(&at) { scalar.into() } else { param(tied[0].function, at) };
            found.linkage == Linkage::Builtin
                && found.signature.params.len() == args.len()
                && !(found.traits.spread.vector_only && tied[0].width == 1)
                && (0..args.len()).all(|at| self.unit.types.same(param(function, at), wanted(at)))
        };
        let wanted = common.into_iter().flat_map(|common| [common, common.max(Scalar::Float)]);
        let chosen = wanted.into_iter().find_map(|scalar| functions.iter().copied().find(|&f| takes(f, scalar)));

        let message = format!("the call {} is ambiguous", self.show_call(name, args));
        match chosen.filter(|_| !self.unit.dialect.library) {
            Some(function) => {
                let label = format!("taken as {}", self.show_function(function, tied[0].width));
                self.diagnostics.warning(loc, message).label(label);
            }
            None => {
                let shown = tied.iter().rev().take(CANDIDATES_SHOWN).map(|c| self.show_function(c.function, c.width));
                let note = format!("it fits these equally:\n{}", shown.collect::<Vec<_>>().join("\n"));
                self.error(loc, message).label("cast the arguments to choose").note(note);
            }
        }
        chosen
    }

    fn rank(&self, param: &Parameter, width: u8, arg: ExprId, is_builtin: bool) -> Option<Rank> {
        let types = &self.unit.types;
        let from = self.ty(arg);
        let to = if param.or_scalar && from.width() == 1 { param.ty } else { widened(param.ty, width) };
        Some(match (from.kind, to.kind) {
            (TypeKind::Number(a, m), TypeKind::Number(b, n)) => match (m, n) {
                _ if (a, m) == (b, n) => Rank::Exact,
                (1, 1) if a < Scalar::Int && b == Scalar::Int || a.is_float() && b as u8 == a as u8 + 1 => {
                    Rank::Promoted
                }
                (1, 1) => Rank::Converted,
                (1, _) if a == b => Rank::Repeated,
                (1, _) => Rank::ConvertedAndRepeated,
                _ => return None,
            },
            (_, TypeKind::Pointer(_) | TypeKind::Event | TypeKind::Handle(_)) if self.is_null(arg) => Rank::Converted,
            (TypeKind::Pointer(_), TypeKind::Pointer(_)) => {
                let (a, b) = (types.pointee(from)?, widened(types.pointee(to)?, width));
                let reads_anywhere = is_builtin && b.space() == Space::Generic && b.qualifiers.is_const;
                if !self.space_holds(b.space(), a.space()) && !reads_anywhere {
                    return None;
                }
                match types.same(a, b) {
                    true if !b.qualifiers.covers(a.qualifiers) => Rank::DropsQualifier,
                    true if a.space() != b.space() => Rank::Promoted,
                    true if a.qualifiers.covers(b.qualifiers) => Rank::Exact,
                    true => Rank::Qualified,
                    false if b.is_void() => Rank::Converted,
                    false if a.is_void() => Rank::DropsQualifier,
                    false if types.ir(a) == types.ir(b) && a.width() == b.width() => Rank::ChangesSign,
                    // A built-in would treat the memory as another type, which is never what was meant.
                    false if is_builtin && types.ir(a) != types.ir(b) => return None,
                    false => Rank::Incompatible,
                }
            }
            (TypeKind::Pointer(_), TypeKind::Number(Scalar::Bool, 1)) => Rank::Converted,
            (TypeKind::Number(scalar, 1), TypeKind::Sampler) if !scalar.is_float() => Rank::Converted,
            _ if types.same(from, to) => Rank::Exact,
            _ => return None,
        })
    }

    fn no_match(&mut self, name: Symbol, functions: &[FunctionId], args: &[ExprId], loc: Loc) -> ExprId {
        let width = args.iter().map(|&arg| self.ty(arg).width()).find(|&width| width > 1).unwrap_or(1);
        let mut nearest: Vec<_> = functions
            .iter()
            .map(|&id| {
                let function = &self.unit.functions[id];
                let width = if function.traits.spread.componentwise { width } else { 1 };
                let pairs = function.signature.params.iter().zip(args);
                let ranks: Vec<_> = pairs.map(|(param, &arg)| self.rank(param, width, arg, true)).collect();
                let misfits = ranks.iter().filter(|rank| rank.is_none()).count();
                let inexact = ranks.iter().filter(|rank| rank.is_none_or(|rank| rank > Rank::Promoted)).count();
                let first_misfit = ranks.iter().position(Option::is_none);
                ((function.signature.params.len().abs_diff(args.len()), misfits, inexact), id, width, first_misfit)
            })
            .collect();
        let call = self.show_call(name, args);
        nearest
            .sort_by_cached_key(|entry| (entry.0, strsim::levenshtein(&call, &self.show_function(entry.1, entry.2))));
        let mut lines: Vec<_> =
            nearest.iter().take(CANDIDATES_SHOWN).map(|entry| self.show_function(entry.1, entry.2)).collect();
        if nearest.len() > CANDIDATES_SHOWN {
            lines.push(format!("and {} more", nearest.len() - CANDIDATES_SHOWN));
        }
        let label = match nearest[0] {
            ((0, ..), .., Some(at)) => format!("argument {} does not fit the nearest candidate", at + 1),
            ((0, ..), ..) => String::new(),
            _ => format!("none takes {} argument{}", args.len(), if args.len() == 1 { "" } else { "s" }),
        };
        let message = format!("no function matches the call {call}");
        self.error(loc, message).label(label).note(format!("the candidates are:\n{}", lines.join("\n")));
        self.invalid(loc)
    }

    fn spell(&self, ty: Type) -> String {
        self.unit.types.spell(ty.unqualified(), &self.unit.names, false)
    }

    fn show_call(&self, name: Symbol, args: &[ExprId]) -> String {
        let args: Vec<_> = args.iter().map(|&arg| self.spell(self.ty(arg))).collect();
        format!("{}({})", self.unit.names.text(name), args.join(", "))
    }

    fn show_function(&self, id: FunctionId, width: u8) -> String {
        let function = &self.unit.functions[id];
        let params = function.signature.params.iter().map(|param| match self.unit.types.pointee(param.ty) {
            Some(target) if width > 1 => {
                format!("{} *", self.unit.types.spell(widened(target, width), &self.unit.names, false))
            }
            _ => self.spell(widened(param.ty, width)),
        });
        format!("{}({})", self.unit.names.text(function.name), params.collect::<Vec<_>>().join(", "))
    }
}

/// A scalar as a vector of `width` components; any other type as it is.
fn widened(ty: Type, width: u8) -> Type {
    match ty.as_scalar() {
        Some(scalar) if width > 1 => Type::number(scalar, width).qualified(ty.qualifiers),
        _ => ty,
    }
}
