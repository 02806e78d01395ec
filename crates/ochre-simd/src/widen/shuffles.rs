//! Networks of shuffles between the order of memory and that of lanes.

use ochre_ir::Value;
use rustc_hash::FxHashMap;

use super::Widener;

impl Widener<'_> {
    /// Every `vectors.len()`-th element from `column` on. Even factors are halved, which columns share.
    pub(super) fn column(
        &mut self,
        vectors: &[Value],
        column: u64,
        halves: &mut FxHashMap<(Value, Value, u64), Value>,
    ) -> Value {
        let (factor, lanes) = (vectors.len() as u64, self.tile.lanes);
        if factor.is_multiple_of(2) {
            let parity = column % 2;
            let half = vectors.chunks(2).map(|pair| {
                let pick = || self.out.shuffle(pair[0], pair[1], lanes, |lane| 2 * lane + parity);
                *halves.entry((pair[0], pair[1], parity)).or_insert_with(pick)
            });
            let half: Vec<Value> = half.collect();
            return self.column(&half, column / 2, halves);
        }
        let width = u64::from(lanes);
        self.assemble(vectors, |lane| ((lane * factor + column) / width, (lane * factor + column) % width))
    }

    /// The vectors that hold the columns' elements in turn.
    pub(super) fn interleave(&mut self, columns: Vec<Value>) -> Vec<Value> {
        let (factor, lanes) = (columns.len() as u64, self.tile.lanes);
        let width = u64::from(lanes);
        if factor % 2 == 1 {
            let source = |index: u64, lane: u64| ((index * width + lane) % factor, (index * width + lane) / factor);
            return (0..factor).map(|index| self.assemble(&columns, |lane| source(index, lane))).collect();
        }
        let [even, odd] =
            [0, 1].map(|parity| self.interleave(columns.iter().copied().skip(parity).step_by(2).collect()));
        let zipped = even.into_iter().zip(odd).flat_map(|(even, odd)| {
            [0, width / 2].map(|start| self.out.shuffle(even, odd, lanes, |lane| start + lane / 2 + lane % 2 * width))
        });
        zipped.collect()
    }

    /// The vector whose lane `i` is, with `(j, k) = source(i)`, lane `k` of `vectors[j]`.
    fn assemble(&mut self, vectors: &[Value], source: impl Fn(u64) -> (u64, u64)) -> Value {
        let (lanes, width) = (self.tile.lanes, u64::from(self.tile.lanes));
        let mut needed: Vec<u64> = (0..width).map(|lane| source(lane).0).collect();
        needed.sort_unstable();
        needed.dedup();
        let mut all = vectors[needed[0] as usize];
        if vectors.len() > 1 {
            all = self.out.shuffle(all, all, lanes, |lane| source(lane).1);
        }
        for &next in &needed[1..] {
            let pick = |lane: u64| if source(lane).0 == next { width + source(lane).1 } else { lane };
            all = self.out.shuffle(all, vectors[next as usize], lanes, pick);
        }
        all
    }

    pub(super) fn concatenate(&mut self, mut pieces: Vec<Value>) -> Value {
        while pieces.len() > 1 {
            let lanes = 2 * self.out.ty(pieces[0]).lanes;
            pieces = pieces.chunks(2).map(|pair| self.out.shuffle(pair[0], pair[1], lanes, |lane| lane)).collect();
        }
        pieces[0]
    }

    /// Transposes each square that the same `vectors.len()` lanes of the vectors make.
    pub(super) fn transpose(&mut self, mut vectors: Vec<Value>) -> Vec<Value> {
        let (side, lanes) = (vectors.len() as u64, self.tile.lanes);
        for _ in 0..side.ilog2() {
            let (low, high) = vectors.split_at(vectors.len() / 2);
            let zipped = low.iter().zip(high).flat_map(|(&a, &b)| {
                let pick =
                    |start: u64, lane: u64| lane / side * side + start + lane % side / 2 + lane % 2 * u64::from(lanes);
                [0, side / 2].map(|start| self.out.shuffle(a, b, lanes, |lane| pick(start, lane)))
            });
            vectors = zipped.collect();
        }
        vectors
    }
}
