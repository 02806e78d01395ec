//! Symbols, errors, variables and usage.

use ochre_ir::{Location, Module};
use ochre_opt::{Program, link, link_library};

use crate::harness::{KERNEL, Setup, TextLibrary, parse, small_numbers};

const LIBRARY: TextLibrary = TextLibrary(&[
    (
        "twice",
        "function @sum(i32, i32) -> (i32) builtin
         function @twice(i32) -> (i32) builtin {
         start(x: i32):
            c: void = call(@sum) x, x
            y: i32 = result(0) c
            return y
         }",
    ),
    ("sum", "function @sum(i32, i32) -> (i32) builtin {\nstart(x: i32, y: i32):\nz: i32 = add x, y\nreturn z\n}"),
    (
        "__soft_fma_f32",
        "function @__soft_fma_f32(f32, f32, f32) -> (f32) builtin {
         start(x: f32, y: f32, z: f32):
            product: f32 = fmul x, y
            sum: f32 = fadd product, z
            return sum
         }",
    ),
]);

/// A unit whose kernel stores `g(n)`, with everything on line 7 of `main.cl`.
fn caller(linkage: &str) -> Module {
    let mut module = parse(&format!(
        "function @g(i32) -> (i32) {linkage}
         function @f(global*, global*, i32) -> () internal {{
         start(a: global*, b: global*, n: i32):
            c: void = call(@g) n
            y: i32 = result(0) c
            store(align 4) b, y
            return
         }}{KERNEL}"
    ));
    let file = module.files.push("main.cl".into());
    let position = module.add_location(Location::new(file, 7, 3));
    for function in module.functions.values_mut() {
        function.position = position;
        function.values.values_mut().for_each(|value| value.position = position);
    }
    module
}

fn callee(linkage: &str, body: &str) -> Module {
    let twice = "function @twice(i32) -> (i32) builtin";
    parse(&format!("{twice}\nfunction @g(i32) -> (i32) {linkage} {{\nstart(x: i32):\n{body}\n}}"))
}

fn first_result(program: &Program, setup: Setup) -> [u8; 4] {
    let input = small_numbers();
    setup.run(&setup.optimise(program), &input).unwrap()[input.len()..][..4].try_into().unwrap()
}

fn stored(units: Vec<Module>) -> i32 {
    i32::from_le_bytes(first_result(&link(units, &LIBRARY).unwrap(), Setup::CPU))
}

#[test]
fn built_ins_are_pulled_in_with_what_they_need() {
    let body = "c: void = call(@twice) x\ny: i32 = result(0) c\nreturn y";
    assert_eq!(stored(vec![caller("external"), callee("external", body)]), 10);
}

#[test]
fn an_external_definition_beats_a_weak_one_and_an_internal_one_is_unseen() {
    let units =
        || vec![callee("weak", "return 1:i32"), callee("external", "return 2:i32"), callee("internal", "return 3:i32")];
    assert_eq!(stored([vec![caller("external")], units()].concat()), 2);
    assert_eq!(stored(vec![link_library(units()).unwrap(), link_library(vec![caller("external")]).unwrap()]), 2);
}

#[test]
fn faults_are_named_and_placed() {
    let error = |units| link(units, &LIBRARY).unwrap_err();
    assert_eq!(error(vec![caller("external")]), "error: function 'g' is called but never defined\n --> main.cl:7:3\n");
    let twice = vec![callee("external", "return x"), callee("external", "return x")];
    assert_eq!(error(twice), "error: function 'g' is defined more than once\n");
    let other_type = parse("function @g(f32) -> (i32) external {\nstart(x: f32):\nreturn 1:i32\n}");
    assert!(error(vec![other_type, caller("external")]).starts_with("error: function 'g' has different parameter"));
    let recursive = callee("external", "c: void = call(@g) x\nreturn x");
    assert_eq!(error(vec![caller("external"), recursive]), "error: OpenCL C does not allow recursion: g calls g\n");
    let undefined = parse(
        r#"global @v external global size 4 align 4
        global @p external global size 8 align 8 = "" at 0 @v plus 0"#,
    );
    assert_eq!(error(vec![undefined]), "error: variable 'v' is used but never defined\n");
}

#[test]
fn variables_share_a_block_with_the_constants_that_they_point_to() {
    let unit = parse(
        r#"global @zeros external global size 32 align 16 = ""
        global @apart internal constant size 4 align 4 = "09"
        global @text internal constant size 3 align 1 = "414200"
        global @pointer external global size 8 align 8 = "" at 0 @text plus 1"#,
    );
    let program = link(vec![unit], &LIBRARY).unwrap();
    let variables = program.variables();
    assert_eq!((variables.size, variables.align), (48, 16));
    assert_eq!(variables.image(0x1000), [&b"AB\0\0\0\0\0\0"[..], &0x1001u64.to_le_bytes(), &[0; 32]].concat());
}

#[test]
fn usage_follows_calls_and_variables() {
    let unit = parse(&format!(
        r#"global @tile internal local size 100 align 4 = ""
        function @put(generic*, generic*) -> () internal {{
            slot s size 8 align 8 "s"
        start(to: generic*, from: generic*):
            variable: private* = slot_addr(s)
            store(align 8) variable, from
            source: generic* = load(align 8) variable
            x: i32 = load(align 4) source
            store(align 4) to, x
            barrier(work_group)
            return
        }}
        function @f(global*, global*, i32) -> () internal {{
        start(a: global*, b: global*, n: i32):
            tile: local* = global_addr(@tile)
            store(align 4) tile, n
            from: generic* = space a
            to: generic* = space b
            c: void = call(@put) to, from
            return
        }}{KERNEL}"#
    ));
    let program = link(vec![unit], &LIBRARY).unwrap();
    let usage = program.usage(0);
    assert_eq!((usage.local_bytes, usage.barriers, usage.sub_groups), (100, true, false));
    assert_eq!(usage.writes, [false, true, false]);
}

#[test]
fn a_missing_instruction_comes_from_the_library() {
    let body = "f: f32 = stof x\ny: f32 = fma f, f, f\nbits: i32 = bits y\nreturn bits";
    let program = link(vec![caller("external"), callee("external", body)], &LIBRARY).unwrap();
    let mut setup = Setup::CPU;
    setup.target.fma = false;
    assert!(!setup.optimise(&program).to_string().contains("= fma"));
    assert_eq!(f32::from_le_bytes(first_result(&program, setup)), 30.0);
}

#[test]
fn inlining_that_would_never_end_is_an_error() {
    let level = |name: &str, body: &str| format!("function @{name}() -> () internal {{\nstart:\n{body}\nreturn\n}}\n");
    let mut source = level("g0", "barrier(work_group)");
    for depth in 1..=30 {
        source += &level(&format!("g{depth}"), &format!("a: void = call(@g{0})\nb: void = call(@g{0})", depth - 1));
    }
    source += "kernel \"k\" entry @g30 record 192";
    assert!(link(vec![parse(&source)], &LIBRARY).unwrap_err().starts_with("error: function 'g21' is too large"));
}
