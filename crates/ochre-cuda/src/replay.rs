//! Replays a command-buffer's work through CUDA graphs.
//!
//! A graph holds machine code, so each replay looks at whether a kernel has gained a better variant or form, and then
//! changes that node. New code is first launched the ordinary way, because only such launches can be timed.
//!
//! A graph also holds addresses and arguments, so it is launched only for the edition of the work that it was made or
//! revised for. Work that needs the host (ordinary host memory, a record that is too large, a long pattern) stays out.

use std::ops::Range;

use crate::context::Current;
use crate::graph::{Graph, Node};
use crate::kernel::GpuVariant;
use crate::submit::CudaStream;
use crate::transfer;
use ochre_device::{Memo, Progress, Result, Stream, Work};
use ochre_os::log;

/// One call for one node is no cheaper as a graph.
const LEAST_NODES: usize = 2;

#[derive(Default)]
struct Graphs {
    /// Each with the work that it does, in rising order. What lies between them is submitted piece by piece.
    parts: Vec<(Range<usize>, Graph)>,
    /// The edition of the work that `parts` are right for, if they have its best code.
    edition: Option<u64>,
    /// CUDA has refused a graph, and is not asked again.
    is_refused: bool,
}

/// # Safety
///
/// As for [`Stream::replay`]. `raw` is `stream`'s.
pub unsafe fn replay(
    cuda: &Current,
    (stream, raw): (&dyn Stream, &CudaStream),
    works: &[Work<'_>],
    memo: &Memo,
) -> Result<Progress> {
    // SAFETY: the caller's promise.
    let submit = |range: Range<usize>| unsafe { stream.submit_all(&works[range]) };
    memo.with(|graphs: &mut Graphs| {
        if graphs.edition != Some(memo.edition()) {
            graphs.edition = None;
            if graphs.is_refused || !graphs.revise(cuda, works)? {
                return submit(0..works.len());
            }
            graphs.edition = Some(memo.edition());
        }
        let (mut progress, mut done) = (Progress::Done, 0);
        for (range, graph) in &graphs.parts {
            submit(done..range.start)?;
            // SAFETY: the graph does this edition of `works`, for which the caller's promise holds.
            unsafe { launch(cuda, graph, raw) }?;
            (progress, done) = (Progress::Running, range.end);
        }
        progress = progress.and(submit(done..works.len())?);
        // This takes some time, so it comes when the GPU has its work.
        if !graphs.account(cuda, works)? {
            graphs.edition = None;
        }
        Ok(progress)
    })
}

/// # Safety
///
/// The kernels and the memory that the graph's nodes name outlive the launch.
unsafe fn launch(cuda: &Current, graph: &Graph, stream: &CudaStream) -> Result<()> {
    let _launching = cuda.launching();
    // SAFETY: the caller's promise.
    cuda.check(unsafe { graph.launch(cuda, stream.handle()) }, "launch a CUDA graph")?;
    for node in graph.nodes() {
        if let Node::Launch { code, .. } = node {
            stream.suspect(&code.name);
        }
    }
    Ok(())
}

impl Graphs {
    /// Makes the graphs fit `works`. Says no if a kernel has yet to be timed, or CUDA refuses.
    fn revise(&mut self, cuda: &Current, works: &[Work<'_>]) -> Result<bool> {
        let mut runs: Vec<(usize, Vec<Node>)> = Vec::new();
        for (index, work) in works.iter().enumerate() {
            let node = match *work {
                Work::Launch(launch) => match GpuVariant::of(launch) {
                    kernel if !kernel.is_quick() => None,
                    kernel => {
                        let Some(code) = kernel.settled(cuda, launch)? else { return Ok(false) };
                        let geometry = code.geometry(launch.header());
                        Some(Node::Launch { code, geometry, record: launch.record().into() })
                    }
                },
                Work::Copy { from, to, extent } => transfer::as_one_copy(cuda, from, to, extent).map(Node::Copy),
                Work::Fill { to, extent, pattern } => transfer::as_one_fill(to, extent, pattern).map(Node::Fill),
            };
            match (node, runs.last_mut()) {
                (Some(node), Some((start, nodes))) if *start + nodes.len() == index => nodes.push(node),
                (Some(node), _) => runs.push((index, vec![node])),
                (None, _) => {}
            }
        }
        let mut old = std::mem::take(&mut self.parts).into_iter();
        for (start, nodes) in runs.into_iter().filter(|(_, nodes)| nodes.len() >= LEAST_NODES) {
            let range = start..start + nodes.len();
            log(format_args!("a CUDA graph replays {} commands", nodes.len()));
            match Graph::changed_or_new(old.next().map(|(_, graph)| graph), cuda, nodes) {
                Ok(graph) => self.parts.push((range, graph)),
                Err(cause) => {
                    log(format_args!("{}; the command-buffer runs one command at a time", cause.sentence()));
                    *self = Graphs { is_refused: true, ..Graphs::default() };
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Charges the graphs' launches to their kernels, and says whether each still has the best code.
    fn account(&self, cuda: &Current, works: &[Work<'_>]) -> Result<bool> {
        let mut is_best = true;
        for (range, graph) in &self.parts {
            for (node, work) in graph.nodes().iter().zip(&works[range.clone()]) {
                if let (Node::Launch { code, .. }, Work::Launch(launch)) = (node, work) {
                    is_best &= GpuVariant::of(launch).account(cuda, launch, code)?;
                }
            }
        }
        Ok(is_best)
    }
}
