//! A command-buffer's commands as they stand at one time, and the task that runs them.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use ochre_device::{Memo, Progress, Stream, Work};
use rustc_hash::FxHashMap;

use crate::observe::{self, Touches};
use crate::program::MOST_PRINTING;
use crate::{Access, DeviceId, Marker, Result, Task, Use};

/// A device that works inside `submit` would keep the caller for as long as all commands take together.
const MOST_QUICK_COMMANDS: usize = 128;

/// A command that can run any number of times, also at once. It owns whatever its work uses.
pub trait Recorded: Send + Sync + 'static {
    /// As [`Task::uses`].
    fn memory(&self, _each: &mut dyn FnMut(Use<'_>)) {}

    /// Adds the command's work to a list.
    fn add_work<'a>(&'a self, _list: &mut Vec<Work<'a>>) {}

    /// Whether a run is more than that work, as with a kernel that prints, or any command under `OCHRE_CHECK`.
    fn needs_host(&self) -> bool {
        observe::follows_commands()
    }

    /// One run of a command that needs the host.
    fn task(&self) -> Box<dyn Task>;

    /// Whether it may wait for the thread that enqueues it.
    fn may_wait(&self) -> bool {
        false
    }
}

impl Recorded for Marker {
    fn task(&self) -> Box<dyn Task> {
        Box::new(Marker)
    }
}

pub(super) struct Script {
    commands: Vec<Arc<dyn Recorded>>,
    acts: Vec<Act>,
    /// In the order of the commands.
    needs: Vec<Need>,
    may_wait: bool,
}

enum Act {
    /// Commands that a device takes as a whole.
    Sequence(Range<usize>, Memo),
    Hosted(usize),
}

/// The first use of some bytes, with the access that all their uses come to.
struct Need {
    command: usize,
    /// Counts the command's uses.
    number: usize,
    access: Access,
}

impl Script {
    /// `previous` is the script before an update, from whose memos the device can start.
    pub fn new(commands: Vec<Arc<dyn Recorded>>, previous: Option<&Script>) -> Script {
        let mut memos = previous.into_iter().flat_map(|script| &script.acts).filter_map(|act| match act {
            Act::Sequence(_, memo) => Some(memo.revised()),
            Act::Hosted(_) => None,
        });
        let mut acts = Vec::new();
        for (index, command) in commands.iter().enumerate() {
            match acts.last_mut() {
                _ if command.needs_host() => acts.push(Act::Hosted(index)),
                Some(Act::Sequence(range, _)) => range.end += 1,
                _ => acts.push(Act::Sequence(index..index + 1, memos.next().unwrap_or_default())),
            }
        }
        let may_wait = commands.iter().any(|command| command.may_wait());
        Script { needs: needs(&commands), commands, acts, may_wait }
    }

    pub fn replay(self: Arc<Self>, device: &DeviceId) -> impl Task + use<> {
        // A device that uses host memory has done a task's work when `submit` returns.
        let most_unfinished = if device.description().host_memory { 1 } else { MOST_PRINTING };
        let task = |act: &Act| if let Act::Hosted(index) = *act { Some(self.commands[index].task()) } else { None };
        Replay {
            waiting: self.acts.iter().filter_map(task).collect(),
            is_short: !device.description().host_memory || self.commands.len() <= MOST_QUICK_COMMANDS,
            script: self,
            unfinished: Vec::new(),
            most_unfinished,
        }
    }

    fn work(&self, range: Range<usize>) -> Vec<Work<'_>> {
        let mut list = Vec::with_capacity(range.len());
        self.commands[range].iter().for_each(|command| command.add_work(&mut list));
        list
    }
}

fn needs(commands: &[Arc<dyn Recorded>]) -> Vec<Need> {
    let (mut needs, mut places) = (Vec::<Need>::new(), FxHashMap::default());
    for (command, recorded) in commands.iter().enumerate() {
        let mut number = 0;
        recorded.memory(&mut |Use { mem, range, access }| {
            let place = *places.entry((std::ptr::from_ref(mem), range)).or_insert(needs.len());
            match needs.get_mut(place) {
                None => needs.push(Need { command, number, access }),
                Some(first) if first.access == Access::Read && access != Access::Read => {
                    first.access = Access::ReadWrite;
                }
                Some(_) => {}
            }
            number += 1;
        });
    }
    needs
}

struct Replay {
    script: Arc<Script>,
    /// The tasks of hosted commands: those that have yet to be submitted, and those in flight.
    waiting: VecDeque<Box<dyn Task>>,
    unfinished: Vec<Box<dyn Task>>,
    most_unfinished: usize,
    /// It is quick if each of its commands is.
    is_short: bool,
}

impl Task for Replay {
    fn reach(&self) -> Option<crate::Reach> {
        Some(crate::Reach::All)
    }

    fn uses(&self, each: &mut dyn FnMut(Use<'_>)) {
        for need in &self.script.needs {
            let mut number = 0;
            self.script.commands[need.command].memory(&mut |used| {
                if number == need.number {
                    each(Use { access: need.access, ..used });
                }
                number += 1;
            });
        }
    }

    fn touches(&mut self, touches: &mut Touches) {
        self.waiting.iter_mut().for_each(|task| task.touches(touches));
    }

    fn is_quick(&self, stream: &dyn Stream) -> bool {
        let is_quick = |act: &Act| match act {
            Act::Sequence(range, _) => self.script.work(range.clone()).iter().all(|work| stream.is_quick(work)),
            Act::Hosted(_) => false,
        };
        self.is_short && !self.script.may_wait && self.script.acts.iter().all(is_quick)
    }

    fn submit(&mut self, stream: &dyn Stream) -> Result<Progress> {
        let mut progress = Progress::Done;
        for act in &self.script.acts {
            let part = match act {
                // SAFETY: this task owns the commands, and so all that their work names, until it is complete.
                Act::Sequence(range, memo) => unsafe { stream.replay(&self.script.work(range.clone()), memo)? },
                Act::Hosted(_) => {
                    let task = self.waiting.pop_front().expect("each hosted command has a task");
                    let part = self.unfinished.push_mut(task).submit(stream)?;
                    if self.unfinished.len() == self.most_unfinished {
                        ochre_device::synchronize(stream)?;
                        self.unfinished.drain(..).try_for_each(|mut task| task.finish())?;
                    }
                    part
                }
            };
            progress = progress.and(part);
        }
        Ok(progress)
    }

    fn finish(&mut self) -> Result<()> {
        self.unfinished.iter_mut().try_for_each(|task| task.finish())
    }
}
