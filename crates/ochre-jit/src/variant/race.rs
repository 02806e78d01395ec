//! Races the schedules of one full variant on the program's own launches, and keeps the fastest.
//!
//! The device's cost model picks the first schedule, and names its *rivals*. Once the kernel has run for long enough to
//! repay a compilation, the most promising one is compiled and fights a [`Duel`] with the leader. A winner brings rivals
//! of its own. Each loss doubles the wait, so a kernel that cannot be improved spends ever less of its time on this.
//!
//! All variants of a kernel give the same bits, so any launch, or any part of one, may run on any of them.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::time::Duration;

use ochre_device::Variant;
use ochre_os::lock;
use serde::{Deserialize, Serialize};

use super::duel::{Duel, Lap};

/// With the first, and with the quick variant.
const MOST_ENTRANTS: usize = 8;
/// A rival is compiled after the kernel has run for so many times as long as that takes.
const FIRST_PATIENCE: u32 = 2;
/// The same in a process that starts on an earlier one's winner.
const SETTLED_PATIENCE: u32 = 32;
/// A lap cannot be cut short, so a poor rival may cost as much as so many of the leader's, if that is more.
const LAPS_AT_STAKE: u32 = 2;
const LEAST_WAIT: Duration = Duration::from_millis(20);

/// `OCHRE_RACE` has tests meet rivals after a few launches: every lap then counts as this much longer.
const HURRY: Duration = Duration::from_secs(1);
pub static IS_HURRIED: LazyLock<bool> = LazyLock::new(|| ochre_os::switch_is_on("OCHRE_RACE"));

/// What the disk cache keeps of a race.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    /// The schedule to ask for. It is empty if the device's own choice leads.
    pub leader: String,
    /// The quick variant has beaten it.
    pub quick_leads: bool,
    /// All that have been asked for, and what they came to.
    pub tried: Vec<String>,
}

/// What a lap calls for.
#[derive(Debug, PartialEq)]
pub enum Outcome {
    /// The caller compiles this schedule and [enters](Race::enter) it.
    Wanted(String),
    /// A duel is over. The challenger is `None` for the quick variant.
    Decided { challenger: Option<String>, has_won: bool, standing: Standing },
}

struct Entrant {
    variant: Arc<dyn Variant>,
    /// What was asked for. `None` for the quick variant.
    schedule: Option<String>,
}

pub struct Race {
    /// Filled from the start, and never emptied.
    entrants: [OnceLock<Entrant>; MOST_ENTRANTS],
    /// Whoever reads a number here also finds its entrant.
    running: AtomicUsize,
    state: Mutex<State>,
}

struct State {
    leader: usize,
    /// With the challenger.
    duel: Option<(usize, Duel)>,
    standing: Standing,
    /// The most promising first.
    rivals: Vec<String>,
    /// The quick variant and its pace, until the leader's first laps have shown whether it is worth a duel.
    quick: Option<(Arc<dyn Variant>, f64)>,
    /// The leader's laps since the last duel.
    since: Lap,
    compile_time: Duration,
    patience: u32,
    is_compiling: bool,
}

impl Race {
    /// `first` has the schedule that leads in `standing`.
    pub fn new(
        first: Arc<dyn Variant>,
        compile_time: Duration,
        standing: Standing,
        quick: Option<(Arc<dyn Variant>, f64)>,
    ) -> Race {
        let patience = if standing.tried.is_empty() { FIRST_PATIENCE } else { SETTLED_PATIENCE };
        let (schedule, since) = (Some(standing.leader.clone()), Lap::default());
        let mut state = State {
            leader: 0,
            duel: None,
            standing,
            rivals: Vec::new(),
            quick,
            since,
            compile_time,
            patience,
            is_compiling: false,
        };
        state.note_tried(&*first, &schedule.clone().unwrap_or_default());
        state.add_rivals(&*first);
        // The winner may have been lucky, or have won on other data.
        state.rivals.extend((!state.standing.leader.is_empty()).then(String::new));
        let race = Race { entrants: Default::default(), running: AtomicUsize::new(0), state: Mutex::new(state) };
        race.add(Entrant { variant: first, schedule });
        race
    }

