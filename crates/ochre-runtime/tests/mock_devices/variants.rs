//! Which code a launch gets, on a device that only notes what it is asked to compile, and fails when told to.

use std::any::Any;
use std::ops::Range;
use std::sync::{Mutex, Once};
use std::time::{Duration, Instant};

use ochre_device::*;
use ochre_ir::Effort;
use ochre_ir::launch::{Facts, Header};
use ochre_jit::{BufferExtent, Executable, LaunchShape, build, compiler};
use ochre_opt::Program;

use super::{Arc, DeviceId, description};

const SOURCE: &str = "
    kernel void k(global int *a, global int *b, int n) { a[0] = b[n]; }
    kernel void other(global int *a, global int *b, int n) { a[n] = b[0]; }";
const LONG: Duration = Duration::from_secs(1000);

#[derive(Clone)]
struct Code {
    kernel: usize,
    facts: Facts,
    effort: Effort,
}

impl Variant for Code {}

struct Compiler {
    description: Description,
    verdict: fn(&Request<'_>) -> Result<()>,
    asked: Mutex<Vec<Code>>,
}

impl Device for Compiler {
    fn kind(&self) -> DeviceKind {
        DeviceKind::Cpu
    }

    fn description(&self) -> &Description {
        &self.description
    }

    fn compile(&self, request: Request<'_>) -> Result<Vec<u8>> {
        let mut asked = self.asked.lock().unwrap();
        asked.push(Code { kernel: request.kernel, facts: request.facts.clone(), effort: request.effort });
        let number = asked.len() as u8 - 1;
        drop(asked);
        (self.verdict)(&request).map(|()| vec![number])
    }

    fn load(&self, compiled: &[u8]) -> Result<Arc<dyn Variant>> {
        Ok(Arc::new(self.asked.lock().unwrap()[usize::from(compiled[0])].clone()))
    }

    fn emit(&self, _: Request<'_>, _: Stage) -> Result<String> {
        unreachable!()
    }

    fn choose_local_size(&self, _: &Program, _: usize, _: [u64; 3]) -> [u32; 3] {
        unreachable!()
    }

    fn allocate(&self, _: usize, _: Placement) -> Result<Box<dyn Allocation>> {
        unreachable!()
    }

