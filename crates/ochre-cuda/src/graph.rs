//! A CUDA graph that is one chain of nodes.

use std::ptr::null;
use std::sync::Arc;

use ochre_device::Result;

use crate::context::{CudaContext, Current};
use crate::driver::{
    Copy3d, Driver, EventHandle, FillNode, Geometry, GraphHandle, InstanceHandle, KernelNode, NodeHandle, Status,
    StreamHandle,
};
use crate::kernel::CudaFunction;

#[derive(PartialEq)]
pub enum Node {
    Launch { code: Arc<CudaFunction>, geometry: Geometry, record: Box<[u8]> },
    Copy(Copy3d),
    Fill(FillNode),
    Record(EventHandle),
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
    fn new(cuda: &Current, nodes: Vec<Node>) -> Result<Graph> {
        // Blaming a kernel for a fault can wait for the backlog, which the submitter must not.
        let (context, cuda, action): (_, &Driver, _) = (cuda.context, cuda, "make a CUDA graph");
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
                // SAFETY: `after` is a node of the template, and events are never destroyed.
                Node::Record(event) => unsafe { (cuda.add_record)(&mut added, template, after, count, *event) },
            };
            cuda.check(status, action)?;
            graph.handles.push(added);
        }
        // SAFETY: the template is this graph's own.
        cuda.check(unsafe { (cuda.instantiate_graph)(&mut graph.instance, graph.template, 0) }, action)?;
        Ok(graph)
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The old graph if only launches and events differ, and else a new one. Launches that have begun are not affected.
    pub fn changed_or_new(old: Option<Graph>, cuda: &Current, nodes: Vec<Node>) -> Result<Graph> {
        let Some(mut graph) = old else { return Graph::new(cuda, nodes) };
        let change = |((old, new), &handle): ((&Node, &Node), &NodeHandle)| match (old, new) {
            _ if old == new => true,
            (Node::Launch { .. }, Node::Launch { code, geometry, record }) => {
                // SAFETY: the node is the template's, which this graph owns, and `nodes` keeps the new code loaded.
                let change = |launch: &_| unsafe { (cuda.change_launch)(graph.instance, handle, launch) };
                with_launch(code, *geometry, record, change) == Status::SUCCESS
            }
            (Node::Record(_), &Node::Record(event)) => {
                // SAFETY: the node is the template's, which this graph owns, and events are never destroyed.
                unsafe { (cuda.change_record)(graph.instance, handle, event) == Status::SUCCESS }
            }
            _ => false,
        };
        if graph.nodes.len() == nodes.len() && graph.nodes.iter().zip(&nodes).zip(&graph.handles).all(change) {
            graph.nodes = nodes;
            return Ok(graph);
        }
        Graph::new(cuda, nodes)
    }

    /// # Safety
    ///
    /// The stream is alive, and the kernels and the memory that the nodes name outlive the launch.
    pub unsafe fn launch(&self, cuda: &Current, stream: StreamHandle) -> Status {
        // SAFETY: the caller's promise, and the instance is this graph's own.
        unsafe { (cuda.launch_graph)(self.instance, stream) }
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
