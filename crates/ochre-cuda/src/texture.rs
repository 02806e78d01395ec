//! Has the texture units filter images.
//!
//! They weigh neighbouring pixels in steps of 1/256. That costs a channel of eight bits about one of its own steps, and
//! is several times as fast as arithmetic. Finer channels keep their exact weights.

use ochre_device::{Textures, cl};
use ochre_ir::launch::Image;

use crate::context::{CudaContext, Current};
use crate::driver::{AddressMode, DeviceAttribute, PitchedResource, TextureDescription};

pub struct GpuTextures {
    context: &'static CudaContext,
    /// 0 for one that has not been made.
    handles: [u64; 2],
}

impl GpuTextures {
    /// `None` for an image that the units would not serve well, or cannot reach.
    pub fn new(cuda: &Current, image: &Image) -> Option<GpuTextures> {
        let channels = match image.channel_order {
            _ if image.channel_type != cl::CL_UNORM_INT8 => return None,
            cl::CL_R | cl::CL_A | cl::CL_INTENSITY | cl::CL_LUMINANCE => 1,
            cl::CL_RG | cl::CL_RA => 2,
            cl::CL_RGBA | cl::CL_BGRA | cl::CL_ARGB | cl::CL_ABGR => 4,
            _ => return None,
        };
        let is_aligned = |bytes: u64, attribute| {
            cuda.attribute(cuda.context.hardware.device, attribute).is_ok_and(|unit| bytes.is_multiple_of(unit.into()))
        };
        (is_aligned(image.data, DeviceAttribute::TextureAlignment)
            && is_aligned(image.row_pitch, DeviceAttribute::TexturePitchAlignment))
        .then_some(())?;
        let resource = PitchedResource::of_bytes(image.data, channels, [image.width, image.height], image.row_pitch);
        let mut textures = GpuTextures { context: cuda.context, handles: [0; 2] };
        for (handle, mode) in textures.handles.iter_mut().zip([AddressMode::Border, AddressMode::Wrap]) {
            let description = TextureDescription::linear(mode, matches!(mode, AddressMode::Wrap));
            // SAFETY: the pixels are not read until a launch, which keeps the image.
            unsafe { (cuda.create_texture)(handle, &resource, &description, std::ptr::null()) }.ok().ok()?;
        }
        Some(textures)
    }
}

impl Textures for GpuTextures {
    fn handles(&self) -> [u64; 2] {
        self.handles
    }
}

impl Drop for GpuTextures {
    fn drop(&mut self) {
        let Ok(cuda) = self.context.enter() else { return };
        for handle in self.handles.into_iter().filter(|&handle| handle != 0) {
            // SAFETY: the texture is this one's own, and the work that uses it is complete.
            let _ = unsafe { (cuda.destroy_texture)(handle) };
        }
    }
}
