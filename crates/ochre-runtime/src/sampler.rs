//! Samplers.

use std::sync::Arc;

use ochre_ir::launch::sampler;

use crate::object::{register, unregister};
use crate::{Code, Context, Head, Info, Object, Result, bail, cl, ensure, object, properties};

#[repr(C)]
pub struct Sampler {
    head: Head,
    context: Arc<Context>,
    normalized: bool,
    addressing: u32,
    filter: u32,
    bits: u32,
    properties: Vec<u64>,
}

object!(Sampler, "cl_sampler", InvalidSampler, |sampler| Some(&sampler.context));

impl Sampler {
    pub fn with_modes(context: &Arc<Context>, normalized: u32, addressing: u32, filter: u32) -> Result<Arc<Sampler>> {
        Sampler::new(context, [normalized, addressing, filter], &[])
    }

    pub fn with_properties(context: &Arc<Context>, list: &[u64]) -> Result<Arc<Sampler>> {
        let names = [cl::CL_SAMPLER_NORMALIZED_COORDS, cl::CL_SAMPLER_ADDRESSING_MODE, cl::CL_SAMPLER_FILTER_MODE];
        let given = properties::read(list, names.map(u64::from), Code::InvalidValue)?;
        let defaults = [cl::CL_TRUE, cl::CL_ADDRESS_CLAMP, cl::CL_FILTER_NEAREST];
        let mode = |index: usize| given[index].map_or(defaults[index], |mode| mode.try_into().unwrap_or(u32::MAX));
        Sampler::new(context, std::array::from_fn(mode), list)
    }

    fn new(context: &Arc<Context>, [normalized, addressing, filter]: [u32; 3], list: &[u64]) -> Result<Arc<Sampler>> {
        ensure!(normalized <= 1, InvalidValue, "normalized_coords {normalized} is neither CL_TRUE nor CL_FALSE");
        let addressing_bits = match addressing {
            cl::CL_ADDRESS_NONE => sampler::ADDRESS_NONE,
            cl::CL_ADDRESS_CLAMP_TO_EDGE => sampler::ADDRESS_CLAMP_TO_EDGE,
            cl::CL_ADDRESS_CLAMP => sampler::ADDRESS_CLAMP,
            cl::CL_ADDRESS_REPEAT => sampler::ADDRESS_REPEAT,
            cl::CL_ADDRESS_MIRRORED_REPEAT => sampler::ADDRESS_MIRRORED_REPEAT,
            _ => bail!(InvalidValue, "addressing_mode {addressing:#x} is not a CL_ADDRESS_* constant"),
        };
        let filter_bits = match filter {
            cl::CL_FILTER_NEAREST => sampler::FILTER_NEAREST,
            cl::CL_FILTER_LINEAR => sampler::FILTER_LINEAR,
            _ => bail!(InvalidValue, "filter_mode {filter:#x} is neither CL_FILTER_NEAREST nor CL_FILTER_LINEAR"),
        };
        Ok(register(Sampler {
            head: Head::new::<Sampler>(),
            context: Arc::clone(context),
            normalized: normalized == 1,
            addressing,
            filter,
            bits: (normalized * sampler::NORMALIZED_COORDS) | addressing_bits | filter_bits,
            properties: list.to_vec(),
        }))
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    /// What a kernel gets.
    pub fn bits(&self) -> u32 {
        self.bits
    }

    pub fn info(&self, name: u32, info: Info) -> Result<()> {
        match name {
            cl::CL_SAMPLER_REFERENCE_COUNT => info.value(self.reference_count()),
            cl::CL_SAMPLER_CONTEXT => info.value(self.context.handle()),
            cl::CL_SAMPLER_NORMALIZED_COORDS => info.bool(self.normalized),
            cl::CL_SAMPLER_ADDRESSING_MODE => info.value(self.addressing),
            cl::CL_SAMPLER_FILTER_MODE => info.value(self.filter),
            cl::CL_SAMPLER_PROPERTIES => info.list(&self.properties),
            _ => info.unknown(name),
        }
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        unregister(self);
    }
}
