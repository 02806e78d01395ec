//! Does for a run what the runtime would: splits the range, writes launch records, and states facts.

use ochre_ir::launch::{BufferFacts, Facts, Header, LOCAL_ALIGN, SMALL_OBJECT};
use ochre_ir::{Kernel, ParamKind};

use crate::file::{Argument, Run};

/// How much a variant knows of its launches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Knowledge {
    pub local_size: bool,
    /// The dimensions, whether ids are small and offsets zero, and the buffers' overlap, size and alignment.
    pub shape: bool,
    /// The range and the arguments that are passed by value.
    pub values: bool,
}

/// The alignment of the buffers of a variant that knows their shape.
const ALIGN_LOG2: u8 = 6;

/// One header for each box of groups of one size: the whole groups first, then the smaller ones at the edges.
pub fn headers(run: &Run) -> Vec<Header> {
    let whole = [0, 1, 2].map(|dim| run.global[dim] / run.local[dim]);
    let all = [0, 1, 2].map(|dim| run.global[dim].div_ceil(run.local[dim]));
    let header = |edges: u32| {
        let choose =
            |inner: [u64; 3], edge: [u64; 3]| [0, 1, 2].map(|dim| [inner, edge][edges as usize >> dim & 1][dim]);
        Header {
            global_offset: run.offset,
            global_size: run.global,
            num_groups: all,
            first_group: choose([0; 3], whole),
            end_group: choose(whole, all),
            local_size: choose(run.local, [0, 1, 2].map(|dim| run.global[dim] % run.local[dim]))
                .map(|size| size as u32),
            enqueued_local_size: run.local.map(|size| size as u32),
            work_dim: run.dimensions as u32,
            ..Header::default()
        }
    };
    (0..8).map(header).filter(|header| (0..3).all(|dim| header.first_group[dim] < header.end_group[dim])).collect()
}

/// `addresses` has one for each of [`Run::buffers`].
pub fn record(run: &Run, kernel: &Kernel, mut header: Header, addresses: &[u64]) -> Vec<u8> {
    let address =
        |wanted| run.buffers().zip(addresses).find(|((index, _), _)| *index == wanted).map_or(0, |(_, &at)| at);
    let mut record = vec![0; kernel.record_size as usize];
    for (index, (param, argument)) in kernel.params.iter().zip(&run.arguments).enumerate() {
        let bytes = match argument {
            Argument::Value(bytes) => &bytes[..],
            Argument::Buffer(_) => &address(index).to_le_bytes(),
            Argument::Same(earlier) => &address(*earlier).to_le_bytes(),
            Argument::Local(size) => {
                let start = u64::from(header.local_arguments_size).next_multiple_of(LOCAL_ALIGN);
                header.local_arguments_size = (start + size) as u32;
                &start.to_le_bytes()
            }
        };
        record[param.offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }
    header.write(&mut record);
    record
}

pub fn facts(run: &Run, kernel: &Kernel, header: Header, knowledge: Knowledge) -> Facts {
    let record = record(run, kernel, header, &[]);
    let mut facts = Facts::default();
    let mut fix = |offset: u32, size: u32| facts.fix(offset, &record[offset as usize..][..size as usize]);
    if knowledge.local_size && header.local_size == header.enqueued_local_size {
        fix(Header::LOCAL_SIZE, 12);
        fix(Header::ENQUEUED_LOCAL_SIZE, 12);
    }
    for array in (Header::GLOBAL_OFFSET..Header::LOCAL_SIZE).step_by(24) {
        let is_zero = array == Header::GLOBAL_OFFSET && run.offset == [0; 3];
        let known = |&dim: &u32| knowledge.values || knowledge.shape && (is_zero || dim as usize >= run.dimensions);
        (0..3).filter(known).for_each(|dim| fix(array + 8 * dim, 8));
    }
    if knowledge.values || knowledge.shape {
        fix(Header::WORK_DIM, 4);
    }
    if knowledge.values {
        fix(Header::LOCAL_ARGUMENTS_SIZE, 4);
        let values = kernel.params.iter().filter(|param| param.kind == ParamKind::Value);
        values.for_each(|param| fix(param.offset, param.size));
    }
    if knowledge.shape {
        facts.few_items = header.enqueued_local_size.into_iter().product::<u32>() <= 2;
        facts.small_range = (0..3).all(|dim| run.offset[dim] + run.global[dim] < SMALL_OBJECT);
        for (index, (param, argument)) in kernel.params.iter().zip(&run.arguments).enumerate() {
            let overlap_class = match argument {
                Argument::Buffer(_) => index as u16 + 1,
                Argument::Same(earlier) => *earlier as u16 + 1,
                Argument::Value(_) | Argument::Local(_) => continue,
            };
            facts.buffers.push(BufferFacts {
                offset: param.offset,
                overlap_class,
                small: true,
                align_log2: ALIGN_LOG2,
            });
        }
    }
    facts
}
