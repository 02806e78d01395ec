//! Pipes. The host only makes one: the library's `pipe.cl` describes its memory, and does the rest.

use std::sync::Arc;

use super::Mem;
use crate::features::MAX_PIPE_PACKET_SIZE;
use crate::object::register;
use crate::{Context, Info, Result, bail, cl, ensure};

/// The sizes, and then the counters of both ends, which start as zero.
const HEADER_WORDS: usize = 3 * 128 / 4;
/// A reservation has 31 bits for its number of packets.
const MOST_PACKETS: u32 = 1 << 30;

const FLAGS: u64 = cl::CL_MEM_READ_WRITE | cl::CL_MEM_HOST_NO_ACCESS;

#[derive(Clone, Copy)]
pub(super) struct Pipe {
    packet_size: u32,
    max_packets: u32,
}

impl Mem {
    pub fn pipe(context: &Arc<Context>, flags: u64, packet_size: u32, max_packets: u32) -> Result<Arc<Mem>> {
        let devices = context.devices().iter().map(|device| device.description()).filter(|device| device.pipes);
        let Some(limit) = devices.map(|device| device.max_allocation).max() else {
            bail!(InvalidOperation, "no device of the context has pipes; Ochre's CPU device does")
        };
        ensure!(
            flags & !FLAGS == 0,
            InvalidValue,
            "a pipe's only flags are CL_MEM_READ_WRITE and CL_MEM_HOST_NO_ACCESS"
        );
        ensure!(
            (1..=MAX_PIPE_PACKET_SIZE).contains(&packet_size),
            InvalidPipeSize,
            "pipe_packet_size is {packet_size}, not from 1 to {MAX_PIPE_PACKET_SIZE}"
        );
        ensure!(max_packets != 0, InvalidPipeSize, "pipe_max_packets is 0");
        let ring = u64::from(max_packets).next_power_of_two();
        let mut header = [0u32; HEADER_WORDS];
        let size = size_of_val(&header) as u64 + ring * u64::from(packet_size);
        ensure!(
            max_packets <= MOST_PACKETS && size <= limit,
            MemObjectAllocationFailure,
            "a pipe of {max_packets} packets of {packet_size} bytes is too large for the device"
        );
        header[..3].copy_from_slice(&[packet_size, max_packets, ring as u32 - 1]);
        let (first, count) = (header.as_mut_ptr().cast(), size_of_val(&header));
        // SAFETY: the header is copied during the call.
        let mut mem = unsafe { Mem::with_storage(context, cl::CL_MEM_COPY_HOST_PTR, size as usize, first, count) }?;
        mem.flags = if flags == 0 { FLAGS } else { flags };
        mem.pipe = Some(Pipe { packet_size, max_packets });
        Ok(register(mem))
    }

    /// `None` if this is not a pipe.
    pub(crate) fn packet_size(&self) -> Option<u32> {
        self.pipe.map(|pipe| pipe.packet_size)
    }

    pub fn pipe_info(&self, name: u32, info: Info) -> Result<()> {
        let Some(pipe) = self.pipe else { bail!(InvalidMemObject, "this memory object is not a pipe") };
        match name {
            cl::CL_PIPE_PACKET_SIZE => info.value(pipe.packet_size),
            cl::CL_PIPE_MAX_PACKETS => info.value(pipe.max_packets),
            cl::CL_PIPE_PROPERTIES => info.list::<isize>(&[]),
            _ => info.unknown(name),
        }
    }
}
