//! The optimisations by name, so that each can be switched off: to bisect a fault, or to show what it is worth.
//!
//! A pass asks `settings.disabled.contains(Optimization::Hoist)`. The vectorizer simplifies and hoists the code that it
//! writes, whatever is switched off.

use serde::{Deserialize, Serialize};

use crate::op::named;

named! {
    /// A pass, or part of one, without which a kernel gives the same results.
    Optimization {
        /// Rewrites such as `x * 8` to `x << 3`.
        Identities = "identities",
        /// Cheap branches become selects.
        IfConversion = "if-conversion",
        /// An edge skips a branch that it decides.
        JumpThreading = "jump-threading",
        /// Private objects become values.
        PromoteSlots = "promote-slots",
        /// A private copy of a constant is read in place.
        ConstantCopies = "constant-copies",
        /// Inlining that is not required.
        Inline = "inline",
        /// One spelling for counted loops.
        LoopForm = "loop-form",
        /// Unrolling fully.
        Unroll = "unroll",
        /// Unrolling by the factor of a pragma.
        PartialUnroll = "partial-unroll",
        /// Short arrays with an index become values.
        SelectElements = "select-elements",
        /// Accesses are told apart by their objects.
        AliasClasses = "alias-classes",
        /// Addresses are regrouped.
        Addresses = "addresses",
        /// Division by a constant becomes multiplication.
        Division = "division",
        ForwardLoads = "forward-loads",
        DeadStores = "dead-stores",
        IdleBarriers = "idle-barriers",
        /// Wrapping sums are regrouped.
        Reassociate = "reassociate",
        IdleLoops = "idle-loops",
        Hoist = "hoist",
        /// A test before a loop lets loads be hoisted out of it.
        GuardLoops = "guard-loops",
        /// What a loop adds to in memory is kept in a value.
        Accumulators = "accumulators",
        /// Neighbouring bytes move as one word. From here on, the names are the vectorizer's.
        PackBytes = "pack-bytes",
        /// Private objects lie with their lanes side by side.
        Interleave = "interleave",
        /// An array of structs lies field by field.
        Columns = "columns",
        /// Two rows of a work-item are summed at a time.
        OverlapRows = "overlap-rows",
        /// Cheap values are computed again after a barrier.
        Recompute = "recompute",
        UniformRegions = "uniform-regions",
        RowBounds = "row-bounds",
        /// Tiles assume that tests on the ids go as in the interior.
        EdgeTests = "edge-tests",
        UnrollRows = "unroll-rows",
        NarrowAddresses = "narrow-addresses",
        SkipBlocks = "skip-blocks",
        BlockAccesses = "block-accesses",
        LikelyStrides = "likely-strides",
        PermutedAccesses = "permuted-accesses",
        SharedDivisors = "shared-divisors",
        CombineAtomics = "combine-atomics",
        Components = "components",
        SharedAddresses = "shared-addresses",
    }
}

/// A set of optimisations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Optimizations(u64);

impl Optimizations {
    pub fn contains(self, optimization: Optimization) -> bool {
        self.0 & 1 << optimization as u32 != 0
    }

    /// Those that move or remove a program's statements, and so would confuse someone who steps through them.
    pub fn that_hinder_debugging() -> Optimizations {
        let is_harmless = |it: &Optimization| matches!(it, Optimization::Inline | Optimization::PromoteSlots);
        Optimization::ALL.iter().copied().filter(|it| !is_harmless(it)).collect()
    }

    /// Reads names with commas between them; `all` stands for every one. The error is a sentence.
    pub fn parse(list: &str) -> Result<Optimizations, String> {
        let mut chosen = Vec::new();
        for name in list.split(',').map(str::trim).filter(|name| !name.is_empty()) {
            match Optimization::from_name(name) {
                Some(optimization) => chosen.push(optimization),
                None if name == "all" => chosen.extend(Optimization::ALL),
                None => {
                    let names = Vec::from_iter(Optimization::ALL.iter().map(|known| known.name())).join(", ");
                    return Err(format!("no optimisation is called '{name}'; the names are all, {names}"));
                }
            }
        }
        Ok(Optimizations::from_iter(chosen))
    }

    /// Those that `OCHRE_DISABLE` names.
    pub fn from_environment() -> Result<Optimizations, String> {
        let list = std::env::var_os("OCHRE_DISABLE").unwrap_or_default();
        Optimizations::parse(&list.to_string_lossy()).map_err(|cause| format!("in OCHRE_DISABLE, {cause}"))
    }
}

impl FromIterator<Optimization> for Optimizations {
    fn from_iter<I: IntoIterator<Item = Optimization>>(members: I) -> Optimizations {
        Optimizations(members.into_iter().fold(0, |bits, member| bits | 1 << member as u32))
    }
}
