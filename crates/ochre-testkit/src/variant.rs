//! The ways in which one kernel is compiled.

use std::fmt;

use fastrand::Rng;
use ochre_cpu::compile::{Compiler, Schedules};
use ochre_ir::Effort;
use ochre_llvm::Cpu;

use crate::launch::Knowledge;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Variant {
    pub(crate) cpu: Cpu,
    pub(crate) effort: Effort,
    pub(crate) knowledge: Knowledge,
    /// The seed of a random schedule, unless the cost model chooses.
    pub(crate) schedule: Option<u64>,
    /// The optimised IR is interpreted even if the machine code is right.
    pub(crate) is_thorough: bool,
}

/// The variants that the runtime asks for: each one's effort, and whether it knows the local size, shape and values.
const KINDS: [(Effort, [bool; 3]); 6] = [
    (Effort::Quick, [true, true, false]),
    (Effort::Full, [true, true, true]),
    (Effort::Quick, [false, false, false]),
    (Effort::Full, [true, true, false]),
    (Effort::Full, [false, true, false]),
    (Effort::Full, [true, false, true]),
];

const RANDOM_SCHEDULES: u64 = 6;

impl Variant {
    fn new(cpu: Cpu, (effort, [local_size, shape, values]): (Effort, [bool; 3])) -> Variant {
        Variant { cpu, effort, knowledge: Knowledge { local_size, shape, values }, schedule: None, is_thorough: true }
    }

    pub(crate) fn compiler(self) -> Compiler {
        Compiler { cpu: self.cpu, schedules: self.schedule.map(Schedules::Random).unwrap_or_default() }
    }

    /// What a kernel that has run for long gets on this machine.
    pub fn hot() -> Variant {
        Variant::new(Cpu::detect(), KINDS[1])
    }

    /// A first launch's and a hot kernel's, for a processor that need not be like this one.
    pub fn first_and_hot(cpu: Cpu) -> [Variant; 2] {
        [KINDS[0], KINDS[1]].map(|kind| Variant::new(cpu, kind))
    }

    /// Every kind at every vector width of this machine, and a hot kernel under some random schedules.
    pub fn all() -> Vec<Variant> {
        let chosen =
            Cpu::detect().at_each_level().into_iter().flat_map(|cpu| KINDS.map(|kind| Variant::new(cpu, kind)));
        let random = (0..RANDOM_SCHEDULES).zip(Cpu::detect().at_each_level().into_iter().cycle());
        chosen
            .chain(random.map(|(seed, cpu)| Variant { schedule: Some(seed), ..Variant::new(cpu, KINDS[1]) }))
            .collect()
    }

    /// One at every width: a first launch's, a hot kernel's and another, shared out by the seed.
    pub fn some(seed: u64) -> Vec<Variant> {
        let mut rng = Rng::with_seed(!seed);
        let mut kinds = [KINDS[0], KINDS[1], KINDS[rng.usize(2..KINDS.len())]];
        rng.shuffle(&mut kinds);
        let mut variants: Vec<_> = Cpu::detect()
            .at_each_level()
            .into_iter()
            .cycle()
            .zip(kinds)
            .map(|(cpu, kind)| Variant::new(cpu, kind))
            .collect();
        // The cost model's own choices leave most schedules untried.
        variants.iter_mut().for_each(|variant| variant.schedule = rng.bool().then(|| rng.u64(..1000)));
        variants
    }

    /// The one of [`Variant::some`] that the seed picks, checked as machine code alone.
    pub fn one(seed: u64) -> Vec<Variant> {
        vec![Variant { is_thorough: false, ..Variant::some(seed)[(seed % 3) as usize] }]
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Knowledge { local_size, shape, values } = self.knowledge;
        let known = [(local_size, "local size"), (shape, "shape"), (values, "values")];
        let known: Vec<_> = known.iter().filter(|(known, _)| *known).map(|(_, name)| *name).collect();
        let known = if known.is_empty() { "nothing".to_owned() } else { known.join(", ") };
        write!(f, "{:?}, {:?}, knowing {known}", self.cpu.level(), self.effort)?;
        self.schedule.map_or(Ok(()), |seed| write!(f, ", schedule random:{seed}"))
    }
}
