//! Branches, loops, switches and jumps.
//!
//! A construct either keeps the group together, and then all its conditions are uniform, or lets it diverge. No jump
//! leads from a divergent part out into a part that is together, except for a return where that is allowed.

use super::{Bounded, Exits, Feature, Generator, Node, Ty};

/// The most times that one statement may run in one call.
const MOST_REPEATS: u64 = 150;
/// The same, for all work-items together.
const MOST_RUNS: u64 = 50_000;
/// So many are allowed however large the range is.
const ALWAYS_REPEATS: u64 = 14;

impl Generator {
    /// Decides whether a new construct keeps the group together, and returns that.
    pub(super) fn open(&mut self) -> bool {
        if !(self.scope.together && self.needs_group() && self.chance(45)) {
            self.diverge();
        }
        self.scope.together
    }

    pub(super) fn needs_group(&self) -> bool {
        [Feature::Barriers, Feature::SubGroups, Feature::GroupFunctions].iter().any(|&feature| self.has(feature))
    }

    pub(super) fn diverge(&mut self) {
        if std::mem::take(&mut self.scope.together) && self.needs_group() {
            let in_kernel = self.scope.exits.returns.as_ref().is_some_and(|text| text.ends_with("return;"));
            let returns = self.scope.exits.returns.take().filter(|_| in_kernel && self.has(Feature::EarlyReturns));
            self.scope.exits = Exits { returns, ..Exits::default() };
        }
    }

    pub(super) fn branch(&mut self) -> Node {
        self.nested(|g| {
            let uniform = g.open() || g.chance(20);
            let (condition, then) = (g.condition(uniform, 2), g.block(3));
            match g.chance(45) {
                true => Node::statement("if ($) {\n$} else {\n$}", [condition, then, g.block(3)]),
                false => Node::statement("if ($) {\n$}", [condition, then]),
            }
        })
    }

    pub(super) fn jump(&mut self) -> Option<Node> {
        self.needs(Feature::Jumps).or(self.needs(Feature::EarlyReturns))?;
        self.nested(|g| {
            if g.scope.together && g.has(Feature::EarlyReturns) && g.chance(30) {
                g.diverge();
            }
            let exits = g.scope.exits.clone();
            let jump = match g.rng.u32(..10) {
                0..3 => exits.breaks.then(|| "break;".to_owned())?,
                3..6 => exits.continues.then(|| "continue;".to_owned())?,
                6..9 => format!("goto {};", g.rng.choice(exits.labels)?),
                _ => exits.returns?,
            };
            let uniform = g.scope.together || g.chance(15);
            let (first, second) = (g.condition(uniform, 1), g.condition(uniform, 0));
            let before = if g.statements_left > 0 && g.chance(40) { g.block(1) } else { Node::block(Vec::new()) };
            let condition = if g.chance(50) { Node::expression(Ty::INT, "($ && $)", [first, second]) } else { first };
            Some(Node::statement(format!("if ($) {{\n${jump}\n}}"), [condition, before]))
        })
    }

    /// Enters a loop of up to this many rounds, unless that would make the kernel too slow.
    pub(super) fn repeat(&mut self, rounds: u64) -> Option<()> {
        self.scope.repeats *= rounds.max(1);
        self.has_room_for(1).then_some(())
    }

    /// Whether a loop of so many rounds may stand here.
    pub(super) fn has_room_for(&self, rounds: u64) -> bool {
        self.scope.repeats * rounds <= (MOST_RUNS / self.range.items()).clamp(ALWAYS_REPEATS, MOST_REPEATS)
    }

    pub(super) fn loop_body(&mut self, counter: Bounded) -> Node {
        self.scope.counters.push(counter);
        (self.scope.exits.breaks, self.scope.exits.continues) = (true, true);
        let body = self.block(4);
        match self.scope.counters.last().map(|counter| counter.text.clone()).filter(|_| self.chance(50)) {
            Some(name) => Node::fixed("$$", [body, Node::statement(format!("h += (uint){name};"), [])]),
            None => body,
        }
    }

    /// A value of at most `most`.
    fn limit(&mut self, most: u64, uniform: bool) -> Node {
        let uniform = uniform || self.chance(45);
        match self.chance(30) {
            true => Node::fixed(most.to_string(), []),
            false => Node::fixed("(int)$", [self.index(most + 1, uniform, 1)]),
        }
    }

