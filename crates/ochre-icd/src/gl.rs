//! Entry points of `cl_khr_gl_sharing`.

use std::ffi::c_void;
use std::sync::Arc;

use ochre_entry::entry;
use ochre_runtime::{Context, GlName, Handle, Info, Mem, Order, Queue, Result, cl, ensure};

use crate::boundary::{self, objects, put};
use crate::dispatch::among;

pub fn function(name: &[u8]) -> Option<*mut c_void> {
    among! {
        name:
        clGetGLContextInfoKHR,
        clCreateFromGLBuffer,
        clCreateFromGLRenderbuffer,
        clCreateFromGLTexture,
        clCreateFromGLTexture2D,
        clCreateFromGLTexture3D,
        clGetGLObjectInfo,
        clGetGLTextureInfo,
        clEnqueueAcquireGLObjects,
        clEnqueueReleaseGLObjects,
    }
}

#[entry]
unsafe fn clGetGLContextInfoKHR(properties: *const isize, name: u32, info: Info) -> Result<()> {
    // SAFETY: the contract.
    ochre_runtime::gl_context_info(unsafe { boundary::properties(properties) }, name, info)
}

#[entry]
fn clCreateFromGLBuffer(context: &Arc<Context>, flags: u64, buffer: u32) -> Result<Arc<Mem>> {
    Mem::from_gl(context, flags, GlName::Buffer(buffer))
}

#[entry]
fn clCreateFromGLRenderbuffer(context: &Arc<Context>, flags: u64, renderbuffer: u32) -> Result<Arc<Mem>> {
    Mem::from_gl(context, flags, GlName::Renderbuffer(renderbuffer))
}

#[entry]
fn clCreateFromGLTexture(context: &Arc<Context>, flags: u64, target: u32, level: i32, name: u32) -> Result<Arc<Mem>> {
    Mem::from_gl(context, flags, GlName::Texture { target, level, name })
}

#[entry]
fn clCreateFromGLTexture2D(context: &Arc<Context>, flags: u64, target: u32, level: i32, name: u32) -> Result<Arc<Mem>> {
    let texture = GlName::Texture { target, level, name };
    ensure!(
        texture.types()?.0 == cl::CL_MEM_OBJECT_IMAGE2D,
        InvalidValue,
        "texture_target is not that of a 2D texture"
    );
    Mem::from_gl(context, flags, texture)
}

#[entry]
fn clCreateFromGLTexture3D(context: &Arc<Context>, flags: u64, target: u32, level: i32, name: u32) -> Result<Arc<Mem>> {
    let texture = GlName::Texture { target, level, name };
    ensure!(texture.types()?.0 == cl::CL_MEM_OBJECT_IMAGE3D, InvalidValue, "texture_target is not GL_TEXTURE_3D");
    Mem::from_gl(context, flags, texture)
}

#[entry]
unsafe fn clGetGLObjectInfo(memobj: &Arc<Mem>, object_type: *mut u32, object_name: *mut u32) -> Result<()> {
    let name = memobj.gl_name()?;
    // SAFETY: each pointer is null or writable.
    unsafe {
        put(object_type, name.types()?.1);
        put(object_name, name.number());
    }
    Ok(())
}

#[entry]
fn clGetGLTextureInfo(memobj: &Arc<Mem>, name: u32, info: Info) -> Result<()> {
    memobj.gl_texture_info(name, info)
}

#[entry]
unsafe fn clEnqueueAcquireGLObjects(
    command_queue: &Arc<Queue>,
    count: u32,
    mem_objects: *const Handle,
    order: Order,
) -> Result<()> {
    // SAFETY: the contract.
    command_queue.acquire_gl_objects(unsafe { objects(mem_objects, count, "mem_objects") }?, order)
}

#[entry]
unsafe fn clEnqueueReleaseGLObjects(
    command_queue: &Arc<Queue>,
    count: u32,
    mem_objects: *const Handle,
    order: Order,
) -> Result<()> {
    // SAFETY: the contract.
    command_queue.release_gl_objects(unsafe { objects(mem_objects, count, "mem_objects") }?, order)
}
