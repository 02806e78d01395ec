//! The patterns of real kernels that have passes of their own, and that chance alone would seldom put together.

use super::memory::Input;
use super::{Bounded, Feature, Generator, Node, Ty};
use crate::element::Element;

/// No idiom reads an input beyond this, or beyond a few elements for each work-item.
const LARGEST: u64 = 40_000;
const MOST_ELEMENTS: u64 = 700_000;

impl Generator {
    pub(super) fn idiom(&mut self) -> Option<Node> {
        self.needs(Feature::Idioms).filter(|()| self.scope.has_memory)?;
        let (ty, name) = (self.buffers.inputs[0].ty, self.name("sum"));
        let work = self.nested(|g| match g.rng.u32(..10) {
            0..3 => g.dot_product(ty, &name),
            3 | 4 => g.record(ty, &name),
            5 | 6 => g.stencil(ty, &name),
            7 | 8 => g.trips(|g, digest| Generator::accumulate(ty, &name, g.adapt(ty, Ty::of(Element::UINT), digest))),
            _ => g.butterfly(ty, &name),
        })?;
        let first = self.constant(ty);
        self.declare(&name, ty);
        Some(Node::statement(format!("{ty} {name} = $;\n$"), [first, Node::fixed("$", [work])]))
    }

    /// An element of any input, converted to the type.
    fn element(&mut self, ty: Ty, input: usize, index: &str, most: u64) -> Option<Node> {
        let Input { name, ty: from, space, length, .. } = &mut self.buffers.inputs[input];
        let limit = if *space == "constant" {
            6000
        } else {
            LARGEST.max((4 * self.range.items()).min(MOST_ELEMENTS)) / from.stride()
        };
        (most < limit).then(|| *length = (most + 1).max(*length))?;
        let (from, value) = (*from, Node::fixed(format!("{name}[{index}]"), []));
        Some(self.adapt(ty, from, Node::expression(from, "$", [value])))
    }

    fn any_input(&mut self) -> usize {
        if self.chance(60) { 0 } else { self.rng.usize(..self.buffers.inputs.len()) }
    }

    /// Adds a term to a sum in a way that depends on their order.
    fn accumulate(ty: Ty, sum: &str, term: Node) -> Node {
        if ty.is_float() {
            return Node::statement(format!("{sum} += $;"), [term]);
        }
        let (wrapping, old) = (ty.wrapping(), Node::fixed(sum, []));
        let text = format!("$ * {} + $", wrapping.literal(3));
        let next = wrapping.operator(&text, [old, term].map(|operand| wrapping.convert(ty, operand)));
        Node::statement(format!("{sum} = $;"), [ty.convert(wrapping, next)])
    }

    /// An id that numbers rows or columns.
    fn line(&mut self) -> Bounded {
        let ids: Vec<_> = self.scope.counters.iter().filter(|counter| !counter.uniform).cloned().collect();
        self.pick(&ids)
    }

    /// A constant, or a value that a variant may or may not know.
    fn extent(&mut self, size: u64) -> Bounded {
        let few = self.scope.counters.iter().find(|counter| counter.text == "few").map_or(0, |few| few.most);
        let text = if size >= few && self.chance(50) { format!("(few + {})", size - few) } else { size.to_string() };
        Bounded::new(text, size, true)
    }

    /// A loop along rows and columns of matrices, as in their product.
    fn dot_product(&mut self, ty: Ty, sum: &str) -> Option<Node> {
        let length = self.pick(&[1, 3, 4, 8, 12, 15, 16, 17, 24, 33, 40]);
        self.repeat(length / 3)?;
        let length = self.extent(length);
        let mut factor = || {
            let (line, input, Bounded { text: end, most: size, .. }) = (self.line(), self.any_input(), &length);
            let (Bounded { text: id, most, .. }, gap) = (&line, self.rng.u64(..3));
            let (index, most) = match self.rng.u32(..7) {
                0..3 => (format!("{id} * ({end} + {gap}) + k"), most * (size + gap) + size - 1),
                3 | 4 => (format!("k * {} + {id}", most + 1), size * (most + 1) - 1),
                5 => (format!("{id} + k"), most + size - 1),
                _ => ("k".to_owned(), size - 1),
            };
            self.element(ty, input, &index, most)
        };
        let factors = [factor()?, factor()?];
        let term = ty.operator(if ty.is_float() { "$ * $" } else { "$ ^ $" }, factors);
        let end = length.text;
        let rounds = match self.rng.u32(..12) {
            0 => format!("for (int k = lid % 3; k < {end}; k++) {{\n$}}"),
            1 => format!("for (int k = 0; k < {end} - (int)(gid % 5); k++) {{\n$}}"),
            2 => format!("for (int k = lid % 3; k < {end} - (int)(gid % 5); k++) {{\n$}}"),
            3 => format!("for (uint k = 0; k != {end}; k++) {{\n$}}"),
            4 => format!("for (int k = {end} - 1; k >= 0; k--) {{\n$}}"),
            5 => format!("for (size_t k = {end}; k--;) {{\n$}}"),
            6 => format!("{{\nint k = 0;\ndo {{\n$}} while (++k < {end});\n}}"),
            _ => format!("for (int k = 0; k < {end}; k++) {{\n$}}"),
        };
        let (own_ty, cell) = self.own_cell(0);
        let body = match own_ty.is_float() && self.chance(40) {
            true => Node::statement("$ += $;", [cell, self.adapt(own_ty, ty, term)]),
            false => Generator::accumulate(ty, sum, term),
        };
        Some(Node::statement(rounds, [body]))
    }

