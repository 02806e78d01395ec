//! Writes a random kernel file from a seed. The kernel has no race and no undefined behaviour.
//!
//! Four rules keep it so, and they still hold when statements are left out or expressions made constant:
//! - every index has a known range, and buffers are exactly as long as those ranges need;
//! - a work-item writes only cells of its own, or uses atomics whose order does not matter;
//! - memory that a group shares is written only between two barriers, and not read there;
//! - barriers stand only where conditions and loop bounds are the same for the whole group.
//!
//! Each seed switches on its own few [`Feature`]s, so that kernels are plain enough for the special cases of the
//! vectorizer to apply to some of them.

mod aggregate;
mod collective;
mod control;
mod expression;
mod idiom;
mod index;
mod kernel;
mod memory;
mod statement;
mod tree;
mod ty;

use fastrand::Rng;

use crate::element::Element;
use index::Bounded;
use kernel::Range;
use memory::Buffers;
use statement::Helper;
pub use tree::Node;
use ty::Ty;

/// With `portable`, the result is the same on every device: it asks for reproducible bits and has no sub-groups.
pub fn generate(seed: u64, portable: bool) -> Node {
    let mut rng = Rng::with_seed(seed);
    let richness = rng.u32(40..160);
    let chosen = FEATURES.iter().filter(|(_, percent)| rng.u32(..10_000) < percent * richness);
    let mut features: Vec<Feature> = chosen.map(|&(feature, _)| feature).collect();
    if portable {
        features.retain(|feature| !matches!(feature, Feature::SubGroups | Feature::Reproducible));
        features.push(Feature::Reproducible);
    }
    if features.contains(&Feature::EarlyReturns) {
        features.retain(|feature| !matches!(feature, Feature::SubGroups | Feature::GroupFunctions));
    }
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Feature {
    Aliases,
    Arrays,
    Atomics,
    Barriers,
    Builtins,
    Doubles,
    /// Some work-items return while others have barriers ahead, which real programs rely on.
    EarlyReturns,
    Floats,
    Gotos,
    GroupFunctions,
    Halves,
    Helpers,
    Idioms,
    Jumps,
    /// Enough work-items for the widest tiles, with a shorter kernel.
    LargeRange,
    LongIntegers,
    Loops,
    NarrowIntegers,
    Offsets,
    Pointers,
    /// The local size does not divide the global size.
    RaggedEdges,
    Reproducible,
    Structs,
    SubGroups,
    Switches,
    Vectors,
}

/// How often each is on, in percent.
const FEATURES: &[(Feature, u32)] = &[
    (Feature::Aliases, 20),
    (Feature::Arrays, 40),
    (Feature::Atomics, 25),
    (Feature::Barriers, 45),
    (Feature::Builtins, 45),
    (Feature::Doubles, 15),
    (Feature::EarlyReturns, 20),
    (Feature::Floats, 45),
    (Feature::Gotos, 25),
    (Feature::GroupFunctions, 15),
    (Feature::Halves, 8),
    (Feature::Helpers, 35),
    (Feature::Idioms, 45),
    (Feature::Jumps, 60),
    (Feature::LargeRange, 30),
    (Feature::LongIntegers, 40),
    (Feature::Loops, 85),
    (Feature::NarrowIntegers, 45),
    (Feature::Offsets, 25),
    (Feature::Pointers, 25),
    (Feature::RaggedEdges, 10),
    (Feature::Reproducible, 40),
    (Feature::Structs, 25),
    (Feature::SubGroups, 20),
    (Feature::Switches, 30),
    (Feature::Vectors, 30),
];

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
    features: Vec<Feature>,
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
        self.features.contains(&feature)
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
        Ty::of(self.choose(&[
            (6, &|g| Some(g.integer())),
            (3, &|g| g.needs(Feature::Floats).map(|()| Element::FLOAT)),
            (2, &|g| g.needs(Feature::Doubles).map(|()| Element::DOUBLE)),
            (2, &|g| g.needs(Feature::Halves).map(|()| Element::HALF)),
        ]))
    }

    fn any_type(&mut self) -> Ty {
        let lanes = if self.has(Feature::Vectors) && self.chance(30) {
            self.pick(&[2, 2, 2, 3, 3, 4, 4, 4, 4, 8, 8, 16])
        } else {
            1
        };
        Ty { lanes, ..self.scalar_type() }
    }
}
