//! Runs one box of a launch, by the interpreter or as machine code, and updates the contents of its buffers.

use ochre_cpu::compile::Artifact;
use ochre_fuzz::file::{Contents, Run};
use ochre_fuzz::launch;
use ochre_fuzz::reference::Interpretation;
use ochre_ir::launch::Header;
use ochre_ir::{Kernel, Module, Target};
use ochre_opt::Program;

use crate::fenced::{Fenced, in_child};

#[derive(Clone, Copy)]
pub struct Job<'j> {
    pub program: &'j Program,
    pub run: &'j Run,
    pub header: Header,
    /// How the code shares the work-items among a GPU's threads, if not one to each.
    pub plan: Option<ochre_gpu::Schedule>,
}

impl Job<'_> {
    pub fn kernel(&self) -> &Kernel {
        &self.program.kernels()[self.run.kernel]
    }

    /// Runs a module that has been specialised for this kernel.
    pub fn interpret(&self, module: &Module, target: Target, contents: &mut Contents) -> Result<(), String> {
        let Job { program, run, header, plan } = *self;
        let entry = module.kernels[0].entry;
        let as_seen = |header| plan.map_or(header, |plan| plan.on_hardware(&header));
        Interpretation { program, run, module, entry, target, backwards: false }.run_box(header, as_seen, contents)
    }

    /// `aligned` buffers start at a page; the others end at one.
    pub fn execute(&self, artifact: &Artifact, aligned: bool, contents: &mut Contents) -> Result<(), String> {
        type Entry = unsafe extern "C" fn(record: *const u8, scratch: *mut u8, groups: *const [u64; 6]);
        let code = ochre_llvm::load(&artifact.object)?;
        // SAFETY: this is the signature of every compiled kernel.
        let entry = unsafe { std::mem::transmute::<*const (), Entry>(code.entry()) };

        let page = ochre_os::page_size();
        let buffers: Vec<_> = contents.iter().map(|bytes| Fenced::new(bytes, if aligned { page } else { 1 })).collect();
        let addresses: Vec<u64> = buffers.iter().map(|buffer| buffer.pointer() as u64).collect();
        let mut variables = Fenced::new(&self.program.variables().image(0), page);
        let header = Header { variables: variables.pointer() as u64, ..self.header };
        variables.write(&self.program.variables().image(header.variables));
        let record = launch::record(self.run, self.kernel(), header, &addresses);
        let scratch = Fenced::new(&vec![0xcd; artifact.scratch_size(&Header::read(&record)) as usize], page);
        let record = Fenced::new(&record, 16);
        let boxes = boxes(&header);
        // SAFETY: compiled code takes no lock and allocates nothing. Whatever else it does stays in the child.
        unsafe { in_child(|| boxes.iter().for_each(|groups| entry(record.pointer(), scratch.pointer(), groups)))? };

        for ((index, _), (buffer, bytes)) in self.run.buffers().zip(buffers.iter().zip(contents)) {
            let name = &self.kernel().params[index].name;
            *bytes = buffer.contents().ok_or_else(|| format!("the kernel wrote beside the buffer {name}"))?;
        }
        scratch.contents().map(drop).ok_or_else(|| "the kernel wrote past its scratch memory".to_owned())
    }
}

/// Cuts the groups in two along their last dimension that has several, as a pool of workers might.
fn boxes(header: &Header) -> Vec<[u64; 6]> {
    let ([x, y, z], [end_x, end_y, end_z]) = (header.first_group, header.end_group);
    let whole = [x, y, z, end_x, end_y, end_z];
    let Some(dim) = (0..3).rfind(|&dim| whole[dim + 3] - whole[dim] > 2) else { return vec![whole] };
    let (mut first, mut second) = (whole, whole);
    first[dim + 3] = whole[dim] + (whole[dim + 3] - whole[dim]) / 3;
    second[dim] = first[dim + 3];
    vec![first, second]
}
