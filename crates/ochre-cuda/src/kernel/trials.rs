//! Decides which of a variant's forms is fastest, from the times of the program's own launches.
//!
//! The forms take turns. If each takes much the same time in three launches, the least time counts. But a kernel's work
//! may vary, as when it rebuilds a list only now and then. Such a kernel gets many more rounds, in changing order, and a
//! time near the longest counts, since the long launches are those that matter.

const STEADY_ROUNDS: usize = 3;
const UNSTEADY_ROUNDS: usize = 20;
/// Times are steady if the longest is within this factor of the shortest, and so many nanoseconds.
const STEADY_FACTOR: f64 = 1.25;
const STEADY_SLACK: f64 = 15_000.0;
/// The share of an unsteady form's times that are below the one that counts.
const UNSTEADY_QUANTILE: f64 = 0.8;
const GOLDEN_SECTION: f64 = 0.618_034;

pub struct Trials {
    started: usize,
    is_hurried: bool,
    /// The nanoseconds of each form's launches.
    times: Vec<Vec<f64>>,
}

impl Trials {
    /// Hurried trials take all times for steady.
    pub fn new(forms: usize, is_hurried: bool) -> Trials {
        Trials { started: 0, is_hurried, times: vec![Vec::new(); forms] }
    }

    fn is_steady(&self) -> bool {
        self.is_hurried
            || self.times.iter().all(|times| {
                let first = || times.iter().copied().take(STEADY_ROUNDS);
                first().fold(0.0, f64::max) <= first().fold(f64::INFINITY, f64::min) * STEADY_FACTOR + STEADY_SLACK
            })
    }

    fn wanted(&self) -> usize {
        match self.times.len() {
            1 => 0,
            forms => forms * if self.is_steady() { STEADY_ROUNDS } else { UNSTEADY_ROUNDS },
        }
    }

    pub fn have_all_started(&self) -> bool {
        self.started >= self.wanted()
    }

    /// The form whose turn it is, if any has one left.
    pub fn start(&mut self) -> Option<usize> {
        let (forms, turn) = (self.times.len(), self.started);
        (!self.have_all_started()).then(|| {
            self.started += 1;
            // No rhythm of the program's keeps step with an order that each round turns by an irrational part.
            let rotation = ((turn / forms) as f64 * GOLDEN_SECTION).fract() * forms as f64;
            (turn + rotation as usize) % forms
        })
    }

    /// Takes a trial's time. Gives the fastest form after the last.
    pub fn finish(&mut self, form: usize, time: f64) -> Option<usize> {
        self.times[form].push(time);
        let is_over = self.times.iter().map(Vec::len).sum::<usize>() == self.wanted();
        (0..self.times.len()).filter(|_| is_over).min_by(|&a, &b| self.score(a).total_cmp(&self.score(b)))
    }

    /// The time that counts for a form, once the trials are over.
    pub fn score(&self, form: usize) -> f64 {
        let mut times = self.times[form].clone();
        times.sort_by(f64::total_cmp);
        times[if self.is_steady() { 0 } else { (times.len() as f64 * UNSTEADY_QUANTILE) as usize }]
    }
}

#[cfg(test)]
mod tests {
    use super::Trials;

    /// The winner among three forms, and the launches that it took. `micros` takes a launch's number and its form.
    fn play(micros: impl Fn(usize, usize) -> usize) -> (usize, usize) {
        let mut trials = Trials::new(3, false);
        let mut launch = |number| {
            let form = trials.start().unwrap();
            Some((trials.finish(form, 1e3 * micros(number, form) as f64)?, number + 1))
        };
        (0..).find_map(&mut launch).unwrap()
    }

    #[test]
    fn steady_launches_decide_soon() {
        assert_eq!(play(|number, form| [100, 80, 90][form] + number), (1, 9));
    }

    #[test]
    fn the_long_launches_decide_whatever_their_rhythm() {
        for period in [2, 3] {
            let micros =
                |number, form: usize| if number % period == 0 { [900, 1000, 800][form] } else { [5, 3, 7][form] };
            assert_eq!(play(micros), (2, 60), "{period}");
        }
    }
}
