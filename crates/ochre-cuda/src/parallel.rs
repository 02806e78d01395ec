//! Compiles a variant's forms side by side, so that a launch waits for the slowest and not for their sum.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ochre_device::{Error, Result, error};

/// For all items but the first, which the caller's own, larger stack takes.
const STACK_BYTES: usize = 64 << 20;

pub fn map<T: Sync, R: Send + Sync>(items: &[T], work: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
    let results: Vec<OnceLock<Result<R>>> = items.iter().map(|_| OnceLock::new()).collect();
    let (caller, next) = (std::thread::current().id(), AtomicUsize::new(1));
    ochre_os::in_parallel("ochre-forms", items.len(), &|| {
        let is_caller = std::thread::current().id() == caller;
        let rest = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        for index in is_caller.then_some(0).into_iter().chain(rest).take_while(|&index| index < items.len()) {
            let work = || work(&items[index]);
            results[index].get_or_init(|| if is_caller { work() } else { on_large_stack(work) });
        }
    });
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}

fn on_large_stack<R: Send>(work: impl FnOnce() -> Result<R> + Send) -> Result<R> {
    let outcome = ochre_os::on_large_stack(c"ochre-compile", STACK_BYTES, work);
    outcome.map_err(|cause| error!(OutOfHostMemory, "{cause}"))?.unwrap_or_else(|it| Err(Error::from_panic(&*it)))
}