    fn stream(&self, _: Range<u32>) -> Result<Box<dyn Stream>> {
        unreachable!()
    }
}

/// A launch of one of the two kernels, whose buffers have 64 bytes.
#[derive(Clone, Copy)]
struct Call {
    kernel: usize,
    addresses: [u64; 2],
    n: u32,
    local_size: u32,
    offset: u64,
}

const USUAL: Call = Call { kernel: 0, addresses: [1024, 2048], n: 5, local_size: 64, offset: 0 };

struct Bench {
    compiler: Arc<Compiler>,
    executable: Executable,
}

impl Bench {
    fn new(verdict: fn(&Request<'_>) -> Result<()>) -> Bench {
        static NO_CACHE: Once = Once::new();
        // SAFETY: only the standard library reads the environment in this process, and it takes a lock.
        NO_CACHE.call_once(|| unsafe { std::env::set_var("OCHRE_CACHE", "0") });
        let description = Description { max_parameter_size: 64, ..description::describe(true) };
        let device = Arc::new(Compiler { description, verdict, asked: Mutex::default() });
        let target = DeviceId::new(device.clone(), DeviceKind::Cpu).build_target();
        let built = compiler::run(|| Ok(build::from_source(&target, SOURCE.as_bytes(), "", &mut String::new())));
        Bench { compiler: device, executable: built.unwrap().unwrap().executable.unwrap() }
    }

    fn offset(&self, param: usize) -> u32 {
        self.executable.kernels()[0].params[param].offset
    }

    fn arguments(&self, call: Call) -> LaunchShape {
        let extent = |at: usize| BufferExtent { offset: self.offset(at), address: call.addresses[at], size: Some(64) };
        let mut shape = LaunchShape::default();
        shape.set_buffers(&[0, 1].map(extent));
        shape
    }

    fn launch(&self, call: Call) -> Result<Launch> {
        let local_size = [call.local_size, 1, 1];
        let (global_offset, global_size) = ([call.offset, 0, 0], [1024, 1, 1]);
        let sized = Header { local_size, enqueued_local_size: local_size, work_dim: 1, ..Header::default() };
        let header = Header { global_offset, global_size, num_groups: [1; 3], end_group: [1; 3], ..sized };
        let (mut shape, mut record) = (self.arguments(call), Record::zeroed(self.offset(2) as usize + 4));
        shape.set_range(&header);
        header.write(record.bytes_mut());
        record.put(self.offset(2), &call.n.to_le_bytes());
        let first = ochre_jit::FirstLaunch { header: &header, record: &record };
        Ok(Launch { header, variants: self.executable.variants(call.kernel).for_launch(&shape, true, first)?, record })
    }

    /// The code that a call gets, every assumption of which has to be true of it.
    fn code(&self, call: Call) -> Code {
        let launch = self.launch(call).unwrap();
        let code = (launch.variant() as &dyn Any).downcast_ref::<Code>().unwrap().clone();
        assert_eq!(code.kernel, call.kernel);
        assert!(code.facts.fixed().all(|(offset, bytes)| launch.record()[offset as usize..].starts_with(bytes)));
        let [a, b] = [0, 1].map(|at| *code.facts.buffer(self.offset(at)).unwrap());
        assert!(a.overlap_class == b.overlap_class || call.addresses[0].abs_diff(call.addresses[1]) >= 64);
        assert!([a, b].iter().zip(call.addresses).all(|(facts, address)| address % (1 << facts.align_log2) == 0));
        code
    }

    fn heat(&self, call: Call) {
        self.launch(call).unwrap().charge(LONG);
    }

    /// Waits for what has been ordered so far, behind which it orders a variant of the other kernel. Call it once.
    fn await_background(&self) {
        let (other, start) = (Call { kernel: 1, ..USUAL }, Instant::now());
        self.heat(other);
        while self.code(other).effort != Effort::Full {
            assert!(start.elapsed() < Duration::from_secs(60));
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn compilations(&self) -> usize {
        self.compiler.asked.lock().unwrap().iter().filter(|code| code.kernel == 0).count()
    }
}

#[test]
fn folded_values_serve_only_the_launches_that_have_them() {
    let bench = Bench::new(|_| Ok(()));
    bench.heat(USUAL);
    bench.await_background();
    assert_eq!(bench.code(USUAL).facts.read(bench.offset(2), 4), Some(5));
    assert_eq!(bench.code(Call { addresses: [4096, 64], ..USUAL }).effort, Effort::Full);
    for changed in [Call { n: 5 + (1 << 31), ..USUAL }, Call { offset: 1, ..USUAL }, Call { local_size: 32, ..USUAL }] {
        assert_eq!(bench.code(changed).effort, Effort::Quick);
    }
}

#[test]
fn no_order_of_launches_gets_code_that_assumes_too_much() {
    let (bench, mut random) = (Bench::new(|_| Ok(())), fastrand::Rng::with_seed(1));
    for _ in 0..2000 {
        let addresses = [0, 1].map(|_| random.choice([1024, 1028, 1084, 1088, 2048]).unwrap());
        let call =
            Call { addresses, n: random.u32(..2), local_size: random.u32(1..12), offset: random.u64(..2), ..USUAL };
        bench.code(call);
        if random.u32(..50) == 0 {
            bench.heat(call);
        }
    }
}

#[test]
fn a_speculative_variant_serves_only_arguments_like_those_that_it_was_made_for() {
    for (addresses, compilations) in [([64, 128], 1), ([64, 64], 2), ([64, 132], 2)] {
        let bench = Bench::new(|_| Ok(()));
        bench.executable.variants(0).speculate(bench.arguments(USUAL));
        bench.await_background();
        bench.code(Call { addresses, ..USUAL });
        assert_eq!(bench.compilations(), compilations, "{addresses:?}");
    }
}

#[test]
fn a_full_variant_that_cannot_be_made_is_tried_once_and_the_quick_one_goes_on() {
    fn is_doomed(request: &Request<'_>) -> bool {
        request.kernel == 0 && request.effort == Effort::Full
    }
    let fails = |request: &Request<'_>| if is_doomed(request) { bail!(OutOfResources, "on purpose") } else { Ok(()) };
    let panics = |request: &Request<'_>| if is_doomed(request) { panic!("on purpose") } else { Ok(()) };
    for bench in [Bench::new(fails), Bench::new(panics)] {
        for n in 0..20 {
            bench.heat(Call { n, ..USUAL });
            std::thread::sleep(Duration::from_millis(2));
        }
        bench.await_background();
        assert_eq!((bench.code(USUAL).effort, bench.compilations()), (Effort::Quick, 2));
    }
}

#[test]
fn a_shape_that_cannot_be_compiled_runs_on_code_that_assumes_less() {
    let bench = Bench::new(|request| {
        ensure!(!matches!(request.facts.local_size(), Some([32 | 16, 1, 1])), OutOfResources, "on purpose");
        Ok(())
    });
    let error = bench.launch(Call { local_size: 32, ..USUAL }).err().expect("no code has worked yet");
    assert_eq!(error.sentence(), "kernel 'k' cannot be compiled: on purpose");
    bench.code(USUAL);
    for local_size in [32, 16, 32, 16] {
        assert_eq!(bench.code(Call { local_size, ..USUAL }).facts.local_size(), None);
    }
    // The first failure, the usual size, the failure once more, and the general code, which the other size borrows.
    assert_eq!(bench.compilations(), 4);
}
