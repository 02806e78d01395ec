//! A variant of a kernel on the GPU, and its launches.

mod assemble;
mod function;
mod meter;

use std::any::Any;
use std::sync::{Mutex, OnceLock};

use ochre_runtime::device::{Allocation, Launch, Progress, Variant};
use ochre_runtime::{Result, ensure, guest};

use crate::compile::Compiled;
use crate::context::{Context, Current};
use crate::driver::cuda;
use crate::fence::RawStream;
use crate::memory::{Block, Side};
use function::Function;
use meter::Meter;

pub struct Kernel {
    /// One for each form.
    functions: Vec<Function>,
    indirect_record: bool,
    meter: Meter,
}

impl Variant for Kernel {}

impl Kernel {
    pub fn load(context: &'static Context, Compiled { forms, indirect_record }: Compiled) -> Result<Kernel> {
        ensure!(!forms.is_empty(), OutOfResources, "the stored kernel has no code");
        let loaded: Vec<_> = forms.iter().map(|_| OnceLock::new()).collect();
        let pending = Mutex::new(forms.iter().zip(&loaded));
        guest::in_parallel("ochre-assemble", forms.len(), &|| {
            while let Some((form, slot)) = { guest::lock(&pending).next() } {
                slot.get_or_init(|| Function::load(context, form));
            }
        });
        let functions: Vec<Function> = loaded.into_iter().filter_map(OnceLock::into_inner).collect::<Result<_>>()?;
        let meter = Meter::new(forms.iter().map(|form| form.plan).collect());
        Ok(Kernel { functions, indirect_record, meter })
    }

    #[inline]
    pub fn of(launch: &Launch) -> &Kernel {
        (launch.variant() as &dyn Any).downcast_ref().expect("a GPU is given only the variants that it loaded")
    }

    pub fn is_quick(&self) -> bool {
        !self.indirect_record
    }

    pub fn launch(&self, cuda: &Current, stream: &RawStream, launch: &Launch) -> Result<Progress> {
        let record = launch.record();
        let start = |parameter| {
            let start_form = |form: usize| self.functions[form].start(cuda, stream, launch.header(), parameter);
            self.meter.measure(cuda, stream, launch, start_form)
        };
        if !self.indirect_record {
            return start(record.as_ptr()).map(|()| Progress::Running);
        }
        // So large a record is rare enough to wait for, and that tells when its copy may be freed.
        let copy = Block::new(cuda.context, record.len(), Side::Device)?;
        let address = copy.address();
        let status = cuda!(cuda, copy_to_device(address, record.as_ptr(), record.len(), stream.handle));
        let started =
            cuda.check(status, "pass the kernel's arguments").and_then(|()| start((&raw const address).cast()));
        stream.wait(cuda).and(started).map(|()| Progress::Done)
    }
}
