//! Shows that a model would notice an ordering that is too weak.

use std::panic::Location;
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::Ordering;

/// Names the atomic operation that is relaxed in this process, as `FILE:LINE:COLUMN`.
const VARIABLE: &str = "OCHRE_TEST_RELAXED";

pub(crate) fn at(place: &Location<'_>, order: Ordering) -> Ordering {
    static RELAXED: LazyLock<Option<String>> = LazyLock::new(|| std::env::var(VARIABLE).ok());
    if RELAXED.as_ref().is_some_and(|end| place.to_string().ends_with(end)) { Ordering::Relaxed } else { order }
}

/// Runs the other tests of the calling test's module once for each operation, with that one relaxed. They have to fail.
///
/// An operation is given as text that `source` has once, and that ends in its call: `flag.load(Acquire)`.
pub fn assert_each_is_needed(file: &str, source: &str, operations: &[&str]) {
    let thread = std::thread::current();
    let own = thread.name().expect("a test's thread has its name");
    let (module, _) = own.rsplit_once("::").expect("a model is a module");
    let passes = |operation: &&&str| {
        assert_eq!(source.matches(**operation).count(), 1, "{file} should have `{operation}` once");
        let method = source.find(**operation).unwrap() + operation.rfind('.').expect("it calls a method") + 1;
        let (line, before) = (source[..method].lines().count(), source[..method].lines().last().unwrap());
        let place = format!("/{file}:{line}:{}", before.chars().count() + 1);
        let mut tests = Command::new(std::env::current_exe().unwrap());
        tests.args([module, "--skip", own]).env(VARIABLE, place).env("RUST_BACKTRACE", "0");
        tests.output().unwrap().status.success()
    };
    let unnoticed = Vec::from_iter(operations.iter().filter(passes));
    assert!(unnoticed.is_empty(), "the model passes with any one of these relaxed: {unnoticed:#?}");
}
