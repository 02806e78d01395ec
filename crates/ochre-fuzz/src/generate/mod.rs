//! Writes a random kernel file from a seed. The kernel has no race and no undefined behaviour.
//!
//! Four rules keep it so, and they still hold when statements are left out or expressions made constant:
//! - every index has a known range, and buffers are exactly as long as those ranges need;
//! - a work-item writes only cells of its own, or uses atomics whose order does not matter;
//! - memory that a group shares is written only between two barriers, and not read there;
//! - barriers stand only where conditions and loop bounds are the same for the whole group.
//!
//! Most kernels are short and about one of these things; the others mix many.
//!
//! | kind | has |
//! | --- | --- |
//! | control | divergent and uniform loops, `switch`, `goto`, irreducible flow, early returns, calls |
//! | groups | barriers in loops, branches and callees; local memory, group and sub-group functions |
//! | pointers | loops that step them up or down in every address space; comparisons and differences; generic pointers |
//! | addresses | pointers that are passed or stored as integers, with offsets past 4 GiB on the CPU |
//! | data | vectors and every scalar type; private arrays, structs, packed structs, unions, views as bytes; on the CPU, misaligned private words |
//! | synchronisation | atomics with each order, fences, spin locks and tickets, data that a release publishes |
//! | floating point | each math option or none, integer arguments as operands, `native_` functions and other estimates |
//! | indices | strided, guarded and wrapping ones; dot products, stencils and butterflies |
//! | ranges | one to three dimensions, offsets, smaller groups at the edges, no local size, up to 3 million work-items |

mod aggregate;
mod collective;
mod control;
mod expression;
mod features;
mod idiom;
mod index;
mod kernel;
mod memory;
mod ordering;
mod parameters;
mod punning;
mod range;
mod real;
mod statement;
mod tree;
mod trips;
mod ty;
mod walk;

use fastrand::Rng;

use crate::element::Element;
pub use features::Audience;
use features::{Feature, Features};
use index::Bounded;
use memory::Buffers;
use range::Range;
use statement::Helper;
pub use tree::Node;
use ty::Ty;

/// How many times as likely the statements and types of a kernel's focus are.
const EMPHASIS: u32 = 12;

/// The driver mixes this seed with each kernel's code, so one process serves for all schedules.
pub(crate) const RANDOM_SCHEDULES: &str = "random:1";

pub fn generate(seed: u64, audience: Audience) -> Node {
    let mut rng = Rng::with_seed(seed);
    let features = Features::random(&mut rng, audience);
    let range = Range::random(&mut rng, &features);
    let generator = Generator {
        rng,
        features,
        range,
        buffers: Buffers::default(),
        helpers: Vec::new(),
        scope: Scope::default(),
        names: 0,
        statements_left: 0,
    };
    generator.file(seed)
}

/// A scalar, a vector, or an array of either, that expressions may read.
#[derive(Clone)]
struct Variable {
    /// How it is written, such as `v1`, `s2.a` or `(*p3)`.
    text: String,
    ty: Ty,
    length: Option<u64>,
    /// It holds the same in all work-items of a group.
    uniform: bool,
    writable: bool,
    /// The address space of a pointer to it, which is empty for one that names none. `None` if there may be no pointer.
    space: Option<&'static str>,
}

/// Where control may go from here, other than onwards.
#[derive(Clone, Default)]
struct Exits {
    breaks: bool,
    continues: bool,
    labels: Vec<String>,
    /// The statements that return.
    returns: Option<String>,
}

/// What a statement may use and do at one point.
#[derive(Clone, Default)]
struct Scope {
    variables: Vec<Variable>,
    /// Integers that are small, not negative, and fit for indices.
    counters: Vec<Bounded>,
    structs: Vec<String>,
    /// All work-items of the group that have not returned come here together.
    together: bool,
    /// The kernel's buffers are at hand.
    has_memory: bool,
    /// No work-item of the group can be writing the memory that it shares.
    reads_shared: bool,
    /// Inside a phase: the statement that writes shared memory, with a `$` for a value of the type.
    shared_write: Option<(String, Ty)>,
    exits: Exits,
    depth: u32,
    /// How often this point may run in one call.
    repeats: u64,
}

struct Generator {
    rng: Rng,
    features: Features,
    range: Range,
    buffers: Buffers,
    helpers: Vec<Helper>,
    scope: Scope,
    names: u32,
    statements_left: u32,
}

/// A way to make something, and its weight. It gives `None` where it does not apply.
type Choice<'c, T> = (u32, &'c dyn Fn(&mut Generator) -> Option<T>);

impl Generator {
    fn has(&self, feature: Feature) -> bool {
        self.features.has(feature)
    }

    /// The weight of a choice that belongs to these features.
    fn weight(&self, usual: u32, features: &[Feature]) -> u32 {
        if self.features.focus.is_some_and(|focus| features.contains(&focus)) { EMPHASIS * usual } else { usual }
    }

    fn needs(&self, feature: Feature) -> Option<()> {
        self.has(feature).then_some(())
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    /// Draws until a choice applies. One of them has to apply everywhere.
    fn choose<T>(&mut self, choices: &[Choice<T>]) -> T {
        loop {
            let mut ticket = self.rng.u32(..choices.iter().map(|(weight, _)| weight).sum::<u32>());
            let drawn =
                choices.iter().find(|(weight, _)| ticket.checked_sub(*weight).map(|rest| ticket = rest).is_none());
            if let Some(made) = drawn.and_then(|(_, make)| make(self)) {
                return made;
            }
        }
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    /// Runs `make` in a copy of the scope.
    fn nested<T>(&mut self, make: impl FnOnce(&mut Generator) -> T) -> T {
        let outer = self.scope.clone();
        let made = make(self);
        self.scope = outer;
        made
    }

    fn integer(&mut self) -> Element {
        self.choose(&[
            (4, &|g| Some(g.pick(&[Element::INT, Element::UINT]))),
            (2, &|g| g.needs(Feature::LongIntegers).map(|()| g.pick(&[Element::LONG, Element::ULONG]))),
            (3, &|g| {
                g.needs(Feature::NarrowIntegers)?;
                Some(g.pick(&[Element::CHAR, Element::UCHAR, Element::SHORT, Element::USHORT]))
            }),
        ])
    }

    fn scalar_type(&mut self) -> Ty {
        let floats = self.weight(1, &[Feature::Estimates, Feature::MathOptions]);
        Ty::of(self.choose(&[
            (6, &|g| Some(g.integer())),
            (3 * floats, &|g| g.needs(Feature::Floats).map(|()| Element::FLOAT)),
            (2 * floats, &|g| g.needs(Feature::Doubles).map(|()| Element::DOUBLE)),
            (2 * floats, &|g| g.needs(Feature::Halves).map(|()| Element::HALF)),
        ]))
    }

    fn any_type(&mut self) -> Ty {
        let lanes = if self.has(Feature::Vectors) && self.chance(30) {
            self.pick(&[2, 2, 2, 3, 3, 4, 4, 4, 4, 8, 8, 16])
        } else {
            1
        };
        let lanes = if self.has(Feature::HugeRange) { lanes.min(2) } else { lanes };
        Ty { lanes, ..self.scalar_type() }
    }
}
