//! Keeps the components of one of the source's vectors together, where a tile has several single work-items.
//!
//! Each instruction is written for all parts in turn, but [`crate::components`] looks for runs of one work-item:
//!
//! ```text
//! x0 x1 y0 y1 z0 z1 w0 w1        becomes        x0 y0 z0 w0 x1 y1 z1 w1
//! ```
//!
//! That is sound since, within such a run, a part uses only its own values and those of earlier parts.

use ochre_ir::{Op, Value};

use super::Widener;
use crate::components::is_same_operation;
use crate::schedule::Part;

impl Widener<'_> {
    pub(super) fn widen_by_runs(&mut self, mut body: &[Value]) {
        while let Some(&first) = body.first() {
            let source = self.source;
            let belongs = |&next: &Value| source[next].op == Op::PtrAdd || is_same_operation(source, first, next);
            let (run, rest) = body.split_at(1 + body[1..].iter().take_while(|next| belongs(next)).count());
            let (block, start) = (self.out.block, self.out.function[self.out.block].body.len());
            self.run_parts = is_same_operation(source, first, first).then(Vec::new);
            for &value in run {
                self.begin(value);
                self.instruction(value);
            }
            if let Some(ends) = self.run_parts.take().filter(|_| self.out.block == block) {
                let written = &mut self.out.function[block].body;
                let starts = std::iter::once(start).chain(ends.iter().map(|&(_, end)| end));
                let mut stretches = Vec::from_iter(starts.zip(&ends).map(|(from, &(part, to))| (part, from..to)));
                stretches.sort_by_key(|(part, _)| (part.across, part.along));
                for (part, range) in &stretches {
                    written[range.clone()].iter().for_each(|&value| self.out.parts[value] = *part);
                }
                let sorted = Vec::from_iter(stretches.into_iter().flat_map(|(_, range)| &written[range]).copied());
                written[start..start + sorted.len()].copy_from_slice(&sorted);
            }
            body = rest;
        }
    }

    /// Says whose the instructions are that have been written since this was last called.
    pub(super) fn end_part(&mut self, part: Part) {
        let end = self.out.function[self.out.block].body.len();
        self.run_parts.iter_mut().for_each(|ends| ends.push((part, end)));
    }
}
