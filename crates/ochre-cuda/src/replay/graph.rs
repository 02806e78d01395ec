//! A CUDA graph that is one chain of nodes.

use std::ptr::null;
use std::sync::Arc;

use ochre_device::Result;
use ochre_os::log;

use crate::context::{CudaContext, Current};
use crate::driver::{Copy3d, FillNode, Geometry, GraphHandle, InstanceHandle, KernelNode, NodeHandle, Status};
use crate::fence::CudaStream;
use crate::kernel::CudaFunction;

#[derive(PartialEq)]
pub enum Node {
    Launch { code: Arc<CudaFunction>, geometry: Geometry, record: Box<[u8]> },
    Copy(Copy3d),
    Fill(FillNode),
}

pub struct Graph {
    context: &'static CudaContext,
    /// The graph as it was first described, through whose `handles` the instance's nodes are changed.
    template: GraphHandle,
    instance: InstanceHandle,
    handles: Vec<NodeHandle>,
    /// The instance's nodes as they are now. They keep their code loaded.
    nodes: Vec<Node>,
    /// So does this, for the template's nodes that the instance no longer has.
    first_code: Vec<Arc<CudaFunction>>,
}

/// CUDA copies the record during `call`.
fn with_launch(
    code: &CudaFunction,
    geometry: Geometry,
    record: &[u8],
    call: impl FnOnce(&KernelNode) -> Status,
) -> Status {
    let parameter = record.as_ptr();
    call(&KernelNode { function: code.handle(geometry), geometry, parameters: &parameter, extra: null() })
}

impl Graph {
    pub fn new(cuda: &Current, nodes: Vec<Node>) -> Result<Graph> {
        let (context, action) = (cuda.context, "make a CUDA graph");
        let (template, instance) = Default::default();
        let mut graph = Graph { context, template, instance, handles: Vec::new(), nodes, first_code: Vec::new() };
        cuda.check((cuda.create_graph)(&mut graph.template, 0), action)?;
        for node in &graph.nodes {
            let (template, after, mut added) = (graph.template, graph.handles.last(), NodeHandle::default());
            let count = usize::from(after.is_some());
            let status = match node {
                Node::Launch { code, geometry, record } => {
                    graph.first_code.push(code.clone());
                    // SAFETY: `after` is a node of the template, and `first_code` keeps the function loaded.
                    let add = |launch: &_| unsafe { (cuda.add_launch)(&mut added, template, after, count, launch) };
                    with_launch(code, *geometry, record, add)
                }
                // SAFETY: `after` is a node of the template, and the addresses are not followed until a launch.
                Node::Copy(copy) => unsafe {
                    (cuda.add_copy)(&mut added, template, after, count, copy, context.handle)
                },
                // SAFETY: as for a copy.
                Node::Fill(fill) => unsafe {
                    (cuda.add_fill)(&mut added, template, after, count, fill, context.handle)
                },
            };
            cuda.check(status, action)?;
            graph.handles.push(added);
        }
        // SAFETY: the template is this graph's own.
        cuda.check(unsafe { (cuda.instantiate_graph)(&mut graph.instance, graph.template, 0) }, action)?;
        log(format_args!("a CUDA graph replays {} commands", graph.nodes.len()));
        Ok(graph)
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// This graph if only launches differ, and else a new one. Launches of it that have begun are not affected.
    pub fn changed_to(mut self, cuda: &Current, nodes: Vec<Node>) -> Result<Graph> {
        let change = |((old, new), &handle): ((&Node, &Node), &NodeHandle)| match (old, new) {
            _ if old == new => true,
            (Node::Launch { .. }, Node::Launch { code, geometry, record }) => {
                // SAFETY: the node is the template's, which this graph owns, and `nodes` keeps the new code loaded.
                let change = |launch: &_| unsafe { (cuda.change_launch)(self.instance, handle, launch) };
                with_launch(code, *geometry, record, change) == Status::SUCCESS
            }
            _ => false,
        };
        if self.nodes.len() == nodes.len() && self.nodes.iter().zip(&nodes).zip(&self.handles).all(change) {
            self.nodes = nodes;
            return Ok(self);
        }
        Graph::new(cuda, nodes)
    }

    /// # Safety
    ///
    /// The kernels and the memory that the nodes name outlive the launch.
    pub unsafe fn launch(&self, cuda: &Current, stream: &CudaStream) -> Result<()> {
        let _launching = cuda.launching();
        // SAFETY: the caller's promise, and both handles' owners are alive.
        cuda.check(unsafe { (cuda.launch_graph)(self.instance, stream.handle) }, "launch a CUDA graph")?;
        let mut suspects = stream.suspects();
        for node in &self.nodes {
            if let Node::Launch { code, .. } = node {
                suspects.add(&code.name);
            }
        }
        Ok(())
    }
}

impl Drop for Graph {
    /// CUDA frees an instance that is running when it is done.
    fn drop(&mut self) {
        let Ok(cuda) = self.context.enter() else { return };
        if self.instance != InstanceHandle::default() {
            // SAFETY: the instance is this graph's own.
            let _ = unsafe { (cuda.destroy_instance)(self.instance) };
        }
        if self.template != GraphHandle::default() {
            // SAFETY: the template is this graph's own, and its nodes are not used again.
            let _ = unsafe { (cuda.destroy_graph)(self.template) };
        }
    }
}