    /// The variant that the next work should run on.
    pub fn variant(&self) -> &dyn Variant {
        &*self.entrant(self.running.load(Acquire)).variant
    }

    fn entrant(&self, index: usize) -> &Entrant {
        self.entrants[index].get().expect("only those that have entered have a number")
    }

    fn add(&self, entrant: Entrant) -> Option<usize> {
        let index = self.entrants.iter().position(|place| place.get().is_none())?;
        self.entrants[index].set(entrant).ok().map(|()| index)
    }

    pub fn lap(&self, variant: &dyn Variant, lap: Lap) -> Option<Outcome> {
        // A lost lap does no harm, and no launch may wait for a thread that a `fork` left behind.
        let state = &mut *self.state.try_lock().ok()?;
        if !std::ptr::addr_eq(variant, self.variant()) {
            return None;
        }
        let lap = if *IS_HURRIED { Lap { time: lap.time + HURRY, ..lap } } else { lap };
        let outcome = match &mut state.duel {
            Some((challenger, duel)) => duel
                .add(lap)
                .zip(Some(*challenger))
                .map(|(has_won, challenger)| self.decide(state, challenger, has_won)),
            None => self.bide(state, lap),
        };
        self.pick_runner(state);
        outcome
    }

    fn pick_runner(&self, state: &State) {
        let challenger = state.duel.as_ref().filter(|(_, duel)| duel.is_challengers_turn()).map(|&(index, _)| index);
        self.running.store(challenger.unwrap_or(state.leader), Release);
    }

    /// Counts the leader's time towards the next duel.
    fn bide(&self, state: &mut State, lap: Lap) -> Option<Outcome> {
        state.since = Lap { items: state.since.items.saturating_add(lap.items), time: state.since.time + lap.time };
        if state.is_compiling || state.since.time < LEAST_WAIT {
            return None;
        }
        if let Some((variant, _)) = state.quick.take().filter(|&(_, pace)| pace < state.since.pace()) {
            state.duel = self.add(Entrant { variant, schedule: None }).map(|index| (index, Duel::default()));
            return None;
        }
        let has_room = self.entrants[MOST_ENTRANTS - 1].get().is_none();
        let stake = state.compile_time.max(lap.time * LAPS_AT_STAKE);
        state.is_compiling = has_room && !state.rivals.is_empty() && state.since.time >= stake * state.patience;
        state.is_compiling.then(|| Outcome::Wanted(state.rivals.remove(0)))
    }

    /// Takes the variant that was [wanted](Outcome::Wanted) and its time to compile, or `None` if it could not be made.
    pub fn enter(&self, schedule: String, compiled: Option<(Arc<dyn Variant>, Duration)>) {
        let state = &mut *lock(&self.state);
        (state.is_compiling, state.since) = (false, Lap::default());
        let Some((variant, compile_time)) = compiled else { return state.rivals.clear() };
        state.compile_time = compile_time;
        state.note_tried(&*variant, &schedule);
        // A wish that is not legal may come to the code of another.
        let mut entrants = self.entrants.iter().map_while(OnceLock::get).filter(|it| it.schedule.is_some());
        if !entrants.any(|other| other.variant.schedule() == variant.schedule()) {
            state.duel = self.add(Entrant { variant, schedule: Some(schedule) }).map(|index| (index, Duel::default()));
            self.pick_runner(state);
        }
    }

    fn decide(&self, state: &mut State, challenger: usize, has_won: bool) -> Outcome {
        let Entrant { variant, schedule } = self.entrant(challenger);
        (state.duel, state.since) = (None, Lap::default());
        if has_won {
            (state.leader, state.patience) = (challenger, FIRST_PATIENCE);
        }
        if has_won || schedule.is_none() {
            state.standing.quick_leads = has_won && schedule.is_none();
        }
        match schedule {
            Some(schedule) if has_won => {
                state.standing.leader.clone_from(schedule);
                state.add_rivals(&**variant);
            }
            Some(_) => state.patience *= 2,
            None => {}
        }
        Outcome::Decided { challenger: schedule.clone(), has_won, standing: state.standing.clone() }
    }
}

