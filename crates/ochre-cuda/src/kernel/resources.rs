//! Says what a loaded kernel takes of a multiprocessor, and how many of its threads fit there.

use ochre_gpu::Schedule;
use ochre_profile::{Level, Note};

use crate::target::{LEAST_BLOCK_SLOTS, RESERVED_SHARED_BYTES};

const WARP: u32 = crate::TARGET.sub_group_size;
/// What every multiprocessor has, and the steps in which a warp gets its registers.
const REGISTERS: u32 = 65536;
const REGISTER_STEP: u32 = 256;

/// NVIDIA's figures for one form of a kernel and one local size. Sizes are in bytes.
pub struct Resources {
    pub schedule: Schedule,
    pub registers: u32,
    /// A thread's memory, and the part of it that the PTX asks for.
    pub frame: u32,
    pub arrays: u32,
    /// Of a block.
    pub threads: u32,
    pub shared: u32,
    /// What a multiprocessor holds at once: these blocks, and the most threads and shared memory of any kernel.
    pub blocks: u32,
    pub most_threads: u32,
    pub most_shared: u32,
    /// The launch's blocks, if there is a launch.
    pub grid: Option<u64>,
    pub multiprocessors: u32,
}

impl Resources {
    pub fn notes(&self) -> Vec<Note> {
        let mut notes =
            vec![Note::new(Level::Note, "registers", format!("{} a thread", self.registers)), self.occupancy()];
        if self.schedule.copies() > 1 {
            notes.push(Note::new(
                Level::Good,
                "merged",
                format!("{}, which share loads and barriers", self.schedule.in_words()),
            ));
        }
        notes.push(match self.frame.saturating_sub(self.arrays) {
            0 => Note::new(Level::Good, "spills", "none"),
            bytes => Note::new(Level::Slow, "spills", format!("{bytes} bytes a thread, for registers and calls"))
                .advising("keep fewer values alive at once, or use smaller work-groups, which may have more registers"),
        });
        if let Some(grid) = self.grid.filter(|&grid| grid <= u64::from(self.multiprocessors) * 3 / 4) {
            let text = format!("the first launch keeps {grid} of {} multiprocessors busy", self.multiprocessors);
            notes.push(Note::new(Level::Slow, "small range", text).advising("launch more work-groups"));
        }
        notes
    }

    fn occupancy(&self) -> Note {
        let (warps, most) = (self.threads.div_ceil(WARP), (self.most_threads / WARP).max(1));
        let (active, one_more) = (self.blocks * warps, self.blocks + 1);
        let registers = (self.registers * WARP).next_multiple_of(REGISTER_STEP) * warps;
        let (limit, advice) = match () {
            () if active >= most => (String::new(), ""),
            () if one_more * warps > most => (", limited by the local size".into(), "use a local size of 128 or 256"),
            () if one_more * registers > REGISTERS => {
                (", limited by registers".into(), "keep fewer values alive at once")
            }
            () if self.shared > 0 && one_more * (self.shared + RESERVED_SHARED_BYTES) > self.most_shared => {
                (format!(", limited by {} bytes of local memory a group", self.shared), "use less local memory")
            }
            () if self.blocks < LEAST_BLOCK_SLOTS => {
                (", limited by registers".into(), "keep fewer values alive at once")
            }
            () => (", limited by the number of work-groups that fit".into(), "use larger work-groups"),
        };
        let text = format!("{}%: {active} of a multiprocessor's {most} warps{limit}", 100 * active / most);
        match 2 * active >= most {
            true => Note::new(Level::Good, "occupancy", text),
            false => Note::new(Level::Slow, "occupancy", text).advising(advice),
        }
    }
}

/// The bytes of private objects that each function of a PTX module keeps in memory.
pub fn private_frames(ptx: &str) -> impl Iterator<Item = u64> {
    let declarations = ptx.lines().filter(|line| line.trim_start().starts_with(".local"));
    declarations.filter_map(|line| line.rsplit_once('[')?.1.split_once(']')?.0.parse().ok())
}