    /// Some fields of the work-item's record, or of one that it looks up.
    fn record(&mut self, ty: Ty, sum: &str) -> Option<Node> {
        let (size, input) = (self.pick(&[2, 2, 3, 3, 4, 4, 5, 6, 8, 9, 16, 20]), self.any_input());
        let line = if self.chance(75) { self.line() } else { Bounded::new("(h % 23)", 22, false) };
        let (size, density) = (self.extent(size), self.pick(&[40, 100, 100]));
        let mut fields: Vec<u64> = (0..size.most).filter(|_| self.chance(density)).collect();
        if self.chance(30) {
            self.rng.shuffle(&mut fields);
        }
        let term = |field| {
            let index = format!("{} * {} + {field}", line.text, size.text);
            Some(Generator::accumulate(ty, sum, self.element(ty, input, &index, line.most * size.most + field)?))
        };
        Some(Node::block(fields.into_iter().map(term).collect::<Option<_>>()?))
    }

    /// The neighbours of a point in a picture, with its edges clamped or left out.
    fn stencil(&mut self, ty: Ty, sum: &str) -> Option<Node> {
        self.repeat(4)?;
        let (x, y, input, radius) = (self.line(), self.line(), self.any_input(), self.rng.u64(1..3));
        let mut side = |id: &Bounded| {
            let size = (id.most + 2).saturating_sub(self.rng.u64(..4)).max(1);
            self.extent(size)
        };
        let (width, height) = (side(&x), side(&y));
        let (most, w, h) = (width.most * height.most - 1, &width.text, &height.text);
        let (guard, index) = match self.rng.u32(..4) {
            0 => ("1".to_owned(), format!("clamp(y + dy, 0, {h} - 1) * {w} + clamp(x + dx, 0, {w} - 1)")),
            1 => (format!("y < {h}"), format!("y * {w} + min(max(x + dx + dy, 0), {w} - 1)")),
            2 => (format!("(uint)(x + dx) < {w} && (uint)(y + dy) < {h}"), format!("(y + dy) * {w} + x + dx")),
            _ => (
                format!("x >= {radius} && x < {w} - {radius} && y > 0 && y + 1 < {h}"),
                format!("(y + dy) * {w} + x + dx"),
            ),
        };
        let term = Generator::accumulate(ty, sum, self.element(ty, input, &index, most)?);
        let text = format!(
            "for (int x = {}, y = {}, dy = -1; dy <= 1; dy++) {{\n\
             for (int dx = -{radius}; dx <= {radius}; dx++) {{\nif ({guard}) {{\n$}}\n}}\n}}",
            x.text, y.text
        );
        Some(Node::statement(text, [term]))
    }

    /// Partners at distances that are powers of two, or any other pattern of bits.
    fn butterfly(&mut self, ty: Ty, sum: &str) -> Option<Node> {
        self.repeat(4)?;
        let (line, input, base) = (self.line(), self.any_input(), self.pick(&[0, 0, 3, 16]));
        let rounds = self.pick(&[
            "gap = 32; gap > 0; gap >>= 1",
            "gap = 1; gap < few * 5; gap *= 2",
            "gap = few; gap < 40; gap += 9",
        ]);
        let term = self.element(ty, input, &format!("{base} + ({} ^ gap)", line.text), base + (line.most | 63))?;
        Some(Node::statement(format!("for (int {rounds}) {{\n$}}"), [Generator::accumulate(ty, sum, term)]))
    }

    /// A few rounds in which the counter passes an edge of its type.
    pub(super) fn wrapping_loop(&mut self, name: &str, uniform: bool) -> Option<Node> {
        self.repeat(7)?;
        let ty = Ty::of(self.pick(&[Element::UCHAR, Element::CHAR, Element::USHORT, Element::UINT, Element::ULONG]));
        let (step, edge) = (self.pick(&[1i64, 1, 2, 3, -1, -2]), self.pick(&[0, 1 << (ty.element.ty.bits() - 1)]));
        let at = |rounds: i64| ty.literal(u64::wrapping_add_signed(edge, rounds * step) & ty.element.ty.mask());
        let (first, end) = (at(self.rng.i64(-4..1)), at(self.rng.i64(1..4)));
        let skipped = self.index(2, uniform, 1);
        self.scope.variables.push(super::Variable {
            text: name.to_owned(),
            ty,
            length: None,
            uniform,
            writable: false,
            space: None,
        });
        let body = self.loop_body(Bounded::new(format!("(int)({name} & 7)"), 7, uniform));
        let head = format!("for ({ty} {name} = {first} + (int)$ * {step}; {name} != {end}; {name} += {step})");
        Some(Node::statement(format!("{head} {{\n$}}"), [skipped, body]))
    }
}
