//! A loop over a private array of records, whose trips may or may not be able to run side by side.

use super::{Feature, Generator, Node, Ty};
use crate::element::Element;

/// The records before and after those that the loop counts through, which its neighbours reach.
const MARGIN: u64 = 2;
/// The trips of an inner loop stay below this.
const ROW: u64 = 32;

impl Generator {
    /// `finish` makes the last statement, of a `uint` that digests all the work.
    pub(super) fn trips(&mut self, finish: impl FnOnce(&mut Self, Node) -> Node) -> Option<Node> {
        let (count, fields) = (self.pick(&[4, 8, 13, 16, 19, 32, 37]), self.pick(&[1, 1, 2, 3, 4]));
        self.repeat(count / 2)?;
        let is_float = self.needs(Feature::Floats).is_some();
        let (number, bits) = if is_float { ("float", "as_uint") } else { ("uint", "") };
        let each_field = |text: &dyn Fn(u64) -> String| String::from_iter((0..fields).map(text));
        let all = format!("for (int k = 0; k < {}; k++)", count + 2 * MARGIN);
        let fill = each_field(&|field| format!("records[k][{field}] = (h + k * 7 + {field}) % 13;\n"));
        let read = each_field(&|field| format!("digest = digest * 3 + {bits}(records[k][{field}]);\n"));
        let text = format!(
            "{{\n{number} records[{}][{fields}], total = h % 3, other = -0.0f, ramp = 1;\nuint digest = 0, seed = h;\n\
             {all} {{\n{fill}}}\n{} {{\n$}}\n{all} {{\n{read}}}\n\
             digest += {bits}(total) + 5 * {bits}(other) + 7 * {bits}(ramp) + seed;\n$}}",
            count + 2 * MARGIN,
            self.counting(count),
        );
        let body = Node::block((0..self.rng.u32(1..6)).map(|_| self.trip_statement(fields, is_float)).collect());
        let digest = Node::expression(Ty::of(Element::UINT), "$", [Node::fixed("digest", [])]);
        Some(Node::statement(text, [body, finish(self, digest)]))
    }

    /// The head of a loop in which `k` stays among so many records.
    fn counting(&mut self, count: u64) -> String {
        let end = self.pick(&[format!("{}", MARGIN + count), format!("{} - (int)(h % 5)", MARGIN + count)]);
        match self.rng.u32(..8) {
            0 => format!("for (int k = {end} - 1; k >= {MARGIN}; k--)"),
            1 => format!("for (int k = {MARGIN}; k <= {end} - 1; k += 2)"),
            2 => format!("for (uint k = {MARGIN} + h % 3; k < {end}; k++)"),
            3 => format!("for (size_t k = {end} - 1; k > {MARGIN}; k--)"),
            _ => format!("for (int k = {MARGIN}; k < {end}; k++)"),
        }
    }

    fn trip_statement(&mut self, fields: u64, is_float: bool) -> Node {
        let mut field = || {
            let record = self.pick(&["k", "k", "k", "k", "k", "k", "k", "k - 1", "k + 2", "k / 2", "3"]);
            format!("records[{record}][{}]", self.rng.u64(..fields))
        };
        let (a, b, tested) = (field(), field(), field());
        let total = self.pick(&["total", "other"]);
        let least = if is_float { "fmin" } else { "min" };
        // A GPU's division is correctly rounded only on request.
        let divisor = if self.features.audience.is_cpu() { 3 } else { 4 };
        let statement = self.pick(&[
            format!("{a} = {b} / 2 + ramp;"),
            format!("{a} += seed % 4;"),
            format!("{total} += {a} / {divisor};"),
            format!("{total} -= {a};"),
            format!("{total} += {a} * {b};"),
            format!("{total} = {least}({a} + 1, {total});"),
            format!("{total} = {total} / 2 + {a};"),
            format!("{total} = {a};"),
            format!("{a} = {total} / 64;"),
            format!("digest = digest * 5 + ({a} > {b});"),
            "seed = seed * 1664525 + 1013904223;".into(),
            "seed >>= 1;".into(),
            "ramp += 1.1f;".into(),
        ]);
        let text = match self.rng.u32(..9) {
            8 if is_float && self.has_room_for(ROW / 4) => {
                let first = self.pick(&["0", "k", "seed"]);
                let sum = format!("for (int e = k % 3; e < (h >> k % 20) % {ROW}; e++) row = row * 0.7f + k;");
                format!("{{\nfloat row = {first} % 8;\n{sum}\n{a} = row;\n}}")
            }
            0 | 1 => format!("if ({tested} > 5) {{\n{statement}\n}}"),
            2 => format!("if (seed & 1) {{\n{statement}\n}} else {{\n{total} += {tested};\n}}"),
            3 => format!("if ({tested} == 3) continue;\n{statement}"),
            _ => statement,
        };
        Node::statement(text, [])
    }
}
