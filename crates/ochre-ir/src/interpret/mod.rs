//! The reference interpreter of work-item IR: the meaning that the passes and back ends are tested against.
//!
//! Work-items run one at a time, each until it returns or has to meet others. Every access is checked against the
//! bounds of its object and the alignment that it claims. Memory that nothing has written holds zeros.

mod code;
mod memory;
mod work_item;

use crate::eval::Fpu;
use crate::launch::Header;
use crate::{FuncId, Module, Op, Scope, Space, Target};
use code::Code;
use memory::Memory;
use work_item::{State, WorkGroup, WorkItem};

/// A verified module, with the buffers that its launches work on.
pub struct Interpreter<'m> {
    module: &'m Module,
    target: Target,
    code: Vec<Code>,
    memory: Memory,
    /// The instructions that one launch or call may run before it counts as hung.
    pub step_limit: u64,
    /// Runs groups and work-items from last to first. A kernel with no race gives the same result both ways.
    pub backwards: bool,
    /// Lets an access break the alignment that it claims, as a CPU does.
    pub allows_misalignment: bool,
}

impl<'m> Interpreter<'m> {
    pub fn new(module: &'m Module, target: Target) -> Interpreter<'m> {
        let memory = Memory::new(module);
        let mut values = module.functions.values().flat_map(|function| function.values.values());
        let in_step = values.any(|data| matches!(data.op, Op::Ballot | Op::SubGroupShuffle));
        let code = module.functions.values().map(|function| Code::new(function, in_step)).collect();
        Interpreter { module, target, code, memory, step_limit: 1 << 30, backwards: false, allows_misalignment: false }
    }

    /// Adds a buffer in global memory, and returns the address that a launch record holds for it.
    pub fn add_buffer(&mut self, name: &str, bytes: Vec<u8>) -> u64 {
        self.memory.add(name, Space::Global, bytes)
    }

    /// The bytes of the buffer that has this address.
    pub fn buffer(&mut self, address: u64) -> &mut [u8] {
        self.memory.bytes(address)
    }

    /// Runs a kernel's entry for the groups that the record's header names. Returns the number of instructions run.
    pub fn launch(&mut self, entry: FuncId, record: &[u8]) -> Result<u64, String> {
        self.launch_as(entry, record, Header::read(record))
    }

    /// As `launch`, but the groups, their size and their local memory are those of `header`, whatever the record says.
    pub fn launch_as(&mut self, entry: FuncId, record: &[u8], header: Header) -> Result<u64, String> {
        let mut groups = points(header.first_group, header.end_group);
        if self.backwards {
            groups.reverse();
        }
        let mut items: Vec<_> =
            points([0; 3], header.local_size.map(u64::from)).into_iter().map(WorkItem::new).collect();
        let (limit, backwards) = (self.step_limit, self.backwards);
        let kernel = self.module.kernels.iter().find(|kernel| kernel.entry == entry);
        let target = kernel.map_or(self.target, |kernel| self.target.for_kernel(kernel));
        let mut context = WorkGroup { target, ..self.context(header, record) };
        for group in groups {
            context.group = group;
            context.memory.clear_local();
            items.iter_mut().try_for_each(|item| item.start(&context, entry, &[]))?;
            run_group(&mut context, &mut items, backwards)?;
        }
        Ok(limit - context.steps_left)
    }

    /// Calls a function as the only work-item of a launch, and returns the bits of its results.
    pub fn call(&mut self, function: FuncId, args: &[u64]) -> Result<Vec<u64>, String> {
        let wanted = self.module.functions[function].params.len();
        if args.len() != wanted {
            return Err(format!(
                "@{} takes {wanted} arguments, not {}",
                self.module.functions[function].name,
                args.len()
            ));
        }
        let header = Header {
            global_size: [1; 3],
            num_groups: [1; 3],
            end_group: [1; 3],
            local_size: [1; 3],
            enqueued_local_size: [1; 3],
            work_dim: 1,
            ..Header::default()
        };
        let mut record = [0; Header::SIZE as usize];
        header.write(&mut record);
        let mut context = self.context(header, &record);
        let mut item = WorkItem::new([0; 3]);
        item.start(&context, function, args)?;
        run_group(&mut context, std::slice::from_mut(&mut item), false)?;
        Ok(item.results)
    }

    fn context(&mut self, header: Header, record: &[u8]) -> WorkGroup<'_> {
        self.memory.start_launch(record, header.local_arguments_size);
        self.memory.checks_alignment = !self.allows_misalignment;
        let Interpreter { module, target, step_limit, .. } = *self;
        let (code, memory) = (&self.code, &mut self.memory);
        let fpu = Fpu::new(&target, module.settings);
        WorkGroup { module, target, fpu, code, memory, header, group: [0; 3], steps_left: step_limit }
    }
}

/// The points of a box, with dimension 0 changing fastest.
fn points(first: [u64; 3], end: [u64; 3]) -> Vec<[u64; 3]> {
    let rows = (first[2]..end[2]).flat_map(|z| (first[1]..end[1]).map(move |y| (y, z)));
    rows.flat_map(|(y, z)| (first[0]..end[0]).map(move |x| [x, y, z])).collect()
}

fn in_turn<T>(items: impl DoubleEndedIterator<Item = T>, backwards: bool) -> impl Iterator<Item = T> {
    let mut items = items;
    std::iter::from_fn(move || if backwards { items.next_back() } else { items.next() })
}

fn run_group(context: &mut WorkGroup, items: &mut [WorkItem], backwards: bool) -> Result<(), String> {
    loop {
        for sub_group in in_turn(items.chunks_mut(context.target.sub_group_size as usize), backwards) {
            run_sub_group(context, sub_group, backwards)?;
        }
        let mut waiting = items.iter().filter(|item| item.state != State::Returned);
        let Some(first) = waiting.next() else { return Ok(()) };
        if let Some(other) = waiting.find(|item| !item.place().eq(first.place())) {
            let elsewhere = other.describe(context);
            return Err(format!("{}: waits at one barrier, and at another waits {elsewhere}", first.describe(context)));
        }
        items.iter_mut().filter(|item| item.state != State::Returned).for_each(|item| item.state = State::Running);
    }
}

/// Runs until each work-item has returned or waits for the whole group.
///
/// Those that are furthest behind in the code go on first, so work-items meet again as early as they can.
fn run_sub_group(context: &mut WorkGroup, items: &mut [WorkItem], backwards: bool) -> Result<(), String> {
    loop {
        for item in in_turn(items.iter_mut(), backwards).filter(|item| item.state == State::Running) {
            item.run(context).map_err(|fault| format!("{}: {fault}", item.describe(context)))?;
        }
        let waiting = || (0..items.len()).filter(|&lane| items[lane].state == State::Waiting(Scope::SubGroup));
        let Some(last) = waiting().min_by(|&a, &b| items[a].place().cmp(items[b].place())) else { return Ok(()) };
        let here: Vec<usize> = waiting().filter(|&lane| items[lane].place().eq(items[last].place())).collect();
        let mut offers = [[0; 2]; 32];
        here.iter().for_each(|&lane| offers[lane] = items[lane].offer(context));
        let ballot = here.iter().fold(0, |bits, &lane| bits | offers[lane][0] << lane);
        for lane in here {
            let shuffled = offers.get(offers[lane][1] as usize).map_or(0, |offer| offer[0]);
            items[lane].resume(context, ballot, shuffled);
        }
    }
}
