//! Follows the driver's log for one kernel, to know what is being compiled and which code has run.

use std::collections::VecDeque;

/// How many lines a report of a crash quotes.
const KEPT_LINES: usize = 4;

#[derive(Default)]
pub struct Progress {
    variants_ordered: u32,
    rivals_ordered: u32,
    rivals_entered: u32,
    variants_compiled: u32,
    variants_run: u32,
    /// In a race, each form of a variant runs a few times.
    races_ordered: u32,
    races_decided: u32,
    rivals: u32,
    /// The latest one that was drawn at random.
    pub schedule: Option<String>,
    latest: VecDeque<String>,
}

impl Progress {
    /// Fails at a line that tells of something that went wrong, even if the driver goes on without it.
    pub fn read(&mut self, line: &str) -> Result<(), String> {
        if self.latest.len() == KEPT_LINES {
            self.latest.pop_front();
        }
        let line = line.trim_end();
        self.latest.push_back(line.to_owned());
        let Some(line) = line.strip_prefix("ochre: ") else { return Ok(()) };
        if line.contains("cannot") || line.starts_with("panicked") {
            return Err(line.trim_start_matches("kernel 'k' cannot be compiled: ").to_owned());
        }
        if let Some(schedule) = line.strip_prefix("the schedule that is drawn:") {
            self.schedule = Some(schedule.trim().to_owned());
        }
        let is_duel = line.ends_with(" its race") && !line.contains("the quick variant");
        self.rivals += u32::from(is_duel || line.contains(") takes ") && !line.contains("(plain"));
        self.races_decided += u32::from(is_duel);
        let counters = [
            ("a full variant is ordered", &mut self.variants_ordered),
            ("a rival is ordered", &mut self.rivals_ordered),
            ("has a new rival", &mut self.rivals_entered),
            ("(effort Full", &mut self.variants_compiled),
            ("moves to a full variant", &mut self.variants_run),
            ("several forms to race", &mut self.races_ordered),
            ("and is kept", &mut self.races_decided),
        ];
        for (phrase, counter) in counters {
            *counter += u32::from(line.contains(phrase));
        }
        Ok(())
    }

    pub fn is_compiling(&self) -> bool {
        self.variants_compiled < self.variants_ordered + self.rivals_ordered
            || self.rivals_entered < self.rivals_ordered
    }

    /// Whether the first full variant has been compiled, and has yet to run.
    pub fn is_handing_over(&self) -> bool {
        self.variants_compiled > 0 && !self.has_run_hot()
    }

    pub fn has_run_hot(&self) -> bool {
        self.variants_run > 0
    }

    pub fn has_run_everything(&self) -> bool {
        self.has_run_hot() && self.variants_run >= self.variants_ordered && self.races_decided >= self.races_ordered
    }

    /// How many rivals have run in races: on a GPU, the forms with several work-items to a thread.
    pub fn rivals(&self) -> u32 {
        self.rivals
    }

    /// The last lines, each on an indented line of its own.
    pub fn tail(&self) -> String {
        self.latest.iter().flat_map(|line| ["\n    ", line]).collect()
    }
}
