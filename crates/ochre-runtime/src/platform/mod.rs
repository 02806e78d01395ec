//! The platform, and which devices it shows.

mod device_id;
mod device_info;
pub mod features;
mod il_info;

use std::io::Write;
use std::sync::{Arc, OnceLock};

pub use device_id::DeviceId;
use ochre_device::{Device, DeviceKind};
use ochre_os::{LocalRank, switch_is_on};

use crate::{Head, Info, Result, cl, ensure, object, observe};

/// Finds the devices of one kind, without starting them.
pub type Finder = fn(DeviceKind) -> Vec<Arc<dyn Device>>;

#[repr(C)]
pub struct Platform {
    head: Head,
    finder: Finder,
    devices: OnceLock<Vec<Arc<DeviceId>>>,
}

object!(Platform, "cl_platform_id", InvalidPlatform, |_| None);

static PLATFORM: OnceLock<Arc<Platform>> = OnceLock::new();

const NAME: &str = "Ochre";
const DRIVER_VERSION: &str = env!("CARGO_PKG_VERSION");
const VERSION: &str = concat!("OpenCL 3.1 Ochre ", env!("CARGO_PKG_VERSION"));
const NUMERIC_VERSION: u32 = features::version(3, 1);
const PROFILE: &str = "FULL_PROFILE";

impl Platform {
    /// Makes the platform, on the first call. Every object will start with the address `dispatch_table`.
    pub fn install(dispatch_table: usize, finder: Finder) -> &'static Arc<Platform> {
        PLATFORM.get_or_init(|| {
            crate::object::set_dispatch_table(dispatch_table);
            ochre_os::start();
            observe::start();
            Arc::new(Platform { head: Head::new::<Platform>(), finder, devices: OnceLock::new() })
        })
    }

    /// The platform; one with no devices if none was installed.
    pub fn get() -> &'static Arc<Platform> {
        Platform::install(0, |_| Vec::new())
    }

    /// GPUs come first, so the default device is a GPU where there is one.
    pub fn devices(&self) -> &[Arc<DeviceId>] {
        self.devices.get_or_init(|| {
            let selection = Selection::parse(&std::env::var("OCHRE_DEVICES").unwrap_or_default());
            let mut gpus = selection.apply(DeviceKind::Gpu, self.finder);
            let mut cpu_as_gpu = gpus.is_empty() && switch_is_on("OCHRE_CPU_AS_GPU");
            let mut cpus = selection.apply(DeviceKind::Cpu, self.finder);
            if observe::needs_cpu() && !gpus.is_empty() {
                let instead = "the checks for races, barriers, uninitialized and order need the CPU";
                let _ = writeln!(std::io::stderr(), "ochre: {instead}, which stands in for the GPU");
                (gpus, cpus, cpu_as_gpu) = (Vec::new(), (self.finder)(DeviceKind::Cpu), true);
            }
            let gpus = gpus.into_iter().map(|gpu| DeviceId::new(gpu, DeviceKind::Gpu));
            let cpus = cpus
                .into_iter()
                .map(|cpu| DeviceId::new(cpu, if cpu_as_gpu { DeviceKind::Gpu } else { DeviceKind::Cpu }));
            gpus.chain(cpus).collect()
        })
    }

    pub fn devices_of_type(&self, wanted: u64) -> Result<Vec<Arc<DeviceId>>> {
        let known = cl::CL_DEVICE_TYPE_DEFAULT
            | cl::CL_DEVICE_TYPE_CPU
            | cl::CL_DEVICE_TYPE_GPU
            | cl::CL_DEVICE_TYPE_ACCELERATOR
            | cl::CL_DEVICE_TYPE_CUSTOM;
        // Some languages widen CL_DEVICE_TYPE_ALL with its sign.
        let all = wanted & cl::CL_DEVICE_TYPE_ALL == cl::CL_DEVICE_TYPE_ALL;
        ensure!(all || wanted != 0 && wanted & !known == 0, InvalidDeviceType, "{wanted:#x} is not a device type");
        let matches = |(index, device): &(usize, &Arc<DeviceId>)| {
            let default = if *index == 0 { cl::CL_DEVICE_TYPE_DEFAULT } else { 0 };
            wanted & (default | type_bit(device.backend().kind()) | type_bit(device.shown_kind)) != 0
        };
        let found: Vec<_> = self.devices().iter().enumerate().filter(matches).map(|(_, it)| Arc::clone(it)).collect();
        let hint = if wanted == cl::CL_DEVICE_TYPE_GPU { "; OCHRE_CPU_AS_GPU=1 lets the CPU stand in" } else { "" };
        ensure!(!found.is_empty(), DeviceNotFound, "Ochre has no device of type {wanted:#x}{hint}");
        Ok(found)
    }

    pub fn info(&self, name: u32, info: Info) -> Result<()> {
        match name {
            cl::CL_PLATFORM_PROFILE => info.text(PROFILE),
            cl::CL_PLATFORM_VERSION => info.text(VERSION),
            cl::CL_PLATFORM_NUMERIC_VERSION => info.value(NUMERIC_VERSION),
            cl::CL_PLATFORM_NAME => info.text(NAME),
            cl::CL_PLATFORM_VENDOR => info.text(vendor()),
            cl::CL_PLATFORM_EXTENSIONS => info.text(features::EXTENSIONS.join(" ")),
            cl::CL_PLATFORM_EXTENSIONS_WITH_VERSION => info.list(&features::with_versions(features::EXTENSIONS)),
            cl::CL_PLATFORM_HOST_TIMER_RESOLUTION => info.value(1u64),
            cl::CL_PLATFORM_ICD_SUFFIX_KHR => info.text("OCHRE"),
            _ => info.unknown(name),
        }
    }
}