    pub(super) fn any_loop(&mut self) -> Option<Node> {
        self.needs(Feature::Loops)?;
        self.nested(|g| {
            let (uniform, name) = (g.open(), g.name("i"));
            if g.chance(15) {
                return g.strided_loop(&name);
            }
            if g.chance(10) {
                return g.wrapping_loop(&name, uniform);
            }
            let most = g.pick(&[1, 2, 3, 3, 4, 4, 5, 7, 8, 9, 16, 21]);
            g.repeat(most + 1)?;
            let (limit, condition) = (g.limit(most, uniform), g.condition(uniform, 1));
            let ty = g.pick(&["int", "int", "int", "uint", "uint", "size_t", "long", "uchar"]);
            let pragma = g.pick(&["", "", "", "", "", "#pragma unroll\n", "#pragma unroll 2\n", "#pragma unroll 1\n"]);
            let first = if g.chance(70) { Node::fixed("0", []) } else { g.limit(most, uniform) };
            let (text, head) = match g.rng.u32(..17) {
                0..4 => ("for (T I = $; I < $; I++) {\n$}", vec![first, limit]),
                4 => ("for (T I = $; I <= $; I += 2) {\n$}", vec![first, limit]),
                5 => ("for (int I = $; I >= $; I--) {\n$}", vec![limit, first]),
                6 => ("for (T I = $; I > 0; I >>= 1) {\n$}", vec![limit]),
                7 => ("for (T I = $; I != 0; I--) {\n$}", vec![limit]),
                12 => ("for (T I = 0, I_end = $; I != I_end; I++) {\n$}", vec![limit]),
                13 => ("for (T I = $; I-- > 0;) {\n$}", vec![limit]),
                14 => ("for (T I_step = 3 * $, I = 0; I_step != 0; I_step -= 3, I++) {\n$}", vec![limit]),
                // In the rest, the counter's last value outlives the loop.
                8 | 9 => ("{\nT I = $;\nfor (; I < $ && $; I++) {\n$}\nh += I;\n}", vec![first, limit, condition]),
                10 => ("{\nT I = 0;\nwhile ($ && I++ < $) {\n$}\nh ^= I;\n}", vec![condition, limit]),
                15 => {
                    ("{\nT I = 0, I_end = $;\nif (I_end != 0) do {\n$} while (++I != I_end);\nh += I;\n}", vec![limit])
                }
                16 => ("{\nT I = $;\nif (I > 0) do {\n$} while (--I > 0);\nh += I;\n}", vec![limit]),
                _ => ("{\nT I = 0;\ndo {\n$} while (I++ < $ && $);\nh -= I;\n}", vec![limit, condition]),
            };
            let mut parts = head;
            let body = g.loop_body(Bounded::new(&name, most, uniform));
            parts.insert(if text.contains("\ndo {") { 0 } else { parts.len() }, body);
            let pragma = if text.starts_with("for") { pragma } else { "" };
            Some(Node::statement(format!("{pragma}{}", text.replace('T', ty).replace('I', &name)), parts))
        })
    }

    /// The work-items of a group, or of the range, share the rounds out among them.
    fn strided_loop(&mut self, name: &str) -> Option<Node> {
        (self.scope.has_memory && !self.scope.together).then_some(())?;
        let in_group = self.chance(50);
        let (first, step, size) = match in_group {
            true => ("lid", "group_size", self.range.group_size()),
            false => ("gid", "items", self.range.items()),
        };
        let end = self.rng.u64(1..3 * size + 2);
        self.repeat(if in_group { end.div_ceil(self.range.smallest_group()) } else { 4 })?;
        let ty = self.pick(&["int", "uint", "size_t"]);
        let body = self.loop_body(Bounded::new(name, end - 1, false));
        Some(Node::statement(format!("for ({ty} {name} = {first}; {name} < {end}; {name} += {step}) {{\n$}}"), [body]))
    }

    pub(super) fn switch(&mut self) -> Option<Node> {
        self.needs(Feature::Switches)?;
        self.nested(|g| {
            let (uniform, count) = (g.open() || g.chance(20), g.rng.u64(2..8));
            let mut labels: Vec<_> = (0..count).map(|value| format!("case {value}")).collect();
            labels.push("default".to_owned());
            g.rng.shuffle(&mut labels);
            labels.truncate(g.rng.usize(2..5));
            let value = g.index(count + 1, uniform, 2);
            g.scope.exits.breaks = true;
            let mut case = |label| {
                let end = if g.chance(70) { "\nbreak;" } else { "" };
                Node::statement(format!("{label}: {{\n$}}{end}"), [g.block(2)])
            };
            let cases: Vec<_> = labels.iter().map(&mut case).collect();
            Some(Node::statement("switch ($) {\n$}", [value, Node::fixed("$".repeat(cases.len()), cases)]))
        })
    }

    /// A block that may be left by `goto`, or a cycle with two entries.
    pub(super) fn labels(&mut self) -> Option<Node> {
        self.needs(Feature::Gotos)?;
        self.nested(|g| {
            let (uniform, name) = (g.open(), g.name("g"));
            let kind = g.rng.u32(..5);
            g.scope.exits.labels.push(format!("{name}_end"));
            if kind < 2 {
                return Some(Node::statement(format!("{{\n$}}\n{name}_end:;"), [g.block(4)]));
            }
            g.repeat(4)?;
            let (enter, again) = (g.condition(uniform, 1), g.condition(uniform, 1));
            if kind > 2 {
                (g.scope.exits.breaks, g.scope.exits.continues) = (true, true);
            }
            g.scope.counters.push(Bounded::new(&name, 3, uniform));
            let text = match kind {
                2 => "if ($) goto G_second;\nG_first: {\n$}\nG_second: {\n$}\nif (G++ < 3 && $) goto G_first;",
                3 => "if ($) goto G_inside;\ndo {\n{\n$}\nG_inside: {\n$}\n} while (G++ < 3 && $);",
                _ => "switch ($) {\ncase 0: do {\n{\n$}\ndefault: {\n$}\n} while (G++ < 3 && $);\n}",
            };
            let text = format!("{{\nint G = 0;\n{text}\nG_end: h += G;\n}}").replace('G', &name);
            Some(Node::statement(text, [enter, g.block(2), g.block(2), again]))
        })
    }
}
