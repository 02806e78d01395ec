//! Very long and very deep programs work or get an error, on a test's small stack. Broken ones never panic.

use crate::{clean, compile, failure, options_of, run, sources_in};

fn kernel(body: &str) -> String {
    format!("kernel void k(global int *out) {{ int x = *out + 1; {body} }}")
}

#[test]
fn long_chains_work() {
    assert_eq!(run(clean(kernel(&format!("*out = x{};", " + x".repeat(19_999))), "")), [20_000]);
    assert_eq!(run(clean(kernel(&format!("*out = {}7;", "x == 0 ? 1 : ".repeat(2000))), "")), [7]);
    assert_eq!(run(clean(kernel(&format!("*out = {}x;", "!*out && ".repeat(2000))), "")), [1]);
    let branches: String = (1..=2000).rev().map(|n| format!("if (x == {n}) *out = {n} + 40; else ")).collect();
    assert_eq!(run(clean(kernel(&format!("{branches};")), "")), [41]);
    let cases: String = (0..5000).map(|n| format!("case {n}: ")).collect();
    assert_eq!(run(clean(kernel(&format!("switch (x) {{ {cases} *out = 3; }}")), "")), [3]);
}

#[test]
fn deep_nesting_is_an_error() {
    let nest = |open: &str, close: &str| format!("{}1{}", open.repeat(30_000), close.repeat(30_000));
    for source in [
        kernel(&nest("(", ")")),
        kernel(&nest("{", "}")),
        kernel(&nest("- ", "")),
        format!("constant int x = {};", nest("{", "}")),
        format!("int {};", nest("(", ")")),
        format!("#if {}\n#endif", nest("(", ")")),
    ] {
        assert!(failure(source, "").contains("nested more than 20000 deep"));
    }
    assert!(failure(kernel(&format!("*out = x{};", "+x".repeat(250_000))), "").contains("chains more than"));
}

#[test]
fn sizes_have_limits() {
    for (source, cause) in [
        (kernel("int a[-1];"), "cannot have the length -1"),
        (kernel("int a[1 << 30];"), "too many for private memory"),
        ("constant char a[] = {[4000000000] = 1};".into(), "initial values take more than"),
        ("typedef long A[1 << 30][1 << 30][1 << 30];".into(), "this array is larger than"),
        (kernel("int a __attribute__((aligned(3)));"), "must be a power of two"),
    ] {
        let log = failure(source, "");
        assert!(log.contains(cause), "{log}");
    }
}

#[test]
fn only_a_variable_infers_its_type() {
    for source in [
        "kernel void k(__auto_type x) {}",
        "__auto_type f(void) { return 1; }",
        "typedef __auto_type T;",
        "struct S { __auto_type member; };",
        "int f(void) { return (__auto_type)1; }",
    ] {
        assert!(failure(source, "").contains("only a variable with an initializer"), "{source}");
    }
}

/// Drops, repeats and swaps the words of valid programs.
#[test]
fn damaged_programs_build_or_get_an_error() {
    let rounds = std::env::var("OCHRE_TEST_MUTATIONS").map_or(150, |rounds| rounds.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    for path in sources_in("programs") {
        let text = std::fs::read_to_string(&path).unwrap();
        let options = format!("{} -D CHECK=out[0]+= -D V= -D SAME=max -D IS(...)=", options_of(&text));
        assert!(compile(&text, &options).module.is_some(), "{}", path.display());
        let words: Vec<&str> = text.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_').collect();
        for _ in 0..rounds {
            let mut words = words.clone();
            for _ in 0..random.usize(1..3) {
                let (a, b) = (random.usize(..words.len()), random.usize(..words.len()));
                match random.u8(..3) {
                    0 => _ = words.remove(a),
                    1 => words.insert(a, words[b]),
                    _ => words[a] = words[b],
                }
            }
            let source = words.concat();
            let outcome =
                std::panic::catch_unwind(|| compile(&source, &options)).unwrap_or_else(|_| panic!("{source}"));
            assert_eq!(outcome.module.is_none(), outcome.log.contains("error: "), "{source}");
        }
    }
}