impl State {
    fn note_tried(&mut self, variant: &dyn Variant, asked: &str) {
        for schedule in [asked, variant.schedule()] {
            if !self.standing.tried.iter().any(|tried| tried == schedule) {
                self.standing.tried.push(schedule.into());
            }
        }
    }

    /// Puts a leader's rivals before those of the leaders before it.
    fn add_rivals(&mut self, leader: &dyn Variant) {
        let new = Vec::from_iter(leader.rivals().iter().filter(|rival| !self.standing.tried.contains(rival)).cloned());
        self.rivals.retain(|old| !new.contains(old));
        self.rivals.splice(..0, new);
    }
}

#[cfg(test)]
mod tests {
    use std::any::Any;

    use super::*;

    const MS: Duration = Duration::from_millis(1);

    /// Its name is its time for a lap, in milliseconds.
    struct Timed(String, Vec<String>);

    impl Variant for Timed {
        fn schedule(&self) -> &str {
            &self.0
        }

        fn rivals(&self) -> &[String] {
            &self.1
        }
    }

    fn timed(name: &str) -> Arc<dyn Variant> {
        let (name, rivals): (&str, &[&str]) = match name {
            "" | "10" => ("10", &["30", "7", "12"]),
            "7" => ("7", &["10", "6"]),
            other => (other, &[]),
        };
        Arc::new(Timed(name.into(), rivals.iter().map(|&rival| rival.into()).collect()))
    }

    /// Runs so many laps, and gives the schedules that were compiled and the last standing.
    fn play(race: &Race, laps: usize) -> (Vec<String>, Standing) {
        let (mut compiled, mut last) = (Vec::new(), Standing::default());
        for _ in 0..laps {
            let Timed(name, _) = (race.variant() as &dyn Any).downcast_ref().unwrap();
            match race.lap(race.variant(), Lap { items: 1, time: MS * name.parse().unwrap() }) {
                Some(Outcome::Wanted(schedule)) => {
                    race.enter(schedule.clone(), Some((timed(&schedule), 50 * MS)));
                    compiled.push(schedule);
                }
                Some(Outcome::Decided { standing, .. }) => last = standing,
                None => {}
            }
        }
        (compiled, last)
    }

    #[test]
    fn the_fastest_is_found_through_the_winners_rivals_and_remembered() {
        let race = Race::new(timed(""), 50 * MS, Standing::default(), None);
        assert!(play(&race, 9).0.is_empty(), "90 ms do not repay a compilation of 50");
        let (compiled, standing) = play(&race, 1000);
        assert_eq!(compiled, ["30", "7", "6", "12"]);
        assert_eq!((race.variant().schedule(), &*standing.leader), ("6", "6"));

        let again = Race::new(timed("6"), 50 * MS, standing, None);
        assert!(play(&again, 200).0.is_empty());
        assert_eq!((play(&again, 1000).0, again.variant().schedule()), (vec![String::new()], "6"));
    }

    #[test]
    fn a_quick_variant_that_was_faster_comes_back_and_a_slower_one_never_runs() {
        let race = |quick: &str| {
            let pace = (MS * quick.parse().unwrap()).as_secs_f64();
            let race = Race::new(timed("20"), 50 * MS, Standing::default(), Some((timed(quick), pace)));
            play(&race, 100);
            (race.variant().schedule().to_owned(), race.entrants[1].get().is_some())
        };
        assert_eq!([race("5"), race("50")], [("5".into(), true), ("20".into(), false)]);
    }

    #[test]
    fn a_rival_that_cannot_be_compiled_ends_the_race() {
        let race = Race::new(timed(""), MS, Standing::default(), None);
        let lap = || race.lap(race.variant(), Lap { items: 1, time: 100 * MS });
        assert_eq!(Vec::from_iter((0..20).filter_map(|_| lap())), [Outcome::Wanted("30".into())]);
        race.enter("30".into(), None);
        assert_eq!(((0..100).find_map(|_| lap()), race.variant().schedule()), (None, "10"));
    }
}