/// Programs choose their kernels by the platform's vendor, and `OCHRE_AS` lets users have those of another.
fn vendor() -> &'static str {
    match std::env::var("OCHRE_AS").unwrap_or_default().to_ascii_lowercase().as_str() {
        "" => NAME,
        "nvidia" => "NVIDIA Corporation",
        "intel" => "Intel(R) Corporation",
        other => {
            ochre_os::log(format_args!("OCHRE_AS is {other:?}, which is neither nvidia nor intel; it is ignored"));
            NAME
        }
    }
}

fn type_bit(kind: DeviceKind) -> u64 {
    match kind {
        DeviceKind::Cpu => cl::CL_DEVICE_TYPE_CPU,
        DeviceKind::Gpu => cl::CL_DEVICE_TYPE_GPU,
    }
}

/// The devices that `OCHRE_DEVICES` names: each a kind, and which of it. None at all means every device.
struct Selection(Vec<(DeviceKind, Which)>);

#[derive(PartialEq)]
enum Which {
    All,
    Number(usize),
    /// The ranks on a machine take its devices in turn.
    ByRank,
}

impl Selection {
    fn parse(text: &str) -> Selection {
        let parse_word = |word: &str| {
            let kinds = [("cpu", DeviceKind::Cpu), ("gpu", DeviceKind::Gpu)];
            let (kind, number) = kinds.into_iter().find_map(|(name, kind)| Some((kind, word.strip_prefix(name)?)))?;
            let which = match number {
                "" => Which::All,
                "-by-rank" if kind == DeviceKind::Gpu => Which::ByRank,
                _ => Which::Number(number.parse().ok()?),
            };
            Some((kind, which))
        };
        let words = text.split(',').map(str::trim).filter(|word| !word.is_empty());
        let chosen = words.filter_map(|word| {
            let parsed = parse_word(&word.to_ascii_lowercase());
            if parsed.is_none() {
                let known = "cpu, gpu, gpu0 or gpu-by-rank";
                let _ = writeln!(std::io::stderr(), "ochre: ignoring {word:?} in OCHRE_DEVICES; use {known}");
            }
            parsed
        });
        Selection(chosen.collect())
    }

    fn apply(&self, kind: DeviceKind, finder: Finder) -> Vec<Arc<dyn Device>> {
        if self.0.is_empty() {
            return finder(kind);
        }
        if self.0.iter().all(|(chosen, _)| *chosen != kind) {
            return Vec::new();
        }
        let found = finder(kind);
        let turn = LocalRank::get().map_or(0, |rank| rank.index).checked_rem(found.len());
        let has = |which| self.0.contains(&(kind, which));
        let is_chosen =
            |index| has(Which::All) || has(Which::Number(index)) || has(Which::ByRank) && turn == Some(index);
        found.into_iter().enumerate().filter(|(index, _)| is_chosen(*index)).map(|(_, it)| it).collect()
    }
}
